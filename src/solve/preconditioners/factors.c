/* What preconditioners are made of: diagonals, sparse factors, triangles, parts, and a complete factorisation. */
#include "base/memory.h"
#include "solve/preconditioners/preconditioner.h"
#include "solve/system.h"
#include <tenon/tenon.h>

tn_status tn__preconditioner_pack(tn_preconditioner *m, const tn__csr *a, tn__packed *out) {
    tn_status status = tn__pack_matrix(m->device, m->type, a, TN_SPARSE_AUTO, out);
    m->info.bytes += out->bytes;
    return status;
}

tn_status tn__diagonal_make(tn_preconditioner *m, const double *elements, int64_t count, tn__diagonal *out) {
    int64_t equal = 1;
    while (equal < count && elements[equal] == elements[0])
        equal++;
    *out = (tn__diagonal){TN_NONE, elements[0]};
    if (equal == count)
        return TN_OK;
    *out = (tn__diagonal){tn_keep(tn__real_tensor(m->device, m->type, TN_SHAPE(count), elements)), 1};
    m->info.bytes += (uint64_t)count * tn_dtype_size(m->type);
    return tn__frame_status();
}

tn_status tn__diagonal_take(tn_preconditioner *m, tn_tensor elements, tn__diagonal *out) {
    double extremes[2];
    tn_tensor vector = tn__stored(tn_cast(elements, m->type));
    TN__TRY(tn__fetch(tn_stack(TN_TENSORS(tn_min(vector, TN_ALL), tn_max(vector, TN_ALL)), 0), 2, extremes));
    *out = (tn__diagonal){TN_NONE, extremes[0]};
    if (extremes[0] == extremes[1])
        return TN_OK;
    *out = (tn__diagonal){tn_keep(vector), 1};
    m->info.bytes += (uint64_t)tn_count(vector) * tn_dtype_size(m->type);
    return tn__frame_status();
}

tn_tensor tn__diagonal_apply(const tn__diagonal *d, double factor, tn_tensor v) {
    if (!tn__is_none(d->vector))
        v = tn_mul(tn_shape_of(v).rank == 2 ? tn_expand_dims(d->vector, TN_AXES(1)) : d->vector, v);
    return factor * d->number == 1 ? v : tn_mul(tn_num(factor * d->number), v);
}

static tn_tensor apply_if_any(const tn__packed *factor, tn_tensor v) {
    return factor->device ? tn__packed_apply(factor, v) : v;
}

tn_tensor tn__apply_products(const tn_preconditioner *m, tn_tensor r) {
    r = apply_if_any(&m->first, apply_if_any(&m->permutation, r));
    return apply_if_any(&m->second, tn__diagonal_apply(&m->middle, 1, r));
}

tn_status tn__set_triangles(tn_preconditioner *m, const tn__csr *lower, const tn__csr *upper, double factor,
                            const int64_t *order) {
    int64_t n = upper->rows;
    double *pivots = tn__reals(2 * n);
    if (!pivots)
        return tn__out_of_memory();
    double *middle = pivots + n;
    for (int64_t i = 0; i < n; i++) {
        pivots[i] = tn__csr_at(upper, i, i);
        middle[order ? order[i] : i] = factor * pivots[i];
    }
    tn_status status = tn__pack_inverse(m->device, m->type, lower, TN__LOWER, pivots, order, &m->first);
    if (status == TN_OK)
        status = tn__pack_inverse(m->device, m->type, upper, TN__UPPER, pivots, order, &m->second);
    if (status == TN_OK)
        status = tn__diagonal_make(m, middle, n, &m->middle);
    m->info.levels = (int32_t)tn__min(m->first.levels, INT32_MAX);
    m->info.bytes += m->first.bytes + m->second.bytes;
    tn__free(pivots);
    return status;
}

/* A substitution takes one vector at a time. */
tn_tensor tn__apply_triangles(const tn_preconditioner *m, tn_tensor r) {
    if (tn_shape_of(r).rank == 1)
        return tn__apply_products(m, r);
    size_t count = (size_t)tn_size(r, 1);
    tn_tensor *columns = tn__allocate(count, sizeof *columns);
    if (!columns)
        return tn__failed(tn__out_of_memory());
    for (size_t j = 0; j < count; j++)
        columns[j] = tn__apply_products(m, tn_slice(r, TN_INDEX(tn_whole(), tn_at((int64_t)j))));
    tn_tensor block = tn_stack(count, columns, 1);
    tn__free(columns);
    return block;
}

tn_status tn__set_part(tn_preconditioner *m, const int64_t *picked, int64_t unknowns, const tn__csr *a,
                       tn_preconditioner_kind kind, const tn_preconditioner_options *options, tn__part *part) {
    tn__csr selection = {0}, transposed = {0};
    tn_status status = tn__preconditioner_make_inner(m, a, kind, options, &part->inner);
    if (status == TN_OK)
        status = tn__csr_selection(picked, a->rows, unknowns, &selection);
    if (status == TN_OK)
        status = tn__csr_transpose(&selection, &transposed);
    if (status == TN_OK)
        status = tn__preconditioner_pack(m, &selection, &part->restriction);
    if (status == TN_OK)
        status = tn__preconditioner_pack(m, &transposed, &part->prolongation);
    tn__csr_free(&selection);
    tn__csr_free(&transposed);
    return status;
}

static tn_tensor apply_part(const tn__part *part, tn_tensor r) {
    return tn__packed_apply(&part->prolongation,
                            tn__preconditioner_apply(part->inner, tn__packed_apply(&part->restriction, r)));
}

tn_tensor tn__apply_parts(const tn_preconditioner *m, tn_tensor r) {
    tn_tensor first = apply_part(&m->parts[0], r);
    return m->parts[1].inner ? tn_add(first, apply_part(&m->parts[1], r)) : first;
}

tn_status tn__set_up_direct(tn_preconditioner *m, const tn__setup_input *in) {
    const tn_preconditioner *old = in->reuse.old;
    if (in->reuse.analysis) {
        m->direct = *in->reuse.analysis;
        *in->reuse.analysis = NULL;
    }
    if (!m->direct)
        TN__TRY(tn__direct_analyse(in->a, in->survey, old ? old->direct : NULL, &m->direct));
    TN__TRY(tn__direct_factor(m->direct));
    m->info.bytes += (uint64_t)tn__direct_describe(m->direct).entries * sizeof(double);
    m->reads_operand = true;
    return TN_OK;
}

tn_tensor tn__apply_direct(const tn_preconditioner *m, tn_tensor r) {
    bool is_block = tn_shape_of(r).rank == 2;
    tn_tensor rows = is_block ? tn_transpose(r) : r;
    double *vectors = NULL;
    tn_status status = tn__read_reals(rows, &vectors);
    if (status == TN_OK)
        status = tn__direct_solve(m->direct, m->is_transposed, is_block ? tn_size(r, 1) : 1, vectors);
    tn_tensor x =
        status == TN_OK ? tn__real_tensor(m->device, m->type, tn_shape_of(rows), vectors) : tn__failed(status);
    tn__free(vectors);
    return is_block ? tn_transpose(x) : x;
}
