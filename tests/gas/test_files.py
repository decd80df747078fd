import errno
import gc
import os
import pickle
import struct
import tempfile
import time
import tracemalloc

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from pyarrow import parquet
from scipy import sparse

import distneuro as dn
from distneuro.engine import threads
from distneuro.gas.io import arrays, files, rows, spool
from distneuro.gas.io.rows import Selection
from distneuro.gas.io.source import open_rows
from distneuro.gas.training import summing, tuning
from tests.damage import damaged_copies

NAMES = list("abcde")


@pytest.fixture(autouse=True)
def _streamed_in_small_pieces(monkeypatch):
    monkeypatch.setattr(files, "KEPT_BYTES", 0)
    monkeypatch.setattr(rows, "BLOCK_NUMBERS", 3500)
    monkeypatch.setattr(tuning, "ROUND_NS", 3e4)
    monkeypatch.setattr("distneuro.gas.io.parquet.BATCH_NUMBERS", 2000)
    monkeypatch.setattr(spool, "MOST_IN_MEMORY", 1000)


def npy(path, array):
    np.save(path / "rows.npy", array)
    return path / "rows.npy"


def table(path, name="rows.parquet", **columns):
    parquet.write_table(pa.table(columns), path / name, row_group_size=1700)
    return path / name


def lists(array, kind):
    return pa.FixedSizeListArray.from_arrays(array.ravel(), array.shape[1]).cast(kind)


def folder(path, array):
    for number, piece in enumerate(np.split(array, [10, 10, 4000])):
        (path / f"day={number}").mkdir()
        columns = list(zip(NAMES, piece.T, strict=True))
        table(path / f"day={number}", **dict(columns[::-1] if number else columns))
    (path / "_SUCCESS").touch()
    return path


def npy_folder(path, array):
    np.save(path / "1.npy", array[:99].astype(np.float64))
    np.save(path / "2.npy", array[99:])
    return path


def indexed(path, array):
    pd.DataFrame(array, columns=NAMES, index=np.arange(len(array)) ** 2).to_parquet(path / "rows.parquet")
    return path / "rows.parquet"


def text(path, array):
    pd.DataFrame(array.astype(np.float64), columns=NAMES).to_csv(path / "rows.csv", sep=";", decimal=",", index=False)
    return path / "rows.csv"


def npz(path, save=np.savez, **arrays):
    save(path / "rows.npz", **arrays)
    return path / "rows.npz"


def sparse_npz(path, array):
    sparse.save_npz(path / "rows.npz", sparse.csc_array(array.astype(np.float32)))
    return path / "rows.npz"


def vecs(path, array, name="rows.fvecs", dtype="<f4"):
    (path / name).write_bytes(b"".join(struct.pack("<i", len(row)) + np.array(row, dtype).tobytes() for row in array))
    return path / name


def spark_vectors(array):
    """Every other one in the sparse form."""
    dense = [{"type": 1, "size": None, "indices": None, "values": row} for row in array.tolist()]
    for cell, row in zip(dense[1::2], array[1::2], strict=True):
        indices = np.flatnonzero(row)
        cell.update(type=0, size=len(row), indices=indices.tolist(), values=row[indices].tolist())
    return pa.array(dense)


WRITERS = {
    "npz with labels": lambda path, x: npz(path, np.savez_compressed, y=np.arange(len(x)), X=x),
    "sparse npz": sparse_npz,
    "fvecs": vecs,
    "tensors": lambda path, x: table(path, v=pa.FixedShapeTensorArray.from_numpy_ndarray(x[:, :, None].astype("f4"))),
    "lists of lists": lambda path, x: table(path, v=x[:, :, None].tolist()),
    "structs": lambda path, x: table(path, v=[{"a": row[0], "rest": row[1:]} for row in x.tolist()]),
    "spark vectors": lambda path, x: table(path, features=spark_vectors(x)),
    "npy": npy,
    "big-endian, by columns": lambda path, x: npy(path, np.asfortranarray(x, ">f8")),
    "records": lambda path, x: npy(path, np.rec.fromarrays([x[:, 0], x[:, 1:]], [("a", "f8"), ("v", "f4", 4)])),
    "parquet": lambda path, x: table(path, **dict(zip(NAMES, x.T, strict=True))),
    "fixed lists of float16": lambda path, x: table(path, v=lists(x, pa.list_(pa.float16(), 5))),
    "a number and a list": lambda path, x: table(path, a=x[:, 0], v=lists(x[:, 1:], pa.large_list(pa.float16()))),
    "partitions": folder,
    "npy folder": npy_folder,
    "pandas index": indexed,
    "csv": text,
}


