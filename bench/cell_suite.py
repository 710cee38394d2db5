"""run.py's parts for the rank-sum test and for .h5ad files, and their targets."""

import argparse
import os
import sys
from collections.abc import Callable, Iterator
from importlib.util import find_spec
from itertools import product
from pathlib import Path

from suite import HERE, Runner
from targets import Target

GPU_PARTS = ("ranksum", "rapids", "h5ad", "hdf5")
OTHER_PARTS = (
    *("ranksum-cpu", "ranksum-memory", "illico"),
    *("h5ad-cpu", "h5ad-memory", "h5ad-peers", "table", "dask"),
)
LIMIT_MIB = 1024


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("the rank-sum test and .h5ad files").add_argument

    def add_some(flag: str, choices: str, purpose: str = "") -> None:
        def some(text: str) -> list[str]:
            if unknown := set(text.split(",")) - set(choices.split(",")):
                raise argparse.ArgumentTypeError(f"{unknown.pop()} is not among {choices}")
            return text.split(",")

        add(flag, type=some, default=choices, help=f"some of %(default)s{purpose}")

    add_some("--workloads", "screen,atlas")
    add_some("--values", "log,counts")
    add_some("--codecs", "gzip,plain,lzf", "; the memory limit and the table take the first")
    add_some("--limit-devices", "cpu,cuda", ", for the memory limit and for scaling")
    add("--scale", type=float, default=1, help="of the cells; times have targets only at 1")
    add("--peer-scale", type=float, default=0.25, help="the same for illico, h5py and Dask")
    add("--peer-threads", default="1,2,all", help="beside illico; by default %(default)s")
    add("--runs", type=int, default=5, help="after the first call; fewer where calls are slow")


class CellSuite(Runner):
    def generate(self, script: str, *arguments: str | Path) -> None:
        for line in self.lines_of(
            "inputs", [sys.executable, HERE / script, *arguments], timed=False
        ):
            self.say(f"wrote {line}")
        os.sync()  # so that no write-back runs beside a measurement

    def folder(self, workload: str, scale: float, values: list[str], codecs: list[str]) -> Path:
        """The files that are missing are written first."""
        folder = self.args.data / f"{workload}-{scale:g}"
        if not (folder / "shape.npy").exists():
            self.generate("make_cells.py", workload, folder, f"--scale={scale}")
        names = (f"{kind}-{codec}.h5ad" for kind, codec in product(values, codecs))
        if not all((folder / name).exists() for name in names):
            choice = f"--values={','.join(values)}", f"--codecs={','.join(codecs)}"
            self.generate("make_h5ad.py", folder, *choice)
        return folder

    def folders(
        self, scale: float, codecs: list[str], only: str = ""
    ) -> Iterator[tuple[str, Path]]:
        for workload in (name for name in self.args.workloads if name.startswith(only)):
            yield workload, self.folder(workload, scale, self.args.values, codecs)

    def script(self, group: str, what: str, folder: Path, *options: str) -> None:
        """`what` is a script and its first argument. Later options override the usual ones."""
        script, measure = what.split()
        usual = [f"--values={','.join(self.args.values)}", f"--runs={self.args.runs}"]
        usual += [f"--codecs={','.join(self.args.codecs)}"]
        self.measure(group, [sys.executable, HERE / script, measure, folder, *usual, *options])

    def under_limit(self, part: str, script: str, codecs: list[str]) -> None:
        for workload, folder in self.folders(self.args.scale, codecs):
            for values, device in product(self.args.values, self.args.limit_devices):
                options = f"--values={values}", f"--device={device}"
                self.script(f"{part}.{workload}", f"{script} memory", folder, *options)

    def run_ranksum(self) -> None:
        for workload, folder in self.folders(self.args.scale, []):
            files = [folder / f"{name}.npy" for name in ("lognorm", "indices", "indptr")]
            self.measure(f"ranksum.{workload}", [self.program("transfer"), "memory", *files])
            self.script(f"ranksum.{workload}", "ranksum.py gpu", folder)

    def run_ranksum_cpu(self) -> None:
        for workload, folder in self.folders(self.args.scale, []):
            self.script(f"ranksum-cpu.{workload}", "ranksum.py cpu", folder)

    def run_ranksum_memory(self) -> None:
        self.under_limit("ranksum-memory", "ranksum.py", [])

    def run_illico(self) -> None:
        threads = f"--threads={self.args.peer_threads}"
        for workload, folder in self.folders(self.args.peer_scale, []):
            self.script(f"illico.{workload}", "ranksum.py illico", folder, threads)

    def run_rapids(self) -> None:
        if not find_spec("rapids_singlecell"):
            print("skipped rapids: rapids-singlecell is not installed")
            return
        for workload, folder in self.folders(self.args.scale, []):
            self.script(f"rapids.{workload}", "ranksum.py rapids", folder)

    def run_h5ad(self) -> None:
        for workload, folder in self.folders(self.args.scale, self.args.codecs):
            self.script(f"h5ad.{workload}", "h5ad.py test", folder, "--device=cuda")

    def run_h5ad_cpu(self) -> None:
        for workload, folder in self.folders(self.args.scale, self.args.codecs):
            self.script(f"h5ad-cpu.{workload}", "h5ad.py test", folder)

    def run_h5ad_memory(self) -> None:
        self.under_limit("h5ad-memory", "h5ad.py", self.args.codecs[:1])

    def run_h5ad_peers(self) -> None:
        for workload, folder in self.folders(self.args.peer_scale, ["gzip"]):
            for peer in ("h5py", "illico"):
                self.script(f"h5ad-peers.{workload}", f"h5ad.py {peer}", folder)

    def run_hdf5(self) -> None:
        for workload, folder in self.folders(self.args.scale, ["gzip"]):
            for values in self.args.values:
                floor = [self.program("transfer"), folder / f"{values}-gzip.h5ad"]
                self.measure(f"hdf5.{workload}.{values}", floor)
            self.script(f"hdf5.{workload}", "h5ad.py read", folder)

    def run_table(self) -> None:
        """Only `screen` has rows enough to time."""
        for workload, folder in self.folders(self.args.scale, self.args.codecs[:1], "screen"):
            self.script(f"table.{workload}", "h5ad.py table", folder)

    def run_dask(self) -> None:
        for workload, folder in self.folders(self.args.peer_scale, self.args.codecs[:1], "screen"):
            self.script(f"dask.{workload}", "cluster.py test", folder)


