/* Stands in for nvidia_attention_units.cl on a CPU. Lanes exchange values at EXCHANGE, which is the test's own memory.
 */

INLINE local uchar *first_tile(local uchar *memory) { return memory; }

INLINE void start_copy(local uchar *to, global const void *from, bool exists) {
    *(local uint4 *)to = exists ? *(global const uint4 *)from : 0;
}

INLINE void end_copies(void) {}
#define AWAIT_COPIES(pending) barrier(CLK_LOCAL_MEM_FENCE)

#define SETTLE(sums, count)
#define AWAIT_PRODUCTS(pending)
INLINE float finished(float not_negative) { return not_negative; }

INLINE global uint *words_of(uint item) {
    return (global uint *)EXCHANGE + ((get_group_id(1) * get_num_groups(0) + get_group_id(0)) * GROUP + item) * 32;
}

INLINE void share(const uint *words, int count) {
    barrier(CLK_GLOBAL_MEM_FENCE);
    for (int i = 0; i < count; i++)
        words_of(get_local_id(0))[i] = words[i];
    barrier(CLK_GLOBAL_MEM_FENCE);
}

INLINE float from_lane(float value, uint mask) {
    const uint word = as_uint(value);
    share(&word, 1);
    return as_float(*words_of(get_local_id(0) ^ mask));
}

static __attribute__((noinline)) float in_tile(local const uchar *tile, int rows, int row, int column) {
    return widened(*(local const ushort *)(tile + byte_of(rows, row, column)));
}

INLINE void start_pairs(float *sums, local const uchar *own, local const uchar *others, int steps) {
    const int item = get_local_id(0);
#pragma unroll 1
    for (int i = 0; i < COLUMNS / 2; i++) {
        const int row = item / 32 * 16 + item % 32 / 4 + i / 2 % 2 * 8, column = i / 4 * 8 + item % 4 * 2 + i % 2;
        sums[i] = 0.0f;
#pragma unroll 1
        for (int k = 0; k < 16 * steps; k++)
            sums[i] += in_tile(own, ROWS, row, k) * in_tile(others, COLUMNS, column, k);
    }
}

INLINE void start_weighted(float *sums, uint *weights, local const uchar *others) {
    const int item = get_local_id(0);
    share(weights, COLUMNS / 4);
#pragma unroll 1
    for (int i = 0; i < 32 * BLOCKS; i++)
#pragma unroll 1
        for (int k = 0; k < COLUMNS; k++) {
            const uint pair = words_of(item / 4 * 4 + k % 8 / 2)[k / 8 * 2 + i / 2 % 2];
            sums[i] +=
                widened((ushort)(pair >> k % 2 * 16)) * in_tile(others, COLUMNS, k, i / 4 * 8 + item % 4 * 2 + i % 2);
        }
}

#undef EACH
#define EACH(i, count) _Pragma("unroll 1") for (int i = 0; i < (count); i++)
