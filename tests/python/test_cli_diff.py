"""headrace diff, against NumPy's comparison of what astropy and h5py wrote."""

import json

import h5py
import numpy as np
import pytest
from astropy.io import fits

from fits_files import noise, plain


@pytest.fixture
def diff(cli, tmp_path):
    """diff(a, b, status=1) writes the HDUs as a.fits and b.fits, and returns the pairs in the JSON
    and the lines of text."""

    def run(a, b, *options, status):
        for name, hdus in [("a.fits", a), ("b.fits", b)]:
            if isinstance(hdus, bytes):
                (tmp_path / name).write_bytes(hdus)
            else:
                hdus = [fits.PrimaryHDU(hdus)] if isinstance(hdus, np.ndarray) else hdus
                fits.HDUList(hdus).writeto(tmp_path / name, overwrite=True)
        command = ["diff", "a.fits", "b.fits", *options]
        document = json.loads(cli(*command, "--json", cwd=tmp_path, status=status).stdout)
        assert document["same"] == [True, False, None][status]
        result = cli(*command, cwd=tmp_path, status=status)
        return document["pairs"], (result.stdout + result.stderr).splitlines()

    return run


def packed(*images, codec="GZIP_2"):
    options = {"compression_type": codec, "quantize_level": 0}
    return [fits.PrimaryHDU(), *(fits.CompImageHDU(image, **options) for image in images)]


def difference(pair):
    return pair["position"], pair["a"]["value"], pair["b"]["value"]


@pytest.mark.parametrize("dtype", ["u1", "i2", "u4", "f4", "f8"])
def test_a_packed_twin_is_the_same_until_a_pixel_changes(diff, dtype, device):
    image = noise((3, 7, 11), dtype)
    twin = packed(image, codec="GZIP_2" if dtype[0] == "f" else "RICE_1")
    (pair,), (line,) = diff(image, twin, "--device", device, status=0)
    assert (pair["difference"], pair["a"]["hdu"], pair["b"]["hdu"]) == (None, 0, 1)
    assert line.endswith(f"same pixels ({image.dtype} 3 x 7 x 11)")

    other = image.copy()
    other[1, 5, 2:] = other[2] = 7
    (pair,), (line,) = diff(image, packed(other), "--device", device, status=1)
    assert difference(pair) == ([1, 5, 2], image[1, 5, 2].item(), 7)
    assert line.endswith(f"first difference at [1, 5, 2]: {image[1, 5, 2]!s} and 7")


@pytest.mark.parametrize("other_type", ["f4", "f8"])
def test_nans_are_equal_and_so_are_zeros(diff, other_type, device):
    a = np.array([0x7FC00000, 0xFFC00123, 0x7F800001, 0x80000000, 0x7F800000], "u4").view("f4")
    b = np.array([np.nan, np.nan, np.nan, 0, np.inf], other_type)
    diff(a, b, "--device", device, status=0)
    b[2] = -np.inf
    (pair,), (line,) = diff(a, b, "--device", device, status=1)
    assert difference(pair) == ([2], None, "-Infinity")
    assert line.endswith("NaN and -inf")


@pytest.mark.parametrize(
    ("a", "b", "shown"),
    [
        (np.int64(2**53 + 1), np.float64(2**53), "9007199254740993 and 9007199254740992"),
        (np.uint64(2**64 - 1), np.float32(2**64), "18446744073709551615 and 18446744073709551616"),
        (np.int64(2**62 + 1), np.uint64(2**62), "4611686018427387905 and 4611686018427387904"),
        (np.int16(-1), np.uint16(65535), "-1 and 65535"),
        (np.float32(0.1), np.float64(0.1), "0.10000000149011612 and 0.1"),
    ],
)
def test_unlike_types_are_compared_exactly(diff, a, b, shown):
    shared = [1, 2**60] if min(a.itemsize, b.itemsize) >= 4 else [1, 2]
    images = [np.array([*shared, last], last.dtype) for last in (a, b)]
    (pair,), (line,) = diff(*images, status=1)
    assert difference(pair) == ([2], a.item(), b.item())
    assert line.endswith(shown)


def test_unlike_types_past_one_transfer(diff, device):
    image = noise((1030, 1021), "u1")
    other = image.astype("i2")
    other[-1, -1] = -1
    (pair,), _ = diff(image, other, "--device", device, status=1)
    assert difference(pair) == ([1029, 1020], image[-1, -1], -1)


def test_blanks_are_missing_whatever_marks_them(diff, device):
    def unsigned(values, blank):
        stored = (np.array(values) - 32768).astype("i2")
        return plain(stored, BZERO=32768, BLANK=None if blank is None else blank - 32768)

    a, on = unsigned([5, 9, 0], blank=9), f"--device={device}"
    diff(a, unsigned([5, 7, 0], blank=7), on, status=0)
    diff(a, np.array([5, np.nan, 0], "f4"), on, status=0)
    (pair,), (line,) = diff(a, unsigned([5, 9, 0], blank=None), on, status=1)
    assert difference(pair) == ([1], None, 9)
    assert line.endswith("9 (blank) and 9")


def test_raw_compares_what_is_stored(diff):
    stored = noise(9, "i2")
    diff(plain(stored), plain(stored, BSCALE=2), status=1)
    diff(plain(stored), plain(stored, BSCALE=2), "--raw", status=0)


