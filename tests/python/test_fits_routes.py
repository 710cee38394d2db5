"""Valid tiles that would hold a GPU for too long go to CPU threads, and the report says so."""

import zlib

import numpy as np
import pytest

import headrace as hr
from fits_files import assert_same, big_endian, gzip_1, noise, table


def read_with_report(contents, device):
    image, report = hr.read_fits(contents, device=device, decompression_backend="cuda", report=True)
    return (image if device == "cpu" else image.to_numpy()), report


def test_a_stream_of_countless_empty_blocks(device):
    image = noise((3, 40), "i2")
    tiles = [gzip_1(row) for row in image]
    empty_stored_block = b"\x00\x00\x00\xff\xff"
    tiles[1] = tiles[1][:10] + empty_stored_block * 20_000 + tiles[1][10:]
    assert zlib.decompress(tiles[1], 31) == big_endian(image[1])
    actual, report = read_with_report(
        table(image.shape, image.dtype, {"COMPRESSED_DATA": ("1PB", tiles)}), device
    )
    assert_same(actual, image)
    assert (report.cpu_tiles, report.cuda_tiles) == (3, 0)

    tiles[2] = tiles[2][:-9]
    with pytest.raises(hr.FormatError, match="tile 2: corrupt data"):
        read_with_report(
            table(image.shape, image.dtype, {"COMPRESSED_DATA": ("1PB", tiles)}), device
        )


def test_a_very_long_rice_tile(device):
    def constant(value, pixels):
        """The first value, then a 3-bit code of zero for each block of 32."""
        return bytes([value]) + bytes(pixels // 32 * 3 // 8 + 2)

    long, short = 2**24 + 1, 100
    tiles = {"COMPRESSED_DATA": ("1PB", [constant(7, long), constant(9, short)])}
    cards = {"ZCMPTYPE": "RICE_1", "ZTILE1": long, "ZNAME1": "BYTEPIX", "ZVAL1": 1}
    actual, report = read_with_report(table((long + short,), "u1", tiles, **cards), device)
    assert np.array_equal(actual, np.repeat(np.uint8([7, 9]), [long, short]))
    assert report.cuda_tiles == (0 if device == "cpu" else 1)
