/* Products and transposes of sparse matrices on a device. */
#include "sparse/device/blocks.h"

extern const char tn__source_spgemm[];
#define PASS(...) TN__SPARSE_PASS(tn__source_spgemm, __VA_ARGS__)

static int64_t elements(const tn__blocks *a) { return a->entries * a->height * a->width; }

/* Gives `out`, which has its starts, the columns that begin each row of `unsorted`. */
static void sort_columns(tn_tensor unsorted, int64_t room, tn__blocks *out) {
    out->column = tn__pass_vector(out->device, TN_I32, out->entries);
    PASS(sort_columns, out->rows, out->entries, TN__ARRAY(unsorted), TN__INTEGER(room), TN__PATTERN(out));
}

/* Gives `c` its pattern, and returns the length of its longest row. It guesses the room that a row needs from the rows
 * of `a`, and tries again with more. */
static int64_t find_pattern(const tn__blocks *a, const tn__blocks *b, tn__blocks *c) {
    enum { ITEM_COLUMNS = 4, ITEM_WORDS = 16, MOST_ROOM = 2048 };
    int64_t room = ITEM_COLUMNS;
    while (room < MOST_ROOM && room * a->rows < ITEM_COLUMNS * (a->entries - a->rows))
        room *= 2;
    for (; room <= MOST_ROOM && b->entries <= UINT32_MAX; room *= 2) {
        tn_tensor found = tn__pass_vector(c->device, TN_I32, c->rows * room),
                  lengths = tn__pass_vector(c->device, TN_I32, c->rows), most = tn__pass_integers(c->device, 1, 0);
        PASS(find_columns, c->rows, c->rows * room / ITEM_COLUMNS, TN__PATTERN(a), TN__PATTERN(b),
             TN__LOCAL(ITEM_WORDS), TN__CONSTANT(ITEM_WORDS), TN__INTEGER(room), TN__ARRAY(found), TN__ARRAY(lengths),
             TN__ARRAY(most));
        c->start = tn__starts_of(lengths, &c->entries);
        int64_t longest = tn__read_integer(most, 0);
        if (longest <= room)
            sort_columns(found, room, c);
        tn_free(found);
        if (longest <= room)
            return longest;
    }
    tn__fail(TN_ERR_UNSUPPORTED, "the product of the matrices is too full for the device");
    return 0;
}

tn__blocks tn__blocks_multiply(const tn__blocks *a, const tn__blocks *b) {
    enum { MARK_BITS = 32 };
    tn__enter(__func__);
    tn__blocks c = {a->device, a->rows, b->columns, .height = a->height, .width = b->width};
    tn_tensor marks = tn__pass_vector(c.device, TN_U64, tn__ceil_div(find_pattern(a, b, &c), MARK_BITS) * a->entries);
    PASS(mark_terms, a->rows, a->entries / TN__LIGHT_ENTRIES, TN__PATTERN(a), TN__INTEGER(a->entries), TN__PATTERN(b),
         TN__PATTERN(&c), TN__ARRAY(marks));
    c.value = tn__pass_vector(c.device, TN_F64, elements(&c));
    PASS(multiply_blocks, c.rows, c.entries * c.width, TN__BLOCKS(a), TN__INTEGER(a->entries), TN__ARRAY(b->value),
         TN__ARRAY(marks), TN__BLOCKS(&c));
    return tn__leave_blocks(c);
}

tn_tensor tn__column_lengths(const tn__blocks *a) {
    tn_tensor lengths = tn__pass_integers(a->device, a->columns, 0);
    PASS(count_columns, a->rows, a->entries / TN__LIGHT_ENTRIES, TN__PATTERN(a), TN__ARRAY(lengths));
    return lengths;
}

tn__blocks tn__blocks_transpose(const tn__blocks *a) {
    tn__enter(__func__);
    tn__blocks t = {a->device, a->columns, a->rows, .height = a->width, .width = a->height};
    tn_tensor lengths = tn__column_lengths(a);
    t.start = tn__starts_of(lengths, &t.entries);
    tn_tensor unsorted = tn__pass_vector(a->device, TN_I32, t.entries);
    PASS(deal_rows, a->rows, a->entries / TN__LIGHT_ENTRIES, TN__PATTERN(a), TN__ARRAY(lengths), TN__ARRAY(t.start),
         TN__ARRAY(unsorted));
    sort_columns(unsorted, 0, &t);
    if (!tn__is_none(a->value)) {
        t.value = tn__pass_vector(t.device, TN_F64, elements(&t));
        PASS(transpose_blocks, t.rows, elements(&t), TN__BLOCKS(a), TN__BLOCKS(&t));
    }
    return tn__leave_blocks(t);
}
