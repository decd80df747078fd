"""A particle on ten sites, whose Boltzmann law is known exactly."""

import numpy as np
import pytest
from matplotlib.figure import Figure

from distneuro.engine.loop import run
from distneuro.engine.stop import UNLIMITED, Stop
from distneuro.errors import SettingError
from distneuro.kernels.random import below, exponential
from distneuro.tempering.block import run_block
from distneuro.tempering.diagnostics import ladder_details
from distneuro.tempering.ladder import cumulative_barrier, respaced
from distneuro.tempering.ladder_search import Tempering
from distneuro.tempering.result import LadderResult
from distneuro.tempering.settings import LadderSettings
from tests.promises import assert_workers_and_resume_change_nothing

# Two wells, parted by walls that the cold rungs cannot climb: only swaps give them the right weights.
LEVELS = np.array([0.0, 0.6, 3.0, 4.0, 1.0, 0.3, 0.8, 3.5, 4.0, 1.5])


def sweep(data, block):
    sites, visits, betas = data
    for slot, beta in enumerate(block.slot_betas):
        site = (sites[slot] + 2 * below(block.rng, 2) - 1) % len(LEVELS)
        if beta * (LEVELS[site] - block.energies[slot]) <= exponential(block.rng):
            sites[slot], block.energies[slot] = site, LEVELS[site]
        visits[np.searchsorted(betas, beta), sites[slot]] += 1
    return 1, block.energies.min()


class Particle(Tempering):
    task, first_rungs = "particle", 12

    def __init__(self, divided=False, **settings):
        self.settings, self.divided = LadderSettings(**settings), divided

    def divides(self, slots):
        return self.divided

    def fingerprint(self):
        return ""

    def temperature_range(self, seed):
        return 4.0, 0.25

    def most_sweeps(self, slots):
        return 4

    def start_replicas(self, part, block):
        return {"sites": np.zeros(len(block.energies), np.int64)}

    def start_driver(self, parts, seed):
        return self.ladder_driver(parts, seed)

    def start_part(self, index, parts, seed):
        return self.ladder_part(index, seed)

    def plan(self, driver, budget):
        return self.ladder_messages(driver, budget)

    def advance(self, part, message):
        block = self.open_block(part, message)
        visits = np.zeros((len(message["betas"]), len(LEVELS)))
        data = part["replicas"]["sites"], visits, message["betas"]
        work = run_block(sweep, data, block, message["sweeps"], UNLIMITED, message["target"])
        assert np.array_equal(LEVELS[data[0]], block.energies)
        report = {"sweeps": work, "evaluations": work, "best_energy": block.energies.min(), "solution": 0}
        return {**report, "block": self.block_report(part, block, message), "visits": visits}

    def absorb(self, driver, reports):
        if self.settings.temperatures:
            driver.setdefault("visits", []).append(sum(report["visits"] for report in reports))
        return super().absorb(driver, reports)

    def finish(self, driver, ask):
        return LadderResult(
            objective=driver["best_energy"], details=ladder_details(driver) | {"visits": driver.get("visits")}
        )


@pytest.mark.parametrize(("parts", "rounds"), [(1, 3000), (2, 12_000)])
def test_every_rung_follows_the_boltzmann_law(parts, rounds):
    temperatures = np.array([4.0, 1.5, 0.6, 0.3])
    result = run(Particle(True, temperatures=temperatures), parts=parts, stop=Stop(rounds=rounds))
    batches = np.array(result.details["visits"]).reshape(40, -1, 4, len(LEVELS)).sum(axis=1)[1:]
    shares = batches / batches.sum(axis=2, keepdims=True)
    exact = np.exp(-LEVELS / temperatures[:, None])
    exact /= exact.sum(axis=1, keepdims=True)
    # Five standard errors of the batch means; the floor covers sites too rare to have been seen.
    tolerance = 5 * shares.std(axis=0, ddof=1) / np.sqrt(len(shares)) + 3e-4
    assert tolerance.max() < 0.13
    assert (abs(shares.mean(axis=0) - exact) < tolerance).all()
    assert result.details["round_trips"] > 100


