"""Time each array operation from Python: on the CPU beside NumPy, and the median beside CuPy.

    ops_python.py [--threads N] [--sizes 10,16,23] [--dtypes u1,i2,f4,f8] [OPERATION...]

Every result is checked, and a wrong one makes the exit status 1. Both sides allocate their outputs.
A cell is our median time, then its ratio to NumPy's, marked with ! if that is above 1.
"""

import argparse
import sys
import time
from collections.abc import Callable, Iterator
from statistics import median
from typing import Any, NamedTuple

import numpy as np

import headrace as hr

BATCH_SECONDS = 0.001
BATCHES = 5
SEGMENT = 256
GPU_ITEMS = 2**28
GPU_SPEEDUP = 5


class Contest(NamedTuple):
    name: str
    ours: Callable[[], Any]
    numpy: Callable[[], Any]
    check: Callable[[Any], bool] | None = None
    """For a result that need not equal NumPy's."""


def pixels(dtype: str, size: int) -> np.ndarray:
    """Noise about a level, like a sky image's, with all values above 0."""
    level = 100 if dtype[1] == "1" else 10_000
    noise = np.random.default_rng(0).standard_normal(size, np.float32)
    return (level * (1 + noise.clip(-6, 6).astype("f8") / 30)).astype(dtype)


def first(matches: np.ndarray) -> int | None:
    index = matches.argmax()
    return index if matches[index] else None


def precedes(a: np.ndarray, b: np.ndarray) -> bool:
    index = first(a != b)
    return index is not None and a[index] < b[index]


