"""Arrays in .npy files."""

import os
from pathlib import Path

import numpy as np

from distneuro.errors import InputError


def map_array(path: str | os.PathLike[str]) -> np.ndarray:
    """Read-only and mapped, so that its shape is known before it is read."""
    try:
        return np.asarray(np.lib.format.open_memmap(Path(path).expanduser(), "r"))
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror or error}.") from error
    except Exception as error:  # numpy evaluates the header, so damage raises errors of many kinds
        raise InputError(f"{path} is cut short, or is not a .npy file of numbers ({error}).") from error
