"""The rank-sum test at sizes where counts overflow, and where methods change."""

import math
import os
import tracemalloc

import numpy as np
import pytest
from scipy import sparse

import headrace as hr
from ranks import DEFAULTS, assert_agrees, assert_same, counts, expected, on_stand_in, resident


def assert_exact(result, gene, table):
    """From the cells at each of the gene's rising values (rows) in each group, in Python's ints."""
    table, reference = table.astype(object), result.options.reference
    for row, group in enumerate(result.groups):
        own = table[:, group]
        other = table.sum(axis=1) - own if reference is None else table[:, reference]
        pairs, total = own.sum() * other.sum(), (own + other).sum()
        twice_u = (own * (2 * other.cumsum() - other)).sum()
        variance = pairs * (total**3 - ((own + other) ** 3).sum()) / (12 * total * (total - 1))
        z = (twice_u - pairs) / 2 / math.sqrt(variance) if variance else 0
        assert result.u[row, gene] == twice_u / 2
        assert result.z[row, gene] == pytest.approx(z, rel=1e-12)
        assert result.p[row, gene] == pytest.approx(math.erfc(abs(z) / 2**0.5), 1e-10, 1e-300)


@pytest.mark.parametrize("reference", [None, 0])
def test_ten_million_cells(device, reference):
    """Products of sizes pass 2^32, and cubes of runs 2^64."""
    if on_stand_in(device):
        pytest.skip("too large for the stand-in driver")
    cells = 10_000_019
    rng = np.random.default_rng(0)
    labels = np.minimum(rng.integers(0, 4, cells, "i1"), 2)
    # Counts in every cell; many levels, of both signs, in a few; and all but one cell tied.
    levels = [np.arange(6), np.arange(-500, 500) / 8, np.array([0, 0.5])]
    rows = [np.arange(cells, dtype="i4"), np.arange(0, cells, 37, "i4"), np.array([5], "i4")]
    picks = [rng.integers(0, 6, cells, "i2"), rng.integers(0, 1000, len(rows[1])), np.array([1])]
    data = np.concatenate([a.astype("f4")[b] for a, b in zip(levels, picks, strict=True)])
    indptr = np.cumsum([0, *map(len, rows)], dtype="i4")
    x = sparse.csc_matrix((data, np.concatenate(rows), indptr), shape=(cells, 3))
    result = hr.ranksum(
        x if reference is None else x.tocsr(), labels, reference=reference, device=device
    )
    sizes = np.bincount(labels)
    for gene, (level, row, pick) in enumerate(zip(levels, rows, picks, strict=True)):
        table = np.bincount(pick * 3 + labels[row], minlength=3 * len(level)).reshape(-1, 3)
        table[level == 0] += sizes - table.sum(axis=0)
        assert_exact(result, gene, table)


def tiled_matrix(block, last, repeats, levels):
    """CSR of many copies of one block and then another, which hold places in `levels`."""
    block, last = sparse.csr_array(block), sparse.csr_array(last)

    def joined(first, second):
        whole = np.empty(first.size * repeats + second.size, first.dtype)
        whole[: -second.size].reshape(repeats, -1)[:] = first
        whole[-second.size :] = second
        return whole

    x = sparse.csr_array((block.shape[0] * (repeats + 1), block.shape[1]), dtype=levels.dtype)
    x.data = joined(levels[block.data], levels[last.data])
    x.indices = joined(block.indices, last.indices)  # which SciPy would widen to 64 bits
    x.indptr = np.append(0, joined(np.diff(block.indptr), np.diff(last.indptr)).cumsum(dtype="i8"))
    return x


@pytest.mark.parametrize("kind", ["counts", "logs"])
def test_more_than_2_to_the_31_entries(gpu, kind):
    if on_stand_in(gpu) or os.environ.get("HEADRACE_SKIP_HUGE"):
        pytest.skip("needs a real GPU, and HEADRACE_SKIP_HUGE not set")
    if min(each.memory_bytes for each in hr.devices()[:2]) < 60e9:
        pytest.skip("needs 60 GB on the host and on the GPU")
    check_many_entries(gpu, kind, 2**31)


