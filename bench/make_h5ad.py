"""Write a folder of make_cells.py as .h5ad files, named VALUES-CODEC.h5ad, in the same folder.

    make_h5ad.py FOLDER [--values log,counts] [--codecs plain,gzip,lzf]

anndata compresses on one core, which takes minutes. Here it writes all but the matrix, whose chunks
HDF5 makes on every core. A part of the matrix is first written both ways, and must come out alike.
Files that are newer than the matrix are kept.
"""

import argparse
import io
import sys
import tempfile
from concurrent.futures import Executor, ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from scipy import sparse

from cells import THREADS, VALUE_FILES, Cells

COMPRESSION = {"plain": None, "gzip": "gzip", "lzf": "lzf"}
CHUNKS_A_TASK = 64
COMPARED_CELLS = 300

Chunk = tuple[int, bytes]  # its filter mask, and what is stored


def path_of(cells: Cells, codec: str) -> Path:
    return cells.folder / f"{cells.values}-{codec}.h5ad"


def stored_chunks(dataset: h5py.Dataset) -> list[Chunk]:
    starts = range(0, dataset.size, dataset.chunks[0])
    return [dataset.id.read_direct_chunk((start,)) for start in starts]


def encode(source: str, length: int, chunk: int, codec: str, first: int) -> list[Chunk]:
    items = np.load(source, mmap_mode="r")[:length][first : first + CHUNKS_A_TASK * chunk]
    options = {"chunks": (chunk,), "maxshape": (None,), "compression": COMPRESSION[codec]}
    with h5py.File(io.BytesIO(), "w") as file:
        dataset = file.create_dataset("part", data=items, **options)
        dataset.flush()
        return stored_chunks(dataset)


def copy_chunks(items: np.memmap, dataset: h5py.Dataset, codec: str, pool: Executor) -> None:
    chunk = dataset.chunks[0]
    if codec == "plain":
        dataset[:] = items
        return
    starts = range(0, items.size, CHUNKS_A_TASK * chunk)
    tasks = pool.map(partial(encode, items.filename, items.size, chunk, codec), starts)
    for start, chunks in zip(starts, tasks, strict=True):
        for index, (mask, stored) in enumerate(chunks):
            dataset.id.write_direct_chunk((start + index * chunk,), stored, mask)


def write(path: Path, cells: Cells, rows: int, codec: str, pool: Executor) -> None:
    """The first `rows` cells."""
    cells.annotated(None)[:rows].copy().write_h5ad(path, compression=COMPRESSION[codec])
    values, indices, indptr = cells.mapped()
    options = {"maxshape": (None,), "compression": COMPRESSION[codec]}
    with h5py.File(path, "r+") as file:
        file.pop("X", None)
        matrix = file.create_group("X")
        matrix.attrs["shape"] = rows, cells.shape[1]
        matrix.attrs.update({"encoding-type": "csr_matrix", "encoding-version": "0.1.0"})
        for name, items in (("data", values[: indptr[rows]]), ("indices", indices[: indptr[rows]])):
            dataset = matrix.create_dataset(name, items.shape, items.dtype, **options)
            copy_chunks(items, dataset, codec, pool)
        matrix.create_dataset("indptr", data=indptr[: rows + 1], **options)


def describe(path: Path) -> tuple[dict[str, Any], np.ndarray]:
    """Every object with its attributes and storage, the matrix's chunks, and their sizes.

    LZF's hash table starts with whatever memory held, so its chunks vary by a few bytes.
    """
    found, sizes = {}, {}

    def note(name: str, item: h5py.Group | h5py.Dataset) -> None:
        found[name] = [repr(dict(item.attrs))]
        if isinstance(item, h5py.Dataset):
            found[name] += [item.dtype, item.shape, item.maxshape, item.chunks, item._filters]
        if name.startswith("X/"):
            chunks = stored_chunks(item)
            sizes[name] = [len(stored) for _, stored in chunks]
            found[name] += [item[:].tobytes(), [mask for mask, _ in chunks]]
            found[name] += chunks if item.compression != "lzf" else []

    with h5py.File(path) as file:
        file.visititems(note)
    return found, np.concatenate(list(sizes.values()))


def compare_with_anndata(cells: Cells, codec: str, pool: Executor) -> None:
    rows = min(COMPARED_CELLS, cells.shape[0])
    values, indices, indptr = cells.mapped()
    arrays = np.array(values[: indptr[rows]]), np.array(indices[: indptr[rows]]), indptr[: rows + 1]
    adata = cells.annotated(None)[:rows].copy()
    adata.X = sparse.csr_matrix(arrays, adata.shape)
    with tempfile.TemporaryDirectory() as folder:
        ours, theirs = Path(folder, "ours.h5ad"), Path(folder, "theirs.h5ad")
        write(ours, cells, rows, codec, pool)
        adata.write_h5ad(theirs, compression=COMPRESSION[codec])
        (layout, sizes), (their_layout, their_sizes) = describe(ours), describe(theirs)
        if layout != their_layout or not np.allclose(sizes, their_sizes, rtol=0.01):
            sys.exit(f"this anndata lays out a {codec} file in another way")


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--values", default=",".join(VALUE_FILES))
    parser.add_argument("--codecs", default=",".join(COMPRESSION))
    args = parser.parse_args()
    with ProcessPoolExecutor(THREADS) as pool:
        pool.submit(int).result()  # the workers are forked now, while no file is open
        for cells in (Cells(args.folder, values) for values in args.values.split(",")):
            for codec in args.codecs.split(","):
                if cells.is_current(path := path_of(cells, codec)):
                    continue
                compare_with_anndata(cells, codec, pool)
                write(unfinished := path.with_suffix(".part"), cells, cells.shape[0], codec, pool)
                unfinished.replace(path)
                print(f"{path.name}, {path.stat().st_size / 1e9:.2f} GB", flush=True)


if __name__ == "__main__":
    main()
