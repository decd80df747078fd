"""Decorators for compiled code, and its cache.

`@kernel` marks what Python calls. `@step` (inlined) and `@routine` (not inlined) mark what kernels call; called from
Python, these run as plain Python. They cannot allocate or return an array: counting references to arrays would cost
more than most of them do. Pass `_nrt=True` to one that must.
"""

import functools
import hashlib
import logging
import os
import re
import tempfile
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numba
from numba.core import caching, event
from numba.core.compiler_lock import global_compiler_lock
from numba.extending import register_jitable

from distneuro.engine import clock, locks

log = logging.getLogger(__name__)

_ROOT = Path(__file__).resolve().parents[2]
_IMPORT = re.compile(r"^from (distneuro[\w.]*) import (\([^)]*\)|.*)", re.MULTILINE)
_LONGEST_COMPILE_SECONDS = 600.0
"""After this, the lock's holder is taken to hang."""


def kernel(function: Callable[..., Any] | None = None, **options: Any) -> Any:
    """`numba.njit` with the GIL released, cached under a hash of its module and of all ours that it imports.

    numba's own cache looks at one file only, and so keeps running stale code after a callee changes.
    """
    if function is None:
        return functools.partial(kernel, **options)
    compiled = numba.njit(**{"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True, **options})(function)
    if numba.config.DISABLE_JIT or not function.__module__.startswith("distneuro."):
        return compiled
    folder = _cache_folder(function.__module__)
    with (
        patch.object(numba.config, "CACHE_DIR", str(folder)),
        # numba would add the sources' directory to the key, and compile again for each copy that a cluster job makes.
        patch.object(caching.UserProvidedCacheLocator, "get_suitable_cache_subpath", lambda *_: ""),
    ):
        compiled.enable_caching()
    _share_cache(compiled, folder / f"{function.__name__}.lock")
    return compiled


def _share_cache(compiled: Any, lock: Path) -> None:
    """numba's cache has no lock. With one after a miss, a single process compiles and the others load its work.

    A cache that cannot be written, as on a full disk, costs only the next run's time.
    """
    compile_, load, save = compiled.compile, compiled._cache.load_overload, compiled._cache.save_overload
    held = ExitStack()

    def load_or_lock(*key: Any) -> Any:
        if found := load(*key):
            return found
        with suppress(OSError):
            held.callback(locks.acquire(lock, _LONGEST_COMPILE_SECONDS).release)
        return load(*key)

    def save_if_possible(*entry: Any) -> None:
        with suppress(OSError):
            save(*entry)

    def compile_and_unlock(signature: Any) -> Any:
        with global_compiler_lock, held:
            return compile_(signature)

    compiled.compile = compile_and_unlock
    compiled._cache.load_overload, compiled._cache.save_overload = load_or_lock, save_if_possible


def routine(function: Callable[..., Any] | None = None, **options: Any) -> Any:
    decorate = register_jitable(**{"error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True, **options})
    return decorate if function is None else decorate(function)


def step(function: Callable[..., Any] | None = None, **options: Any) -> Any:
    return routine(function, forceinline=True, **options)


@functools.cache
def _cache_root() -> Path:
    home = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    root = Path(os.environ.get("DISTNEURO_CACHE") or home / "distneuro")
    try:
        root.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=root).close()
    except OSError:
        # The cache holds code, so a guessable folder that other users can write to will not do.
        log.warning("%s is not writable, so every run compiles anew. Set DISTNEURO_CACHE to a folder of yours.", root)
        return Path(_scratch().name)
    return root


@functools.cache
def _scratch() -> tempfile.TemporaryDirectory[str]:
    return tempfile.TemporaryDirectory(prefix="distneuro-")


@functools.cache
def _cache_folder(module: str) -> Path:
    modules, waiting = set(), [module]
    while waiting:
        if (name := waiting.pop()) not in modules and (source := _source(name)):
            modules.add(name)
            for package, names in _IMPORT.findall(source):
                waiting += [package, *(f"{package}.{each}" for each in re.findall(r"\w+", names))]
    sources = "".join(_source(name) for name in sorted(modules))
    return _cache_root() / f"{module}-{hashlib.sha256(sources.encode()).hexdigest()[:16]}"


@functools.cache
def _source(module: str) -> str:
    path = _ROOT.joinpath(*module.split(".")).with_suffix(".py")
    return path.read_text(encoding="utf-8") if path.is_file() else ""


class _StopTheClock(event.Listener):
    """numba holds its compiler lock both to compile and to load from the cache."""

    def on_start(self, _: Any) -> None:
        clock.pause()

    def on_end(self, _: Any) -> None:
        clock.unpause()


class _Announce(event.Listener):
    said = False

    def on_start(self, started: Any) -> None:
        if not self.said and started.data["dispatcher"].py_func.__module__.startswith("distneuro."):
            self.said = True
            log.info("Compiling kernels for this CPU. This happens once, and is kept in %s.", _cache_root())

    def on_end(self, _: Any) -> None:
        pass


event.register("numba:compiler_lock", _StopTheClock())
event.register("numba:compile", _Announce())
