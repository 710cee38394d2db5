"""Operations whose results are as large as their input."""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from headrace import _native
from headrace._arguments import CPU, device_number, stream_handle
from headrace._borrow import begin, borrow_input, borrow_output, output
from headrace._devices import Call, call_on
from headrace._elements import DTYPES, LIMITS, WIDE, Number, dtype_name, element
from headrace._native import View
from headrace._operators import OwnCode, own_code, unknown_name

# hr_builtin, by the names of NumPy's functions where it has them.
TRANSFORMS = {
    "fill": 32,
    "add": 33,
    "subtract": 34,
    "multiply": 35,
    "divide": 36,
    "minimum": 37,
    "maximum": 38,
    "negative": 39,
    "absolute": 40,
    "square": 41,
    "sqrt": 42,
    "replace_nan": 43,
}
_WITHOUT_VALUE = frozenset(["negative", "absolute", "square", "sqrt"])


def _apply(call: Call, x: View, out: View, op: str | OwnCode, value: object) -> None:
    if not isinstance(op, str):
        if value is not None:
            raise TypeError("only a built-in operator takes a value")
        call, operator = own_code(op, call, x, DTYPES[out.dtype])
    elif op not in TRANSFORMS:
        raise unknown_name(op, TRANSFORMS)
    elif op not in _WITHOUT_VALUE:
        operator = TRANSFORMS[op], element(value, x.dtype, "value")
    elif value is None:
        operator = TRANSFORMS[op], 0
    else:
        raise TypeError(f'"{op}" takes no value')
    _native.transform(call, x, out, operator)


def _typed_output(
    call: Call, x: View, out: object, dtype: DTypeLike | None, usual: str, shape: tuple[int, ...]
) -> tuple[Any, View]:
    name = usual if dtype is None else dtype_name(np.dtype(dtype))
    out, view = output(call, out, x.device, name, shape)
    if dtype is not None and view.dtype != name:
        raise ValueError(f"dtype is {name}, but out is {view.dtype}")
    return out, view


def transform(
    x: object,
    op: str | OwnCode,
    value: Number | None = None,
    *,
    dtype: DTypeLike | None = None,
    out: object = None,
    stream: object = None,
    threads: int | None = None,
) -> Any:
    """An array of `x`'s shape with `op`'s result for each element.

    Built-in operators work in the elements' type, in which integers wrap. "add", "subtract",
    "multiply", "divide", "minimum", "maximum", "fill" and "replace_nan" take a `value`; "negative",
    "absolute", "square" and "sqrt" do not. A callable that maps a block to a block, or a CudaSource
    with `R f(T x)`, may give another type: `dtype`, or that of `out`.
    """
    call, view = begin(x, stream, threads)
    out, out_view = _typed_output(call, view, out, dtype, view.dtype, view.shape)
    _apply(call, view, out_view, op, value)
    return out


def for_each(
    x: object,
    op: str | OwnCode,
    value: Number | None = None,
    *,
    stream: object = None,
    threads: int | None = None,
) -> None:
    """Replaces each element of `x` with what `transform` would give for it."""
    call, view = begin(borrow_output(x, stream, "x"), stream, threads)
    _apply(call, view, view, op, value)


def cumsum(
    x: object,
    *,
    exclusive: bool = False,
    skip_nan: bool = False,
    dtype: DTypeLike | None = None,
    out: object = None,
    stream: object = None,
    threads: int | None = None,
) -> Any:
    """Prefix sums in C order, along one axis and of the type that numpy.cumsum gives.

    `dtype`, or that of `out`, is the elements' own or the 64-bit one of their kind. Floats are
    added in float64. With `exclusive` each sum stops before its own element.
    """
    call, view = begin(x, stream, threads)
    usual = WIDE[view.dtype] if view.dtype in LIMITS else view.dtype
    out, out_view = _typed_output(call, view, out, dtype, usual, (view.size,))
    _native.cumsum(call, view, out_view, exclusive, skip_nan)
    return out


def sort(
    x: object,
    *,
    offsets: object = None,
    values: object = None,
    descending: bool = False,
    out: Any = None,
    stream: object = None,
    threads: int | None = None,
) -> Any:
    """All elements in order along one axis, as numpy.sort(x, axis=None, kind="stable").

    Args:
        offsets: Sort each segment from offsets[i] up to offsets[i + 1] by itself. They start at 0,
            never fall, and end at the number of elements.
        values: One for each key, to move with it. The result, and `out`, is then (keys, values).
        descending: The greatest first, after any NaN. Equal keys still keep their order.
        out: Where to put the result; it may be the input.
    """
    call, keys = begin(x, stream, threads)
    segments = None if offsets is None else borrow_input(offsets, stream)
    if segments is not None and not segments.dense:
        segments = borrow_input(copy(segments, stream=stream))
    if values is None:
        out, sorted_keys = output(call, out, keys.device, keys.dtype, (keys.size,))
        _native.sort(call, keys, sorted_keys, None, None, segments, descending)
        return out
    if out is not None and not (isinstance(out, tuple) and len(out) == 2):
        raise TypeError("with values, out must be a tuple of two arrays")
    keys_out, values_out = out or (None, None)
    moved = borrow_input(values, stream)
    keys_out, sorted_keys = output(call, keys_out, keys.device, keys.dtype, (keys.size,))
    values_out, sorted_values = output(call, values_out, keys.device, moved.dtype, (moved.size,))
    _native.sort(call, keys, sorted_keys, moved, sorted_values, segments, descending)
    return keys_out, values_out


def copy(
    src: object,
    dst: object = None,
    *,
    device: object = None,
    stream: object = None,
    threads: int | None = None,
) -> Any:
    """Copies `src` to `dst`, of the same shape and type, and returns that. Either may have any
    strides, and be on the host or a GPU.

    Without `dst` the result is a new array in C order, on `device` or else where `src` is.
    """
    handle = stream_handle(stream)
    source = borrow_input(src, handle)
    if dst is None:
        target = source.device if device is None else device_number(device, max(source.device, 0))
        dst, view = output(call_on(target, handle), None, target, source.dtype, source.shape)
    elif device is None:
        view = borrow_output(dst, handle, "dst")
    else:
        raise TypeError("copy takes dst or device, not both")
    worker = view.device if source.device == CPU else source.device
    _native.copy(call_on(worker, handle, threads), source, view)
    return dst
