import multiprocessing
import threading

import numpy as np
import pytest
from sklearn.utils.parallel import Parallel, delayed
from threadpoolctl import threadpool_limits

from distneuro.engine import threads
from distneuro.engine.loop import run
from distneuro.engine.stop import Stop
from distneuro.system.cpus import usable_cpus
from tests.engine.walk import Walk
from tests.promises import assert_same_run


@pytest.fixture
def four():
    with threads.using(threads.Threads(4)):
        yield


def test_items_run_at_once_and_come_back_in_order(four):
    meeting = threading.Barrier(4, timeout=60)

    def square_when_four_meet(number):
        meeting.wait()
        return number**2

    assert threads.parallel_map(square_when_four_meet, range(12)) == [number**2 for number in range(12)]


def test_a_map_within_a_map_has_its_share_of_the_threads(four):
    meeting = threading.Barrier(4, timeout=60)
    inner = threads.parallel_map(lambda _: threads.parallel_map(lambda _: meeting.wait(), range(2)), range(2))
    assert sorted(np.ravel(inner)) == [0, 1, 2, 3]


@pytest.mark.parametrize(
    ("count", "among", "usable", "share"), [(8, 100, 1, 1), (8, 2, 1, 4), (8, 16, 8, 2), (64, 16, 8, 8), (2, 16, 8, 1)]
)
def test_few_calls_that_can_use_more_threads_get_them(count, among, usable, share):
    assert threads.share_of(count, among, usable) == share


def test_the_first_error_in_the_order_of_the_items_is_raised(four):
    later_failed = threading.Event()

    def fail(number):
        if number == 0:
            later_failed.wait(60)
        later_failed.set()
        raise ValueError(number)

    with pytest.raises(ValueError, match=r"^0$"):
        threads.parallel_map(fail, range(9))


def test_auto_runs_parts_on_threads_from_the_first_round_with_the_same_result(four):
    meeting = threading.Barrier(4, timeout=60)
    threaded = run(Walk(each_round=lambda _: meeting.wait()), workers="auto", stop=Stop(rounds=6))
    assert (threaded.workers, threaded.threads, threaded.parts) == (0, 4, 4)
    assert "on 4 threads of the calling process" in threaded.summary()[1]
    assert_same_run(run(Walk(), parts=4, stop=Stop(rounds=6)), threaded, lambda result: result.objective)


def test_workers_0_is_one_thread(four):
    seen = set()
    run(Walk(each_round=lambda _: seen.add((threading.get_ident(), threads.current().count))), workers=0, parts=4)
    assert seen == {(threading.get_ident(), 1)}


@pytest.mark.skipif(usable_cpus() < 2, reason="needs two CPUs")
def test_the_limits_of_openmp_threadpoolctl_and_joblib_hold(monkeypatch):
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    assert threads.allowed_threads() == usable_cpus()
    with threadpool_limits(1):
        assert threads.allowed_threads() == 1
    assert set(Parallel(n_jobs=usable_cpus())(delayed(threads.allowed_threads)() for _ in range(2))) == {1}
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    assert threads.allowed_threads() == 1


def meet():
    meeting = threading.Barrier(4, timeout=20)
    threads.parallel_map(lambda _: meeting.wait(), range(4))


def test_a_forked_child_gets_threads_of_its_own(four):
    meet()
    child = multiprocessing.get_context("fork").Process(target=meet)
    child.start()
    child.join(60)
    assert child.exitcode == 0
