/* Follows the prelude with TN__CL_UNMASKED_LOADS, unless loops are split: Mesa 25.0 does not have this fault.
 *
 * llvmpipe in Mesa 26.1 runs some code with every work-item masked off, and a load whose address they all share ignores
 * that mask.
 *
 * It runs a loop's body again once the loop has ended, so `x[n - 1 - i]` crashes. The same is true of `while`, and of
 * the rest of a body after `break`, but Tenon's kernels have no such load there. It does jump over a branch of some
 * size that no work-item takes. Inside it Mesa knows the condition's value, so each loop has a condition of its own,
 * and none has that of hidden_zero. */
/* clang-format off */
#define for(...) for (__VA_ARGS__) if ((uint)get_group_id(0) == UINT_MAX - 1 - __COUNTER__) {} else
/* clang-format on */

/* It runs both sides of a short branch, so `i < n ? x[i] : 0` crashes for a shared `i`. In a group that is known to
 * have one work-item, every `i` is shared. */
#if GROUP == 1
#undef GROUPED
#define GROUPED
#endif
