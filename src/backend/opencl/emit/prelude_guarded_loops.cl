/* Follows the prelude with TN__CL_OVERRUNS_LOOPS, unless loops are split: Mesa 25.0 does not overrun them.
 *
 * Once a loop has ended, llvmpipe in Mesa 26.1 runs its body again with every work-item masked off. A load whose
 * address they all share ignores that mask, so `x[n - 1 - i]` crashes. But it does jump over a branch that no work-item
 * takes. The same is true of the rest of a body after `break`, and of `while`: Tenon's kernels have no such load there.
 */
/* clang-format off */
#define for(...) for (__VA_ARGS__) if ((uint)get_group_id(0) == UINT_MAX) {} else
/* clang-format on */
