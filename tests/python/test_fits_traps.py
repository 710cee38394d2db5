"""Legal or common files that today's writers do not make."""

import gzip
import io
import locale
import os
import subprocess
import zlib

import fitsio
import numpy as np
import pytest
from astropy.io import fits

import headrace as hr
from fits_files import (
    BLOCK,
    PRIMARY,
    assert_same,
    axes,
    big_endian,
    gzip_1,
    gzip_2,
    noise,
    plain,
    read,
    rice,
    scaled,
    table,
    tiled,
    tiles_of,
    unit,
)

SHORTS = noise((4, 50), "i2")
FLOATS = noise((4, 50), "f4")
LEVELS = noise((4, 50), "i4") >> 20
NULL, ZERO = -2147483647, -2147483646
SCALES = {"ZSCALE": ("1D", [0.1, 0.3, 1e-3, 7]), "ZZERO": ("1D", [5, -1e4, 0, 2.5])}


@pytest.fixture
def check(device):
    def check(contents, expected, hdu=None, **options):
        assert_same(read(contents, hdu, device=device, **options), expected)

    return check


@pytest.fixture
def cfitsio(tmp_path):
    def read_with_cfitsio(contents):
        (tmp_path / "oracle.fits").write_bytes(contents)
        return fitsio.read(tmp_path / "oracle.fits")

    return read_with_cfitsio


def restored(levels):
    """What SCALES makes of the levels without dither."""
    scale, zero = (np.array(cells)[:, None] for _, cells in SCALES.values())
    return (levels * scale + zero).astype("f4")


def quantized(levels, columns=SCALES, **cards):
    return tiled(levels, rice, dtype="f4", columns=columns, **rice_cards(32, 4) | cards)


def rice_cards(block, width):
    names = {"ZNAME1": "BLOCKSIZE", "ZVAL1": block, "ZNAME2": "BYTEPIX", "ZVAL2": width}
    return {"ZCMPTYPE": "RICE_1"} | names


# The table


@pytest.mark.parametrize("tile", [(3, 16), (9, 99), (1, 1), (4, 1)])
def test_edge_tiles_are_cut_short_and_tiles_may_exceed_the_image(check, tile):
    image = SHORTS[:, :18]
    columns = {"COMPRESSED_DATA": ("1PB", [gzip_1(part) for part in tiles_of(image, tile)])}
    check(table(image.shape, "i2", columns, **axes("ZTILE", tile)), image)


def test_columns_are_found_by_name_among_others(check):
    columns = {
        "NOTE": ("3A", [b"abc"] * 4),
        "zzero": ("E", SCALES["ZZERO"][1]),
        "FLAGS": ("9X", [b"\xff\x80"] * 4),
        "NOTHING": ("0J", [b""] * 4),
        "Compressed_Data": ("qb", [gzip_1(row) for row in LEVELS]),
        "GZIP_COMPRESSED_DATA": ("PB(0)", [b""] * 4),
        "ZScale": SCALES["ZSCALE"],
    }
    check(table(LEVELS.shape, "f4", columns), restored(LEVELS))


def test_a_descriptor_counts_elements(check):
    streams = [rice(row) for row in LEVELS]
    words = [stream + bytes(4 - len(stream) % 4) for stream in streams]
    check(table(LEVELS.shape, "i4", {"COMPRESSED_DATA": ("PJ", words)}, ZCMPTYPE="RICE_1"), LEVELS)


def test_a_gap_before_the_heap_hides_neither_the_tiles_nor_the_next_hdu(check):
    contents = tiled(SHORTS, gap=BLOCK + 1) + plain(FLOATS, extension=True)
    check(contents, SHORTS, 1)
    check(contents, FLOATS, 2)


