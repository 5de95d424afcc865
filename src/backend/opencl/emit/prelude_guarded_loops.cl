/* Follows the prelude with TN__CL_OVERRUNS_LOOPS, unless loops are split: Mesa 25.0 does not overrun them.
 *
 * Once a loop has ended, llvmpipe in Mesa 26.1 runs its body again with every work-item masked off. A load whose
 * address they all share ignores that mask, so `x[n - 1 - i]` crashes. The same is true of `while`, and of the rest of
 * a body after `break`, but Tenon's kernels have no such load there.
 *
 * llvmpipe does jump over a branch that no work-item takes. Inside it Mesa knows the condition's value, so each loop
 * has a condition of its own, and none has that of hidden_zero. */
/* clang-format off */
#define for(...) for (__VA_ARGS__) if ((uint)get_group_id(0) == UINT_MAX - 1 - __COUNTER__) {} else
/* clang-format on */
