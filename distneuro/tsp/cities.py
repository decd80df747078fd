"""How the user knows the cities: their names, their rows, and where they are drawn."""

import functools
import numbers
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from distneuro.errors import SettingError, suggestion
from distneuro.tables.text import folded

if TYPE_CHECKING:
    from distneuro.tables.table import Table

_MOST_SUGGESTED = 20_000


@dataclass(frozen=True, kw_only=True, eq=False)
class Cities:
    drawing: np.ndarray | None = None
    """(n, 2) positions for pictures. They play no part in distances."""
    axes: tuple[str, str] = ("", "")
    globe: bool = False
    """The drawing is in degrees of longitude and latitude."""
    table: "Table | None" = None
    """The user's rows, one for each city."""
    name_columns: Sequence[int] = ()
    """The table's columns that name a city, the preferred one first. With none, cities go by their numbers."""
    first_number: int = 1

    @functools.cached_property
    def namings(self) -> list[list[str]]:
        """Every city's name, for each name column."""
        return [self.table.labels(column) for column in self.name_columns] if self.table else []

    @functools.cached_property
    def _lookups(self) -> list[dict[str, list[int]]]:
        """For each name column, the cities by name as typed; then the same without regard to case."""
        lookups: list[dict[str, list[int]]] = []
        for spell in (str, folded):
            for names in self.namings:
                lookups.append({})
                for city, name in enumerate(names):
                    lookups[-1].setdefault(spell(name), []).append(city)
        return lookups

    def name(self, city: int) -> str:
        return (self.namings[0][city] if self.namings else "") or str(city + self.first_number)

    def describe(self, city: int) -> str:
        """For messages: `'Berlin'` or `city 7`."""
        return repr(self.name(city)) if self.namings else f"city {self.name(city)}"

    def knows(self, name: str, size: int) -> bool:
        try:
            self.find(name, size, "")
        except SettingError:
            return False
        return True

    def find(self, city: int | str, size: int, key: str) -> int:
        """The index of a city that the setting `key` gives by name (text) or by index (an integer, from 0)."""
        if isinstance(city, numbers.Integral) and not isinstance(city, bool):
            if not 0 <= city < size:
                raise SettingError(f"{key} has the index {city}, but indices run from 0 to {size - 1}.")
            return int(city)
        if not isinstance(city, str):
            raise SettingError(f"{key} takes a city's name or its index, not {city!r}.")
        name = city.strip()
        if not self.namings:
            last = size - 1 + self.first_number
            if name.isdecimal() and len(name) < 20 and self.first_number <= int(name) <= last:
                return int(name) - self.first_number
            raise SettingError(f"{key} names {name!r}, but the cities are numbered {self.first_number} to {last}.")
        for lookup in self._lookups:
            match lookup.get(name) or lookup.get(folded(name)):
                case [only]:
                    return only
                case [_, *others]:
                    raise SettingError(f"{key} names {name!r}, and {len(others) + 1} cities have that name.")
        known = [each for names in self.namings for each in names[:_MOST_SUGGESTED]]
        raise SettingError(f"{key} names {name!r}, which is not a city. {suggestion(name, known)}")
