"""Running a test: ranges of genes are ranked, and then batches of groups are finished."""

from collections.abc import Callable
from dataclasses import replace
from itertools import pairwise, starmap
from typing import TypeAlias

import numpy as np
from dask.sizeof import sizeof
from dask.task_spec import TaskRef

from headrace import _native
from headrace._ranksum_request import (
    OUTPUTS,
    RankSumOptions,
    Request,
    Tables,
    native_options,
    native_results,
    new_tables,
)
from headrace.dask._blocks import Block, Reading, Strip, join
from headrace.dask._cluster import Cluster, Job, even_bounds
from headrace.dask._exchange import Grid, add_census, add_up, exchange
from headrace.dask._worker import Resources

# Adds the tasks that read the matrix. It is told what a gene's results weigh, in bytes.
Source: TypeAlias = Callable[[Job, int], list[Strip]]
# A task that gives tables, and their rows and genes among the results.
Part: TypeAlias = tuple[TaskRef, slice, slice]

_RESULT_BYTES = 8
_READING_END = 0.45  # of the progress, on a gzipped file
_MOST_SPEED_BATCHES = 16  # of groups, unless memory asks for more; each takes a piece of each range


def _request_bytes(request: Request) -> int:
    return int(sizeof((request.design.labels.codes, request.design.mask)))


sizeof.register(Request, _request_bytes)


def _rank(
    grid: list[list[Block]], request: Request, outputs: set[str], resources: Resources
) -> Tables:
    matrix = join(grid, resources).matrix()
    tables = new_tables(outputs, len(request.design.tested), matrix.genes, None)
    _native.ranksum(resources.call(), matrix, request.native_test(tables))
    return tables


def _cut_rows(tables: Tables, names: set[str], rows: slice) -> Tables:
    return {"has_nan": tables["has_nan"], **{name: tables[name][rows] for name in names}}


def _finish(
    ranges: list[Tables], options: RankSumOptions, outputs: set[str], resources: Resources
) -> Tables:
    whole = {name: np.concatenate([each[name] for each in ranges], axis=-1) for name in ranges[0]}
    rows, genes = whole["p" if options.top is None else "z"].shape
    results = new_tables(outputs, rows, genes, options.top)
    _native.ranksum_finish(
        resources.host_call(),
        native_results(whole),
        rows,
        genes,
        native_options(options),
        native_results(results),
    )
    return results


def _needed_for(outputs: set[str], options: RankSumOptions) -> set[str]:
    """What ranking must give."""
    tables = {"p" if name == "p_adjusted" else name for name in outputs}
    return tables if options.top is None else tables | {"z"}


def _fill(tables: Tables, part: Tables, rows: slice, genes: slice) -> None:
    for name in tables.keys() & part.keys():
        tables[name][genes if name == "has_nan" else (rows, genes)] = part[name]


class ClusterRunner:
    def __init__(self, cluster: Cluster, source: Source) -> None:
        self._cluster, self._source = cluster, source
        self.readings: list[Reading] = []

    def _exchange(
        self, job: Job, strips: list[Strip], census: list[TaskRef], gene_bytes: int
    ) -> tuple[list[int], list[Grid]]:
        """Reads the whole matrix first, so that ranges of genes are chosen from exact counts."""
        job.submit([*census, *(tile.task for strip in strips for tile in strip)])
        found = add_up(part for _, part in job.results(census, (0, _READING_END)))
        self.readings = found.readings
        totals = np.r_[0, np.cumsum(found.of_genes + gene_bytes)]
        bounds = even_bounds(totals, self._cluster.block_bytes(int(totals[-1])))
        sizes = [found.of_strips[place] for place in range(len(strips))]
        return bounds, exchange(job, strips, sizes, bounds, self._cluster.resources)

    def _add_finishing(
        self, job: Job, request: Request, ranks: list[TaskRef], outputs: set[str]
    ) -> list[Part]:
        """For outputs that depend on all genes of a group."""
        needed, rows = _needed_for(outputs, request.options), len(request.design.tested)
        totals = np.arange(rows + 1) * (request.genes * len(needed) * _RESULT_BYTES)
        size = self._cluster.block_bytes(int(totals[-1]), _MOST_SPEED_BATCHES)
        parts = []
        for batch in starmap(slice, pairwise(even_bounds(totals, size))):
            pieces = [job.add_cut(_cut_rows, each, needed, batch) for each in ranks]
            task = job.add(
                "finish", _finish, pieces, request.options, outputs, self._cluster.resources
            )
            parts.append((task, batch, slice(None)))
        return parts

    def _run(self, job: Job, request: Request, tables: Tables) -> None:
        options, outputs = request.options, tables.keys() & OUTPUTS
        needed = _needed_for(outputs, options)
        gene_bytes = len(request.design.tested) * len(needed) * _RESULT_BYTES
        strips = self._source(job, gene_bytes)
        census = add_census(job, strips, request.genes)
        if is_exchanged := len(strips) > 1:
            bounds, grids = self._exchange(job, strips, census, gene_bytes)
        else:  # each tile has all cells, and is dropped as soon as it is ranked
            bounds = [0, *(tile.stop for tile in strips[0])]
            grids = [[[tile.task]] for tile in strips[0]]

        test = job.add("labels", Request, request.design, replace(options, top=None), request.genes)
        ranks = [
            job.add("rank", _rank, grid, test, needed, self._cluster.resources) for grid in grids
        ]
        if options.top is None:
            genes = starmap(slice, pairwise(bounds))
            parts = [(task, slice(None), each) for task, each in zip(ranks, genes, strict=True)]
            if "p_adjusted" in outputs:
                parts += self._add_finishing(job, request, ranks, {"p_adjusted"})
            watched = []
        else:  # the client never holds the tables of all genes
            parts, watched = self._add_finishing(job, request, ranks, outputs), ranks
        tasks = [task for task, _, _ in parts]
        job.submit([*tasks, *watched, *(() if is_exchanged else census)])
        if is_exchanged:
            job.release(tile.task for strip in strips for tile in strip)

        for place, part in job.results(tasks, (_READING_END if is_exchanged else 0, 1), watched):
            _fill(tables, part, *parts[place][1:])
        if not is_exchanged:
            self.readings = add_up(part for _, part in job.results(census)).readings

    def __call__(self, request: Request, tables: Tables) -> None:
        if request.genes != 0:
            with self._cluster.job() as job:
                self._run(job, request, tables)
