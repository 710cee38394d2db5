"""Histograms, quantiles and distinct values against NumPy."""

import copy
import itertools
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import headrace as hr
from arrays import DTYPES, FLOATS, INTEGERS, assert_identical, awkward, cases, ordinary, placed

METHODS = ["linear", "midpoint", "lower", "higher", "nearest"]


def assert_histogram(x, values, *arguments):
    """The same result as NumPy's, or the same error."""
    try:
        with np.errstate(all="ignore"):
            expected = np.histogram(values, *arguments)
    except ValueError:
        with pytest.raises(ValueError, match=r"range|bins"):
            hr.histogram(x, *arguments)
        return
    for got, wanted in zip(hr.histogram(x, *arguments), expected, strict=True):
        assert_identical(got, wanted)


@pytest.mark.parametrize("dtype", DTYPES)
def test_histogram(dtype, device):
    for x, values in cases(dtype, device):
        assert_histogram(x, values)
        assert_histogram(x, values, 37, (-10.3, 77))
        assert_histogram(x, values, [-np.inf, -3, 0, 0, 0.1, 50])


@pytest.mark.parametrize("dtype", DTYPES)
def test_histogram_of_values_on_and_beside_the_edges(dtype, device):
    for bins, span in [
        (10, (0, 1)),
        (49, (0.1, 100)),
        (7, (np.float32(0.3), np.float64(70))),
        (3, (5, 5)),
    ]:
        edges = np.histogram_bin_edges(np.empty(0, dtype), bins, span).astype(dtype)
        if dtype in FLOATS:
            edges = np.concatenate([edges, np.nextafter(edges, -200), np.nextafter(edges, 200)])
        x = placed(edges, device)
        assert_histogram(x, edges, bins, span)
        assert_histogram(x, edges, np.int8(bins))
        assert_histogram(x, edges, np.sort(edges))
        assert_histogram(x, edges, np.arange(9, dtype="f2")[::2])


@pytest.mark.parametrize("dtype", ["i8", "u8"])
def test_histogram_of_integers_that_floats_cannot_tell_apart(dtype, device):
    start = 1_700_000_000_000_000_001
    values = (start + np.arange(-300, 40_300, 7)).astype(dtype)
    x = placed(values, device)
    assert_histogram(x, values, 5)
    assert_histogram(x, values, 5, (start, start + 40_000))
    assert_histogram(x, values, 5, (float(start), start + 40_000.0))
    assert_histogram(x, values, values[::1000])


def test_histogram_of_little(device):
    for values in [np.empty(0, "f4"), np.array([7], "u1"), np.array([1, np.inf])]:
        for arguments in [(), (0,), (3, (2, 1)), (3, (0, np.inf)), ([1],), ([3, 2],), ([[1, 2]],)]:
            assert_histogram(placed(values, device), values, *arguments)
    for bins in ["auto", 2.5]:
        with pytest.raises(TypeError, match="integer"):
            hr.histogram(np.arange(3), bins)


def test_histogram_with_its_arrays_on_the_device(device):
    values = ordinary("f4")
    expected, edges = np.histogram(values, 9)
    out = hr.copy(np.ones(9, "i8"), device=device)
    counts, _ = hr.histogram(placed(values, device), placed(edges, device), out=out)
    assert counts is out
    assert_identical(counts, expected)
    with pytest.raises(ValueError, match="counts"):
        hr.histogram(placed(values, device), 8, out=out)


