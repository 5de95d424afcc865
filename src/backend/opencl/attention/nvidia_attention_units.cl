/* The instructions that attention_warps.cl runs on NVIDIA's tensor cores: `mma.sync`, or with WGMMA Hopper's `wgmma`,
 * which goes on in the background until it is awaited. The compiler's target lacks those, so they are comments until
 * the program is loaded for sm_90a. The top of attention_warps.cl says what each function does. */

INLINE uint local_address(local const void *pointer) { return (uint)(ulong)pointer; }

/* The hardware permutes by address. */
INLINE local uchar *first_tile(local uchar *memory) { return memory + (WGMMA ? -local_address(memory) & 1023 : 0); }

INLINE void start_copy(local uchar *to, global const void *from, bool exists) {
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(local_address(to)), "l"(from),
                 "r"(exists ? 16 : 0)
                 : "memory");
}

INLINE void end_copies(void) { asm volatile("cp.async.commit_group;" ::: "memory"); }

#define AWAIT_COPIES(pending)                                                                                          \
    asm volatile("cp.async.wait_group %0;" ::"n"(pending) : "memory");                                                 \
    share_copies()

INLINE void share_copies(void) {
#if WGMMA
    asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
#endif
    barrier(CLK_LOCAL_MEM_FENCE);
}

INLINE float from_lane(float value, uint mask) { return as_float(shuffle_uint(as_uint(value), mask)); }

#if IS_BF16
#define TYPE "bf16"
#else
#define TYPE "f16"
#endif

#if WGMMA

/* Keeps the compiler from moving the registers' other uses across the instructions that start and await. */
#define PIN(constraint, values, count)                                                                                 \
    EACH(i, count)                                                                                                     \
    asm volatile("" : constraint((values)[i])::"memory")
#define SETTLE(sums, count) PIN("+f", sums, count)
#define AWAIT_PRODUCTS(pending) asm volatile("//@wgmma.wait_group.sync.aligned " #pending ";" ::: "memory")

/* The assembler would await the products before the work that is meant to hide them, but not across a loop, even one
 * that never repeats. */
INLINE float finished(float not_negative) {
    asm volatile("{ .reg .pred never; again: setp.lt.f32 never, %0, 0f00000000; @never add.f32 %0, %0, 0f3f800000; "
                 "@never bra again; }"
                 : "+f"(not_negative)::"memory");
    return not_negative;
}

#define MULTIPLY(columns, keep, sums, operands)                                                                        \
    "//@{ .reg .pred keep; setp.ne.b32 keep, " keep ", 0; wgmma.mma_async.sync.aligned.m64n" columns "k16.f32." TYPE   \
    "." TYPE " {" sums "}, " operands "; }"
#define NAMES_32 NAMES_30 "%30,%31"
#define NAMES_64 NAMES_60 "%60,%61,%62,%63"

/* In units of 16 bytes: where it starts, how far apart blocks are, how far apart each eight strips are, and that strips
 * are 128 bytes, permuted. */
INLINE ulong describe(local const uchar *tile, uint offset, uint block_bytes) {
    return upsample(1u << 30 | 64, (block_bytes / 16 << 16) + (local_address(tile) & 0x3ffff) / 16 + offset / 16);
}

INLINE void start_pairs(float *sums, local const uchar *own, local const uchar *others, int steps) {
    asm volatile("//@wgmma.fence.sync.aligned;" ::: "memory");
    EACH(step, steps) {
        const ulong a = describe(own, byte_of(ROWS, 0, 16 * step), 16);
        const ulong b = describe(others, byte_of(COLUMNS, 0, 16 * step), 16);
#if COLUMNS == 64
        asm volatile(MULTIPLY("64", "%34", NAMES_32, "%32, %33, keep, 1, 1, 0, 0")
                     : SUMS_32(0)
                     : "l"(a), "l"(b), "r"(step));
#else
        asm volatile(MULTIPLY("128", "%66", NAMES_64, "%64, %65, keep, 1, 1, 0, 0")
                     : SUMS_32(0), SUMS_32(32)
                     : "l"(a), "l"(b), "r"(step));
#endif
    }
    asm volatile("//@wgmma.commit_group.sync.aligned;" ::: "memory");
}