@pytest.mark.parametrize("wrap", [bytes, gzip.compress])
def test_tiles_may_be_unordered_unaligned_and_shared(check, wrap):
    first, second = gzip_1(SHORTS[0]), gzip_1(SHORTS[1])
    places = [(len(first), 1), (len(second), 9001 + len(first))]
    order = [1, 0, 1, 1, 0]
    columns = {"COMPRESSED_DATA": ("1PB", [places[row] for row in order])}
    heap = b"x" + first + bytes(9000) + second
    check(wrap(table((5, 50), "i2", columns, heap=heap)), SHORTS[order])


def test_shared_bytes_may_give_more_than_any_codec_could():
    row = np.full(100_000, 7, "u1")
    heap = gzip.compress(row.tobytes())
    contents = table(
        (99, row.size), "u1", {"COMPRESSED_DATA": ("PB", [(len(heap), 0)] * 99)}, heap=heap
    )
    assert_same(read(gzip.compress(contents)), np.tile(row, (99, 1)))


@pytest.mark.parametrize("whole", [False, True], ids=["its_end", "whole"])
def test_a_cube_of_several_gigabytes(device, whole):
    """Its planes share one stream, but for the last, which lies past 2^31 pixels."""
    if whole and (device != "cpu" or "HEADRACE_TEST_SCALE" not in os.environ):
        pytest.skip("all 4.3 GB are read only on the CPU, and under HEADRACE_TEST_SCALE")
    shape = (8300, 512, 512)
    plane = np.arange(512 * 512).reshape(512, 512) // 8192
    first, last = gzip_1(plane.astype("i2")), gzip_1(-plane.astype("i2"))

    def cube(ending):
        cells = {"COMPRESSED_DATA": ("1PB", [(len(first), 0)] * (shape[0] - 1) + [ending])}
        return table(shape, "i2", cells, heap=first, ZTILE2=512)

    section = None if whole else np.s_[-2:]
    found = read(cube(last), device=device, section=section)
    assert_same(found[-2:], np.array([plane, -plane], "i2"))
    with pytest.raises(hr.FormatError, match="tile 8299: corrupt data"):
        read(cube(last[:-9]), device=device, section=section)


def test_one_nan_leaves_the_rest_of_its_rice_tile(tmp_path, device):
    image = FLOATS.copy()
    image[1, 7] = np.nan
    fitsio.write(tmp_path / "a.fits", image.copy(), compress="RICE_1", qlevel=64, dither_seed=1)
    np.testing.assert_allclose(read(tmp_path / "a.fits", device=device), image, atol=0.2)


@pytest.mark.parametrize("form", ["1PB", "1QB"])
def test_offsets_past_two_and_four_gigabytes(tmp_path, check, form):
    start = {"1PB": 2**31 + 5, "1QB": 2**32 + 5}[form]
    stream = gzip_1(SHORTS[0])
    columns = {"COMPRESSED_DATA": (form, [(len(stream), start)])}
    path = tmp_path / "sparse.fits"
    with path.open("wb") as file:
        file.write(table((1, 50), "i2", columns, PCOUNT=start + len(stream)))
        file.seek(2 * BLOCK + (8 if form == "1PB" else 16) + start)
        file.write(stream)
    check(path, SHORTS[:1])


@pytest.mark.parametrize("bscale", [1, 2.5])
def test_fallback_tiles_are_not_unshuffled_or_dequantized_but_are_scaled(check, bscale):
    columns = SCALES | {
        "COMPRESSED_DATA": ("1PB", [gzip_2(LEVELS[0]), b"", b"", gzip_2(LEVELS[3])]),
        "UNCOMPRESSED_DATA": ("1QD", [b"", b"", big_endian(FLOATS[2].astype("f8")), b""]),
        "GZIP_COMPRESSED_DATA": ("1PB", [b"", gzip_1(FLOATS[1]), b"", b""]),
    }
    expected = restored(LEVELS)
    expected[1:3] = FLOATS[1:3]
    contents = table(FLOATS.shape, "f4", columns, ZCMPTYPE="GZIP_2", BSCALE=bscale)
    check(contents, scaled(expected, bscale))
    check(contents, expected, raw=True)


