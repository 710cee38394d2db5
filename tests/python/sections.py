"""What the tests of sections and cutouts share."""

import numpy as np

from fits_files import axes, big_endian, gzip_1, gzip_2, table, tiles_of

LEAST_LIMIT = 4 << 20
ENCODERS = {"GZIP_1": gzip_1, "GZIP_2": gzip_2, "NOCOMPRESS": big_endian}


def in_tiles(image, tile_shape, cell=None, **cards):
    """A compressed image. `cell(number, values)` may make each tile's bytes or descriptor."""
    cell = cell or (lambda _, values: ENCODERS[cards.get("ZCMPTYPE", "GZIP_1")](values))
    cells = [cell(number, values) for number, values in enumerate(tiles_of(image, tile_shape))]
    columns = {"COMPRESSED_DATA": ("1PB", cells)}
    return table(image.shape, image.dtype, columns, **axes("ZTILE", tile_shape), **cards)


def on_host(array):
    return array if isinstance(array, np.ndarray) else array.to_numpy()


def tiles_read(report):
    return report.cpu_tiles + report.cuda_tiles + report.hardware_tiles


def touched(shape, tile_shape, sections):
    """The numbers of the tiles that hold the sections' pixels. A plain image is one tile."""
    numbers = 0
    tiles = shape if tile_shape is None else tile_shape
    for places, extent, tile in zip(np.indices(shape, sparse=True), shape, tiles, strict=True):
        numbers = numbers * -(-extent // tile) + places // tile
    return {number for section in sections for number in np.unique(numbers[section]).tolist()}


def random_subscript(random, extent, tile, most):
    start, stop = sorted(random.integers(0, extent + 1, 2).tolist())
    start, stop = min(start, extent - 1), max(stop, 1)
    stop = min(stop, start + most) if most else stop
    step = int(random.choice([2, 3, tile + 1]))
    return [
        start - extent * int(random.integers(2)),
        slice(start, stop),
        slice(start - extent, stop if stop < extent else None),
        slice(start // tile * tile, min(-(-stop // tile) * tile, extent)),
        slice(start, stop, step),
        slice(stop - 1, start - 1 if start else None, -step + int(random.integers(2))),
        slice(start, stop) if most else slice(None),
    ][random.integers(7)]


def random_section(random, shape, tile_shape, most=None):
    """With `most`, slices are about that long at most."""
    tiles = shape if tile_shape is None else tile_shape
    section = [
        random_subscript(random, int(extent), int(tile), most)
        for extent, tile in zip(shape, tiles, strict=True)
    ]
    start, stop = sorted(random.integers(0, len(shape) + 1, 2))
    if not most and random.random() < 0.3:
        section[start:stop] = [] if stop == len(shape) else [...]
    return tuple(section)
