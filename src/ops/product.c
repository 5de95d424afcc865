/* Products that come down to one matrix product, and BLAS's scaled sums. */
#include "ops/complex.h"
#include "runtime/preferences.h"
#include <tenon/index.h>
#include <tenon/product.h>
#include <tenon/reduce.h>
#include <tenon/shape.h>

static tn_tensor mismatch(const char *what, const tn__tensor_info *a, const tn__tensor_info *b) {
    return tn__fail(TN_ERR_SHAPE, "%s: %s @ %s", what, tn__tensor_label(a).text, tn__tensor_label(b).text);
}

static tn_tensor reshaped(tn_tensor t, const tn_shape *from, tn_shape to) {
    return tn__shape_equal(from, &to) ? t : tn__reshaped(t, to);
}

/* A matrix or a vector as a batch of `rows` by `columns` matrices. */
static tn_tensor batched(tn_tensor t, const tn_shape *shape, tn_shape batch, int64_t rows, int64_t columns) {
    if (shape->rank == 1)
        t = tn__reshaped(t, TN_SHAPE(rows, columns));
    batch.size[batch.rank++] = rows;
    batch.size[batch.rank++] = columns;
    return tn__shape_equal(shape, &batch) ? t : tn__broadcast(t, batch);
}

static tn_shape batch_shape(const tn_shape *shape) {
    return tn_make_shape(shape->rank > 2 ? (size_t)shape->rank - 2 : 0, shape->size);
}

/* As a sum of products, which fuses with what makes the vectors, and spreads over the whole device. */
static tn_tensor inner_product(tn_tensor a, tn_tensor b, tn_dtype result_type) {
    tn_dtype wide = tn__widened(result_type);
    return tn_cast(tn_sum(tn_mul(tn__as(a, wide), tn__as(b, wide)), TN_ALL), result_type);
}

static bool is_large_complex(tn_tensor t) {
    enum { LARGE = 1024 };
    return tn__holds_complex(t) && tn_shape_of(t).rank >= 2 && tn__min(tn_size(t, -1), tn_size(t, -2)) >= LARGE;
}

/* Four real matmuls, or two if an operand is real. Large ones are joined into two of twice the depth: the copies cost
 * less than an epilogue that adds one product to another. */
static tn_tensor complex_matmul(tn_tensor a, tn_tensor b, tn_dtype type) {
    a = tn__as(a, tn__holds_complex(a) ? type : tn__part_type(type));
    b = tn__as(b, tn__holds_complex(b) ? type : tn__part_type(type));
    if (!is_large_complex(a) || !is_large_complex(b))
        return tn__complex_product(tn__wide_matmul, a, b);
    tn__complex x = tn__unpair(a), y = tn__unpair(b);
    tn_tensor both = tn_concat(TN_TENSORS(x.real, x.imaginary), -1);
    return tn__pair(tn__wide_matmul(both, tn_concat(TN_TENSORS(y.real, tn_negative(y.imaginary)), -2)),
                    tn__wide_matmul(both, tn_concat(TN_TENSORS(y.imaginary, y.real), -2)));
}

typedef enum sums { NARROW, WIDE, IN_I32 } sums;

