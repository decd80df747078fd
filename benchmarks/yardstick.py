"""A model of a run's time on more cores than there are.

The real search runs on one thread. Each part, task and item of a parallel map is timed, and scheduled as the engine
would: any free core takes the next. The driver's own time stays serial, and so does the time that items spend outside
kernels and in calling them, where they hold the GIL. Memory bandwidth and the network are not modelled.
"""

import contextvars
import functools
import gc
import heapq
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple
from unittest.mock import patch

import numpy as np
from numba.core.registry import CPUDispatcher

import distneuro as dn
from distneuro.engine import sums, threads
from distneuro.engine.method import Tasks
from distneuro.engine.state import size_of
from distneuro.system import clock

MAP_SECONDS, WAKE_SECONDS = 25e-6, 13e-6
"""For a map, and each further thread of it. These costs are from `benchmarks.cluster`: `wake` and `rounds`."""
ARRAY_SECONDS = 0.35e-6
"""For each array that a kernel is given: numba unpacks it before it releases the GIL."""
CALL_SECONDS = 0.6e-3
"""The driver's time for each call to an actor."""
BYTE_SECONDS = 2.4e-9
"""The driver's time for each byte that it sends or receives."""
SLICE_SECONDS = 0.14e-3
"""The driver's time for each slice of a part's sums that it passes from one actor to another, by reference."""


class Machine(NamedTuple):
    cores: int
    """Of each node."""
    nodes: int = 0
    """Each with one actor; 0 for threads of the calling process."""

    @property
    def total(self) -> int:
        return self.cores * max(1, self.nodes)


class Modelled(NamedTuple):
    result: Any
    rounds: dict[Machine, np.ndarray]
    """The time at which each round ends."""
    objectives: np.ndarray
    seconds: dict[Machine, float]
    """With the final pass."""

    def seconds_to(self, quality: float, machine: Machine, maximise: bool = False) -> float:
        reached = self.objectives >= quality if maximise else self.objectives <= quality
        return float(self.rounds[machine][reached.argmax()]) if reached.any() else np.inf


class _Timed(NamedTuple):
    value: Any
    real: float
    seconds: np.ndarray
    """On each machine."""
    with_gil: float


class _Clocks(dn.Observer):
    """The search clock of each machine: the real one, less what its cores have saved."""

    def __init__(self, machines: Sequence[Machine]) -> None:
        self.machines, self.saved = machines, np.zeros(len(machines))
        self.without_gil = 0.0
        """The seconds so far in kernels."""
        self.cores = [machine.cores for machine in machines]
        self.on_workers = False
        """Between `plan` and `absorb`, when the outermost map is spread over the nodes."""
        self.free_at = [[0.0] * machine.total for machine in machines]
        self.gil_free_at = np.zeros(len(machines))
        self.ahead: deque[_Started] = deque()
        self.rounds: list[np.ndarray] = []
        self.objectives: list[float] = []

    def now(self) -> np.ndarray:
        return clock.now() - self.saved

    def set(self, readings: np.ndarray) -> None:
        self.saved = clock.now() - readings

    def timed(self, call: Callable[[], Any], cores: list[int]) -> _Timed:
        """With so many `cores` for the call's own maps."""
        outer, (self.cores, self.on_workers) = (self.cores, self.on_workers), (cores, False)
        saved, without_gil = self.saved, self.without_gil
        try:
            with threads.stopping_when(lambda: False):
                began = clock.now()
                value = call()
                real = clock.now() - began
        finally:
            self.cores, self.on_workers = outer
        return _Timed(value, real, real - (self.saved - saved), real - (self.without_gil - without_gil))

    def on_start(self, run: Any) -> None:
        self.origin, method = self.now(), run.method
        self._summed = method.summed
        plan, absorb, finish = method.plan, method.absorb, method.finish

        def planned(*arguments: Any) -> Any:
            return self._send(plan(*arguments))

        def absorbed(driver: Any, reports: Any) -> Any:
            return absorb(driver, self._receive(reports))

        def finished(driver: Any, ask: Any) -> Any:
            return finish(driver, lambda work: self._receive(ask(self._send(work))))

        method.plan, method.absorb, method.finish = planned, absorbed, finished

    def on_round(self, run: Any) -> None:
        self.rounds.append(self.now() - self.origin)
        self.objectives.append(run.progress.objective)

    def on_result(self, run: Any, result: Any) -> None:
        self.seconds = self.now() - self.origin

    def _send(self, work: Any) -> Any:
        self.on_workers, self._parts = True, 0 if isinstance(work, Tasks) else len(work)
        if isinstance(work, Tasks):
            pieces, size = len(work.items[: work.wait_for]), size_of([work.shared, work.items[: work.wait_for]])
        else:  # an array that several parts are sent is stored once
            arrays = {id(value): value for message in work for value in message.values()}
            pieces, size = len(work), size_of(list(arrays.values()))
        self.saved = self.saved - [
            min(each.nodes, pieces) * CALL_SECONDS + bool(each.nodes) * size * BYTE_SECONDS for each in self.machines
        ]
        return work

    def _receive(self, reports: Any) -> Any:
        self.on_workers = False
        self.saved = self.saved - [
            self._receiving(reports, each.nodes) if each.nodes else 0.0 for each in self.machines
        ]
        return reports

    def _receiving(self, reports: Any, nodes: int) -> float:
        """The reports hold the total of the parts' sums once."""
        total = size_of(reports[0].get(self._summed)) if self._parts and self._summed else 0
        if slices := sums.slices_between_actors(total, self._parts):
            adding = min(nodes, slices) * CALL_SECONDS + self._parts * slices * SLICE_SECONDS
        else:
            adding = (self._parts - 1) * total * BYTE_SECONDS
        return size_of(list(reports)) * BYTE_SECONDS + adding


