"""Arrays to and from other libraries, by DLPack and the CUDA array interface."""

import ctypes
import gc
import subprocess
import sys
import threading
from types import SimpleNamespace

import numpy as np
import pytest
from astropy.io import fits

import headrace as hr
from fits_files import assert_same, noise

DLPACK_CPU = (1, 0)
CAPSULE_NAMES = {None: b"dltensor", (1, 0): b"dltensor_versioned"}
USED_NAME = b"used"


@pytest.fixture
def expected(mosaic):
    return fits.getdata(mosaic, 1).astype("=f4")


@pytest.fixture
def image(mosaic, gpu):
    return hr.read_fits(mosaic, 1, device=gpu)


def by_dlpack(array, **forced):
    return SimpleNamespace(
        __dlpack__=lambda **options: array.__dlpack__(**options | forced),
        __dlpack_device__=lambda: forced.get("dl_device") or array.__dlpack_device__(),
    )


def by_legacy_dlpack(array):
    return SimpleNamespace(
        __dlpack__=lambda stream: array.__dlpack__(stream=stream),
        __dlpack_device__=array.__dlpack_device__,
    )


def by_interface(array, **changes):
    interface = array.__cuda_array_interface__ | changes
    return SimpleNamespace(__cuda_array_interface__=interface, owner=array)


def address_of(array):
    return array.__cuda_array_interface__["data"][0]


def assert_summarises(result, values, axis=None):
    np.testing.assert_array_equal(result.min, values.min(axis))
    np.testing.assert_array_equal(result.max, values.max(axis))
    np.testing.assert_allclose(result.mean, values.mean(axis, "f8"), rtol=1e-12)


def consume(capsule, name):
    """Takes the tensor as a C library would, and returns it as 64-bit words."""
    api = ctypes.pythonapi
    api.PyCapsule_GetPointer.restype = ctypes.POINTER(ctypes.c_uint64)
    words = api.PyCapsule_GetPointer(ctypes.py_object(capsule), name)
    api.PyCapsule_SetName(ctypes.py_object(capsule), USED_NAME)
    return words


def test_a_device_array_describes_itself(image, expected):
    assert (image.shape, image.dtype, image.device) == (expected.shape, expected.dtype, "cuda:0")
    assert (image.ndim, image.size, image.nbytes) == (2, expected.size, expected.nbytes)
    assert repr(image) == "DeviceArray(shape=(20, 30), dtype=float32, device='cuda:0')"
    assert image.__dlpack_device__() == (2, 0)
    assert image.__cuda_array_interface__["typestr"] == "<f4"
    assert_same(image.to_numpy(), expected)
    with pytest.raises(TypeError, match="to_numpy"):
        np.asarray(image)


@pytest.mark.parametrize("protocol", [by_dlpack, by_legacy_dlpack, by_interface])
def test_gpu_arrays_are_read_and_written_in_place(protocol, image, expected, mosaic):
    assert_summarises(hr.stats(protocol(image), axis=1), expected, axis=1)
    hr.read_fits(mosaic, 2, out=protocol(image))
    assert_same(image.to_numpy(), fits.getdata(mosaic, 2))


