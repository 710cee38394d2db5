"""What the rank-sum test takes as matrices and labels, what it refuses, and its result."""

import copy
import pickle
import signal
import subprocess
import sys
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import headrace as hr
from arrays import placed
from ranks import (
    DEFAULTS,
    EXTRAS,
    LAYOUTS,
    assert_agrees,
    assert_same,
    check,
    counts,
    expected,
    on_stand_in,
    resident,
)

X, LABELS = counts()
NAMES = np.array(["g10", "g2", "B cell"])[LABELS]


def with_parts(x, **parts):
    """SciPy's constructors would convert or refuse these arrays."""
    changed = x.copy()
    for name, part in parts.items():
        setattr(changed, name, part)
    return changed


def with_index_types(x, indices, indptr):
    return with_parts(x, indices=x.indices.astype(indices), indptr=x.indptr.astype(indptr))


CSR = sparse.csr_array(X)
FORMS = {
    "list": X.tolist(),
    "np.matrix": sparse.csr_matrix(X).todense(),
    "float16": X.astype("f2"),
    "byte-swapped": X.astype(">f8"),
    "reversed": X[::-1, ::-1].copy()[::-1, ::-1],
    "strided": X.repeat(2, axis=0).repeat(3, axis=1)[::2, ::3],
    "frame": pd.DataFrame(X),
    "mixed frame": pd.DataFrame(X).astype({0: "i8", 1: "Int32", 2: "Float64"}),
    "sparse frame": pd.DataFrame(X).astype(pd.SparseDtype("f4", 0)),
    "frame with odd columns": pd.DataFrame(X, columns=["chunks", "tocsr", "dtype", *"abcd"]),
    **{name: CSR.asformat(name) for name in ("coo", "lil", "dok", "bsr", "dia")},
    "csc_matrix": sparse.csc_matrix(X),
    "narrow indices": with_index_types(CSR, "u1", "i2"),
    "unsigned indices": with_index_types(CSR, "u4", "u8"),
    "mixed indices": with_index_types(CSR, "i4", "i8"),
    "strided values": with_parts(CSR, data=CSR.data.repeat(2)[::2]),
}


@pytest.mark.parametrize("form", FORMS)
def test_forms_of_matrix(form):
    check(X, LABELS, given=FORMS[form])


def test_boolean_matrices():
    check(X > 0, LABELS)
    check(X > 0, LABELS, given=CSR > 0)
    twice = sparse.csr_array(([True] * 4, [0, 0, 0, 1], [0, 2, 3, 4]), shape=(3, 2))
    check(twice.toarray(), [0, 1, 1], given=twice)
    assert twice.nnz == 4


def test_arrays_on_a_gpu(gpu):
    transposed = placed(X.T.copy(), gpu, lambda x: x.T)
    result = hr.ranksum(transposed, resident(LABELS), cells=resident(np.arange(50)), stream=0)
    assert_agrees(result, expected(X, LABELS, range(3), cells=np.arange(50)))
    check(X, LABELS, given=transposed, device="cpu")


def test_read_only_inputs_are_used_where_they_are():
    x = sparse.csr_matrix(X)
    x.indices[: x.indptr[1]] = x.indices[: x.indptr[1]][::-1]
    x = sparse.csr_matrix((x.data, x.indices, x.indptr))
    for part in (x.data, x.indices, x.indptr):
        part.flags.writeable = False
    state = dict(vars(x))
    check(x.copy(), LABELS, given=x)
    assert vars(x).keys() == state.keys()  # SciPy notes there what it has been asked about order
    assert all(vars(x)[name] is value for name, value in state.items())


@pytest.fixture
def real_gpu(gpu):
    if on_stand_in(gpu):
        pytest.skip("other libraries cannot use the stand-in driver")
    return gpu


def test_cupy(real_gpu):
    cupy = pytest.importorskip("cupy", reason="CuPy is not installed")
    import cupyx.scipy.sparse as gpu_sparse

    x, labels = counts(5000, 70)
    dense = cupy.asarray(x)
    forms = [dense, cupy.asfortranarray(dense), dense.astype("f2"), dense.astype("i8")]
    forms += [
        gpu_sparse.csr_matrix(sparse.csr_matrix(x)),
        gpu_sparse.csc_matrix(sparse.csc_matrix(x)),
    ]
    forms += [gpu_sparse.coo_matrix(sparse.coo_matrix(x))]
    tables = expected(x, labels, range(3))
    for given in forms:
        for device in (None, "cpu", cupy.cuda.Device(0)):
            assert_agrees(hr.ranksum(given, cupy.asarray(labels), device=device), tables)
    check(x[:, ::2], labels, given=dense[:, ::2])
    check(x > 1, labels, given=dense > 1)
    gpu_labels = cupy.asarray(labels)
    result = hr.ranksum(dense, gpu_labels == 1, cells=gpu_labels < 2, reference=False)
    assert_agrees(result, expected(x, labels, [1], reference=0))
    assert hr.ranksum(dense, gpu_labels, groups=gpu_labels[:1]).groups.tolist() == [labels[0]]
    with cupy.cuda.Stream(non_blocking=True) as stream:
        assert_agrees(hr.ranksum((dense + 1) - 1, labels, stream=stream), tables)
    np.testing.assert_array_equal(dense.get(), x)


