"""Many boxes at once, and the command's --section."""

import gc
import gzip
import json
import os

import fitsio
import h5py
import numpy as np
import pytest
from numpy import s_

import headrace as hr
from fits_files import assert_same, noise, plain
from sections import LEAST_LIMIT, in_tiles, on_host, random_section, tiles_read, touched

SCALE = int(os.environ.get("HEADRACE_TEST_SCALE", "1"))
IMAGE = noise((30, 44), "i2")
FILE = in_tiles(IMAGE, (8, 10))


def random_bounds(count, shape, size, seed=0):
    starts = np.random.default_rng(seed).integers(
        0, np.subtract(shape, size) + 1, (count, len(size))
    )
    return np.stack([starts, starts + size], axis=-1)


def as_sections(bounds):
    return [tuple(slice(*pair) for pair in box) for box in bounds.tolist()]


@pytest.mark.parametrize("limit", [None, LEAST_LIMIT])
@pytest.mark.parametrize("tile", [None, (1, 310), (50, 60), (260, 310)], ids=str)
def test_a_stack_decodes_each_touched_tile_once(tmp_path, device, tile, limit):
    """Under the limit there are several rounds, each with several lists of boxes."""
    path = tmp_path / "image.fits"
    how = {"compress": "RICE", "tile_dims": tile, "dither_seed": 7} if tile else {}
    fitsio.write(path, noise((260, 310), "f4"), **how)
    image = fitsio.read(path)
    bounds = random_bounds(500, (230, 310), (5, 7))
    sections = as_sections(bounds)
    boxes = sections if limit else bounds
    stack, report = hr.read_cutouts(path, boxes, device=device, memory_limit=limit, report=True)
    assert_same(on_host(stack), np.stack([image[section] for section in sections]))
    assert tiles_read(report) == len(touched(image.shape, tile, sections))


