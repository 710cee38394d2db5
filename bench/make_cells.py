"""Write seeded single-cell count matrices, for timing the rank-sum test.

    make_cells.py screen|atlas FOLDER [--scale 1.0] [--genes N] [--seed 0] [--threads N]

screen  300,000 cells by 8,000 genes, 25% dense. Group 0 is the reference, with a thirtieth of the
        cells, and 2,000 other groups have log-normal sizes.
atlas   500,000 cells by 20,000 genes, 6% dense, in 30 clusters of skewed size.

--scale multiplies the cells, and the groups of `screen`. Cells are in random order. The result does
not depend on --threads; it may depend on NumPy's version and on the CPU's float32 exp and log.

A count is negative binomial, with mean library[cell] x base[gene] x fold[group, gene] and size
r[gene]. Library, base and r are log-normal, and base is scaled until the density is met.

FOLDER gets one CSR pattern, sorted and without stored zeros, as .npy files: indptr, indices, counts
(whole numbers in float32, as most .h5ad files hold them), lognorm (log1p of counts scaled to 10,000
a cell), labels, and last of all shape.
"""

import argparse
import os
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from typing import BinaryIO, NamedTuple

import numpy as np
from scipy import optimize


class Workload(NamedTuple):
    cells: int
    genes: int
    density: float
    gene_sd: float  # of the log, as are the other two
    library_sd: float
    changed: float  # the share of genes that differ in a group
    fold_sd: float
    typical_size: float


class Model(NamedTuple):
    seed: int
    labels: np.ndarray
    library: np.ndarray
    means: np.ndarray  # groups by genes
    size: np.ndarray
    is_high: np.ndarray


WORKLOADS = {
    "screen": Workload(300_000, 8_000, 0.25, 1.5, 0.35, 0.01, 0.5, 4),
    "atlas": Workload(500_000, 20_000, 0.06, 2.3, 0.60, 0.10, 1.0, 1.5),
}
ENTRY_TYPES = {"indices": "<i4", "counts": "<f4", "lognorm": "<f4"}
BLOCK_VALUES = 4_000_000  # each block has a random stream of its own, so this shapes the result
CACHED_VALUES = 250_000  # 1 MB of float32: near the cache, yet too long to queue for the GIL


def slices(length: int, step: int) -> list[slice]:
    step = max(step, 1)
    return [slice(first, first + step) for first in range(0, length, step)]


