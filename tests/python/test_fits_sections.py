"""Sections, against NumPy's slices of the image that was written, or that fitsio reads."""

import csv
import gzip
import hashlib
import os
import struct

import fitsio
import numpy as np
import pytest
from numpy import s_

import headrace as hr
from fits_files import assert_same, canonical_bytes, gzip_2, noise, plain, read, rice, scaled
from sections import LEAST_LIMIT, in_tiles, on_host, random_section, tiles_read, touched

SCALE = int(os.environ.get("HEADRACE_TEST_SCALE", "1"))
IMAGE = noise((30, 44), "i2")
FILE = in_tiles(IMAGE, (8, 10))


@pytest.mark.parametrize(
    "section",
    [
        s_[3:20, 5:31],
        s_[8:16, 10:],  # whole tiles
        s_[24:, 40:],  # the corner's short one
        s_[:],
        (),
        s_[...],
        s_[7],
        s_[..., -1],
        s_[-1, ..., 43],
        s_[np.int32(2) :, np.uint8(200) - 197],
        s_[-12:-2, :-40],
        s_[::3, 1::25],
        s_[::-1, 40:2:-7],
        s_[5:-31:-1, :: 2**70],
        s_[5:5],
        s_[:, 44:],
    ],
    ids=str,
)
def test_indices_mean_what_they_do_in_numpy(device, section):
    for file in (FILE, plain(IMAGE)):
        assert_same(read(file, section=section, device=device), np.asarray(IMAGE[section]))


