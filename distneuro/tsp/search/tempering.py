"""Replica exchange between thermal replicas, whose quenched copies improve the best tour."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from distneuro.engine.kernels import kernel, routine
from distneuro.engine.method import Outcome
from distneuro.engine.state import State
from distneuro.engine.stop import UNLIMITED, Budget
from distneuro.engine.streams import DRIVER, below, stream
from distneuro.tempering.block import SWEEPS, Block, run_block
from distneuro.tempering.diagnostics import ladder_details
from distneuro.tempering.method import Tempering
from distneuro.tsp.result import TspResult
from distneuro.tsp.search.bench import GUEST, Bench, new_bench
from distneuro.tsp.search.casts import signed
from distneuro.tsp.search.costs import Graph
from distneuro.tsp.search.crossover import CHAMPION
from distneuro.tsp.search.descent import QUICK, Agenda
from distneuro.tsp.search.members import index_member
from distneuro.tsp.search.method import PATIENT_WORK, ROUND_WORK, TourSearch
from distneuro.tsp.search.moves import WORK
from distneuro.tsp.search.settings import TemperingSettings
from distneuro.tsp.search.thermal import heat
from distneuro.tsp.search.tours import Tour

_HOT, _COLD = 0.3, 0.08
"""In units of the mean spacing of the cities."""
_SWEEPS_PER_QUENCH = 200
"""Counted over all replicas."""


class Replicas(NamedTuple):
    graph: Graph
    agenda: Agenda
    order: np.ndarray
    position: np.ndarray
    scales: np.ndarray
    """The same for every city: the units of cost in one of the objective's."""


@routine
def _sweep(replicas: Replicas, block: Block) -> tuple[int, float]:
    graph, agenda, order, position, scales = replicas
    before = agenda.ledger[WORK]
    for slot in range(len(order)):
        tour, temperature = Tour(order[slot], position[slot]), 1.0 / block.slot_betas[slot]
        block.energies[slot] -= (
            heat(graph, tour, agenda, block.rng, scales, temperature, signed(0), len(scales)) / scales[0]
        )
    return agenda.ledger[WORK] - before, math.inf


@kernel
def temper(replicas: Replicas, block: Block, sweeps: int, work: int) -> None:
    run_block(_sweep, replicas, block, sweeps, work, -math.inf)


class TourTempering(TourSearch, Tempering[TspResult]):
    """Hot rungs cost more than cold ones, so blocks get equal work, not equal sweeps."""

    settings: TemperingSettings
    most_rungs = 24

    def temperature_range(self, seed: int) -> tuple[float, float]:
        spacing = self.workshop.spacing
        # A few far-off cities must not heat all the others.
        typical = np.minimum(spacing, np.quantile(spacing, 0.95)).mean() / self.reduction.scale
        return _HOT * typical, _COLD * typical

    def most_sweeps(self, slots: int) -> int:
        return max(1, ROUND_WORK // (slots * self.reduction.size))

    def start_driver(self, parts: int, seed: int) -> State:
        return {
            **super().start_driver(parts, seed),
            **self.first_best(),
            "lengths": [UNLIMITED] * parts,
            "replica_sweeps": 0,
            "work": 0,
        }

    def start_part(self, index: int, parts: int, seed: int) -> State:
        part = super().start_part(index, parts, seed)
        return {**part, "bench": new_bench(self.reduction.size, stream(seed, DRIVER, index))}

    def plan(self, driver: State, budget: Budget) -> list[State]:
        messages = zip(super().plan(driver, budget), driver["lengths"], strict=True)
        return [{**message, **self.best_message(driver, budget, [length])} for message, length in messages]

    def start_replicas(self, part: State, block: Block) -> State:
        bench, start = Bench(self.workshop, part["bench"], UNLIMITED, -UNLIMITED), self.instance.warm_start
        order, position = np.empty((2, len(block.energies), self.reduction.size), bench.members.order.dtype)
        for slot in range(len(order)):
            if start is None:
                bench.walk(GUEST)
            else:
                bench.put(GUEST, self.reduction.nodes_of(start))
            order[slot], position[slot] = bench.members.order[GUEST], bench.members.position[GUEST]
            block.energies[slot] = bench.members.lengths[GUEST] / self.reduction.scale
        return {"order": order, "position": position}

    def run_replicas(self, part: State, block: Block, message: State) -> State:
        bench = Bench(self.workshop, part["bench"], min(ROUND_WORK, message["evaluations"]), message["target"])
        if message["best"] is not None:
            bench.put(GUEST, message["best"])
            self._offer_guest(bench)
        scales = np.full(self.reduction.size, self.reduction.scale)
        replicas = Replicas(bench.graph, bench.agenda, **part["replicas"], scales=scales)
        stretch, end = math.ceil(_SWEEPS_PER_QUENCH / len(block.energies)), block.counts[SWEEPS] + message["sweeps"]
        while True:
            temper(replicas, block, min(stretch, end - block.counts[SWEEPS]), bench.work - bench.spent)
            bench.put(GUEST, replicas.order[below(bench.rng, len(replicas.order))])
            bench.queue_all()
            bench.descend(GUEST, QUICK, whole=True)
            index_member(bench.members, GUEST)
            self._offer_guest(bench)
            if bench.over or block.counts[SWEEPS] == end:
                break
        order = bench.members.order[CHAMPION] if bench.best < message["best_length"] else None
        return {"evaluations": bench.spent, "rungs": len(block.betas), "length": bench.best, "order": order}

    def absorb(self, driver: State, reports: Sequence[State]) -> Outcome:
        outcome = super().absorb(driver, reports)
        driver["lengths"] = [report["length"] for report in reports]
        driver["replica_sweeps"] += sum(report["sweeps"] * report["rungs"] for report in reports)
        driver["work"] += outcome.evaluations
        if self.keep_best(driver, reports):
            driver["improved_at"] = driver["sweeps"]
        return outcome._replace(
            objective=driver["objective"], settled=self.settled(driver), finished=self.only_one_tour()
        )

    def settled(self, driver: State) -> bool:
        return super().settled(driver) or driver["work"] >= PATIENT_WORK * driver["parts"]

    def details(self, driver: State) -> State:
        return {**ladder_details(driver), "replica_sweeps": driver["replica_sweeps"]}

    def _offer_guest(self, bench: Bench) -> None:
        if self.settings.cross:
            bench.cross_guest(64)
        else:
            bench.crown(GUEST)
