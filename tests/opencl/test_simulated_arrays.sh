#!/bin/bash
# Runs the array kernels under Oclgrind, which reports races, accesses out of bounds and uninitialised values.
set -euo pipefail
# It takes half a minute, so it belongs to the full suite.
[ "${TENON_TEST_FULL:-0}" = 1 ] && command -v oclgrind >/dev/null || exit 77
# A sanitizer's runtime must be loaded first, and so must Oclgrind's.
if ldd "$TENON_BUILD/test_map_kernels" | grep -q 'lib[at]san'; then exit 77; fi

log=$(mktemp)
trap 'rm -f "$log"' EXIT
# Optimised or inlined code has instructions that Oclgrind does not know, and stores that it takes for uninitialised.
for family in map reduce rowwise line; do
    TENON_DEVICE=opencl TENON_PROGRAM_CACHE=0 \
        oclgrind --data-races --uninitialized --log "$log" --build-options '-cl-opt-disable -DINLINE=static' \
        "$TENON_BUILD/test_${family}_kernels" miniatures_agree
    head -n 50 "$log"
    test ! -s "$log"
done
