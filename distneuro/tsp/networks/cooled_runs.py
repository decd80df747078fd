"""A part's cooled runs of a network. A run ends when its state is still, or soon after the cold end."""

import math
from typing import TypedDict, cast, final

import numpy as np

from distneuro.engine.state import State
from distneuro.engine.stop import UNLIMITED
from distneuro.tempering.annealing import RestartLoop
from distneuro.tempering.schedules import Schedule, piecewise, with_geometric_quench
from distneuro.tempering.search import NO_BEST, SearchPart
from distneuro.tempering.settings import chosen_ends
from distneuro.tsp.instance import Instance
from distneuro.tsp.networks import trajectory
from distneuro.tsp.networks.models.network import NeuronStates, TourNetwork
from distneuro.tsp.networks.models.stepping import BEST, CALM, CYCLING, LATEST, MOTION, TourTracker, tracker_arrays
from distneuro.tsp.networks.search import TUNING, ValidTours, adapted, count_states, tour_report
from distneuro.tsp.networks.settings import CoolingOrExchangeSettings, NetworkSettings
from distneuro.tsp.networks.trajectory import Frame, Trajectory

_COLDEST = 1e-9
"""As a share of the hot end."""


@final
class Replay(TypedDict):
    """What it takes to make a run again, for its pictures: its part as it began, and its steps."""

    rng: np.ndarray
    runs: int
    stiffness: float
    steps: int


class CooledRun(TypedDict):
    states: NeuronStates
    watch: dict[str, np.ndarray]
    """The arrays of its `TourTracker`."""
    step: int
    limit: int
    film: Trajectory | Replay


class BestRun(TypedDict):
    best: float
    film: Trajectory | Replay | None
    """The shortest length, and the trajectory of the run that found it."""


class CoolingPart(SearchPart, BestRun):
    """Its best is of the runs that have ended."""

    run: CooledRun | None
    runs: int
    left: float
    stiffness: float


def cooling_part(rng: np.ndarray, runs: float) -> CoolingPart:
    return {"rng": rng, "left": runs, "runs": 0, "stiffness": 1.0, "run": None, "best": math.inf, "film": None}


def without_run(part: State) -> State:
    """A stored `CoolingPart`, for another network to go on with. The run under way counts as ended."""
    run, best = part["run"], {}
    if run is not None and (length := float(run["watch"]["lengths"][BEST])) < part["best"]:
        best = {"best": length, "film": run["film"]}
    return {**part, **best, "run": None, "stiffness": 1.0}


def _nearest_tour(outputs: np.ndarray) -> np.ndarray:
    """The cities in the order of their strongest positions. It is a state to start from, and never a result."""
    return np.argsort(outputs.argmax(axis=0), kind="stable").astype(np.int32)


