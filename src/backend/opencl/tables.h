/* Tuning parameters, the profiles that ship, and vendor paths: all as data. */
#ifndef TN_BACKEND_OPENCL_TABLES_H
#define TN_BACKEND_OPENCL_TABLES_H

/* X(name, workload, default, other candidates...), read as `cl->tuning.name`.
 *
 * The workload is what `tenon tune` times for it: map, transpose, reduce, rowwise or matmul. Any mix of
 * candidates must give right results, so a kernel lowers a value that the device cannot take. Stored profiles hold
 * these names and values, so neither may change its meaning. */
#define TN__CL_PARAMETERS(X) TN__CL_ARRAY_PARAMETERS(X) TN__CL_GEMM_PARAMETERS(X)

/* Of maps and reductions. A group is a number of work-items; the other counts are for each work-item, except that
 * `reduce_groups` is for each compute unit. */
#define TN__CL_ARRAY_PARAMETERS(X)                                                                                     \
    X(map_group, map, 256, 64, 128, 512)                                                                               \
    X(map_bytes, map, 16, 32, 64)                                                                                      \
    X(transpose_group, transpose, 256, 128, 512)                                                                       \
    X(transpose_tile, transpose, 32, 16, 64)                                                                           \
    X(reduce_group, reduce, 256, 128, 512)                                                                             \
    X(reduce_groups, reduce, 8, 4, 16, 32)                                                                             \
    X(reduce_depth, reduce, 4, 2, 8)                                                                                   \
    X(rowwise_group, rowwise, 256, 64, 128)                                                                            \
    X(rowwise_largest_group, rowwise, 256, 512, 1024)                                                                  \
    X(rowwise_words, rowwise, 16, 8, 32)                                                                               \
    X(rowwise_most_words, rowwise, 32, 16, 48, 96)

/* Of matmul: M, N and K of the portable kernel's largest tile, and each work-item's share of it. */
#define TN__CL_GEMM_PARAMETERS(X)                                                                                      \
    X(product_rows, matmul, 128, 64, 256)                                                                              \
    X(product_columns, matmul, 128, 64, 256)                                                                           \
    X(product_depth, matmul, 16, 8, 32)                                                                                \
    X(product_item_rows, matmul, 8, 4, 16)                                                                             \
    X(product_item_columns, matmul, 8, 4, 16)

/* X(name): the constants of matmul's cost model, which are measured rather than searched. Their defaults follow from
 * the device's limits, and gemm/cost.c says what they mean. Each tile's speed is one too. */
#define TN__CL_COST_CONSTANTS(X) X(matmul_launch_cycles) X(matmul_load_cycles) X(matmul_bytes_per_cycle)

/* X(speed's name, default speed, method, M, N, K, share of M, share of N, slices, resident, teams), as in
 * tn__cl_tile. The first takes its sizes from the parameters above. The default speeds are an H200's: as shares of a
 * device's own peak they rank the tiles until they are measured. */
/* clang-format off */
#define TN__CL_TILES(X)                                                                      \
    X(matmul_speed_tuned_tile,    8800, TILES,           0,   0,    0,  0,   0,   1,  2, 1)  \
    X(matmul_speed_128x64x8,      8700, TILES,         128,  64,    8,  8,   8,   1,  4, 1)  \
    X(matmul_speed_64x128x8,      8700, TILES,          64, 128,    8,  8,   8,   1,  4, 1)  \
    X(matmul_speed_64x64x16,      8700, TILES,          64,  64,   16,  8,   8,   2,  2, 1)  \
    X(matmul_speed_64x64x32,      6600, TILES,          64,  64,   32,  8,   4,   1,  4, 1)  \
    X(matmul_speed_128x32x16,     6000, TILES,         128,  32,   16,  8,   4,   1,  4, 1)  \
    X(matmul_speed_128x8x16,      3000, TILES,         128,   8,   16,  4,   4,   1,  8, 1)  \
    X(matmul_speed_32x32x64,      4700, TILES,          32,  32,   64,  4,   4,   4,  3, 1)  \
    X(matmul_speed_16x16x128,     3200, TILES,          16,  16,  128,  4,   4,  16,  3, 1)  \
    X(matmul_speed_32x32x16,      4500, TILES,          32,  32,   16,  4,   4,   1,  8, 1)  \
    X(matmul_speed_8x16x8,         400, TILES,           8,  16,    8,  4,   4,   1, 16, 1)  \
    X(matmul_speed_4x4x4,          100, TILES,           4,   4,    4,  4,   4,   1, 16, 1)  \
    X(matmul_speed_gemv_4x1024,   1000, GEMV_K_MAJOR,    1,   4, 1024,  1,   4, 128,  8, 1)  \
    X(matmul_speed_gemv_64x64,    1000, GEMV_K_MAJOR,    1,  64,   64,  1,   4,   8,  8, 1)  \
    X(matmul_speed_gemv_32x1024,  1000, GEMV_MN_MAJOR,   1,  32, 1024,  1,   4,  64,  2, 1)  \
    X(matmul_speed_gemv_32x256,   1000, GEMV_MN_MAJOR,   1,  32,  256,  1,   4,  32,  4, 1)  \
    X(matmul_speed_gemv_256x32,   1000, GEMV_MN_MAJOR,   1, 256,   32,  1,   4,   4,  4, 1)  \
    X(matmul_speed_mma_128x64,    6700, MMA,           128,  64,    0, 64,  32,   4,  2, 1)  \
    X(matmul_speed_mma_64x64,     5600, MMA,            64,  64,    0, 32,  32,   3,  4, 1)  \
    X(matmul_speed_wgmma_128x256, 7700, WGMMA,         128, 256,    0, 16, 256,   4,  1, 1)  \
    X(matmul_speed_wgmma_192x192, 7800, WGMMA,         192, 192,    0, 16, 192,   4,  1, 1)  \
    X(matmul_speed_wgmma_128x192, 7500, WGMMA,         128, 192,    0, 16, 192,   5,  1, 1)  \
    X(matmul_speed_wgmma_128x128, 7100, WGMMA,         128, 128,    0, 16, 128,   5,  1, 2)  \
    X(matmul_speed_teams_128x64,  4800, WGMMA,         128,  64,    0, 16,  64,   7,  1, 2)  \
    X(matmul_speed_wgmma_128x64,  4500, WGMMA,         128,  64,    0, 16,  64,   3,  2, 1)  \
    X(matmul_speed_wgmma_64x128,  4700, WGMMA,          64, 128,    0, 16, 128,   4,  2, 1)  \
    X(matmul_speed_wgmma_64x64,   3800, WGMMA,          64,  64,    0, 16,  64,   6,  2, 1)
