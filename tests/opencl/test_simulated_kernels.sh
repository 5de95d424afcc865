#!/bin/bash
# Runs every portable kernel template under Oclgrind, which reports races, accesses out of bounds and uninitialised
# values. It takes minutes, so only scripts/stress asks for it.
set -euo pipefail
[ "${TENON_TEST_STRESS:-0}" = 1 ] || exit 77

folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT
export TENON_DEVICE=opencl TENON_TEST_FULL=1 TENON_PROGRAM_CACHE=0 TENON_DEBUG=1

# Optimised or inlined code has instructions that Oclgrind does not know, and stores that it takes for uninitialised.
for program in map_kernels reduce_kernels rowwise_kernels line_kernels poor_devices; do
    oclgrind --data-races --uninitialized --check-api --log "$folder/log" \
        --build-options '-cl-opt-disable -DINLINE=static' "$TENON_BUILD/test_$program" miniatures_agree \
        2>>"$folder/sources" || { tail -n 20 "$folder/sources" && exit 1; }
    head -n 50 "$folder/log"
    test ! -s "$folder/log"
done

# TENON_DEBUG has printed the source of each kernel that ran. A template is known by its first line.
status=0
while read -r template; do
    grep -qF -- "$(head -n 1 "$template")" "$folder/sources" || { echo "$template never ran" && status=1; }
done < <(find "$TENON_SOURCE/src" -name '*.cl' ! -name 'nvidia_*' ! -name warp_check.cl)
exit $status
