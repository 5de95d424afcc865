/* Making and freeing matrices. */
#include "sparse/matrix.h"

#include "base/memory.h"
#include "runtime/storage.h"
#include "sparse/device/rows.h"
#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <string.h>
#include <tenon/elementwise.h>

tn_status tn__sparse_clear(tn_sparse **out) {
    if (!out)
        return tn__raise(TN_ERR_ARGUMENT, "the place for the matrix is NULL");
    *out = NULL;
    return TN_OK;
}

tn_status tn__sparse_check_shape(tn_shape shape) {
    if (shape.rank != 2 || shape.size[0] < 0 || shape.size[1] < 0 || shape.size[0] > TN__MAX_COUNT ||
        shape.size[1] > TN__MAX_COUNT)
        return tn__raise(TN_ERR_SHAPE, "a matrix needs a shape of two sizes, none negative or past 2^59");
    return TN_OK;
}

tn_status tn__sparse_check(const tn_sparse *a) {
    if (!a)
        return tn__raise(TN_ERR_ARGUMENT, "the matrix is NULL");
    tn_status status = tn_check(a->values);
    if (status == TN_ERR_HANDLE)
        return tn__raise(status, "the matrix's device is closed");
    return status == TN_OK ? TN_OK : tn__raise(status, "%s", tn_message(a->values));
}

tn_status tn__sparse_check_square(const tn_sparse *a) {
    TN__TRY(tn__sparse_check(a));
    if (a->csr.rows != a->csr.columns)
        return tn__raise(TN_ERR_SHAPE, "the matrix is not square: it has %" PRId64 " rows and %" PRId64 " columns",
                         a->csr.rows, a->csr.columns);
    return TN_OK;
}

tn_status tn__sparse_check_operand(const tn_sparse *a, tn_tensor t, int64_t rows, const char *what,
                                   tn__tensor_info *info) {
    if (!tn__inspect_tensor(t, info))
        return tn__frame_status();
    if (info->device != a->packed.device)
        return tn__raise(TN_ERR_DEVICE, "%s and the matrix are on different devices", what);
    if (info->shape.rank != 1 && info->shape.rank != 2)
        return tn__raise(TN_ERR_SHAPE, "%s must be a vector or a block, but is %s", what, tn__tensor_label(info).text);
    if (info->shape.size[0] != rows)
        return tn__raise(TN_ERR_SHAPE,
                         "%s has the wrong length: it has %" PRId64 " rows, but a matrix of %" PRId64 " x %" PRId64
                         " needs %" PRId64,
                         what, info->shape.size[0], a->csr.rows, a->csr.columns, rows);
    if (info->type != a->type)
        return tn__raise(TN_ERR_TYPE, "%s is %s, but the matrix is %s", what, tn__tensor_label(info).text,
                         tn_dtype_name(a->type));
    return TN_OK;
}

tn_sparse *tn__sparse_retain(const tn_sparse *a) {
    tn_sparse *shared = (tn_sparse *)a;
    shared->references++;
    return shared;
}

/* It recurses through variants of variants, which only gradients of gradients make. */
void tn_sparse_free(tn_sparse *a) { /* NOLINT(misc-no-recursion) */
    if (!a || --a->references > 0)
        return;
    for (int v = 0; v < TN__VARIANT_COUNT; v++)
        tn_sparse_free(a->variants[v]);
    tn__pattern_release(a->pattern);
    tn__free(a->csr.value);
    tn__packed_free(&a->packed);
    tn_free(a->values);
    tn_free((tn_tensor){a->row_sizes});
    tn__free(a);
}

void tn__sparse_release(void *a) { tn_sparse_free(a); }

