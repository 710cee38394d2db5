"""What read_hdf5 refuses, in one line that names the cause."""

import gzip
import io
import os
import re
import zipfile
import zlib

import h5py
import numpy as np
import pytest

import headrace as hr
from fits_files import assert_same, noise, plain
from hdf5_files import GZIP, LZF, check, compressible, contents, holding, opened, read
from processes import settled_descriptor_count

VALUES = compressible((6, 50), "i4")


@pytest.fixture
def refused(capfd):
    """Also checks that libhdf5 has printed nothing."""

    def run(source, kind, message, dataset="x", **options):
        with pytest.raises(kind, match=message) as failure:
            read(source, dataset, **options)
        assert "\n" not in str(failure.value)
        assert capfd.readouterr() == ("", "")

    return run


def with_chunk(stored, filter_mask=0, **options):
    """A file whose chunk at [4, 0] has these bytes, and should give 400."""

    def write(file):
        x = file.create_dataset("x", data=VALUES, chunks=(2, 50), **options)
        x.id.write_direct_chunk((4, 0), stored, filter_mask)

    return contents(write)


LITERALS = (b"\x1f" + bytes(32)) * 12  # 384 bytes of LZF's output
BAD_CHUNKS = {
    "short gzip": (GZIP, zlib.compress(bytes(396)), "length is wrong"),
    "long gzip": (GZIP, zlib.compress(bytes(404)), "more than the tile holds"),
    "cut gzip": (GZIP, zlib.compress(bytes(400))[:-2], "ends too early"),
    "adler": (GZIP, zlib.compress(bytes(400))[:-1] + b"\xff", "checksum"),
    "short lzf": (LZF, LITERALS, "length is wrong"),
    "long lzf": (LZF, LITERALS + b"\xe0\x08\x00", "more than the tile holds"),
    "cut lzf literals": (LZF, LITERALS + b"\x0f" + bytes(15), "ends too early"),
    "cut lzf match": (LZF, LITERALS + b"\xe0\x07", "ends too early"),
    "lzf match too far": (LZF, LITERALS + b"\xe1\x07\x80", "before the start"),
    "tiny lzf": (LZF, b"\x00\x00", "cannot be those of 100 values"),
    "short shuffle": ({"shuffle": True}, bytes(396), "cannot be those of 100 values"),
    "fletcher": ({"fletcher32": True}, bytes(403) + b"\x01", "checksum"),
    "no room for fletcher": ({"fletcher32": True} | GZIP, bytes(3), "cannot be those"),
}


@pytest.mark.parametrize("damage", BAD_CHUNKS)
def test_a_corrupt_chunk_is_named(refused, device, damage):
    options, stored, cause = BAD_CHUNKS[damage]
    message = rf"^<bytes>: /x: chunk at \[4, 0\]: corrupt data: .*{cause}"
    refused(with_chunk(stored, **options), hr.FormatError, message, device=device)


