"""Replicas of a network at different temperatures."""

import math
from collections.abc import Sequence

import numpy as np

from distneuro.engine.checkpoint import Snapshot
from distneuro.engine.method import Ask, Outcome
from distneuro.engine.stop import Budget
from distneuro.tempering import ladder
from distneuro.tempering.block import Block
from distneuro.tempering.diagnostics import ladder_details
from distneuro.tempering.ladder_search import Tempering
from distneuro.tempering.replica_exchange import LadderDriver, LadderMessage, LadderPart, LadderReport
from distneuro.tsp.networks import trajectory
from distneuro.tsp.networks.ends import moved_ends
from distneuro.tsp.networks.models.network import Exchangeable, NeuronStates
from distneuro.tsp.networks.models.stepping import TourTracker, tracker_arrays
from distneuro.tsp.networks.result import TourNetworkResult
from distneuro.tsp.networks.search import TUNING, NetworkMethod, ValidTours, adapted, count_states, tour_report
from distneuro.tsp.networks.settings import CoolingOrExchangeSettings
from distneuro.tsp.networks.trajectory import Trajectory


class ExchangeDriver(LadderDriver, ValidTours):
    film: Trajectory
    """Every rung's energy at the end of a round, and the coldest rung's neurons."""
    stiffness: float
    judged: list[int]
    """The sweeps, states and valid states when the penalties were last judged."""
    tours: list[np.ndarray]
    """For replicas to start on in the next round: all of a new ladder's, else the hotter half."""


class ExchangeMessage(LadderMessage):
    stiffness: float
    send_grid: bool
    tours: np.ndarray | None
    """By rung."""


class ExchangeReport(LadderReport, ValidTours):
    slots: np.ndarray
    """Each one's temperature and energy."""
    grid: np.ndarray | None
    """Of the coldest rung, if it was asked for and the part has it."""


