/* Matrices from tensors, and tensors from matrices. */
#include "base/memory.h"
#include "ops/composite.h"
#include "ops/primitive.h"
#include "sparse/matrix.h"
#include <inttypes.h>
#include <tenon/tenon.h>

/* Index arrays that a call frees when it ends. */
typedef struct indices {
    int64_t *rows, *columns;
} indices;

static tn_status leave(tn_status status, indices *held) {
    tn__free(held->rows);
    tn__free(held->columns);
    return tn__leave_status(status);
}

static tn_status from_triplets(tn_shape shape, tn_tensor rows, tn_tensor columns, tn_tensor values, indices *held,
                               tn_sparse **out) {
    tn__tensor_info info;
    TN__TRY(tn__sparse_clear(out));
    TN__TRY(tn__sparse_check_shape(shape));
    if (!tn__inspect_tensor(values, &info))
        return tn__frame_status();
    TN__TRY(tn__read_indices(columns, "the columns", info.count, &held->columns));
    TN__TRY(tn__read_indices(rows, "the rows", info.count, &held->rows));
    const tn__triplets triplets = {shape.size[0], shape.size[1], info.count, held->rows, held->columns, NULL};
    return tn__sparse_assemble(&triplets, values, TN_SPARSE_AUTO, out);
}

tn_status tn_sparse_from_triplets(tn_shape shape, tn_tensor rows, tn_tensor columns, tn_tensor values,
                                  tn_sparse **out) {
    tn__enter(__func__);
    indices held = {0};
    return leave(from_triplets(shape, rows, columns, values, &held, out), &held);
}

/* Gives `pattern`, which has its rows, checked row pointers. */
static tn_status read_starts(tn_tensor starts, int64_t entries, tn__csr *pattern) {
    int64_t rows = pattern->rows;
    TN__TRY(tn__read_indices(starts, "the row pointers", rows + 1, &pattern->start));
    if (pattern->start[0] != 0 || pattern->start[rows] != entries)
        return tn__raise(TN_ERR_ARGUMENT,
                         "the row pointers must run from 0 to the %" PRId64 " entries, but run from %" PRId64
                         " to %" PRId64,
                         entries, pattern->start[0], pattern->start[rows]);
    for (int64_t i = 0; i < rows; i++)
        if (pattern->start[i + 1] < pattern->start[i])
            return tn__raise(TN_ERR_ARGUMENT, "the row pointers fall at row %" PRId64, i);
    return TN_OK;
}

tn_status tn__expand_starts(tn_tensor starts, int64_t rows, int64_t entries, int64_t **entry_rows) {
    tn__csr pattern = {.rows = rows};
    tn_status status = read_starts(starts, entries, &pattern);
    if (status == TN_OK) {
        *entry_rows = tn__csr_entry_rows(&pattern);
        status = *entry_rows ? TN_OK : tn__out_of_memory();
    }
    tn__csr_free(&pattern);
    return status;
}

static tn_status sort_rows(const tn__csr *given, tn_tensor values, tn_sparse **out) {
    int64_t *rows = tn__csr_entry_rows(given);
    const tn__triplets triplets = {given->rows, given->columns, tn__csr_entries(given), rows, given->column, NULL};
    tn_status status = rows ? tn__sparse_assemble(&triplets, values, TN_SPARSE_AUTO, out) : tn__out_of_memory();
    tn__free(rows);
    return status;
}

static tn_status from_csr(tn_shape shape, tn_tensor starts, tn_tensor columns, tn_tensor values, tn__csr *given,
                          tn_sparse **out) {
    tn__tensor_info info;
    TN__TRY(tn__sparse_clear(out));
    TN__TRY(tn__sparse_check_shape(shape));
    if (!tn__inspect_tensor(values, &info))
        return tn__frame_status();
    TN__TRY(tn__check_indices(columns, "the columns", info.count));
    TN__TRY(tn__check_indices(starts, "the row pointers", shape.size[0] + 1));
    TN__TRY(tn__sparse_adopt_on_device(shape, starts, columns, values, out));
    if (*out)
        return TN_OK;
    *given = (tn__csr){.rows = shape.size[0], .columns = shape.size[1]};
    TN__TRY(read_starts(starts, info.count, given));
    TN__TRY(tn__read_indices(columns, "the columns", info.count, &given->column));
    return tn__csr_is_sorted(given) ? tn__sparse_adopt(given, values, out) : sort_rows(given, values, out);
}

tn_status tn_sparse_from_csr(tn_shape shape, tn_tensor starts, tn_tensor columns, tn_tensor values, tn_sparse **out) {
    tn__enter(__func__);
    tn__csr given = {0};
    tn_status status = from_csr(shape, starts, columns, values, &given, out);
    tn__csr_free(&given);
    return tn__leave_status(status);
}

static tn_status from_dense(tn_tensor dense, indices *held, tn_sparse **out) {
    tn__tensor_info info;
    TN__TRY(tn__sparse_clear(out));
    if (!tn__inspect_tensor(dense, &info))
        return tn__frame_status();
    if (info.shape.rank != 2)
        return tn__raise(TN_ERR_SHAPE, "a matrix has two axes, but this is %s", tn__tensor_label(&info).text);
    tn_tensor flat = tn_ravel(dense), positions = tn_ravel(tn_nonzero(flat)), width = tn_int(info.shape.size[1]);
    return from_triplets(info.shape, tn_floor_divide(positions, width), tn_remainder(positions, width),
                         tn__gather(flat, positions, 0), held, out);
}

tn_status tn_sparse_from_dense(tn_tensor dense, tn_sparse **out) {
    tn__enter(__func__);
    indices held = {0};
    return leave(from_dense(dense, &held, out), &held);
}

