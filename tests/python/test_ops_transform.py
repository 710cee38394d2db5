"""Copies, transforms, prefix sums and sorts against NumPy."""

from itertools import pairwise

import numpy as np
import pytest

import headrace as hr
from arrays import (
    DTYPES,
    FLOATS,
    VIEWS,
    assert_identical,
    assert_same_bits,
    awkward,
    cases,
    ordinary,
    placed,
)

pytestmark = pytest.mark.filterwarnings("ignore:(overflow|invalid value) encountered")


@pytest.mark.parametrize("dtype", ["u1", "i2", "f4", "f8"])
def test_copy_between_any_views_and_devices(dtype, device):
    for x, values in cases(dtype, device):
        assert isinstance(hr.copy(x), np.ndarray if device == "cpu" else hr.DeviceArray)
        assert_same_bits(hr.copy(x), values)
    values = awkward(dtype)
    for view in VIEWS[:4]:
        for source, target in [("cpu", device), (device, "cpu"), (device, device)]:
            dst = placed(np.zeros_like(values), target, view)
            assert hr.copy(placed(view(values).copy(), source), dst) is dst
            expected = np.zeros_like(values)
            view(expected)[...] = view(values)
            assert_same_bits(dst.base, expected)


def test_upload_that_is_large_enough_to_stay_in_the_cache(gpu):
    values = np.arange(2**26 + 5, dtype="u8")[::-1]
    assert np.array_equal(hr.copy(values, device=gpu).to_numpy(), values)


def test_outputs_are_checked():
    x = np.arange(6.0)
    frozen = np.broadcast_to(0.0, 6)
    for out, error, words in [
        (np.zeros(5), ValueError, "5"),
        (np.zeros(6, "i2"), ValueError, "int16"),
        (np.zeros(6, "c8"), TypeError, "elements must be"),
        (np.zeros(6, ">f8"), ValueError, "byte order"),
        (frozen, ValueError, "read-only"),
        (np.ma.zeros(6), TypeError, "masked"),
        ([0.0] * 6, TypeError, "must be an array"),
        (x[::-1], ValueError, "overlap|share"),
    ]:
        with pytest.raises(error, match=words):
            hr.copy(x, out)
        for function, arguments in [(hr.cumsum, []), (hr.sort, []), (hr.transform, ["square"])]:
            with pytest.raises(error, match=words):
                function(x, *arguments, out=out)
    with pytest.raises(ValueError, match="x is read-only"):
        hr.for_each(frozen, "square")
    with pytest.raises(TypeError, match="not both"):
        hr.copy(x, np.zeros(6), device="cpu")
    assert_identical(x, np.arange(6.0))


def built_ins(dtype):
    value = 0.1 if dtype in FLOATS else 3
    for name in ["add", "subtract", "multiply", "minimum", "maximum"] + ["divide"] * (value < 1):
        yield (name, value), lambda x, name=name: getattr(np, name)(x, x.dtype.type(value))
    for name in ["negative", "absolute", "square"] + ["sqrt"] * (value < 1):
        yield (name,), getattr(np, name)
    yield ("fill", value), lambda x: np.full_like(x, value)
    yield ("replace_nan", value), lambda x: np.where(np.isnan(x), x.dtype.type(value), x)


@pytest.mark.parametrize("dtype", DTYPES)
def test_built_in_transforms(dtype, device):
    values = awkward(dtype)
    for number, (arguments, reference) in enumerate(built_ins(dtype)):
        view = VIEWS[number % 4]
        x = placed(values, device, view)
        expected = reference(view(values))
        assert_identical(hr.transform(x, *arguments), expected)
        assert hr.for_each(x, *arguments) is None
        assert_identical(hr.copy(x), expected)


