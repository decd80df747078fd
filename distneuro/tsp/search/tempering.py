"""Replica exchange between thermal replicas, whose quenched copies improve the best tour."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from distneuro.engine.checkpoint import Snapshot
from distneuro.engine.method import Ask, Outcome
from distneuro.engine.stop import UNLIMITED, Budget
from distneuro.kernels.decorators import kernel, subroutine
from distneuro.kernels.random import DRIVER, below, stream
from distneuro.tempering.block import SWEEPS, Block, swap_neighbours
from distneuro.tempering.diagnostics import ladder_details
from distneuro.tempering.ladder_search import Tempering
from distneuro.tempering.replica_exchange import LadderDriver, LadderMessage, LadderPart, LadderReport
from distneuro.tempering.search import NO_BEST
from distneuro.tsp.eax.crossover import INCUMBENT
from distneuro.tsp.eax.population import index_member
from distneuro.tsp.graph.candidates import Candidates
from distneuro.tsp.graph.costs import CandidateGraph, tour_length
from distneuro.tsp.local_search.construction import plain_tour
from distneuro.tsp.local_search.lin_kernighan import QUICK, ActiveQueue
from distneuro.tsp.local_search.metropolis import heat
from distneuro.tsp.local_search.moves import VISITS, WORK
from distneuro.tsp.local_search.tour import Tour, positions
from distneuro.tsp.result import TspResult
from distneuro.tsp.search.method import TourDriver, TourOrders, TourReport, TourSearch
from distneuro.tsp.search.search_data import spacing
from distneuro.tsp.search.settings import TourTemperingSettings
from distneuro.tsp.search.tour_pool import TRIAL, PoolState, TourPool, new_pool
from distneuro.tsp.search.tuning import ROUND_WORK, TEMPERING_TUNING

_GRACE = ROUND_WORK // 4
"""The work beyond a round's that a sweep or a quench may take to finish, before the next round must go on with it."""
_MOST_ASSIGNED = 1000
"""Here the assignment is not cut short, and beyond this many cities it could overrun a deadline."""


class TourReplicas(NamedTuple):
    graph: CandidateGraph
    queue: ActiveQueue
    order: np.ndarray
    position: np.ndarray
    scales: np.ndarray
    """The same for every city: the units of cost in one of the objective's."""


@subroutine
def _sweep(replicas: TourReplicas, block: Block, work: int) -> bool:
    """Go on with the sweep of all replicas from where the counters' visits stand; whether it ended within `work`."""
    graph, queue, order, position, scales = replicas
    counters, size = queue.counters, len(scales)
    while counters[VISITS] < len(order) * size:
        if counters[WORK] >= work:
            return False
        slot, first = divmod(counters[VISITS], size)
        tour, end = Tour(order[slot], position[slot]), min(size, first + 512)
        gain = heat(graph, tour, queue, block.rng, scales, 1.0 / block.slot_betas[slot], first, end)
        block.energies[slot] -= gain / scales[0]
        counters[VISITS] += end - first
    counters[VISITS] = 0
    return True


@kernel(_nrt=False)
def temper(replicas: TourReplicas, block: Block, sweeps: int, work: int) -> None:
    """Sweep and swap until the counters show `work`. Only a sweep that goes far beyond that is cut short."""
    for _ in range(sweeps):
        if not _sweep(replicas, block, work + _GRACE):
            break
        swap_neighbours(block)
        if replicas.queue.counters[WORK] >= work:
            break


class TourLadderDriver(LadderDriver, TourDriver):
    replica_sweeps: int


class TourLadderPart(LadderPart):
    pool: PoolState
    listed: int
    """Nodes whose candidate lists are made, where that takes several rounds."""
    quenched: bool


class TourLadderMessage(LadderMessage, TourOrders):
    pass


class TourLadderReport(LadderReport, TourReport):
    rungs: int