@pytest.mark.parametrize("protocol", [by_dlpack, by_legacy_dlpack])
def test_host_arrays_come_by_dlpack_too(protocol, expected, mosaic):
    for dtype in ["i1", "u2", "i4", "u8", "f4", "f8"]:
        values = abs(noise((5, 8), dtype) // 2)[1:, ::-2]
        assert_summarises(hr.stats(protocol(values), axis=0), values, axis=0)
    with pytest.raises(TypeError, match="float32 or float64"):
        hr.stats(protocol(np.ones(3, "f2")))
    out = np.zeros_like(expected)
    hr.read_fits(mosaic, out=protocol(out))
    assert_same(out, expected)


def test_the_interface_is_followed_to_the_letter(image, expected):
    transposed = by_interface(image, shape=(30, 20), strides=(4, 120), stream=2)
    assert_summarises(hr.stats(transposed, axis=1), expected.T, axis=1)
    assert hr.stats(by_interface(image, shape=(0, 3), data=(0, False))).count == 0
    with pytest.raises(TypeError, match="masked"):
        hr.stats(by_interface(image, mask=image))
    with pytest.raises(TypeError, match=">f4"):
        hr.stats(by_interface(image, typestr=">f4"))
    with pytest.raises(ValueError, match="strides"):
        hr.stats(by_interface(image, strides=(118, 4)))
    with pytest.raises(ValueError, match=r"address|pointer"):
        hr.stats(by_interface(image, data=(expected.ctypes.data, False)))


def test_out_must_be_the_callers_own_writable_memory(image, mosaic):
    for out in [by_interface(image, data=(address_of(image), True)), by_dlpack(image, copy=True)]:
        with pytest.raises(ValueError, match="read-only"):
            hr.read_fits(mosaic, out=out)
    with pytest.raises(ValueError, match="out is on cuda:0, not on cpu"):
        hr.read_fits(mosaic, out=image, device="cpu")


def test_dlpack_copies_on_request(image, expected, mosaic):
    assert_same(np.from_dlpack(by_dlpack(image, dl_device=DLPACK_CPU)), expected)
    capsule = image.__dlpack__(copy=True, stream=-1)
    hr.read_fits(mosaic, 2, out=image)
    copy = SimpleNamespace(__dlpack__=lambda **_: capsule, __dlpack_device__=lambda: (2, 0))
    assert_summarises(hr.stats(copy), expected)
    with pytest.raises(BufferError, match="without a copy"):
        image.__dlpack__(dl_device=DLPACK_CPU, copy=False)
    with pytest.raises(BufferError, match="cannot go"):
        image.__dlpack__(dl_device=(2, 1))


@pytest.mark.parametrize("version", CAPSULE_NAMES)
def test_a_consumer_keeps_the_memory_until_it_calls_the_deleter(version, mosaic, gpu, expected):
    image = hr.read_fits(mosaic, 1, device=gpu)
    alias = SimpleNamespace(__cuda_array_interface__=image.__cuda_array_interface__)
    words = consume(image.__dlpack__(max_version=version), CAPSULE_NAMES[version])
    data, deleter = (words[4], words[2]) if version else (words[0], words[7])
    assert data == address_of(image)
    del image
    gc.collect()
    hr.trim()
    hr.read_fits(mosaic, 2, device=gpu)
    assert_summarises(hr.stats(alias), expected)
    # ctypes drops the GIL for this call.
    thread = threading.Thread(target=ctypes.CFUNCTYPE(None, ctypes.c_void_p)(deleter), args=[words])
    thread.start()
    thread.join()


def test_the_deleter_may_run_after_the_interpreter_has_ended(mosaic, gpu):
    code = """if True:
        import ctypes, sys, headrace as hr
        from test_exchange import consume
        words = consume(hr.read_fits(sys.argv[1], device="cuda").__dlpack__(), b"dltensor")
        ctypes.CDLL(None).__cxa_atexit(ctypes.c_void_p(words[7]), words, None)
        unconsumed = hr.read_fits(sys.argv[1], device="cuda").__dlpack__()
    """
    code = f"import sys; sys.path[:] = {sys.path!r}\n{code}"
    result = subprocess.run([sys.executable, "-c", code, mosaic], capture_output=True, timeout=120)
    assert (result.returncode, result.stderr) == (0, b"")


def cupy_adapter():
    cupy = pytest.importorskip("cupy", reason="CuPy is not installed")
    source = """extern "C" __global__ void spin(long long cycles) {
        for (long long start = clock64(); clock64() - start < cycles;) {}
    }"""
    return SimpleNamespace(
        module=cupy,
        device=cupy.cuda.Device(0),
        from_interface=cupy.asarray,
        to_gpu=cupy.asarray,
        to_host=cupy.asnumpy,
        new_stream=lambda: cupy.cuda.Stream(non_blocking=True),
        using=lambda stream: stream,
        spin=lambda cycles: cupy.RawKernel(source, "spin")((1,), (1,), (np.int64(cycles),)),
        synchronize=cupy.cuda.runtime.deviceSynchronize,
    )


def torch_adapter():
    torch = pytest.importorskip("torch", reason="PyTorch is not installed")
    if not torch.cuda.is_available():
        pytest.skip("this PyTorch cannot use the GPU")
    return SimpleNamespace(
        module=torch,
        device=torch.device("cuda:0"),
        from_interface=lambda array: torch.as_tensor(array, device="cuda"),
        to_gpu=lambda array: torch.from_numpy(array).cuda(),
        to_host=lambda tensor: tensor.cpu().numpy(),
        new_stream=torch.cuda.Stream,
        using=torch.cuda.stream,
        spin=torch.cuda._sleep,
        synchronize=torch.cuda.synchronize,
    )


@pytest.fixture(params=[cupy_adapter, torch_adapter], ids=["cupy", "torch"])
def peer(request, gpu):
    if "stand-in" in hr.devices()[1].name:
        pytest.skip("CuPy and PyTorch need a real GPU")
    return request.param()


def fill_late(peer, array, value):
    """Queues a fill behind a wait of about 0.1 s, so that work which ignores the stream overtakes
    it. The first round loads the kernels, which would wait for the device."""
    for cycles, filler in [(1, -1), (200_000_000, value)]:
        peer.synchronize()
        peer.spin(cycles)
        array[...] = filler


def test_peers_share_our_arrays_and_keep_them_alive(peer, mosaic, expected):
    for convert in [peer.module.from_dlpack, peer.from_interface]:
        image = hr.read_fits(mosaic, 1, device=peer.device)
        theirs = convert(image)
        assert address_of(theirs) == address_of(image)
        theirs += 1
        assert_same(image.to_numpy(), expected + 1)
        del image
        gc.collect()
        hr.trim()
        hr.read_fits(mosaic, 2, device=peer.device)
        with peer.using(peer.new_stream()):
            assert_same(peer.to_host(theirs), expected + 1)


@pytest.mark.parametrize("dtype", ["u1", "i2", "i8", "f4", "f8"])
def test_stats_of_peers_views(peer, dtype):
    values = abs(noise((4, 50, 61), dtype) // 2)
    theirs = peer.to_gpu(values)
    assert_summarises(hr.stats(theirs, axis=(1, 2)), values, axis=(1, 2))
    assert_summarises(hr.stats(theirs[1:, ::3, 5:]), values[1:, ::3, 5:])
    assert_summarises(hr.stats(by_interface(theirs[2].T), axis=0), values[2].T, axis=0)


@pytest.mark.parametrize("dtype", ["u1", "i8", "f4"])
def test_operations_on_peers_arrays(peer, dtype):
    values = (noise((50, 61), "u1") // 2).astype(dtype)
    theirs = peer.to_gpu(values)
    part, expected = theirs.T[3:, ::2], values.T[3:, ::2]
    assert (hr.sum(part), hr.argmax(part)) == (expected.sum(dtype="f8"), expected.argmax())
    assert (hr.median(part), hr.count_distinct(part)) == (
        np.median(expected),
        np.unique(expected).size,
    )
    assert hr.mismatch(part, peer.to_gpu(expected.copy())) is None
    counts = peer.to_gpu(np.ones(7, "i8"))
    hr.histogram(part, 7, out=counts)
    assert_same(peer.to_host(counts), np.histogram(expected, 7)[0])
    assert_same(peer.to_host(peer.module.from_dlpack(hr.sort(part))), np.sort(expected, None))
    hr.for_each(part, "add", 3)
    expected += 3
    assert_same(peer.to_host(theirs), values)


def test_operations_follow_a_peers_stream_and_are_complete(peer):
    side = peer.new_stream()
    x, sums = peer.to_gpu(np.zeros(5000, "i8")), peer.to_gpu(np.zeros(5000, "i8"))
    hr.cumsum(x, out=sums, stream=side)
    with peer.using(side):
        fill_late(peer, x, 7)
        hr.cumsum(x, out=sums, stream=side)
    assert_same(peer.to_host(sums), 7 * np.arange(1, 5001))


@pytest.mark.parametrize("ours", ["default", "same", "another"])
def test_calls_follow_the_work_on_a_peers_stream(peer, ours, mosaic, expected):
    side = peer.new_stream()
    stream = {"default": None, "same": side, "another": peer.new_stream()}[ours]
    stack = peer.to_gpu(np.zeros((3, 20, 30), "f4"))
    hr.stats(hr.read_fits(mosaic, out=stack[1], stream=stream), stream=stream)
    with peer.using(side):
        fill_late(peer, stack, 7)
        assert hr.stats(stack, stream=stream).min == 7
        fill_late(peer, stack, 8)
        hr.read_fits(mosaic, out=stack[1], stream=stream)
    peer.synchronize()
    assert_same(peer.to_host(stack), np.stack([0 * expected + 8, expected, 0 * expected + 8]))


def test_the_stream_in_the_interface_is_awaited(peer):
    side = peer.new_stream()
    theirs = peer.to_gpu(np.zeros(1000, "f4"))
    hr.stats(theirs)
    handle = getattr(side, "cuda_stream", None) or side.ptr
    described = by_interface(theirs, stream=handle)
    with peer.using(side):
        fill_late(peer, theirs, 7)
    assert hr.stats(described).min == 7


def test_dropping_an_array_does_not_pull_it_from_under_a_peer(peer, mosaic, expected):
    theirs = peer.module.from_dlpack(hr.read_fits(mosaic, 1, device="cuda"))
    result = theirs + theirs
    peer.synchronize()
    with peer.using(peer.new_stream()):
        fill_late(peer, result, 0)
        peer.module.add(theirs, theirs, out=result)
    del theirs
    hr.read_fits(mosaic, 2, device="cuda")
    peer.synchronize()
    assert_same(peer.to_host(result), expected + expected)