def test_every_image_is_paired_in_order(diff):
    x, y, z = noise((3, 4, 6), "i2")
    table = fits.BinTableHDU.from_columns([fits.Column("x", "J", array=[1])])
    a = [fits.PrimaryHDU(x), table, fits.ImageHDU(y, name="Y"), fits.ImageHDU(z, name="Z")]
    pairs, lines = diff(a, packed(x, y.reshape(6, 4)), status=1)
    assert [pair["difference"] for pair in pairs] == [None, "shape", "unpaired"]
    assert lines[1].endswith("different shapes (int16 4 x 6 and int16 6 x 4)")
    assert (lines[2], pairs[2]["b"]) == ("HDU 3 Z: only in a.fits", None)
    assert diff(x, a, status=1)[1][1:] == ["HDU 2 Y: only in b.fits", "HDU 3 Z: only in b.fits"]

    diff(a, packed(x, y), "--hdu=2", status=0)
    diff(a, packed(z, y), "--hdu=Z,Y", "--hdu-b=1,2", status=0)
    diff(x, packed(z, x), "--hdu-b=2", status=0)
    assert "equally many" in diff(a, packed(x), "--hdu=0,2", "--hdu-b=1", status=2)[1][0]
    assert "b.fits: HDU 0: it has no pixels" in diff(a, packed(x), "--hdu=0", status=2)[1][0]


@pytest.mark.parametrize("section", ["2", "...,3:", "1:,::-1,-3", "-2,...,7:1:-2", "2,4,5"])
def test_a_section_keeps_the_position_in_the_image(diff, section, device):
    image = noise((4, 6, 8), "i2")
    other = image.copy()
    other[2, 4, 5] += 1
    other[0, 0, 0] += 1
    (pair,), _ = diff(image, packed(other), "--section", section, "--device", device, status=1)
    assert difference(pair) == ([2, 4, 5], image[2, 4, 5], other[2, 4, 5])


def test_a_section_hides_the_rest(diff):
    image = noise((4, 6), "i2")
    diff(image, packed(image[:3]), "--section=:3", status=0)
    diff(image, packed(image[:3]), "--section=:4", status=2)


def test_damage_is_an_error_even_beside_a_difference(diff, mosaic):
    whole = mosaic.read_bytes()
    damaged = bytearray(whole)
    damaged[whole.index(b"\x1f\x8b\x08") + 40] ^= 0xFF
    damaged[-2000] ^= 1
    pairs, lines = diff(whole, bytes(damaged), status=2)
    assert [(pair["a"]["hdu"], pair["difference"]) for pair in pairs] == [(2, None), (4, "pixel")]
    assert "b.fits: HDU 1" in lines[-1]
    assert diff(whole, whole[:-4000], status=2)[0] == []


def test_datasets_are_paired_by_path(cli, tmp_path):
    image = noise((5, 6), "f4")
    with h5py.File(tmp_path / "a.h5", "w") as a, h5py.File(tmp_path / "b.h5", "w") as b:
        a["empty"] = b["empty"] = np.zeros((0, 3))
        a["one"], b["one"], b["first"], a["x"] = 1, 2.5, [1], image
        b.create_dataset("x", data=image, compression="gzip")
    assert cli("diff", "a.h5", "b.h5", cwd=tmp_path, status=1).stdout.splitlines() == [
        "/empty: same pixels (float64 0 x 3)",
        "/one: first difference at []: 1 and 2.5",
        "/x: same pixels (float32 5 x 6)",
        "/first: only in b.h5",
    ]
    fits.writeto(tmp_path / "a.fits", image)
    cli("diff", "a.fits", "b.h5", "--dataset-b=x", cwd=tmp_path)


@pytest.mark.parametrize("twin", ["gzip1_wide", "rice_no_bytepix", "hcompress", "plio"])
def test_real_twins(cli, corpus, twin):
    cli("diff", corpus / "fits/m13_plain.fits", corpus / f"fits/m13_{twin}.fits")


def test_diff_takes_two_files(cli, mosaic):
    assert "two files, not 1" in cli("diff", mosaic, status=2).stderr
    assert "No such file" in cli("diff", mosaic, "missing", status=2).stderr


@pytest.mark.parametrize("command", [["diff", "a.fits"], ["preview", "-o", "a.png"]])
def test_the_options_of_a_read_apply(cli, tmp_path, command, gpu):
    def run(*options, status=0):
        return cli(*command, "b.fits", *options, cwd=tmp_path, status=status).stderr

    fits.HDUList(packed(noise((9, 9), "i2"))).writeto(tmp_path / "a.fits", checksum=True)
    contents = (tmp_path / "a.fits").read_bytes()
    (tmp_path / "b.fits").write_bytes(contents)
    assert run("--verify", "--section=2:5", "--decompression-backend=cuda", "--device", gpu) == ""
    assert "hardware" in run("--decompression-backend=hardware", "--device=cpu", status=2)

    (tmp_path / "b.fits").write_bytes(contents.replace(b"COMPRESSED_IMAGE", b"COMPRESSED_IMAGF"))
    assert run() == ""
    assert "CHECKSUM" in run("--verify", status=2)
