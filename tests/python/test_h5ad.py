"""ranksum_h5ad equals ranksum on what the file holds, however the file holds it."""

import math
import subprocess
import sys
import warnings

import h5py
import numpy as np
import pytest

import headrace as hr
from h5ad_files import FORMS, GENERATIONS, Categorical, names, write_h5ad
from ranks import assert_agrees, assert_same, corpus_cases, counts, expected, on_stand_in

pytestmark = pytest.mark.filterwarnings("ignore:.*looks like raw counts")

COUNTS, LABELS = counts()
X = np.log1p(COUNTS)
RAW = np.log1p(counts(genes=11, seed=1)[0])
PICK = np.random.default_rng(2).integers(4, size=len(X))
MISSING = np.arange(len(X)) % 7 == 0

# Each column, and its groups in order.
COLUMNS = {
    "category": (
        Categorical(np.array([0, 3, -1, 2], "i1")[PICK], ["z", "unused", "T cell", "é,\"'"]),
        ["z", "T cell", "é,\"'"],
    ),
    "numbered": (Categorical(PICK.astype("i2"), [5, 1, 30, -2]), [5, 1, 30, -2]),
    "single": (Categorical(np.where(MISSING, -1, 0).astype("i1"), ["only"]), ["only"]),
    "text": (np.array(["g10", "g9", "", "g09"])[PICK], ["", "g09", "g9", "g10"]),
    "accents": (np.array(["z", "é", "f", "E"])[PICK], ["E", "é", "f", "z"]),
    "integer": (np.array([3, -1, 20, 3], "i2")[PICK], [-1, 3, 20]),
    "huge": (np.array([2**63 + 1, 2**63, 0, 1], "u8")[PICK], [0, 1, 2**63, 2**63 + 1]),
    "float": (np.array([0.1, 1e22, np.nan, 1e-7])[PICK], [1e-7, 0.1, 1e22]),
    "float32": (np.array([0.1, 2, -np.inf, 2], "f4")[PICK], [-np.inf, np.float32(0.1), 2]),
    "boolean": (PICK < 2, [False, True]),
}
NULLABLE = {
    "some integers": (np.ma.array(PICK, mask=MISSING), [0, 1, 2, 3]),
    "some booleans": (np.ma.array(PICK < 2, mask=MISSING), [False, True]),
    "some text": (np.ma.array(np.array(["b", "a", "b", "c"])[PICK], mask=MISSING), ["a", "b", "c"]),
}


def read_h5ad(path):
    anndata = pytest.importorskip("anndata", reason="anndata is not installed")
    with warnings.catch_warnings(action="ignore"):  # about old layouts
        return anndata.read_h5ad(path)


def assert_equals_anndata(path, adata, column, device=None):
    """For each of the file's matrices."""
    choices = [({"use_raw": False}, adata.X, adata.var_names)]
    choices += [({"layer": name}, x, adata.var_names) for name, x in adata.layers.items() if name]
    choices += [] if adata.raw is None else [({}, adata.raw.X, adata.raw.var_names)]
    options = {"outputs": "all", "device": device}
    for choice, x, genes in choices:
        result = hr.ranksum_h5ad(path, column, **choice, **options)
        assert_same(result, hr.ranksum(x, adata.obs[column], **options))
        assert result.genes.tolist() == genes.tolist()


@pytest.mark.filterwarnings("ignore:.*genes hold NaN")
@pytest.mark.parametrize(("name", "column"), corpus_cases())
def test_real_files(corpus, tmp_path, device, name, column):
    path = corpus / "h5ad" / f"{name}.h5ad"
    if column == "made_up":
        (tmp_path / name).write_bytes(path.read_bytes())
        with h5py.File(path := tmp_path / name, "r+") as file:
            file["obs"].attrs["column-order"] = [column]
            file["obs"][column] = np.arange(len(file["obs/_index"])) % 2
    if name == "pbmc68k_reduced" and on_stand_in(device):
        pytest.skip("its dense matrix is too large for the stand-in")
    assert_equals_anndata(path, read_h5ad(path), column, device)


@pytest.mark.parametrize("name", dict(corpus_cases()))
def test_every_column_of_real_files(corpus, name):
    path = corpus / "h5ad" / f"{name}.h5ad"
    adata = read_h5ad(path)
    for column, labels in adata.obs.items():
        if 0 < labels.nunique() < 100:
            with warnings.catch_warnings(action="ignore"):
                result = hr.ranksum_h5ad(path, column, use_raw=False, outputs="u")
                assert_same(result, hr.ranksum(adata.X, labels, outputs="u"))
    for column, symbols in adata.var.items():
        if symbols.dtype.kind != "f" and len(adata.obs.columns):
            options = {"use_raw": False, "gene_symbols": column, "outputs": "u"}
            with warnings.catch_warnings(action="ignore"):
                genes = hr.ranksum_h5ad(path, dict(corpus_cases())[name], **options).genes
            assert genes.tolist() == symbols.astype(str).tolist()


