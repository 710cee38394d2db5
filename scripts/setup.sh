#!/usr/bin/env bash
# Usage: setup.sh GROUP...
# Installs what the groups need and this machine lacks: system packages with apt, and Python
# packages into .venv.
#   build   the library and the command      python  the Python package and the benchmarks
#   sample  real images and cells            test    the tests and the linters
#   fuzz    clang and its libFuzzer
#   cub     CUB's headers, the peer of the array operations
#   peers   what the benchmarks of the rank-sum test write, check and compare with
source "$(dirname "$0")/common.sh"

groups=" $* "
missing=()
requirements=()

wants() {
    [[ $groups == *" $1 "* ]]
}

need_command() {
    command -v "$1" >/dev/null || missing+=("$2")
}

need_header() {
    cc -E -include "$1" -x c /dev/null &>/dev/null || missing+=("$2")
}

install_missing() {
    ((${#missing[@]} > 0)) || return 0
    local root=()
    ((EUID == 0)) || root=(sudo)
    for tool in apt-get "${root[@]}"; do
        command -v "$tool" >/dev/null ||
            fail "There is no $tool here. Please install these Debian packages, or their" \
                "equivalents: ${missing[*]}"
    done
    step "Installing with ${root[*]:+sudo }apt-get: ${missing[*]}"
    # One unreachable repository should not stop packages that come from another.
    "${root[@]}" apt-get update -qq || true
    "${root[@]}" env DEBIAN_FRONTEND=noninteractive \
        apt-get install -qq -y --no-install-recommends "${missing[@]}"
    missing=()
}

need_python() {
    local python=$PYTHON
    if [[ -x .venv/bin/pip ]]; then
        python=.venv/bin/python
    elif ! command -v "$python" >/dev/null; then
        [[ $python == python3 ]] || fail "PYTHON=$python: there is no such program."
        missing+=(python3)
        install_missing
    fi
    "$python" -c 'import sys; sys.exit(sys.version_info < (3, 11))' ||
        fail "Headrace needs Python 3.11 or later, and $python is $("$python" -V 2>&1)." \
            "Remove any .venv and name a newer one, as in: make test PYTHON=python3.12"

    local package headers
    package=$("$python" -c 'import sys; print("python%d.%d" % sys.version_info[:2])')
    headers=$("$python" -c 'import sysconfig; print(sysconfig.get_path("include"))')
    "$python" -c 'import ensurepip' 2>/dev/null || missing+=("$package-venv")
    if wants python && [[ ! -e $headers/Python.h ]]; then
        missing+=("$package-dev")
    fi
}

install_requirements() {
    if [[ ! -x .venv/bin/pip ]]; then
        step "Creating .venv with $("$PYTHON" -V)"
        "$PYTHON" -m venv .venv
    fi
    local pip=(.venv/bin/python -m pip --disable-pip-version-check install --quiet)
    # With no index, pip succeeds only if it has nothing to fetch.
    "${pip[@]}" --no-index "${requirements[@]}" &>/dev/null && return
    local absent=()
    for requirement in "${requirements[@]}"; do
        "${pip[@]}" --no-index "$requirement" &>/dev/null || absent+=("$requirement")
    done
    step "Installing into .venv: ${absent[*]}"
    "${pip[@]}" "${requirements[@]}"
}

if wants python; then
    requirements+=('numpy>=1.24,<3' 'fitsio>=1.2,<2' 'h5py>=3.13,<4')
fi
if wants python || wants sample; then
    requirements+=('astropy>=7,<9')
    need_python
fi
if wants peers; then
    requirements+=('scipy>=1.13,<2' 'anndata>=0.12,<1' 'illico>=0.6,<1')
fi
if wants test || wants peers; then
    requirements+=('dask[array,distributed]>=2025.5.1')
fi
if wants build; then
    need_command cc gcc
    need_command cmake cmake
    need_command ninja ninja-build
    need_header stdio.h libc6-dev
    need_header zlib.h zlib1g-dev
    need_header libdeflate.h libdeflate-dev
    need_header png.h libpng-dev
    need_command h5cc libhdf5-dev
fi
if wants test || find_nvcc >/dev/null; then
    need_command g++ g++
fi
if wants test; then
    # A new release of a linter brings new complaints, so these move only on purpose.
    requirements+=('pytest>=8,<10' 'ruff>=0.17,<0.18' 'mypy>=2.5,<2.6')
    requirements+=('scipy>=1.11,<2' 'pandas>=2,<4' 'anndata>=0.11,<1' 'scanpy>=1.11,<2')
    requirements+=('pillow>=10')
    need_command clang-tidy clang-tidy
    need_command pkg-config pkg-config
    need_header cmocka.h libcmocka-dev
fi
if wants fuzz; then
    need_command clang clang
    need_header cmocka.h libcmocka-dev
    clang -E -include sanitizer/asan_interface.h -x c /dev/null &>/dev/null ||
        missing+=(libclang-rt-dev)
fi

install_missing
# Asked for last, when apt's lists are known, as the newest distributions no longer have it.
if wants test && ! command -v clang-format-14 >/dev/null &&
    apt-cache show clang-format-14 &>/dev/null; then
    missing+=(clang-format-14)
    install_missing
fi
if ((${#requirements[@]} > 0)); then
    install_requirements
fi
# Only a file in the package is needed. Later releases hold it in another format.
if wants sample && [[ ! -d .venv/sample/scanpy ]]; then
    step "Installing into .venv/sample: scanpy, without its dependencies"
    .venv/bin/python -m pip --disable-pip-version-check install --quiet --no-deps --no-compile \
        --target .venv/sample 'scanpy>=1.11,<1.13'
fi
# The toolkit's own CUB is older. The package's other parts and its dependencies are not needed.
if wants cub && find_nvcc >/dev/null && [[ ! -d .venv/cccl ]]; then
    step "Installing into .venv/cccl: cuda-cccl"
    .venv/bin/python -m pip --disable-pip-version-check install --quiet --no-deps \
        --target .venv/cccl 'cuda-cccl>=1.2.1'
fi
