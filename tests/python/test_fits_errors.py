"""Bad files: the error names the file, the HDU, the tile and the cause, and the next read works."""

import bz2
import gzip
import lzma
import os
import re
import zlib

import numpy as np
import pytest

import headrace as hr
from fits_files import (
    BLOCK,
    PRIMARY,
    assert_same,
    axes,
    big_endian,
    gzip_1,
    noise,
    plain,
    read,
    rice,
    table,
    tiled,
    unit,
)

IMAGE = noise((20, 200), "i4")
FLOATS = noise((2, 9), "f4")
GOOD = tiled(IMAGE)
TILE = gzip_1(IMAGE[17])
TILE_17_AT = GOOD.index(TILE)
TWOS = ("1D", [2, 2])


@pytest.fixture
def refused(tmp_path, device):
    def refused(contents, error, message, hdu=None):
        path = tmp_path / "bad.fits"
        path.write_bytes(contents)
        with pytest.raises(error, match=f"^{re.escape(str(path))}: {message}"):
            hr.read_fits(path, hdu, device=device)
        assert_same(read(tiled(FLOATS), device=device), FLOATS)

    return refused


def with_tile_17(cell, form="1PB", encode=gzip_1, **cards):
    cells = [cell if row == 17 else encode(IMAGE[row]) for row in range(len(IMAGE))]
    return table(IMAGE.shape, "i4", {"COMPRESSED_DATA": (form, cells)}, **cards)


def flipped(contents, at):
    contents = bytearray(contents)
    contents[at] ^= 0x10
    return bytes(contents)


def cases(named):
    return [pytest.param(*values, id=name) for name, values in named.items()]


BAD_TILES = {
    "empty": (with_tile_17(b""), "it is empty"),
    "past the heap": (with_tile_17((800, 10**6)), ".* outside the heap"),
    "negative offset": (with_tile_17((800, 2**32 - 1)), ".* outside the heap"),
    "wrapping offset": (with_tile_17((800, 2**64 - 400), "1QB"), ".* outside the heap"),
    "wrapping count": (
        with_tile_17((2**62 + 200, 0), "1QJ", big_endian, ZCMPTYPE="NOCOMPRESS"),
        ".* outside the heap",
    ),
    "truncated file": (GOOD[: TILE_17_AT + 5], "the file is truncated"),
    "truncated table": (GOOD[: 2 * BLOCK + 17 * 8 + 3], "the file is truncated"),
    "truncated, then gzipped": (gzip.compress(GOOD[: TILE_17_AT + 5]), "the file is truncated"),
    "gzipped, then truncated": (gzip.compress(GOOD, 0)[: TILE_17_AT + 99], "the file is truncated"),
    "flipped bit": (with_tile_17(flipped(TILE, 400)), ""),
    "wrong CRC": (with_tile_17(flipped(TILE, -6)), ""),
    "wrong length field": (with_tile_17(flipped(TILE, -2)), ""),
    "cut stream": (with_tile_17(TILE[:-20]), ""),
    "too few pixels": (with_tile_17(gzip_1(IMAGE[17, 1:])), ""),
    "too many pixels": (with_tile_17(gzip_1(IMAGE[16:18])), ""),
    "zlib wrapper": (with_tile_17(zlib.compress(big_endian(IMAGE[17]))), ""),
    "cut Rice": (with_tile_17(rice(IMAGE[17])[:-9], encode=rice, ZCMPTYPE="RICE_1"), ""),
    "odd size": (
        with_tile_17(bytes(799), encode=big_endian, ZCMPTYPE="NOCOMPRESS"),
        "its 799 bytes",
    ),
}


@pytest.mark.parametrize(("contents", "cause"), cases(BAD_TILES))
def test_a_bad_tile_is_named(refused, contents, cause):
    refused(contents, hr.FormatError, f"HDU 1: tile 17: {cause}")


