/* Laying matrices out for products, on a device, in the formats that sparse/formats.c would pick. */
#include "sparse/device/layout.h"

#include <tenon/tenon.h>

extern const char tn__source_layout[];
#define PASS(...) TN__SPARSE_PASS(tn__source_layout, __VA_ARGS__)

tn__blocks tn__blocks_unpack_rows(const tn__packed *a, int64_t first, int64_t count, int height, int width) {
    tn__enter(__func__);
    tn__blocks out = {a->device, count / height, a->main.parameters.columns / width, .height = height, .width = width};
    tn_tensor lengths = tn__pass_vector(a->device, TN_I32, out.rows);
    PASS(unpack_rows, out.rows, 0, TN__PACKED(a), TN__INTEGER(first), TN__BLOCKS(&out), TN__ARRAY(lengths));
    out.start = tn__starts_of(lengths, &out.entries);
    out.column = tn__pass_vector(a->device, TN_I32, out.entries);
    out.value = tn__pass_vector(a->device, TN_F64, out.entries * height * width);
    PASS(unpack_rows, out.rows, 0, TN__PACKED(a), TN__INTEGER(first), TN__BLOCKS(&out), TN__ARRAY(TN_NONE));
    return tn__leave_blocks(out);
}

tn__blocks tn__blocks_unpack(const tn__packed *a, int height, int width) {
    return tn__blocks_unpack_rows(a, 0, a->main.parameters.rows, height, width);
}

static tn_tensor add_array(tn__packed *out, int slot, tn_dtype type, int64_t count) {
    return tn__packed_put(out, slot, tn__pass_vector(out->device, type, count));
}

static void list_slices(const tn__blocks *a, tn_tensor starts, tn_tensor span, tn__packed *out) {
    const tn__sparse_parameters *p = &out->main.parameters;
    tn_tensor table = add_array(out, TN__SPARSE_TABLE, TN_I64, 2 * (p->parts + 1));
    PASS(list_slices, p->parts + 1, a->rows / 4, TN__BLOCKS(a), TN__INTEGER(p->rows), TN__ARRAY(starts), TN__LOCAL(2),
         TN__ARRAY(table), TN__ARRAY(span));
}

/* The last tile of each run of rows is half empty on average, so a run is worth several. */
static void list_tiles(const tn__blocks *a, tn_tensor span, tn__packed *out) {
    enum { RUN_TILES = 12 };
    tn__sparse_parameters *p = &out->main.parameters;
    int64_t run = tn__min(tn__max(RUN_TILES * p->tile_entries * p->rows / tn__max(p->entries, 1), 1), p->rows);
    int64_t runs = tn__ceil_div(p->rows, run);
    tn_tensor counts = tn__pass_vector(a->device, TN_I32, runs);
    PASS(cut_tiles, runs, 0, TN__BLOCKS(a), TN__INTEGER(p->rows), TN__INTEGER(run), TN__INTEGER(p->tile_entries),
         TN__ARRAY(counts), TN__ARRAY(TN_NONE), TN__ARRAY(TN_NONE));
    tn_tensor starts = tn__starts_of(counts, &p->parts);
    tn_tensor table = add_array(out, TN__SPARSE_TABLE, TN_I64, 3 * (p->parts + 1));
    tn_tensor row_index = add_array(out, TN__SPARSE_ROW_INDEX, TN_U16, p->rows);
    PASS(cut_tiles, runs, 0, TN__BLOCKS(a), TN__INTEGER(p->rows), TN__INTEGER(run), TN__INTEGER(p->tile_entries),
         TN__ARRAY(TN_NONE), TN__ARRAY(starts), TN__ARRAY(table));
    PASS(list_tiles, p->parts + 1, p->rows / 2, TN__BLOCKS(a), TN__INTEGER(p->rows), TN__LOCAL(2), TN__ARRAY(table),
         TN__ARRAY(row_index), TN__ARRAY(span));
}

