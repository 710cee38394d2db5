"""Lazy arrays over FITS files, against astropy."""

import shutil
import sys
from types import SimpleNamespace

import numpy as np
import pytest
from astropy.io import fits

import headrace as hr
from fits_files import assert_same, noise

dask = pytest.importorskip("dask", reason="the extra `dask` is not installed")

import headrace.dask as hd  # noqa: E402

SHAPE, TILE = (50, 70), (8, 32)


def write(path, pixels, tile=TILE):
    hdu = fits.CompImageHDU(pixels, name="SCI", compression_type="GZIP_2", tile_shape=tile)
    fits.HDUList([fits.PrimaryHDU(), hdu]).writeto(path, overwrite=True, checksum=True)
    return path


@pytest.fixture(autouse=True)
def _in_this_process():
    with dask.config.set(scheduler="synchronous"):
        yield


@pytest.fixture(scope="module")
def night(tmp_path_factory):
    """Four files' paths and pixels. The last is not compressed."""
    folder = tmp_path_factory.mktemp("night")
    paths = [write(folder / f"{seed}.fz", noise(SHAPE, "u2", seed=seed)) for seed in range(3)]
    paths.append(folder / "plain.fits")
    fits.ImageHDU(noise(SHAPE, "u2", seed=3), name="SCI").writeto(paths[-1])
    return paths, np.stack([fits.getdata(path, "SCI") for path in paths])


def test_a_cluster_reads_the_files(client, night):
    paths, pixels = night
    for chunks in (None, (20, 40)):
        assert_same(client.compute(hd.read_fits(paths, "SCI", chunks=chunks)).result(), pixels)


def test_chunks_are_whole_tiles(night):
    paths, _ = night
    assert hd.read_fits(paths).chunks == ((1,) * 4, (50,), (70,))
    assert hd.read_fits(paths[0], chunks=(20, 33)).chunks == ((24, 24, 2), (64, 6))
    assert hd.read_fits(paths[3], chunks=(20, -1)).chunks == ((20, 20, 10), (70,))
    for size, chunk in (("6000B", (32, 70)), ("1100B", (8, 64)), ("1B", TILE)):
        with dask.config.set({"array.chunk-size": size}):
            assert hd.read_fits(paths[0]).chunksize == chunk


@pytest.mark.parametrize(
    "key",
    [
        np.s_[1],
        np.s_[-1, 7, -3],
        np.s_[::2, 5:40:3, 30:],
        np.s_[::-1, 45:3:-4],
        np.s_[[3, 0], ..., 60:99],
        np.s_[:, [40, 2, 3, 2]],
        np.s_[2, None, :, 1:69],
        np.s_[:, 9:9],
    ],
)
def test_indexing(night, key):
    paths, pixels = night
    for chunks in (None, (16, 32)):
        found = hd.read_fits(paths, chunks=chunks)[key].compute()
        np.testing.assert_array_equal(found, pixels[key], strict=True)


def test_only_the_tiles_of_a_slice_are_decoded(night, monkeypatch):
    paths, pixels = night
    tiles = []

    def read_and_count(*arguments, **options):
        image, report = hr.read_fits(*arguments, **options, report=True)
        tiles.append(report.cpu_tiles)
        return image

    monkeypatch.setattr("headrace._fits.read_fits", read_and_count)
    assert_same(hd.read_fits(paths)[1:3, 9:15, 30:34].compute(), pixels[1:3, 9:15, 30:34])
    assert_same(hd.read_fits(paths[0])[20].compute(), pixels[0, 20])
    assert hd.read_fits(paths[:2])[:, :3, :3].sum().compute() == pixels[:2, :3, :3].sum()
    assert tiles == [2, 2, 3, 1, 1]


def test_only_the_first_of_thousands_of_files_is_opened(night):
    paths, pixels = night
    lazy = hd.read_fits([paths[0], *(f"absent-{number}.fz" for number in range(5000)), paths[1]])
    assert_same(lazy[-1].compute(), pixels[1])
    with pytest.raises(FileNotFoundError, match=r"absent-7\.fz"):
        lazy[8].compute()


@pytest.mark.parametrize("pixels", [noise((60, 70), "u2"), noise((5, 7), "u2"), noise(SHAPE, "i4")])
def test_a_file_of_another_shape_or_type_is_named(night, tmp_path, pixels):
    lazy = hd.read_fits([night[0][0], write(tmp_path / "odd.fz", pixels, None)])
    for part in (lazy, lazy[:, :9, :9]):
        with pytest.raises(ValueError, match=rf"odd.fz has .* of {pixels.dtype}, but .* uint16"):
            part.compute()


def test_raw_and_verify(night, tmp_path):
    paths, pixels = night
    assert_same(hd.read_fits(paths, raw=True, verify=True).compute(), (pixels ^ 0x8000).view("i2"))
    changed = shutil.copy(paths[0], tmp_path / "changed.fz")
    changed.write_bytes(changed.read_bytes().replace(b"Image extension", b"image extension"))
    with pytest.raises(hr.FormatError, match="CHECKSUM"):
        hd.read_fits(changed, verify=True).compute()


def test_chunks_on_a_gpu_are_handed_to_cupy(night, gpu, monkeypatch):
    """In CuPy's place is NumPy, which copies them back."""
    in_place = SimpleNamespace(asarray=hr.DeviceArray.to_numpy, empty=np.empty)
    monkeypatch.setitem(sys.modules, "cupy", in_place)
    lazy = hd.read_fits(night[0], device=gpu, chunks=(32, -1))
    assert_same(lazy.compute(), night[1])


def test_bad_arguments(night, mosaic):
    paths, _ = night
    with pytest.raises(ValueError, match="paths is empty"):
        hd.read_fits([])
    with pytest.raises(ValueError, match=r"each axis of the image, which is \(50, 70\)"):
        hd.read_fits(paths, chunks=(1, 8, 8))
    with pytest.raises(hr.NotFoundError, match="SCI"):
        hd.read_fits(paths, "VAR")
    with pytest.raises(Exception, match="table") as ours:
        hd.read_fits([mosaic], "STARS")
    with pytest.raises(type(ours.value)):
        hr.read_fits(mosaic, "STARS")