BAD_HEADERS = {
    "rows": (tiled(IMAGE, ZNAXIS2=21), "the image has 21 tiles, but its table has 20 rows"),
    "ZTILE": (tiled(IMAGE, ZTILE1=0), "ZTILE1 is '0'"),
    "ZNAXISn": (tiled(IMAGE, ZNAXIS=3), "the header has no ZNAXIS3"),
    "negative": (tiled(IMAGE, ZNAXIS1=-200), "ZNAXIS1 is '-200'"),
    "ZBITPIX": (tiled(IMAGE, ZBITPIX=24), "ZBITPIX is 24"),
    "ZCMPTYPE": (tiled(IMAGE, ZCMPTYPE=None), "the header has no ZCMPTYPE"),
    "THEAP in the table": (tiled(IMAGE, THEAP=8), "THEAP is '8'"),
    "THEAP past the data": (tiled(IMAGE, THEAP=10**6), "THEAP is '1000000'"),
    "row width": (tiled(IMAGE, TFORM1="1QB"), "the columns take 16 bytes, but NAXIS1 is 8"),
    "TFORM": (tiled(IMAGE, TFORM1="1Z"), "TFORM1 is '1Z'"),
    "scalar data": (tiled(IMAGE, TFORM1="1K"), "the column COMPRESSED_DATA cannot have"),
    "no data": (tiled(IMAGE, TTYPE1="DATA"), "the tile table has no COMPRESSED_DATA"),
    "BYTEPIX": (
        tiled(IMAGE, ZCMPTYPE="RICE_1", ZNAME1="BYTEPIX", ZVAL1=3),
        "the Rice BYTEPIX is 3",
    ),
    "ZSCALE keyword": (tiled(FLOATS, ZSCALE=5), "ZSCALE or ZZERO without a ZSCALE column"),
    "decimal comma": (tiled(IMAGE, BSCALE=b"0,5"), "BSCALE is '0,5', which is not a number"),
    "infinite": (tiled(IMAGE, BZERO=b"1E999"), "BZERO is '1E999'"),
    "ZBLANK": (tiled(IMAGE, ZBLANK=1.5), "ZBLANK is '1.5'"),
    "no ZZERO": (
        tiled(FLOATS, columns={"ZSCALE": TWOS}),
        "the tile table has a ZSCALE column, but there is no ZZERO",
    ),
    "no ZSCALE": (
        tiled(FLOATS, columns={"ZZERO": TWOS}, ZCMPTYPE="RICE_1"),
        "the tile table has a ZZERO column, but there is no ZSCALE",
    ),
    "two columns": (
        tiled(FLOATS, columns={"ZSCALE": TWOS, "ZZERO": TWOS, "zzero": TWOS}),
        "the tile table has two zzero columns",
    ),
    "two BYTEPIX": (
        tiled(IMAGE, ZCMPTYPE="RICE_1", ZNAME1="BYTEPIX", ZVAL1=4, ZNAME2="BYTEPIX", ZVAL2=2),
        "the header has both ZVAL1 = 4 and ZVAL2 = 2",
    ),
    "GCOUNT": (PRIMARY + plain(FLOATS, extension=True, GCOUNT=2), "an image needs PCOUNT = 0"),
}


@pytest.mark.parametrize(("contents", "cause"), cases(BAD_HEADERS))
def test_a_bad_header_is_explained(refused, contents, cause):
    refused(contents, hr.FormatError, f"HDU 1: {cause}")
    assert hr.fits_info(contents)[1].problem.startswith(cause)


@pytest.mark.parametrize(
    ("build", "keyword", "first", "second"),
    [
        (plain, "BZERO", 0, 32768),
        (plain, "BZERO", 2**63, 2**63 + 1),
        (plain, "BSCALE", 1, 0.5),
        (plain, "BLANK", 1, -1),
        (plain, "BITPIX", 32, -32),
        (plain, "NAXIS1", 200, 20),
        (tiled, "BZERO", 5, 6),
        (tiled, "ZBLANK", 5, 6),
        (tiled, "ZTILE1", 200, 100),
        (tiled, "ZCMPTYPE", "GZIP_1", "GZIP_2"),
    ],
)
def test_a_deciding_card_with_two_values_is_refused(refused, build, keyword, first, second):
    # Under another case, the keyword is a second key of the builder's dictionary.
    contents = build(IMAGE, **{keyword: first, keyword.lower(): second})
    cause = f"the header has both {keyword} = {first} and {keyword.lower()} = {second}"
    refused(contents, hr.FormatError, rf"HDU \d: {cause}")
    assert hr.fits_info(contents)[-1].problem.startswith(cause)


