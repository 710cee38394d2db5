from collections.abc import Callable
from typing import Any, TypeAlias, final

from numpy.typing import NDArray

# Context, stream, threads, memory limit, hr_decompression_backend.
_Call: TypeAlias = tuple[object, int, int, int, int]
# The fields of hr_read_report.
_Routes: TypeAlias = tuple[int, int, int, int, int, int]
# What is read of each of many FITS files: the call, the selectors, raw, verify and the section.
_Request: TypeAlias = tuple[_Call, tuple[tuple[int, str | None, int], ...], bool, bool, object]
# The fields of hr_fits_input.
_Input: TypeAlias = tuple[bytes, memoryview | None]
# An hr_builtin and its operand; or source and its data; or a callable, with the bytes of each of
# its elements and results.
_Operator: TypeAlias = (
    tuple[int, float]
    | tuple[str, View | None]
    | tuple[Callable[[bytearray, bytearray | None], NDArray[Any]], int, int]
)
# The fields of hr_matrix; and those of hr_labels, hr_ranksum_options and hr_ranksum_results. A
# pointer to an array is a View or None.
_Matrix: TypeAlias = tuple[int, int, int, View, View | None, View | None]
_Results: TypeAlias = tuple[View | None, ...]
_Test: TypeAlias = tuple[tuple[Any, ...], tuple[Any, ...], _Results]
# The fields of hr_csc_arrays.
_Arrays: TypeAlias = tuple[int, View, View, View]

version: str

@final
class View:
    address: int
    device: int  # a CUDA ordinal, or -1 for the CPU
    dtype: str
    shape: tuple[int, ...]
    size: int
    writable: bool
    dense: bool  # contiguous, and in C order

@final
class Memory:
    def view(self) -> View: ...
    def part(self, first: int, shape: tuple[int, ...], /) -> Memory: ...
    def to_capsule(self, versioned: bool, copied: bool, /) -> object: ...
    def __buffer__(self, flags: int, /) -> memoryview: ...

# Devices and memory
def allocate(call: _Call, dtype: str, shape: tuple[int, ...], /) -> Memory: ...
def create_context(device: int, /) -> object: ...
def describe_device(device: int, /) -> tuple[str, int, int, int, int, int, int]: ...
def device_of(address: int, /) -> int: ...
def gpu_count() -> int: ...
def trim(call: _Call, /) -> None: ...
def wait(call: _Call, /) -> None: ...

# Views. Strides are in elements. None is for an array that cannot be used where it lies.
def view_of_address(
    address: int,
    device: int,
    dtype: str,
    shape: tuple[int, ...],
    strides: tuple[int, ...] | None,
    writable: bool,
    owner: object,
    /,
) -> View: ...
def view_of_buffer(array: NDArray[Any], /) -> View | None: ...
def view_of_capsule(capsule: object, /) -> View: ...

# Files
def fits_header(cards: bytes, /) -> list[tuple[str, Any, str]]: ...
def fits_hdu(source: str | memoryview, hdu: tuple[int, str | None, int], /) -> dict[str, Any]: ...
def fits_info(
    source: str | memoryview, verifying: _Call = ..., /
) -> tuple[list[dict[str, Any]], bytes | None]: ...
def read_fits(
    call: _Call,
    source: str | memoryview,
    hdu: tuple[int, str | None, int],
    raw: bool,
    verify: bool,
    out: View | None,
    section: object,
    /,
) -> tuple[Memory | None, _Routes]: ...
def read_cutouts(
    call: _Call,
    source: str | memoryview,
    hdu: tuple[int, str | None, int],
    raw: bool,
    verify: bool,
    out: View | None,
    boxes: object,
    /,
) -> tuple[tuple[Memory | None, _Routes], tuple[int, ...]]: ...
def read_fits_batch(
    request: _Request, files: tuple[_Input, ...], outs: tuple[View, ...] | None, /
) -> tuple[list[Memory], _Routes]: ...
def queue_create(request: _Request, /) -> object: ...
def queue_push(queue: object, file: _Input, /) -> None: ...
def queue_pop(queue: object, oldest: _Input, /) -> tuple[list[Memory], _Routes]: ...
def queue_close(queue: object, /) -> None: ...
def read_hdf5(
    call: _Call,
    source: str | memoryview,
    dataset: bytes | None,
    follow: bool,
    out: View | None,
    out_is_bool: bool,
    /,
) -> tuple[tuple[Memory | None, _Routes], bool]: ...

