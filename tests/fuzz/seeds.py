"""Writes the fuzzers' first inputs, a folder for each target: seeds.py FOLDER

Each is a valid stream or file, after the choices that its target takes.
"""

import gzip
import io
import itertools
import re
import struct
import sys
import zlib
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from astropy.io import fits

Seeds = Iterator[bytes]
INTEGERS = ("uint8", "int16", "int32")
rng = np.random.default_rng(0)


def textures(shape: tuple[int, ...], dtype: str) -> Iterator[np.ndarray]:
    """Sky, a sparse mask and noise, which drive a coder to different codes."""
    most = min(np.iinfo(dtype).max, 2**24 - 1)
    yield rng.poisson(40, shape).astype(dtype)
    yield ((rng.random(shape) < 0.03) * rng.integers(1, 5, shape)).astype(dtype)
    yield rng.integers(0, most, shape).astype(dtype)


def saved(*hdus: object) -> bytes:
    file = io.BytesIO()
    fits.HDUList(list(hdus)).writeto(file, checksum=True)
    return file.getvalue()


def compressed(image: np.ndarray, codec: str, **options: object) -> bytes:
    return saved(fits.PrimaryHDU(), fits.CompImageHDU(image, compression_type=codec, **options))


def tile(image: np.ndarray, codec: str, **options: object) -> bytes:
    file = io.BytesIO(compressed(image, codec, tile_shape=image.shape, **options))
    with fits.open(file, disable_image_compression=True) as hdus:
        return hdus[1].data[0][0].tobytes()


def hcompress() -> Seeds:
    for width, dtype in enumerate(INTEGERS):
        for shape, scale in ((8, 8), 0), ((9, 13), 4), ((20, 17), 0):
            for image in textures(shape, dtype):
                # astropy's coder overruns its buffer on noise of the full range.
                stream = tile(image % 101, "HCOMPRESS_1", hcomp_scale=scale)
                yield bytes([width, scale > 0]) + stream


def plio() -> Seeds:
    for width, count in itertools.product(range(3), (1, 8, 40)):
        words = rng.integers(0, 8, count) << 12 | rng.integers(0, 20, count)
        for header in [0, 0, count + 4], [0, 7, -100, count + 8, 0, 0, 0]:
            choices = struct.pack(">BBH", width, count % 2, 20 * count)
            yield choices + np.array([*header, *words, 1], ">i2").tobytes()


def rice() -> Seeds:
    for width, dtype in enumerate(INTEGERS):
        for count in 20, 200, 1100:
            choices = struct.pack(">BHHBB", width, 31, count - 1, count % 99, 40)
            for values in textures((count,), dtype):
                yield choices + tile(values, "RICE_1")


def lzf() -> Seeds:
    for shift, count in enumerate((1, 3, 10, 30, 100, 300) * 3):
        stream = b"\x1f" + rng.bytes(32)
        for control in rng.choice([0, 5, 31, 32, 96, 192, 224], count).tolist():
            tail = control + 1 if control < 32 else 1 + (control == 224)
            stream += bytes([control, *rng.integers(0, 32, tail).tolist()])
        yield bytes([shift * 15, 0]) + stream


def deflated(data: bytes, bits: int, strategy: int, blocks: int, level: int = 6) -> bytes:
    coder = zlib.compressobj(level, zlib.DEFLATED, bits, strategy=strategy)
    step = len(data) // blocks
    flushes = itertools.cycle([zlib.Z_BLOCK, zlib.Z_BLOCK, zlib.Z_SYNC_FLUSH])
    parts = (data[start : start + step] for start in range(0, len(data), step))
    return b"".join(coder.compress(part) + coder.flush(next(flushes)) for part in parts) + (
        coder.flush()
    )


def deflate_cases() -> Seeds:
    """Whole streams, and raw ones for the target to wrap."""
    samples = [values.tobytes() for size in (40, 600) for values in textures((size,), "int16")]
    samples += [rng.geometric(0.4, 3000).astype("u1").tobytes(), rng.bytes(90) * 800]
    samples += [rng.poisson(40, 13000).astype("u1").tobytes()]  # more than a round of the kernel
    strategies = zlib.Z_DEFAULT_STRATEGY, zlib.Z_FIXED, zlib.Z_HUFFMAN_ONLY, zlib.Z_RLE
    for number, (data, strategy) in enumerate(itertools.product(samples, strategies)):
        stream = deflated(data, -15, strategy, 1 + number % 5)
        if len(stream) < 1500 or strategy == zlib.Z_DEFAULT_STRATEGY:
            yield bytes([number % 3, 1, number, 0]) + stream
    for (codec, bits), level in itertools.product(enumerate((31, 15, -15)), (0, 6)):
        yield bytes([codec, 0, level, 0]) + deflated(samples[0], bits, 0, 2, level)
    matches = zlib.compressobj(wbits=-15)  # and then stored bytes across the kernel's window
    stream = matches.compress(bytes(8170)) + matches.flush(zlib.Z_SYNC_FLUSH)
    yield bytes([0, 1, 0, 0]) + stream + deflated(samples[0], -15, 0, 1, level=0)
    every_field = b"\x1f\x8b\x08\x1e" + bytes(6) + b"\x02\0abname\0comment\0\0\0"
    yield bytes(4) + every_field + deflated(samples[0], 31, 0, 1)[10:]