/* A matrix with its triplets' values, and nothing else yet. */
static tn_status begin(int64_t triplets, tn_tensor values, tn_sparse_format format, tn_sparse **out) {
    tn__tensor_info info;
    if (!tn__inspect_tensor(values, &info))
        return tn__frame_status();
    if (info.shape.rank != 1 || info.count != triplets)
        return tn__raise(TN_ERR_SHAPE, "the values must be a vector of %" PRId64 ", but are %s", triplets,
                         tn__tensor_label(&info).text);
    tn_sparse *a = *out = tn__allocate_zeroed(1, sizeof *a);
    if (!a)
        return tn__out_of_memory();
    a->references = 1;
    a->type = info.type == TN_F64 ? TN_F64 : TN_F32;
    a->wanted_format = format;
    a->triplets = triplets;
    a->values = tn_keep(info.type == a->type ? values : tn_cast(values, a->type));
    return tn__frame_status();
}

static void round_entries(tn__csr *csr, tn_dtype type) {
    for (int64_t k = 0; type == TN_F32 && k < tn__csr_entries(csr); k++)
        csr->value[k] = (float)csr->value[k];
}

static tn_status pack(tn_sparse *a) {
    return tn__pack_matrix(tn_device_of(a->values), a->type, &a->csr, a->wanted_format, &a->packed);
}

/* Frees the matrix if anything has failed. */
static tn_status finish(tn_status status, tn_sparse **out) {
    if (status != TN_OK) {
        tn_sparse_free(*out);
        *out = NULL;
    }
    return status;
}

static tn_status assemble(const tn__triplets *triplets, tn_sparse *a) {
    a->pattern = tn__allocate_zeroed(1, sizeof *a->pattern);
    if (!a->pattern)
        return tn__out_of_memory();
    a->pattern->references = 1;
    a->pattern->place = a->place = tn__allocate((size_t)triplets->count, sizeof *a->place);
    tn_status status = a->place ? tn__csr_assemble(triplets, &a->csr, a->place) : tn__out_of_memory();
    a->pattern->start = a->csr.start;
    a->pattern->column = a->csr.column;
    TN__TRY(status);
    round_entries(&a->csr, a->type);
    return pack(a);
}

tn_status tn__sparse_assemble(const tn__triplets *triplets, tn_tensor values, tn_sparse_format format,
                              tn_sparse **out) {
    tn__triplets given = *triplets;
    double *read = NULL;
    tn_status status = begin(given.count, values, format, out);
    if (status == TN_OK && !given.value) {
        status = tn__read_reals((*out)->values, &read); /* NOLINT(clang-analyzer-core.NullDereference) */
        given.value = read;
    }
    if (status == TN_OK)
        status = assemble(&given, *out);
    tn__free(read);
    return finish(status, out);
}

static bool has_entries(const tn_sparse *a) {
    tn__lock();
    bool has = a->csr.value != NULL;
    tn__unlock();
    return has;
}

tn_status tn__sparse_fetch(const tn_sparse *a) {
    if (has_entries(a))
        return TN_OK;
    tn__csr csr = {a->csr.rows, a->csr.columns, a->csr.start, a->csr.column,
                   tn__allocate((size_t)tn__csr_entries(&a->csr), sizeof(double))};
    double *read = NULL;
    tn_status status = csr.value ? tn__read_reals(a->values, &read) : tn__out_of_memory();
    if (status == TN_OK)
        status = tn__csr_refill(&csr, a->triplets, a->place, read);
    if (status == TN_OK)
        round_entries(&csr, a->type);
    tn__free(read);
    tn__lock();
    if (status == TN_OK && !a->csr.value)
        ((tn_sparse *)a)->csr.value = csr.value;
    else
        tn__free(csr.value);
    tn__unlock();
    return status;
}

/* Where the layout stays and passes can fill it, the values do not leave the device. */
static tn_status refill(const tn_sparse *a, tn_sparse *next) {
    /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference) */
    bool shares_device = tn_device_of(next->values) == a->packed.device;
    const tn__sources *sources = NULL;
    next->pattern = a->pattern;
    next->pattern->references++;
    next->place = a->place;
    next->csr = (tn__csr){a->csr.rows, a->csr.columns, a->csr.start, a->csr.column, NULL};
    if (shares_device && next->wanted_format == a->wanted_format && tn__suits_passes(&a->packed))
        TN__TRY(tn__pattern_sources(a, &sources));
    if (sources)
        return tn__packed_refill(&a->packed, sources, next->values, &next->packed);
    TN__TRY(tn__sparse_fetch(next));
    return pack(next);
}

