"""Parts hosted on Ray actors."""

import logging
import time
from collections.abc import Mapping, Sequence
from typing import Any

from distneuro.engine import clock, runtime
from distneuro.engine.host import Host
from distneuro.engine.method import Method
from distneuro.engine.signals import Signals
from distneuro.engine.state import State, copied
from distneuro.engine.workers import WorkersLost
from distneuro.errors import UserError

log = logging.getLogger(__name__)


class RemoteHost(Host):
    def call(self, name: str, *arguments: Any) -> tuple[Any, float, float]:
        """A method's answer, with the seconds that it took on the wall and on the search clock."""
        wall, search = time.perf_counter(), clock.now()
        answer = getattr(self, name)(*arguments)
        return answer, time.perf_counter() - wall, clock.now() - search


class Actors:
    """The calls of a `Host`, spread over min(wanted, CPUs) actors."""

    def __init__(
        self,
        method: Method,
        seed: int,
        wanted: int,
        address: str | None,
        signals: Signals,
        states: Sequence[State | None],
    ) -> None:
        self.count = max(1, min(wanted, runtime.connect(address)))
        if self.count < wanted:
            log.info("Using %d actors, one for each CPU, instead of %d.", self.count, wanted)
        import ray

        self._ray, self._signals = ray, signals
        actor_class, shared_method = ray.remote(num_cpus=1, max_restarts=0)(RemoteHost), ray.put(method)
        self._actors = [actor_class.remote(shared_method, len(states), seed) for _ in range(self.count)]
        self._deal("load", dict(enumerate(states)))

    def advance(self, messages: Mapping[int, State]) -> dict[int, State]:
        return self._deal("advance", messages)

    def dump(self) -> dict[int, State]:
        return self._gather([actor.call.remote("dump") for actor in self._actors])

    def close(self) -> None:
        for actor in self._actors:
            self._ray.kill(actor)

    def _deal(self, name: str, by_part: Mapping[int, State | None]) -> dict[int, State]:
        hands: list[dict[int, State | None]] = [{} for _ in self._actors]
        for index, item in by_part.items():
            hands[index % self.count][index] = item
        return self._gather([actor.call.remote(name, hand) for actor, hand in zip(self._actors, hands, strict=True)])

    def _gather(self, calls: list[Any]) -> dict[int, State]:
        try:
            answers, walls, searches = zip(*self._ray.get(calls), strict=True)
        except self._ray.exceptions.RayActorError as error:
            raise WorkersLost(f"A worker was lost: {error}") from error
        except self._ray.exceptions.RayTaskError as error:
            if isinstance(error.cause, UserError):
                raise error.cause from None
            raise
        clock.discount(max(walls) - max(searches))
        return {index: copied(item) for answer in answers for index, item in (answer or {}).items()}
