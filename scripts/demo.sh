#!/usr/bin/env bash
# Usage: demo.sh [FILE]
# Builds the command and summarises FILE. Without one, it summarises an image of the cluster M13 that
# astropy ships, and finds the marker genes of the blood cells that scanpy ships.
source "$(dirname "$0")/common.sh"

file=${1:-}
cells=
file=${file/#\~\//$HOME/}
if [[ -n $file ]]; then
    [[ -e $file ]] || fail "FILE=$file: there is no such file."
    scripts/setup.sh build
else
    scripts/setup.sh build sample
    file=$(.venv/bin/python -c 'import astropy, os; print(os.path.relpath(astropy.__path__[0]))')
    file+=/io/fits/hdu/compressed/tests/data/m13_rice.fits
    cells=.venv/sample/scanpy/datasets/10x_pbmc68k_reduced.h5ad
fi

step "Building $BUILD/demo/bin/headrace"
scripts/build.sh demo headrace_cli
headrace=$BUILD/demo/bin/headrace

step "headrace devices"
"$headrace" devices
step "headrace info FILE"
"$headrace" info -- "$file"
step "headrace stats FILE --device cpu"
"$headrace" stats --device cpu -- "$file"
if "$headrace" devices --device cuda &>/dev/null; then
    step "headrace stats FILE --device cuda"
    "$headrace" stats --device cuda -- "$file"
fi
if [[ -n $cells ]]; then
    step "headrace ranksum ${cells##*/} --groupby bulk_labels --top 3"
    "$headrace" ranksum "$cells" --groupby bulk_labels --top 3
fi
