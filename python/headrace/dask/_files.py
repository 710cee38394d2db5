"""The cells of .h5ad files as the matrix of a test."""

import threading
from collections.abc import Callable
from dataclasses import astuple, dataclass, field
from typing import Any

import numpy as np
from dask.task_spec import TaskRef
from distributed import get_worker
from numpy.typing import NDArray

from headrace import _native
from headrace._borrow import borrow_input
from headrace._errors import Error
from headrace._files import ReadReport
from headrace._h5ad import File
from headrace._ranksum_result import H5adReport
from headrace.dask._blocks import Block, Reading, Strip, Tile, filled_block
from headrace.dask._cluster import Cluster, Job
from headrace.dask._survey import Box, Layout, layout_of
from headrace.dask._worker import Resources


@dataclass(frozen=True, slots=True)
class ClusterReport(H5adReport):
    """What `headrace.dask.ranksum` read from files, and where."""

    workers: dict[str, ReadReport] = field(default_factory=dict, compare=False)
    """What each worker decoded, by its address. A block that is lost counts only once."""


class _Reader:
    """Keeps the last file open, since opening one reads all of indptr. As the result of a task it
    reaches each worker once, without the file, and is dropped when no task needs it."""

    def __init__(
        self,
        layouts: tuple[Layout, ...],
        open_file: Callable[[str], File],
        normalizes: bool,
        resources: Resources,
    ) -> None:
        self._arguments = layouts, open_file, normalizes, resources
        self._layouts, self._open, self._normalizes, self._resources = self._arguments
        self._lock = threading.Lock()
        self._last: tuple[int, File] | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return _Reader, self._arguments

    def _file(self, number: int) -> File:
        """It is closed with its last reference, as other threads may be reading it."""
        with self._lock:
            if self._last is None or self._last[0] != number:
                known = self._layouts[number]
                file = self._open(known.path)
                if layout_of(known.path, file)._replace(indptr=None) != known:
                    raise Error(f"{known.path} has changed since the test began")
                self._last = number, file
            return self._last[1]

    def _read(self, number: int, box: Box, totals: NDArray[Any] | None, arrays: Any) -> Reading:
        is_counts, routes = _native.h5ad_read_block(
            self._resources.call(),
            self._file(number).handle,
            box[:4],
            self._normalizes,
            None if totals is None else borrow_input(totals),
            arrays,
        )
        return Reading(get_worker().address, is_counts, ReadReport(*routes))

    def read(self, number: int, box: Box, totals: NDArray[Any] | None) -> Block:
        dtype = self._layouts[number].dtype
        return filled_block(
            box.cells,
            box.genes,
            box.entries,
            normalized_type(dtype) if self._normalizes else dtype,
            lambda arrays: self._read(number, box, totals, arrays),
        )

    def sum_cells(
        self, number: int, box: Box, before: tuple[NDArray[Any], list[Reading]] | None
    ) -> tuple[NDArray[Any], list[Reading]]:
        totals, readings = (np.zeros(box.cells), []) if before is None else before
        totals = totals.copy()
        return totals, [*readings, self._read(number, box, totals, None)]


def normalized_type(dtype: np.dtype[Any]) -> np.dtype[Any]:
    return dtype if dtype == np.float64 else np.dtype(np.float32)


def _add_totals(chains: list[tuple[NDArray[Any], list[Reading]]]) -> Any:
    return sum(totals for totals, _ in chains)


def _readings_of(chain: tuple[NDArray[Any], list[Reading]]) -> list[Reading]:
    return chain[1]


class FileSource:
    def __init__(
        self,
        cluster: Cluster,
        layouts: list[Layout],
        open_file: Callable[[str], File],
        normalizes: bool,
    ) -> None:
        self._cluster, self._layouts, self._normalizes = cluster, layouts, normalizes
        brief = tuple(each._replace(indptr=None) for each in layouts)
        self._reader = brief, open_file, normalizes, cluster.resources
        self._summing: list[Reading] = []
        self._first_passes = 0

    def _add_chains(
        self, job: Job, reader: TaskRef, number: int, boxes: list[Box], count: int
    ) -> list[TaskRef]:
        """Tasks that hand their cells' totals on, in `count` chains. Returns the last of each."""
        ends: list[Any] = [None] * min(count, len(boxes))
        for place, box in enumerate(boxes):
            chain = place % len(ends)
            ends[chain] = job.add("total", _Reader.sum_cells, reader, number, box, ends[chain])
        return ends

    def _totals(
        self, job: Job, reader: TaskRef, strips: dict[int, tuple[int, list[Box]]]
    ) -> dict[int, TaskRef]:
        """A first pass, for strips in which no box has all genes. Counts add up exactly in any
        order. Other values must be taken gene after gene, in one chain."""
        count = -(-self._cluster.threads // len(strips))
        totals: dict[int, TaskRef] = {}
        for chains in (count, 1):
            ends = {p: self._add_chains(job, reader, *strips[p], chains) for p in strips}
            job.release(totals.values())
            totals = {place: job.add("totals", _add_totals, ends[place]) for place in strips}
            notes = [job.add("note", _readings_of, end) for each in ends.values() for end in each]
            job.submit([*totals.values(), *notes])
            self._summing += [each for _, found in job.results(notes) for each in found]
            self._first_passes += 1
            if chains == 1 or all(each.looks_like_counts for each in self._summing):
                break
        return totals

    def __call__(self, job: Job, gene_bytes: int) -> list[Strip]:
        layouts = self._layouts
        total = sum(each.entries * each.entry_bytes for each in layouts)
        size = self._cluster.block_bytes(total + layouts[0].shape[1] * gene_bytes)
        strips = [
            (number, boxes)
            for number, layout in enumerate(layouts)
            for boxes in layout.boxes(size, gene_bytes if len(layouts) == 1 else 0)
        ]
        reader = job.add("files", _Reader, *self._reader)
        totals: dict[int, TaskRef] = {}
        self._summing, self._first_passes = [], 0
        split = {place: strip for place, strip in enumerate(strips) if len(strip[1]) > 1}
        if self._normalizes and split:
            job.submit([reader])
            totals = self._totals(job, reader, split)
        return [
            [
                Tile(
                    job.add("read", _Reader.read, reader, number, box, totals.get(place)),
                    box.first_gene,
                    box.first_gene + box.genes,
                )
                for box in boxes
            ]
            for place, (number, boxes) in enumerate(strips)
        ]

    def report(self, readings: list[Reading]) -> ClusterReport:
        def total(some: list[ReadReport]) -> ReadReport:
            return ReadReport(*map(sum, zip((0,) * 6, *map(astuple, some), strict=True)))

        readings = [*self._summing, *readings]
        by_worker: dict[str, list[ReadReport]] = {}
        for each in readings:
            by_worker.setdefault(each.worker, []).append(each.routes)
        return ClusterReport(
            self._layouts[0].matrix,
            all(each.looks_like_counts for each in readings),
            self._first_passes + 1,
            0,
            total([each.routes for each in readings]),
            {worker: total(routes) for worker, routes in sorted(by_worker.items())},
        )
