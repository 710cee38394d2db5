"""Header cards as typed values, against astropy's."""

import copy
import json
import pickle
import warnings

import pytest
from astropy.io import fits
from astropy.wcs import WCS

import headrace as hr
from fits_files import noise, plain, tiled

IMAGE = noise((4, 5), "i2")
LONG = "it's a long string, " * 9 + "& it ends here"


def typed(cards):
    return [(card[0], type(card[1]), *card[1:]) for card in cards]


def cards_of(header):
    """astropy's cards in our form."""
    return [
        (
            f"HIERARCH {card.keyword}" if card.image.startswith("HIERARCH ") else card.keyword,
            None if isinstance(card.rawvalue, fits.Undefined) else card.rawvalue,
            card.comment,
        )
        for card in header.cards
    ]


def parsed(*lines):
    return hr.fits_info(plain(IMAGE, lines=lines))[0].header.cards[5:]


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    """A plain and a compressed image with cards of every type."""
    sky = WCS(naxis=2)
    sky.wcs.ctype, sky.wcs.crval, sky.wcs.cdelt = ["RA---TAN", "DEC--TAN"], [150, 2], [-1e-4, 1e-4]
    header = sky.to_header()
    header.extend(
        [
            ("YES", True, "a / b"),
            ("NO", False),
            ("SMALL", -(2**63)),
            ("LARGE", 2**64 + 1),
            ("REAL", -1.25e-300),
            ("WHOLE", 3.0),
            ("COMPLEX", 1.5 - 2j),
            ("TEXT", ' O\'Neil / "x" \\', "it's"),
            ("EMPTY", ""),
            ("NOTHING", fits.card.UNDEFINED, "no value"),
            ("LONG", LONG, "and a long comment too " * 4 + "end"),
            ("HIERARCH ESO DET Chip1 ID", "ccd=1", "detector"),
            ("ZD", 12.5),
            ("HISTORY", "first"),
            ("COMMENT", "= not a value"),
            ("HISTORY", "  second"),
        ]
    )
    path = tmp_path_factory.mktemp("header") / "cards.fits"
    fits.HDUList([fits.PrimaryHDU(IMAGE, header), fits.CompImageHDU(IMAGE, header)]).writeto(path)
    return path


@pytest.mark.parametrize("index", [0, 1])
def test_cards_of_every_type_go_to_astropy_and_back(written, index):
    header, expected = hr.fits_info(written)[index].header, fits.getheader(written, index)
    assert typed(header.cards) == typed(cards_of(expected))
    assert (header["LONG"], header["NAXIS1"], header["BITPIX"]) == (LONG, 5, 16)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        assert cards_of(fits.Header(header.cards)) == cards_of(expected)
        assert fits.Header(header)["ESO DET CHIP1 ID"] == "ccd=1"
        assert WCS(header).pixel_to_world(1, 2) == WCS(expected).pixel_to_world(1, 2)
        assert WCS(header).pixel_shape == (5, 4)


def test_lookups(written):
    hdu = hr.fits_info(written)[1]
    header = hdu.header
    assert header is hdu.header
    assert header["whole"] == header.get("Whole") == 3.0
    assert header["eso det chip1 id"] == header["HIERARCH ESO DET CHIP1 ID"] == "ccd=1"
    assert header["HISTORY"] == ("first", "  second")
    assert ("nothing" in header, "ZBITPIX" in header, 5 in header) == (True, False, False)
    assert header.get("ABSENT", 7) == 7
    with pytest.raises(KeyError):
        header["TFIELDS"]
    assert any(card.startswith("ZBITPIX") for card in hdu.cards)
    for twin in (copy.deepcopy(header), pickle.loads(pickle.dumps(hdu)).header):
        assert (twin, twin.cards) == (header, header.cards)


@pytest.mark.parametrize(
    ("line", "card"),
    [
        ("A       = 1.5D+3 / Fortran", ("A", 1500.0, "Fortran")),
        ("a       = -.5e-1", ("A", -0.05, "")),
        ("A       = +007/tight", ("A", 7, "tight")),
        ("A       = 9223372036854775808", ("A", 2**63, "")),
        ("A       = ( 1 , 2.5D0 )", ("A", 1 + 2.5j, "")),
        ("A= t", ("A", True, "")),
        ("A       =\t5\0\0", ("A", 5, "")),
        ("A       =", ("A", None, "")),
        ("A       = '5'", ("A", "5", "")),
        ("A       = ''''", ("A", "'", "")),
        ("A       = NAN / no number", ("A", "NAN", "no number")),
        ("A       = 1E999", ("A", "1E999", "")),
        ("A       = 12:30:00.5", ("A", "12:30:00.5", "")),
        ("A       = 'O'Neil' / it's him", ("A", "O'Neil", "it's him")),
        ("A       = 'no end / x", ("A", "no end / x", "")),
        ("A       = 'x' no slash", ("A", "x", "no slash")),
        ("A       = 'caf\xe9' / 5\xb0", ("A", "caf?", "5?")),
        ("A       = 'ends with &'", ("A", "ends with &", "")),
        ("A        = 5", ("A", " = 5", "")),
        ("CONTINUE  'alone'", ("CONTINUE", "  'alone'", "")),
        ("HIERARCH no value", ("HIERARCH", " no value", "")),
        ("HIERARCH a.b=1", ("HIERARCH a.b", 1, "")),
        ("        = blank", ("", "= blank", "")),
    ],
)
def test_cards_as_real_files_have_them(line, card):
    assert typed(parsed(line)) == typed([card])


