#!/usr/bin/env bash
# Builds the source distribution, and a wheel that carries its libraries, into dist/. All but nvcc
# comes from conda-forge, so that the wheel does not depend on this machine's C library.
source "$(dirname "$0")/common.sh"

glibc=2.28 # as NumPy's wheels
tool_packages=(gcc_impl_linux-64=12 "sysroot_linux-64=$glibc" python=3.11 pip patchelf)
bundled_packages=('hdf5=2.2=nompi*' libaec libdeflate libpng)

work=$(realpath -m "$BUILD/wheel")
tools=$work/tools
libraries=$work/libraries
compiler=$tools/bin/x86_64-conda-linux-gnu-gcc

fetch_tools() {
    from_conda_forge --prefix "$tools" "${tool_packages[@]}"
    # Otherwise all that this compiler links would look for libraries in its folder.
    sed -i 's/%{!static:-rpath [^}]*}//' "$tools"/lib/gcc/*/*/specs
    "$tools/bin/python" -m pip --disable-pip-version-check install --quiet \
        'build>=1.2,<2' 'auditwheel>=6,<7' 'scikit-build-core>=0.11,<2' 'cmake>=3.21' ninja
}

# conda-forge's libhdf5 can read from S3, for which it links OpenSSL and ten AWS libraries. Headrace
# always chooses a file driver of its own, so one library of empty names takes their place.
drop_s3() {
    local hdf5 stub=libhdf5_no_s3.so
    hdf5=$(realpath "$libraries/lib/libhdf5.so")
    "${compiler%gcc}nm" --dynamic --undefined-only "$hdf5" |
        sed -n 's/^ *U \(aws_.*\)/void \1(void) { __builtin_trap(); }/p' |
        "$compiler" -x c - -O2 -fPIC -shared -s "-Wl,-soname,$stub" -o "$libraries/lib/$stub"
    for name in $("$tools/bin/patchelf" --print-needed "$hdf5" | grep '^libaws-'); do
        "$tools/bin/patchelf" --remove-needed "$name" "$hdf5"
    done
    "$tools/bin/patchelf" --add-needed "$stub" "$hdf5"
}

copy_licenses() {
    local record package
    for package in "${bundled_packages[@]%%=*}"; do
        record=$(echo "$libraries/conda-meta/$package"-*.json)
        mkdir -p "$libraries/licenses"
        cp -r "$(sed -n 's/.*"extracted_package_dir": "\(.*\)".*/\1/p' "$record")/info/licenses" \
            "$libraries/licenses/$(basename "$record" .json)"
    done
}

fetch_libraries() {
    # libhdf5 looks for plugins under its prefix, which must not be a folder of this machine's.
    # zlib is only for linking: every manylinux system has it.
    from_conda_forge --prefix "$libraries" --relocate-prefix /usr/local --always-copy --no-deps \
        "${bundled_packages[@]}" zlib libzlib
    rm -r "${libraries:?}/bin" "$libraries/lib/cmake" # these describe that other prefix
    drop_s3
    copy_licenses
}

if ! cmp -s scripts/wheel.sh "$work/fetched-by.sh"; then
    step "Fetching from conda-forge: ${tool_packages[*]} ${bundled_packages[*]}"
    rm -rf "$tools" "$libraries" "$work/cmake"
    fetch_tools
    fetch_libraries
    cp scripts/wheel.sh "$work/fetched-by.sh"
fi

cuda=OFF
if find_nvcc >/dev/null; then
    cuda=ON
elif [[ $CUDA != 0 ]]; then
    fail "There is no nvcc, so the wheel could not use a GPU. 'make wheel CUDA=0' accepts that."
fi

step "Building the source distribution and the wheel"
rm -rf "$work/plain" dist/headrace-* "$work/cmake/CMakeCache.txt" # no option outlives its run
export PATH=$tools/bin:$PATH
# auditwheel does not notice the call of a function that this glibc lacks altogether.
export CFLAGS=-Werror=implicit-function-declaration
CC=$compiler python -m build --no-isolation --sdist --wheel --outdir "$work/plain" \
    "-Cbuild-dir=$work/cmake" -Ccmake.define.HEADRACE_CUDA=$cuda \
    "-Ccmake.define."{CMAKE_PREFIX_PATH,HDF5_ROOT}"=$libraries" \
    "-Ccmake.define.CMAKE_EXE_LINKER_FLAGS=-Wl,-rpath-link,$libraries/lib" \
    "-Ccmake.define.HEADRACE_BUNDLED_LICENSES=$libraries/licenses" >"$work/build.log" 2>&1 ||
    fail "$(cat "$work/build.log")"
sed -n 's/^-- Headrace: /Headrace: /p' "$work/build.log"

step "Adding its libraries"
LD_LIBRARY_PATH=$libraries/lib auditwheel repair --plat "manylinux_${glibc/./_}_x86_64" \
    --only-plat --wheel-dir dist "$work"/plain/*.whl 2>"$work/repair.log" || fail "$(cat "$work/repair.log")"
cp "$work"/plain/*.tar.gz dist
du -h dist/headrace-*
