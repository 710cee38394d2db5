"""What the client needs to know of .h5ad files, which only workers open."""

from collections.abc import Callable
from contextlib import closing
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from headrace import _native
from headrace._h5ad import File
from headrace._labels import Labels, in_natural_order
from headrace.dask._blocks import CSC, CSR, DENSE, INDEX_BYTES
from headrace.dask._cluster import even_bounds

_MOST_STEPS = 2**14  # places where a CSR matrix may be cut, as all of indptr may be gigabytes


class Box(NamedTuple):
    """An hr_h5ad_block, and how many values are stored in it."""

    first_cell: int
    cells: int
    first_gene: int
    genes: int
    entries: int


class Layout(NamedTuple):
    """How a file stores its matrix."""

    path: str
    matrix: str
    log_base: float
    shape: tuple[int, int]
    format: int
    dtype: np.dtype[Any]
    entries: int
    step: tuple[int, int]
    """Boxes start at multiples of this many cells and genes."""
    indptr: NDArray[np.int64] | None
    """At those places, and at the end."""

    @property
    def entry_bytes(self) -> int:
        return self.dtype.itemsize + INDEX_BYTES

    def _edges(self, axis: int) -> NDArray[Any]:
        return np.append(np.arange(0, self.shape[axis], self.step[axis]), self.shape[axis])

    def _runs(self, axis: int, totals: NDArray[Any], size: int) -> list[tuple[int, int, int]]:
        """The first place and the length of each, and a sparse matrix's entries in it."""
        edges = self._edges(axis).tolist()
        stored = edges if self.indptr is None else self.indptr.tolist()
        return [
            (edges[start], edges[stop] - edges[start], stored[stop] - stored[start])
            for start, stop in pairwise(even_bounds(totals, size))
        ]

    def boxes(self, size: int, gene_bytes: int) -> list[list[Box]]:
        """Strips of boxes of about `size` bytes. One with all cells may be ranked as it is, so the
        `gene_bytes` of each gene's results count too."""
        cells, genes = self.shape
        if cells == 0:
            return []
        if self.indptr is None:
            down = self._runs(0, self._edges(0) * (genes * self.entry_bytes), size)
            column_bytes = min(self.step[0], cells) * self.entry_bytes
            column_bytes += gene_bytes if len(down) == 1 else 0
            across = self._runs(1, self._edges(1) * column_bytes, size)
            return [[Box(*a[:2], *b[:2], a[1] * b[1]) for b in across] for a in down]
        totals = self.indptr * self.entry_bytes
        if self.format == CSR:
            return [[Box(*run[:2], 0, genes, run[2])] for run in self._runs(0, totals, size)]
        runs = self._runs(1, totals + self._edges(1) * gene_bytes, size)
        return [[Box(0, cells, *run) for run in runs]]


def layout_of(path: str, file: File) -> Layout:
    form, dtype, stored, step = _native.h5ad_describe(file.handle)
    indptr, entries = None, file.shape[0] * file.shape[1]
    if form != DENSE:
        every = 1 if form == CSC else max(-(-file.shape[0] // _MOST_STEPS), 1)
        step, indptr = (every, 1), np.frombuffer(stored or b"", np.int64)
        entries = int(indptr[-1])
        indptr = np.append(indptr[:-1:every], entries)
    return Layout(
        path, file.matrix, file.log_base, file.shape, form, np.dtype(dtype), entries, step, indptr
    )


class Survey(NamedTuple):
    layout: Layout
    columns: dict[str, Labels]
    genes: NDArray[Any]


def survey(
    path: str, open_file: Callable[[str], File], columns: list[str], gene_symbols: str | None
) -> Survey:
    with closing(open_file(path)) as file:
        labels = {name: file.labels(name) for name in columns}
        return Survey(layout_of(path, file), labels, file.gene_names(gene_symbols))


def check_alike(first: Survey, other: Survey) -> None:
    """That two files have the same matrix, with the same genes."""
    ours, theirs = first.layout, other.layout
    if ours.matrix != theirs.matrix:
        raise ValueError(
            f"{theirs.matrix} would be tested in {theirs.path}, but {ours.matrix} in {ours.path}; "
            "choose with use_raw"
        )
    if len(first.genes) != len(other.genes):
        difference = f"it has {len(other.genes)}, not {len(first.genes)}"
    elif len(places := np.flatnonzero(first.genes != other.genes)):
        gene = places[0]
        difference = f"gene {gene} is {other.genes[gene]!r}, not {first.genes[gene]!r}"
    else:
        return
    raise ValueError(
        f"{theirs.path} must have the genes of {ours.path}, in the same order, but {difference}"
    )


def joined_labels(surveys: list[Survey], column: str) -> Labels:
    """Groups are in the order of the first file that has them all, or else in natural order."""
    parts = [each.columns[column] for each in surveys]
    kinds = {
        part.names.dtype == object: each.layout.path
        for part, each in zip(parts, surveys, strict=True)
        if len(part.names)
    }
    if len(kinds) > 1:
        raise ValueError(
            f"obs[{column!r}] holds text in {kinds[True]}, but numbers in {kinds[False]}"
        )
    fullest = max((part.names for part in parts), key=len)
    places = {name: place for place, name in enumerate(fullest.tolist())}
    recoded = []
    for part in parts:
        own = [places.setdefault(name, len(places)) for name in part.names.tolist()]
        recoded.append(np.array([*own, -1], np.int32).take(part.codes))
    codes = np.concatenate(recoded)
    if len(places) == len(fullest):
        return Labels(fullest, codes)
    return in_natural_order(list(places), codes)
