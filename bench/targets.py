"""Headrace's speed and memory targets, and the table that sets figures against them."""

from dataclasses import dataclass
from fnmatch import fnmatchcase

from make_large import LAYOUTS

WORKLOADS = ("exposure", "quantized", "rawframe")
LARGE_TILE_WORKLOADS = ("bigtile", "onetile")
BATCH_WORKLOADS = {"exposure": 1.3, "quantized": 1.5, "rawframe": 1.5}  # times the transfer
SCALING_COMMANDS = ("stats", "table")  # whose memory on a GPU is not watched
SCALING_JOBS = ("read", "cutouts", "batch", "ranksum", "h5ad", "hdf5", *SCALING_COMMANDS)


@dataclass(frozen=True)
class Figure:
    value: float
    unit: str
    note: str


@dataclass(frozen=True)
class Target:
    """Bounds a score: `figure` / `base`, its inverse if `speedup`, or `figure` without a base."""

    figure: str
    base: str | None = None  # a pattern; of the figures that match, the least
    speedup: bool = False
    at_most: float | None = None
    at_least: float | None = None


@dataclass(frozen=True)
class Row:
    name: str
    value: float | None
    unit: str
    base: str | None
    base_value: float | None
    score: float | None
    target: str
    verdict: str


def read_targets() -> list[Target]:
    return [
        Target("read.exposure.read", "read.exposure.transfer", at_most=2),
        Target("read.exposure.read", "nvcomp.exposure.*.whole", at_most=1),
        Target("read.quantized.read", "read.quantized.transfer", at_most=3),
        Target("read.rawframe.read", "read.rawframe.transfer", at_most=3),
    ]


def phase_targets() -> list[Target]:
    return [Target(f"phases.{name}.whole", f"phases.{name}.floor") for name in WORKLOADS]


def batch_targets() -> list[Target]:
    whole = "batch.exposure.whole"
    return [
        Target(f"batch.{workload}.{way}", f"batch.{workload}.transfer", at_most=most)
        for workload, bound in BATCH_WORKLOADS.items()
        for way, most in (("whole", bound), ("iter", None))
    ] + [
        Target(whole, "nvcomp.exposure.*.whole", speedup=True, at_least=2),
        Target(whole, "batch.exposure.cuphoton.*", speedup=True),
    ]


def small_targets() -> list[Target]:
    ways = (("cpu.calls", 2), ("cpu.batch", None), ("cuda.calls", None), ("cuda.batch", None))
    return [
        Target(f"small.{kind}.{way}", f"small.{kind}.fitsio", speedup=True, at_least=least)
        for kind in ("plain", "rice")
        for way, least in ways
    ]


def decode_targets() -> list[Target]:
    def rate(workload: str, kind: str, least: float | None) -> Target:
        prefix = f"decode.{workload}"  # MB over ms is GB/s
        return Target(f"{prefix}.{kind}", f"{prefix}.decoded", speedup=True, at_least=least)

    return [
        rate("exposure", "all", 120),
        rate("exposure", "serial.all", None),
        Target("decode.exposure.all", "nvcomp.exposure.*.all", speedup=True),
        *(
            Target(
                f"decode.exposure.hdu{hdu}", f"nvcomp.exposure.*.hdu{hdu}", speedup=True, at_least=1
            )
            for hdu in (1, 2, 3)
        ),
        rate("quantized", "all", None),
        rate("rawframe", "all", None),
    ]


def tile_targets() -> list[Target]:
    return [
        target
        for group, most in (("tiles.bigtile", 2.5), ("tiles.onetile", None))
        for target in (
            Target(f"{group}.batch", f"{group}.transfer", at_most=most),
            Target(f"{group}.read", f"{group}.transfer"),
            Target(f"{group}.decode.all", f"{group}.decoded", speedup=True),
            Target(f"{group}.cpu.all", f"{group}.cpu.one", speedup=True),
        )
    ]


def cpu_targets() -> list[Target]:
    return [
        Target(f"cpu.{workload}.{threads}", f"cpu.{workload}.fitsio", speedup=True, at_least=least)
        for workload in WORKLOADS
        for threads, least in (("one", 2.2), ("two", 4), ("all", None))
    ] + [
        Target(f"cpu.{workload}.{threads}", f"cpu.{workload}.cfitsio", speedup=True)
        for workload in WORKLOADS
        for threads in ("one", "two")
    ]


