"""Boltzmann samples by replica exchange: tune the ladder, freeze it, discard the burn-in, then record.

Each part runs whole ladders, in pairs. Each flip has a fresh draw. Metropolis sweeps make half as many round trips
again as the heat bath, but in a fixed order they only mirror a free spin, or any spin at beta 0; so the two take turns.
"""

import math
from collections.abc import Sequence

import numpy as np

from distneuro.boltzmann.kernels.machine import Machine
from distneuro.boltzmann.kernels.runs import SampleBuffer
from distneuro.boltzmann.optimise.temperature_range import TemperatureRange
from distneuro.boltzmann.optimise.tempering import LaneExchange, LanePart
from distneuro.boltzmann.sample import observables
from distneuro.boltzmann.sample.result import SampleResult
from distneuro.boltzmann.settings import SampleSettings
from distneuro.engine.checkpoint import Snapshot
from distneuro.engine.method import Ask, Outcome
from distneuro.engine.stop import Budget
from distneuro.errors import SettingError
from distneuro.tempering import ladder, phases, sample_store, statistics
from distneuro.tempering.diagnostics import ladder_details
from distneuro.tempering.phases import CountedPhases, Recording, SamplerDriver
from distneuro.tempering.replica_exchange import LadderMessage, LadderReport
from distneuro.tempering.sample_store import SampleStore

TUNINGS = 5
BATH = 8
"""Sweeps from one heat bath to the next. A dense model pays for each flip, so it takes the heat bath alone."""
RUNGS_PER_BARRIER = 1.5
"""The least. For the same work, round trips are most frequent where about a third of the swaps pass."""
CHEAP_NANOSECONDS, MOST_NANOSECONDS = 7.5e8, 2.625e9
"""Unless the user sets its length, a phase may always take the first, and up to the second if mixing needs that."""
SMALL, LARGE = 250, 5000
"""Variables. Between these, the coldest default beta moves from the pilot's cold end to its hot one."""
MOST_SAMPLES = 10**8
"""Over all betas: each has its energy, magnetisation and overlap in memory."""
_PART_SPINS = 25_000
_ROUND_BYTES = 2**24
_LADDER_BYTES = 2**28


class IsingSamplingDriver(SamplerDriver):
    store: SampleStore
    series: list[np.ndarray]
    """As `observables.series` gives them, with the ladders of all parts side by side."""


class IsingSamplingMessage(LadderMessage):
    recording: Recording | None


class IsingSamplingReport(LadderReport, total=False):
    """These are there while it records."""

    states: np.ndarray
    series: np.ndarray
    stones: np.ndarray


