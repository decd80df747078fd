"""Trials into groups, by the settings that differ; and the groups of each input into a ranking."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from distneuro.tracking.comparison import statistics
from distneuro.tracking.comparison.sources import Problem, Trial
from distneuro.tracking.record import NEVER_SWEPT, label_of, varied_keys

_INCIDENTAL = ("seed", "input", "interface", *NEVER_SWEPT)
"""Keys that do not change what a run does on a given input."""
_ROUNDING = 1e-9
"""A share of the target: the same solution, summed in another order, still reaches it."""


@dataclass
class Group:
    """The runs that differ in their seed alone."""

    label: str
    trials: list[Trial]
    objectives: np.ndarray
    to_target: dict[str, np.ndarray]
    """The seconds and the evaluations until each run reached the target; infinite if it never did."""
    verdict: str = "best"
    p_value: float | None = None

    @property
    def median(self) -> float:
        return float(np.median(self.objectives))

    @property
    def successes(self) -> int:
        return int(np.isfinite(self.to_target["seconds"]).sum())

    def spent(self, cost: str) -> np.ndarray:
        return np.array([trial.curves[cost][-1] for trial in self.trials])

    def expected(self, cost: str) -> float:
        return statistics.expected_cost(self.to_target[cost], self.spent(cost))


@dataclass
class Ranking:
    """One input's groups, the best first."""

    problem: Problem
    input_name: str
    target: float
    target_origin: str
    cost: str
    groups: list[Group]
    notes: list[str]

    @property
    def sign(self) -> int:
        """Objectives times this are better when lower."""
        return -1 if self.problem.maximise else 1


def rankings(trials: Sequence[Trial], target: float | None, cost: str) -> list[Ranking]:
    by_problem = defaultdict(list)
    for trial in sorted(trials, key=lambda trial: trial.started):
        by_problem[trial.problem].append(trial)
    return [_ranking(same, target, cost) for same in by_problem.values()]


def _ranking(trials: Sequence[Trial], target: float | None, cost: str) -> Ranking:
    ranking = Ranking(trials[0].problem, trials[-1].input_name, *_target(trials, target), cost, [], [])
    keys = [key for key in varied_keys([trial.settings for trial in trials]) if key not in _INCIDENTAL]
    by_label: dict[str, dict[str, Trial]] = defaultdict(dict)
    for trial in trials:  # a repeated seed is no new evidence, so the latest stands for all
        by_label[label_of(trial.settings, keys)][trial.settings["seed"]] = trial
    groups = [_group(label, list(by_seed.values()), ranking) for label, by_seed in by_label.items()]
    groups.sort(
        key=lambda g: (_rounded(ranking.sign * g.median), -g.successes / len(g.trials), g.expected(cost), g.label)
    )
    ranking.groups = groups
    _judge(ranking)

    kept = [trial for group in groups for trial in group.trials]
    if repeats := len(trials) - len(kept):
        ranking.notes.append(f"Left out: {repeats} that a later run repeats with the same settings and seed.")
    for name in trials[0].conditions:
        if len({trial.conditions[name] for trial in kept}) > 1:
            ranking.notes.append(f"The runs do not all have the same {name}.")
    if len(groups) > 1 and min(len(group.trials) for group in groups) < 6:
        ranking.notes.append("With fewer than six seeds, even a large difference may be within noise.")
    return ranking


def _rounded(value: float) -> float:
    return float(f"{value:.10g}")


def _target(trials: Sequence[Trial], given: float | None) -> tuple[float, str]:
    if given is not None:
        return given, "as given"
    best = max if trials[0].problem.maximise else min
    if own := {float(text) for trial in trials if (text := trial.settings.get("stop.target", "null")) != "null"}:
        return best(own), "stop.target"
    return best(float(trial.curves["objective"][-1]) for trial in trials), "the best found"


def _group(label: str, trials: list[Trial], ranking: Ranking) -> Group:
    enough = ranking.sign * ranking.target + _ROUNDING * abs(ranking.target)
    to_target = {cost: np.full(len(trials), math.inf) for cost in ("seconds", "evaluations")}
    for index, trial in enumerate(trials):
        reached = ranking.sign * trial.curves["objective"] <= enough
        if reached[-1]:
            for cost, column in to_target.items():
                column[index] = trial.curves[cost][reached.argmax()]
    return Group(label, trials, np.array([trial.curves["objective"][-1] for trial in trials]), to_target)


def _judge(ranking: Ranking) -> None:
    """Test each group against the first: on the objective, and on the cost of reaching the target."""
    first, *others = ranking.groups

    def scores(group: Group) -> np.ndarray:
        return np.array([_rounded(ranking.sign * value) for value in group.objectives])

    findings = []
    for group in others:
        p_value, lower = statistics.rank_test(scores(group), scores(first))
        findings.append((group, p_value, "more often better" if lower else "worse"))
        p_value, lower = statistics.rank_test(group.to_target[ranking.cost], first.to_target[ranking.cost])
        findings.append((group, p_value, "faster" if lower else "slower"))
    findings = [finding for finding in findings if not math.isnan(finding[1])]
    for group in others:
        group.verdict, group.p_value = "within noise", 1.0
    for (group, _, verdict), p_value in zip(findings, statistics.holm([p for _, p, _ in findings]), strict=True):
        if group.verdict == "within noise":
            group.p_value = min(p_value, group.p_value or 1.0)
            group.verdict = verdict if p_value <= statistics.LEVEL else group.verdict
