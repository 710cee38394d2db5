"""CHECKSUM and DATASUM, as astropy and CFITSIO write them."""

import gzip
import json

import fitsio
import numpy as np
import pytest
from astropy.io import fits

import headrace as hr
from fits_files import BLOCK, assert_same, noise, plain, read

IMAGE = noise((37, 41), "i2")
BOTH = ("CHECKSUM", "DATASUM")


@pytest.fixture(scope="module")
def summed(tmp_path_factory):
    """An empty primary, a plain image, a compressed one, and a table of text."""
    path = tmp_path_factory.mktemp("sums") / "summed.fits"
    text = fits.TableHDU.from_columns([fits.Column("a", "I5", array=range(7))])
    hdus = [fits.PrimaryHDU(), fits.ImageHDU(IMAGE, name="SCI"), fits.CompImageHDU(IMAGE), text]
    fits.HDUList(hdus).writeto(path, checksum=True)
    return path


def flipped(contents, at):
    changed = bytearray(contents)
    changed[at] ^= 1
    return bytes(changed)


def data_start(path, index):
    with fitsio.FITS(path) as file:
        return file[index].get_offsets()["data_start"]


@pytest.mark.parametrize("wrap", [bytes, gzip.compress], ids=["bare", "gzipped"])
@pytest.mark.parametrize("index", [1, 2])
def test_a_read_names_the_sum_that_fails(summed, device, wrap, index):
    contents, start = summed.read_bytes(), data_start(summed, index)
    assert_same(read(wrap(contents), index, device=device, verify=True), IMAGE)
    for at, cause in [
        (start + 1000, r"DATASUM does not match: the header says \d+, but the data sum to \d+"),
        (start + 2 * BLOCK - 1, "DATASUM does not match"),
        (start - 1, "CHECKSUM does not match though DATASUM does"),
    ]:
        damaged = wrap(flipped(contents, at))
        with pytest.raises(hr.FormatError, match=f"HDU {index}: {cause}"):
            read(damaged, index, device=device, verify=True)
        assert_same(read(damaged, 3 - index, device=device, verify=True), IMAGE)
    assert_same(read(damaged, index, device=device), IMAGE)


def test_parts_are_verified_by_all_of_the_hdu(summed):
    damaged = flipped(summed.read_bytes(), data_start(summed, 1) + 2000)
    box = np.s_[:2, :2]
    assert_same(read(summed, 1, section=box, verify=True), IMAGE[box])
    with pytest.raises(hr.FormatError, match="HDU 1: DATASUM"):
        read(damaged, 1, section=box, verify=True)
    with pytest.raises(hr.FormatError, match="HDU 1: DATASUM"):
        hr.read_cutouts(damaged, [box], 1, verify=True)


def test_a_listing_verifies_hdus_of_every_kind(summed):
    contents = summed.read_bytes()
    assert [hdu.checksums for hdu in hr.fits_info(summed, verify=True)] == [BOTH] * 4
    assert len(hr.fits_info(contents.rstrip(b" "), verify=True)) == 4
    for at, cause in [(BLOCK - 1, "HDU 0: CHECKSUM"), (-BLOCK, "HDU 3: DATASUM")]:
        with pytest.raises(hr.FormatError, match=cause):
            hr.fits_info(flipped(contents, at), verify=True)
    with pytest.raises(hr.FormatError, match="HDU 3: the file is truncated"):
        hr.fits_info(contents[: 3 - BLOCK], verify=True)


@pytest.mark.parametrize("threads", [1, 3])
def test_many_pieces_with_carries_and_no_final_padding(tmp_path, threads):
    image = noise((1201, 1001), "i2") | -256
    with fitsio.FITS(tmp_path / "a.fits", "rw") as file:
        file.write(image)
        file[0].write_checksum()
    contents = (tmp_path / "a.fits").read_bytes()[: BLOCK + image.nbytes]
    assert_same(read(contents, verify=True, threads=threads), image)
    with pytest.raises(hr.FormatError, match="DATASUM"):
        read(flipped(contents, -1), verify=True, threads=threads)


def test_either_sum_alone_and_neither(tmp_path):
    for stated in ("CHECKSUM", "DATASUM"):
        hdu = fits.PrimaryHDU(IMAGE)
        hdu.add_datasum() if stated == "DATASUM" else hdu.add_checksum(override_datasum=True)
        hdu.writeto(tmp_path / stated)
        contents = (tmp_path / stated).read_bytes()
        assert hr.fits_info(contents, verify=True)[0].checksums == (stated,)
        with pytest.raises(hr.FormatError, match=f"HDU 0: {stated} does not match"):
            read(flipped(contents, BLOCK), verify=True)
    for contents in (plain(IMAGE), plain(IMAGE, CHECKSUM=" ", DATASUM=b"")):
        assert hr.fits_info(contents)[0].checksums == ()
        assert_same(read(contents, verify=True), IMAGE)
    with pytest.raises(hr.FormatError, match="DATASUM is 'x', which is not a number"):
        read(plain(IMAGE, DATASUM="x"), verify=True)


def test_the_command_on_the_corpus_agrees_with_cfitsio(cli, corpus):
    paths = sorted((corpus / "fits").glob("*.f*"))
    listing = json.loads(cli("info", "--verify", "--json", *paths, status=2).stdout)
    outcomes = []
    for file in listing["files"]:
        with fitsio.FITS(file["file"]) as theirs:
            for hdu in file["hdus"]:
                if hdu["sums"] != "none":
                    try:
                        theirs[hdu["index"]].verify_checksum()
                        outcomes.append("ok")
                    except (OSError, ValueError):
                        outcomes.append("failed")
                    assert hdu["sums"] == outcomes[-1], (file["file"], hdu["index"])
    assert outcomes.count("ok") > 50


def test_every_command_that_reads_verifies(cli, summed, tmp_path):
    damaged, bare = tmp_path / "damaged.fits", tmp_path / "bare.fits"
    damaged.write_bytes(flipped(summed.read_bytes(), data_start(summed, 1)))
    bare.write_bytes(plain(IMAGE))
    for command in (
        ["info"],
        ["stats"],
        ["read", "-o", tmp_path / "out.npy"],
        ["preview", "-o", tmp_path / "out.png"],
        ["diff", summed],
    ):
        assert "HDU 1: DATASUM does not" in cli(*command, damaged, "--verify", status=2).stderr
        assert cli(*command, summed, "--verify").stderr == ""
    rows = cli("info", "--verify", damaged, bare, status=2).stdout.splitlines()
    assert [row.split()[-1] for row in rows[1:6] + rows[-1:]] == [
        "SUMS",
        "ok",
        "failed",
        "ok",
        "ok",
        "none",
    ]
    assert "HDU 0 has no CHECKSUM or DATASUM to verify" in cli("stats", "--verify", bare).stderr
