"""Dear calls and calls that fail: on actors, in the run folder, and across a resume."""

import csv
import os
import signal
import time
import traceback

import numba
import numpy as np
import psutil
import pytest
from scipy.optimize import rosen

import distneuro as dn
from distneuro.errors import InputError, SettingError
from distneuro.evolve.vectors import call_log
from tests.promises import assert_same_run

BOX = [(-5, 5)] * 3


def rows_of(path):
    with path.open() as file:
        return list(csv.DictReader(file))


@pytest.mark.parametrize(("parts", "batched"), [(1, False), (6, False), (2, True)])
def test_uneven_calls_on_actors_give_the_run_of_the_calling_process(parts, batched, tmp_path):
    def loss(x):
        with (tmp_path / "calls").open("a") as file:
            file.write("." * len(np.atleast_2d(x)))
        time.sleep(0.001 * (x.flat[0] > 0))
        return rosen(x.T)

    def solve(workers):
        return dn.evolve_vector(loss, BOX, batched=batched, parts=parts, workers=workers, stop=dn.Stop(evaluations=250))

    assert_same_run(solve(0), solve(2), lambda result: [result.x, result.migrations])
    assert len((tmp_path / "calls").read_text()) == 2 * 250


@pytest.mark.parametrize("workers", [0, 2])
def test_an_exception_reaches_the_caller_with_its_traceback_and_its_vector(workers):
    def faulty_model(x):
        return {}["missing"] if x[1] > 0.5 else rosen(x)

    with pytest.raises(KeyError) as caught:
        dn.evolve_vector(faulty_model, BOX, workers=workers)
    story = "".join(traceback.format_exception(caught.value))
    assert caught.value.x[1] > 0.5
    assert "in faulty_model" in story and f"x = {caught.value.x.tolist()}" in story and "The best so far" in story


def test_the_bad_return_value_is_the_one_quoted():
    with pytest.raises(InputError, match=r"gave 'diverged'\. It was called with x = \["):
        dn.evolve_vector(lambda x: "diverged" if x[2] else 1.0, BOX)


@pytest.mark.parametrize("parts", [1, 4])
def test_a_mended_function_resumes_and_no_call_is_paid_for_twice(parts, tmp_path):
    calls = []

    def solve(fails_at):
        def loss(x):
            if len(calls) == fails_at:
                raise OSError("licence server down")
            calls.append(x.tolist())
            return rosen(x)

        folder = dn.RunFolder(tmp_path, resume=True, plots=False)
        return dn.evolve_vector(loss, BOX, parts=parts, stop=dn.Stop(evaluations=90), observers=[folder])

    with pytest.raises(OSError, match="licence"):
        solve(fails_at=85)
    saved = [float(row["value"]) for row in rows_of(tmp_path / "distneuro-best.csv")]
    assert saved == min(calls, key=rosen)
    with (tmp_path / call_log.NAME).open("ab") as file:
        file.write(b"half a row")
    result = solve(fails_at=None)
    del calls[85]  # the stored best, scored again
    listed = rows_of(tmp_path / "calls.csv")
    assert [[float(row[f"x{at}"]) for at in range(3)] for row in listed] == calls and len(calls) == 90
    assert min(float(row["loss"]) for row in listed) == result.objective
    assert result.objective == dn.evolve_vector(rosen, BOX, parts=parts, stop=dn.Stop(evaluations=90)).objective


