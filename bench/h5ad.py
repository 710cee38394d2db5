"""Time whole calls on .h5ad files, and print figures as the native benchmarks do.

    h5ad.py WHAT FOLDER [--values log,counts] [--codecs plain,gzip,lzf] [--runs N] [--device D]

test    hr.ranksum_h5ad on --device, for each codec
memory  the same under a limit of 1 GiB, for the first of --values and of --codecs
read    hr.read_hdf5 of the gzip file's values and indices onto the GPU
h5py    the same on one CPU thread, beside h5py
illico  hr.ranksum_h5ad of the gzip file on two threads, beside anndata.read_h5ad and illico
table   the command `headrace ranksum`, from PATH, with and without a table

FOLDER is make_cells.py's, with make_h5ad.py's files. Tests are compared with SciPy's on a sample,
and what is read with the arrays that were written.
"""

import argparse
import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import h5py
import numpy as np

import cell_peers
import headrace as hr
from cells import Cells, Check, in_pieces, main, measure_limit, report, time_series
from make_h5ad import path_of

DATASETS = ("X/data", "X/indices")


def ranksum_h5ad(cells: Cells, codec: str, **options: Any) -> Callable[..., Any]:
    reference = None if cells.reference is None else str(cells.reference)
    options |= {"reference": reference} | ({} if cells.log_base else {"log_base": None})
    return partial(hr.ranksum_h5ad, path_of(cells, codec), "group", **options)


def measure_test(cells: Cells, args: argparse.Namespace) -> None:
    for codec in args.codecs:
        call = ranksum_h5ad(cells, codec, device=args.device)
        time_series(f"{cells.values}.{codec}", call, cells.checker(cells.reference), args.runs)


def measure_memory(cells: Cells, args: argparse.Namespace) -> None:
    call = ranksum_h5ad(cells, args.codecs[0], device=args.device)
    measure_limit(f"{cells.values}.{args.device}", call, cells.checker(cells.reference), args.runs)
    sys.exit()


def array_checker(cells: Cells) -> Check:
    """For the first result and the second, as a copy back from the GPU takes seconds."""
    checks_left = [2]

    def is_equal(array: Any, written: np.ndarray) -> bool:
        found = array if isinstance(array, np.ndarray) else array.to_numpy()
        is_same = lambda piece: np.array_equal(found[piece], written[piece])  # noqa: E731
        return found.shape == written.shape and all(in_pieces(is_same, found.size))

    def check(arrays: list[Any]) -> None:
        checks_left[0] -= 1
        if checks_left[0] >= 0 and not all(map(is_equal, arrays, cells.mapped())):
            sys.exit("what was read differs from what was written")

    return check


def read_hdf5(cells: Cells, **options: Any) -> list[Any]:
    return [hr.read_hdf5(path_of(cells, "gzip"), name, **options) for name in DATASETS]


def measure_read(cells: Cells, args: argparse.Namespace) -> None:
    call = partial(read_hdf5, cells, device="cuda")
    time_series(f"{cells.values}.read", call, array_checker(cells), args.runs)


def measure_h5py(cells: Cells, args: argparse.Namespace) -> None:
    def read_with_h5py() -> list[np.ndarray]:
        with h5py.File(path_of(cells, "gzip")) as file:
            return [file[name][:] for name in DATASETS]

    name, ours = f"{cells.values}.read", partial(read_hdf5, cells, threads=1)
    print(f"# h5py {h5py.__version__}")
    time_series(f"{name}.peer", read_with_h5py, array_checker(cells), args.runs)
    time_series(name, ours, array_checker(cells), args.runs)


def measure_illico(cells: Cells, args: argparse.Namespace) -> None:
    import anndata

    def peer() -> Any:
        return cell_peers.run_illico(cells, anndata.read_h5ad(path_of(cells, "gzip")), 2)

    cell_peers.compile_illico(cells)
    print(f"# {cell_peers.describe('anndata')}, {cell_peers.describe('illico')}")
    name, ours = f"{cells.values}.test", ranksum_h5ad(cells, "gzip", threads=2)
    time_series(f"{name}.peer", peer, cell_peers.illico_checker(cells), args.runs, warm_up=False)
    time_series(name, ours, cells.checker(cells.reference), args.runs, warm_up=False)


def check_table(path: Path, cells: Cells, rows: int) -> None:
    """Counts its lines, and compares the sampled tests of the last group."""
    text, expected = np.memmap(path, mode="r"), cells.expected(cells.reference)
    lines = sum(in_pieces(lambda piece: np.count_nonzero(text[piece] == ord("\n")), text.size))
    columns = bytes(text[:1000]).decode().splitlines()[0].split(",")
    last_lines = bytes(text[-300 * cells.shape[1] :]).decode().splitlines()[-cells.shape[1] :]
    last_rows = [dict(zip(columns, line.split(","), strict=True)) for line in last_lines]
    u_of = {row["gene"]: float(row["u"]) for row in last_rows}
    found = [u_of[f"gene{gene}"] for gene in expected["genes"]]
    if lines != 1 + rows or not np.array_equal(found, expected["u"][-1]):
        sys.exit("the table differs from SciPy's answers")


def measure_table(cells: Cells, args: argparse.Namespace) -> None:
    """The table is charged with all it adds: its arrays, their order, the text and the file."""
    command = ["headrace", "ranksum", path_of(cells, args.codecs[0]), "--groupby", "group"]
    command += ["--device", "cpu", "--reference", "0"] + (
        [] if cells.log_base else ["--log-base=none"]
    )
    run = partial(subprocess.run, stdout=subprocess.DEVNULL, check=True)
    rows = int(cells.labels.max()) * cells.shape[1]
    with tempfile.TemporaryDirectory(dir=cells.folder) as folder:
        table = Path(folder, "table.csv")

        def check_and_remove(_: Any) -> None:
            check_table(table, cells, rows)
            table.unlink()

        write, summarise = partial(run, [*command, "-o", table]), partial(run, command)
        with_ms = time_series(f"{cells.values}.with", write, check_and_remove, args.runs)
        without_ms = time_series(f"{cells.values}.without", summarise, id, args.runs, warm_up=False)
    report(f"{cells.values}.rate", rows / (with_ms - without_ms) / 1e3, "M/s", f"{rows:,} rows")


if __name__ == "__main__":
    measures = {"test": measure_test, "memory": measure_memory, "read": measure_read}
    main(
        __doc__, measures | {"h5py": measure_h5py, "illico": measure_illico, "table": measure_table}
    )
