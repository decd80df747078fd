"""Whole jobs that need nothing from each other, one at a time on each of a crew's actors."""

import functools
import os
import signal
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from distneuro.engine import runtime
from distneuro.engine.crew import MOST_LOSSES, POLL_SECONDS, Crew, Member
from distneuro.engine.hangs import SILENT_NODE_SECONDS, Vigil, on_nodes
from distneuro.engine.host import WorkersLost
from distneuro.engine.signals import Signals, Terminated


class _Job(NamedTuple):
    number: int
    item: Any
    attempt: int


def side_by_side(
    function: Callable[[Any, int], Any], items: Iterable[Any], workers: int | None = None, address: str | None = None
) -> Iterator[tuple[int, Any]]:
    """Yield each item's index with `function(item, attempt)`, or with the exception that it raised, as they finish.

    There is an actor for each CPU, up to `workers`, and an item is drawn only when one is free. `attempt` counts the
    actors that the item has lost. A signal is passed on to the running jobs and no more start; once their values are
    yielded, `KeyboardInterrupt` or `Terminated` is raised.
    """
    address = address or os.environ.get("RAY_ADDRESS") or None
    with Signals() as signals:
        cpus = max(1, runtime.connect(address))
        crew = Crew(functools.partial(_caught, function), min(workers or cpus, cpus), address, signals)
        at_rest = False
        try:
            yield from _work_through(items, crew, signals)
            at_rest = not signals.reason
        except WorkersLost:
            if not signals.reason:
                raise
        finally:
            crew.release(at_rest)
    if signals.reason:
        raise Terminated(None) if signals.reason == "terminate" else KeyboardInterrupt


def _work_through(items: Iterable[Any], crew: Crew, signals: Signals) -> Iterator[tuple[int, Any]]:
    import ray

    fresh = (_Job(index, item, 0) for index, item in enumerate(items))
    again: list[_Job] = []
    running: dict[Member, tuple[Any, _Job]] = {}
    vigil, told = Vigil(), False
    while True:
        if not crew.members:
            crew.assemble(grace_seconds=0)
        crew.admit()
        for member in crew.members:
            if member not in running and not signals.reason and (job := again.pop() if again else next(fresh, None)):
                running[member] = member.actor.call.remote(job.item, job.attempt), job
        if not running:
            return
        if signals.reason and not told:
            told = True
            _pass_on(signal.SIGTERM if signals.reason == "terminate" else signal.SIGINT, list(running))
        ready, _ = ray.wait([call for call, _ in running.values()], timeout=POLL_SECONDS)
        hung = {} if ready else vigil.hung(running, POLL_SECONDS)
        for member, (call, job) in list(running.items()):
            if call not in ready and member not in hung:
                continue
            del running[member]
            if call in ready and (answer := crew.answers([call])[0]):
                yield job.number, answer.value
                continue
            crew.replace(member, hung.get(member))
            if job.attempt + 1 < MOST_LOSSES:
                again.append(job._replace(attempt=job.attempt + 1))
            else:
                yield job.number, WorkersLost(f"This job's worker died {MOST_LOSSES} times. The last: {crew.last_loss}")


def _caught(function: Callable[[Any, int], Any], item: Any, attempt: int) -> Any:
    try:
        return function(item, attempt)
    except (Exception, KeyboardInterrupt, Terminated) as error:
        return error


def _pass_on(number: int, members: Sequence[Member]) -> None:
    by_node: dict[str, list[tuple[int, int]]] = {}
    for member in members:
        by_node.setdefault(member.badge.node, []).append((member.badge.pid, number))
    on_nodes(_signal, by_node, SILENT_NODE_SECONDS)


def _signal(targets: Sequence[tuple[int, int]]) -> None:
    for pid, number in targets:
        with suppress(ProcessLookupError):
            os.kill(pid, number)
