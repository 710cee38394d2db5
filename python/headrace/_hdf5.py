"""Reading HDF5 files."""

from typing import Any

import numpy as np

from headrace import _native
from headrace._array import wrap
from headrace._files import ReadReport, Source, opening, reading_call


def read_hdf5(
    path: Source,
    dataset: str | None = None,
    *,
    follow_external: bool = False,
    device: object = None,
    out: object = None,
    stream: object = None,
    threads: int | None = None,
    memory_limit: int | None = None,
    decompression_backend: str = "auto",
    report: bool = False,
) -> Any:
    """Reads one numeric dataset, and returns when its values are complete and checked.

    Args:
        path: A path, or a bytes-like object that holds the file's contents.
        dataset: Its path in the file, such as "X/data". None is the file's only numeric dataset.
        follow_external: Follow external links, external storage and virtual datasets, which let
            the file name any other file that this process can read.
        device, out, stream, threads, memory_limit, decompression_backend, report: As for
            `read_fits`.

    Returns:
        `out` if it is given; otherwise a NumPy array on the CPU and a DeviceArray on a GPU.
        float16 is widened to float32, and on a GPU bools are uint8.
    """
    if not isinstance(dataset, str | None):
        raise TypeError(f"dataset must be a str, not {type(dataset).__name__}")
    if dataset is not None and "\0" in dataset:
        raise ValueError("dataset has an embedded null character")
    name = None if dataset is None else dataset.encode(errors="surrogateescape")
    bools = out.view(np.uint8) if isinstance(out, np.ndarray) and out.dtype == bool else None
    call, view = reading_call(
        device,
        out if bools is None else bools,
        stream,
        threads,
        memory_limit,
        decompression_backend,
    )
    with opening(path) as source:
        (memory, routes), is_bool = _native.read_hdf5(
            call, source, name, follow_external, view, bools is not None
        )
    array = out if memory is None else wrap(memory)
    if is_bool and out is None and isinstance(array, np.ndarray):
        array = array.view(bool)
    return (array, ReadReport(*routes)) if report else array
