"""Matrices that do not fit the limit, and scaling counts on the way in."""

import ctypes
import io
import resource
import signal
import subprocess
import sys
import time
import zlib

import h5py
import numpy as np
import pytest
from scipy import sparse

import headrace as hr
from h5ad_files import FORMS, TIGHT, untidy, write_h5ad, write_matrix
from headrace._progress import progress_bar
from processes import alarm, open_files
from ranks import assert_agrees, assert_same, counts, expected

pytestmark = pytest.mark.filterwarnings("ignore:.*looks? like raw counts")

MIB = 1 << 20
COUNTS, LABELS = counts(cells=520, genes=48)
COUNTS[::9] = COUNTS[:, 20:30] = 0  # empty cells, and a stretch of empty genes
COUNTS[1::9, 7] += 40

# How a matrix is stored, and whether ranges of genes can be read from that.
STORAGES = {
    "csr": ("csr", {"chunks": (500,), "compression": "gzip"}, False),
    "csr of narrow indices": ("csr", {"chunks": (700,), "index_dtype": "u1"}, False),
    "csc": ("csc", {"chunks": (500,), "compression": "lzf", "index_dtype": "i8"}, True),
    "rows": ("dense", {}, False),
    "tiles": ("dense", {"chunks": (50, 5), "compression": "gzip"}, True),
    "tiles of which no band fits": ("dense", {"chunks": (270, 40), "compression": "gzip"}, False),
}


def write(folder, x, storage):
    form, options, _ = STORAGES[storage]
    x = x if form == "dense" else untidy(x, form)
    return write_h5ad(folder / "x.h5ad", x, LABELS, **options)


@pytest.fixture
def scratch(tmp_path):
    """A temp_dir, in which nothing may be left."""
    (folder := tmp_path.resolve() / "scratch").mkdir()
    yield folder
    assert not [*folder.iterdir(), *open_files(folder)]


@pytest.mark.parametrize("storage", STORAGES)
def test_streaming_changes_no_bit(tmp_path, scratch, device, storage):
    x = np.log1p(COUNTS) * np.where(np.arange(48) % 5, 1, -1).astype("f4")
    path = write(tmp_path, x, storage)
    options = {"outputs": "all", "device": device, "temp_dir": scratch, "reference": 1}
    result = hr.ranksum_h5ad(path, "group", memory_limit=TIGHT, **options)
    assert_agrees(result, expected(x, LABELS, [0, 2], reference=1))
    assert_same(result, hr.ranksum_h5ad(path, "group", **options))
    assert (result.report.passes, result.report.looks_like_counts) == (1, False)
    assert (result.report.spilled_bytes == 0) == STORAGES[storage][2]


@pytest.mark.parametrize("seed", range(24))
def test_any_shape_type_and_limit(tmp_path, scratch, seed):
    """Genes are skewed: some hold every cell, and most nearly none."""
    rng = np.random.default_rng(seed)
    cells, genes = [(70_000, 6), (900, 700), (40, 9000), (3000, 160)][seed % 4]
    form, dtype = list(FORMS)[seed % 3], rng.choice(["u1", "i2", "f4", "f4", "i8", "f8"])
    is_kept = rng.random((cells, genes)) < rng.choice([0, 0.02, 1, 1], genes)
    x = (rng.integers(1, 50, (cells, genes)) * is_kept).astype(dtype)
    labels = np.arange(cells) % 3
    chunks = (30, 4) if form == "dense" else (1000,)
    path = write_h5ad(tmp_path / "x.h5ad", FORMS[form](x), labels, chunks=chunks)
    limit = 4 * MIB + 48 * cells + 80 * genes + int(rng.integers(50_000, 1_500_000))
    options = {"outputs": "all", "log_base": None, "threads": int(rng.integers(1, 20))}
    result = hr.ranksum_h5ad(path, "group", memory_limit=limit, temp_dir=scratch, **options)
    assert_same(result, hr.ranksum(x, labels, **options))
    options |= {"normalize": True, "log_base": "file", "temp_dir": scratch}
    result = hr.ranksum_h5ad(path, "group", memory_limit=limit, **options)
    assert_same(result, hr.ranksum_h5ad(path, "group", **options))


def test_a_higher_limit_never_fails(tmp_path):
    """Here ranking one gene takes more than the matrix would leave, if that were read whole."""
    x, labels = np.random.default_rng(0).random((200_000, 6)), np.arange(200_000) % 2
    path = write_h5ad(tmp_path / "x.h5ad", x, labels, chunks=(10_000, 1))
    whole = hr.ranksum(x, labels, outputs="u")
    for limit in range(12 * MIB, 24 * MIB, 3 * MIB):
        assert_same(hr.ranksum_h5ad(path, "group", outputs="u", memory_limit=limit), whole)


