"""The threads of one process. They run compiled code side by side, since kernels release the GIL."""

import contextvars
import dataclasses
import functools
import itertools
import math
import os
import queue
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager
from typing import Any, TypeVar

from distneuro.system.cpus import usable_cpus

T = TypeVar("T")
V = TypeVar("V")


@dataclasses.dataclass(frozen=True)
class Threads:
    """`count` threads, the caller's among them, of the `pool_size` that the outermost map has."""

    count: int
    pool_size: int = 0

    def run(self, work: Callable[[int], None], total: int) -> None:
        """Call `work(index)` for each index below `total`. Any free thread takes the next.

        After an error no more are begun, and that of the lowest index is raised.
        """
        indices, errors = itertools.count(), dict[int, BaseException]()
        pool_size = self.pool_size or self.count
        inner = Threads(max(1, self.count // total), pool_size)

        def take_indices(at_work: AbstractContextManager[Any]) -> None:
            _current.set(inner)
            with at_work:
                while not errors and (index := next(indices)) < total:
                    try:
                        work(index)
                    except BaseException as error:
                        errors[index] = error

        pool, locks = _pool(pool_size - 1), [threading.RLock() for _ in range(min(self.count, total))]
        try:
            for lock in locks[1:]:
                pool.call(functools.partial(contextvars.copy_context().run, take_indices, lock))
            contextvars.copy_context().run(take_indices, locks[0])
            _join(locks)
        except KeyboardInterrupt as error:
            errors[-1] = error
            _join(locks)  # they must not change what the caller reads next
        if errors:
            raise errors[min(errors)]

    def start(self, function: Callable[[], V], among: int, usable: int) -> Future[V]:
        """Call `function` in the background, after those started before it. It has its `share_of` the threads."""
        share, context = share_of(self.count, among, usable), contextvars.copy_context()
        context.run(_current.set, Threads(share, self.count))
        return _executor(self.count // share).submit(context.run, function)


def share_of(count: int, among: int, usable: int) -> int:
    """For one call `among` so many. If it has use for them it gets more, so long as a quarter of the calls run."""
    at_once = min(among, max(math.ceil(count / usable), math.ceil(among / 4)))
    return next(share for share in range(max(1, count // at_once), 0, -1) if count % share <= count // 16)


def _join(at_work: Sequence[AbstractContextManager[Any]]) -> None:
    """A thread that has not yet taken its lock will find nothing left to do."""
    for lock in at_work:
        with lock:
            pass


class _Pool:
    """Threads that make calls. With its futures, a `ThreadPoolExecutor` takes twice as long to hand one over."""

    def __init__(self, size: int) -> None:
        self._calls: queue.SimpleQueue[Callable[[], None]] = queue.SimpleQueue()
        self._unstarted = iter(range(size))

    def call(self, function: Callable[[], None]) -> None:
        self._calls.put(function)
        if (number := next(self._unstarted, None)) is not None:
            threading.Thread(target=self._serve, name=f"distneuro_map_{number}", daemon=True).start()

    def _serve(self) -> None:
        while True:
            self._calls.get()()


_current: contextvars.ContextVar[Threads | None] = contextvars.ContextVar("threads", default=None)
_stopping: contextvars.ContextVar[Callable[[], bool]] = contextvars.ContextVar("stopping", default=lambda: False)


def current() -> Threads:
    """Those that a map would use here: outside a run, all that this process may."""
    return _current.get() or Threads(allowed_threads())


def for_workers(workers: int | str) -> Threads:
    """This process's threads under the key `workers`: one for 0, at most N for N actors, and all for `auto`."""
    if workers in (0, 1):
        return Threads(1)
    threads = current()
    return Threads(workers) if isinstance(workers, int) and workers < threads.count else threads


def using(threads: Threads) -> AbstractContextManager[None]:
    return _setting(_current, threads)


def limited(workers: int | str) -> AbstractContextManager[None]:
    return using(for_workers(workers))


def should_stop() -> bool:
    """For a long task to poll: whether the run's deadline has passed, a signal has come, or the run is over."""
    return _stopping.get()()


def stopping_when(condition: Callable[[], bool]) -> AbstractContextManager[None]:
    return _setting(_stopping, condition)


@contextmanager
def _setting(variable: contextvars.ContextVar[T], value: T) -> Iterator[None]:
    token = variable.set(value)
    try:
        yield
    finally:
        variable.reset(token)


def parallel_map(function: Callable[[T], V], items: Sequence[T]) -> list[V]:
    """`function` of each item, in their order. A map within a map has its item's share of the threads."""
    if len(items) < 2 or (threads := current()).count == 1:
        return [function(item) for item in items]
    values: list[Any] = [None] * len(items)

    def work(index: int) -> None:
        values[index] = function(items[index])

    threads.run(work, len(items))
    return values


def allowed_threads() -> int:
    """The usable CPUs, within OpenMP's limit, as for scikit-learn. joblib and Ray set that limit in their workers."""
    limits = [usable_cpus()]
    if (given := os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()).isdecimal():
        limits.append(int(given))
    if "threadpoolctl" in sys.modules:
        limits += [library.num_threads for library in _openmp_libraries(len(sys.modules))]
    return max(1, min(limits))


@functools.lru_cache(maxsize=1)
def _openmp_libraries(imported_modules: int) -> list[Any]:
    """Looking takes milliseconds, and only an import can load another."""
    from threadpoolctl import ThreadpoolController

    return list(ThreadpoolController().select(user_api="openmp").lib_controllers)


@functools.cache
def _executor(size: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(size, thread_name_prefix="distneuro")


_pool = functools.cache(_Pool)
os.register_at_fork(after_in_child=_executor.cache_clear)
os.register_at_fork(after_in_child=_pool.cache_clear)
