/* Choosing a format, and laying a matrix out in it. */
#include "base/memory.h"
#include "runtime/preferences.h"
#include "sparse/packed.h"
#include "sparse/pieces.h"
#include "sparse/ranges.h"
#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <string.h>

enum {
    TILE_ENTRIES = 512,  /* the most that one work-group adds up; longer rows are cut into pieces */
    SLICE_ENTRIES = 256, /* likewise for one work-item, in ELL */
    ROWS_TO_FILL_A_GPU = 1 << 16
};

/* What the layouts of one matrix share. */
typedef struct packer {
    tn__packed *out;
    tn_dtype value_type;
    int64_t tile_entries;
    bool likes_slices, has_pieces;
} packer;

static int64_t find_beyond_i8(const void *context, tn__chunk chunk) {
    const double *values = context;
    int64_t k = chunk.first;
    while (k < chunk.end && fabs(values[k]) <= INT8_MAX && values[k] == (int)values[k])
        k++;
    return k;
}

static bool fits_f32(double size) { return size == 0 || (size >= FLT_MIN && size <= FLT_MAX && size == (float)size); }

static int64_t find_beyond_f32(const void *context, tn__chunk chunk) {
    const double *values = context;
    int64_t k = chunk.first;
    while (k < chunk.end && fits_f32(fabs(values[k])))
        k++;
    return k;
}

static tn_dtype narrowest_values(const tn__csr *a, tn_dtype type) {
    int64_t entries = tn__csr_entries(a);
    if (tn__parallel_find(tn__threads_for(entries), entries, find_beyond_i8, a->value) == entries)
        return TN_I8;
    return tn__parallel_find(tn__threads_for(entries), entries, find_beyond_f32, a->value) == entries ? TN_F32 : type;
}

/* What the threads share that lay a matrix out. */
typedef struct laying {
    const tn__csr *a;
    const tn__array *arrays;
    tn__sparse_kind kind;
} laying;

/* The lowest column in some rows, and how far above it the highest lies. */
static int64_t column_span(const tn__csr *a, int64_t first, int64_t end, int64_t *lowest) {
    int64_t low = a->columns, high = 0;
    for (int64_t i = first; i < end; i++)
        if (tn__csr_length(a, i)) {
            low = tn__min(low, a->column[a->start[i]]);
            high = tn__max(high, a->column[a->start[i + 1] - 1]);
        }
    *lowest = tn__min(low, high);
    return high - *lowest;
}

static tn_dtype column_type(const packer *p, const tn__csr *a, int64_t span) {
    if (!p->has_pieces && span <= UINT16_MAX)
        return TN_U16;
    return a->columns <= INT32_MAX ? TN_I32 : TN_I64;
}

typedef struct diagonals {
    int64_t *offset; /* rising */
    size_t count, capacity;
} diagonals;

/* Stops once it has found more than `limit`. */
static tn_status find_diagonals(const tn__csr *a, size_t limit, diagonals *found) {
    for (int64_t i = 0; i < a->rows; i++) {
        size_t d = 0;
        for (int64_t k = a->start[i]; k < a->start[i + 1]; k++) {
            int64_t offset = a->column[k] - i;
            while (d < found->count && found->offset[d] < offset)
                d++;
            if (d < found->count && found->offset[d] == offset)
                continue;
            TN__TRY(tn__reserve(&found->offset, &found->capacity, found->count + 1, sizeof offset));
            memmove(found->offset + d + 1, found->offset + d, (found->count - d) * sizeof offset);
            found->offset[d] = offset;
            if (++found->count > limit)
                return TN_OK;
        }
    }
    return TN_OK;
}

static void fill_diagonals(const void *context, tn__chunk chunk) {
    const tn__csr *a = ((const laying *)context)->a;
    const tn__array *arrays = ((const laying *)context)->arrays, *values = &arrays[TN__SPARSE_VALUES];
    const int64_t *offset = arrays[TN__SPARSE_TABLE].data;
    int64_t count = arrays[TN__SPARSE_TABLE].count, pitch = tn__diagonal_pitch(a->rows);
    for (int64_t i = chunk.first; i < chunk.end; i++) {
        int64_t k = a->start[tn__min(i, a->rows)], end = a->start[tn__min(i + 1, a->rows)];
        for (int64_t d = 0; d < count; d++)
            if (k < end && a->column[k] - i == offset[d])
                tn__array_set_value(values, d * pitch + i, a->value[k++]);
            else
                tn__array_set_absent(values, d * pitch + i);
    }
}