INLINE void start_weighted(float *all_sums, uint *weights, local const uchar *others) {
    PIN("+r", weights, COLUMNS / 4);
    asm volatile("//@wgmma.fence.sync.aligned;" ::: "memory");
    EACH(step, COLUMNS / 16)
        EACH(part, (BLOCKS + 1) / 2) {
            const uint *a = weights + 4 * step;
            const ulong b = describe(others, byte_of(COLUMNS, 16 * step, 128 * part), COLUMNS * 128);
            float *sums = all_sums + 64 * part;
#if BLOCKS == 1
            asm volatile(MULTIPLY("64", "1", NAMES_32, "{%32,%33,%34,%35}, %36, keep, 1, 1, 1")
                         : SUMS_32(0)
                         : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "l"(b));
#else
            asm volatile(MULTIPLY("128", "1", NAMES_64, "{%64,%65,%66,%67}, %68, keep, 1, 1, 1")
                         : SUMS_32(0), SUMS_32(32)
                         : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "l"(b));
#endif
        }
    asm volatile("//@wgmma.commit_group.sync.aligned;" ::: "memory");
}

#else

#define SETTLE(sums, count)
#define AWAIT_PRODUCTS(pending)
INLINE float finished(float not_negative) { return not_negative; }

/* A lane's share of 16 rows and 16 columns of a tile, or of its transpose. Each eight lanes name the rows of a square.
 */
INLINE void read_square(uint *words, local const uchar *tile, int rows, int row, int column, bool transposes) {
    const uint lane = get_local_id(0) % 32, down = transposes ? lane / 16 : lane / 8 % 2;
    const uint across = transposes ? lane / 8 % 2 : lane / 16;
    const uint address = local_address(tile) + row * 128 + byte_of(rows, 8 * down + lane % 8, column + 8 * across);
    if (transposes)
        asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
                     : "=r"(words[0]), "=r"(words[1]), "=r"(words[2]), "=r"(words[3])
                     : "r"(address)
                     : "memory");
    else
        asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                     : "=r"(words[0]), "=r"(words[1]), "=r"(words[2]), "=r"(words[3])
                     : "r"(address)
                     : "memory");
}

INLINE void multiply_squares(float *sums, const uint *a, const uint *b) {
    EACH(side, 2)
        asm("mma.sync.aligned.m16n8k16.row.col.f32." TYPE "." TYPE ".f32 "
            "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
            : "+f"(sums[4 * side]), "+f"(sums[4 * side + 1]), "+f"(sums[4 * side + 2]), "+f"(sums[4 * side + 3])
            : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[side]), "r"(b[2 + side]));
}

INLINE void start_pairs(float *sums, local const uchar *own, local const uchar *others, int steps) {
    EACH(i, COLUMNS / 2)
        sums[i] = 0.0f;
    EACH(step, steps) {
        uint a[4], b[4];
        read_square(a, own, ROWS, get_local_id(0) / 32 * 16, 16 * step, false);
        EACH(n, COLUMNS / 16) {
            read_square(b, others, COLUMNS, 16 * n, 16 * step, false);
            multiply_squares(sums + 8 * n, a, b);
        }
    }
}

INLINE void start_weighted(float *sums, uint *weights, local const uchar *others) {
    EACH(step, COLUMNS / 16)
        EACH(n, 4 * BLOCKS) {
            uint b[4];
            read_square(b, others, COLUMNS, 16 * step, 16 * n, true);
            multiply_squares(sums + 8 * n, weights + 4 * step, b);
        }
}

#endif
/* The end of NVIDIA's instructions. */
