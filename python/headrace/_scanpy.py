"""The rank-sum test with the arguments and the results of scanpy's rank_genes_groups."""

import math
from collections import Counter
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
from numpy.typing import NDArray

from headrace._arguments import flag, integer
from headrace._design import Design, choose_groups, selection_mask, suggestion
from headrace._matrix import refuse_lazy
from headrace._ranksum import MatrixRunner
from headrace._ranksum_request import Request, checked_options
from headrace._ranksum_result import RankSumResult, run_test
from headrace._transform import copy

_OUTPUTS = ("z", "p", "p_adjusted", "log2_fold_change")


def _look_up(table: Any, key: str, place: str) -> Any:
    if key not in table:
        raise KeyError(f"{place} has no {key!r}; {suggestion(key, list(table))}")
    return table[key]


def _gene_mask(adata: Any, var: Any, mask_var: Any) -> NDArray[np.bool_]:
    """For the genes of `var`, which is that of the matrix to test."""
    if isinstance(mask_var, str):
        only_in_raw = mask_var in var and mask_var not in adata.var
        mask_var = _look_up(var if only_in_raw else adata.var, mask_var, "adata.var")
    if np.asarray(mask_var).dtype.kind not in "bO":
        raise ValueError("mask_var must be boolean")
    if len(mask_var) == adata.n_vars != len(var):
        chosen = adata.var_names[selection_mask(mask_var, adata.n_vars, "mask_var")]
        return np.asarray(var.index.isin(chosen))
    return selection_mask(mask_var, len(var), "mask_var")


def _matrix_and_genes(adata: Any, use_raw: bool, layer: str | None, mask_var: Any) -> Any:
    if use_raw and layer is not None:
        raise ValueError("give layer or use_raw=True, not both")
    if use_raw and adata.raw is None:
        raise ValueError("use_raw is True, but adata.raw is None")
    holder = adata.raw if use_raw else adata
    x = holder.X if layer is None else _look_up(adata.layers, layer, "adata.layers")
    if x is None:
        raise ValueError(f"adata has no X, so name a layer; it has {list(adata.layers)}")
    if mask_var is None:
        return x, holder.var_names
    refuse_lazy(x)
    kept = np.flatnonzero(_gene_mask(adata, holder.var, mask_var))
    if len(kept) == 0:
        raise ValueError("mask_var selects no gene")
    return x[:, kept], holder.var_names[kept]


def _refuse_equal_spellings(design: Design) -> None:
    """The results know a group by its text alone."""
    counts = Counter(map(str, design.labels.names[design.tested]))
    if repeated := [text for text, count in counts.items() if count > 1]:
        raise ValueError(
            f"different labels are both written {repeated[0]!r}; give the column one type"
        )


def _as_records(table: NDArray[Any], fields: list[str]) -> Any:
    """Shares the memory of a table with a column for each field. A new record array of objects
    would take 50 ns for each before any is stored."""
    dtype = np.dtype({"names": fields, "formats": [table.dtype] * len(fields)})
    return np.ndarray(len(table), dtype, table).view(np.recarray)


def _names(genes: NDArray[Any], indices: NDArray[Any]) -> NDArray[Any]:
    """Row by row, so that other threads get turns with the GIL. "clip" spares NumPy a buffer."""
    names = np.empty(indices.shape, object)
    for row, places in zip(names, indices, strict=True):
        genes.take(places, out=row, mode="clip")
    return names


def _ranked(result: RankSumResult, ranks: int, threads: int | None) -> dict[str, Any]:
    """scanpy's record arrays. This overwrites `result`: new memory takes longer to touch than a
    table does to transpose, so each goes where an earlier one was."""

    def transposed(table: NDArray[Any], spent: NDArray[Any] | None = None) -> Any:
        place = None if spent is None else spent.view(table.dtype).reshape(table.T.shape)
        return copy(table.T, place, threads=threads)

    def narrowed(table: NDArray[Any]) -> NDArray[Any]:
        narrow = indices.view(np.float32)
        narrow[...] = table
        return narrow

    indices, z, p, p_adjusted, fold_change = (
        np.ascontiguousarray(getattr(result, name)[:, :ranks])
        for name in ("gene_indices", *_OUTPUTS)
    )
    indices_by_rank = transposed(indices)

    def numbers() -> dict[str, Any]:
        return {
            "scores": transposed(narrowed(z)),
            "pvals": transposed(p, z),
            "pvals_adj": transposed(p_adjusted, p),
            "logfoldchanges": transposed(narrowed(fold_change)),
        }

    assert result.genes is not None
    # The names need the GIL throughout, and take longer than all the numbers.
    with ThreadPoolExecutor(1) as beside:
        pending = beside.submit(numbers)
        tables = {"names": _names(result.genes, indices_by_rank), **pending.result()}
    fields = [str(group) for group in result.groups]
    return {key: _as_records(table, fields) for key, table in tables.items()}


