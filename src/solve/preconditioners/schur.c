/* For a saddle point [K G; B C]: the block diagonal of K and S = B diag(K)^-1 G - C, each with a preconditioner of its
 * own. It is definite if K is and G = B^T, so it suits MINRES. On Stokes's equations the diagonal of S is close to the
 * pressure's mass matrix, and on Darcy's S is a Laplacian. */
#include "base/memory.h"
#include "solve/preconditioners/preconditioner.h"
#include <inttypes.h>

typedef struct splitting {
    int64_t *rows[2], count[2]; /* of each field */
    int64_t *position[2];       /* of each unknown in each field, or -1 */
    int64_t *every;             /* 0, 1, 2 and so on */
    tn__csr first, below, right, complement;
} splitting;

static tn_status find_fields(const tn__setup_input *in, int64_t split, splitting *s) {
    double sign = 0;
    for (int64_t i = 0; sign == 0 && i < in->a->rows; i++)
        sign = tn__csr_is_fixed(in->a, i) ? 0 : (in->diagonal[i] > 0) - (in->diagonal[i] < 0);
    for (int64_t i = 0; i < in->a->rows; i++) {
        int field = split ? i >= split : !(in->diagonal[i] * sign > 0) && !tn__csr_is_fixed(in->a, i);
        if (field == 0 && in->diagonal[i] == 0)
            return tn__raise(TN_ERR_NUMERIC,
                             "schur divides by the first field's diagonal, but row %" PRId64 " has a zero diagonal",
                             tn__row_as_given(in->survey, i));
        s->every[i] = i;
        s->position[field][i] = s->count[field];
        s->rows[field][s->count[field]++] = i;
    }
    if (s->count[0] == 0 || s->count[1] == 0)
        return tn__raise(TN_ERR_NUMERIC,
                         "schur found no two fields: it needs rows with a diagonal of one sign, and others "
                         "with a zero or the other sign, or else a `split`");
    return TN_OK;
}

/* S as one product, [B C] [diag(K)^-1 G; -I]. */
static tn_status form_complement(const tn__setup_input *in, splitting *s) {
    const tn__csr *a = in->a;
    tn__csr *right = &s->right;
    const int64_t *second = s->position[1];
    TN__TRY(tn__csr_extract(a, s->rows[1], s->count[1], s->every, a->columns, &s->below));
    TN__TRY(tn__csr_begin(a->rows, s->count[1], right));
    for (int64_t i = 0; i < a->rows; i++) {
        right->start[i + 1] = second[i] >= 0;
        for (int64_t k = a->start[i]; k < a->start[i + 1] && second[i] < 0; k++)
            right->start[i + 1] += second[a->column[k]] >= 0;
    }
    TN__TRY(tn__csr_reserve(right));
    for (int64_t i = 0, at = 0; i < a->rows; i++) {
        if (second[i] >= 0) {
            right->column[at] = second[i];
            right->value[at++] = -1;
            continue;
        }
        for (int64_t k = a->start[i]; k < a->start[i + 1]; k++)
            if (second[a->column[k]] >= 0) {
                right->column[at] = second[a->column[k]];
                right->value[at++] = a->value[k] / in->diagonal[i];
            }
    }
    return tn__csr_multiply(&s->below, right, &s->complement);
}

static tn_status set_up(tn_preconditioner *m, const tn__setup_input *in, splitting *s) {
    const tn_preconditioner_options *options = &m->options;
    int64_t n = in->a->rows;
    tn_preconditioner_options usual;
    tn_preconditioner_defaults(&usual, sizeof usual);
    TN__TRY(find_fields(in, options->split, s));
    if (s->count[0] % options->block_size != 0)
        return tn__raise(TN_ERR_ARGUMENT, "the block size must divide the first field's %" PRId64 " rows", s->count[0]);
    TN__TRY(tn__csr_extract(in->a, s->rows[0], s->count[0], s->position[0], s->count[0], &s->first));
    TN__TRY(form_complement(in, s));
    TN__TRY(tn__set_part(m, s->rows[0], n, &s->first, options->inner ? options->inner : TN_PRECOND_AMG, options,
                         &m->parts[0]));
    return tn__set_part(m, s->rows[1], n, &s->complement, options->complement ? options->complement : TN_PRECOND_JACOBI,
                        &usual, &m->parts[1]);
}

tn_status tn__set_up_schur(tn_preconditioner *m, const tn__setup_input *in) {
    int64_t n = in->a->rows, *indices = tn__indices(5 * n, -1);
    if (!indices)
        return tn__out_of_memory();
    splitting s = {{indices, indices + n}, .position = {indices + 2 * n, indices + 3 * n}, .every = indices + 4 * n};
    tn_status status = set_up(m, in, &s);
    tn__csr *matrices[] = {&s.first, &s.below, &s.right, &s.complement};
    for (size_t i = 0; i < TN__COUNT(matrices); i++)
        tn__csr_free(matrices[i]);
    tn__free(indices);
    return status;
}
