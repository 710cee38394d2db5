"""Element types, which go by their names here, and what a caller's number means beside each."""

import math
from typing import Any, SupportsIndex, TypeAlias

import numpy as np

from headrace._arguments import integer

Number: TypeAlias = float | np.integer[Any] | np.floating[Any] | np.bool_

# These are looked up, because dtype.name and np.iinfo take longer than a small operation.
_NAMES = {np.dtype(code): np.dtype(code).name for code in "bBhHiIlLqQfd"}
DTYPES = {name: np.dtype(name) for name in _NAMES.values()}
SCALARS: dict[str, Any] = {name: dtype.type for name, dtype in DTYPES.items()}
WIDE = {name: np.dtype(dtype.kind + "8").name for name, dtype in DTYPES.items()}
LIMITS = {name: (np.iinfo(name).min, np.iinfo(name).max) for name in DTYPES if "int" in name}

# Adding an int to this takes a fifth of the time of np.intp().
INTP_ZERO = np.intp(0)

EXACT_IN_FLOAT64 = 2**53
_BEYOND_INTEGERS = 2**65
_NUMBERS = (int, float, np.integer, np.floating, np.bool_)


def dtype_name(dtype: np.dtype[Any]) -> str:
    if (name := _NAMES.get(dtype)) is None:
        raise TypeError(f"elements must be integers, float32 or float64, not {dtype}")
    return name


def checked_blank(blank: SupportsIndex | None, dtype: str) -> int | None:
    if blank is None:
        return None
    if dtype not in LIMITS:
        raise ValueError(f"blank is for integer arrays, and this one is {dtype}")
    return integer(blank, f"blank for {dtype}", *LIMITS[dtype])


def _number(value: Any, name: str) -> Any:
    if isinstance(value, _NUMBERS):
        return value
    if isinstance(value, np.ndarray) and value.ndim == 0 and value.dtype.kind in "biuf":
        return value[()]
    raise TypeError(f"{name} must be a real number, not {type(value).__name__}")


def element(value: object, dtype: str, name: str) -> float:
    """A number that is to be stored in the type: floats round it, and integers must hold it."""
    number = _number(value, name)
    if dtype in LIMITS:
        return integer(number, f"{name} for {dtype}", *LIMITS[dtype])
    return float(SCALARS[dtype](number))


def equal_elements(value: object, dtype: str) -> tuple[float, float]:
    """Returns (low, high), such that NumPy 2's `x >= value` is exactly `x >= low`, and its
    `x <= value` is `x <= high`. For integers they are NaN or ints that the type may not hold."""
    if type(value) is int and dtype in LIMITS:
        return value, value
    number = _number(value, "value")
    if dtype not in LIMITS:
        return _equal_floats(number, dtype)
    if not isinstance(number, (float, np.floating)):
        return int(number), int(number)
    if number != number:
        return math.nan, math.nan
    if not isinstance(number, np.longdouble):
        number = float(number)
    number = max(-_BEYOND_INTEGERS, min(number, _BEYOND_INTEGERS))
    whole = int(number)
    if isinstance(number, float) and abs(whole) >= EXACT_IN_FLOAT64:
        return _rounding_to(number)
    return whole + int(number > whole), whole - int(number < whole)


def _equal_floats(number: Any, dtype: str) -> tuple[float, float]:
    # A Python number is rounded to the elements' type. Beside a NumPy one, elements are widened.
    if not isinstance(number, np.generic):
        rounded = float(SCALARS[dtype](number))
        return rounded, rounded
    nearest = float(number)
    if isinstance(number, np.longdouble) and number > nearest:
        return math.nextafter(nearest, math.inf), nearest
    if isinstance(number, np.longdouble) and number < nearest:
        return nearest, math.nextafter(nearest, -math.inf)
    return nearest, nearest


def _rounding_to(number: float) -> tuple[int, int]:
    """The least and greatest integers whose float64 is this large number."""
    low = (int(math.nextafter(number, -math.inf)) + int(number)) // 2
    high = (int(math.nextafter(number, math.inf)) + int(number)) // 2
    return low + (float(low) != number), high - (float(high) != number)
