"""decompression_backend, in every reader. The engine is the stand-in driver's."""

import ctypes
import dataclasses
import gzip
import json
import os
import pickle

import numpy as np
import pytest
from astropy.io import fits
from scipy import sparse, stats

import hdf5_files
import headrace as hr
from fits_files import assert_same, gzip_1, noise, plain, read, tiled
from h5ad_files import write_h5ad

LONGEST = 4096
IMAGE = noise((5, 40), "i2")
TILED = tiled(IMAGE)
STORED = sum(len(gzip_1(row)) for row in IMAGE)
VALUES = hdf5_files.compressible((30, 20), "i4")
COUNTS = np.random.default_rng(0).poisson(1, (40, 6)).astype("f4")
LABELS = np.arange(40) % 2
TO_ENGINE = {"device": "cuda", "decompression_backend": "hardware"}


@pytest.fixture
def standin(gpu):
    if "stand-in" not in hr.devices()[1].name:
        pytest.skip("only the stand-in driver's engine can be switched")


@pytest.fixture
def engine(standin, monkeypatch):
    """Gives the GPU an engine, here and in commands."""
    set_engine = ctypes.CDLL("libcuda.so.1").standin_set_engine
    before = hr.devices()[1].longest_chunk_bytes or 0
    set_engine(LONGEST, 0)
    monkeypatch.setattr(hr._devices, "_contexts", {})
    monkeypatch.setenv("HEADRACE_STANDIN_ENGINE", str(LONGEST))
    yield
    set_engine(before, 0)


@pytest.fixture
def files(tmp_path):
    (tmp_path / "a.fits").write_bytes(TILED)
    (tmp_path / "a.h5").write_bytes(hdf5_files.holding(VALUES, chunks=(10, 20), compression="gzip"))
    write_h5ad(tmp_path / "a.h5ad", COUNTS, LABELS, chunks=(10, 6), compression="gzip")
    return tmp_path


def tiles(report):
    return report.cpu_tiles, report.cuda_tiles, report.hardware_tiles


READERS = {
    "whole": lambda **how: hr.read_fits(TILED, **how),
    "section": lambda **how: hr.read_fits(TILED, section=np.s_[:, 3:9], **how),
    "cutouts": lambda **how: hr.read_cutouts(TILED, [np.s_[:, 3:9]], **how),
    "batch": lambda **how: hr.read_fits_batch([TILED], 1, **how),
    "iterator": lambda **how: next(iter(hr.iter_fits([TILED], 1, **how))),
}


@pytest.mark.parametrize("reader", READERS)
def test_every_reader_of_fits(engine, reader):
    expected = IMAGE[:, 3:9] if reader in ("section", "cutouts") else IMAGE
    from_engine = hr.ReadReport(0, 0, 0, 0, hardware_tiles=5, hardware_bytes=STORED)
    from_kernels = hr.ReadReport(0, 0, 5, STORED)
    for backend, routes in {
        "auto": from_engine,
        "hardware": from_engine,
        "cuda": from_kernels,
    }.items():
        image, report = READERS[reader](device="cuda", decompression_backend=backend, report=True)
        assert_same(image.to_numpy().reshape(expected.shape), expected)
        assert report == routes
    with pytest.raises(hr.UnsupportedError, match="the read is on the CPU"):
        READERS[reader](decompression_backend="hardware")
    with pytest.raises(ValueError, match=r'must be "auto", "cuda" or "hardware", not .nvcomp.'):
        READERS[reader](decompression_backend="nvcomp")


@pytest.mark.parametrize("level", [0, 4])
def test_floats_as_astropy_writes_them(engine, tmp_path, level):
    image = noise((21, 30), "f4")
    image[3, 4] = np.nan
    path = tmp_path / "a.fits"
    how = {"tile_shape": (8, 16), "quantize_level": level, "quantize_method": 1}
    fits.CompImageHDU(image, compression_type="GZIP_2", **how).writeto(path)
    assert_same(read(path, **TO_ENGINE), fits.getdata(path))


def test_what_hardware_refuses(engine, tmp_path):
    assert_same(read(plain(IMAGE), **TO_ENGINE), IMAGE)
    refused = {
        "the whole file is gzipped": gzip.compress(TILED),
        f"it takes 6000 bytes, but the engine's longest chunk is {LONGEST}": tiled(
            np.zeros((2, 3000), "i2")
        ),
    }
    for codec in ("RICE_1", "HCOMPRESS_1"):
        fits.CompImageHDU(noise((16, 16), "i2"), compression_type=codec).writeto(tmp_path / codec)
        with pytest.raises(hr.UnsupportedError, match=r"HDU 1: tile 0: .* only gzip and zlib"):
            hr.read_fits(tmp_path / codec, **TO_ENGINE)
    for reason, contents in refused.items():
        with pytest.raises(hr.UnsupportedError, match=reason):
            hr.read_fits(contents, **TO_ENGINE)
        assert hr.read_fits(contents, device="cuda", report=True)[1].hardware_tiles == 0


