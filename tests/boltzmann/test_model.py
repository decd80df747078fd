import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from distneuro.boltzmann.api import as_model
from distneuro.boltzmann.model import IsingModel
from distneuro.errors import UserError
from tests.boltzmann.models import all_states, random_model

MATRIX = np.array([[1.0, -2, 0.5], [4, 3, 0], [0, -1, -7]])
FIELDS = np.array([0.5, -1, 2])


@pytest.mark.parametrize("form", [np.array, np.ndarray.tolist, sparse.csr_array, sparse.coo_matrix, sparse.dok_array])
@pytest.mark.parametrize(("convention", "sign"), [("ising", 1), ("physics", -1), ("qubo", 1)])
def test_a_matrix_means_its_quadratic_form_as_written(form, convention, sign):
    model = IsingModel(form(MATRIX), FIELDS, 3.0, convention=convention)
    for state in all_states(model):
        assert model.objective(state) == 3 + sign * (state @ MATRIX @ state + FIELDS @ state)


def test_a_cut_sums_the_entries_between_the_sides():
    model = IsingModel(MATRIX, convention="maxcut")
    assert model.maximise
    for state in all_states(model):
        assert model.objective(state) == MATRIX[state[:, None] != state].sum() == -model.energy(state)


@pytest.mark.parametrize("sense", ["min", "max"])
@pytest.mark.parametrize("convention", ["ising", "physics", "qubo", "maxcut"])
def test_the_spin_form_and_the_qubo_file_have_the_models_energy(tmp_path, convention, sense):
    model = random_model(5, fields=convention != "maxcut", offset=1.25, convention=convention, sense=sense)
    states = all_states(model)
    spins, (offset, fields, factor) = np.where(states > 0, 1, -1), model.spin_form()
    pairs = ((spins @ model.couplings) * spins).sum(axis=1)
    np.testing.assert_allclose(offset + spins @ fields + factor * pairs, model.energy(states), atol=1e-12)
    model.write_qubo(tmp_path / "model.qubo")
    np.testing.assert_allclose(IsingModel.read(tmp_path / "model.qubo").energy(states > 0), model.energy(states))


def test_dicts_keep_their_labels_and_add_up_repeats():
    model = IsingModel.from_qubo({("b", ("a", 1)): 2, (("a", 1), "b"): 3, ("c", "c"): -1})
    assert model.labels == ["b", ("a", 1), "c"]
    assert model.objective([1, 1, 1]) == 4
    assert IsingModel({(2, 0): 1, (1, 2): 1}).labels == [0, 1, 2]
    assert IsingModel.from_ising([5], {(0, 1): 1}).objective([1, -1]) == 4


def test_a_data_frame_keeps_its_labels_if_rows_and_columns_agree():
    assert IsingModel(pd.DataFrame(MATRIX, [*"abc"], [*"abc"])).labels == ["a", "b", "c"]
    with pytest.raises(UserError, match="same order"):
        IsingModel(pd.DataFrame(MATRIX, [*"bac"], [*"abc"]))


def test_the_callers_arrays_are_left_alone():
    matrix, fields = sparse.coo_array(MATRIX), FIELDS.copy()
    IsingModel(matrix, fields, convention="qubo")
    np.testing.assert_array_equal(matrix.toarray(), MATRIX)
    np.testing.assert_array_equal(fields, FIELDS)


@pytest.mark.parametrize(
    ("given", "state", "value"),
    [
        (MATRIX, [1, 1, 0], 6),
        ((MATRIX, 10), [1, 1, 0], 16),
        (({(0, 1): 2}, -1.5), [1, 1], 0.5),
        (({"a": 1}, {("a", "b"): 2}), [-1, 1], -3),
        ((FIELDS, sparse.csr_array(np.triu(MATRIX, 1)), 1), [1, 1, -1], -4),
        (((0, 1), (2, 0)), [1, 1], 3),
    ],
)
def test_bare_matrices_are_qubos_and_h_with_j_is_an_ising_model(given, state, value):
    assert as_model(given, None, None, None).objective(state) == value


def test_another_sense_or_convention_reads_the_same_numbers_anew():
    model = IsingModel({(0, 1): 2})
    assert as_model(model, None, "max", None).energy([1, 1]) == -2
    assert as_model(model, "maxcut", None, None).energy([1, -1]) == -2


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: IsingModel(np.ones((2, 3))), "square"),
        (lambda: IsingModel([[1, 2], [3]]), "rectangular"),
        (lambda: IsingModel([[0, np.nan], [0, 0]]), "finite"),
        (lambda: IsingModel(np.eye(2) * 1j), "complex"),
        (lambda: IsingModel(np.eye(2), [1, 2, 3]), "vector of 2"),
        (lambda: IsingModel(np.eye(2), {"a": 1}), "'a'"),
        (lambda: IsingModel(np.eye(2), labels="aa"), "twice"),
        (lambda: IsingModel(np.eye(2), labels="abc"), "3 labels"),
        (lambda: IsingModel({(0, 1, 2): 1}), "pairs"),
        (lambda: IsingModel({(0, 0): 1}), "itself"),
        (lambda: IsingModel(np.eye(2), [1, 0], convention="maxcut"), "no fields"),
        (lambda: IsingModel(np.eye(2), convention="qbuo"), "'qubo'"),
        (lambda: IsingModel(sparse.coo_array((10**12, 10**12))), "limit"),
        (lambda: IsingModel(np.eye(2)).objective([0, 1]), "-1 or 1"),
        (lambda: IsingModel(np.eye(2)).objective([1]), "2 values"),
    ],
)
def test_a_bad_model_is_refused_with_its_cause(make, cause):
    with pytest.raises(UserError, match=cause):
        make()
