"""Arguments that several functions share, checked and put in the extension's terms."""

import operator
import re
from typing import Any

import numpy as np

# In the extension a device is its CUDA ordinal, or this.
CPU = -1

_BACKENDS = ("auto", "cuda", "hardware")
_GPU_NAME = re.compile(r"cuda(?::([0-9]{1,9}))?")


def integer(value: Any, name: str, lowest: int, highest: int = 2**63 - 1) -> int:
    if isinstance(value, bool) or not hasattr(value, "__index__"):
        raise TypeError(f"{name} must be an integer, not {type(value).__name__}")
    number = operator.index(value)
    if not lowest <= number <= highest:
        bound = f"at least {lowest}" if number < lowest else f"at most {highest}"
        raise ValueError(f"{name} must be {bound}, not {number}")
    return number


def flag(value: object, name: str) -> bool:
    if not isinstance(value, int | np.integer | np.bool_) or value not in (0, 1):
        raise TypeError(f"{name} must be True or False, not {value!r}")
    return bool(value)


def device_name(device: int) -> str:
    return "cpu" if device == CPU else f"cuda:{device}"


def device_number(device: Any, default_gpu: int = 0) -> int:
    """Takes "cpu", "cuda", "cuda:N", a torch.device or a CuPy device."""
    if isinstance(device, str):
        name = device
    elif hasattr(device, "type") and hasattr(device, "index"):
        name = "cpu" if device.type == "cpu" else str(device)  # PyTorch also has "cpu:0"
    elif hasattr(device, "id") and hasattr(device, "compute_capability"):
        name = f"cuda:{device.id}"
    else:
        raise TypeError(f'device must be a name such as "cpu" or "cuda:0", not {device!r}')
    if name == "cpu":
        return CPU
    if match := _GPU_NAME.fullmatch(name):
        return default_gpu if match[1] is None else int(match[1])
    raise ValueError(f'device must be "cpu", "cuda" or "cuda:N", not {name!r}')


def backend_number(backend: Any) -> int:
    """Returns the hr_decompression_backend."""
    if not isinstance(backend, str) or backend not in _BACKENDS:
        raise ValueError(
            f'decompression_backend must be "auto", "cuda" or "hardware", not {backend!r}'
        )
    return _BACKENDS.index(backend)


def stream_handle(stream: Any) -> int:
    """Returns the CUstream as an integer; 0 is the legacy default stream."""
    if stream is None:
        return 0
    if hasattr(stream, "__cuda_stream__"):
        _, stream = stream.__cuda_stream__()
    elif hasattr(stream, "cuda_stream"):  # PyTorch
        stream = stream.cuda_stream
    elif hasattr(stream, "ptr"):  # CuPy
        stream = stream.ptr
    handle = integer(stream, "stream", 0)
    return 0 if handle == 1 else handle  # 1 is CUDA's other name for the legacy stream
