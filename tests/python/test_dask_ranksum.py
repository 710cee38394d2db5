"""The rank-sum test on a cluster, which must give every bit that one process does."""

import os
import signal
import subprocess
import sys
import time
from types import SimpleNamespace

import h5py
import numpy as np
import pytest
from scipy import sparse, stats

import headrace as hr
from h5ad_files import FORMS, Categorical, untidy, write_h5ad

distributed = pytest.importorskip("distributed", reason="the extra `dask` is not installed")

import dask.array as da  # noqa: E402

import headrace.dask as hd  # noqa: E402
from headrace.dask import _exchange, _runner, _worker  # noqa: E402

CELLS, GENES = 240, 30
NAMES = ["T", "control", "B", "NK"]
SMALL = {"block_bytes": 8000}  # some four blocks
GZIP = {"compression": "gzip", "chunks": (64,)}


def counts(cells=CELLS, genes=GENES, seed=0):
    """The first genes have most of the entries, and the last has none."""
    rng = np.random.default_rng(seed)
    return rng.poisson(np.r_[4 / np.arange(1, genes) ** 0.7, 0], (cells, genes)).astype("f4")


def logs(**options):
    x = counts(**options)
    return np.log1p(x * np.random.default_rng(1).uniform(1, 2, (len(x), 1))).astype("f4")


def column(cells=CELLS, names=NAMES):
    return Categorical(np.random.default_rng(2).integers(-1, len(names), cells, "i1"), names)


def write(path, x, form="csr", obs=None, **options):
    storage = {**GZIP, "chunks": (16, 7)} if form == "dense" else GZIP
    matrix = x if form == "dense" else untidy(x, form)
    return write_h5ad(path, matrix, obs or column(len(x)), **storage, **options)


def assert_identical(found, expected):
    assert type(found) is type(expected)
    assert (found.outputs, found.options) == (expected.outputs, expected.options)
    for name in ("groups", "sizes", "sizes_other", "genes", "gene_indices", "has_nan", "cells"):
        np.testing.assert_array_equal(getattr(found, name), getattr(expected, name), strict=True)
    for name in expected.outputs:
        assert getattr(found, name).shape == getattr(expected, name).shape
        assert getattr(found, name).tobytes() == getattr(expected, name).tobytes(), name


def check_file(path, groupby="group", block_bytes=8000, **options):
    found = hd.ranksum(path, groupby, block_bytes=block_bytes, **options)
    assert_identical(found, hr.ranksum_h5ad(path, groupby, **options))
    return found


def wait_until(is_so):
    deadline = time.monotonic() + 60
    while not is_so():
        assert time.monotonic() < deadline
        time.sleep(0.01)


@pytest.fixture(autouse=True)
def _nothing_stays_on_the_cluster(client):
    yield
    wait_until(lambda: not client.cluster.scheduler.tasks)


@pytest.fixture(scope="module")
def cells_file(tmp_path_factory):
    obs = {"group": column(), "half": np.arange(CELLS) % 2}
    return write(tmp_path_factory.mktemp("cells") / "cells.h5ad", logs(), obs=obs)


def test_results_are_scipys(cells_file):
    result = hd.ranksum(cells_file, "group", reference="control", **SMALL)
    x, labels = logs().astype("f8"), np.asarray(column())
    for row, group in enumerate(result.groups):
        sides = x[labels == group], x[labels == "control"]
        u, p = stats.mannwhitneyu(*sides, use_continuity=False, method="asymptotic")
        np.testing.assert_array_equal(result.u[row], u)
        adjusted = stats.false_discovery_control(np.nan_to_num(p, nan=1))
        np.testing.assert_allclose(result.p_adjusted[row], adjusted, rtol=1e-10)


@pytest.mark.parametrize("form", FORMS)
def test_each_layout_on_each_device(tmp_path, form, device):
    check_file(write(tmp_path / "x.h5ad", logs(), form), outputs="all", device=device)


