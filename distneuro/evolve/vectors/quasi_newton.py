"""A local search: BFGS on finite differences, projected onto the box, or SQP where there are constraints."""

import math
from typing import TypedDict

import numpy as np

from distneuro.evolve.vectors import descent, sqp
from distneuro.evolve.vectors.constraints import missed
from distneuro.evolve.vectors.role import TUNING, Role, RunStart, Scores, SearchSpace
from distneuro.kernels.random import generator

_FIRST_STEP = 0.2
_MOST_TRIALS = 10
_COARSEST_DIFFERENCE = 1e-3
_SHORTEST_MENDED = 0.1
"""As a share of the difference: so one that fails is replaced up to three times."""
_HESSIAN_DIFFERENCE = 1e-4
_LENGTHS_AT_ONCE = (1.0, 2.0, 0.45, 0.1, 1.4, 0.7, 3.0, 0.25)
"""What a line search tries first, as far as there are workers for it."""


class LocalRun(TypedDict):
    point: np.ndarray
    values: np.ndarray | None
    """Of `point`; None until the first batch, which then begins with it."""
    jacobian: np.ndarray | None
    """Of all values, by free gene, where the last line search began."""
    moved: np.ndarray | None
    """The step of that search, until the inverse Hessian has learnt from it."""
    inverse_hessian: np.ndarray | None
    multipliers: np.ndarray
    penalties: np.ndarray
    """By constraint: the weight of its violation in the merit."""
    difference: float
    curvature: float
    """About the largest eigenvalue of the Hessian; 0 until it is known."""
    central: bool
    newton: bool
    """Whether a stencil measures the Hessian too, which pays only with idle workers."""
    mending: list[np.ndarray]
    """A stencil's points and values, and the rows that failed, while the batch replaces those."""
    direction: np.ndarray | None
    """Of the line search that is under way. Otherwise the batch is a stencil of finite differences."""
    slope: float
    lengths: list[float]
    """The steps along the direction that have been asked for, from 0 on."""
    merits: list[float]
    found_point: np.ndarray
    """The best of the line search so far."""
    found_values: np.ndarray
    gains: list[float]
    """In merit, of the latest iterations."""
    iterations: int
    short_steps: int
    is_first: bool


