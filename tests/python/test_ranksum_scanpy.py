"""rank_genes_groups, against scanpy's own and with the tools that read its results."""

import gc
import sys

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import headrace as hr
from ranks import corpus_cases, counts, expected, on_stand_in, read_case

anndata = pytest.importorskip("anndata", reason="anndata is not installed")

KEY = "rank_genes_groups"
# scanpy's means of float32 values are float32 sums in some of its versions.
TOLERANCES = {
    "scores": (1e-6, 1e-6),
    "logfoldchanges": (1e-4, 1e-4),
    "pvals": (1e-10, 1e-300),
    "pvals_adj": (1e-10, 1e-300),
}

pytestmark = [
    pytest.mark.filterwarnings("ignore::pandas.errors.PerformanceWarning"),
    pytest.mark.filterwarnings("ignore:(invalid value|overflow|divide by zero):RuntimeWarning"),
]


@pytest.fixture(scope="module")
def sc():
    return pytest.importorskip("scanpy", reason="scanpy is not installed")


def cells(seed=0, layout=sparse.csr_matrix):
    """Logs in X, counts in a layer, and more genes in raw. A few cells have no label."""
    x, labels = counts(90, 16, groups=4, dtype="f8", seed=seed)
    kinds = np.array(["g10", "g2", "B cell", "g1"], object)[labels]
    kinds[:3] = None
    obs = pd.DataFrame({"kind": kinds, "number": labels}, [f"cell{i}" for i in range(90)])
    var = pd.DataFrame({"varies": np.arange(16) % 3 > 0}, [f"gene{i}" for i in range(16)])
    adata = anndata.AnnData(layout(np.log1p(x)), obs, var, layers={"counts": layout(x)})
    adata.raw = adata.copy()
    return adata[:, 4:].copy()


def assert_as_scanpy(sc, adata, groupby, device=None, **options):
    theirs = sc.tl.rank_genes_groups(adata, groupby, method="wilcoxon", copy=True, **options)
    ours = hr.rank_genes_groups(adata, groupby, device=device, copy=True, **options)
    theirs, ours = theirs.uns[KEY], ours.uns[KEY]
    assert (list(ours), ours["params"]) == (list(theirs), theirs["params"])
    for key in ours.keys() & {"pts", "pts_rest"}:
        pd.testing.assert_frame_equal(ours[key], theirs[key], rtol=1e-12)
    for key in ("names", *TOLERANCES):
        assert type(ours[key]) is type(theirs[key])
        assert (ours[key].dtype, ours[key].shape) == (theirs[key].dtype, theirs[key].shape)
    for group in ours["names"].dtype.names:
        size = abs if options.get("rankby_abs") else np.asarray
        np.testing.assert_allclose(size(ours["scores"][group]), size(theirs["scores"][group]), 1e-6)
        # scanpy's order among equal scores is arbitrary, and so is which of them it cuts off.
        _, here, there = np.intersect1d(ours["names"][group], theirs["names"][group], False, True)
        last = size(ours["scores"][group][-1])
        assert set(np.flatnonzero(size(ours["scores"][group]) > last)) <= set(here)
        assert options.get("n_genes") or len(here) == len(ours["names"])
        for key, tolerances in TOLERANCES.items():
            got, wanted = ours[key][group][here], theirs[key][group][there]
            if key == "logfoldchanges":  # scanpy overflows on large counts
                got = np.where(np.isinf(wanted) & (abs(got) > 50), wanted, got)
            np.testing.assert_allclose(got, wanted, *tolerances, err_msg=f"{key} of {group}")


