/* The few columns that hold much of a matrix, as the best-connected nodes of a graph do. */
#ifndef TN_SPARSE_HUBS_H
#define TN_SPARSE_HUBS_H

#include "sparse/csr.h"

/* Starts as {0}, and is freed even if the search fails. */
typedef struct tn__hubs {
    int64_t count;
    int64_t *column; /* of each hub, the fullest first */
    int64_t *rank;   /* of each column: its place among the hubs, or -1 */
} tn__hubs;

/* Takes at most TN__MOST_HUBS columns, each of `least_entries` or more. Finds none unless a 32nd of the columns holds
 * an eighth of the entries. */
tn_status tn__hubs_find(const tn__csr *a, int64_t least_entries, tn__hubs *out);
void tn__hubs_free(tn__hubs *hubs);

/* False if it would find none, by the entries of the `fullest` column. */
bool tn__may_have_hubs(int64_t columns, int64_t entries, int64_t fullest);

#endif
