#!/usr/bin/env bash
# Usage: fuzz.sh SECONDS [TARGET...]
# Builds the fuzzers of tests/fuzz with clang, and runs each in turn for that long. What they learn,
# their logs and any input that fails are kept in $BUILD/fuzz/runs.
source "$(dirname "$0")/common.sh"

seconds=$1
shift
scripts/build.sh fuzz fuzzers -DHEADRACE_TESTS=ON -DCMAKE_C_COMPILER=clang \
    -DCMAKE_CXX_COMPILER=clang++ -DHEADRACE_SANITIZE=address,undefined,fuzzer-no-link \
    -DCMAKE_BUILD_TYPE=RelWithDebInfo -DCMAKE_{C,CXX}_FLAGS_RELWITHDEBINFO="-O1 -g1 -Wno-pass-failed"
build=$(realpath "$BUILD/fuzz")
.venv/bin/python tests/fuzz/seeds.py "$build/seeds"

mapfile -t known < <(basename --multiple "$build"/bin/fuzz_* | sed 's/^fuzz_//')
targets=("$@")
((${#targets[@]} > 0)) || targets=("${known[@]}")
for name in "${targets[@]}"; do
    [[ -x $build/bin/fuzz_$name ]] || fail "There is no fuzzer '$name'. There are: ${known[*]}"
done

for name in "${targets[@]}"; do
    step "Fuzzing $name for $seconds s"
    run=$build/runs/$name
    mkdir -p "$run/corpus"
    options=("-max_total_time=$seconds" -timeout=30 -entropic_scale_per_exec_time=1)
    [[ ! -e tests/fuzz/$name.dict ]] || options+=("-dict=tests/fuzz/$name.dict")
    LD_LIBRARY_PATH=$build/standin "$build/bin/fuzz_$name" "${options[@]}" \
        "-artifact_prefix=$run/" "$run/corpus" "$build/seeds/$name" &>"$run/log" ||
        fail "$(grep -v '^#[0-9]' "$run/log")"
    grep -a DONE "$run/log"
done
step "Nothing found in: ${targets[*]}"