@pytest.mark.parametrize(
    "options",
    [
        {"top": 5, "outputs": "p_adjusted", "alternative": "less", "block_bytes": 700 * 8},
        {"top": 99, "outputs": "all", "reference": "control", "correction": "bonferroni"},
        {"groups": ["NK", "T"], "cells": {"half": 1}, "tie_correct": False, "continuity": True},
        {"outputs": "log2_fold_change", "log_base": 2, "mean_in_log_space": False, "threads": 2},
        {"cells": np.arange(50), "pseudocount": 1, "block_bytes": None},
    ],
)
def test_options(cells_file, options):
    check_file(cells_file, **options)


def test_many_groups_are_finished_in_batches_without_their_nan_genes(tmp_path):
    x = logs()
    x[3, 20] = np.nan
    path = write(tmp_path / "x.h5ad", x, obs={"group": np.arange(CELLS) % 40})
    for top in (None, GENES):
        with pytest.warns(RuntimeWarning, match="1 of 30 genes hold NaN"):
            assert check_file(path, top=top, block_bytes=16000).has_nan[20]


@pytest.mark.parametrize(
    ("form", "dtype", "block_bytes", "passes"),
    [
        ("csr", "i8", 16000, 1),
        ("csc", "u2", 8000, 2),
        ("dense", "f4", 16000, 1),
        ("dense", "f8", 3000, 2),
    ],
)
def test_normalizing(tmp_path, form, dtype, block_bytes, passes):
    cells = 32 if block_bytes < 8000 else CELLS
    path = write(tmp_path / "x.h5ad", counts(cells).astype(dtype), form)
    report = check_file(path, normalize=True, block_bytes=block_bytes, outputs="all").report
    assert (report.matrix, report.looks_like_counts, report.passes) == ("X", True, passes)


def test_totals_of_other_values_than_counts_are_added_in_order(tmp_path):
    path = write(tmp_path / "x.h5ad", logs().astype("f8") / 3, "csc")
    with pytest.warns(UserWarning, match="does not look like raw counts"):
        check_file(path, normalize=True, outputs="all", block_bytes=16000)


def test_each_block_is_decoded_once_and_no_worker_decodes_all(client, tmp_path):
    x = sparse.csr_matrix(logs(cells=4000))
    path = write_h5ad(tmp_path / "x.h5ad", x, column(4000), **GZIP)
    report = check_file(path, block_bytes=x.nnz).report
    whole = hr.ranksum_h5ad(path, "group").report.routes
    assert whole.cpu_tiles <= report.routes.cpu_tiles <= whole.cpu_tiles + 2 * 8  # edge chunks
    assert report.workers.keys() == client.nthreads().keys()
    assert sum(each.cpu_bytes for each in report.workers.values()) == report.routes.cpu_bytes


def test_means_come_on_first_use_unless_the_file_has_changed(tmp_path):
    path = write(tmp_path / "x.h5ad", logs())
    first, second = (hd.ranksum(path, "group") for _ in range(2))
    assert first.mean.tobytes() == hr.ranksum_h5ad(path, "group").mean.tobytes()
    write(path, logs(seed=5))
    with pytest.raises(hr.Error, match="has changed"):
        _ = second.mean


def test_files_of_any_layouts_types_and_categories_follow_one_another(tmp_path):
    x = counts()
    parts = [
        ("csr", "i2", x[:100], ["g10", "T"]),
        ("csc", "f4", x[100:180], ["T", "g2", "B"]),
        ("csr", "f4", x[:0], ["T"]),
        ("dense", "u1", x[180:], ["B"]),
    ]
    paths, labels = [], []
    for form, dtype, part, names in parts:
        obs = column(len(part), names)
        paths.append(write(tmp_path / f"{len(paths)}.h5ad", part.astype(dtype), form, obs))
        labels += list(np.asarray(obs))
    options = {"log_base": None, "outputs": "all"}
    mask = np.isin(np.array(labels, str), ["g2", "T"])
    for cells, own_cells in ((None, None), ({"group": ["g2", "T"]}, mask)):
        found = hd.ranksum(paths, "group", cells=cells, **options, **SMALL)
        expected = hr.ranksum(x, labels, cells=own_cells, **options)
        expected.genes = np.array([f"g{gene}" for gene in range(GENES)], object)
        assert_identical(found, expected)


