"""A read takes the memory of its result and of its limit, however the file is laid out."""

import gzip
import subprocess
import sys
import zlib

import fitsio
import pytest

from fits_files import noise, plain, tiled

MIB = 1 << 20
LIMIT = 4 * MIB
SLACK = 8 * MIB  # code pages, thread stacks, gzip's saved states, and a huge page at each end

# A process inherits its parent's peak through exec, but not through fork.
MEASURE = """
import os, resource, sys, zlib

if os.fork() != 0:
    sys.exit(os.wait()[1] != 0)

import headrace as hr

def peak():
    return 1024 * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss

before = peak()
for section in ((..., slice(1, None, 64)), None):
    image = hr.read_fits(sys.argv[1], section=section, threads=4, memory_limit=int(sys.argv[2]))
    print(peak() - before, zlib.crc32(image))
"""


def stored_gzip(values):
    return gzip.compress(values.astype(">i4").tobytes(), 0)


def stored_planes(values):
    return gzip.compress(values.astype(">i4").view("u1").reshape(-1, 4).T.tobytes(), 0)


def write_rice(path, image, tile):
    fitsio.write(path, image, compress="RICE_1", tile_dims=tile)


LAYOUTS = {
    "plain": lambda path, image: path.write_bytes(plain(image)),
    "gzipped": lambda path, image: path.write_bytes(gzip.compress(plain(image), 0)),
    "gzipped tiles": lambda path, image: path.write_bytes(
        gzip.compress(tiled(image, stored_gzip), 0)
    ),
    "many small tiles": lambda path, image: write_rice(path, image, (1, 32)),
    "one Rice tile": lambda path, image: write_rice(path, image, image.shape),
    "one gzip tile": lambda path, image: path.write_bytes(tiled(image.reshape(1, -1), stored_gzip)),
    "one tile of byte planes": lambda path, image: path.write_bytes(
        tiled(image.reshape(1, -1), stored_planes, ZCMPTYPE="GZIP_2")
    ),
}


@pytest.fixture(scope="module")
def image():
    return noise((2500, 4096), "i4")


@pytest.mark.parametrize("layout", LAYOUTS)
def test_peak_memory_stays_near_the_size_of_the_result(tmp_path, image, layout):
    path = tmp_path / "large.fits"
    LAYOUTS[layout](path, image)
    assert path.stat().st_size > 3 * (LIMIT + SLACK)
    output = subprocess.check_output([sys.executable, "-c", MEASURE, path, str(LIMIT)], timeout=120)
    path.unlink()
    section_growth, section_checksum, growth, checksum = map(int, output.split())
    assert section_checksum == zlib.crc32(image[:, 1::64].copy())
    assert section_growth < LIMIT + SLACK
    assert checksum == zlib.crc32(image)
    assert image.nbytes - SLACK < growth < image.nbytes + LIMIT + SLACK