@pytest.mark.parametrize("normalize", [False, True])
@pytest.mark.parametrize("form", FORMS)
def test_many_batches_of_groups_take_two_passes_at_most(tmp_path, scratch, form, normalize):
    """The tables from which `top` chooses would take 10 MB."""
    x, labels = counts(cells=800, genes=600, groups=400)
    chunks = (100, 50) if form == "dense" else (1000,)
    path = write_h5ad(tmp_path / "x.h5ad", FORMS[form](x), labels, chunks=chunks)
    options = {"top": 3, "normalize": normalize, "temp_dir": scratch}
    result = hr.ranksum_h5ad(path, "group", memory_limit=9 * MIB, **options)
    assert_same(result, hr.ranksum_h5ad(path, "group", **options))
    assert result.report.passes == (1 if normalize or form == "csr" else 2)
    assert result.report.spilled_bytes > 0


def log1p_of_c(x):
    """NumPy's last bit depends on the CPU."""
    name, kind = ("log1p", ctypes.c_double) if x.dtype == "f8" else ("log1pf", ctypes.c_float)
    function = ctypes.CFUNCTYPE(kind, kind)((name, ctypes.CDLL("libm.so.6")))
    return np.vectorize(function, [x.dtype])(x)


def normalized(x):
    """In the types that scanpy uses, before the log."""
    x = x.astype("f8" if x.dtype == "f8" else "f4")
    divisors = x.astype("f8").cumsum(axis=1)[:, -1:].astype(x.dtype) / 10_000
    return x / np.where(divisors == 0, 1, divisors)


@pytest.mark.parametrize("values", ["f4", "i4", "f8", "fractions"])
def test_normalizing_gives_the_same_bits_by_every_route(tmp_path, scratch, device, values):
    x = COUNTS * np.linspace(0.1, 3, 48) if values == "fractions" else COUNTS.astype(values)
    options = {"normalize": True, "outputs": "all", "device": device, "temp_dir": scratch}
    storages = list(STORAGES)[:5] if device == "cpu" else ["csr"]
    results = [
        hr.ranksum_h5ad(write(tmp_path, x, storage), "group", memory_limit=limit, **options)
        for storage in storages
        for limit in (None, TIGHT)
    ]
    for result in results:
        assert_same(result, results[0])
    assert all(result.report.spilled_bytes for result in results[1::2])
    assert_agrees(results[0], expected(log1p_of_c(normalized(x)), LABELS, [0, 1, 2]))


def test_a_large_block_for_the_host_is_inflated_on_either_device(tmp_path, device):
    x = np.zeros((520, 1010))
    x[:, -48:] = COUNTS
    path = write_h5ad(tmp_path / "x.h5ad", x, LABELS, chunks=(130, 505), compression="gzip")
    scaled = np.log1p(x / np.maximum(x.sum(1, keepdims=True), 1) * 1e4)
    result = hr.ranksum_h5ad(path, "group", normalize=True, outputs="mean", device=device)
    means = [scaled[group == LABELS].mean(0) for group in range(3)]
    np.testing.assert_allclose(result.mean, means, rtol=1e-12)


@pytest.mark.parametrize("dtype", ["f4", "i8", "f8"])
def test_normalizing_agrees_with_scanpy(tmp_path, dtype):
    scanpy = pytest.importorskip("scanpy", reason="scanpy is not installed")
    x = np.random.default_rng(0).poisson(3, (90, 12)).astype(dtype)
    x[5] = 0
    adata = scanpy.AnnData(x.copy())
    with pytest.warns(UserWarning, match="zero counts"):
        scanpy.pp.normalize_total(adata, target_sum=1e4)
    np.testing.assert_array_equal(adata.X, normalized(x), strict=True)
    scanpy.pp.log1p(adata)
    if not np.array_equal(adata.X, log1p_of_c(normalized(x))):
        pytest.skip("on this CPU NumPy has its own log1p, which ties other neighbours")
    path = write_h5ad(tmp_path / "x.h5ad", sparse.csr_matrix(x), LABELS[:90])
    result = hr.ranksum_h5ad(path, "group", normalize=True)
    wanted = expected(adata.X, LABELS[:90], [0, 1, 2])
    assert_agrees(result, wanted, ["u", "z", "p"])
    np.testing.assert_allclose(result.log2_fold_change, wanted["log2_fold_change"], atol=1e-6)


@pytest.mark.parametrize("limit", [None, TIGHT])
@pytest.mark.parametrize(("form", "index_dtype"), [("csr", "i4"), ("csc", "i8"), ("csr", "i2")])
def test_a_stray_index_is_found_in_its_place(tmp_path, scratch, device, form, index_dtype, limit):
    x = FORMS[form](COUNTS)
    line, lines, extent = (500, "cell", "48 genes") if form == "csr" else (40, "gene", "520 cells")
    x.indices[(entry := x.indptr[line])] = stray = -3 if form == "csr" else 520
    x.indices[-1] = 999
    path = write_h5ad(tmp_path / "x.h5ad", x, LABELS, index_dtype=index_dtype)
    with pytest.raises(hr.FormatError) as caught:
        hr.ranksum_h5ad(path, "group", device=device, memory_limit=limit, temp_dir=scratch)
    cause = f"indices[{entry}], of {lines} {line}, is {stray}, but the matrix has {extent}"
    assert str(caught.value) == f"{path}: X: {cause}"