def cutout_targets() -> list[Target]:
    def against(ours: str, theirs: str, least: float | None = None) -> Target:
        return Target(f"cutouts.{ours}", f"cutouts.{theirs}.fitsio", speedup=True, at_least=least)

    return [
        against("many.two", "many", 20),
        against("many.two", "sliced"),
        against("many.cuda", "many"),
        against("small.two", "small"),
        against("small.cuda", "small"),
        Target("cutouts.large.two", "cutouts.whole.two"),
        Target("cutouts.large.cuda", "cutouts.whole.cuda"),
    ]


def codec_targets() -> list[Target]:
    names = ("hcompress", "hcompress-smooth", "hcompress-float", "plio", "plio-dense")
    pairs = (
        ("one", "cfitsio", 1),
        ("one", "fitsio", 1),
        ("two", "one", None),
        ("all", "one", None),
        ("cuda", "one", None),
    )
    return [
        Target(f"codecs.{name}.{ours}", f"codecs.{name}.{base}", speedup=True, at_least=least)
        for name in names
        for ours, base, least in pairs
    ] + [
        Target(f"codecs.verify.{ours}", "codecs.verify.fitsio", speedup=True)
        for ours in ("one", "all")
    ]


def stats_targets() -> list[Target]:
    return [
        Target(f"stats.{caller}.{start}", "stats.float32.read", speedup=True, at_least=0.9)
        for caller in ("float32", "python")
        for start in ("aligned", "shifted")
    ]


def memory_targets() -> list[Target]:
    return [
        Target(f"memory.{layout}.{where}", at_most=most)
        for layout in LAYOUTS
        for where, most in (("cpu.host", 256), ("cuda.host", 256), ("cuda.device", 1024))
    ]


def scaling_targets(devices: list[str]) -> list[Target]:
    """Ten times the size may cost twelve times as much, as it no longer fits the caches."""
    return [
        Target(
            f"scaling.{job}.{device}.x10.{cost}", f"scaling.{job}.{device}.x1.{cost}", at_most=12
        )
        for device in devices
        for job in SCALING_JOBS
        for cost in ("time", "host", "device")
        if cost != "device" or (device == "cuda" and job not in SCALING_COMMANDS)
    ]


def judge(target: Target, figures: dict[str, Figure]) -> Row:
    figure = figures.get(target.figure)
    bases = [name for name in figures if fnmatchcase(name, target.base or "")]
    base = min(bases, key=lambda name: figures[name].value, default=target.base)
    base_value = figures[base].value if bases else None
    score = None
    if figure and not target.base:
        score = figure.value
    elif figure and base_value:
        score = base_value / figure.value if target.speedup else figure.value / base_value

    bound, met = "", None
    if target.at_most is not None:
        bound, met = f"<= {target.at_most:g}", score is not None and score <= target.at_most
    elif target.at_least is not None:
        bound, met = f">= {target.at_least:g}", score is not None and score >= target.at_least
    verdict = "not measured" if score is None else {True: "met", False: "MISSED", None: ""}[met]
    value, unit = (figure.value, figure.unit) if figure else (None, "")
    return Row(target.figure, value, unit, base, base_value, score, bound, verdict)


def rows(parts: list[str], figures: dict[str, Figure], more: list[Target]) -> list[Row]:
    targets = read_targets() + decode_targets() + cpu_targets() + stats_targets() + memory_targets()
    targets += cutout_targets()
    targets += codec_targets()
    targets += phase_targets()
    targets += batch_targets() + small_targets()
    targets += tile_targets()
    targets += more
    return [judge(target, figures) for target in targets if target.figure.split(".")[0] in parts]


def table(judged: list[Row]) -> str:
    def number(value: float | None) -> str:
        return " " * 10 if value is None else f"{value:10.3f}"

    left = 2 + max((len(row.name) for row in judged), default=6)
    right = 2 + max((len(row.base or "against") for row in judged), default=7)
    lines = [
        f"{'figure':{left}}{'value':>10}{'':5}{'against':{right}}{'value':>10}{'score':>10}  target"
    ]
    lines += [
        f"{row.name:{left}}{number(row.value)} {row.unit:4}{row.base or '':{right}}"
        f"{number(row.base_value)}{number(row.score)}  {row.target:9}{row.verdict}".rstrip()
        for row in judged
    ]
    return "\n".join(lines)
