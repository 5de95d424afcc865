/* The table of preconditioners, what they need of a matrix, and their lifetime. */
#include "solve/preconditioners/preconditioner.h"

#include "base/memory.h"
#include "base/os.h"
#include <float.h>
#include <inttypes.h>
#include <math.h>

typedef enum need { ANY_MATRIX, FULL_DIAGONAL, DEFINITE } need;

static const struct kind_row {
    const char *name;
    tn__setup *set_up;
    tn__application *apply;
    need need;
    tn__device_setup *set_up_on_device;
} kinds[] = {
    [TN_PRECOND_AUTO] = {"auto", NULL, NULL, ANY_MATRIX, NULL},
    [TN_PRECOND_NONE] = {"none", NULL, tn__apply_products, ANY_MATRIX, NULL},
    [TN_PRECOND_JACOBI] = {"jacobi", tn__set_up_jacobi, tn__apply_products, FULL_DIAGONAL, tn__set_up_jacobi_on_device},
    [TN_PRECOND_SGS] = {"sgs", tn__set_up_incomplete, tn__apply_triangles, FULL_DIAGONAL, NULL},
    [TN_PRECOND_ILU] = {"ilu", tn__set_up_incomplete, tn__apply_triangles, ANY_MATRIX, NULL},
    [TN_PRECOND_IC] = {"ic", tn__set_up_incomplete, tn__apply_triangles, DEFINITE, NULL},
    [TN_PRECOND_FSAI] = {"fsai", tn__set_up_fsai, tn__apply_products, DEFINITE, NULL},
    [TN_PRECOND_AMG] = {"amg", tn__set_up_amg, tn__multigrid_cycle, FULL_DIAGONAL, tn__set_up_amg_on_device},
    [TN_PRECOND_CALLBACK] = {"callback", NULL, NULL, ANY_MATRIX, NULL},
    [TN_PRECOND_DIRECT] = {"direct", tn__set_up_direct, tn__apply_direct, ANY_MATRIX, NULL},
    [TN_PRECOND_ILUT] = {"ilut", tn__set_up_ilut, tn__apply_triangles, ANY_MATRIX, NULL},
    [TN_PRECOND_SPAI] = {"spai", tn__set_up_spai, tn__apply_products, ANY_MATRIX, NULL},
    [TN_PRECOND_SCHWARZ] = {"schwarz", tn__set_up_schwarz, tn__apply_parts, ANY_MATRIX, NULL},
    [TN_PRECOND_SCHUR] = {"schur", tn__set_up_schur, tn__apply_parts, ANY_MATRIX, NULL},
};

const char *tn_preconditioner_kind_name(tn_preconditioner_kind kind) {
    return (unsigned)kind < TN__COUNT(kinds) ? kinds[kind].name : "?";
}

bool tn__can_set_up(tn_preconditioner_kind kind) { return (unsigned)kind < TN__COUNT(kinds) && kinds[kind].apply; }

bool tn__is_complex_linear(tn_preconditioner_kind kind) {
    return kind == TN_PRECOND_NONE || kind == TN_PRECOND_JACOBI || kind == TN_PRECOND_SGS || kind == TN_PRECOND_ILU ||
           kind == TN_PRECOND_DIRECT;
}

tn_tensor tn__preconditioner_apply(const tn_preconditioner *m, tn_tensor r) {
    return tn_count(r) == 0 ? r : kinds[m->info.kind].apply(m, r);
}

tn_status tn__require_finite(const tn_sparse *a) {
    const tn__survey *survey = tn__sparse_survey(a);
    if (survey->non_finite_row < 0)
        return tn__frame_status();
    return tn__raise(TN_ERR_NUMERIC, "the matrix holds a NaN or an infinity in row %" PRId64,
                     tn__row_as_given(survey, survey->non_finite_row));
}

static tn_status refuse_asymmetry(const char *who, bool conjugates, int64_t row) {
    return tn__raise(TN_ERR_NUMERIC, "%s needs a %s: row %" PRId64 " differs from %scolumn %" PRId64, who,
                     conjugates ? "Hermitian matrix, but this one is not"
                                : "symmetric matrix, but this one is unsymmetric",
                     row, conjugates ? "the conjugate of " : "", row);
}