def _shares(result: RankSumResult, design: Design, genes: Any) -> dict[str, Any]:
    """DataFrames of all genes in their own order, with a column for the reference too."""
    import pandas as pd  # type: ignore[import-untyped, unused-ignore]

    def by_position(table: NDArray[Any]) -> NDArray[Any]:
        assert result.gene_indices is not None
        restored = np.empty_like(table)
        for row, ranked, places in zip(restored, table, result.gene_indices, strict=False):
            row[places] = ranked
        return restored

    def frame(table: NDArray[Any], codes: NDArray[Any]) -> Any:
        columns = [str(name) for name in design.labels.names[codes]]
        return pd.DataFrame(table.T, genes.copy(), columns, copy=False)

    own = by_position(result.share)
    if design.reference is None:
        rest = by_position(result.share_other)
        return {"pts": frame(own, design.tested), "pts_rest": frame(rest, design.tested)}
    place = [*design.chosen, design.reference].index(design.reference)
    own = np.insert(own, place, by_position(result.share_other[:1]), axis=0)
    return {"pts": frame(own, np.insert(design.tested, place, design.reference))}


def rank_genes_groups(
    adata: Any,
    groupby: str,
    *,
    mask_var: object = None,
    use_raw: bool | None = None,
    groups: Iterable[object] = "all",
    reference: object = "rest",
    n_genes: int | None = None,
    rankby_abs: bool = False,
    pts: bool = False,
    key_added: str | None = None,
    copy: bool = False,
    method: str | None = "wilcoxon",
    corr_method: str = "benjamini-hochberg",
    tie_correct: bool = False,
    layer: str | None = None,
    mean_in_log_space: bool = True,
    only_positive: bool | None = None,
    device: object = None,
    threads: int | None = None,
    memory_limit: int | None = None,
) -> Any:
    """As `scanpy.tl.rank_genes_groups(..., method="wilcoxon")`: fills `adata.uns[key_added]`, or
    with `copy` that of a copy, which is returned. Nothing else in `adata` changes.

    Ties are corrected only on request, as in scanpy. Genes with equal scores are in order of
    position. `device`, `threads` and `memory_limit` are those of `ranksum`.
    """
    if method != "wilcoxon":
        raise ValueError(f'method must be "wilcoxon", the only one in Headrace, not {method!r}')
    if only_positive is not None:
        rankby_abs = not only_positive
    if use_raw is None:
        use_raw = adata.raw is not None and layer is None
    x, genes = _matrix_and_genes(adata, flag(use_raw, "use_raw"), layer, mask_var)
    if len(genes) == 0:
        raise ValueError("adata has no genes")
    ranks = (0 if n_genes is None else integer(n_genes, "n_genes", 0)) or len(genes)
    run = MatrixRunner(x, device, 0, threads, memory_limit)
    design = choose_groups(
        run.encode(_look_up(adata.obs, groupby, "adata.obs")),
        reference=None if isinstance(reference, str) and reference == "rest" else reference,
        groups=None if isinstance(groups, str) and groups == "all" else groups,
        cells=None,
    )
    _refuse_equal_spellings(design)
    base = (adata.uns.get("log1p") or {}).get("base")
    options = checked_options(
        design,
        tie_correct=tie_correct,
        continuity=False,
        alternative="two-sided",
        correction=corr_method,
        top=len(genes) if pts else ranks,
        log_base=math.e if base is None else float(base),
        mean_in_log_space=mean_in_log_space,
        pseudocount=1e-9,
    )
    request = Request(design, options, len(genes), flag(rankby_abs, "rankby_abs"))
    outputs = (*_OUTPUTS, "share", "share_other") if pts else _OUTPUTS
    result = run_test(request, outputs, run, np.asarray(genes, object))

    params = {
        "groupby": groupby,
        "reference": "rest" if options.reference is None else str(options.reference),
        "method": method,
        "use_raw": bool(use_raw),
        "layer": layer,
        "corr_method": corr_method,
    }
    shares = _shares(result, design, genes) if pts else {}
    entry = {"params": params, **shares, **_ranked(result, ranks, threads)}
    adata = adata.copy() if copy else adata
    adata.uns["rank_genes_groups" if key_added is None else key_added] = entry
    return adata if copy else None