UNSUPPORTED = {
    "BZIP2_1": tiled(IMAGE, ZCMPTYPE="BZIP2_1"),
    "BYTEPIX 8": tiled(IMAGE, ZCMPTYPE="RICE_1", ZNAME1="BYTEPIX", ZVAL1=8),
    "NULL_PIXEL_MASK": tiled(IMAGE, columns={"NULL_PIXEL_MASK": ("1PB", [b"x"] * 20)}),
    "ZMASKCMP": tiled(IMAGE, ZMASKCMP="RICE_1"),
    "ZSCALE or ZZERO on an integer image": tiled(IMAGE, ZSCALE=2.0),
    "DITHER_3": tiled(FLOATS, columns={"ZSCALE": TWOS, "ZZERO": TWOS}, ZQUANTIZ="DITHER_3"),
    "TSCAL or TZERO": tiled(IMAGE, TZERO1=-128),
    "ZBLANK column": tiled(IMAGE, columns={"ZBLANK": ("1J", [0] * 20)}, BZERO=2**31),
    "SIMPLE is F": plain(IMAGE, SIMPLE=False),
}


@pytest.mark.parametrize("name", UNSUPPORTED)
def test_what_is_not_supported_is_refused_by_name(refused, name):
    contents = UNSUPPORTED[name]
    refused(contents, hr.UnsupportedError, rf"HDU \d: .*{name}")
    hdu = hr.fits_info(contents + plain(FLOATS, extension=True))[-2]
    assert name in hdu.problem
    assert hdu.shape in (IMAGE.shape, FLOATS.shape)


def test_what_only_a_tile_shows_to_be_unsupported(refused):
    scales = {"ZSCALE": ("1D", [1] * 17 + [2] * 3)}
    refused(tiled(IMAGE, columns=scales), hr.UnsupportedError, "HDU 1: tile 17: ZSCALE")
    fallback = {"UNCOMPRESSED_DATA": ("1PJ", [bytes(36)] * 2)}
    contents = tiled(FLOATS, lambda row: b"", columns=fallback)
    refused(contents, hr.UnsupportedError, "HDU 1: tile 0: UNCOMPRESSED_DATA of integers")


def claiming(*shape):
    return unit({"SIMPLE": True, "BITPIX": 8, "NAXIS": len(shape)} | axes("NAXIS", shape), b"x")


ABSURD = {
    "axes": (claiming(*[1] * 65), hr.LimitError, "HDU 0: the image has 65 axes"),
    "pixels": (claiming(2**22, 2**22 + 1), hr.LimitError, "HDU 0: .* more pixels than the limit"),
    "overflow": (claiming(2**32, 2**32, 4), hr.LimitError, "HDU 0: the header claims"),
    "terabyte": (claiming(2**20, 2**20), hr.FormatError, "HDU 0: the file is truncated"),
    "tiled overflow": (tiled(IMAGE, ZNAXIS1=2**62), hr.LimitError, "HDU 1: .* more pixels"),
    "gzip tiles": (tiled(IMAGE, ZNAXIS1=2**39), hr.FormatError, "HDU 1: tile 0: its .* cannot be"),
    "Rice tiles": (
        tiled(IMAGE, ZNAXIS1=2**39, ZCMPTYPE="RICE_1"),
        hr.FormatError,
        "HDU 1: tile 0: its .* cannot be",
    ),
    "heap": (
        table((2**40,), "i4", {"COMPRESSED_DATA": ("1QB", [(2**40, 0)])}, PCOUNT=2**40),
        hr.FormatError,
        "HDU 1: tile 0: the file is truncated",
    ),
    "rows": (
        tiled(IMAGE, ZNAXIS2=2**32, NAXIS2=2**32),
        hr.FormatError,
        "HDU 1: tile 0: the file is truncated",
    ),
    "row width": (tiled(IMAGE, NAXIS1=2**20), hr.LimitError, "HDU 1: .* rows of 1048576 bytes"),
    "Rice block": (
        tiled(IMAGE, ZCMPTYPE="RICE_1", ZNAME1="BLOCKSIZE", ZVAL1=1025),
        hr.LimitError,
        "HDU 1: the Rice BLOCKSIZE",
    ),
}


@pytest.mark.parametrize("wrap", [bytes, gzip.compress])
@pytest.mark.parametrize(("contents", "error", "message"), cases(ABSURD))
def test_an_absurd_size_is_refused_before_memory_is_asked_for(
    refused, wrap, contents, error, message
):
    refused(wrap(contents), error, message)


def test_a_header_without_end_stops_at_the_limit(tmp_path):
    path = tmp_path / "endless.fits"
    path.write_bytes(PRIMARY[:240])
    os.truncate(path, 2**36)
    with pytest.raises(hr.LimitError, match="HDU 0: the header has no END card within"):
        hr.fits_info(path)