def test_files_with_the_same_categories_keep_their_order(cells_file):
    assert hd.ranksum([cells_file] * 2, "group").groups.tolist() == NAMES


def test_files_that_do_not_belong_together_are_named(cells_file, tmp_path):
    def refused(other, message, error=ValueError, **options):
        with pytest.raises(error, match=message):
            hd.ranksum([cells_file, other], "group", **options)

    path = tmp_path / "other.h5ad"
    refused(path, "other.h5ad", FileNotFoundError)
    refused(write(path, logs(genes=31)), r"other.h5ad must have the genes of .* 31, not 30")
    refused(write(path, logs(), raw=sparse.csr_matrix(logs())), "raw/X would be tested in .*other")
    refused(write(path, logs(), obs={"group": np.arange(CELLS)}), "but numbers in .*other")
    refused(write(path, logs(), obs={"kind": column()}), "other.h5ad", hr.NotFoundError)
    refused(write(path, logs().astype("f8")), "float64 in .*other", normalize=True)
    with h5py.File(write(path, logs()), "r+") as file:
        file["uns/log1p/base"] = 2
    refused(path, r"2.0 in .*other.h5ad; pass log_base")
    with h5py.File(path, "r+") as file:
        file["X/indices"][-1] = GENES
    refused(path, r"other.h5ad.* of cell 239, is 30", hr.FormatError, log_base=2, **SMALL)
    with h5py.File(path, "r+") as file:
        file["var/_index"][7] = "CD4"
    refused(path, "gene 7 is 'CD4', not 'g7'")


@pytest.mark.parametrize("form", FORMS)
def test_anndatas_lazy_arrays(tmp_path, form):
    anndata = pytest.importorskip("anndata")
    x, labels = logs(), np.asarray(column())
    chunks = {"csr": (70, GENES), "csc": (CELLS, 8), "dense": (100, 11)}[form]
    with h5py.File(write(tmp_path / "x.h5ad", x, form)) as file:
        lazy = anndata.experimental.read_elem_lazy(file["X"], chunks=chunks)
        found = hd.ranksum(lazy, labels, top=7, outputs="all", **SMALL)
    assert_identical(found, hr.ranksum(x, labels, top=7, outputs="all"))


@pytest.mark.parametrize("dtype", ["?", "i1", "f2", "u8"])
def test_arrays_in_any_type_and_chunks(client, dtype):
    x, labels = counts().astype(dtype), np.arange(CELLS) % 3
    lazy = client.persist(da.from_array(np.asfortranarray(x), ((100, 0, 140), (12, 0, 18))))
    found = hd.ranksum(lazy, da.from_array(labels), outputs="all", client=client)
    assert_identical(found, hr.ranksum(x, labels, outputs="all"))


def test_an_exchange_in_several_rounds(monkeypatch):
    monkeypatch.setattr(_exchange, "MOST_JOINED", 3)
    x, labels = logs(), np.arange(CELLS) % 3
    lazy = da.from_array(x, (22, -1)).map_blocks(sparse.csr_array)
    assert_identical(hd.ranksum(lazy, labels, block_bytes=4000), hr.ranksum(x, labels))


def test_the_graph_of_100_million_cells_is_bounded():
    genes, size = 20_000, 2**31
    totals = np.r_[0, np.cumsum(np.minimum(5e11 / np.arange(1, genes + 1), 8e8))]
    bounds = _runner.even_bounds(totals, size)
    assert np.diff(totals[bounds]).max() <= size + 8e8
    inputs, blocks = [], len(bounds) - 1

    def add(name, function, grid=None, *_):
        inputs.append(sum(map(len, grid)) if name == "join" else 1)
        return name

    job = SimpleNamespace(add=add, add_cut=lambda *_: add("cut", None))
    strips = [[_exchange.Tile(job.add("read", id), 0, genes)] for _ in range(blocks)]
    grids = _exchange.exchange(job, strips, [size] * blocks, bounds, None)
    assert blocks > 745
    assert len(inputs) < 3 * blocks**1.5
    assert max(*inputs, *(sum(map(len, grid)) for grid in grids)) <= 64


