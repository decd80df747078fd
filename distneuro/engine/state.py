"""State is plain data, so that it can be copied, sent and saved without pickle."""

import hashlib
from typing import Any

import numpy as np

State = dict[str, Any]
"""Text keys to numeric arrays, Python scalars, None, and lists or dicts of these. Messages and reports are the same."""


def copied(value: Any) -> Any:
    """A deep copy whose arrays are writable, whether they came from this process or (read-only) from Ray."""
    if isinstance(value, np.ndarray):
        return value.copy()
    if isinstance(value, dict):
        return {key: copied(item) for key, item in value.items()}
    if isinstance(value, list):
        return [copied(item) for item in value]
    return value


def shared(array: Any, dtype: Any = None) -> np.ndarray:
    """A read-only, contiguous view for problem data.

    Ray hands such data to actors read-only, and numba compiles anew for that; so it is read-only everywhere.
    """
    view = np.ascontiguousarray(array, dtype=dtype).view()
    view.flags.writeable = False
    return view


def digest(*pieces: Any) -> str:
    """A short hash of arrays and of values with a stable `repr`."""
    hashed = hashlib.sha256()
    for piece in pieces:
        if isinstance(piece, np.ndarray):
            hashed.update(f"{piece.dtype.str}{piece.shape}".encode())
            hashed.update(np.ascontiguousarray(piece).reshape(-1).view(np.uint8).data)
        else:
            hashed.update(repr(piece).encode())
    return hashed.hexdigest()[:32]
