#!/usr/bin/env bash
# Runs the tests of $BUILD/test, and the C ones again under the sanitizers.
source "$(dirname "$0")/common.sh"

build=$(realpath "$BUILD/test")

has_real_gpu() {
    "$build/bin/headrace" devices --device cuda &>/dev/null
}

run_ctest() {
    local ctest=(ctest --test-dir "$1" --output-on-failure --no-tests=error --parallel "$(nproc)")
    "${ctest[@]}" --label-regex standin
    if has_real_gpu; then
        HEADRACE_REQUIRE_GPU=1 "${ctest[@]}" --label-regex gpu
    fi
}

run_pytest() {
    env PYTHONPATH="$build/python" "$@" .venv/bin/python -m pytest -q
}

build_sanitized() {
    scripts/build.sh sanitize all -DHEADRACE_TESTS=ON -DHEADRACE_SANITIZE=address,undefined \
        -DCMAKE_BUILD_TYPE=RelWithDebInfo -DCMAKE_{C,CXX}_FLAGS_RELWITHDEBINFO="-O1 -g1" \
        -DHEADRACE_KERNELS_FROM="$build"
}

# The targets between these take minutes more, and are left to the wheel.
build_kernels_for_oldest_and_newest_gpu() {
    find_nvcc >/dev/null || return 0
    local kernels
    kernels=$(basename --multiple --suffix=.cu src/*/*.cu | xargs printf 'kernels/%s.fatbin ')
    scripts/build.sh release "$kernels" "-DHEADRACE_CUDA_ARCHS=75;120"
}

step "C tests"
run_ctest "$build"

# Beside pytest, which keeps only one core busy.
{ build_sanitized && build_kernels_for_oldest_and_newest_gpu; } &>"$BUILD/other-builds.log" &
other_builds=$!

if find_nvcc >/dev/null; then
    step "Python tests, on the stand-in driver"
    run_pytest HEADRACE_REQUIRE_GPU=1 \
        LD_LIBRARY_PATH="$build/standin${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}"
else
    step "Python tests, on the CPU only"
    run_pytest
fi

step "C tests under ASan and UBSan"
wait $other_builds || fail "$(cat "$BUILD/other-builds.log")"
run_ctest "$BUILD/sanitize"

if has_real_gpu; then
    step "Python tests, on the GPU"
    run_pytest HEADRACE_REQUIRE_GPU=1
    step "All tests passed, on the CPU and the GPU."
else
    step "All tests passed. None ran on a real GPU, as this build finds none."
fi
