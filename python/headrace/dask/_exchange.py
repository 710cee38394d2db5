"""Turning strips of cells into ranges of genes.

Sending each of n strips to each of n ranges would take n² pieces. So neighbouring strips are joined
in rounds, while their genes are split as many ways, and a task's input keeps its size throughout.
"""

import math
from bisect import bisect_right
from collections.abc import Iterable
from itertools import pairwise
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from dask.task_spec import TaskRef
from numpy.typing import NDArray

from headrace.dask._blocks import INDEX_BYTES, Block, Reading, Strip, Tile, cut, join
from headrace.dask._cluster import Job
from headrace.dask._worker import Resources

MOST_JOINED = 64  # strips in one task
_CENSUS_BATCH = 8  # tiles whose counts reach the client as one

# What `join` takes: for each of some strips, the pieces that make up one range of genes.
Grid: TypeAlias = list[list[TaskRef]]


class Census(NamedTuple):
    """The bytes in some tiles."""

    of_genes: NDArray[np.int64]
    of_strips: dict[int, int]
    readings: list[Reading]


def _count(block: Block, strip: int, start: int, genes: int) -> Census:
    sizes = np.diff(block.indptr) * (block.values.itemsize + INDEX_BYTES)
    of_genes = np.pad(sizes, (start, genes - start - len(sizes)))
    return Census(of_genes, {strip: int(sizes.sum())}, [block.reading] if block.reading else [])


def add_up(parts: Iterable[Census]) -> Census:
    of_genes: Any = 0
    of_strips: dict[int, int] = {}
    readings: list[Reading] = []
    for part in parts:
        of_genes = of_genes + part.of_genes
        readings += part.readings
        for strip, size in part.of_strips.items():
            of_strips[strip] = of_strips.get(strip, 0) + size
    return Census(of_genes, of_strips, readings)


def add_census(job: Job, strips: list[Strip], genes: int) -> list[TaskRef]:
    counts = [
        job.add("count", _count, tile.task, place, tile.start, genes)
        for place, strip in enumerate(strips)
        for tile in strip
    ]
    batches = range(0, len(counts), _CENSUS_BATCH)
    return [job.add("census", add_up, counts[first : first + _CENSUS_BATCH]) for first in batches]


def _pieces(job: Job, strip: Strip, start: int, stop: int) -> list[TaskRef]:
    first = bisect_right(strip, start, key=lambda tile: tile.stop)
    last = bisect_right(strip, stop - 1, key=lambda tile: tile.stop)
    return [
        tile.task
        if start <= tile.start and tile.stop <= stop
        else job.add_cut(
            cut, tile.task, max(start - tile.start, 0), min(stop, tile.stop) - tile.start
        )
        for tile in strip[first : last + 1]
    ]


def _grid(job: Job, strips: list[Strip], start: int, stop: int) -> Grid:
    return [_pieces(job, strip, start, stop) for strip in strips]


def exchange(
    job: Job, strips: list[Strip], sizes: list[int], bounds: list[int], resources: Resources
) -> list[Grid]:
    """For each range of genes between `bounds`, its grid. `sizes` are the strips'."""
    ranges, total = len(bounds) - 1, max(sum(sizes), 1)
    while len(strips) > MOST_JOINED:
        rounds = math.ceil(math.log(len(strips), MOST_JOINED))
        width = min(math.ceil(len(strips) ** (1 / rounds)), MOST_JOINED)
        groups = [slice(first, first + width) for first in range(0, len(strips), width)]
        sizes = [sum(sizes[group]) for group in groups]
        joined = []
        for group, size in zip(groups, sizes, strict=True):
            parts = max(-(-ranges * size // total), 1)
            edges = (bounds[ranges * part // parts] for part in range(parts + 1))
            joined.append(
                [
                    Tile(
                        job.add("join", join, _grid(job, strips[group], *genes), resources), *genes
                    )
                    for genes in pairwise(edges)
                ]
            )
        strips = joined
    return [_grid(job, strips, *genes) for genes in pairwise(bounds)]
