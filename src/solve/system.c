#include "solve/system.h"

#include "base/memory.h"
#include "runtime/pair.h"
#include "solve/preconditioners/preconditioner.h"
#include <math.h>
#include <string.h>

tn_status tn__end_scope(tn_scope scope, tn_status status) {
    if (status != TN_OK)
        tn__failed(status);
    return tn_scope_end(scope);
}

static tn_tensor no_gradient(size_t which, tn_tensor cotangent, tn_tensor output, size_t n, const tn_tensor *inputs,
                             void *operation) {
    (void)which, (void)cotangent, (void)output, (void)n, (void)inputs;
    return tn__fail(TN_ERR_UNSUPPORTED, "%s has no gradient", (const char *)operation);
}

tn_tensor tn__refuse_gradients(tn_tensor value, size_t n, const tn_tensor *inputs, const char *operation) {
    return tn_custom_gradient(value, n, inputs, no_gradient, (void *)operation, NULL);
}

tn_tensor tn__refuse_gradient(tn_tensor value, tn_tensor input, const char *operation) {
    return tn__refuse_gradients(value, 1, &input, operation);
}

tn_tensor tn__call_back(tn_linear_callback callback, void *user, const char *what, tn_tensor v) {
    tn__tensor_info given, returned;
    if (!tn__inspect_tensor(v, &given))
        return v;
    /* Without history, whatever the callback holds cannot pile up over the iterations. */
    tn_tensor result = tn_detach(callback(tn_detach(v), user));
    if (!tn__inspect_tensor(result, &returned))
        return result;
    if (returned.device != given.device)
        return tn__fail(TN_ERR_DEVICE, "%s returned a tensor on another device", what);
    if (returned.type != given.type || !tn__shape_equal(&returned.shape, &given.shape))
        return tn__fail(returned.type != given.type ? TN_ERR_TYPE : TN_ERR_SHAPE, "%s returned %s for %s", what,
                        tn__tensor_label(&returned).text, tn__tensor_label(&given).text);
    return result;
}

static tn_tensor call_in_own_type(const tn__system *system, tn_linear_callback callback, void *user, const char *what,
                                  tn_tensor v) {
    tn_tensor wide = tn_cast(v, system->type);
    wide = system->is_complex ? tn__to_real_form(tn__call_back(callback, user, what, tn__from_real_form(wide)))
                              : tn__call_back(callback, user, what, wide);
    return tn_cast(wide, tn_dtype_of(v));
}

static tn_tensor times(double factor, tn_tensor v) { return factor == 1 ? v : tn_mul(tn_num(factor), v); }

tn_tensor tn__multiply(const tn__system *system, tn_tensor v) {
    const tn_operator *a = &system->callbacks;
    return times(system->scale, system->matrix ? tn__packed_apply(&system->matrix->packed, v)
                                               : call_in_own_type(system, a->apply, a->user, "the operator", v));
}

tn_tensor tn__multiply_transposed(const tn__system *system, tn_tensor v) {
    return times(system->scale, tn__packed_apply(&system->transposed->packed, v));
}

tn_tensor tn__row_sizes(const tn__system *system) {
    return system->matrix && !system->transposed ? tn__sparse_row_sizes(system->matrix) : system->callbacks.row_sizes;
}

static tn_tensor apply_preconditioner(const tn__system *system, tn_tensor v) {
    const tn_preconditioner *m = system->preconditioner;
    if (m->callback)
        return call_in_own_type(system, m->callback, m->user, "the preconditioner", v);
    tn_dtype type = tn_dtype_of(v);
    tn_tensor r = type == m->type ? v : tn_cast(v, m->type);
    /* A real one takes the two parts as a block. */
    tn_tensor z = system->is_complex && !m->is_complex
                      ? tn_ravel(tn__preconditioner_apply(m, tn_reshape(r, TN_SHAPE(tn_count(r) / 2, 2))))
                      : tn__preconditioner_apply(m, r);
    return type == m->type ? z : tn_cast(z, type);
}

tn_tensor tn__precondition(const tn__system *system, tn_tensor v) {
    return system->preconditioner ? apply_preconditioner(system, times(1 / system->scale, v)) : v;
}

tn_tensor tn__scaled(tn_tensor a, tn_tensor x) {
    const tn__complex parts = tn__unpair(a);
    tn_tensor product = tn_mul(parts.real, x);
    return tn__is_none(parts.imaginary) ? product : tn_add(product, tn_mul(parts.imaginary, tn__times_i(x)));
}

void tn__axpy(tn_tensor a, tn_tensor x, tn_tensor y) {
    tn__enter(__func__);
    tn__leave_status(tn_assign(y, tn__add_scaled(y, a, x)));
}

void tn__xpay(tn_tensor x, tn_tensor a, tn_tensor y) {
    tn__enter(__func__);
    tn__leave_status(tn_assign(y, tn__add_scaled(x, a, y)));
}

static tn_tensor total(const tn__system *system, tn_tensor shares) {
    const tn_operator *a = &system->callbacks;
    return a->total ? tn__call_back(a->total, a->user, "the total of inner products", shares) : shares;
}

