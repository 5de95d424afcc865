/* What all preconditioners share: their checks, their lifetime, and applying them. */
#include "solve/preconditioners/preconditioner.h"

#include "base/memory.h"
#include "base/os.h"
#include "solve/system.h"
#include <float.h>
#include <inttypes.h>
#include <math.h>

typedef enum need { ANY_MATRIX, FULL_DIAGONAL, DEFINITE } need;

static const struct kind_row {
    const char *name;
    tn__setup *set_up;
    need need;
} kinds[] = {
    [TN_PRECOND_AUTO] = {"auto", NULL, ANY_MATRIX},
    [TN_PRECOND_NONE] = {"none", NULL, ANY_MATRIX},
    [TN_PRECOND_JACOBI] = {"jacobi", tn__set_up_jacobi, FULL_DIAGONAL},
    [TN_PRECOND_SGS] = {"sgs", tn__set_up_incomplete, FULL_DIAGONAL},
    [TN_PRECOND_ILU] = {"ilu", tn__set_up_incomplete, ANY_MATRIX},
    [TN_PRECOND_IC] = {"ic", tn__set_up_incomplete, DEFINITE},
    [TN_PRECOND_FSAI] = {"fsai", tn__set_up_fsai, DEFINITE},
    [TN_PRECOND_AMG] = {"amg", tn__set_up_amg, FULL_DIAGONAL},
    [TN_PRECOND_CALLBACK] = {"callback", NULL, ANY_MATRIX},
};

const char *tn_preconditioner_kind_name(tn_preconditioner_kind kind) {
    return (unsigned)kind < TN__COUNT(kinds) ? kinds[kind].name : "?";
}

tn_status tn__require_finite(const tn_sparse *a) {
    int64_t row = tn__sparse_survey(a)->non_finite_row;
    return row < 0 ? TN_OK : tn__raise(TN_ERR_NUMERIC, "the matrix holds a NaN or an infinity in row %" PRId64, row);
}

tn_status tn__require_symmetry(const tn_sparse *a, const char *who) {
    int64_t row = tn__sparse_survey(a)->asymmetric_row;
    if (row < 0)
        return TN_OK;
    return tn__raise(TN_ERR_NUMERIC,
                     "%s needs a symmetric matrix, but this one is unsymmetric: row %" PRId64
                     " differs from column %" PRId64,
                     who, row, row);
}

tn_status tn__require_one_sign(const tn_sparse *a, const char *who) {
    int64_t row = tn__sparse_survey(a)->indefinite_row;
    if (row < 0)
        return TN_OK;
    return tn__raise(TN_ERR_NUMERIC,
                     "%s needs a definite matrix, but this one is indefinite: the diagonal is %s in row %" PRId64, who,
                     tn__csr_at(&a->csr, row, row) == 0 ? "zero" : "of another sign", row);
}

typedef struct reading {
    const tn__csr *a;
    double *diagonal;
} reading;

static void read_diagonal(const void *context, tn__chunk chunk) {
    const reading *r = context;
    for (int64_t i = chunk.first; i < chunk.end; i++)
        r->diagonal[i] = tn__csr_at(r->a, i, i);
}

static tn_status set_up(tn_preconditioner *m, const struct kind_row *kind, const tn_preconditioner_options *options,
                        double *diagonal) {
    const tn_sparse *a = m->matrix;
    int64_t n = a->csr.rows, zero = 0;
    double smallest = 1 / (a->type == TN_F32 ? FLT_MAX : DBL_MAX);
    tn__parallel(tn__threads_for(n), n, read_diagonal, &(reading){&a->csr, diagonal});
    while (zero < n && !(fabs(diagonal[zero]) <= smallest))
        zero++;
    bool inverts_blocks = m->info.kind == TN_PRECOND_JACOBI && options->block_size > 1;
    if (kind->need != ANY_MATRIX && zero < n && !inverts_blocks)
        return tn__raise(TN_ERR_NUMERIC, "%s divides by the diagonal, but row %" PRId64 " has a zero diagonal",
                         kind->name, zero);
    if (kind->need == DEFINITE) {
        TN__TRY(tn__require_symmetry(a, kind->name));
        TN__TRY(tn__require_one_sign(a, kind->name));
    }
    return kind->set_up && n > 0 ? kind->set_up(m, diagonal, options) : TN_OK;
}

