"""Reductions and searches against NumPy."""

import math
import operator

import numpy as np
import pytest

import headrace as hr
from arrays import DTYPES, FLOATS, VIEWS, assert_identical, cases, ordinary, placed, specials

COMPARISONS = {
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}


def first_true(matches):
    hits = np.flatnonzero(matches)
    return hits[0] if hits.size else None


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("name", ["min", "max", "argmin", "argmax"])
def test_extremes(name, dtype, device):
    for x, values in cases(dtype, device):
        assert_identical(getattr(hr, name)(x), getattr(np, name)(values))
        assert_identical(getattr(hr, name)(x, skip_nan=True), getattr(np, "nan" + name)(values))


@pytest.mark.parametrize("dtype", DTYPES)
def test_sum(dtype, device):
    for x, values in cases(dtype, device):
        if values.dtype.kind != "f":
            assert_identical(hr.sum(x), values.sum())
        elif np.isfinite(values).all():
            assert type(hr.sum(x)) is np.float64
            assert hr.sum(x) == pytest.approx(math.fsum(values.ravel().tolist()), abs=1e-8)


@pytest.mark.parametrize("dtype", FLOATS)
def test_nan_is_kept_or_skipped(dtype, device):
    x = placed(np.array([1, np.nan, -2.5, np.nan], dtype), device)
    assert np.isnan(hr.sum(x))
    assert (hr.sum(x, skip_nan=True), hr.find(x, "isnan")) == (-1.5, 1)
    nothing = placed(np.full(5, np.nan, dtype), device)
    assert hr.sum(nothing, skip_nan=True) == 0
    for function in (hr.min, hr.max):
        with pytest.warns(RuntimeWarning, match="All-NaN"):
            assert np.isnan(function(nothing, skip_nan=True))
    for function in (hr.argmin, hr.argmax):
        with pytest.raises(ValueError, match="All-NaN"):
            function(nothing, skip_nan=True)


def test_empty_arrays(device):
    x = placed(np.empty((3, 0), "i2"), device)
    assert_identical(hr.sum(x), np.int64(0))
    assert hr.find(x, ">", -1e9) is hr.find(x, "!=", 0) is hr.mismatch(x, x) is None
    for function in (hr.min, hr.max, hr.argmin, hr.argmax):
        with pytest.raises(ValueError, match="element"):
            function(x)


def test_lists_and_subclasses_are_arrays_too():
    assert_identical(hr.sum([[1, 2], [3, 4]]), np.int64(10))
    assert_identical(hr.max(2.5), np.float64(2.5))
    assert hr.argmax(np.array([[1, 5], [7, 2]]).view(np.recarray)) == 2
    records = np.array([(1, 2.5), (2, 4.0)], "u1, f8")
    assert hr.sum(records["f1"]) == 6.5


@pytest.mark.parametrize(
    "x", [np.ones(2, bool), np.ones(2, "f2"), np.ones(2, "c8"), np.ones(2, "M8[s]"), ["a"], None]
)
def test_other_elements_are_refused(x):
    with pytest.raises(TypeError, match="elements must be"):
        hr.sum(x)


def numbers_to_compare():
    wholes = [0, 1, -1, 127, 128, -129, 255, 256, 2**24 + 1, 2**31, 2**53, 2**53 + 1, -(2**53)]
    wholes += [2**60, 2**63 - 1, 2**63, -(2**63), -(2**63) - 1, 2**64 - 1, 2**64, 10**30]
    fractions = [-0.0, 0.1, 0.5, -0.5, 126.5, 1e-50, 1e300, math.inf, -math.inf, math.nan]
    yield from [True, np.True_, np.array(0.1), *wholes, *map(float, wholes), *fractions]
    yield from [np.int8(-1), np.int32(2**24 + 1), np.int64(2**53 + 1), np.uint64(2**64 - 1)]
    yield from [np.float16(0.1), np.float32(0.1), np.float32(2**60), np.float64(0.1)]
    yield from [np.longdouble(1) / 10, np.longdouble(2**60) + 1, -(np.longdouble(2) ** 2000)]


