/* What the operands and the parameters of a TN__SPARSE or TN__SUBSTITUTION kernel mean.
 *
 * Operand 0 is x, of f32 or f64: a vector, or a row-major block. The matrix's values are i8, f32 or f64, and no wider
 * than x. Its columns are u16, i32 or i64, and count from a base that a slice or a tile gives. In a matrix with pieces
 * the bases are 0, and a negative column c stands for row ~c of the pieces, which an earlier product has made of the
 * long rows and the hubs. Every index is in range, so kernels check none. */
#ifndef TN_BACKEND_SPARSE_H
#define TN_BACKEND_SPARSE_H

#include <stdint.h>

typedef enum tn__sparse_kind {
    /* DIA: values[diagonal, row], in rows of `pitch`. Table: each diagonal's column minus its row, with no end. */
    TN__DIAGONALS,
    /* Sliced ELL: slices of TN__SLICE_ROWS rows, each stored column by column. Table: {first entry, base}. */
    TN__SLICES,
    /* CSR, cut into tiles of at most `tile_entries` entries, or else of one row.
     * Table: {first row, first entry, base}. Row index: each row's offset in its tile, in u16. */
    TN__TILES,
    /* COO: the same, but the row index gives each entry's row in its tile. */
    TN__TRIPLET_TILES,
    /* CSR for graphs, on OpenCL alone: each warp takes a range of rows, in whole steps. A step gives each of TN__LANES
     * lanes TN__LANE_ENTRIES neighbouring entries, and stores the first of every lane, then the second, and so on.
     * Padding fills empty rows, and the last row of a range. There are no bases, and no more ranges than rows. The
     * first `hubs` pieces are those that the most entries name.
     * Table: {first row, first entry}. Row index: u32 words with a bit for each entry, set if it ends its row. */
    TN__RANGES,
    /* The triangular matrix of a TN__SUBSTITUTION. Its rows are stored level by level, so that each needs only
     * earlier levels. A row's last entry names the row itself and holds the reciprocal of its diagonal.
     * Table: each level's first stored row. Row index: CSR's row offsets, in i64. Stages: each stage's first level, and
     * the end. A stage is one wide level, or a run of narrow ones. */
    TN__TRIANGLE
} tn__sparse_kind;

/* Positions among the direct operands. A kind has those up to the last that it uses. Tables and stages are i64. */
enum {
    TN__SPARSE_X,
    TN__SPARSE_VALUES,
    TN__SPARSE_TABLE,
    TN__SPARSE_COLUMNS,
    TN__SPARSE_ROW_INDEX,
    TN__SPARSE_STAGES,
    TN__SPARSE_PIECES = TN__SPARSE_STAGES
};

enum { TN__SLICE_ROWS = 32, TN__WIDE_LEVEL = 1024 };
enum { TN__LANES = 32, TN__LANE_ENTRIES = 4, TN__STEP = TN__LANES * TN__LANE_ENTRIES, TN__MOST_HUBS = 16384 };

/* Padding among diagonals, slices and ranges is -0.0, or this in i8. It adds nothing, even where x is infinite. */
enum { TN__ABSENT_I8 = -128 };

typedef struct tn__sparse_parameters {
    int64_t kind; /* tn__sparse_kind */
    int64_t rows, columns;
    int64_t width; /* of the block; 1 for a vector */
    int64_t parts; /* diagonals, slices, tiles, ranges or stages */
    int64_t entries;
    union {
        int64_t pitch; /* TN__DIAGONALS */
        int64_t hubs;  /* TN__RANGES */
    };
    int64_t tile_entries; /* tiles: a power of two */
    int64_t longest;      /* tiles: the most entries in a row. TN__TRIANGLE: the most rows in a level */
} tn__sparse_parameters;

#endif
