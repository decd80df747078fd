"""The folder for what is slow to make and safe to delete."""

import functools
import logging
import os
import tempfile
from pathlib import Path

log = logging.getLogger(__name__)


@functools.cache
def cache_root() -> Path:
    """A writable folder; if the user has none, a temporary one that goes with this process."""
    root = Path(os.environ.get("DISTNEURO_CACHE") or Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache", "distneuro"))
    try:
        root = root.expanduser().absolute()
        root.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=root).close()
    except (OSError, RuntimeError):  # the second: a container's user may have no home
        # The cache holds code, so a guessable folder that other users can write to will not do.
        log.warning("%s is not writable, so every run compiles anew. Set DISTNEURO_CACHE to a folder of yours.", root)
        return Path(_scratch().name)
    return root


@functools.cache
def _scratch() -> tempfile.TemporaryDirectory[str]:
    return tempfile.TemporaryDirectory(prefix="distneuro-")
