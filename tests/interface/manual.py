"""The code blocks of README.md and docs/, and the files and names that they take for granted."""

import re
import shutil
import textwrap
from contextlib import contextmanager
from itertools import repeat
from types import SimpleNamespace
from typing import NamedTuple

import anndata
import astropy.io.fits
import astropy.wcs
import numpy as np
import pandas as pd
import pytest
from astropy.io import fits
from scipy import sparse

import headrace as hr
from newcomer import ROOT

FENCED = re.compile(r"^( *)```(\w*)\n(.*?)^\1```$", re.MULTILINE | re.DOTALL)
SHAPE = (128, 272)
IMAGES = ("image.fits.fz", "image.fits", "a.fits", "b.fits", "night/1.fits")
EXPOSURES = ("exposure-0.fits.fz", "exposure-1.fits.fz")
MATRICES = ("cells.h5ad", "screen.h5ad", "plate1.h5ad", "plate2.h5ad")


class Block(NamedTuple):
    place: str
    language: str
    text: str


def all_blocks():
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]:
        text = page.read_text()
        for found in FENCED.finditer(text):
            line = text.count("\n", 0, found.start()) + 1
            yield Block(f"{page.name}:{line}", found[2], textwrap.dedent(found[3]))


def cells():
    counts = np.random.default_rng(0).poisson(2, (120, 60)).astype("f4")
    kinds = {"cell_type": ["B", "NK", "T"], "guide": ["control", *"xyz"], "leiden": [*"01234"]}
    data = anndata.AnnData(sparse.csr_matrix(np.log1p(counts)))
    for column, names in kinds.items():
        data.obs[column] = pd.Categorical(np.resize(names, data.n_obs))
    data.var_names = [f"gene{number}" for number in range(data.n_vars)]
    data.layers["counts"] = sparse.csr_matrix(counts)
    data.obsm["X_pca"] = counts[:, :5]  # for the dendrogram of a plot
    data.raw = data
    return data


def write_differing_files(folder):
    old, mask = np.full((20, 50), 1503.25, "f4"), np.zeros((20, 30), "u1")
    new = old.copy()
    new[12, 40] = 1503.5
    for name, images in (("old.fits", (old, mask, old)), ("new.fits", (new, mask.T))):
        hdus = map(fits.ImageHDU, images, repeat(None), ("SCI", "MASK", "ERR"))
        fits.HDUList([fits.PrimaryHDU(), *hdus]).writeto(folder / name)


def write_files(folder):
    write_differing_files(folder)
    sky = np.random.default_rng(0).poisson(100, SHAPE).astype("f4")
    header = fits.Header({"EXPTIME": 30.0, "HISTORY": "generated"})
    hdus = [fits.PrimaryHDU(), fits.CompImageHDU(sky, header, "SCI")]
    hdus += [fits.ImageHDU(sky.astype("u1"), name="MASK")]
    hdus += [fits.ImageHDU(sky, name="VAR")]
    (folder / "night").mkdir()
    fits.HDUList(hdus).writeto(folder / IMAGES[0])
    fits.writeto(folder / "cube.fits", sky.reshape(4, 32, -1))
    cells().write_h5ad(folder / MATRICES[0], compression="gzip")
    for first, *others in (IMAGES + EXPOSURES, MATRICES):
        for name in others:
            shutil.copyfile(folder / first, folder / name)


@contextmanager
def scheduler():
    """The address of a Dask cluster of threads, which starts sooner than one of processes."""
    distributed = pytest.importorskip("distributed", reason="the extra `dask` is not installed")
    loopback = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": None}
    loopback |= {"scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"}}
    options = {"n_workers": 2, "threads_per_worker": 1, "processes": False, "local_directory": "."}
    with distributed.LocalCluster(**loopback, **options) as cluster:
        yield cluster.scheduler_address


class Tensor:
    """Stands for the arrays of PyTorch and CuPy, which cannot use the stand-in driver."""

    def __init__(self, layout, memory):
        self.layout, self.memory = layout, memory
        offset = layout.ctypes.data - (layout if layout.base is None else layout.base).ctypes.data
        address = memory.__cuda_array_interface__["data"][0] + offset
        self.__cuda_array_interface__ = layout.__array_interface__ | {"data": (address, False)}

    def __getitem__(self, index):
        return Tensor(self.layout[index], self.memory)

    @staticmethod
    def empty(shape, dtype="f4", device="cuda"):
        layout = np.zeros(shape, dtype)
        return Tensor(layout, hr.copy(layout, device=device))


def names(text):
    """Those that a block of Python may use without defining them."""
    library = SimpleNamespace(empty=Tensor.empty, from_dlpack=lambda array: array.__dlpack__())
    x = np.arange(200, dtype="u1")
    found = {
        "hr": hr,
        "np": np,
        "astropy": astropy,
        "pandas": pd,
        "torch": library,
        "cupy": library,
    }
    found |= {"path": IMAGES[0], "paths": list(EXPOSURES), "cube": "cube.fits", "step": id, "x": x}
    found |= {"rows": np.array([40, 90]), "columns": np.array([50, 200]), "adata": cells()}
    if "CudaSource" in text:
        table = np.arange(256, dtype="f4")
        found |= {"x": hr.copy(x, device="cuda"), "table": hr.copy(table, device="cuda")}
    return found