def elements_to_compare(dtype):
    """Those that rounding either side of a comparison could confuse."""
    wholes = [-1, 126, 127, 2**24, 2**24 + 1, *(2**53 + step for step in (-1, 0, 1, 2))]
    wholes += [2**60 + step for step in (-65, -64, 0, 1, 128, 129)] + [-(2**53) - 1, 2**63 - 513]
    if dtype not in FLOATS:
        wholes = [each for each in wholes if np.iinfo(dtype).min <= each <= np.iinfo(dtype).max]
    return np.concatenate([specials(dtype), np.array(wholes, dtype)])


@pytest.mark.skipif(np.__version__ < "2", reason="NumPy 1 has other rules for numbers")
@pytest.mark.filterwarnings("ignore:overflow encountered")
@pytest.mark.parametrize("dtype", DTYPES)
def test_find_compares_as_numpy_does(dtype):
    elements = elements_to_compare(dtype)
    for value in numbers_to_compare():
        for name, compare in COMPARISONS.items():
            found = [hr.find(elements[i : i + 1], name, value) == 0 for i in range(elements.size)]
            assert found == compare(elements, value).tolist(), (name, value)


@pytest.mark.parametrize("dtype", DTYPES)
def test_find_gives_the_first_index_in_c_order(dtype, device):
    for x, values in cases(dtype, device):
        for name, value in [(">", 90.5), ("==", values.ravel()[-1]), ("<", -1e30)]:
            found = hr.find(x, name, value)
            assert found == first_true(COMPARISONS[name](values, value))
            assert found is None or type(found) is np.intp


def test_find_integers_that_round_to_one_float(device):
    values = np.array([[2**60 + 129, 2**60 + 128], [2**60 - 64, 5]])
    x = placed(values, device, np.transpose)
    assert hr.find(x, "==", 2.0**60) == 1
    assert hr.find(x, "==", 2**60) is None
    assert hr.find(placed(values.ravel()[1:], device), "!=", 2.0**60) == 2


@pytest.mark.parametrize(
    ("arguments", "error", "words"),
    [
        (("=", 1), ValueError, '"==", "!="'),
        ((">",), TypeError, "value must be a real number"),
        ((">", "1"), TypeError, "value must be a real number"),
        ((">", 1j), TypeError, "value must be a real number"),
        ((">", [1]), TypeError, "value must be a real number"),
        (("isnan", 1), TypeError, "only a comparison"),
        ((5,), TypeError, "must be a callable"),
    ],
)
def test_find_refuses(arguments, error, words):
    with pytest.raises(error, match=words):
        hr.find(np.arange(3), *arguments)


@pytest.mark.parametrize("dtype", DTYPES)
def test_mismatch_and_lexicographical_compare(dtype, device):
    values = ordinary(dtype)
    for view in VIEWS[:4]:
        a = placed(values, device, view)
        same = view(values).ravel()
        higher = same.copy()
        higher[[77, 150]] = [110, 0]
        for other, index in [(same, None), (higher, 77), (same[:99], 99), (same[:0], 0)]:
            b = placed(other, device)
            assert hr.mismatch(a, b) == hr.mismatch(b, a) == index
            assert hr.lexicographical_compare(a, b) is (same.tolist() < other.tolist())
            assert hr.lexicographical_compare(b, a) is (other.tolist() < same.tolist())
            negated = [[-each for each in array.tolist()] for array in (other, same)]
            assert hr.lexicographical_compare(b, a, op=">") is (negated[0] < negated[1])


def test_pairs_with_nan_and_signed_zeros(device):
    a = placed(np.array([0.0, np.nan, 1]), device)
    b = placed(np.array([-0.0, np.nan, 2]), device)
    assert (hr.mismatch(a, b), hr.mismatch(a, b, equal_nan=True)) == (1, 2)
    assert hr.lexicographical_compare(a, b)
    with pytest.raises(ValueError, match="float32"):
        hr.mismatch(a, placed(np.zeros(3, "f4"), device))
    with pytest.raises(ValueError, match="op must be"):
        hr.lexicographical_compare(a, b, op="<=")


def test_both_arrays_must_be_on_one_device(gpu):
    with pytest.raises(ValueError, match="cuda:0"):
        hr.mismatch(np.arange(3), placed(np.arange(3), gpu))