def test_seeded_shapes_tilings_and_sections(device):
    random = np.random.default_rng(1)
    for case in range(SCALE * (120 if device == "cpu" else 25)):
        ndim = random.integers(1, 6)
        shape = random.integers(1, 2 + int(4000 ** (1 / ndim)), ndim)
        image = noise(shape, random.choice(["u1", "i2", "i4", "i8", "f4", "f8"]), case)
        tile = random.integers(1 + shape // 6, shape + 3) if case % 4 else None
        file = plain(image) if tile is None else in_tiles(image, tile)
        file = gzip.compress(file, 1) if case % 5 == 0 else file
        for section in (random_section(random, shape, tile) for _ in range(3)):
            part, report = hr.read_fits(file, section=section, device=device, report=True)
            assert_same(on_host(part), np.asarray(image[section]))
            assert tiles_read(report) == len(touched(shape, tile, [section])), (case, section)


@pytest.fixture(scope="module")
def corpus_images(corpus):
    """Each has the hash of astropy's and CFITSIO's image, so its slices are theirs."""
    with (corpus / "fits" / "expected.tsv").open() as table:
        rows = list(csv.DictReader(table, delimiter="\t"))
    listed = {name: hr.fits_info(corpus / "fits" / name) for name in {row["file"] for row in rows}}
    images = []
    for row in rows:
        path, hdu = corpus / "fits" / row["file"], listed[row["file"]][int(row["hdu"])]
        images.append((path, hdu, hr.read_fits(path, hdu.index)))
        assert hashlib.sha256(canonical_bytes(images[-1][2])).hexdigest() == row["sha256"]
    return images


def test_every_image_of_the_corpus(corpus_images, device):
    random = np.random.default_rng(2)
    most = None if device == "cpu" else 6  # the stand-in is slow
    for path, hdu, image in SCALE * corpus_images:
        section = random_section(random, image.shape, hdu.tile_shape, most)
        part = read(path, hdu.index, section=section, device=device)
        assert canonical_bytes(part) == canonical_bytes(image[section]), (path, hdu.index, section)


@pytest.mark.parametrize("method", [1, 2])
@pytest.mark.parametrize("tile", [(1, 130), (25, 40), (120, 130)])
def test_dither_goes_by_a_tiles_true_number(tmp_path, device, tile, method):
    image = noise((120, 130), "f4")
    image[50, 60:70], image[51, 60:70] = np.nan, 0
    path = tmp_path / "dithered.fits"
    fitsio.write(path, image, compress="RICE", tile_dims=tile, qmethod=method, dither_seed=9990)
    for section in (s_[49:110, 55:], s_[50:75]):
        assert_same(read(path, section=section, device=device), fitsio.read(path)[section])


def test_scaling_raw_and_out(device):
    file = plain(IMAGE, BSCALE=0.5, BLANK=int(IMAGE[4, 6]))
    section = s_[3:9, 5:8]
    assert_same(
        read(file, section=section, device=device), scaled(IMAGE, 0.5, 0, IMAGE[4, 6])[section]
    )
    out = hr.read_fits(FILE, section=s_[:6, :3], device=device)
    assert hr.read_fits(file, section=section, raw=True, out=out) is out
    assert_same(on_host(out), IMAGE[section])


@pytest.mark.parametrize(
    "layout", ["plain", "tiles", "RICE", "HCOMPRESS", "PLIO", "GZIP_2", "NOCOMPRESS", "gzipped"]
)
def test_the_least_memory_limit(tmp_path, device, layout):
    """It leaves a pool of 208 KiB, so this takes several rounds, or several buffers of one tile."""
    image = noise((2, 300, 270), "f8")
    path = tmp_path / "image.fits"
    if layout == "plain":
        path.write_bytes(plain(image))
    elif layout in ("tiles", "gzipped"):
        file = in_tiles(image, (1, 70, 50), ZCMPTYPE="NOCOMPRESS")
        path.write_bytes(file if layout == "tiles" else gzip.compress(file, 0))
    elif layout in ("RICE", "HCOMPRESS", "PLIO"):
        image = image.astype("i4") if layout == "PLIO" else image
        tile = (1, 300, 270) if layout == "HCOMPRESS" else image.shape
        fitsio.write(path, image, compress=layout, tile_dims=tile, dither_seed=3)
        image = fitsio.read(path)
    else:
        path.write_bytes(in_tiles(image, image.shape, ZCMPTYPE=layout))
    for section in (s_[:, 3:-5, 7:], s_[::-1, ::7, 5::100]):
        part = read(path, section=section, device=device, memory_limit=LEAST_LIMIT)
        assert_same(part, image[section])
    with pytest.raises(hr.LimitError, match="needs 4 MiB"):
        hr.read_fits(path, section=0, device=device, memory_limit=LEAST_LIMIT - 1)


def test_more_tiles_than_the_tables_hold(device):
    image = noise((70, 80, 3), "u1")
    file = in_tiles(image, (1, 1, 3), ZCMPTYPE="NOCOMPRESS")
    for section in (s_[::69, 7], s_[1:, 5:7, 1:]):
        assert_same(
            read(file, section=section, device=device, memory_limit=LEAST_LIMIT), image[section]
        )


@pytest.mark.parametrize("codec", ["GZIP_2", "RICE_1"])
def test_damage_counts_only_in_touched_tiles(device, codec):
    """Tiles 6, 7, 11 and 12 are touched. The others are garbage, or have wild descriptors."""
    section, wanted = s_[9:20, 15:25], {6, 7, 11, 12}
    encode = gzip_2 if codec == "GZIP_2" else rice
    cards = {"ZCMPTYPE": codec, "ZNAME1": "BYTEPIX", "ZVAL1": 2}

    def damaged(intact):
        def cell(number, values):
            return encode(values) if number in intact else (b"\xfe" * 9, (9, 2**30))[number % 2]

        return in_tiles(IMAGE, (8, 10), cell, **cards)

    part, report = hr.read_fits(damaged(wanted), section=section, device=device, report=True)
    assert_same(on_host(part), IMAGE[section])
    sizes = [len(encode(IMAGE[y : y + 8, x : x + 10].ravel())) for y in (8, 16) for x in (10, 20)]
    assert (tiles_read(report), report.cpu_bytes + report.cuda_bytes + report.hardware_bytes) == (
        4,
        sum(sizes),
    )
    for tile in (11, 12):
        with pytest.raises(hr.FormatError, match=f"HDU 1: tile {tile}: "):
            hr.read_fits(damaged(wanted - {tile}), section=section, device=device)


def test_a_tile_too_large_for_the_pool_is_checked_to_its_end(device):
    def cell(number, values):
        return gzip_2(values)[:-8] + struct.pack("<2I", 0, values.nbytes)

    file = in_tiles(noise((2, 60000), "i4"), (1, 60000), cell, ZCMPTYPE="GZIP_2")
    with pytest.raises(hr.FormatError, match=r"HDU 1: tile 1: .*(checksum|CRC)"):
        hr.read_fits(file, section=s_[1, :5], device=device, memory_limit=LEAST_LIMIT)


def test_a_plain_image_is_read_only_near_the_section(tmp_path, device):
    """The file is a hole of 4 GiB, but for the section."""
    path, side, part = tmp_path / "sparse.fits", 2**15, noise((20, 30), "i4")
    with path.open("wb") as file:
        file.write(plain(part, NAXIS1=side, NAXIS2=side)[:2880])
        for y, row in enumerate(part, side - 20):
            file.seek(2880 + 4 * (y * side + 1000))
            file.write(row.astype(">i4").tobytes())
        file.truncate(2880 + 4 * side * side)
    found, report = hr.read_fits(path, section=s_[-20:, 1000:1030], device=device, report=True)
    assert_same(on_host(found), part)
    assert tiles_read(report) == 1
    assert part.nbytes <= report.cpu_bytes + report.cuda_bytes + report.hardware_bytes <= 20 * 4096


@pytest.mark.parametrize(
    ("section", "message"),
    [
        (
            s_[0:31],
            r"\[0:31\] is out of bounds along axis 0 of the image, whose shape is \(30, 44\)",
        ),
        (s_[..., -45:], r"\[\.\.\., -45:\] is out of bounds along axis 1"),
        (s_[30], r"\[30\] is out of bounds"),
        (s_[0, -45], r"\[0, -45\] is out of bounds"),
        (s_[30::-1], r"\[30::-1\] is out of bounds"),
        (s_[-(2**70) :], "is out of bounds"),
        (s_[: -(2**70)], "is out of bounds"),
        (s_[2**70], "is out of bounds"),
        (s_[-3:5], r"\[-3:5\] has its start past its stop along axis 0"),
        (s_[:, 2:9:-1], "has its start past its stop along axis 1"),
        (s_[0, 0, 0], r"has more axes than the image, whose shape is \(30, 44\)"),
        (s_[..., 0, ...], "more than one ellipsis"),
        ((0,) * 66, "at most 64 axes"),
        (s_[::0], "step cannot be zero"),
    ],
)
def test_a_section_that_does_not_fit(section, message):
    with pytest.raises(ValueError, match=message):
        hr.read_fits(FILE, section=section)


@pytest.mark.parametrize(
    ("section", "message"),
    [
        ("[1:10,1:20]", r"not text such as '\[1:10,1:20\]'.*FITS"),
        ([0, 1], "not of list"),
        (((0, 10), (0, 20)), "not of tuple"),
        (s_[None, 0], "not of NoneType"),
        (True, "not of bool"),
        (np.arange(3), "not of ndarray"),
        (s_[0.5:3], "must be integers"),
    ],
)
def test_what_is_not_a_section(section, message):
    with pytest.raises(TypeError, match=message):
        hr.read_fits(FILE, section=section)


def test_a_wrong_out_is_left_alone():
    out = np.zeros(IMAGE.shape, "i2")
    with pytest.raises(
        ValueError, match=r"section is int16 \(5, 44\), but out is int16 \(30, 44\)"
    ):
        hr.read_fits(FILE, section=s_[:5], out=out)
    assert not out.any()


@pytest.mark.parametrize("limit", [None, LEAST_LIMIT])
def test_a_batch_shares_rounds_among_unlike_files(device, limit):
    """Straight into the result, through the pool, and under the limit past it or in two ranges."""
    shapes = [(40, 50), (90, 60), (45, 33), (200, 150), (40, 160), (41, 30)]
    tiles = [(8, 10), None, (7, 9), (200, 150), (1, 2), None]
    images = [noise(shape, "i8", seed) for seed, shape in enumerate(shapes)]
    files = [
        plain(image) if tile is None else in_tiles(image, tile, ZCMPTYPE="NOCOMPRESS")
        for image, tile in zip(images, tiles, strict=True)
    ]
    files[-1] = gzip.compress(files[-1], 1)
    section = s_[8:40, :30]
    how = {"section": section, "device": device, "memory_limit": limit}
    stack, report = hr.read_fits_batch(files, None, report=True, **how)
    wanted = np.stack([image[section] for image in images])
    assert_same(on_host(stack), wanted)
    assert tiles_read(report) == sum(map(len, map(touched, shapes, tiles, [[section]] * 6)))
    assert_same(np.stack([on_host(part) for part in hr.iter_fits(files, None, **how)]), wanted)