def test_files_of_the_user_under_our_names_are_left_alone(tmp_path):
    for name, error in [(call_log.NAME, SettingError), ("distneuro-best.csv", ZeroDivisionError)]:
        mine = tmp_path / error.__name__ / name
        mine.parent.mkdir()
        mine.write_text("mine")
        with pytest.raises(error):
            dn.evolve_vector(lambda x: 1 // int(not x.any()), BOX, observers=[dn.RunFolder(mine.parent)])
        assert mine.read_text() == "mine"


def test_the_call_log_has_a_bound(tmp_path, monkeypatch):
    monkeypatch.setattr(call_log, "MOST_CALLS", 50)
    dn.evolve_vector(rosen, BOX, stop=dn.Stop(evaluations=200), observers=[dn.RunFolder(tmp_path, plots=False)])
    assert [int(row["call"]) for row in rows_of(tmp_path / "calls.csv")] == list(range(50))


def test_calls_that_raise_crash_or_hang_cost_only_themselves(tmp_path):
    def loss(x):
        if x.tolist() == [1, 2, 3]:
            (tmp_path / "hung").write_text(str(os.getpid()))
            time.sleep(600)
        if x[1:].tolist() == [2, 3]:
            os._exit(1)
        if x[::2].tolist() == [1, 3]:
            raise ValueError("no mesh")
        return x @ x

    folder, stop = dn.RunFolder(tmp_path / "run", plots=False), dn.Stop(target=1e-6, evaluations=3000)
    options = {"workers": 2, "parts": 1, "stop": stop, "observers": [folder]}
    result = dn.evolve_vector(loss, BOX, x0=[1, 2, 3], timeout=2, on_error="worst", **options)
    assert result.stopped_by == "target"
    assert [each["status"] for each in result.failures] == ["timeout", "crash", "error"]
    assert (
        result.details["failed"] == 3 and rows_of(tmp_path / "run/failures.csv")[2]["reason"] == "ValueError: no mesh"
    )
    hung = int((tmp_path / "hung").read_text())
    assert not psutil.pid_exists(hung) or psutil.Process(hung).status() == psutil.STATUS_ZOMBIE


def test_a_hung_call_does_not_outlast_the_deadline_and_later_calls_count():
    def loss(x):
        time.sleep(600 * (not x.any()))
        return rosen(x)

    result = dn.evolve_vector(loss, BOX, workers=2, stop=dn.Stop(seconds=3))
    assert result.stopped_by == "seconds" and result.objective == rosen(result.x)


@pytest.mark.parametrize(("parts", "most"), [(1, 600), (8, 3000)])
def test_scattered_failures_do_not_end_the_local_search(parts, most):
    """Which calls fail depends on the processor's rounding, so one pattern proves nothing."""

    def solve(pattern):
        def loss(x):
            return rosen(x) if hash((pattern, *x)) % 20 or not x.any() else None

        return dn.evolve_vector(loss, BOX + BOX, on_error="worst", parts=parts, stop=dn.Stop(target=1e-6))

    results = [solve(pattern) for pattern in range(20)]
    calls = np.array([result.evaluations for result in results])
    assert sum(result.details["failed"] for result in results) > 0.03 * calls.sum()
    assert (calls > most).sum() <= 1


def test_a_function_that_always_fails_is_reported_as_such():
    with pytest.raises(InputError, match=r"All 40 calls.*ZeroDivisionError"):
        dn.evolve_vector(lambda x: 1 // 0, BOX, on_error="worst", stop=dn.Stop(evaluations=40))


def test_a_timeout_needs_another_process():
    with pytest.raises(SettingError, match="workers=1"):
        dn.evolve_vector(np.sum, BOX, timeout=1, workers=0)


@pytest.mark.parametrize("parts", ["auto", 4])
def test_threads_divide_the_calls_of_a_compiled_function_and_change_nothing(parts):
    @numba.njit
    def loss(x):
        total = 0.0
        for term in range(1, 200_000):
            total += np.sin(term + x[0]) / term
        return 1e-3 * total + x @ x

    def solve(workers):
        return dn.evolve_vector(loss, BOX, parts=parts, workers=workers, stop=dn.Stop(evaluations=80))

    assert_same_run(solve(0), solve("auto"), lambda result: result.x)


def test_a_lost_worker_costs_only_its_own_call(tmp_path):
    def loss(x):
        if x[0] > 1 and not (tmp_path / "lost").exists():
            (tmp_path / "lost").touch()
            os.kill(os.getpid(), signal.SIGKILL)
        time.sleep(0.06)
        with (tmp_path / "calls").open("a") as file:
            file.write(".")
        return x @ x - x[0]

    options = {"parts": 4, "stop": dn.Stop(evaluations=60)}
    result = dn.evolve_vector(loss, BOX, workers=2, **options)
    assert (tmp_path / "lost").exists() and len((tmp_path / "calls").read_text()) == 60
    assert_same_run(result, dn.evolve_vector(lambda x: x @ x - x[0], BOX, **options), lambda result: result.x)
