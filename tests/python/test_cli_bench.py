"""headrace bench: what it reads and says. No test depends on how long anything takes."""

import gzip
import json
import statistics

import pytest
from astropy.io import fits

import headrace as hr
from fits_files import gzip_1, noise, tiled
from hdf5_files import holding

IMAGE = noise((6, 50), "i2")
STORED = sum(len(gzip_1(row)) for row in IMAGE)
PHASES = ("planning", "reading", "transfer", "decoding")


@pytest.fixture
def folder(tmp_path):
    for name in ("a.fits", 'b "x".fits'):
        (tmp_path / name).write_bytes(tiled(IMAGE))
    return tmp_path


@pytest.mark.parametrize("replay", ["none", "host", "gpu"])
def test_the_json(cli, folder, device, replay):
    command = ["bench", "--dir", folder, "--device", device, "--replay", replay, "--iterations", 3]
    if (device, replay) == ("cpu", "gpu"):
        assert "--replay gpu needs a GPU" in cli(*command, status=2).stderr
        return
    shown = json.loads(cli(*command, "--decompression-backend", "cuda", "--json").stdout)
    assert (shown["version"], shown["errors"]) == (hr.__version__, [])
    assert (
        shown["devices"][-1]
        == json.loads(cli("devices", "--device", device, "--json").stdout)["devices"][0]
    )
    assert shown["workload"] == {
        "files": [{"file": str(path), "hdus": [1]} for path in sorted(folder.iterdir())],
        "images": 2,
        "batches": 1,
        "file_bytes": 2 * len(tiled(IMAGE)),
        "stored_bytes": 2 * STORED,
        "decoded_bytes": 2 * IMAGE.nbytes,
    }
    assert shown["options"] == {
        "device": shown["device"],
        "decompression_backend": "cuda",
        "threads": None,
        "memory_limit": None,
        "raw": False,
        "replay": replay,
        "iterations": 3,
    }
    assert shown["routes"][device] == {"tiles": 12, "bytes": 2 * STORED}

    seconds = shown["seconds"]
    assert seconds.pop("startup") > 0
    assert seconds.pop("first_call") > 0
    absent = (
        {"reading", "transfer"} if replay == "gpu" else {"transfer"} if device == "cpu" else set()
    )
    timed = {name: times for name, times in seconds.items() if times is not None}
    assert timed.keys() == {*PHASES, "whole", "floor"} - absent
    for times in timed.values():
        assert len(times["samples"]) == 3
        assert min(times["samples"]) > 0
        assert times["median"] == statistics.median(times["samples"])
    medians = {name: times["median"] for name, times in timed.items()}
    assert shown["bottleneck"] == max(medians.keys() & PHASES, key=medians.get)
    assert shown["floor_ratio"] == medians["whole"] / medians["floor"]


def test_files_of_every_kind(cli, folder, device):
    for name in ("c.fits.gz", "d.fits.gz"):
        (folder / name).write_bytes(gzip.compress(tiled(IMAGE)))
    fits.CompImageHDU(noise((16, 16), "i2"), compression_type="HCOMPRESS_1").writeto(
        folder / "e.fz"
    )
    (folder / "f.h5").write_bytes(holding(IMAGE, chunks=(3, 50), compression="gzip"))
    (folder / "g.h5").write_bytes(holding(IMAGE, chunks=(6, 50), scaleoffset=0))
    shown = json.loads(cli("bench", folder, "--device", device, "--iterations", 1, "--json").stdout)
    assert (shown["workload"]["images"], shown["workload"]["batches"]) == (7, 4)
    assert shown["workload"]["files"][-1]["datasets"] == ["/x"]
    assert sum(route["tiles"] for route in shown["routes"].values()) == 4 * 6 + 1 + 2 + 1
    assert shown["seconds"]["planning"]["median"] > 0


def test_the_table(cli, mosaic):
    lines = cli("bench", mosaic, "--hdu", "SCI:2,MASK", "--device", "cpu").stdout.splitlines()
    assert lines[0].startswith("workload  2 images in 1 file")
    assert "3.5 KiB decoded" in lines[0]
    assert lines[2] == "tiles     21 cpu, 0 cuda, 0 hardware (backend auto)"
    rows = [line.split()[0] for line in lines[5:-2]]
    assert rows == ["PHASE", "planning", "reading", "decoding", "whole", "floor"]
    assert lines[-1].startswith("The bottleneck is ")


def test_bad_input(cli, folder):
    assert "bench needs a file" in cli("bench", status=2).stderr
    assert "--iterations takes" in cli("bench", folder, "--iterations", 0, status=2).stderr
    assert "takes none, host or gpu" in cli("bench", folder, "--replay", "ram", status=2).stderr

    rest = cli("bench", folder / "missing.fits", folder, "--device", "cpu", status=2)
    assert "missing.fits" in rest.stderr
    assert "2 images in 2 files" in rest.stdout

    damaged = tiled(IMAGE, lambda row: gzip_1(row)[:-8] + bytes(8))
    (folder / "c.fits").write_bytes(damaged)
    shown = json.loads(cli("bench", folder, "--device", "cpu", "--json", status=2).stdout)
    assert "c.fits: HDU 1: tile 0: corrupt data" in shown["errors"][0]["message"]
    assert "seconds" not in shown