def test_hdf5(engine):
    for filters in ({}, {"shuffle": True, "fletcher32": True}):
        contents = hdf5_files.holding(VALUES, chunks=(16, 16), compression="gzip", **filters)
        for backend, routes in {
            "auto": (0, 0, 4),
            "hardware": (0, 0, 4),
            "cuda": (0, 4, 0),
        }.items():
            assert (
                tiles(hdf5_files.check(contents, "cuda", decompression_backend=backend)) == routes
            )
    for reason, filters in {
        "only gzip": {"compression": "lzf"},
        "only libhdf5": {"scaleoffset": 0},
    }.items():
        with pytest.raises(hr.UnsupportedError, match=reason):
            hr.read_hdf5(hdf5_files.holding(VALUES // 2**20, **filters), **TO_ENGINE)


@pytest.mark.parametrize("normalize", [False, True])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_matrix])
def test_h5ad(engine, tmp_path, form, normalize):
    path = write_h5ad(tmp_path / "a.h5ad", form(COUNTS), LABELS, compression="gzip")
    x = COUNTS / np.maximum(COUNTS.sum(1, keepdims=True), 1).astype("f8") if normalize else COUNTS
    u = stats.mannwhitneyu(x[LABELS == 0], x[LABELS == 1]).statistic
    how = {"normalize": normalize, "outputs": "u"}
    result = hr.ranksum_h5ad(path, "group", **how, **TO_ENGINE)
    np.testing.assert_array_equal(result.u[0], u)
    routes, on_cpu = result.report.routes, hr.ranksum_h5ad(path, "group", **how).report.routes
    assert tiles(routes) == tiles(on_cpu)[::-1] != (0, 0, 0)
    assert routes.hardware_bytes == on_cpu.cpu_bytes
    with pytest.raises(hr.UnsupportedError, match="the read is on the CPU"):
        hr.ranksum_h5ad(path, "group", decompression_backend="hardware")


def test_every_command(engine, cli, files):
    commands = [
        (["stats", "a.fits"], 5),
        (["stats", "a.h5"], 3),
        (["read", "a.fits", "a.fits", "-o", "a.npy"], 10),
        (["diff", "a.fits", "a.fits"], 10),
        (["preview", "a.fits", "-o", "a.png"], 5),
        (["ranksum", "a.h5ad", "--groupby", "group"], 4),
        (["bench", "a.fits", "--iterations", 1], 5),
        (["bench", "a.h5", "--iterations", 1, "--replay", "gpu"], 3),
    ]
    for command, count in commands:
        for backend, device in {"hardware": "auto", "cuda": "cuda"}.items():
            how = ["--decompression-backend", backend, "--device", device, "--json"]
            shown = json.loads(cli(*command, *how, cwd=files).stdout)
            shown = shown["images"][0] if command[0] == "stats" else shown
            ran = {
                name: route["tiles"] for name, route in shown["routes"].items() if route["bytes"]
            }
            assert (shown["decompression_backend"], ran) == (backend, {backend: count})
    assert_same(np.load(files / "a.npy"), np.stack([IMAGE] * 2))


def test_devices_show_the_engine(engine, cli):
    expected = [(False, None), (True, LONGEST)]
    assert [
        (each.decompression_engine, each.longest_chunk_bytes) for each in hr.devices()
    ] == expected
    shown = json.loads(cli("devices", "--json").stdout)["devices"]
    assert [
        (each["decompression_engine"], each["longest_chunk_bytes"]) for each in shown
    ] == expected
    assert "decompression engine for chunks up to 4.0 KiB" in cli("devices").stdout


def test_a_gpu_without_an_engine(gpu, cli, files):
    if hr.devices()[1].decompression_engine:
        pytest.skip("this GPU has an engine")
    assert hr.devices()[1].longest_chunk_bytes is None
    assert "no decompression engine" in cli("devices").stdout
    assert hr.read_fits(TILED, device=gpu, report=True)[1] == hr.ReadReport(0, 0, 5, STORED)
    with pytest.raises(hr.UnsupportedError, match=r"no decompression engine|driver is too old"):
        hr.read_fits(TILED, **TO_ENGINE)


def test_an_older_driver(standin, cli, files):
    how = {"cwd": files, "env": os.environ | {"HEADRACE_STANDIN_ENGINE": "unknown"}}
    shown = json.loads(cli("stats", "a.fits", "--device", "cuda", "--json", **how).stdout)
    assert shown["images"][0]["routes"]["cuda"] == {"tiles": 5, "bytes": STORED}
    refused = cli("stats", "a.fits", "--decompression-backend", "hardware", status=2, **how)
    assert "driver is too old" in refused.stderr


def test_an_unknown_backend_on_the_command_line(cli, files):
    refused = cli("stats", files / "a.fits", "--decompression-backend", "gpu", status=2)
    assert "takes auto, cuda or hardware, not 'gpu'" in refused.stderr


def test_the_engine_and_the_cpu_are_refused_once_for_a_whole_folder(cli, files):
    how = ["--decompression-backend", "hardware", "--device", "cpu"]
    assert cli("stats", files, *how, status=2).stderr.splitlines() == [
        "headrace: --decompression-backend hardware needs a GPU, but --device is cpu",
        "Try 'headrace stats --help'.",
    ]
    assert "a.fits" in cli("info", files, *how).stdout


def test_a_report_of_four_fields_still_works():
    _, report = hr.read_fits(TILED, decompression_backend="cuda", report=True)
    assert report == hr.ReadReport(5, STORED, 0, 0) == pickle.loads(pickle.dumps(report))
    assert dataclasses.astuple(report)[:4] == (5, STORED, 0, 0)
    assert hash(report) == hash(hr.ReadReport(5, STORED, 0, 0))
