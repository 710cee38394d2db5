"""Using callers' arrays in place: NumPy's, and any with DLPack or the CUDA array interface."""

from typing import Any

import numpy as np

from headrace import _native
from headrace._arguments import CPU, stream_handle
from headrace._array import DLPACK_CUDA, DeviceArray
from headrace._devices import Call, call_on
from headrace._elements import DTYPES, dtype_name
from headrace._native import View, view_of_buffer

_DLPACK_CUDA_MANAGED = 13
_DLPACK_LEGACY_STREAM = 1

_ndarray = np.ndarray  # looked up once: the plain array's path is most of a small call's time


def begin(x: object, stream: object, threads: int | None) -> tuple[Call, View]:
    """Borrows an operation's first input, whose device is where the operation runs."""
    handle = 0 if stream is None else stream_handle(stream)
    view = (type(x) is _ndarray and view_of_buffer(x)) or borrow_input(x, handle)
    return call_on(view.device, handle, threads), view


def borrow_input(x: Any, stream: object = None) -> View:
    """Work queued on `stream` after this call sees all that the array's library has queued."""
    if type(x) is _ndarray and (view := view_of_buffer(x)) is not None:
        return view
    if (view := _borrow_foreign(x, stream)) is not None:
        return view
    array = np.asanyarray(x)
    _refuse_mask(getattr(array, "mask", None))
    if (view := view_of_buffer(array)) is not None:
        return view
    return borrow_input(array.astype(dtype_name(array.dtype.newbyteorder("=")), subok=False))


def borrow_output(out: Any, stream: object = None, role: str = "out") -> View:
    if isinstance(out, np.ndarray):
        if type(out) is not np.ndarray:
            _refuse_mask(getattr(out, "mask", None))
        if (view := view_of_buffer(out)) is None:
            dtype_name(out.dtype.newbyteorder("="))
            raise ValueError(f"{role} must be aligned and in the machine's byte order")
    elif (view := _borrow_foreign(out, stream)) is None:
        raise TypeError(f"{role} must be an array, not {type(out).__name__}")
    if not view.writable:
        raise ValueError(f"{role} is read-only")
    return view


def output(
    call: Call, out: object, device: int, dtype: str, shape: tuple[int, ...]
) -> tuple[Any, View]:
    """`out` if it is given, or else a new array with the rest; and its view."""
    if out is None and device == CPU:
        array = np.empty(shape, DTYPES[dtype])
        return array, borrow_input(array)
    stream = call[1]
    if out is None:
        out = DeviceArray(_native.allocate(call, dtype, shape))
    return out, borrow_output(out, stream)


def on_host(x: object, stream: object) -> np.ndarray[Any, Any]:
    """For small arguments, such as bin edges, that the library wants in host memory."""
    view = _borrow_foreign(x, stream)
    if view is None:
        return np.asarray(x)
    array = np.empty(view.shape, view.dtype)
    _native.copy(call_on(view.device, stream_handle(stream)), view, borrow_input(array))
    return array


def _borrow_foreign(x: Any, stream: object) -> View | None:
    if isinstance(x, np.ndarray):
        return None
    if isinstance(x, DeviceArray):
        return x._view
    if isinstance(x, View):
        return x
    if hasattr(x, "__dlpack__"):
        return _borrow_dlpack(x, stream_handle(stream))
    if (interface := getattr(x, "__cuda_array_interface__", None)) is not None:
        return _borrow_interface(x, interface, stream_handle(stream))
    return None


def _refuse_mask(mask: object) -> None:
    if mask is not None:
        raise TypeError("masked arrays are not supported: fill them first, with NaN or a blank")


def _borrow_dlpack(x: Any, stream: int) -> View:
    on_gpu = x.__dlpack_device__()[0] in (DLPACK_CUDA, _DLPACK_CUDA_MANAGED)
    consumer = (stream or _DLPACK_LEGACY_STREAM) if on_gpu else None
    try:
        capsule = x.__dlpack__(stream=consumer, max_version=(1, 0))
    except TypeError:  # a producer from before DLPack 1.0
        capsule = x.__dlpack__(stream=consumer)
    return _native.view_of_capsule(capsule)


def _borrow_interface(x: object, interface: dict[str, Any], stream: int) -> View:
    _refuse_mask(interface.get("mask"))
    dtype = np.dtype(interface["typestr"])
    name = dtype_name(dtype)
    address, read_only = interface["data"]
    strides = interface.get("strides")
    if strides is not None:
        if any(stride % dtype.itemsize for stride in strides):
            raise ValueError(f"the strides {strides} are not whole elements of {name}")
        strides = tuple(stride // dtype.itemsize for stride in strides)
    device = _native.device_of(address) if address else 0  # an empty array has no address
    producer = interface.get("stream")
    if producer is not None and stream_handle(producer) != stream:
        _native.wait(call_on(device, stream_handle(producer)))
    shape = tuple(interface["shape"])
    return _native.view_of_address(address, device, name, shape, strides, not read_only, x)
