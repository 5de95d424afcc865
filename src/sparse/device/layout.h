/* New values for a packed matrix, without leaving its device. Call this inside a frame. */
#ifndef TN_SPARSE_DEVICE_LAYOUT_H
#define TN_SPARSE_DEVICE_LAYOUT_H

#include "sparse/device/blocks.h"

/* Where the entries of a matrix come from: CSR's row pointers and, as a pattern with a row for each entry, its
 * triplets. Those two are TN_NONE if the triplets are the entries. */
typedef struct tn__sources {
    tn_tensor row_start, start, column;
} tn__sources;

/* The like of `a`, which suits passes, from the values of its triplets. Free `out` even on failure. */
tn_status tn__packed_refill(const tn__packed *a, const tn__sources *sources, tn_tensor values, tn__packed *out);

#endif
