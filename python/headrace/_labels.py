"""Labels of any kind as numbered groups."""

import re
import unicodedata
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from headrace._matrix import as_numpy

_DIGITS = re.compile(r"(\d+)")


class Labels(NamedTuple):
    names: NDArray[Any]
    """In the order of the results. Some may have no cell."""
    codes: NDArray[np.int32]
    """For each cell a place in `names`, or -1."""

    def name_of(self, code: int) -> Any:
        """As Python's own object, unless that is written differently, as a date or float32 is."""
        name, plain = self.names[code], self.names.item(code)
        return plain if str(plain) == str(name) else name


def _is_missing(name: object) -> bool:
    differs: object = name != name  # neither true nor false for pandas' NA
    return name is None or not isinstance(differs, bool | np.bool_) or bool(differs)


def _natural_key(name: object) -> tuple[Any, ...]:
    """Numbers by value, then text with "g2" before "g10", as scanpy orders its categories."""
    if isinstance(name, Real):
        return 0, name
    parts: list[Any] = _DIGITS.split(unicodedata.normalize("NFD", str(name)))
    parts[1::2] = map(int, parts[1::2])
    return 1, parts, str(name)


def _name_array(names: list[Any]) -> NDArray[Any]:
    """Numbers get a numeric type, and all else stays Python's objects."""
    if all(isinstance(name, Real | np.bool_) for name in names):
        numbers = np.array(names)
        if numbers.tolist() == names:
            return numbers
    decoded = (n.decode(errors="backslashreplace") if isinstance(n, bytes) else n for n in names)
    return np.fromiter(decoded, object, len(names))


def in_natural_order(names: list[Any], codes: NDArray[Any]) -> Labels:
    """From distinct names in any order, of which some may stand for a missing label."""
    kept = [place for place, name in enumerate(names) if not _is_missing(name)]
    kept.sort(key=lambda place: _natural_key(names[place]))
    new_codes = np.full(len(names) + 1, -1, np.int32)  # the last is what -1 selects
    new_codes[kept] = np.arange(len(kept))
    return Labels(_name_array([names[place] for place in kept]), new_codes.take(codes))


def _of_objects(labels: Any) -> Labels:
    try:
        places = {name: place for place, name in enumerate(dict.fromkeys(labels))}
    except TypeError:
        raise TypeError("labels must hold one string or number for each cell") from None
    codes = np.fromiter(map(places.__getitem__, labels), np.intp, len(labels))
    return in_natural_order(list(places), codes)


def _of_numbers(labels: NDArray[Any]) -> Labels:
    usual = np.float32 if labels.dtype.char == "e" else labels.dtype.newbyteorder("=")
    labels = labels.astype(usual, copy=False)  # pandas takes neither float16 nor swapped bytes
    if labels.dtype.kind == "b":
        return Labels(np.array([False, True]), labels.astype(np.int32))
    if labels.dtype.kind in "iu" and labels.size:
        low, high = int(labels.min()), int(labels.max())
        if high - low < labels.size and low >= -(2**31) and high < 2**31:
            codes = labels.astype(np.int32)
            codes -= low
            return Labels(np.arange(low, high + 1).astype(labels.dtype), codes)
    names, places = np.unique(labels, return_inverse=True)
    places[labels != labels] = -1
    return Labels(names[names == names], places.astype(np.int32))  # NaN sorts last


def _of_pandas(column: Any) -> Labels:
    values = getattr(column, "array", column)
    if hasattr(values, "categories"):
        names = np.array(values.categories)
        if names.dtype == object:
            names = _name_array(names.tolist())
        return Labels(names, values.codes.astype(np.int32))
    if isinstance(column.dtype, np.dtype) and column.dtype != object:
        return _of_numbers(np.asarray(column))
    codes, distinct = values.factorize()
    return in_natural_order(distinct.tolist(), codes)


def encode_labels(labels: Any, stream: int = 0) -> Labels:
    """The result shares no memory with `labels`."""
    if isinstance(labels, list | tuple):  # NumPy would turn NaN among strings into "nan"
        return _of_objects(labels)
    if hasattr(type(labels), "factorize"):
        return _of_pandas(labels)
    array = as_numpy(labels, stream)
    if array.ndim != 1:
        given = f"of shape {array.shape}" if array.ndim else f"one {type(labels).__name__}"
        raise ValueError(f"labels must hold one string or number for each cell, not be {given}")
    if isinstance(labels, np.ma.MaskedArray):
        return _of_objects(labels.tolist())
    return _of_numbers(array) if array.dtype.kind in "biufmM" else _of_objects(array.tolist())
