"""Reading many boxes of one image."""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from headrace import _native
from headrace._arguments import CPU
from headrace._array import DeviceArray, wrap
from headrace._files import ReadReport, Source, opening, reading_call
from headrace._fits import Section, Selector, parse_selector

_Boxes = tuple[Section, ...] | NDArray[np.int64]


def _bounds(array: NDArray[Any]) -> NDArray[np.int64]:
    if array.dtype.kind not in "iu":
        raise TypeError(f"an array of bounds must hold integers, not {array.dtype}")
    if array.ndim != 3 or array.shape[2] != 2:
        raise ValueError(
            "an array of bounds must have the shape (boxes, axes, 2), with a start and a stop "
            f"along each axis, not {array.shape}"
        )
    return np.require(array, np.int64, ("C", "A"))


def _boxes(sections: Iterable[Section] | NDArray[Any]) -> _Boxes:
    holds_objects = isinstance(sections, np.ndarray) and sections.dtype == object
    if hasattr(sections, "__array__") and not holds_objects:
        return _bounds(np.asarray(sections))
    # np.s_[0:64, 0:64] is a tuple too, and would pass for two sections.
    is_bare = isinstance(sections, tuple) and not all(isinstance(s, tuple) for s in sections)
    if is_bare or isinstance(sections, str | bytes) or not isinstance(sections, Iterable):
        raise TypeError(
            "sections must be a list of sections, such as [np.s_[0:64, 0:64]], or an integer "
            "array of bounds; read_fits takes a single section"
        )
    return tuple(sections)


def _shapes(boxes: _Boxes, image_shape: tuple[int, ...]) -> list[tuple[int, ...]]:
    if isinstance(boxes, np.ndarray):
        return list(map(tuple, (boxes[..., 1] - boxes[..., 0]).tolist()))
    image: Any = np.broadcast_to(np.uint8(0), image_shape)
    return [image[section].shape for section in boxes]


def _arrays(memory: _native.Memory, boxes: _Boxes, image_shape: tuple[int, ...]) -> Any:
    """The stack, or else a list of the parts of a flat array."""
    view = memory.view()
    shapes = _shapes(boxes, image_shape) if len(view.shape) == 1 else []
    if not any(shapes):
        return wrap(memory)
    flat: Any = wrap(memory)
    parts, start = [], 0
    for shape in shapes:
        stop = start + math.prod(shape)
        on_cpu = view.device == CPU
        parts.append(
            flat[start:stop].reshape(shape) if on_cpu else DeviceArray(memory.part(start, shape))
        )
        start = stop
    return parts


def read_cutouts(
    path: Source,
    sections: Iterable[Section] | NDArray[Any],
    hdu: Selector = None,
    *,
    raw: bool = False,
    verify: bool = False,
    device: object = None,
    out: object = None,
    stream: object = None,
    threads: int | None = None,
    memory_limit: int | None = None,
    decompression_backend: str = "auto",
    report: bool = False,
) -> Any:
    """Reads many boxes of one image. Each tile that they touch is decoded once, and no other.

    Other arguments are as in `read_fits`.

    Args:
        path: A path, or a bytes-like object that holds the file's contents.
        sections: A list of sections as `read_fits` takes them, or an integer array of shape
            (boxes, axes, 2) with each box's start and stop along every axis. In the array a
            negative bound is outside the image, and does not count from the end.
        out: An array to fill: dense, in C order, and of the stack's shape and type. For boxes that
            differ in shape it has one axis, and takes them end to end.

    Returns:
        `out` if it is given. Otherwise one array whose first axis counts the boxes, or, if they
        differ in shape, a list of arrays that share one allocation.
    """
    selector = parse_selector(hdu)
    boxes = _boxes(sections)
    call, view = reading_call(device, out, stream, threads, memory_limit, decompression_backend)
    with opening(path) as source:
        (memory, routes), shape = _native.read_cutouts(
            call, source, selector, raw, verify, view, boxes
        )
    cutouts = out if memory is None else _arrays(memory, boxes, shape)
    return (cutouts, ReadReport(*routes)) if report else cutouts