@pytest.mark.filterwarnings("ignore:Sparse")
def test_pytorch(device):
    torch = pytest.importorskip("torch", reason="PyTorch is not installed")
    if device == "cuda" and (on_stand_in(device) or not torch.cuda.is_available()):
        pytest.skip("PyTorch has no GPU")
    x, labels = counts(5000, 70)
    dense, tensor_labels = torch.tensor(x, device=device), torch.tensor(labels, device=device)
    forms = [dense, dense.T.contiguous().T, dense.half(), dense.bfloat16(), dense.long()]
    forms += [dense.to_sparse_csr(), dense.to_sparse_csc(), dense.to_sparse()]
    forms += [dense.half().to_sparse_csr(), dense.clone().requires_grad_()]
    forms += [dense.to_sparse_csr().requires_grad_()]
    tables = expected(x, labels, range(3))
    for given in forms:
        for where in (None, "cpu", dense.device):
            assert_agrees(hr.ranksum(given, tensor_labels, device=where), tables)
    check(x > 1, labels, given=dense > 1)
    check(x * 0, labels, given=(dense * 0).to_sparse_csr())
    result = hr.ranksum(dense, tensor_labels == 1, cells=tensor_labels < 2, reference=False)
    assert_agrees(result, expected(x, labels, [1], reference=0))
    assert hr.ranksum(dense, labels, groups=tensor_labels[:1]).groups.tolist() == [labels[0]]
    with pytest.raises(ValueError, match="cells by genes"):
        hr.ranksum(dense[None], labels)
    np.testing.assert_array_equal(dense.cpu().numpy(), x)


def labels_of(names, missing=None):
    """The three groups under these names, and if there is a `missing`, no label for some cells."""
    spelled = [names[label] for label in LABELS]
    return spelled if missing is None else [*missing * 5, *spelled[5:]]


TEXT, NUMBERS, FLOATS = ["B cell", "g2", "g10"], [-3, 0, 10], [0.5, 2.0, 10.0]
HUGE = [2**63, 2**63 + 1, 2**64 - 1]
SPELLINGS = [
    (TEXT, labels_of(TEXT)),
    (TEXT, np.array(labels_of(TEXT))),
    (TEXT, np.array(labels_of(TEXT), "S")),
    (TEXT, pd.Index(labels_of(TEXT))),
    (TEXT[::-1], pd.Categorical(labels_of(TEXT[::-1]), ["g10", "unused", "g2", "B cell"])),
    (["1", "02", "10"], tuple(labels_of(["1", "02", "10"]))),
    (["", "nan", "é"], np.array(labels_of(["", "nan", "é"]))),
    (NUMBERS, labels_of(NUMBERS)),
    (NUMBERS, pd.Series(labels_of(NUMBERS))),
    (NUMBERS, pd.CategoricalIndex(labels_of(NUMBERS))),
    ([-128, 0, 127], np.array(labels_of([-128, 0, 127]), "i1")),
    (HUGE, np.array(labels_of(HUGE), "u8")),
    ([2, 10, "a"], labels_of([2, 10, "a"])),
]
WITH_MISSING = [
    *((TEXT, labels_of(TEXT, [missing])) for missing in (None, np.nan, pd.NA, np.float32("nan"))),
    (TEXT, np.array(labels_of(TEXT, [None]), object)),
    (TEXT, pd.Series(labels_of(TEXT, [None]))),
    (TEXT, pd.array(labels_of(TEXT, [None]), "string")),
    (TEXT, pd.Series(pd.Categorical(labels_of(TEXT, [None]), TEXT))),
    (NUMBERS, pd.Series(labels_of(NUMBERS, [None]), dtype="Int64")),
    (NUMBERS, np.ma.masked_equal(labels_of(NUMBERS, [7]), 7)),
    (FLOATS, np.array(labels_of(FLOATS, [np.nan]), "f4")),
    (FLOATS, pd.Series(labels_of(FLOATS, [None]), dtype="Float64")),
]


