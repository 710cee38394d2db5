"""Seeded cells for the rank-sum test, and what SciPy and NumPy say about them."""

import warnings

import numpy as np
import pytest
from scipy import sparse, stats

import headrace as hr

DEFAULTS = ("u", "z", "p", "p_adjusted", "log2_fold_change")
EXTRAS = ("neg_log10_p", "auc", "mean", "mean_other", "share", "share_other")
LAYOUTS = {
    "C": np.ascontiguousarray,
    "F": np.asfortranarray,
    "csr": sparse.csr_matrix,
    "csc": sparse.csc_array,
}


def on_stand_in(device):
    return device != "cpu" and "stand-in" in hr.devices()[1].name


def counts(cells=60, genes=7, groups=3, dtype="f4", seed=0):
    """Mostly zeros, with ties, and higher in the later groups. Every group has a cell."""
    rng = np.random.default_rng(seed)
    labels = rng.permutation(np.arange(cells) % groups)
    rates = rng.uniform(0.1, 2, genes) * (1 + labels[:, None] / groups)
    return rng.poisson(rates).astype(dtype), labels


def corpus_cases():
    """Each file, and a column of labels."""
    return [
        ("osmfish_cortex_counts", "CellType"),
        ("pbmc68k_reduced", "bulk_labels"),
        ("pbmc_small_csc", "groups"),
        ("pbmc_small_missing_labels", "groups"),
        ("pbmc_nan_values", "louvain"),
        ("anndata_0.7.8_lzf", "obs_cat"),
        ("mini_uint16", "made_up"),
        ("mini_int64_negative", "made_up"),
    ]


def read_case(corpus, name, column):
    anndata = pytest.importorskip("anndata", reason="anndata is not installed")
    with warnings.catch_warnings(action="ignore"):  # about old layouts
        adata = anndata.read_h5ad(corpus / "h5ad" / f"{name}.h5ad")
    if column not in adata.obs:
        adata.obs[column] = ["ab"[cell % 2] for cell in range(adata.n_obs)]
    adata.obs[column] = adata.obs[column].astype("category")
    return adata


class GpuSparse:
    """What is used of a cupyx matrix, where there is no CuPy."""

    def __init__(self, x):
        self.format, self.shape = x.format, x.shape
        for name in ("data", "indices", "indptr"):
            setattr(self, name, hr.copy(getattr(x, name), device="cuda"))

    def tocsr(self):
        raise AssertionError("there was no need to convert")


def resident(x):
    return GpuSparse(x) if sparse.issparse(x) else hr.copy(x, device="cuda")


def _test_one(own, other, ranks, tie_correct, continuity, alternative):
    """`ranks` are those of both sides together."""
    pairs, total = len(own) * len(other), len(ranks)
    if pairs == 0:
        return np.repeat([[0.0], [0.0], [1.0]], ranks.shape[1], axis=1)
    u, p = stats.mannwhitneyu(own, other, continuity, alternative, method="asymptotic")
    # Ties need no term of their own where the variance is taken from the ranks themselves.
    spread = ranks.var(axis=0) if tie_correct else (total**2 - 1) / 12
    excess = u - pairs / 2
    towards = {"two-sided": np.sign(excess), "greater": 1, "less": -1}[alternative]
    z = (excess - continuity * towards / 2) / np.sqrt(pairs * spread / (total - 1))
    if not tie_correct:
        tails = {"two-sided": 2 * stats.norm.sf(abs(z)), "greater": stats.norm.sf(z)}
        p = tails.get(alternative, stats.norm.cdf(z))
    constant = (ranks == ranks[0]).all(axis=0)
    return u, np.where(constant, 0, z), np.where(constant, 1, p)


