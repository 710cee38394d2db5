"""Fixtures for all Python tests. The build under test is chosen by PYTHONPATH=BUILD/python."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from astropy.io import fits

import headrace as hr
from fits_files import gzip_2, noise, table

# scanpy, as an oracle, would spend most of a minute compiling for tests that take two seconds.
# Where a plugin has imported numba already, it is too late to change.
if "numba" not in sys.modules:
    os.environ.setdefault("NUMBA_DISABLE_JIT", "1")


@pytest.fixture(scope="session")
def gpu():
    """The name of the first GPU, real or stand-in."""
    if len(hr.devices()) == 1:
        assert not os.environ.get("HEADRACE_REQUIRE_GPU"), "a GPU is required, and there is none"
        pytest.skip("no GPU, and BUILD/standin is not on LD_LIBRARY_PATH")
    return "cuda"


@pytest.fixture(params=["cpu", "cuda"])
def device(request):
    return request.getfixturevalue("gpu") if request.param == "cuda" else "cpu"


@pytest.fixture(scope="session")
def corpus():
    folder = os.environ.get("HEADRACE_CORPUS")
    if not folder:
        pytest.skip("HEADRACE_CORPUS does not name a folder of real files")
    return Path(folder).resolve()


@pytest.fixture(scope="session")
def programs():
    """The folder of the programs that were built with the package."""
    folder = Path(hr.__file__).resolve().parents[2] / "bin"
    if not (folder / "headrace").exists():
        pytest.skip("the package was not imported from a build that has the command")
    return folder


@pytest.fixture(scope="session")
def cli(programs):
    """cli("info", path, status=0) runs the command, checks its exit status, and returns the
    CompletedProcess, with text output. Other keywords go to subprocess.run."""

    def run(*arguments, status=0, **options):
        command = [programs / "headrace", *map(str, arguments)]
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "timeout": 120, **options}
        result = subprocess.run(command, errors="surrogateescape", **options)
        assert result.returncode == status, result.stderr
        return result

    return run


@pytest.fixture(scope="session")
def mosaic(tmp_path_factory):
    """An empty primary, two compressed images SCI, a table, and a uint16 MASK with 3 blanks."""
    hdus = fits.HDUList([fits.PrimaryHDU()])
    for version in (1, 2):
        pixels = noise((20, 30), "f4", seed=version)
        hdus.append(fits.CompImageHDU(pixels, None, "SCI", "GZIP_2", quantize_level=0))
        hdus[-1].ver = version
    hdus.append(fits.BinTableHDU.from_columns([fits.Column("x", "J", array=[1, 2])], name="STARS"))
    mask = noise((20, 30), "u2") // 2
    mask[0, :3] = 65535
    hdus.append(fits.ImageHDU(mask, name="MASK"))
    hdus[-1].header["BLANK"] = 32767
    path = tmp_path_factory.mktemp("mosaic") / "mosaic.fits"
    hdus.writeto(path)
    return path


@pytest.fixture(scope="session")
def long_file(tmp_path_factory):
    """A small file that takes some tenths of a second: its 512 MiB of tiles share one stream."""
    row = gzip_2(noise(8192, "f4"))
    tiles = {"COMPRESSED_DATA": ("1PB", [(len(row), 0)] * 16384)}
    path = tmp_path_factory.mktemp("long") / "long.fits"
    path.write_bytes(table((16384, 8192), "f4", tiles, heap=row, ZCMPTYPE="GZIP_2"))
    return path


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    """Of a Dask cluster on the loopback address: two processes with one thread each."""
    distributed = pytest.importorskip("distributed", reason="the extra `dask` is not installed")
    with (
        distributed.LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
            local_directory=tmp_path_factory.mktemp("workers"),
        ) as cluster,
        distributed.Client(cluster) as made,
    ):
        yield made
