#!/bin/bash
# Runs every portable kernel template under Oclgrind, which reports races, accesses out of bounds and uninitialised
# values. It takes minutes, so only scripts/stress asks for it.
set -euo pipefail
[ "${TENON_TEST_STRESS:-0}" = 1 ] || exit 77

folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT
export TENON_DEVICE=opencl TENON_TEST_FULL=1 TENON_SELF_CHECK=0

checks=(--data-races --uninitialized)

# Optimised or inlined code has instructions that Oclgrind does not know, and stores that it takes for uninitialised.
simulate() {
    XDG_CACHE_HOME=$folder TENON_PROGRAM_CACHE=1 oclgrind "${checks[@]}" --check-api --log "$folder/log" \
        --build-options '-cl-opt-disable -DINLINE=static -DATOMIC_PEEKS' "$TENON_BUILD/test_$1" "$2"
    head -n 50 "$folder/log"
    test ! -s "$folder/log"
}

simulate poor_devices small_products_agree
simulate dense_kernels growth_during_elimination_is_noticed
simulate long_lines crowded_integers_are_counted
simulate passes multigrid_copes_with_the_smallest_grids
simulate passes the_host_sorts_or_refuses_flawed_csr_arrays
simulate passes csr_arrays_stay_on_the_device_until_the_host_needs_them
for program in poor_devices map_kernels reduce_kernels rowwise_kernels line_kernels graph_kernels; do
    simulate $program miniatures_agree
done
for family in attention_agrees transforms_agree factorisations_agree; do
    simulate miniatures $family
done

# Oclgrind's search for uninitialised values crashes on the GEMV.
checks=(--data-races)
simulate miniatures decoding_agrees

# The program cache now holds the source of each kernel. A template is known by its first line. Those left out are for
# NVIDIA or for one driver's faults.
status=0
while read -r template; do
    grep -rqF -- "$(head -n 1 "$template")" "$folder/tenon" || { echo "$template never ran" && status=1; }
done < <(find "$TENON_SOURCE/src" -name '*.cl' ! -name 'nvidia_*' ! -name prelude_split_loops.cl \
    ! -name prelude_unmasked_loads.cl ! -name prelude_kept_rounding.cl ! -name attention_layout.cl \
    ! -name prelude_unfused_f64.cl ! -name attention_warps.cl ! -name joint_member.cl)
exit $status