static tn_status lay_diagonals(const packer *p, const tn__csr *a, const diagonals *found, tn__array *arrays) {
    int64_t count = (int64_t)found->count, pitch = tn__diagonal_pitch(a->rows);
    const tn__array *values = &arrays[TN__SPARSE_VALUES];
    TN__TRY(tn__array_make(&arrays[TN__SPARSE_VALUES], p->value_type, count * pitch));
    TN__TRY(tn__array_make(&arrays[TN__SPARSE_TABLE], TN_I64, count));
    for (int64_t d = 0; d < count; d++)
        tn__array_set_index(&arrays[TN__SPARSE_TABLE], d, found->offset[d]);
    tn__parallel(tn__threads_for(values->count), pitch, fill_diagonals, &(laying){a, arrays, TN__DIAGONALS});
    p->out->main.parameters = (tn__sparse_parameters){
        TN__DIAGONALS, a->rows, a->columns, .parts = count, .entries = values->count, .pitch = pitch};
    return TN_OK;
}

static int64_t slice_count(const tn__csr *a) { return (a->rows + TN__SLICE_ROWS - 1) / TN__SLICE_ROWS; }
static int64_t slice_end(const tn__csr *a, int64_t slice) { return tn__min((slice + 1) * TN__SLICE_ROWS, a->rows); }

static int64_t slice_entries(const tn__csr *a, int64_t slice) {
    return TN__SLICE_ROWS * tn__csr_longest(a, slice * TN__SLICE_ROWS, slice_end(a, slice));
}

static void fill_slices(const void *context, tn__chunk chunk) {
    const tn__csr *a = ((const laying *)context)->a;
    const tn__array *arrays = ((const laying *)context)->arrays;
    const tn__array *values = &arrays[TN__SPARSE_VALUES], *columns = &arrays[TN__SPARSE_COLUMNS];
    int64_t(*table)[2] = arrays[TN__SPARSE_TABLE].data;
    for (int64_t i = chunk.first; i < chunk.end; i++) {
        int64_t s = i / TN__SLICE_ROWS, k = a->start[tn__min(i, a->rows)], end = a->start[tn__min(i + 1, a->rows)];
        for (int64_t at = table[s][0] + i % TN__SLICE_ROWS; at < table[s + 1][0]; at += TN__SLICE_ROWS, k++) {
            tn__array_set_index(columns, at, k < end ? a->column[k] - table[s][1] : 0);
            if (k < end)
                tn__array_set_value(values, at, a->value[k]);
            else
                tn__array_set_absent(values, at);
        }
    }
}

static tn_status lay_slices(const packer *p, const tn__csr *a, tn__array *arrays) {
    int64_t slices = slice_count(a), entries = 0, span = 0;
    TN__TRY(tn__array_make(&arrays[TN__SPARSE_TABLE], TN_I64, 2 * (slices + 1)));
    int64_t(*table)[2] = arrays[TN__SPARSE_TABLE].data;
    for (int64_t s = 0; s <= slices; s++) {
        table[s][0] = entries;
        table[s][1] = 0;
        entries += slice_entries(a, s);
        if (!p->has_pieces)
            span = tn__max(span, column_span(a, s * TN__SLICE_ROWS, slice_end(a, s), &table[s][1]));
    }
    TN__TRY(tn__array_make(&arrays[TN__SPARSE_VALUES], p->value_type, entries));
    TN__TRY(tn__array_make(&arrays[TN__SPARSE_COLUMNS], column_type(p, a, span), entries));
    tn__parallel(tn__threads_for(entries), slices * TN__SLICE_ROWS, fill_slices, &(laying){a, arrays, TN__SLICES});
    p->out->main.parameters =
        (tn__sparse_parameters){TN__SLICES, a->rows, a->columns, .parts = slices, .entries = entries};
    return TN_OK;
}

/* The row after the tile that starts at `first`. */
static int64_t tile_end(const packer *p, const tn__csr *a, int64_t first) {
    int64_t end = first + 1, last = tn__min(a->rows, first + p->tile_entries);
    while (end < last && a->start[end + 1] - a->start[first] <= p->tile_entries)
        end++;
    return tn__min(end, a->rows);
}

