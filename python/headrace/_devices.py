"""The machine's devices, and the one context that the package keeps for each."""

import os
import threading
from dataclasses import dataclass
from typing import TypeAlias

from headrace import _native
from headrace._arguments import CPU, backend_number, device_name, integer

# The first argument of the extension's functions: context, stream, threads, memory limit and
# decompression backend.
Call: TypeAlias = tuple[object, int, int, int, int]

_contexts: dict[int, object] = {}
_creating = threading.RLock()


def _forget_contexts() -> None:
    """A forked child has none of its parent's threads, so it needs contexts of its own."""
    global _creating
    _creating = threading.RLock()
    _contexts.clear()


os.register_at_fork(after_in_child=_forget_contexts)


def call_on(
    device: int,
    stream: int = 0,
    threads: int | None = None,
    memory_limit: int | None = None,
    decompression_backend: str = "auto",
) -> Call:
    threads = 0 if threads is None else integer(threads, "threads", 1)
    memory_limit = 0 if memory_limit is None else integer(memory_limit, "memory_limit", 1)
    backend = backend_number(decompression_backend)
    if device not in _contexts:
        with _creating:
            if device not in _contexts:
                _contexts[device] = _native.create_context(device)
    return _contexts[device], stream, threads, memory_limit, backend


@dataclass(frozen=True, slots=True)
class DeviceInfo:
    """The CPU or one GPU. Fields that do not apply to it are None."""

    device: str
    """What `device=` takes: "cpu" or "cuda:N"."""
    name: str
    memory_bytes: int
    processors: int
    """The CPUs that this process may use, or the GPU's multiprocessors."""
    simd: str | None
    compute_capability: tuple[int, int] | None
    driver_version: tuple[int, int] | None
    """The newest CUDA version that the driver supports."""
    decompression_engine: bool = False
    """Whether it can inflate DEFLATE in hardware."""
    longest_chunk_bytes: int | None = None
    """The most that the engine takes or gives at once."""


def _describe(device: int) -> DeviceInfo:
    name, memory_bytes, processors, simd, capability, driver, chunk = _native.describe_device(
        device
    )
    return DeviceInfo(
        device=device_name(device),
        name=name,
        memory_bytes=memory_bytes,
        processors=processors,
        simd=(None, "portable", "avx2", "avx512")[simd],
        compute_capability=None if device == CPU else divmod(capability, 10),
        driver_version=None if device == CPU else divmod(driver // 10, 100),
        decompression_engine=chunk > 0,
        longest_chunk_bytes=chunk or None,
    )


def devices() -> list[DeviceInfo]:
    """Lists the CPU, then each GPU. Starts the CUDA driver, if there is one."""
    return [_describe(device) for device in (CPU, *range(_native.gpu_count()))]


def trim() -> None:
    """Gives pooled memory that no array is using back to the system, on every device."""
    for device in list(_contexts):
        _native.trim(call_on(device))