@pytest.mark.parametrize(
    ("cases", "codes"), [(SPELLINGS, LABELS), (WITH_MISSING, labels_of(range(3), [-1]))]
)
def test_kinds_of_label(cases, codes):
    tables = expected(X, codes, range(3))
    for names, labels in cases:
        result = hr.ranksum(X, labels)
        order = sorted(names, key=["", "é", "nan"].index) if "é" in names else names
        assert result.groups.tolist() == order, labels
        assert_agrees(hr.ranksum(X, labels, groups=names), tables, DEFAULTS)


@pytest.mark.parametrize("convert", [np.array, list, lambda x: pd.array(x, "boolean")])
def test_boolean_labels(convert):
    result = hr.ranksum(X, convert(LABELS == 1), reference="False")
    assert (result.groups.tolist(), result.options.reference) == ([True], False)
    assert_agrees(result, expected(X, LABELS == 1, [True]))


@pytest.mark.parametrize("labels", [LABELS, LABELS.astype("f4"), LABELS.astype(str)])
def test_a_group_is_found_by_number_or_by_text(labels):
    tables = expected(X, LABELS, [2, 1], reference=0)
    for zero, others in ((0, ["2", 1.0]), ("0", np.array([2, 0, 1]))):
        result = hr.ranksum(X, labels, reference=zero, groups=others)
        assert result.options.reference == labels[LABELS == 0][0]
        assert_agrees(result, tables)


def test_a_label_itself_comes_before_its_spelling():
    labels = labels_of([0, "0", 1])
    assert hr.ranksum(X, labels, reference=0).groups.tolist() == [1, "0"]
    assert hr.ranksum(X, labels, reference="0").groups.tolist() == [0, 1]
    assert hr.ranksum(X, NAMES, groups="g2").groups.tolist() == ["g2"]


def test_cells_as_a_mask_or_as_indices():
    mask = (LABELS != 1) & (np.arange(60) > 7)
    tables = expected(X, LABELS, [0, 2], cells=mask)
    nullable = pd.Series(mask, dtype="boolean").where(np.arange(60) > 2)
    indices = np.flatnonzero(mask)
    for cells in (mask, mask.tolist(), pd.Series(mask), nullable, indices[::-1], indices - 60):
        result = hr.ranksum(X, LABELS, cells=cells)
        assert result.groups.tolist() == [0, 2]
        assert result.sizes.tolist() == np.bincount(LABELS[mask])[::2].tolist()
        assert result.sizes_other.tolist() == result.sizes[::-1].tolist()
        np.testing.assert_array_equal(result.cells, mask)
        assert_agrees(result, tables)


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"reference": "b-cell"}, hr.NotFoundError, "'b-cell'.*reference.*nearest are 'B cell'$"),
        ({"reference": "rest"}, ValueError, "there are 'B cell', 'g2', 'g10'$"),
        ({"groups": ["g2", "g1"]}, hr.NotFoundError, "'g1'.*group; the nearest are 'g10'"),
        ({"reference": "g2", "cells": NAMES != "g2"}, hr.NotFoundError, "no cell among `cells`"),
        ({"reference": ["g2"]}, TypeError, "one label"),
        ({"groups": ["g2", "g2"]}, ValueError, "'g2' twice"),
        ({"groups": []}, ValueError, "groups is empty"),
        ({"groups": ["g2"], "reference": "g2"}, ValueError, "no group to test but the reference"),
        ({"labels": NAMES[1:]}, ValueError, "59 labels, but the matrix has 60 cells"),
        ({"X": X.T}, ValueError, "60 labels, but the matrix has 7 cells.*transpose"),
        ({"labels": "cell_type"}, ValueError, "for each cell, not be one str"),
        ({"labels": X}, ValueError, r"of shape \(60, 7\)"),
        ({"labels": X.tolist()}, TypeError, "one string or number"),
        ({"labels": [None] * 60}, ValueError, "no cell has a label"),
        ({"cells": []}, ValueError, "no cell among `cells` has a label"),
        ({"cells": [True] * 59}, ValueError, "59 elements, and must have 60"),
        ({"cells": [3, 60]}, ValueError, "index 60"),
        ({"cells": LABELS % 2}, ValueError, "must be boolean"),
        ({"cells": [0.5]}, TypeError, "boolean mask or integer indices"),
        ({"X": X[:, 0]}, ValueError, r"cells by genes, not of shape \(60,\)"),
        ({"X": X.astype("c8")}, TypeError, "not complex64"),
        ({"X": CSR.astype("c8")}, TypeError, "not complex64"),
        ({"X": np.ma.masked_equal(X, 0)}, TypeError, "masked"),
        ({"X": pd.DataFrame(X).assign(name="a")}, TypeError, "not object"),
        ({"alternative": "two.sided"}, ValueError, "'two-sided', 'greater', 'less'"),
        ({"correction": "holm"}, ValueError, "'benjamini-hochberg', 'bonferroni'"),
        ({"outputs": ["pvals"]}, ValueError, "'p_adjusted'.*not 'pvals'"),
        ({"tie_correct": "no"}, TypeError, "True or False"),
        ({"top": 0}, ValueError, "top must be at least 1"),
        ({"top": 2.5}, TypeError, "top must be an integer"),
        ({"log_base": 1}, ValueError, "above 1"),
        ({"log_base": "e"}, TypeError, "must be a number"),
        ({"pseudocount": -1}, ValueError, "at least 0"),
        ({"pseudocount": np.nan}, ValueError, "finite"),
        ({"threads": 0}, ValueError, "threads"),
        ({"memory_limit": 1}, hr.LimitError, "limit"),
        ({"device": "gpu"}, ValueError, '"cuda"'),
        ({"device": "cuda:99"}, hr.DeviceError, "."),
        ({"temp_dir": 3}, TypeError, "PathLike"),
    ],
)
def test_bad_arguments(arguments, error, message):
    with pytest.raises(error, match=message):
        hr.ranksum(**{"X": X, "labels": NAMES, **arguments})


