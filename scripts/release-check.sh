#!/usr/bin/env bash
# Usage: release-check.sh [PART...]
# What a release must pass beyond `make test`. Each part is a function check_PART; all run, in this
# order, unless some are named.
source "$(dirname "$0")/common.sh"

# The wheel, on each Python, and under the tests that its own libhdf5 bears on.
check_wheel() {
    local work version
    work=$(realpath -m "$BUILD/wheel")
    for version in 3.11 3.12 3.13; do
        [[ -d $work/pythons/$version ]] ||
            from_conda_forge --prefix "$work/pythons/$version" "python=$version"
    done
    run_pytest tests/interface/release_wheel.py

    # Laid out as a build, where the tests look for the command.
    rm -rf "$work/tested"
    .venv/bin/pip --disable-pip-version-check install --quiet --no-deps \
        --target "$work/tested/python" dist/*.whl
    mkdir "$work/tested/bin"
    ln -s ../python/headrace/headrace "$work/tested/bin"
    package=$work/tested/python run_pytest tests/python/test_{hdf5,h5ad,cli_preview}*.py \
        -k 'not (the_library_is_found or a_missing_library)' # these need the C library
}

# pip, from the last commit and from the source distribution.
check_source() {
    run_pytest tests/interface/release_source.py
}

check_without_nvcc() {
    make test CUDA=0 BUILD="$BUILD/cpu-only"
}

# Eight threads read at once. The stand-in driver is the test build's, and is not instrumented.
check_threads() {
    local build tested program programs=(test_{fits_threads,fits_batch,hdf5,h5ad,source,context})
    build=$(realpath -m "$BUILD/threads")
    tested=$(realpath "$BUILD/test")
    scripts/build.sh threads "headrace_python ${programs[*]}" -DHEADRACE_SANITIZE=thread \
        -DHEADRACE_TESTS=ON -DHEADRACE_PYTHON=ON -DHEADRACE_KERNELS_FROM="$tested" \
        -DCMAKE_BUILD_TYPE=RelWithDebInfo -DCMAKE_C_FLAGS_RELWITHDEBINFO="-O1 -g1"
    # This runtime needs the addresses that a kernel without randomization gives.
    local run=(setarch -R env TSAN_OPTIONS=halt_on_error=1 LD_LIBRARY_PATH="$tested/standin")
    for program in "${programs[@]}"; do
        "${run[@]}" "$build/bin/$program"
    done
    "${run[@]}" PYTHONPATH="$build/python" LD_PRELOAD="$(cc -print-file-name=libtsan.so)" \
        .venv/bin/python -m pytest -qs tests/python/test_threads.py -k eight_threads
}

run_pytest() {
    local build
    build=$(realpath "$BUILD/test")
    PYTHONPATH=${package:-$build/python} LD_LIBRARY_PATH=$build/standin \
        .venv/bin/python -m pytest -q "$@"
}

mapfile -t known < <(sed -n 's/^check_\(.*\)() {$/\1/p' scripts/release-check.sh)
parts=("$@")
((${#parts[@]} > 0)) || parts=("${known[@]}")
for part in "${parts[@]}"; do
    declare -F "check_$part" >/dev/null || fail "There is no part '$part'. There are: ${known[*]}"
done

make --no-print-directory test-build
if [[ " ${parts[*]} " =~ " "(wheel|source)" " ]]; then
    scripts/wheel.sh
fi
for part in "${parts[@]}"; do
    step "Release check: $part"
    "check_$part"
done
step "Passed: ${parts[*]}"
