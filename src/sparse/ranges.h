/* The layout for large graphs on a GPU, where each warp takes a range of rows; see TN__RANGES in backend/sparse.h.
 *
 * Their columns are scattered, so nearly every entry is a request to the last cache, which answers only so many.
 * Two kinds of entry are spared that: those in the hubs' columns, which wait in local memory, and those in long rows,
 * which are regrouped so that each compute unit needs only a window of x. */
#ifndef TN_SPARSE_RANGES_H
#define TN_SPARSE_RANGES_H

#include "sparse/packed.h"

/* Whether a matrix is to be packed in ranges if it has hubs. */
bool tn__is_large_graph(const tn__preferences *preferences, int64_t rows, int64_t entries);

/* Packs `a` with values of `value_type`, if ranges suit it and the device. If not, `out` stays without rows. */
tn_status tn__pack_ranges(const tn__csr *a, tn_dtype value_type, tn__packed *out);

#endif