def test_nocompress_as_fpack_lays_it_out(check):
    columns = {"UNCOMPRESSED_DATA": ("1PI", [big_endian(row) for row in SHORTS])}
    blank = int(SHORTS[1, 2])
    contents = tiled(SHORTS, lambda row: b"", columns=columns, ZCMPTYPE="NOCOMPRESS", BLANK=blank)
    check(contents, scaled(SHORTS, blank=blank))


def test_sixty_four_axes(check):
    image = SHORTS.reshape((1,) * 30 + (4,) + (1,) * 32 + (50,))
    check(plain(image), image)
    check(table(image.shape, "i2", {"COMPRESSED_DATA": ("PB", list(map(gzip_1, SHORTS)))}), image)


# Rice and gzip


@pytest.mark.parametrize("block", [1, 16, 32, 1024])
def test_rice_parameters_go_by_name(check, block):
    cards = {"ZNAME1": "NOISEBIT", "ZVAL1": 4, "ZNAME2": "bytepix", "ZVAL2": 2.0}
    cards |= {"ZNAME4": "BLOCKSIZE", "ZVAL4": block}
    contents = tiled(SHORTS, lambda row: rice(row, block), ZCMPTYPE="RICE_ONE", **cards)
    check(contents, SHORTS)
    assert hr.fits_info(contents)[1].compression == "RICE_1"


@pytest.mark.parametrize("dtype", ["u1", "i2"])
@pytest.mark.parametrize(
    ("codec", "encode"), [("RICE_1", rice), ("GZIP_1", gzip_1), ("GZIP_2", gzip_2)]
)
def test_old_files_hold_narrow_integers_in_four_bytes(check, dtype, codec, encode):
    image = noise((4, 50), dtype)
    check(tiled(image.astype("i4"), encode, dtype=dtype, ZCMPTYPE=codec), image)


def test_rice_floats_without_a_scale_are_the_integers(check):
    contents = quantized(LEVELS, {}, ZQUANTIZ="SUBTRACTIVE_DITHER_1", ZTILE1=50, ZTILE2=1)
    check(contents, LEVELS.astype("f4"))
    check(contents, fits.getdata(io.BytesIO(contents)))


def test_optional_fields_in_a_tiles_gzip_header(check):
    def encode(row):
        header = b"\x1f\x8b\x08\x1e" + bytes(6) + b"\x03\x00abc" + b"name\0" + b"comment\0"
        stream = header + (zlib.crc32(header) & 0xFFFF).to_bytes(2, "little") + gzip_1(row)[10:]
        assert zlib.decompress(stream, 31) == big_endian(row)
        return stream

    check(tiled(SHORTS, encode), SHORTS)


# Quantized floats


@pytest.mark.parametrize("label", [None, "NONE", "NO_DITHER", "SUBTRACTIVE_DITHER_1"])
def test_floats_without_a_scale_are_lossless_whatever_the_label(check, label):
    image = FLOATS.copy()
    image[0, :5] = [np.inf, -np.inf, -0.0, 1e-42, np.nan]
    contents = tiled(image, gzip_2, ZCMPTYPE="GZIP_2", ZQUANTIZ=label, BLANK=0, ZBLANK=0)
    check(contents, image)
    assert hr.fits_info(contents)[1].quantization is None


def test_scale_and_zero_as_keywords(check):
    check(quantized(LEVELS, {}, ZSCALE=0.1, ZZERO=-3.5), (LEVELS * 0.1 - 3.5).astype("f4"))
    check(tiled(FLOATS, ZSCALE=1.0, ZZERO=0.0), FLOATS)
    threes = ("1D", [3] * 4)
    check(quantized(LEVELS, {"ZSCALE": threes}, ZZERO=2), (LEVELS * 3 + 2).astype("f4"))
    check(quantized(LEVELS, {"ZZERO": threes}, ZSCALE=2), (LEVELS * 2 + 3).astype("f4"))


