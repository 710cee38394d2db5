"""Small files that claim or inflate to huge sizes, in a process whose memory is capped."""

import gzip
import json
import os
import resource
import struct
import subprocess
import sys
import zlib

import h5py
import numpy as np
import pytest
from scipy import sparse

import headrace as hr
from fits_files import BLOCK, PRIMARY, axes, gzip_1, gzip_2, plain, rice, table, tiled, unit
from h5ad_files import write_h5ad
from hdf5_files import contents

GIB = 2**30
ONE_BLAS = os.environ | {"OPENBLAS_NUM_THREADS": "1"}  # each of its threads takes address space
ROWS, COLUMNS = 2**14, 2**16  # 4 GiB of int32
ROW = np.zeros(COLUMNS, "i4")
ZEROS = gzip.compress(bytes(2**24), 9)


def sharing(codec, tile, **cards):
    """Every tile is the same valid bytes."""
    cells = {"COMPRESSED_DATA": ("1PB", [(len(tile), 0)] * ROWS)}
    return table((ROWS, COLUMNS), "i4", cells, heap=tile, ZCMPTYPE=codec, **cards)


def one_tile(codec, tile, form="1PB"):
    shape = (2**15, 2**15)
    cells = {"COMPRESSED_DATA": (form, [tile])}
    return table(shape, "i4", cells, ZCMPTYPE=codec, **axes("ZTILE", shape))


def hcompress_zeros(rows, columns):
    return b"\xdd\x99" + struct.pack(">3iq", rows, columns, 0, 0) + bytes(4)


