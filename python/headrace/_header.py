"""FITS headers as typed values."""

import re
from collections.abc import Iterable
from typing import Any, NamedTuple, NoReturn

from headrace import _native

_COMMENTARY = ("COMMENT", "HISTORY", "", "CONTINUE")
# A WCS gives a distortion as many cards of one keyword, such as DP1 = 'AXIS.1: 1'.
_RECORD_KEYWORD = re.compile(r"(D[PQ]|D2IM)\d+[A-Z]?")
_RECORD = re.compile(r"([A-Za-z_][\w.]*): +([+-]?(?:\d+\.?\d*|\.\d+)(?:[EeDd][+-]?\d+)?)")


class Card(NamedTuple):
    """One card, or a long string's several."""

    keyword: str
    value: Any
    """A bool, int, float, complex or str, or None if it is undefined. Commentary has its text."""
    comment: str


def _item(keyword: str, value: Any) -> tuple[str, Any]:
    """A record gets a key of its own, as in astropy: "DP1.AXIS.1"."""
    may_be_record = isinstance(value, str) and _RECORD_KEYWORD.fullmatch(keyword)
    if may_be_record and (record := _RECORD.fullmatch(value)):
        return f"{keyword}.{record[1]}", float(record[2].upper().replace("D", "E"))
    return keyword, value


class Header(dict[str, Any]):
    """Each keyword's first value, in the header's order: what `astropy.wcs.WCS` takes.

    `header[key]`, `get` and `in` ignore case and a missing "HIERARCH ". For COMMENT and HISTORY,
    which are not among the items, they give a tuple of lines. It is read-only.
    """

    cards: tuple[Card, ...]
    """Every card as read, with its comment: what `astropy.io.fits.Header` takes whole."""

    def __init__(self, cards: Iterable[Card] = ()) -> None:
        self.cards = tuple(cards)
        for keyword, value, _ in self.cards:
            if keyword not in _COMMENTARY:
                super().setdefault(*_item(keyword, value))

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.cards,)

    def _refuse_edit(self, *arguments: object, **keywords: object) -> NoReturn:
        """`cards` would not follow an edit, and a WCS made from them would be quietly wrong."""
        raise TypeError(
            "the header is read-only: edit astropy.io.fits.Header(header.cards), or dict(header)"
        )

    __setitem__ = __delitem__ = __ior__ = _refuse_edit
    clear = pop = popitem = setdefault = update = _refuse_edit

    def __missing__(self, key: str) -> Any:
        name = key.strip().upper() if isinstance(key, str) else None
        if name in _COMMENTARY:
            if lines := tuple(card.value for card in self.cards if card.keyword == name):
                return lines
        elif name is not None:
            for wanted in (name, f"HIERARCH {name}"):
                for keyword, value in self.items():
                    if keyword.upper() == wanted:
                        return value
        raise KeyError(key)

    def get(self, key: Any, default: Any = None, /) -> Any:
        try:
            return self[key]
        except KeyError:
            return default

    def __contains__(self, key: object) -> bool:
        return self.get(key, self) is not self


class HasHeader:
    """Gives a frozen record with `cards` a header, which costs nothing until it is used."""

    __slots__ = ("_header",)
    _header: Header
    cards: tuple[str, ...]

    @property
    def header(self) -> Header:
        """The cards as typed values; of a compressed image, the image's own."""
        if not hasattr(self, "_header"):
            typed = _native.fits_header("".join(self.cards).encode("latin-1"))
            object.__setattr__(self, "_header", Header(map(Card._make, typed)))
        return self._header