static tn_tensor matmul(tn_tensor a, tn_tensor b, sums kept) {
    tn__tensor_info left, right;
    if (!tn__inspect(a, &left) || !tn__inspect(b, &right))
        return TN_NONE;
    int a_rank = left.shape.rank, b_rank = right.shape.rank;
    if (a_rank == 0 || b_rank == 0)
        return mismatch("a scalar is not a matrix", &left, &right);
    int64_t m = a_rank > 1 ? left.shape.size[a_rank - 2] : 1, k = left.shape.size[a_rank - 1];
    int64_t n = b_rank > 1 ? right.shape.size[b_rank - 1] : 1;
    if (right.shape.size[b_rank > 1 ? b_rank - 2 : 0] != k)
        return mismatch("inner sizes differ", &left, &right);
    tn_dtype type = tn__promote(left.type, right.type);
    tn_dtype result_type = kept == IN_I32 ? TN_I32 : kept == WIDE ? tn__widened(type) : type;
    if (tn__is_complex(type))
        return complex_matmul(a, b, type);
    a = left.type == type ? a : tn_cast(a, type);
    b = right.type == type ? b : tn_cast(b, type);
    if (a_rank == 2 && b_rank == 2)
        return tn__matmul(a, b, result_type);

    tn_shape batch = batch_shape(&left.shape), b_batch = batch_shape(&right.shape);
    if (!tn__shape_broadcast(&batch, &b_batch, &batch))
        return mismatch("batch sizes differ", &left, &right);
    tn_shape shape = batch;
    if (a_rank > 1)
        shape.size[shape.rank++] = m;
    if (b_rank > 1)
        shape.size[shape.rank++] = n;
    if (shape.rank == 0)
        return inner_product(a, b, result_type);
    if (tn__shape_count(&b_batch) == 1) {
        /* One tall product is faster than a batch, and b's gradient is then one product too, with no sum. */
        m = tn__shape_span(&left.shape, 0, a_rank - 1);
        a = reshaped(a, &left.shape, TN_SHAPE(m, k));
        b = reshaped(b, &right.shape, TN_SHAPE(k, n));
    } else {
        a = batched(a, &left.shape, batch, m, k);
        b = batched(b, &right.shape, batch, k, n);
    }
    return tn__reshaped(tn__matmul(a, b, result_type), shape);
}

tn_tensor tn__wide_matmul(tn_tensor a, tn_tensor b) { return matmul(a, b, WIDE); }
tn_tensor tn__short_matmul(tn_tensor a, tn_tensor b) { return matmul(tn__as(a, TN_I16), tn__as(b, TN_I16), IN_I32); }

tn_tensor tn_matmul(tn_tensor a, tn_tensor b) {
    tn__enter_locked(__func__);
    return tn__leave(matmul(a, b, NARROW));
}

static bool is_byte(const tn__tensor_info *info) { return info->type == TN_I8 || info->type == TN_U8; }

/* f16 holds any byte, and f32 any sum of a few hundred of their products. So the matmul of floats, with all its speed,
 * is exact over a part of the depth. */
static tn_tensor integer_matmul(tn_tensor a, tn_tensor b) {
    tn__tensor_info left, right;
    if (!tn__inspect_tensor(a, &left) || !tn__inspect_tensor(b, &right))
        return TN_NONE;
    if (!is_byte(&left) || !is_byte(&right))
        return tn__fail(TN_ERR_TYPE, "both factors must be i8 or u8: %s @ %s", tn__tensor_label(&left).text,
                        tn__tensor_label(&right).text);
    if (tn_check(matmul(a, b, NARROW)) != TN_OK)
        return TN_NONE;
    tn__preferences preferences;
    if (!tn__passes(tn__device_preferences(left.device, &preferences)))
        return TN_NONE;
    if (preferences.short_units)
        return tn__short_matmul(a, b);
    if (preferences.byte_units && left.type == right.type)
        return matmul(a, b, IN_I32);
    int64_t depth = tn_size(a, -1), part = 1024 >> (left.type == TN_U8) >> (right.type == TN_U8);
    tn_tensor total = TN_NONE;
    for (int64_t first = 0; first < tn__max(depth, 1) && tn__frame_status() == TN_OK; first += part) {
        tn_tensor columns = tn_slice_axis(a, first, first + part, -1);
        tn_tensor rows = tn_slice_axis(b, first, first + part, right.shape.rank > 1 ? -2 : 0);
        total = tn__add_optional(tn_cast(matmul(tn_cast(columns, TN_F16), tn_cast(rows, TN_F16), WIDE), TN_I32), total);
    }
    return total;
}

