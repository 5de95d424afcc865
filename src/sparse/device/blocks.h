/* Sparse matrices that are made and examined on a device, by passes. Call these inside a frame, which owns the tensors
 * and keeps the first failure; what they return after one is harmless. Results repeat bit for bit. */
#ifndef TN_SPARSE_DEVICE_BLOCKS_H
#define TN_SPARSE_DEVICE_BLOCKS_H

#include "runtime/pass.h"
#include "sparse/arrays.h"
#include "sparse/packed.h"

enum { TN__LARGEST_BLOCK = 8 };

/* For each work-item of a pass that does little with an entry, so that finding its row costs less than the work. */
enum { TN__LIGHT_ENTRIES = 4 };

/* Block CSR: each entry is a dense row-major block, and `rows` and `columns` count blocks. Columns rise within a row. A
 * matrix with at most one entry in a row may instead have exactly one, with the column -1 for none. */
typedef struct tn__blocks {
    tn_device *device;
    int64_t rows, columns, entries;
    int height, width;
    tn_tensor start, column, value; /* i64, i32 and f64 */
} tn__blocks;

/* Whether passes can read a packed matrix, and it is large enough to repay their launches. */
bool tn__suits_passes(const tn__packed *a);

/* The same for a matrix that is yet to be packed. */
bool tn__repays_passes(tn_device *device, int64_t rows, int64_t columns, int64_t entries);

/* The type for the values of a matrix of `type`, from the most that `bytes_to_hold` in blocks.cl has given. */
static inline tn_dtype tn__stored_type(int64_t bytes, tn_dtype type) {
    return bytes <= 1 ? TN_I8 : bytes == 4 ? TN_F32 : type;
}

/* Between blocks and the forms that products read; packed values are rounded to `stored`. */
tn__blocks tn__blocks_unpack(const tn__packed *a, int height, int width);
tn__blocks tn__blocks_unpack_rows(const tn__packed *a, int64_t first, int64_t count, int height, int width);
tn_status tn__blocks_pack(const tn__blocks *a, tn_dtype type, tn_dtype stored, tn__packed *out);

/* Free `out` even on failure. */
tn_status tn__blocks_download(const tn__blocks *a, tn__csr *out);

/* The columns of a's rows may come in any order, and more than once. Terms are added in that order. A row of the
 * product with more than some 2000 blocks is TN_ERR_UNSUPPORTED. */
tn__blocks tn__blocks_multiply(const tn__blocks *a, const tn__blocks *b);

/* The entries in each column, in i32. */
tn_tensor tn__column_lengths(const tn__blocks *a);

/* Without values, it gives only the pattern. */
tn__blocks tn__blocks_transpose(const tn__blocks *a);

void tn__blocks_free(tn__blocks *a);

/* Leaves a frame with a matrix, as tn__leave does with a tensor. */
tn__blocks tn__leave_blocks(tn__blocks a);

/* Leaves a frame whose work the host can do instead, and forgets TN_ERR_UNSUPPORTED and TN_ERR_MEMORY. */
tn_status tn__leave_unless_declined(tn_status status);

/* An i32 vector that passes may write to, full of `value`. */
tn_tensor tn__pass_integers(tn_device *device, int64_t count, int32_t value);

/* The sums of 0 to all of the i32 `lengths`, and the last of them. */
tn_tensor tn__starts_of(tn_tensor lengths, int64_t *total);

/* An element of a vector of integers, or 0 after a failure. */
int64_t tn__read_integer(tn_tensor vector, int64_t position);

/* Runs the function `name` of a source that follows blocks.cl. */
extern const char tn__source_blocks[];
#define TN__SPARSE_PASS(source, name, rows, items, ...)                                                                \
    tn__run_pass(&(tn__pass){{tn__source_blocks, source},                                                              \
                             #name,                                                                                    \
                             rows,                                                                                     \
                             items,                                                                                    \
                             sizeof((tn__pass_argument[]){__VA_ARGS__}) / sizeof(tn__pass_argument),                   \
                             (tn__pass_argument[]){__VA_ARGS__}})

/* The structs of blocks.cl, as arguments. */
#define TN__PATTERN(a) TN__STRUCT(Pattern, 2), TN__ARRAY((a)->start), TN__ARRAY((a)->column)
#define TN__BLOCKS(a)                                                                                                  \
    TN__STRUCT(Blocks, 5), TN__ARRAY((a)->start), TN__ARRAY((a)->column), TN__ARRAY((a)->value),                       \
        TN__CONSTANT((a)->height), TN__CONSTANT((a)->width)
#define TN__PACKED(a)                                                                                                  \
    TN__STRUCT(Packed, 7), TN__ARRAY_OF(VALUE, (a)->main.arrays[TN__SPARSE_VALUES]),                                   \
        TN__ARRAY((a)->main.arrays[TN__SPARSE_TABLE]), TN__ARRAY_OF(COLUMN, (a)->main.arrays[TN__SPARSE_COLUMNS]),     \
        TN__ARRAY((a)->main.arrays[TN__SPARSE_ROW_INDEX]), TN__CONSTANT((a)->main.parameters.kind),                    \
        TN__INTEGER((a)->main.parameters.parts), TN__INTEGER((a)->main.parameters.pitch)

#endif
