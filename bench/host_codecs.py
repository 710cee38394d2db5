"""Time HCOMPRESS, PLIO and checksums beside CFITSIO, and print figures as the native benchmarks do.

    host_codecs.py [--side N] [--runs N] [--device cuda] [NAME...]

The images are generated, written by fitsio, and compared with what it reads back.
"""

import argparse
import os
import tempfile
import time
import timeit
from functools import partial
from pathlib import Path
from statistics import median

import fitsio
import numpy as np

import cfitsio
import headrace as hr
from calls import Reader, check, read_with_fitsio, report, require_real_gpu


def sky(side: int) -> np.ndarray:
    """Noise on a background, with a star in every few thousand pixels."""
    random = np.random.default_rng(0)
    image = random.normal(1200, 12, (side, side))
    star = np.exp(-np.add.outer(*[np.arange(-4, 5) ** 2] * 2) / 4)
    for y, x in random.integers(0, side - 9, (side**2 // 4000, 2)):
        image[y : y + 9, x : x + 9] += star * min(50 * random.pareto(0.8), 25000)
    return image


def mask(side: int) -> np.ndarray:
    """Flagged patches, lone pixels and bad columns."""
    random = np.random.default_rng(1)
    image = np.zeros((side, side), np.int32)
    for y, x, size in random.integers(1, (side, side, 24), (side**2 // 4000, 3)):
        image[y : y + size, x : x + size] |= 1 << random.integers(8)
    image[random.random(image.shape) < 0.002] |= 256
    image[:, random.integers(0, side, side // 400)] |= 512
    return image


def workloads(side: int) -> dict[str, tuple[np.ndarray, dict[str, object]]]:
    floats = sky(side).astype(np.float32)
    counts = floats.astype(np.uint16)
    hcompress = {"compress": "HCOMPRESS"}
    return {
        "hcompress": (counts, hcompress),
        "hcompress-smooth": (counts, hcompress | {"hcomp_scale": 4, "hcomp_smooth": True}),
        "hcompress-float": (floats, hcompress | {"dither_seed": 1}),
        "plio": (mask(side), {"compress": "PLIO"}),
        "plio-dense": (counts, {"compress": "PLIO"}),
    }


def time_read(name: str, read: Reader, path: str, expected: np.ndarray, runs: int) -> None:
    times = []
    for _ in range(runs):
        image = None  # freed before the clock starts
        start = time.perf_counter()
        image = read(path, 1)
        times.append((time.perf_counter() - start) * 1e3)
    check([image], [expected])
    report(name, median(times), f"{median(times) * 1e6 / expected.size:.2f} ns a pixel")


def time_verifying(folder: str, side: int, runs: int) -> None:
    """Each raises if a sum is wrong. A read of one pixel adds nothing to the time."""
    path = str(Path(folder, "summed.fits"))
    with fitsio.FITS(path, "rw") as file:
        file.write(np.random.default_rng(2).random((4, side, side), np.float32))
        file[0].write_checksum()
        ours = partial(hr.read_fits, path, section=(0, 0, slice(1)), verify=True)
        checks = {"fitsio": file[0].verify_checksum, "one": partial(ours, threads=1), "all": ours}
        for name, verify in checks.items():
            ms = median(timeit.repeat(verify, number=1, repeat=runs)) * 1e3
            report(f"verify.{name}", ms, f"{16e-6 * side**2 / ms:.1f} GB/s")


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("names", nargs="*")
    parser.add_argument("--side", type=int, default=2048)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--device", default="cpu")
    args = parser.parse_args()
    peers = {"fitsio": read_with_fitsio, "cfitsio": cfitsio.find_reader()}
    threads = {"one": 1, "two": 2, "all": len(os.sched_getaffinity(0))}
    ours = {name: partial(hr.read_fits, threads=count) for name, count in threads.items()}
    if args.device != "cpu":
        require_real_gpu()
        ours["cuda"] = partial(hr.read_fits, device=args.device)
    with tempfile.TemporaryDirectory() as folder:
        for workload, (image, options) in workloads(args.side).items():
            if args.names and workload not in args.names:
                continue
            path = str(Path(folder, f"{workload}.fits"))
            fitsio.write(path, image, **options)
            expected = read_with_fitsio(path, 1)
            for name, read in (peers | ours).items():
                if read is not None:
                    runs = args.runs if name in peers else 3 * args.runs
                    time_read(f"{workload}.{name}", read, path, expected, runs)
        if not args.names or "verify" in args.names:
            time_verifying(folder, args.side, args.runs)


if __name__ == "__main__":
    main()