@pytest.mark.parametrize("options", [{}, LZF, GZIP])
def test_fletcher_covers_every_byte(refused, device, options):
    source = holding(VALUES, chunks=VALUES.shape, fletcher32=True, **options)
    with opened(source) as file:
        chunk = file["x"].id.get_chunk_info(0)
    for place in (chunk.size // 2, chunk.size - 5, chunk.size - 4, chunk.size - 1):
        damaged = bytearray(source)
        damaged[chunk.byte_offset + place] ^= 0x10
        refused(damaged, hr.FormatError, "corrupt data", device=device)


def test_fletcher_is_checked_in_a_streamed_chunk(refused):
    values = np.zeros(1 << 20, "i4")
    damaged = bytearray(holding(values, chunks=values.shape, fletcher32=True, **GZIP))
    with opened(bytes(damaged)) as file:
        chunk = file["x"].id.get_chunk_info(0)
    damaged[chunk.byte_offset + chunk.size - 1] ^= 1
    refused(damaged, hr.FormatError, "checksum", memory_limit=4 << 20)


def test_fletcher_as_old_releases_wrote_it(device):
    with opened(holding(VALUES, chunks=(2, 50), fletcher32=True)) as file:
        stored = file["x"].id.read_direct_chunk((4, 0))[1]
    swapped = stored[:-4] + np.frombuffer(stored[-4:], "u2").byteswap().tobytes()
    check(with_chunk(swapped, fletcher32=True), device)


def test_truncation_anywhere(refused):
    source = holding(VALUES, chunks=(2, 50), **GZIP)
    for size in [*range(8, len(source), 97), len(source) - 1]:
        refused(source[:size], hr.FormatError, "^<bytes>: the file is truncated")


def test_a_corrupt_chunk_index_is_not_taken_for_unwritten_chunks(refused):
    source = holding(VALUES, chunks=(2, 50))
    assert source.count(b"TREE\x01") == 1
    refused(source.replace(b"TREE\x01", b"TRUE\x01"), hr.FormatError, "/x: corrupt metadata")
    key = np.array([2, 0, 0], "<u8").tobytes()
    assert source.count(key) == 1
    lost = source.replace(key, np.array([8, 0, 0], "<u8").tobytes())
    refused(lost, hr.FormatError, "/x: corrupt metadata")


def test_a_corrupt_shape(refused):
    source = holding(VALUES, chunks=(2, 50))
    shape_and_limits = np.array([6, 50, 6, 50], "<u8").tobytes()
    assert source.count(shape_and_limits) == 1
    damaged = source.replace(shape_and_limits, b"\x46" + shape_and_limits[1:])
    refused(damaged, hr.FormatError, "x: corrupt metadata")


def test_a_chunk_past_the_end_of_the_file(refused):
    source = holding(VALUES, chunks=(2, 50))
    with opened(source) as file:
        address = file["x"].id.get_chunk_info(1).byte_offset.to_bytes(8, "little")
    damaged = source.replace(address, (len(source) - 1).to_bytes(8, "little"))
    refused(damaged, hr.FormatError, "/x: .*(past its end|index of chunks)")


def zipped(name):
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w") as archive:
        archive.writestr(name, "{}")
    return stream.getvalue()


OTHER_FILES = {
    "the file is empty": b"",
    "zipped Zarr store": zipped("cells.zarr/zarr.json"),
    "zip archive": zipped("cells.h5"),
    "FITS file": plain(VALUES),
    "HDF4": b"\x0e\x03\x13\x01" + bytes(99),
    "classic netCDF": b"CDF\x01" + bytes(99),
    "HTML": b"\n<!DOCTYPE html><title>404</title>",
    "sent as text": holding(VALUES).replace(b"\r\n", b"\n"),
    "no HDF5 signature": noise(999, "u8").tobytes(),
    "for a path, pass os.fsdecode": b"cells.h5",
}


@pytest.mark.parametrize("what", OTHER_FILES)
def test_other_files_are_told_apart(refused, what):
    refused(OTHER_FILES[what], hr.FormatError, what)


def test_what_is_no_plain_file(refused, tmp_path):
    refused(gzip.compress(holding(VALUES)), hr.UnsupportedError, "gzip; unpack it first")
    refused(tmp_path / "missing", FileNotFoundError, "missing")
    refused(tmp_path, IsADirectoryError, "directory")
    (tmp_path / ".zgroup").write_text("{}")
    refused(tmp_path, hr.FormatError, "not an HDF5 file: it is a Zarr store")
    os.mkfifo(tmp_path / "pipe")
    refused(tmp_path / "pipe", hr.UnsupportedError, "pipe or device")


def test_a_wrong_name_lists_the_datasets(refused):
    def write(file):
        file["X/data"], file["X/indices"], file["Xy"] = [1], [2], [3]
        file["lost"] = h5py.SoftLink("/nowhere")

    source = contents(write)
    for name in ("x", "X/data/x", "obs/x", "lost"):
        message = f"{name}: there is no such object; the file has /X/data, /X/indices, /Xy$"
        refused(source, hr.NotFoundError, message, name)
    refused(source, hr.NotFoundError, "a group, not a dataset; it holds /X/data, /X/indices$", "X")
    refused(source, hr.NotFoundError, "must be named; the file has /X/data, ", None)
    refused(contents(lambda file: None), hr.NotFoundError, "the file has no dataset$")
    crowded = contents(lambda file: file.update({f"d{k:03}": k for k in range(200)}))
    refused(crowded, hr.NotFoundError, r"has /d000, .*, /d0\d\d and 1\d\d more$")
    refused(source, TypeError, "must be a str", 0)
    refused(source, ValueError, "null character", "Xy\0")


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        ("text", "of string type, not numbers"),
        (np.zeros(2, "i4,f4"), "of compound type"),
        (np.zeros(2, np.longdouble), "floats of 16 bytes"),
        (h5py.Empty("f4"), "no shape and no value"),
    ],
)
def test_values_that_are_not_numbers(refused, values, cause):
    refused(holding(values), hr.UnsupportedError, f"/x: .*{cause}")


