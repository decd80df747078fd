import csv

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from distneuro.tables.read import read_table
from distneuro.tables.write import as_text, write_table


def rows_of(path):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.reader(file))


@pytest.mark.parametrize("cell", ["=1+1", "+49 30 1", "-A1", "@SUM(A1)", " =cmd", "\tx", "-1+2"])
def test_a_formula_stays_text(tmp_path, cell):
    write_table(tmp_path / "out.csv", {cell: [cell]})
    assert rows_of(tmp_path / "out.csv") == [["'" + cell]] * 2


@pytest.mark.parametrize("cell", ["-1.5", "+3", "-1,5", "-1e-3", "00123", "a=b", "-", "a;=1"])
def test_numbers_and_plain_text_are_untouched(tmp_path, cell):
    write_table(tmp_path / "out.csv", {"a": [cell]})
    assert rows_of(tmp_path / "out.csv") == [["a"], [cell]]


@given(st.lists(st.tuples(st.text("ab,;\"'\n\t =-1é"), st.floats(allow_nan=False)), min_size=1, max_size=5))
def test_another_reader_gets_back_the_text_and_every_digit(tmp_path_factory, rows):
    path = tmp_path_factory.getbasetemp() / "round.csv"
    texts, values = zip(*rows, strict=True)
    write_table(path, {"text": texts, "array": np.array(values), "list": values})
    assert [(text, float(a), float(b)) for text, a, b in rows_of(path)[1:]] == [(as_text(t), v, v) for t, v in rows]


def test_the_users_columns_come_back_in_their_own_dialect(tmp_path):
    (tmp_path / "in.csv").write_text('\ufeffid;Ort;cost\n007;"Köln; Süd";-1,50\n008;=A1;2\n', encoding="utf-8")
    write_table(tmp_path / "out.csv", {"cost": np.array([0.5, np.nan])}, beside=read_table(tmp_path / "in.csv"))
    expected = '\ufeffid;Ort;cost;cost_2\n007;"Köln; Süd";-1,50;0,5\n008;\'=A1;2;\n'
    assert (tmp_path / "out.csv").read_text(encoding="utf-8") == expected
