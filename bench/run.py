"""Measure Headrace against its speed and memory targets.

Each measurement has a process of its own, so that it starts cold and its failure stops no other.
Times are medians after a warm-up, with the files in the page cache. The exit status is 1 if a
measurement failed or gave a wrong result; a missed target only shows in the table.
"""

import argparse
import json
import os
import platform
import sys
import tempfile
import time
import zlib
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from dataclasses import asdict, dataclass, field
from itertools import product
from pathlib import Path

import fitsio
import numpy as np

import cell_suite
import make_large
import targets
from suite import HERE
from targets import BATCH_WORKLOADS, LARGE_TILE_WORKLOADS, WORKLOADS

GPU_PARTS = ("read", "phases", "batch", "decode", "nvcomp", "stats", "ops", *cell_suite.GPU_PARTS)
PARTS = (
    *GPU_PARTS,
    "cpu",
    "memory",
    "cpu-ops",
    "small",
    "tiles",
    "cutouts",
    "codecs",
    *cell_suite.OTHER_PARTS,
    "scaling",
)
DESCRIBE_DEVICES = """
import headrace as hr, json
print(json.dumps([hr.__version__, [device.name for device in hr.devices()]]))
"""


def fitsio_crc32(paths: list[Path]) -> int:
    crc = 0
    for path in paths:
        with fitsio.FITS(path) as file:
            for hdu in file[1:]:
                image = hdu.read()
                crc = zlib.crc32(image.astype(image.dtype.newbyteorder("="), copy=False), crc)
    return crc


