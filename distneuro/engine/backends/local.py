"""Parts and tasks on the threads of one process: the caller's, or a Ray actor's."""

import functools
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future
from typing import Any

from distneuro.engine.method import Method, Tasks
from distneuro.engine.state import State, copied, read_only, unshared, writable
from distneuro.engine.threads import current, parallel_map
from distneuro.system import clock


class OutOfTime(Exception):
    """The run's deadline came while a round of a user's calls was under way."""


class LocalBackend:
    """Copies what comes and goes, so that a method behaves the same with and without Ray."""

    def __init__(self, method: Method, parts: int, seed: int) -> None:
        self.method, self.parts, self._seed = method, parts, seed
        self._states: dict[int, State] = {}
        self._started: dict[int, Future[Any]] = {}

    def load(self, states: Mapping[int, State | None]) -> None:
        """Take on these parts; None starts one afresh."""

        def begin(index: int) -> State:
            if states[index] is None:
                return self.method.start_part(index, self.parts, self._seed)
            return copied(states[index])

        self._states.update(zip(states, self._map(begin, list(states)), strict=True))

    def advance(self, messages: Mapping[int, State]) -> dict[int, State]:
        def report(index: int) -> State:
            if self.method.threaded_parts:
                return unshared(self.method.advance(self._states[index], read_only(messages[index])))
            return copied(self.method.advance(self._states[index], copied(messages[index])))

        return dict(zip(messages, self._map(report, list(messages)), strict=True))

    def reports_of(self, shared: Any, items: Sequence[Any]) -> list[Any]:
        return self._map(functools.partial(self._run_task, read_only(shared)), items)

    def run_tasks(self, tasks: Tasks, deadline: float) -> list[Any]:
        """A user's calls are made one by one: each may be dear, and is passed to the method as it returns."""
        items, reports = tasks.items[: tasks.wait_for], list[Any]()
        if tasks.first is not None and tasks.wait_for is not None and self.method.compiled and current().count > 1:
            return self._run_ahead(tasks, tasks.first)
        for batch in [items] if self.method.compiled else [[item] for item in items]:
            if reports and clock.now() > deadline:
                raise OutOfTime
            for item, report in zip(batch, self.reports_of(tasks.shared, batch), strict=True):
                if tasks.first is not None:
                    self.method.task_returned(tasks.first + len(reports), item, report)
                reports.append(report)
        return reports

    def states(self) -> Mapping[int, State]:
        """Not copied: the next round changes them."""
        return self._states

    def dump(self) -> Sequence[State | None]:
        return [copied(self._states[index]) for index in range(self.parts)]

    def clear(self) -> None:
        self._states.clear()
        self.cancel_tasks()

    def cancel_tasks(self) -> None:
        self._cancel_all_but(range(0))

    def _run_ahead(self, tasks: Tasks, first: int) -> list[Any]:
        """Start every task in the background, and wait for the leading ones."""
        numbers, shared = range(first, first + len(tasks.items)), read_only(tasks.shared)
        self._cancel_all_but(numbers)
        for number, item in zip(numbers, tasks.items, strict=True):
            if number not in self._started:
                call = functools.partial(self._run_task, shared, item)
                self._started[number] = current().start(call, len(numbers), tasks.threads)
        reports = []
        for number, item in zip(numbers[: tasks.wait_for], tasks.items, strict=False):
            reports.append(self._started.pop(number).result())
            self.method.task_returned(number, item, reports[-1])
        return reports

    def _cancel_all_but(self, numbers: range) -> None:
        for number in [each for each in self._started if each not in numbers]:
            self._started.pop(number).cancel()

    def _run_task(self, shared: Any, item: Any) -> Any:
        return writable(self.method.run_task(shared, read_only(item)))

    def _map(self, function: Callable[[Any], Any], items: Sequence[Any]) -> list[Any]:
        return parallel_map(function, items) if self.method.compiled else [function(item) for item in items]
