"""The client's side of a job: how large its tasks are, and submitting them in rounds."""

import itertools
import uuid
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import dask
import numpy as np
from dask.task_spec import List, Task, TaskRef
from distributed import Client, as_completed, get_client
from numpy.typing import NDArray

from headrace._arguments import integer
from headrace._progress import progress_bar
from headrace.dask._worker import Resources

# Below the first, a task costs more to schedule than to run. With the second, the 1.6 TB of 100
# million cells are a graph of some 50,000 tasks.
_LEAST_BLOCK_BYTES = 4 << 20
_MOST_BLOCK_BYTES = 2 << 30
_BLOCKS_PER_THREAD = 8  # so that the last ones end at about the same time
_BLOCKS_PER_LIMIT = 8

# Dask's own name for the pieces of a shuffle. It never moves such a task away from its input.
_CUT = "split-stage"
_FIRST_PRIORITY = 2**31


def even_bounds(totals: NDArray[Any], size: int) -> list[int]:
    """Cuts items, given the running `totals` of their sizes from 0, into runs of about one size.
    None is empty, or exceeds `size` by more than its last item."""
    count = max(-(-int(totals[-1]) // size), 1)
    inner = np.searchsorted(totals, np.arange(1, count) * (totals[-1] / count))
    return sorted({0, *inner.tolist(), len(totals) - 1})


def _listed(argument: Any) -> Any:
    return List(*map(_listed, argument)) if isinstance(argument, list) else argument


class Job:
    """Every task has its recipe on the scheduler, and no data is scattered. So Dask can compute
    again whatever a worker takes with it."""

    def __init__(self, client: Client, show: Callable[[float], None] | None) -> None:
        self._client = client
        self._show = show
        self._token = uuid.uuid4().hex
        self._numbers = itertools.count()
        self._futures: dict[Any, Any] = {}
        self._priorities: defaultdict[Any, int] = defaultdict(int)
        self.graph: dict[Any, Any] = {}

    def add(self, name: str, function: Callable[..., Any], *arguments: Any) -> TaskRef:
        """Arguments may be other tasks' references, also within lists."""
        key = f"{name}-{self._token}", next(self._numbers)
        self.graph[key] = Task(key, function, *map(_listed, arguments))
        return TaskRef(key)

    def add_cut(self, function: Callable[..., Any], whole: TaskRef, *arguments: Any) -> TaskRef:
        """Takes a piece of `whole`, a task of this job. All of its pieces are taken at once and
        before other work, or a whole that was spilled would be read back for each."""
        task = self.add(_CUT, function, whole, *arguments)
        self._priorities[task.key] = _FIRST_PRIORITY - whole.key[1]
        return task

    def submit(self, kept: Iterable[TaskRef]) -> None:
        """Starts the tasks added so far. Until released, `kept` can be waited for, or be inputs."""
        keys = [task.key for task in kept]
        graph, self.graph = self.graph, {}
        with (
            dask.annotate(priority=self._priorities.__getitem__),
            # The labels are in the graph on purpose.
            dask.config.set({"distributed.admin.large-graph-warning-threshold": "1 TB"}),
        ):
            self._futures.update(zip(keys, self._client.get(graph, keys, sync=False), strict=True))

    def release(self, tasks: Iterable[TaskRef] | None = None) -> None:
        for key in list(self._futures) if tasks is None else [task.key for task in tasks]:
            self._futures.pop(key).release()

    def results(
        self,
        tasks: list[TaskRef],
        span: tuple[float, float] | None = None,
        watched: Iterable[TaskRef] = (),
    ) -> Iterator[tuple[int, Any]]:
        """Each task's place and result, as they come. Those `watched` only move the progress bar
        through its `span`. All are released."""
        places = {task.key: place for place, task in enumerate(tasks)}
        futures = [self._futures[task.key] for task in (*tasks, *watched)]
        for done, future in enumerate(as_completed(futures, loop=self._client.loop), 1):
            if future.key in places:
                yield places[future.key], future.result()
            elif future.status in ("error", "cancelled"):
                future.result()
            self._futures.pop(future.key).release()
            if self._show is not None and span is not None:
                self._show(span[0] + (span[1] - span[0]) * done / len(futures))


class Cluster:
    """Takes the arguments of `ranksum` that have these names."""

    def __init__(
        self,
        client: Client | None,
        resources: Resources,
        block_bytes: int | None,
        progress: bool | None,
    ) -> None:
        if client is not None and not isinstance(client, Client):
            raise TypeError(f"client must be a distributed.Client, not {type(client).__name__}")
        try:
            self._client = client or get_client()
        except ValueError:
            raise ValueError("there is no cluster: make a distributed.Client first") from None
        self._block_bytes = None if block_bytes is None else integer(block_bytes, "block_bytes", 1)
        self._progress = progress
        self._check_open()
        workers = self._client.scheduler_info(n_workers=-1)["workers"].values()
        self.threads: int = max(sum(each["nthreads"] for each in workers), 1)
        shares = [
            each["memory_limit"] // each["nthreads"] for each in workers if each["memory_limit"]
        ]
        if resources.memory_limit is None and shares:
            resources = replace(resources, memory_limit=min(shares) // 2)
        self.resources = resources

    def _check_open(self) -> None:
        if self._client.status in ("closing", "closed"):
            raise ValueError(
                "the client is closed; for means and shares after that, name them in outputs="
            )

    def block_bytes(self, total: int, enough: int = 2**31) -> int:
        """What one task takes of `total` bytes. Only memory asks for more than `enough` tasks."""
        if self._block_bytes is not None:
            return self._block_bytes
        tasks = min(self.threads * _BLOCKS_PER_THREAD, enough)
        even = max(-(-total // tasks), _LEAST_BLOCK_BYTES)
        limit = self.resources.memory_limit
        fitting = _MOST_BLOCK_BYTES if limit is None else max(limit // _BLOCKS_PER_LIMIT, 1)
        return min(even, fitting, _MOST_BLOCK_BYTES)

    @contextmanager
    def job(self) -> Iterator[Job]:
        """However it ends, it leaves nothing on the cluster."""
        self._check_open()
        with progress_bar(self._progress) as show:
            job = Job(self._client, show)
            try:
                yield job
            finally:
                job.release()