def test_a_limit_that_is_too_low_says_what_for(tmp_path):
    path = write_h5ad(tmp_path / "x.h5ad", COUNTS, LABELS, chunks=COUNTS.shape, compression="gzip")
    for limit, purpose in [(MIB, "reading the file"), (TIGHT, "a chunk of the matrix")]:
        with pytest.raises(hr.LimitError, match=f"{purpose} needs [0-9]+ bytes, but the memory"):
            hr.ranksum_h5ad(path, "group", memory_limit=limit)


def test_a_bad_or_full_temp_dir(tmp_path, scratch, monkeypatch):
    path = write(tmp_path, COUNTS, "csr")
    monkeypatch.setenv("TMPDIR", str(scratch / "absent"))
    with pytest.raises(FileNotFoundError, match=r"no temporary file can be made in .*absent"):
        hr.ranksum_h5ad(path, "group", memory_limit=TIGHT)
    with pytest.raises(NotADirectoryError, match="no temporary file"):
        hr.ranksum_h5ad(path, "group", memory_limit=TIGHT, temp_dir=path)
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (5000, before[1]))
    try:
        with pytest.raises(OSError, match=f"cannot write a temporary file in {scratch}: File too"):
            hr.ranksum_h5ad(path, "group", memory_limit=TIGHT, temp_dir=scratch)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


# A process inherits its parent's peak through exec, but not through fork.
MEASURE = """
import os, resource, sys, zlib

if os.fork() != 0:
    sys.exit(os.wait()[1] != 0)

import headrace as hr

def peak_after(path, **options):
    result = hr.ranksum_h5ad(path, "group", threads=4, log_base=None, **options)
    return 1024 * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss, result

before, _ = peak_after(sys.argv[1])
after, result = peak_after(sys.argv[2], memory_limit=int(sys.argv[3]), temp_dir=sys.argv[4])
print(after - before, zlib.crc32(result.u))
"""


@pytest.mark.parametrize("form", FORMS)
def test_peak_memory_stays_within_the_limit(tmp_path, scratch, form):
    limit = 8 * MIB
    x = np.tile(np.random.default_rng(0).integers(1, 999, (499, 500)).astype("f8") / 7, (13, 1))
    labels = np.arange(len(x)) % 5
    path = write_h5ad(tmp_path / "large.h5ad", FORMS[form](x), labels)
    assert path.stat().st_size > 3 * limit
    arguments = [write(tmp_path, COUNTS, "csr"), path, str(limit), scratch]
    output = subprocess.check_output([sys.executable, "-c", MEASURE, *arguments], timeout=120)
    path.unlink()
    growth, checksum = map(int, output.split())
    assert checksum == zlib.crc32(hr.ranksum(x, labels).u)
    assert growth < limit + 2 * MIB  # for the labels, libhdf5's caches and thread stacks


@pytest.fixture
def endless(tmp_path):
    """A small file whose 10^10 values, all 0 and never written, would take a minute."""
    path = write_h5ad(tmp_path / "x.h5ad", sparse.csr_matrix((10**5, 10**5)), np.arange(10**5) % 2)
    with h5py.File(path, "r+") as file:
        del file["X"]
        write_matrix(file, "X", None, shape=(10**5, 10**5), dtype="f8", chunks=(4, 10**5))
    return path


def test_ctrl_c_stops_it_after_a_progress_bar(endless, scratch, capsys):
    def stop_once_shown(*_):
        if " left" in capsys.readouterr().err:
            assert open_files(scratch)
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt), alarm(0.1, stop_once_shown, repeats=True):
        hr.ranksum_h5ad(
            endless, "group", memory_limit=64 * MIB, temp_dir=scratch, progress=True, threads=1
        )
    assert capsys.readouterr().err.isspace()


def test_a_notebook_gets_the_bar_unasked(monkeypatch):
    with progress_bar(None) as show:
        assert show is None
    notebook = type("OutStream", (io.StringIO,), {"__module__": "ipykernel.iostream"})
    monkeypatch.setattr(sys, "stderr", notebook())
    with progress_bar(None) as show:
        assert show is not None


def test_a_killed_process_leaves_no_file(endless, scratch):
    script = (
        "import sys, headrace as hr;"
        "hr.ranksum_h5ad(sys.argv[1], 'group', memory_limit=2**26, temp_dir=sys.argv[2], threads=1)"
    )
    with subprocess.Popen([sys.executable, "-c", script, endless, scratch]) as process:
        try:
            while not open_files(scratch, process.pid):
                assert process.poll() is None
                time.sleep(0.01)
        finally:
            process.kill()
    assert process.returncode == -signal.SIGKILL
