"""The accesses that nvcc makes of headrace/device/ have the full width, and keep their hints."""

import math
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
WIDEST = {90: 16, 100: 32}
TYPES = {
    **{f"{sign}int{8 * size}_t": size for sign in ("", "u") for size in (1, 2, 4, 8)},
    "float": 4,
    "double": 8,
    "rgb": 3,
    "point": 12,
    "position": 24,
    "padded": 32,
    "line": 64,
}
COUNTED = [("uint8_t", 3), ("int16_t", 3), ("float", 3), ("float", 6), ("float", 12), ("rgb", 8)]
COUNTED += [("point", 2), ("double", 12), ("uint8_t", 64)]
PROBES = """
#include <headrace/device/block.h>
struct rgb { uint8_t r, g, b; };
struct point { float x, y, z; };
struct position { double x, y, z; };
struct alignas(32) padded { double x[4]; };
struct alignas(64) line { float x[16]; };

/* Swaps two items, so that the vector is taken apart as well as moved. */
template <typename T, size_t N = hr_vector<T>::items>
__device__ void probe(const T *from, T *to) {
    hr_vector<T, N> vector = hr_vector_load<T, N>(from + threadIdx.x * N);
    const T first = vector.item[0];
    vector.item[0] = vector.item[N - 1];
    vector.item[N - 1] = first;
    hr_vector_store(to + threadIdx.x * N, vector);
}
#define PROBE(name, T, ...) \\
    extern "C" __global__ void name(const T *from, T *to) { probe<__VA_ARGS__>(from, to); }
"""
# The qualifiers of a load and of a store.
HINTS = {
    "DEFAULT": ("", ""),
    "READ_ONLY": (".nc", ""),
    "STREAMING": (".cs", ".cs"),
    "L2_ONLY": (".cg", ".cg"),
}
# Each copies with `hint`. Those that take any address also move single items, at the ends.
HINTED = {
    "item": "hr_item_store(to, hr_item_load(from, hint), hint)",
    "aligned": "hr_vector_store(to, hr_vector_load(from, hint), hint)",
    "unaligned": "hr_vector_store(to, hr_vector_load_unaligned(from, hint), hint)",
    "guarded": "const auto v = hr_vector_load_guarded(from, n, i, {}, hint);"
    "hr_vector_store_guarded(to, n, i, v, hint)",
    "warp": "hr_vector<int16_t> v; hr_warp_load_blocked(v, from, n, i, {}, hint);"
    "hr_warp_store_blocked(v, to, n, i, hint)",
    "block": "hr_vector<int16_t> v[2]; hr_block_load_striped(v, from, n, i, {}, hint);"
    "hr_block_store_striped(v, to, n, i, hint)",
    "shared": "__shared__ hr_shared_tile<int16_t, 999> tile;"
    "hr_item_store(to, hr_block_load_shared(tile, from, n, i, hint)[threadIdx.x], hint)",
}
# Tiles are slow to compile, and only pass their hint on.
PAIRS = [(name, hint) for name in HINTED if name not in ("warp", "block") for hint in HINTS]
PAIRS += [("warp", "STREAMING"), ("warp", "READ_ONLY"), ("block", "STREAMING")]
ACCESS = re.compile(r"\b(ld|st)\.(global|local)(\.nc|\.cs|\.cg)?\.(?:v(\d)\.)?[busf](\d+)\s")


@pytest.fixture(scope="module", params=WIDEST, ids="sm_{}".format)
def arch(request):
    return request.param


@pytest.fixture(scope="module")
def compile_ptx(arch, tmp_path_factory):
    """Compiles a file, and gives each kernel's text by its name."""
    home = os.environ.get("CUDA_HOME", "/usr/local/cuda")
    nvcc = shutil.which("nvcc") or shutil.which("nvcc", path=f"{home}/bin")
    if nvcc is None:
        pytest.skip("nvcc is not installed")
    version = re.search(r"release (\d+)\.(\d+)", subprocess.getoutput(f"'{nvcc}' --version"))
    if arch >= 100 and tuple(map(int, version.groups())) < (12, 9):
        pytest.skip("32-byte accesses need CUDA 12.9")

    def compile_file(source):
        output = tmp_path_factory.mktemp("ptx") / "kernels.ptx"
        flags = ["-ptx", "-std=c++17", "-O3", "-fmad=false", f"-arch=sm_{arch}"]
        includes = [f"-I{ROOT / 'include'}", f"-I{ROOT / 'src'}"]
        subprocess.run([nvcc, *flags, *includes, "-o", output, source], check=True)
        kernels = output.read_text().split(".entry ")[1:]
        return {kernel.partition("(")[0]: kernel for kernel in kernels}

    return compile_file


