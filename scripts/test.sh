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

step "C tests"
run_ctest "$build"

step "C tests under ASan and UBSan"
scripts/build.sh sanitize all -DHEADRACE_TESTS=ON -DHEADRACE_SANITIZE=address,undefined \
    -DCMAKE_BUILD_TYPE=RelWithDebInfo -DCMAKE_{C,CXX}_FLAGS_RELWITHDEBINFO="-O1 -g1" \
    -DHEADRACE_KERNELS_FROM="$build"
run_ctest "$BUILD/sanitize"

if find_nvcc >/dev/null; then
    # Side by side, since pytest keeps only one core busy.
    step "Python tests, on the stand-in driver; and the kernels, for every target of a release"
    kernels=$(basename --multiple --suffix=.cu src/*/*.cu | xargs printf 'kernels/%s.fatbin ')
    scripts/build.sh release "$kernels" -UHEADRACE_CUDA_ARCHS >"$BUILD/release.log" 2>&1 &
    run_pytest HEADRACE_REQUIRE_GPU=1 \
        LD_LIBRARY_PATH="$build/standin${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}"
    wait $! || fail "$(cat "$BUILD/release.log")"
else
    step "Python tests, on the CPU only"
    run_pytest
fi

if has_real_gpu; then
    step "Python tests, on the GPU"
    run_pytest HEADRACE_REQUIRE_GPU=1
    step "All tests passed, on the CPU and the GPU."
else
    step "All tests passed. None ran on a real GPU, as this build finds none."
fi