tn_tensor tn_integer_matmul(tn_tensor a, tn_tensor b) {
    tn__enter_locked(__func__);
    return tn__leave(integer_matmul(a, b));
}

/* One side of tensordot. */
typedef struct factor {
    tn__tensor_info info;
    tn_axes summed; /* counted from the start */
    tn_axes others;
    int64_t summed_count, other_count;
} factor;

static bool inspect_factor(tn_tensor t, tn_axes axes, factor *f) {
    unsigned mask;
    *f = (factor){.summed_count = 1, .other_count = 1};
    if (!tn__inspect_tensor(t, &f->info) || !tn__passes(tn__axes_mask(&axes, f->info.shape.rank, &mask)))
        return false;
    int rank = f->info.shape.rank;
    for (int d = 0; d < rank; d++) {
        if (mask >> d & 1) {
            int i = f->summed.count++;
            f->summed.axis[i] = axes.count < 0 ? d : (axes.axis[i] + rank) % rank;
            f->summed_count *= f->info.shape.size[d];
        } else {
            f->others.axis[f->others.count++] = d;
            f->other_count *= f->info.shape.size[d];
        }
    }
    return true;
}

/* The matrix whose rows count the axes `first`, and whose columns count the axes `second`. */
static tn_tensor as_matrix(tn_tensor t, tn_axes first, const tn_axes *second, int64_t rows, int64_t columns) {
    for (int i = 0; i < second->count; i++)
        first.axis[first.count++] = second->axis[i];
    return tn__reshaped(tn_permute(t, first), TN_SHAPE(rows, columns));
}

static tn_tensor tensordot(tn_tensor a, tn_tensor b, tn_axes a_axes, tn_axes b_axes) {
    factor left, right;
    if (!inspect_factor(a, a_axes, &left) || !inspect_factor(b, b_axes, &right))
        return TN_NONE;
    if (left.summed.count != right.summed.count)
        return mismatch("the lists of axes differ in length", &left.info, &right.info);
    for (int i = 0; i < left.summed.count; i++)
        if (left.info.shape.size[left.summed.axis[i]] != right.info.shape.size[right.summed.axis[i]])
            return mismatch("the sizes to sum over differ", &left.info, &right.info);
    tn_shape shape = {0};
    for (int i = 0; i < left.others.count; i++)
        shape.size[shape.rank++] = left.info.shape.size[left.others.axis[i]];
    for (int i = 0; i < right.others.count; i++)
        if (!tn__append_axis(&shape, right.info.shape.size[right.others.axis[i]]))
            return TN_NONE;
    a = as_matrix(a, left.others, &left.summed, left.other_count, left.summed_count);
    b = as_matrix(b, right.summed, &right.others, right.summed_count, right.other_count);
    if (left.summed.count == 0)
        return tn__reshaped(tn_mul(a, b), shape);
    return shape.rank == 0 ? matmul(tn_ravel(a), tn_ravel(b), false) : tn__reshaped(matmul(a, b, NARROW), shape);
}

tn_tensor tn_tensordot(tn_tensor a, tn_tensor b, tn_axes a_axes, tn_axes b_axes) {
    tn__enter_locked(__func__);
    return tn__leave(tensordot(a, b, a_axes, b_axes));
}

tn_tensor tn_dot(tn_tensor a, tn_tensor b) {
    tn__enter_locked(__func__);
    tn__tensor_info left, right;
    if (!tn__inspect(a, &left) || !tn__inspect(b, &right))
        return tn__leave(TN_NONE);
    if (left.shape.rank == 0 || right.shape.rank == 0)
        return tn__leave(tn_mul(a, b));
    return tn__leave(right.shape.rank <= 2 ? matmul(a, b, NARROW) : tensordot(a, b, TN_AXES(-1), TN_AXES(-2)));
}

tn_tensor tn_outer(tn_tensor a, tn_tensor b) {
    tn__enter_locked(__func__);
    tn_tensor column = tn_reshape(a, TN_SHAPE(-1, 1));
    return tn__leave(tn_mul(column, tn_ravel(b)));
}

