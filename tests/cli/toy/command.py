import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from distneuro.engine.method import Method, Outcome
from distneuro.engine.result import Result
from distneuro.engine.state import digest
from distneuro.errors import InputError


@dataclass(kw_only=True, repr=False, eq=False)
class Drawn(Result):
    def save(self, folder):
        (folder / "best.txt").write_text(repr(self.objective))

    def save_plots(self, folder):
        """Drawing would take most of each test's time."""
        (folder / "drawn.png").write_bytes(b"picture")


class Draws(Method):
    task = "toy"

    def __init__(self, keys, settings, scale=1.0):
        self.keys, self.settings, self.scale, self.maximise = keys, settings, scale, keys.maximise
        self.input_name, self.home = Path(keys.input or "unit").stem, Path.cwd()

    def fingerprint(self):
        return digest(self.scale)

    def start_driver(self, parts, seed):
        return {"parts": parts, "seed": seed, "round": 0, "best": self.scale}

    def start_part(self, index, parts, seed):
        return {"stream": [seed, index], "count": 0}

    def plan(self, driver, budget):
        driver["round"] += 1
        if driver["seed"] == self.keys.fail_seed and driver["round"] == 2 and (self.home / "faulty").exists():
            raise ZeroDivisionError("a fault")
        while driver["round"] == self.keys.pause_at and (self.home / "paused").exists():
            (self.home / f"waiting{driver['seed']}").touch()
            time.sleep(0.02)
        time.sleep(self.keys.delay)
        return [{}] * driver["parts"]

    def advance(self, part, message):
        part["count"] += 1
        return {"low": np.random.default_rng([*part["stream"], part["count"]]).random(self.settings.draws).min()}

    def absorb(self, driver, reports):
        driver["best"] = min(driver["best"], *(float(self.scale * report["low"]) for report in reports))
        evaluations, metrics = self.settings.draws * len(reports), {"swap rate [%]": reports[0]["low"]}
        return Outcome(self._objective(driver), 1, evaluations, metrics=metrics, settled=driver["round"] >= 5)

    def finish(self, driver, ask):
        return Drawn(objective=self._objective(driver), details={"rates": [0.5, 0.25], "none": float("nan")})

    def _objective(self, driver):
        return -driver["best"] if self.maximise else driver["best"]


def prepare(keys, settings):
    try:
        return Draws(keys, settings, float(Path(keys.input).read_text()) if keys.input else 1.0)
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot read {keys.input}.") from error
