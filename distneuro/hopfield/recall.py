"""Recall as a method of the engine: each part settles a share of the probes."""

import logging
from collections.abc import Sequence

import numpy as np

from distneuro.engine.method import Ask, Method, Outcome
from distneuro.engine.state import State, digest
from distneuro.engine.stop import Budget
from distneuro.engine.streams import stream
from distneuro.hopfield.discrete import (
    CYCLING,
    MOVING,
    Batch,
    DiscreteNetwork,
    advance_batch,
    chunks,
    flip_at_random,
    new_batch,
)
from distneuro.hopfield.patterns import Patterns, check_probe_count
from distneuro.hopfield.result import RecallResult
from distneuro.hopfield.rules import learn
from distneuro.hopfield.settings import MemorySettings

log = logging.getLogger(__name__)

_ROUND_WORK = 2 * 10**8


class Recall(Method[RecallResult]):
    """Without `probes`, the stored patterns are the probes. Each probe has its own stream, so parts change nothing."""

    task = "recall"
    objective_name = "share of wrong bits"
    settings: MemorySettings

    def __init__(
        self,
        stored: Patterns,
        settings: MemorySettings,
        probes: Patterns | None = None,
        *,
        noise: float = 0.0,
        copies: int = 1,
        network: DiscreteNetwork | None = None,
        input_name: str = "patterns",
    ) -> None:
        self.stored, self.settings, self.probes, self.input_name = stored, settings, probes or stored, input_name
        self.noise, self.copies, self.from_stored, self._learnt = noise, copies, probes is None, network
        self.count, self.neurons = len(self.probes.bits) * copies, stored.bits.shape[1]
        check_probe_count(self.count, self.neurons, f"copies={copies}")

    def fingerprint(self) -> str:
        return digest(self.stored.bits, self.probes.bits, self.noise, self.copies)

    def choose_parts(self, wanted: int) -> int:
        return min(wanted, self.count)

    def prepare(self) -> None:
        self.network = self._learnt or learn_and_check(self.stored, self.settings)

    def start_driver(self, parts: int, seed: int) -> State:
        return {"parts": parts, "seed": seed, "rounds": 0, "sweeps": 0}

    def start_part(self, index: int, parts: int, seed: int) -> State:
        rows = np.arange(self.count * index // parts, self.count * (index + 1) // parts)
        rngs = stream(seed, 0, count=rows[-1] + 1)[rows]
        batch = new_batch(self.network, self._damaged(rows, seed), rngs, self.settings)
        return {"batch": batch._asdict(), "nearest": np.zeros(len(rows), np.int64), "wrong": np.zeros_like(rows)}

    def plan(self, driver: State, budget: Budget) -> list[State]:
        longest = max(1, _ROUND_WORK * driver["parts"] // (self.count * self.network.right.size))
        longest = min(longest, self.settings.sweeps - driver["sweeps"])
        return [{"sweeps": budget.length(driver["rounds"], longest, self.count * self.neurons)}] * driver["parts"]

    def advance(self, part: State, message: State) -> State:
        if not message["sweeps"]:
            kept = {name: part["batch"][name] for name in ("states", "outcomes", "sweeps")}
            return {**kept, "nearest": part["nearest"], "wrong": part["wrong"]}
        batch = Batch(**part["batch"])
        before, moved = batch.sweeps.copy(), np.flatnonzero(batch.outcomes == MOVING)
        advance_batch(self.network, batch, self.settings, message["sweeps"])
        part["nearest"][moved], part["wrong"][moved] = nearest_patterns(batch.states[moved], self.stored.bits)
        return {
            "sweeps": int((batch.sweeps - before).max()),
            "updates": int((batch.sweeps - before).sum()) * self.neurons,
            "moving": int((batch.outcomes == MOVING).sum()),
            "wrong": int(part["wrong"].sum()),
        }

    def absorb(self, driver: State, reports: Sequence[State]) -> Outcome:
        updates, moving, wrong = (sum(report[name] for report in reports) for name in ("updates", "moving", "wrong"))
        sweeps = max(report["sweeps"] for report in reports)
        driver["rounds"] += 1
        driver["sweeps"] += sweeps
        return Outcome(
            objective=wrong / (self.count * self.neurons),
            steps=sweeps,
            evaluations=updates,
            metrics={"moving_share": moving / self.count},
            finished=not moving or driver["sweeps"] >= self.settings.sweeps,
        )

    def finish(self, driver: State, ask: Ask) -> RecallResult:
        reports = ask([{"sweeps": 0}] * driver["parts"])
        states, outcomes, sweeps, nearest, wrong = (
            np.concatenate([report[name] for report in reports])
            for name in ("states", "outcomes", "sweeps", "nearest", "wrong")
        )
        conditions = {"unsettled": outcomes == MOVING, "cycling": outcomes == CYCLING, "spurious": wrong > 0}
        status = np.select(list(conditions.values()), list(conditions), "converged")
        details: State = {"patterns": len(self.stored.bits), "neurons": self.neurons, "probes": self.count}
        details |= {f"{name}_share": float((status == name).mean()) for name in ("converged", *conditions)}
        sources = np.arange(self.count) // self.copies
        if self.from_stored:
            lost = (states.reshape(-1, self.copies, self.neurons) != self.stored.bits[:, None]).sum(axis=2)
            details |= {"restored_share": float((lost == 0).mean()), "lost_bits_share": lost.mean() / self.neurons}
        return RecallResult(
            objective=int((states != self.stored.bits[nearest]).sum()) / states.size,
            details=details,
            stored=self.stored,
            probes=self.probes,
            sources=sources,
            damaged=self._damaged(np.arange(self.count), driver["seed"]),
            states=states,
            status=status,
            nearest=nearest,
            wrong_bits=wrong,
            sweeps=sweeps,
        )

    def _damaged(self, rows: np.ndarray, seed: int) -> np.ndarray:
        """These probes, each with exactly its share of bits flipped."""
        states = self.probes.bits[rows // self.copies]
        if flips := round(self.noise * self.neurons):
            flip_at_random(states, flips, stream(seed, 1, count=rows[-1] + 1)[rows])
        return states


def nearest_patterns(states: np.ndarray, patterns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each state, the stored pattern that differs in the fewest bits, and that number."""
    neurons = patterns.shape[1]
    exact: type[np.floating] = np.float32 if neurons < 2**24 else np.float64
    columns = patterns.T.astype(exact)
    nearest, wrong = np.zeros((2, len(states)), np.int64)
    for rows in chunks(states):
        overlaps = states[rows].astype(exact) @ columns
        nearest[rows], wrong[rows] = overlaps.argmax(axis=1), (neurons - overlaps.max(axis=1).astype(np.int64)) // 2
    return nearest, wrong


def learn_and_check(stored: Patterns, settings: MemorySettings) -> DiscreteNetwork:
    """The network that the rule makes, with a notice if it does not hold the patterns."""
    network = learn(stored.bits, settings.name, settings.threshold)
    margins = (network.fields(stored.bits) * stored.bits).min(axis=1)
    if unstable := int((margins < -network.tie).sum()):
        advice = "Lower the threshold" if settings.name == "projection" else "The projection rule holds more"
        log.warning("%d of the %d patterns are not stable states. %s.", unstable, len(margins), advice)
    return network
