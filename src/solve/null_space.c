/* The null space of a singular system. */
#include "solve/system.h"
#include <inttypes.h>
#include <math.h>

/* Twice, since one projection leaves a rounding error of the part that it removes. */
static tn_tensor remove_rows(const tn__system *system, tn_tensor basis, int64_t count, tn_tensor v) {
    for (int pass = 0; pass < 2; pass++)
        v = tn_sub(v, tn__combine(basis, 0, tn__project(system, basis, count, v)));
    return v;
}

tn_tensor tn__remove_null_space(const tn__system *system, tn_tensor v) {
    tn_tensor basis = system->null_space;
    return tn__is_none(basis) ? v : remove_rows(system, tn_cast(basis, tn_dtype_of(v)), tn_size(basis, 0), v);
}

/* Makes row j of the basis orthonormal to those before it. */
static tn_status add_row(const tn__system *system, tn_tensor basis, int64_t j) {
    double rounding = system->type == TN_F32 ? 1e-3 : 1e-6, norms[2];
    tn_tensor given = tn_slice(basis, TN_INDEX(tn_at(j))), v = j ? remove_rows(system, basis, j, given) : given;
    TN__TRY(tn__norms(system, 2, (tn_tensor[]){given, v}, norms));
    if (!isfinite(norms[0]) || !(norms[1] > rounding * norms[0]))
        return tn__raise(TN_ERR_NUMERIC,
                         "column %" PRId64 " of the null space is not finite, is zero, or depends on those before it",
                         j);
    v = tn_div(v, tn_num(norms[1]));
    tn_tensor sizes = tn__row_sizes(system);
    if (!tn__is_none(sizes)) {
        TN__TRY(tn__norms(system, 2, (tn_tensor[]){tn__multiply(system, v), tn_mul(v, tn_cast(sizes, system->type))},
                          norms));
        if (norms[0] > rounding * norms[1])
            return tn__raise(TN_ERR_NUMERIC,
                             "column %" PRId64 " of the null space is not in it: A times it is %.3g of the size of A",
                             j, norms[0] / norms[1]);
    }
    return tn_assign_slice(basis, TN_INDEX(tn_at(j)), v);
}

tn_status tn__set_null_space(tn__system *system, tn_tensor given, const tn__tensor_info *b) {
    tn__tensor_info info;
    if (!tn__inspect_tensor(given, &info))
        return tn__frame_status();
    if (info.device != b->device)
        return tn__raise(TN_ERR_DEVICE, "the null space is on another device");
    if (info.shape.rank < 1 || info.shape.rank > 2 || info.shape.size[0] != b->shape.size[0])
        return tn__raise(TN_ERR_SHAPE, "the null space is %s, but the right-hand side is %s",
                         tn__tensor_label(&info).text, tn__tensor_label(b).text);
    int64_t count = info.shape.rank == 2 ? info.shape.size[1] : 1;
    tn_tensor columns = tn_reshape(tn_cast(given, b->type), TN_SHAPE(info.shape.size[0], count));
    if (system->is_complex)
        columns = tn__to_real_form(columns);
    tn_tensor basis = tn_detach(tn_copy(tn_transpose(columns)));
    for (int64_t j = 0; j < count; j++) {
        tn_scope scope = tn_scope_begin();
        TN__TRY(tn__end_scope(scope, add_row(system, basis, j)));
    }
    system->null_space = count ? basis : TN_NONE;
    return TN_OK;
}
