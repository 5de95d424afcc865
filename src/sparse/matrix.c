/* Making and freeing matrices. */
#include "sparse/matrix.h"

#include "base/memory.h"
#include "runtime/storage.h"
#include "sparse/device/format.h"
#include "sparse/device/rows.h"
#include "sparse/real_form.h"
#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <tenon/tenon.h>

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

tn_status tn__sparse_require_real(const tn_sparse *a, const char *who) {
    return a->real_form ? tn__raise(TN_ERR_TYPE, "%s takes no complex matrix", who) : TN_OK;
}

tn__tensor_info tn__sparse_as_given(const tn_sparse *a) {
    int64_t parts = a->is_real_form ? 2 : 1;
    return (tn__tensor_info){.device = a->packed.device,
                             .type = a->is_real_form ? tn__complex_type(a->type) : a->type,
                             .shape = TN_SHAPE(a->csr.rows / parts, a->csr.columns / parts)};
}

tn_status tn__sparse_check_operand(const tn_sparse *a, tn_tensor t, int axis, const char *what, tn__tensor_info *info) {
    const tn__tensor_info matrix = tn__sparse_as_given(a);
    const int64_t *size = matrix.shape.size;
    if (!tn__inspect_tensor(t, info))
        return tn__frame_status();
    if (info->device != matrix.device)
        return tn__raise(TN_ERR_DEVICE, "%s and the matrix are on different devices", what);
    if (info->shape.rank != 1 && info->shape.rank != 2)
        return tn__raise(TN_ERR_SHAPE, "%s must be a vector or a block, but is %s", what, tn__tensor_label(info).text);
    if (info->shape.size[0] != size[axis])
        return tn__raise(TN_ERR_SHAPE,
                         "%s has the wrong length: it has %" PRId64 " rows, but a matrix of %" PRId64 " x %" PRId64
                         " needs %" PRId64,
                         what, info->shape.size[0], size[0], size[1], size[axis]);
    if (info->type != matrix.type)
        return tn__raise(TN_ERR_TYPE, "%s is %s, but the matrix is %s", what, tn__tensor_label(info).text,
                         tn_dtype_name(matrix.type));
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
    tn_sparse_free(a->real_form);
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
    a->type = info.type == TN_F64 || tn__is_complex(info.type) ? info.type : TN_F32;
    a->wanted_format = format;
    a->triplets = triplets;
    a->values = tn_keep(info.type == a->type ? values : tn_cast(values, a->type));
    return tn__frame_status();
}

/* Adding zero turns -0.0 into 0.0, as a sum of duplicates does. */
static void round_entries(const void *context, tn__chunk chunk) {
    const tn_sparse *a = context;
    for (int64_t k = chunk.first; k < chunk.end; k++)
        a->csr.value[k] = (a->type == TN_F32 ? (float)a->csr.value[k] : a->csr.value[k]) + 0.0;
}

static void round_to(tn_dtype type, const tn__csr *csr) {
    int64_t entries = tn__csr_entries(csr);
    tn__parallel(tn__threads_for(entries), entries, round_entries,
                 &(tn_sparse){.type = tn__part_type(type), .csr = *csr});
}

