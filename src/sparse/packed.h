/* Matrices as the kernels read them; see backend/sparse.h. Call these inside a frame.
 *
 * A product is as fast as the matrix is small, so values take the narrowest type that holds them all exactly, and so
 * do columns. */
#ifndef TN_SPARSE_PACKED_H
#define TN_SPARSE_PACKED_H

#include "backend/kernel.h"
#include "runtime/preferences.h"
#include "sparse/csr.h"
#include <tenon/sparse.h>

/* The arguments of one kernel. No scope owns the arrays, and those that its kind does not use are TN_NONE. */
typedef struct tn__packed_kernel {
    tn__sparse_parameters parameters;
    tn_tensor arrays[TN__MAX_DIRECT];
} tn__packed_kernel;

/* Starts as {0}, and is freed even if packing fails. */
typedef struct tn__packed {
    tn_device *device;
    tn_dtype type; /* values are rounded to it */
    tn_sparse_format format;
    tn__packed_kernel main;
    tn__packed_kernel pieces; /* sums parts of the long rows beforehand, if it has any rows */
    uint64_t bytes;
    uint32_t index_bits;
    int64_t levels; /* of an inverse */
} tn__packed;

tn_status tn__pack_matrix(tn_device *device, tn_dtype type, const tn__csr *a, tn_sparse_format format, tn__packed *out);

typedef enum tn__triangle { TN__LOWER, TN__UPPER } tn__triangle;

/* Packs the inverse of a triangular matrix: that part of `a` off the diagonal, with `diagonal` on it.
 * Unless `order` is NULL, row and column i of `a` stand for element order[i] of the vectors. */
tn_status tn__pack_inverse(tn_device *device, tn_dtype type, const tn__csr *a, tn__triangle triangle,
                           const double *diagonal, const int64_t *order, tn__packed *out);

/* The product with a vector or a block that fits, of the matrix's type. It has no gradient. */
tn_tensor tn__packed_apply(const tn__packed *a, tn_tensor x);

/* The same matrix under handles of its own. */
tn__packed tn__packed_share(const tn__packed *a);

/* The same with its stored values rounded to f32, if they are wider. */
tn__packed tn__packed_rounded(const tn__packed *a);

void tn__packed_free(tn__packed *a);

/* For the packers. Slices give each row to one work-item, which suits many even rows, or very short ones. `padded`
 * counts the entries that they would hold. */
bool tn__suits_slices(int64_t rows, int64_t entries, int64_t padded, int64_t longest);
int64_t tn__tile_entries(const tn__preferences *preferences);

/* The most diagonals that beat a list of entries, and the room that each takes. */
enum { TN__USUAL_DIAGONALS = 128 };
int64_t tn__usual_diagonals(int64_t rows, int64_t entries);
static inline int64_t tn__diagonal_pitch(int64_t rows) { return tn__round_up(rows, 64); }

/* Makes a stored vector an array of the main kernel, in place of any other, and lends it. */
tn_tensor tn__packed_put(tn__packed *a, int slot, tn_tensor array);

/* An array of a kernel while it is filled on the host. */
typedef struct tn__array {
    tn_dtype type;
    int64_t count;
    void *data;
} tn__array;

/* Gives `array` room for `count` items. */
tn_status tn__array_make(tn__array *array, tn_dtype type, int64_t count);

/* If `status` is TN_OK, copies a kernel's arrays to the device. Frees them either way, and returns the outcome. */
tn_status tn__arrays_upload(tn_status status, tn__array arrays[TN__MAX_DIRECT], tn__packed *matrix,
                            tn__packed_kernel *kernel);

static inline void tn__array_set_index(const tn__array *array, int64_t at, int64_t index) {
    if (array->type == TN_U16)
        ((uint16_t *)array->data)[at] = (uint16_t)index;
    else if (array->type == TN_I32)
        ((int32_t *)array->data)[at] = (int32_t)index;
    else
        ((int64_t *)array->data)[at] = index;
}

/* Adding zero turns -0.0, which marks padding, into 0.0. */
static inline void tn__array_set_value(const tn__array *array, int64_t at, double value) {
    if (array->type == TN_I8)
        ((int8_t *)array->data)[at] = (int8_t)value;
    else if (array->type == TN_F32)
        ((float *)array->data)[at] = (float)value + 0.0F;
    else
        ((double *)array->data)[at] = value + 0.0;
}

static inline void tn__array_set_absent(const tn__array *array, int64_t at) {
    if (array->type == TN_I8)
        ((int8_t *)array->data)[at] = TN__ABSENT_I8;
    else if (array->type == TN_F32)
        ((float *)array->data)[at] = -0.0F;
    else
        ((double *)array->data)[at] = -0.0;
}

#endif
