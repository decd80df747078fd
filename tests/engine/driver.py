"""A program that runs on two actors until its input closes or a signal comes: `driver.py CHECKPOINT [import-ray]`."""

import logging
import select
import sys
import time
import warnings
from pathlib import Path

from distneuro.engine.loop import run
from distneuro.engine.observer import Observer
from distneuro.engine.signals import Terminated
from distneuro.engine.stop import Stop
from tests.engine.walk import Walk
from tests.promises import Checkpoint


class Announce(Observer):
    def on_round(self, run):
        if run.progress.rounds == 3:
            print("Searching.", file=sys.stderr, flush=True)
        if select.select([sys.stdin], [], [], 0)[0]:
            run.stop = Stop(rounds=1)


if __name__ == "__main__":
    if "import-ray" in sys.argv:
        import ray  # noqa: F401
    logging.basicConfig(level=logging.INFO, format="%(message)s")
    warnings.simplefilter("ignore")
    observers = [Checkpoint(Path(sys.argv[1])), Announce()]
    try:
        result = run(
            Walk(each_round=lambda _: time.sleep(0.05)), workers=2, stop=Stop(rounds=9999), observers=observers
        )
    except Terminated as terminated:
        result = terminated.result
    print(result.stopped_by, result.rounds, result.objective)