class TourTempering(
    TourSearch[TourLadderDriver, TourLadderPart, TourLadderMessage, TourLadderReport],
    Tempering[TspResult, TourLadderDriver, TourLadderPart, TourLadderMessage, TourLadderReport],
):
    """Hot rungs cost more than cold ones, so parts get equal work, not equal sweeps."""

    settings: TourTemperingSettings
    most_rungs = TEMPERING_TUNING.most_rungs

    def temperature_range(self, seed: int) -> tuple[float, float]:
        sampled = Candidates.piece(self.reduction) // 4
        spacings = spacing(self.candidates.sample(sampled)) if self._is_large() else self.data.spacing
        # A few far-off cities must not heat all the others.
        typical = np.minimum(spacings, np.quantile(spacings, 0.95)).mean() / self.reduction.scale
        return TEMPERING_TUNING.hot * typical, TEMPERING_TUNING.cold * typical

    def most_sweeps(self, slots: int) -> int:
        return max(1, ROUND_WORK // (slots * self.reduction.size))

    def groups_at_work(self, driver: TourLadderDriver) -> int:
        """By work, since sweeps say little of it."""
        return 1 if driver["work"] < ROUND_WORK // 2 else driver["groups"]

    def migrate(self, saved: Snapshot) -> Snapshot:
        saved = super().migrate(saved)
        for part in filter(None, saved.parts):
            old = part.pop("bench")
            pool = new_pool(old["members"]["order"].shape[1], old["rng"])
            pool["members"].update(old["members"])
            part.update(pool=pool, listed=0, quenched=True)
        return saved

    def start_driver(self, parts: int, seed: int) -> TourLadderDriver:
        is_assigned = not self.instance.symmetric and 2 < self.instance.size <= _MOST_ASSIGNED
        tours = self.tour_driver(parts, self.guide()["tour"] if is_assigned else None)
        return {**self.ladder_driver(parts, seed), **tours, "replica_sweeps": 0}

    def start_part(self, index: int, parts: int, seed: int) -> TourLadderPart:
        pool = new_pool(self.reduction.size, stream(seed, DRIVER, index))
        return {**self.ladder_part(index, seed), "pool": pool, "listed": 0, "quenched": False}

    def plan(self, driver: TourLadderDriver, budget: Budget) -> list[TourLadderMessage]:
        messages = zip(self.ladder_messages(driver, budget), driver["lengths"], strict=False)
        return [{**message, **self.tour_orders(driver, budget, [length])} for message, length in messages]

    def start_replicas(self, part: TourLadderPart, block: Block) -> dict[str, np.ndarray]:
        """Nearest-neighbour tours; but all alike from a warm start, or where the candidate lists are still to come."""
        reduction, start, count = self.reduction, self.instance.warm_start, len(block.energies)
        if start is None and not self._is_large():
            pool, tours = TourPool(self.data, part["pool"]), []
            for _ in range(count):
                pool.construct(TRIAL)
                tours.append(pool.members.order[TRIAL].copy())
        else:
            tours = [plain_tour(reduction.partners, reduction.doubled) if start is None else reduction.nodes_of(start)]
        copies = count // len(tours)
        block.energies[:] = [tour_length(self.candidates.costs, tour) / reduction.scale for tour in tours]
        return {"order": np.repeat(tours, copies, 0), "position": np.repeat(list(map(positions, tours)), copies, 0)}

    def advance(self, part: TourLadderPart, message: TourLadderMessage) -> TourLadderReport:
        block = self.open_block(part, message)
        began, work, length, order = int(block.counts[SWEEPS]), 0, UNLIMITED, None
        if self._is_large() and part["listed"] < self.reduction.size:
            self.candidates.graph(part["listed"])
            part["listed"] += Candidates.piece(self.reduction)
        else:
            pool = TourPool(self.data, part["pool"], min(ROUND_WORK, message["evaluations"]), message["target_length"])
            self._sweep_and_quench(part, pool, block, message)
            work, length = pool.spent, pool.best_length
            order = pool.members.order[INCUMBENT] if length < message["best_length"] else None
        return {
            **NO_BEST,
            "sweeps": int(block.counts[SWEEPS]) - began,
            "evaluations": work,
            "block": self.block_report(part, block, message),
            "rungs": len(block.energies),
            "length": length,
            "order": order,
        }

    def absorb(self, driver: TourLadderDriver, reports: Sequence[TourLadderReport]) -> Outcome:
        driver["lengths"][: len(reports)] = [report["length"] for report in reports]
        driver["replica_sweeps"] += sum(report["sweeps"] * report["rungs"] for report in reports)
        driver["work"] += sum(report["evaluations"] for report in reports)
        return super().absorb(driver, reports)._replace(finished=self.only_one_tour())

    def keep_best(self, driver: TourLadderDriver, reports: Sequence[TourLadderReport]) -> bool:
        return self.keep_shortest(driver, reports)

    def objective(self, driver: TourLadderDriver) -> float:
        return driver["objective"]

    def settled(self, driver: TourLadderDriver) -> bool:
        return super().settled(driver) or self.has_worked_enough(driver, driver["parts"])

    def finish(self, driver: TourLadderDriver, ask: Ask) -> TspResult:
        return self.result(driver, {**ladder_details(driver), "replica_sweeps": driver["replica_sweeps"]})

    def _is_large(self) -> bool:
        """Whether the candidate lists take several rounds."""
        return self.reduction.size > Candidates.piece(self.reduction)

    def _sweep_and_quench(self, part: TourLadderPart, pool: TourPool, block: Block, message: TourLadderMessage) -> None:
        if pool.descending:
            self._quench(pool)
        elif message["best"] is not None:
            pool.put(TRIAL, message["best"])
            self._offer_trial(pool)
        scales = np.full(self.reduction.size, self.reduction.scale)
        replicas = TourReplicas(pool.graph, pool.queue, **part["replicas"], scales=scales)
        stretch = math.ceil(TEMPERING_TUNING.sweeps_per_quench / len(block.energies))
        end = block.counts[SWEEPS] + message["sweeps"]
        while not pool.descending:
            before = block.counts[SWEEPS]
            temper(replicas, block, min(stretch, end - before), pool.work)
            # The first quench does not wait for a sweep that takes many rounds.
            if block.counts[SWEEPS] > before or not part["quenched"]:
                part["quenched"] = True
                pool.put(TRIAL, replicas.order[below(pool.rng, len(replicas.order))])
                pool.activate()
                self._quench(pool)
            if pool.over or block.counts[SWEEPS] == end:
                break

    def _quench(self, pool: TourPool) -> None:
        """Go on with the trial's descent, and offer it if that ends."""
        if pool.descend(TRIAL, QUICK, grace=_GRACE):
            index_member(pool.members, TRIAL)
            self._offer_trial(pool)

    def _offer_trial(self, pool: TourPool) -> None:
        if self.settings.cross:
            pool.cross_trial(64)
        else:
            pool.keep_if_best(TRIAL)
