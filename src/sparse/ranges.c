#include "sparse/ranges.h"

#include "runtime/preferences.h"
#include "sparse/pieces.h"
#include <string.h>

enum {
    SHORTEST_RANGE = 256, /* entries, below which fetching the hubs costs what it saves */
    HUB_RANGES = 256,     /* a hub has an entry for so many ranges, since every group fetches it */
    ROW_COST = 2,         /* in entries */
    SHORT_ROW = 256,      /* is never cut */
    WINDOW = 16384,       /* columns, which fit a compute unit's cache */
    USUAL_PIECE = 4       /* entries that the shortest cut row has in a window */
};

typedef struct packer {
    tn__packed *out;
    tn_dtype value_type;
    int64_t ranges;
} packer;

static int64_t stored_length(const tn__csr *a, int64_t row) { return tn__max(tn__csr_length(a, row), 1); }
static int64_t whole_steps(int64_t entries) { return (entries + TN__STEP - 1) / TN__STEP * TN__STEP; }

/* Shares the rows out evenly, and then lets each range take those that fit the rest of its last step. */
static void place_rows(const tn__csr *a, int64_t ranges, int64_t (*table)[2]) {
    int64_t total = 0, done = 0, row = 0, place = 0;
    for (int64_t i = 0; i < a->rows; i++)
        total += stored_length(a, i) + ROW_COST;
    for (int64_t s = 0; s <= ranges; s++, place = whole_steps(place)) {
        table[s][0] = row;
        table[s][1] = place;
        for (; row < a->rows; row++) {
            int64_t length = stored_length(a, row);
            if (done + length / 2 >= total * (s + 1) / ranges && place + length > whole_steps(place))
                break;
            place += length;
            done += length + ROW_COST;
        }
    }
}

/* Fills the places from `first` up to `end` with a row and its padding. */
static void lay_row(const tn__csr *a, int64_t row, int64_t first, int64_t end, const tn__array *arrays) {
    for (int64_t place = first, k = a->start[row]; place < end; place++, k++) {
        int64_t lane = place % TN__STEP / TN__LANE_ENTRIES, own = place % TN__LANE_ENTRIES;
        int64_t at = place - place % TN__STEP + own * TN__LANES + lane;
        tn__array_set_index(&arrays[TN__SPARSE_COLUMNS], at, k < a->start[row + 1] ? a->column[k] : 0);
        if (k < a->start[row + 1])
            tn__array_set_value(&arrays[TN__SPARSE_VALUES], at, a->value[k]);
        else
            tn__array_set_absent(&arrays[TN__SPARSE_VALUES], at);
        if (place + 1 == end)
            ((uint32_t *)arrays[TN__SPARSE_ROW_INDEX].data)[at / TN__LANES] |= UINT32_C(1) << lane;
    }
}

typedef struct laying {
    const tn__csr *a;
    tn__array *arrays;
} laying;

static void fill_ranges(const void *context, tn__chunk chunk) {
    const tn__csr *a = ((const laying *)context)->a;
    tn__array *arrays = ((const laying *)context)->arrays;
    int64_t(*table)[2] = arrays[TN__SPARSE_TABLE].data;
    for (int64_t s = chunk.first; s < chunk.end; s++)
        for (int64_t i = table[s][0], place = table[s][1]; i < table[s + 1][0]; i++) {
            int64_t end = i + 1 < table[s + 1][0] ? place + stored_length(a, i) : table[s + 1][1];
            lay_row(a, i, place, end, arrays);
            place = end;
        }
}

static tn_status lay_ranges(const packer *p, const tn__csr *a, tn__array *arrays, tn__sparse_parameters *parameters) {
    int64_t ranges = tn__min(tn__min(p->ranges, a->rows), tn__csr_entries(a) / TN__STEP + 1);
    TN__TRY(tn__array_make(&arrays[TN__SPARSE_TABLE], TN_I64, 2 * (ranges + 1)));
    int64_t(*table)[2] = arrays[TN__SPARSE_TABLE].data;
    place_rows(a, ranges, table);
    int64_t entries = table[ranges][1];
    TN__TRY(tn__array_make(&arrays[TN__SPARSE_VALUES], p->value_type, entries));
    TN__TRY(tn__array_make(&arrays[TN__SPARSE_COLUMNS], a->columns <= INT32_MAX ? TN_I32 : TN_I64, entries));
    TN__TRY(tn__array_make(&arrays[TN__SPARSE_ROW_INDEX], TN_U32, entries / TN__LANES));
    memset(arrays[TN__SPARSE_ROW_INDEX].data, 0, (size_t)(entries / TN__LANES) * sizeof(uint32_t));
    tn__parallel(tn__threads_for(entries), ranges, fill_ranges, &(laying){a, arrays});
    *parameters = (tn__sparse_parameters){TN__RANGES, a->rows, a->columns, .parts = ranges, .entries = entries};
    return TN_OK;
}

static tn_status pack(const packer *p, const tn__csr *a, tn__packed_kernel *kernel) {
    tn__array arrays[TN__MAX_DIRECT] = {0};
    return tn__arrays_upload(lay_ranges(p, a, arrays, &kernel->parameters), arrays, p->out, kernel);
}

/* Rows and pieces are a small part of their range, so that ranges can be even. But a row's pieces must fit one. */
static tn_status pack_with_hubs(const packer *p, const tn__csr *a, tn__hubs hubs) {
    int64_t range_entries = tn__csr_entries(a) / p->ranges, limit = tn__max(SHORT_ROW, range_entries / 8);
    const tn__cut cut = {.limit = limit,
                         .piece_entries = tn__max(TN__STEP, 2 * tn__csr_longest(a, 0, a->rows) / range_entries),
                         .window = tn__max(WINDOW, a->columns / limit * USUAL_PIECE),
                         .hubs = hubs};
    tn__csr rest = {0}, pieces = {0};
    tn_status status = tn__cut_pieces(a, &cut, &rest, &pieces);
    if (status == TN_OK)
        status = pack(p, &pieces, &p->out->pieces);
    if (status == TN_OK)
        status = pack(p, &rest, &p->out->main);
    p->out->main.parameters.hubs = hubs.count;
    tn__csr_free(&rest);
    tn__csr_free(&pieces);
    return status;
}

/* Empty rows are padded, so they must be few. */
bool tn__is_large_graph(const tn__preferences *preferences, int64_t rows, int64_t entries) {
    return preferences->sparse_ranges && entries >= tn__max(preferences->sparse_ranges * (int64_t)SHORTEST_RANGE, rows);
}

tn_status tn__pack_ranges(const tn__csr *a, tn_dtype value_type, tn__packed *out) {
    tn__preferences preferences;
    TN__TRY(tn__device_preferences(out->device, &preferences));
    const packer p = {out, value_type, preferences.sparse_ranges};
    if (!tn__is_large_graph(&preferences, a->rows, tn__csr_entries(a)))
        return TN_OK;
    tn__hubs hubs = {0};
    tn_status status = tn__hubs_find(a, p.ranges / HUB_RANGES + 2, &hubs);
    if (status == TN_OK && hubs.count)
        status = pack_with_hubs(&p, a, hubs);
    tn__hubs_free(&hubs);
    return status;
}
