"""Samples of a user's problem at every rung, with the means of its observables. Each part runs one whole ladder."""

import math
from collections.abc import Sequence

import numpy as np

from distneuro.engine.method import Ask, Outcome
from distneuro.engine.stop import UNLIMITED, Budget
from distneuro.errors import InputError
from distneuro.tempering import phases, sample_store
from distneuro.tempering.block import Block
from distneuro.tempering.own.result import TemperSamples
from distneuro.tempering.own.search import OwnDriver, OwnMessage, OwnPart, OwnReport, OwnTempering
from distneuro.tempering.own_problem import OwnProblem
from distneuro.tempering.phases import CountedPhases, Recording, SamplerDriver
from distneuro.tempering.sample_store import SampleStore
from distneuro.tempering.settings import TemperSettings
from distneuro.tempering.statistics import effective_samples, jackknife, stepping_stone_weights

_TUNINGS = 6
_BLOCKS = 32
"""Of time and ladders, for the error bars."""
_CHEAP_ROUNDS, _MOST_ROUNDS = (10, 100), (100, 1000)
"""What a phase may take, compiled and plain: about a second, and ten if mixing needs that."""
_OWN_COLUMNS = ("temperature", "energy", "heat_capacity", "log_z", "effective_samples")


class SamplingDriver(OwnDriver, SamplerDriver):
    series: list[np.ndarray]
    """By sample, ladder and rung: the energy, and then the observables."""
    store: SampleStore | None
    """Of the states, from the first sample on."""


class SamplingMessage(OwnMessage):
    recording: Recording | None


class SamplingReport(OwnReport):
    series: list[list[list[float]]]
    states: list[np.ndarray]
    """Both by sample and rung."""