static tn_status pack(const tn__blocks *a, tn_dtype stored, tn__packed *out) {
    tn__preferences preferences;
    TN__TRY(tn__device_preferences(a->device, &preferences));
    int64_t rows = a->rows * a->height, columns = a->columns * a->width, entries = a->entries * a->height * a->width;
    int64_t slices = tn__ceil_div(rows, TN__SLICE_ROWS), padded;
    tn_tensor sizes = tn__pass_vector(a->device, TN_I32, slices), most = tn__pass_integers(a->device, 1, 0),
              span = tn__pass_integers(a->device, 1, 0);
    PASS(measure_slices, slices, 0, TN__BLOCKS(a), TN__INTEGER(rows), TN__ARRAY(sizes), TN__ARRAY(most));
    tn_tensor starts = tn__starts_of(sizes, &padded);
    int64_t longest = tn__read_integer(most, 0);
    TN__TRY(tn__frame_status());

    tn__sparse_parameters *p = &out->main.parameters;
    bool is_sliced = preferences.sparse_slices && tn__suits_slices(rows, entries, padded, longest);
    out->format = is_sliced ? TN_SPARSE_ELL : TN_SPARSE_CSR;
    if (is_sliced) {
        *p = (tn__sparse_parameters){TN__SLICES, rows, columns, .parts = slices, .entries = padded};
        list_slices(a, starts, span, out);
    } else {
        *p = (tn__sparse_parameters){
            TN__TILES,         rows, columns, .entries = entries, .tile_entries = tn__tile_entries(&preferences),
            .longest = longest};
        list_tiles(a, span, out);
    }
    out->index_bits = tn__read_integer(span, 0) <= UINT16_MAX ? 16 : 32;
    add_array(out, TN__SPARSE_COLUMNS, out->index_bits == 16 ? TN_U16 : TN_I32, p->entries);
    add_array(out, TN__SPARSE_VALUES, stored, p->entries);
    PASS(pack_lines, is_sliced ? slices * TN__SLICE_ROWS : rows, is_sliced ? 0 : entries / TN__LIGHT_ENTRIES,
         TN__BLOCKS(a), TN__INTEGER(rows), TN__PACKED(out));
    return TN_OK;
}

tn_status tn__blocks_pack(const tn__blocks *a, tn_dtype type, tn_dtype stored, tn__packed *out) {
    tn__enter(__func__);
    *out = (tn__packed){.device = a->device, .type = type};
    return tn__leave_status(pack(a, stored, out));
}

/* Padding stays padding. */
static tn_tensor narrowed(tn_tensor values, tn_dtype type) {
    if (type != TN_I8)
        return tn_cast(values, type);
    tn_tensor is_padding = tn_logical_and(tn_equal(values, tn_num(0)), tn_signbit(values));
    return tn_cast(tn_where(is_padding, tn_num(TN__ABSENT_I8), values), TN_I8);
}

tn_status tn__packed_refill(const tn__packed *a, const tn__sources *sources, tn_tensor values, tn__packed *out) {
    const tn__sparse_parameters *p = &a->main.parameters;
    *out = tn__packed_share(a);
    out->type = tn_dtype_of(values);
    tn_tensor fresh = tn__pass_vector(a->device, out->type, p->entries), bytes = tn__pass_integers(a->device, 1, 0);
    int64_t rows = p->kind == TN__DIAGONALS ? p->pitch : p->kind == TN__SLICES ? p->parts * TN__SLICE_ROWS : p->rows;
    PASS(refill_rows, rows, 0, TN__PACKED(a), TN__INTEGER(p->rows), TN__ARRAY(sources->row_start), TN__PATTERN(sources),
         TN__ARRAY_OF(GIVEN, values), TN__ARRAY(fresh), TN__ARRAY(bytes));
    tn_dtype stored = tn__stored_type(tn__read_integer(bytes, 0), out->type);
    tn__packed_put(out, TN__SPARSE_VALUES, tn__stored(narrowed(fresh, stored)));
    return tn__frame_status();
}
