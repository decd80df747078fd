"""The TSP solvers that we compare with. Each returns a `Trial` with the length of its tour, as we measure it."""

import functools
import multiprocessing
import time
from multiprocessing.connection import Connection
from pathlib import Path

import numpy as np

from benchmarks.harness import Trial
from distneuro.tsp import metric
from distneuro.tsp.instance import Instance

LKH_SETTINGS = {"default": "", "tuned": "CANDIDATE_SET_TYPE = DELAUNAY\nINITIAL_PERIOD = 100\n"}


def lkh(file: Path, instance: Instance, settings: str, optimum: int, seconds: float, seed: int) -> Trial:
    """LKH 3 through elkai, restarting until it has the optimum. A run cut off at `seconds` has no length."""
    import elkai._elkai  # noqa: F401 (imported before the fork, so off the clock)

    # Without a population size, LKH would do all its runs even after one has the optimum. Size 1 breeds nothing.
    parameters = "PROBLEM_FILE = :stdin:\nRUNS = 10000\nPOPULATION_SIZE = 1\n"
    parameters += f"OPTIMUM = {optimum}\nSEED = {1 + 10000 * seed}\n"
    receiver, sender = multiprocessing.Pipe(duplex=False)
    arguments = (parameters + LKH_SETTINGS[settings], file.read_text(), sender)
    # LKH cannot be interrupted and overruns its own time limit, so it gets a process that can be ended.
    process = multiprocessing.get_context("fork").Process(target=_lkh_until_optimal, args=arguments)
    process.start()
    spent, tour = receiver.recv() if receiver.poll(seconds) else (seconds, None)
    process.kill()
    process.join()
    return Trial(spent, np.inf if tour is None else instance.length(np.array(tour) - 1))


def _lkh_until_optimal(parameters: str, problem: str, sender: Connection) -> None:
    from elkai._elkai import solve_problem

    began = time.perf_counter()
    tour = solve_problem(parameters, problem)
    sender.send((time.perf_counter() - began, tour))


@functools.lru_cache(maxsize=1)
def _matrix(instance: Instance) -> list[list[int]]:
    """The peers that need a matrix get it off the clock."""
    return metric.table(instance.space).astype(np.int64).tolist()


def fast_tsp(instance: Instance, seconds: float) -> Trial:
    import fast_tsp

    matrix = _matrix(instance)
    began = time.perf_counter()
    tour = fast_tsp.find_tour(matrix, seconds)
    return Trial(time.perf_counter() - began, instance.length(np.array(tour)))


def or_tools(instance: Instance, seconds: float) -> Trial:
    """Guided local search from the cheapest-arc tour."""
    from ortools.constraint_solver import pywrapcp, routing_enums_pb2

    manager = pywrapcp.RoutingIndexManager(instance.size, 1, 0)
    model = pywrapcp.RoutingModel(manager)
    model.SetArcCostEvaluatorOfAllVehicles(model.RegisterTransitMatrix(_matrix(instance)))
    search = pywrapcp.DefaultRoutingSearchParameters()
    search.first_solution_strategy = routing_enums_pb2.FirstSolutionStrategy.PATH_CHEAPEST_ARC
    search.local_search_metaheuristic = routing_enums_pb2.LocalSearchMetaheuristic.GUIDED_LOCAL_SEARCH
    search.time_limit.FromMilliseconds(round(1000 * seconds))
    began = time.perf_counter()
    solution = model.SolveWithParameters(search)
    spent, tour, index = time.perf_counter() - began, [], model.Start(0)
    while solution and not model.IsEnd(index):
        tour.append(manager.IndexToNode(index))
        index = solution.Value(model.NextVar(index))
    return Trial(spent, instance.length(np.array(tour)) if solution else np.inf)
