"""Who is compared with whom: groups found by name, and the cells that take part."""

import difflib
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from headrace._errors import NotFoundError
from headrace._labels import Labels
from headrace._matrix import as_numpy

_MOST_LISTED = 10


class UnknownGroupError(NotFoundError, ValueError):
    """Also a ValueError, which is what callers of scanpy catch."""


@dataclass(frozen=True, slots=True)
class Design:
    labels: Labels
    mask: NDArray[np.bool_] | None
    tested: NDArray[np.int32]
    """The code of each row of the results."""
    reference: int | None
    sizes: NDArray[np.int64]
    """For each row, the cells in its group."""
    sizes_other: NDArray[np.int64]
    chosen: NDArray[Any]
    """As `tested`, but with the reference where `groups` has it."""


def listing(names: Any) -> str:
    """The first few of an array's or list's names, for a message."""
    shown = (
        repr(str(name)) if isinstance(name, str) else str(name) for name in names[:_MOST_LISTED]
    )
    more = len(names) - _MOST_LISTED
    return ", ".join(shown) + (f" and {more} more" if more > 0 else "")


def suggestion(wanted: object, names: Any) -> str:
    """Ends a message about a name that is not among `names`."""
    by_text = {str(name).casefold(): name for name in names}
    text = str(wanted).casefold()
    near = difflib.get_close_matches(text, by_text, 5)
    near += [each for each in by_text if text in each and each not in near][: 5 - len(near)]
    if near:
        return f"the nearest are {listing([by_text[each] for each in near])}"
    return f"there are {listing(names) or 'none'}"


def _spellings(name: object) -> set[str]:
    if isinstance(name, float | np.floating) and float(name).is_integer():
        return {str(name), str(int(name))}
    return {str(name)}


class _Finder:
    """Finds a group that has cells by its label, or else by how its label is written."""

    def __init__(self, names: NDArray[Any], codes: NDArray[Any], is_masked: bool) -> None:
        self._names = names[codes]
        self._codes: list[int] = codes.tolist()
        self._among = " among `cells`" if is_masked else ""

    @cached_property
    def _by_label(self) -> dict[Any, int]:
        return dict(zip(self._names, self._codes, strict=True))

    @cached_property
    def _by_spelling(self) -> dict[str, list[int]]:
        found: dict[str, list[int]] = {}
        for name, code in self._by_label.items():
            for spelling in _spellings(name):
                found.setdefault(spelling, []).append(code)
        return found

    def code_of(self, wanted: Any, role: str) -> int:
        if getattr(wanted, "ndim", None) == 0 and hasattr(wanted, "__len__"):
            wanted = wanted.item()  # an element of a GPU array
        if isinstance(wanted, list | set | np.ndarray):
            raise TypeError(f"the {role} must be one label, not a {type(wanted).__name__}")
        if wanted in self._by_label:
            return self._by_label[wanted]
        codes = {code for text in _spellings(wanted) for code in self._by_spelling.get(text, ())}
        if len(codes) == 1:
            return codes.pop()
        raise UnknownGroupError(
            f"no cell{self._among} has the label {listing([wanted])}, given as the {role}; "
            + suggestion(wanted, self._names)
        )


def selection_mask(chosen: Any, count: int, name: str, stream: int = 0) -> NDArray[np.bool_]:
    """A new mask of `count` elements, from a mask or from indices."""
    if str(getattr(chosen, "dtype", "")) in ("boolean", "bool[pyarrow]"):
        chosen = chosen.to_numpy(bool, na_value=False)
    array = as_numpy(chosen, stream)
    if array.ndim != 1 or (array.size and array.dtype.kind not in "biu"):
        raise TypeError(
            f"{name} must be a boolean mask or integer indices, "
            f"not {array.dtype} of shape {array.shape}"
        )
    if array.dtype.kind == "b":
        if len(array) != count:
            raise ValueError(f"the mask {name} has {len(array)} elements, and must have {count}")
        return array.copy()
    for index in (int(array.min()), int(array.max())) if array.size else ():
        if not -count <= index < count:
            raise ValueError(f"{name} holds the index {index}, but there are only {count}")
    mask = np.zeros(count, bool)
    mask[array.astype(np.intp)] = True
    if np.count_nonzero(mask) < len(array):
        raise ValueError(f"{name} repeats an index; if it is a mask, it must be boolean")
    return mask


def _chosen_codes(finder: _Finder, groups: object) -> NDArray[Any]:
    if isinstance(groups, str | bytes) or not isinstance(groups, Iterable):
        groups = [groups]
    codes: dict[int, None] = {}
    for name in groups:
        if (code := finder.code_of(name, "group")) in codes:
            raise ValueError(f"groups names {listing([name])} twice")
        codes[code] = None
    if not codes:
        raise ValueError("groups is empty")
    return np.array(list(codes))


def choose_groups(
    labels: Labels, reference: object, groups: object, cells: object, stream: int = 0
) -> Design:
    """Takes the arguments of `ranksum` that have these names."""
    names, codes = labels
    mask = None if cells is None else selection_mask(cells, len(codes), "cells", stream)
    members = codes if mask is None else codes.compress(mask)
    sizes = np.bincount(np.add(members, 1, dtype=np.intp), minlength=len(names) + 1)[1:]
    tested = np.flatnonzero(sizes)
    if len(tested) == 0:
        raise ValueError(f"no cell {'' if mask is None else 'among `cells` '}has a label")
    finder = _Finder(names, tested, mask is not None)
    if groups is not None:
        tested = _chosen_codes(finder, groups)
    chosen = tested
    if reference is None:
        code, sizes_other = None, len(members) - sizes[tested]
    else:
        code = finder.code_of(reference, "reference")
        tested = tested[tested != code]
        if len(tested) == 0:
            raise ValueError(f"there is no group to test but the reference, {listing([reference])}")
        sizes_other = np.full(len(tested), sizes[code])
    return Design(labels, mask, tested.astype(np.int32), code, sizes[tested], sizes_other, chosen)