def _summaries(values, log_base, mean_in_log_space, pseudocount):
    """The mean, the share, and the side of a fold change."""

    def linear(x):
        return x if log_base is None else np.expm1(x * np.log(log_base))

    size = np.float64(len(values))
    mean = (values if mean_in_log_space else linear(values)).sum(axis=0) / size
    level = (linear(mean) if mean_in_log_space else mean) + pseudocount
    return mean, np.count_nonzero(values, axis=0) / size, level


@np.errstate(all="ignore")
def expected(
    x,
    labels,
    groups,
    *,
    reference=None,
    cells=None,
    tie_correct=True,
    continuity=False,
    alternative="two-sided",
    correction="benjamini-hochberg",
    log_base=np.e,
    mean_in_log_space=True,
    pseudocount=1e-9,
):
    """Each output but neg_log10_p, for `groups`."""
    x, labels = x.toarray() if sparse.issparse(x) else np.asarray(x), np.asarray(labels)
    if cells is not None:
        x, labels = x[cells], labels[cells]
    values = keys = x.astype("f8")
    if x.dtype.kind in "iu" and x.itemsize == 8:  # float64 would make ties of large neighbours
        keys = np.unique(x, return_inverse=True)[1].reshape(x.shape).astype("f8")
    takes_part = slice(None) if reference is None else np.isin(labels, [*groups, reference])
    sound = ~np.isnan(values[takes_part]).any(axis=0)
    keys, values = keys[:, sound], values[:, sound]
    names = [name for name in DEFAULTS + EXTRAS if name != "neg_log10_p"]
    tables = {name: np.full((len(groups), len(sound)), np.nan) for name in names}
    scale = log_base, mean_in_log_space, pseudocount
    for row, group in enumerate(groups if sound.any() else []):
        own = labels == group
        other = ~own if reference is None else labels == reference
        if row == 0 or reference is not None:
            ranks = stats.rankdata(keys[own | other], axis=0)
        u, z, p = _test_one(keys[own], keys[other], ranks, tie_correct, continuity, alternative)
        bonferroni = np.minimum(p * len(p), 1)
        adjusted = bonferroni if correction == "bonferroni" else stats.false_discovery_control(p)
        mean, share, level = _summaries(values[own], *scale)
        mean_other, share_other, level_other = _summaries(values[other], *scale)
        fold = np.where((level == 0) & (level_other == 0), 0, np.log2(level / level_other))
        auc = u / (own.sum() * other.sum())
        found = u, z, p, adjusted, fold, auc, mean, mean_other, share, share_other
        for name, table in zip(names, found, strict=True):
            tables[name][row, sound] = table
    return tables


def assert_agrees(result, tables, names=None):
    """U exactly, and p to 1e-10 of itself. Means may cancel, so they get an absolute allowance."""
    allowances = {"z": 1e-12, "mean": 1e-12, "mean_other": 1e-12, "log2_fold_change": 1e-7}
    for name in names or tables:
        got, table = getattr(result, name), tables[name]
        assert (got.dtype, got.shape) == (table.dtype, table.shape)
        if name == "log2_fold_change":  # where NumPy's expm1 overflows, ours has an answer
            got = np.where(np.isinf(table) & (abs(got) > 500), table, got)
        relative, absolute = (0, 0) if name == "u" else (1e-10, allowances.get(name, 1e-300))
        np.testing.assert_allclose(got, table, relative, absolute, err_msg=name)


def check(x, labels, *, device=None, groups=None, given=None, **options):
    """Tests `given`, which is another form of `x`, and returns the result if it is right."""
    matrix = x if given is None else given
    result = hr.ranksum(matrix, labels, groups=groups, outputs="all", device=device, **options)
    assert_agrees(result, expected(x, labels, result.groups, **options))
    return result


def assert_same(result, other):
    assert (result.groups.tolist(), result.outputs) == (other.groups.tolist(), other.outputs)
    for name in (*result.outputs, "gene_indices", "has_nan"):
        np.testing.assert_array_equal(getattr(result, name), getattr(other, name), err_msg=name)