@pytest.mark.parametrize("seed", [None, 1, 9998, 10000])
@pytest.mark.parametrize("method", ["SUBTRACTIVE_DITHER_1", "SUBTRACTIVE_DITHER_2"])
def test_dither_seeds_wrap_and_default_to_one(check, cfitsio, seed, method):
    levels = LEVELS.copy()
    levels[:, 3:6] = [ZERO, NULL, ZERO]
    contents = quantized(levels, ZQUANTIZ=method, ZDITHER0=seed)
    expected = cfitsio(contents)
    assert (expected[0, 3] == 0) == (method == "SUBTRACTIVE_DITHER_2")
    check(contents, expected)


def test_both_dither_indices_wrap_within_a_long_tile(check, cfitsio):
    levels = noise((1, 21000), "i4") >> 28
    columns = {"ZSCALE": ("1D", [0.37]), "ZZERO": ("1D", [1e3])}
    contents = tiled(
        levels, dtype="f8", columns=columns, ZQUANTIZ="SUBTRACTIVE_DITHER_1", ZDITHER0=10000
    )
    check(contents, cfitsio(contents))


@pytest.mark.parametrize(
    ("column", "cards", "nulls"),
    [
        (None, {}, [None] * 4),
        (None, {"BLANK": 5}, [5] * 4),
        (None, {"BLANK": "NaN"}, [None] * 4),
        (None, {"ZBLANK": NULL, "BLANK": 5}, [NULL] * 4),
        (None, {"ZBLANK": NULL - 1}, [NULL - 1] * 4),
        (None, {"ZBLANK": 2**32 + 5}, [None] * 4),
        ([5, NULL, 0, NULL - 1], {"ZBLANK": 5}, [5, NULL, 0, NULL - 1]),
    ],
)
def test_the_null_comes_from_the_column_then_zblank_then_blank(check, column, cards, nulls):
    levels = LEVELS.copy()
    levels[:, :4] = [5, 0, NULL, NULL - 1]
    expected = restored(levels)
    expected[levels == np.array(nulls)[:, None]] = np.nan
    columns = SCALES | ({"ZBLANK": ("1J", column)} if column else {})
    check(quantized(levels, columns, **cards), expected)


def test_the_null_wins_over_the_zero_marker(check):
    levels = np.full((4, 3), ZERO, "i4")
    contents = quantized(levels, ZQUANTIZ="SUBTRACTIVE_DITHER_2", ZBLANK=ZERO)
    check(contents, np.full((4, 3), np.nan, "f4"))


# BSCALE, BZERO and BLANK


@pytest.fixture(params=[plain, tiled])
def build(request):
    return request.param


@pytest.mark.parametrize(
    ("dtype", "bzero"),
    [
        ("i1", b"-128.0"),
        ("u2", b"3.2768E4"),
        ("u2", b"+3.2768d+04 / with a comment"),
        ("u4", b"2147483648."),
        ("u8", b"9223372036854775808"),
        ("u8", b"9.223372036854775808E18"),
    ],
)
def test_bzero_may_mean_the_other_signedness(check, build, dtype, bzero):
    image = noise((4, 50), dtype)
    stored_type = {"i": "u", "u": "i"}[dtype[0]] + dtype[1]
    stored = image.view(stored_type) ^ np.array(1 << (8 * image.itemsize - 1)).astype(stored_type)
    check(build(stored, BSCALE=b"1.0", BZERO=bzero), image)
    check(build(stored, BZERO=bzero), stored, raw=True)


@pytest.mark.parametrize(
    ("dtype", "bscale", "bzero"),
    [
        ("i8", 1, 2**63 - 1),
        ("i8", 1, 2**63 + 1),
        ("u1", 1, 128),
        ("i2", 1, -32768),
        ("i2", 2, 32768),
        ("i4", 1, 32768),
        ("f4", 1, 2**31),
        ("f4", 0.1, 1e-3),
        ("f8", 0.1, 1e-3),
    ],
)
def test_any_other_scaling_is_done_in_double(check, build, dtype, bscale, bzero):
    stored = noise((4, 50), dtype)
    check(build(stored, BSCALE=bscale, BZERO=bzero), scaled(stored, bscale, bzero))