tn_status tn__sparse_refill(const tn_sparse *a, tn_tensor values, tn_sparse_format format, tn_sparse **out) {
    tn_status status = begin(a->triplets, values, format, out);
    return finish(status == TN_OK ? refill(a, *out) : status, out);
}

tn_status tn__sparse_variant(const tn_sparse *a, tn__variant variant, const tn_sparse **out) {
    _Atomic(tn_sparse *) *slot = &((tn_sparse *)a)->variants[variant];
    if (!*slot) {
        tn_sparse *made = NULL, *expected = NULL;
        TN__TRY(variant == TN__TRANSPOSED ? tn_sparse_transpose(a, &made)
                                          : tn__sparse_refill(a, tn_cast(a->values, TN_F32), a->wanted_format, &made));
        if (!atomic_compare_exchange_strong(slot, &expected, made))
            tn_sparse_free(made);
    }
    *out = *slot;
    return TN_OK;
}

const tn__survey *tn__sparse_survey(const tn_sparse *a) {
    static const tn__survey failed = {.non_finite_row = -1, .asymmetric_row = -1, .indefinite_row = -1};
    if (a->surveyed)
        return &a->survey;
    tn__survey survey;
    if (!tn__suits_passes(&a->packed) && has_entries(a))
        survey = tn__csr_survey(&a->csr, a->type);
    else if (tn__packed_survey(&a->packed, &survey) != TN_OK)
        return &failed;
    tn__lock();
    if (!a->surveyed)
        ((tn_sparse *)a)->survey = survey;
    ((tn_sparse *)a)->surveyed = true;
    tn__unlock();
    return &a->survey;
}

static double largest_of(tn_dtype type) { return type == TN_F32 ? FLT_MAX : DBL_MAX; }

typedef struct summing {
    const tn_sparse *a;
    double *sizes;
} summing;

static void sum_rows(const void *context, tn__chunk chunk) {
    const summing *s = context;
    const tn__csr *csr = &s->a->csr;
    double largest = largest_of(s->a->type);
    for (int64_t i = chunk.first; i < chunk.end; i++) {
        double sum = 0;
        for (int64_t k = csr->start[i]; k < csr->start[i + 1]; k++)
            sum += fabs(csr->value[k]);
        s->sizes[i] = sum < largest ? sum : largest;
    }
}

static tn_tensor measure_rows(const tn_sparse *a) {
    if (tn__suits_passes(&a->packed) || !has_entries(a))
        return tn__stored(
            tn_cast(tn_minimum(tn__packed_measure(&a->packed).size, tn_num(largest_of(a->type))), a->type));
    const tn__csr *csr = &a->csr;
    double *sizes = tn__reals(csr->rows);
    if (!sizes)
        return tn__failed(tn__out_of_memory());
    tn__parallel(tn__threads_for(tn__csr_entries(csr)), csr->rows, sum_rows, &(summing){a, sizes});
    tn_tensor made = tn__real_tensor(a->packed.device, a->type, TN_SHAPE(csr->rows), sizes);
    tn__free(sizes);
    return made;
}

tn_tensor tn__sparse_row_sizes(const tn_sparse *a) {
    if (a->row_sizes)
        return (tn_tensor){a->row_sizes};
    tn_tensor made = tn_keep(measure_rows(a));
    uint64_t expected = 0;
    if (tn__frame_status() != TN_OK ||
        !atomic_compare_exchange_strong(&((tn_sparse *)a)->row_sizes, &expected, made.handle))
        tn_free(made);
    return (tn_tensor){a->row_sizes};
}