def draw_labels(name: str, cells: int, scale: float, rng: np.random.Generator) -> np.ndarray:
    if name == "screen":
        groups, reference = max(2, round(2000 * scale)), max(2, cells // 30)
        weights = rng.lognormal(0, 0.8, groups)
        others = 2 + rng.multinomial(cells - reference - 2 * groups, weights / weights.sum())
        sizes = np.r_[reference, others]
    else:
        weights = rng.lognormal(0, 1.2, 30)
        sizes = 2 + rng.multinomial(cells - 60, weights / weights.sum())
    return rng.permutation(np.repeat(np.arange(sizes.size, dtype=np.int32), sizes))


def chance_of_zero(mean: np.ndarray, size: np.ndarray) -> np.ndarray:
    return np.exp(-size * np.log1p(mean / size))


def draw_model(name: str, scale: float, genes: int | None, seed: int) -> Model:
    workload = WORKLOADS[name]
    cells, genes = max(120, round(workload.cells * scale)), genes or workload.genes
    rng = np.random.default_rng([seed, list(WORKLOADS).index(name)])
    base = np.exp(workload.gene_sd * rng.standard_normal(genes))
    size = rng.lognormal(np.log(workload.typical_size), 0.5, genes).clip(0.3, 30).astype("f4")
    labels = draw_labels(name, cells, scale, rng)
    groups = labels.max() + 1
    library = rng.lognormal(0, workload.library_sd, cells).astype("f4")
    fold = np.ones((groups, genes), "f4")
    changed = rng.random((groups, genes), dtype="f4") < workload.changed
    fold[changed] = rng.lognormal(0, workload.fold_sd, changed.sum())
    if name == "screen":
        fold[0] = 1
        fold[np.arange(1, groups), rng.integers(genes, size=groups - 1)] = 0.15  # knocked down
    else:
        library *= rng.lognormal(0, 0.3, groups).astype("f4")[labels]  # cell types differ in size
    probe = library[:256, None] * fold[labels[:256]] * base

    def excess_density(log_factor: float) -> float:
        return 1 - chance_of_zero(probe * np.exp(log_factor), size).mean() - workload.density

    base = (base * np.exp(optimize.brentq(excess_density, -15, 5, xtol=1e-3))).astype("f4")
    return Model(seed, labels, library, fold * base, size, base > 1.5)


def invert_distribution(uniform: np.ndarray, mean: np.ndarray, size: np.ndarray) -> np.ndarray:
    """The counts for uniform numbers that are known to lie above the chance of zero."""
    counts, live = np.ones(uniform.size, "f4"), np.arange(uniform.size)
    chance = chance_of_zero(mean, size)
    ratio, left, count = mean / (mean + size), uniform - chance, 1
    while live.size:
        chance = chance * ratio * (size + (count - 1)) / count
        left -= chance
        more = np.flatnonzero((left > 0) & (chance > 1e-9))
        live, chance, ratio, size, left = (x[more] for x in (live, chance, ratio, size, left))
        count += 1
        counts[live] = count
    return counts


def draw_block(model: Model, rows: slice) -> dict[str, np.ndarray]:
    """Weak genes invert a uniform number, for their non-zeros alone. High ones are drawn whole."""
    rng = np.random.default_rng([model.seed, 7, rows.start])
    labels, library = model.labels[rows], model.library[rows]
    genes, high = model.size.size, np.flatnonzero(model.is_high)
    uniform = rng.random((labels.size, genes), dtype="f4")
    high_size, high_mean = model.size[high], model.means[np.ix_(labels, high)] * library[:, None]
    high_counts = rng.negative_binomial(high_size, high_size / (high_size + high_mean.astype("f8")))

    is_stored = np.empty(uniform.shape, bool)
    for piece in slices(labels.size, CACHED_VALUES // genes):
        mean = model.means[labels[piece]] * library[piece, None]
        np.greater(uniform[piece], chance_of_zero(mean, model.size), out=is_stored[piece])
    is_stored[:, high] = high_counts > 0
    places = np.flatnonzero(is_stored)
    row = places // genes
    column = places - row * genes

    is_high = model.is_high[column]
    counts, weak = np.empty(places.size, "f4"), np.flatnonzero(~is_high)
    counts[is_high] = high_counts[high_counts > 0]
    weak_row, weak_column = row[weak], column[weak]
    mean = model.means[labels[weak_row], weak_column] * library[weak_row]
    counts[weak] = invert_distribution(uniform.take(places[weak]), mean, model.size[weak_column])
    total = np.maximum(np.bincount(row, counts, labels.size), 1)
    return {
        "lengths": np.diff(np.searchsorted(row, np.arange(labels.size + 1))),
        "indices": column.astype("i4"),
        "counts": counts,
        "lognorm": np.log1p(counts / (total / 1e4).astype("f4")[row]),
    }


def write_header(file: BinaryIO, dtype: str, length: int) -> None:
    """NumPy pads it to the same size for every length."""
    file.seek(0)
    header = {"descr": dtype, "fortran_order": False, "shape": (length,)}
    np.lib.format.write_array_header_1_0(file, header)


def write(model: Model, folder: Path, threads: int | None) -> int:
    """Writes blocks as they come, and returns the number of non-zeros."""
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "shape.npy").unlink(missing_ok=True)
    cells, genes = model.labels.size, model.size.size
    blocks = slices(cells, BLOCK_VALUES // genes)
    lengths = [np.zeros(1, "i8")]
    with ExitStack() as stack:
        pool = stack.enter_context(ThreadPoolExecutor(threads or len(os.sched_getaffinity(0))))
        stack.callback(pool.shutdown, cancel_futures=True)
        files = {
            name: stack.enter_context((folder / f"{name}.npy").open("wb")) for name in ENTRY_TYPES
        }
        for name, file in files.items():
            write_header(file, ENTRY_TYPES[name], 0)
        for block in pool.map(lambda rows: draw_block(model, rows), blocks):
            lengths.append(block["lengths"])
            for name, file in files.items():
                file.write(block[name])
        indptr = np.concatenate(lengths).cumsum()
        for name, file in files.items():
            write_header(file, ENTRY_TYPES[name], int(indptr[-1]))
    np.save(folder / "indptr.npy", indptr)
    np.save(folder / "labels.npy", model.labels)
    np.save(folder / "shape.npy", [cells, genes])
    return int(indptr[-1])


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("workload", choices=WORKLOADS)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--scale", type=float, default=1.0)
    parser.add_argument("--genes", type=int)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--threads", type=int)
    args = parser.parse_args()
    model = draw_model(args.workload, args.scale, args.genes, args.seed)
    entries = write(model, args.folder, args.threads)
    sizes = np.bincount(model.labels)
    print(
        f"{model.labels.size:,} cells by {model.size.size:,} genes, {entries:,} non-zeros; "
        f"{sizes.size} groups of {sizes.min():,} to {sizes.max():,} cells"
    )


if __name__ == "__main__":
    main()
