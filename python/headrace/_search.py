"""Searches, which stop soon after their first hit."""

import math

import numpy as np

from headrace import _native
from headrace._borrow import begin, borrow_input, output
from headrace._devices import Call
from headrace._elements import INTP_ZERO, LIMITS, Number, equal_elements
from headrace._native import View
from headrace._operators import BOOL, OwnCode, own_code, unknown_name
from headrace._transform import TRANSFORMS

# hr_builtin
_COMPARISONS = {"==": 1, "!=": 2, "<": 3, "<=": 4, ">": 5, ">=": 6}
_IS_NAN = 7


def find(
    x: object,
    op: str | OwnCode,
    value: Number | None = None,
    *,
    stream: object = None,
    threads: int | None = None,
) -> np.intp | None:
    """The first index, in C order, of an element that matches, or None.

    `op` is "==", "!=", "<", "<=", ">" or ">=", with a `value` that means what it does in NumPy 2's
    `x > value`. Without a value it is "isnan", a callable that gives a block's booleans, or a
    CudaSource with `bool f(T x)`.
    """
    call, view = begin(x, stream, threads)
    if isinstance(op, str) and op != "isnan":
        if op not in _COMPARISONS:
            raise unknown_name(op, [*_COMPARISONS, "isnan"])
        index = _find_comparison(call, view, op, value)
    elif value is not None:
        raise TypeError("only a comparison takes a value")
    elif isinstance(op, str):
        index = _native.find(call, view, (_IS_NAN, 0))
    else:
        call, operator = own_code(op, call, view, BOOL)
        index = _native.find(call, view, operator)
    return None if index is None else INTP_ZERO + index


def _find_comparison(call: Call, view: View, op: str, value: object) -> int | None:
    low, high = equal_elements(value, view.dtype)
    operand = high if op in (">", "<=") else low
    if (limits := LIMITS.get(view.dtype)) is None:
        if op in ("==", "!=") and low != high:
            operand = math.nan
        return _native.find(call, view, (_COMPARISONS[op], operand))

    least, greatest = limits
    if operand != operand:
        decided, all_match = True, op == "!="
    elif op in ("==", "!="):
        operand, high = max(low, least), min(high, greatest)
        if operand < high:
            return _find_between(call, view, int(operand), int(high), op == "==")
        decided, all_match = operand > high, op == "!="
    else:
        decided, all_match = not least <= operand <= greatest, (operand < least) == (op[0] == ">")
    if decided:
        return 0 if all_match and view.size > 0 else None
    return _native.find(call, view, (_COMPARISONS[op], operand))


def _find_between(call: Call, view: View, low: int, high: int, inside: bool) -> int | None:
    """For 64-bit integers of which several round to one float. This alone needs a copy."""
    _, shifted = output(call, None, view.device, view.dtype, view.shape)
    _native.transform(call, view, shifted, (TRANSFORMS["subtract"], low))
    unsigned = _native.view_of_address(
        shifted.address, view.device, "uint64", view.shape, None, False, shifted
    )
    return _native.find(call, unsigned, (_COMPARISONS["<=" if inside else ">"], high - low))


def mismatch(
    a: object,
    b: object,
    *,
    equal_nan: bool = False,
    stream: object = None,
    threads: int | None = None,
) -> np.intp | None:
    """The first index, in C order, at which two arrays of one type differ or just one of them has
    ended. None if they are equal, whatever their shapes."""
    call, view = begin(a, stream, threads)
    index = _native.mismatch(call, view, borrow_input(b, stream), equal_nan)
    return None if index is None else INTP_ZERO + index


def lexicographical_compare(
    a: object,
    b: object,
    *,
    op: str | OwnCode = "<",
    stream: object = None,
    threads: int | None = None,
) -> bool:
    """Whether `a` comes before `b`, as in C++: the first pair in which one element comes before the
    other decides, and failing that the shorter array is first.

    `op` says what comes before: "<", ">", a callable of two blocks that gives booleans, or a
    CudaSource with `bool f(T a, T b)`.
    """
    call, view = begin(a, stream, threads)
    if not isinstance(op, str):
        call, operator = own_code(op, call, view, BOOL)
    elif op in ("<", ">"):
        operator = _COMPARISONS[op], 0
    else:
        raise unknown_name(op, "<>")
    return _native.lexicographical_compare(call, view, borrow_input(b, stream), operator)
