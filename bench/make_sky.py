#!/usr/bin/env python3
"""Seeded FITS files for read benchmarks, written by CFITSIO (needs numpy and fitsio).

    make_sky.py OUT_DIR [WORKLOAD ...] [--rows 4000] [--seed 0]

Each workload is two files, WORKLOAD-0.fits.fz and WORKLOAD-1.fits.fz, with images of
4072 x ROWS pixels in HDUs 1 to 3.

exposure   float32 science, int32 mask, float32 variance; lossless GZIP_2, one row per tile
bigtile    the same pixels in tiles of 512 rows (about 8 MiB each)
onetile    the same pixels with each image as one tile
quantized  the same pixels as RICE_1 rows, q = 16; dither 1 in file 0, dither 2 in file 1
rawframe   three uint16 CCD frames; RICE_1 rows
"""

import argparse
import os
from concurrent.futures import ProcessPoolExecutor

import fitsio
import numpy as np

COLUMNS = 4072
SKY = 1000.0
WORKLOADS = ("exposure", "bigtile", "onetile", "quantized", "rawframe")


def stars(rows: int, rng: np.random.Generator) -> np.ndarray:
    """Moffat profiles with power-law fluxes, five to a row of pixels."""
    image = np.zeros((rows, COLUMNS), np.float32)
    for _ in range(5 * rows):
        x, y = rng.random() * COLUMNS, rng.random() * rows
        flux = min(2e6, 600 * (1 - rng.random()) ** -1.25)
        reach = 40 if flux > 1e5 else 15
        box = np.s_[
            max(0, int(y) - reach) : min(rows, int(y) + reach),
            max(0, int(x) - reach) : min(COLUMNS, int(x) + reach),
        ]
        j, i = np.ogrid[box]
        image[box] += flux / (8 * np.pi) / (1 + ((j - y) ** 2 + (i - x) ** 2) / 16) ** 3
    return image


def planes(workload: str, rows: int, rng: np.random.Generator) -> list[np.ndarray]:
    light = stars(rows, rng)
    sigma = np.sqrt(light + SKY)

    def observe() -> np.ndarray:
        return light + sigma * rng.standard_normal(light.shape, np.float32)

    if workload == "rawframe":
        return [np.clip(observe() + SKY + 1500, 0, 65535).astype(np.uint16) for _ in range(3)]
    science = observe()
    mask = (light > 8).astype(np.int32) << 5 | (light > 3e4).astype(np.int32) << 1
    mask[:, rng.integers(COLUMNS, size=6)] |= 1
    return [science, mask, science + np.float32(SKY)]


def write(out_dir: str, workload: str, index: int, rows: int, seed: int) -> str:
    options = {
        "exposure": {"compress": "GZIP_2", "qlevel": None},
        "bigtile": {"compress": "GZIP_2", "qlevel": None, "tile_dims": (min(512, rows), COLUMNS)},
        "onetile": {"compress": "GZIP_2", "qlevel": None, "tile_dims": (rows, COLUMNS)},
        "quantized": {"compress": "RICE", "qlevel": 16.0, "qmethod": index + 1, "dither_seed": 42},
        "rawframe": {"compress": "RICE"},
    }[workload]
    images = planes(workload, rows, np.random.default_rng([seed, index]))
    path = os.path.join(out_dir, f"{workload}-{index}.fits.fz")
    with fitsio.FITS(path, "rw", clobber=True) as file:
        for image in images:
            file.write(image, **options)
    decoded = sum(image.nbytes for image in images)
    return f"{path}: {decoded / 1e6:.1f} MB decoded, ratio {decoded / os.path.getsize(path):.2f}"


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("out_dir")
    parser.add_argument("workloads", nargs="*", metavar="WORKLOAD")
    parser.add_argument("--rows", type=int, default=4000)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    if unknown := set(args.workloads) - set(WORKLOADS):
        parser.error(f"unknown workload {sorted(unknown)}; choose from {WORKLOADS}")
    os.makedirs(args.out_dir, exist_ok=True)
    with ProcessPoolExecutor() as pool:
        jobs = [
            pool.submit(write, args.out_dir, workload, index, args.rows, args.seed)
            for workload in args.workloads or WORKLOADS
            for index in range(2)
        ]
        for job in jobs:
            print(job.result())


if __name__ == "__main__":
    main()
