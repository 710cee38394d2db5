"""Reading the same HDUs of many FITS files."""

import os
from collections import deque
from collections.abc import Generator, Iterable, Iterator
from typing import Any, TypeAlias

from headrace import _native
from headrace._arguments import integer
from headrace._array import wrap
from headrace._borrow import borrow_output
from headrace._errors import FormatError
from headrace._files import (
    BYTES_HINT,
    ReadReport,
    Source,
    looks_like_a_name,
    reading_call,
    source_of,
)
from headrace._fits import Section, Selector, parse_selector

Selectors: TypeAlias = Selector | Iterable[Selector]
# A path, or a name for messages and the contents.
_Input: TypeAlias = tuple[bytes, memoryview | None]


def _selectors(hdus: Any) -> tuple[tuple[tuple[int, str | None, int], ...], bool]:
    """Returns the selectors, and whether there is just one that stood in no list."""
    if isinstance(hdus, bytes):
        raise TypeError("an HDU's name must be a str, not bytes")
    if isinstance(hdus, set | frozenset):
        raise TypeError("hdus must be a list, not a set, whose order changes from run to run")
    if isinstance(hdus, str) or not isinstance(hdus, Iterable) or getattr(hdus, "ndim", 1) == 0:
        return (parse_selector(hdus),), True
    pair = hdus if isinstance(hdus, tuple) and len(hdus) == 2 else (None, None)
    if isinstance(pair[0], str) and hasattr(pair[1], "__index__"):
        raise TypeError(
            f"hdus={hdus!r} is ambiguous: write [{hdus!r}] for a name and version, or"
            f" {list(hdus)!r} for two HDUs"
        )
    if not (selectors := tuple(map(parse_selector, hdus))):
        raise ValueError("hdus is empty")
    return selectors, False


def _input(place: int, path: Source) -> _Input:
    source = source_of(path)
    if isinstance(source, str):
        return os.fsencode(source), None
    if looks_like_a_name(path) and bytes(source[:6]) != b"SIMPLE":
        raise FormatError(f"<bytes {place}>: not a FITS file ({BYTES_HINT})")
    return b"<bytes %d>" % place, source


def _inputs(paths: Iterable[Source]) -> Iterator[_Input]:
    if isinstance(paths, str | os.PathLike | bytes | bytearray | memoryview):
        raise TypeError("paths must be a list or other iterable of files, not a single file")
    return (_input(place, path) for place, path in enumerate(paths))


def _outs(out: Any, count: int) -> tuple[Any, ...]:
    if not isinstance(out, list | tuple):
        if count > 1:
            raise TypeError(f"out must be a list or tuple of {count} arrays, one for each HDU")
        return (out,)
    if len(out) != count:
        raise ValueError(f"out must hold an array for each of {count} HDUs, but has {len(out)}")
    return tuple(out)


def _result(arrays: tuple[Any, ...], is_single: bool, routes: tuple[int, ...] | None) -> Any:
    images = arrays[0] if is_single else arrays
    return images if routes is None else (images, ReadReport(*routes))


def read_fits_batch(
    paths: Iterable[Source],
    hdus: Selectors = None,
    *,
    section: Section | None = None,
    raw: bool = False,
    verify: bool = False,
    device: object = None,
    out: object = None,
    stream: object = None,
    threads: int | None = None,
    memory_limit: int | None = None,
    decompression_backend: str = "auto",
    report: bool = False,
) -> Any:
    """Reads the same HDUs of every file through one pipeline, and stacks each HDU's images.

    All headers are read first. An image that differs from the first file's in shape or type raises
    ValueError before anything is decoded. Other arguments are as in `read_fits`.

    Args:
        paths: Any number of paths, or of bytes-like objects that hold files' contents.
        hdus: A list of what `read_fits` takes as `hdu`; or one index or name, or None.
        section: The part to read of every image. Only these parts must agree in shape.
        out: An array to fill for each HDU, of shape (files, ...). Its images must be dense, but
            may lie apart, as those of `x[:, 0]` do.

    Returns:
        A tuple with an array of shape (files, ...) for each HDU, or just the array if `hdus` is not
        a list. With `report`, that and one ReadReport for all the images.
    """
    selectors, is_single = _selectors(hdus)
    if not (inputs := tuple(_inputs(paths))):
        raise ValueError("paths is empty, so there is nothing to stack")
    outs = () if out is None else _outs(out, len(selectors))
    views = tuple(borrow_output(each, stream) for each in outs) or None
    first = views[0] if views else None
    call, _ = reading_call(device, first, stream, threads, memory_limit, decompression_backend)
    memories, routes = _native.read_fits_batch(
        (call, selectors, raw, verify, section), inputs, views
    )
    return _result(outs or tuple(map(wrap, memories)), is_single, routes if report else None)


