/* The weights of models/decoder.py. */
#ifndef BENCH_DRAWN_WEIGHT_H
#define BENCH_DRAWN_WEIGHT_H

#include <tenon/tenon.h>

enum { STRIDE = 7919 }; /* between the tokens of the text, and between the places where weights start */

/* A weight in memory of its own: the values of `pool`, repeated, from `first` on. */
static tn_tensor drawn_weight(tn_tensor pool, int64_t first, tn_shape shape, double mean) {
    tn_scope scope = tn_scope_begin();
    tn_tensor weight = tn_zeros(tn_device_of(pool), tn_dtype_of(pool), shape);
    int64_t end = first + tn_count(weight);
    tn_tensor repeated = tn_tile(pool, TN_SHAPE(end / tn_count(pool) + 1));
    tn_assign(weight, tn_reshape(tn_add(tn_slice_axis(repeated, first, end, 0), tn_num(mean)), shape));
    return tn_scope_return(scope, weight);
}

#endif
