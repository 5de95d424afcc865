/* All that a method may do with a vector, beyond element-wise work. Call these inside a frame. */
#ifndef TN_SOLVE_SYSTEM_H
#define TN_SOLVE_SYSTEM_H

#include "sparse/real_form.h"
#include <tenon/solve.h>
#include <tenon/tenon.h>

/* Vectors may be f32 where `type` is f64; they are widened for whatever needs that. */
typedef struct tn__system {
    const tn_sparse *matrix; /* or NULL, and then `callbacks` stand for it */
    tn_operator callbacks;
    tn_dtype type; /* that the callbacks take */
    const tn_preconditioner *preconditioner;
    /* A power of two that multiplies A, and M with it, so that inner products stay within the range of their type. */
    double scale;
    const tn_sparse *transposed; /* of `matrix`, in a least-squares problem; else NULL */
    tn_tensor column_scales;     /* by which LSMR multiplies the columns, or TN_NONE */
    tn_tensor null_space;        /* [k, n] with orthonormal rows, or TN_NONE */
    bool found_null_space;       /* the caller did not give it, and so may not expect b to have a part in it */
    bool is_complex;             /* the matrix and all vectors are in real form; callbacks get complex ones */
    bool has_real_scalars;       /* even so, since the preconditioner is linear over the reals alone */
} tn__system;

static inline bool tn__has_complex_scalars(const tn__system *system) {
    return system->is_complex && !system->has_real_scalars;
}

/* A v, M^-1 v, and in a least-squares problem A^T v. */
tn_tensor tn__multiply(const tn__system *system, tn_tensor v);
tn_tensor tn__precondition(const tn__system *system, tn_tensor v);
tn_tensor tn__multiply_transposed(const tn__system *system, tn_tensor v);

/* Sets `null_space` from the columns that a caller gave, for right-hand sides like b. */
tn_status tn__set_null_space(tn__system *system, tn_tensor given, const tn__tensor_info *b);

/* v without its part in the null space. */
tn_tensor tn__remove_null_space(const tn__system *system, tn_tensor v);

/* The sum of the magnitudes in each row, or TN_NONE if that is not known. */
tn_tensor tn__row_sizes(const tn__system *system);

/* Inner products of `n` pairs of vectors, as scalars on the device. Processes that share the vectors exchange them in
 * one message. Of complex vectors they are the real parts, which are all that norms and Hermitian matrices need. */
void tn__dots(const tn__system *system, size_t n, const tn_tensor *pairs, tn_tensor *dots);
tn_tensor tn__dot(const tn__system *system, tn_tensor u, tn_tensor v);

/* The same as the system's scalars, which may be complex: u^H v, and u^T v. */
void tn__inners(const tn__system *system, size_t n, const tn_tensor *pairs, tn_tensor *inners);
tn_tensor tn__inner(const tn__system *system, tn_tensor u, tn_tensor v);
tn_tensor tn__bilinear(const tn__system *system, tn_tensor u, tn_tensor v);

/* The two halves of tn__dots: this rank's part of an inner product, and turning parts into totals. */
static inline tn_tensor tn__local_dot(tn_tensor u, tn_tensor v) { return tn_sum(tn_mul(u, v), TN_ALL); }
void tn__sum_over_ranks(const tn__system *system, size_t n, tn_tensor *shares);

/* The inner products of the first `count` rows of a basis with v, and the sum of rows times their weights. */
tn_tensor tn__project(const tn__system *system, tn_tensor basis, int64_t count, tn_tensor v);
tn_tensor tn__combine(tn_tensor basis, int64_t first, tn_tensor weights);

/* Brings a tensor of `count` floats to the host. */
tn_status tn__fetch(tn_tensor t, size_t count, double *values);

/* The same for scalars of one type, in one read. */
tn_status tn__fetch_scalars(size_t n, const tn_tensor *scalars, double *values);

/* The norms of `n` vectors, at most three, on the host and free of overflow and underflow. */
tn_status tn__norms(const tn__system *system, size_t n, const tn_tensor *vectors, double *norms);
tn_status tn__norm(const tn__system *system, tn_tensor v, double *norm);

/* a x, y + a x, and y - a x. A complex `a` needs vectors in real form. */
tn_tensor tn__scaled(tn_tensor a, tn_tensor x);
static inline tn_tensor tn__add_scaled(tn_tensor y, tn_tensor a, tn_tensor x) { return tn_add(y, tn__scaled(a, x)); }
static inline tn_tensor tn__sub_scaled(tn_tensor y, tn_tensor a, tn_tensor x) { return tn_sub(y, tn__scaled(a, x)); }

/* The BLAS's updates, y = a x + y and y = x + a y. No handle to the old y is left, so they run in place even if a
 * callback evaluates them before the step has ended. */
void tn__axpy(tn_tensor a, tn_tensor x, tn_tensor y);
void tn__xpay(tn_tensor x, tn_tensor a, tn_tensor y);

/* Ends a scope, and returns `status` or else the scope's failure. */
tn_status tn__end_scope(tn_scope scope, tn_status status);

/* `value`, with a history that makes it an error, not a silent zero, to differentiate through it by `input`. */
tn_tensor tn__refuse_gradient(tn_tensor value, tn_tensor input, const char *operation);
tn_tensor tn__refuse_gradients(tn_tensor value, size_t n, const tn_tensor *inputs, const char *operation);

/* Calls back, and checks that what comes back is like `v`. */
tn_tensor tn__call_back(tn_linear_callback callback, void *user, const char *what, tn_tensor v);

#endif