static tn_status begin(tn_preconditioner_kind kind, tn_preconditioner **out) {
    *out = tn__allocate_zeroed(1, sizeof **out);
    if (!*out)
        return tn__out_of_memory();
    (*out)->references = 1;
    (*out)->info.kind = kind;
    (*out)->middle.number = 1;
    return TN_OK;
}

tn_status tn__preconditioner_make(const tn_sparse *a, tn_preconditioner_kind kind,
                                  const tn_preconditioner_options *options, tn_preconditioner **out) {
    double start = tn__os_seconds();
    TN__TRY(begin(kind, out));
    tn_preconditioner *m = *out;
    m->matrix = tn__sparse_retain(a);
    m->options = *options;
    if (!tn__is_none(options->near_null_space))
        m->options.near_null_space = tn_keep(tn_detach(options->near_null_space));
    double *diagonal = tn__reals(a->csr.rows);
    tn_status status = diagonal ? set_up(m, &kinds[kind], options, diagonal) : tn__out_of_memory();
    tn__free(diagonal);
    if (status == TN_OK)
        status = tn__frame_status();
    m->info.bytes += m->first.bytes + m->second.bytes;
    m->info.setup_seconds = tn__os_seconds() - start;
    if (status != TN_OK) {
        tn_preconditioner_free(m);
        *out = NULL;
    }
    return status;
}

tn_status tn__preconditioner_transposed(const tn_preconditioner *m, tn_preconditioner **out) {
    if (tn__sparse_survey(m->matrix)->asymmetric_row < 0) {
        tn__preconditioner_retain(m);
        *out = (tn_preconditioner *)m;
        return TN_OK;
    }
    const tn_sparse *transposed = NULL;
    TN__TRY(tn__sparse_variant(m->matrix, TN__TRANSPOSED, &transposed));
    return tn__preconditioner_make(transposed, m->info.kind, &m->options, out);
}

static const tn_preconditioner_options defaults = {
    .size = sizeof defaults, .relaxation = 1, .strength = 0.1, .coarse_rows = 400, .block_size = 1};

void tn_preconditioner_defaults(tn_preconditioner_options *options, size_t size) {
    tn__give_options(options, size, &defaults, sizeof defaults);
}

static tn_status clear(tn_preconditioner **out) {
    if (!out)
        return tn__raise(TN_ERR_ARGUMENT, "the place for the preconditioner is NULL");
    *out = NULL;
    return TN_OK;
}

