"""Edges so long that no cell holds both of their ends. They are worked on in the whole tour, between passes."""

from typing import NamedTuple

import numpy as np

from distneuro.kernels.decorators import kernel
from distneuro.tsp.eax.crossover import INCUMBENT
from distneuro.tsp.graph.costs import NEVER, PlaneCosts, RuledCosts, longer_edges
from distneuro.tsp.local_search.lin_kernighan import QUICK, THOROUGH
from distneuro.tsp.pieces import in_pieces
from distneuro.tsp.search.method import BestTour, TourReport
from distneuro.tsp.search.search_data import SearchData
from distneuro.tsp.search.tour_pool import TourPool, new_pool
from distneuro.tsp.search.tuning import ROUND_WORK, TUNING


class LongEdges(NamedTuple):
    cost: int
    """From which an edge counts."""
    ends: np.ndarray
    """Of each, the node where it begins and the next."""
    share: float
    """Of the tour's length."""

    def show_clusters(self) -> bool:
        return len(self.ends) > 8 and self.share > TUNING.clustered_share


def long_edges(costs: PlaneCosts | RuledCosts, tour: BestTour, times_mean: int) -> LongEdges:
    shortest = times_mean * (tour["best_length"] // len(tour["best"]) + 1)
    ends, length = longer_edges(costs, tour["best"], shortest)
    return LongEdges(shortest, ends, length / max(1, tour["best_length"]))


def shorten_edges(
    data: SearchData, tour: BestTour, ends: np.ndarray, rng: np.ndarray, kicked_from: int
) -> tuple[TourReport, int]:
    """The tour after a descent from these nodes, then kicks among any edges dearer than `kicked_from`; and the work."""
    pool = TourPool(data, new_pool(data.size, rng), 2 * ROUND_WORK)
    order, position = pool.members.order[INCUMBENT], pool.members.position[INCUMBENT]
    in_pieces(lambda at: _copy_tour(tour["best"], order, position, at.start, at.stop), data.size)
    pool.members.lengths[INCUMBENT] = tour["best_length"]
    pool.activate(ends)
    if kicked_from == NEVER:
        pool.descend(INCUMBENT, QUICK)
    elif pool.descend(INCUMBENT, THOROUGH):
        pool.work = min(pool.work, TUNING.very_long_work * data.size)
        pool.kick(INCUMBENT, kicked_from)
    return {"length": pool.best_length, "order": order}, pool.spent


@kernel(_nrt=False)
def _copy_tour(given: np.ndarray, order: np.ndarray, position: np.ndarray, first: int, end: int) -> None:
    for place in range(first, end):
        order[place], position[given[place]] = given[place], place
