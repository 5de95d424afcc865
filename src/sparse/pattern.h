/* What matrices share that differ only in their values. */
#ifndef TN_SPARSE_PATTERN_H
#define TN_SPARSE_PATTERN_H

#include "sparse/device/layout.h"
#include <stdatomic.h>

typedef struct tn__pattern {
    atomic_size_t references;
    int64_t entries;
    int64_t *start, *column;        /* under the lock; NULL while only the device has them */
    int64_t *place;                 /* the entry that each triplet went into, or NULL if the triplets are the entries */
    _Atomic(tn__sources *) sources; /* on the device of the first matrix that needed them */
} tn__pattern;

static inline int64_t tn__place_of(const tn__pattern *pattern, int64_t triplet) {
    return pattern->place ? pattern->place[triplet] : triplet;
}

void tn__pattern_release(tn__pattern *pattern); /* NULL is harmless */

/* Gives a new pattern, whose triplets are its entries, its i64 row pointers on their device. */
tn_status tn__pattern_keep_starts(tn__pattern *pattern, tn_tensor starts);

/* Lends the sources of a's entries, or NULL if a pass on its device cannot use them. Call it inside a frame. */
tn_status tn__pattern_sources(const tn_sparse *a, const tn__sources **out);

#endif
