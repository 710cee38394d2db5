"""Time whole calls of hr.ranksum, and print figures as the native benchmarks do.

    ranksum.py WHAT FOLDER [--values log,counts] [--runs N] [--threads 1,2,all] [--device cpu|cuda]

gpu     the matrix in host memory and, if there is CuPy, on the GPU
cpu     on all threads
memory  under a limit of 1 GiB on --device, for the first of --values
illico  beside illico, on each of --threads
rapids  beside rapids-singlecell

FOLDER is make_cells.py's, and its name starts with the workload's. `screen` is tested against group
0, and `atlas` against the rest. Every result is compared with SciPy's on a sample of the tests.
"""

import argparse
import sys
import traceback
from collections.abc import Callable, Iterator
from functools import partial
from importlib.util import find_spec
from typing import Any

import numpy as np

import cell_peers
import headrace as hr
from cells import Cells, main, measure_limit, report, time_series


def ranksum(cells: Cells, matrix: Any, **options: Any) -> Callable[..., Any]:
    options = {"reference": cells.reference, "log_base": cells.log_base} | options
    return partial(hr.ranksum, matrix, cells.labels, **options)


def gpu_cases(cells: Cells) -> Iterator[tuple[str, Any, int | None]]:
    """Each one's name, matrix and reference."""

    def cases(place: str, matrix: Any) -> Iterator[tuple[str, Any, int | None]]:
        yield f"{cells.values}.{place}", matrix, cells.reference
        if not cells.is_screen:
            yield f"{cells.values}.reference.{place}", matrix, 0

    yield from cases("host", cells.matrix)
    if not find_spec("cupy"):
        print("# a matrix on the GPU needs CuPy")
        return
    import cupy
    from cupyx.scipy import sparse

    arrays = tuple(
        map(cupy.asarray, (cells.matrix.data, cells.matrix.indices, cells.matrix.indptr))
    )
    yield from cases("device", sparse.csr_matrix(arrays, shape=cells.shape))


def measure_adapter(cells: Cells, device: str, plain_ms: float, runs: int) -> None:
    if not cells.is_screen or cells.values != "log":
        return
    adata, expected = cells.annotated(cells.matrix), cells.expected(0)

    def call() -> Any:
        hr.rank_genes_groups(adata, "group", reference="0", tie_correct=True, device=device)
        return adata.uns.pop("rank_genes_groups")

    def check(ranked: Any) -> None:
        if not np.allclose(cell_peers.ranked_p(ranked, expected), expected["p"], 1e-10, 1e-300):
            sys.exit("rank_genes_groups: p differs from SciPy's")

    report("log.adapter.extra", time_series("log.adapter", call, check, runs) - plain_ms, "ms")


def measure_gpu(cells: Cells, args: argparse.Namespace) -> None:
    times = {}
    for name, matrix, reference in gpu_cases(cells):
        call = ranksum(cells, matrix, reference=reference, device="cuda")
        times[name] = time_series(name, call, cells.checker(reference), args.runs)
        if reference != cells.reference:
            check = cells.checker(reference, ("u", "p_adjusted", "log2_fold_change"))
            time_series(f"{name}.no-ties", partial(call, tie_correct=False), check, args.runs)
    measure_adapter(cells, "cuda", times[f"{cells.values}.host"], args.runs)


def measure_cpu(cells: Cells, args: argparse.Namespace) -> None:
    call, check = ranksum(cells, cells.matrix), cells.checker(cells.reference)
    measure_adapter(
        cells, "cpu", time_series(f"{cells.values}.all", call, check, args.runs), args.runs
    )


def measure_memory(cells: Cells, args: argparse.Namespace) -> None:
    call, check = ranksum(cells, cells.matrix, device=args.device), cells.checker(cells.reference)
    measure_limit(f"{cells.values}.{args.device}", call, check, args.runs)
    sys.exit()


def measure_illico(cells: Cells, args: argparse.Namespace) -> None:
    cell_peers.compile_illico(cells)
    print(f"# {cell_peers.describe('illico')}")
    adata, check = cells.annotated(cells.matrix), cell_peers.illico_checker(cells)
    for count, threads in args.threads.items():
        name, peer = (
            f"{cells.values}.{count}",
            partial(cell_peers.run_illico, cells, adata, threads),
        )
        time_series(f"{name}.peer", peer, check, args.runs, warm_up=False)
        call = ranksum(cells, cells.matrix, threads=threads)
        time_series(name, call, cells.checker(cells.reference), args.runs)


def measure_rapids(cells: Cells, args: argparse.Namespace) -> None:
    rapids = cell_peers.import_rapids()
    for name, matrix, reference in gpu_cases(cells):
        peer = partial(cell_peers.run_rapids, rapids, cells.annotated(matrix), reference)
        try:
            time_series(
                f"{name}.peer", peer, cell_peers.rapids_checker(cells, reference), args.runs
            )
        except Exception:
            print(f"# rapids-singlecell failed on {name}: {traceback.format_exc(limit=-2)}")
            continue
        call = ranksum(cells, matrix, reference=reference, device="cuda")
        time_series(name, call, cells.checker(reference), args.runs)


if __name__ == "__main__":
    measures = {"gpu": measure_gpu, "cpu": measure_cpu, "memory": measure_memory}
    main(__doc__, measures | {"illico": measure_illico, "rapids": measure_rapids})
