"""FITS headers as typed values."""

from collections.abc import Iterable
from typing import Any, NamedTuple

from headrace import _native

_COMMENTARY = ("COMMENT", "HISTORY", "", "CONTINUE")


class Card(NamedTuple):
    """One card, or a long string's several."""

    keyword: str
    value: Any
    """A bool, int, float, complex or str, or None if it is undefined. Commentary has its text."""
    comment: str


class Header(dict[str, Any]):
    """Each keyword's first value, in the header's order: what `astropy.wcs.WCS` takes.

    `header[key]`, `get` and `in` ignore case and a missing "HIERARCH ". For COMMENT and HISTORY,
    which are not among the items, they give a tuple of lines.
    """

    cards: tuple[Card, ...]
    """Every card as read, with its comment: what `astropy.io.fits.Header` takes whole."""

    def __init__(self, cards: Iterable[Card] = ()) -> None:
        self.cards = tuple(cards)
        for keyword, value, _ in self.cards:
            if keyword not in _COMMENTARY:
                self.setdefault(keyword, value)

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