/* clang-format on */

/* X(vendor, lowest capability, name, value): what replaces a default on such a device. Later rows win. */
#define TN__CL_PROFILES(X)                                                                                             \
    X(TN__CL_NVIDIA, 0, reduce_groups, 4)                                                                              \
    X(TN__CL_NVIDIA, 0, transpose_tile, 64) X(TN__CL_NVIDIA, 0, rowwise_largest_group, 1024) TN__CL_HOPPER_COSTS(X)

#define TN__CL_HOPPER_COSTS(X)                                                                                         \
    X(TN__CL_NVIDIA, 90, matmul_launch_cycles, 8000)                                                                   \
    X(TN__CL_NVIDIA, 90, matmul_load_cycles, 700) X(TN__CL_NVIDIA, 90, matmul_bytes_per_cycle, 14)

/* X(enumerator, name, lowest and highest of NVIDIA's compute capabilities, self-check).
 *
 * TN__CL_WARP stands for inline PTX as such: shuffles, conversions, and a counter to find the last group.
 * TN__CL_LARGE_LOCAL stands for local arrays of TN__CL_LARGE_LOCAL_BYTES, where NVIDIA reports 48 KiB.
 * TN__CL_VOTES is for array/peers.cl, and TN__CL_FUNCTIONS for emit/nvidia_functions.cl. */
#define TN__CL_PATHS(X)                                                                                                \
    X(TN__CL_WARP, "warp", 70, 999, tn__cl_check_warp)                                                                 \
    X(TN__CL_MMA, "mma", 80, 999, tn__cl_check_mma)                                                                    \
    X(TN__CL_MMA_TF32, "mma-tf32", 80, 999, tn__cl_check_mma_tf32)                                                     \
    X(TN__CL_MMA_F64, "mma-f64", 90, 100, tn__cl_check_mma_f64)                                                        \
    X(TN__CL_WGMMA, "wgmma", 90, 90, tn__cl_check_wgmma)                                                               \
    X(TN__CL_WGMMA_TF32, "wgmma-tf32", 90, 90, tn__cl_check_wgmma_tf32)                                                \
    X(TN__CL_LARGE_LOCAL, "large-local", 90, 90, tn__cl_check_large_local)                                             \
    X(TN__CL_ATTENTION_MMA, "attention-mma", 80, 999, tn__cl_check_attention_mma)                                      \
    X(TN__CL_ATTENTION_WGMMA, "attention-wgmma", 90, 90, tn__cl_check_attention_wgmma)                                 \
    X(TN__CL_MEETING, "split-k-in-one-launch", 70, 999, tn__cl_check_meeting)                                          \
    X(TN__CL_VOTES, "votes", 70, 999, tn__cl_check_votes)                                                              \
    X(TN__CL_CHAINED_SCAN, "chained-scan", 70, 999, tn__cl_check_chained_scan)                                         \
    X(TN__CL_FUNCTIONS, "functions", 70, 999, tn__cl_check_functions)                                                  \
    X(TN__CL_WGMMA_I8, "wgmma-i8", 90, 90, tn__cl_check_wgmma_i8)

#endif
