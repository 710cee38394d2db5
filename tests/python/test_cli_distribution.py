"""The percentiles, histograms and distinct values of `headrace stats`, against NumPy."""

import json
import re

import numpy as np
import pytest
from astropy.io import fits

RNG = np.random.default_rng(0)
SKY = (
    RNG.normal(1000, 20, (150, 200))
    + (RNG.random((150, 200)) < 0.02) * RNG.pareto(1, (150, 200)) * 500
)
LARGEST = np.finfo("f8").max
IMAGES = {
    "sky": np.where(RNG.random(SKY.shape) < 0.01, np.nan, SKY).astype("f4"),
    "counts": SKY.clip(0, 65535).astype("u2"),
    "mask": (RNG.random(5000) < 0.01) * RNG.integers(1, 9, 5000, "u1"),
    "wide": RNG.integers(-(2**31), 2**31, 5000, "i4"),
    "ends": np.array([-(2**63), 0, 2**63 - 1]),
    "huge": np.array([-LARGEST, -1e308, 0, 1e308, LARGEST]),
    "tiny": np.array([0, 5e-324, 1e-323]),
    "infinite": np.array([-np.inf, *range(200), np.inf], "f4"),
    "constant": np.full(9, 2.5, "f4"),
    "single": np.array([-7], "i2"),
}


def write(folder, values, **cards):
    hdu = fits.PrimaryHDU(values)
    hdu.header.update(cards)
    hdu.writeto(folder / "image.fits")
    return folder / "image.fits"


def images(result):
    return json.loads(result.stdout, parse_constant=pytest.fail)["images"]


def assert_distribution(row, values):
    """`values` are those that are neither NaN nor blank."""
    wide = values.astype("f8")
    assert row["median"] == pytest.approx(np.median(wide), rel=1e-15)
    for percent, value in row["percentiles"].items():
        assert value == pytest.approx(np.percentile(wide, float(percent)), rel=1e-12)
    assert row["distinct"] == (None if values.dtype.kind == "f" else np.unique(values).size)
    chart = row["histogram"]
    edges = np.array(chart["edges"])
    assert chart["counts"] == np.histogram(wide, edges)[0].tolist()
    assert (chart["below"], chart["above"]) == (np.sum(wide < edges[0]), np.sum(wide > edges[-1]))
    assert edges[0] <= row["median"] <= edges[-1]


@pytest.mark.parametrize("name", IMAGES)
def test_distribution(cli, name, device, tmp_path):
    values = IMAGES[name]
    path = write(tmp_path, values)
    (row,) = images(cli("stats", path, "--json", "--device", device))
    assert list(row["percentiles"]) == ["1", "5", "25", "75", "95", "99"]
    assert_distribution(row, values[~np.isnan(values)])
    if device == "cpu":
        assert "█" in cli("stats", path).stdout


@pytest.mark.parametrize("blank", [0, 1000, 65535])
def test_blank_pixels_are_left_out(cli, blank, device, tmp_path):
    values = IMAGES["counts"].copy()
    values[::7] = blank
    path = write(tmp_path, values, BLANK=blank - 32768)
    (row,) = images(cli("stats", path, "--json", "--device", device))
    assert_distribution(row, values[values != blank])


def test_images_without_values(cli, tmp_path):
    path = write(tmp_path, np.zeros(4, "u2"), BLANK=-32768)
    fits.append(path, np.full(4, np.nan))
    rows = images(cli("stats", path, "--json", "--percentiles=10"))
    for row, distinct in zip(rows, [0, None], strict=True):
        assert (row["median"], row["histogram"], row["distinct"]) == (None, None, distinct)
        assert row["percentiles"] == {"10": None}
    assert "█" not in cli("stats", path).stdout


@pytest.mark.parametrize("name", ["sky", "counts"])
@pytest.mark.parametrize("bins", [1, 10, 64, 1024])
def test_outliers_do_not_squeeze_the_histogram(cli, name, bins, tmp_path):
    path = write(tmp_path, IMAGES[name])
    chart = images(cli("stats", path, "--json", "--bins", bins))[0]["histogram"]
    widths = np.diff(chart["edges"])
    assert min(bins / 2, 150) < widths.size <= bins
    assert widths == pytest.approx(widths[0] if name == "sky" else round(widths[0]))
    assert 150 < widths.sum() < 250

    title, *bars, axis, labels = (
        cli("stats", path, "--bins", bins).stdout.split("\n\n")[2].splitlines()
    )
    assert f"{chart['below']} pixels below and {chart['above']} above" in title
    assert bars[0].split()[0] == str(max(chart["counts"]))
    assert max(map(len, [*bars, axis, labels])) <= 80
    ticks = [match.start() for match in re.finditer("┬", axis)]
    assert ticks == [match.start() for match in re.finditer(r"\S+", labels)]
    assert float(labels.split()[0]) == pytest.approx(chart["edges"][0], abs=0.5)


def test_the_table_of_percentiles(cli, tmp_path):
    path = write(tmp_path, np.arange(2001, dtype="i4"))
    _, table = cli("stats", path, "--percentiles", "99.9, 0,16,0", "--bins=0").stdout.split("\n\n")
    assert dict(zip(*map(str.split, table.splitlines()), strict=True)) == {
        "HDU": "0",
        "NAME": "PRIMARY",
        "MEDIAN": "1000",
        "99.9%": "1998",
        "0%": "0",
        "16%": "320",
        "DISTINCT": "2001",
    }
    (row,) = images(cli("stats", path, "--json", "--percentiles=none", "--bins=0"))
    assert (row["median"], row["percentiles"], row["histogram"]) == (1000, {}, None)


def test_a_memory_limit_costs_only_the_distinct_count(cli, tmp_path):
    values = np.arange(2**20, dtype="i4") * 2000
    (row,) = images(cli("stats", write(tmp_path, values), "--json", "--memory-limit=4M"))
    assert (row["distinct"], row["median"]) == (None, np.median(values))


@pytest.mark.parametrize(
    "option",
    [
        "--bins=-1",
        "--bins=1025",
        "--percentiles=101",
        "--percentiles=nan",
        "--percentiles=1,,2",
        "--percentiles=" + ",".join(map(str, range(17))),
    ],
)
def test_usage_errors(cli, option):
    assert option.split("=")[0] + " takes" in cli("stats", "x", option, status=2).stderr


@pytest.mark.parametrize(
    "name", ["decam_image_dither1.fits", "m13_plain.fits", "hst_stis_raw.fits"]
)
def test_real_images(cli, corpus, name):
    path = corpus / "fits" / name
    for row in images(cli("stats", path, "--json")):
        assert_distribution(row, fits.getdata(path, row["hdu"]))


def test_rounded_integers_do_not_pass_for_exact_ones(cli, tmp_path):
    text = cli("stats", write(tmp_path, 2**62 + np.arange(100))).stdout
    assert "4.61168601842739e+18" in text
    assert "of width" not in text
