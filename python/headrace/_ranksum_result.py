"""The result of a rank-sum test."""

import math
import warnings
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, overload

import numpy as np
from numpy.typing import NDArray

from headrace._design import listing
from headrace._errors import Error
from headrace._files import ReadReport
from headrace._ranksum_request import (
    DEFAULT_OUTPUTS,
    OUTPUTS,
    SUMMARIES,
    RankSumOptions,
    Request,
    Runner,
    Tables,
    checked_outputs,
)

# Ranks show a change to single values, and fold changes one that keeps their order.
_WITNESSES = ("u", "log2_fold_change")


def changed_matrix() -> Error:
    return Error(
        "the matrix has changed since the test, so its means and shares are no longer known; "
        "name them in outputs= to have them at once"
    )


def _neg_log10_p(z: NDArray[Any], p: NDArray[Any], tails: int) -> NDArray[Any]:
    """As the library computes it: by Mills' ratio where p is about to underflow."""
    with np.errstate(divide="ignore"):
        result: NDArray[Any] = 0 - np.log10(p)
    tiny = p <= 1e-300
    x = np.abs(z[tiny])
    t = 1 / (x * x)
    ratio = (1 - t * (1 - 3 * t * (1 - 5 * t * (1 - 7 * t)))) / x
    result[tiny] = (x * x / 2 - np.log(tails * ratio / math.sqrt(math.tau))) / math.log(10)
    return result


@dataclass(frozen=True, slots=True)
class H5adReport:
    """What `ranksum_h5ad` read, and how."""

    matrix: str
    """One of "X", "raw/X" and "layers/NAME"."""
    looks_like_counts: bool
    """Whether all stored values are whole, and none is negative."""
    passes: int
    """Over the matrix in the file."""
    spilled_bytes: int
    """Written to `temp_dir`."""
    routes: ReadReport | None = field(default=None, compare=False)
    """Where the matrix was decoded. A chunk counts each time that it is read."""


class _Output:
    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    @overload
    def __get__(self, result: None, owner: type) -> "_Output": ...
    @overload
    def __get__(self, result: "RankSumResult", owner: type) -> NDArray[np.float64]: ...
    def __get__(self, result: "RankSumResult | None", owner: type) -> Any:
        return self if result is None else result._table(self._name)


class RankSumResult:
    """Tables of float64, with a row for each of `groups` and a column for each gene. With `top`,
    each row has its own best genes, and `gene_indices` says which."""

    u = _Output()
    z = _Output()
    p = _Output()
    p_adjusted = _Output()
    log2_fold_change = _Output()
    neg_log10_p = _Output()
    auc = _Output()
    mean = _Output()
    mean_other = _Output()
    share = _Output()
    share_other = _Output()

    groups: NDArray[Any]
    """The label of each row."""
    sizes: NDArray[np.int64]
    """For each row, the cells in its group."""
    sizes_other: NDArray[np.int64]
    """For each row, the cells that it was compared with."""
    genes: NDArray[Any] | None
    """The names of all of the matrix's genes, if it came with them."""
    gene_indices: NDArray[np.int32] | None
    """With `top`, the column of the matrix that each result is for."""
    has_nan: NDArray[np.bool_]
    """For each of the matrix's genes, whether NaN made its results NaN."""
    cells: NDArray[np.bool_] | None
    """The mask of cells, if there was one."""
    options: RankSumOptions
    outputs: tuple[str, ...]
    """Those that were asked for."""
    report: H5adReport | None = None
    """For the test of a file."""

    def __init__(
        self, request: Request, tables: Tables, genes: NDArray[Any] | None, run: Runner | None
    ) -> None:
        design = request.design
        self.groups = design.labels.names[design.tested]
        self.sizes = design.sizes
        self.sizes_other = design.sizes_other
        self.genes = genes
        self.gene_indices = tables.get("gene")
        self.has_nan = tables["has_nan"]
        self.cells = design.mask
        self.options = request.options
        self.outputs = tuple(name for name in OUTPUTS if name in tables)
        self._tables = tables
        self._source = None if run is None else (request, run)

    def _table(self, name: str) -> NDArray[np.float64]:
        tables, source = self._tables, self._source
        if name in tables:
            return tables[name]
        if name == "auc" and "u" in tables:
            with np.errstate(invalid="ignore"):
                tables[name] = tables["u"] / (self.sizes * self.sizes_other)[:, np.newaxis]
        elif name == "neg_log10_p" and "z" in tables and "p" in tables:
            tails = 2 if self.options.alternative == "two-sided" else 1
            tables[name] = _neg_log10_p(tables["z"], tables["p"], tails)
        elif source is not None:
            self._add_summaries(*source)
        else:
            raise AttributeError(f"{name} was not computed: name it in outputs=")
        return tables[name]

    def _add_summaries(self, request: Request, run: Runner) -> None:
        again = request.compute((*_WITNESSES, *SUMMARIES), run)
        for name in again.keys() & {*_WITNESSES, "gene"}:
            if not np.array_equal(again[name], self._tables[name], equal_nan=True):
                raise changed_matrix()
        self._tables.update((name, again[name]) for name in SUMMARIES)
        self._source = None

    def to_frame(self, outputs: str | Iterable[str] | None = None) -> Any:
        """A pandas DataFrame with a row for each group and gene: `group`, `gene` (its name, or else
        its position) and the outputs that were asked for, here or of the test."""
        import pandas as pd  # type: ignore[import-untyped, unused-ignore]

        defaults = [name for name in self.outputs if name in DEFAULT_OUTPUTS]
        names = self.outputs if outputs is None else checked_outputs(outputs, defaults)
        values = {name: self._table(name).reshape(-1) for name in names}
        rows, width = self._tables[self.outputs[0]].shape
        if self.gene_indices is None:
            places = np.tile(np.arange(width), rows)
        else:
            places = self.gene_indices.reshape(-1).astype(np.intp)
        row_codes: Any = np.arange(rows, dtype=np.int32).repeat(width)
        group = pd.Categorical.from_codes(row_codes, pd.Index(self.groups, tupleize_cols=False))
        gene = places if self.genes is None else self.genes[places]
        return pd.DataFrame({"group": group, "gene": gene, **values})

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "_source": None}

    def __repr__(self) -> str:
        options = self.options
        other = "the rest" if options.reference is None else listing([options.reference])
        top = "" if self.gene_indices is None else f"the top {self.gene_indices.shape[1]} of "
        return (
            f"<RankSumResult: {len(self.groups)} groups against {other}, "
            f"{top}{len(self.has_nan)} genes\n"
            f"  groups: {listing(self.groups)}\n"
            f"  outputs: {', '.join(self.outputs)}\n"
            f"  {options.alternative}, {options.correction}, tie_correct={options.tie_correct}, "
            f"continuity={options.continuity}>"
        )


def run_test(
    request: Request,
    outputs: str | Iterable[str] | None,
    run: Runner,
    genes: NDArray[Any] | None = None,
) -> RankSumResult:
    """For a public function to call. Without `outputs` the result keeps `run`, for later."""
    tables = request.compute(checked_outputs(outputs), run)
    if len(spoilt := np.flatnonzero(tables["has_nan"])):
        which = listing(spoilt if genes is None else genes[spoilt])
        warnings.warn(
            f"{len(spoilt)} of {request.genes} genes hold NaN, so their results are NaN and they "
            f"are left out of the adjustment: {which}",
            RuntimeWarning,
            stacklevel=3,
        )
    return RankSumResult(request, tables, genes, run if outputs is None else None)
