"""A cluster's CPUs, taken node by node as placement groups. These end with the driver."""

import logging
import time
from typing import Any, NamedTuple

from distneuro.engine.backends.ray import connect
from distneuro.engine.signals import Signals

log = logging.getLogger(__name__)

_RETURN_SECONDS = 3.0
"""How long CPUs that were just released, such as a `Demand`'s, may take to count as free again."""
_BUSY_NODE_SECONDS = 15.0
"""How long to wait for a node that Ray has chosen, and that is too busy to answer."""
_RETRY_SECONDS = 0.1
_POLL_SECONDS = 0.005


class Reservation(NamedTuple):
    group: Any
    cpus: int

    @classmethod
    def request(cls, cpus: int) -> "Reservation":
        from ray.util import placement_group

        return cls(placement_group([{"CPU": cpus}]), cpus)

    def await_grant(self) -> bool:
        from ray.util import placement_group_table

        deadline = time.monotonic() + _BUSY_NODE_SECONDS
        while (status := placement_group_table(self.group))["state"] != "CREATED":
            if status["stats"]["scheduling_state"] in ("NO_RESOURCES", "INFEASIBLE") or time.monotonic() > deadline:
                return False
            time.sleep(_POLL_SECONDS)
        return True

    def release(self) -> None:
        from ray.util import remove_placement_group

        remove_placement_group(self.group)


class Demand:
    """A request for one more CPU. While it is pending, Ray's autoscaler adds a node."""

    def __init__(self) -> None:
        self._reservation = Reservation.request(1)
        self._granted = self._reservation.group.ready()

    def is_met(self, timeout: float = 0.0) -> bool:
        import ray

        return bool(ray.wait([self._granted], timeout=timeout)[0])

    def withdraw(self) -> None:
        self._reservation.release()


def node_sizes() -> list[int]:
    """The CPUs of each live node that has any."""
    import ray

    return [cpus for node in ray.nodes() if node["Alive"] and (cpus := int(node["Resources"].get("CPU", 0)))]


def reserve(cpus: int) -> list[Reservation]:
    """Up to `cpus` that are free now, in as few pieces as the nodes allow: whole nodes, or halves of busy ones.

    A refused request is made anew, as Ray tries a new one at once and a pending one only about once a second.
    """
    sizes, deadline = node_sizes(), time.monotonic() + _RETURN_SECONDS
    size, granted = max(sizes, default=0), []
    while size := min(size, cpus):
        reservation = Reservation.request(size)
        if reservation.await_grant():
            granted.append(reservation)
            cpus -= size
            continue
        reservation.release()
        if time.monotonic() < deadline and len(granted) < sum(each >= size for each in sizes):
            time.sleep(_RETRY_SECONDS)
        else:
            size = max([size // 2, *(each for each in sizes if each < size)])
    return granted


def await_cpus(address: str, signals: Signals) -> int:
    """The cluster's CPUs. One that has none yet is asked for a node first, so that `parts=auto` suits its nodes."""
    if cpus := connect.connect(address):
        return cpus
    demand, began, next_notice = Demand(), time.monotonic(), 5.0
    try:
        while not signals.reason and not (demand.is_met(0.25) and connect.cpus()):
            if (waited := time.monotonic() - began) > next_notice:
                next_notice = waited + min(2 * waited, 300)
                log.warning("Waiting %.0f s for a worker: Ray has 0 CPUs, and its autoscaler is asked.", waited)
    finally:
        demand.withdraw()
    return max(1, connect.cpus())
