"""What the readers of files share."""

import mmap
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, TypeAlias

from headrace._arguments import CPU, device_name, device_number, stream_handle
from headrace._borrow import borrow_output
from headrace._devices import Call, call_on
from headrace._errors import FormatError
from headrace._native import View

Source: TypeAlias = str | os.PathLike[Any] | bytes | bytearray | memoryview | mmap.mmap

_PATH_MAX = 4096
BYTES_HINT = "bytes are taken as the file's contents; for a path, pass os.fsdecode(path)"


@dataclass(frozen=True, slots=True)
class ReadReport:
    """Where a read's tiles were decoded. Bytes are those stored in the file."""

    cpu_tiles: int
    cpu_bytes: int
    cuda_tiles: int
    cuda_bytes: int
    hardware_tiles: int = 0
    """Inflated by the GPU's decompression engine."""
    hardware_bytes: int = 0


def source_of(path: Source) -> str | memoryview:
    if isinstance(path, str | os.PathLike):
        return os.path.expanduser(os.fsdecode(path))
    try:
        return memoryview(path)
    except TypeError:
        kind = type(path).__name__
        raise TypeError(f"path must be a path or the bytes of a file, not {kind}") from None


def absolute_path(path: str | os.PathLike[str]) -> str:
    """For a file that may be opened later, or by a process in another folder."""
    path = os.path.expanduser(os.fsdecode(path))
    return path if os.path.isabs(path) else os.path.join(os.getcwd(), path)


def looks_like_a_name(path: Source) -> bool:
    return isinstance(path, bytes) and 0 < len(path) < _PATH_MAX and b"\0" not in path


@contextmanager
def opening(path: Source) -> Iterator[str | memoryview]:
    """Gives the source for the extension, and explains bytes that look more like a file's name."""
    try:
        yield source_of(path)
    except FormatError as error:
        if looks_like_a_name(path) and str(error).startswith("<bytes>: not a"):
            error.args = (f"{error} ({BYTES_HINT})",)
        raise


def reading_call(
    device: object,
    out: object,
    stream: object,
    threads: int | None,
    memory_limit: int | None,
    decompression_backend: str = "auto",
) -> tuple[Call, View | None]:
    """The call on the device that a read goes to, and the view of `out`."""
    handle = stream_handle(stream)
    view = None if out is None else borrow_output(out, handle)
    target = CPU if view is None else view.device
    if device is not None:
        target = device_number(device, default_gpu=max(target, 0))
    if view is not None and view.device != target:
        raise ValueError(f"out is on {device_name(view.device)}, not on {device_name(target)}")
    return call_on(target, handle, threads, memory_limit, decompression_backend), view
