"""Images of many FITS files as one lazy array."""

import math
import os
import uuid
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import dask
import numpy as np
from dask.array import Array, from_array
from dask.utils import parse_bytes

from headrace import _fits
from headrace._arguments import CPU, flag, integer
from headrace._errors import UnsupportedError
from headrace._files import absolute_path
from headrace.dask._worker import Resources


def _image(path: str, hdu: _fits.Selector, raw: bool) -> tuple[_fits.HDU, np.dtype[Any]]:
    record = _fits.find_hdu(path, hdu)
    dtype = record.raw_dtype if raw else record.dtype
    if record.kind != "image" or record.problem or dtype is None:
        _fits.read_fits(path, hdu)  # which says why
        raise UnsupportedError(f"{path}: HDU {record.index} has no pixels")
    return record, dtype


def _span(index: Any, extent: int) -> tuple[slice, Any]:
    """The slice to read for one axis's index, and what then to take from it."""
    if isinstance(index, slice):
        places = range(extent)[index]
        if places and places.step > 0:
            return slice(places.start, places[-1] + 1, places.step), slice(None)
        index = places
    elif np.ndim(index) == 0:
        place = range(extent)[index]
        return slice(place, place + 1, 1), 0
    listed = np.arange(extent)[np.asarray(index, np.intp)]
    first, last = (listed.min(), listed.max()) if listed.size else (0, -1)
    return slice(int(first), int(last) + 1, 1), listed - first


@dataclass(frozen=True)
class _Images:
    """Enough of an array for Dask, which then merges a caller's slices with those of its chunks."""

    paths: tuple[str, ...]
    hdu: _fits.Selector
    image_shape: tuple[int, ...]
    dtype: np.dtype[Any]
    is_stack: bool
    raw: bool
    verify: bool
    resources: Resources

    @property
    def shape(self) -> tuple[int, ...]:
        return (len(self.paths), *self.image_shape) if self.is_stack else self.image_shape

    @property
    def ndim(self) -> int:
        return len(self.shape)

    def library(self) -> Any:
        if self.resources.device == CPU:
            return np
        import cupy

        return cupy

    def _check(self, path: str, shape: tuple[int, ...], dtype: np.dtype[Any]) -> None:
        if (shape, dtype) != (self.image_shape, self.dtype):
            raise ValueError(
                f"{path} has {shape} of {dtype}, but the array was made for "
                f"{self.image_shape} of {self.dtype}, as in {self.paths[0]}"
            )

    def _read(self, path: str, section: tuple[slice, ...]) -> Any:
        """The whole image tells its own shape, which saves opening the file twice."""
        is_whole = section == tuple(slice(0, extent, 1) for extent in self.image_shape)
        if not is_whole:
            record, dtype = _image(path, self.hdu, self.raw)
            self._check(path, record.shape, dtype)
        pixels = _fits.read_fits(
            path,
            self.hdu,
            section=None if is_whole else section,
            raw=self.raw,
            verify=self.verify,
            device=self.resources.device_name(),
            threads=self.resources.threads,
            memory_limit=self.resources.memory_limit,
            decompression_backend=self.resources.decompression_backend,
        )
        if is_whole:
            self._check(path, pixels.shape, pixels.dtype)
        return self.library().asarray(pixels)

    def __getitem__(self, key: Any) -> Any:
        key = key if isinstance(key, tuple) else (key,)
        key += (slice(None),) * (self.ndim - len(key))
        spans, rest = zip(*map(_span, key, self.shape), strict=True)
        shape = [len(range(each.stop)[each]) for each in spans]
        if 0 in shape:
            return self.library().empty(shape, self.dtype)[rest]
        if not self.is_stack:
            return self._read(self.paths[0], spans)[rest]
        images = [self._read(path, spans[1:]) for path in self.paths[spans[0]]]
        return (images[0][np.newaxis] if len(images) == 1 else self.library().stack(images))[rest]


def _aligned(wanted: Sequence[int], tile: tuple[int, ...], shape: tuple[int, ...]) -> list[int]:
    if not isinstance(wanted, Sequence) or len(wanted) != len(shape):
        raise ValueError(f"chunks must have a length for each axis of the image, which is {shape}")
    lengths = (-1 if each == -1 else integer(each, "a chunk's length", 1) for each in wanted)
    return [
        extent if length == -1 else min(-(-length // step) * step, extent)
        for length, step, extent in zip(lengths, tile, shape, strict=True)
    ]


def _automatic(tile: tuple[int, ...], shape: tuple[int, ...], itemsize: int) -> list[int]:
    """Grows from the last axis, as the file is stored, and makes an axis's chunks about equal."""
    room = parse_bytes(dask.config.get("array.chunk-size")) // itemsize
    chunk = [min(pair) for pair in zip(tile, shape, strict=True)]
    for axis in reversed(range(len(shape))):
        tiles = -(-shape[axis] // chunk[axis])
        count = -(-tiles // max(room // math.prod(chunk), 1))
        chunk[axis] = min(-(-tiles // count) * chunk[axis], shape[axis])
        if count > 1:
            break
    return chunk


def read_fits(
    paths: str | os.PathLike[str] | Iterable[str | os.PathLike[str]],
    hdu: _fits.Selector = None,
    *,
    chunks: Sequence[int] | None = None,
    raw: bool = False,
    verify: bool = False,
    device: object = None,
    threads: int = 1,
    memory_limit: int | None = None,
    decompression_backend: str = "auto",
) -> Array:
    """One image of each file, as a lazy array of (files, ...). Only the first file is opened here.
    The arguments that are not listed are those of `hr.read_fits`.

    Args:
        paths: Files that every worker can read, whose images have one shape and type. A path on its
            own gives its image, without an axis of files.
        chunks: A length for each axis of the image, or -1 for all of it, which is rounded up to
            whole tiles of the first file. By default, whole tiles up to Dask's `array.chunk-size`.
        device: "cuda" gives each worker one of its machine's GPUs, and makes the chunks CuPy's.
        threads: CPU threads for each task.
    """
    resources = Resources.checked(device, threads, memory_limit, decompression_backend)
    is_stack = not isinstance(paths, str | bytes | os.PathLike)
    listed: Any = paths if is_stack else [paths]
    if not (files := tuple(map(absolute_path, listed))):
        raise ValueError("paths is empty")
    raw, verify = flag(raw, "raw"), flag(verify, "verify")
    record, dtype = _image(files[0], hdu, raw)
    shape = record.shape
    images = _Images(files, hdu, shape, dtype, is_stack, raw, verify, resources)
    tile = record.tile_shape or (1,) * len(shape)
    chunk = (
        _automatic(tile, shape, dtype.itemsize) if chunks is None else _aligned(chunks, tile, shape)
    )
    array: Array = from_array(
        images,
        chunks=(1, *chunk) if is_stack else tuple(chunk),
        name=f"read_fits-{uuid.uuid4().hex}",  # not from the paths, whose files may change
        asarray=False,
        meta=images.library().empty((0,) * images.ndim, dtype),
    )
    return array