@pytest.mark.parametrize(("name", "column"), corpus_cases())
def test_the_corpus(sc, corpus, device, name, column):
    """On what scanpy can test: groups of two cells or more, and 0 in place of NaN."""
    adata = read_case(corpus, name, column)
    sizes = adata.obs[column].value_counts()
    groups = sizes.index[sizes > 1].tolist()[:6]
    for x in (adata.X, *([] if adata.raw is None else [adata.raw.X])):
        x = np.nan_to_num(x.toarray() if sparse.issparse(x) else x).astype("f8")
        x = x[:, : 10_000 // len(x)] if on_stand_in(device) else x
        part = anndata.AnnData(x, adata.obs[[column]])
        assert_as_scanpy(sc, part, column, device, groups=groups, tie_correct=True, pts=True)
        if len(groups) > 1:
            assert_as_scanpy(sc, part, column, device, groups=groups[1:], reference=groups[0])


OPTIONS = [
    {},
    {"pts": True, "n_genes": 5},
    {"pts": True, "reference": "g2", "tie_correct": True},
    {"pts": True, "reference": "g1", "groups": ["g10", "B cell"], "corr_method": "bonferroni"},
    {"pts": True, "reference": "g1", "groups": ["g10", "g1", "B cell"]},
    {"groups": ("g2",), "use_raw": False, "n_genes": 99},
    {"layer": "counts", "use_raw": False, "rankby_abs": True, "n_genes": 4},
    {"mask_var": "varies", "use_raw": False, "pts": True},
    {"mask_var": np.arange(12) > 6, "use_raw": False},
]


@pytest.mark.parametrize("seed", range(len(OPTIONS)))
def test_seeded_cases(sc, device, seed):
    adata = cells(seed, [sparse.csr_matrix, np.asarray, sparse.csc_matrix][seed % 3])
    if seed % 2:
        adata.uns["log1p"] = {"base": 2}
    assert_as_scanpy(sc, adata, "kind", device, **OPTIONS[seed])


def test_scanpys_tools_read_the_result(sc, tmp_path):
    plots = pytest.importorskip("matplotlib.pyplot")
    plots.switch_backend("agg")
    adata = cells()[3:].copy()
    assert hr.rank_genes_groups(adata, "kind", pts=True) is None
    tables = expected(adata.raw.X, adata.obs["kind"], ["g2"], tie_correct=False)
    frame = sc.get.rank_genes_groups_df(adata, "g2").set_index("names").loc[adata.raw.var_names]
    np.testing.assert_allclose(frame["pvals_adj"], tables["p_adjusted"][0])
    np.testing.assert_allclose(frame["pct_nz_reference"], tables["share_other"][0])

    adata.write_h5ad(tmp_path / "ranked.h5ad")
    read = anndata.read_h5ad(tmp_path / "ranked.h5ad")
    whole = sc.get.rank_genes_groups_df(adata, None)
    pd.testing.assert_frame_equal(sc.get.rank_genes_groups_df(read, None), whole)

    plot = sc.pl.rank_genes_groups_dotplot(adata, n_genes=2, dendrogram=False, return_fig=True)
    assert list(plot.var_names[:2]) == list(adata.uns[KEY]["names"]["B cell"][:2])
    plots.close("all")

    limits = {"min_in_group_fraction": 0.5, "max_out_group_fraction": 0.9, "min_fold_change": 0.1}
    sc.tl.filter_rank_genes_groups(adata, **limits)
    kept = pd.Series(adata.uns[f"{KEY}_filtered"]["names"]["g2"]).dropna()
    passes = (tables["share"] > 0.5) & (tables["share_other"] < 0.9)
    passes &= tables["log2_fold_change"] > 0.1
    assert set(kept) == set(adata.raw.var_names[passes[0]]) != set()


def test_equal_scores_are_in_order_of_position():
    x, labels = counts(30, 2)
    adata = anndata.AnnData(np.tile(x, 20), {"kind": labels})
    for rankby_abs in (False, True):
        hr.rank_genes_groups(adata, "kind", rankby_abs=rankby_abs, n_genes=0, threads=1)
        z = expected(adata.X, labels, range(3), tie_correct=False)["z"]
        order = np.argsort(-(abs(z) if rankby_abs else z), kind="stable")
        assert adata.uns[KEY]["names"].tolist() == list(map(tuple, order.T.astype(str).tolist()))


def test_what_scanpy_refuses_or_gets_wrong():
    """A group of one cell, an unused category, numbers as labels, and NaN."""
    adata = cells(layout=np.asarray)
    kinds = ["lone", *adata.obs["number"][1:].astype(str)]
    adata.obs["kind"] = pd.Categorical(kinds, ["unused", "lone", "0", "1", "2", "3"])
    adata.X[5, 0] = np.nan
    with pytest.warns(RuntimeWarning, match="1 of 12 genes hold NaN.*'gene4'") as caught:
        hr.rank_genes_groups(adata, "kind", use_raw=False, key_added="kinds")
    assert [each.filename for each in caught] == [__file__]
    entry = adata.uns["kinds"]
    assert entry["names"].dtype.names == ("lone", "0", "1", "2", "3")
    assert set(entry["names"][-1]) == {"gene4"}
    p = expected(adata.X, kinds, ["lone"], tie_correct=False)["p_adjusted"]
    np.testing.assert_allclose(np.sort(entry["pvals_adj"]["lone"]), np.sort(p[0]))

    hr.rank_genes_groups(adata, "number", groups=[2, "1"], reference=0, layer="counts")
    assert adata.uns[KEY]["names"].dtype.names == ("2", "1")
    assert (adata.uns[KEY]["params"]["reference"], adata.uns[KEY]["params"]["use_raw"]) == (
        "0",
        False,
    )


def test_a_mask_of_var_selects_from_a_wider_raw():
    adata = cells()
    for mask, genes in (("varies", adata.var), (adata.raw.var["varies"], adata.raw.var)):
        hr.rank_genes_groups(adata, "kind", mask_var=mask)
        assert set(adata.uns[KEY]["names"]["g1"]) == set(genes.index[genes["varies"]])


@pytest.mark.parametrize("log1p", [None, {}, {"base": None}])
def test_a_missing_base_is_e(log1p):
    adata = cells()
    adata.uns["log1p"] = log1p
    for options in ({}, {"mean_in_log_space": False}):
        hr.rank_genes_groups(adata, "number", **options)
        fold = expected(adata.raw.X, adata.obs["number"], [1], **options)["log2_fold_change"]
        got = adata.uns[KEY]["logfoldchanges"]["1"]
        np.testing.assert_allclose(np.sort(got), np.sort(fold[0]), rtol=1e-6)


def test_only_uns_changes():
    adata = cells()
    adata.X.data[::3] = 0
    before = adata.copy()
    changed = hr.rank_genes_groups(adata, "kind", use_raw=False, copy=True)
    assert (list(changed.uns), list(adata.uns)) == ([KEY], [])
    hr.rank_genes_groups(adata, "kind", use_raw=False)
    pd.testing.assert_frame_equal(adata.obs, before.obs)
    np.testing.assert_array_equal(adata.X.data, before.X.data)


@pytest.mark.filterwarnings("ignore:Trying to modify")
def test_a_view_is_tested_on_its_own_cells():
    adata = cells()
    view, part = adata[10:70], adata[10:70].copy()
    for each in (view, part):
        hr.rank_genes_groups(each, "kind", use_raw=False)
    assert view.uns[KEY]["pvals"].tolist() == part.uns[KEY]["pvals"].tolist()
    assert KEY not in adata.uns


def test_the_names_own_their_strings():
    adata = cells()
    adata.var_names = pd.Index([f"name{i}" for i in range(12)], object)
    name = adata.var_names[0]
    holders = sys.getrefcount(name)
    hr.rank_genes_groups(adata, "kind", use_raw=False)
    names = adata.uns.pop(KEY)["names"]
    gc.collect()
    assert sys.getrefcount(name) == holders + 4
    names["g1"] = "other"
    assert sys.getrefcount(name) == holders + 3
    del names
    assert sys.getrefcount(name) == holders


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"method": "t-test"}, ValueError, "wilcoxon.*'t-test'"),
        ({"method": None}, ValueError, "wilcoxon"),
        ({"alternative": "less"}, TypeError, "alternative"),
        ({"groupby": "Kind"}, KeyError, "obs has no 'Kind'; the nearest are 'kind'"),
        ({"layer": "logs"}, KeyError, "layers has no 'logs'.*'counts'"),
        ({"layer": "counts", "use_raw": True}, ValueError, "not both"),
        ({"reference": "g100"}, ValueError, "nearest are 'g10'"),
        ({"groups": ["T cell"]}, hr.NotFoundError, "nearest are 'B cell'"),
        ({"corr_method": "holm"}, ValueError, "bonferroni"),
        ({"n_genes": -1}, ValueError, "n_genes"),
        ({"mask_var": "vary"}, KeyError, "'varies'"),
        ({"mask_var": np.ones(12, int)}, ValueError, "boolean"),
        ({"mask_var": np.ones(5, bool)}, ValueError, "5 elements"),
        ({"mask_var": np.zeros(12, bool)}, ValueError, "no gene"),
        ({"memory_limit": 1}, hr.LimitError, "limit"),
    ],
)
def test_a_bad_argument_keeps_the_earlier_result(options, error, message):
    adata = cells()
    adata.uns[KEY] = {"earlier": 1}
    with pytest.raises(error, match=message):
        hr.rank_genes_groups(adata, **{"groupby": "kind", **options})
    assert adata.uns[KEY] == {"earlier": 1}


def test_a_matrix_that_is_not_there():
    adata = anndata.AnnData(obs=pd.DataFrame({"kind": [0, 1]}, ["a", "b"]))
    with pytest.raises(ValueError, match="no X"):
        hr.rank_genes_groups(adata, "kind")
    with pytest.raises(ValueError, match=r"adata\.raw is None"):
        hr.rank_genes_groups(adata, "kind", use_raw=True)


def test_labels_that_are_written_alike_are_refused():
    adata = cells()
    adata.obs["mixed"] = np.array([1, "1", "other"] * 30, object)
    with pytest.raises(ValueError, match="both written '1'"):
        hr.rank_genes_groups(adata, "mixed")
