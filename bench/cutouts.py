"""Time cutouts and sections beside fitsio's, and print figures as the native benchmarks do.

The image is one of make_sky.py's 16-bit frames, 4072 x 4000, in Rice tiles of 100 x 100. The boxes
are 64 x 64, at seeded places and in no order. Both readers open the file inside the clock, fitsio
once for all boxes; it is also timed reading the whole image for NumPy to slice.
Every result is compared with NumPy's slices of fitsio's whole image.
"""

import argparse
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

import fitsio
import numpy as np

import headrace as hr
import make_sky
from calls import check, report, require_real_gpu

BOXES = 10_000
SIDE = 64
SMALL = np.s_[1970:2034, 1970:2034]  # in four tiles
LARGE = np.s_[33:-33, 33:-33]


def make_input(folder: Path) -> str:
    path = folder / "cutouts.fits.fz"
    if not path.exists():
        image = make_sky.planes("rawframe", 4000, np.random.default_rng(0))[0]
        unfinished = path.with_suffix(".part")
        fitsio.write(unfinished, image, compress="RICE", tile_dims=(100, 100), clobber=True)
        unfinished.rename(path)
    return str(path)


def time_call(name: str, read: Callable[[], Any], expected: np.ndarray, runs: int) -> None:
    """With several runs, the first is a warm-up."""
    times, result = [], None
    for _ in range(runs):
        result = None  # freed before the clock starts
        start = time.perf_counter()
        result = read()
        times.append((time.perf_counter() - start) * 1e3)
    check([np.stack(result) if isinstance(result, list) else result], [expected])
    warm = times[1:] or times
    report(name, median(warm), f"{min(warm):.3f} to {max(warm):.3f}; first {times[0]:.1f}")


def cut_with_fitsio(path: str, sections: list[Any]) -> list[np.ndarray]:
    with fitsio.FITS(path) as file:
        hdu = file[1]
        return [hdu[section] for section in sections]


def slice_fitsios_image(path: str, sections: list[Any]) -> np.ndarray:
    image = fitsio.read(path)
    return np.stack([image[section] for section in sections])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="of inputs; the image is generated if missing")
    parser.add_argument("--devices", default="cpu", help="cpu, cuda or both, with a comma between")
    parser.add_argument("--runs", type=int, default=12)
    parser.add_argument("--no-peer", action="store_true", help="leave fitsio's timings out")
    args = parser.parse_args()
    path = make_input(args.folder)
    image = fitsio.read(path)
    starts = np.random.default_rng(1).integers(0, np.subtract(image.shape, SIDE - 1), (BOXES, 2))
    bounds = np.stack([starts, starts + SIDE], axis=-1)
    sections = [np.s_[y : y + SIDE, x : x + SIDE] for y, x in starts.tolist()]
    stack = np.stack([image[section] for section in sections])

    places: dict[str, dict[str, Any]] = {}
    if "cuda" in args.devices:
        require_real_gpu()
        places["cuda"] = {"device": "cuda"}
    if "cpu" in args.devices:
        places |= {"two": {"threads": 2}, "all": {}}
    for place, options in places.items():
        cut, read = (
            partial(hr.read_cutouts, path, **options),
            partial(hr.read_fits, path, **options),
        )
        time_call(f"many.{place}", partial(cut, sections), stack, args.runs)
        time_call(f"bounds.{place}", partial(cut, bounds), stack, args.runs)
        time_call(f"small.{place}", partial(read, section=SMALL), image[SMALL], 10 * args.runs)
        large = np.ascontiguousarray(image[LARGE])
        time_call(f"large.{place}", partial(read, section=LARGE), large, args.runs)
        time_call(f"whole.{place}", read, image, args.runs)
    if not args.no_peer:
        small = image[SMALL]
        time_call("small.fitsio", lambda: cut_with_fitsio(path, [SMALL])[0], small, 10 * args.runs)
        time_call("sliced.fitsio", partial(slice_fitsios_image, path, sections), stack, 2)
        time_call("many.fitsio", partial(cut_with_fitsio, path, sections), stack, 1)


if __name__ == "__main__":
    main()
