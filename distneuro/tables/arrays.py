"""Arrays, as users pass them or in .npy files."""

import os
import threading
from pathlib import Path
from typing import Any

import numpy as np

from distneuro.errors import InputError

_PARSING = threading.Lock()
"""Before Python 3.11.8, threads that parse headers at the same time can get a SystemError."""


def map_array(path: str | os.PathLike[str]) -> np.ndarray:
    """Read-only and mapped, so that its shape is known before it is read."""
    try:
        with _PARSING:
            return np.asarray(np.lib.format.open_memmap(Path(path).expanduser(), "r"))
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror or error}.") from error
    except Exception as error:  # numpy evaluates the header, so damage raises errors of many kinds
        raise InputError(f"{path} is cut short, or is not a .npy file of numbers ({error}).") from error


def real_numbers(values: Any, where: str, kinds: str = "biuf") -> np.ndarray:
    """An array of one of numpy's `kinds`, of any shape, copied only if it must be. Masked entries become NaN."""
    try:
        array = np.ma.filled(values.astype(float), np.nan) if np.ma.is_masked(values) else np.asarray(values)
        if array.dtype.kind == "O":
            array = array.astype(np.float64)
    except (ValueError, TypeError, OverflowError) as error:
        raise InputError(f"{where} is not a whole, rectangular array of numbers ({error}).") from error
    if array.dtype.kind not in kinds:
        raise InputError(f"{where} must hold real numbers, not {array.dtype.name}.")
    return array
