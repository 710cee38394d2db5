"""read_hdf5 equals h5py, however a dataset is stored."""

import subprocess
import sys
import zlib
from concurrent.futures import ThreadPoolExecutor

import h5py
import numpy as np
import pytest

import headrace as hr
from arrays import DTYPES, placed
from fits_files import assert_same, noise
from hdf5_files import (
    GZIP,
    LZF,
    check,
    compressible,
    contents,
    decoded_on,
    holding,
    opened,
    read,
    through,
)

SHUFFLE = {"shuffle": True}
FLETCHER = {"fletcher32": True}
PIPELINES = {
    "none": {},
    "shuffle": SHUFFLE,
    "fletcher": FLETCHER,
    "gzip": GZIP,
    "lzf": LZF,
    "shuffle gzip fletcher": SHUFFLE | GZIP | FLETCHER,
    "shuffle lzf fletcher": SHUFFLE | LZF | FLETCHER,
}
# The newer format has five kinds of chunk index, which the unlimited axes choose among.
FORMATS = {"old": {"libver": "earliest"}, "new": {"libver": ("v110", "v110")}}


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize("dtype", DTYPES)
def test_every_type_in_either_byte_order(device, dtype, order):
    values = compressible((9, 21), order + dtype)
    assert decoded_on(check(holding(values), device), device) == 1
    for options in ({}, SHUFFLE | LZF):
        assert decoded_on(check(holding(values, chunks=(5, 13), **options), device), device) == 4


@pytest.mark.parametrize("pipeline", PIPELINES)
@pytest.mark.parametrize(
    ("dtype", "shape", "chunks", "count"),
    [
        ("<f4", (1000,), (301,), 4),
        (">i2", (30, 50), (17, 50), 2),
        ("u1", (30, 50), (30, 21), 3),
        ("<f8", (3, 1, 9, 14), (2, 1, 9, 8), 4),
    ],
)
def test_filters_and_edge_chunks(device, pipeline, dtype, shape, chunks, count):
    source = holding(compressible(shape, dtype), chunks=chunks, **PIPELINES[pipeline])
    report = check(source, device)
    assert decoded_on(report, device) == count
    with opened(source) as file:
        assert (
            report.cpu_bytes + report.cuda_bytes + report.hardware_bytes
            == file["x"].id.get_storage_size()
        )


def test_lzf_with_every_kind_of_token(device):
    parts = [noise(8000, "u1")] * 2  # literals, then the longest matches from far back
    parts += [np.resize(noise(period, "u1", period), 300) for period in range(1, 40)]
    values = np.concatenate([*parts, compressible(3000, "u1")])
    source = holding(values, chunks=values.shape, **LZF)
    with opened(source) as file:
        assert file["x"].id.get_chunk_info(0).filter_mask == 0
    assert decoded_on(check(source, device), device) == 1


@pytest.mark.parametrize("byte", [0, 1, 255])
def test_fletcher_sums_that_wrap(device, byte):
    check(holding(np.full(2 * 65535 + 1, byte, "u1"), chunks=(2 * 65535,), **FLETCHER), device)


@pytest.mark.parametrize("shape", [(), (0,), (3, 0, 2), (1,), (1,) * 30 + (2, 3)])
def test_ranks_and_empty_shapes(device, shape):
    values = compressible(shape, ">f4")
    check(holding(values), device)
    if shape:
        chunks = (1,) * (len(shape) - 1) + (2,)
        check(holding(values, chunks=chunks, maxshape=(None,) * len(shape)), device)


@pytest.mark.parametrize("version", FORMATS)
@pytest.mark.parametrize("user_block", [0, 1024])
@pytest.mark.parametrize("maxshape", [None, (None, 11), (7, None), (None, None), (40, 40)])
def test_every_chunk_index(device, version, user_block, maxshape):
    file_options = FORMATS[version] | {"userblock_size": user_block}
    source = holding(
        noise((7, 11), "i4"), file_options, chunks=(3, 4), maxshape=maxshape, **SHUFFLE
    )
    assert decoded_on(check(source, device), device) == 9


@pytest.mark.parametrize("version", FORMATS)
def test_storage_that_needs_no_index(device, version):
    values = compressible((6, 8), "i2")
    early = through(chunks=(4, 4))
    early["dcpl"].set_alloc_time(h5py.h5d.ALLOC_TIME_EARLY)
    compact = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
    compact.set_layout(h5py.h5d.COMPACT)
    roomy = {"maxshape": (20, 20), **early}
    for options in ({}, {"chunks": (6, 8), **GZIP}, early, roomy, {"dcpl": compact}):
        check(holding(values, FORMATS[version] | {"userblock_size": 512}, **options), device)


def test_a_file_with_bytes_put_before_it(device):
    for options in ({}, {"chunks": (7,)}):
        check(bytes(2048) + holding(noise(20, "i4"), **options), device)


