"""The portfolio as a method of the engine. Its parts search side by side, and pass on their best state."""

import math
from collections.abc import Sequence
from typing import Any, TypedDict

import numpy as np

from distneuro.boltzmann.graph.core import Core, Found
from distneuro.boltzmann.optimise.search import IsingMethod
from distneuro.boltzmann.optimise.temperature_range import piloted
from distneuro.boltzmann.portfolio import population, shares
from distneuro.boltzmann.portfolio.annealing import AnnealState, LaneAnnealing
from distneuro.boltzmann.portfolio.member import Ground, Member
from distneuro.boltzmann.portfolio.part import PortfolioPart, PortfolioRuns
from distneuro.boltzmann.portfolio.population import JointRun, JointRuns, NewLanes, RunPlan, Standing
from distneuro.boltzmann.portfolio.renormalising import Renormalising
from distneuro.boltzmann.portfolio.tempering import LaneLadders
from distneuro.boltzmann.portfolio.walks import ChainAnnealing, TabuSearch
from distneuro.boltzmann.result import IsingResult
from distneuro.boltzmann.settings import AnnealSettings
from distneuro.boltzmann.tuning import ANNEAL, PATIENCE, PORTFOLIO
from distneuro.engine.checkpoint import Snapshot
from distneuro.engine.method import Ask, Outcome
from distneuro.engine.stop import Budget
from distneuro.kernels.random import stream
from distneuro.tempering.annealing import Annealing, AnnealingDriver, AnnealingReport
from distneuro.tempering.search import NO_BEST, SearchMessage


class ScheduleEnds(TypedDict):
    schedule: str
    hot: float
    cold: float


class PortfolioDriver(AnnealingDriver):
    restarted_at: int
    range: ScheduleEnds
    found_by: str
    is_news: bool
    """Whether some part may lack the best state."""
    agreed: bool
    """Whether two members have reached the best energy, each on its own."""
    kept: list[np.ndarray]
    """Distinct states, the best first."""
    joint: JointRun | None
    arrivals: list[NewLanes]
    """By part, just after an exchange."""


class PortfolioMessage(SearchMessage):
    solution: np.ndarray | None
    """The state with the `best_energy`, if that is new."""
    joint: JointRun | None
    arrived: NewLanes | None


class PortfolioReport(AnnealingReport):
    range: ScheduleEnds
    found_by: str
    agreed: bool
    kept: list[np.ndarray]
    plan: RunPlan | None
    standing: Standing | None


