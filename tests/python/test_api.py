"""The Python interface: its arguments, results and exceptions, and how it shares a process."""

import dataclasses
import errno
import gc
import gzip
import itertools
import mmap
import os
import pickle
import shutil
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from astropy.io import fits
from astropy.nddata import CCDData
from astropy.utils.masked import Masked

import headrace as hr
from fits_files import BLOCK, assert_same, noise, plain, read
from processes import alarm

DTYPES = ["i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f4", "f8"]


def run_python(code, *arguments, **options):
    command = [sys.executable, "-c", code, *map(str, arguments)]
    result = subprocess.run(command, capture_output=True, text=True, timeout=120, **options)
    assert (result.returncode, result.stderr) == (0, "")
    return result.stdout


def test_fits_info_agrees_with_astropy(mosaic):
    records = hr.fits_info(mosaic)
    assert [each.kind for each in records] == ["empty", "image", "image", "table", "image"]
    with (
        fits.open(mosaic, ignore_blank=True) as hdus,
        fits.open(mosaic, disable_image_compression=True) as stored,
    ):
        for index, (record, hdu) in enumerate(zip(records, hdus, strict=True)):
            assert (record.index, record.name, record.version) == (index, hdu.name, hdu.ver)
            assert record.cards == tuple(card.image for card in stored[index].header.cards)
            assert record.stored_bytes == stored[index].size
            assert record.problem is None
            if record.kind == "image":
                assert (record.shape, record.dtype) == (hdu.shape, hdu.data.dtype.newbyteorder("="))
            else:
                assert (record.shape, record.dtype) == ((), None)
    science, mask = records[1], records[4]
    assert (science.compression, science.tile_shape, science.tile_count) == ("GZIP_2", (1, 30), 20)
    assert (mask.compression, mask.tile_shape, mask.raw_dtype) == (None, None, np.int16)
    assert (mask.bzero, mask.blank, mask.raw_blank) == (32768, 65535, 32767)
    with pytest.raises(dataclasses.FrozenInstanceError):
        mask.name = "other"
    assert pickle.loads(pickle.dumps(records)) == records


@pytest.mark.parametrize(
    ("hdu", "index"), [(None, 1), (2, 2), (np.int8(4), 4), ("sci", 1), (("SCI", 2), 2), ("MASK", 4)]
)
def test_hdus_are_selected_by_index_name_or_version(mosaic, device, hdu, index):
    assert_same(read(mosaic, hdu, device=device), fits.getdata(mosaic, index, ignore_blank=True))


def test_every_kind_of_source_gives_the_same(mosaic, tmp_path, monkeypatch):
    contents = mosaic.read_bytes()
    not_utf8 = shutil.copy(mosaic, tmp_path / os.fsdecode(b"caf\xe9 1.fits"))
    monkeypatch.setenv("HOME", str(mosaic.parent))
    with mosaic.open("rb") as file, mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as mapped:
        buffers = [contents, bytearray(contents), memoryview(b"x" + contents)[1:], mapped]
        for source in [str(mosaic), not_utf8, f"~/{mosaic.name}", *buffers]:
            assert_same(hr.read_fits(source), fits.getdata(mosaic, 1))
            assert hr.fits_info(source) == hr.fits_info(mosaic)


def test_raw_and_report(mosaic, device):
    stored = fits.getdata(mosaic, "MASK", do_not_scale_image_data=True, ignore_blank=True)
    assert_same(read(mosaic, "MASK", raw=True, device=device), stored)
    _, report = hr.read_fits(mosaic, device=device, report=True)
    assert (report.cpu_tiles, report.cuda_tiles + report.hardware_tiles) == (
        (20, 0) if device == "cpu" else (0, 20)
    )
    heap_bytes = fits.getval(mosaic, "PCOUNT", 1, disable_image_compression=True)
    assert report.cpu_bytes + report.cuda_bytes + report.hardware_bytes == heap_bytes


def test_a_host_result_is_the_librarys_memory_and_outlives_its_name(mosaic):
    image = hr.read_fits(mosaic)
    assert type(image) is np.ndarray
    assert (image.flags.writeable, image.flags.owndata) == (True, False)
    row = image[3]
    row += 1
    del image
    gc.collect()
    hr.trim()
    hr.read_fits(mosaic, 2)
    assert_same(row, fits.getdata(mosaic, 1)[3] + 1)


