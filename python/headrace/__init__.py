"""Scientific arrays from compressed files to answers, on a CPU or an NVIDIA GPU."""

from headrace import _native
from headrace._array import DeviceArray
from headrace._cutouts import read_cutouts
from headrace._devices import DeviceInfo, devices, trim
from headrace._distinct import HyperLogLog, count_distinct
from headrace._distribution import histogram, median, quantile
from headrace._errors import (
    CompileError,
    DeviceError,
    Error,
    FormatError,
    LimitError,
    NotFoundError,
    UnsupportedError,
)
from headrace._files import ReadReport
from headrace._fits import HDU, fits_info, read_fits
from headrace._fits_batch import iter_fits, read_fits_batch
from headrace._h5ad import ranksum_h5ad
from headrace._hdf5 import read_hdf5
from headrace._header import Card, Header
from headrace._operators import CudaSource
from headrace._ranksum import ranksum
from headrace._ranksum_request import RankSumOptions
from headrace._ranksum_result import H5adReport, RankSumResult
from headrace._reduce import argmax, argmin, max, min, reduce, sum
from headrace._scanpy import rank_genes_groups
from headrace._search import find, lexicographical_compare, mismatch
from headrace._stats import Stats, stats
from headrace._transform import copy, cumsum, for_each, sort, transform

__version__: str = _native.version

__all__ = [
    "HDU",
    "Card",
    "CompileError",
    "CudaSource",
    "DeviceArray",
    "DeviceError",
    "DeviceInfo",
    "Error",
    "FormatError",
    "H5adReport",
    "Header",
    "HyperLogLog",
    "LimitError",
    "NotFoundError",
    "RankSumOptions",
    "RankSumResult",
    "ReadReport",
    "Stats",
    "UnsupportedError",
    "argmax",
    "argmin",
    "copy",
    "count_distinct",
    "cumsum",
    "devices",
    "find",
    "fits_info",
    "for_each",
    "histogram",
    "iter_fits",
    "lexicographical_compare",
    "max",
    "median",
    "min",
    "mismatch",
    "quantile",
    "rank_genes_groups",
    "ranksum",
    "ranksum_h5ad",
    "read_cutouts",
    "read_fits",
    "read_fits_batch",
    "read_hdf5",
    "reduce",
    "sort",
    "stats",
    "sum",
    "transform",
    "trim",
]

# Tracebacks and pickles then hold the public names, which stay when the private modules change.
for _name in __all__:
    globals()[_name].__module__ = __name__
