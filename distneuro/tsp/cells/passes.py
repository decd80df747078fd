"""The driver's side of the cells: passes over the whole tour, each with new cuts and more effort than the last."""

import itertools
import math
from collections.abc import Sequence
from typing import NamedTuple, TypedDict

import numpy as np

from distneuro.engine.method import Tasks
from distneuro.kernels.random import bits, generator
from distneuro.tsp.cells.join import join_cells
from distneuro.tsp.cells.long_edges import long_edges
from distneuro.tsp.cells.partition import Cell, CutTour, label_cells, split_tour
from distneuro.tsp.cells.search import CellOrders, CellReport
from distneuro.tsp.cells.subproblem import CellChange
from distneuro.tsp.graph.candidates import Candidates
from distneuro.tsp.graph.costs import NEVER
from distneuro.tsp.search.method import BestTour, TourReport
from distneuro.tsp.search.settings import HybridSettings
from distneuro.tsp.search.tuning import ROUND_WORK, TUNING

_DESCENT_WORK, _MEMBER_WORK = 400, 400
"""Estimates for each node, which set only how many cells a round waits for."""
_MEMBERS_PER_THREAD = 3
_MOST_NODES = 35_000
_FEWEST_CELLS = 6
"""With populations; fewer would gain nothing over one population."""
_JOIN_AFTER_WORK = 1500
"""For each node: after so much, joining the cells done so far costs a negligible share."""


class CellPass(TypedDict):
    """One pass's cells are all cut from the same tour, so no result depends on the order in which they are done."""

    index: int
    orders: CellOrders
    tour: CutTour
    length: int
    waiting: list[Cell]
    serial: int
    """Of the first waiting cell's task."""
    changes: list[CellChange]
    interrupted: list[CellChange]
    """Of waiting cells that the end of the run cut short. They count for its result, and not for a resumed run."""
    generations: int
    """Of all cells so far."""
    work_since_join: int
    promised: int
    """The tour's length with the changes so far, if they join at no cost."""
    target: int


class PassEffort(NamedTuple):
    cell_nodes: int
    kick_work: int = 0
    members: int = 0


def first_kick_work(size: int) -> float:
    """For each node."""
    return TUNING.first_kick_work * (1 + size / TUNING.kicks_double_at)


def effort_of(index: int, size: int, fewest_nodes: int, settings: HybridSettings) -> PassEffort | None:
    """That of a pass over so many nodes; None once one population over the whole tour takes over."""
    has_populations = size >= TUNING.cell_populations_from
    kick_work = TUNING.clustered_kick_work if fewest_nodes else TUNING.most_cell_kick_work
    kick_work = kick_work if has_populations else int(first_kick_work(size))
    kick_passes = max(2, round(math.log2(1 + kick_work / TUNING.first_pass_kick_work)))
    if index <= kick_passes:
        fewest, most = TUNING.kick_cell_nodes
        share = 2 ** (index - 1) / (2**kick_passes - 1) if index else 0
        return PassEffort(max(fewest, fewest_nodes, min(most, size // 64)), int(share * kick_work))
    if not has_populations:
        return None
    stage, last = index - kick_passes - 1, len(TUNING.cell_populations) - 1
    cell_nodes, members = TUNING.cell_populations[min(stage, last)]
    whole_fits = size * members <= TUNING.most_member_nodes
    if whole_fits and (stage > last or (stage and _FEWEST_CELLS * cell_nodes > size)):
        return None
    return PassEffort(max(cell_nodes, fewest_nodes), 0, min(settings.population or members, TUNING.most_members))


def begin_pass(
    before: CellPass | None,
    best: BestTour,
    candidates: Candidates,
    settings: HybridSettings,
    rng: np.ndarray,
    after_greedy: bool,
) -> CellPass | None:
    index, tour, size = before["index"] + 1 if before else 0, best["best"], len(best["best"])
    long = long_edges(candidates.costs, best, TUNING.long_edge)
    clustered = index > 0 and long.show_clusters()  # a first tour has long edges of its own making
    fewest_nodes = min(_MOST_NODES, size * TUNING.long_edges_in_cell // len(long.ends)) if clustered else 0
    if (effort := effort_of(index, size, fewest_nodes, settings)) is None:
        return None
    # A power of two suits the usual numbers of cores.
    draws, count = generator(rng), 2 ** max(0, round(math.log2(size / effort.cell_nodes)))
    unsettled = before["tour"]["on_border"] if before else np.zeros(size, bool)
    cut, cells = split_tour(tour, label_cells(candidates.points, size, count, draws), count, unsettled)
    orders: CellOrders = {
        "seed": int(bits(rng)) >> 1,
        "greedy": index == 0 and not after_greedy,
        "descend": index == 0,
        "kick_work": effort.kick_work,
        "long_edge": long.cost if clustered else NEVER,
        "members": effort.members,
        "reheats": settings.source == "thermal" and bool(before and before["orders"]["members"]),
    }
    return {
        "index": index,
        "orders": orders,
        "tour": cut,
        "length": best["best_length"],
        "waiting": cells,
        "serial": before["serial"] if before else 0,
        "changes": [],
        "interrupted": [],
        "generations": 0,
        "work_since_join": 0,
        "promised": best["best_length"],
        "target": 0,
    }


def tasks_of(current: CellPass) -> Tasks:
    """All waiting cells. The round ends with the first few, and the others keep the workers busy meanwhile."""
    orders, cells = current["orders"], current["waiting"]
    work = _DESCENT_WORK * orders["descend"] + orders["kick_work"] + _MEMBER_WORK * orders["members"]
    count = math.ceil(ROUND_WORK / max(1, work * len(cells[0]["nodes"]))) if cells else 0
    threads = 1 << max(0, ((orders["members"] + 1) // _MEMBERS_PER_THREAD).bit_length() - 1)
    return Tasks(orders, cells, first=current["serial"], wait_for=min(count, len(cells)), threads=threads)


def take_reports(current: CellPass, reports: Sequence[CellReport]) -> int:
    """Note what the leading cells have done; return their work."""
    done = list(itertools.takewhile(lambda report: report["complete"], reports))
    current["interrupted"] = [report["change"] for report in reports[len(done) :]]
    # If the run goes on after an interruption, all waiting cells are new tasks.
    current["serial"] += len(current["waiting"] if current["interrupted"] else done)
    current["waiting"] = current["waiting"][len(done) :]
    current["changes"] += [report["change"] for report in done]
    current["promised"] -= sum(report["change"]["gain"] for report in done)
    current["generations"] += sum(report["generations"] for report in done)
    work = sum(report["work"] for report in done)
    current["work_since_join"] += work
    return work


def join_is_due(current: CellPass) -> bool:
    worked = current["work_since_join"] >= _JOIN_AFTER_WORK * len(current["tour"]["order"])
    on_target = current["promised"] <= current["target"]
    return not current["waiting"] or ((worked or on_target) and not current["interrupted"])


def joined(current: CellPass) -> TourReport:
    """The pass's tour with the changes so far."""
    current["work_since_join"] = 0
    tour, gain = join_cells(current["tour"], current["changes"] + current["interrupted"])
    return {"length": current["length"] - gain, "order": tour}