def test_a_missing_plugin_is_named(refused):
    def write(file):
        x = file.create_dataset("x", (4,), "i4", compression=32015, allow_unknown_filter=True)
        x.id.write_direct_chunk((0,), b"stands for zstd")

    refused(contents(write), hr.UnsupportedError, "filter zstd .*HDF5_PLUGIN_PATH")


def test_an_enormous_shape(refused):
    source = contents(lambda file: file.create_dataset("x", (1 << 30,) * 2, "u1", chunks=(9, 9)))
    refused(source, hr.LimitError, r"more than 2\^44 elements")


@pytest.fixture
def linking(tmp_path):
    """A file whose datasets all lead to VALUES in other files."""
    (tmp_path / "other.h5").write_bytes(holding(VALUES, chunks=(4, 50), **LZF))
    (tmp_path / "raw").write_bytes(VALUES.tobytes())
    with h5py.File(tmp_path / "main.h5", "w") as file:
        file["link"] = h5py.ExternalLink("other.h5", "/x")
        file["group"] = h5py.ExternalLink("other.h5", "/")
        file["soft"] = h5py.SoftLink("/link")
        storage = [(tmp_path / "raw", 0, VALUES.nbytes)]
        file.create_dataset("stored", VALUES.shape, "i4", external=storage)
        layout = h5py.VirtualLayout(VALUES.shape, "i4")
        layout[...] = h5py.VirtualSource("other.h5", "x", VALUES.shape)
        file.create_virtual_dataset("virtual", layout)
    return tmp_path / "main.h5"


@pytest.mark.parametrize("name", ["link", "group/x", "soft", "stored", "virtual"])
def test_other_files_are_read_only_when_asked(refused, linking, device, name):
    refused(linking, hr.UnsupportedError, "read only with follow_external", name, device=device)
    assert_same(read(linking, name, device=device, follow_external=True), VALUES)


@pytest.mark.parametrize(("name", "missing"), [("link", "other.h5"), ("stored", "raw")])
def test_another_file_that_is_missing(refused, linking, name, missing):
    linking.with_name(missing).unlink()
    cause = re.escape(missing) if name == "link" else "external"
    refused(linking, hr.FormatError, f"{name}: .*{cause}", name, follow_external=True)


def test_no_file_stays_open(linking):
    before = settled_descriptor_count()
    for name in ("link", "virtual"):
        read(linking, name, follow_external=True)
    with pytest.raises(hr.NotFoundError):
        read(linking, "nothing")
    linking.write_bytes(linking.read_bytes()[:-1])
    with pytest.raises(hr.FormatError):
        read(linking)
    assert len(os.listdir("/proc/self/fd")) == before
