"""Replica exchange as a search: its ladder comes from the user's settings, or from the problem."""

import math
from abc import abstractmethod

import numpy as np

from distneuro.engine.method import R
from distneuro.tempering import ladder
from distneuro.tempering.replica_exchange import MOST_PARTS_PER_LADDER, Driver, Message, Part, ReplicaExchange, Report
from distneuro.tempering.settings import LadderSettings


class Tempering(ReplicaExchange[R, Driver, Part, Message, Report]):
    settings: LadderSettings
    first_rungs: int = 12
    most_rungs: int = 64

    @abstractmethod
    def temperature_range(self, seed: int) -> tuple[float, float]:
        """The hot and the cold end that suit the problem."""

    def first_betas(self, seed: int) -> np.ndarray:
        ends = (2.0, 1.0) if self.settings.temperatures else self.temperature_range(seed)
        return ladder.first_ladder(self.settings, *ends, self.first_rungs)

    def lay_out(self, parts: int, seed: int) -> tuple[np.ndarray, int]:
        betas, groups = super().lay_out(parts, seed)
        if groups == parts or self.settings.temperatures or self.settings.replicas:
            return betas, groups
        groups = math.ceil(parts / MOST_PARTS_PER_LADDER)
        return np.geomspace(betas[0], betas[-1], _filling(len(betas), parts, groups)), groups

    def groups_at_work(self, driver: Driver) -> int:
        if driver["divided"] is not None:
            return driver["groups"]
        return self.parts_at_work(driver, self.most_sweeps(self.ladders * len(driver["betas"])))

    def tunes(self, driver: Driver) -> bool:
        return self.settings.temperatures is None and len(driver["betas"]) > 1

    def wanted_rungs(self, driver: Driver, rates: np.ndarray) -> int:
        """About two to each unit of the barrier."""
        wanted = max(2, min(self.most_rungs, math.ceil(2 * rates.sum()) + 1))
        return self.settings.replicas or _filling(wanted, driver["parts"], driver["groups"])


def _filling(rungs: int, parts: int, groups: int) -> int:
    """At least `rungs`, and the same number for each part of a ladder: those with fewer would only wait."""
    per_ladder = math.ceil(parts / groups)
    return per_ladder * math.ceil(rungs / per_ladder)
