"""What a new user does with an installed Headrace, away from the checkout: read a FITS file and
rank an .h5ad. The answers are compared with NumPy's and scipy's."""

import json
import os
import subprocess
from pathlib import Path

import anndata
import numpy as np
import pandas as pd
import pytest
from astropy.io import fits
from PIL import Image
from scipy import sparse, stats

import headrace as hr

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(hr.__file__).resolve().parents[2]
GROUPS = ["B", "NK", "T"]

PROGRAM = """
import json, sys
import headrace as hr

device = sys.argv[1]
image = hr.read_fits("image.fits.fz", device=device)
result = hr.ranksum_h5ad("cells.h5ad", "kind", device=device)
print(json.dumps({"mean": float(hr.stats(image).mean), "u": result.u.tolist()}))
"""


class Newcomer:
    """A home folder that holds image.fits.fz and cells.h5ad."""

    def __init__(self, home):
        self.home = home
        random = np.random.default_rng(0)
        self.pixels = random.poisson(100, (40, 60)).astype("i2")
        fits.CompImageHDU(self.pixels, compression_type="GZIP_2").writeto(home / "image.fits.fz")

        codes = np.arange(90) % len(GROUPS)
        counts = random.poisson(1 + 5 * (codes[:, None] == np.arange(8)))  # gene k marks group k
        values = np.log1p(counts, dtype="f4")
        self.u = [
            stats.mannwhitneyu(values[codes == code], values[codes != code]).statistic.tolist()
            for code in range(len(GROUPS))
        ]
        cells = anndata.AnnData(sparse.csr_matrix(values))
        cells.obs["kind"] = pd.Categorical.from_codes(codes, GROUPS)
        cells.var_names = [f"gene{number}" for number in range(cells.n_vars)]
        cells.var["symbol"] = cells.var_names.str.upper()
        cells.write_h5ad(home / "cells.h5ad", compression="gzip")

    def run(self, *command, status=0, **variables):
        """Runs a command with no environment but `variables`, and returns what it printed."""
        environment = {"PATH": os.defpath, "HOME": self.home, **variables}
        done = subprocess.run(
            command, cwd=self.home, env=environment, capture_output=True, text=True
        )
        assert done.returncode == status, done.stdout + done.stderr
        return done.stdout if status == 0 else done.stdout + done.stderr

    def build(self, *command, status=0, **variables):
        """The same with this machine's settings, such as its PATH and where pip finds packages."""
        kept = os.environ.keys() - {"PYTHONPATH", "LD_LIBRARY_PATH"}
        return self.run(*command, status=status, **{k: os.environ[k] for k in kept} | variables)

    def make_venv(self, python, name):
        """Returns its folder of programs."""
        self.run(python, "-m", "venv", name)
        return self.home / name / "bin"

    def try_command(self, *command, device="cpu", **variables):
        def run(arguments):
            words = [*arguments.split(), "--json", "--device", device]
            return json.loads(self.run(*command, *words, **variables))

        (image,) = run("stats image.fits.fz")["images"]
        assert image["mean"] == pytest.approx(self.pixels.mean(), rel=1e-12)
        groups = run("ranksum cells.h5ad --groupby kind --top 1")["groups"]
        assert [(each["group"], each["genes"][0]["u"]) for each in groups] == [
            (name, self.u[code][code]) for code, name in enumerate(GROUPS)
        ]
        run("preview image.fits.fz -o image.png")
        with Image.open(self.home / "image.png") as picture:
            assert np.asarray(picture).shape[:2] == self.pixels.shape

    def try_package(self, *python, device="cpu", before="", after="", **variables):
        found = json.loads(self.run(*python, "-c", before + PROGRAM + after, device, **variables))
        assert found == {"mean": pytest.approx(self.pixels.mean(), rel=1e-12), "u": self.u}

    def try_examples(self, folder):
        summary = self.run(folder / "image_stats", "image.fits.fz")
        assert summary.startswith(f"{self.pixels.size} pixels, mean {self.pixels.mean():.9g},")
        lines = self.run(folder / "markers", "cells.h5ad", "kind").splitlines()
        assert [line.split("\t")[:2] for line in lines] == [
            [name, f"gene{code}"] for code, name in enumerate(GROUPS)
        ]
