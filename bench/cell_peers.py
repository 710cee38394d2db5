"""The peers' rank-sum tests, asked for the same thing as Headrace's, and checked against SciPy."""

import importlib
import sys
import warnings
from functools import cache
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from importlib.metadata import version
from types import ModuleType
from typing import Any, NoReturn

import numpy as np
from scipy import sparse

from cells import Cells, Check

RAPIDS_ONLY = {"cudf", "cugraph", "cuml", "cuvs", "pylibraft", "rmm"}


def describe(module: str) -> str:
    return f"{module} {version(module)}"


def run_illico(cells: Cells, adata: Any, threads: int) -> Any:
    """It gives no adjusted p, so it has less to do."""
    import illico

    return illico.asymptotic_wilcoxon(
        adata,
        is_log1p=cells.values == "log",
        group_keys="group",
        reference=None if cells.reference is None else str(cells.reference),
        n_threads=threads,
        use_continuity=False,
        exp_post_agg=True,
    )


def compile_illico(cells: Cells) -> None:
    """Its helpers are compiled on first use, for the types of the matrix."""
    adata = cells.annotated(sparse.eye(*cells.shape, dtype="f4", format="csr"))
    run_illico(cells, adata[:, :32].copy(), 1)


def illico_checker(cells: Cells) -> Check:
    expected = cells.expected(cells.reference)
    pairs = [
        (str(group), f"gene{gene}") for group in expected["groups"] for gene in expected["genes"]
    ]
    return lambda table: compare_p("illico", table["p_value"].loc[pairs], expected["p"])


def compare_p(peer: str, found: Any, expected: np.ndarray) -> None:
    """A peer that is wrong is still timed, with a remark."""
    is_close = np.isclose(np.nan_to_num(np.ravel(found), nan=1), expected.ravel(), 1e-4, 1e-30)
    if not is_close.all():
        print(f"# {peer}: p differs from SciPy's in {np.sum(~is_close)} of {is_close.size} tests")


class Placeholder(type):
    """Stands for any name in a module that is absent. It can be imported, but never used."""

    def __getattr__(cls, name: str) -> "Placeholder":
        if name.startswith("__"):
            raise AttributeError(name)
        return Placeholder(name, (), {})

    def __call__(cls, *arguments: Any, **options: Any) -> NoReturn:
        raise RuntimeError(f"{cls.__name__} is only a placeholder for a part of RAPIDS")


class AbsentRapids(MetaPathFinder, Loader):
    """rapids-singlecell imports gigabytes of RAPIDS that its rank-sum test does not use."""

    def __init__(self) -> None:
        self.replaced: set[str] = set()

    def find_spec(self, name: str, path: Any, target: Any = None) -> ModuleSpec | None:
        if (package := name.split(".")[0]) not in RAPIDS_ONLY:
            return None
        self.replaced.add(package)
        return ModuleSpec(name, self, is_package=True)

    def exec_module(self, module: ModuleType) -> None:
        module.__getattr__ = Placeholder(module.__name__, (), {}).__getattr__
        module.set_level = lambda level: None  # of cuML's logger, called on import


@cache
def import_rapids() -> ModuleType:
    from cuda.pathfinder import load_nvidia_dynamic_lib

    load_nvidia_dynamic_lib("cudart")  # which its kernels expect RAPIDS to have loaded
    for module in ("scanpy", "dask.array"):  # first, so that they see no placeholder
        importlib.import_module(module)
    sys.meta_path.append(absent := AbsentRapids())
    import rapids_singlecell

    sys.meta_path.remove(absent)
    replaced = ", ".join(sorted(absent.replaced)) or "nothing"
    print(f"# rapids-singlecell {rapids_singlecell.__version__}, with placeholders for {replaced}")
    warnings.filterwarnings("ignore", ".*normal approximation")
    return rapids_singlecell


def run_rapids(rapids: ModuleType, adata: Any, reference: int | None) -> Any:
    against = "rest" if reference is None else str(reference)
    rapids.tl.rank_genes_groups(
        adata, "group", method="wilcoxon", reference=against, tie_correct=True
    )
    return adata.uns.pop("rank_genes_groups")


def ranked_p(ranked: Any, expected: dict[str, np.ndarray]) -> np.ndarray:
    """The sample's p, from a result in scanpy's layout."""
    rows = []
    for group in map(str, expected["groups"]):
        p_of = dict(zip(ranked["names"][group], ranked["pvals"][group], strict=True))
        rows.append([p_of[f"gene{gene}"] for gene in expected["genes"]])
    return np.array(rows)


def rapids_checker(cells: Cells, reference: int | None) -> Check:
    expected = cells.expected(reference)
    return lambda ranked: compare_p("rapids-singlecell", ranked_p(ranked, expected), expected["p"])
