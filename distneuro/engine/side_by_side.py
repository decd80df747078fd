"""Whole jobs that need nothing from each other, one at a time on each of a crew's actors."""

import functools
import os
import signal
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import Any

from distneuro.engine import runtime
from distneuro.engine.crew import MOST_LOSSES, POLL_SECONDS, Crew, Member
from distneuro.engine.hangs import SILENT_NODE_SECONDS, Vigil, on_nodes
from distneuro.engine.host import WorkersLost
from distneuro.engine.signals import Signals, Terminated


def side_by_side(
    function: Callable[[Any, int], Any], items: Sequence[Any], workers: int | None = None, address: str | None = None
) -> Iterator[tuple[int, Any]]:
    """Yield each item's index with `function(item, attempt)`, or with the exception that it raised, as they finish.

    `attempt` counts the actors that the item has lost. A signal is passed on to the running jobs and no more start;
    once their values are yielded, `KeyboardInterrupt` or `Terminated` is raised.
    """
    if not items:
        return
    address = address or os.environ.get("RAY_ADDRESS") or None
    with Signals() as signals:
        wanted = min(len(items), workers or max(1, runtime.connect(address)))
        crew = Crew(functools.partial(_caught, function), wanted, address, signals)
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


def _work_through(items: Sequence[Any], crew: Crew, signals: Signals) -> Iterator[tuple[int, Any]]:
    import ray

    waiting = deque((index, 0) for index in range(len(items)))
    running: dict[Member, tuple[Any, int, int]] = {}
    vigil, told = Vigil(), False
    while running or (waiting and not signals.reason):
        if not crew.members:
            crew.assemble(grace_seconds=0)
        crew.admit()
        for member in crew.members:
            if waiting and member not in running and not signals.reason:
                index, attempt = waiting.popleft()
                running[member] = member.actor.call.remote(items[index], attempt), index, attempt
        if signals.reason and not told:
            told = True
            _pass_on(signal.SIGTERM if signals.reason == "terminate" else signal.SIGINT, list(running))
        ready, _ = ray.wait([call for call, _, _ in running.values()], timeout=POLL_SECONDS)
        hung = {} if ready else vigil.hung(running, POLL_SECONDS)
        for member, (call, index, attempt) in list(running.items()):
            if call not in ready and member not in hung:
                continue
            del running[member]
            if call in ready and (answer := crew.answer(call)):
                yield index, answer.value
                continue
            crew.replace(member, hung.get(member))
            if attempt + 1 < MOST_LOSSES:
                waiting.appendleft((index, attempt + 1))
            else:
                yield index, WorkersLost(f"This job's worker died {MOST_LOSSES} times. The last: {crew.last_loss}")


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
