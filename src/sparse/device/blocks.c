/* What the passes over sparse matrices share. */
#include "sparse/device/blocks.h"

#include "base/memory.h"
#include "ops/composite.h"
#include <tenon/tenon.h>

bool tn__repays_passes(tn_device *device, int64_t rows, int64_t columns, int64_t entries) {
    tn__preferences preferences;
    return tn__max(rows, columns) < INT32_MAX / 2 && tn__device_preferences(device, &preferences) == TN_OK &&
           preferences.sparse_pass_entries && entries >= preferences.sparse_pass_entries;
}

bool tn__suits_passes(const tn__packed *a) {
    const tn__sparse_parameters *p = &a->main.parameters;
    return p->kind <= TN__TILES && !a->pieces.parameters.rows &&
           tn__repays_passes(a->device, p->rows, p->columns, p->entries);
}

void tn__blocks_free(tn__blocks *a) {
    tn_free(a->start);
    tn_free(a->column);
    tn_free(a->value);
    *a = (tn__blocks){0};
}

tn__blocks tn__leave_blocks(tn__blocks a) {
    tn_tensor arrays[] = {a.start, a.column, a.value};
    tn__leave_into(TN_OK, 3, arrays, (tn_tensor *[]){&a.start, &a.column, &a.value});
    return a;
}

tn_status tn__leave_unless_declined(tn_status status) {
    if (status != TN_ERR_UNSUPPORTED && status != TN_ERR_MEMORY)
        return tn__leave_status(status);
    tn__frame_clear();
    return tn__leave_status(TN_OK);
}

tn_tensor tn__pass_integers(tn_device *device, int64_t count, int32_t value) {
    enum { RUN = 1024, ITEMS = 8 }; /* for a team, and for one of its work-items */
    tn_tensor integers = tn__pass_vector(device, TN_I32, count);
    TN__SPARSE_PASS("", fill, tn__ceil_div(count, RUN), count / ITEMS, TN__ARRAY(integers), TN__INTEGER(count),
                    TN__INTEGER(RUN), TN__INTEGER(value));
    return integers;
}

int64_t tn__read_integer(tn_tensor vector, int64_t position) {
    double value;
    return tn_item(tn_slice(vector, TN_INDEX(tn_at(position))), &value) == TN_OK ? (int64_t)value : 0;
}

tn_tensor tn__starts_of(tn_tensor lengths, int64_t *total) {
    tn_tensor zero = tn_zeros(tn_device_of(lengths), TN_I32, TN_SHAPE(1));
    tn_tensor starts = tn__stored(tn_cumsum(tn_concat(TN_TENSORS(zero, lengths), 0), 0));
    *total = tn__read_integer(starts, -1);
    return starts;
}

/* The scalar form of `a`, whose arrays `pattern` holds. */
static tn_status expand(const tn__blocks *a, const tn__csr *pattern, tn__csr *out) {
    TN__TRY(tn__csr_begin(a->rows * a->height, a->columns * a->width, out));
    for (int64_t i = 0; i < out->rows; i++)
        out->start[i + 1] = tn__csr_length(pattern, i / a->height) * a->width;
    TN__TRY(tn__csr_reserve(out));
    for (int64_t i = 0; i < out->rows; i++)
        for (int64_t k = 0; k < tn__csr_length(out, i); k++) {
            int64_t block = pattern->start[i / a->height] + k / a->width;
            out->column[out->start[i] + k] = pattern->column[block] * a->width + k % a->width;
            out->value[out->start[i] + k] =
                pattern->value[(block * a->height + i % a->height) * a->width + k % a->width];
        }
    return TN_OK;
}

tn_status tn__blocks_download(const tn__blocks *a, tn__csr *out) {
    tn__csr pattern = {0};
    tn_status status = tn__read_indices(a->start, "the row pointers", a->rows + 1, &pattern.start);
    if (status == TN_OK)
        status = tn__read_indices(a->column, "the columns", a->entries, &pattern.column);
    if (status == TN_OK)
        status = tn__read_reals(a->value, &pattern.value);
    if (status == TN_OK)
        status = expand(a, &pattern, out);
    tn__csr_free(&pattern);
    return status;
}
