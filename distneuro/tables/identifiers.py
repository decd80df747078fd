"""Headings of columns that tell rows apart and say nothing else of them."""

import re

_KEY = re.compile(r"(?i:(.*[ _.-])?id|index|row[ _]?number|unnamed: 0)|.*[a-z](Id|ID)|")


def names_a_key(heading: str) -> bool:
    """Such as `id`, `customer_id` or `OrderID`; or the blank above the index that pandas and R write."""
    return _KEY.fullmatch(heading.strip()) is not None
