"""Listing and reading FITS files."""

import warnings
from dataclasses import dataclass, field
from types import EllipsisType
from typing import Any, Literal, SupportsIndex, TypeAlias

import numpy as np

from headrace import _native
from headrace._arguments import integer
from headrace._array import wrap
from headrace._files import ReadReport, Source, opening, reading_call
from headrace._header import HasHeader

Selector: TypeAlias = SupportsIndex | str | tuple[str, SupportsIndex] | None
_Subscript: TypeAlias = slice | SupportsIndex | EllipsisType
Section: TypeAlias = _Subscript | tuple[_Subscript, ...]

_KINDS = ("empty", "image", "table", "other")
_CHECKSUMS = ((), ("CHECKSUM",), ("DATASUM",), ("CHECKSUM", "DATASUM"))
_CARD_LENGTH = 80


@dataclass(frozen=True, slots=True)
class HDU(HasHeader):
    """One header and data unit. The fields from `shape` to `raw_blank` describe images only."""

    index: int
    kind: Literal["empty", "image", "table", "other"]
    name: str
    version: int
    stored_bytes: int
    problem: str | None
    """Why the pixels cannot be read, if the header shows it."""
    shape: tuple[int, ...]
    dtype: np.dtype[Any] | None
    """What `read_fits` returns."""
    raw_dtype: np.dtype[Any] | None
    """What it returns with `raw=True`."""
    compression: str | None
    quantization: str | None
    tile_shape: tuple[int, ...] | None
    tile_count: int
    bscale: float
    bzero: float
    blank: int | None
    """Marks missing pixels where `dtype` is an integer type."""
    raw_blank: int | None
    """The same for `raw_dtype`."""
    cards: tuple[str, ...] = field(repr=False)
    """The header as stored, 80 characters a card, without END. See also `header`."""
    checksums: tuple[str, ...] = ()
    """Which of "CHECKSUM" and "DATASUM" it states, for `verify=True` to check."""


def _record(fields: dict[str, Any]) -> HDU:
    header = fields["cards"].decode("latin-1")
    starts = range(0, len(header), _CARD_LENGTH)
    fields["cards"] = tuple(header[start : start + _CARD_LENGTH] for start in starts)
    fields["kind"] = _KINDS[fields["kind"]]
    fields["checksums"] = _CHECKSUMS[fields["checksums"]]
    fields["shape"] = fields["shape"] or ()
    for name in ("dtype", "raw_dtype"):
        fields[name] = None if fields[name] == "none" else np.dtype(fields[name])
    for name in ("problem", "compression", "quantization"):
        fields[name] = fields[name] or None
    return HDU(**fields)


def fits_info(path: Source, *, verify: bool = False) -> list[HDU]:
    """Describes every HDU of a file, given its path or its contents, without decoding pixels.

    Damage after the first header ends the list with a warning. `verify` checks the CHECKSUM and
    DATASUM of every HDU that has them, and makes any damage a FormatError.
    """
    verifying = reading_call(None, None, None, None, None)[:1] if verify else ()
    with opening(path) as source:
        records, damage = _native.fits_info(source, *verifying)
    if damage is not None:
        warnings.warn(damage.decode(errors="backslashreplace"), stacklevel=2)
    return [_record(fields) for fields in records]


def parse_selector(hdu: Selector) -> tuple[int, str | None, int]:
    """Returns (index, name, version), where an index of -1 selects by the other two."""
    if hdu is None or isinstance(hdu, str):
        return -1, hdu, 0
    if not isinstance(hdu, tuple):
        return integer(hdu, "an HDU's index", 0), None, 0
    if len(hdu) != 2 or not isinstance(hdu[0], str):
        raise TypeError(f"hdu must be an index, a name or (name, version), not {hdu!r}")
    return -1, hdu[0], integer(hdu[1], "an HDU's version", 1)


def find_hdu(path: Source, hdu: Selector) -> HDU:
    """Reads no header after that one."""
    with opening(path) as source:
        return _record(_native.fits_hdu(source, parse_selector(hdu)))


def read_fits(
    path: Source,
    hdu: Selector = None,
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
    """Reads one image, and returns when its pixels are complete and checked.

    Args:
        path: A path, or a bytes-like object that holds the file's contents.
        hdu: An index, a name or (name, version). None is the first image with pixels.
        section: The part to read, such as np.s_[0:100, 50:80]: slices, integers and an ellipsis,
            as in NumPy, but one that leaves the image or runs against its step is a ValueError.
            Only the tiles that it touches are read.
        raw: Ignore BSCALE, BZERO and BLANK. Quantized floats are restored all the same.
        verify: First check the HDU's CHECKSUM and DATASUM, and raise FormatError on a mismatch.
            An HDU that states neither passes: see `HDU.checksums`.
        device: "cpu", "cuda", "cuda:N", a torch.device or a CuPy device. None is where `out` is,
            or else the CPU.
        out: An array to fill: dense, in C order, and of the result's shape and type.
        stream: The CUDA stream whose queued work the read follows.
        threads: CPU threads to use; by default, all that the process may.
        memory_limit: Most bytes of working memory, on the host and again on the GPU.
        decompression_backend: "auto" uses the GPU's decompression engine where it can; "cuda" never
            does, which is safe for untrusted files; "hardware" must, or raises UnsupportedError.
        report: Return (array, ReadReport).

    Returns:
        `out` if it is given; otherwise a NumPy array on the CPU and a DeviceArray on a GPU.
    """
    selector = parse_selector(hdu)
    call, view = reading_call(device, out, stream, threads, memory_limit, decompression_backend)
    with opening(path) as source:
        memory, routes = _native.read_fits(call, source, selector, raw, verify, view, section)
    image = out if memory is None else wrap(memory)
    return (image, ReadReport(*routes)) if report else image
