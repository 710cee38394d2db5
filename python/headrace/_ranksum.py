"""The Wilcoxon rank-sum test on a matrix in memory."""

import math
import os
from collections.abc import Iterable

import numpy as np

from headrace import _native
from headrace._arguments import CPU, device_name, device_number, stream_handle
from headrace._design import choose_groups
from headrace._devices import call_on
from headrace._labels import Labels, encode_labels
from headrace._matrix import Matrix, borrow_matrix, gene_names
from headrace._ranksum_request import Request, Tables, checked_options
from headrace._ranksum_result import RankSumResult, changed_matrix, run_test
from headrace._stats import stats


def labels_for(shape: tuple[int, int], labels: object, stream: int = 0) -> Labels:
    encoded = encode_labels(labels, stream)
    cells, genes = shape
    if (count := len(encoded.codes)) != cells:
        hint = "; it must be cells by genes, so transpose it" if count == genes else ""
        raise ValueError(f"there are {count} labels, but the matrix has {cells} cells (rows){hint}")
    return encoded


class MatrixRunner:
    """Runs tests on a caller's matrix. After the first it holds only the caller's own object."""

    def __init__(
        self, x: object, device: object, stream: int, threads: int | None, memory_limit: int | None
    ) -> None:
        matrix = borrow_matrix(x, stream)
        home = matrix.values.device
        self._device = home if device is None else device_number(device, max(home, 0))
        if CPU not in (home, self._device) and home != self._device:
            raise ValueError(f"device is {device}, but the matrix is on {device_name(home)}")
        self.cells, self.genes = matrix.cells, matrix.genes
        self._x = x
        self._limits = threads, memory_limit
        self._statistics: str | None = None
        self._first: tuple[Matrix, int] | None = matrix, stream

    def encode(self, labels: object, stream: int = 0) -> Labels:
        return labels_for((self.cells, self.genes), labels, stream)

    def _current_statistics(self, stream: int) -> str:
        values = borrow_matrix(self._x, stream).values
        return repr(stats(values, stream=stream, threads=self._limits[0]))

    def watch_values(self, stream: int) -> None:
        """Makes later runs refuse values that were scaled or shifted. It costs a pass."""
        self._statistics = self._current_statistics(stream)

    def _borrow_again(self) -> tuple[Matrix, int]:
        """On the default stream, as the first call's may be gone."""
        matrix = borrow_matrix(self._x, 0)
        if (matrix.cells, matrix.genes) != (self.cells, self.genes) or (
            self._statistics is not None and self._statistics != self._current_statistics(0)
        ):
            raise changed_matrix()
        return matrix, 0

    def __call__(self, request: Request, tables: Tables) -> None:
        matrix, stream = self._first or self._borrow_again()
        self._first = None
        call = call_on(self._device, stream, *self._limits)
        if self._device == CPU != matrix.values.device:
            matrix = matrix.on_host(stream, self._limits[0])
        _native.ranksum(call, matrix, request.native_test(tables))


def ranksum(
    X: object,  # noqa: N803
    labels: object,
    *,
    reference: object = None,
    groups: object = None,
    tie_correct: bool = True,
    continuity: bool = False,
    alternative: str = "two-sided",
    correction: str = "benjamini-hochberg",
    cells: object = None,
    top: int | None = None,
    outputs: str | Iterable[str] | None = None,
    log_base: float | None = math.e,
    mean_in_log_space: bool = True,
    pseudocount: float = 1e-9,
    device: object = None,
    stream: object = None,
    threads: int | None = None,
    memory_limit: int | None = None,
    temp_dir: str | os.PathLike[str] | None = None,
) -> RankSumResult:
    """Tests every gene in every group of cells, by the Wilcoxon rank-sum test with exact ranks.

    Args:
        X: Cells by genes, dense or sparse, on the host or a GPU. It is never changed.
        labels: Each cell's group. None, NaN and NA are in no group, but in every group's rest.
        reference: The group to compare with; by default, each group's rest.
        groups: The groups to test, in the order of the results; by default, all that have cells.
        tie_correct: Whether the variance allows for equal values.
        continuity: Whether U is moved half a unit against the alternative.
        alternative: "two-sided", "greater" (higher in the group) or "less".
        correction: "benjamini-hochberg" or "bonferroni", over each group's genes.
        cells: A boolean mask, or indices, of the cells that take part.
        top: Keep only this many genes of each group, by descending z (ascending for "less").
        outputs: Names to compute beside u, z, p, p_adjusted and log2_fold_change, or "all". If it
            names any of those five, the others are left out. Without it the result keeps `X`, to
            compute means and shares on first use.
        log_base: The values are log(1 + x) to this base; None if they are not logs. This and the
            next two matter only to means and fold changes.
        mean_in_log_space: Whether the log is undone after averaging, as scanpy does, or before.
        pseudocount: Added to both sides of a fold change.
        device: Where to work; by default, where `X` is. Results are always NumPy arrays.
        memory_limit: Most bytes of working memory; by default, half of what is free.
        temp_dir: As for `ranksum_h5ad`. A matrix in memory needs no temporary files.
    """
    if temp_dir is not None:
        os.fspath(temp_dir)
    handle = stream_handle(stream)
    run = MatrixRunner(X, device, handle, threads, memory_limit)
    design = choose_groups(run.encode(labels, handle), reference, groups, cells, handle)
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
    result = run_test(Request(design, options, run.genes), outputs, run, gene_names(X))
    # Fold changes show whether the matrix changes before its means are asked for, but not those
    # that are NaN, as for scaled data, or that are plain ratios.
    if outputs is None and (pseudocount == 0 or np.isnan(result.log2_fold_change[0]).any()):
        run.watch_values(handle)
    return result
