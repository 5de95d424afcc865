/* Follows the prelude with TN__CL_LOSES_STORES.
 *
 * Within a basic block, Mesa 25.0 compiles `x.a = 1; y = x; x.a = 2;` without the first store: it does not count the
 * copy of a struct as a read. Unrolling makes that of any loop that fills a struct and copies it, and Mesa unrolls
 * whatever the pragmas say. So each iteration starts with a branch that is never taken, which ends the block. */
INLINE bool end_block(void) {
    if ((uint)get_group_id(0) == UINT_MAX)
        mem_fence(CLK_GLOBAL_MEM_FENCE);
    return false;
}

/* clang-format off */
#define for(...) for (__VA_ARGS__) if (end_block()) {} else
/* clang-format on */
