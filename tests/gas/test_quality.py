import numpy as np
import pytest
from sklearn.cluster import KMeans
from sklearn.datasets import load_digits

import distneuro as dn
from tests.gas import twins

MODELS = {
    "batch": lambda **more: dn.NeuralGas(12, **more),
    "online": lambda **more: dn.NeuralGas(12, method="online", passes=4, **more),
    "wta": lambda **more: dn.NeuralGas(12, method="wta", passes=4, **more),
    "som": lambda **more: dn.SelfOrganizingMap((3, 4), **more),
    "online som": lambda **more: dn.SelfOrganizingMap((3, 4), online=True, passes=4, **more),
}
every_model = pytest.mark.parametrize("model", MODELS.values(), ids=MODELS)


@pytest.mark.parametrize("name", ["s1", "s2", "a1", "a3", "unbalance", "birch1"])
def test_every_true_cluster_is_found(name, data):
    rows, labels = (np.loadtxt(data / "vectors" / f"{name}.{kind}.gz") for kind in ("data", "labels0"))
    truth, found = np.array([rows[labels == label].mean(axis=0) for label in np.unique(labels)]), 0
    for seed in range(20):
        squares = twins.squared(truth, dn.NeuralGas(len(truth), random_state=seed).fit(rows).cluster_centers_)
        found += len(set(squares.argmin(axis=0))) == len(set(squares.argmin(axis=1))) == len(truth)
    assert found >= 19


def test_the_error_is_below_that_of_ten_kmeans_runs():
    digits = load_digits().data
    assert dn.NeuralGas(60).fit(digits).inertia_ < KMeans(60, n_init=10, random_state=0).fit(digits).inertia_


def test_far_clusters_too_small_for_the_samples_get_a_prototype():
    rows = np.random.default_rng(0).normal(size=(100_000, 2))
    rows[:3] += 500
    rows[-3:] -= 500
    assert dn.NeuralGas(4).fit(rows).inertia_ / len(rows) < 1.5


@every_model
@pytest.mark.parametrize(("factor", "shift"), [(1, 1e9), (1e-9, 0), (1e-9, 1), (1e100, 0), (1e-100, 0)])
def test_where_the_data_lie_and_their_size_do_not_matter(model, factor, shift, blobs):
    rows = blobs * factor + shift
    fitted = model().fit(rows)
    assert fitted.inertia_ == pytest.approx(twins.error(rows, fitted.cluster_centers_) * len(rows), rel=1e-9, abs=0)
    assert fitted.inertia_ / factor**2 == pytest.approx(model().fit(blobs).inertia_, rel=1e-3)


@pytest.mark.parametrize("gap", [1e9, 3e38])
def test_clusters_are_found_beside_a_far_outlier(gap, blobs):
    rows = np.vstack([blobs, np.full(5, gap)])
    assert dn.NeuralGas(13).fit(rows).inertia_ == pytest.approx(dn.NeuralGas(12).fit(blobs).inertia_, rel=1e-3)


def test_two_groups_far_apart_keep_their_fine_structure(blobs):
    rows = np.vstack([blobs, blobs + 1e9])
    assert dn.NeuralGas(24).fit(rows).inertia_ == pytest.approx(2 * dn.NeuralGas(12).fit(blobs).inertia_, rel=1e-3)


@pytest.mark.parametrize("copies", [[1], [3000], [1, 1, 1], [20_000, 1, 2, 1, 700], [50] * 12])
def test_with_no_more_distinct_rows_than_prototypes_the_error_is_zero(copies):
    rows = np.random.default_rng(0).normal(size=(len(copies), 3)).repeat(copies, axis=0)
    gas = dn.NeuralGas(12, stop=dn.Stop(steps=500)).fit(rows)
    assert gas.inertia_ < 1e-25 and gas.result_.stopped_by == "method"
    assert len(set(gas.labels_)) == len(copies)


