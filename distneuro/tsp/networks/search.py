"""What cooling and exchange share: the network, the count of its valid states, and the result."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, TypedDict

import numpy as np

from distneuro.engine.method import Driver, Message, Part, Report
from distneuro.engine.stop import ROUND_NANOSECONDS
from distneuro.tempering.search import NO_BEST, BestFound
from distneuro.tsp.instance import Instance
from distneuro.tsp.method import TspMethod
from distneuro.tsp.networks.models.continuous import Chaotic, HopfieldTank
from distneuro.tsp.networks.models.distances import Distances, distances_of
from distneuro.tsp.networks.models.dynamical_random import DynamicalRandomNetwork
from distneuro.tsp.networks.models.network import TourNetwork
from distneuro.tsp.networks.models.permutation_flip import ReversalMachine, SwapMachine
from distneuro.tsp.networks.models.pulse import PulseNetwork
from distneuro.tsp.networks.models.random_network import RandomNetwork
from distneuro.tsp.networks.models.shifted_flip import ShiftMachine
from distneuro.tsp.networks.models.shot_noise import ShotNoise
from distneuro.tsp.networks.models.single_flip import BitMachine
from distneuro.tsp.networks.models.stepping import BEST, STATES, VALID, TourTracker
from distneuro.tsp.networks.result import TourNetworkResult, network_result
from distneuro.tsp.networks.settings import (
    BoltzmannSettings,
    ChaoticSettings,
    DynamicalRandomSettings,
    HopfieldSettings,
    NetworkSettings,
    PulseSettings,
    RandomSettings,
)
from distneuro.tsp.networks.trajectory import Trajectory
from distneuro.tsp.result import NoTourFound


@dataclass(frozen=True)
class NetworkTuning:
    """Set on TSPLIB instances that `benchmarks/networks.py` leaves out."""

    round_share: float = 2 / 3
    """Of the engine's round. Steps near the hot end take longer than their estimate."""
    patience_nanoseconds: float = 3e9
    softer: float = 0.93
    stiffer: float = 1.15
    far_stiffer: float = 1.4
    """Factors on the penalties: after a valid tour, after an invalid one, and while there has never been one."""
    stiffness_range: tuple[float, float] = (0.1, 1000.0)
    hot_heat: float = 0.7
    cold_heat: float = 0.02
    """The ladder's ends move to where the heat capacity times the temperature is this share of the tour's length."""
    divided_nanoseconds: float = 8e6
    most_divided_sweeps: int = 64
    """Parts divide one ladder if so few sweeps of their shares make a round of this length."""
    filmed_nanoseconds: float = 7e7
    """Shorter cooled runs take no pictures, which can cost more than the run. The best is made again for them."""
    seed_steps: int = 300
    seed_tours: int = 8
    seed_interval: int = 100
    seed_nanoseconds: float = 5e8
    """At each interval of sweeps, Hopfield exchange takes so many cooled tours, or those that this time allows."""


TUNING = NetworkTuning()


class StateCounts(TypedDict):
    states: int
    valid_states: int


class ValidTours(BestFound, StateCounts):
    """Its energy is the length of the best valid tour that the network has been in."""


def choose_network(distances: Distances, settings: NetworkSettings) -> TourNetwork:
    if isinstance(settings, BoltzmannSettings):
        machines = {"reversal": ReversalMachine, "swap": SwapMachine, "shifts": ShiftMachine}
        return machines.get(settings.update_for(distances.symmetric), BitMachine)(distances, settings)
    if isinstance(settings, HopfieldSettings):
        return (ShotNoise if settings.shot_noise else HopfieldTank)(distances, settings)
    if isinstance(settings, RandomSettings):
        return RandomNetwork(distances, settings)
    if isinstance(settings, DynamicalRandomSettings):
        return DynamicalRandomNetwork(distances, settings)
    if isinstance(settings, PulseSettings):
        return PulseNetwork(distances, settings)
    assert isinstance(settings, ChaoticSettings)
    return Chaotic(distances, settings)


def adapted(stiffness: float, valid: bool, ever_valid: bool = True) -> float:
    """Tours are shortest where the penalties only just keep them valid, and that depends on the instance."""
    factor = TUNING.softer if valid else TUNING.stiffer if ever_valid else TUNING.far_stiffer
    least, most = TUNING.stiffness_range
    return min(max(stiffness * factor, least), most)


def tour_report(instance: Instance, tracker: TourTracker, best_length: float) -> ValidTours:
    """The states seen since the last report, and the tracker's tour if it beats `best_length`."""
    report: ValidTours = {**NO_BEST, "states": int(tracker.counts[STATES]), "valid_states": int(tracker.counts[VALID])}
    tracker.counts[STATES] = tracker.counts[VALID] = 0
    if tracker.lengths[BEST] < best_length:
        report["best_energy"], report["solution"] = instance.length(tracker.tour), tracker.tour.copy()
    return report


def count_states(total: StateCounts, reports: Sequence[StateCounts]) -> float:
    """Add the reports' counts to the total, and return its share of valid states."""
    for report in reports:
        total["states"] += report["states"]
        total["valid_states"] += report["valid_states"]
    return total["valid_states"] / max(1, total["states"])


class NetworkMethod(TspMethod[TourNetworkResult, Driver, Part, Message, Report]):
    settings: NetworkSettings

    def has_new_machine(self) -> bool:
        """Whether the settings lead to shifts, where in format 1 they led to groups that keep a tour."""
        settings = self.settings
        return isinstance(settings, BoltzmannSettings) and settings.update_for(self.instance.symmetric) == "shifts"

    def prepare(self) -> None:
        self.network = choose_network(distances_of(self.instance), self.settings)

    def most_sweeps(self, slots: int) -> int:
        """A round of hot steps may take up to twice the usual time."""
        usual = TUNING.round_share * ROUND_NANOSECONDS
        most_if_hot = int(2 * usual / max(1.0, self.network.hot_nanoseconds * slots))
        return max(1, min(math.ceil(usual / (self.network.nanoseconds * slots)), most_if_hot))

    def result(
        self, found: ValidTours, trajectory: Trajectory | None, details: dict[str, Any], remark: str = ""
    ) -> TourNetworkResult:
        if trajectory is None or found["solution"] is None:
            raise NoTourFound(
                f"None of the network's {found['states']:,} states was a valid tour{remark}. {self.network.advice} "
                "A longer search (stop.seconds) may also find one."
            )
        details, tour = {"valid_share": count_states(found, []), **details}, np.array(found["solution"])
        return network_result(self.instance, self.settings, self.network, tour, trajectory, details)
