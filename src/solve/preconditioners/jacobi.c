/* Jacobi and block Jacobi: the inverse of the diagonal, or of the blocks on it, times the relaxation. */
#include "base/memory.h"
#include "solve/preconditioners/preconditioner.h"
#include "sparse/device/rows.h"
#include <inttypes.h>
#include <tenon/elementwise.h>

typedef struct inverting {
    const tn__csr *a, *out;
    int64_t block;
    double factor;
} inverting;

/* Stops at a block that is singular. */
static int64_t invert_blocks(const void *context, tn__chunk chunk) {
    const inverting *v = context;
    int64_t block = v->block;
    for (int64_t node = chunk.first; node < chunk.end; node++) {
        int64_t first = node * block, *columns = v->out->column + first * block;
        double *values = v->out->value + first * block;
        for (int64_t k = 0; k < block * block; k++)
            values[k] = tn__csr_at(v->a, first + k / block, first + k % block) / v->factor;
        if (!tn__invert_block(values, block, columns))
            return node;
        for (int64_t k = 0; k < block * block; k++)
            columns[k] = first + k % block;
    }
    return chunk.end;
}

static tn_status invert_diagonal_blocks(const tn_preconditioner *m, const tn__csr *a, tn__csr *out) {
    int64_t n = a->rows, block = m->options.block_size;
    TN__TRY(tn__csr_begin(n, n, out));
    for (int64_t i = 0; i < n; i++)
        out->start[i + 1] = block;
    TN__TRY(tn__csr_reserve(out));
    int64_t singular = block * tn__parallel_find(tn__threads_for(n * block), n / block, invert_blocks,
                                                 &(inverting){a, out, block, m->options.relaxation});
    if (singular == n)
        return TN_OK;
    return tn__raise(TN_ERR_NUMERIC, "the block of the diagonal that starts in row %" PRId64 " is singular",
                     tn__row_named(m, singular));
}

static tn_status set_up_blocks(tn_preconditioner *m, const tn__csr *a) {
    tn__csr inverse = {0};
    tn_status status = invert_diagonal_blocks(m, a, &inverse);
    if (status == TN_OK)
        status = tn__preconditioner_pack(m, &inverse, &m->first);
    tn__csr_free(&inverse);
    return status;
}

tn_status tn__set_up_jacobi(tn_preconditioner *m, const tn__setup_input *in) {
    if (m->options.block_size > 1)
        return set_up_blocks(m, in->a);
    int64_t n = in->a->rows;
    double *inverse = tn__reals(n);
    if (!inverse)
        return tn__out_of_memory();
    for (int64_t i = 0; i < n; i++)
        inverse[i] = m->options.relaxation / in->diagonal[i];
    tn_status status = tn__diagonal_make(m, inverse, n, &m->middle);
    tn__free(inverse);
    return status;
}

tn_status tn__set_up_jacobi_on_device(tn_preconditioner *m, const tn_preconditioner *old) {
    (void)old;
    if (m->options.block_size > 1)
        return TN_ERR_UNSUPPORTED;
    tn_tensor diagonal = tn__packed_measure(&m->matrix->packed).diagonal;
    return tn__diagonal_take(m, tn_div(tn_num(m->options.relaxation), diagonal), &m->middle);
}