@dataclass
class Suite(cell_suite.CellSuite):
    checksums: dict[str, int] = field(default_factory=dict)

    def files(self, workload: str) -> list[Path]:
        return [self.args.data / f"{workload}-{index}.fits.fz" for index in range(2)]

    def describe_machine(self) -> dict[str, str]:
        output = self.output_of("devices", [sys.executable, "-c", DESCRIBE_DEVICES])
        version, names = json.loads(output) if output else ("unknown", ["unknown"])
        # Without the Python package, the native programs find out for themselves.
        self.has_gpu = not output or (len(names) > 1 and "stand-in" not in names[1])
        return {
            "cpu": f"{names[0]}, {len(os.sched_getaffinity(0))} threads",
            "gpu": names[1] if len(names) > 1 else "none",
            "headrace": version,
            "python": platform.python_version(),
            "numpy": np.__version__,
            "fitsio": fitsio.__version__,
            "cfitsio": str(fitsio.cfitsio_version()),
        }

    def prepare_inputs(self, parts: list[str]) -> None:
        def needed_by(*row_parts: str) -> tuple[str, ...]:
            rows = WORKLOADS if set(row_parts) & set(parts) else ()
            return rows + (LARGE_TILE_WORKLOADS if "tiles" in parts else ())

        needed = needed_by("read", "phases", "batch", "decode", "nvcomp", "cpu")
        if missing := [name for name in needed if not all(map(Path.exists, self.files(name)))]:
            self.output_of(
                "inputs", [sys.executable, HERE / "make_sky.py", self.args.data, *missing]
            )
            os.sync()  # so that no write-back runs beside a measurement
        if checked := needed_by("decode", "nvcomp"):
            with ProcessPoolExecutor(len(checked)) as pool:
                found = pool.map(fitsio_crc32, map(self.files, checked))
                self.checksums = dict(zip(checked, found, strict=True))

    def measure_python(self, group: str, what: str, paths: list[Path]) -> None:
        self.measure(group, [sys.executable, HERE / "calls.py", what, *paths])

    def run_read(self) -> None:
        for workload in WORKLOADS:
            self.measure(f"read.{workload}", [self.program("transfer"), *self.files(workload)])
            self.measure_python(f"read.{workload}", "cuda", self.files(workload))

    def run_phases(self) -> None:
        for workload in WORKLOADS:
            command = [sys.executable, HERE / "phases.py", *self.files(workload)]
            self.measure(f"phases.{workload}", command)

    def run_batch(self) -> None:
        for workload in BATCH_WORKLOADS:
            group, files = f"batch.{workload}", self.files(workload)
            self.measure(group, [self.program("transfer"), *files])
            self.measure(group, [sys.executable, HERE / "batches.py", "cuda", *files])

    def run_small(self) -> None:
        devices = "--devices=cpu,cuda" if self.has_gpu else "--devices=cpu"
        command = [sys.executable, HERE / "batches.py", "small", self.args.data, devices]
        self.measure("small", command)

    def run_decode(self) -> None:
        for workload in WORKLOADS:
            command = [self.program("decode"), *self.files(workload)]
            self.measure(f"decode.{workload}", command, self.checksums[workload])

    def run_tiles(self) -> None:
        device = "--device=cuda" if self.has_gpu else "--device=cpu"
        for workload in LARGE_TILE_WORKLOADS:
            group, files, crc32 = (
                f"tiles.{workload}",
                self.files(workload),
                self.checksums[workload],
            )
            if self.has_gpu:
                self.measure(group, [self.program("transfer"), *files])
                self.measure(group, [self.program("decode"), *files], crc32)
            self.measure(group, [sys.executable, HERE / "large_tiles.py", *files, device], crc32)

    def run_nvcomp(self) -> None:
        if not self.program("nvcomp").exists():
            print("skipped nvcomp: the build has no HEADRACE_NVCOMP")
            return
        command = [self.program("nvcomp"), *self.files("exposure")]
        self.measure("nvcomp.exposure", command, self.checksums["exposure"])

    def run_stats(self) -> None:
        self.measure("stats", [self.program("stats"), *self.args.dtypes.split(",")])
        self.measure_python("stats", "stats", [self.args.data])

    def run_ops(self) -> None:
        """These programs, and those of the next part, judge their own figures."""
        programs = sorted(self.args.build.glob("bin/bench-ops-*"))
        if not programs:
            print("skipped ops: the build has no HEADRACE_CCCL")
        for program in programs:
            print(self.output_of(program.name, [program]), flush=True)

    def run_cpu_ops(self) -> None:
        print(self.output_of("sweeps", [self.program("sweeps")]), flush=True)
        print(self.output_of("ops_python", [sys.executable, HERE / "ops_python.py"]), flush=True)

    def run_cpu(self) -> None:
        for workload in WORKLOADS:
            self.measure_python(f"cpu.{workload}", "cpu", self.files(workload))

    def run_cutouts(self) -> None:
        devices = "--devices=cpu,cuda" if self.has_gpu else "--devices=cpu"
        self.measure("cutouts", [sys.executable, HERE / "cutouts.py", self.args.data, devices])

    def run_codecs(self) -> None:
        device = "--device=cuda" if self.has_gpu else "--device=cpu"
        self.measure("codecs", [sys.executable, HERE / "host_codecs.py", device])

    def run_memory(self) -> None:
        bands = max(1, round(self.args.large_gb * 1e9 / make_large.BAND_BYTES))
        with tempfile.TemporaryDirectory(dir=self.args.data) as folder:
            paths = {layout: Path(folder, f"{layout}.fits") for layout in make_large.LAYOUTS}
            with ThreadPoolExecutor() as pool:
                jobs = [pool.submit(make_large.write, paths[name], name, bands) for name in paths]
                crc32 = make_large.pixel_crc32(bands)
            for job, (layout, path) in zip(jobs, paths.items(), strict=True):
                if job.exception():
                    self.fail(f"memory.{layout}: {job.exception()}")
                    continue
                for device in ("cpu", "cuda") if self.has_gpu else ("cpu",):
                    command = [self.program("memory"), device, path]
                    self.measure(f"memory.{layout}.{device}", command, crc32)

    def run_scaling(self) -> None:
        """The usual size is a hundredth of `screen`, times --scale."""
        folders = {}
        for size, share in (("x1", 0.01), ("x10", 0.1)):
            scale = share * self.args.scale
            folders[size] = self.folder("screen", scale, ["log"], ["plain", "gzip"])
            self.generate("scaling.py", "inputs", folders[size])
        for device, job, size in product(self.args.limit_devices, targets.SCALING_JOBS, folders):
            command = [sys.executable, HERE / "scaling.py", job, folders[size]]
            options = f"--device={device}", f"--runs={self.args.runs}"
            self.measure(f"scaling.{job}.{device}.{size}", [*command, *options])


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--build", type=Path, required=True, help="built with HEADRACE_BENCH and HEADRACE_PYTHON")
    add("--data", type=Path, required=True, help="folder of inputs; missing ones are generated")
    add("--only", default=",".join(PARTS), help="some of %(default)s")
    add("--json", type=Path, help="also write every figure to this file")
    add("--dtypes", default="float32", help="element types for stats, with commas between")
    add("--large-gb", type=float, default=3, help="decoded size of the files for memory")
    add("--timeout", type=float, default=180, help="seconds that one measurement may take")
    cell_suite.add_arguments(parser)
    args = parser.parse_args()
    args.only = args.only.split(",")
    if unknown := set(args.only) - set(PARTS):
        parser.error(f"unknown part {', '.join(sorted(unknown))}; choose from {', '.join(PARTS)}")
    return args


def main() -> int:
    args = parse_arguments()
    args.data.mkdir(parents=True, exist_ok=True)
    suite = Suite(args)
    machine = suite.describe_machine()
    parts = [part for part in args.only if suite.has_gpu or part not in GPU_PARTS]
    if skipped := [part for part in args.only if part not in parts]:
        print(f"skipped {', '.join(skipped)}: there is no real GPU")
    if not suite.has_gpu:
        args.limit_devices = [device for device in args.limit_devices if device == "cpu"]
    suite.prepare_inputs(parts)
    for part in parts:
        getattr(suite, f"run_{part.replace('-', '_')}")()

    chosen = cell_suite.targets(args) + targets.scaling_targets(args.limit_devices)
    rows = targets.rows(parts, suite.figures, chosen)
    if args.json:
        figures = {name: asdict(figure) for name, figure in suite.figures.items()}
        result = {"schema_version": 1, "machine": machine, "figures": figures}
        result |= {"targets": [asdict(row) for row in rows], "failures": suite.failures}
        args.json.write_text(json.dumps(result, indent=1, allow_nan=False) + "\n")
    print("\n" + "; ".join(f"{name} {text}" for name, text in machine.items()))
    print(targets.table(rows))
    print(f"{len(suite.failures)} failed; {time.monotonic() - suite.start:.0f} s")
    return 1 if suite.failures else 0


if __name__ == "__main__":
    sys.exit(main())
