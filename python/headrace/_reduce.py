"""Reductions of a whole array to one value."""

import warnings
from typing import Any

import numpy as np

from headrace import _native
from headrace._borrow import begin
from headrace._elements import DTYPES, INTP_ZERO, SCALARS, WIDE, Number, element
from headrace._operators import OwnCode, own_code

_ALL_NAN = "All-NaN slice encountered"  # NumPy's words, which callers' warning filters may name


def sum(
    x: object, *, skip_nan: bool = False, stream: object = None, threads: int | None = None
) -> Any:
    """The sum of all elements, as an int64 or uint64, which wraps, or as a float64."""
    call, view = begin(x, stream, threads)
    return SCALARS[WIDE[view.dtype]](_native.sum(call, view, skip_nan))


def min(
    x: object, *, skip_nan: bool = False, stream: object = None, threads: int | None = None
) -> Any:
    """The least element, as numpy.min, or as numpy.nanmin with `skip_nan`."""
    call, view = begin(x, stream, threads)
    return _extreme(_native.min(call, view, skip_nan), view.dtype, skip_nan)


def max(
    x: object, *, skip_nan: bool = False, stream: object = None, threads: int | None = None
) -> Any:
    """The greatest element, as numpy.max, or as numpy.nanmax with `skip_nan`."""
    call, view = begin(x, stream, threads)
    return _extreme(_native.max(call, view, skip_nan), view.dtype, skip_nan)


def _extreme(value: float, dtype: str, skip_nan: bool) -> Any:
    if skip_nan and value != value:
        warnings.warn(_ALL_NAN, RuntimeWarning, stacklevel=3)
    return SCALARS[dtype](value)


def argmin(
    x: object, *, skip_nan: bool = False, stream: object = None, threads: int | None = None
) -> np.intp:
    """The first index of the least element, in C order, as numpy.argmin or numpy.nanargmin."""
    call, view = begin(x, stream, threads)
    return _index(_native.argmin(call, view, skip_nan))


def argmax(
    x: object, *, skip_nan: bool = False, stream: object = None, threads: int | None = None
) -> np.intp:
    """The first index of the greatest element, in C order, as numpy.argmax or numpy.nanargmax."""
    call, view = begin(x, stream, threads)
    return _index(_native.argmax(call, view, skip_nan))


def _index(index: int | None) -> np.intp:
    if index is None:
        raise ValueError(_ALL_NAN)
    return INTP_ZERO + index


def reduce(
    x: object, op: OwnCode, initial: Number, *, stream: object = None, threads: int | None = None
) -> Any:
    """Combines `initial`, once, and all elements, in the elements' type and in any order.

    `op` must be associative and commutative: on the CPU a callable of two blocks, such as
    numpy.gcd, and on a GPU a CudaSource with `T f(T a, T b)`.
    """
    call, view = begin(x, stream, threads)
    call, operator = own_code(op, call, view, DTYPES[view.dtype])
    first = element(initial, view.dtype, "initial")
    return SCALARS[view.dtype](_native.reduce(call, view, operator, first))
