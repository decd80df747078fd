"""The TSP from Python."""

from typing import Any, Unpack

from distneuro.engine.loop import RunOptions, run
from distneuro.settings import Settings, choose_method
from distneuro.tsp.load import ProblemOptions, load_instance
from distneuro.tsp.methods import METHODS, build
from distneuro.tsp.result import TspResult


class TspOptions(ProblemOptions, RunOptions, total=False):
    pass


def solve_tsp(cities: Any = None, method: str | Settings | None = None, **options: Unpack[TspOptions]) -> TspResult:
    """Search for the shortest tour, and return it as `result.tour`, with its length as `result.objective`.

    `cities` is a TSPLIB file, a table's file, a data frame, or an (n, 2) or (n, 3) array of coordinates.
    `matrix=` gives the costs instead, or as well: an (n, n) array whose rows are where edges start and in which `inf`
    forbids an edge, a data frame, or a file. `method` is a name or a settings object.

    `closed=False` asks for a path. `start=` and `end=` take a city, `fixed=` and `forbidden=` pairs of cities, and
    `warm_start=` a tour or its file. A city is its index from 0 if an integer, and its name if text.

    `columns`, `names`, `metric`, `cost`, `symmetric`, `header`, `decimal` and `sheet` are the command line's keys for
    reading. `seed`, `workers`, `parts`, `address`, `stop`, `progress` and `observers` are those of every call.
    """
    settings = choose_method(method, METHODS)
    problem: dict[str, Any] = dict(options)
    run_options = {key: problem.pop(key) for key in options if key in RunOptions.__optional_keys__}
    return run(build(load_instance(cities, **problem), settings), **run_options)
