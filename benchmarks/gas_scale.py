"""Neural gas on a file of several gigabytes: memory, growth with the rows, and two actors against one."""

import math
import statistics
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from benchmarks import harness  # isort: skip

import numpy as np
import psutil

import distneuro as dn

WIDTH, PROTOTYPES, BLOCK = 32, 256, 2**17


def write(path: Path, count: int) -> Path:
    """float32 rows from 256 Gaussians; as Parquet, one list column in row groups of `BLOCK` rows."""
    rng = np.random.default_rng(0)
    centres, noise = (rng.standard_normal((rows, WIDTH), np.float32) for rows in (PROTOTYPES, 8 * BLOCK))
    sizes = np.diff([*range(0, count, BLOCK), count])
    blocks = (centres[rng.integers(256, size=n)] + 0.6 * noise[rng.integers(7 * BLOCK) :][:n] for n in sizes)
    if path.suffix == ".npy":
        with path.open("wb") as file:
            header = {"descr": "<f4", "fortran_order": False, "shape": (count, WIDTH)}
            np.lib.format.write_array_header_1_0(file, header)
            file.writelines(block.data for block in blocks)
    else:
        import pyarrow as pa
        from pyarrow import parquet

        schema = pa.schema({"vector": pa.list_(pa.float32(), WIDTH)})
        with parquet.ParquetWriter(path, schema, use_dictionary=False) as writer:
            for block in blocks:
                writer.write_table(pa.table([pa.FixedSizeListArray.from_arrays(block.ravel(), WIDTH)], schema))
    return path


@contextmanager
def peak_memory() -> Iterator[list[int]]:
    """The most that this process, and that any of its descendants, had resident: a bound on their private memory."""
    peaks, done, me = [0, 0], threading.Event(), psutil.Process()

    def watch() -> None:
        others: list[psutil.Process] = []
        for tick in range(2**62):
            others = others if tick % 20 else me.children(recursive=True)
            for process in (me, *others):
                with suppress(psutil.Error):
                    peaks[process is not me] = max(peaks[process is not me], process.memory_info().rss)
            if done.wait(0.1):
                return

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        yield peaks
    finally:
        done.set()
        watcher.join()


def pass_seconds(result: dn.Result, rows: int) -> float:
    """The median of the passes over all the rows."""
    history = result.history
    ends = np.flatnonzero(np.isfinite(history["error"]))
    whole = np.diff(history["evaluations"][ends]) == rows
    return statistics.median(np.diff(history["seconds"][ends])[whole])


def main() -> None:
    parser = harness.arguments(__doc__, ["npy", "parquet"], seeds=1)
    parser.add_argument("--gigabytes", type=float, default=4)
    parser.add_argument("--workers", type=int, nargs="+", default=[1, 2])
    options = parser.parse_args()
    print(harness.hardware("ray", "pyarrow"))
    count = math.ceil(options.gigabytes * 1e9 / (4 * WIDTH * 10)) * 10
    table = harness.Table("rows", "actors", "error", "passes", "seconds", "a whole pass, s", "driver, MB", "others, MB")
    with tempfile.TemporaryDirectory() as folder:
        paths = {rows: write(Path(folder) / f"{rows}.{options.suite}", rows) for rows in (count // 10, count)}
        dn.NeuralGas(PROTOTYPES, workers=max(options.workers), stop=dn.Stop(steps=2)).fit(paths[count // 10])
        runs = [(count // 10, options.workers[-1]), *((count, workers) for workers in options.workers)]
        for seed in range(options.seeds):
            for rows, workers in runs:
                gas, began = dn.NeuralGas(PROTOTYPES, workers=workers, random_state=seed), time.perf_counter()
                with peak_memory() as peaks:
                    result = gas.fit(paths[rows]).result_
                seconds = [time.perf_counter() - began, pass_seconds(result, rows)]
                table.row(rows, workers, f"{result.objective:.5g}", result.steps, *seconds, *(p >> 20 for p in peaks))


if __name__ == "__main__":
    main()