@pytest.mark.parametrize("write", WRITERS.values(), ids=WRITERS)
def test_a_file_gives_what_its_array_gives(write, blobs, tmp_path):
    array = np.where(abs(blobs) < 1, 0, blobs).astype(np.float16)
    path = write(tmp_path, array)
    expected, gas = (dn.NeuralGas(6, parts=3, passes=3).fit(source) for source in (array, path))
    np.testing.assert_allclose(gas.cluster_centers_, expected.cluster_centers_, atol=1e-12)
    np.testing.assert_array_equal(gas.labels_, expected.labels_)
    np.testing.assert_array_equal(gas.predict(path), expected.labels_)


def test_threads_read_one_file_even_if_they_take_turns_in_each_garbage_collection(blobs, tmp_path):
    def take_turns(*_):
        time.sleep(0)

    source, thresholds = open_rows(npy(tmp_path, blobs), Selection()), gc.get_threshold()
    gc.callbacks.append(take_turns)
    gc.set_threshold(5, 10**6)
    try:
        with threads.using(threads.Threads(3)):
            blocks = threads.parallel_map(lambda row: source.read(row, row + 1), range(1000))
    finally:
        gc.set_threshold(*thresholds)
        gc.callbacks.remove(take_turns)
    np.testing.assert_array_equal(np.concatenate(blocks), blobs[:1000])


def test_samples_too_large_for_a_pool_are_streamed(blobs, tmp_path, monkeypatch):
    monkeypatch.setattr(summing, "POOL_BYTES", 100)
    array = np.tile(blobs, (4, 1))
    gas = dn.NeuralGas(12, parts=2).fit(table(tmp_path, v=lists(array, pa.list_(pa.float64()))))
    assert gas.inertia_ == pytest.approx(2000 * blobs.reshape(12, 500, 5).var(axis=1).sum())


