"""Callers' matrices, dense or sparse and of any library, as the rank-sum test takes them."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from headrace._borrow import borrow_input, on_host
from headrace._native import View
from headrace._transform import copy

_DENSE = 0  # hr_matrix_format
_SPARSE = {"csr": 1, "csc": 2}

# For each type that the library lacks, the narrowest that holds its values.
_WIDER_VALUES = {"float16": "float32", "bfloat16": "float32"}
_WIDER_INDICES = dict.fromkeys(["int8", "uint8", "int16", "uint16"], "int32")


class Matrix(NamedTuple):
    """An hr_matrix."""

    format: int
    cells: int
    genes: int
    values: View
    indices: View | None
    indptr: View | None

    def on_host(self, stream: int, threads: int | None) -> "Matrix":
        def moved(view: View | None) -> Any:
            return view and borrow_input(copy(view, device="cpu", stream=stream, threads=threads))

        return Matrix(*self[:3], moved(self.values), moved(self.indices), moved(self.indptr))


def _offers(x: object, *names: str) -> bool:
    """Asks the type, as a DataFrame would answer with its columns."""
    return any(hasattr(type(x), name) for name in names)


def _is_tensor(x: object) -> bool:
    return _offers(x, "crow_indices")


def _type_name(array: Any) -> str:
    return str(getattr(array, "dtype", "")).removeprefix("torch.")


def _in_known_type(array: Any, wider: dict[str, str]) -> Any:
    name = _type_name(array)
    if _is_tensor(array):
        array = array.detach()
        if name == "bool":
            return array.byte()
        if name in wider:
            return array.int() if wider[name] == "int32" else array.float()
    elif name == "bool":
        return array.view("uint8")
    return array.astype(wider[name]) if name in wider else array


def as_numpy(x: Any, stream: int) -> NDArray[Any]:
    """For arrays with one element for each cell, which may be on a GPU."""
    if not _is_tensor(x) and not hasattr(x, "__cuda_array_interface__"):
        return np.asarray(x)
    array = on_host(_in_known_type(x, _WIDER_VALUES), stream)
    return array.astype(bool) if _type_name(x) == "bool" else array


def refuse_lazy(x: object) -> None:
    if _offers(x, "obs_names"):
        raise TypeError("X must be a matrix, such as adata.X; rank_genes_groups takes an AnnData")
    if _offers(x, "to_memory", "compute", "chunks"):
        raise TypeError(
            f"the matrix is backed or lazy ({type(x).__name__}): load it into memory first, "
            "or give its file to ranksum_h5ad, or a Dask array to headrace.dask.ranksum"
        )


def _frame_as_matrix(frame: Any) -> Any:
    if len(frame.columns) and all(getattr(d, "fill_value", None) == 0 for d in frame.dtypes):
        return frame.sparse.to_coo()
    array = frame.to_numpy()
    if array.dtype == object and all(dtype.kind in "biuf" for dtype in frame.dtypes):
        return frame.to_numpy("float64", na_value=np.nan)
    return array


def _scipy_parts(x: Any) -> tuple[str, Any, Any, Any]:
    """Also for CuPy. Most methods of these matrices may put them in order, so none is called."""
    if x.format not in _SPARSE:
        x = x.tocsr()
    elif _type_name(x) == "bool" and _offers(x, "check_format"):
        x = x.copy()  # True twice at one index is True, but 2 in any type that the library has
        x.check_format(full_check=True)
        x.sum_duplicates()
    return x.format, x.data, x.indices, x.indptr


def _tensor_parts(x: Any) -> tuple[str, Any, Any, Any]:
    x = x.detach()
    if str(x.layout) == "torch.sparse_csc":
        return "csc", x.values(), x.row_indices(), x.ccol_indices()
    if str(x.layout) != "torch.sparse_csr":
        x = x.to_sparse_csr()
    return "csr", x.values(), x.col_indices(), x.crow_indices()


def _borrow_run(array: Any, wider: dict[str, str], stream: int) -> View:
    refuse_lazy(array)
    view = borrow_input(_in_known_type(array, wider), stream)
    if len(view.shape) != 1:
        raise ValueError(f"the arrays of a sparse matrix have one axis, not the shape {view.shape}")
    return view if view.dense else borrow_input(copy(view, stream=stream))


def _checked_shape(shape: tuple[int, ...]) -> tuple[int, int]:
    if len(shape) != 2:
        raise ValueError(f"the matrix must be cells by genes, not of shape {tuple(shape)}")
    return shape[0], shape[1]


def gene_names(x: Any) -> NDArray[Any] | None:
    return np.array(x.columns, object) if _offers(x, "iterrows") else None


def borrow_matrix(x: Any, stream: int) -> Matrix:
    """Copies only arrays of a type, and sparse matrices of a format, that the library lacks."""
    refuse_lazy(x)
    if _offers(x, "iterrows"):
        x = _frame_as_matrix(x)
    if _offers(x, "tocsr"):
        parts_of = _scipy_parts
    elif _is_tensor(x) and str(x.layout) != "torch.strided":
        parts_of = _tensor_parts
    else:
        if isinstance(x, list | tuple):
            x = np.asarray(x)
        view = borrow_input(_in_known_type(x, _WIDER_VALUES), stream)
        return Matrix(_DENSE, *_checked_shape(view.shape), view, None, None)
    cells, genes = _checked_shape(x.shape)
    layout, values, indices, indptr = parts_of(x)
    return Matrix(
        _SPARSE[layout],
        cells,
        genes,
        _borrow_run(values, _WIDER_VALUES, stream),
        _borrow_run(indices, _WIDER_INDICES, stream),
        _borrow_run(indptr, _WIDER_INDICES, stream),
    )
