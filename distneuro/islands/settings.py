"""The islands' settings, which each method that has islands extends."""

import math
from dataclasses import dataclass

from distneuro.settings import Settings, setting

TOPOLOGIES = ("ring", "torus", "complete", "random", "unconnected")
FEWEST_ISLANDS = 4
MOST_ISLANDS = 1024


@dataclass(frozen=True, kw_only=True)
class IslandSettings(Settings):
    """Populations that evolve apart, and now and then send members to each other."""

    islands: int | None = setting(
        None, f"populations; unset: at least {FEWEST_ISLANDS}, as many in each part", low=1, high=MOST_ISLANDS
    )
    topology: str = setting("ring", "which islands send migrants to which", choices=TOPOLOGIES)
    interval: int = setting(10, "generations from one migration to the next", low=1)
    migrants: int = setting(1, "members that travel along each route", low=0)
    migration: str = setting(
        "copy", "copy: the best replace the worst; exchange: random members swap places", choices=["copy", "exchange"]
    )

    @property
    def exchanges(self) -> bool:
        return self.migration == "exchange"

    def island_count(self, parts: int) -> int:
        return self.islands or parts * math.ceil(FEWEST_ISLANDS / parts)
