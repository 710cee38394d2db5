"""headrace info, stats and read on HDF5 files."""

import json
import os
import subprocess
import sys

import h5py
import numpy as np
import pytest

from fits_files import assert_same, noise, plain
from hdf5_files import GZIP, contents, holding

VALUES = noise((20, 30), ">f4")
FLAGS = np.array([True, False, True])


@pytest.fixture(scope="module")
def sample(tmp_path_factory):
    def write(file):
        file.create_dataset("a, b/x", data=VALUES, chunks=(16, 30), shuffle=True, **GZIP)
        file["empty"], file["flags"], file["scalar"] = np.zeros((0, 2), "i2"), FLAGS, -7
        file["names"], file["null"], file["twice"] = ["p", "q"], h5py.Empty("f4"), 2 * VALUES
        file["linked"] = h5py.ExternalLink("other.h5", "x")

    path = tmp_path_factory.mktemp("hdf5") / "sample"
    path.write_bytes(contents(write, userblock_size=512))
    path.with_name("other.h5").write_bytes(holding(VALUES))
    return path


def test_info_lists_every_dataset(cli, sample, mosaic):
    ours, fits = json.loads(cli("info", sample, mosaic, "--json").stdout)["files"]
    assert (ours["hdus"], fits["datasets"], len(fits["hdus"])) == ([], [], 5)
    with h5py.File(sample) as file:
        stored = file["a, b/x"].id.get_storage_size()
    assert ours["datasets"][0] == {
        "path": "/a, b/x",
        "kind": "float",
        "stored_bytes": stored,
        "problem": None,
        "shape": [20, 30],
        "dtype": "float32",
        "layout": "chunked",
        "filters": "shuffle+gzip",
        "chunk_shape": [16, 30],
        "chunk_count": 2,
        "ratio": VALUES.nbytes / stored,
    }
    assert [(each["path"], each["dtype"], each["shape"]) for each in ours["datasets"][1:]] == [
        ("/empty", "int16", [0, 2]),
        ("/flags", "bool", [3]),
        ("/names", None, [2]),
        ("/null", None, []),
        ("/scalar", "int64", []),
        ("/twice", "float32", [20, 30]),
    ]
    rows = [line.split() for line in cli("info", sample, "--dataset", "flags").stdout.splitlines()]
    assert rows[1:] == [["DATASET", "TYPE", "SHAPE", "STORED"], ["/flags", "bool", "3", "3", "B"]]


def test_stats_covers_the_numeric_datasets(cli, sample):
    images = json.loads(cli("stats", sample, "--json").stdout)["images"]
    counts = {"/a, b/x": 600, "/empty": 0, "/flags": 3, "/scalar": 1, "/twice": 600}
    assert {image["dataset"]: image["count"] for image in images} == counts
    text = cli("stats", sample).stdout
    assert "/twice: " in text
    assert "HDU" not in text


def test_stats_of_one_dataset(cli, sample, device):
    result = cli("stats", sample, "--dataset", "a, b/x", "--device", device, "--json")
    (image,) = json.loads(result.stdout)["images"]
    assert (image["hdu"], image["name"], image["max"]) == (None, "/a, b/x", VALUES.max())
    assert image["mean"] == pytest.approx(VALUES.mean(dtype="f8"), rel=1e-12)
    assert image["median"] == pytest.approx(np.median(VALUES.astype("f8")), rel=1e-12)


@pytest.mark.parametrize("name", ["a, b/x", "empty", "flags", "scalar"])
def test_read_writes_what_h5py_reads(cli, sample, tmp_path, device, name):
    cli("read", sample, "--dataset", name, "--device", device, "-o", tmp_path / "out.npy")
    with h5py.File(sample) as file:
        assert_same(np.load(tmp_path / "out.npy"), file[name][...])


