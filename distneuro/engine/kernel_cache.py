"""Where compiled kernels are kept. It builds on numba's private classes, so pyproject.toml pins its minor version."""

import functools
import hashlib
import pickle
import re
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any, Self

from numba.core import caching
from numba.core.compiler_lock import global_compiler_lock
from numba.core.runtime import rtsys

from distneuro.engine import locks
from distneuro.engine.cache import cache_root

_ROOT = Path(__file__).resolve().parents[2]
_IMPORT = re.compile(r"^from (distneuro[\w.]*) import (\([^)]*\)|.*)", re.MULTILINE)
_LONGEST_COMPILE_SECONDS = 600.0
"""After this, the lock's holder is taken to hang."""
_DAMAGE = (EOFError, pickle.UnpicklingError)


def cache(compiled: Any) -> None:
    """Keep a numba function's code under a hash of its module and of all ours that it imports.

    numba's own key looks at one file only, and so keeps running stale code after a callee changes. It also holds the
    file's directory, and so compiles again for each copy that a cluster job makes.
    """
    compiled._cache = kept = _Cache(compiled.py_func)
    compile_ = compiled.compile

    def compile_and_unlock(signature: Any) -> Any:
        with global_compiler_lock, kept.held:
            return compile_(signature)

    compiled.compile = compile_and_unlock


class _Locator(caching._CacheLocator):
    def __init__(self, function: Callable[..., Any]) -> None:
        self._folder, self._line = _folder(function.__module__), function.__code__.co_firstlineno

    @classmethod
    def from_function(cls, function: Callable[..., Any], _: str) -> Self:
        return cls(function)

    def get_cache_path(self) -> str:
        return str(self._folder)

    def get_source_stamp(self) -> str:
        return self._folder.name

    def get_disambiguator(self) -> str:
        return str(self._line)


class _Layout(caching.CompileResultCacheImpl):
    _locator_classes = (_Locator,)


class _Cache(caching.FunctionCache):
    """With a lock after a miss, a single process compiles and the others load its work.

    A cache that is damaged or cannot be written, as on a full disk, costs only time.
    """

    _impl_class = _Layout

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        self.held = ExitStack()

    def load_overload(self, signature: Any, context: Any) -> Any:
        rtsys.initialize(context)  # numba would load all that compiling needs, which costs 0.2 s a process
        if found := self._read(signature, context):
            return found
        with suppress(OSError):
            self._impl.locator.ensure_cache_path()
            lock = Path(self.cache_path, f"{self._py_func.__name__}.lock")
            self.held.callback(locks.acquire(lock, _LONGEST_COMPILE_SECONDS).release)
        return self._read(signature, context)

    def save_overload(self, signature: Any, code: Any) -> None:
        with suppress(OSError, *_DAMAGE):
            super().save_overload(signature, code)

    def _read(self, signature: Any, context: Any) -> Any:
        with suppress(OSError):
            try:
                return self._load_overload(signature, context)
            except _DAMAGE:
                self.flush()
        return None


@functools.cache
def _folder(module: str) -> Path:
    modules, waiting = set(), [module]
    while waiting:
        if (name := waiting.pop()) not in modules and (source := _source(name)):
            modules.add(name)
            for package, names in _IMPORT.findall(source):
                waiting += [package, *(f"{package}.{each}" for each in re.findall(r"\w+", names))]
    sources = "".join(_source(name) for name in sorted(modules))
    return cache_root() / f"{module}-{hashlib.sha256(sources.encode()).hexdigest()[:16]}"


@functools.cache
def _source(module: str) -> str:
    path = _ROOT.joinpath(*module.split(".")).with_suffix(".py")
    return path.read_text(encoding="utf-8") if path.is_file() else ""