@pytest.fixture(scope="module", params=GENERATIONS)
def generation(request, tmp_path_factory):
    """A file with all that its generation can store, and its columns."""
    columns = COLUMNS | (NULLABLE if request.param >= 8 else {})
    path = write_h5ad(
        tmp_path_factory.mktemp("generation") / "cells.h5ad",
        X,
        {name: values for name, (values, _) in columns.items()},
        var={
            "symbol": names("É", 7),
            "kind": Categorical(np.arange(7, dtype="i1") % 3 - 1, ["a", "b"]),
        },
        raw=FORMS["csr"](RAW),
        layers={"counts": FORMS["csc"](COUNTS)},
        generation=request.param,
    )
    return path, columns, request.param


def test_labels_of_every_kind(generation):
    path, columns, _ = generation
    for name, (values, groups) in columns.items():
        result = hr.ranksum_h5ad(path, name, outputs="u")
        assert result.groups.tolist() == groups, name
        labels = np.array(values.tolist(), object) if np.ma.isMA(values) else np.asarray(values)
        assert_agrees(result, expected(RAW, labels, groups), ["u"])


def test_anndata_reads_the_same(generation):
    """It cannot decode the accents that the first generation's records hold here."""
    path, columns, number = generation
    if number == 4:
        columns = {name: columns[name] for name in ("numbered", "single", "text", "boolean")}
        obs = {name: values for name, (values, _) in columns.items()}
        path = write_h5ad(path.with_name("plain.h5ad"), X, obs, raw=RAW, generation=number)
    adata = read_h5ad(path)
    for name in columns:
        assert_equals_anndata(path, adata, name)


def test_the_choice_of_matrix_and_names(generation, device):
    path = generation[0]
    for choice, name, x, genes in [
        ({}, "raw/X", RAW, names("r", 11)),
        ({"use_raw": True, "gene_symbols": "half"}, "raw/X", RAW, ["even", "odd"] * 5 + ["even"]),
        ({"use_raw": False}, "X", X, names("g", 7)),
        ({"use_raw": False, "gene_symbols": "symbol"}, "X", X, names("É", 7)),
        (
            {"layer": "counts", "gene_symbols": "kind"},
            "layers/counts",
            COUNTS,
            [*["", *"ab"] * 2, ""],
        ),
    ]:
        result = hr.ranksum_h5ad(path, "boolean", outputs="all", device=device, **choice)
        assert (result.report.matrix, result.genes.tolist()) == (name, genes)
        assert_agrees(result, expected(x, PICK < 2, [False, True]))


@pytest.mark.parametrize("form", FORMS)
def test_types_and_storage(tmp_path, device, form):
    for dtype, index_dtype, storage in [
        ("f4", "i4", {"compression": "gzip"}),
        ("f8", "i8", {"compression": "lzf", "shuffle": True}),
        (">f4", ">u2", {"fletcher32": True}),
        ("i8", "u1", {}),
        ("u2", "u4", {"compression": "gzip", "shuffle": True}),
        ("?", "i2", {}),
    ]:
        x = FORMS[form](COUNTS.astype(np.dtype(dtype).newbyteorder("=")))
        path = write_h5ad(tmp_path / "x.h5ad", x, LABELS, index_dtype=index_dtype, **storage)
        if dtype == ">f4":
            with h5py.File(path, "r+") as file:
                name = "X" if form == "dense" else "X/data"
                file[name] = file.pop(name)[()].astype(dtype)
        result = hr.ranksum_h5ad(path, "group", outputs="all", device=device)
        assert_agrees(result, expected(x, LABELS, [0, 1, 2]))
        assert result.report == hr.H5adReport("X", True, 1, 0)


@pytest.mark.parametrize("form", FORMS)
def test_matrices_without_entries_or_genes(tmp_path, device, form):
    for genes in (0, 3):
        x = np.zeros((len(X), genes), "f4")
        path = write_h5ad(tmp_path / "x.h5ad", FORMS[form](x), LABELS)
        for normalize in (False, True):
            result = hr.ranksum_h5ad(path, "group", device=device, normalize=normalize)
            np.testing.assert_array_equal(result.p, np.ones((3, genes)))


