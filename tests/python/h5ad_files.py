"""Writing .h5ad files with h5py alone, as each generation of anndata does."""

from typing import NamedTuple

import h5py
import numpy as np
from scipy import sparse

# 0.4 has records with fixed-length text, and 0.6 with variable-length. 0.7 has groups, and refers
# to its categories. 0.8 marks encodings, and 0.13 makes all text nullable.
GENERATIONS = (4, 6, 7, 8, 13)
FORMS = {"csr": sparse.csr_matrix, "csc": sparse.csc_matrix, "dense": np.asarray}

# Reading takes 4 MiB, so this leaves some 60 KiB for blocks of the matrix.
TIGHT = (4 << 20) + (80 << 10)


class Categorical(NamedTuple):
    codes: object
    categories: object

    def __array__(self, dtype=None, copy=None):
        """As hr.ranksum takes labels, though not in the categories' order."""
        return np.array([*self.categories, None], object)[self.codes]


def _mark(node, generation, encoding, version="0.2.0"):
    if generation >= 8:
        node.attrs.update({"encoding-type": encoding, "encoding-version": version})
    return node


def _stored(values, generation):
    values = np.asarray(values)
    if values.dtype.kind not in "UO":
        return values
    if generation == 4:
        return np.char.encode(values.astype(str))
    return values.astype(object).astype(h5py.string_dtype())


def _write_array(group, name, values, generation):
    values = _stored(values, generation)
    encoding = "string-array" if values.dtype.kind in "OS" else "array"
    return _mark(group.create_dataset(name, data=values), generation, encoding)


def _write_column(table, name, values, generation):
    if isinstance(values, Categorical) and generation == 7:
        categories = _write_array(table, f"__categories/{name}", values.categories, generation)
        _write_array(table, name, values.codes, generation).attrs["categories"] = categories.ref
    elif isinstance(values, Categorical):
        group = _mark(table.create_group(name), generation, "categorical")
        group.attrs["ordered"] = False
        _write_array(group, "codes", values.codes, generation)
        _write_array(group, "categories", values.categories, generation)
    elif np.ma.isMA(values) or (generation == 13 and np.asarray(values).dtype.kind == "U"):
        values = np.ma.asarray(values)
        kind = {"U": "string-array", "b": "boolean"}.get(values.dtype.kind, "integer")
        group = _mark(table.create_group(name), generation, f"nullable-{kind}", "0.1.0")
        _write_array(group, "values", values.data, generation)
        _write_array(group, "mask", np.ma.getmaskarray(values), generation)
    else:
        _write_array(table, name, values, generation)


def _write_records(file, path, columns, generation):
    fields = {}
    for name, values in columns.items():
        if isinstance(values, Categorical):
            home = "raw.cat" if (path, generation) == ("raw.var", 6) else "uns"
            if f"{home}/{name}_categories" not in file:
                _write_array(file, f"{home}/{name}_categories", values.categories, generation)
            values = values.codes
        fields[name] = _stored(values, generation)
    records = np.empty(len(fields["index"]), [(name, each.dtype) for name, each in fields.items()])
    for name, values in fields.items():
        records[name] = values
    file[path] = records


def write_table(file, path, index, columns, generation=8):
    if generation < 7:
        _write_records(file, path, {"index": index, **columns}, generation)
        return
    table = _mark(file.create_group(path), 8, "dataframe", "0.1.0" if generation == 7 else "0.2.0")
    table.attrs.update({"_index": "_index", "column-order": list(columns)})
    for name, values in {"_index": index, **columns}.items():
        _write_column(table, name, values, generation)


def write_matrix(file, path, x, generation=8, index_dtype=None, **storage):
    if not sparse.issparse(x):
        _mark(file.create_dataset(path, data=x, **storage), generation, "array")
        return
    group = file.create_group(path)
    if generation < 7:
        group.attrs.update(h5sparse_format=x.format, h5sparse_shape=x.shape)
    else:
        _mark(group, 8, f"{x.format}_matrix", "0.1.0").attrs["shape"] = x.shape
    group.create_dataset("data", data=x.data, maxshape=(None,), **storage)
    group.create_dataset("indices", data=x.indices, dtype=index_dtype, maxshape=(None,), **storage)
    group["indptr"] = x.indptr


def names(prefix, count):
    return [f"{prefix}{number}" for number in range(count)]


def write_h5ad(path, x, obs, *, var=None, raw=None, layers=None, generation=8, **storage):
    """`obs` is a dict of columns, or the one column "group". Raw's genes are named r0, r1..."""
    cells, genes = x.shape
    with h5py.File(path, "w") as file:
        _mark(file, generation, "anndata", "0.1.0")
        _mark(file.create_group("uns"), generation, "dict", "0.1.0")
        columns = obs if isinstance(obs, dict) else {"group": obs}
        write_table(file, "obs", names("c", cells), columns, generation)
        write_table(file, "var", names("g", genes), var or {}, generation)
        write_matrix(file, "X", x, generation, **storage)
        _mark(file.create_group("layers"), generation, "dict", "0.1.0")
        for name, layer in (layers or {}).items():
            write_matrix(file, f"layers/{name}", layer, generation, **storage)
        if raw is not None:
            start = "raw." if generation < 7 else "raw/"
            family = Categorical(np.arange(raw.shape[1], dtype="i1") % 2, ["even", "odd"])
            write_matrix(file, f"{start}X", raw, generation, **storage)
            write_table(file, f"{start}var", names("r", raw.shape[1]), {"half": family}, generation)
            if generation >= 8:
                _mark(file["raw"], generation, "raw", "0.1.0")
        elif generation == 13:
            _mark(file.create_dataset("raw", data=h5py.Empty("f4")), generation, "null", "0.1.0")
    return path


def untidy(x, form, seed=0):
    """The same matrix with its lines shuffled, some values split in two, and stored zeros. Halving
    changes no bit of a sum."""
    rng = np.random.default_rng(seed)
    rows, columns = np.nonzero((x != 0) | (rng.random(x.shape) < 0.05))
    values = x[rows, columns]
    split = rng.random(len(values)) < 0.1
    part = (values[split] / 2).astype(x.dtype)
    values[split] -= part
    rows, columns = np.r_[rows, rows[split]], np.r_[columns, columns[split]]
    lines, indices = (rows, columns) if form == "csr" else (columns, rows)
    order = np.lexsort((rng.random(len(lines)), lines))
    indptr = np.searchsorted(lines[order], np.arange(x.shape[form == "csc"] + 1))
    return FORMS[form]((np.r_[values, part][order], indices[order], indptr), shape=x.shape)
