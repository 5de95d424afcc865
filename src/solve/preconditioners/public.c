/* The public calls on preconditioners, and the checks on what they are given. */
#include "base/memory.h"
#include "solve/preconditioners/preconditioner.h"
#include "solve/system.h"
#include <inttypes.h>
#include <string.h>

static const tn_preconditioner_options defaults = {.size = sizeof defaults,
                                                   .relaxation = 1,
                                                   .strength = 0.1,
                                                   .coarse_rows = 400,
                                                   .block_size = 1,
                                                   .drop_tolerance = 1e-4,
                                                   .fill_factor = 5,
                                                   .subdomain_rows = 2000,
                                                   .overlap = 1};

void tn_preconditioner_defaults(tn_preconditioner_options *options, size_t size) {
    tn__give_options(options, size, &defaults, sizeof defaults);
}

static bool can_nest(tn_preconditioner_kind kind) {
    return kind == TN_PRECOND_AUTO || (tn__can_set_up(kind) && kind != TN_PRECOND_SCHWARZ && kind != TN_PRECOND_SCHUR);
}

static tn_status count_in_real_form(tn_preconditioner_options *options) {
    if (!tn__is_none(options->near_null_space) || !tn__is_none(options->coordinates))
        return tn__raise(TN_ERR_UNSUPPORTED, "a complex matrix takes no near-null space and no coordinates");
    options->block_size = (int32_t)tn__min(2 * (int64_t)options->block_size, INT32_MAX);
    options->coarse_rows = 2 * tn__min(options->coarse_rows, INT64_MAX / 2);
    options->subdomain_rows = 2 * tn__min(options->subdomain_rows, INT64_MAX / 2);
    options->split *= 2;
    return TN_OK;
}

tn_status tn__take_preconditioner_options(const tn_preconditioner_options *given, tn_preconditioner_kind kind,
                                          const tn_sparse *a, tn_preconditioner_options *out) {
    int64_t rows = tn__sparse_as_given(a).shape.size[0];
    *out = defaults;
    TN__TRY(tn__take_options(out, sizeof *out, given));
    if (!(out->relaxation > 0 && out->relaxation < 2))
        return tn__raise(TN_ERR_ARGUMENT, "the relaxation must lie between 0 and 2, but is %g", out->relaxation);
    if (out->fill < 0 || !(out->strength >= 0 && out->strength <= 1))
        return tn__raise(TN_ERR_ARGUMENT, "the fill must not be negative, and the strength must be from 0 to 1");
    if (out->coarse_rows < 1)
        return tn__raise(TN_ERR_ARGUMENT, "the coarse rows must number at least 1");
    if (out->block_size < 1 || (kind != TN_PRECOND_SCHUR && rows % out->block_size != 0))
        return tn__raise(TN_ERR_ARGUMENT, "the block size, %d, must divide the %" PRId64 " rows", (int)out->block_size,
                         rows);
    if ((unsigned)out->coarsening > TN_COARSENING_CLASSICAL || (unsigned)out->smoother > TN_SMOOTHER_ILU)
        return tn__raise(TN_ERR_ARGUMENT, "the coarsening or the smoother is none that exists");
    if (!(out->drop_tolerance >= 0 && out->fill_factor >= 0))
        return tn__raise(TN_ERR_ARGUMENT, "the drop tolerance and the fill factor must not be negative or NaN");
    if (out->subdomain_rows < 1 || out->overlap < 0)
        return tn__raise(TN_ERR_ARGUMENT, "a subdomain needs at least one row, and the overlap must not be negative");
    if (!can_nest(out->inner) || !can_nest(out->complement))
        return tn__raise(TN_ERR_ARGUMENT,
                         "an inner preconditioner must be one that can be set up, and not schwarz or schur");
    if (out->split < 0 || (out->split > 0 && out->split >= rows))
        return tn__raise(TN_ERR_ARGUMENT, "the split, %" PRId64 ", is not among the %" PRId64 " rows", out->split,
                         rows);
    return a->is_real_form ? count_in_real_form(out) : TN_OK;
}

static tn_status clear(tn_preconditioner **out) {
    if (!out)
        return tn__raise(TN_ERR_ARGUMENT, "the place for the preconditioner is NULL");
    *out = NULL;
    return TN_OK;
}

static tn_status create(const tn_sparse *a, tn_preconditioner_kind kind, tn_preconditioner **out,
                        const tn_preconditioner_options *given) {
    tn_preconditioner_options options;
    TN__TRY(clear(out));
    TN__TRY(tn__sparse_check_square(a));
    if (!tn__can_set_up(kind))
        return tn__raise(TN_ERR_ARGUMENT, "\"%s\" is no preconditioner that can be set up",
                         tn_preconditioner_kind_name(kind));
    a = tn__working_form(a);
    TN__TRY(tn__take_preconditioner_options(given, kind, a, &options));
    TN__TRY(tn__require_finite(a));
    return tn__preconditioner_make(a, kind, &options, (tn__reuse){0}, out);
}