@pytest.mark.parametrize(
    ("arguments", "options", "error", "words"),
    [
        (("plus", 1), {}, ValueError, '"add"'),
        (("add",), {}, TypeError, "real number"),
        (("add", 0.5), {}, TypeError, "must be an integer"),
        (("add", 256), {}, ValueError, "at most 255"),
        (("square", 2), {}, TypeError, "takes no value"),
        ((abs, 2), {}, TypeError, "only a built-in"),
        (("sqrt",), {}, ValueError, "float"),
        (("square",), {"dtype": "f4"}, ValueError, "float32"),
        ((abs,), {"dtype": "f4", "out": np.zeros(3)}, ValueError, "out is float64"),
    ],
)
def test_transform_refuses(arguments, options, error, words):
    with pytest.raises(error, match=words):
        hr.transform(np.arange(3, dtype="u1"), *arguments, **options)


@pytest.mark.parametrize("dtype", DTYPES)
def test_cumsum(dtype, device):
    for x, values in cases(dtype, device):
        got = hr.copy(hr.cumsum(x), device="cpu")
        if dtype not in FLOATS:
            assert_identical(got, np.cumsum(values))
        elif np.isfinite(values).all():
            expected = np.cumsum(values, dtype="f8").astype(dtype)
            np.testing.assert_allclose(got, expected, rtol=np.finfo(dtype).eps, atol=1e-8)
            assert (got.dtype, got.shape) == (expected.dtype, expected.shape)


def test_cumsum_options(device):
    x = placed(np.array([[1, np.nan], [2, 4]], "f4"), device)
    assert_identical(hr.cumsum(x), np.array([1, np.nan, np.nan, np.nan], "f4"))
    assert_identical(
        hr.cumsum(x, skip_nan=True, exclusive=True, dtype="f8"), np.array([0.0, 1, 1, 3])
    )
    x = hr.copy(np.array([100, 100, 100], "u1"), device=device)
    assert hr.cumsum(x, out=x) is x
    assert_identical(x, np.array([100, 200, 44], "u1"))


def stable_order(keys, descending):
    if not descending:
        return np.argsort(keys, kind="stable")
    return keys.size - 1 - np.argsort(keys[::-1], kind="stable")[::-1]


@pytest.mark.parametrize("dtype", DTYPES)
def test_sort(dtype, device):
    for number, (x, values) in enumerate(cases(dtype, device)):
        keys = values.ravel()
        descending = number % 3 == 2
        assert_same_bits(hr.sort(x, descending=descending), keys[stable_order(keys, descending)])


@pytest.mark.parametrize("descending", [False, True])
@pytest.mark.parametrize(("key_type", "value_type"), [("f4", "i8"), ("u1", "f4"), ("i8", "i2")])
def test_sort_pairs_in_segments(key_type, value_type, descending, device):
    keys, values = awkward(key_type, 9000), ordinary(value_type, 9000, seed=5)
    offsets = [0, 0, 1, 30, 30, 700, 9000]
    order = np.concatenate([a + stable_order(keys[a:b], descending) for a, b in pairwise(offsets)])
    x, moved = hr.copy(keys, device=device), hr.copy(values, device=device)
    for given, out in [(offsets, None), (placed(np.array(offsets, "u4"), device), (x, moved))]:
        result = hr.sort(x, values=moved, offsets=given, descending=descending, out=out)
        assert_same_bits(result[0], keys[order])
        assert_same_bits(result[1], values[order])
    assert result[0] is x
    assert result[1] is moved


def test_sort_refuses(device):
    x = placed(np.arange(4), device)
    for offsets in ([0, 3], [1, 4], [0, 3, 2, 4], [0.0, 4.0], []):
        with pytest.raises(ValueError, match="offsets"):
            hr.sort(x, offsets=offsets)
    with pytest.raises(ValueError, match="values"):
        hr.sort(x, values=placed(np.arange(3), device))
    with pytest.raises(TypeError, match="two arrays"):
        hr.sort(x, values=x, out=x)


def test_empty_results(device):
    x = placed(np.empty((2, 0), "f4"), device)
    assert hr.sort(x).shape == hr.cumsum(x).shape == (0,)
    assert hr.copy(x).shape == hr.transform(x, "sqrt").shape == (2, 0)


def test_sort_takes_strided_offsets():
    got = hr.sort(np.arange(12)[::-1], offsets=np.arange(13)[::4])
    assert_identical(got, np.arange(12).reshape(3, 4)[::-1].ravel())
