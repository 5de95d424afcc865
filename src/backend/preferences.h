/* How a device likes its data laid out. This is all that the layers on top of the operations may know of a back end;
 * they ask with tn__device_preferences. Any answer gives the same values, at another speed. */
#ifndef TN_BACKEND_PREFERENCES_H
#define TN_BACKEND_PREFERENCES_H

#include <stdbool.h>
#include <stdint.h>

enum { TN__HALF_RUN = 8 };

typedef struct tn__preferences {
    bool fast_f64;    /* it has f64, at about half the speed of f32 */
    bool half_units;  /* it has tensor cores, which read f16 and bf16 in aligned runs of TN__HALF_RUN */
    bool short_units; /* its matmul of i16 can give sums in i32, and is then faster than that of floats */
    bool byte_units;  /* the same of two factors of i8, or two of u8 */

    /* Up to how many rows TN__GEMV beats a matmul: for quantised weights, and for those of f16 or bf16. */
    int64_t quantized_gemv_rows, half_gemv_rows;

    /* From how many elements between its ends on a row's statistics are better taken in f64; 0 for never. */
    int64_t f64_row_span;
    bool rows_in_registers; /* a row waits there between a kernel's passes, and in f64 only half of it would */
    bool fused_terms;       /* a sum or a difference takes TN__FN_TERM in one step */

    int64_t follower_points; /* the most in a kernel that follows another in its launch; 0 if none share a launch */

    bool head_starts; /* it computes on processors of its own, which can work while a graph is built */

    bool spare_arithmetic; /* dozens of operations at each element cost less than another launch and its memory */

    bool whole_windows; /* the gradient of a strided convolution's x multiplies the taps that a pixel misses too */

    bool planar_pools; /* a pool is as fast on one channel as on many, so an image need not be made channels-last */

    bool checking_scatters; /* a scatter checks its own indices, which spares them a kernel */
    int64_t counted_bins;   /* up to how many sums of 32-bit integers in one line it keeps at hand, however crowded */
    int64_t scatter_lines;  /* how many lines a scatter needs to fill the device; 0 if a few do */

    int64_t fused_attention_keys; /* from how many keys on the fused kernel is better than matmuls and a softmax */

    int64_t jacobi_order; /* up to which order a batch of eigenproblems or SVDs is better rotated than sent to LAPACK */
    int64_t blocked_order; /* from which order on one matrix is better factored in blocks than by LAPACK; 0 for none */

    bool sparse_slices;          /* neighbouring rows run in lockstep, so ELL pays where they are of even length */
    uint64_t sparse_tile_bytes;  /* the room for one CSR tile's products; 0 if there is no limit */
    int64_t sparse_ranges;       /* how many TN__RANGES fill the device; 0 if it gains nothing from them */
    int64_t sparse_pass_entries; /* from how many entries on a matrix is set up by passes; 0 if it runs none */
} tn__preferences;

#endif
