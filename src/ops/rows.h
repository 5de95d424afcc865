/* The arguments of a reduction. Call these inside a frame. */
#ifndef TN_OPS_ROWS_H
#define TN_OPS_ROWS_H

#include "ops/composite.h"

/* A tensor and the axes to reduce. */
typedef struct tn__rows {
    tn_tensor t;
    tn__tensor_info info;
    unsigned mask;
    int64_t length;   /* elements that go into each result */
    tn_shape kept;    /* the result's shape with the reduced axes at size 1 */
    tn_shape result;  /* and as the caller asked for it */
    double parameter; /* of the few reductions that take one */
} tn__rows;

bool tn__inspect_rows(tn_tensor t, tn_axes axes, tn__rows *rows);

/* A whole public call, frame included. `reducer` gives one element for each row, in any shape. */
tn_tensor tn__reduce_rows(const char *operation, tn_tensor (*reducer)(const tn__rows *rows), tn_tensor t, tn_axes axes,
                          double parameter);

/* Checks what a variance is to take from its count. */
bool tn__check_correction(double correction);

#endif
