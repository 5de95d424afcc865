/* The innermost loops of TN__GEMV and TN__QUANTIZED_MATMUL. Like those of loops.h, they are one template for several
 * instruction sets. */
#ifndef TN_BACKEND_HOST_GEMV_H
#define TN_BACKEND_HOST_GEMV_H

#include "backend/gemv.h"
#include "backend/host/host.h"

enum { TN__HOST_GEMV_LINES = 4 };

typedef struct tn__host_weights {
    tn_quantization format;
    tn_dtype type; /* of the codes */
    int64_t depth;
    const char *planes[TN__PLANE_COUNT];
} tn__host_weights;

/* The floats that a row takes once it is staged, and that `multiply` needs as room. */
static inline int64_t tn__host_staged_floats(int64_t depth) { return (depth + 32) / 8 * 9; }
static inline int64_t tn__host_room_floats(int64_t depth) { return TN__HOST_GEMV_LINES * depth / 16 + 3; }

typedef struct tn__host_gemv_loops {
    /* Widens a row of x, and puts it in the order that `multiply` reads. */
    void (*stage)(const tn__host_weights *w, const void *row, tn_dtype type, float *staged);
    /* Writes the products of a staged row with TN__HOST_GEMV_LINES lines, from `first` on. */
    void (*multiply)(const tn__host_weights *w, const float *staged, int64_t first, float *products, float *room);
    /* Writes the values of a quantised line from `first` to `end - 1`, which are multiples of TN__GEMV_MULTIPLE. */
    void (*unpack)(const tn__host_weights *w, int64_t line, int64_t first, int64_t end, float *out);
} tn__host_gemv_loops;

extern const tn__host_gemv_loops tn__host_portable_gemv, tn__host_avx2_gemv;

const tn__host_gemv_loops *tn__host_gemv_loops_of(const tn__host *host);

#endif