tn_status tn_preconditioner_create(const tn_sparse *a, tn_preconditioner_kind kind, tn_preconditioner **out) {
    tn__enter(__func__);
    return tn__leave_status(create(a, kind, out, NULL));
}

tn_status tn_preconditioner_create_with(const tn_sparse *a, tn_preconditioner_kind kind, tn_preconditioner **out,
                                        const tn_preconditioner_options *options) {
    tn__enter(__func__);
    return tn__leave_status(create(a, kind, out, options));
}

static tn_status check_same_pattern(const tn_sparse *left, const tn_sparse *right) {
    if (left->pattern == right->pattern)
        return TN_OK;
    TN__TRY(tn__sparse_fetch_pattern(left));
    TN__TRY(tn__sparse_fetch_pattern(right));
    const tn__csr *a = &left->csr, *b = &right->csr;
    if (a->rows == b->rows && memcmp(a->start, b->start, (size_t)(a->rows + 1) * sizeof *a->start) == 0 &&
        memcmp(a->column, b->column, (size_t)tn__csr_entries(a) * sizeof *a->column) == 0)
        return TN_OK;
    return tn__raise(TN_ERR_SHAPE, "the matrix has another pattern than the preconditioner's; set up a new one");
}

static tn_status refresh(const tn_preconditioner *m, const tn_sparse *a, tn_preconditioner **out) {
    TN__TRY(clear(out));
    if (!m || m->callback)
        return tn__raise(TN_ERR_ARGUMENT, "the preconditioner is NULL, or a callback");
    TN__TRY(tn__sparse_check(m->matrix));
    TN__TRY(tn__sparse_check_square(a));
    a = tn__working_form(a);
    bool has_its_type = a->type == m->type && a->is_real_form == m->is_complex;
    if (a->packed.device != m->device || !has_its_type)
        return tn__raise(has_its_type ? TN_ERR_DEVICE : TN_ERR_TYPE,
                         "the matrix has another type or device than the preconditioner");
    TN__TRY(check_same_pattern(a, m->matrix));
    TN__TRY(tn__require_finite(a));
    return tn__preconditioner_make(a, m->info.kind, &m->options, (tn__reuse){.old = m}, out);
}

tn_status tn_preconditioner_refresh(const tn_preconditioner *m, const tn_sparse *a, tn_preconditioner **out) {
    tn__enter(__func__);
    return tn__leave_status(refresh(m, a, out));
}

static tn_status from_callback(tn_linear_callback apply, void *user, tn_preconditioner **out) {
    TN__TRY(clear(out));
    if (!apply)
        return tn__raise(TN_ERR_ARGUMENT, "the callback is NULL");
    *out = tn__allocate(1, sizeof **out);
    if (!*out)
        return tn__out_of_memory();
    **out = (tn_preconditioner){1, {.kind = TN_PRECOND_CALLBACK}, apply, user, .reads_operand = true};
    return TN_OK;
}

tn_status tn_preconditioner_from_callback(tn_linear_callback apply, void *user, tn_preconditioner **out) {
    tn__enter(__func__);
    return tn__leave_status(from_callback(apply, user, out));
}

static tn_tensor apply(const tn_preconditioner *m, tn_tensor r) {
    if (!m)
        return tn__fail(TN_ERR_ARGUMENT, "the preconditioner is NULL");
    if (m->callback)
        return tn__call_back(m->callback, m->user, "the preconditioner", r);
    tn__tensor_info info;
    tn_status status = tn__sparse_check(m->matrix);
    if (status == TN_OK)
        status = tn__sparse_check_operand(m->matrix, r, 0, "r", &info);
    if (status != TN_OK)
        return tn__failed(status);
    return m->is_complex ? tn__from_real_form(tn__preconditioner_apply(m, tn__to_real_form(r)))
                         : tn__preconditioner_apply(m, r);
}

tn_tensor tn_preconditioner_apply(const tn_preconditioner *m, tn_tensor r) {
    tn__enter(__func__);
    return tn__leave(tn__refuse_gradient(apply(m, r), r, __func__));
}

tn_status tn_preconditioner_describe(const tn_preconditioner *m, tn_preconditioner_info *info, size_t size) {
    tn__enter(__func__);
    if (!m || !info)
        return tn__leave_status(tn__raise(TN_ERR_ARGUMENT, "the preconditioner, or `info`, is NULL"));
    tn__give_struct(info, size, &m->info, sizeof m->info);
    return tn__leave_status(TN_OK);
}