NEXT = plain(IMAGE, extension=True)
NO_HEADER = "after HDU 0: the data at byte 5760 are not a header"
BAD_ENDINGS = {
    "cut in the keyword": (NEXT[:4], "HDU 1: the file is truncated"),
    "cut in the header": (NEXT[:400], "HDU 1: the file is truncated"),
    "cut in the data": (NEXT[: BLOCK + 100], "HDU 1: the file is truncated"),
    "garbled": (flipped(NEXT, 0), NO_HEADER),
    "wiped": (bytes(20 * BLOCK) + NEXT, NO_HEADER),
    "junk": (b"<html>", NO_HEADER),
    "concatenated": (PRIMARY, "after HDU 0: a second FITS file starts at byte 5760"),
    "padded, concatenated": (b"\n" + PRIMARY, "after HDU 0: a second FITS file .* byte 5761"),
    "lost END": (NEXT.replace(b"END     ", b" " * 8, 1) + NEXT, "HDU 1: the header has no END"),
    "BITPIX": (plain(IMAGE, extension=True, BITPIX=None), "HDU 1: the header has no BITPIX"),
}


@pytest.mark.parametrize("wrap", [bytes, gzip.compress])
@pytest.mark.parametrize(("ending", "cause"), cases(BAD_ENDINGS))
def test_a_bad_later_hdu_is_an_error_only_when_reached(refused, wrap, ending, cause):
    contents = wrap(plain(FLOATS) + ending)
    assert_same(read(contents), FLOATS)
    for selector in (1, 2, "SCI"):
        refused(contents, hr.FormatError, cause, selector)
    with pytest.warns(UserWarning, match=cause):
        shapes = [hdu.shape for hdu in hr.fits_info(contents)]
    assert shapes == [FLOATS.shape] + [IMAGE.shape] * (ending == NEXT[: BLOCK + 100])


def test_damage_to_the_gzip_wrapper_fails_every_read_and_blames_no_whole_hdu(refused):
    packed = gzip.compress(plain(IMAGE) + plain(IMAGE[:18], extension=True), 0)
    for hdu in (0, 1):
        refused(flipped(packed, 2 * BLOCK), hr.FormatError, "the file's gzip stream is corr", hdu)
        refused(packed[:-1], hr.FormatError, "the file is truncated", hdu)
    for cut, place in [(1, "after HDU 1"), (BLOCK, "HDU 1"), (8 * BLOCK, "HDU 0")]:
        with pytest.warns(UserWarning, match=f"^<bytes>: {place}: the file is truncated"):
            hr.fits_info(packed[:-cut])


def test_stray_bytes_after_gzip_are_ignored():
    contents = gzip.compress(plain(IMAGE) + NEXT) + b"<html>"
    assert len(hr.fits_info(contents)) == 2
    assert_same(read(contents, 1), IMAGE)


OTHER_FILES = {
    "empty": b"",
    "empty once unpacked": gzip.compress(b""),
    "bzip2": bz2.compress(PRIMARY),
    "xz": lzma.compress(PRIMARY),
    "gzipped twice": gzip.compress(gzip.compress(PRIMARY)),
    "zip archive": b"PK\x03\x04" + PRIMARY,
    "HDF5": b"\x89HDF\r\n\x1a\n" + bytes(99),
    "HTML": b"\n<!DOCTYPE html><title>404</title>",
    "Git LFS": b"version https://git-lfs.github.com/spec/v1\noid sha256:0\n",
    "line breaks": b"\r\n".join(PRIMARY[at : at + 80] for at in range(0, BLOCK, 80)),
    "primary HDU is missing": NEXT,
    "does not start with SIMPLE": np.arange(99).tobytes(),
}


@pytest.mark.parametrize("what", OTHER_FILES)
def test_other_files_are_told_apart(refused, what):
    refused(OTHER_FILES[what], hr.FormatError, f".*{what}")


def test_what_is_not_a_file_is_refused_without_blocking(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(hr.UnsupportedError, match="pipe or device"):
        hr.read_fits(tmp_path / "pipe")
    with pytest.raises(IsADirectoryError):
        hr.read_fits(tmp_path)
    with pytest.raises(FileNotFoundError, match="missing"):
        hr.read_fits(tmp_path / "missing")