class CooledRuns(RestartLoop):
    films_all = False

    def __init__(
        self,
        instance: Instance,
        settings: NetworkSettings,
        network: TourNetwork,
        part: CoolingPart,
        best_length: float = math.inf,
        target: float = -math.inf,
    ) -> None:
        self._instance, self._settings, self._network, self._part = instance, settings, network, part
        self._best_length, self._target = best_length, float(target)
        self._still = settings.still or network.still_steps
        self.found: ValidTours = {**NO_BEST, "states": 0, "valid_states": 0}
        self.temperature = math.nan
        self.ends: list[tuple[float, int, bool]] = []
        """By run: its last state's length (inf for no tour), the step of its last change, and whether it cycled."""
        self.tours: list[np.ndarray] = []
        """The best of each run that had one."""
        self.outlines: list[np.ndarray] | None = None
        """If it is made a list: for each run its best tour, or else a tour near its last state."""

    def begin(self) -> bool:
        part = self._part
        if not part["left"] or self._best_length <= self._target:
            return False
        self._schedule, limit = self._plan(part["runs"])
        self._run = part["run"] = part["run"] or self._new_run(limit)
        self._tracker = TourTracker(self._network.distances.matrix, **self._run["watch"])
        return True

    def cool(self, sweeps: int) -> tuple[int, bool]:
        """Up to the next frame at most."""
        run, network, schedule = self._run, self._network, self._schedule
        first, sweeps = run["step"], min(sweeps, run["limit"] - run["step"])
        film = None if "rng" in run["film"] else run["film"]
        if film:
            if first % film["frame_stride"] == 0:
                trajectory.add_frame(film, self._frame(run))
            sweeps = min(sweeps, film["frame_stride"] - first % film["frame_stride"])
        ticks, steps, temperatures, energies = rows = np.empty((4, sweeps))
        temperatures[:] = np.maximum(schedule.temperatures(first, sweeps), _COLDEST * schedule.hot)
        net = network.net(run["states"])
        made = network.cool()(net, self._tracker, self._part["rng"], rows[2:], self._still, self._target)
        if film:
            ticks[:] = steps[:] = np.arange(first + 1, first + sweeps + 1)
            energies[:made] /= network.energy_scale
            trajectory.add_rows(film, rows.T[:made])
        run["step"], self.temperature = first + made, float(temperatures[made - 1])
        seen = tour_report(self._instance, self._tracker, self._best_length)
        count_states(self.found, [seen])
        if seen["solution"] is not None:
            self._best_length = self.found["best_energy"] = seen["best_energy"]
            self.found["solution"] = seen["solution"]
        return made, self._tracker.counts[CALM] >= self._still or run["step"] >= run["limit"]

    def end(self) -> bool:
        part, (_, tour, lengths, counts, _) = self._part, self._tracker
        cycled = counts[CALM] >= self._still and counts[MOTION] == CYCLING
        self.ends.append((lengths[LATEST], self._run["step"] - counts[CALM], cycled))
        if lengths[BEST] < math.inf:
            self.tours.append(tour)
        if self.outlines is not None:
            found = lengths[BEST] < math.inf
            self.outlines.append(tour if found else _nearest_tour(self._network.outputs(self._run["states"], 0)))
        best = self.best_run()
        part["best"], part["film"] = best["best"], best["film"]
        part["run"], part["runs"], part["left"] = None, part["runs"] + 1, part["left"] - 1
        if self._network.adapts:
            part["stiffness"] = adapted(part["stiffness"], lengths[LATEST] < math.inf, part["best"] < math.inf)
        return True

    def best_run(self) -> BestRun:
        """Of those that have ended and the one under way."""
        part, run = self._part, self._part["run"]
        if run is None or (length := float(run["watch"]["lengths"][BEST])) >= part["best"]:
            return {"best": part["best"], "film": part["film"]}
        if "rng" in run["film"]:
            return {"best": length, "film": {**run["film"], "steps": run["step"]}}
        return {"best": length, "film": trajectory.closed(run["film"], self._frame(run))}

    def _new_run(self, limit: int) -> CooledRun:
        part, network = self._part, self._network
        film: Trajectory | Replay
        if self.films_all or limit * network.nanoseconds >= TUNING.filmed_nanoseconds:
            film = trajectory.new_trajectory(self._settings.frames, min(limit, self._schedule.steps), network.size**2)
        else:
            film = Replay(rng=part["rng"].copy(), runs=part["runs"], stiffness=part["stiffness"], steps=0)
        states = network.start(part["rng"], 1, part["stiffness"])
        return {"states": states, "watch": tracker_arrays(network.size), "step": 0, "limit": limit, "film": film}

    def _plan(self, run: int) -> tuple[Schedule, int]:
        """The schedule of the part's run of this number, and its most steps."""
        network, settings = self._network, self._settings
        hot, cold = network.hot, network.cold
        if isinstance(settings, CoolingOrExchangeSettings):
            hot, cold = chosen_ends(settings.hot, settings.cold, hot, cold)
        if settings.piecewise:
            schedule = piecewise(hot, cold, *settings.piecewise)
            return schedule, settings.steps or min(10 * (schedule.steps + self._still), UNLIMITED)
        # Long runs find better tours and short ones more various tours, so runs grow and then start short again.
        lengths = round(2 * math.log2(network.most_steps / network.first_steps)) + 1
        steps = settings.steps or round(network.first_steps * 2 ** (run % lengths / 2))
        return with_geometric_quench(hot, cold, steps, self._still), steps + 2 * self._still

    def _frame(self, run: CooledRun) -> Frame:
        grid = trajectory.grid_of(self._network.outputs(run["states"], 0))
        return {"tick": run["step"], "step": run["step"], "grid": grid}


def replayed(instance: Instance, settings: NetworkSettings, network: TourNetwork, replay: Replay) -> Trajectory:
    part = cooling_part(replay["rng"].copy(), 1)
    part["runs"], part["stiffness"] = replay["runs"], replay["stiffness"]
    runs = CooledRuns(instance, settings, network, part)
    runs.films_all = True
    runs.run(replay["steps"])
    return cast(Trajectory, runs.best_run()["film"])