# Operations whose results are numbers
def argmax(call: _Call, x: View, skip_nan: bool, /) -> int | None: ...
def argmin(call: _Call, x: View, skip_nan: bool, /) -> int | None: ...
def count_distinct(call: _Call, x: View, /) -> int: ...
def find(call: _Call, x: View, predicate: _Operator, /) -> int | None: ...
def hyperloglog_estimate(call: _Call, sketch: View, /) -> float: ...
def lexicographical_compare(call: _Call, a: View, b: View, comparator: _Operator, /) -> bool: ...
def max(call: _Call, x: View, skip_nan: bool, /) -> float: ...
def min(call: _Call, x: View, skip_nan: bool, /) -> float: ...
def mismatch(call: _Call, a: View, b: View, equal_nan: bool, /) -> int | None: ...
def quantile(
    call: _Call,
    x: View,
    q: View,
    method: int,
    skip_nan: bool,
    blank: int | None,
    quantiles: View,
    /,
) -> None: ...
def reduce(call: _Call, x: View, reduction: _Operator, initial: float, /) -> float: ...
def stats(
    call: _Call, x: View, keep_axes: int, blank: int | None, summaries: NDArray[Any], /
) -> None: ...
def sum(call: _Call, x: View, skip_nan: bool, /) -> float: ...

# Operations that write to arrays
def copy(call: _Call, source: View, destination: View, /) -> None: ...
def cumsum(call: _Call, x: View, out: View, exclusive: bool, skip_nan: bool, /) -> None: ...
def histogram(call: _Call, x: View, edges: View, counts: View, /) -> None: ...
def hyperloglog_add(call: _Call, x: View, sketch: View, /) -> None: ...
def hyperloglog_merge(call: _Call, other: View, sketch: View, /) -> None: ...
def sort(
    call: _Call,
    keys: View,
    sorted_keys: View,
    values: View | None,
    sorted_values: View | None,
    offsets: View | None,
    descending: bool,
    /,
) -> None: ...
def transform(call: _Call, x: View, out: View, operation: _Operator, /) -> None: ...

# The rank-sum test
def ranksum(call: _Call, matrix: _Matrix, test: _Test, /) -> None: ...
def matrix_stack(call: _Call, matrices: tuple[_Matrix, ...], stacked: _Arrays, /) -> None: ...
def ranksum_finish(
    call: _Call,
    tables: _Results,
    rows: int,
    genes: int,
    options: tuple[Any, ...],
    results: _Results,
    /,
) -> None: ...
def h5ad_open(
    filename: str, path: bytes, layer: str | None, use_raw: int, follow_external: bool, /
) -> tuple[object, str, int, int, float]: ...
def h5ad_close(file: object, /) -> None: ...
def h5ad_describe(file: object, /) -> tuple[int, str, bytes | None, tuple[int, int]]: ...
def h5ad_read_block(
    call: _Call,
    file: object,
    box: tuple[int, int, int, int],
    normalize: bool,
    totals: View | None,
    arrays: _Arrays | None,
    /,
) -> tuple[bool, _Routes]: ...
def h5ad_gene_names(file: object, column: str | None, /) -> list[str]: ...
def h5ad_obs_column(file: object, column: str, /) -> tuple[list[str], bytes, int, str, int]: ...
def ranksum_h5ad(
    call: _Call,
    file: object,
    test: _Test,
    normalize: bool,
    temp_dir: bytes,
    show_progress: Callable[[float], None] | None,
    /,
) -> tuple[tuple[bool, int, int], _Routes]: ...
def take_objects(names: tuple[object, ...], places: View, table: NDArray[Any], /) -> None: ...