def test_a_paged_file(device):
    source = holding(noise(90, "i4"), {"fs_strategy": "page", **FORMATS["new"]}, chunks=(40,))
    assert decoded_on(check(source, device), device) == 3


@pytest.mark.parametrize("version", FORMATS)
@pytest.mark.parametrize(
    "fill", [{}, {"fillvalue": -2.5}, {"fillvalue": np.nan}, {"fillvalue": 7, "fill_time": "never"}]
)
def test_unwritten_values_are_the_fill_value(device, version, fill):
    def write(file):
        file.create_dataset("block", (5, 3), ">f8", **fill)
        file.create_dataset("none", (10, 9), ">f8", chunks=(4, 4), **LZF, **fill)
        file.create_dataset("some", (10, 9), ">f8", chunks=(4, 4), **fill)[4:8, :8] = 1

    source = contents(write, **FORMATS[version])
    check(source, device, "block")
    assert decoded_on(check(source, device, "none"), device) == 0
    assert decoded_on(check(source, device, "some"), device) == 2


def test_a_dataset_that_was_shrunk_and_grown(device):
    def write(file):
        x = file.create_dataset("x", data=noise((9, 9), "i2"), chunks=(4, 4), maxshape=(None, None))
        x.resize((5, 3))
        x.resize((6, 10))

    check(contents(write), device)


def test_filters_that_a_chunk_skipped(device):
    values = compressible((8, 40), ">i4")

    def write(file):
        x = file.create_dataset("x", data=values, chunks=(1, 40), **SHUFFLE, **GZIP, **FLETCHER)
        for row in range(4):
            stored = values[row].view("u1").reshape(-1, 4)
            stored = (stored if row & 1 else stored.T).tobytes()
            stored = stored if row & 2 else zlib.compress(stored)
            x.id.write_direct_chunk((row, 0), stored, filter_mask=4 | row)
        file.create_dataset("noise", data=noise(500, "u8"), chunks=(200,), **LZF)
        assert file["noise"].id.get_chunk_info(0).filter_mask == 1

    source = contents(write)
    assert_same(read(source, device=device), values)
    assert decoded_on(check(source, device, "noise"), device) == 3


@pytest.mark.parametrize(
    "options",
    [
        {"scaleoffset": 0, "chunks": (7, 30)},
        {"scaleoffset": 0, "chunks": (20, 30), **LZF},
        through("fletcher32", "shuffle", "deflate", chunks=(7, 30)),  # as netCDF has them
        through("deflate", "shuffle", chunks=(7, 30)),
        through("deflate", "deflate", chunks=(7, 30)),
    ],
)
def test_other_pipelines_go_through_libhdf5(device, options):
    values = compressible((20, 50), "u1").astype(">i4")
    assert check(holding(values, **options), device).cuda_tiles == 0


def test_libhdf5_reads_in_pieces(device):
    values = noise((3, 300, 700), "u1").astype("i8")
    check(holding(values, chunks=(2, 128, 128), scaleoffset=0), device, memory_limit=4 << 20)


def test_bools_enums_and_narrow_numbers(device):
    flags = noise((4, 5), "u1") > 99
    halves = np.arange(1 << 16, dtype="u2").view("f2")
    halves = halves[~np.isnan(halves)][::7]
    colours = h5py.enum_dtype({"RED": -300, "BLUE": 2}, basetype=">i2")

    def write(file):
        file["flags"], file["halves"] = flags, halves
        file.create_dataset("colours", data=[2, -300], dtype=colours)
        file.create_dataset(
            "odd", data=[2, -300], dtype=colours, **through("deflate", "shuffle", chunks=(2,))
        )
        file.create_dataset("unset", (3,), bool, chunks=(2,), fillvalue=True)
        narrow = h5py.h5t.STD_I16BE.copy()
        narrow.set_precision(12)
        h5py.h5d.create(file.id, b"narrow", narrow, h5py.h5s.create_simple((2,)))
        file["narrow"][...] = [-2048, 2047]

    source = contents(write)
    bools = bool if device == "cpu" else "u1"
    assert_same(read(source, "flags", device=device), flags.astype(bools))
    assert_same(read(source, "unset", device=device), np.ones(3, bools))
    assert_same(read(source, "halves", device=device), halves.astype("f4"))
    for name, values in {"colours": [2, -300], "odd": [2, -300], "narrow": [-2048, 2047]}.items():
        assert_same(read(source, name, device=device), np.array(values, "i2"))


def test_reading_into_an_array(device):
    values = compressible((6, 10), "f4")
    source = holding(values, chunks=(4, 4), **LZF)
    out = placed(np.zeros_like(values), device)
    assert hr.read_hdf5(source, "x", out=out) is out
    assert hr.mismatch(out, placed(values, device)) is None
    with pytest.raises(ValueError, match=r"/x: the dataset is float32 \(6, 10\), but out is"):
        hr.read_hdf5(source, "x", out=placed(np.zeros(60, "f4"), device))