def accesses(kernel):
    """Each as (instruction, space, bytes)."""
    return [
        (instruction, space, int(lanes or 1) * int(bits) // 8)
        for instruction, space, _, lanes, bits in ACCESS.findall(kernel)
    ]


@pytest.fixture(scope="module")
def probes(compile_ptx, tmp_path_factory):
    lines = [f"PROBE({name}_default, {name}, {name})" for name in TYPES]
    lines += [f"PROBE({name}_{count}, {name}, {name}, {count})" for name, count in COUNTED]
    lines += [
        f'extern "C" __global__ void {name}_{hint}(const int16_t *from, int16_t *to, uint64_t n,'
        f"uint64_t i) {{ const hr_cache hint = HR_CACHE_{hint}; {HINTED[name]}; }}"
        for name, hint in PAIRS
    ]
    source = tmp_path_factory.mktemp("probes") / "probes.cu"
    source.write_text(PROBES + "\n".join(lines))
    return compile_ptx(source)


def moves(size, width):
    count = size // width
    return [("ld", "global", width)] * count + [("st", "global", width)] * count


@pytest.mark.parametrize("name", TYPES)
def test_default_vectors_move_in_the_widest_accesses(probes, arch, name):
    size = math.lcm(TYPES[name], WIDEST[arch])
    assert sorted(accesses(probes[f"{name}_default"])) == moves(size, WIDEST[arch])


@pytest.mark.parametrize(("name", "count"), COUNTED)
def test_other_counts_move_in_the_widest_accesses_that_divide_them(probes, arch, name, count):
    size = TYPES[name] * count
    found = accesses(probes[f"{name}_{count}"])
    assert sorted(found) == moves(size, math.gcd(size, WIDEST[arch]))


@pytest.mark.parametrize(("name", "hint"), PAIRS)
def test_every_path_keeps_its_hint(probes, name, hint):
    found = {access[:3] for access in ACCESS.findall(probes[f"{name}_{hint}"])}
    assert found == {("ld", "global", HINTS[hint][0]), ("st", "global", HINTS[hint][1])}


@pytest.mark.parametrize("hint", HINTS)
def test_an_unaligned_vector_takes_two_of_the_widest_loads(probes, arch, hint):
    load, store = moves(WIDEST[arch], WIDEST[arch])
    assert sorted(accesses(probes[f"unaligned_{hint}"])) == [load, load, store]


@pytest.mark.parametrize(("name", "vectors"), [("warp", 1), ("block", 2)])
def test_tiles_have_the_full_width_aligned_or_not(probes, arch, name, vectors):
    found = accesses(probes[f"{name}_STREAMING"])
    assert {size for _, _, size in found} == {2, WIDEST[arch]}
    # One load for an aligned vector and two for any other, and one store for either.
    assert found.count(("ld", "global", WIDEST[arch])) >= 3 * vectors
    assert found.count(("st", "global", WIDEST[arch])) >= 2 * vectors


@pytest.mark.parametrize(
    ("hint", "qualifiers"),
    [
        ("READ_ONLY", "ca.shared.global"),
        ("L2_ONLY", "cg.shared.global"),
        ("STREAMING", "cg.shared.global.L2::cache_hint"),
    ],
)
def test_loads_to_shared_memory_bypass_registers(probes, hint, qualifiers):
    copies = re.findall(r"cp\.async\.(\S+) \[\S+\], \[\S+\], (\d+)", probes[f"shared_{hint}"])
    assert set(copies) == {(qualifiers, "16")}


def test_rows_are_copied_in_the_widest_accesses(compile_ptx, arch):
    kernels = compile_ptx(ROOT / "src/ops/copy.cu")
    for name in ("copy_long_rows", "copy_short_rows"):
        assert set(accesses(kernels[name])) == {*moves(1, 1), *moves(WIDEST[arch], WIDEST[arch])}


def test_dense_statistics_stream_through_the_widest_loads(compile_ptx, arch):
    kernels = compile_ptx(ROOT / "src/ops/stats.cu")
    dense = {
        name: accesses(text) for name, text in kernels.items() if name.startswith("stats_dense_")
    }
    assert len(dense) == 6
    for name, found in dense.items():
        element = int(re.search(r"\d+", name)[0]) // 8
        loads = [size for instruction, _, size in found if instruction == "ld"]
        assert set(loads) == {element, WIDEST[arch]}, name  # single elements at the two ends
        assert loads.count(WIDEST[arch]) > 1, name
        assert all(space == "global" for _, space, _ in found), name