def test_out_fills_one_frame_of_a_stack(mosaic):
    stack = np.zeros((3, 20, 30), "f4")
    frame = stack[1]
    assert hr.read_fits(mosaic, out=frame) is frame
    assert_same(stack[1], fits.getdata(mosaic, 1))
    assert not stack[::2].any()


@pytest.mark.parametrize(
    ("out", "error", "words"),
    [
        (np.zeros((20, 30), "f8"), ValueError, "float64"),
        (np.zeros((30, 20), "f4"), ValueError, r"\(30, 20\)"),
        (np.zeros((20, 30), ">f4"), ValueError, "byte order"),
        (np.zeros((20, 30), "f4", order="F"), ValueError, "C order"),
        (np.frombuffer(bytes(2400), "f4").reshape(20, 30), ValueError, "read-only"),
        (np.ma.zeros((20, 30), "f4"), TypeError, "masked"),
        ([0.0], TypeError, "must be an array"),
    ],
)
def test_an_unsuitable_out_is_left_alone(mosaic, out, error, words):
    with pytest.raises(error, match=words):
        hr.read_fits(mosaic, out=out)
    assert not np.any(out)


@pytest.mark.parametrize(
    ("options", "error", "words"),
    [
        ({"hdu": -1}, ValueError, "at least 0"),
        ({"hdu": 2**70}, ValueError, "at most"),
        ({"hdu": 1.0}, TypeError, "integer"),
        ({"hdu": True}, TypeError, "integer"),
        ({"hdu": ("SCI", 0)}, ValueError, "version"),
        ({"hdu": (1, 2)}, TypeError, "name, version"),
        ({"hdu": 9}, hr.NotFoundError, "mosaic.fits"),
        ({"hdu": "WEIGHT"}, hr.NotFoundError, "WEIGHT"),
        ({"device": "gpu"}, ValueError, "cuda:N"),
        ({"device": "cuda:-1"}, ValueError, "cuda:N"),
        ({"device": 0}, TypeError, "device"),
        ({"device": "cuda:999"}, hr.DeviceError, "CUDA|cuda"),
        ({"device": "cuda", "out": np.zeros((20, 30), "f4")}, ValueError, "out is on cpu"),
        ({"threads": 0}, ValueError, "threads"),
        ({"threads": 5000}, ValueError, "thread"),
        ({"memory_limit": -1}, ValueError, "memory_limit"),
        ({"memory_limit": 1}, hr.LimitError, "memory"),
        ({"stream": "default"}, TypeError, "stream"),
    ],
)
def test_wrong_arguments_are_named(mosaic, options, error, words):
    with pytest.raises(error, match=words):
        hr.read_fits(mosaic, **options)


@pytest.mark.parametrize("function", [hr.read_fits, hr.fits_info])
def test_bad_sources_raise_what_python_would(function, tmp_path):
    missing = tmp_path / "missing.fits"
    with pytest.raises(FileNotFoundError) as caught:
        function(missing)
    assert (caught.value.errno, caught.value.filename) == (errno.ENOENT, str(missing))
    with pytest.raises(IsADirectoryError):
        function(tmp_path)
    with pytest.raises(ValueError, match="null"):
        function("a\0b")
    with pytest.raises(TypeError, match="path"):
        function(3)
    with pytest.raises(hr.FormatError):
        function(b"")
    with pytest.raises(hr.FormatError, match="bytes are taken as the file's contents"):
        function(os.fsencode(missing))
    with pytest.raises(hr.FormatError, match="<bytes>") as caught:
        function(b"not a FITS file" * 1000)
    assert type(pickle.loads(pickle.dumps(caught.value))) is hr.FormatError


def test_a_full_host_is_a_memory_error_unless_the_header_lies(long_file, tmp_path):
    code = """if True:
        import resource, sys, headrace as hr
        used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_AS, (used + 2**26, resource.RLIM_INFINITY))
        try:
            hr.read_fits(sys.argv[1], threads=1)
        except MemoryError:
            print("refused")
        except hr.FormatError as error:
            print(error)
    """
    assert run_python(code, long_file) == "refused\n"
    short = tmp_path / "short.fits.gz"
    short.write_bytes(gzip.compress(plain(noise(2**20, "u1"), NAXIS1=2**29), 1))
    assert "HDU 0: the file is truncated" in run_python(code, short)


