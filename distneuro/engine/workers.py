"""Where a run's parts live, and when `workers=auto` moves them from the calling process to Ray."""

import logging
import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from distneuro.engine import clock
from distneuro.engine.cpus import usable_cpus
from distneuro.engine.host import Host
from distneuro.engine.method import Method
from distneuro.engine.signals import Signals
from distneuro.engine.state import State
from distneuro.settings import Settings, setting

if TYPE_CHECKING:
    from distneuro.engine.actors import Actors

log = logging.getLogger(__name__)

RAY_START_SECONDS = 4.0
SHORTEST_REMOTE_ROUND = 0.02
"""A round over Ray costs a few milliseconds, which shorter rounds do not repay."""


class WorkersLost(RuntimeError):
    """The parts' states are out of reach."""


@dataclass(frozen=True, kw_only=True)
class Placement(Settings):
    """The keys that every run takes, with the command line's defaults."""

    seed: int = setting(0, "the same seed, settings and parts give the same result", low=0)
    workers: int | str = setting(
        "auto", "0: the calling process; N: Ray actors; auto: all CPUs, when it pays", low=0, choices=["auto"]
    )
    parts: int | str = setting(
        "auto", "pieces that the search is cut into; auto: one for each worker", low=1, high=2**16, choices=["auto"]
    )
    address: str | None = setting(None, "a Ray cluster to join; else RAY_ADDRESS, else a private local runtime")


class Workers:
    """The parts, wherever they are."""

    def __init__(self, placement: Placement, signals: Signals) -> None:
        self._placement, self._signals = placement, signals
        self._address = placement.address or os.environ.get("RAY_ADDRESS") or None
        self._host: Host | Actors
        self._may_move = False
        self._spent = self._round_seconds = 0.0
        self.actors = 0

    def allowed(self) -> int:
        """How many workers the run may use; 0 for the calling process alone."""
        if isinstance(self._placement.workers, int):
            return self._placement.workers
        if self._address is None:
            return usable_cpus()
        with clock.paused():
            from distneuro.engine import runtime

            return max(1, runtime.connect(self._address))

    def start(self, method: Method, states: Sequence[State | None]) -> None:
        self._method, self._parts = method, len(states)
        self._wanted = min(self.allowed(), self._parts)
        waits = self._placement.workers == "auto" and self._address is None
        if self._wanted and not waits:
            self._move(states)
        else:
            self._may_move = self._wanted > 1
            self._host = Host(method, self._parts, self._placement.seed)
            self._host.load(dict(enumerate(states)))

    def advance(self, messages: Sequence[State]) -> list[State]:
        began = clock.now()
        reports = self._host.advance(dict(enumerate(messages)))
        seconds = clock.now() - began
        self._spent += seconds
        self._round_seconds += 0.25 * (seconds - self._round_seconds)
        return [reports[index] for index in range(self._parts)]

    def dump(self) -> list[State]:
        states = self._host.dump()
        return [states[index] for index in range(self._parts)]

    def move_if_it_pays(self, seconds_left: float | None) -> None:
        """With no known end, a run is expected to last as long again as it already has."""
        if not self._may_move or self._round_seconds < SHORTEST_REMOTE_ROUND or self._spent < 0.5:
            return
        saving = (self._spent if seconds_left is None else seconds_left) * (1 - 1 / self._wanted)
        if saving >= RAY_START_SECONDS:
            self._may_move = False
            self._move(self.dump())

    def close(self) -> None:
        if self.actors:
            self._host.close()  # type: ignore[union-attr]

    def _move(self, states: Sequence[State | None]) -> None:
        with clock.paused():
            from distneuro.engine.actors import Actors

            actors = Actors(self._method, self._placement.seed, self._wanted, self._address, self._signals, states)
        self._host, self.actors = actors, actors.count