/* `like`, unless NULL, has the same pattern. */
static tn_status pack(tn_sparse *a, const tn_sparse *like) {
    if (tn__is_complex(a->type))
        return tn__make_real_form(a, like);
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

static tn_status begin_pattern(tn_sparse *a) {
    a->pattern = tn__allocate_zeroed(1, sizeof *a->pattern); /* NOLINT(clang-analyzer-core.NullDereference) */
    if (!a->pattern)
        return tn__out_of_memory();
    a->pattern->references = 1;
    a->pattern->entries = a->triplets;
    return TN_OK;
}

static tn_status assemble(const tn__triplets *triplets, tn_sparse *a) {
    TN__TRY(begin_pattern(a));
    tn_status status = tn__csr_assemble(triplets, &a->csr, &a->pattern->place);
    a->pattern->start = a->csr.start;
    a->pattern->column = a->csr.column;
    TN__TRY(status);
    a->pattern->entries = tn__csr_entries(&a->csr);
    round_to(a->type, &a->csr);
    return pack(a, NULL);
}

tn_status tn__sparse_assemble(const tn__triplets *triplets, tn_tensor values, tn_sparse_format format,
                              tn_sparse **out) {
    tn__triplets given = *triplets;
    double *read = NULL;
    tn_status status = begin(given.count, values, format, out);
    if (status == TN_OK && !given.value) {
        status = tn__read_reals(tn_real((*out)->values), &read); /* NOLINT(clang-analyzer-core.NullDereference) */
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

static tn_status sum_triplets(const tn_sparse *a, tn_tensor values, tn__csr *csr) {
    if (!a->pattern->place)
        return tn__read_reals(values, &csr->value);
    double *read = NULL;
    csr->value = tn__allocate((size_t)a->pattern->entries, sizeof *csr->value);
    tn_status status = csr->value ? tn__read_reals(values, &read) : tn__out_of_memory();
    if (status == TN_OK)
        status = tn__csr_refill(csr, a->triplets, a->pattern->place, read);
    tn__free(read);
    return status;
}

tn_status tn__sparse_sum_triplets(const tn_sparse *a, tn_tensor values, tn__csr *csr) {
    *csr = (tn__csr){a->csr.rows, a->csr.columns, a->csr.start, a->csr.column, NULL};
    TN__TRY(sum_triplets(a, values, csr));
    round_to(a->type, csr);
    return TN_OK;
}

tn_status tn__sparse_fetch(const tn_sparse *a) {
    if (has_entries(a))
        return TN_OK;
    tn__csr csr;
    TN__TRY(tn__sparse_fetch_pattern(a));
    tn_status status = tn__sparse_sum_triplets(a, tn_real(a->values), &csr);
    tn__lock();
    if (status == TN_OK && !a->csr.value)
        ((tn_sparse *)a)->csr.value = csr.value;
    else
        tn__free(csr.value);
    tn__unlock();
    return status;
}

static tn_status adopt(tn__csr *pattern, tn_sparse *a) {
    TN__TRY(begin_pattern(a));
    a->csr = (tn__csr){.rows = pattern->rows, .columns = pattern->columns};
    a->pattern->start = pattern->start;
    a->pattern->column = pattern->column;
    *pattern = (tn__csr){0};
    TN__TRY(tn__sparse_fetch(a));
    return pack(a, NULL);
}

tn_status tn__sparse_adopt(tn__csr *pattern, tn_tensor values, tn_sparse **out) {
    tn_status status = begin(tn__csr_entries(pattern), values, TN_SPARSE_AUTO, out);
    return finish(status == TN_OK ? adopt(pattern, *out) : status, out);
}

/* A column that i32 cannot hold stays out of range. */
static tn_tensor narrow_columns(tn_tensor columns) {
    if (tn_dtype_of(columns) == TN_I32)
        return columns;
    return tn_cast(tn_clip(tn_cast(columns, TN_I64), tn_int(-1), tn_int(INT32_MAX)), TN_I32);
}

static tn_status adopt_on_device(tn_shape shape, tn_tensor starts, tn_tensor columns, tn_sparse *a) {
    TN__TRY(begin_pattern(a));
    tn_device *device = tn_device_of(a->values);
    a->csr = (tn__csr){.rows = shape.size[0], .columns = shape.size[1]};
    const tn__blocks given = {device,
                              a->csr.rows,
                              a->csr.columns,
                              a->triplets,
                              .height = 1,
                              .width = 1,
                              tn__stored(tn_copy(tn_cast(tn_to(starts, device), TN_I64))),
                              narrow_columns(tn_to(columns, device)),
                              tn_cast(a->values, TN_F64)};
    TN__TRY(tn__pack_unchecked(&given, a->type, &a->packed));
    return tn__pattern_keep_starts(a->pattern, given.start);
}

tn_status tn__sparse_adopt_on_device(tn_shape shape, tn_tensor starts, tn_tensor columns, tn_tensor values,
                                     tn_sparse **out) {
    int64_t entries = tn_count(values);
    if (shape.size[0] == 0 || tn__is_complex(tn_dtype_of(values)) ||
        !tn__repays_passes(tn_device_of(values), shape.size[0], shape.size[1], entries))
        return TN_OK;
    tn__enter(__func__);
    tn_status status = begin(entries, values, TN_SPARSE_AUTO, out);
    if (status == TN_OK)
        status = adopt_on_device(shape, starts, columns, *out);
    if (status == TN_OK && !(*out)->packed.device)
        status = TN_ERR_UNSUPPORTED;
    return tn__leave_unless_declined(finish(status, out));
}

/* Where the layout stays and passes can fill it, the values do not leave the device. */
static tn_status refill(const tn_sparse *a, tn_sparse *next) {
    /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference) */
    bool shares_device = tn_device_of(next->values) == a->packed.device;
    const tn__sources *sources = NULL;
    next->pattern = a->pattern;
    next->pattern->references++;
    next->csr = (tn__csr){.rows = a->csr.rows, .columns = a->csr.columns};
    next->is_real_form = a->is_real_form;
    if (shares_device && !a->real_form && !tn__is_complex(next->type) && next->wanted_format == a->wanted_format &&
        tn__suits_passes(&a->packed))
        TN__TRY(tn__pattern_sources(a, &sources));
    if (sources)
        return tn__packed_refill(&a->packed, sources, next->values, &next->packed);
    TN__TRY(tn__sparse_fetch_pattern(a));
    TN__TRY(tn__sparse_fetch(next));
    return pack(next, a);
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
        made->is_real_form = a->is_real_form;
        if (!atomic_compare_exchange_strong(slot, &expected, made))
            tn_sparse_free(made);
    }
    *out = *slot;
    return TN_OK;
}

static tn_status take_survey(const tn_sparse *a, tn__survey *out) {
    if (a->is_real_form) {
        TN__TRY(tn__sparse_fetch(a));
        *out = tn__csr_survey_complex(&a->csr, a->type);
    } else if (!tn__suits_passes(&a->packed) && has_entries(a)) {
        *out = tn__csr_survey(&a->csr, a->type);
    } else {
        return tn__packed_survey(&a->packed, out);
    }
    return TN_OK;
}

const tn__survey *tn__sparse_survey(const tn_sparse *a) {
    static const tn__survey failed = {.non_finite_row = -1, .asymmetric_row = -1, .indefinite_row = -1};
    if (a->surveyed)
        return &a->survey;
    tn__survey survey;
    tn_status status = take_survey(a, &survey);
    if (status != TN_OK) {
        tn__failed(status);
        return &failed;
    }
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
    *rows = *columns = NULL;
    TN__TRY(tn__sparse_fetch_pattern(a));
    int64_t *entry_rows = tn__csr_entry_rows(&a->csr);
    *rows = tn__allocate((size_t)a->triplets, sizeof **rows);
    *columns = tn__allocate((size_t)a->triplets, sizeof **columns);
    tn_status status = entry_rows && *rows && *columns ? TN_OK : tn__out_of_memory();
    for (int64_t k = 0; status == TN_OK && k < a->triplets; k++) {
        (*rows)[k] = entry_rows[tn__place_of(a->pattern, k)];
        (*columns)[k] = a->csr.column[tn__place_of(a->pattern, k)];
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
                                    .entries = a->pattern->entries,
                                    .triplets = a->triplets,
                                    .product_bytes = a->packed.bytes,
                                    .index_bits = a->packed.index_bits};
        tn__give_struct(info, size, &described, sizeof described);
    }
    return tn__leave_status(status);
}