class IsingSampling(
    LaneExchange[IsingSamplingDriver, IsingSamplingMessage, IsingSamplingReport],
    CountedPhases[IsingSamplingDriver, IsingSamplingReport],
):
    settings: SampleSettings
    exact = True

    def parts_for_cores(self, cores: int) -> int:
        """Each part tunes and burns in, so a further one must have enough to record."""
        return min(cores, math.ceil(len(self.model) * self.settings.samples * (self.settings.thin or 1) / _PART_SPINS))

    def prepare(self) -> None:
        self.machine = machine = Machine(self.model, np.float64)
        self.pilot = pilot = TemperatureRange(machine)
        self.betas = np.array(self.settings.betas or self._default_betas())
        self.anchors = np.unique([0.0, *self.betas, self.betas.max() or 0.01 / pilot.hot])
        fitting = _LADDER_BYTES // max(1, len(self.model) * machine.dtype.itemsize)
        self.most_rungs = max(len(self.anchors), min(1024, max(16, fitting)))
        grid = np.geomspace(0.1 / pilot.hot, 3 / pilot.cold, 24)
        grid = np.union1d(self.anchors, grid[grid < self.anchors[-1]])
        barriers = pilot.barriers(grid)
        self.ladders = 2 * min(8, max(1, machine.lanes // (2 * self._fewest_rungs(grid, barriers))))
        self._first_betas = self.respaced(grid, barriers, self._filling_rungs(grid, barriers))
        self.check_room(self.ladders * len(self._first_betas), "Give fewer method.betas.")

    def first_betas(self, seed: int) -> np.ndarray:
        return self._first_betas

    def tunes(self, driver: IsingSamplingDriver) -> bool:
        affordable = driver["tunings"] < 2 or driver["sweeps"] < self.affordable_sweeps(driver)[0]
        return driver["tunings"] < TUNINGS and affordable

    def wanted_rungs(self, driver: IsingSamplingDriver, rates: np.ndarray) -> int:
        return self._filling_rungs(driver["betas"], rates)

    def respaced(self, betas: np.ndarray, rates: np.ndarray, rungs: int) -> np.ndarray:
        return ladder.respaced_around(betas, rates, self.anchors, rungs)

    def sample_counts(self) -> SampleSettings:
        return self.settings

    def affordable_sweeps(self, driver: IsingSamplingDriver) -> tuple[float, float]:
        sweep = self.machine.nanoseconds(self.packs_for(self.ladders * len(driver["betas"])), exact=True)
        return CHEAP_NANOSECONDS / sweep, MOST_NANOSECONDS / sweep

    def migrate(self, saved: Snapshot) -> Snapshot:
        saved.driver["store"]["dtype"] = np.dtype(np.int8).str
        return super().migrate(saved)

    def start_driver(self, parts: int, seed: int) -> IsingSamplingDriver:
        samples, betas = self.settings.samples, len(self.betas)
        if samples * betas > MOST_SAMPLES:
            raise SettingError(
                f"method.samples at {betas} betas makes {samples * betas:,}; the limit is {MOST_SAMPLES:,}."
            )
        store = sample_store.start(self.folder, samples, (betas, len(self.model)), np.dtype(np.int8))
        return {**self.ladder_driver(parts, seed), **phases.first_phase(), "store": store, "series": []}

    def plan(self, driver: IsingSamplingDriver, budget: Budget) -> list[IsingSamplingMessage]:
        messages, recording = self.ladder_messages(driver, budget), phases.recording(driver)
        sweeps = min(messages[0]["sweeps"], self.sweeps_left(driver))
        if recording:
            spins = len(self.betas) * len(self.model) / recording["thin"]
            sweeps = min(sweeps, math.ceil(_ROUND_BYTES / (self.ladders * (8 * len(driver["betas"]) + spins))))
        # A round that ended on reaching a target would favour low energies.
        return [{**message, "sweeps": sweeps, "target": -math.inf, "recording": recording} for message in messages]

    def advance(self, part: LanePart, message: IsingSamplingMessage) -> IsingSamplingReport:
        block = self.open_block(part, message)
        bath = 1 if self.machine.dense else BATH
        if not message["recording"]:
            return {**self.sweep_block(part, block, message, bath)}
        sweeps, thin, wait = message["sweeps"], message["recording"]["thin"], message["recording"]["wait"]
        record = SampleBuffer(
            energies=np.empty((sweeps, *block.slots.shape)),
            spins=np.empty(((sweeps - wait) // thin + 1, self.ladders, len(self.betas), len(self.model)), np.int8),
            rungs=np.searchsorted(block.betas, self.betas),
            thin=thin,
            counts=np.array([0, 0, wait], np.int64),
        )
        report = self.sweep_block(part, block, message, bath, record)
        energies, spins = record.energies[: record.counts[0]], record.spins[: record.counts[1]]
        return {
            **report,
            "states": self.machine.states(spins),
            "series": observables.series(spins, energies[wait - 1 :: thin, :, record.rungs] + self.machine.form.offset),
            "stones": statistics.stepping_stone_weights(block.betas, energies),
        }

    def absorb(self, driver: IsingSamplingDriver, reports: Sequence[IsingSamplingReport]) -> Outcome:
        outcome = self.after_round(driver, reports, super().absorb(driver, reports))
        return outcome._replace(metrics={**outcome.metrics, "samples": driver["store"]["count"]})

    def record(self, driver: IsingSamplingDriver, reports: Sequence[IsingSamplingReport], sweeps: int) -> None:
        states = np.concatenate([report["states"] for report in reports], axis=1)
        if len(states):
            driver["series"].append(np.concatenate([report["series"] for report in reports], axis=1))
            rows = states.reshape(len(states) * self.all_ladders(driver), *states.shape[2:])
            sample_store.add(driver["store"], self.folder, rows[: self.settings.samples - driver["store"]["count"]])
        weights = np.concatenate([report["stones"] for report in reports])
        phases.add_stones(driver, self.stretch(driver), weights, sweeps)

    def finish(self, driver: IsingSamplingDriver, ask: Ask) -> SampleResult:
        chains, model = self.all_ladders(driver), self.model
        series = np.concatenate([np.zeros((0, chains, len(self.betas), 3)), *driver["series"]])
        table = observables.table(self.betas, series) | self._log_z(driver)
        states = sample_store.states(driver["store"], self.folder)
        details = {**self.description(), **ladder_details(driver), "ladders": chains, "samples": len(states)}
        places = [f"beta {beta:.6g}" for beta in self.betas]
        doubts = self.doubts(driver, len(series) * chains, table["effective_samples"], places)
        return SampleResult(
            objective=model.objective(driver["solution"]),
            state=driver["solution"],
            model=model,
            details={**details, "thin": driver["thin"], "burn_in": driver["burn_in"], "mixed": not doubts},
            states=states.swapaxes(0, 1),
            energies=series[..., observables.ENERGY].reshape(-1, len(self.betas))[: len(states)].T,
            overlaps=series[:, ::2, :, observables.OVERLAP].reshape(-1, len(self.betas)).T,
            observables=table,
            doubts=doubts,
        )

    def _default_betas(self) -> np.ndarray:
        """The larger a model, the warmer its replicas freeze beyond the reach of any affordable run."""
        hot, cold = self.pilot.hot, self.pilot.cold
        depth = np.interp(math.log(1 + len(self.model)), np.log([SMALL, LARGE]), [1, 0])
        return np.geomspace(0.5 / hot, (hot / cold) ** depth / hot, 8)

    def _fewest_rungs(self, betas: np.ndarray, rates: np.ndarray) -> int:
        return 1 + round(np.maximum(1, RUNGS_PER_BARRIER * ladder.barriers_between(betas, rates, self.anchors)).sum())

    def _filling_rungs(self, betas: np.ndarray, rates: np.ndarray) -> int:
        """As many as fill the packs."""
        packs = self.packs_for(self.ladders * self._fewest_rungs(betas, rates))
        return min(self.most_rungs, packs * self.machine.lanes // self.ladders)

    def _log_z(self, driver: IsingSamplingDriver) -> dict[str, np.ndarray]:
        ratios, errors = phases.log_z_by_rung(driver)
        rungs = np.searchsorted(driver["betas"], self.betas)
        log_z = len(self.model) * math.log(2) - self.betas * self.machine.form.offset + ratios[rungs]
        return {"log_z": log_z, "log_z_error": errors[rungs]}