def iter_fits(
    paths: Iterable[Source],
    hdus: Selectors = None,
    prefetch: int = 2,
    *,
    section: Section | None = None,
    raw: bool = False,
    verify: bool = False,
    device: object = None,
    stream: object = None,
    threads: int | None = None,
    memory_limit: int | None = None,
    decompression_backend: str = "auto",
    report: bool = False,
) -> Generator[Any, None, None]:
    """Yields each file's images in turn, while a background thread reads the next files.

    Files may differ in shape and type. An error is raised when its file's turn comes, and ends the
    iteration. Closing or dropping the generator cancels the reads that are left. Other arguments
    are as in `read_fits`.

    Args:
        paths: Any iterable, even an endless one, of paths or of files' contents.
        hdus: A list of what `read_fits` takes as `hdu`; or one index or name, or None.
        prefetch: How many files are taken from `paths` and read beyond the one yielded last.
        stream: The CUDA stream whose queued work each read follows. By default they follow none.
            Either way the images are complete when they are yielded, for any stream.

    Yields:
        A tuple with an array for each HDU, or just the array if `hdus` is not a list. With
        `report`, that and the file's ReadReport.
    """
    selectors, is_single = _selectors(hdus)
    ahead = integer(prefetch, "prefetch", 0)
    inputs = _inputs(paths)
    call, _ = reading_call(device, None, stream, threads, memory_limit, decompression_backend)

    def generate() -> Generator[Any, None, None]:
        queue = _Queue(_native.queue_create((call, selectors, raw, verify, section)), inputs)
        try:
            while queue.fill_to(ahead + 1):
                yield queue.pop(is_single, report)  # no name here keeps the images alive
        finally:
            queue.close()

    return generate()


class _Queue:
    """The library's queue, and the inputs that it is using."""

    def __init__(self, handle: object, inputs: Iterator[_Input]) -> None:
        self._handle = handle
        self._inputs = inputs
        self._pending: deque[_Input] = deque()
        self._failure: Exception | None = None

    def fill_to(self, length: int) -> bool:
        """Whether any file is left. A failure of `paths` waits for the files before it."""
        try:
            while self._failure is None and len(self._pending) < length:
                if (file := next(self._inputs, None)) is None:
                    break
                self._push(file)
        except Exception as failure:
            self._failure = failure
        if self._failure is not None and not self._pending:
            raise self._failure
        return bool(self._pending)

    def _push(self, file: _Input) -> None:
        self._pending.append(file)  # first, so that an interrupt cannot free bytes in use
        try:
            _native.queue_push(self._handle, file)
        except (BufferError, ValueError, MemoryError):
            self._pending.pop()
            raise

    def pop(self, is_single: bool, report: bool) -> Any:
        memories, routes = _native.queue_pop(self._handle, self._pending[0])
        self._pending.popleft()
        return _result(tuple(map(wrap, memories)), is_single, routes if report else None)

    def close(self) -> None:
        _native.queue_close(self._handle)
        self._pending.clear()
        self._failure = None  # its traceback holds this queue, and the caller's images