def test_tuning_evens_the_swap_rates_and_drops_needless_rungs():
    details = run(Particle(), stop=Stop(steps=8000)).details
    assert len(details["temperatures"]) < Particle.first_rungs / 2
    assert np.ptp(details["swap_rates"]) < 0.1
    assert [details["temperatures"][0], details["temperatures"][-1]] == [4.0, 0.25]


def test_respacing_crowds_the_rungs_where_swaps_fail():
    betas, rates = np.array([0.0, 1.0, 2.0, 4.0]), np.array([0.1, 0.8, 0.1])
    spaced = respaced(betas, rates, 6)
    assert cumulative_barrier(rates)[-1] == pytest.approx(1.0)
    assert (spaced[0], spaced[-1]) == (0, 4)
    assert ((spaced[1:-1] > 1) & (spaced[1:-1] < 2)).all()


def test_a_ladder_divided_among_eight_parts_keeps_its_round_trips():
    ladder = {"temperatures": np.geomspace(4, 0.25, 16)}
    whole, divided = (run(Particle(True, **ladder), parts=parts, stop=Stop(steps=2000)) for parts in (1, 8))
    assert divided.rounds == 2000
    # Some 450 trips each, whose count varies less than Poisson's 5%.
    assert divided.details["round_trips"] > 0.9 * whole.details["round_trips"] > 300


@pytest.mark.parametrize("parts", [5, 20])
def test_a_divided_ladder_has_as_many_slots_for_each_part(parts):
    result = run(Particle(True), parts=parts, stop=Stop(steps=300))
    ladders = -(-parts // 16)
    assert not (result.history["rungs"] * ladders % parts).any()
    assert result.history["rungs"][-1] < result.history["rungs"][0]


@pytest.mark.parametrize(("parts", "divided"), [(2, False), (3, True)])
def test_workers_and_resume_change_nothing_while_the_ladder_is_laid_anew(tmp_path, parts, divided):
    def solve(**options):
        return run(Particle(divided), **options)

    assert_workers_and_resume_change_nothing(solve, lambda result: result.details, tmp_path, rounds=70, parts=parts)


@pytest.mark.parametrize("parts", [1, 3])
def test_the_replicas_recorded_travels_add_up_to_the_round_trips(parts):
    result, longer = (
        run(Particle(True, temperatures=(4.0, 1.5, 0.6, 0.3)), parts=parts, stop=Stop(steps=steps))
        for steps in (400, 700)
    )
    rungs, trips = result.replica_rungs, 0
    assert abs(np.diff(rungs, axis=0)).max() == 1
    for path in rungs.T:
        ends = "".join("H" if rung == 0 else "C" for rung in path if rung in (0, 3))
        trips += ends.lstrip("C").count("CH")
    assert trips == result.details["round_trips"] > 10
    assert len(longer.replica_rungs) == 512
    np.testing.assert_array_equal(longer.replica_rungs[:212], rungs[-212:])


def test_the_pictures_show_the_rungs_and_the_replicas(tmp_path):
    result = run(Particle(temperatures=(4.0, 1.5, 0.6, 0.3)), stop=Stop(steps=60))
    ladder, travels = Figure().subplots(2)
    assert result.plot_ladder(ladder).get_xscale() == "log"
    np.testing.assert_array_equal(ladder.lines[0].get_ydata(), result.details["swap_rates"])
    drawn = [line.get_ydata() for line in result.plot_replicas(travels).lines[:4]]
    np.testing.assert_array_equal(np.transpose(drawn), result.replica_rungs)
    assert [label.get_text() for label in travels.get_yticklabels()] == ["4", "1.5", "0.6", "0.3"]
    alone = run(Particle(temperatures=(1.0,)), stop=Stop(steps=5))
    alone.save_ladder_plots(tmp_path)
    assert not list(tmp_path.iterdir())
    with pytest.raises(SettingError, match="no exchanges"):
        alone.plot_replicas()