@pytest.mark.parametrize(
    ("dtype", "bzero", "blank"),
    [("u1", 0, 255), ("u1", -128, 0), ("i2", 0, 0), ("i4", 0, -(2**31)), ("i8", 0, 2**62 + 1)],
)
def test_a_blank_makes_signed_and_byte_images_float(check, build, dtype, bzero, blank):
    stored = noise((4, 50), dtype)
    stored[1, :2] = [blank, blank ^ 1]
    contents = build(stored, BZERO=bzero, BLANK=blank)
    check(contents, scaled(stored, 1, bzero, blank))
    check(contents, stored, raw=True)
    hdu = hr.fits_info(contents)[-1]
    assert (hdu.blank, hdu.raw_blank) == (None, blank)


@pytest.mark.parametrize("width", [2, 4, 8])
def test_unsigned_images_keep_their_type_and_report_the_blank(check, build, width):
    offset = 1 << (8 * width - 1)
    contents = build(np.array([[-offset, offset - 1]], f"i{width}"), BZERO=offset, BLANK=offset - 1)
    check(contents, np.array([[0, 2 * offset - 1]], f"u{width}"))
    hdu = hr.fits_info(contents)[-1]
    assert (hdu.blank, hdu.raw_blank) == (2 * offset - 1, offset - 1)


def test_a_blank_out_of_range_marks_no_pixel(check, build):
    stored = np.array([[-1, 0, 32767]], "i2")
    check(build(stored, BLANK=65535), stored.astype("f4"))
    hdu = hr.fits_info(build(stored, BZERO=32768, BLANK=65535))[-1]
    assert (hdu.dtype, hdu.blank, hdu.raw_blank) == (np.uint16, None, None)


@pytest.mark.parametrize("blank", [100, "NaN"])
def test_a_blank_on_floats_is_ignored(check, build, blank):
    check(build(FLOATS.round(), BLANK=blank), FLOATS.round())


@pytest.mark.parametrize("build", [plain, tiled])
@pytest.mark.parametrize("blank", ["", "NaN", 1.5, 1e-32])
def test_a_malformed_blank_on_integers_is_ignored(check, build, blank):
    check(build(SHORTS, BLANK=blank), SHORTS)


def test_repeats_that_agree_or_do_not_decide_the_pixels_are_accepted(check):
    check(plain(SHORTS, BSCALE=2, lines=["BSCALE  = 0.2D1 / again"]), scaled(SHORTS, 2))
    check(tiled(SHORTS, zcmptype="gzip_1", EXTNAME="A", extname="B"), SHORTS, "A")
    check(plain(FLOATS, BLANK=1, blank=2, OBJECT="A", object="B"), FLOATS)


def test_hduname_stands_in_for_a_missing_extname(check):
    contents = plain(SHORTS, HDUNAME="RAW") + plain(
        FLOATS, extension=True, HDUNAME="A", EXTNAME="B"
    )
    assert [hdu.name for hdu in hr.fits_info(contents)] == ["RAW", "B"]
    check(contents, SHORTS, "raw")


def test_zblank_on_integers_acts_as_blank(check):
    stored = np.tile(np.arange(-2, 3, dtype="i2"), (4, 1))
    check(tiled(stored, ZBLANK=-2, BLANK=1), scaled(stored, blank=-2))
    by_tile = [-1, 0, 65535, 2]
    contents = tiled(stored, columns={"ZBLANK": ("1J", by_tile)}, ZBLANK=1)
    check(contents, scaled(stored, blank=np.array(by_tile)[:, None]))
    check(contents, stored, raw=True)


