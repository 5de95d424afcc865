/* Products and transposes of sparse matrices on a device. */
#include "sparse/device/blocks.h"

extern const char tn__source_spgemm[];
#define PASS(...) TN__SPARSE_PASS(tn__source_spgemm, __VA_ARGS__)

static int64_t elements(const tn__blocks *a) { return a->entries * a->height * a->width; }

/* Gives `out`, which has its starts, the columns that begin each row of `unsorted`. */
static void sort_columns(const tn__blocks *unsorted, tn__blocks *out) {
    out->column = tn__pass_vector(out->device, TN_I32, out->entries);
    PASS(sort_columns, out->rows, out->entries, TN__PATTERN(unsorted), TN__PATTERN(out));
}

static tn__blocks product_pattern(const tn__blocks *a, const tn__blocks *b) {
    tn__enter(__func__);
    tn__blocks tables = {0}, c = {a->device, a->rows, b->columns, .height = a->height, .width = b->width};
    tn_tensor sizes = tn__pass_vector(a->device, TN_I32, a->rows),
              lengths = tn__pass_vector(a->device, TN_I32, a->rows);
    PASS(size_tables, a->rows, 0, TN__PATTERN(a), TN__ARRAY(b->start), TN__INTEGER(b->columns), TN__ARRAY(sizes));
    tables.start = tn__starts_of(sizes, &tables.entries);
    tables.column = tn__pass_integers(a->device, tables.entries, -1);
    PASS(hash_columns, a->rows, a->entries, TN__PATTERN(a), TN__PATTERN(b), TN__PATTERN(&tables));
    PASS(compact_tables, a->rows, 0, TN__PATTERN(&tables), TN__ARRAY(lengths));
    c.start = tn__starts_of(lengths, &c.entries);
    sort_columns(&tables, &c);
    return tn__leave_blocks(c);
}

tn__blocks tn__blocks_multiply(const tn__blocks *a, const tn__blocks *b) {
    tn__blocks c = product_pattern(a, b);
    c.value = tn__pass_vector(c.device, TN_F64, elements(&c));
    PASS(multiply_blocks, c.rows, elements(&c), TN__BLOCKS(a), TN__BLOCKS(b), TN__BLOCKS(&c));
    return c;
}

tn__blocks tn__blocks_transpose(const tn__blocks *a) {
    tn__enter(__func__);
    tn__blocks t = {a->device, a->columns, a->rows, .height = a->width, .width = a->height};
    tn_tensor lengths = tn__pass_integers(a->device, t.rows, 0), dealt = tn__pass_integers(a->device, t.rows, 0);
    PASS(count_columns, a->rows, a->entries, TN__PATTERN(a), TN__ARRAY(lengths));
    t.start = tn__starts_of(lengths, &t.entries);
    tn__blocks unsorted = {.start = t.start, .column = tn__pass_vector(a->device, TN_I32, t.entries)};
    PASS(deal_rows, a->rows, a->entries, TN__PATTERN(a), TN__ARRAY(dealt), TN__PATTERN(&unsorted));
    sort_columns(&unsorted, &t);
    if (!tn__is_none(a->value)) {
        t.value = tn__pass_vector(t.device, TN_F64, elements(&t));
        PASS(transpose_blocks, t.rows, elements(&t), TN__BLOCKS(a), TN__BLOCKS(&t));
    }
    return tn__leave_blocks(t);
}
