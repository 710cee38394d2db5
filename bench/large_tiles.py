"""Time reads of images with few, large tiles, and print figures as the native benchmarks do.

    large_tiles.py FILE... [--device cuda] [--runs N]

Every way of reading HDUs 1 to 3 must give the same CRC-32, which run.py compares with fitsio's.
"""

import argparse
import sys
import time
import zlib
from collections.abc import Callable
from statistics import median
from typing import Any

import numpy as np

import headrace as hr
from calls import HDUS, report, require_real_gpu


def on_host(array: Any) -> np.ndarray:
    return array if isinstance(array, np.ndarray) else array.to_numpy()


def crc32_of(result: Any) -> int:
    """Of images in the order of the files, or of a tuple with a stack for each HDU."""
    images = map(on_host, result)
    if isinstance(result, tuple):
        images = (image for file in zip(*images, strict=True) for image in file)
    crc = 0
    for image in images:
        crc = zlib.crc32(image, crc)
    return crc


def measure(name: str, read: Callable[[], Any], warmups: int, runs: int) -> int:
    times = []
    for _ in range(warmups + runs):
        result = None  # freed before the clock starts
        start = time.perf_counter()
        result = read()
        times.append((time.perf_counter() - start) * 1e3)
    times = times[warmups:]
    report(name, median(times), f"{min(times):.2f} to {max(times):.2f}")
    return crc32_of(result)


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("paths", nargs="+")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--runs", type=int, default=15)
    args = parser.parse_args()

    def one_by_one(**options: Any) -> Callable[[], Any]:
        return lambda: [hr.read_fits(path, hdu, **options) for path in args.paths for hdu in HDUS]

    def as_batch() -> Any:
        return hr.read_fits_batch(args.paths, list(HDUS), device=args.device)

    sums = set()
    if args.device != "cpu":
        require_real_gpu()
        sums.add(measure("batch", as_batch, 3, args.runs))
        sums.add(measure("read", one_by_one(device=args.device), 3, args.runs))
    sums.add(measure("cpu.all", one_by_one(), 1, 3))
    sums.add(measure("cpu.one", one_by_one(threads=1), 0, 1))
    if len(sums) > 1:
        sys.exit("the reads disagree")
    print(f"crc32 {sums.pop()} -")


if __name__ == "__main__":
    main()