tn_status tn__sparse_coordinates(const tn_sparse *a, int64_t **rows, int64_t **columns) {
    int64_t *entry_rows = tn__csr_entry_rows(&a->csr);
    *rows = tn__allocate((size_t)a->triplets, sizeof **rows);
    *columns = tn__allocate((size_t)a->triplets, sizeof **columns);
    tn_status status = entry_rows && *rows && *columns ? TN_OK : tn__out_of_memory();
    for (int64_t k = 0; status == TN_OK && k < a->triplets; k++) {
        (*rows)[k] = entry_rows[a->place[k]];
        (*columns)[k] = a->csr.column[a->place[k]];
    }
    tn__free(entry_rows);
    return status;
}

tn_status tn_sparse_describe(const tn_sparse *a, tn_sparse_info *info, size_t size) {
    tn__enter(__func__);
    tn_status status = info ? tn__sparse_check(a) : tn__raise(TN_ERR_ARGUMENT, "`info` is NULL");
    if (status == TN_OK) {
        tn_sparse_info described = {.device = a->packed.device,
                                    .type = a->type,
                                    .format = a->packed.format,
                                    .rows = a->csr.rows,
                                    .columns = a->csr.columns,
                                    .entries = tn__csr_entries(&a->csr),
                                    .triplets = a->triplets,
                                    .product_bytes = a->packed.bytes,
                                    .index_bits = a->packed.index_bits};
        tn__give_struct(info, size, &described, sizeof described);
    }
    return tn__leave_status(status);
}

tn_tensor tn__index_tensor(tn_device *device, const int64_t *indices, int64_t count) {
    return tn_from(device, TN_I64, TN_SHAPE(count), indices);
}

/* Conversions between the float types happen on the host, since a device may lack f64. */
tn_tensor tn__real_tensor(tn_device *device, tn_dtype type, tn_shape shape, const double *reals) {
    if (type == TN_F64)
        return tn_from(device, type, shape, reals);
    size_t count = (size_t)tn__shape_count(&shape);
    float *singles = tn__allocate(count, sizeof *singles);
    if (!singles)
        return tn__failed(tn__out_of_memory());
    for (size_t k = 0; k < count; k++)
        singles[k] = (float)reals[k];
    tn_tensor t = tn_from(device, type, shape, singles);
    tn__free(singles);
    return t;
}

tn_status tn__read_reals(tn_tensor t, double **reals) {
    tn__tensor_info info;
    *reals = NULL;
    if (!tn__inspect_tensor(t, &info))
        return tn__frame_status();
    size_t count = (size_t)info.count;
    *reals = tn__allocate(count, sizeof **reals);
    if (!*reals)
        return tn__out_of_memory();
    if (info.type == TN_F64)
        return tn_read(t, *reals, count * sizeof **reals);
    TN__TRY(tn_read(tn_cast(t, TN_F32), *reals, count * sizeof(float)));
    /* Widening from the end overwrites only what has been read. */
    for (size_t k = count; k-- > 0;) {
        float single;
        memcpy(&single, (char *)*reals + k * sizeof single, sizeof single);
        (*reals)[k] = single;
    }
    return TN_OK;
}

tn_status tn__read_indices(tn_tensor t, const char *what, int64_t count, int64_t **indices) {
    tn__tensor_info info;
    *indices = NULL;
    if (!tn__inspect_tensor(t, &info))
        return tn__frame_status();
    if (!tn__is_integer(info.type))
        return tn__raise(TN_ERR_TYPE, "%s must be integers, but are %s", what, tn__tensor_label(&info).text);
    if (info.shape.rank != 1 || info.count != count)
        return tn__raise(TN_ERR_SHAPE, "%s must be a vector of %" PRId64 ", but are %s", what, count,
                         tn__tensor_label(&info).text);
    *indices = tn__allocate((size_t)count, sizeof **indices);
    if (!*indices)
        return tn__out_of_memory();
    return tn_read(tn_cast(t, TN_I64), *indices, (size_t)count * sizeof **indices);
}
