"""A rank-sum test's options and outputs, whatever holds the matrix."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from numbers import Real
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from headrace._arguments import CPU, flag, integer
from headrace._borrow import borrow_input
from headrace._design import Design
from headrace._devices import call_on
from headrace._native import View, allocate

# In the order of hr_ranksum_results, and of the values of hr_alternative and hr_correction.
DEFAULT_OUTPUTS = ("u", "z", "p", "p_adjusted", "log2_fold_change")
SUMMARIES = ("mean", "mean_other", "share", "share_other")
OUTPUTS = (*DEFAULT_OUTPUTS, "neg_log10_p", "auc", *SUMMARIES)
_ALTERNATIVES = ("two-sided", "greater", "less")
_CORRECTIONS = ("benjamini-hochberg", "bonferroni")
_SCALE_LOG, _SCALE_LOG_UNDO_FIRST, _SCALE_LINEAR = range(3)

# Outputs by name, with "has_nan" and, for `top`, "gene".
Tables: TypeAlias = dict[str, NDArray[Any]]
# Has the matrix, and fills the tables.
Runner: TypeAlias = Callable[["Request", Tables], None]


@dataclass(frozen=True, slots=True)
class RankSumOptions:
    """What a test was run with, under the names of `ranksum`'s arguments."""

    reference: Any
    """The label itself, however it was written; None against the rest."""
    tie_correct: bool
    continuity: bool
    alternative: str
    correction: str
    top: int | None
    log_base: float | None
    mean_in_log_space: bool
    pseudocount: float


def _choice(value: Any, name: str, choices: tuple[str, ...]) -> str:
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}")
    return str(value)


def _finite(value: object, name: str) -> float:
    if isinstance(value, bool) or not isinstance(value, Real):
        raise TypeError(f"{name} must be a number, not {type(value).__name__}")
    if not math.isfinite(value):
        raise ValueError(f"{name} must be finite, not {value}")
    return float(value)


def checked_options(
    design: Design,
    *,
    tie_correct: bool,
    continuity: bool,
    alternative: str,
    correction: str,
    top: int | None,
    log_base: float | None,
    mean_in_log_space: bool,
    pseudocount: float,
) -> RankSumOptions:
    if log_base is not None and (log_base := _finite(log_base, "log_base")) <= 1:
        raise ValueError(
            f"log_base must be above 1, or None if values are not logs, not {log_base}"
        )
    if (pseudocount := _finite(pseudocount, "pseudocount")) < 0:
        raise ValueError(f"pseudocount must be at least 0, not {pseudocount}")
    return RankSumOptions(
        reference=None if design.reference is None else design.labels.name_of(design.reference),
        tie_correct=flag(tie_correct, "tie_correct"),
        continuity=flag(continuity, "continuity"),
        alternative=_choice(alternative, "alternative", _ALTERNATIVES),
        correction=_choice(correction, "correction", _CORRECTIONS),
        top=None if top is None else integer(top, "top", 1),
        log_base=log_base,
        mean_in_log_space=flag(mean_in_log_space, "mean_in_log_space"),
        pseudocount=pseudocount,
    )


def checked_outputs(
    outputs: str | Iterable[str] | None, defaults: Iterable[str] = DEFAULT_OUTPUTS
) -> tuple[str, ...]:
    """`defaults` are kept, unless `outputs` names some of the default outputs."""
    names = [outputs] if isinstance(outputs, str) else [] if outputs is None else outputs
    wanted = {_choice(name, "an output", (*OUTPUTS, "all")) for name in names}
    if wanted.isdisjoint(DEFAULT_OUTPUTS):
        wanted.update(defaults)
    return tuple(name for name in OUTPUTS if name in wanted or "all" in wanted)


def _view(array: NDArray[Any] | None) -> View | None:
    if array is None:
        return None
    return borrow_input(array.view(np.uint8) if array.dtype == bool else array)


def new_tables(outputs: Iterable[str], rows: int, genes: int, top: int | None) -> Tables:
    shape = rows, genes if top is None else min(top, genes)
    outputs = tuple(outputs)
    # Raises MemoryError where NumPy would allocate more than the process may fill.
    allocate(call_on(CPU), "float64", (len(outputs), *shape))
    tables: Tables = {name: np.empty(shape) for name in outputs}
    tables["has_nan"] = np.zeros(genes, bool)
    if top is not None:
        tables["gene"] = np.empty(shape, np.int32)
    return tables


def native_results(tables: Tables) -> tuple[View | None, ...]:
    return tuple(_view(tables.get(name)) for name in (*OUTPUTS, "gene", "has_nan"))


def native_options(
    options: RankSumOptions, design: Design | None = None, top_by_magnitude: bool = False
) -> tuple[Any, ...]:
    if options.log_base is None:
        scale = _SCALE_LINEAR
    else:
        scale = _SCALE_LOG if options.mean_in_log_space else _SCALE_LOG_UNDO_FIRST
    tested, reference = (None, None) if design is None else (design.tested, design.reference)
    return (
        _view(tested),
        0 if tested is None else len(tested),
        None if reference is None else _view(np.array([reference], np.int32)),
        not options.tie_correct,
        options.continuity,
        _ALTERNATIVES.index(options.alternative),
        _CORRECTIONS.index(options.correction),
        scale,
        top_by_magnitude,
        options.log_base or 0.0,
        options.pseudocount,
        options.top or 0,
    )


@dataclass(frozen=True, slots=True)
class Request:
    design: Design
    options: RankSumOptions
    genes: int
    top_by_magnitude: bool = False

    def compute(self, outputs: Iterable[str], run: Runner) -> Tables:
        tables = new_tables(outputs, len(self.design.tested), self.genes, self.options.top)
        run(self, tables)
        return tables

    def native_test(self, tables: Tables) -> Any:
        """The extension's _Test."""
        names, codes = self.design.labels
        return (
            (len(codes), len(names), _view(codes), _view(self.design.mask)),
            native_options(self.options, self.design, self.top_by_magnitude),
            native_results(tables),
        )
