"""One node of the Ray cluster inside a Slurm job. As a program it is what srun starts on all but the first."""

import os
import signal
import socket
import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager

from distneuro.engine.cpus import usable_cpus
from distneuro.engine.daemons import Daemons
from distneuro.engine.runtime import tamed_ray

SEES_HEAD_AT, JOINED = "distneuro: head at ", "distneuro: joined"


@contextmanager
def running(ip: str, head: str | None) -> Iterator[str]:
    """Start the head, or join `head`, on free ports and with the CPUs that Slurm gave. Yields the head's address."""
    daemons = Daemons()
    try:
        with tamed_ray() as ray, daemons.starting():
            parameters = ray._private.parameter.RayParams(
                node_ip_address=ip, gcs_address=head, num_cpus=usable_cpus(), num_gpus=0, temp_dir=daemons.folder
            )
            started = ray._private.node.Node(parameters, head=head is None, shutdown_at_exit=False, spawn_reaper=False)
        yield started.address
    finally:
        daemons.end()


def main() -> None:
    """The first node's address is the one that srun came from; its name may resolve to loopback."""
    signal.signal(signal.SIGTERM, lambda *_: None)  # the run needs this node for its last checkpoint
    head_ip = os.environ["SLURM_LAUNCH_NODE_IPADDR"]
    with closing(socket.socket(socket.AF_INET6 if ":" in head_ip else socket.AF_INET, socket.SOCK_DGRAM)) as route:
        route.connect((head_ip, 9))  # sends nothing
        own_ip = route.getsockname()[0]
    print(SEES_HEAD_AT + head_ip, flush=True)
    if head := sys.stdin.readline().strip():
        with running(own_ip, head):
            print(JOINED, flush=True)
            sys.stdin.read()


if __name__ == "__main__":
    main()