def assert_stats(result, values, axis=None):
    missing = np.isnan(values)
    np.testing.assert_array_equal(result.count, (~missing).sum(axis), strict=True)
    np.testing.assert_array_equal(result.nan_count, missing.sum(axis), strict=True)
    np.testing.assert_array_equal(result.min, np.nanmin(values, axis), strict=True)
    np.testing.assert_array_equal(result.max, np.nanmax(values, axis), strict=True)
    wide = values.astype(np.longdouble)
    slack = 1e-12 * np.nanmax(abs(wide))
    np.testing.assert_allclose(result.mean, np.nanmean(wide, axis), rtol=0, atol=float(slack))
    np.testing.assert_allclose(result.std, np.nanstd(wide, axis), rtol=1e-10)


@pytest.mark.parametrize("dtype", DTYPES)
def test_stats_of_every_type(dtype, device, tmp_path):
    values = noise((7, 45), dtype)
    fits.writeto(tmp_path / "image.fits", values)
    result = hr.stats(hr.read_fits(tmp_path / "image.fits", device=device))
    assert_stats(result, values)
    assert all(isinstance(value, np.generic) for value in dataclasses.astuple(result))


@pytest.mark.parametrize("axis", [None, 0, -1, (1, 2), (2, 0), [1], (0, 1, 2), ()])
def test_stats_reduce_the_axes_that_numpy_would(axis):
    values = noise((3, 4, 5), "f4")
    if axis != ():
        values[1, 2, 3] = np.nan
    assert_stats(hr.stats(values, axis), values, tuple(axis) if axis == [1] else axis)


def test_stats_take_any_layout():
    values = noise((6, 10), "f8")
    packed = np.zeros(values.shape, [("flag", "u1"), ("value", "f8")])
    packed["value"] = values
    broadcast = np.broadcast_to(values[0], (4, 10))
    for layout in [values.T, values[::-2, 1::3], broadcast, packed["value"], values[2, 3, ...]]:
        assert_stats(hr.stats(layout), np.array(layout))
    assert_stats(hr.stats(values.astype(">f8").T, 1), values.T, 1)
    assert_stats(hr.stats([1, 2, 4]), np.array([1, 2, 4]))


def test_stats_of_nothing():
    result = hr.stats(np.zeros((2, 0), "f4"), axis=1)
    assert result.count.tolist() == [0, 0]
    assert np.isnan([result.min, result.max, result.mean, result.std]).all()
    assert hr.stats(np.zeros((2, 0)), axis=0).mean.shape == (0,)


@pytest.mark.parametrize(("dtype", "blank"), [("i1", -128), ("i8", -(2**63)), ("u8", 2**64 - 1)])
def test_stats_skip_the_blank_value(dtype, blank):
    result = hr.stats(np.array([blank, 1, 3, blank, blank], dtype), blank=blank)
    assert dataclasses.astuple(result) == (2, 3, 1, 3, 2.0, 1.0)


@pytest.mark.parametrize(
    ("values", "options", "error", "words"),
    [
        (np.ma.array([1.0, 9.0], mask=[False, True]), {}, TypeError, "masked"),
        (Masked([1.0, 9.0], mask=[False, True]), {}, TypeError, "masked"),
        (CCDData(np.ones(2), unit="adu", mask=[False, True]), {}, TypeError, "masked"),
        (np.ones(2, "f2"), {}, TypeError, "float16"),
        (np.ones(2, bool), {}, TypeError, "bool"),
        (None, {}, TypeError, "object"),
        (np.ones(2), {"axis": 1}, ValueError, "axis"),
        (np.ones((2, 2)), {"axis": (0, -2)}, ValueError, "twice"),
        (np.ones(2), {"blank": 1}, ValueError, "integer arrays"),
        (np.ones(2, "u1"), {"blank": -1}, ValueError, "blank for uint8"),
    ],
)
def test_stats_refuse_what_they_would_misread(values, options, error, words):
    with pytest.raises(error, match=words):
        hr.stats(values, **options)


def test_devices_start_with_the_cpu():
    cpu, *gpus = hr.devices()
    assert (cpu.device, cpu.compute_capability) == ("cpu", None)
    assert 1 <= cpu.processors <= len(os.sched_getaffinity(0))
    assert [gpu.device for gpu in gpus] == [f"cuda:{index}" for index in range(len(gpus))]