def test_read_stacks_datasets_and_formats(cli, sample, tmp_path):
    out = tmp_path / "out.npy"
    cli("read", sample, "--dataset=twice", "--dataset=linked", "--follow-external", "-o", out)
    assert_same(np.load(out), np.stack([2 * VALUES, VALUES]))
    (tmp_path / "image").write_bytes(plain(VALUES))
    cli("read", sample.with_name("other.h5"), tmp_path / "image", "-o", out)
    assert_same(np.load(out), np.stack([VALUES, VALUES]))
    both = ["--dataset=twice", "--hdu=0,0", "-o", out]
    assert "equally many" in cli("read", sample, tmp_path / "image", *both, status=2).stderr


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ([], "must be named; the file has /a, b/x, /empty, /flags"),
        (["--dataset=y"], "y: there is no such object; the file has /a, b/x, /empty"),
        (["--dataset=names"], "/names: its values are of string type"),
        (["--dataset=linked"], "other.h5; other files are read only with"),
        (["--dataset=flags", "--dataset=scalar"], "/scalar is int64 scalar, so it cannot be"),
        (["--hdu=1"], "use --dataset"),
    ],
)
def test_a_bad_choice_leaves_the_output_alone(cli, sample, tmp_path, options, message):
    out = tmp_path / "out.npy"
    out.write_text("precious")
    (line,) = cli("read", sample, "-o", out, *options, status=2).stderr.splitlines()
    assert message in line
    assert out.read_text() == "precious"


def test_each_bad_file_gets_one_line(cli, sample, mosaic, tmp_path):
    (tmp_path / "cut").write_bytes(sample.read_bytes()[:-9])
    (tmp_path / "junk").write_bytes(bytes(999))
    (tmp_path / "store").mkdir()
    (tmp_path / "store" / "zarr.json").write_text("{}")
    result = cli("info", "cut", "junk", "store", sample, status=2, cwd=tmp_path)
    cut, junk, store = result.stderr.splitlines()
    assert "cut: the file is truncated" in cut
    assert "not a FITS file" in junk
    assert "not an HDF5 file" in junk
    assert "it is a Zarr store" in store
    assert "/twice" in result.stdout
    assert "it is a FITS file" in cli("stats", mosaic, "--dataset=x", status=2).stderr


def test_only_hdf5_files_load_libhdf5(cli, sample, mosaic):
    tracing = os.environ | {"LD_DEBUG": "files"}
    assert "libhdf5" not in cli("stats", mosaic, env=tracing).stderr
    assert "libhdf5" in cli("info", sample, env=tracing).stderr


def test_the_library_is_found_after_a_change_of_folder(programs, sample):
    script = (
        "import ctypes, os, sys; library = ctypes.CDLL('lib/libheadrace.so.0'); os.chdir('/');"
        "file = ctypes.byref(ctypes.c_void_p());"
        "sys.exit(library.hr_hdf5_open(os.fsencode(sys.argv[1]), None, file, None))"
    )
    subprocess.run([sys.executable, "-c", script, sample], cwd=programs.parent, check=True)


def test_a_missing_library_says_what_to_install(cli, programs, sample, tmp_path):
    library = programs.parent / "lib" / "libheadrace.so.0"
    (tmp_path / library.name).write_bytes(library.read_bytes())
    search = f"{tmp_path}:{os.environ.get('LD_LIBRARY_PATH', '')}"
    result = cli("info", sample, status=2, env=os.environ | {"LD_LIBRARY_PATH": search})
    assert "apt-get install libhdf5-dev" in result.stderr


def test_libhdf5_adds_nothing_at_exit_after_a_corrupt_header(cli, tmp_path):
    data = bytearray(contents(lambda file: file.update(x=VALUES), libver=("v108", "v110")))
    data[data.rindex(b"OHDR") + 20] ^= 1
    (path := tmp_path / "corrupt.h5").write_bytes(data)
    for arguments in (["info"], ["stats"], ["stats", "--dataset=x"]):
        (line,) = cli(*arguments, path, status=2).stderr.splitlines()
        assert "checksum" in line
