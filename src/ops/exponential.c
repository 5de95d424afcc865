#include "ops/exponential.h"

#include <math.h>

tn__exponentials tn__exponentials_of(tn_tensor x, unsigned mask) {
    /* No result depends on the shift, so no gradient need flow through it. */
    tn__exponentials e = {.largest = tn_detach(tn__reduce(x, TN__MAX, mask))};
    tn_tensor masked = tn_equal(e.largest, tn_num(-INFINITY));
    e.shifted = tn_sub(x, tn_where(masked, tn_num(0), e.largest));
    e.weights = tn_exp(e.shifted);
    e.total = tn_where(masked, tn_num(1), tn__reduce(e.weights, TN__SUM, mask));
    return e;
}