def test_only_an_ampersand_asks_for_more():
    lines = ["A       = 'a &  ' / x", "CONTINUE  ' b''&'", "CONTINUE '' / y", "CONTINUE  'c'"]
    assert parsed(*lines) == (("A", "a  b'", "x y"), ("CONTINUE", "  'c'", ""))


def test_a_repeated_keyword_has_its_first_value():
    header = hr.fits_info(plain(IMAGE, lines=["A       = 1", "A       = 2"]))[0].header
    assert (header["A"], [card.value for card in header.cards[5:]]) == (1, [1, 2])


def test_records_of_a_distortion_reach_the_wcs():
    lines = ["CTYPE1  = 'RA---TAN'", "CTYPE2  = 'DEC--TAN'", "OBJECT  = 'field: 3'"]
    for axis in (1, 2):
        records = ["NAXES: 2", "AXIS.1: 1", "AXIS.2: 2", "TPD.FWD.1: 1", "TPD.FWD.4: 2.5E-2"]
        lines += [f"CQDIS{axis}  = 'TPD'", *(f"DQ{axis}     = '{each}'" for each in records)]
    contents = plain(IMAGE, lines=lines)
    header = hr.fits_info(contents)[0].header
    assert (header["DQ2.AXIS.2"], header["OBJECT"]) == (2, "field: 3")
    expected = WCS(fits.Header.fromstring(contents)).pixel_to_world(3, 2)
    assert WCS(header).pixel_to_world(3, 2) == expected
    assert WCS(fits.Header(header.cards)).pixel_to_world(3, 2) == expected
    assert WCS(fits.Header(header.cards[:7])).pixel_to_world(3, 2) != expected


def test_an_edit_is_refused_since_the_cards_would_not_follow_it():
    header = hr.fits_info(plain(IMAGE))[0].header
    edits = [("__setitem__", "naxis", 1), ("__delitem__", "NAXIS"), ("pop", "NAXIS"), ("clear",)]
    edits += [("popitem",), ("setdefault", "A"), ("update", {"A": 1}), ("__ior__", {"A": 1})]
    for method, *arguments in edits:
        with pytest.raises(TypeError, match=r"read-only.*Header\(header.cards\)"):
            getattr(header, method)(*arguments)
    twin = header.copy()
    twin["NAXIS"] = 3
    assert (header["NAXIS"], len(header), (header | {"A": 1})["A"]) == (2, 5, 1)


def test_the_blank_of_compressed_integers_is_the_images():
    assert hr.fits_info(tiled(IMAGE, ZBLANK=-7))[1].header["BLANK"] == -7
    assert "BLANK" not in hr.fits_info(tiled(IMAGE.astype("f4"), ZBLANK=-7))[1].header


def in_any_order(cards):
    """astropy moves some cards of a compressed image, and drops a BZERO of 0 and some comments."""
    cards = [
        (keyword, value, "" if keyword in ("BZERO", "BSCALE") else comment)
        for keyword, value, comment in cards
        if (keyword, value) not in (("BZERO", 0), ("", ""))
    ]
    return sorted(typed(cards), key=lambda card: card[0])


@pytest.mark.filterwarnings("ignore")
def test_the_corpus_has_astropys_headers(corpus):
    compared = 0
    for path in sorted((corpus / "fits").glob("*.f*")):
        with fits.open(path, do_not_scale_image_data=True) as theirs:
            for hdu in hr.fits_info(path)[:3]:
                expected = theirs[hdu.index].header
                assert in_any_order(hdu.header.cards) == in_any_order(cards_of(expected)), path
                assert list(hdu.header)[:3] == list(expected)[:3]
                compared += 1
    assert compared > 100


def test_the_command_shows_them(cli, written):
    (hdu,) = json.loads(cli("info", "--header", "--hdu=1", "--json", written).stdout)["files"][0][
        "hdus"
    ]
    found = [
        (c["keyword"], complex(*c["value"]) if c["type"] == "complex" else c["value"], c["comment"])
        for c in hdu["header"]
    ]
    assert typed(found) == typed(hr.fits_info(written)[1].header.cards)
    text = cli("info", "--header", written).stdout
    assert text.count("\nYES     =                    T / a / b\n") == 2
    assert "\nHDU 1 COMPRESSED_IMAGE\nXTENSION= 'IMAGE'" in text
    assert "ZBITPIX" not in text
    assert "header" not in json.loads(cli("info", "--json", written).stdout)["files"][0]["hdus"][0]
