"""Time reads of many FITS images, and print figures as the native benchmarks do.

    batches.py cuda FILE... [--runs N]    HDUs 1 to 3 as one batch, file by file, and by cuPhoton
    batches.py small FOLDER [--runs N] [--devices cpu,cuda]   1,000 files of 300 x 300, and fitsio

The last result of each series is compared with fitsio's. Results are freed after the clock stops.
"""

import argparse
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

import fitsio
import numpy as np

import headrace as hr
from calls import HDUS, check, read_with_fitsio, report, require_real_gpu

SMALL_FILES = 1000
SMALL_SHAPE = (300, 300)


def timed(name: str, read: Callable[[], Any], warmups: int, runs: int) -> Any:
    times = []
    for _ in range(warmups + runs):
        result = None
        start = time.perf_counter()
        result = read()
        times.append((time.perf_counter() - start) * 1e3)
    kept = times[warmups:]
    report(name, median(kept), f"{min(kept):.2f} to {max(kept):.2f}; first {times[0]:.1f}")
    return result


def file_by_file(stacks: list[np.ndarray]) -> list[np.ndarray]:
    return [image for images in zip(*stacks, strict=True) for image in images]


def time_cuphoton(paths: list[str], expected: list[np.ndarray], runs: int) -> None:
    """At its defaults, and with all files in one decoding batch."""
    try:
        import cupy
        from cuphoton.xdr import batch_to_device
    except ImportError as error:
        print(f"skipped cuPhoton: {error}")
        return

    def read(**options: Any) -> Any:
        stacks = batch_to_device(paths, HDUS, native_batcher=True, **options)
        cupy.cuda.Device().synchronize()
        return stacks

    for name, options in (("default", {}), ("together", {"decode_batch_files": len(paths)})):
        stacks = timed(f"cuphoton.{name}", partial(read, **options), 2, runs)
        check(file_by_file([stack.get() for stack in stacks]), expected)


def measure_cuda(args: argparse.Namespace) -> None:
    paths, runs = args.paths, args.runs or 21
    with ProcessPoolExecutor() as pool:  # before CUDA starts
        jobs = [pool.submit(read_with_fitsio, path, hdu) for path in paths for hdu in HDUS]
        expected = [job.result() for job in jobs]
    require_real_gpu()
    stacks = timed("whole", partial(hr.read_fits_batch, paths, HDUS, device="cuda"), 3, runs)
    check(file_by_file([stack.to_numpy() for stack in stacks]), expected)
    files = timed("iter", lambda: list(hr.iter_fits(paths, HDUS, device="cuda")), 3, runs)
    check([image for images in files for image in images], expected)
    if hr.fits_info(paths[0])[1].compression.startswith("GZIP"):  # it has no other codec
        time_cuphoton(paths, expected, min(runs, 7))


def write_small(folder: str, kind: str, compress: str | None) -> tuple[list[str], np.ndarray]:
    """CCD frames of 16 bits, with the noise of the sky."""
    rng = np.random.default_rng(0)
    noise = rng.standard_normal((SMALL_FILES, *SMALL_SHAPE), np.float32)
    images = (1000 + 30 * noise).astype(np.int16)
    paths = [str(Path(folder, f"{kind}-{number}.fits")) for number in range(SMALL_FILES)]
    for path, image in zip(paths, images, strict=True):
        fitsio.write(path, image, compress=compress)
    return paths, images


def time_small(kind: str, paths: list[str], images: np.ndarray, args: argparse.Namespace) -> None:
    runs = args.runs or 3

    def one_call_each(name: str, read: Callable[[str], Any]) -> None:
        check(timed(f"{kind}.{name}", lambda: [read(path) for path in paths], 1, runs), [*images])

    one_call_each("fitsio", fitsio.read)
    for device in args.devices.split(","):
        one_call_each(f"{device}.calls", partial(hr.read_fits, device=device))
        batch = partial(hr.read_fits_batch, paths, device=device)
        check([timed(f"{kind}.{device}.batch", batch, 1, runs)], [images])


def measure_small(args: argparse.Namespace) -> None:
    if "cuda" in args.devices:
        require_real_gpu()
    for kind, compress in (("plain", None), ("rice", "RICE")):
        with tempfile.TemporaryDirectory(dir=args.paths[0]) as folder:
            time_small(kind, *write_small(folder, kind, compress), args)


def main() -> None:
    measures = {"cuda": measure_cuda, "small": measure_small}
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("what", choices=measures)
    parser.add_argument("paths", nargs="+")
    parser.add_argument("--runs", type=int)
    parser.add_argument("--devices", default="cpu")
    args = parser.parse_args()
    measures[args.what](args)


if __name__ == "__main__":
    main()
