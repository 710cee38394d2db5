"""The wheel in dist/, for `make release-check`."""

import os
import signal
import subprocess
import zipfile

import h5py
import numpy as np
import pytest

from newcomer import ROOT

(WHEEL,) = ROOT.glob("dist/*.whl")
WORK = ROOT / os.environ.get("BUILD", "build") / "wheel"

LOADS_ITS_OWN = """
names = ("libheadrace", "libhdf5", "libdeflate", "libsz")
loaded = [line for line in open("/proc/self/maps") if any(name in line for name in names)]
assert loaded and all(sys.prefix in line for line in loaded), loaded
"""
USE_H5PY = """
import h5py
with h5py.File("cells.h5ad") as file:
    assert file["X/indptr"][-1] == len(file["X/data"][:])
"""


@pytest.fixture(scope="module", params=["3.11", "3.12", "3.13"])
def programs(user, request):
    folder = user.make_venv(WORK / "pythons" / request.param / "bin/python", f"a {request.param}")
    user.build(folder / "pip", "install", WHEEL)
    installed = user.run(folder / "pip", "freeze").splitlines()
    assert [line.split()[0].split("==")[0] for line in installed] == ["headrace", "numpy"]
    return folder


def test_without_a_gpu(user, programs):
    user.try_package(programs / "python", after=LOADS_ITS_OWN)
    user.try_command(programs / "headrace")


def test_with_a_gpu(user, programs, standin):
    user.try_package(programs / "python", device="cuda", **standin)
    user.try_command(programs / "headrace", device="cuda", **standin)


def test_the_command_ends_quietly_when_its_reader_does(user, programs):
    command = [programs / "headrace", "stats", "image.fits.fz"]
    with subprocess.Popen(command, cwd=user.home, stdout=subprocess.PIPE) as process:
        process.stdout.close()
    assert process.returncode == -signal.SIGPIPE


def test_beside_h5py_in_either_order(user, programs):
    user.build(programs / "pip", "install", "--no-deps", "--target", programs / "more", "h5py")
    for order in ("before", "after"):
        user.try_package(programs / "python", **{order: USE_H5PY}, PYTHONPATH=programs / "more")


def test_reads_the_newest_hdf5_format(user, programs):
    values = np.arange(1000.0)
    with h5py.File(user.home / "latest.h5", "w", libver="latest") as file:
        file.create_dataset("x", data=values, chunks=(100,), compression="gzip")
    # It must not reach for the S3 client, which the wheel's libhdf5 lacks.
    user.run(programs / "headrace", "read", "latest.h5", "-o", "x.npy", HDF5_DRIVER="ros3")
    assert np.array_equal(np.load(user.home / "x.npy"), values)


def test_runs_on_the_c_library_of_its_tag(user, programs):
    assert WHEEL.name.endswith("-cp311-abi3-manylinux_2_28_x86_64.whl")
    (loader,) = WORK.glob("tools/*/sysroot/lib64/ld-2.28.so")
    (command,) = programs.parent.glob("lib/*/site-packages/headrace/headrace")
    folders = f"{loader.parent}:{WORK}/tools/lib"  # the second has zlib, and NumPy's libstdc++
    start = [loader, "--inhibit-cache", "--library-path", folders]
    user.try_command(*start, command)
    user.try_package(*start, programs / "python")


def test_carries_licences_and_nothing_of_this_machine():
    with zipfile.ZipFile(WHEEL) as wheel:
        names = [name for name in wheel.namelist() if not name.endswith("/")]
        assert not [name for name in names if bytes(ROOT) in wheel.read(name)]
    carried = {name.split("/")[1].split("-")[0] for name in names if ".libs/" in name}
    assert carried == {"libdeflate", "libhdf5", "libhdf5_no_s3", "libpng16", "libsz"}
    licensed = {name.split("/")[2].split("-")[0] for name in names if "/licenses/" in name}
    assert licensed == {"LICENSE", "hdf5", "libaec", "libdeflate", "libpng"}
