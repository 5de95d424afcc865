#!/bin/bash
# Usage: assemble_ptx.sh FOLDER. Compiles each FOLDER/CAPABILITY-N.cl with clang, and assembles the PTX with ptxas.
# OpenCL's built-in functions stay unresolved. Every template of NVIDIA's must be among the sources.
set -euo pipefail
command -v clang >/dev/null && command -v ptxas >/dev/null || exit 77

for source in "$1"/*.cl; do
    name=${source##*/}
    target=sm_${name%-*}
    [[ $target != sm_90 ]] || target=sm_90a
    # An old clang knows no newer target, and the inline PTX is only text to it. "//@" is as in build.c.
    clang -x cl -cl-std=CL1.2 -target nvptx64-nvidia-nvcl -march=sm_80 -fgnu-keywords -O1 -w -S -o - "$source" |
        sed -e "s/^\.target .*/.target $target/" -e 's/^\.version .*/.version 8.3/' -e 's|//@||' \
            -e 's/^\.func .*_Z/.extern &/' >"$source.ptx"
    ptxas --compile-only --opt-level 0 --gpu-name "$target" --output-file "$source.o" "$source.ptx" 2>&1 |
        sed "/^ptxas info/d"
done

status=0
while read -r template; do
    grep -qF -- "$(head -n 1 "$template")" "$1"/*.cl || { echo "$template was never used" && status=1; }
done < <(find "$TENON_SOURCE/src" -name 'nvidia_*.cl')
exit $status