class OwnSampling(
    OwnTempering[SamplingDriver, SamplingMessage, SamplingReport], CountedPhases[SamplingDriver, SamplingReport]
):
    def __init__(self, problem: OwnProblem, settings: TemperSettings) -> None:
        super().__init__(problem, settings)
        self.samples, self.observed = settings.samples or 1, list(problem.observe(problem.examples[0]))
        if taken := [name for name in self.observed if name.removesuffix("_error") in _OWN_COLUMNS]:
            raise InputError(f"The observable {taken[0]!r} has the name of a column that is always there. Rename it.")
        self.layout = _layout(problem.examples) if settings.keep_states else None
        if settings.keep_states and self.layout is None:
            raise InputError(
                "Only states that are numbers, or arrays or lists of one shape and type, can be recorded. Pass "
                "keep_states=False, and let the problem's `observe(state)` return the numbers that you need."
            )

    def sample_counts(self) -> TemperSettings:
        return self.settings

    def groups_at_work(self, driver: SamplingDriver) -> int:
        return driver["groups"]

    def tunes(self, driver: SamplingDriver) -> bool:
        return super().tunes(driver) and driver["tunings"] < _TUNINGS

    def affordable_sweeps(self, driver: SamplingDriver) -> tuple[float, float]:
        sweeps = self.most_sweeps(len(driver["betas"]))
        return _CHEAP_ROUNDS[not self.compiled] * sweeps, _MOST_ROUNDS[not self.compiled] * sweeps

    def start_driver(self, parts: int, seed: int) -> SamplingDriver:
        driver = self.own_driver(parts, seed)
        self._new_store(len(driver["betas"]))  # refuses at once what is far too large
        return {**driver, **phases.first_phase(), "series": [], "store": None}

    def plan(self, driver: SamplingDriver, budget: Budget) -> list[SamplingMessage]:
        """A round whose length depended on the states would bias them, so it has no target or limit of work."""
        message = self.own_messages(driver, budget)[0]
        affordable = max(1, message["evaluations"] // (self.moves * len(driver["betas"])))
        message["sweeps"] = min(message["sweeps"], self.sweeps_left(driver), affordable)
        message["target"], message["evaluations"] = -math.inf, UNLIMITED
        return [{**message, "recording": phases.recording(driver)}] * driver["parts"]

    def advance(self, part: OwnPart, message: SamplingMessage) -> SamplingReport:
        series, states, recording = [], [], message["recording"]

        def look(block: Block) -> None:
            by_rung = part["replicas"]["states"][block.slots[0]]
            energies = block.energies[block.slots[0]].tolist()
            series.append([[energy, *self._observe(state)] for energy, state in zip(energies, by_rung, strict=True)])
            if self.layout is not None:
                states.append(by_rung if self.compiled else self._stacked(by_rung))

        stops = range(recording["wait"], message["sweeps"] + 1, recording["thin"]) if recording else ()
        return {**self.run_round(part, message, stops, look), "series": series, "states": states}

    def absorb(self, driver: SamplingDriver, reports: Sequence[SamplingReport]) -> Outcome:
        return self.after_round(driver, reports, super().absorb(driver, reports))

    def record(self, driver: SamplingDriver, reports: Sequence[SamplingReport], sweeps: int) -> None:
        if not reports[0]["series"]:
            return
        series = np.array([report["series"] for report in reports]).swapaxes(0, 1)
        driver["series"].append(series)
        stretch = min(self.stretch(driver), len(driver["stones"]))
        phases.add_stones(driver, stretch, stepping_stone_weights(driver["betas"], series[..., 0]), len(series))
        if store := driver["store"] or self._new_store(len(driver["betas"])):
            rows = np.array([report["states"] for report in reports]).swapaxes(0, 1).reshape(-1, *store["shape"])
            sample_store.add(store, self.folder, rows[: self.samples - store["count"]])
            driver["store"] = store

    def finish(self, driver: SamplingDriver, ask: Ask) -> TemperSamples:
        found, names, betas = super().finish(driver, ask), ["energy", *self.observed], driver["betas"]
        series = np.concatenate([np.zeros((0, driver["parts"], len(betas), len(names))), *driver["series"]])
        table = {"temperature": 1 / betas, **_means(betas, series, names)}
        table["log_z"], table["log_z_error"] = phases.log_z_by_rung(driver)
        effective = [min(map(effective_samples, rung)) for rung in series.transpose(2, 3, 0, 1)]
        table["effective_samples"] = np.array(effective)
        rows = series.reshape(-1, len(betas), len(names))[: self.samples]
        doubts = self.doubts(driver, len(rows), np.array(effective), [f"temperature {1 / beta:.6g}" for beta in betas])
        counts = {"samples": len(rows), "thin": driver["thin"], "burn_in": driver["burn_in"], "mixed": not doubts}
        return TemperSamples(
            objective=found.objective,
            state=found.state,
            details=found.details | counts,
            states=sample_store.states(store, self.folder).swapaxes(0, 1) if (store := driver["store"]) else None,
            series=dict(zip(names, rows.T, strict=True)),
            observables=table,
            doubts=doubts,
        )

    def _observe(self, state: object) -> list[float]:
        seen = self.problem.observe(state)
        if list(seen) != self.observed:
            raise InputError(f"The problem's `observe` must always return {self.observed}, not {list(seen)}.")
        return list(seen.values())

    def _stacked(self, states: np.ndarray) -> np.ndarray:
        layout = _layout([*self.problem.examples, *states])
        if layout is None or layout != self.layout:
            raise InputError("The states change in shape or type, so they cannot be recorded. Pass keep_states=False.")
        return np.array(list(states), layout[1])

    def _new_store(self, rungs: int) -> SampleStore | None:
        return self.layout and sample_store.start(self.folder, self.samples, (rungs, *self.layout[0]), self.layout[1])


def _layout(states: Sequence[object]) -> tuple[tuple[int, ...], np.dtype] | None:
    """The shape and the type of number that hold each of these states, if any do."""
    try:
        stacked = np.array(states)
    except ValueError:
        return None
    return (stacked.shape[1:], stacked.dtype) if stacked.dtype.kind in "biufc" else None


def _means(betas: np.ndarray, series: np.ndarray, names: list[str]) -> dict[str, np.ndarray]:
    """Columns with a row for each rung, and their errors, jackknifed over ladders and over time."""
    values = errors = np.full((len(betas), len(names) + 1), math.nan)
    if len(series):
        length, ladders = series.shape[:2]
        # Moments about the mean, since a large offset would swallow the variance.
        centres = series[..., 0].mean(axis=(0, 1))
        moments = np.concatenate([series, (series[..., :1] - centres[:, None]) ** 2], axis=-1)
        starts = np.unique(np.linspace(0, length, math.ceil(_BLOCKS / ladders), endpoint=False).astype(np.int64))

        def estimate(means: np.ndarray) -> np.ndarray:
            return np.column_stack([means[:, :-1], betas**2 * (means[:, -1] - (means[:, 0] - centres) ** 2)])

        sums = np.concatenate(np.add.reduceat(moments, starts))
        values, errors = jackknife(estimate, sums, np.repeat(np.diff([*starts, length]), ladders))
    columns: dict[str, np.ndarray] = {}
    for name, value, error in zip([*names, "heat_capacity"], values.T, errors.T, strict=True):
        columns |= {name: value, f"{name}_error": error}
    return columns
