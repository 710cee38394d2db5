"""Tiles that thread blocks or CPU threads share, against fitsio."""

import fitsio
import numpy as np
import pytest

import headrace as hr
from fits_files import assert_same, read


def sky(shape, dtype):
    """Noisy bands between constant ones, which keep the stand-in quick."""
    image = np.random.default_rng(0).normal(1000, 30, shape)
    image[np.arange(shape[0]) % 64 >= 12] = 1000
    return image.astype(dtype)


CASES = {
    "planes": ("f4", {"compress": "GZIP_2", "qlevel": None}, None),
    "dithered": ("f4", {"compress": "GZIP_1", "qlevel": 8, "dither_seed": 9999}, None),
    "unsigned": ("u2", {"compress": "GZIP_2"}, None),
    "columns": ("i4", {"compress": "GZIP_1"}, 601),
}


@pytest.fixture(scope="module", params=CASES)
def written(request, tmp_path_factory):
    dtype, options, columns = CASES[request.param]
    image = sky((900, 640), dtype)
    if request.param == "dithered":
        image[::2] += 9  # or there would be no noise to choose the step by
        image[:, ::3] += 30
    path = tmp_path_factory.mktemp("large") / "image.fits"
    fitsio.write(path, image, tile_dims=(900, columns or 640), **options)
    return path, fitsio.read(path)


def test_pixels(written, device):
    path, expected = written
    for threads in (2, 5) if device == "cpu" else (None,):
        assert_same(read(path, device=device, threads=threads), expected)


def test_damage_is_named_as_on_one_thread(written):
    contents = bytearray(written[0].read_bytes())
    contents[len(contents) // 2] ^= 4
    messages = set()
    for threads in (1, 2, 5):
        with pytest.raises(hr.FormatError, match="tile 0: corrupt data") as raised:
            read(bytes(contents), threads=threads)
        messages.add(str(raised.value))
    assert len(messages) == 1


def test_a_limit_that_leaves_few_threads_room(written):
    path, expected = written
    for limit in (6, 12, 16):
        assert_same(read(path, threads=8, memory_limit=limit << 20), expected)
