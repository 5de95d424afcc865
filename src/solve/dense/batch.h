/* From tensors to LAPACK and back, one matrix of a batch after another. Call these inside a frame. */
#ifndef TN_SOLVE_DENSE_BATCH_H
#define TN_SOLVE_DENSE_BATCH_H

#include "runtime/call.h"
#include "solve/dense/lapack.h"
#include "solve/dense/shortcuts.h"

/* The size of a result's axis, for a[m, n] and b[m, k]. */
typedef enum tn__extent { TN__NO_AXIS, TN__M, TN__N, TN__K, TN__LESSER } tn__extent;

typedef struct tn__batch_job {
    tn__dense_routine *routine;
    bool option;
    tn__dense_need *need; /* NULL if the routine asks for no workspace */
    bool by_precision;    /* the routine's `precision` is that of the operands, not that of f64 */
    size_t result_count;
    tn__extent results[3][2];
    double of_nothing;      /* every element of the first result, where a matrix is empty */
    tn__shortcut *shortcut; /* what to try first, or NULL */

    /* Without one, the job has a single result, and runs on the embedding of complex operands. */
    tn__dense_routine *complex_routine;
    bool is_real[3]; /* the results that are real even then */
} tn__batch_job;

/* Both check a matrix, and the second converts it to the type of the results. */
bool tn__inspect_matrix(tn_tensor a, bool square, tn__tensor_info *info);
tn_tensor tn__batch_operand(tn_tensor a, bool square);

/* Runs a job on such an operand and, unless it is TN_NONE, a `b` of its type, batch and rows. The results have no
 * history, and those that the job's `option` leaves out may be TN_NONE. */
tn_status tn__batch_run(const tn__batch_job *job, tn_tensor a, tn_tensor b, tn_tensor *results);

#endif