static void fill_tiles(const void *context, tn__chunk chunk) {
    const tn__csr *a = ((const laying *)context)->a;
    const tn__array *arrays = ((const laying *)context)->arrays;
    tn__sparse_kind kind = ((const laying *)context)->kind;
    int64_t(*table)[3] = arrays[TN__SPARSE_TABLE].data;
    for (int64_t t = chunk.first; t < chunk.end; t++)
        for (int64_t i = table[t][0]; i < table[t + 1][0]; i++) {
            if (kind == TN__TILES)
                tn__array_set_index(&arrays[TN__SPARSE_ROW_INDEX], i, a->start[i] - table[t][1]);
            for (int64_t k = a->start[i]; k < a->start[i + 1]; k++) {
                tn__array_set_value(&arrays[TN__SPARSE_VALUES], k, a->value[k]);
                tn__array_set_index(&arrays[TN__SPARSE_COLUMNS], k, a->column[k] - table[t][2]);
                if (kind == TN__TRIPLET_TILES)
                    tn__array_set_index(&arrays[TN__SPARSE_ROW_INDEX], k, i - table[t][0]);
            }
        }
}

static tn_status lay_tiles(const packer *p, const tn__csr *a, tn__sparse_kind kind, tn__array *arrays,
                           tn__sparse_parameters *parameters) {
    int64_t tiles = 0, entries = tn__csr_entries(a), span = 0;
    for (int64_t row = 0; row < a->rows; row = tile_end(p, a, row))
        tiles++;
    TN__TRY(tn__array_make(&arrays[TN__SPARSE_TABLE], TN_I64, 3 * (tiles + 1)));
    int64_t(*table)[3] = arrays[TN__SPARSE_TABLE].data;
    for (int64_t t = 0, row = 0; t <= tiles; t++) {
        table[t][0] = row;
        table[t][1] = a->start[row];
        table[t][2] = 0;
        row = tile_end(p, a, row);
        if (!p->has_pieces)
            span = tn__max(span, column_span(a, table[t][0], row, &table[t][2]));
    }
    TN__TRY(tn__array_make(&arrays[TN__SPARSE_VALUES], p->value_type, entries));
    TN__TRY(tn__array_make(&arrays[TN__SPARSE_COLUMNS], column_type(p, a, span), entries));
    TN__TRY(tn__array_make(&arrays[TN__SPARSE_ROW_INDEX], TN_U16, kind == TN__TILES ? a->rows : entries));
    tn__parallel(tn__threads_for(entries), tiles, fill_tiles, &(laying){a, arrays, kind});
    *parameters = (tn__sparse_parameters){kind,
                                          a->rows,
                                          a->columns,
                                          .parts = tiles,
                                          .entries = entries,
                                          .tile_entries = p->tile_entries,
                                          .longest = tn__csr_longest(a, 0, a->rows)};
    return TN_OK;
}

/* The length that two thirds of the rows do not exceed. */
static int64_t usual_length(const tn__csr *a) {
    int64_t rows_of_length[SLICE_ENTRIES + 1] = {0}, length = 0;
    for (int64_t i = 0; i < a->rows; i++)
        rows_of_length[tn__min(tn__csr_length(a, i), SLICE_ENTRIES)]++;
    for (int64_t rows = rows_of_length[0]; 3 * rows < 2 * a->rows;)
        rows += rows_of_length[++length];
    return length;
}

static tn__cut cut_for(const packer *p, const tn__csr *a) {
    tn_sparse_format format = p->out->format;
    if (format == TN_SPARSE_HYB) {
        int64_t usual = usual_length(a);
        return (tn__cut){.limit = usual + 1, .kept = usual, .piece_entries = p->tile_entries};
    }
    return (tn__cut){.limit = format == TN_SPARSE_ELL ? SLICE_ENTRIES : p->tile_entries,
                     .piece_entries = p->tile_entries};
}

static tn_status pack_main(const packer *p, const tn__csr *a) {
    tn__packed *out = p->out;
    tn__array arrays[TN__MAX_DIRECT] = {0};
    tn__sparse_kind tiles = out->format == TN_SPARSE_COO ? TN__TRIPLET_TILES : TN__TILES;
    bool sliced = out->format == TN_SPARSE_ELL || out->format == TN_SPARSE_HYB;
    tn_status status = sliced ? lay_slices(p, a, arrays) : lay_tiles(p, a, tiles, arrays, &out->main.parameters);
    return tn__arrays_upload(status, arrays, out, &out->main);
}

