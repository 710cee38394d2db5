"""Headrace on a Dask cluster. It needs the extra: pip install "headrace[dask]"."""

from importlib.util import find_spec as _find_spec

if not (_find_spec("dask") and _find_spec("distributed")):
    raise ModuleNotFoundError('headrace.dask needs Dask: pip install "headrace[dask]"', name="dask")

from headrace.dask._files import ClusterReport
from headrace.dask._fits import read_fits
from headrace.dask._ranksum import ranksum

__all__ = ["ClusterReport", "ranksum", "read_fits"]
