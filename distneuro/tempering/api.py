"""`dn.temper`."""

import dataclasses
from typing import Any

from distneuro.engine.loop import RunOptions, run, unknown_keyword
from distneuro.settings import Settings, choose_method, field_kinds
from distneuro.tempering.own_problem import OwnProblem, Problem, TemperResult
from distneuro.tempering.settings import TemperSettings


def temper(problem: Problem, method: str | Settings | None = None, **options: Any) -> TemperResult:
    """The lowest state that replica exchange finds for an object with `start`, `energy` and `move`.

    The keywords are those of every run (`seed`, `workers`, `stop`, ...) and the fields of `TemperSettings`.
    """
    fields = field_kinds(TemperSettings)
    for key in options:
        if key not in fields and key not in RunOptions.__annotations__:
            raise unknown_keyword(key, fields)
    changes = {key: options.pop(key) for key in fields if key in options}
    return run(OwnProblem(problem, dataclasses.replace(choose_method(method, [TemperSettings]), **changes)), **options)
