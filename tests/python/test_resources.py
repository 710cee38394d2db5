"""A file that shrinks, a full disk, a full GPU, and what 10,000 reads leave behind."""

import ctypes
import gc
import itertools
import os
import resource
import sys
import threading
import time
from pathlib import Path

import numpy as np
import pytest

import headrace as hr
from hdf5_files import contents
from readers import all_readers, split_tile_reader

STANDIN_ALLOCATION = 1


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    return all_readers(tmp_path_factory.mktemp("small"), 16, 40)


def test_a_file_that_shrinks_during_a_read_is_an_error(tmp_path):
    """It is cut at random moments until one falls inside the read. None may give wrong values."""
    random = np.random.default_rng(0)
    path = tmp_path / "shrinking"
    readers = all_readers(tmp_path, 400, 500) | {"split tile": split_tile_reader(tmp_path)}
    for name, reader in readers.items():
        whole = reader.path.read_bytes()
        start = time.perf_counter()
        reader.check(threads=2)
        seconds = time.perf_counter() - start
        for attempt in itertools.count():
            assert attempt < 2000, f"{name}: no cut was noticed"
            path.write_bytes(whole)
            delay = seconds * random.random() ** 3
            kept = random.integers(3000, len(whole) // 2)  # a first header alone is a whole file
            cut = threading.Timer(delay, os.truncate, [path, kept])
            cut.start()
            try:
                reader.check(path, threads=2)
            except hr.FormatError as error:
                if "it has shrunk since it was opened" in str(error):
                    break
            finally:
                cut.join()


def test_every_command_reports_a_full_disk(cli, small, tmp_path):
    image, cells = small["RICE_1"].path, small["h5ad"].path
    ranksum = ["ranksum", cells, "--groupby=group"]
    printing = [["info", image], ["stats", image], ["diff", image, image], ranksum, ["devices"]]
    printing += [["bench", image, "--iterations=1", "--device=cpu"]]
    with open("/dev/full", "w") as full:
        for arguments in [*printing, *([*each, "--json"] for each in printing), ["--help"]]:
            assert "No space left" in cli(*arguments, stdout=full, status=2).stderr, arguments

    def fill_the_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (50, 50))

    for name, arguments in [
        ("one.npy", ["read", image]),
        ("batch.npy", ["read", image, image]),
        ("dataset.npy", ["read", small["HDF5 gzip"].path]),
        ("image.png", ["preview", image]),
        ("markers.csv", ranksum),
    ]:
        said = cli(*arguments, "-o", tmp_path / name, preexec_fn=fill_the_disk, status=2).stderr
        assert "File too large" in said
    assert not list(tmp_path.iterdir())


def test_more_than_the_gpu_holds_is_a_memory_error(small, gpu):
    source = contents(lambda file: file.create_dataset("x", (2**40,), "u1", chunks=(2**20,)))
    with pytest.raises(MemoryError):
        hr.read_hdf5(source, device=gpu)
    small["HDF5 gzip"].check(device=gpu)


def test_a_gpu_may_be_full_at_any_allocation(small, gpu):
    if "stand-in" not in hr.devices()[1].name:
        pytest.skip("only the stand-in driver can be told to fail")
    fail = ctypes.CDLL("libcuda.so.1").standin_fail
    fail.argtypes = ctypes.c_int, ctypes.c_uint64
    for name, reader in small.items():
        for nth in itertools.count(1):
            hr.trim()
            fail(STANDIN_ALLOCATION, nth)
            try:
                reader.check(device=gpu)
                break
            except MemoryError:
                pass
            finally:
                fail(STANDIN_ALLOCATION, 0)
        assert nth > 1 or name == "header"


class HeapFacts(ctypes.Structure):
    """glibc's struct mallinfo2."""

    _fields_ = (
        ("_", ctypes.c_size_t * 4),
        ("mapped", ctypes.c_size_t),
        ("__", ctypes.c_size_t * 2),
        ("used", ctypes.c_size_t),
        ("___", ctypes.c_size_t * 2),
    )


def test_ten_thousand_reads_leave_nothing_behind(small, tmp_path):
    mallinfo2 = getattr(ctypes.CDLL(None), "mallinfo2", None)
    if mallinfo2 is None:
        pytest.skip("the C library cannot say how much of its heap is in use")
    mallinfo2.restype = HeapFacts

    def holdings():
        gc.collect()
        # Its cache of attributes keeps some thousands of names alive.
        (getattr(sys, "_clear_internal_caches", None) or sys._clear_type_cache)()
        heap = mallinfo2()
        counts = [len(os.listdir(f"/proc/self/{kind}")) for kind in ("fd", "task")]
        resident = int(Path("/proc/self/statm").read_text().split()[1]) * resource.getpagesize()
        return np.array([resident, heap.mapped + heap.used, sys.getallocatedblocks(), *counts])

    reads = []
    for name, reader in small.items():
        whole = reader.path.read_bytes()
        end = len(whole.rstrip(b"\0")) - 40
        (cut := tmp_path / f"cut {name}").write_bytes(whole[:end])
        reads += [(reader, reader.path, ()), (reader, cut, hr.FormatError)]
        if name in ("GZIP_2", "HDF5 gzip", "gzipped", "verify"):
            damaged = whole[:end] + bytes([whole[end] ^ 1]) + whole[end + 1 :]
            (flipped := tmp_path / f"flipped {name}").write_bytes(damaged)
            reads += [(reader, flipped, hr.FormatError), (reader, tmp_path / "absent", OSError)]

    def run(count):
        for reader, path, error in itertools.islice(itertools.cycle(reads), count):
            try:
                reader.check(path)
                assert not error, path
            except error:
                pass

    run(20 * len(reads))  # fills the caches of libhdf5, NumPy and malloc
    # Each kind of read runs over 200 times in a series, so a leak of one Python object in one shows
    # in every series. A thread that gets its first turn late fills its own caches in only one.
    for _ in range(3):
        before = holdings()
        run(10_000)
        grown = holdings() - before
        if is_flat := (grown <= [2**23, 32 * 1024, 150, 0, 0]).all():
            break
    assert is_flat, grown