def sort_pairs(keys: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    order = np.argsort(keys, kind="stable")
    return keys[order], values[order]


def contests(x: np.ndarray, threads: int | None) -> Iterator[Contest]:
    """Searches find nothing, or their last element, so that both sides read everything."""
    t = threads
    last_differs = x.copy()
    last_differs[-1] += 1
    span = (float(x.min()), float(x.max()))
    edges = np.geomspace(*span, 101)
    q = [0.01, 0.25, 0.75, 0.99]
    matrix = x.reshape(1 << (x.size.bit_length() // 2), -1)
    offsets = np.arange(0, x.size + 1, SEGMENT)
    indices = np.arange(x.size, dtype="u4")
    scratch, numpy_scratch = x.copy(), x.copy()
    distinct = count_sorted(x)
    wide = "f8" if x.dtype.kind == "f" else None

    def near(reference: Callable[[], Any], tolerance: float) -> Callable[[Any], bool]:
        return lambda got: np.allclose(got, reference(), rtol=tolerance, atol=0)

    yield Contest(
        "sum", lambda: hr.sum(x, threads=t), x.sum, near(lambda: x.sum(dtype=wide), 1e-12)
    )
    yield Contest("min", lambda: hr.min(x, threads=t), x.min)
    yield Contest("argmax", lambda: hr.argmax(x, threads=t), x.argmax)
    yield Contest("find", lambda: hr.find(x, "<", 1, threads=t), lambda: first(x < 1))
    yield Contest(
        "mismatch",
        lambda: hr.mismatch(x, last_differs, threads=t),
        lambda: first(x != last_differs),
    )
    yield Contest(
        "compare",
        lambda: hr.lexicographical_compare(x, last_differs, threads=t),
        lambda: precedes(x, last_differs),
    )
    yield Contest(
        "histogram",
        lambda: hr.histogram(x, 100, span, threads=t),
        lambda: np.histogram(x, 100, span),
    )
    yield Contest(
        "histogram/edges", lambda: hr.histogram(x, edges, threads=t), lambda: np.histogram(x, edges)
    )
    yield Contest("median", lambda: hr.median(x, threads=t), lambda: np.median(x))
    yield Contest(
        "quantile",
        lambda: hr.quantile(x, q, threads=t),
        lambda: np.quantile(x, q),
        near(lambda: np.quantile(x, q), 1e-7),
    )
    # numpy.unique hashes integers, which for many of them is slower than this.
    yield Contest(
        "count_distinct", lambda: hr.count_distinct(x, threads=t), lambda: count_sorted(x)
    )
    yield Contest(
        "hyperloglog",
        lambda: hr.HyperLogLog(10).add(x, threads=t).estimate(),
        lambda: count_sorted(x),
        near(lambda: distinct, 0.13),
    )
    yield Contest(
        "cumsum",
        lambda: hr.cumsum(x, threads=t),
        x.cumsum,
        near(lambda: x.cumsum(dtype=wide), 1e-7),
    )
    yield Contest("sort", lambda: hr.sort(x, threads=t), lambda: fastest_sort(x))
    yield Contest(
        "sort/segments",
        lambda: hr.sort(x, offsets=offsets, threads=t),
        lambda: fastest_sort(x.reshape(-1, SEGMENT)).reshape(-1),
    )
    if x.size <= 2**20:  # NumPy takes seconds for more
        yield Contest(
            "sort/pairs",
            lambda: hr.sort(x, values=indices, threads=t),
            lambda: sort_pairs(x, indices),
        )
    yield Contest("copy/strided", lambda: hr.copy(x[::2], threads=t), lambda: x[::2].copy())
    yield Contest("copy/transpose", lambda: hr.copy(matrix.T, threads=t), lambda: matrix.T.copy())
    yield Contest("transform", lambda: hr.transform(x, "add", 3, threads=t), lambda: x + 3)
    yield Contest(
        "for_each",
        lambda: hr.for_each(scratch, "add", 1, threads=t),
        lambda: np.add(numpy_scratch, 1, out=numpy_scratch),
        lambda _: np.array_equal(scratch, x + 1),
    )


def fastest_sort(x: np.ndarray) -> np.ndarray:
    """NumPy's stable sort of bytes is a radix sort, and beats its default."""
    return np.sort(x, kind="stable" if x.itemsize == 1 else None)


def count_sorted(x: np.ndarray) -> int:
    ordered = fastest_sort(x)
    return 1 + np.count_nonzero(ordered[1:] != ordered[:-1])


def is_equal(got: Any, expected: Any) -> bool:
    if isinstance(got, tuple):
        return all(map(is_equal, got, expected))
    return np.array_equal(got, expected)


def seconds(work: Callable[[], Any], repeats: int = 1) -> float:
    start = time.perf_counter()
    for _ in range(repeats):
        work()
    return (time.perf_counter() - start) / repeats


def race(*runners: Callable[[], Any]) -> list[float]:
    """The median time of each. They take turns, so that drift is shared; slow ones run once."""
    trials = [seconds(each) for each in runners]
    times = [[trial] if trial > 50 * BATCH_SECONDS else [] for trial in trials]
    for _ in range(BATCHES):
        for work, trial, measured in zip(runners, trials, times, strict=True):
            if trial <= 50 * BATCH_SECONDS:
                measured.append(seconds(work, max(int(BATCH_SECONDS / trial), 1)))
    return [median(measured) for measured in times]


def measure_cpu(size: int, args: argparse.Namespace) -> bool:
    """Prints a table with a row for each operation, and returns whether all results were right."""
    cells: dict[str, list[tuple[float, float]]] = {}
    wrong = set()
    for dtype in args.dtypes:
        for name, ours, numpy, check in contests(pixels(dtype, size), args.threads):
            if args.operations and name.split("/")[0] not in args.operations:
                continue
            if not (check(ours()) if check else is_equal(ours(), numpy())):
                wrong.add(name)
            our_time, numpy_time = race(ours, numpy)
            cells.setdefault(name, []).append((our_time, our_time / numpy_time))

    names = "".join(f"{np.dtype(dtype).name:>17} " for dtype in args.dtypes)
    print(f"\n{f'2^{size.bit_length() - 1} items, us':16}{names}")
    for name, row in cells.items():
        shown = "".join(
            f"{spent * 1e6:11.1f} {ratio:5.2f}{' !'[ratio > 1]}" for spent, ratio in row
        )
        verdict = "MISSED" if any(ratio > 1 for _, ratio in row) else "met"
        print(f"{name:16}{shown}  {'WRONG RESULT' if name in wrong else verdict}", flush=True)
    return not wrong


def measure_gpu_median() -> bool:
    gpus = [device.name for device in hr.devices()[1:] if "stand-in" not in device.name]
    try:
        import cupy
    except ImportError:
        gpus = []
    if not gpus:
        print("\nThe median beside CuPy was not measured: that needs CuPy and a real GPU.")
        return True
    print(f"\nmedian of 2^28 float32 on {gpus[0]}, us")
    all_right = True
    noise = cupy.random.default_rng(0).standard_normal(GPU_ITEMS + 1, dtype="f4")
    for name, x in [
        ("about 0", noise[:-1]),
        ("off by one", noise[1:]),
        ("sky", 1000 + 20 * noise[1:]),
    ]:
        right = hr.median(x) == cupy.median(x).item()
        ours, peer = race(lambda x=x: hr.median(x), lambda x=x: cupy.median(x).item())
        verdict = "WRONG RESULT" if not right else "met" if peer >= GPU_SPEEDUP * ours else "MISSED"
        speedup = f"{peer / ours:5.1f} times as fast >= {GPU_SPEEDUP}"
        print(f"{name:16}{ours * 1e6:11.1f}   CuPy {peer * 1e6:9.1f}  {speedup}  {verdict}")
        all_right &= right
    return all_right


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("operations", nargs="*", help="such as sum or sort; by default all")
    parser.add_argument("--threads", type=int)
    parser.add_argument("--sizes", default="10,16,23", help="powers of two, from 8 on")
    parser.add_argument("--dtypes", default="u1,i2,f4,f8", type=lambda text: text.split(","))
    args = parser.parse_args()
    cpu = hr.devices()[0]
    print(f"# {cpu.name}, {args.threads or cpu.processors} threads, NumPy {np.__version__}")
    right = [measure_cpu(2 ** int(power), args) for power in args.sizes.split(",")]
    if not args.operations or "median" in args.operations:
        right.append(measure_gpu_median())
    sys.exit(0 if all(right) else 1)


if __name__ == "__main__":
    main()
