#include "sparse/device/format.h"

#include "sparse/hubs.h"
#include "sparse/ranges.h"
#include <tenon/tenon.h>

extern const char tn__source_format[];
#define PASS(...) TN__SPARSE_PASS(tn__source_format, __VA_ARGS__)

enum { TABLE_SIZE = 8 * TN__USUAL_DIAGONALS };

/* See format.cl. A diagonal's key is its offset plus the number of rows. */
typedef struct findings {
    int32_t is_flawed, longest, value_bytes, diagonal_count;
    int32_t keys[TABLE_SIZE];
} findings;

static void pack_diagonals(const tn__blocks *a, const findings *found, tn_dtype stored, tn__packed *out) {
    int64_t offsets[TN__USUAL_DIAGONALS], count = 0, pitch = tn__diagonal_pitch(a->rows);
    for (int at = 0; at < TABLE_SIZE; at++)
        if (found->keys[at])
            offsets[count++] = found->keys[at] - a->rows;
    tn__sort_indices(offsets, count);
    out->format = TN_SPARSE_DIA;
    out->main.parameters = (tn__sparse_parameters){
        TN__DIAGONALS, a->rows, a->columns, .parts = count, .entries = count * pitch, .pitch = pitch};
    tn__packed_put(out, TN__SPARSE_TABLE, tn_from(a->device, TN_I64, TN_SHAPE(count), offsets));
    tn__packed_put(out, TN__SPARSE_VALUES, tn__pass_vector(a->device, stored, count * pitch));
    PASS(pack_diagonals, pitch, 0, TN__BLOCKS(a), TN__INTEGER(a->rows), TN__PACKED(out));
}

static bool may_have_hubs(const tn__blocks *a, const tn__preferences *preferences) {
    double fullest;
    return tn__is_large_graph(preferences, a->rows, a->entries) && a->columns <= a->entries &&
           tn_item(tn_max(tn__column_lengths(a), TN_ALL), &fullest) == TN_OK &&
           tn__may_have_hubs(a->columns, a->entries, (int64_t)fullest);
}

tn_status tn__pack_unchecked(const tn__blocks *a, tn_dtype type, tn__packed *out) {
    tn__preferences preferences;
    findings found;
    TN__TRY(tn__device_preferences(a->device, &preferences));
    int64_t most_diagonals = tn__usual_diagonals(a->rows, a->entries);
    tn_tensor words = tn__pass_integers(a->device, sizeof found / sizeof(int32_t), 0);
    PASS(inspect_rows, a->rows, a->entries / TN__LIGHT_ENTRIES, TN__BLOCKS(a), TN__INTEGER(a->rows),
         TN__INTEGER(a->columns), TN__INTEGER(a->entries), TN__CONSTANT(TABLE_SIZE), TN__INTEGER(most_diagonals),
         TN__ARRAY(words));
    TN__TRY(tn_read(words, &found, sizeof found));
    if (found.is_flawed || found.longest > tn__tile_entries(&preferences))
        return TN_OK;
    tn_dtype stored = tn__stored_type(found.value_bytes, type);
    if (found.diagonal_count <= most_diagonals) {
        *out = (tn__packed){.device = a->device, .type = type};
        pack_diagonals(a, &found, stored, out);
    } else {
        TN__TRY(tn__blocks_pack(a, type, stored, out));
    }
    if (out->format == TN_SPARSE_CSR && may_have_hubs(a, &preferences))
        tn__packed_free(out);
    return tn__frame_status();
}
