"""The settings of the searches that keep a tour valid."""

from dataclasses import dataclass
from typing import ClassVar

from distneuro.errors import SettingError
from distneuro.islands.settings import MOST_ISLANDS, IslandSettings
from distneuro.settings import setting
from distneuro.tempering.settings import LadderSettings

NETWORK_SOURCES = ("boltzmann", "hopfield")


@dataclass(frozen=True, kw_only=True)
class HybridSettings(IslandSettings):
    """Thermal replicas feed islands that recombine tours by edge assembly crossover."""

    name: ClassVar[str] = "hybrid"

    islands: int | None = setting(None, "populations; unset: one for each part", low=1, high=MOST_ISLANDS)
    interval: int = setting(20, "most generations between migrations; each round ends with one", low=1)
    migrants: int = setting(32, "members that travel along each route, up to a quarter of an island", low=0)
    migration: str = setting(
        "exchange",
        "exchange: random members swap places; copy: the best replace the worst",
        choices=["exchange", "copy"],
    )
    population: int | None = setting(
        None, "tours on all islands together; unset: small at first, larger on each restart", low=2, high=20_000
    )
    source: str = setting(
        "thermal",
        "members: annealed tours and reheated replicas, local optima, or (small instances) an n-squared network's",
        choices=["thermal", "local", *NETWORK_SOURCES],
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.population and self.islands and self.population < 2 * self.islands:
            raise SettingError(f"method.population must be at least {2 * self.islands}: two tours for each island.")


@dataclass(frozen=True, kw_only=True)
class TourTemperingSettings(LadderSettings):
    """Replica exchange between Boltzmann machines that are kept on valid tours."""

    cross: bool = setting(True, "cross quenched replicas with the best tour; false: only keep the best of them")
