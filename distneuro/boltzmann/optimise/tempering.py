"""Replica exchange with each replica in a lane. Ladders stand side by side to fill the lanes."""

import math

import numpy as np

from distneuro.boltzmann.graph.bonds import energy
from distneuro.boltzmann.graph.core import Core, with_ghost
from distneuro.boltzmann.graph.renormalisation import as_parents, merge
from distneuro.boltzmann.kernels.runs import NO_SAMPLES, BestReplica, LadderData, SampleBuffer, temper
from distneuro.boltzmann.kernels.sweep import Packs
from distneuro.boltzmann.optimise.search import IsingMethod, StoredBest, no_best
from distneuro.boltzmann.result import IsingResult
from distneuro.boltzmann.settings import IsingTemperingSettings
from distneuro.boltzmann.tuning import LADDER, PORTFOLIO
from distneuro.engine.method import Ask
from distneuro.engine.stop import Budget
from distneuro.errors import SettingError
from distneuro.tempering.block import SWEEPS, Block
from distneuro.tempering.diagnostics import ladder_details
from distneuro.tempering.ladder_search import Tempering
from distneuro.tempering.replica_exchange import (
    Driver,
    LadderDriver,
    LadderMessage,
    LadderPart,
    LadderReport,
    Message,
    ReplicaExchange,
    Report,
)
from distneuro.tempering.settings import chosen_ends

MOST_SPIN_BYTES = 16 * 10**9
_RECOMPUTE_SWEEPS = 2**14
"""float32 lanes have their running energies recomputed this often."""


class LanePart(LadderPart):
    best: StoredBest


class LaneExchange(
    IsingMethod[Driver, LanePart, Message, Report], ReplicaExchange[IsingResult, Driver, LanePart, Message, Report]
):
    """What searching and sampling on a ladder share."""

    slot_axis = (0, 2)
    exact = False

    def start_part(self, index: int, parts: int, seed: int) -> LanePart:
        return {**self.ladder_part(index, seed), "best": no_best(self.machine)}

    def most_sweeps(self, slots: int) -> int:
        return self.machine.most_sweeps(self.packs_for(slots), self.exact)

    def packs_for(self, slots: int) -> int:
        return math.ceil(slots / self.machine.lanes)

    def check_room(self, replicas: int, advice: str) -> None:
        if (size := replicas * len(self.model) * self.machine.dtype.itemsize) > MOST_SPIN_BYTES:
            limit = f"the limit is {MOST_SPIN_BYTES / 1e9:g}"
            raise SettingError(f"{replicas} replicas of this model take {size / 1e9:.0f} GB; {limit}. {advice}")

    def start_replicas(self, part: LanePart, block: Block) -> dict[str, np.ndarray]:
        replicas = self.machine.new_replicas(part["rng"], self.packs_for(len(block.energies)))
        block.energies[:] = replicas["energies"].ravel()[: len(block.energies)] * self.machine.unit
        return replicas

    def sweep_block(
        self, part: LanePart, block: Block, message: LadderMessage, bath: int, record: SampleBuffer = NO_SAMPLES
    ) -> LadderReport:
        """A round in which every `bath`th sweep is a heat bath."""
        machine, best, slots = self.machine, BestReplica(**part["best"]), len(block.energies)
        packs = machine.packs(part["replicas"], part["rng"], self.exact)
        sweeps, target = self.limits(best, message, slots)
        before, began = best.energy[0], block.counts[SWEEPS]
        done = self.run_ladders((machine.graph, packs, best, record, machine.unit, bath), block, sweeps, target)
        if began // _RECOMPUTE_SWEEPS < (began + done) // _RECOMPUTE_SWEEPS:
            machine.refresh_energies(packs)
        return {**self.report(best, before, message, done, slots), "block": self.block_report(part, block, message)}

    def run_ladders(self, data: LadderData, block: Block, sweeps: int, target: float) -> int:
        return temper(data, block, sweeps, target)


class IsingTempering(
    LaneExchange[LadderDriver, LadderMessage, LadderReport],
    Tempering[IsingResult, LadderDriver, LanePart, LadderMessage, LadderReport],
):
    settings: IsingTemperingSettings

    def prepare(self) -> None:
        """Fix the number of rungs, so that whole ladders fill whole packs. Only their spacing is tuned."""
        super().prepare()
        settings, lanes = self.settings, self.machine.lanes
        ends = chosen_ends(settings.hot, settings.cold, self.pilot.hot, self.pilot.cold)
        wanted = min(self.most_rungs, self.pilot.wanted_rungs(ends))
        filling = lanes // (lanes // wanted) if wanted <= lanes else lanes * round(wanted / lanes)
        self.first_rungs = len(settings.temperatures or ()) or settings.replicas or filling
        self.ladders = max(1, lanes // self.first_rungs)
        self.check_room(self.first_rungs, "Lower method.replicas.")
        self.limit_patience(self.packs_for(self.first_rungs))
        self.core, bonds = Core(self.model, reduces=False), 2 * self.model.couplings.nnz
        is_thin = bonds <= LADDER.thin_degree * len(self.model) if settings.clusters is None else settings.clusters
        self.merges = is_thin and 0 < bonds <= PORTFOLIO.renormalised_bonds

    def run_ladders(self, data: LadderData, block: Block, sweeps: int, target: float) -> int:
        (_, packs, best, *_), done = data, 0
        while done < sweeps and best.energy[0] > target:
            stretch = LADDER.merge_sweeps - int(block.counts[SWEEPS]) % LADDER.merge_sweeps if self.merges else sweeps
            done += temper(data, block, min(stretch, sweeps - done), target)
            if self.merges and block.counts[SWEEPS] % LADDER.merge_sweeps == 0:
                self._merge_coldest(packs, best, block)
        return done

    def _merge_coldest(self, packs: Packs, best: BestReplica, block: Block) -> None:
        """A cluster move: the best state takes the better clusters of the coldest replicas, and replaces the first."""
        machine, bonds = self.machine, self.core.bonds
        slots = block.slots.T[::-1].ravel()[: LADDER.merged_replicas]
        pack, lane = np.divmod(slots, machine.lanes)
        donors = [with_ghost(spins[machine.places]) for spins in packs.spins[pack, :, lane]]
        spins = with_ghost(best.spins[machine.places])
        merge(bonds, spins, as_parents(donors), len(donors), block.rng)
        packs.spins[pack[0], :, lane[0]] = best.spins[:] = machine.spins(spins[:-1] * spins[-1])
        merged = energy(bonds, spins) / machine.unit
        packs.energies[slots[0]] = best.energy[0] = round(merged) if machine.dtype.kind == "i" else merged

    def start_driver(self, parts: int, seed: int) -> LadderDriver:
        return self.ladder_driver(parts, seed)

    def plan(self, driver: LadderDriver, budget: Budget) -> list[LadderMessage]:
        return self.ladder_messages(driver, budget)

    def temperature_range(self, seed: int) -> tuple[float, float]:
        return self.pilot.hot, self.pilot.cold

    def settled(self, driver: LadderDriver) -> bool:
        return super().settled(driver) or driver["sweeps"] >= self.enough_sweeps

    def wanted_rungs(self, driver: LadderDriver, rates: np.ndarray) -> int:
        return self.first_rungs

    def advance(self, part: LanePart, message: LadderMessage) -> LadderReport:
        block = self.open_block(part, message)
        return self.sweep_block(part, block, message, int(self.settings.rule == "heat_bath"))

    def finish(self, driver: LadderDriver, ask: Ask) -> IsingResult:
        return self.result(driver["solution"], {"ladders": self.ladders * driver["groups"], **ladder_details(driver)})
