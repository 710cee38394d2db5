#!/usr/bin/env bash
# Runs the formatters and linters. clang-tidy takes its files and flags from $BUILD/test.
source "$(dirname "$0")/common.sh"

step "clang-format"
if command -v clang-format-14 >/dev/null; then
    find include src cli python tests bench examples -regextype posix-extended \
        -regex '.*\.(c|h|cu|cuh|cpp|hpp|inc)' -exec clang-format-14 --dry-run --Werror {} +
else
    echo "Skipped: there is no clang-format-14, and other versions lay some lines out differently."
fi

step "ruff and mypy"
.venv/bin/ruff check python tests bench
.venv/bin/ruff format --check python tests bench
.venv/bin/mypy

step "clang-tidy"
# Clang's own sanitizer headers come in a large package of their own; the compiler's will do.
borrowed=$(realpath "$BUILD/test")/lint-include
mkdir -p "$borrowed"
ln -sfn "$(cc -print-file-name=include)/sanitizer" "$borrowed/sanitizer"
tidy=(clang-tidy -p "$BUILD/test" --quiet --extra-arg=-Wno-error "--extra-arg=-idirafter$borrowed")
# The analyser follows paths until a budget is spent, which loops always do. At its default of
# 225,000 steps for each function, it alone would take half of the time that the tests may.
tidy+=(--extra-arg={-Xclang,-analyzer-config,-Xclang,max-nodes=20000})
# The kernels are among these files, as the stand-in compiles them. Each file gets its own process,
# because clang-tidy 14 misreads va_start in every file after the first.
sed -n 's/^ *"file": "\(.*\)",\?$/\1/p' "$BUILD/test/compile_commands.json" |
    grep -v '/kernels/images\.c$' | sort -u | xargs -d '\n' -n 1 -P "$(nproc)" "${tidy[@]}" 2>&1 |
    sed '/^[0-9]* warnings\? generated\.$/d'
