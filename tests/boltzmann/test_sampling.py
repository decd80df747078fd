import csv

import numpy as np
import pytest
from scipy import special, stats

import distneuro as dn
from distneuro.boltzmann.api import NotMixed
from distneuro.boltzmann.sample.sampling import IsingSampling
from distneuro.boltzmann.settings import SampleSettings
from distneuro.errors import InputError, SettingError
from tests.boltzmann.models import all_states, boltzmann, random_model, state_numbers, torus
from tests.promises import Checkpoint, assert_workers_and_resume_change_nothing

BETAS = [0.7, 0.0, 0.1, 1.3, 0.35]


def with_a_free_spin(weights, convention, **options):
    model = random_model(5, weights, fields=convention != "maxcut")
    scale = 0.2 if weights == "whole" else 1.0
    couplings, fields = np.pad(model.couplings.toarray(), (0, 1)), np.pad(model.fields, (0, 1))
    return dn.IsingModel(scale * couplings, scale * fields, 3.0, convention=convention, **options)


@pytest.mark.parametrize("weights", ["signs", "whole", "real"])
@pytest.mark.parametrize(("convention", "parts"), [("ising", 1), ("qubo", 2), ("maxcut", 1)])
def test_every_beta_follows_the_enumerated_distribution(weights, convention, parts):
    model = with_a_free_spin(weights, convention)
    result = dn.sample_ising(model, BETAS, samples=20_000, parts=parts)
    assert (result.states.shape, result.betas.tolist(), result.mixed) == ((5, 20_000, 6), BETAS, True)
    for row, beta in enumerate(BETAS):
        np.testing.assert_allclose(result.energies[row], model.energy(result.states[row]), atol=1e-9)
        exact, log_z = boltzmann(model, beta)
        counts, common = np.bincount(state_numbers(result.states[row]), minlength=64), exact * 20_000 > 5
        observed = [*counts[common], counts[~common].sum() + 5]
        assert stats.chisquare(observed, [*exact[common] * 20_000, exact[~common].sum() * 20_000 + 5]).pvalue > 1e-5
        assert abs(result.log_z[row] - log_z) <= 5 * result.log_z_error[row] + 1e-9 < 0.05


def test_observables_match_enumeration_within_their_error_bars():
    model, scores = random_model(8, "real", offset=1e9), []
    spins, energies = all_states(model).astype(float), model.energy(all_states(model))
    overlaps = spins @ spins.T / 8
    for seed in range(12):
        table = dn.sample_ising(model, [0.5], samples=2000, seed=seed).observables
        chance = boltzmann(dn.IsingModel(model.couplings, model.fields), 0.5)[0]
        mean, square, fourth = chance @ (energies - 1e9), chance @ overlaps**2 @ chance, chance @ overlaps**4 @ chance
        exact = {
            "energy": 1e9 + mean,
            "heat_capacity": 0.25 * chance @ (energies - 1e9 - mean) ** 2,
            "magnetisation": chance @ spins.mean(axis=1),
            "abs_magnetisation": chance @ abs(spins.mean(axis=1)),
            "overlap_squared": square,
            "binder": (3 - fourth / square**2) / 2,
            "log_z": boltzmann(model, 0.5)[1],
        }
        scores.append([(table[name][0] - value) / table[f"{name}_error"][0] for name, value in exact.items()])
        assert 1000 < table["effective_samples"][0] <= 2010
    # Twelve honest scores have a root mean square between these bounds in all but one case in ten thousand.
    assert ((spread := np.sqrt(np.mean(np.square(scores), axis=0))) > 0.3).all() and (spread < 2.0).all()


def test_the_ferromagnet_has_kaufmans_energy_and_log_z():
    result = dn.sample_ising(torus(16, -1), [0.3, 0.44, 0.6])
    table = result.observables
    assert result.mixed and result.log_z_error.max() < 0.1 and table["energy_error"].max() < 2
    assert (abs(result.log_z - [202.383232, 238.387247, 310.487039]) < 4 * result.log_z_error).all()
    assert (abs(table["energy"] - 256 * np.array([-0.704533, -1.447743, -1.909086])) < 4 * table["energy_error"]).all()
    centres, shares = result.overlap_distribution()
    np.testing.assert_allclose(shares.sum(axis=1), 1)
    assert shares[2, centres > 0.8].sum() == pytest.approx(0.5, abs=0.1) == shares[2, centres < -0.8].sum()
    assert table["binder"][0] < 0.4 < 0.99 < table["binder"][2]


def test_a_dense_ferromagnet_has_the_curie_weiss_energy_and_log_z():
    size, ups = 200, np.arange(201)
    model, betas = dn.IsingModel(-np.triu(np.ones((size, size)), 1)), np.array([0.5, 1.0, 1.5]) / size
    levels = (size - (2 * ups - size) ** 2) / 2
    exponents = np.log(special.comb(size, ups)) - betas[:, None] * levels
    table = dn.sample_ising(model, betas, samples=600).observables
    assert (abs(table["log_z"] - special.logsumexp(exponents, axis=1)) < 4 * table["log_z_error"]).all()
    assert (abs(table["energy"] - special.softmax(exponents, axis=1) @ levels) < 4 * table["energy_error"]).all()


