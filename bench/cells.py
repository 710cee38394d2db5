"""What the rank-sum benchmarks share: make_cells.py's matrices, SciPy's answers, and measuring."""

import argparse
import ctypes
import os
import sys
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np
from scipy import sparse, stats

THREADS = len(os.sched_getaffinity(0))
VALUE_FILES = {"log": "lognorm.npy", "counts": "counts.npy"}
OUTPUTS = ("u", "z", "p", "p_adjusted", "log2_fold_change")
MEMORY_LIMIT = 2**30
SERIES_SECONDS = 4  # a slow call is repeated only until this is spent
SAMPLING_SECONDS = 0.0005
RANDOM_GENES = 10
PIECE_ITEMS = 2**22

Check = Callable[[Any], None]


def report(name: str, value: float, unit: str, note: str = "") -> None:
    print(f"{name:28} {value:10.4f} {unit:4} {note}", flush=True)


def in_pieces(work: Callable[[slice], Any], length: int) -> list[Any]:
    pieces = [slice(first, first + PIECE_ITEMS) for first in range(0, length, PIECE_ITEMS)]
    with ThreadPoolExecutor(THREADS) as pool:
        return list(pool.map(work, pieces))


def load(path: Path) -> np.ndarray:
    """As numpy.load for one axis, but on all threads."""
    stored = np.load(path, mmap_mode="r")
    array = np.empty(stored.shape, stored.dtype)
    with path.open("rb") as file:

        def read(piece: slice) -> int:
            offset = stored.offset + piece.start * array.itemsize
            return os.preadv(file.fileno(), [array[piece]], offset)

        if sum(in_pieces(read, array.size)) != array.nbytes:
            sys.exit(f"cannot read all of {path}")
    return array