def test_a_trivial_zscale_on_integers_changes_nothing(check):
    check(tiled(SHORTS, columns={"ZSCALE": ("1D", [1] * 4)}, ZZERO=0.0), SHORTS)


# Files and headers


@pytest.mark.parametrize(
    "line", ["BSCALE  = 2.5e-1", "BSCALE  =.25D0/x", "BSCALE = 0.25", "bscale  = 0.25"]
)
def test_cards_as_people_type_them(check, line):
    others = [
        "BSCALE  is no value card",
        "BSCALED = 9",
        "BZERO   =   / undefined",
        "A = 'open \xe9",
    ]
    check(plain(SHORTS, lines=[*others, "ENDTIME = 5", line]), scaled(SHORTS, 0.25))


def test_numbers_do_not_depend_on_the_locale(tmp_path, monkeypatch):
    (tmp_path / "source").write_text(
        'LC_NUMERIC\ndecimal_point ","\nthousands_sep "."\ngrouping 3\nEND LC_NUMERIC\n'
    )
    # The status is nonzero, since the other categories are missing.
    subprocess.run(
        ["localedef", "-c", "-i", "./source", "./comma"], cwd=tmp_path, capture_output=True
    )
    monkeypatch.setenv("LOCPATH", str(tmp_path))
    contents, before = plain(SHORTS, BSCALE=2.5), locale.setlocale(locale.LC_NUMERIC)
    try:
        locale.setlocale(locale.LC_NUMERIC, "comma")
    except locale.Error:
        pytest.skip("localedef cannot build a locale with a decimal comma here")
    try:
        assert locale.localeconv()["decimal_point"] == ","
        assert_same(read(contents), scaled(SHORTS, 2.5))
    finally:
        locale.setlocale(locale.LC_NUMERIC, before)


@pytest.mark.parametrize("wrap", [bytes, gzip.compress])
@pytest.mark.parametrize(
    "tail", [b"", bytes(7), bytes(9 * BLOCK), b" " * 2 * BLOCK + b"\n", b"\x1a" * 3000], ids=len
)
def test_the_final_padding_may_be_missing_or_too_long(wrap, tail):
    contents = wrap(plain(SHORTS, PCOUNT=0, GCOUNT=1)[: BLOCK + SHORTS.nbytes] + tail)
    assert len(hr.fits_info(contents)) == 1
    assert_same(read(contents), SHORTS)


@pytest.mark.parametrize("count", [30, 31, 138, 139, 5000])
def test_headers_of_any_length(count):
    contents = plain(SHORTS, lines=["HISTORY END"] * count)
    assert len(hr.fits_info(contents)[0].cards) == 5 + count
    assert_same(read(contents), SHORTS)


def test_other_hdus_are_skipped_by_their_size():
    groups = {"SIMPLE": True, "BITPIX": -32, "NAXIS": 3} | axes("NAXIS", (2, 39, 0))
    groups |= {"GROUPS": True, "PCOUNT": 3, "GCOUNT": 9}
    foreign = {"XTENSION": "FOREIGN", "BITPIX": 8, "NAXIS": 0, "PCOUNT": 3000, "GCOUNT": 1}
    contents = unit(groups, b"x" * 4 * 9 * (3 + 2 * 39)) + unit(foreign, b"x" * 3000)
    contents += plain(SHORTS[:0], extension=True) + tiled(SHORTS, ZNAXIS=0)[len(PRIMARY) :]
    contents += plain(SHORTS, extension=True)
    kinds = [hdu.kind for hdu in hr.fits_info(contents)]
    assert kinds == ["other", "other", "empty", "empty", "image"]
    assert_same(read(contents), SHORTS)


def test_gzip_of_several_members_under_a_plain_name(tmp_path, check):
    contents = tiled(SHORTS)
    parts = [contents[:100], b"", contents[100:5900], contents[5900:]]
    (tmp_path / "image.fits").write_bytes(b"".join(map(gzip.compress, parts)) + bytes(512))
    check(tmp_path / "image.fits", SHORTS)
