"""headrace preview, against astropy's ZScaleInterval and stretches, decoded by Pillow."""

import json
import os
import resource
import warnings

import h5py
import numpy as np
import pytest
from astropy.io import fits
from astropy.visualization import AsinhStretch, ZScaleInterval
from PIL import Image

from fits_files import gzip_1, noise, plain, table

SCALE = int(os.environ.get("HEADRACE_TEST_SCALE", "1"))
MISSING = [40, 70, 130]


@pytest.fixture
def preview(cli, tmp_path):
    """Returns the JSON and the PNG's pixels, bottom row first, for an array, bytes or a path."""

    def run(source, *options):
        if isinstance(source, np.ndarray | bytes):
            contents = plain(source) if isinstance(source, np.ndarray) else source
            (source := tmp_path / "in.fits").write_bytes(contents)
        out = tmp_path / "out.png"
        facts = json.loads(cli("preview", source, "-o", out, "--json", *options).stdout)
        with Image.open(out, formats=["PNG"]) as png:
            assert png.size == (facts["width"], facts["height"])
            return facts, np.array(png)[::-1]

    return run


def sky(shape, seed=0):
    random = np.random.default_rng(seed)
    return random.normal(500, 20, shape) + 30 * random.pareto(1.5, shape) * (
        random.random(shape) < 0.2
    )


def assert_zscale(facts, values):
    low, high = ZScaleInterval().get_limits(np.array(values, "f8"))
    assert [facts["low"], facts["high"]] == pytest.approx([low, high], abs=1e-9 * (high - low))


def assert_shades(pixels, facts, values, stretch=lambda share: share):
    missing = np.isnan(values)
    assert pixels.shape == values.shape + ((3,) if missing.any() else ())
    shades = 255 * stretch(np.clip((values - facts["low"]) / (facts["high"] - facts["low"]), 0, 1))
    if missing.any():
        assert (pixels[missing] == MISSING).all()
        pixels, shades = pixels[~missing], shades[~missing, None]
    assert np.abs(pixels - shades).max() <= 0.5 + 1e-6


def test_zscale_agrees_with_astropy(preview):
    for seed in range(12 * SCALE):
        rows = [1, 2, 9, 21, 60, 150][seed % 6] + seed // 12 % 20
        image = sky((rows, [3, 47][seed % 12 > 5]), seed)
        assert_zscale(preview(image)[0], image)


@pytest.mark.parametrize(
    "name",
    [
        "m13_plain.fits",
        "cfhtls_megaprime_g.fits.fz",
        "decam_image_dither1.fits",
        "soho_mdi_blank_i16.fits",
    ],
)
def test_real_images(preview, corpus, name):
    image = fits.getdata(corpus / "fits" / name).astype("f8")
    facts, pixels = preview(corpus / "fits" / name)
    assert_zscale(facts, image)
    assert_shades(pixels, facts, image)


def test_asinh(preview):
    image = sky((90, 101))
    facts, pixels = preview(image, "--stretch=asinh")
    low, high = ZScaleInterval().get_limits(image)
    assert facts["high"] == np.quantile(image, 0.9995, method="higher")
    assert facts["low"] == pytest.approx(low)
    assert facts["softening"] == pytest.approx((high - low) / 2 / (facts["high"] - low))
    assert_shades(pixels, facts, image, AsinhStretch(facts["softening"]))


def test_bins_are_means_of_the_pixels_that_are_there(preview, device):
    image = sky((25, 4201)).astype("f4")
    image[:9, 7:20] = image[20, ::5] = np.nan
    image[12, 100], image[12, 200] = np.inf, -np.inf
    facts, pixels = preview(image, "--size=1500", "--device", device)
    padded = np.pad(image.astype("f8"), [(0, 2), (0, 2)], constant_values=np.nan)
    with warnings.catch_warnings(action="ignore"):
        binned = np.nanmean(padded.reshape(9, 3, 1401, 3), axis=(1, 3))
    assert (facts["bin"], facts["device"][: len(device)]) == (3, device)
    assert_zscale(facts, binned)
    assert_shades(pixels, facts, binned)


def test_blanks_are_missing(preview):
    stored = noise((9, 11), "i2")
    facts, pixels = preview(plain(stored, BZERO=32768, BLANK=int(stored[2, 3])))
    assert_shades(pixels, facts, np.where(stored == stored[2, 3], np.nan, stored + 32768.0))


