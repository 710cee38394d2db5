"""The caller's own code: Python callables on the CPU, and C source on a GPU."""

import gc
import threading
import weakref

import numpy as np
import pytest

import headrace as hr
from arrays import assert_identical, cases, ordinary, placed

LONG = 1_000_003

WITH_A_CALLABLE = {
    "find": lambda x, f, **options: hr.find(x, lambda a: f(a) < 0, **options),
    "compare": lambda x, f, **options: hr.lexicographical_compare(
        x, x, op=lambda a, b: f(a) < b, **options
    ),
    "reduce": lambda x, f, **options: hr.reduce(x, lambda a, b: f(a) | b, 0, **options),
    "transform": lambda x, f, **options: hr.transform(x, f, **options),
    "for_each": lambda x, f, **options: hr.for_each(x, f, **options),
}


@pytest.fixture(params=WITH_A_CALLABLE)
def run(request):
    return WITH_A_CALLABLE[request.param]


@pytest.mark.parametrize("dtype", ["i1", "u2", "i4", "u8"])
def test_callables(dtype):
    for x, values in cases(dtype, "cpu"):
        hits = np.flatnonzero(values % 50 == 7)
        assert hr.find(x, lambda block: block % 50 == 7) == (hits[0] if hits.size else None)
        assert_identical(
            hr.reduce(x, np.bitwise_xor, 5), np.bitwise_xor.reduce(values, None, initial=5)
        )
        assert_identical(
            hr.transform(x, lambda block: block / 4, dtype="f8"), np.asarray(values / 4)
        )
    x = ordinary(dtype)
    expected = x.copy()
    expected[:, ::2] //= 3
    hr.for_each(x[:, ::2], lambda block: np.floor_divide(block, 3, out=block))
    assert_identical(x, expected)


def test_a_comparator():
    a, b = [3, -4, 1], [-3, 4, -2]
    assert not hr.lexicographical_compare(a, b)
    assert hr.lexicographical_compare(a, b, op=lambda x, y: abs(x) < abs(y))


@pytest.mark.parametrize("threads", [None, 4])
def test_exceptions_reach_the_caller(run, threads):
    class ComplaintError(Exception):
        pass

    def complain(block):
        if block.max() > LONG // 2:
            raise ComplaintError
        return block

    with pytest.raises(ComplaintError) as caught:
        run(np.arange(LONG), complain, threads=threads)
    assert caught.traceback[-1].name == "complain"
    assert hr.sum(np.arange(4)) == 6


def test_blocks_may_be_kept():
    x = np.arange(LONG)[::2]
    kept = []
    hr.for_each(x, lambda block: kept.append(block) or -block, threads=3)
    del x
    gc.collect()
    assert_identical(np.sort(np.concatenate(kept)), np.arange(0, LONG, 2))


def test_a_callable_stays_on_this_thread_unless_asked_and_is_let_go(run):
    seen = set()

    def note_thread(block):
        seen.add(threading.get_ident())
        return block

    run(np.arange(LONG), note_thread)
    assert seen == {threading.get_ident()}
    reference = weakref.ref(note_thread)
    del note_thread
    assert reference() is None


def test_a_callable_may_call_the_library():
    ones = np.ones(LONG // 4, "i8")
    result = hr.transform(np.arange(LONG), lambda block: block + hr.sum(ones), threads=2)
    assert_identical(result, np.arange(LONG) + ones.size)


@pytest.mark.parametrize(
    ("function", "error", "words"),
    [
        (lambda block: None, ValueError, "not None"),
        (lambda block: block[1:], ValueError, "shape"),
        (lambda block: block / 2, TypeError, "cast"),
    ],
)
def test_wrong_results_are_refused(function, error, words):
    with pytest.raises(error, match=words):
        hr.transform(np.arange(9), function)


def test_each_device_takes_its_own_kind_of_code(gpu):
    source = hr.CudaSource("bool f(T x) { return x; }")
    with pytest.raises(TypeError, match="pass a callable"):
        hr.find(np.arange(3), source)
    x = placed(np.arange(3), gpu)
    with pytest.raises(TypeError, match="pass a CudaSource"):
        hr.find(x, np.isnan)
    with pytest.raises(ValueError, match="data is on cpu"):
        hr.find(x, hr.CudaSource(source.code, data=np.arange(3)))
    with pytest.raises(TypeError, match="must be a str"):
        hr.CudaSource(b"")


@pytest.fixture
def nvrtc(gpu):
    try:
        hr.find(placed(np.arange(3), gpu), hr.CudaSource("not C"))
    except hr.UnsupportedError as missing:
        pytest.skip(str(missing))
    except hr.CompileError:
        return
    pytest.fail("it compiled")


def test_the_compilers_message_comes_back(gpu, nvrtc):
    with pytest.raises(hr.CompileError, match="undeclared_name"):
        hr.find(placed(np.arange(3), gpu), hr.CudaSource("bool f(T x) { return undeclared_name; }"))


def test_sources(gpu, nvrtc):
    values = ordinary("i2")
    x = placed(values, gpu, np.transpose)
    assert hr.find(x, hr.CudaSource("bool f(T x) { return x % 50 == 7; }")) == np.argmax(
        np.fmod(values.T, 50) == 7
    )
    xor = hr.CudaSource("T f(T a, T b) { return a ^ b; }")
    assert_identical(hr.reduce(x, xor, 5), np.bitwise_xor.reduce(values, None, initial=5))
    by_size = hr.CudaSource("bool f(T a, T b) { return a * a < b * b; }")
    assert hr.lexicographical_compare(
        placed(np.array([3, 1]), gpu), placed(np.array([-3, -2]), gpu), op=by_size
    )
    table = np.sqrt(np.arange(200, dtype="f4"))
    look_up = hr.CudaSource(
        "R f(T x, void *table) { return ((float *)table)[x + 100]; }",
        data=hr.copy(table, device=gpu),
    )
    assert_identical(hr.transform(x, look_up, dtype="f4"), table[values.T + 100])
    hr.for_each(x, hr.CudaSource("T f(T x) { return x * 3; }"))
    assert_identical(x.base, values * 3)


def test_a_callables_result_is_never_narrowed_or_unmasked():
    x = np.uint8([100, 200])
    assert_identical(hr.transform(x, lambda block: block.astype("u4") + 1), np.uint8([101, 201]))
    with pytest.raises(OverflowError, match="400, which does not fit in uint8"):
        hr.transform(x, lambda block: block.astype("u4") * 2)
    with pytest.raises(TypeError, match="masked"):
        hr.transform(x, lambda block: np.ma.masked_less(block, 150))


def test_a_sources_data_must_be_dense(gpu):
    x = placed(np.uint8([0, 1]), "cuda")
    table = placed(np.arange(8, dtype="f4"), "cuda", lambda array: array[::2])
    with pytest.raises(ValueError, match="contiguous"):
        hr.for_each(x, hr.CudaSource("T f(T x, float *t) { return t[x]; }", data=table))
