/* Scheduling a triangular solve: rows that need none of each other form a level, and are solved at once. */
#include "base/memory.h"
#include "sparse/packed.h"

typedef struct schedule {
    const tn__csr *a;
    tn__triangle triangle;
    int64_t *level;  /* of each row */
    int64_t *stored; /* the rows, level by level */
    int64_t levels, entries;
} schedule;

static bool inside(const schedule *s, int64_t row, int64_t k) {
    return s->triangle == TN__LOWER ? s->a->column[k] < row : s->a->column[k] > row;
}

static void find_levels(schedule *s) {
    const tn__csr *a = s->a;
    s->entries = a->rows;
    for (int64_t step = 0; step < a->rows; step++) {
        int64_t i = s->triangle == TN__LOWER ? step : a->rows - 1 - step;
        for (int64_t k = a->start[i]; k < a->start[i + 1]; k++)
            if (inside(s, i, k)) {
                s->entries++;
                if (s->level[i] <= s->level[a->column[k]])
                    s->level[i] = s->level[a->column[k]] + 1;
            }
        if (s->levels <= s->level[i])
            s->levels = s->level[i] + 1;
    }
}

static tn_status lay_stages(const schedule *s, tn__array *arrays, tn__sparse_parameters *parameters) {
    TN__TRY(tn__array_make(&arrays[TN__SPARSE_TABLE], TN_I64, s->levels + 1));
    TN__TRY(tn__array_make(&arrays[TN__SPARSE_STAGES], TN_I64, s->levels + 1));
    int64_t *table = arrays[TN__SPARSE_TABLE].data, *stages = arrays[TN__SPARSE_STAGES].data;
    table[s->levels] = s->a->rows;
    for (int64_t at = s->a->rows - 1; at >= 0; at--)
        table[s->level[s->stored[at]]] = at;
    bool in_run = false;
    for (int64_t level = 0; level < s->levels; level++) {
        int64_t width = table[level + 1] - table[level];
        if (width >= TN__WIDE_LEVEL || !in_run)
            stages[parameters->parts++] = level;
        in_run = width < TN__WIDE_LEVEL;
        if (parameters->longest < width)
            parameters->longest = width;
    }
    stages[parameters->parts] = s->levels;
    arrays[TN__SPARSE_STAGES].count = parameters->parts + 1;
    return TN_OK;
}

static tn_status lay_rows(const schedule *s, const double *diagonal, const int64_t *order, tn_dtype type,
                          tn__array *arrays) {
    const tn__csr *a = s->a;
    const tn__array *values = &arrays[TN__SPARSE_VALUES], *columns = &arrays[TN__SPARSE_COLUMNS];
    TN__TRY(tn__array_make(&arrays[TN__SPARSE_VALUES], type, s->entries));
    TN__TRY(tn__array_make(&arrays[TN__SPARSE_COLUMNS], a->rows <= INT32_MAX ? TN_I32 : TN_I64, s->entries));
    TN__TRY(tn__array_make(&arrays[TN__SPARSE_ROW_INDEX], TN_I64, a->rows + 1));
    int64_t *row_index = arrays[TN__SPARSE_ROW_INDEX].data, at = 0;
    for (int64_t position = 0; position < a->rows; position++) {
        int64_t i = s->stored[position];
        row_index[position] = at;
        for (int64_t k = a->start[i]; k < a->start[i + 1]; k++)
            if (inside(s, i, k)) {
                tn__array_set_index(columns, at, order ? order[a->column[k]] : a->column[k]);
                tn__array_set_value(values, at++, a->value[k]);
            }
        tn__array_set_index(columns, at, order ? order[i] : i);
        tn__array_set_value(values, at++, 1 / diagonal[i]);
    }
    row_index[a->rows] = at;
    return TN_OK;
}

tn_status tn__pack_inverse(tn_device *device, tn_dtype type, const tn__csr *a, tn__triangle triangle,
                           const double *diagonal, const int64_t *order, tn__packed *out) {
    *out = (tn__packed){.device = device, .type = type, .format = TN_SPARSE_CSR};
    schedule s = {a, triangle, tn__indices(a->rows, 0), tn__indices(a->rows, 0), 0, 0};
    tn__array arrays[TN__MAX_DIRECT] = {0};
    tn_status status = s.level && s.stored ? TN_OK : tn__out_of_memory();
    if (status == TN_OK) {
        find_levels(&s);
        out->levels = s.levels;
        out->main.parameters = (tn__sparse_parameters){TN__TRIANGLE, a->rows, a->rows, .entries = s.entries};
        status = tn__order_by_key(s.level, a->rows, s.stored);
    }
    if (status == TN_OK)
        status = lay_stages(&s, arrays, &out->main.parameters);
    if (status == TN_OK)
        status = lay_rows(&s, diagonal, order, type, arrays);
    tn__free(s.level);
    tn__free(s.stored);
    return tn__arrays_upload(status, arrays, out, &out->main);
}
