"""Time headrace.dask.ranksum on one worker and on two, each a process with one thread.

    cluster.py test FOLDER [--values log,counts] [--codecs gzip,plain,lzf]

FOLDER is make_cells.py's, with make_h5ad.py's files; the first of --values and of --codecs is used.
The job is that file, as many times over as take one worker about half a minute. The file alone must
give every bit that hr.ranksum_h5ad does. The job must give SciPy's U on a sample, and the same bits
on both clusters.
"""

import argparse
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import distributed
import numpy as np

import headrace as hr
import headrace.dask
from cells import OUTPUTS, Cells, main, report
from make_h5ad import path_of

JOB_SECONDS = 30


@contextmanager
def local_cluster(workers: int) -> Iterator[distributed.Client]:
    with (
        tempfile.TemporaryDirectory() as folder,
        distributed.LocalCluster(
            n_workers=workers,
            threads_per_worker=1,
            memory_limit=1 / workers,  # of the machine's
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
            local_directory=folder,
        ) as cluster,
        distributed.Client(cluster, direct_to_workers=True) as client,
    ):
        client.run(exec, "import headrace.dask", {})
        yield client


def timed(name: str, client: distributed.Client, call: Any, note: str) -> Any:
    def processor_seconds() -> float:
        return time.process_time() + sum(client.run(time.process_time).values())

    call()  # or only the second cluster would find its pages lately used, and cheap to touch
    before, start = processor_seconds(), time.perf_counter()
    result = call()
    spent = time.perf_counter() - start
    report(name, spent * 1e3, "ms", f"{note}; {processor_seconds() - before:.1f} s of CPU in all")
    return result


def check_identical(found: Any, expected: Any, problem: str) -> None:
    if not all(np.array_equal(getattr(found, name), getattr(expected, name)) for name in OUTPUTS):
        sys.exit(problem)


def check_u(result: Any, cells: Cells, copies: int) -> None:
    """Every pair of cells is there copies² times."""
    expected = cells.expected(cells.reference)
    rows = [result.groups.tolist().index(str(group)) for group in expected["groups"]]
    if not np.array_equal(result.u[np.ix_(rows, expected["genes"])], expected["u"] * copies**2):
        sys.exit("U differs from SciPy's")


def measure_test(cells: Cells, args: argparse.Namespace) -> None:
    path = path_of(cells, args.codecs[0])
    options = {"reference": cells.reference, "log_base": cells.log_base}
    test = partial(headrace.dask.ranksum, labels="group", **options)
    print(f"# distributed {distributed.__version__}")
    start = time.process_time()
    alone = hr.ranksum_h5ad(path, "group", threads=1, **options)
    copies = max(round(JOB_SECONDS / (time.process_time() - start)), 1)
    job, note = partial(test, [path] * copies), f"{copies * cells.shape[0]:,} cells"

    with local_cluster(2) as client:
        check_identical(test(path), alone, "the cluster's result is not that of one process")
        two = timed("two", client, job, note)
    report("stored", copies * alone.report.routes.cpu_bytes / 1e6, "MB", "the whole matrix")
    decoded = sorted(each.cpu_bytes / 1e6 for each in two.report.workers.values())
    report("decoded", decoded[-1], "MB", f"by the busier worker; the other {sum(decoded[:-1]):.0f}")
    with local_cluster(1) as client:
        one = timed("one", client, job, note)
    check_u(two, cells, copies)
    check_identical(one, two, "the result depends on the workers")
    sys.exit()


if __name__ == "__main__":
    main(__doc__, {"test": measure_test})
