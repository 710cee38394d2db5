"""Parts of the matrix as workers hold and send them."""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from dask.task_spec import TaskRef
from numpy.typing import NDArray

from headrace import _native
from headrace._arguments import CPU
from headrace._borrow import borrow_input
from headrace._files import ReadReport
from headrace._matrix import Matrix
from headrace.dask._worker import Resources

DENSE, CSR, CSC = range(3)  # hr_matrix_format
INDEX_BYTES = 4


class Reading(NamedTuple):
    """How a block came from a file."""

    worker: str
    looks_like_counts: bool
    routes: ReadReport


class Block(NamedTuple):
    """A CSC matrix, so that any range of genes is one stretch of it."""

    cells: int
    indptr: NDArray[np.int64]  # first, as a message's first array arrives unaligned and is copied
    indices: NDArray[np.int32]
    values: NDArray[Any]
    reading: Reading | None = None

    def matrix(self, dtype: np.dtype[Any] | None = None) -> Matrix:
        values = self.values if dtype is None else self.values.astype(dtype, copy=False)
        views = borrow_input(values), borrow_input(self.indices), borrow_input(self.indptr)
        return Matrix(CSC, self.cells, len(self.indptr) - 1, *views)


class Tile(NamedTuple):
    """The task that gives a Block, and the genes that it has."""

    task: TaskRef
    start: int
    stop: int


# The tiles of some cells, with all genes in order. A matrix is a list of them, in order of cell.
Strip: TypeAlias = list[Tile]


def filled_block(
    cells: int, genes: int, room: int, dtype: Any, fill: Callable[[Any], Reading | None]
) -> Block:
    """`fill` takes the extension's _Arrays."""
    values, indices = np.empty(room, dtype), np.empty(room, np.int32)
    indptr = np.empty(genes + 1, np.int64)
    reading = fill((room, borrow_input(values), borrow_input(indices), borrow_input(indptr)))
    if (entries := indptr[-1]) < room:  # a dense matrix has lost its zeros
        values, indices = values[:entries].copy(), indices[:entries].copy()
    return Block(cells, indptr, indices, values, reading)


def stack(matrices: list[Matrix], resources: Resources) -> Block:
    on_host = tuple(
        each if each.values.device == CPU else each.on_host(0, resources.threads)
        for each in matrices
    )
    return filled_block(
        sum(each.cells for each in on_host),
        on_host[0].genes,
        sum(each.values.size for each in on_host),
        on_host[0].values.dtype,
        lambda arrays: _native.matrix_stack(resources.host_call(), on_host, arrays),
    )


def cut(block: Block, start: int, stop: int) -> Block:
    """A view. All of a block's are made together, so Dask spills them together, which frees it."""
    entries = slice(block.indptr[start], block.indptr[stop])
    indptr = block.indptr[start : stop + 1] - entries.start
    return Block(block.cells, indptr, block.indices[entries], block.values[entries])


def _side_by_side(blocks: list[Block]) -> Block:
    if len(blocks) == 1:
        return blocks[0]
    counts = np.concatenate([[0], *(np.diff(each.indptr) for each in blocks)])
    values = np.concatenate([each.values for each in blocks])
    indices = np.concatenate([each.indices for each in blocks])
    return Block(blocks[0].cells, counts.cumsum(), indices, values)


def join(grid: list[list[Block]], resources: Resources) -> Block:
    """Takes rows of blocks. Files may differ in their type of value."""
    rows = [_side_by_side(row) for row in grid]
    if len(rows) == 1:
        return rows[0]
    dtype = np.result_type(*{row.values.dtype for row in rows})
    return stack([row.matrix(dtype) for row in rows], resources)
