/* Tuning parameters, the profiles that ship, and vendor paths: all as data. */
#ifndef TN_BACKEND_OPENCL_TABLES_H
#define TN_BACKEND_OPENCL_TABLES_H

/* X(name, workload, default, other candidates...), read as `cl->tuning.name`.
 *
 * The workload is what `tenon tune` times for it: map, reduce, rowwise, transpose, matmul, or matmul_f16. Any mix of
 * candidates must give right results, so a kernel lowers a value that the device cannot take. Stored profiles hold
 * these names and values, so neither may change its meaning. */
#define TN__CL_PARAMETERS(X) TN__CL_ARRAY_PARAMETERS(X) TN__CL_PRODUCT_PARAMETERS(X)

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

/* Of matrix products: the portable kernel's largest tile, and each work-item's share of it. */
#define TN__CL_PRODUCT_PARAMETERS(X)                                                                                   \
    X(product_rows, matmul, 128, 64, 256)                                                                              \
    X(product_columns, matmul, 128, 64, 256)                                                                           \
    X(product_depth, matmul, 16, 8, 32)                                                                                \
    X(product_item_rows, matmul, 8, 4, 16)                                                                             \
    X(product_item_columns, matmul, 8, 4, 16)

/* X(vendor, lowest capability, name, value): what replaces a default on such a device. Later rows win. */
#define TN__CL_PROFILES(X)                                                                                             \
    X(TN__CL_NVIDIA, 0, reduce_groups, 4)                                                                              \
    X(TN__CL_NVIDIA, 0, transpose_tile, 64) X(TN__CL_NVIDIA, 0, rowwise_largest_group, 1024)

/* X(enumerator, name, lowest and highest of NVIDIA's compute capabilities, self-check).
 *
 * TN__CL_WARP stands for inline PTX as such: shuffles, conversions, and a counter to find the last group.
 * TN__CL_LARGE_LOCAL stands for local arrays of TN__CL_LARGE_LOCAL_BYTES, where NVIDIA reports 48 KiB. */
#define TN__CL_PATHS(X)                                                                                                \
    X(TN__CL_WARP, "warp", 70, 999, tn__cl_check_warp)                                                                 \
    X(TN__CL_MMA, "mma", 80, 999, tn__cl_check_mma)                                                                    \
    X(TN__CL_MMA_TF32, "mma-tf32", 80, 999, tn__cl_check_mma_tf32)                                                     \
    X(TN__CL_MMA_F64, "mma-f64", 90, 100, tn__cl_check_mma_f64)                                                        \
    X(TN__CL_WGMMA, "wgmma", 90, 90, tn__cl_check_wgmma)                                                               \
    X(TN__CL_WGMMA_TF32, "wgmma-tf32", 90, 90, tn__cl_check_wgmma_tf32)                                                \
    X(TN__CL_LARGE_LOCAL, "large-local", 90, 90, tn__cl_check_large_local)

#endif
