/* What matrices share that differ only in their values. */
#ifndef TN_SPARSE_PATTERN_H
#define TN_SPARSE_PATTERN_H

#include "sparse/device/layout.h"
#include <stdatomic.h>

/* The arrays are those of a tn_sparse. */
typedef struct tn__pattern {
    atomic_size_t references;
    int64_t *start, *column, *place;
    _Atomic(tn__sources *) sources; /* on the device of the first matrix that needed them */
} tn__pattern;

void tn__pattern_release(tn__pattern *pattern); /* NULL is harmless */

/* Lends the sources of a's entries, or NULL if a pass on its device cannot use them. Call it inside a frame. */
tn_status tn__pattern_sources(const tn_sparse *a, const tn__sources **out);

#endif