class QuasiNewton(Role[LocalRun]):
    """It starts from `x0`, and later from a migrant or at random. Discrete variables stay as they are."""

    name, share = "local", 0.13

    def __init__(self, space: SearchSpace) -> None:
        super().__init__(space)
        self.free = np.flatnonzero(space.levels == 0)
        self.lengths = _LENGTHS_AT_ONCE[: 1 if len(space.equalities) else space.width]
        hessian_calls = len(self.free) * (len(self.free) + 3) // 2
        self.newton = space.width > 1 and hessian_calls <= 4 * space.width and not len(space.equalities)
        self.pairs = np.triu_indices(len(self.free) * self.newton)
        self.rows, self.constrained = np.arange(len(self.free)), len(space.equalities) > 0

    def start(self, start: RunStart) -> tuple[LocalRun, np.ndarray]:
        values = None
        if start.elite is not None and (start.is_news or not start.runs):
            point, values = start.elite["point"], start.elite["values"]
        else:
            point = self.space.start if start.is_first else generator(start.rng).uniform(-1, 1, self.genes)
        polishes = start.is_news and start.runs > 0
        run = LocalRun(
            point=point,
            values=values,
            jacobian=None,
            moved=None,
            inverse_hessian=None,
            multipliers=np.zeros(len(self.space.equalities)),
            penalties=np.zeros(len(self.space.equalities)),
            difference=TUNING.difference,
            curvature=0.0,
            central=polishes,
            newton=self.newton and not polishes,
            mending=[],
            direction=None,
            slope=0.0,
            lengths=[],
            merits=[],
            found_point=point,
            found_values=np.zeros(0),
            gains=[],
            iterations=0,
            short_steps=0,
            is_first=not start.runs,
        )
        stencil = self._stencil(run, point)
        return run, np.vstack([point, stencil]) if values is None else stencil

    def step(self, run: LocalRun, scores: Scores, rng: np.ndarray) -> np.ndarray | None:
        if run["direction"] is not None:
            return self._continue_line(run, scores)
        first = run["values"] is None
        if first:
            run["values"] = scores.values[0]
        points, values = scores.points[first:], scores.values[first:]
        if run["mending"]:
            (all_points, all_values, failed), run["mending"] = run["mending"], []
            all_points[failed], all_values[failed] = points, values
            points, values = all_points, all_values
        if not np.isfinite(values).all() and (again := self._mend(run, points, values)) is not None:
            return again
        with np.errstate(all="ignore"):
            return self._begin_line(run, points, values)

    def is_promising(self, run: LocalRun) -> bool:
        return run["is_first"] and not run["iterations"]

    def shape(self, run: LocalRun) -> np.ndarray | None:
        return run["inverse_hessian"] if len(self.free) == self.genes and run["iterations"] >= self.genes else None

    def _stencil(self, run: LocalRun, point: np.ndarray) -> np.ndarray:
        """A step in each free gene: inwards, or to both sides as far as the box allows. Then those for the Hessian."""
        points = descent.differences(point, self.free, run["difference"], run["central"])
        if run["newton"]:
            steps, (one, other) = np.zeros((len(self.free), self.genes)), self.pairs
            steps[self.rows, self.free] = np.copysign(_HESSIAN_DIFFERENCE, -point[self.free])
            points = np.vstack([points, point + steps, point + steps[one] + steps[other]])
        return points

    def _mend(self, run: LocalRun, points: np.ndarray, values: np.ndarray) -> np.ndarray | None:
        """For the differences that have failed, others: half as far to the other side, if the box allows."""
        failed = np.flatnonzero(~np.isfinite(values[: (1 + run["central"]) * len(self.free)]).all(axis=1))
        if not len(failed) or run["values"] is None or not np.isfinite(run["values"]).all():
            return None
        halves = (points[failed] - run["point"]) / 2
        if np.abs(halves).max() < _SHORTEST_MENDED * run["difference"]:
            return None
        run["mending"] = [points.copy(), values.copy(), failed]
        return run["point"] + np.where(np.abs(run["point"] - halves) <= 1, -halves, halves)

    def _measure_hessian(self, run: LocalRun, changes: np.ndarray, movable: np.ndarray) -> None:
        """From the stencil's `changes` in the loss. Negative curvature counts as positive, so that steps go down."""
        count, (one, other) = len(self.free), self.pairs
        steps, hessian = np.copysign(_HESSIAN_DIFFERENCE, -run["point"][self.free]), np.zeros((count, count))
        second = (changes[count:] - changes[one] - changes[other]) / (steps[one] * steps[other])
        hessian[one, other] = hessian[other, one] = second * ((movable[one] & movable[other]) | (one == other))
        if 0 < np.abs(hessian).max() < math.inf:
            curvatures, axes = np.linalg.eigh(hessian)
            run["curvature"] = float(np.abs(curvatures).max())
            run["inverse_hessian"] = axes / np.maximum(np.abs(curvatures), 1e-12 * run["curvature"]) @ axes.T

    def _begin_line(self, run: LocalRun, points: np.ndarray, values: np.ndarray) -> np.ndarray | None:
        """From the values of a stencil."""
        assert run["values"] is not None
        genes = run["point"][self.free]
        jacobian = descent.jacobian_of(run["point"], run["values"], points, values, self.free, run["central"])
        if not math.isfinite(jacobian.sum()):
            return None
        movable = self.constrained | (np.abs(genes) < 1) | (genes * jacobian[0] > 0)
        if run["newton"] and np.isfinite(values).all():
            self._measure_hessian(run, values[len(genes) :, 0] - run["values"][0], movable)
        elif run["moved"] is not None and run["jacobian"] is not None:
            change = jacobian - run["jacobian"]
            self._learn(run, run["moved"], (change[0] - run["multipliers"] @ change[1:]) * movable)
        run["jacobian"], run["moved"], gradient = jacobian, None, jacobian[0] * movable
        if (inverse := run["inverse_hessian"]) is None:
            inverse = np.eye(len(genes)) * (_FIRST_STEP / (math.sqrt(gradient @ gradient) or 1.0))
        if self.constrained:
            solved = sqp.direction(inverse, jacobian, run["values"][1:], self.space.equalities, genes)
            if solved is None:
                return self._after_failure(run)
            direction, run["multipliers"] = solved
            run["penalties"] = np.maximum(2 * np.abs(run["multipliers"]), run["penalties"] / 2)
            violation = self._merits(run, run["values"][None])[0] - run["values"][0]
            run["slope"] = float(gradient @ direction - violation)
        else:
            direction = -(inverse @ gradient)
            direction *= movable & ((np.abs(genes) < 1) | (genes * direction < 0))
            run["slope"] = float(gradient @ direction)
        if not -math.inf < run["slope"] < 0:
            return self._after_failure(run)
        whole = run["direction"] = np.zeros(self.genes)
        whole[self.free] = direction
        run["lengths"], run["merits"] = [0.0], self._merits(run, run["values"][None])
        length = min(1.0, 1 / float(np.abs(direction).max()))
        return self._trials(run, [length * factor for factor in self.lengths])

    def _learn(self, run: LocalRun, step: np.ndarray, change: np.ndarray) -> None:
        """From a step and the change in the gradient. The first estimate is generous: BFGS mends that quickly."""
        curvature = float(step @ change)
        if not 1e-200 < curvature < 1e200:
            return
        run["curvature"] = max(run["curvature"] / 4, float(change @ change) / curvature)
        inverse = run["inverse_hessian"]
        if inverse is None:
            inverse = np.eye(len(step)) * (10 * float(step @ step) / curvature)
        run["inverse_hessian"] = descent.bfgs_update(inverse, step, change, curvature)

    def _merits(self, run: LocalRun, values: np.ndarray) -> list[float]:
        if not self.constrained:
            return values[:, 0].tolist()
        with np.errstate(all="ignore"):
            return (values[:, 0] + missed(values[:, 1:], self.space.equalities) @ run["penalties"]).tolist()

    def _trials(self, run: LocalRun, lengths: list[float]) -> np.ndarray:
        run["lengths"] += lengths
        return descent.along(run["point"], run["direction"], np.array(lengths))

    def _continue_line(self, run: LocalRun, scores: Scores) -> np.ndarray | None:
        merits = run["merits"]
        for row, merit in enumerate(self._merits(run, scores.values)):
            if merit < min(merits):
                run["found_point"], run["found_values"] = scores.points[row], scores.values[row]
            merits.append(merit if merit < math.inf else math.inf)
        # One more trial is worth it if it promises its share of the iteration's gain. With workers it takes far longer.
        worth = 0.3 / (len(self.free) + 1) if self.space.width < 4 else 1.0
        length = descent.next_length(run["lengths"], merits, run["slope"], worth)
        if length is not None and self._may_try(run, length):
            points = self._trials(run, [length])
            nearest = run["found_point"] if min(merits) < merits[0] else run["point"]
            if descent.distance(points[0], nearest) > 0.03 * run["difference"]:
                return points
        run["direction"] = None
        return self._move(run, scores.record) if min(merits) < merits[0] else self._after_failure(run)

    def _may_try(self, run: LocalRun, length: float) -> bool:
        """A longer step than SQP's own would leave the constraints, and a gain below rounding cannot be seen."""
        if len(run["merits"]) >= len(self.lengths) + _MOST_TRIALS or (self.constrained and length > 1):
            return False
        return -run["slope"] * length > 0.1 * TUNING.rounding * abs(run["merits"][0])

    def _move(self, run: LocalRun, record: float) -> np.ndarray | None:
        merit = min(run["merits"])
        before, run["moved"] = run["point"], (run["found_point"] - run["point"])[self.free]
        run["point"], run["values"] = run["found_point"], run["found_values"]
        run["iterations"] += 1
        run["gains"] = [*run["gains"][-3:], run["merits"][0] - merit]
        if run["iterations"] > 3 and self.has_converged(merit, sum(run["gains"]), record):
            return None
        if run["curvature"] and run["difference"] <= TUNING.difference:
            # The errors of rounding and of truncation are equal at this size.
            balanced = 2 * math.sqrt(1e-16 * abs(merit) / run["curvature"])
            run["difference"] = min(max(balanced, 1e-11), TUNING.difference)
        # Steps as short as the differences are made of their errors.
        run["short_steps"] += descent.distance(run["point"], before) < 10 * run["difference"]
        if run["short_steps"] > 3 + run["central"] * len(self.free):
            return self._after_failure(run)
        return self._stencil(run, run["point"])

    def _after_failure(self, run: LocalRun) -> np.ndarray | None:
        """Try better differences: coarser if nothing has gained yet, as the values may be rounded; else central."""
        if not run["iterations"] and not run["central"] and run["difference"] < _COARSEST_DIFFERENCE:
            run["difference"] = min(1000 * run["difference"], _COARSEST_DIFFERENCE)
        elif not run["central"] and run["iterations"]:
            run["central"], run["newton"], run["short_steps"], run["moved"] = True, False, 0, None
        else:
            return None
        return self._stencil(run, run["point"])
