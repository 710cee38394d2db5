"""The rank-sum test's numbers, against SciPy: on real files, seeded cases and known traps."""

import math
import os
import re
import subprocess
import warnings

import numpy as np
import pytest
from scipy import sparse, stats

import headrace as hr
from arrays import DTYPES, specials
from ranks import (
    DEFAULTS,
    EXTRAS,
    LAYOUTS,
    assert_agrees,
    assert_same,
    check,
    corpus_cases,
    counts,
    expected,
    on_stand_in,
    read_case,
    resident,
)


@pytest.mark.filterwarnings("ignore:.*genes hold NaN")
@pytest.mark.parametrize(("name", "column"), corpus_cases())
def test_the_corpus(corpus, device, name, column):
    adata = read_case(corpus, name, column)
    labels = adata.obs[column]
    raw = [] if adata.raw is None else [adata.raw.X]
    for x in (adata.X, *raw, *adata.layers.values()):
        if on_stand_in(device):
            x = x[:, : max(20_000 // x.shape[0], 1)]
        for reference in (None, labels.mode()[0]):
            result = check(x, labels, device=device, reference=reference)
            present = [each for each in labels.cat.categories if (labels == each).any()]
            assert result.groups.tolist() == [each for each in present if each != reference]


def test_real_nan_matters_only_in_the_cells_that_take_part(corpus, device):
    adata = read_case(corpus, "pbmc_nan_values", "louvain")  # every gene of which has some
    with pytest.warns(RuntimeWarning, match="genes hold NaN"):
        result = check(adata.X, adata.obs["louvain"], cells=np.arange(100) < 6, device=device)
    np.testing.assert_array_equal(result.has_nan, np.isnan(adata.X[:6]).any(axis=0))
    assert not result.has_nan.all()


def test_no_file_of_the_corpus_is_left_out(corpus):
    assert {path.stem for path in corpus.glob("h5ad/*.h5ad")} == dict(corpus_cases()).keys()


def random_case(seed, most_cells):
    rng = np.random.default_rng(seed)
    cells, genes = int(2 * (most_cells / 2) ** rng.random()), rng.integers(1, 12)
    dtype = np.dtype(DTYPES[seed % len(DTYPES)] if seed % 3 else "f4")
    spread = rng.choice([0.7, 3, 20], genes)
    x = rng.normal(rng.choice([0, 1], genes) * spread, spread, (cells, genes)).clip(-100, 100)
    x = x.round(rng.choice([0, 1, 9])) * (rng.random(x.shape) < rng.choice([0.05, 0.4, 1], genes))
    x = (abs(x) if dtype.kind == "u" or rng.random() < 0.5 else x).astype(dtype)
    weights = rng.dirichlet(np.full(rng.choice([2, 5, 12]), 0.5))
    labels = rng.choice(len(weights), cells, p=weights).astype("f8")
    labels[rng.random(cells) < rng.choice([0, 0.1])] = np.nan
    labels[:2] = 0, 1
    options = {
        "reference": rng.choice([None, 0]),
        "groups": [None, None, [1]][rng.integers(3)],
        "cells": [None, (rng.random(cells) < 0.7) | (np.arange(cells) < 2)][rng.integers(2)],
        "tie_correct": rng.random() < 0.7,
        "continuity": rng.random() < 0.5,
        "alternative": rng.choice(["two-sided", "greater", "less"]),
        "correction": rng.choice(["benjamini-hochberg", "bonferroni"]),
        "log_base": rng.choice([math.e, 2, None]),
        "mean_in_log_space": rng.random() < 0.7,
        "pseudocount": rng.choice([1e-9, 1 / math.pi]),
    }
    return LAYOUTS[rng.choice(list(LAYOUTS))](x), labels, options


def test_seeded_cases(device):
    cases, most_cells = (30, 600) if on_stand_in(device) else (60, 3000 if device == "cpu" else 1e5)
    for seed in range(cases * int(os.environ.get("HEADRACE_TEST_SCALE", "1"))):
        x, labels, options = random_case(seed, most_cells)
        given = resident(x) if device == "cuda" and seed % 2 else x
        try:
            check(x, labels, given=given, device=device, **options)
        except AssertionError as error:
            error.add_note(f"seed {seed}")
            raise


@pytest.mark.parametrize("dtype", DTYPES)
def test_values_are_ranked_in_their_own_type(device, dtype):
    edges = specials(dtype)
    edges = edges[edges == edges]
    if edges.dtype.kind == "f":
        edges = np.append(edges, np.nextafter(edges[1:3], edges[0]))
    rng = np.random.default_rng(1)
    x, labels = rng.choice(edges, (50, 3)), np.arange(50) % 3
    for layout, reference in (("C", None), ("csr", 1)):
        result = hr.ranksum(LAYOUTS[layout](x), labels, reference=reference, device=device)
        tables = expected(x, labels, result.groups, reference=reference)
        assert_agrees(result, tables, DEFAULTS[:4])


@pytest.mark.parametrize("reference", [None, 2])
def test_layout_threads_and_limit_change_no_bit(device, reference):
    cells, genes = (200, 9) if on_stand_in(device) else (1500, 131)
    x, labels = counts(cells, genes, groups=5)
    x[:, 1::2] = np.log1p(x[:, 1::2] * np.random.default_rng(0).uniform(0.5, 2, (cells, 1)))
    x[::7, ::3] *= -1
    options = {"reference": reference, "device": device}
    first = check(x, labels, **options)
    for threads, convert in enumerate(LAYOUTS.values(), 1):
        matrix = convert(x)
        for given in (matrix, *([resident(matrix)] if device == "cuda" else [])):
            assert_same(hr.ranksum(given, labels, outputs="all", threads=threads, **options), first)
    # From a limit with room for no gene, through those that cut the matrix into many pieces.
    worked = 0
    for power in range(8, 31):
        try:
            given = list(LAYOUTS.values())[power % 4](x)
            result = hr.ranksum(given, labels, outputs="all", memory_limit=2**power, **options)
        except hr.LimitError:
            continue
        assert power > 8
        assert_same(result, first)
        if (worked := worked + 1) == 4:
            break
    assert worked == 4


def test_u_is_the_same_on_both_devices(gpu):
    x, labels = counts(90, 5)
    x += np.random.default_rng(0).random(x.shape, "f4") * (x > 1)
    on_gpu = check(x, labels, device=gpu)
    moved_to_host = check(x, labels, given=resident(sparse.csr_array(x)), device="cpu")
    np.testing.assert_array_equal(on_gpu.u, moved_to_host.u)


@pytest.mark.parametrize("kind", [sparse.csr_matrix, sparse.csc_matrix])
def test_unsorted_repeated_and_zero_entries(device, kind):
    rng = np.random.default_rng(3)
    data = rng.choice(np.array([-2, -1, -0.0, 0, 1, 1, 2, 3], "f4"), 24 * 15)
    x = kind((data, rng.integers(0, 24, len(data)), np.arange(25) * 15), shape=(24, 24))
    before = [part.tobytes() for part in (x.data, x.indices, x.indptr)]
    for reference in (None, 0):
        check(x.copy(), np.arange(24) % 3, given=x, reference=reference, device=device)
    assert [part.tobytes() for part in (x.data, x.indices, x.indptr)] == before


@pytest.mark.parametrize("alternative", ["two-sided", "less"])
def test_top_genes_are_by_score_and_then_position(device, alternative):
    x, labels = counts(40, 5)
    x = np.tile(x, 3)
    x[0, 1] = np.nan
    options = {"alternative": alternative, "device": device, "outputs": "all"}
    with pytest.warns(RuntimeWarning):
        whole = check(x, labels, alternative=alternative, device=device)
    order = np.argsort(whole.z if alternative == "less" else -whole.z, kind="stable")
    for top in (4, 99):
        with pytest.warns(RuntimeWarning):
            best = hr.ranksum(x, labels, top=top, **options)
        np.testing.assert_array_equal(best.gene_indices, order[:, :top])
        for name in DEFAULTS + EXTRAS:
            chosen = np.take_along_axis(getattr(whole, name), order[:, :top], axis=1)
            np.testing.assert_array_equal(getattr(best, name), chosen)


@pytest.mark.parametrize("layout", ["C", "csr"])
def test_genes_with_nan_get_nan_and_one_warning(device, layout):
    x, labels = counts()
    x[5, 2] = x[9, 4] = x[11, 4] = np.nan
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        result = hr.ranksum(LAYOUTS[layout](x), labels, device=device)
        assert_agrees(result, expected(x, labels, range(3)))
    (warning,) = caught
    assert (warning.category, warning.filename) == (RuntimeWarning, __file__)
    assert re.fullmatch(r"2 of 7 genes hold NaN.*: 2, 4", str(warning.message))
    assert np.flatnonzero(result.has_nan).tolist() == [2, 4]
    assert np.isnan(result.p_adjusted[:, [2, 4]]).all()
    clean = check(x, labels, device=device, cells=~np.isnan(x).any(axis=1))
    assert not clean.has_nan.any()


@pytest.mark.parametrize("options", [{}, {"reference": 1, "continuity": True}])
def test_constant_and_absent_genes(device, options):
    x, labels = counts(genes=4)
    x[:, 0], x[:, 1], x[:, 2] = 0, 2.5, labels == 0
    result = check(sparse.csr_array(x), labels, device=device, **options)
    assert (result.z[:, :2] == 0).all()
    assert (result.p[:, :2] == 1).all()
    assert (result.log2_fold_change[:, 0] == 0).all()
    # U is the tested group's, and one side without expression gives scanpy's large fold change.
    assert (result.u[0, 2], result.auc[0, 2]) == (result.sizes[0] * result.sizes_other[0], 1)
    assert result.log2_fold_change[0, 2] == pytest.approx(math.log2((math.e - 1) / 1e-9))
    assert (result.share[0, 2], result.share_other[0, 2], result.mean_other[0, 2]) == (1, 0, 0)
    softened = check(x, labels, device=device, pseudocount=1, **options)
    assert softened.log2_fold_change[0, 2] == pytest.approx(math.log2(math.e))
    bare = check(x, labels, device=device, pseudocount=0, **options)
    assert bare.log2_fold_change[0, [0, 2]].tolist() == [0, math.inf]


def test_groups_of_one_cell_and_a_group_without_a_rest(device):
    x, _ = counts(6, 4)
    assert check(x, range(6), device=device).sizes.tolist() == [1] * 6
    check(x, range(6), reference=3, device=device)
    lone = check(x, ["all"] * 6, device=device)
    assert (lone.z.tolist(), lone.p.tolist()) == ([[0] * 4], [[1] * 4])


def test_matrices_without_entries_or_genes(device):
    x = sparse.csr_array((6, 3), dtype="f4")
    for given in (x, *([resident(x)] if device == "cuda" else [])):
        check(x, np.arange(6) % 2, given=given, device=device)
    assert hr.ranksum(np.empty((6, 0)), np.arange(6) % 2, device=device).p.shape == (2, 0)


def test_fold_changes_of_raw_counts_do_not_overflow(device):
    x = np.array([[1000], [1002], [900], [902]], "i4")
    result = hr.ranksum(x, [0, 0, 1, 1], device=device)
    np.testing.assert_allclose(result.log2_fold_change * math.log(2), [[100], [-100]])


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("bits", [1073, 1200])
def test_fold_changes_whose_ratio_is_beyond_a_double(device, sign, bits):
    x = sign * np.array([[math.ldexp(3, 600 - bits)], [math.ldexp(2, 600)]])
    result = hr.ranksum(x, [0, 1], log_base=None, pseudocount=0, device=device)
    expected = bits - math.log2(1.5)
    np.testing.assert_allclose(result.log2_fold_change, [[-expected], [expected]], 1e-14)


@pytest.mark.parametrize("alternative", ["two-sided", "greater", "less"])
def test_neg_log10_p_stays_finite(device, alternative):
    labels = np.arange(3000) % 2
    x = np.stack([labels * (np.arange(3000) < cut) for cut in (9, 900, 1860, 1900, 3000)], axis=1)
    options = {"alternative": alternative, "device": device}
    asked = check(x, labels, **options)
    assert (asked.p == 0).any()
    evidence = {"two-sided": abs(asked.z), "greater": asked.z, "less": -asked.z}[alternative]
    log_p = stats.norm.logsf(evidence) + (math.log(2) if alternative == "two-sided" else 0)
    for result in (asked, hr.ranksum(x, labels, **options)):
        np.testing.assert_allclose(result.neg_log10_p, -log_p / math.log(10), 1e-12, 1e-15)


def test_the_c_example(programs, device):
    command = [programs / "ranksum", *([device] if device == "cuda" else [])]
    lines = subprocess.check_output(command, text=True).splitlines()
    x = np.array([[0, 3, 0], [1, 4, 0], [0, 5, 2], [0, 3, 0], [4, 0, 0], [6, 1, 2], [5, 0, 0]])
    tables = expected(x, [0, 0, 0, 0, 1, 1, 1], [0, 1], log_base=None)
    printed = np.array([line.split()[2:] for line in lines[1:]], float).T
    wanted = [tables[name].reshape(-1) for name in ("u", "p_adjusted", "log2_fold_change")]
    np.testing.assert_allclose(printed, wanted, rtol=1e-5)
