/* Rearranging, joining and splitting. Negative axes count from the end. */
#ifndef TENON_SHAPE_H
#define TENON_SHAPE_H

#include <tenon/tensor.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Views. They copy nothing, unless they merge axes whose elements are not evenly spaced in memory. */
TN_API tn_tensor tn_reshape(tn_tensor t, tn_shape shape); /* one size may be -1, for whatever is left */
TN_API tn_tensor tn_ravel(tn_tensor t);                   /* all elements on one axis */
TN_API tn_tensor tn_permute(tn_tensor t, tn_axes order);  /* axis d of the result is t's axis order[d] */
TN_API tn_tensor tn_transpose(tn_tensor t);               /* reverses the order of the axes */
TN_API tn_tensor tn_swapaxes(tn_tensor t, int a, int b);
TN_API tn_tensor tn_moveaxis(tn_tensor t, int from, int to);
TN_API tn_tensor tn_squeeze(tn_tensor t, tn_axes axes);     /* TN_ALL drops every axis of size 1 */
TN_API tn_tensor tn_expand_dims(tn_tensor t, tn_axes axes); /* the new axes' places in the result */
TN_API tn_tensor tn_broadcast_to(tn_tensor t, tn_shape shape);
TN_API tn_tensor tn_flip(tn_tensor t, tn_axes axes);
TN_API tn_tensor tn_tile(tn_tensor t, tn_shape times);            /* the whole, so many times along the last axes */
TN_API tn_tensor tn_repeat(tn_tensor t, int64_t times, int axis); /* each element, so many times in a row */

/* Repeats element i along `axis` times[i] times. It evaluates `times`, on which the shape depends. */
TN_API tn_tensor tn_repeat_each(tn_tensor t, tn_tensor times, int axis);

/* Moves elements `shift` places up along `axis`. Those that fall off the end come back at the start. */
TN_API tn_tensor tn_roll(tn_tensor t, int64_t shift, int axis);

/* Join along an axis that exists, or along a new one. Types are promoted. */
TN_API tn_tensor tn_concat(size_t n, const tn_tensor *tensors, int axis);
TN_API tn_tensor tn_stack(size_t n, const tn_tensor *tensors, int axis);

/* Join along the second axis, or the only one; along the first, with vectors as rows; and along the second, with
 * vectors as columns. */
TN_API tn_tensor tn_hstack(size_t n, const tn_tensor *tensors);
TN_API tn_tensor tn_vstack(size_t n, const tn_tensor *tensors);
TN_API tn_tensor tn_column_stack(size_t n, const tn_tensor *tensors);

typedef enum tn_indexing { TN_INDEXING_XY = 0, TN_INDEXING_IJ = 1 } tn_indexing;

/* Fills `grids` with `n` views of one shape, where grids[i] has the elements of vectors[i] along axis i.
 * TN_INDEXING_XY, which is NumPy's default, swaps the first two axes. */
TN_API tn_status tn_meshgrid(size_t n, const tn_tensor *vectors, tn_indexing indexing, tn_tensor *grids);

/* Fills `parts` with `n` views of equal size, or with the n + 1 views between `n` cuts. */
TN_API tn_status tn_split(tn_tensor t, size_t n, int axis, tn_tensor *parts);
TN_API tn_status tn_split_at(tn_tensor t, size_t n, const int64_t *cuts, int axis, tn_tensor *parts);

/* What lies outside a b c. */
typedef enum tn_pad_mode {
    TN_PAD_CONSTANT = 0,  /* v v | a b c | v v */
    TN_PAD_EDGE = 1,      /* a a | a b c | c c */
    TN_PAD_REFLECT = 2,   /* c b | a b c | b a */
    TN_PAD_SYMMETRIC = 3, /* b a | a b c | c b */
    TN_PAD_WRAP = 4       /* b c | a b c | a b */
} tn_pad_mode;

typedef struct tn_pad_options {
    size_t size;
    tn_pad_mode mode; /* default TN_PAD_CONSTANT */
    tn_tensor value;  /* that constant: a scalar, weak or not; default TN_NONE, for zero */
} tn_pad_options;

/* Fills in the defaults. Pass `sizeof *options` as `size`. */
TN_API void tn_pad_defaults(tn_pad_options *options, size_t size);

/* Adds before[d] and after[d] elements at the ends of each axis d. */
TN_API tn_tensor tn_pad(tn_tensor t, tn_shape before, tn_shape after);
TN_API tn_tensor tn_pad_with(tn_tensor t, tn_shape before, tn_shape after, const tn_pad_options *options);

#ifdef __cplusplus
}
#endif

#endif