@pytest.fixture
def path(tmp_path):
    kinds = Categorical(PICK.astype("i1"), ["B", "T", "NK", "other"])
    return write_h5ad(tmp_path / "x.h5ad", FORMS["csr"](X), {"group": LABELS, "kind": kinds})


@pytest.mark.parametrize(
    "options",
    [
        {"reference": 1, "tie_correct": False, "continuity": True, "alternative": "less"},
        {"groups": [2, 0], "correction": "bonferroni", "top": 3, "cells": ~MISSING},
        {"log_base": 2, "mean_in_log_space": False, "pseudocount": 1, "threads": 1},
        {"log_base": None, "outputs": ["z", "share"]},
    ],
)
def test_the_options_of_ranksum(path, device, options):
    result = hr.ranksum_h5ad(path, "group", device=device, **options)
    in_memory = hr.ranksum(X, LABELS, device=device, **options)
    assert_same(result, in_memory)
    assert result.options == in_memory.options


def test_cells_by_their_columns(path):
    result = hr.ranksum_h5ad(path, "group", cells={"kind": ["T", "NK"], "group": [0, 2]})
    mask = np.isin(PICK, [1, 2]) & (LABELS != 1)
    np.testing.assert_array_equal(result.cells, mask)
    assert_agrees(result, expected(X, LABELS, [0, 2], cells=mask))
    with pytest.raises(hr.NotFoundError, match="nearest are 'NK'"):
        hr.ranksum_h5ad(path, "group", cells={"kind": "nk"})


@pytest.mark.parametrize(
    ("stored", "base"),
    [(2, 2), ([10], 10), (2.5, 2.5), (h5py.Empty("f4"), math.e), (np.nan, math.e), (None, math.e)],
)
def test_the_base_of_the_logs(path, stored, base):
    with h5py.File(path, "r+") as file:
        file.create_group("uns/log1p").update({} if stored is None else {"base": stored})
    result = hr.ranksum_h5ad(path, "group")
    assert result.options.log_base == base
    assert_agrees(result, expected(X, LABELS, [0, 1, 2], log_base=base))
    assert hr.ranksum_h5ad(path, "group", log_base=math.e).options.log_base == math.e


def test_old_categories_that_belong_to_var(tmp_path):
    """obs and var shared the name. As in anndata, codes that do not fit stay integers."""
    var = {"group": Categorical(np.zeros(7, "i1"), ["a", "b"])}
    path = write_h5ad(tmp_path / "x.h5ad", X, LABELS, var=var, generation=6)
    assert hr.ranksum_h5ad(path, "group").groups.tolist() == [0, 1, 2]


@pytest.mark.parametrize("dtype", ["f4", "f8", "i4"])
def test_only_raw_counts_get_the_warning(tmp_path, device, dtype):
    x = COUNTS.astype(dtype)
    path = write_h5ad(tmp_path / "x.h5ad", x, LABELS)
    with pytest.warns(UserWarning, match="X looks like raw counts.*normalize=True"):
        hr.ranksum_h5ad(path, "group", device=device)
    with warnings.catch_warnings(action="error"):
        for options in ({"log_base": None}, {"outputs": "p"}, {"normalize": True}):
            hr.ranksum_h5ad(path, "group", **options)
        for last in [-1] if dtype == "i4" else [-1, 0.5, 2**22 + 0.5, np.inf]:
            x[-1, -1] = last
            write_h5ad(path, x, LABELS)
            assert not hr.ranksum_h5ad(path, "group", device=device).report.looks_like_counts
    write_h5ad(path, X, LABELS)
    with pytest.warns(UserWarning, match="does not look like raw counts"):
        hr.ranksum_h5ad(path, "group", normalize=True)


def test_means_come_later_from_a_file_that_was_closed(path, monkeypatch):
    monkeypatch.chdir(path.parent)
    results = [hr.ranksum_h5ad(path.name, "group") for _ in range(3)]
    monkeypatch.chdir("/")
    assert_agrees(results[0], expected(X, LABELS, [0, 1, 2]))
    for result, changed in zip(results[1:], [X[::-1], RAW], strict=True):
        write_h5ad(path, changed, LABELS)
        with pytest.raises(hr.Error, match="has changed"):
            _ = result.mean


def test_it_needs_only_numpy(path):
    script = (
        "import sys; sys.modules.update(dict.fromkeys(['anndata', 'pandas', 'h5py', 'scipy']));"
        "import headrace as hr; print(hr.ranksum_h5ad(sys.argv[1], 'kind').u.tolist())"
    )
    output = subprocess.check_output([sys.executable, "-c", script, path], text=True)
    assert output.strip() == str(expected(X, PICK, range(4))["u"].tolist())