static tn_status from_pattern(const tn_sparse *a, tn_tensor values, tn_sparse **out) {
    TN__TRY(tn__sparse_clear(out));
    TN__TRY(tn__sparse_check(a));
    return tn__sparse_refill(a, values, a->wanted_format, out);
}

tn_status tn_sparse_from_pattern(const tn_sparse *a, tn_tensor values, tn_sparse **out) {
    tn__enter(__func__);
    return tn__leave_status(from_pattern(a, values, out));
}

static tn_status convert(const tn_sparse *a, tn_sparse_format format, tn_sparse **out) {
    TN__TRY(tn__sparse_clear(out));
    TN__TRY(tn__sparse_check(a));
    return tn__sparse_refill(a, a->values, format, out);
}

tn_status tn_sparse_convert(const tn_sparse *a, tn_sparse_format format, tn_sparse **out) {
    tn__enter(__func__);
    return tn__leave_status(convert(a, format, out));
}

static tn_tensor entry_gradient(size_t which, tn_tensor cotangent, tn_tensor output, size_t n, const tn_tensor *inputs,
                                void *user) {
    (void)which, (void)output, (void)n, (void)inputs;
    const tn_sparse *a = user;
    return tn_take(cotangent, tn__index_tensor(a->packed.device, a->pattern->place, a->triplets), 0);
}

static tn_tensor entries_of(const tn_sparse *a, const tn__csr *part) {
    return tn__real_tensor(tn_device_of(a->values), tn__part_type(a->type), TN_SHAPE(a->pattern->entries), part->value);
}

tn_tensor tn__sparse_entry_values(const tn_sparse *a) {
    if (!a->pattern->place)
        return tn_add(a->values, tn_num(0));
    tn_status status = tn__sparse_fetch(a);
    if (status != TN_OK)
        return tn__failed(status);
    tn_tensor entries = entries_of(a, &a->csr);
    if (tn__is_complex(a->type)) {
        tn__csr imaginary;
        status = tn__sparse_sum_triplets(a, tn_imag(a->values), &imaginary);
        entries = status == TN_OK ? tn_complex(entries, entries_of(a, &imaginary)) : tn__failed(status);
        tn__free(imaginary.value);
    }
    return tn_custom_gradient(entries, 1, &a->values, entry_gradient, tn__sparse_retain(a), tn__sparse_release);
}

tn_status tn_sparse_to_triplets(const tn_sparse *a, tn_tensor *rows, tn_tensor *columns, tn_tensor *values) {
    tn__enter(__func__);
    tn_tensor results[3] = {0};
    int64_t *row = NULL, *column = NULL;
    tn_status status = tn__sparse_check(a);
    if (status == TN_OK)
        status = tn__sparse_coordinates(a, &row, &column);
    if (status == TN_OK) {
        results[0] = tn__index_tensor(a->packed.device, row, a->triplets);
        results[1] = tn__index_tensor(a->packed.device, column, a->triplets);
        results[2] = a->values;
    }
    tn__free(row);
    tn__free(column);
    return tn__leave_into(status, 3, results, (tn_tensor *const[]){rows, columns, values});
}

tn_status tn_sparse_to_csr(const tn_sparse *a, tn_tensor *starts, tn_tensor *columns, tn_tensor *values) {
    tn__enter(__func__);
    tn_tensor results[3] = {0};
    tn_status status = tn__sparse_check(a);
    if (status == TN_OK)
        status = tn__sparse_fetch_pattern(a);
    if (status == TN_OK) {
        results[0] = tn__index_tensor(a->packed.device, a->csr.start, a->csr.rows + 1);
        results[1] = tn__index_tensor(a->packed.device, a->csr.column, tn__csr_entries(&a->csr));
        results[2] = tn__sparse_entry_values(a);
    }
    return tn__leave_into(status, 3, results, (tn_tensor *const[]){starts, columns, values});
}

tn_tensor tn__sparse_sample(const tn_sparse *a, const int64_t *rows, const int64_t *columns, tn_shape shape) {
    tn_status status = tn__shape_check(&shape);
    if (status == TN_OK)
        status = tn__sparse_fetch_pattern(a);
    if (status != TN_OK)
        return tn__failed(status);
    int64_t count = tn__shape_count(&shape), *entries = tn__indices(count, -1);
    if (!entries)
        return tn__failed(tn__out_of_memory());
    for (int64_t k = 0; k < count; k++) {
        if (rows)
            entries[k] = tn__csr_find(&a->csr, rows[k], columns[k]);
        else
            entries[k] = shape.rank == 2 ? tn__csr_find(&a->csr, k / shape.size[1], k % shape.size[1])
                                         : tn__csr_find(&a->csr, k, k);
    }
    tn_tensor picks = tn__index_tensor(a->packed.device, entries, count);
    tn__free(entries);
    return tn__reshaped(tn__gather(tn__sparse_entry_values(a), picks, 0), shape);
}

tn_tensor tn_sparse_to_dense(const tn_sparse *a) {
    tn__enter(__func__);
    tn_status status = tn__sparse_check(a);
    if (status != TN_OK)
        return tn__leave(tn__failed(status));
    return tn__leave(tn__sparse_sample(a, NULL, NULL, TN_SHAPE(a->csr.rows, a->csr.columns)));
}

tn_tensor tn_sparse_diagonal(const tn_sparse *a) {
    tn__enter(__func__);
    tn_status status = tn__sparse_check(a);
    if (status != TN_OK)
        return tn__leave(tn__failed(status));
    int64_t length = a->csr.rows < a->csr.columns ? a->csr.rows : a->csr.columns;
    return tn__leave(tn__sparse_sample(a, NULL, NULL, TN_SHAPE(length)));
}