@pytest.mark.parametrize("dtype", DTYPES)
def test_quantiles(dtype, device):
    q = [0.5, 0, 1, 0.013, 0.75]
    for number, (x, values) in enumerate(cases(dtype, device)):
        method = METHODS[2 + number % 3]
        assert_identical(hr.quantile(x, q, method=method), np.quantile(values, q, method=method))
        skipping = hr.quantile(x, q, method=method, skip_nan=True)
        assert_identical(skipping, np.nanquantile(values, q, method=method))
        if np.abs(values.astype("f8")).max() < 200:
            method = METHODS[number // 2 % 2]
            expected = np.quantile(values.astype("f8"), q, method=method)
            assert_identical(hr.quantile(x, q, method=method), expected)
            assert_identical(hr.median(x), np.median(values))


@pytest.mark.skipif(np.lib.NumpyVersion(np.__version__) < "2.4.0", reason="these types are 2.4's")
@pytest.mark.parametrize("dtype", ["i1", "u4", "f4", "f8"])
@pytest.mark.parametrize("method", METHODS)
def test_quantiles_have_numpys_types_and_shapes(dtype, method):
    x = np.arange(0, 36, 4, dtype=dtype)
    for q in [0.3125, 1, [0, 1], [[0.25], [0.5]], np.float32(0.5), np.float64(0.25), np.array(0.5)]:
        assert_identical(hr.quantile(x, q, method=method), np.quantile(x, q, method=method))
    assert_identical(hr.median(x[1:], method=method), np.quantile(x[1:], 0.5, method=method))
    assert hr.quantile(x, [], method=method).shape == (0,)


@pytest.mark.parametrize("dtype", FLOATS)
def test_the_median_rounds_as_numpys(dtype):
    rng = np.random.default_rng(1)
    for length in [1, 2, 3, 4, 10, 11] * 30:
        x = rng.normal(size=length).astype(dtype)
        assert_identical(hr.median(x), np.median(x))
    largest = np.finfo(dtype).max
    assert hr.median(np.full(2, largest)) == largest
    assert hr.median(np.array([1, np.inf, np.inf], dtype)) == np.inf
    assert np.isnan(hr.median(np.array([1, np.nan, 2], dtype)))
    assert hr.median(np.array([1, np.nan, 2], dtype), skip_nan=True) == 1.5
    assert np.isnan(hr.median(np.empty(0, dtype)))


@pytest.mark.parametrize("dtype", INTEGERS)
def test_quantiles_leave_out_the_blank_value(dtype, device):
    blank = np.iinfo(dtype).max
    x = placed(np.array([blank, 0, blank, 0, 3, 8, blank], dtype), device)
    assert_identical(hr.median(x, blank=blank), np.float64(1.5))
    assert hr.quantile(x, 0, blank=blank) == 0
    nothing = placed(np.full(4, blank, dtype), device)
    assert np.isnan(hr.median(nothing, blank=blank))
    with pytest.raises(ValueError, match="no element"):
        hr.median(nothing, blank=blank, method="lower")


def test_quantiles_into_out(device):
    out = hr.copy(np.zeros(2), device=device)
    assert (
        hr.quantile(placed(np.arange(5), device), placed(np.array([0.5, 1]), device), out=out)
        is out
    )
    assert_identical(out, np.array([2.0, 4.0]))


@pytest.mark.parametrize(
    ("q", "options", "error"),
    [
        (1.5, {}, ValueError),
        ([0.5, np.nan], {}, ValueError),
        ("0.5", {}, TypeError),
        (0.5, {"method": "hazen"}, ValueError),
        (0.5, {"blank": 0}, ValueError),
    ],
)
def test_quantile_refuses(q, options, error):
    with pytest.raises(error):
        hr.quantile(np.arange(3.0), q, **options)


@pytest.mark.parametrize("dtype", DTYPES)
def test_count_distinct(dtype, device):
    for x, values in cases(dtype, device):
        assert_identical(hr.count_distinct(x), np.intp(np.unique(values).size))
    assert hr.count_distinct(placed(np.empty(0, dtype), device)) == 0


def test_a_sketch_estimates_and_never_changes(device):
    sketch = hr.HyperLogLog(4)
    assert_identical(sketch.estimate(), np.float64(0))
    sketch.add(placed(np.arange(-50, 50), device)).add(placed(np.arange(100.0) / 4, device))
    assert sketch.registers.tolist() == [3, 3, 9, 4, 5, 5, 4, 6, 4, 4, 4, 5, 5, 2, 4, 2]
    sketch = hr.HyperLogLog().add(placed(np.arange(100_000) % 60_000, device))
    assert sketch.precision == 14
    assert sketch.estimate() == pytest.approx(60_000, rel=0.03)


def test_a_sketch_sees_values_whatever_their_type_order_and_device(device):
    integers, floats = awkward("i1"), awkward("f4")
    whole = (
        hr.HyperLogLog(9).add(np.unique(integers).astype("i8")).add(np.unique(floats).astype(">f8"))
    )
    mixed = hr.HyperLogLog(9).add(placed(integers, device)).add(floats)
    merged = hr.HyperLogLog(9).add(integers).merge(hr.HyperLogLog(9).add(placed(floats, device)))
    for sketch in [mixed, merged, merged.merge(merged), pickle.loads(pickle.dumps(mixed))]:
        assert_identical(sketch.registers, whole.registers)
        assert sketch.estimate() == whole.estimate()


def test_sketches_share_no_memory():
    first = hr.HyperLogLog(6).add([1])
    before = first.registers
    for other in [
        copy.copy(first),
        hr.HyperLogLog(6).merge(first),
        hr.HyperLogLog.from_registers(before),
    ]:
        assert other.add(np.arange(1000)).estimate() > 500
    first.registers[:] = 9
    assert_identical(first.registers, before)
    assert np.count_nonzero(before) == 1


def test_threads_may_add_to_one_sketch():
    values = np.arange(400_000).reshape(8, -1)
    sketch = hr.HyperLogLog(16)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(sketch.add, values))
    assert_identical(sketch.registers, hr.HyperLogLog(16).add(values).registers)


def test_sketches_refuse():
    for precision in (3, 19):
        with pytest.raises(ValueError, match="precision"):
            hr.HyperLogLog(precision)
    for registers in (b"", bytes(8), bytes(48), np.zeros(16, "i4")):
        with pytest.raises(ValueError, match="precision"):
            hr.HyperLogLog.from_registers(registers)
    with pytest.raises(ValueError, match="cannot be merged"):
        hr.HyperLogLog(5).merge(hr.HyperLogLog(6))
    with pytest.raises(TypeError, match="must be a HyperLogLog"):
        hr.HyperLogLog(5).merge(np.zeros(32, "u1"))


@pytest.mark.parametrize("dtype", ["f4", "f8", "i4", "i8"])
def test_a_range_may_mix_kinds_of_number(dtype):
    scale = 0.1 if dtype[0] == "f" else 2**24 + 1
    values = (np.arange(12) * scale).astype(dtype)
    kinds = [float, np.float32, np.float64]
    for low, high in itertools.permutations(kinds, 2):
        for first, last in [(0, 9), (5, 6), (1, 7), (3, 11)]:
            span = low(first * scale), high(last * scale)
            try:
                expected = np.histogram(values, 3, span)[0]
            except ValueError:  # NumPy's own index has gone below its first edge
                continue
            assert_identical(hr.histogram(values, 3, span)[0], expected)


def test_impossible_registers_are_refused():
    assert hr.HyperLogLog.from_registers(bytes([61] * 16)).precision == 4
    with pytest.raises(ValueError, match="at most 61"):
        hr.HyperLogLog.from_registers(bytes([62] * 16))