def test_seeded_boxes_of_differing_shapes(device):
    random = np.random.default_rng(3)
    for case in range(SCALE * (40 if device == "cpu" else 8)):
        ndim = random.integers(1, 5)
        shape = random.integers(1, 2 + int(4000 ** (1 / ndim)), ndim)
        image = noise(shape, random.choice(["u1", "i2", "f4", "i8"]), case)
        tile = random.integers(1 + shape // 6, shape + 3) if case % 4 else None
        file = plain(image) if tile is None else in_tiles(image, tile)
        file = gzip.compress(file, 1) if case % 3 == 0 else file
        sections = [random_section(random, shape, tile) for _ in range(6)] + [s_[:0]]
        parts, report = hr.read_cutouts(file, iter(sections), device=device, report=True)
        assert isinstance(parts, list)
        for part, section in zip(parts, sections, strict=True):
            assert_same(on_host(part), np.asarray(image[section]))
        assert tiles_read(report) == len(touched(shape, tile, sections))


def test_seeded_boxes_that_take_several_rounds(device):
    """Under the least limit, the larger of these tiles do not fit the pool."""
    random = np.random.default_rng(4)
    for case in range(SCALE * (12 if device == "cpu" else 3)):
        ndim = random.integers(1, 5)
        shape = np.ceil(200_000 ** random.dirichlet(np.full(ndim, 3))).astype(int)
        image = noise(shape, "i8", case)
        tile = -(-shape // random.integers(1, 5, ndim)) if case % 4 else None
        file = plain(image) if tile is None else in_tiles(image, tile, ZCMPTYPE="NOCOMPRESS")
        sections = [random_section(random, shape, tile) for _ in range(4)] + [s_[:0], s_[::-2]]
        parts = hr.read_cutouts(file, sections, device=device, memory_limit=LEAST_LIMIT)
        for part, section in zip(parts, sections, strict=True):
            assert np.array_equal(on_host(part), image[section]), (case, section)


def test_a_part_outlives_the_list(device):
    last = hr.read_cutouts(FILE, np.array([[[0, 3], [0, 3]], [[5, 9], [1, 3]]]), device=device)[-1]
    gc.collect()
    assert hr.sum(last) == IMAGE[5:9, 1:3].sum()
    assert_same(np.from_dlpack(last, device="cpu"), IMAGE[5:9, 1:3])


def test_very_many_boxes_within_the_least_limit():
    bounds = random_bounds(300_000, IMAGE.shape, (1, 2))
    stack = hr.read_cutouts(FILE, bounds, memory_limit=LEAST_LIMIT, threads=3)
    rows, columns = bounds[:, 0, :1], bounds[:, 1, :1] + [0, 1]
    assert_same(stack[:, 0], IMAGE[rows, columns])


def test_the_forms_of_boxes_and_out(device):
    bounds = random_bounds(4, IMAGE.shape, (3, 9))
    wanted = np.stack([IMAGE[section] for section in as_sections(bounds)])
    out = hr.read_cutouts(FILE, bounds[::-1], 1, device=device)
    assert_same(on_host(out), wanted[::-1])
    for boxes in (bounds.astype(">u2", order="F"), tuple(as_sections(bounds))):
        assert hr.read_cutouts(FILE, boxes, out=out) is out
        assert_same(on_host(out), wanted)
    assert_same(
        on_host(hr.read_cutouts(FILE, [(1, 2), (-1, 0)], device=device)), IMAGE[[1, -1], [2, 0]]
    )
    assert hr.read_cutouts(FILE, [], device=device).shape == (0, 0, 0)
    assert hr.read_cutouts(FILE, bounds[:0], out=np.empty((0, 3, 9), "i2")).shape == (0, 3, 9)
    flat = hr.read_cutouts(FILE, [s_[0, :2], s_[1:3, 5:6]], out=np.empty(4, "i2"))
    assert flat.tolist() == [*IMAGE[0, :2], *IMAGE[1:3, 5]]
    unsigned = plain(IMAGE, BZERO=32768)
    assert_same(on_host(hr.read_cutouts(unsigned, bounds, raw=True, device=device)), wanted)


@pytest.mark.parametrize(
    ("boxes", "error", "message"),
    [
        ([s_[:2], s_[:, 40:45]], ValueError, r"cutout 1: the section \[:, 40:45\] .* \(30, 44\)"),
        (
            np.array([[[-8, -2], [0, 6]]]),
            ValueError,
            r"cutout 0: .*\[-8:-2, 0:6\] is out of bounds",
        ),
        (np.array([[[0, 2], [6, 5]]]), ValueError, "start past its stop along axis 1"),
        (np.array([[[0, 2**64 - 1], [0, 1]]], "u8"), ValueError, "cutout 0: "),
        (np.zeros((5, 3, 2), int), ValueError, r"\(5, 3, 2\), .* \(30, 44\) need \(5, 2, 2\)"),
        (np.zeros((5, 4), int), ValueError, r"\(boxes, axes, 2\).* not \(5, 4\)"),
        (np.zeros((5, 2, 2)), TypeError, "integers, not float64"),
        (s_[0:5, 0:5], TypeError, "a list of sections"),
        (s_[0:5], TypeError, "a list of sections"),
        ("0:5", TypeError, "a list of sections"),
        ([[(0, 5), (0, 5)]], TypeError, "not of list"),
        ([None], TypeError, "not of NoneType"),
    ],
)
def test_bad_boxes(boxes, error, message):
    with pytest.raises(error, match=message):
        hr.read_cutouts(FILE, boxes)


def test_a_wrong_out():
    out = np.empty((2, 3, 4), "i2")
    with pytest.raises(ValueError, match=r"is int16 \(2, 3, 5\), but out is int16 \(2, 3, 4\)"):
        hr.read_cutouts(FILE, [s_[:3, :5]] * 2, out=out)
    with pytest.raises(ValueError, match=r"cutout 0 is \(3, 4\) and cutout 1 is \(3, 2\), so"):
        hr.read_cutouts(FILE, [s_[:3, :4], s_[:3, :2]], out=out)


@pytest.fixture
def path(tmp_path):
    (tmp_path / "image.fits").write_bytes(FILE)
    return tmp_path / "image.fits"


@pytest.mark.parametrize(
    ("text", "section"),
    [
        ("0:10,25:31", s_[0:10, 25:31]),
        (" -5: , ::-2", s_[-5:, ::-2]),
        ("...,3", s_[..., 3]),
        ("2,-1", s_[2, -1]),
        ("4:4", s_[4:4]),
    ],
)
def test_the_command_reads_a_section(cli, path, device, text, section):
    wanted, output = np.asarray(IMAGE[section]), path.with_suffix(".npy")
    cli("read", path, path, "--section", text, "-o", output, "--device", device)
    assert_same(np.load(output), np.stack([wanted, wanted]))
    result = json.loads(cli("stats", path, "--section", text, "--json", "--device", device).stdout)
    (image,) = result["images"]
    assert (result["section"], image["shape"]) == (text, list(wanted.shape))
    assert (image["count"], image["max"]) == (wanted.size, wanted.max() if wanted.size else None)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[1:10,5:20]", "looks like FITS notation, for which write --section 4:20,0:10"),
        ("*,3:4", "for which write --section 2:4,:"),
        ("[0:10]", "'[0:10]' looks like FITS notation\n"),
        ("0:10,0:45", "HDU 1: the section [0:10, 0:45] is out of bounds along axis 1"),
        *((text, f"not '{text}'") for text in ("", "1,", "a:b", "1:2:0", "1:2:3:4", "1.5", "-:3")),
    ],
)
def test_the_command_explains_a_bad_section(cli, path, text, message):
    assert message in cli("stats", path, "--section", text, status=2).stderr


def test_the_command_refuses_a_section_of_a_dataset(cli, tmp_path):
    with h5py.File(tmp_path / "data.h5", "w") as file:
        file["x"] = IMAGE
    assert "for FITS images" in cli("stats", tmp_path / "data.h5", "--section=:3", status=2).stderr
