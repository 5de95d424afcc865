/* Between host arrays and vectors. Call these inside a frame. Reading gives an array that the caller frees, even on
 * failure. */
#ifndef TN_SPARSE_ARRAYS_H
#define TN_SPARSE_ARRAYS_H

#include "runtime/call.h"

/* `t`, evaluated now and without its history. */
tn_tensor tn__stored(tn_tensor t);

tn_tensor tn__index_tensor(tn_device *device, const int64_t *indices, int64_t count);
tn_tensor tn__real_tensor(tn_device *device, tn_dtype type, tn_shape shape, const double *reals);

/* Raises unless `t` is a vector of `count` integers. */
tn_status tn__check_indices(tn_tensor t, const char *what, int64_t count);

tn_status tn__read_indices(tn_tensor t, const char *what, int64_t count, int64_t **indices);
tn_status tn__read_reals(tn_tensor t, double **reals);

#endif
