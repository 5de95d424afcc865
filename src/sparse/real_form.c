#include "sparse/real_form.h"

#include "base/memory.h"
#include <tenon/tenon.h>

/* The triplets of the real form are the four elements of each entry's block, row by row. */
static tn_status assemble_blocks(const tn_sparse *a, tn_tensor values, tn_sparse **out) {
    const tn__csr *csr = &a->csr;
    int64_t count = 4 * tn__csr_entries(csr), *rows = tn__allocate(2 * (size_t)count, sizeof *rows);
    if (!rows)
        return tn__out_of_memory();
    int64_t *columns = rows + count;
    for (int64_t i = 0; i < csr->rows; i++)
        for (int64_t k = 4 * csr->start[i]; k < 4 * csr->start[i + 1]; k++) {
            rows[k] = 2 * i + k / 2 % 2;
            columns[k] = 2 * csr->column[k / 4] + k % 2;
        }
    const tn__triplets triplets = {2 * csr->rows, 2 * csr->columns, count, rows, columns, NULL};
    tn_status status = tn__sparse_assemble(&triplets, values, a->wanted_format, out);
    tn__free(rows);
    return status;
}

tn_status tn__make_real_form(tn_sparse *a, const tn_sparse *like) {
    tn_tensor entries = tn__sparse_entry_values(a), real = tn_real(entries), imaginary = tn_imag(entries);
    tn_tensor values = tn_ravel(tn_stack(TN_TENSORS(real, tn_negative(imaginary), imaginary, real), 1));
    TN__TRY(like && like->real_form ? tn__sparse_refill(like->real_form, values, a->wanted_format, &a->real_form)
                                    : assemble_blocks(a, values, &a->real_form));
    a->real_form->is_real_form = true;
    a->packed = tn__packed_share(&a->real_form->packed);
    return TN_OK;
}

tn_tensor tn__to_real_form(tn_tensor z) {
    tn__tensor_info info;
    if (tn__is_none(z) || !tn__inspect_tensor(z, &info))
        return z;
    info.shape.size[0] *= 2;
    return tn_reshape(tn_stack(TN_TENSORS(tn_real(z), tn_imag(z)), 1), info.shape);
}

tn_tensor tn__from_real_form(tn_tensor v) {
    tn__tensor_info info;
    if (!tn__inspect_tensor(v, &info))
        return v;
    tn_shape shape = info.shape;
    shape.size[0] /= 2;
    tn_tensor pairs = tn_reshape(v, TN_SHAPE(shape.size[0], 2, shape.rank == 2 ? shape.size[1] : 1));
    return tn_complex(tn_reshape(tn_slice_axis(pairs, 0, 1, 1), shape),
                      tn_reshape(tn_slice_axis(pairs, 1, 2, 1), shape));
}

static tn_tensor pairs_of(tn_tensor v) { return tn_reshape(v, TN_SHAPE(tn_count(v) / 2, 2)); }

/* 1 and -1, as a formula. */
static tn_tensor signs_for(tn_tensor v) { return tn_arange(tn_device_of(v), tn_dtype_of(v), 1, -2, -2); }

tn_tensor tn__conjugate(tn_tensor v) { return tn_ravel(tn_mul(pairs_of(v), signs_for(v))); }

tn_tensor tn__times_i(tn_tensor v) { return tn_ravel(tn_flip(tn_mul(pairs_of(v), signs_for(v)), TN_AXES(1))); }
