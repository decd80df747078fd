"""The network that some settings describe."""

from distneuro.tsp.networks.bits import BitMachine
from distneuro.tsp.networks.distances import Distances
from distneuro.tsp.networks.graded import Chaotic, HopfieldTank
from distneuro.tsp.networks.groups import GroupMachine
from distneuro.tsp.networks.network import Network
from distneuro.tsp.networks.settings import (
    BIT_UPDATES,
    BoltzmannSettings,
    ChaoticSettings,
    HopfieldSettings,
    NetworkSettings,
)
from distneuro.tsp.networks.shots import ShotNoise


def choose_network(distances: Distances, settings: NetworkSettings) -> Network:
    if isinstance(settings, BoltzmannSettings):
        return (BitMachine if settings.update in BIT_UPDATES else GroupMachine)(distances, settings)
    if isinstance(settings, HopfieldSettings):
        return (ShotNoise if settings.shot_noise else HopfieldTank)(distances, settings)
    assert isinstance(settings, ChaoticSettings)
    return Chaotic(distances, settings)
