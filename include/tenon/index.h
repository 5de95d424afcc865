/* Reading and writing parts of a tensor. Negative indices count from the end. An index that is out of range is an
 * error: at the call if it is a number, and when the result is read if it is in a tensor. */
#ifndef TENON_INDEX_H
#define TENON_INDEX_H

#include <tenon/tensor.h>

#ifdef __cplusplus
extern "C" {
#endif

/* One entry between NumPy's brackets. Make them with the functions below:
 *
 *     x[1:3, 0]           tn_slice(x, TN_INDEX(tn_range(1, 3), tn_at(0)))
 *     x[..., ::-1]        tn_slice(x, TN_INDEX(tn_ellipsis(), tn_range_by(TN_END, TN_END, -1)))
 *     x[:, None, picks]   tn_slice(x, TN_INDEX(tn_whole(), tn_new_axis(), tn_pick(picks)))
 *     x[2:] = v           tn_assign_slice(x, TN_INDEX(tn_range(2, TN_END)), v)
 */
typedef enum tn_subscript_kind {
    TN_SUBSCRIPT_RANGE = 0,
    TN_SUBSCRIPT_AT = 1,
    TN_SUBSCRIPT_ELLIPSIS = 2,
    TN_SUBSCRIPT_NEW_AXIS = 3,
    TN_SUBSCRIPT_PICK = 4
} tn_subscript_kind;

typedef struct tn_subscript {
    tn_subscript_kind kind;
    int64_t start, stop, step;
    tn_tensor picks;
} tn_subscript;

/* A bound that is left out, so that the range runs to that end of the axis. */
#define TN_END INT64_MIN

/* The subscripts, each beside its spelling in Python. The operation that takes them checks them. */
TN_API tn_subscript tn_at(int64_t index);                                   /* index */
TN_API tn_subscript tn_range(int64_t start, int64_t stop);                  /* start:stop */
TN_API tn_subscript tn_range_by(int64_t start, int64_t stop, int64_t step); /* start:stop:step */
TN_API tn_subscript tn_whole(void);                                         /* : */
TN_API tn_subscript tn_ellipsis(void);                                      /* ... */
TN_API tn_subscript tn_new_axis(void);                                      /* None */
TN_API tn_subscript tn_pick(tn_tensor picks); /* integer indices, or a bool mask, which is evaluated */

/* The two arguments `n, subscripts` from a list. */
#define TN_INDEX(...) TN_LIST_(tn_subscript, __VA_ARGS__)

/* t[subscripts], as in NumPy: ranges are cut to fit. Without tn_pick it is a view. */
TN_API tn_tensor tn_slice(tn_tensor t, size_t n, const tn_subscript *subscripts);

/* The view of start:stop along one axis. */
TN_API tn_tensor tn_slice_axis(tn_tensor t, int64_t start, int64_t stop, int axis);

/* A new tensor: `t` with t[subscripts] replaced by `value`, which broadcasts to that part and is converted to t's type.
 * Unlike in NumPy, a range that reaches outside `t` is an error, and so are floats for a tensor of integers. */
TN_API tn_tensor tn_update_slice(tn_tensor t, size_t n, const tn_subscript *subscripts, tn_tensor value);

/* tn_assign of that to `t`. It costs only the part, unless something else still needs the old value. */
TN_API tn_status tn_assign_slice(tn_tensor t, size_t n, const tn_subscript *subscripts, tn_tensor value);

/* The view in which element [i, j] is number offset + i * strides[0] + j * strides[1] of `t`, in row-major order. There
 * is a stride for each axis of `shape`. It may be negative or 0, and elements may repeat, but all must lie in `t`. */
TN_API tn_tensor tn_as_strided(tn_tensor t, tn_shape shape, const int64_t *strides, int64_t offset);

/* tn_update_slice of those elements. Each stride must step past all the shorter ones, so that none repeats. */
TN_API tn_tensor tn_update_strided(tn_tensor t, tn_shape shape, const int64_t *strides, int64_t offset,
                                   tn_tensor value);

/* t[..., indices, ...]: the axes of `indices` replace `axis`. */
TN_API tn_tensor tn_take(tn_tensor t, tn_tensor indices, int axis);

/* result[i, j] = t[i, indices[i, j]] for axis 1. `indices` has t's rank, and the other axes broadcast. */
TN_API tn_tensor tn_take_along_axis(tn_tensor t, tn_tensor indices, int axis);

/* A new tensor: `t` with t[i, indices[i, j]] = values[i, j] for axis 1. `indices` has t's rank, or is a vector that
 * serves every i. `values` broadcasts, and is converted as in tn_update_slice. The last duplicate wins, or they all
 * add to what was there, in a fixed order. */
TN_API tn_tensor tn_scatter(tn_tensor t, tn_tensor indices, tn_tensor values, int axis);
TN_API tn_tensor tn_scatter_add(tn_tensor t, tn_tensor indices, tn_tensor values, int axis);

typedef enum tn_scatter_reduction {
    TN_SCATTER_SUM = 0,
    TN_SCATTER_MEAN = 1, /* integers give f32 */
    TN_SCATTER_MAX = 2,  /* NaN if there is one; ties share the gradient */
    TN_SCATTER_MIN = 3
} tn_scatter_reduction;

/* PyTorch's scatter_reduce: the same, but a position that values go to gets their reduction, which with `include_self`
 * also takes in what was there. The other positions keep their elements. */
TN_API tn_tensor tn_scatter_reduce(tn_tensor t, tn_tensor indices, tn_tensor values, int axis,
                                   tn_scatter_reduction reduction, bool include_self);

/* result[i] = t[order[i]] along `axis`, and its inverse, result[order[i]] = t[i]. An `order` that does not hold every
 * position once is an index error. */
TN_API tn_tensor tn_apply_permutation(tn_tensor t, tn_tensor order, int axis);
TN_API tn_tensor tn_undo_permutation(tn_tensor t, tn_tensor order, int axis);

/* The coordinates of the nonzero elements, in row-major order, as i64[rank, count]. It evaluates `t`. */
TN_API tn_tensor tn_nonzero(tn_tensor t);

/* Likewise as i64[count, rank], and as their row-major positions. */
TN_API tn_tensor tn_argwhere(tn_tensor t);
TN_API tn_tensor tn_flatnonzero(tn_tensor t);

/* t[mask], where the bool `mask` has the shape of t's first axes. It evaluates `mask`. */
TN_API tn_tensor tn_mask(tn_tensor t, tn_tensor mask);

#ifdef __cplusplus
}
#endif

#endif