class Exchange(
    NetworkMethod[ExchangeDriver, LadderPart, ExchangeMessage, ExchangeReport],
    Tempering[TourNetworkResult, ExchangeDriver, LadderPart, ExchangeMessage, ExchangeReport],
):
    settings: CoolingOrExchangeSettings
    network: Exchangeable

    def migrate(self, saved: Snapshot) -> Snapshot:
        saved = super().migrate(saved)
        saved.driver.setdefault("tours", [])
        if not self.has_new_machine():
            return saved
        saved.driver["tours"] += [saved.driver["solution"]] * (saved.driver["solution"] is not None)
        return saved._replace(parts=[None] * len(saved.parts))

    def prepare(self) -> None:
        super().prepare()
        self.most_rungs = self.network.most_rungs
        self.adapts = self.network.adapts and self.settings.temperatures is None
        affordable = TUNING.patience_nanoseconds / (self.network.nanoseconds * self.most_rungs)
        self.patience = max(100, min(self.network.most_steps // 2, math.ceil(affordable)))
        if self.network.ends_move:  # a step of shifts does much, so few cities need few
            self.patience = min(self.patience, max(20, self.network.size**2 // 3))

    def temperature_range(self, seed: int) -> tuple[float, float]:
        return self.network.hot, self.network.cold

    def tuned_betas(self, driver: ExchangeDriver, betas: np.ndarray, rates: np.ndarray) -> np.ndarray:
        if self.network.ends_move and driver["solution"] is not None:
            hot, cold = moved_ends(self.network, betas, rates, driver["best_energy"])
            hot, cold = self.settings.hot or hot, self.settings.cold or cold
            if hot > 2 * cold and not (self.settings.hot and self.settings.cold):
                betas, rates = ladder.with_ends(betas, rates, hot, cold)
        return super().tuned_betas(driver, betas, rates)

    def divides(self, slots: float) -> bool:
        return slots * self.network.nanoseconds * TUNING.most_divided_sweeps >= TUNING.divided_nanoseconds

    def divided_sweeps(self, slots: float) -> int:
        sweeps = math.ceil(TUNING.divided_nanoseconds / (slots * self.network.nanoseconds))
        return min(sweeps, TUNING.most_divided_sweeps)

    def start_driver(self, parts: int, seed: int) -> ExchangeDriver:
        return {
            **self.ladder_driver(parts, seed),
            "states": 0,
            "valid_states": 0,
            "film": trajectory.new_trajectory(self.settings.frames, 1, self.network.size**2),
            "stiffness": 1.0,
            "judged": [0, 0, 0],
            "tours": [],
        }

    def start_part(self, index: int, parts: int, seed: int) -> LadderPart:
        return self.ladder_part(index, seed)

    def start_replicas(self, part: LadderPart, block: Block) -> NeuronStates:
        return self.network.start(part["rng"], len(block.energies))

    def plan(self, driver: ExchangeDriver, budget: Budget) -> list[ExchangeMessage]:
        steps = max(1, budget.evaluations // (len(driver["betas"]) * driver["groups"] * self.network.updates))
        if self.adapts:
            steps = min(steps, self._until_judged(driver))
        messages = self.ladder_messages(driver, budget._replace(steps=min(budget.steps, steps)))
        send_grid = driver["rounds"] % driver["film"]["frame_stride"] == 0
        return [
            {**message, "stiffness": driver["stiffness"], "send_grid": send_grid, "tours": tours}
            for message, tours in zip(messages, self._starts(driver), strict=False)
        ]

    def advance(self, part: LadderPart, message: ExchangeMessage) -> ExchangeReport:
        begun, block, network = part["block"] is not None, self.open_block(part, message), self.network
        if message["tours"] is not None:
            rungs = np.searchsorted(message["betas"], block.slot_betas)
            slots = np.flatnonzero(rungs < len(message["betas"]) // (2 if begun else 1))
            for name, array in network.start_on(message["tours"][rungs[slots]]).items():
                part["replicas"][name][slots] = array
        states, tracker = part["replicas"], TourTracker(network.distances.matrix, **tracker_arrays(network.size))
        if self.adapts and (states["pull"] != 1 / message["stiffness"]).any():
            network.stiffen(states, message["stiffness"])
        steps = network.exchange()(network.net(states), tracker, block, message["sweeps"], float(message["target"]))
        coldest = int(block.slot_betas.argmax())
        pictured = message["send_grid"] and block.slot_betas[coldest] == message["betas"][-1]
        return {
            **tour_report(self.instance, tracker, message["best_energy"]),
            "sweeps": steps // len(block.energies),
            "evaluations": steps * network.updates,
            "block": self.block_report(part, block, message),
            "slots": np.column_stack([1 / block.slot_betas, block.energies / network.energy_scale]),
            "grid": trajectory.grid_of(network.outputs(states, coldest)) if pictured else None,
        }

    def absorb(self, driver: ExchangeDriver, reports: Sequence[ExchangeReport]) -> Outcome:
        tick, driver["tours"] = driver["rounds"], []
        outcome = super().absorb(driver, reports)
        slots = np.concatenate([report["slots"] for report in reports])
        rungs = slots[np.unique(-slots[:, 0], return_index=True)[1]]
        trajectory.add_rows(
            driver["film"], np.column_stack([np.tile([tick, driver["sweeps"]], (len(rungs), 1)), rungs])
        )
        if grids := [report["grid"] for report in reports if report["grid"] is not None]:
            trajectory.add_frame(driver["film"], {"tick": tick, "step": driver["sweeps"], "grid": grids[0]})
        metrics = {**outcome.metrics, "valid_share": count_states(driver, reports)}
        if self.adapts:
            metrics["stiffness"] = driver["stiffness"]
            if self._until_judged(driver) <= 0:
                now = [driver["sweeps"], driver["states"], driver["valid_states"]]
                _, states, valid = np.subtract(now, driver["judged"])
                driver["judged"] = now
                enough, too_little, _ = self.network.validity
                driver["stiffness"] = adapted(
                    driver["stiffness"], valid >= enough * states, valid >= too_little * states
                )
        return outcome._replace(metrics=metrics)

    def finish(self, driver: ExchangeDriver, ask: Ask) -> TourNetworkResult:
        return self.result(driver, driver["film"], {"schedule": "exchange", **ladder_details(driver)})

    def _starts(self, driver: ExchangeDriver) -> list[np.ndarray | None]:
        """The tours are dealt out among the ladders, and the shortest go to the coldest rungs that take any."""
        if not driver["tours"]:
            return [None] * driver["parts"]
        tours, rungs = np.array(sorted(driver["tours"], key=self.instance.length)), len(driver["betas"])
        hands, taken = min(len(tours), self.groups_at_work(driver)), max(1, rungs // 2) if driver["rounds"] else rungs
        dealt = [tours[index % hands :: hands] for index in range(driver["parts"])]
        return [hand[(taken - 1 - np.arange(rungs)) % taken * len(hand) // taken] for hand in dealt]

    def _until_judged(self, driver: ExchangeDriver) -> int:
        """The penalties are judged by the valid share since last time, and ever more rarely."""
        last = driver["judged"][0]
        return last + max(self.network.validity.steps, last // 10) - driver["sweeps"]
