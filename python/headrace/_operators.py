"""The caller's own code: a Python callable on the CPU, and C source on a GPU."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from headrace._arguments import CPU, device_name
from headrace._borrow import borrow_input
from headrace._devices import Call
from headrace._elements import DTYPES
from headrace._native import View

if TYPE_CHECKING:
    from headrace._native import _Operator


@dataclass(frozen=True, slots=True)
class CudaSource:
    """C source that defines a function `f`, for an operation on a GPU.

        hr.find(x, hr.CudaSource("bool f(T x) { return x % 2 == 1; }"))

    T is the input's element type and R the output's; <stdint.h> and <math.h> need no #include.
    NVRTC compiles it on first use, and the result is kept.
    """

    code: str
    data: object = field(default=None, kw_only=True)
    """An array on the same GPU, whose address `f` gets if it takes `void *user_data` last."""

    def __post_init__(self) -> None:
        if not isinstance(self.code, str):
            raise TypeError(f"code must be a str, not {type(self.code).__name__}")


OwnCode: TypeAlias = Callable[..., Any] | CudaSource

BOOL = np.dtype(bool)


def unknown_name(name: str, known: Iterable[str]) -> ValueError:
    choices = ", ".join(f'"{each}"' for each in known)
    return ValueError(f"op must be a callable, a CudaSource or one of {choices}; not {name!r}")


def own_code(op: object, call: Call, x: View, results: np.dtype[Any]) -> "tuple[Call, _Operator]":
    """Also returns the call, as a callable stays on this thread unless `threads` says otherwise."""
    context, stream, threads, memory_limit, backend = call
    if isinstance(op, CudaSource):
        if x.device == CPU:
            raise TypeError("a CudaSource is for arrays on a GPU: on the CPU, pass a callable")
        data = None if op.data is None else borrow_input(op.data, stream)
        if data is not None and data.device != x.device:
            places = f"{device_name(data.device)}, not on {device_name(x.device)}"
            raise ValueError(f"the CudaSource's data is on {places}")
        if data is not None and not data.dense:
            raise ValueError("the CudaSource's data must be contiguous and in C order")
        return call, (op.code, data)
    if not callable(op):
        raise TypeError(f"op must be a callable or a CudaSource, not {type(op).__name__}")
    if x.device != CPU:
        raise TypeError(f"a callable cannot run on {device_name(x.device)}: pass a CudaSource")
    elements = DTYPES[x.dtype]
    on_blocks = _on_blocks(op, elements, results)
    operator = on_blocks, elements.itemsize, results.itemsize
    return (context, stream, threads or 1, memory_limit, backend), operator


def _on_blocks(
    function: Callable[..., Any], elements: np.dtype[Any], results: np.dtype[Any]
) -> Callable[[bytearray, bytearray | None], NDArray[Any]]:
    def run(a: bytearray, b: bytearray | None) -> NDArray[Any]:
        block = np.frombuffer(a, elements)
        shape = block.shape
        returned = function(block) if b is None else function(block, np.frombuffer(b, elements))
        if getattr(returned, "mask", None) is not None and isinstance(returned, np.ndarray):
            raise TypeError("the callable must not return a masked array: fill it first")
        array = np.asarray(returned)
        if array.shape != shape:
            got = f"shape {array.shape}" if array.ndim else repr(returned)
            raise ValueError(f"the callable must return an array of shape {shape}, not {got}")
        narrowed = array.astype(results, order="C", casting="same_kind", copy=False)
        if results.kind != "f" and narrowed is not array and (narrowed != array).any():
            lost = array[narrowed != array][0]
            raise OverflowError(f"the callable returned {lost}, which does not fit in {results}")
        return narrowed

    return run
