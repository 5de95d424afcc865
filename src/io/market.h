/* Matrix Market files as streams of entries, for dense tensors and sparse matrices alike. Call these inside a frame. */
#ifndef TN_IO_MARKET_H
#define TN_IO_MARKET_H

#include "base/dtype.h"

typedef enum tn__market_symmetry {
    TN__MARKET_GENERAL,
    TN__MARKET_SYMMETRIC,
    TN__MARKET_SKEW_SYMMETRIC
} tn__market_symmetry;

typedef struct tn__market_header {
    int64_t rows, columns; /* a vector has one column */
    int64_t entries;       /* as stored, before mirroring */
    bool is_vector;
    bool is_array; /* every element is stored, column by column, without indices */
    bool is_pattern;
    bool is_hermitian; /* and complex: `symmetry` is that of its real part */
    tn_dtype type;     /* i64 for an integer file, c128 for a complex one, else f64 */
    tn__market_symmetry symmetry;
    int part; /* tn__market_part */
} tn__market_header;

/* Entries in the file's order. Indices start at 0 and are in range. A pattern's values are 1. */
typedef struct tn__market_batch {
    size_t count;
    const int64_t *rows, *columns;
    const tn__scalar *values;
} tn__market_batch;

typedef struct tn__market tn__market;

/* Opens a file, gzipped or not, and reads its header. It refuses more entries than a file of this
 * length could hold; but a gzipped file can hold a thousand times its length, so grow arrays as entries arrive. */
tn_status tn__market_open(const char *path, tn__market **market, tn__market_header *header);
void tn__market_close(tn__market *market); /* NULL is harmless */

/* A complex file is read one part at a time, as a real one. Without this call, reading it is an error. */
typedef enum tn__market_part { TN__MARKET_WHOLE, TN__MARKET_REAL, TN__MARKET_IMAGINARY } tn__market_part;
void tn__market_pick(tn__market *market, tn__market_part part);

/* Takes the next `count` batches, of which some may be empty. */
enum { TN__MARKET_BATCHES = 64 }; /* the most */
typedef tn_status tn__market_taker(const tn__market_batch *batches, int count, void *user);

/* Parses the entries on all threads, and shows them to `take` on this one, in order, with values of `type`. Each entry
 * off the diagonal of a symmetric or skew-symmetric file is followed by its mirror image. Duplicates and the zeros of
 * an array are passed on. It is an error if the file holds more or fewer entries than it promised. */
tn_status tn__market_read(tn__market *market, tn_dtype type, tn__market_taker *take, void *user);

/* Saves a general coordinate file of `entries` entries, gzipped if `path` ends in ".gz". It calls `next` for batches
 * with values of `type` until it has them all. A complex value is two real ones. */
tn_status tn__market_write(const char *path, int64_t rows, int64_t columns, int64_t entries, tn_dtype type,
                           tn_status (*next)(tn__market_batch *batch, void *user), void *user);

#endif
