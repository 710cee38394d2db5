"""The result of a rank-sum test, and how the call shares a process."""

import copy
import pickle
import subprocess
import sys
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import headrace as hr
from processes import alarm
from ranks import (
    DEFAULTS,
    EXTRAS,
    assert_agrees,
    assert_same,
    check,
    counts,
    expected,
)

X, LABELS = counts()
CSR = sparse.csr_array(X)
NAMES = np.array(["g10", "g2", "B cell"])[LABELS]


def test_the_result_records_its_options(tmp_path):
    options = {"tie_correct": False, "continuity": True, "alternative": "less", "top": 3}
    options |= {"correction": "bonferroni", "log_base": 2, "mean_in_log_space": False}
    options |= {"pseudocount": 0.25, "reference": "g2"}
    result = hr.ranksum(X, NAMES, temp_dir=tmp_path, **options)
    assert result.options == hr.RankSumOptions(**options)
    assert not list(tmp_path.iterdir())
    assert "2 groups against 'g2', the top 3 of 7 genes" in repr(result)
    assert "tie_correct=False" in repr(result)
    assert hr.ranksum(X, NAMES).options.tie_correct


def test_outputs_add_to_the_defaults_or_choose_among_them():
    assert hr.ranksum(X, LABELS).outputs == DEFAULTS
    assert hr.ranksum(X, LABELS, outputs="auc").outputs == (*DEFAULTS, "auc")
    tables = expected(X, LABELS, range(3))
    for name in DEFAULTS:
        alone = hr.ranksum(X, LABELS, outputs=["share", name])
        assert alone.outputs == (name, "share")
        assert_agrees(alone, tables, alone.outputs)
        for absent in ("mean", "neg_log10_p"):
            with pytest.raises(AttributeError, match=f"{absent} was not computed.*outputs="):
                getattr(alone, absent)


@pytest.mark.parametrize("top", [None, 3])
def test_other_outputs_come_on_first_use(device, top):
    x, labels, cells = X.copy(), LABELS.astype("i4"), np.arange(60) > 4
    asked = hr.ranksum(x, labels, cells=cells, top=top, device=device, outputs="all")
    result = hr.ranksum(x, labels, cells=cells, top=top, device=device)
    labels[:], cells[:] = 0, False
    matrix = weakref.ref(x)
    del x
    assert matrix() is not None
    for name in EXTRAS:
        np.testing.assert_allclose(getattr(result, name), getattr(asked, name), rtol=1e-14)
    assert matrix() is None
    assert result.mean is result.mean


def swap_two_cells(x):
    other = np.flatnonzero((LABELS[1] != LABELS) & (x[:, 1] != x[1, 1]))[0]
    x[[1, other], 1] = x[[other, 1], 1]


def double(x):
    x *= 2


@pytest.mark.parametrize(
    ("x", "options", "change"),
    [
        (X, {}, swap_two_cells),
        (X, {}, double),
        (X, {}, lambda x: x.resize((60, 3), refcheck=False)),
        # Here doubling changes none of the default outputs.
        (X, {"log_base": None, "pseudocount": 0}, double),
        (X - X.mean(axis=0), {"groups": [0]}, double),
    ],
)
def test_a_changed_matrix_gives_no_means(x, options, change):
    x = x.copy()
    assert hr.ranksum(x, LABELS, **options).mean[0] == pytest.approx(x[LABELS == 0].mean(axis=0))
    result = hr.ranksum(x, LABELS, **options)
    change(x)
    with pytest.raises(hr.Error, match=r"matrix has changed.*outputs="):
        _ = result.mean
    assert result.auc.shape == result.u.shape


def test_tidying_a_sparse_matrix_is_no_change():
    x = CSR[:, ::-1]
    x.data[::5] = 0
    result = hr.ranksum(x, LABELS)
    x.sort_indices()
    x.eliminate_zeros()
    assert_agrees(result, expected(x, LABELS, range(3)))


def test_a_pickle_holds_the_results_and_not_the_matrix():
    x = np.tile(X, (100, 1))
    result = hr.ranksum(x, np.tile(NAMES, 100), top=4)
    assert len(pickle.dumps(result)) < x.nbytes // 20
    restored = pickle.loads(pickle.dumps(result))
    assert_same(restored, result)
    assert restored.options == result.options
    np.testing.assert_array_equal(restored.auc, result.auc)
    with pytest.raises(AttributeError, match="outputs="):
        _ = restored.mean
    means = result.mean
    np.testing.assert_array_equal(copy.deepcopy(result).mean, means)


def test_to_frame():
    frame = hr.ranksum(X, NAMES).to_frame()
    assert list(frame) == ["group", "gene", *DEFAULTS]
    assert frame["group"].tolist() == np.repeat(["B cell", "g2", "g10"], 7).tolist()
    assert frame["gene"].tolist() == [*range(7)] * 3
    tables = expected(X, NAMES, ["B cell", "g2", "g10"])
    np.testing.assert_array_equal(frame["u"], tables["u"].reshape(-1))
    best = hr.ranksum(pd.DataFrame(X, columns=[*"abcdefg"]), NAMES, top=1).to_frame(["z", "mean"])
    assert list(best) == ["group", "gene", "z", "mean"]
    assert best["gene"].tolist() == ["abcdefg"[gene] for gene in tables["z"].argmax(axis=1)]
    np.testing.assert_allclose(best["z"], tables["z"].max(axis=1))
    few = hr.ranksum(X, NAMES, outputs=["p", "mean", "share"]).to_frame("mean")
    assert list(few) == ["group", "gene", "p", "mean"]
    np.testing.assert_allclose(few["mean"], tables["mean"].reshape(-1))


@pytest.mark.parametrize("names", [np.float32([0.1, 0.2, 0.3]), np.arange(3).astype("M8[ns]")])
def test_the_recorded_reference_is_written_as_its_label_is(names):
    recorded = hr.ranksum(X, names[LABELS], reference=names[1]).options.reference
    assert str(recorded) == str(names[1])
    assert hr.ranksum(X, names[LABELS], reference=recorded).groups.tolist() == names[::2].tolist()


def test_only_numpy_is_needed():
    code = (
        "import sys; sys.modules.update(pandas=None, scipy=None); import headrace as hr; "
        "r = hr.ranksum([[1], [2], [3]], ['a', 'b', 'b']); print(r.u.tolist(), r.mean.tolist())"
    )
    printed = subprocess.check_output([sys.executable, "-c", code], text=True)
    assert printed == "[[0.0], [2.0]] [[1.0], [2.5]]\n"


def test_many_threads_may_test_at_once():
    first = check(CSR, LABELS)
    with ThreadPoolExecutor(4) as pool:
        for result in pool.map(lambda _: hr.ranksum(CSR, LABELS, outputs="all"), range(12)):
            assert_same(result, first)


def test_ctrl_c_stops_a_test():
    """The whole of it would take many minutes."""
    column = np.random.default_rng(0).random((100_000, 1), "f4")
    x, labels = np.broadcast_to(column, (100_000, 1_000_000)), np.arange(100_000) % 2
    with pytest.raises(KeyboardInterrupt), alarm(0.2):
        hr.ranksum(x, labels, memory_limit=2**27)
    check(X, LABELS)