def check_many_entries(gpu, kind, entries):
    """Only the last block, which lies past that many entries, makes the groups differ."""
    cells, genes, groups = 1000, 2000, 3
    rng = np.random.default_rng(0)
    block, last = rng.integers(0, 8, (2, cells, genes))
    levels = np.arange(8, dtype="u1") if kind == "counts" else np.log1p(np.arange(8, dtype="f4"))
    repeats = entries // np.count_nonzero(block) + 1
    x = tiled_matrix(block, last, repeats, levels)
    label_of_block = np.arange(repeats + 1) % groups
    labels = label_of_block.repeat(cells)
    runs = [(x, "cpu", None), (x, gpu, 0), (resident(x), gpu, None)]
    for given, device, reference in runs:
        result = hr.ranksum(given, labels, device=device, reference=reference)
        for gene in range(genes):
            table = np.outer(np.bincount(block[:, gene]), np.bincount(label_of_block[:-1]))
            table[:, label_of_block[-1]] += np.bincount(last[:, gene])
            assert_exact(result, gene, table)
    del runs, given
    hr.trim()


@pytest.mark.parametrize("reference", [None, 3, "largest"])
def test_groups_of_every_size(device, reference):
    """Groups that double in size, and then many of a few cells."""
    doublings, small = (9, 40) if on_stand_in(device) else (14 if device == "cpu" else 18, 3000)
    rng = np.random.default_rng(1)
    sizes = np.concatenate([2 ** np.arange(doublings), rng.integers(1, 6, small)])
    labels = rng.permutation(np.arange(len(sizes)).repeat(sizes))
    x = rng.poisson([0.05, 3, 400, 0.5, 9, 9], (len(labels), 6)).astype("f4")
    x[:, 3:] = np.log1p(x[:, 3:] * rng.uniform(0.5, 2, (len(labels), 1)))
    x[:, 5] -= 2
    reference = doublings - 1 if reference == "largest" else reference
    result = hr.ranksum(
        sparse.csr_array(x), labels, reference=reference, device=device, log_base=None
    )
    rows = [*range(doublings + 1), -1]
    tables = expected(x, labels, result.groups[rows], reference=reference, log_base=None)
    np.testing.assert_array_equal(result.u[rows], tables["u"])
    for name in DEFAULTS[1:]:
        np.testing.assert_allclose(getattr(result, name)[rows], tables[name], 1e-10, 1e-12)


def test_work_follows_the_entries_and_the_results(device):
    """As a dense matrix this would be 40 GB, and ranking it for each group 10^12 steps."""
    if on_stand_in(device):
        pytest.skip("too large for the stand-in driver")
    cells, genes = 1_000_000, 10_000
    rng = np.random.default_rng(0)
    places = rng.integers(0, cells, 50_000), rng.integers(0, genes, 50_000)
    x = sparse.csr_array((rng.random(50_000, "f4"), places), shape=(cells, genes))
    labels = np.arange(cells) % 50
    tracemalloc.start()
    result = hr.ranksum(x, labels, device=device, memory_limit=2**28)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2**26
    tables = expected(x[:, [genes - 1]], labels, [49])
    assert (result.u[49, -1], result.sizes[49]) == (tables["u"][0, 0], 20_000)
    assert result.p[49, -1] == pytest.approx(tables["p"][0, 0], rel=1e-10)


def test_groups_that_are_not_tested_take_no_room():
    """Each cell is a group, and a tally for each would take over 100 bytes."""
    x, labels = counts(20_000, 2)[0], np.arange(20_000)
    result = hr.ranksum(x, labels, groups=[7, 3], outputs="all", memory_limit=40 * len(x))
    assert_agrees(result, expected(x, labels, [7, 3]))


def test_a_limit_too_small_for_the_adjustment_is_refused_before_the_matrix_is_read():
    x = sparse.csr_array(([1.0], [0], [0, 1, 1]), shape=(2, 100_000))
    x.indices[0] = -1
    with pytest.raises(hr.LimitError, match="finishing the results"):
        hr.ranksum(x, [0, 1], memory_limit=2**21)


def test_batches_of_groups_leave_room_to_order_their_genes():
    x, labels = counts(20, 500, groups=10)
    whole = hr.ranksum(x, labels, top=2, outputs="z")
    for gene_bytes in range(70, 130, 6):
        limited = hr.ranksum(x, labels, top=2, outputs="z", memory_limit=500 * gene_bytes)
        assert_same(limited, whole)
