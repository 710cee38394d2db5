"""Files from real instruments and writers, against the results that astropy and CFITSIO give."""

import csv
import hashlib
import os
from pathlib import Path

import numpy as np
import pytest

import headrace as hr
from fits_files import canonical_bytes


def expected_rows():
    folder = os.environ.get("HEADRACE_CORPUS")
    if not folder:
        return [pytest.param(None, id="corpus")]  # the fixture skips it, and says why
    with (Path(folder) / "fits" / "expected.tsv").open() as table:
        rows = csv.DictReader(table, delimiter="\t")
        return [pytest.param(row, id=f"{row['file']}-{row['hdu']}") for row in rows]


@pytest.mark.parametrize("row", expected_rows())
def test_every_image_matches_bit_for_bit(corpus, device, row):
    path, index = corpus / "fits" / row["file"], int(row["hdu"])
    hdu = hr.fits_info(path)[index]
    assert ("x".join(map(str, hdu.shape)), hdu.dtype.name) == (row["shape"], row["dtype"])
    image, report = hr.read_fits(path, index, device=device, report=True)
    image = image if device == "cpu" else image.to_numpy()
    assert (image.shape, image.dtype, hdu.problem) == (hdu.shape, hdu.dtype, None)
    assert np.count_nonzero(np.isnan(image)) == int(row["nan_count"])
    assert hashlib.sha256(canonical_bytes(image)).hexdigest() == row["sha256"]
    assert report.cpu_tiles + report.cuda_tiles + report.hardware_tiles == max(hdu.tile_count, 1)
    if device == "cpu" or hdu.compression in ("HCOMPRESS_1", "PLIO_1"):
        assert report.cuda_tiles == 0
    elif hdu.compression != "RICE_1" or hdu.tile_count > 1:
        assert report.cpu_tiles == 0


def test_the_images_listed_are_those_expected(corpus):
    rows = [parameter.values[0] for parameter in expected_rows()]
    listed = {
        (name, hdu.index)
        for name in {row["file"] for row in rows}
        for hdu in hr.fits_info(corpus / "fits" / name)
        if hdu.kind == "image"
    }
    assert listed == {(row["file"], int(row["hdu"])) for row in rows}