@pytest.mark.parametrize("layout", ["csr", "csc"])
@pytest.mark.parametrize(
    ("part", "place", "value", "message"),
    [
        ("indptr", 0, -1, r"indptr\[0\]"),
        ("indptr", 4, 1, r"indptr\[4\]"),
        ("indptr", -1, 10**6, "indptr.*1000000"),
        ("indices", 33, 60, r"\b33\b.*\b60\b|\b60\b.*\b33\b"),
        ("indices", 33, -1, r"\b33\b.*-1|-1.*\b33\b"),
    ],
)
def test_a_malformed_matrix_says_where(device, layout, part, place, value, message):
    x = LAYOUTS[layout](X)
    getattr(x, part)[place] = value
    for given in (x, *([resident(x)] if device == "cuda" else [])):
        with pytest.raises(hr.FormatError, match=message):
            hr.ranksum(given, LABELS, device=device)


@pytest.mark.parametrize("part", ["data", "indices", "indptr"])
def test_a_short_or_misshapen_part_of_a_sparse_matrix(part):
    array = getattr(CSR, part)
    for bad in (array[:-1], array[None]):
        with pytest.raises((ValueError, hr.FormatError), match=r"indptr|indices|one axis"):
            hr.ranksum(with_parts(CSR, **{part: bad}), LABELS)


@pytest.mark.parametrize("x", [X, CSR], ids=["dense", "sparse"])
def test_backed_matrices_are_refused(tmp_path, x):
    anndata = pytest.importorskip("anndata", reason="anndata is not installed")
    anndata.AnnData(x).write_h5ad(tmp_path / "cells.h5ad")
    adata = anndata.read_h5ad(tmp_path / "cells.h5ad", backed="r")
    with pytest.raises(TypeError, match="backed or lazy"):
        hr.ranksum(adata.X, LABELS)
    with pytest.raises(TypeError, match=r"such as adata\.X"):
        hr.ranksum(adata, LABELS)
    adata.file.close()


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
    first = np.flatnonzero((LABELS[1] != LABELS) & (x[:60, 1] != x[1, 1]))[0]
    x[[1, first], 1] = x[[first, 1], 1]


@pytest.mark.parametrize(
    "change",
    [
        swap_two_cells,
        lambda x: np.multiply(x, 2, out=x),
        lambda x: x.resize((60, 7), refcheck=False),
    ],
)
def test_a_changed_matrix_gives_no_means(change):
    x = np.tile(X, (1, 30)).copy()
    result = hr.ranksum(x, LABELS, log_base=None, pseudocount=0)  # so doubling changes no result
    change(x)
    with pytest.raises(hr.Error, match=r"matrix has changed.*outputs="):
        _ = result.mean
    assert result.auc.shape == (3, 210)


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
    previous = signal.signal(signal.SIGALRM, signal.default_int_handler)
    try:
        signal.setitimer(signal.ITIMER_REAL, 0.2)
        with pytest.raises(KeyboardInterrupt):
            hr.ranksum(x, labels, memory_limit=2**27)
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, previous)
    check(X, LABELS)
