"""The rank-sum test on a cluster."""

import math
import os
import warnings
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import Any, Literal

import dask
from dask.array import Array
from distributed import Client

from headrace._arguments import flag
from headrace._design import choose_groups
from headrace._files import absolute_path
from headrace._h5ad import File, checked_name, doubt_about, mask_of, opener
from headrace._ranksum import labels_for
from headrace._ranksum_request import Request, checked_options
from headrace._ranksum_result import RankSumResult, run_test
from headrace.dask._arrays import checked_shape, read_array
from headrace.dask._cluster import Cluster
from headrace.dask._files import FileSource, normalized_type
from headrace.dask._runner import ClusterRunner
from headrace.dask._survey import Layout, Survey, check_alike, joined_labels, survey
from headrace.dask._worker import Resources


def _paths(x: Any) -> list[str]:
    if isinstance(x, str | os.PathLike):
        return [absolute_path(x)]
    is_listing = isinstance(x, Iterable) and getattr(x, "ndim", 1) == 1
    paths = list(x) if is_listing and not hasattr(type(x), "obs_names") else [x]
    if not all(isinstance(path, str | os.PathLike) for path in paths):
        raise TypeError(
            "X must be the path of an .h5ad file, a list of paths, or a Dask array such as a lazy "
            f"adata.X, not {type(x).__name__}"
        )
    if not paths:
        raise ValueError("X is an empty list of paths")
    return [absolute_path(path) for path in paths]


def _in_memory(column: Any) -> Any:
    """Takes what anndata's read_lazy has in obs, which is xarray's, and Dask's own collections."""
    if hasattr(type(column), "to_pandas") and hasattr(type(column), "dims"):
        return column.compute().to_pandas()
    return column.compute() if dask.is_dask_collection(column) else column


def _survey_all(
    cluster: Cluster,
    paths: list[str],
    open_file: Callable[[str], File],
    columns: list[str],
    gene_symbols: str | None,
) -> list[Survey]:
    """Only one list of genes is kept, as there may be thousands of files."""
    with cluster.job() as job:
        tasks = [
            job.add("survey", survey, path, open_file, columns, gene_symbols) for path in paths
        ]
        job.submit(tasks)
        ((_, first),) = job.results(tasks[:1])
        surveys = [first] * len(paths)
        for place, other in job.results(tasks[1:]):
            check_alike(first, other)
            surveys[place + 1] = other._replace(genes=first.genes)
    return surveys


def _shared(layouts: list[Layout], fact: Callable[[Layout], Any], name: str, advice: str) -> Any:
    first = layouts[0]
    for other in layouts:
        if fact(other) != fact(first):
            raise ValueError(
                f"{name} is {fact(first)} in {first.path}, but {fact(other)} in {other.path}; "
                + advice
            )
    return fact(first)


def _files_log_base(layouts: list[Layout], log_base: Any, normalizes: bool) -> Any:
    if not normalizes:
        if log_base != "file":
            return log_base
        return _shared(layouts, lambda each: each.log_base, "the log's base", "pass log_base")
    _shared(
        layouts,
        lambda each: normalized_type(each.dtype),
        "the type of normalized values",
        "equal cells would not tie, so store the counts in one type",
    )
    if log_base not in ("file", math.e):
        raise ValueError("normalize takes natural logs, so log_base cannot be anything else")
    return math.e


def ranksum(
    X: object,  # noqa: N803
    labels: object,
    *,
    layer: str | None = None,
    use_raw: bool | None = None,
    gene_symbols: str | None = None,
    normalize: bool = False,
    reference: object = None,
    groups: object = None,
    tie_correct: bool = True,
    continuity: bool = False,
    alternative: str = "two-sided",
    correction: str = "benjamini-hochberg",
    cells: object = None,
    top: int | None = None,
    outputs: str | Iterable[str] | None = None,
    log_base: float | Literal["file"] | None = "file",
    mean_in_log_space: bool = True,
    pseudocount: float = 1e-9,
    device: object = None,
    threads: int = 1,
    memory_limit: int | None = None,
    block_bytes: int | None = None,
    follow_external: bool = False,
    progress: bool | None = None,
    decompression_backend: str = "auto",
    client: Client | None = None,
) -> RankSumResult:
    """`hr.ranksum` or `hr.ranksum_h5ad` on a cluster, with the same result bit for bit. The
    arguments that are not listed are theirs.

    Args:
        X: The path of an .h5ad file that every worker can read; several with the same genes, whose
            cells follow one another; or a Dask array with CSR, CSC or dense chunks.
        labels: For files, the name of a column of obs. For either, each cell's group.
        device: "cuda" gives each worker one of its machine's GPUs; by default, the CPU.
        threads: CPU threads for each task. A worker runs a task for each of its own threads.
        memory_limit: Most bytes of working memory for each task; by default, half of a worker's
            limit, divided by its threads.
        block_bytes: About how much of the matrix one task takes; by default, an eighth of
            `memory_limit`, at most 2 GiB, and less where that keeps more workers busy.
        client: By default, the current one.
    """
    resources = Resources.checked(device, threads, memory_limit, decompression_backend)
    open_file = opener(layer, use_raw, follow_external)
    normalize = flag(normalize, "normalize")
    cluster = Cluster(client, resources, block_bytes, progress)
    files = genes = None
    if isinstance(X, Array):
        for name, is_given in {
            "layer": layer is not None,
            "use_raw": use_raw is not None,
            "gene_symbols": gene_symbols is not None,
            "normalize": normalize,
            "a dict for cells": isinstance(cells, Mapping),
            "a name for labels": isinstance(labels, str),
        }.items():
            if is_given:
                raise TypeError(f"{name} is for .h5ad files, not for an array")
        shape = checked_shape(X)
        log_base = math.e if log_base == "file" else log_base
        run = ClusterRunner(cluster, partial(read_array, X, cluster.resources))
    else:
        wanted = cells if isinstance(cells, Mapping) else {}
        columns = [checked_name(key, "a key of cells") for key in wanted]
        columns += [labels] if isinstance(labels, str) else []
        symbols = None if gene_symbols is None else checked_name(gene_symbols, "gene_symbols")
        surveys = _survey_all(cluster, _paths(X), open_file, columns, symbols)
        layouts, genes = [each.layout for each in surveys], surveys[0].genes
        shape = sum(each.shape[0] for each in layouts), len(genes)
        log_base = _files_log_base(layouts, log_base, normalize)
        if isinstance(cells, Mapping):
            cells = mask_of(cells, shape[0], partial(joined_labels, surveys))
        files = FileSource(cluster, layouts, open_file, normalize)
        run = ClusterRunner(cluster, files)
    if isinstance(labels, str):
        encoded = joined_labels(surveys, labels)
    else:
        encoded = labels_for(shape, _in_memory(labels))
    design = choose_groups(encoded, reference, groups, _in_memory(cells))
    options = checked_options(
        design,
        tie_correct=tie_correct,
        continuity=continuity,
        alternative=alternative,
        correction=correction,
        top=top,
        log_base=log_base,
        mean_in_log_space=mean_in_log_space,
        pseudocount=pseudocount,
    )
    result = run_test(Request(design, options, shape[1]), outputs, run, genes)
    if files is not None:
        result.report = files.report(run.readings)
        if doubt := doubt_about(result, result.report, normalize):
            warnings.warn(doubt, UserWarning, stacklevel=2)
    return result