void tn__sum_over_ranks(const tn__system *system, size_t n, tn_tensor *shares) {
    if (!system->callbacks.total)
        return;
    tn_tensor totals = total(system, tn_stack(n, shares, 0));
    for (size_t i = 0; i < n; i++)
        shares[i] = tn_slice(totals, TN_INDEX(tn_at((int64_t)i)));
}

void tn__dots(const tn__system *system, size_t n, const tn_tensor *pairs, tn_tensor *dots) {
    for (size_t i = 0; i < n; i++)
        dots[i] = tn__local_dot(pairs[2 * i], pairs[2 * i + 1]);
    tn__sum_over_ranks(system, n, dots);
}

tn_tensor tn__dot(const tn__system *system, tn_tensor u, tn_tensor v) {
    tn_tensor dot;
    tn__dots(system, 1, (tn_tensor[]){u, v}, &dot);
    return dot;
}

void tn__inners(const tn__system *system, size_t n, const tn_tensor *pairs, tn_tensor *inners) {
    tn__dots(system, n, pairs, inners);
    for (size_t i = 0; i < n && tn__has_complex_scalars(system); i++)
        inners[i] = tn_complex(inners[i], tn__dot(system, tn__times_i(pairs[2 * i]), pairs[2 * i + 1]));
}

tn_tensor tn__inner(const tn__system *system, tn_tensor u, tn_tensor v) {
    tn_tensor inner;
    tn__inners(system, 1, (tn_tensor[]){u, v}, &inner);
    return inner;
}

tn_tensor tn__bilinear(const tn__system *system, tn_tensor u, tn_tensor v) {
    return tn__inner(system, system->is_complex ? tn__conjugate(u) : u, v);
}

tn_tensor tn__project(const tn__system *system, tn_tensor basis, int64_t count, tn_tensor v) {
    tn_tensor rows = tn_slice_axis(basis, 0, count, 0), real = total(system, tn_sum(tn_mul(rows, v), TN_AXES(1)));
    if (!tn__has_complex_scalars(system))
        return real;
    return tn_complex(real, tn_negative(total(system, tn_sum(tn_mul(rows, tn__times_i(v)), TN_AXES(1)))));
}

static tn_tensor weighted_sum(tn_tensor rows, tn_tensor weights) {
    return tn_sum(tn_mul(rows, tn_expand_dims(weights, TN_AXES(1))), TN_AXES(0));
}

tn_tensor tn__combine(tn_tensor basis, int64_t first, tn_tensor weights) {
    const tn__complex parts = tn__unpair(weights);
    tn_tensor rows = tn_slice_axis(basis, first, first + tn_count(weights), 0), sum = weighted_sum(rows, parts.real);
    return tn__is_none(parts.imaginary) ? sum : tn_add(sum, tn__times_i(weighted_sum(rows, parts.imaginary)));
}

tn_status tn__fetch(tn_tensor t, size_t count, double *values) {
    double *read = NULL;
    tn_status status = tn__read_reals(t, &read);
    if (status == TN_OK)
        memcpy(values, read, count * sizeof *values);
    tn__free(read);
    return status;
}

/* A choice at each element fuses into one kernel, where a stack of many parts would take one for each. */
tn_status tn__fetch_scalars(size_t n, const tn_tensor *scalars, double *values) {
    if (n == 1)
        return tn_item(scalars[0], values);
    tn__enter(__func__);
    tn_tensor place = tn_arange(tn_device_of(scalars[0]), TN_I32, 0, (double)n, 1), all = scalars[0];
    for (size_t i = 1; i < n; i++)
        all = tn_where(tn_equal(place, tn_int((int64_t)i)), scalars[i], all);
    return tn__leave_status(tn__fetch(all, n, values));
}

/* |v|, given its square. If that has left the range of the type, it is found again for a scaled v. */
static tn_status root_of(const tn__system *system, tn_tensor v, tn_tensor dot, double *norm) {
    bool single = tn_dtype_of(v) == TN_F32;
    double square, scale = single ? 0x1p90 : 0x1p600;
    TN__TRY(tn_item(dot, &square));
    *norm = sqrt(square);
    if (isinf(square))
        scale = 1 / scale;
    else if (!(square < (single ? 1e-30 : 1e-280)))
        return TN_OK;
    v = tn_mul(v, tn_num(scale));
    TN__TRY(tn_item(tn__dot(system, v, v), &square));
    *norm = sqrt(square) / scale;
    return TN_OK;
}

tn_status tn__norms(const tn__system *system, size_t n, const tn_tensor *vectors, double *norms) {
    tn_tensor dots[3];
    for (size_t i = 0; i < n; i++)
        dots[i] = tn__local_dot(vectors[i], vectors[i]);
    tn__sum_over_ranks(system, n, dots);
    TN__TRY(tn_eval(n, dots));
    for (size_t i = 0; i < n; i++)
        TN__TRY(root_of(system, vectors[i], dots[i], &norms[i]));
    return TN_OK;
}

tn_status tn__norm(const tn__system *system, tn_tensor v, double *norm) { return tn__norms(system, 1, &v, norm); }