/* scale * t in the type that `type` computes in. */
static tn_tensor scaled(tn_tensor t, double scale, tn_dtype type) {
    t = tn_cast(t, tn__widened(type));
    if (scale == 1)
        return t;
    if (tn__is_inexact(type))
        return tn_mul(t, tn_num(scale));
    /* Cast rather than weak, so that a negative factor wraps around for unsigned types. */
    tn__scalar whole = tn__scalar_cast((tn__scalar){.i64 = (int64_t)scale}, TN_I64, type);
    return tn_mul(t, tn__constant(tn_device_of(t), type, TN_SCALAR, whole));
}

/* alpha * x + beta * y, where the operands stand for values of `type`. */
static tn_tensor combine(double alpha, tn_tensor x, double beta, tn_tensor y, tn_dtype type, const tn_shape *shape) {
    if (!tn__is_whole(alpha) || !tn__is_whole(beta))
        type = tn__inexact_type(type);
    else if (type == TN_BOOL)
        type = TN_I64;
    tn_tensor sum;
    if (alpha != 0 && beta != 0)
        sum = tn_add(scaled(x, alpha, type), scaled(y, beta, type));
    else if (alpha != 0 || beta != 0)
        sum = alpha != 0 ? scaled(x, alpha, type) : scaled(y, beta, type);
    else
        return tn__filled(tn_device_of(x), type, *shape, 0);
    return tn__broadcast(tn__as(sum, type), *shape);
}

static bool inspect_pair(tn_tensor x, tn_tensor y, tn__tensor_info *first, tn__tensor_info *second) {
    if (!tn__inspect_tensor(x, first) || !tn__inspect_tensor(y, second))
        return false;
    return first->device == second->device || tn__refuse(TN_ERR_DEVICE, "the operands are on different devices");
}

static tn_tensor axpby(double alpha, tn_tensor x, double beta, tn_tensor y) {
    tn__tensor_info first, second;
    tn_shape shape;
    if (!inspect_pair(x, y, &first, &second))
        return TN_NONE;
    if (!tn__shape_broadcast(&first.shape, &second.shape, &shape))
        return tn__fail(TN_ERR_SHAPE, "%s and %s do not broadcast", tn__tensor_label(&first).text,
                        tn__tensor_label(&second).text);
    return combine(alpha, x, beta, y, tn__promote(first.type, second.type), &shape);
}

tn_tensor tn_axpby(double alpha, tn_tensor x, double beta, tn_tensor y) {
    tn__enter_locked(__func__);
    return tn__leave(axpby(alpha, x, beta, y));
}

static tn_tensor gemm(double alpha, tn_tensor a, tn_tensor b, double beta, tn_tensor c) {
    tn_tensor product = matmul(a, b, true);
    tn__tensor_info info, addend;
    if (!inspect_pair(product, tn__is_none(c) ? product : c, &info, &addend))
        return TN_NONE;
    tn_dtype type = tn__promote(tn_dtype_of(a), tn_dtype_of(b));
    if (tn__is_none(c))
        return combine(alpha, product, 0, c, type, &info.shape);
    if (!tn__broadcasts_to(&addend.shape, &info.shape))
        return tn__fail(TN_ERR_SHAPE, "%s does not broadcast to the product's shape %s", tn__tensor_label(&addend).text,
                        tn__shape_label(&info.shape).text);
    return combine(alpha, product, beta, c, tn__promote(type, addend.type), &info.shape);
}

tn_tensor tn_gemm(double alpha, tn_tensor a, bool transpose_a, tn_tensor b, bool transpose_b, double beta,
                  tn_tensor c) {
    tn__enter_locked(__func__);
    if (transpose_a)
        a = tn_swapaxes(a, -2, -1);
    if (transpose_b)
        b = tn_swapaxes(b, -2, -1);
    return tn__leave(gemm(alpha, a, b, beta, c));
}