@pytest.mark.parametrize("step", ["read", "rank"])
def test_killing_a_worker_loses_nothing(client, cells_file, step):
    """The scheduler kills the first worker that finishes such a task, with all that it holds."""
    scheduler = client.cluster.scheduler
    pids, killed = client.run(os.getpid), []

    class Killer(distributed.SchedulerPlugin):
        def transition(self, key, start, finish, *_, worker=None, **__):
            if finish == "memory" and key[0].startswith(step) and not killed:
                killed.append(worker)
                os.kill(pids[worker], signal.SIGKILL)

    scheduler.add_plugin(Killer(), name="killer")
    try:
        check_file(cells_file, block_bytes=4000, outputs="all")
    finally:
        scheduler.remove_plugin("killer")
    assert killed[0] not in scheduler.workers
    client.wait_for_workers(2)


def test_workers_that_see_the_same_gpus_take_them_in_turn():
    shared = dict.fromkeys("cab")
    assert [_worker.gpu_for(name, shared, 2) for name in "abc"] == [0, 1, 0]
    assert [_worker.gpu_for(name, {"a": "0,1", "b": "1,0"}, 2) for name in "ab"] == [0, 0]


def test_each_worker_finds_its_own_gpu(client):
    def with_two_gpus():
        from unittest import mock

        with mock.patch("headrace._native.gpu_count", return_value=2):
            return sys.modules["headrace.dask._worker"]._own_gpu.__wrapped__()

    client.run(exec, "import headrace.dask", {})
    tasks = [client.submit(with_two_gpus, workers=each, pure=False) for each in client.nthreads()]
    assert sorted(client.gather(tasks)) == [0, 1]


def test_bad_arguments(cells_file):
    x, labels = da.ones((6, 3), chunks=2), [0, 1] * 3
    lying = x.map_blocks(lambda chunk: chunk[:1], meta=x._meta)
    for arguments, options, error, message in [
        ((np.ones((6, 3)), labels), {}, TypeError, "or a Dask array"),
        (([], "group"), {}, ValueError, "empty list"),
        ((x, "group"), {}, TypeError, "a name for labels is for .h5ad files"),
        ((x, labels), {"normalize": True}, TypeError, "normalize is for .h5ad files"),
        ((x.T, labels), {}, ValueError, "transpose it"),
        ((x[x[:, 0] > 0], labels), {}, ValueError, "compute_chunk_sizes"),
        ((lying, labels), {}, hr.FormatError, r"chunk \(., .\) of the matrix: its shape"),
        ((x, labels), {"block_bytes": 0}, ValueError, "block_bytes must be at least 1"),
        ((x, labels), {"client": "here"}, TypeError, "must be a distributed.Client"),
        ((x, labels), {"device": "cuda:99"}, hr.DeviceError, None),
        ((cells_file, "group"), {"memory_limit": 2**20}, hr.LimitError, "reading the file"),
        ((cells_file, "group"), {"reference": "contrl"}, hr.NotFoundError, "'control'"),
        ((cells_file, "group"), {"normalize": True, "log_base": 2}, ValueError, "natural logs"),
    ]:
        with pytest.raises(error, match=message):
            hd.ranksum(*arguments, **options)


def test_a_matrix_without_genes_or_entries(tmp_path):
    for genes in (0, 4):
        x = sparse.csr_matrix((CELLS, genes), dtype="f4")
        check_file(write_h5ad(tmp_path / "x.h5ad", x, column()), log_base=None)


def test_headrace_does_not_import_dask():
    code = """if True:
        import sys, headrace
        assert "dask" not in sys.modules
        sys.modules["distributed"] = None
        import headrace.dask
    """
    errors = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stderr
    assert errors.endswith('headrace.dask needs Dask: pip install "headrace[dask]"\n')