class _Started:
    """A task that runs ahead. It is really run when its value, or a later one's, is asked for."""

    def __init__(self, clocks: _Clocks, function: Callable[[], Any], among: int, usable: int) -> None:
        self._clocks, self._function, self._listed_at = clocks, function, clocks.now()
        self._ended_at: np.ndarray | None = None
        self._cores = [
            max(1, min(each.cores, each.total // among)) if each.nodes else threads.share_of(each.cores, among, usable)
            for each in clocks.machines
        ]
        clocks.ahead.append(self)

    def cancel(self) -> None:
        if self in self._clocks.ahead:
            self._clocks.ahead.remove(self)

    def result(self) -> Any:
        asked_at = self._clocks.now()
        while self._ended_at is None:
            self._clocks.ahead.popleft()._run()
        self._clocks.set(np.maximum(asked_at, self._ended_at))
        return self._value

    def _run(self) -> None:
        clocks = self._clocks
        self._value, _, seconds, with_gil = clocks.timed(self._function, self._cores)
        processes = np.array([max(1, machine.nodes) for machine in clocks.machines])
        clocks.gil_free_at = np.maximum(clocks.gil_free_at, self._listed_at) + with_gil / processes
        self._ended_at = np.empty(len(seconds))
        for machine, free_at in enumerate(clocks.free_at):
            taken = [heapq.heappop(free_at) for _ in range(self._cores[machine])]
            ended_at = max(taken[-1], self._listed_at[machine]) + seconds[machine]
            self._ended_at[machine] = max(ended_at, clocks.gil_free_at[machine])
            for _ in taken:
                heapq.heappush(free_at, self._ended_at[machine])


class _ModelledThreads(threads.Threads):
    clocks: contextvars.ContextVar[_Clocks] = contextvars.ContextVar("clocks")

    def start(self, function: Callable[[], Any], among: int, usable: int) -> Any:
        return _Started(self.clocks.get(), function, among, usable)

    def run(self, work: Callable[[int], None], total: int) -> None:
        entered, clocks = clock.now(), self.clocks.get()
        nodes = [max(1, machine.nodes) if clocks.on_workers else 1 for machine in clocks.machines]
        cores = [each * count for each, count in zip(clocks.cores, nodes, strict=True)]
        inner = [max(1, min(own, count // total)) for own, count in zip(clocks.cores, cores, strict=True)]
        readings = entered - clocks.saved
        items = [clocks.timed(functools.partial(work, index), inner) for index in range(total)]
        with_gil = sum(item.with_gil for item in items)
        for machine, count in enumerate(cores):
            free_at = sorted(WAKE_SECONDS * (thread // nodes[machine]) for thread in range(min(count, total)))
            for item in items:
                heapq.heapreplace(free_at, free_at[0] + item.seconds[machine])
            readings[machine] += MAP_SECONDS * (count > 1) + max(*free_at, with_gil / min(nodes[machine], total))
        clock.discount(clock.now() - entered - sum(item.real for item in items))  # the model's own work
        clocks.set(readings)


def _without_gil(function: Callable[..., Any]) -> Callable[..., Any]:
    unpacking: dict[Any, float] = {}

    @functools.wraps(function)
    def timed(first: Any, *arguments: Any, **keywords: Any) -> Any:
        began, kind = clock.process.now(), getattr(first, "py_func", None)
        try:
            if kind not in unpacking:
                unpacking[kind] = ARRAY_SECONDS * _arrays_in(arguments)
            return function(first, *arguments, **keywords)
        finally:
            _ModelledThreads.clocks.get().without_gil += max(0, clock.process.now() - began - unpacking[kind])

    return timed


def _arrays_in(value: Any) -> int:
    return sum(map(_arrays_in, value)) if isinstance(value, tuple) else isinstance(value, np.ndarray)


@contextmanager
def _timing_kernels() -> Iterator[None]:
    """numpy's sorts release the GIL too. So do some of its other calls, but those count as holding it."""
    with (
        patch.object(CPUDispatcher, "__call__", _without_gil(CPUDispatcher.__call__)),
        patch.object(np, "sort", _without_gil(np.sort)),
        patch.object(np, "argsort", _without_gil(np.argsort)),
    ):
        yield


def model(solve: Callable[..., Any], machines: Sequence[Machine], **options: Any) -> Modelled:
    """Run `solve(**run_options)` once, and give its times on each machine. `stop.seconds` counts real time.

    One run serves all machines where the search does not depend on `parts`. Where it does, model each with its own.
    """
    gc.collect()  # what warming up has left
    clocks = _Clocks(machines)
    _ModelledThreads.clocks.set(clocks)
    with threads.using(_ModelledThreads(max(2, *(machine.cores for machine in machines)))), _timing_kernels():
        result = solve(workers="auto", observers=[clocks], **options)
    rounds = dict(zip(machines, np.transpose(clocks.rounds), strict=True))
    return Modelled(result, rounds, np.array(clocks.objectives), dict(zip(machines, clocks.seconds, strict=True)))