tn_status tn__require_symmetry(const tn__survey *survey, const char *who) {
    int64_t row = survey->asymmetric_row;
    return row < 0 ? TN_OK : refuse_asymmetry(who, survey->is_complex, tn__row_as_given(survey, row));
}

tn_status tn__require_complex_symmetry(const tn__survey *survey, const char *who) {
    int64_t row = survey->complex_asymmetric_row;
    return row < 0 ? TN_OK : refuse_asymmetry(who, false, tn__row_as_given(survey, row));
}

tn_status tn__require_one_sign(const tn__csr *a, const tn__survey *survey, const char *who) {
    int64_t row = survey->indefinite_row;
    if (row < 0)
        return TN_OK;
    return tn__raise(TN_ERR_NUMERIC,
                     "%s needs a definite matrix, but this one is indefinite: the diagonal is %s in row %" PRId64, who,
                     tn__csr_at(a, row, row) == 0 ? "zero" : "of another sign", tn__row_as_given(survey, row));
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

static double smallest_divisor(tn_dtype type) { return 1 / (type == TN_F32 ? FLT_MAX : DBL_MAX); }

static tn_status check_and_set_up(tn_preconditioner *m, const tn__setup_input *in) {
    const struct kind_row *kind = &kinds[m->info.kind];
    int64_t n = in->a->rows, zero = 0;
    double smallest = smallest_divisor(m->type);
    while (zero < n && !(fabs(in->diagonal[zero]) <= smallest))
        zero++;
    bool inverts_blocks = (m->info.kind == TN_PRECOND_JACOBI && m->options.block_size > 1) ||
                          (m->info.kind == TN_PRECOND_SGS && m->is_complex);
    if (kind->need != ANY_MATRIX && zero < n && !inverts_blocks)
        return tn__raise(TN_ERR_NUMERIC, "%s divides by the diagonal%s, but row %" PRId64 " has a zero diagonal",
                         kind->name, m->is_complex ? "'s real part" : "", tn__row_named(m, zero));
    if (kind->need == DEFINITE) {
        TN__TRY(tn__require_symmetry(in->survey, kind->name));
        TN__TRY(tn__require_one_sign(in->a, in->survey, kind->name));
    }
    return kind->set_up && n > 0 ? kind->set_up(m, in) : TN_OK;
}

static tn_tensor kept(tn_tensor t) { return tn__is_none(t) ? t : tn_keep(tn_detach(t)); }

static tn_status begin(tn_device *device, tn_dtype type, tn_preconditioner_kind kind,
                       const tn_preconditioner_options *options, tn_preconditioner **out) {
    tn_preconditioner *m = *out = tn__allocate_zeroed(1, sizeof **out);
    if (!m)
        return tn__out_of_memory();
    *m =
        (tn_preconditioner){1, {.kind = kind}, .device = device, .type = type, .options = *options, .middle.number = 1};
    m->options.near_null_space = kept(options->near_null_space);
    m->options.coordinates = kept(options->coordinates);
    return TN_OK;
}

/* Sets up `*out`, which has begun, or frees it. */
static tn_status finish(const tn__csr *a, const tn__survey *survey, tn__reuse reuse, tn_preconditioner **out) {
    double start = tn__os_seconds(), *diagonal = tn__reals(a->rows);
    tn_status status = diagonal ? TN_OK : tn__out_of_memory();
    if (status == TN_OK) {
        tn__parallel(tn__threads_for(a->rows), a->rows, read_diagonal, &(reading){a, diagonal});
        status = check_and_set_up(*out, &(tn__setup_input){a, survey, diagonal, reuse});
    }
    tn__free(diagonal);
    if (status == TN_OK)
        status = tn__frame_status();
    (*out)->info.setup_seconds = tn__os_seconds() - start;
    if (status != TN_OK) {
        tn_preconditioner_free(*out);
        *out = NULL;
    }
    return status;
}

static tn_status begin_for(const tn_sparse *a, tn_preconditioner_kind kind, const tn_preconditioner_options *options,
                           tn_preconditioner **out) {
    TN__TRY(begin(a->packed.device, a->type, kind, options, out));
    (*out)->matrix = tn__sparse_retain(a);
    (*out)->is_complex = a->is_real_form;
    return TN_OK;
}

bool tn__may_set_up_on_device(const tn_sparse *a, tn_preconditioner_kind kind) {
    const tn__survey *survey = tn__sparse_survey(a);
    return kinds[kind].set_up_on_device && tn__suits_passes(&a->packed) && survey->indefinite_row < 0 &&
           survey->lightest_row / (1 + survey->dominance) > smallest_divisor(a->type);
}

/* Leaves `*out` NULL, and the frame sound, if the host is to do it. */
static tn_status make_on_device(const tn_sparse *a, tn_preconditioner_kind kind,
                                const tn_preconditioner_options *options, tn__reuse reuse, tn_preconditioner **out) {
    double start = tn__os_seconds();
    TN__TRY(begin_for(a, kind, options, out));
    (*out)->was_made_on_device = true;
    tn__enter(__func__);
    tn_status status = kinds[kind].set_up_on_device(*out, reuse.old);
    if (status == TN_OK)
        status = tn__frame_status();
    (*out)->info.setup_seconds = tn__os_seconds() - start;
    if (status != TN_OK) {
        tn_preconditioner_free(*out);
        *out = NULL;
    }
    return tn__leave_unless_declined(status);
}

tn_status tn__preconditioner_make(const tn_sparse *a, tn_preconditioner_kind kind,
                                  const tn_preconditioner_options *options, tn__reuse reuse, tn_preconditioner **out) {
    *out = NULL;
    if (tn__may_set_up_on_device(a, kind))
        TN__TRY(make_on_device(a, kind, options, reuse, out));
    if (*out)
        return TN_OK;
    TN__TRY(tn__sparse_fetch(a));
    TN__TRY(begin_for(a, kind, options, out));
    return finish(&a->csr, tn__sparse_survey(a), reuse, out);
}

tn_status tn__preconditioner_make_inner(tn_preconditioner *outer, const tn__csr *a, tn_preconditioner_kind kind,
                                        const tn_preconditioner_options *options, tn_preconditioner **out) {
    const tn__survey survey = tn__csr_survey(a, outer->type);
    TN__TRY(begin(outer->device, outer->type, kind, options, out));
    TN__TRY(finish(a, &survey, (tn__reuse){0}, out));
    outer->info.bytes += (*out)->info.bytes;
    outer->reads_operand |= (*out)->reads_operand;
    return TN_OK;
}

tn_status tn__preconditioner_transposed(const tn_preconditioner *m, tn_preconditioner **out) {
    if (tn__sparse_survey(m->matrix)->asymmetric_row < 0) {
        *out = tn__preconditioner_retain(m);
        return TN_OK;
    }
    const tn_sparse *transposed = NULL;
    TN__TRY(tn__sparse_variant(m->matrix, TN__TRANSPOSED, &transposed));
    if (!m->direct)
        return tn__preconditioner_make(transposed, m->info.kind, &m->options, (tn__reuse){0}, out);
    TN__TRY(begin_for(transposed, m->info.kind, &m->options, out));
    (*out)->lender = tn__preconditioner_retain(m);
    (*out)->direct = m->direct;
    (*out)->is_transposed = !m->is_transposed;
    (*out)->reads_operand = true;
    return TN_OK;
}

tn_preconditioner *tn__preconditioner_retain(const tn_preconditioner *m) {
    tn_preconditioner *shared = (tn_preconditioner *)m;
    if (shared)
        shared->references++;
    return shared;
}

/* It recurses as deep as preconditioners nest. */
void tn_preconditioner_free(tn_preconditioner *m) { /* NOLINT(misc-no-recursion) */
    if (!m || --m->references > 0)
        return;
    tn__multigrid_free(m);
    for (size_t i = 0; i < TN__COUNT(m->parts); i++) {
        tn__packed_free(&m->parts[i].restriction);
        tn__packed_free(&m->parts[i].prolongation);
        tn_preconditioner_free(m->parts[i].inner);
    }
    if (!m->lender)
        tn__direct_free(m->direct);
    tn_preconditioner_free(m->lender);
    tn__packed_free(&m->permutation);
    tn__packed_free(&m->first);
    tn__packed_free(&m->second);
    tn_free(m->middle.vector);
    tn_free(m->options.near_null_space);
    tn_free(m->options.coordinates);
    tn_sparse_free(m->matrix);
    tn__free(m);
}
