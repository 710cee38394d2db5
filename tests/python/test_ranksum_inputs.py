"""What the rank-sum test takes as matrices and labels, and what it refuses."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import headrace as hr
from arrays import placed
from ranks import (
    DEFAULTS,
    LAYOUTS,
    assert_agrees,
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
def cupy(gpu):
    if on_stand_in(gpu):
        pytest.skip("CuPy cannot use the stand-in driver")
    return pytest.importorskip("cupy", reason="CuPy is not installed")


def test_cupy_arrays(cupy):
    x, labels = counts(5000, 70)
    dense, gpu_labels = cupy.asarray(x), cupy.asarray(labels)
    tables = expected(x, labels, range(3))
    for given in (dense, cupy.asarray(x.T.copy()).T, dense.astype("f2"), dense.astype("i8")):
        for device in (None, "cpu", cupy.cuda.Device(0)):
            assert_agrees(hr.ranksum(given, gpu_labels, device=device), tables)
    check(x[:, ::2], labels, given=dense[:, ::2])
    check(x > 1, labels, given=dense > 1)
    result = hr.ranksum(dense, gpu_labels == 1, cells=gpu_labels < 2, reference=False)
    assert_agrees(result, expected(x, labels, [1], reference=0))
    assert hr.ranksum(dense, gpu_labels, groups=gpu_labels[:1]).groups.tolist() == [labels[0]]
    with cupy.cuda.Stream(non_blocking=True) as stream:
        assert_agrees(hr.ranksum((dense + 1) - 1, labels, stream=stream), tables)
    np.testing.assert_array_equal(dense.get(), x)


@pytest.mark.parametrize("kind", ["csr_matrix", "csc_matrix", "coo_matrix"])
def test_cupy_sparse_matrices(cupy, kind):
    gpu_sparse = pytest.importorskip("cupyx.scipy.sparse")
    x, labels = counts(5000, 70)
    on_host = getattr(sparse, kind)(x)
    given = getattr(gpu_sparse, kind)(on_host)
    for device in (None, "cpu"):
        assert_agrees(hr.ranksum(given, labels, device=device), expected(x, labels, range(3)))
    np.testing.assert_array_equal(given.data.get(), on_host.data)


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
    (NUMBERS, np.array(labels_of(NUMBERS), ">i4")),
    (FLOATS, np.array(labels_of(FLOATS), "f2")),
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
        assert result.groups.tolist() == result.to_frame()["group"].unique().tolist() == order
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