def test_other_libraries_devices_and_streams_are_understood(mosaic, gpu):
    cupy_device = SimpleNamespace(id=0, compute_capability="90")
    assert hr.read_fits(mosaic, device=cupy_device).device == "cuda:0"
    streams = [0, 1, SimpleNamespace(ptr=0), SimpleNamespace(__cuda_stream__=lambda: (0, 0))]
    for stream in [*streams, SimpleNamespace(cuda_stream=0)]:
        assert_same(read(mosaic, device=gpu, stream=stream), fits.getdata(mosaic, 1))


def test_threads_share_a_context(mosaic, device):
    indices = [1, 2, 4] * 4
    with ThreadPoolExecutor(4) as pool:
        images = pool.map(lambda index: read(mosaic, index, device=device), indices)
    for index, image in zip(indices, images, strict=True):
        assert_same(image, fits.getdata(mosaic, index, ignore_blank=True))


def test_a_forked_child_reads_and_exits(tmp_path, mosaic):
    fits.CompImageHDU(noise((1500, 1500), "i2")).writeto(tmp_path / "for_two_threads.fits")
    code = """if True:
        import os, sys, warnings, headrace as hr
        warnings.simplefilter("ignore")
        inherited = hr.read_fits(sys.argv[1], threads=2)
        on_any_gpu = hr.read_fits(sys.argv[2], device=hr.devices()[-1].device)
        if os.fork() == 0:
            del on_any_gpu
            sys.exit(0 if (hr.read_fits(sys.argv[1], threads=2) == inherited).all() else 1)
        print(os.wait()[1])
    """
    assert run_python(code, tmp_path / "for_two_threads.fits", mosaic) == "0\n"


def test_ctrl_c_stops_a_read_while_other_threads_run(long_file, mosaic):
    (record,) = hr.fits_info(long_file)[1:]
    out = np.zeros(record.shape, record.dtype)

    def interrupt_once_started():
        while not out[0].any():
            pass
        os.kill(os.getpid(), signal.SIGINT)

    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    threading.Thread(target=interrupt_once_started, daemon=True).start()
    try:
        with pytest.raises(KeyboardInterrupt):
            hr.read_fits(long_file, out=out, threads=1)
    finally:
        signal.signal(signal.SIGINT, handler)
    assert not out[-1].any()
    assert_same(hr.read_fits(mosaic), fits.getdata(mosaic, 1))


@pytest.mark.parametrize("function", [hr.read_fits, hr.fits_info])
def test_a_signal_stops_a_long_way_through_gzip(function):
    """The file inflates to 32 GiB. Signals merge while they wait, so ten show as many checks."""
    head = plain(np.ones(1, "u1")) + plain(np.ones(1, "u1"), extension=True, NAXIS1=2**35)
    contents = gzip.compress(head) + gzip.compress(bytes(2**22)) * 2**13
    alarms = itertools.count(1)

    def stop_at_the_tenth(*_):
        if next(alarms) == 10:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt), alarm(0.03, stop_at_the_tenth, repeats=True):
        function(contents)


def test_out_may_touch_but_not_overlap_the_source():
    image = noise(BLOCK, "u1")
    memory = np.frombuffer(bytearray(bytes(BLOCK) + plain(image) + bytes(BLOCK)), "u1")
    source = memory[BLOCK:-BLOCK]
    for start in (1, 2 * BLOCK, 3 * BLOCK - 1):
        with pytest.raises(ValueError, match="out overlaps"):
            hr.read_fits(source, out=memory[start : start + BLOCK])
    for out in (memory[:BLOCK], memory[-BLOCK:]):
        assert_same(hr.read_fits(source, out=out), image)


def test_the_package_works_from_another_folder(mosaic, tmp_path):
    shutil.copytree(Path(hr.__file__).parent, tmp_path / "headrace")
    code = "import sys, headrace as hr; print(hr.__file__, hr.read_fits(sys.argv[1]).shape)"
    output = run_python(code, mosaic, env=os.environ | {"PYTHONPATH": str(tmp_path)})
    assert output == f"{tmp_path}/headrace/__init__.py (20, 30)\n"
    assert (tmp_path / "headrace" / "py.typed").exists()


def test_a_torch_cpu_may_have_an_index(mosaic):
    device = SimpleNamespace(type="cpu", index=0)
    assert isinstance(hr.read_fits(mosaic, device=device), np.ndarray)
