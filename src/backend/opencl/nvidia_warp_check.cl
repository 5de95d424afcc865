/* Follows the prelude, and tries the inline PTX that generated kernels use. */

typedef struct outcome {
    uint counter, total;
    float f16, bf16;     /* rounded in place */
    float erfc, sigmoid; /* replaced by that function of them */
} outcome;

/* Sums 1..n in one launch: each group is a warp that shuffles its values together, and the last to finish adds up the
 * groups' sums. */
kernel void warp_check(volatile global uint *partials, uint partials_offset, global uint *words, uint words_offset) {
    global outcome *out = (global outcome *)(words + words_offset);
    partials += partials_offset;
    uint sum = get_global_id(0) + 1, last = get_num_groups(0) - 1, before;
    for (uint mask = 16; mask > 0; mask /= 2)
        sum += shuffle_uint(sum, mask);
    if (get_local_id(0) != 0)
        return;
    partials[get_group_id(0)] = sum;
    asm volatile("atom.acq_rel.gpu.global.inc.u32 %0, [%1], %2;"
                 : "=r"(before)
                 : "l"(&out->counter), "r"(last)
                 : "memory");
    if (before != last)
        return;
    for (uint group = 0; group <= last; group++)
        out->total += partials[group];
#if WARP >= 80
    out->total += larger(out->f16, out->sigmoid) != out->f16 || !isnan(smaller(out->f16, NAN));
#endif
    out->f16 = from_f16(to_f16(out->f16));
    out->bf16 = from_bf16(to_bf16(out->bf16));
    out->erfc = own_erfc(out->erfc);
    out->sigmoid = own_sigmoid(out->sigmoid);
}