class IsingPortfolio(
    IsingMethod[PortfolioDriver, PortfolioPart, PortfolioMessage, PortfolioReport],
    Annealing[IsingResult, PortfolioDriver, PortfolioPart, PortfolioMessage, PortfolioReport],
):
    settings: AnnealSettings

    def migrate(self, saved: Snapshot) -> Snapshot:
        """The parts begin anew, from the best state."""
        added = {"found_by": "", "is_news": True, "agreed": False, "kept": [], "joint": None, "arrivals": []}
        return saved._replace(driver=saved.driver | added, parts=[None] * len(saved.parts))

    def prepare(self) -> None:
        settings = self.settings
        # Reduction keeps only the best state of what it removes.
        reduces = False if settings.reduce is None and (settings.is_plain or settings.keep > 1) else settings.reduce
        self.core = Core(self.model, reduces)
        self.machine, self.pilot = piloted(self.core.model)
        self.limit_patience(1)
        self.ground = Ground(self.core, self.machine, self.pilot, settings)
        self.annealing = LaneAnnealing(self.ground)
        self.is_enumerated = len(self.core.model) <= PORTFOLIO.enumerated and settings.searches is None
        self.is_enumerated &= not settings.is_plain
        others = [kind(self.ground) for kind in (ChainAnnealing, Renormalising, TabuSearch, LaneLadders)]
        members: list[Member[Any]] = [self.annealing, *others]
        if settings.searches is not None and self.core.model.couplings.nnz:
            self.priors = {member.name: 1.0 for member in members if member.name in settings.searches}
        elif settings.is_plain or self.is_enumerated:
            self.priors = {self.annealing.name: 1.0}
        else:
            self.priors = {member.name: prior for member in members if (prior := member.prior())}
        self.members = {member.name: member for member in members if member.name in self.priors}

    def settled(self, driver: PortfolioDriver) -> bool:
        """Enough sweeps end the search only as a run ends, since a run that is still hot has found nothing."""
        if self.is_enumerated and self.settings.keep == 1:
            return True
        if driver["restarted_at"] >= ANNEAL.last_run_share * self.enough_sweeps:
            return True
        # Under penalties a search can freeze at once, so a long stall proves little until another search agrees.
        is_doubtful = ChainAnnealing.name in self.members and not driver["agreed"]
        sharers = min(self.parts_at_work(driver, self.machine.most_sweeps()), PATIENCE.sharing_parts)
        is_cheap = sharers * driver["sweeps"] < self.ground.sweeps_in(PATIENCE.cheap_nanoseconds)
        patience = max(self.least_patience, self.patience // sharers, driver["improved_at"])
        return driver["sweeps"] - driver["improved_at"] >= patience and not (is_doubtful and is_cheap)

    def start_driver(self, parts: int, seed: int) -> PortfolioDriver:
        driver: PortfolioDriver = {
            **self.annealing_driver(parts),
            "restarted_at": 0,
            "range": self._ends(None),
            "found_by": "",
            "is_news": True,
            "agreed": False,
            "kept": [],
            "joint": None,
            "arrivals": [],
        }
        if self.is_enumerated:
            driver["solution"], driver["found_by"] = self.core.state(self.core.enumerated()), "enumeration"
        elif self.warm_start is not None:
            driver["solution"], driver["found_by"] = self.warm_start, "warm_start"
        if driver["solution"] is not None:
            driver["best_energy"] = self.model.energy(driver["solution"])
        return driver

    def start_part(self, index: int, parts: int, seed: int) -> PortfolioPart:
        return {
            "rng": stream(seed, index),
            "stagger": index / parts,
            "shortest_plan": JointRuns(self.machine, parts).shortest_plan,
            "members": {},
            "curves": {name: shares.new_curve() for name in self.members},
            "running": "",
            "debt": 0.0,
            "best_energy": math.inf,
            "best_spins": None,
            "holder": "",
            "warm": False,
        }

    def plan(self, driver: PortfolioDriver, budget: Budget) -> list[PortfolioMessage]:
        joint, most = driver["joint"], self.machine.most_sweeps()
        message: PortfolioMessage = {
            **self.search_message(driver, budget, most),
            "solution": driver["solution"] if driver["is_news"] and not joint else None,
            "joint": joint,
            "arrived": None,
        }
        if not self.settings.is_plain:  # rounds of a few cheap sweeps would be all overhead
            skipped = int(
                min(ANNEAL.first_sweeps, self.ground.sweeps_in(PORTFOLIO.first_round_nanoseconds))
            ).bit_length()
            message["sweeps"] = budget.length(driver["rounds"] + skipped, most)
        parts = driver["parts"] if joint else self.parts_at_work(driver, most)
        return [{**message, "arrived": arrived} for arrived in driver["arrivals"]] or [message] * parts

    def advance(self, part: PortfolioPart, message: PortfolioMessage) -> PortfolioReport:
        core, flips = self.core, self.machine.lanes * max(1, len(self.core.model))
        runs = PortfolioRuns(self.ground, self.members, self.priors, part, message["target"])
        if message["solution"] is not None and message["best_energy"] < part["best_energy"] - runs.tolerance:
            spins = core.spins(message["solution"])
            part["warm"] |= not part["members"]
            news = Found(core.model.energy(core.model.values_of(spins[:-1])), spins)
            runs.offer(news, "", merges=message["sweeps"] >= min(ANNEAL.first_sweeps, self.machine.most_sweeps()))
        sweeps, standing = min(message["sweeps"], max(1, message["evaluations"] // flips)), None
        if message["joint"]:
            standing = runs.run_jointly(message["joint"], message["arrived"], sweeps)
        else:
            runs.run(sweeps)
        annealing = part["members"].get(self.annealing.name)
        leaders = shares.leaders(part["curves"], runs.tolerance)
        agreed = (
            len(leaders) > 1 and shares.lowest(part["curves"][leaders[0]]) <= message["best_energy"] + runs.tolerance
        )
        report: PortfolioReport = {
            **NO_BEST,
            "sweeps": runs.sweeps,
            "evaluations": runs.sweeps * flips,
            "restarts": runs.restarts,
            "temperature": annealing["temperature"] if annealing else 0.0,
            "range": self._ends(annealing),
            "found_by": part["holder"],
            "agreed": bool(agreed),
            "kept": self._best_distinct([core.state(spins) for spins in runs.last_spins]),
            "plan": runs.plan(),
            "standing": standing,
        }
        if (best := runs.best) and best.energy < message["best_energy"] - runs.tolerance:
            report["solution"] = core.state(best.spins)
            is_exact = self.machine.is_exact and core.model is self.model
            report["best_energy"] = best.energy if is_exact else self.model.energy(report["solution"])
        return report

    def absorb(self, driver: PortfolioDriver, reports: Sequence[PortfolioReport]) -> Outcome:
        best = min(reports, key=lambda report: report["best_energy"])
        improved = best["best_energy"] < driver["best_energy"]
        is_untold = driver["is_news"] and driver["joint"] is not None
        driver["range"], driver["is_news"] = reports[0]["range"], is_untold or (improved and driver["parts"] > 1)
        self._keep_in_step(driver, reports)
        driver["agreed"] = any(report["agreed"] for report in reports)
        if improved:
            driver["found_by"] = best["found_by"] or driver["found_by"]
        if any(report["restarts"] for report in reports):
            driver["restarted_at"] = driver["sweeps"] + max(report["sweeps"] for report in reports)
        if new := [state for report in reports for state in report["kept"]]:
            driver["kept"] = self._best_distinct(driver["kept"] + new)
        return super().absorb(driver, reports)

    def finish(self, driver: PortfolioDriver, ask: Ask) -> IsingResult:
        searched = {"found_by": driver["found_by"], "searched_variables": len(self.core.model)}
        result = self.result(driver["solution"], {**driver["range"], "restarts": driver["restarts"], **searched})
        result.others = self._best_distinct([result.state, *driver["kept"]])[1:] if driver["kept"] else []
        return result

    def _keep_in_step(self, driver: PortfolioDriver, reports: Sequence[PortfolioReport]) -> None:
        """Call a joint run, or make its next exchange. After the last, each part ends the run by itself."""
        joint, driver["arrivals"] = driver["joint"], []
        if joint is None:
            driver["joint"] = JointRuns(self.machine, driver["parts"]).called([report["plan"] for report in reports])
            return
        joint["is_new"], standings = False, [report["standing"] for report in reports if report["standing"]]
        if joint["until"] == joint["sweeps"] and len(standings) == len(reports):
            driver["joint"] = None
        elif len(standings) == len(reports):
            driver["arrivals"] = population.exchange(standings, joint)
            joint["until"] = min(joint["until"] + joint["interval"], joint["sweeps"])

    def _ends(self, state: AnnealState | None) -> ScheduleEnds:
        schedule = None if state is None else self.annealing.schedule(state)
        ends = schedule or self.annealing
        return {"schedule": schedule.shape if schedule else "", "hot": ends.hot, "cold": ends.cold}

    def _best_distinct(self, states: list[np.ndarray]) -> list[np.ndarray]:
        """As many as the settings keep. Without fields, a state and its mirror image are one."""
        if not states:
            return []
        is_symmetric, distinct = not self.machine.form.fields.any(), dict[bytes, np.ndarray]()
        for state in states:
            distinct.setdefault((state == state[:1] if is_symmetric else state).tobytes(), state)
        found = list(distinct.values())
        return [found[index] for index in np.argsort(self.model.energy(found), kind="stable")[: self.settings.keep]]
