# Sourced by the other scripts. The Makefile sets these variables too.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

: "${CUDA:=1}" "${PYTHON:=python3}" "${BUILD:=build}"

step() {
    printf '\n== %s\n' "$*"
}

fail() {
    printf '%s\n' "$*" >&2
    exit 1
}

# Prints nvcc's path if the build will have kernels. Looks where cmake/Kernels.cmake does.
find_nvcc() {
    [[ $CUDA != 0 ]] &&
        PATH=${CUDA_HOME:+$CUDA_HOME/bin:}${CUDA_PATH:+$CUDA_PATH/bin:}$PATH:/usr/local/cuda/bin \
            command -v nvcc
}

# Makes an environment. The arguments are those of `micromamba create`.
from_conda_forge() {
    command -v micromamba >/dev/null ||
        fail "Please install micromamba: the wheel's compiler and libraries are conda-forge's."
    micromamba create --quiet --yes --root-prefix "$(realpath -m "$BUILD/mamba")" \
        --override-channels --channel conda-forge "$@"
}
