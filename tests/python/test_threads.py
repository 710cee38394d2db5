"""Reading from many threads, which `make release-check` repeats under TSan, and after a fork."""

import faulthandler
import multiprocessing
import os
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

import headrace as hr
from readers import all_readers, split_tile_reader

pytestmark = pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    return all_readers(tmp_path_factory.mktemp("small"), 16, 40)


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    """Enough for a read to take several of the pool's threads."""
    folder = tmp_path_factory.mktemp("large")
    return all_readers(folder, 400, 500) | {"split tile": split_tile_reader(folder)}


def test_eight_threads_read_at_once(request, device):
    readers = list(request.getfixturevalue("large" if device == "cpu" else "small").values())
    with ThreadPoolExecutor(8) as pool:
        # First the same reader in all threads, and then a different one in each.
        turns = [reader for reader in readers for _ in range(8 if device == "cpu" else 2)] + readers
        for _ in pool.map(lambda reader: reader.check(device=device, threads=4), turns):
            pass


def assert_passes_in_a_forked_child(work):
    def run():
        faulthandler.dump_traceback_later(60, exit=True, file=2)
        work()

    child = multiprocessing.get_context("fork").Process(target=run)
    child.start()
    child.join()
    assert child.exitcode == 0


def test_a_child_reads_though_forked_while_threads_were_reading(small, large):
    stop = threading.Event()

    def keep_reading(kind):
        chosen = [reader for reader in large.values() if reader.path.suffix in kind]
        while not stop.is_set():
            for reader in chosen:
                reader.check(threads=2)

    def read_everything():
        for reader in [*small.values(), large["split tile"], large["RICE_1"]]:
            reader.check(threads=2)

    with ThreadPoolExecutor(3) as pool:
        busy = [pool.submit(keep_reading, kind) for kind in (".fits.gz", ".h5", ".h5ad")]
        try:
            for _ in range(5 * int(os.environ.get("HEADRACE_TEST_SCALE", "1"))):
                assert_passes_in_a_forked_child(read_everything)
        finally:
            stop.set()
    for each in busy:
        each.result()


def test_a_child_is_told_why_it_has_no_gpu(small, gpu):
    inherited = hr.read_fits(small["RICE_1"].path, device=gpu)

    def try_everything():
        why = "forked after it started; use the CPU here"
        for name, reader in small.items():
            if name != "header":
                with pytest.raises(hr.DeviceError, match=why):
                    reader.check(device=gpu)
            reader.check()
        with pytest.raises(hr.DeviceError, match=why):
            inherited.to_numpy()

    assert_passes_in_a_forked_child(try_everything)
    small["RICE_1"].check(device=gpu)


def test_threads_are_as_many_as_the_cpus_allowed(large):
    def read_on_one_cpu():
        os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
        before = os.listdir("/proc/self/task")
        for name in ("RICE_1", "split tile", "batch", "cutouts", "HDF5 gzip", "h5ad"):
            large[name].check()
        assert os.listdir("/proc/self/task") == before

    assert_passes_in_a_forked_child(read_on_one_cpu)
