/* What a solver asks of a matrix's rows, answered on its device. Call these inside a frame, for a matrix that suits
 * passes or that they have packed. */
#ifndef TN_SPARSE_DEVICE_ROWS_H
#define TN_SPARSE_DEVICE_ROWS_H

#include "sparse/device/blocks.h"

/* Two vectors of f64. A row's size is the sum of its entries' magnitudes. */
typedef struct tn__row_measures {
    tn_tensor diagonal, size;
} tn__row_measures;

tn__row_measures tn__packed_measure(const tn__packed *a);

/* As tn__csr_survey and tn__csr_residual. The vectors of the second are f64. */
tn_status tn__packed_survey(const tn__packed *a, tn__survey *out);
tn_tensor tn__packed_residual(const tn__packed *a, tn_tensor x, tn_tensor b);

#endif
