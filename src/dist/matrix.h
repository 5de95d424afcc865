/* A rank's rows of a square matrix, in two parts: the block that meets its own share of a vector, and the border,
 * which meets the halo: those elements of other ranks' shares that it needs. */
#ifndef TN_DIST_MATRIX_H
#define TN_DIST_MATRIX_H

#include "dist/call.h"

/* One direction of the exchange. Elements lie in the order of the ranks that they go to or come from. */
typedef struct tn__traffic {
    struct tn__message {
        int rank, start, count;
    } * messages;
    int message_count;
    int64_t count;
    void *elements; /* pinned */
} tn__traffic;

struct tn_mpi_sparse {
    tn_mpi *group;
    tn_mpi_sparse_info info;
    tn_dtype type;
    tn_sparse *block, *border; /* no border if nothing is received */
    tn_tensor border_rows;     /* the border has only the rows that are not empty: these, rising */
    tn_tensor wanted;          /* the positions in this rank's share that others need */
    tn_tensor row_sizes;       /* the sum of the magnitudes in each of its rows */
    tn__traffic outgoing, incoming;
    MPI_Request *requests; /* one for each message */
};

/* Begins a call on a matrix, and agrees on it. False if that, or a check of the operand, fails. */
bool tn__matrix_call_begin(tn_mpi_sparse *a, const char *name, tn_tensor operand, int most_axes, tn__call *call);

/* This rank's share of A v, with one agreement. */
tn_tensor tn__matrix_apply(tn__call *call, tn_tensor v);

#endif
