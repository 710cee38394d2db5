"""Every way to read, each with a file of its own and an independent reader's answer."""

import gzip
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

import fitsio
import numpy as np
from astropy.io import fits
from scipy import sparse, stats

import headrace as hr
from fits_files import noise
from h5ad_files import TIGHT, write_h5ad
from hdf5_files import GZIP, LZF, holding


class Reader(NamedTuple):
    path: Path
    read: Callable  # takes the path, and options such as device=
    expected: np.ndarray

    def check(self, path=None, **options):
        result = self.read(path or self.path, **options)
        result = result if isinstance(result, np.ndarray) else result.to_numpy()
        assert np.array_equal(result, self.expected)


def _iterated(path, **options):
    return list(hr.iter_fits([path] * 3, **options))[-1]


def _header(path, **_):
    return np.array(hr.fits_info(path, verify=True)[1].header["NAXIS2"])


def fits_readers(folder, rows, columns):
    image = noise((rows, columns), "u2").astype("i4") % 1000
    readers = {}
    for codec in ("RICE_1", "GZIP_2", "HCOMPRESS_1", "PLIO_1"):
        path = folder / f"{codec}.fits"
        fits.CompImageHDU(image, compression_type=codec).writeto(path, checksum=True)
        readers[codec] = Reader(path, hr.read_fits, image)
    fits.writeto(plain := folder / "plain.fits", image)
    (packed := folder / "plain.fits.gz").write_bytes(gzip.compress(plain.read_bytes(), 1))
    fitsio.write(floats := folder / "floats.fits", image.astype("f4"), compress="RICE")

    rice, boxes = readers["RICE_1"].path, [np.s_[-9:, 3:12], np.s_[:9, -9:]]
    return readers | {
        "plain": Reader(plain, hr.read_fits, image),
        "gzipped": Reader(packed, hr.read_fits, image),
        "dithered": Reader(floats, hr.read_fits, fitsio.read(floats)),
        "verify": Reader(rice, partial(hr.read_fits, verify=True), image),
        "header": Reader(rice, _header, np.array(rows)),
        "section": Reader(rice, partial(hr.read_fits, section=np.s_[1:, 5:]), image[1:, 5:]),
        "cutouts": Reader(
            rice, partial(hr.read_cutouts, sections=boxes), np.stack([image[box] for box in boxes])
        ),
        "batch": Reader(
            rice, lambda path, **how: hr.read_fits_batch([path] * 3, **how), np.stack([image] * 3)
        ),
        "iteration": Reader(rice, _iterated, image),
    }


def split_tile_reader(folder):
    image = noise((800, 700), "u1").astype("i4")
    fitsio.write(path := folder / "tile.fits", image, compress="GZIP", tile_dims=image.shape)
    return Reader(path, hr.read_fits, image)


def hdf5_readers(folder, rows, columns):
    values = noise((rows, columns), "u1").astype("i4")
    readers = {}
    for name, options in {"gzip": GZIP, "lzf": LZF, "by libhdf5": {"scaleoffset": 0}}.items():
        (path := folder / f"{name}.h5").write_bytes(holding(values, **options))
        readers[f"HDF5 {name}"] = Reader(path, hr.read_hdf5, values)

    x = (values[:, :24] % 5).astype("f4")
    groups = np.arange(rows) % 2
    path = write_h5ad(folder / "cells.h5ad", sparse.csr_matrix(x), groups, **GZIP)
    u = stats.mannwhitneyu(x[groups == 0], x[groups == 1]).statistic.astype("f8")

    def ranked(path, **options):
        return hr.ranksum_h5ad(path, "group", log_base=None, temp_dir=folder, **options).u[0]

    readers["h5ad"] = Reader(path, ranked, u)
    readers["h5ad in blocks"] = Reader(path, partial(ranked, memory_limit=TIGHT), u)
    return readers


def all_readers(folder, rows, columns):
    return fits_readers(folder, rows, columns) | hdf5_readers(folder, rows, columns)