def inflate() -> Seeds:
    return (rng.bytes(1) + case for case in deflate_cases())


def split() -> Seeds:
    for number, case in enumerate(deflate_cases()):
        gap = rng.integers(20, 20 + min(len(case), 2000)) if number % 5 else 0
        yield struct.pack(">H", gap) + case


def parts() -> Seeds:
    raw = [case[4:] for case in deflate_cases() if case[1] and len(case) < 1500]
    for number, stream in enumerate([*raw, deflated(bytes(1_100_000), -15, 0, 1)]):
        yield struct.pack(">HBB", 2**15 * (number % 4 > 0), number % 8, 255 - number) + stream


def as_text(file: bytes) -> bytes:
    """See fits_text.h."""
    parts = []
    with fits.open(io.BytesIO(file), disable_image_compression=True) as hdus:
        for hdu in hdus:
            place = hdu.fileinfo()
            start = place["datLoc"]
            cards = (file[at : at + 80].rstrip() for at in range(place["hdrLoc"], start, 80))
            header = re.sub(rb"(?m) +/ .*$|(?<== ) +", b"", b"\n".join(cards).rstrip())
            parts += [header, file[start : start + hdu.size]]
    return b"\n--\n".join(parts)


ODD_CARDS = rb"""LONG    = 'it''s &' / one
CONTINUE  'more&'
CONTINUE  '' / two
HIERARCH ESO DET GAIN = 1.5D3 / e-/ADU
COMPLEX = (1.5, -2E3)
BIG     = 18446744073709551616
NOTHING =
HISTORY of a card
END"""


def fits_files() -> Iterator[bytes]:
    sky = rng.poisson(40, (9, 10))
    floats = np.where(sky == 40, np.nan, rng.normal(100, 5, sky.shape)).astype("f4")
    floats[:5, :5] = 0  # a tile that cannot be quantized
    for dtype in "u1", "i1", "u2", "i4", "u8", "f8":
        yield saved(fits.PrimaryHDU(sky[:4].astype(dtype).reshape(2, 4, 5)))
    scaled = fits.ImageHDU(sky.astype("i2"), name="SCI", ver=2)
    scaled.header.update(BSCALE=0.5, BZERO=7, BLANK=40)
    columns = [fits.Column("A", "J", array=[1, 2])]
    yield saved(fits.PrimaryHDU(), fits.BinTableHDU.from_columns(columns), scaled)
    yield saved(fits.PrimaryHDU(), fits.TableHDU.from_columns(columns))
    for codec in "RICE_1", "GZIP_1", "GZIP_2", "HCOMPRESS_1", "NOCOMPRESS":
        yield compressed(sky.astype("u2"), codec, tile_shape=(5, 5))
        yield compressed(sky.astype("i4"), codec, tile_shape=(9, 10))
        method = {"RICE_1": 2, "GZIP_1": -1}.get(codec, 1)
        yield compressed(floats, codec, tile_shape=(5, 5), quantize_method=method, dither_seed=9)
    yield compressed(floats.astype("f8"), "GZIP_2", tile_shape=(5, 10), quantize_level=0)
    yield compressed(sky.astype("u1").reshape(3, 3, 10), "RICE_1", tile_shape=(2, 2, 6))
    yield compressed((sky > 48).astype("i4"), "PLIO_1", tile_shape=(5, 10))
    for codec in "PLIO_1", "GZIP_2":  # too long for a section to decode at once
        yield compressed(np.zeros((1050, 1000), "i4"), codec, tile_shape=(1050, 1000))


def whole_files() -> Seeds:
    for number, file in enumerate(fits_files()):
        text = as_text(file)
        if number % 9 == 0:
            text = text.replace(b"\nEND", b"\n" + ODD_CARDS, 1)
            members = gzip.compress(file[:1000], mtime=0), gzip.compress(file[1000:], mtime=0)
            yield bytes([0, number]) + b"".join(members)
        if number in (0, 8):
            yield bytes([0, number]) + file
        yield bytes([1 + 2 * (number % 8), number]) + text


TARGETS = {seeds.__name__: seeds for seeds in (hcompress, plio, rice, lzf, inflate, split, parts)}
TARGETS["fits"] = whole_files


def main(folder: str) -> None:
    for name in TARGETS:
        place = Path(folder, name)
        place.mkdir(parents=True, exist_ok=True)
        for number, seed in enumerate(TARGETS[name]()):
            (place / f"{number:03}").write_bytes(seed)


if __name__ == "__main__":
    main(*sys.argv[1:])
