"""The rank-sum test straight from an .h5ad file."""

import math
import os
import warnings
from collections.abc import Callable, Iterable, Mapping
from contextlib import closing
from functools import partial
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from headrace import _native
from headrace._arguments import CPU, device_number, flag, stream_handle
from headrace._design import choose_groups
from headrace._devices import call_on
from headrace._files import ReadReport, absolute_path
from headrace._labels import Labels, in_natural_order
from headrace._progress import progress_bar
from headrace._ranksum_request import Request, Tables, checked_options
from headrace._ranksum_result import H5adReport, RankSumResult, changed_matrix, run_test

# The values of hr_h5ad_raw and hr_h5ad_kind.
_RAW = {None: 0, True: 1, False: 2}
_TEXT, _INTEGER, _FLOAT, _BOOLEAN = range(4)


def checked_name(value: object, role: str) -> str:
    if not isinstance(value, str):
        raise TypeError(f"{role} must be a name, not {type(value).__name__}")
    return value


class File:
    def __init__(self, path: str, layer: str | None, use_raw: bool | None, follows: bool) -> None:
        self.handle, self.matrix, cells, genes, base = _native.h5ad_open(
            path, os.fsencode(path), layer, _RAW[use_raw], follows
        )
        self.shape = cells, genes
        self.log_base = base or math.e

    def close(self) -> None:
        _native.h5ad_close(self.handle)

    def gene_names(self, column: str | None) -> NDArray[Any]:
        return np.array(_native.h5ad_gene_names(self.handle, column), object)

    def labels(self, column: str) -> Labels:
        names, stored, kind, dtype, is_categorical = _native.h5ad_obs_column(self.handle, column)
        codes = np.frombuffer(stored, np.int32)
        if kind == _TEXT and not is_categorical:  # the library orders only Latin accents
            return in_natural_order(names, codes)
        if kind == _BOOLEAN:
            return Labels(np.array([name == "True" for name in names], bool), codes)
        return Labels(np.array(names, object if kind == _TEXT else dtype), codes)


def mask_of(
    wanted: Mapping[str, object], cells: int, labels_of: Callable[[str], Labels]
) -> NDArray[np.bool_]:
    """The cells that have one of the wanted values in every one of the columns."""
    mask = np.ones(cells, bool)
    for column, values in wanted.items():
        labels = labels_of(checked_name(column, "a key of cells"))
        try:
            mask &= np.isin(labels.codes, choose_groups(labels, None, values, None).tested)
        except ValueError as error:
            error.args = (f"in cells[{column!r}], {error}",)
            raise
    return mask


def opener(layer: str | None, use_raw: bool | None, follow_external: bool) -> Callable[[str], File]:
    """Takes the arguments of `ranksum_h5ad` that have these names."""
    return partial(
        File,
        layer=None if layer is None else checked_name(layer, "layer"),
        use_raw=None if use_raw is None else flag(use_raw, "use_raw"),
        follows=flag(follow_external, "follow_external"),
    )


class _FileRunner:
    """Runs tests on a file. After the first it opens the file anew, so that a result never keeps
    it from being written."""

    report: H5adReport

    def __init__(
        self,
        file: File,
        open_file: Callable[[], File],
        call: Callable[[int], Any],
        stream: int,
        how: tuple[bool, bytes],
        progress: bool | None,
    ) -> None:
        self._first: tuple[File, int] | None = file, stream
        self._shape = file.shape
        self._open, self._call, self._how, self._progress = open_file, call, how, progress

    def _run(self, file: File, stream: int, test: Any) -> None:
        if file.shape != self._shape:
            raise changed_matrix()
        with progress_bar(self._progress) as show:
            facts, routes = _native.ranksum_h5ad(
                self._call(stream), file.handle, test, *self._how, show
            )
        self.report = H5adReport(file.matrix, *facts, ReadReport(*routes))

    def __call__(self, request: Request, tables: Tables) -> None:
        test = request.native_test(tables)
        first, self._first = self._first, None
        if first is not None:
            self._run(*first, test)
        else:
            with closing(self._open()) as file:
                self._run(file, 0, test)


def doubt_about(result: RankSumResult, report: H5adReport, normalize: bool) -> str | None:
    if normalize:
        if not report.looks_like_counts:
            return f"{report.matrix} does not look like raw counts, but normalize=True takes it so"
    elif (
        report.looks_like_counts
        and result.options.log_base is not None
        and "log2_fold_change" in result.outputs
    ):
        return (
            f"{report.matrix} looks like raw counts, but fold changes take its values for logs; "
            "pass normalize=True, or log_base=None to compare the counts as they are"
        )
    return None


def ranksum_h5ad(
    path: str | os.PathLike[str],
    groupby: str,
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
    stream: object = None,
    threads: int | None = None,
    memory_limit: int | None = None,
    temp_dir: str | os.PathLike[str] | None = None,
    follow_external: bool = False,
    progress: bool | None = None,
    decompression_backend: str = "auto",
) -> RankSumResult:
    """`ranksum` on the matrix of an .h5ad file, which need not fit in memory. The arguments that
    are not listed are those of `ranksum`.

    Args:
        groupby: The column of obs that holds each cell's group.
        layer: Test this layer.
        use_raw: Whether to test raw; by default, if the file has it and no layer is named.
        gene_symbols: The column of var to take the result's `genes` from, in place of its index.
        normalize: Scale each cell to a total of 10,000 and take log1p first, as scanpy does.
        cells: As for `ranksum`, or the values to keep by column of obs: {"cell_type": ["T", "NK"]}.
        outputs: Without it, means and shares are computed on first use, by reading the file again.
        log_base: By default uns["log1p"]["base"]; e if there is none, or with `normalize`.
        device: Where to work; by default, the CPU.
        temp_dir: Where a matrix that does not fit `memory_limit` is spilled; by default $TMPDIR, or
            else /var/tmp.
        follow_external: Whether links to other files, and data kept in them, are read.
        progress: Whether long work shows a bar on stderr; by default, in a terminal or notebook.
        decompression_backend: As for `read_fits`. It applies to the matrix.
    """
    open_file = partial(opener(layer, use_raw, follow_external), absolute_path(path))
    number = CPU if device is None else device_number(device)
    call = partial(
        call_on,
        number,
        threads=threads,
        memory_limit=memory_limit,
        decompression_backend=decompression_backend,
    )
    how = (
        flag(normalize, "normalize"),
        b"" if temp_dir is None else os.fsencode(absolute_path(temp_dir)),
    )
    handle = stream_handle(stream)
    with closing(open_file()) as file:
        labels = file.labels(checked_name(groupby, "groupby"))
        genes = file.gene_names(
            None if gene_symbols is None else checked_name(gene_symbols, "gene_symbols")
        )
        mask = mask_of(cells, file.shape[0], file.labels) if isinstance(cells, Mapping) else cells
        design = choose_groups(labels, reference, groups, mask, handle)
        if log_base == "file":
            log_base = math.e if normalize else file.log_base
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
        run = _FileRunner(file, open_file, call, handle, how, progress)
        result = run_test(Request(design, options, len(genes)), outputs, run, genes)
    result.report = run.report
    if doubt := doubt_about(result, run.report, normalize):
        warnings.warn(doubt, UserWarning, stacklevel=2)
    return result
