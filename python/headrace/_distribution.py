"""Histograms and quantiles. Their results are small, and come to the host unless `out` is given."""

import math
from typing import Any, Literal, SupportsIndex, TypeAlias

import numpy as np
from numpy.typing import NDArray

from headrace import _native
from headrace._arguments import CPU
from headrace._borrow import begin, borrow_input, on_host, output
from headrace._devices import Call
from headrace._elements import (
    DTYPES,
    EXACT_IN_FLOAT64,
    LIMITS,
    WIDE,
    Number,
    checked_blank,
    equal_elements,
)
from headrace._native import View
from headrace._search import find
from headrace._stats import stats
from headrace._transform import copy

Method: TypeAlias = Literal["linear", "midpoint", "lower", "higher", "nearest"]

# hr_quantile_method
_METHODS = {"linear": 0, "midpoint": 1, "lower": 2, "higher": 3, "nearest": 4}
_INTERPOLATING = ("linear", "midpoint")

# The elements nearest to these are the middle one twice, or the middle two, of up to 2^49.
_ABOUT_THE_MIDDLE = np.array([0.5 - 2**-50, 0.5 + 2**-50])


def histogram(
    x: object,
    bins: object = 10,
    range: tuple[Number, Number] | None = None,
    *,
    out: object = None,
    stream: object = None,
    threads: int | None = None,
) -> tuple[Any, NDArray[Any]]:
    """Returns (counts, edges), as numpy.histogram does.

    `bins` is the edges, or a number of equal bins across `range`, which by default is that of the
    elements. `out` takes the counts, as int64 or uint64, on the host or on `x`'s GPU.
    """
    call, view = begin(x, stream, threads)
    if isinstance(bins, str):
        raise TypeError(f"bins must be an integer or an array of edges, not {bins!r}")
    wanted: Any = bins if isinstance(bins, int) else on_host(bins, stream)
    is_even = np.ndim(wanted) == 0
    # NumPy makes the edges, from two elements that stand for all, and checks the arguments.
    ends = _extremes(view, stream, threads) if is_even and range is None else []
    span: Any = range
    edges = np.histogram_bin_edges(np.array(ends, DTYPES[view.dtype]), wanted, span)
    compared = _edges_to_compare(edges, view.dtype, range if is_even else None)
    out, counts = output(call, out, CPU, "int64", (max(edges.size - 1, 0),))
    if edges.size > 1 or counts.size > 0:
        _native.histogram(call, view, borrow_input(compared), counts)
    return out, edges


def _extremes(view: View, stream: object, threads: int | None) -> list[Any]:
    if view.size == 0:
        return []
    summary = stats(view, stream=stream, threads=threads)
    return [math.nan] if summary.nan_count > 0 else [summary.min, summary.max]


def _edges_to_compare(
    edges: NDArray[Any], dtype: str, span: tuple[Number, Number] | None
) -> NDArray[Any]:
    """NumPy tests elements against the caller's own ends, which its edges may have rounded."""
    if edges.dtype == np.float16:
        edges = edges.astype(np.float32)
    if span is None:
        return np.ascontiguousarray(edges)
    is_rounded = dtype in ("int64", "uint64") and max(-edges[0], edges[-1]) >= EXACT_IN_FLOAT64
    is_mixed = type(span[0]) is not type(span[1]) and span[0] != span[1]
    if not is_rounded and not (is_mixed and any(isinstance(end, np.generic) for end in span)):
        return edges
    low, high = equal_elements(span[0], dtype)[0], equal_elements(span[1], dtype)[1]
    if not is_rounded:
        inner = edges[1:-1].astype(np.float64).clip(low, high)
        return np.array([low, *inner, high], np.float64) if low <= high else edges
    if not LIMITS[dtype][0] <= low <= high <= LIMITS[dtype][1]:
        return edges
    # Such integers are rounded to choose their bin, but not to see whether they are in range.
    firsts = [max(low, min(equal_elements(edge, dtype)[0], high)) for edge in edges[1:-1]]
    return np.array([low, *firsts, high], dtype)


def quantile(
    x: object,
    q: object,
    *,
    method: Method = "linear",
    skip_nan: bool = False,
    blank: SupportsIndex | None = None,
    out: object = None,
    stream: object = None,
    threads: int | None = None,
) -> Any:
    """Exact quantiles of all elements, with the shape and type that numpy.quantile gives.

    One NaN makes every result NaN, unless `skip_nan`. `blank` is a value of an integer array to
    leave out. With no element left the results are NaN, or a ValueError if they are integers.
    """
    call, view = begin(x, stream, threads)
    shares = on_host(q, stream)
    if shares.dtype.kind not in "biuf":
        raise TypeError(f"q must be real numbers, not {shares.dtype}")
    if method == "linear" and shares.dtype.kind != "f":
        method = "lower"  # 0 and 1 fall on elements, and NumPy returns those as they are
    flat = np.ascontiguousarray(shares, np.float64).reshape(-1)
    quantiles = _select(call, view, flat, method, skip_nan, blank)

    dtype = DTYPES[view.dtype]
    if method in _INTERPOLATING:
        if type(q) not in (int, float):
            dtype = np.promote_types(dtype, shares.dtype if shares.dtype.kind == "f" else float)
        elif view.dtype in LIMITS:
            dtype = quantiles.dtype
    result = quantiles.astype(dtype, copy=False).reshape(shares.shape)
    return result[()] if out is None else copy(result, out, stream=stream)


def median(
    x: object,
    *,
    method: Method = "linear",
    skip_nan: bool = False,
    blank: SupportsIndex | None = None,
    stream: object = None,
    threads: int | None = None,
) -> Any:
    """The exact median of all elements, as numpy.median; the options are `quantile`'s."""
    call, view = begin(x, stream, threads)
    if view.dtype != "float64" or method not in _INTERPOLATING:
        middle = _select(call, view, np.array([0.5]), method, skip_nan, blank)[0]
        keeps_type = view.dtype not in LIMITS or method not in _INTERPOLATING
        return DTYPES[view.dtype].type(middle) if keeps_type else middle
    # numpy.median takes the mean of the two, which in float64 rounds unlike interpolation.
    low, high = _select(call, view, _ABOUT_THE_MIDDLE, "nearest", skip_nan, blank).tolist()
    return np.float64((low + high) / 2 if math.isfinite(low + high) else low / 2 + high / 2)


def _select(
    call: Call,
    view: View,
    shares: NDArray[np.float64],
    method: str,
    skip_nan: bool,
    blank: SupportsIndex | None,
) -> NDArray[Any]:
    """The quantiles, in 64 bits."""
    if method not in _METHODS:
        raise ValueError(f"method must be one of {', '.join(map(repr, _METHODS))}; not {method!r}")
    blank = checked_blank(blank, view.dtype)
    wide = "float64" if method in _INTERPOLATING else WIDE[view.dtype]
    quantiles = np.empty(shares.shape, DTYPES[wide])
    results = borrow_input(quantiles)
    _native.quantile(call, view, borrow_input(shares), _METHODS[method], skip_nan, blank, results)
    if wide in LIMITS and not _has_elements(call, view, blank, quantiles):
        raise ValueError("there is no element to choose a quantile from")
    return quantiles


def _has_elements(call: Call, view: View, blank: int | None, quantiles: NDArray[Any]) -> bool:
    """The library gives 0 for integers if there is none, so only then is the array searched."""
    if blank is None or quantiles.any():
        return view.size > 0
    _, stream, threads, *_ = call
    return find(view, "!=", blank, stream=stream, threads=threads or None) is not None