@every_model
@pytest.mark.parametrize("scale", [False, True])
def test_identical_rows_give_that_row(model, scale):
    fitted = model(scale=scale, parts=2).fit(np.tile([0.1, -7.0], (30, 1)))
    np.testing.assert_array_equal(fitted.cluster_centers_, np.tile([0.1, -7.0], (12, 1)))


@every_model
def test_scaling_undoes_units_and_leaves_a_constant_column_alone(model, blobs):
    units, constant = np.array([1e-9, 1, 1e3, 1e9, 5]), np.full((len(blobs), 1), 0.1)
    rows = np.hstack([blobs * units + 100 * units, constant])
    fitted = model(scale=True).fit(rows)
    np.testing.assert_array_equal(fitted.cluster_centers_[:, 5], 0.1)
    deviation = rows[:, :5].std(axis=0)
    expected = twins.error(rows[:, :5] / deviation, fitted.cluster_centers_[:, :5] / deviation)
    assert fitted.inertia_ / len(rows) == pytest.approx(expected, rel=1e-9)


@pytest.mark.parametrize("dtype", [np.uint8, np.int64, np.float16, np.float32, ">f8", bool])
def test_the_type_of_the_numbers_does_not_matter(dtype, blobs):
    rows = (blobs * 5 + 100).astype(dtype)
    expected = dn.NeuralGas(7).fit(rows.astype(np.float64)).cluster_centers_
    np.testing.assert_array_equal(dn.NeuralGas(7).fit(np.asfortranarray(rows)).cluster_centers_, expected)


@every_model
def test_cosine_sees_directions_only(model, blobs):
    rows = blobs * 2.0 ** np.random.default_rng(0).integers(-20, 20, (len(blobs), 1))
    fitted = model(metric="cosine").fit(rows)
    np.testing.assert_allclose(fitted.cluster_centers_, model(metric="cosine").fit(blobs).cluster_centers_)
    np.testing.assert_allclose(np.linalg.norm(fitted.cluster_centers_, axis=1), 1)
    cosines = rows @ fitted.cluster_centers_.T / np.linalg.norm(rows, axis=1)[:, None]
    np.testing.assert_array_equal(fitted.labels_, cosines.argmax(axis=1))
    assert fitted.inertia_ == pytest.approx(2 * (1 - cosines.max(axis=1)).sum())


@pytest.mark.parametrize(("count", "width", "copies"), [(4096, 8, 4), (24, 4096, 12)])
def test_many_prototypes_and_many_dimensions(count, width, copies):
    rng = np.random.default_rng(0)
    clusters = rng.normal(size=(count, 1, width)) + rng.normal(0, 0.01, (count, copies, width))
    gas = dn.NeuralGas(count).fit(clusters.reshape(-1, width))
    assert gas.inertia_ == pytest.approx(copies * clusters.var(axis=1).sum())


@pytest.mark.parametrize("online", [False, True])
@pytest.mark.parametrize("init", ["pca", "random"])
@pytest.mark.parametrize("topology", ["rectangular", "hexagonal"])
def test_a_map_unfolds_over_a_rectangle_and_ends_when_it_is_still(online, init, topology):
    rows = np.random.default_rng(0).random((3000, 2)) * [7, 11]
    som = dn.SelfOrganizingMap((7, 11), topology=topology, online=online, init=init).fit(rows)
    assert som.topographic_error() < 0.02 and som.inertia_ / len(rows) < 0.45
    assert som.result_.stopped_by == "method" and som.n_iter_ < 70


def test_a_toroidal_chain_closes_around_a_circle():
    angles = np.random.default_rng(0).uniform(0, 2 * np.pi, 2000)
    som = dn.SelfOrganizingMap((1, 20), toroidal=True).fit(np.column_stack([np.cos(angles), np.sin(angles)]))
    turns = np.diff(np.unwrap(np.arctan2(*som.cluster_centers_[[*range(20), 0]].T)))
    np.testing.assert_allclose(np.abs(turns), 2 * np.pi / 20, rtol=0.2)
    assert abs(turns.sum()) == pytest.approx(2 * np.pi)
