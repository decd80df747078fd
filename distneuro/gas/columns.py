"""Which columns of an input are used. One rule serves tables, Parquet, arrays and data frames."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from distneuro.errors import InputError, SettingError


class Layout(NamedTuple):
    """All the columns of an input."""

    names: list[str]
    """Numbers from 1, unless `named`."""
    widths: list[int]
    """The numbers in a cell: 1, more for a list, 0 for text."""
    named: bool
    identifiers: Sequence[int] = ()
    """Columns of whole numbers that are named like a key. Their distances would drown those of the others."""

    def coordinates(self) -> list[int]:
        """The columns that are used unless the user chooses."""
        numeric = [position for position, width in enumerate(self.widths) if width]
        return [position for position in numeric if position not in self.identifiers] or numeric

    def at(self, positions: Sequence[int]) -> tuple[list[str], list[int]]:
        return [self.names[each] for each in positions], [self.widths[each] for each in positions]


@dataclass(frozen=True)
class Columns:
    """The chosen columns, in the order of a prototype's coordinates."""

    names: list[str]
    widths: list[int]
    positions: list[int]
    total: int
    """Columns in the input, chosen or not."""
    named: bool
    left_out: list[str]
    """Text and identifiers, if the user did not choose."""

    def headings(self) -> list[str]:
        """A distinct one for each coordinate."""
        headings, seen = [], Counter[str]()
        for name, width in zip(self.names, self.widths, strict=True):
            seen[name] += 1
            stem = name if seen[name] == 1 else f"{name} ({seen[name]})"
            stem = stem if self.named else f"x{stem}"
            headings += [stem] if width == 1 else [f"{stem}[{index}]" for index in range(width)]
        return headings

    def where(self, source: str, row: int, coordinate: int | None) -> str:
        if coordinate is None or self.named:
            column = "" if coordinate is None else f", column {self.headings()[coordinate]!r}"
            return f"{source}, row {row + 1} (index {row}){column}"
        position = self.positions[coordinate]
        return f"{source}, row {row + 1}, column {position + 1} (index [{row}, {position}])"

    def describe(self) -> str:
        return f"{sum(self.widths)} numbers in a row" + (f" ({listed(self.names)})" if self.named else "")


class Wish(NamedTuple):
    """With neither field, all columns that hold numbers, apart from identifiers."""

    names: Sequence[str | int] | None = None
    """Text is a heading, or a number from 1; an integer is an index from 0."""
    like: Columns | None = None
    """Those that a codebook was trained on."""


def numbered(count: int) -> Layout:
    return Layout([str(number) for number in range(1, count + 1)], [1] * count, False)


def listed(names: Sequence[str]) -> str:
    return ", ".join(map(repr, names[:12])) + (f" and {len(names) - 12} more" if len(names) > 12 else "")


def choose_columns(source: str, layout: Layout, wish: Wish) -> Columns:
    if wish.names is not None:
        positions = _find(source, layout, wish.names)
    else:
        positions = layout.coordinates() if wish.like is None else _find_again(source, layout, wish.like)
    if not positions:
        raise InputError(f"{source} has no column of numbers; its columns are {listed(layout.names) or 'none'}.")
    if texts := [layout.names[position] for position in positions if not layout.widths[position]]:
        raise InputError(f"{source}: column {listed(texts)} does not hold numbers.")
    names, widths = layout.at(positions)
    left_out = layout.at(sorted({*range(len(layout.names))} - {*positions}))[0] if wish == Wish() else []
    columns = Columns(names, widths, positions, len(layout.names), layout.named, left_out)
    if wish.like and sum(widths) != sum(wish.like.widths):
        raise InputError(
            f"{source} has {columns.describe()}, but the codebook was trained on {wish.like.describe()}. "
            "Pick the columns with columns=."
        )
    return columns


def _find(source: str, layout: Layout, names: Sequence[str | int]) -> list[int]:
    total = len(layout.names)
    if strays := [name for name in names if isinstance(name, int) and not 0 <= name < total]:
        raise SettingError(f"columns has the index {strays[0]}, but {source} has columns 0 to {total - 1}.")
    exact = {name: position for position, name in enumerate(layout.names)} if len(set(layout.names)) == total else {}
    positions = [
        name if isinstance(name, int) else exact[name] if name in exact else _look_up(source, layout, name)
        for name in names
    ]
    if not positions or len(set(positions)) < len(positions):
        raise SettingError(f"columns must name at least one column, and none twice; not {list(names)}.")
    return positions


def _look_up(source: str, layout: Layout, name: str) -> int:
    from distneuro.tables.table import Table

    headings = layout.names if layout.named else None
    return Table(source=source, cells=layout.names, lines=np.empty(0), headings=headings).find(name, "columns")


def _find_again(source: str, layout: Layout, like: Columns) -> list[int]:
    """By name if both have names; else at the same positions if the layouts fit; else the usual ones."""
    same_place = like.total == len(layout.names) and layout.at(like.positions)[1] == like.widths
    if not (like.named and layout.named):
        return like.positions if same_place else layout.coordinates()
    if same_place and layout.at(like.positions)[0] == like.names:
        return like.positions
    present = {name.casefold() for name in layout.names}
    if missing := [name for name in like.names if name.casefold() not in present]:
        raise InputError(
            f"{source} lacks the codebook's column {listed(missing)}. If the names differ, give them with columns=."
        )
    return _find(source, layout, like.names)
