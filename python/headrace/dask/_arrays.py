"""A Dask array as the matrix of a test."""

from itertools import accumulate, pairwise
from typing import Any

import dask
from dask.array import Array
from dask.task_spec import TaskRef

from headrace._errors import FormatError
from headrace._matrix import borrow_matrix
from headrace.dask._blocks import Block, Strip, Tile, stack
from headrace.dask._cluster import Job
from headrace.dask._worker import Resources


def checked_shape(x: Array) -> tuple[int, int]:
    if x.ndim != 2:
        raise ValueError(f"the matrix must be cells by genes, not of shape {x.shape}")
    if any(extent != extent for extent in x.shape):
        raise ValueError("the array's shape is unknown: call X.compute_chunk_sizes() first")
    return int(x.shape[0]), int(x.shape[1])


def _sort_chunk(
    chunk: Any, place: tuple[int, int], shape: tuple[int, int], resources: Resources
) -> Block:
    try:
        matrix = borrow_matrix(chunk, 0)
        if (matrix.cells, matrix.genes) != shape:
            raise FormatError(f"its shape is {chunk.shape}, but the array says {shape}")
        return stack([matrix], resources)
    except FormatError as error:
        raise FormatError(f"chunk {place} of the matrix: {error}") from None


def read_array(x: Array, resources: Resources, job: Job, _gene_bytes: int) -> list[Strip]:
    (x,) = dask.optimize(x)
    job.graph.update(x.__dask_graph__())
    ranges = list(pairwise(accumulate(x.chunks[1], initial=0)))

    def tile(row: int, column: int, key: Any) -> Tile:
        shape = x.chunks[0][row], x.chunks[1][column]
        task = job.add("sort", _sort_chunk, TaskRef(key), (row, column), shape, resources)
        return Tile(task, *ranges[column])

    return [
        [tile(row, column, key) for column, key in enumerate(keys) if x.chunks[1][column]]
        for row, keys in enumerate(x.__dask_keys__())
        if x.chunks[0][row]
    ]
