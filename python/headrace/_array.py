"""Results: NumPy arrays on the host, DeviceArray on a GPU."""

from typing import Any, NoReturn

import numpy as np
from numpy.typing import NDArray

from headrace import _native
from headrace._arguments import CPU, device_name, stream_handle
from headrace._devices import call_on

DLPACK_CPU = 1
DLPACK_CUDA = 2


class DeviceArray:
    """A dense array in C order on a GPU.

    Its contents are complete when Headrace returns it, so any stream may use it at once.
    `cupy.from_dlpack` and `torch.from_dlpack` share its memory, and keep it alive.
    """

    __slots__ = ("__weakref__", "_memory", "_view")

    def __init__(self, memory: _native.Memory) -> None:
        self._memory = memory
        self._view = memory.view()

    @property
    def shape(self) -> tuple[int, ...]:
        return self._view.shape

    @property
    def dtype(self) -> np.dtype[Any]:
        return np.dtype(self._view.dtype)

    @property
    def device(self) -> str:
        """Such as "cuda:0"."""
        return device_name(self._view.device)

    @property
    def ndim(self) -> int:
        return len(self._view.shape)

    @property
    def size(self) -> int:
        return self._view.size

    @property
    def nbytes(self) -> int:
        return self.size * self.dtype.itemsize

    def __repr__(self) -> str:
        return f"DeviceArray(shape={self.shape}, dtype={self.dtype}, device={self.device!r})"

    def to_numpy(self, *, stream: object = None) -> NDArray[Any]:
        """Copies the array to the host, after the work queued on `stream`."""
        return _host_array(self._copy_to(CPU, stream_handle(stream)))

    def _copy_to(self, device: int, stream: int) -> _native.Memory:
        copy = _native.allocate(call_on(device, stream), self._view.dtype, self.shape)
        _native.copy(call_on(self._view.device, stream), self._view, copy.view())
        return copy

    def __array__(self, dtype: object = None, copy: object = None) -> NoReturn:
        raise TypeError(f"the array is on {self.device}: to_numpy() copies it to the host")

    @property
    def __cuda_array_interface__(self) -> dict[str, Any]:
        return {
            "version": 3,
            "shape": self._view.shape,
            "typestr": self.dtype.str,
            "data": (self._view.address, False),
            "strides": None,
            "stream": None,
        }

    def __dlpack_device__(self) -> tuple[int, int]:
        return DLPACK_CUDA, self._view.device

    def __dlpack__(
        self,
        *,
        stream: int | None = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> object:
        versioned = max_version is not None and max_version[0] >= 1
        handle = 0 if stream == -1 else stream_handle(stream)
        if dl_device is None or tuple(dl_device) == self.__dlpack_device__():
            if not copy:
                return self._memory.to_capsule(versioned, False)
            memory = self._copy_to(self._view.device, handle)
        elif dl_device[0] != DLPACK_CPU:
            raise BufferError(f"an array on {self.device} cannot go to DLPack device {dl_device}")
        elif copy is False:
            raise BufferError(f"an array on {self.device} cannot reach the CPU without a copy")
        else:
            memory = self._copy_to(CPU, handle)
        return memory.to_capsule(versioned, True)


def _host_array(memory: _native.Memory) -> NDArray[Any]:
    view = memory.view()
    buffer: Any = memory  # before Python 3.12, NumPy's stubs know only a fixed list of buffers
    return np.ndarray(view.shape, view.dtype, buffer)


def wrap(memory: _native.Memory) -> NDArray[Any] | DeviceArray:
    return _host_array(memory) if memory.view().device == CPU else DeviceArray(memory)
