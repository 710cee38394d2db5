"""Time one job and watch its memory, at a size that its folder decides.

    scaling.py JOB FOLDER [--device D] [--runs N]

FOLDER is make_cells.py's for `screen`, with make_h5ad.py's files of log values, plain and gzip. The
job `inputs` adds FITS files in proportion to its cells. For every 3,000 cells:

read     hr.read_fits of 4096 x 4096 int32, in GZIP_2 rows
cutouts  hr.read_cutouts of 2,000 boxes of 64 x 64 from that image
batch    hr.read_fits_batch of 200 Rice files of 300 x 300 int16
stats    the command `headrace stats`, from PATH, on their folder
ranksum  hr.ranksum of 8,000 genes in 20 groups
h5ad     hr.ranksum_h5ad of the gzip file
hdf5     hr.read_hdf5 of its values and indices
table    the command `headrace ranksum -o` on the plain file

Memory is the most that the first call adds, its result included, or all that a command holds.
"""

import argparse
import json
import re
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import fitsio
import numpy as np

import h5ad
import headrace as hr
import make_large
from cells import (
    SAMPLING_SECONDS,
    Cells,
    Check,
    gpu_gauge,
    report,
    resident_bytes,
    time_series,
    watch,
)
from make_h5ad import path_of

USUAL_CELLS = 3000
BANDS = 16
BOXES = 2000
SIDE = 64
FRAMES = 200
BAND = np.random.default_rng(0).poisson(1000, (make_large.BAND_ROWS, make_large.COLUMNS))
FRAME = np.random.default_rng(1).poisson(1000, (300, 300)).astype("i2")


def scaled(count: int, cells: Cells) -> int:
    return max(1, round(count * cells.shape[0] / USUAL_CELLS))


def frames_of(cells: Cells) -> list[Path]:
    return [cells.folder / f"frames/{number}.fits" for number in range(scaled(FRAMES, cells))]


def image_of(cells: Cells) -> Path:
    return cells.folder / "image.fits.fz"


def write_inputs(cells: Cells, _: argparse.Namespace) -> None:
    if image_of(cells).exists():
        return
    first, *others = frames_of(cells)
    first.parent.mkdir(exist_ok=True)
    fitsio.write(first, FRAME, compress="RICE", clobber=True)
    for path in others:
        shutil.copyfile(first, path)
    unfinished = image_of(cells).with_suffix(".part")
    make_large.write_tiled(unfinished, BAND, scaled(BANDS, cells))
    unfinished.rename(image_of(cells))
    print(f"FITS files in {cells.folder.name}")


def measure_call(call: Callable[[], Any], check: Check, args: argparse.Namespace) -> None:
    gauges = [resident_bytes] if args.device == "cpu" else [resident_bytes, gpu_gauge()]
    result, peaks = watch(call, gauges)
    check(result)
    del result
    for place, mib in zip(("host", "device"), peaks, strict=False):
        report(place, mib, "MiB")
    time_series("time", call, check, args.runs, warm_up=False)


def measure_command(arguments: list[Any], check: Check, args: argparse.Namespace) -> None:
    """`check` gets what it prints. Its rusage is of no use: that starts at this process's peak."""
    command = ["headrace", *arguments, f"--device={args.device}"]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        status, peak_kib = Path(f"/proc/{process.pid}/status"), 0
        while found := re.search(r"VmHWM:\s*(\d+)", status.read_text()):
            peak_kib = int(found[1])
            time.sleep(SAMPLING_SECONDS)
    report("host", peak_kib / 2**10, "MiB")
    time_series("time", partial(subprocess.check_output, command), check, args.runs, warm_up=False)


def repeats(count: int, expected: np.ndarray) -> Check:
    def check(array: Any) -> None:
        found = array if isinstance(array, np.ndarray) else array.to_numpy()
        if not all(
            np.array_equal(each, expected) for each in found.reshape(count, *expected.shape)
        ):
            sys.exit("what was read differs from what was written")

    return check


def measure_read(cells: Cells, args: argparse.Namespace) -> None:
    call = partial(hr.read_fits, image_of(cells), device=args.device)
    measure_call(call, repeats(scaled(BANDS, cells), BAND), args)


def measure_cutouts(cells: Cells, args: argparse.Namespace) -> None:
    """Every band has boxes at the same places."""
    bands, rng = scaled(BANDS, cells), np.random.default_rng(0)
    corners = rng.integers(np.array(BAND.shape) - SIDE, size=(BOXES // BANDS, 2))
    expected = np.stack([BAND[row : row + SIDE, column : column + SIDE] for row, column in corners])
    corners = np.concatenate([np.add(corners, (band * len(BAND), 0)) for band in range(bands)])
    bounds = np.stack([corners, corners + SIDE], axis=-1)
    call = partial(hr.read_cutouts, image_of(cells), bounds, device=args.device)
    measure_call(call, repeats(bands, expected), args)


def measure_batch(cells: Cells, args: argparse.Namespace) -> None:
    call = partial(hr.read_fits_batch, frames_of(cells), device=args.device)
    measure_call(call, repeats(scaled(FRAMES, cells), FRAME), args)


def measure_stats(cells: Cells, args: argparse.Namespace) -> None:
    def check(output: bytes) -> None:
        means = [image["mean"] for image in json.loads(output)["images"]]
        if len(means) != scaled(FRAMES, cells) or not np.allclose(means, FRAME.mean(), 1e-12):
            sys.exit("the means differ from NumPy's")

    measure_command(["stats", cells.folder / "frames", "--json"], check, args)


def measure_ranksum(cells: Cells, args: argparse.Namespace) -> None:
    call = partial(hr.ranksum, cells.matrix, cells.labels, reference=0, device=args.device)
    measure_call(call, cells.checker(0), args)


def measure_h5ad(cells: Cells, args: argparse.Namespace) -> None:
    measure_call(h5ad.ranksum_h5ad(cells, "gzip", device=args.device), cells.checker(0), args)


def measure_hdf5(cells: Cells, args: argparse.Namespace) -> None:
    measure_call(
        partial(h5ad.read_hdf5, cells, device=args.device), h5ad.array_checker(cells), args
    )


def measure_table(cells: Cells, args: argparse.Namespace) -> None:
    with tempfile.TemporaryDirectory(dir=cells.folder) as folder:
        table = Path(folder, "table.csv")

        def check_and_remove(_: bytes) -> None:
            h5ad.check_table(table, cells, int(cells.labels.max()) * cells.shape[1])
            table.unlink()

        test = ["ranksum", path_of(cells, "plain"), "--groupby=group", "--reference=0"]
        measure_command([*test, "-o", table], check_and_remove, args)


def main() -> None:
    jobs = {
        "inputs": write_inputs,
        "read": measure_read,
        "cutouts": measure_cutouts,
        "batch": measure_batch,
        "stats": measure_stats,
        "ranksum": measure_ranksum,
        "h5ad": measure_h5ad,
        "hdf5": measure_hdf5,
        "table": measure_table,
    }
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("job", choices=jobs)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--runs", type=int, default=5)
    args = parser.parse_args()
    jobs[args.job](Cells(args.folder, "log"), args)


if __name__ == "__main__":
    main()