@pytest.mark.parametrize("model", [dn.IsingModel(offset=2), dn.IsingModel(fields=[0.5])])
@pytest.mark.parametrize("betas", [[0], [1, 1], [1e6], None])
def test_empty_and_one_variable_models_are_sampled(model, betas):
    result = dn.sample_ising(model, betas, samples=333)
    assert result.states.shape == (len(result.betas), 333, len(model))
    exact = [boltzmann(model, beta)[1] for beta in result.betas]
    assert (abs(result.log_z - exact) <= 5 * result.log_z_error + 1e-6).all()


def test_a_run_that_has_not_mixed_says_so():
    glass = random_model(400, "signs", 0.03, fields=False)
    with pytest.warns(NotMixed, match="round trips.*worth"):
        result = dn.sample_ising(glass, [3.0], samples=400, thin=1, burn_in=0)
    assert not result.details["mixed"] and "NOT MIXED" in result.summary()[-1]


def test_a_run_stopped_before_its_first_sample_says_so_and_is_saved(tmp_path):
    with pytest.warns(NotMixed, match="before the first sample"):
        result = dn.sample_ising(torus(4, -1), [0.3], stop=dn.Stop(steps=5))
    result.save(tmp_path)
    assert np.load(tmp_path / "samples.npy").shape == (0, 1, 16)
    assert np.isnan(result.log_z).all()


@pytest.mark.parametrize(("samples", "parts"), [(1000, 1), (100_000, 8)])
def test_few_samples_of_a_small_model_are_not_divided(samples, parts):
    assert IsingSampling(torus(4, -1), SampleSettings(samples=samples)).parts_for_cores(8) == parts


def test_more_samples_than_fit_are_refused_at_once():
    with pytest.raises(SettingError, match="GB"):
        dn.sample_ising(torus(16, -1), [0.3], samples=10**8)


@pytest.mark.filterwarnings("ignore::distneuro.tempering.phases.NotMixed")
def test_workers_and_resume_change_nothing(tmp_path):
    def sample(**options):
        return dn.sample_ising(random_model(200, "signs"), [0.01, 0.03], **options)

    assert_workers_and_resume_change_nothing(sample, lambda s: (s.states, s.observables), tmp_path, rounds=26)


@pytest.mark.filterwarnings("ignore::distneuro.tempering.phases.NotMixed")
def test_samples_stream_to_the_folder_and_a_resume_writes_over_what_followed_its_checkpoint(tmp_path):
    class Folder(dn.Observer):
        def on_start(self, run):
            run.method.folder = tmp_path

    def sample(*observers, **options):
        return dn.sample_ising(torus(6, -1), [0.2, 0.5], observers=observers, **options)

    whole, keeper = sample(), Checkpoint(tmp_path / "checkpoint.npz")
    count = sample(Folder(), keeper, stop=dn.Stop(rounds=whole.rounds - 8)).states.shape[1]
    assert 0 < len(np.load(tmp_path / "samples.npy")) == count < 1000
    saved = keeper.path.read_bytes()
    sample(Folder(), keeper, stop=dn.Stop(rounds=whole.rounds - 4))
    keeper.path.write_bytes(saved)
    resumed = sample(Folder(), keeper)
    np.testing.assert_array_equal(np.load(tmp_path / "samples.npy").swapaxes(0, 1), whole.states)
    resumed.save(tmp_path)
    resumed.save_plots(tmp_path)
    rows = list(csv.DictReader((tmp_path / "observables.csv").read_text().splitlines()))
    assert [float(row["log_z"]) for row in rows] == whole.log_z.tolist()
    (tmp_path / "samples.npy").unlink()
    with pytest.raises(InputError, match="lacks them"):
        sample(Folder(), keeper)


def test_a_run_folder_that_was_stopped_before_its_first_sample_ends_with_them_all(tmp_path):
    def sample(**options):
        return dn.sample_ising(torus(4, -1), [0.3], observers=[dn.RunFolder(tmp_path, resume=True)], **options)

    with pytest.warns(NotMixed):
        sample(stop=dn.Stop(steps=5))
    states = np.array(sample(stop=dn.Stop(steps=10**9)).states)
    np.testing.assert_array_equal(np.load(tmp_path / "samples.npy").swapaxes(0, 1), states)
    assert states.shape == (1, 1000, 16)


def test_a_file_of_the_users_is_not_written_over(tmp_path):
    (tmp_path / "samples.npy").write_text("mine")
    (tmp_path / "distneuro-samples.npy").write_text("mine too")
    dn.sample_ising(torus(4, -1), [0.3], observers=[dn.RunFolder(tmp_path)])
    assert (tmp_path / "samples.npy").read_text() == "mine"
    assert (tmp_path / "distneuro-samples.npy").read_text() == "mine too"
    assert np.load(tmp_path / "distneuro-2-samples.npy").shape == (1000, 1, 16)


def test_a_free_spin_stays_fair_at_any_beta():
    states = dn.sample_ising(dn.IsingModel(fields=[1, 0]), [1e100], samples=4000, thin=2).states[0]
    assert (states[:, 0] == -1).all()
    assert abs(states[:, 1].mean()) < 4 / 4000**0.5