def test_neither_memory_nor_what_goes_to_workers_grows_with_the_file(tmp_path, monkeypatch):
    monkeypatch.setattr(tuning, "ROUND_NS", 3e6)
    monkeypatch.setattr(rows, "BLOCK_NUMBERS", 2**17)
    path = npy(tmp_path, np.random.default_rng(0).random((400_000, 16)))
    gas = dn.NeuralGas(4, passes=2, tolerance=1).fit(np.load(path)[:9000])
    tracemalloc.start()
    gas.fit(path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < path.stat().st_size / 6
    assert len(pickle.dumps(open_rows(path, Selection()))) < 5000
    gas.result_.save(tmp_path)
    np.testing.assert_array_equal(np.load(tmp_path / "labels.npy"), gas.predict(np.load(path)))


@pytest.mark.parametrize("gap", [pa.float32(), pa.int32(), pa.bool_(), pa.float16()], ids=str)
def test_a_null_is_counted_and_an_infinity_is_refused_with_its_file_row_and_column(gap, tmp_path):
    for name, hole in [("1.parquet", -1), ("2.parquet", 2500)]:
        cells = pa.array(np.ones(3000), mask=np.arange(3000) == hole).cast(gap)
        table(tmp_path, name, x=np.arange(3000) % 7, price=cells)
    gas = dn.NeuralGas(7, parts=4).fit(tmp_path)
    assert gas.result_.details["missing_values"] == 1 and gas.inertia_ < 1e-20
    table(tmp_path, "3.parquet", x=np.arange(3000) % 7, price=np.where(np.arange(3000) == 2500, np.inf, 1))
    with pytest.raises(dn.UserError, match=r"3\.parquet, row 2501 \(index 2500\), column 'price': inf"):
        dn.NeuralGas(parts=4).fit(tmp_path)


@pytest.mark.parametrize(
    ("write", "message"),
    [
        (lambda path: table(path, v=[[1.0, 2.0], [3.0]]), "row 2 .* 'v': a list of 1 numbers"),
        (lambda path: table(path, v=[None, [1.0, 2.0]]), "row 1 .* 'v': a missing value"),
        (lambda path: table(path, name_=["a"]), "no column of numbers"),
        (lambda path: table(path, "1.parquet", x=[1]) and table(path, y=[1]).parent, "'y'.* but .*'x'"),
        (lambda path: npy(path, np.zeros((2, 3, 4))), "rows by columns"),
        (lambda path: npy(path, np.zeros((0, 3))), "no rows"),
        (lambda path: npy(path, np.array([["a"]])), "real numbers"),
        (lambda path: npy(path, np.array([[{}]])), "not a .npy file of numbers"),
        (lambda path: npy(path, np.array([[1, np.inf]])), "row 1, column 2 .* inf is too large"),
        (lambda path: npz(path, train=np.eye(3), test=np.eye(3)), "'train', 'test'. Choose one, as in array=train"),
        (lambda path: npz(path, x=np.zeros((5, 2, 2)), y=np.zeros(5)), r"shape \(5, 2, 2\)"),
        (lambda path: npz(path, x=np.array([[{}, {}]])), "not a .npz file of numbers"),
        (lambda path: dn.NeuralGas(1).fit([[1.0]]).save(path / "c.npz") or path / "c.npz", "codebook="),
        (lambda path: vecs(path, [[1, 2], [3]]), "cut short"),
        (lambda path: vecs(path, [[1, 2], [3], [4, 5, 6]]), "row 2: it announces 1 numbers"),
        (lambda path: vecs(path, []), "cut short"),
        (lambda path: path, "holds no .npy or .parquet"),
        (lambda path: path / "absent.npy", "Cannot read"),
    ],
)
def test_a_file_that_cannot_be_used_is_refused_with_the_cause(write, message, tmp_path):
    with pytest.raises(dn.UserError, match=message):
        dn.NeuralGas(2).fit(write(tmp_path))


@pytest.mark.parametrize("write", [npy, WRITERS["parquet"]])
def test_a_changed_file_has_another_fingerprint_and_a_cut_one_is_refused(write, blobs, tmp_path):
    path, changed = write(tmp_path, blobs), blobs.copy()
    before = open_rows(path, Selection()).fingerprint()
    changed[3000, 1] += 1
    assert open_rows(write(tmp_path, changed), Selection()).fingerprint() != before
    path.write_bytes(path.read_bytes()[:-100])
    with pytest.raises(dn.UserError, match=path.name):
        open_rows(path, Selection())


@pytest.mark.parametrize("write", [npy, vecs, WRITERS["npz with labels"], WRITERS["a number and a list"]])
def test_a_damaged_file_is_read_or_refused_but_never_crashes(write, blobs, tmp_path):
    path, refused = write(tmp_path, blobs[:20].astype(np.float16)), 0
    for damaged in damaged_copies(path.read_bytes(), 150):
        path.write_bytes(damaged)
        try:
            assert np.isfinite(dn.NeuralGas(2, passes=1).fit(path).inertia_)
        except dn.UserError:
            refused += 1
    assert refused > 20


@pytest.mark.parametrize(("name", "dtype"), [("rows.bvecs", "u1"), ("rows.ivecs", "<i4")])
def test_vectors_of_whole_numbers_are_read(name, dtype, tmp_path):
    array = np.arange(30).reshape(10, 3) * 8
    np.testing.assert_array_equal(open_rows(vecs(tmp_path, array, name, dtype), Selection()).read(0, 10), array)


def test_one_array_of_several_is_chosen_by_name_and_a_huge_one_is_refused_unread(tmp_path, monkeypatch):
    path = npz(tmp_path, np.savez_compressed, train=np.zeros((10**6, 2)), test=np.eye(3))
    monkeypatch.setattr(arrays, "MOST_UNPACKED", 10**6)
    assert open_rows(path, Selection(array="test")).count == 3
    with pytest.raises(dn.UserError, match="Did you mean 'test'"):
        open_rows(path, Selection(array="tests"))
    with pytest.raises(dn.UserError, match=r"unpacks to 0\.016 GB"):
        open_rows(path, Selection(array="train"))


def test_labels_wait_in_a_private_file_and_a_full_folder_gets_a_message(blobs, tmp_path, monkeypatch):
    def fill(descriptor, *_):
        assert os.fstat(descriptor).st_mode & 0o077 == 0 and not list(tmp_path.iterdir())
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    monkeypatch.setattr(os, "posix_fallocate", fill, raising=False)
    with pytest.raises(dn.UserError, match=f"temporary folder {tmp_path}: No space left.*TMPDIR"):
        dn.NeuralGas(2).fit(blobs)
