"""What a task asks of the library, on whichever worker it runs."""

import os
from dataclasses import dataclass
from functools import cache

from distributed import get_client, get_worker

from headrace import _native
from headrace._arguments import CPU, backend_number, device_name, device_number, integer
from headrace._devices import Call, call_on

OWN_GPU = -2  # beside the extension's numbers for devices


def gpu_for(address: str, visible: dict[str, str | None], gpus: int) -> int:
    """`visible` has CUDA_VISIBLE_DEVICES for each worker of one host. Those that see the same GPUs
    take them in turn, so one that was given its own, as by dask-cuda, takes its first."""
    alike = sorted(other for other in visible if visible[other] == visible[address])
    return alike.index(address) % gpus


@cache
def _own_gpu() -> int:
    if (gpus := _native.gpu_count()) < 2:
        return 0
    try:
        own = get_worker().address
    except ValueError:  # Dask's threads, with no cluster
        return 0
    client = get_client()
    workers = client.scheduler_info(n_workers=-1)["workers"]
    neighbours = [each for each in workers if workers[each]["host"] == workers[own]["host"]]
    visible = client.run(os.getenv, "CUDA_VISIBLE_DEVICES", workers=neighbours, on_error="ignore")
    return gpu_for(own, visible, gpus)


@dataclass(frozen=True, slots=True)
class Resources:
    """Of each task."""

    device: int
    threads: int
    memory_limit: int | None
    decompression_backend: str

    @classmethod
    def checked(
        cls, device: object, threads: int, memory_limit: int | None, decompression_backend: str
    ) -> "Resources":
        backend_number(decompression_backend)
        return cls(
            CPU if device is None else device_number(device, default_gpu=OWN_GPU),
            integer(threads, "threads", 1),
            None if memory_limit is None else integer(memory_limit, "memory_limit", 1),
            decompression_backend,
        )

    def _device_here(self) -> int:
        return _own_gpu() if self.device == OWN_GPU else self.device

    def device_name(self) -> str:
        return device_name(self._device_here())

    def call(self) -> Call:
        return call_on(
            self._device_here(), 0, self.threads, self.memory_limit, self.decompression_backend
        )

    def host_call(self) -> Call:
        return call_on(CPU, 0, self.threads, self.memory_limit)