def gzipped_table():
    """2^28 tiles, whose table alone inflates to 2 GiB."""
    tile, count = gzip_1(ROW[:64]), 2**28
    cells = {"COMPRESSED_DATA": ("1PB", [(len(tile), 0)])}
    head = table((count, 64), "i4", cells, NAXIS2=count, PCOUNT=len(tile))[: 2 * BLOCK]
    rows = gzip.compress(struct.pack(">2I", len(tile), 0) * 2**20, 9)
    return gzip.compress(head) + rows * (count // 2**20) + gzip.compress(tile)


def images():
    plio = np.array([0, 7, -100, 7, 0, 0, 0], ">i2").tobytes()
    head = unit({"SIMPLE": True, "BITPIX": 32, "NAXIS": 2} | axes("NAXIS", (ROWS, COLUMNS)))
    summed = head.replace(
        b"END".ljust(80) + b" " * 80, b"DATASUM = '0'".ljust(80) + b"END".ljust(80)
    )
    return {
        "GZIP_1": sharing("GZIP_1", gzip_1(ROW)),
        "GZIP_2": sharing("GZIP_2", gzip_2(ROW)),
        "RICE_1": sharing("RICE_1", rice(ROW[:32])[:4] + bytes(COLUMNS // 32 * 5 // 8)),
        "NOCOMPRESS": sharing("NOCOMPRESS", ROW.tobytes()),
        "PLIO_1": one_tile("PLIO_1", plio, "1PI"),
        "HCOMPRESS_1": one_tile("HCOMPRESS_1", hcompress_zeros(2**15, 2**15)),
        "one_gzip_tile": one_tile("GZIP_1", ZEROS * 256),
        "gzipped_image": gzip.compress(summed) + ZEROS * 256,
        "gzipped_table": gzipped_table(),
    }


def headers():
    start = PRIMARY[:240]
    blanks = gzip.compress(b" " * BLOCK * 2**12, 9)
    empty = plain(np.zeros(0, "u1"), extension=True)
    long = gzip.compress(empty.replace(b"END", b"   ")) + blanks * 5 + gzip.compress(unit({}))
    return {
        "endless_header": gzip.compress(start) + blanks * 400,
        "endless_hdus": gzip.compress(PRIMARY) + gzip.compress(empty * 2**10, 9) * 2**10,
        "long_headers": gzip.compress(PRIMARY) + long * 50,
    }


def inflating(file, name, shape, count=2**24):
    """Bytes, in valid gzip chunks of zeros."""
    dataset = file.create_dataset(name, shape, "u1", chunks=(count,), compression="gzip")
    chunk = zlib.compress(bytes(count), 9)
    for start in range(0, shape[0], count):
        dataset.id.write_direct_chunk((start,), chunk)


def datasets():
    def unwritten(**options):
        return contents(lambda file: file.create_dataset("x", (ROWS, COLUMNS), "i4", **options))

    def one_long_chunk(file):
        options = {"maxshape": (None,), "chunks": (2**30,), "compression": "gzip"}
        file.create_dataset("x", (9,), "f2", **options)

    return {
        "unwritten": unwritten(),
        "unwritten_chunks": unwritten(chunks=(64, 64), compression="gzip"),
        "for_libhdf5": unwritten(scaleoffset=0),
        "inflating_chunks": contents(lambda file: inflating(file, "x", (4 * GIB,))),
        "one_long_chunk": contents(one_long_chunk),
    }


def write_cells(folder):
    def changed(name, x=None):
        x = np.ones((4, 3), "f4") if x is None else x
        return h5py.File(write_h5ad(folder / f"{name}.h5ad", x, [0, 1, 0, 1]), "r+")

    def replace(file, name, *arguments, **options):
        del file[name]
        file.create_dataset(name, *arguments, **options)

    ones = np.ones((4, 3), "f4")
    with changed("unwritten_matrix") as file:
        replace(file, "X", (2**20, 2**20), "f4", chunks=(256, 256))
        replace(file, "obs/group", data=np.arange(2**20, dtype="u1") % 2, compression="gzip")
        replace(file, "var/_index", (2**20,), "i1")
    with changed("unwritten_entries", sparse.csr_matrix(ones)) as file:
        replace(file, "X/data", (2**40,), "f4", chunks=(2**16,))
        replace(file, "X/indices", (2**40,), "i4", chunks=(2**16,))
        replace(file, "X/indptr", data=np.arange(5) * 2**38)
    with changed("unwritten_genes", sparse.csr_matrix(ones)) as file:
        file["X"].attrs["shape"] = 4, 2**26
        replace(file, "var/_index", (2**26,), "i1")
    with changed("wide_names") as file:
        replace(file, "var/_index", (3,), "S1000000000")
    with changed("inflating_labels", sparse.csc_matrix(ones)) as file:
        file["X"].attrs["shape"] = GIB, 3
        del file["obs/group"]
        inflating(file, "obs/group", (GIB,))
    many = 20_000
    write_h5ad(folder / "many_groups.h5ad", sparse.eye(many, format="csr"), np.arange(many) // 2)


@pytest.fixture(scope="module")
def bombs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("bombs")
    for ending, files in {"image": images(), "header": headers(), "h5": datasets()}.items():
        for name, data in files.items():
            (folder / f"{name}.{ending}").write_bytes(data)
    write_cells(folder)
    assert max(path.stat().st_size for path in folder.iterdir()) < 2**23
    return folder


def cap_memory():
    resource.setrlimit(resource.RLIMIT_AS, (GIB, GIB))


CALLS = """
import json, pathlib, sys, time, warnings, headrace as hr
warnings.simplefilter("error")
calls = {
    ".image": [
        "hr.read_fits(path)",
        "hr.read_fits(path, verify=True)",
        "hr.read_fits(path, section=(slice(1, None), ...))",
        "hr.read_cutouts(path, [(slice(2**14), slice(64))] * 1024)",
        "hr.read_fits_batch([path] * 2, verify=True)",
        "next(hr.iter_fits([path]))",
    ],
    ".header": ["hr.read_fits(path)"],
    ".h5": ["hr.read_hdf5(path)"],
    ".h5ad": ["hr.ranksum_h5ad(path, 'group')"],
}
def spent():
    return int(pathlib.Path("/proc/self/io").read_text().split()[1]), time.process_time()
for path in pathlib.Path(sys.argv[1]).iterdir():
    for call in calls[path.suffix]:
        before, error = spent(), None
        try:
            eval(call)
        except (MemoryError, hr.LimitError) as caught:
            error = str(caught)
        print(json.dumps([path.name, call, error, *(b - a for a, b in zip(before, spent()))]))
"""


def test_every_reader_refuses_them_without_going_through_them(bombs):
    command = [sys.executable, "-c", CALLS, bombs]
    done = subprocess.run(
        command, capture_output=True, text=True, preexec_fn=cap_memory, env=ONE_BLAS
    )
    assert done.returncode == 0, done.stderr
    results = [json.loads(line) for line in done.stdout.splitlines()]
    assert {name for name, *_ in results} == {path.name for path in bombs.iterdir()}
    # The second is the check that also heeds control groups, where no allocation would fail.
    reasons = "limit of", "can have at most", "claims"
    for name, call, error, bytes_read, _ in results:
        assert any(words in (error or "") for words in reasons), (name, call)
        # Those that inflate hold a MiB or more. The groups are only known from all of their labels.
        assert bytes_read < 2**20 or name == "many_groups.h5ad", (name, call)
    print("The slowest:", max(results, key=lambda result: result[-1]))


def test_the_commands_refuse_them(cli, bombs, tmp_path):
    out = tmp_path / "out"
    runs = [
        ("ranksum", path, "--groupby=group", "-o", f"{out}.csv") for path in bombs.glob("*.h5ad")
    ]
    runs += [("info", bombs / "endless_header.header")]
    for path in (bombs / "RICE_1.image", bombs / "gzipped_image.image", bombs / "unwritten.h5"):
        runs += [("stats", path), ("read", path, "-o", f"{out}.npy"), ("diff", path, path)]
    runs += [("preview", bombs / "GZIP_1.image", "-o", f"{out}.png")]
    runs += [("bench", bombs / "gzipped_table.image")]
    for arguments in runs:
        said = cli(*arguments, status=2, preexec_fn=cap_memory).stderr
        assert any(words in said for words in ("limit of", "memory", "claims")), said
    assert not list(tmp_path.iterdir())


def test_a_section_of_a_huge_image_is_still_read(bombs):
    for name in ("GZIP_1", "GZIP_2", "RICE_1", "NOCOMPRESS"):
        part = hr.read_fits(bombs / f"{name}.image", section=np.s_[-3:, -5:])
        assert part.tolist() == [[0] * 5] * 3


def test_the_number_of_tiles_is_limited(tmp_path):
    image = np.zeros((1, 1), "u1")
    with pytest.raises(hr.LimitError, match=r"more tiles than the limit of 2\^32"):
        hr.read_fits(tiled(image, ZNAXIS2=2**32 + 1, NAXIS2=2**32 + 1))
    source = contents(lambda file: file.create_dataset("x", (2**32 + 1,), "u1", chunks=(1,)))
    with pytest.raises(hr.LimitError, match=r"more than 2\^32 chunks"):
        hr.read_hdf5(source, "x")
    with h5py.File(path := write_h5ad(tmp_path / "a.h5ad", image, [0]), "r+") as file:
        del file["X"]
        file.create_dataset("X", (2**17, 2**16), "u1", chunks=(1, 1))
    with pytest.raises(hr.LimitError, match=r"X: it has more than 2\^32 chunks"):
        hr.ranksum_h5ad(path, "group")


def test_commands_do_not_inflate_what_they_cannot_hold_to_find_later_images(cli, bombs):
    path = bombs / "gzipped_image.image"
    said = cli("stats", path, status=2, preexec_fn=cap_memory).stderr
    assert "HDU 0: the image (16384 x 65536) does not fit the memory, so no later HDU" in said
