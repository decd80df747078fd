"""Batch neural gas (Cottrell, Hammer, Hasenfuss and Villmann, 2006), with moves."""

import math

import numpy as np

from distneuro.engine.method import Outcome
from distneuro.engine.state import State
from distneuro.engine.streams import generator
from distneuro.gas.frame import Frame
from distneuro.gas.moves import choose_moves, find_splits, next_planes, random_planes
from distneuro.gas.schedule import decayed
from distneuro.gas.settings import BatchSettings
from distneuro.gas.sums import ERROR, WINNER_ONLY, Sums
from distneuro.gas.training import NEGLIGIBLE, Pass, Training

SIGMA = 1.0
FIRST_SAMPLE = 1 / 8
"""The samples grow from this share of the largest."""
BOLDNESS = (0.15, 0.6)
"""A move needs a gain of this share of its loss, at the start and the end of the schedule. After it, of all."""
MOST_POLISH = 100


class BatchGas(Training):
    """Each pass sets w = sum(G x) / sum(G), with G = exp(-rank / sigma).

    The schedule *anneals* on samples; then Lloyd's passes over all the rows *polish* until the prototypes are still.
    With a stop that allows more, it *explores*: bold moves from the best so far, and a polish again.
    """

    settings: BatchSettings

    def begin(self, driver: State) -> None:
        driver.update(best=math.inf, cycle=0, resting=np.zeros(self.count, bool), planes=None, settled=False)
        if self.settings.moves:
            driver["planes"] = list(random_planes(self.count, self.rows.width, generator(driver["rng"])))

    def next_pass(self, driver: State) -> Pass:
        share = self.share(driver)
        # Given prototypes are measured on all the rows first, so that the result is never worse than they are.
        whole = share > 1 or (self.problem.start is not None and not share)
        rows = self.rows.count if whole else self.sample_size(decayed(FIRST_SAMPLE, 1, share))
        if not (sigma := self._sigma(driver)):
            return Pass(rows, WINNER_ONLY)
        ranks = min(self.settings.ranks or self.count, self.count, 1 + math.floor(-sigma * math.log(NEGLIGIBLE)))
        return Pass(rows, np.exp(-np.arange(ranks) / sigma))

    def learn(self, driver: State, sums: Sums, whole: bool) -> Outcome:
        frame, before, error = Frame(*driver["frame"]), driver["prototypes"], float(sums.tallies[:, ERROR].sum())
        after = driver["prototypes"] = frame.projected(sums.pulled_means(before))
        age, passes = driver["passes"] - driver["cycle"], self.settings.passes
        metrics = {"sigma": self._sigma(driver)}
        if self.settings.moves:
            self._keep_best(driver, frame.projected(sums.means(before)), error if whole else math.inf)
            boldness = decayed(*BOLDNESS, age / passes, True) if age < 0.9 * passes else 1.0
            metrics["moves"] = self._move(driver, sums, before, boldness)
        else:
            driver["answer"] = after
        still = not driver["resting"].any() and not metrics.get("moves")
        still = still and self.is_still(before, after, sums.sizes, error) and not driver.get("unsplit")
        ended = age >= passes and (still or age >= passes + MOST_POLISH)
        phase = "polish" if age >= passes else "explore" if driver["cycle"] else "anneal"
        driver["passes"] += 1
        if ended and self.settings.moves:
            driver.update(cycle=driver["passes"], prototypes=driver["answer"], settled=True)
        nothing_left = (
            not error or self.count == 1 or (not self.settings.moves and np.allclose(before, after, 0, 1e-14))
        )
        settled = ended or driver["settled"]
        return Outcome(driver["objective"], 1, 0, phase, metrics, settled, finished=ended and nothing_left)

    def _sigma(self, driver: State) -> float:
        return self.sigma(driver, SIGMA) if self.share(driver) <= 1 else 0.0

    def _keep_best(self, driver: State, means: np.ndarray, error: float) -> None:
        """The means of a pass's cells do at least as well as the prototypes that the pass measured."""
        if error <= driver["best"]:
            driver.update(best=error, answer=means, best_objective=driver["objective"])
        driver["objective"] = driver["best_objective"]

    def _move(self, driver: State, sums: Sums, before: np.ndarray, boldness: float) -> int:
        """Prototypes that have moved or split rest for a pass, since their cells' planes mean nothing yet."""
        splits, moved = find_splits(sums, before), np.zeros(self.count, bool)
        pairs = choose_moves(before, sums, splits, driver["resting"], boldness)
        if pairs:
            leavers, cells = np.array(pairs).T
            prototypes = driver["prototypes"].copy()
            prototypes[leavers], prototypes[cells] = splits.low[cells], splits.high[cells]
            driver["prototypes"] = Frame(*driver["frame"]).projected(prototypes)
            moved[leavers] = moved[cells] = True
        planes = next_planes(driver["prototypes"], splits, moved, generator(driver["rng"]))
        driver.update(resting=moved, planes=list(planes))
        return len(pairs)
