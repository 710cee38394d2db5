"""One-pass statistics."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, SupportsIndex

import numpy as np

from headrace import _native
from headrace._arguments import integer
from headrace._borrow import begin
from headrace._elements import SCALARS, checked_blank

_FIELDS = ("count", "nan_count", "min", "max", "mean", "std")


@dataclass(frozen=True, slots=True)
class Stats:
    """NumPy scalars, or arrays over the axes that were kept.

    Where `count` is 0, `mean` and `std` are NaN, and so are `min` and `max` (0 for integers).
    """

    count: Any
    """Elements that are neither NaN nor the blank value."""
    nan_count: Any
    """All the others."""
    min: Any
    max: Any
    mean: Any
    std: Any
    """Of the population, like NumPy's default."""


@cache
def _summary_layout(dtype: str) -> np.dtype[Any]:
    """hr_summary, whose extremes are widened to 64 bits."""
    wide = np.dtype(dtype).kind + "8"
    return np.dtype({"names": _FIELDS, "formats": ["i8", "i8", wide, wide, "f8", "f8"]})


def _kept_axes(axis: SupportsIndex | Sequence[SupportsIndex] | None, ndim: int) -> list[int]:
    if axis is None:
        return []
    given = axis if isinstance(axis, Sequence) else [axis]
    if ndim == 0 and given:
        raise ValueError(f"axis is {axis}, but the array has no axes")
    reduced = {integer(each, "axis", -ndim, ndim - 1) % ndim for each in given}
    if len(reduced) < len(given):
        raise ValueError(f"axis {axis} names an axis twice")
    return [each for each in range(ndim) if each not in reduced]


def stats(
    x: object,
    axis: SupportsIndex | Sequence[SupportsIndex] | None = None,
    *,
    blank: SupportsIndex | None = None,
    stream: object = None,
    threads: int | None = None,
) -> Stats:
    """Summarises `x` in one pass, on the device that holds it, skipping NaN.

    `axis` names the axes to reduce, as in NumPy: (1, 2) gives one row for each frame of a stack.
    `blank` is a value of an integer array to count as NaN. A host array that is byte-swapped or
    unaligned is copied first; all others are used in place.
    """
    call, view = begin(x, stream, threads)
    kept = _kept_axes(axis, len(view.shape))
    summaries = np.empty([view.shape[each] for each in kept], _summary_layout(view.dtype))
    keep_axes = sum(1 << each for each in kept)
    _native.stats(call, view, keep_axes, checked_blank(blank, view.dtype), summaries)
    count, nan_count, lowest, highest, mean, std = (
        [summaries[name].copy() for name in _FIELDS] if kept else summaries[()]
    )
    element = SCALARS[view.dtype]
    return Stats(count, nan_count, element(lowest), element(highest), mean, std)