static tn_status pack_pieces(packer *p, const tn__csr *pieces) {
    tn__array arrays[TN__MAX_DIRECT] = {0};
    tn_status status = lay_tiles(p, pieces, TN__TILES, arrays, &p->out->pieces.parameters);
    p->has_pieces = true;
    return tn__arrays_upload(status, arrays, p->out, &p->out->pieces);
}

static tn_status pack_rows(packer *p, const tn__csr *a) {
    tn__csr rest = {0}, pieces = {0};
    const tn__cut cut = cut_for(p, a);
    tn_status status = tn__cut_pieces(a, &cut, &rest, &pieces);
    if (status == TN_OK && pieces.rows)
        status = pack_pieces(p, &pieces);
    if (status == TN_OK)
        status = pack_main(p, pieces.rows ? &rest : a);
    tn__csr_free(&rest);
    tn__csr_free(&pieces);
    return status;
}

bool tn__suits_slices(int64_t rows, int64_t entries, int64_t padded, int64_t longest) {
    return longest <= (rows < ROWS_TO_FILL_A_GPU ? 16 : SLICE_ENTRIES) && 4 * padded <= 5 * entries;
}

static bool suits_slices(const tn__csr *a) {
    int64_t padded = 0;
    for (int64_t s = 0; s < slice_count(a); s++)
        padded += slice_entries(a, s);
    return tn__suits_slices(a->rows, tn__csr_entries(a), padded, tn__csr_longest(a, 0, a->rows));
}

int64_t tn__usual_diagonals(int64_t rows, int64_t entries) {
    return tn__min(TN__USUAL_DIAGONALS, 3 * entries / (2 * tn__max(rows, 64)));
}

/* The most diagonals to store: the usual or, when asked for, as are not absurd. */
static size_t diagonal_limit(const tn__csr *a, tn_sparse_format format) {
    int64_t rows = tn__max(a->rows, 64), entries = tn__csr_entries(a);
    if (format == TN_SPARSE_AUTO)
        return (size_t)tn__usual_diagonals(a->rows, entries);
    return (size_t)(tn__max(32 * entries, INT64_C(1) << 27) / rows);
}

static tn_status pack_any(packer *p, const tn__csr *a, diagonals *found) {
    tn__packed *out = p->out;
    if (out->format == TN_SPARSE_AUTO || out->format == TN_SPARSE_DIA) {
        size_t limit = diagonal_limit(a, out->format);
        TN__TRY(find_diagonals(a, limit, found));
        if (found->count <= limit) {
            tn__array arrays[TN__MAX_DIRECT] = {0};
            out->format = TN_SPARSE_DIA;
            return tn__arrays_upload(lay_diagonals(p, a, found, arrays), arrays, out, &out->main);
        }
        if (out->format == TN_SPARSE_DIA)
            return tn__raise(TN_ERR_UNSUPPORTED,
                             "DIA does not suit this matrix: its %" PRId64 " entries lie on more than %zu diagonals",
                             tn__csr_entries(a), limit);
        out->format = p->likes_slices && suits_slices(a) ? TN_SPARSE_ELL : TN_SPARSE_CSR;
    }
    if (out->format == TN_SPARSE_CSR)
        TN__TRY(tn__pack_ranges(a, p->value_type, out));
    return out->main.parameters.rows ? TN_OK : pack_rows(p, a);
}

int64_t tn__tile_entries(const tn__preferences *preferences) {
    int64_t entries = TILE_ENTRIES;
    uint64_t room = preferences->sparse_tile_bytes;
    while (room && entries > 16 && (uint64_t)entries * sizeof(double) > room)
        entries /= 2;
    return entries;
}

tn_status tn__pack_matrix(tn_device *device, tn_dtype type, const tn__csr *a, tn_sparse_format format,
                          tn__packed *out) {
    tn__preferences preferences;
    TN__TRY(tn__device_preferences(device, &preferences));
    if ((unsigned)format > TN_SPARSE_HYB)
        return tn__raise(TN_ERR_ARGUMENT, "%d is no sparse format", (int)format);
    *out = (tn__packed){.device = device, .type = type, .format = format};
    packer p = {out, narrowest_values(a, type), tn__tile_entries(&preferences), preferences.sparse_slices, false};
    diagonals found = {0};
    tn_status status = pack_any(&p, a, &found);
    tn__free(found.offset);
    return status;
}

const char *tn_sparse_format_name(tn_sparse_format format) {
    static const char *const names[] = {"auto", "csr", "coo", "ell", "dia", "hyb"};
    return (unsigned)format < TN__COUNT(names) ? names[format] : "?";
}