@dataclass
class Cells:
    """A folder that make_cells.py wrote, and one of its two kinds of values."""

    folder: Path
    values: str

    @property
    def is_screen(self) -> bool:
        return self.folder.name.startswith("screen")

    @property
    def reference(self) -> int | None:
        return 0 if self.is_screen else None

    @property
    def log_base(self) -> float | None:
        return np.e if self.values == "log" else None

    @cached_property
    def labels(self) -> np.ndarray:
        return np.load(self.folder / "labels.npy")

    @cached_property
    def shape(self) -> tuple[int, ...]:
        return tuple(np.load(self.folder / "shape.npy").tolist())

    def is_current(self, derived: Path) -> bool:
        written = (self.folder / "shape.npy").stat().st_mtime
        return derived.exists() and derived.stat().st_mtime >= written

    def arrays(self, read: Callable[[Path], np.ndarray]) -> tuple[np.ndarray, ...]:
        indptr = np.load(self.folder / "indptr.npy")
        return (
            read(self.folder / VALUE_FILES[self.values]),
            read(self.folder / "indices.npy"),
            indptr.astype("i4") if indptr[-1] < 2**31 else indptr,
        )

    def mapped(self) -> tuple[np.ndarray, ...]:
        return self.arrays(lambda path: np.load(path, mmap_mode="r"))

    @cached_property
    def matrix(self) -> sparse.csr_matrix:
        return sparse.csr_matrix(self.arrays(load), shape=self.shape)

    def annotated(self, matrix: Any) -> Any:
        """The labels are the categorical column "group", named by their numbers."""
        import anndata
        import pandas as pd

        names = [str(group) for group in range(self.labels.max() + 1)]
        obs = pd.DataFrame(
            {"group": pd.Categorical.from_codes(self.labels, names)},
            index=[f"cell{cell}" for cell in range(self.labels.size)],
        )
        var = pd.DataFrame(index=[f"gene{gene}" for gene in range(self.shape[1])])
        uns = {"log1p": {"base": None}} if self.values == "log" else {}
        return anndata.AnnData(matrix, obs, var, uns)

    def sample_genes(self) -> tuple[np.ndarray, np.ndarray]:
        """Some genes, the densest and the outermost among them, and their dense columns."""
        values, indices, indptr = self.mapped()
        cells, total = self.shape
        drawn = np.random.default_rng(0).integers(total, size=RANDOM_GENES)
        genes = np.unique([0, total - 1, np.bincount(indices[:PIECE_ITEMS]).argmax(), *drawn])
        is_sampled = np.isin(np.arange(total), genes)
        columns = np.zeros((genes.size, cells))

        def gather(piece: slice) -> None:
            places = piece.start + np.flatnonzero(is_sampled.take(indices[piece]))
            rows = np.searchsorted(indptr, places, side="right") - 1
            columns[np.searchsorted(genes, indices[places]), rows] = values[places]

        in_pieces(gather, indices.size)
        return genes, columns

    def ask_scipy(self, reference: int | None) -> dict[str, np.ndarray]:
        genes, columns = self.sample_genes()
        by_size = np.bincount(self.labels).argsort()
        by_size = by_size[by_size != reference]
        groups = np.unique([*by_size[[0, by_size.size // 2, -1]], by_size.max()])
        undo_log = np.expm1 if self.log_base else np.positive

        def test(group: int, column: np.ndarray) -> list[float]:
            others = self.labels != group if reference is None else self.labels == reference
            sides = column[self.labels == group], column[others]
            u, p = stats.mannwhitneyu(*sides, use_continuity=False, method="asymptotic")
            own, other = (undo_log(side.mean()) + 1e-9 for side in sides)
            return [u, 1 if np.isnan(p) else p, np.log2(own / other)]

        with ThreadPoolExecutor(THREADS) as pool:
            jobs = [[pool.submit(test, group, column) for column in columns] for group in groups]
        u, p, fold = np.moveaxis([[job.result() for job in row] for row in jobs], 2, 0)
        return {"groups": groups, "genes": genes, "u": u, "p": p, "log2_fold_change": fold}

    def expected(self, reference: int | None) -> dict[str, np.ndarray]:
        """SciPy's answers for some groups and genes, kept in the folder for the next process."""
        path = self.folder / f"scipy-{self.values}-{reference}.npz"
        if not self.is_current(path):
            np.savez(path, **self.ask_scipy(reference))
        return dict(np.load(path))

    def checker(self, reference: int | None, names: tuple[str, ...] = OUTPUTS) -> Check:
        """Compares the named outputs of a result of hr.ranksum with SciPy's."""
        expected = self.expected(reference)

        def check(result: Any) -> None:
            tested = [int(group) for group in result.groups]
            rows = [tested.index(group) for group in expected["groups"]]
            sample, p = np.ix_(rows, expected["genes"]), result.p[rows]
            pairs = {
                "u": (result.u[sample], expected["u"], 0, 0),
                "z": (2 * stats.norm.sf(np.abs(result.z[sample])), expected["p"], 1e-10, 1e-300),
                "p": (result.p[sample], expected["p"], 1e-10, 1e-300),
                "p_adjusted": (
                    result.p_adjusted[rows],
                    stats.false_discovery_control(p, axis=1),
                    1e-12,
                    1e-300,
                ),
                "log2_fold_change": (
                    result.log2_fold_change[sample],
                    expected["log2_fold_change"],
                    0,
                    1e-8,
                ),
            }
            if wrong := [name for name in names if not np.allclose(*pairs[name])]:
                sys.exit(
                    f"{self.folder.name}, {self.values}: {', '.join(wrong)} differ from SciPy's"
                )

        return check


def time_once(call: Callable[[], Any], check: Check) -> float:
    """In ms. The result is checked, and freed, after the clock stops."""
    start = time.perf_counter()
    result = call()
    spent = (time.perf_counter() - start) * 1e3
    check(result)
    return spent


def time_series(
    name: str, call: Callable[[], Any], check: Check, runs: int, *, warm_up: bool = True
) -> float:
    """Reports the median, with the warm-up's time in the note."""
    first = f"; first call {time_once(call, check):.0f}" if warm_up else ""
    times = [time_once(call, check)]
    while len(times) < runs and sum(times) < SERIES_SECONDS * 1e3:
        times.append(time_once(call, check))
    note = f"{len(times)} runs, {min(times):.0f} to {max(times):.0f}{first}"
    report(name, median(times), "ms", note)
    return median(times)


def resident_bytes() -> int:
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGESIZE")


def gpu_gauge() -> Callable[[], int]:
    """Gives the bytes in use on the whole card, which therefore must have no other user."""
    driver, context = ctypes.CDLL("libcuda.so.1"), ctypes.c_void_p()

    def ask(symbol: str, *arguments: Any) -> None:
        if status := getattr(driver, symbol)(*arguments):
            raise RuntimeError(f"{symbol} gave error {status}")

    def used_bytes() -> int:
        free, total = ctypes.c_size_t(), ctypes.c_size_t()
        ask("cuCtxPushCurrent_v2", context)
        ask("cuMemGetInfo_v2", ctypes.byref(free), ctypes.byref(total))
        ask("cuCtxPopCurrent_v2", ctypes.byref(ctypes.c_void_p()))
        return total.value - free.value

    ask("cuInit", 0)
    ask("cuDevicePrimaryCtxRetain", ctypes.byref(context), 0)
    return used_bytes


def watch(call: Callable[[], Any], gauges: list[Callable[[], int]]) -> tuple[Any, list[float]]:
    """The result, and how many MiB each gauge rose at most. They are sampled as the call runs."""
    over = threading.Event()

    def highest(gauge: Callable[[], int]) -> int:
        peak = 0
        while not over.wait(SAMPLING_SECONDS):
            peak = max(peak, gauge())
        return max(peak, gauge())

    before = [gauge() for gauge in gauges]
    with ThreadPoolExecutor(len(gauges)) as pool:
        peaks = pool.map(highest, gauges)
        try:
            result = call()
        finally:
            over.set()
    return result, [(peak - start) / 2**20 for peak, start in zip(peaks, before, strict=True)]


def measure_limit(name: str, call: Callable[..., Any], check: Check, runs: int) -> None:
    """Peak memory beyond input, output and an empty CUDA context, and what the limit costs.

    `call` must be the process's first, or pooled memory would go uncounted.
    """
    limited = partial(call, memory_limit=MEMORY_LIMIT)
    gauges = [resident_bytes, gpu_gauge()] if name.endswith("cuda") else [resident_bytes]
    result, (host_mib, *gpu_mib) = watch(limited, gauges)
    check(result)
    output_mib = sum(getattr(result, output).nbytes for output in OUTPUTS) / 2**20
    report(f"{name}.host", host_mib - output_mib, "MiB", f"beyond {output_mib:.0f} MiB of output")
    if gpu_mib:
        report(f"{name}.device", gpu_mib[0], "MiB")

    def check_identical(other: Any) -> None:
        for output in OUTPUTS:
            if not np.array_equal(getattr(other, output), getattr(result, output)):
                sys.exit(f"{name}: {output} depends on the memory limit")

    time_series(f"{name}.limited", limited, check, runs, warm_up=False)
    time_once(call, check_identical)
    time_series(f"{name}.free", call, check, runs, warm_up=False)


def main(usage: str, measures: dict[str, Callable[[Cells, argparse.Namespace], None]]) -> None:
    parser = argparse.ArgumentParser(usage=usage)
    parser.add_argument("what", choices=measures)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--values", default=",".join(VALUE_FILES))
    parser.add_argument("--runs", type=int, default=5)
    parser.add_argument("--threads", default="all")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--codecs", default="gzip")
    args = parser.parse_args()
    args.threads = {
        name: int(name.replace("all", str(THREADS))) for name in args.threads.split(",")
    }
    args.codecs = args.codecs.split(",")
    for values in args.values.split(","):
        measures[args.what](Cells(args.folder, values), args)
