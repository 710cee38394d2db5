"""Tiles that thread blocks or CPU threads share, against fitsio."""

import functools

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
def write(request, tmp_path_factory):
    dtype, options, columns = CASES[request.param]

    @functools.cache
    def written(device):
        """Just large enough to be shared there, but for the two tiles of "columns" on the CPU."""
        image = sky((1700 if device == "cpu" else 300, 640), dtype)
        if request.param == "dithered":
            image[::2] += 9  # or there would be no noise to choose the step by
            image[:, ::3] += 30
        path = tmp_path_factory.mktemp("large") / "image.fits"
        fitsio.write(path, image, tile_dims=(len(image), columns or 640), **options)
        return path, fitsio.read(path)

    return written


def test_pixels(write, device):
    path, expected = write(device)
    for threads in (2, 5) if device == "cpu" else (None,):
        assert_same(read(path, device=device, threads=threads), expected)


def test_damage_is_named_as_on_one_thread(write):
    contents = bytearray(write("cpu")[0].read_bytes())
    contents[len(contents) // 2] ^= 4
    messages = set()
    for threads in (1, 2, 5):
        with pytest.raises(hr.FormatError, match="tile 0: corrupt data") as raised:
            read(bytes(contents), threads=threads)
        messages.add(str(raised.value))
    assert len(messages) == 1


def test_a_limit_that_leaves_few_threads_room(write):
    path, expected = write("cpu")
    for limit in (9, 14, 20):
        assert_same(read(path, threads=8, memory_limit=limit << 20), expected)