static tn_status create(const tn_sparse *a, tn_preconditioner_kind kind, tn_preconditioner **out,
                        const tn_preconditioner_options *given) {
    tn_preconditioner_options options = defaults;
    TN__TRY(clear(out));
    TN__TRY(tn__take_options(&options, sizeof options, given));
    TN__TRY(tn__sparse_check_square(a));
    if (kind < TN_PRECOND_NONE || kind >= TN_PRECOND_CALLBACK)
        return tn__raise(TN_ERR_ARGUMENT, "\"%s\" is no preconditioner that can be set up",
                         tn_preconditioner_kind_name(kind));
    if (!(options.relaxation > 0 && options.relaxation < 2))
        return tn__raise(TN_ERR_ARGUMENT, "the relaxation must lie between 0 and 2, but is %g", options.relaxation);
    if (options.fill < 0 || !(options.strength >= 0 && options.strength <= 1))
        return tn__raise(TN_ERR_ARGUMENT, "the fill must not be negative, and the strength must be from 0 to 1");
    if (options.coarse_rows < 1 || options.coarse_rows > 10000)
        return tn__raise(TN_ERR_ARGUMENT, "the coarse rows must number from 1 to 10000");
    if (options.block_size < 1 || a->csr.rows % options.block_size != 0)
        return tn__raise(TN_ERR_ARGUMENT, "the block size, %d, must divide the %" PRId64 " rows",
                         (int)options.block_size, a->csr.rows);
    TN__TRY(tn__require_finite(a));
    return tn__preconditioner_make(a, kind, &options, out);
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

static tn_status from_callback(tn_linear_callback apply, void *user, tn_preconditioner **out) {
    TN__TRY(clear(out));
    if (!apply)
        return tn__raise(TN_ERR_ARGUMENT, "the callback is NULL");
    TN__TRY(begin(TN_PRECOND_CALLBACK, out));
    (*out)->callback = apply;
    (*out)->user = user;
    return TN_OK;
}

tn_status tn_preconditioner_from_callback(tn_linear_callback apply, void *user, tn_preconditioner **out) {
    tn__enter(__func__);
    return tn__leave_status(from_callback(apply, user, out));
}

tn_status tn__diagonal_make(tn_preconditioner *m, const double *elements, int64_t count, tn__diagonal *out) {
    int64_t equal = 1;
    while (equal < count && elements[equal] == elements[0])
        equal++;
    *out = (tn__diagonal){TN_NONE, elements[0]};
    if (equal == count)
        return TN_OK;
    const tn_sparse *a = m->matrix;
    *out = (tn__diagonal){tn_keep(tn__real_tensor(a->packed.device, a->type, TN_SHAPE(count), elements)), 1};
    m->info.bytes += (uint64_t)count * tn_dtype_size(a->type);
    return tn__frame_status();
}

tn_tensor tn__diagonal_apply(const tn__diagonal *d, double factor, tn_tensor v) {
    if (!tn__is_none(d->vector))
        v = tn_mul(d->vector, v);
    return factor * d->number == 1 ? v : tn_mul(tn_num(factor * d->number), v);
}

tn_tensor tn__preconditioner_apply(const tn_preconditioner *m, tn_tensor r) {
    if (m->grids)
        return tn__multigrid_cycle(m, r);
    r = tn__diagonal_apply(&m->middle, 1, m->first.device ? tn__packed_apply(&m->first, r) : r);
    return m->second.device ? tn__packed_apply(&m->second, r) : r;
}

static tn_tensor apply(const tn_preconditioner *m, tn_tensor r) {
    if (!m)
        return tn__fail(TN_ERR_ARGUMENT, "the preconditioner is NULL");
    if (m->callback)
        return tn__call_back(m->callback, m->user, "the preconditioner", r);
    tn__tensor_info vector;
    tn_status status = tn__sparse_check(m->matrix);
    if (status == TN_OK)
        status = tn__sparse_check_operand(m->matrix, r, m->matrix->csr.rows, "r", &vector);
    if (status != TN_OK)
        return tn__failed(status);
    if (vector.shape.rank != 1)
        return tn__fail(TN_ERR_SHAPE, "r must be a vector, but is %s", tn__tensor_label(&vector).text);
    return tn__preconditioner_apply(m, r);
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

void tn__preconditioner_retain(const tn_preconditioner *m) { ((tn_preconditioner *)m)->references++; }

void tn_preconditioner_free(tn_preconditioner *m) {
    if (!m || --m->references > 0)
        return;
    for (int level = 0; m->grids && level < m->info.levels; level++) {
        tn__grid *grid = &m->grids[level];
        tn__packed_free(&grid->matrix);
        tn__packed_free(&grid->restriction);
        tn__packed_free(&grid->prolongation);
        tn__packed_free(&grid->inverse);
        tn_free(grid->smoother.vector);
    }
    tn__free(m->grids);
    tn__packed_free(&m->first);
    tn__packed_free(&m->second);
    tn_free(m->middle.vector);
    tn_free(m->options.near_null_space);
    tn_sparse_free(m->matrix);
    tn__free(m);
}
