/* Parts of a matrix. */
#include "base/memory.h"
#include "sparse/matrix.h"
#include <inttypes.h>
#include <tenon/tenon.h>

tn_status tn__csr_extract(const tn__csr *a, const int64_t *rows, int64_t count, const int64_t *position,
                          int64_t columns, tn__csr *out) {
    TN__TRY(tn__csr_begin(count, columns, out));
    for (int64_t i = 0; i < count; i++)
        for (int64_t k = a->start[rows[i]]; k < a->start[rows[i] + 1]; k++)
            out->start[i + 1] += position[a->column[k]] >= 0;
    TN__TRY(tn__csr_reserve(out));
    for (int64_t i = 0, at = 0; i < count; i++)
        for (int64_t k = a->start[rows[i]]; k < a->start[rows[i] + 1]; k++)
            if (position[a->column[k]] >= 0) {
                out->column[at] = position[a->column[k]];
                out->value[at++] = a->value[k];
            }
    return TN_OK;
}

tn_status tn__csr_selection(const int64_t *picked, int64_t count, int64_t columns, tn__csr *out) {
    TN__TRY(tn__csr_begin(count, columns, out));
    for (int64_t i = 0; i < count; i++)
        out->start[i + 1] = 1;
    TN__TRY(tn__csr_reserve(out));
    for (int64_t i = 0; i < count; i++) {
        out->column[i] = picked[i];
        out->value[i] = 1;
    }
    return TN_OK;
}

/* One axis of a submatrix. */
typedef struct axis {
    int64_t length;    /* of the submatrix */
    int64_t *position; /* in it, of each of the matrix's indices; or -1 */
    int64_t *indices;  /* of the matrix's triplets */
} axis;

static tn_status find_positions(tn_tensor picked, const char *what, int64_t length, axis *out) {
    out->length = tn__is_none(picked) ? length : tn_count(picked);
    out->position = tn__indices(length, -1);
    if (!out->position)
        return tn__out_of_memory();
    int64_t *list = NULL;
    tn_status status = tn__is_none(picked) ? TN_OK : tn__read_indices(picked, what, out->length, &list);
    for (int64_t i = 0; status == TN_OK && i < out->length; i++) {
        int64_t index = list ? list[i] : i;
        if (index < 0 || index >= length || out->position[index] >= 0)
            status = tn__raise(TN_ERR_INDEX, "among %s, %" PRId64 " is out of range or comes twice", what, index);
        else
            out->position[index] = i;
    }
    tn__free(list);
    return status;
}

static tn_status take(const tn_sparse *a, axis *rows, axis *columns, tn_sparse **out) {
    TN__TRY(tn__sparse_coordinates(a, &rows->indices, &columns->indices));
    int64_t count = 0, *kept = tn__indices(a->triplets, 0);
    if (!kept)
        return tn__out_of_memory();
    for (int64_t k = 0; k < a->triplets; k++) {
        int64_t row = rows->position[rows->indices[k]], column = columns->position[columns->indices[k]];
        if (row < 0 || column < 0)
            continue;
        rows->indices[count] = row;
        columns->indices[count] = column;
        kept[count++] = k;
    }
    tn_tensor values = tn_take(a->values, tn__index_tensor(a->packed.device, kept, count), 0);
    tn__free(kept);
    const tn__triplets part = {rows->length, columns->length, count, rows->indices, columns->indices, NULL};
    return tn__sparse_assemble(&part, values, TN_SPARSE_AUTO, out);
}

static tn_status submatrix(const tn_sparse *a, tn_tensor rows, tn_tensor columns, axis axes[2], tn_sparse **out) {
    TN__TRY(tn__sparse_clear(out));
    TN__TRY(tn__sparse_check(a));
    TN__TRY(find_positions(rows, "the rows", a->csr.rows, &axes[0]));
    TN__TRY(find_positions(columns, "the columns", a->csr.columns, &axes[1]));
    return take(a, &axes[0], &axes[1], out);
}

tn_status tn_sparse_submatrix(const tn_sparse *a, tn_tensor rows, tn_tensor columns, tn_sparse **out) {
    tn__enter(__func__);
    axis axes[2] = {0};
    tn_status status = submatrix(a, rows, columns, axes, out);
    for (int i = 0; i < 2; i++) {
        tn__free(axes[i].position);
        tn__free(axes[i].indices);
    }
    return tn__leave_status(status);
}