def test_the_sample_is_not_one_column(preview):
    image = sky((1000, 40))
    image[:, 0] = noise(1000, "f8") - 100
    assert ZScaleInterval().get_limits(image)[1] < 100
    facts, _ = preview(image)
    assert facts["low"] < 500 < facts["high"]


@pytest.mark.parametrize("stretch", ["--stretch=zscale", "--stretch=asinh"])
def test_images_without_a_sky(preview, stretch):
    facts, pixels = preview(np.full((50, 50), 0.1), "--size=8", stretch)
    assert (facts["low"], np.unique(pixels).tolist()) == (facts["high"], [128])

    facts, pixels = preview(np.full((2, 2), np.nan), stretch)
    assert (facts["low"], pixels.tolist()) == (None, [[MISSING] * 2] * 2)

    mask = np.zeros((90, 90), "i4")
    mask[3, 4:7] = [32, 32, 34]
    assert ((preview(mask, stretch)[1] > 200) == (mask > 0)).all()

    mosaic = np.zeros((200, 101))
    mosaic[:5] = sky((5, 101))
    assert preview(mosaic, stretch)[0]["low"] == pytest.approx(
        ZScaleInterval().get_limits(mosaic[:5])[0]
    )

    pixels = preview(np.array([[-1.7e308, 0], [1.7e308, 1e-300]]), stretch)[1]
    assert pixels[0, 0] == 0 < pixels[0, 1] == pixels[1, 1] < pixels[1, 0] == 255


def test_cubes_rows_and_datasets(preview, tmp_path):
    cube = sky((2, 3, 10, 13))
    facts, pixels = preview(cube)
    assert_shades(pixels, facts, cube[0, 0])
    facts, pixels = preview(cube, "--section=1,1:,2:9,::-1")
    assert_shades(pixels, facts, cube[1, 1, 2:9, ::-1])
    facts, pixels = preview(cube[0, 0, 0])
    assert_shades(pixels, facts, np.tile(cube[0, 0, 0], (32, 1)))
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["x"] = cube[1, 1, :, :, None]
    facts, pixels = preview(tmp_path / "a.h5")
    assert_shades(pixels[::-1], facts, cube[1, 1])


def test_only_the_first_plane_is_decoded(preview, device):
    plane = sky((1, 11)).astype("f4")
    tiles = {"COMPRESSED_DATA": ("1PB", [gzip_1(plane), b"not gzip"])}
    facts, pixels = preview(table((2, 1, 11), "f4", tiles), "--device", device)
    assert_shades(pixels, facts, np.tile(plane.astype("f8"), (32, 1)))


def test_failures_leave_the_output_as_it_was(cli, mosaic, tmp_path):
    def refusal(*arguments, **options):
        result = cli("preview", *arguments, cwd=tmp_path, status=2, **options)
        assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == before
        return result.stderr

    def fill_the_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))

    (tmp_path / "old.png").write_bytes(plain(sky((200, 200))))
    (tmp_path / "big.fits").write_bytes(plain(sky((200, 200))))
    with h5py.File(tmp_path / "empty.h5", "w") as file:
        file["x"] = np.zeros((0, 4))
    before = {path.name: path.read_bytes() for path in tmp_path.iterdir()}
    assert "also an input" in refusal("old.png", "-o", "./old.png")
    assert "ends in .png" in refusal("-o", "big.fits", mosaic)
    assert "one file" in refusal(mosaic, mosaic, "-o", "old.png")
    assert "one image" in refusal(mosaic, "--hdu=1,2", "-o", "old.png")
    assert "a table" in refusal(mosaic, "--hdu=3", "-o", "old.png")
    assert "no pixel" in refusal("empty.h5", "-o", "old.png")
    assert "no pixel" in refusal(mosaic, "--section=3:3", "-o", "old.png")
    assert "zscale or asinh" in refusal(mosaic, "--stretch=log", "-o", "old.png")
    assert "--size takes" in refusal(mosaic, "--size=0", "-o", "old.png")
    for source in [mosaic, "big.fits"]:
        assert "File too large" in refusal(source, "-o", "old.png", preexec_fn=fill_the_disk)
