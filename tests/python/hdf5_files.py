"""HDF5 files written by h5py, which is also the oracle for reading them."""

import io
import tempfile

import h5py
import numpy as np

import headrace as hr
from fits_files import assert_same

GZIP = {"compression": "gzip"}
LZF = {"compression": "lzf"}


def contents(fill, **options):
    """The bytes of a file, once fill(file) has written it."""
    with tempfile.TemporaryFile() as stream:
        with h5py.File(stream, "w", **options) as file:
            fill(file)
        stream.seek(0)
        return stream.read()


def holding(values, file_options=None, **options):
    """A file whose one dataset is /x."""
    return contents(lambda f: f.create_dataset("x", data=values, **options), **(file_options or {}))


def opened(source):
    return h5py.File(io.BytesIO(source) if isinstance(source, bytes) else source, "r")


def read(source, dataset="x", *, device="cpu", **options):
    array = hr.read_hdf5(source, dataset, device=device, **options)
    return array if device == "cpu" else array.to_numpy()


def check(source, device, dataset="x", **options):
    """Compares a read with h5py's, and returns its report."""
    with opened(source) as file:
        expected = file[dataset][...]
    array, report = hr.read_hdf5(source, dataset, device=device, report=True, **options)
    assert_same(array if device == "cpu" else array.to_numpy(), expected)
    return report


def decoded_on(report, device):
    """How many chunks there were, all of which the device itself must have decoded."""
    own, other = (report.cpu_tiles, report.cuda_tiles + report.hardware_tiles)[
        :: 1 if device == "cpu" else -1
    ]
    assert other == 0
    return own


def compressible(shape, dtype, seed=0):
    """Draws from a few values, every byte of which matters, in runs of two."""
    random = np.random.default_rng(seed)
    native = np.dtype(dtype).newbyteorder("=")
    palette = np.frombuffer(random.bytes(5 * native.itemsize), native)
    size = int(np.prod(shape))
    picks = np.repeat(random.integers(0, 5, size // 2 + 1), 2)[:size]
    return np.nan_to_num(palette)[picks].reshape(shape).astype(dtype)


def through(*filters, chunks):
    """Options for create_dataset that apply these in order, such as "fletcher32", "deflate"."""
    creation = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
    creation.set_chunk(chunks)
    for name in filters:
        getattr(creation, f"set_{name}")()
    return {"dcpl": creation}
