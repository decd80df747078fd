import numpy as np
import pytest
from scipy import signal

from distneuro.tempering.ladder import barriers_between, respaced_around
from distneuro.tempering.statistics import effective_samples, jackknife


@pytest.mark.parametrize("memory", [0.0, 0.5, 0.9])
def test_effective_samples_match_the_autoregressive_formula(memory):
    chains = signal.lfilter([1], [1, -memory], np.random.default_rng(0).normal(size=(20_000, 4)), axis=0)
    assert effective_samples(chains) == pytest.approx(chains.size * (1 - memory) / (1 + memory), rel=0.15)


def test_chains_that_disagree_are_worth_about_one_sample_each():
    assert effective_samples(np.random.default_rng(0).normal(size=(1000, 4)) + 10 * np.arange(4)) < 8


def test_the_jackknife_of_a_mean_is_its_standard_error():
    values = np.random.default_rng(0).normal(size=(30, 1))
    mean, error = jackknife(lambda means: means, values, np.ones(30))
    np.testing.assert_allclose([mean[0], error[0]], [values.mean(), values.std(ddof=1) / 30**0.5])


def test_anchors_stay_exact_while_rungs_go_where_swaps_fail():
    betas, rates, anchors = np.array([0, 0.1, 0.3, 0.5, 0.7]), np.array([0.1, 0.1, 0.9, 0.9]), np.array([0, 0.3, 0.7])
    spaced = respaced_around(betas, rates, anchors, 6)
    np.testing.assert_allclose(barriers_between(betas, rates, anchors), [0.2, 1.8])
    assert (len(spaced), spaced[0], spaced[1], spaced[-1]) == (6, 0, 0.3, 0.7)
    assert (np.diff(spaced) > 0).all()
