"""The backend that a run's `workers` and `address` call for, and when `workers=auto` moves to Ray."""

import logging
import math
import os
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from distneuro.engine import sums, threads
from distneuro.engine.backends.local import LocalBackend
from distneuro.engine.method import Method, Tasks, WorkersLost
from distneuro.engine.placement import Placement
from distneuro.engine.signals import Signals
from distneuro.engine.state import State
from distneuro.errors import UserError
from distneuro.system import clock

if TYPE_CHECKING:
    from distneuro.engine.backends.ray.backend import RayBackend

log = logging.getLogger(__name__)

RAY_START_SECONDS = 3.5
SHORTEST_REMOTE_ROUND = 0.01
"""A round over Ray costs a millisecond or two, which shorter rounds do not repay."""


class AutoBackend:
    """The parts and tasks, wherever they run.

    With `workers=auto`, compiled work takes this machine's threads, or on a cluster an actor with threads for each
    node. Users' plain functions begin in the calling process, and move to an actor for each core once that pays.
    """

    def __init__(self, method: Method, placement: Placement, signals: Signals) -> None:
        self._method, self._placement, self._signals = method, placement, signals
        address = placement.address or os.environ.get("RAY_ADDRESS") or None
        self._address = None if address == "local" else address
        self._ray: RayBackend | None = None
        self._may_move = False
        self._spent = self._round_seconds = 0.0
        self.driver_threads = threads.for_workers(placement.workers)
        """They do all the work until there are actors, and then serve the driver while the actors wait for it."""
        self._local = LocalBackend(method, 0, placement.seed)
        self._cutoff = math.inf

    @property
    def actors(self) -> int:
        """The most that worked at once."""
        return self._ray.pool.most_actors if self._ray else 0

    @property
    def threads(self) -> int:
        """The most that could work at once, in all processes."""
        if self._ray:
            return self._ray.pool.most_threads
        return self.driver_threads.count if self._method.compiled else 1

    def allowed(self) -> int:
        """How many workers the run may use; 0 for the calling process alone."""
        if isinstance(self._placement.workers, int):
            return self._placement.workers
        if self._address is None:
            return self.driver_threads.count
        with clock.paused():
            from distneuro.engine.backends.ray.reservations import await_cpus

            return await_cpus(self._address, self._signals)

    def default_parts(self) -> int:
        """One for each worker; where a part uses several threads, as many as fill each process."""
        allowed = self.allowed()
        if self._placement.workers == "auto" and self._address is None:
            return self._method.parts_for_cores(allowed)
        if not self._method.threaded_parts or self._placement.workers != "auto":
            return max(1, allowed)
        from distneuro.engine.backends.ray.reservations import node_sizes

        return max(1, sum(map(self._method.parts_for_cores, node_sizes())))

    def stays_in_process(self) -> bool:
        if self._placement.workers != "auto" or self._address or self._method.isolated:
            return self._placement.workers == 0
        return self._method.compiled or self.driver_threads.count == 1

    def should_stop(self) -> bool:
        return self._signals.reason is not None or clock.process.now() > self._cutoff

    def start(self, states: Sequence[State | None]) -> None:
        method, allowed = self._method, self.allowed()
        divides = method.has_tasks or (method.threaded_parts and self._placement.workers == "auto")
        self._wanted = allowed if divides else min(allowed, len(states))
        self._local = LocalBackend(method, len(states), self._placement.seed)
        if self._placement.workers == "auto" and self._address is None and not method.isolated:
            self._may_move = self._wanted > 1 and not self.stays_in_process()
        elif self._wanted:
            self._move(states)
        if not self._ray:
            self._local.load(dict(enumerate(states)))

    def do(self, work: Sequence[Any] | Tasks, deadline: float = math.inf) -> list[Any]:
        """The reports of a round. Only users' calls are abandoned at the `deadline`, a reading of the search clock."""
        began, backend = clock.now(), self._ray or self._local
        self._cutoff = clock.process.now() + deadline - began
        if isinstance(work, Tasks):
            reports = backend.run_tasks(work, deadline)
        else:
            by_part = backend.advance(dict(enumerate(list[Any](work))))
            reports = [by_part[index] for index in range(len(work))]
            if self._method.summed:
                sums.add_up(reports, self._method.summed)
        seconds = clock.now() - began
        self._spent += seconds
        self._round_seconds += 0.25 * (seconds - self._round_seconds)
        return reports

    def dump(self) -> Sequence[State | None]:
        return (self._ray or self._local).dump()

    def snapshot_is_due(self) -> bool:
        """Whether recovery from a lost actor would have too much to replay."""
        return self._ray is not None and self._ray.dump_is_due()

    def move_if_it_pays(self, seconds_left: float | None) -> None:
        """With no known end, a run is expected to last as long again as it already has."""
        if not self._may_move or self._round_seconds < SHORTEST_REMOTE_ROUND or self._spent < 0.5:
            return
        saving = (self._spent if seconds_left is None else seconds_left) * (1 - 1 / self._wanted)
        if saving >= RAY_START_SECONDS:
            self._may_move = False
            try:
                self._move(self.dump())
            except (UserError, WorkersLost) as error:
                log.warning("Staying in the calling process. %s", error)

    def end_search(self) -> None:
        """After the last round: end the tasks that ran ahead, and hand the method those reports that have come."""
        self._cutoff = -math.inf
        self._local.cancel_tasks()
        if self._ray:
            self._ray.tasks.collect_returned()

    def close(self) -> None:
        self._cutoff = -math.inf
        self._local.clear()
        if self._ray:
            self._ray.close()

    def _move(self, states: Sequence[State | None]) -> None:
        """After a signal the parts stay here, for the one round that is left."""
        with clock.paused():
            from distneuro.engine.backends.ray.actor_pool import NoFreeCpus, PoolSize
            from distneuro.engine.backends.ray.backend import RayBackend

            elastic = self._placement.workers == "auto" and self._address is not None
            size = PoolSize(self._wanted, elastic, by_node=elastic and self._method.compiled)
            empty = LocalBackend(self._method, len(states), self._placement.seed)
            try:
                self._ray = RayBackend(empty, size, self._address, self._signals, states)
                self._local.clear()
            except NoFreeCpus as error:
                log.warning("Staying in the calling process. %s", error)
            except WorkersLost:
                if not self._signals.reason:
                    raise