def beats_peer(figure: str, times: float | None) -> Target:
    return Target(figure, f"{figure}.peer", speedup=True, at_least=times)


def limit_targets(prefix: str, devices: list[str]) -> Iterator[Target]:
    for device in devices:
        yield Target(f"{prefix}.{device}.limited", f"{prefix}.{device}.free", at_most=3)
        yield Target(f"{prefix}.{device}.host", at_most=LIMIT_MIB)
        if device == "cuda":
            yield Target(f"{prefix}.cuda.device", at_most=LIMIT_MIB)


def ranksum_targets(
    args: argparse.Namespace, workload: str, values: str, within: Callable[[str, float], Target]
) -> Iterator[Target]:
    case, is_screen = f"{workload}.{values}", workload == "screen"
    for name in [case] if is_screen else [case, f"{case}.reference"]:
        yield Target(f"ranksum.{name}.host", f"ranksum.{workload}.transfer", at_most=3)
        yield within(f"ranksum.{name}.device", 200 if is_screen else 100)
        yield beats_peer(f"rapids.{name}.host", 5)
        yield beats_peer(f"rapids.{name}.device", None)
    for place in () if is_screen else ("host", "device"):
        name = f"ranksum.{case}.reference.{place}"
        yield Target(name, f"{name}.no-ties", at_most=1.2)
    yield within(f"ranksum-cpu.{case}.all", 1500 if values == "log" else 600)
    for part in ("ranksum", "ranksum-cpu") if case == "screen.log" else ():
        yield within(f"{part}.{case}.adapter.extra", 500)
    for threads in args.peer_threads.split(","):
        yield beats_peer(f"illico.{case}.{threads}", 5)
    yield from limit_targets(f"ranksum-memory.{case}", args.limit_devices)


def h5ad_targets(
    args: argparse.Namespace, workload: str, values: str, within: Callable[[str, float], Target]
) -> Iterator[Target]:
    case = f"{workload}.{values}"
    for codec, (part, ms) in product(args.codecs, (("h5ad", 1000), ("h5ad-cpu", 3000))):
        name = f"{part}.{case}.{codec}"
        yield within(name, ms) if codec == "gzip" else Target(name)
    yield beats_peer(f"h5ad-peers.{case}.test", 5)
    yield beats_peer(f"h5ad-peers.{case}.read", 2.5)
    yield Target(f"hdf5.{case}.read", f"hdf5.{case}.transfer", at_most=3)
    if workload == "screen":
        yield Target(f"table.{case}.rate", at_least=5)
    yield from limit_targets(f"h5ad-memory.{case}", args.limit_devices)


def targets(args: argparse.Namespace) -> list[Target]:
    """Those of times on the CPU, and the table's, are meant for 16 threads."""

    def within(figure: str, ms: float) -> Target:
        return Target(figure, at_most=ms if args.scale == 1 else None)

    cases = product((ranksum_targets, h5ad_targets), args.workloads, args.values)
    found = [target for list_of, *case in cases for target in list_of(args, *case, within)]
    if "screen" in args.workloads:
        found.append(Target("dask.screen.two", "dask.screen.one", speedup=True, at_least=1.6))
        found.append(Target("dask.screen.decoded", "dask.screen.stored", at_most=0.75))
    parts = (*GPU_PARTS, *OTHER_PARTS)
    return sorted(found, key=lambda target: parts.index(target.figure.split(".")[0]))