def test_reading_into_bools():
    flags = np.array([True, False, True])
    assert_same(hr.read_hdf5(holding(flags), out=np.zeros(3, bool)), flags)
    with pytest.raises(ValueError, match="out is bool"):
        hr.read_hdf5(holding(noise(3, "u1")), out=np.zeros(3, bool))


@pytest.mark.parametrize("pipeline", PIPELINES)
@pytest.mark.parametrize("chunks", [(36_622,), (301, 63)])
def test_enough_chunks_to_fill_a_gpu(gpu, pipeline, chunks):
    if "stand-in" in hr.devices()[1].name:
        pytest.skip("too large for the stand-in driver")
    values = np.log1p(np.random.default_rng(0).poisson(3, 12_000_000), dtype="f4")
    values[:500_000] = noise(500_000, "f4")
    values = values.reshape((-1, 3000)[: len(chunks)])
    source = holding(values, chunks=chunks, **PIPELINES[pipeline])
    for limit in (None, 16 << 20):
        assert_same(read(source, device=gpu, memory_limit=limit), values)


def test_a_chunk_that_thread_blocks_share(device):
    values = np.random.default_rng(0).poisson(0.2, (390, 400)).astype("i4")
    pipeline = PIPELINES["shuffle gzip fletcher"]
    source = holding(values, chunks=(400, 400), maxshape=(None, 400), **pipeline)
    assert_same(read(source, device=device), values)


def test_many_chunks_in_several_windows():
    values = noise((150, 400), "i2")
    report = check(holding(values, chunks=(1, 3)), "cpu", memory_limit=4 << 20, threads=3)
    assert report.cpu_tiles == 150 * 134


@pytest.mark.parametrize("options", [{}, SHUFFLE | GZIP | FLETCHER])
def test_chunks_larger_than_the_memory_limit(device, options):
    values = compressible((700, 40), "<i8")
    source = holding(values, chunks=(600, 700), maxshape=(None, None), **options)
    check(source, device, memory_limit=4 << 20)


def test_a_chunk_that_must_be_decoded_whole(device):
    source = holding(compressible(600_000, "i8"), chunks=(600_000,), **LZF)
    assert check(source, device).cuda_tiles == 0
    with pytest.raises(hr.LimitError, match=r"a chunk needs \d+ MiB") as refusal:
        read(source, device=device, memory_limit=4 << 20)
    check(source, device, memory_limit=int(str(refusal.value).split()[-2]) + 1 << 20)


def test_ways_to_name_a_dataset(tmp_path):
    def write(file):
        file["größe/x"], file["label"] = np.arange(3), "text"
        file["alias"] = h5py.SoftLink("/größe")
        file["größe/loop"] = file["größe"]

    path = tmp_path / "no suffix"
    path.write_bytes(contents(write))
    for name in ("größe/x", "/größe/x", "alias/loop/x", None):
        assert_same(hr.read_hdf5(path, name), np.arange(3))


def test_a_file_that_h5py_has_open(tmp_path):
    with h5py.File(tmp_path / "open.h5", "w") as file:
        file.create_dataset("x", data=np.arange(99), **GZIP)
        file.flush()
        assert_same(read(tmp_path / "open.h5"), np.arange(99))


def test_threads_read_at_once_and_beside_h5py(device):
    sources = [
        holding(compressible((8, 20), "i4", seed), chunks=(5, 16), **options)
        for seed, options in enumerate([{}, LZF, GZIP, {"scaleoffset": 0}])
    ]
    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(lambda source: check(source, device), sources * 3))


IMPORTS = """
import sys
{}
import headrace as hr
has_libhdf5 = lambda: "libhdf5" in open("/proc/self/maps").read()
assert has_libhdf5() == ("h5py" in sys.modules)
first = hr.read_hdf5(sys.argv[1])
import h5py
assert (first == h5py.File(sys.argv[1])["x"][...]).all()
h5py.File(sys.argv[1] + "2", "w").create_dataset("x", data=first, compression="lzf").file.close()
assert (first == hr.read_hdf5(sys.argv[1] + "2")).all()
"""


@pytest.mark.parametrize("before", ["", "import h5py"])
def test_libhdf5_is_loaded_late_and_beside_h5py(tmp_path, before):
    path = tmp_path / "x.h5"
    path.write_bytes(holding(np.arange(999) // 50, scaleoffset=0, **LZF))
    command = [sys.executable, "-c", IMPORTS.format(before), path]
    result = subprocess.run(command, capture_output=True, timeout=120)
    assert (result.returncode, result.stderr) == (0, b"")


def test_every_numeric_dataset_of_real_files(corpus):
    paths = sorted(corpus.glob("h5ad/*.h5ad"))
    assert paths
    for path in paths:
        with opened(path) as file:
            names = []
            file.visit(names.append)
            for name in names:
                item = file[name]
                if getattr(item, "shape", None) is not None and item.dtype.kind in "biuf":
                    check(path, "cpu", name)
