/* Complex arithmetic as real arithmetic on the parts; see runtime/pair.h. Call these inside a frame. */
#ifndef TN_OPS_COMPLEX_H
#define TN_OPS_COMPLEX_H

#include "ops/composite.h"
#include "runtime/pair.h"
#include <tenon/complex.h>

static inline bool tn__holds_complex(tn_tensor t) { return tn__is_complex(tn_dtype_of(t)); }

/* The failure of an operation that has no meaning for a complex type. */
tn_tensor tn__refuse_complex(tn_dtype type);

/* These three are tn__materialise, tn__apply and tn_where where a complex type is involved. `type` is the result's, or
 * for a function, what its operands have in common. `device` is NULL if they are all weak. */
tn_tensor tn__complex_cast(tn_tensor t, tn_device *device, tn_dtype type);
tn_tensor tn__complex_apply(tn__function function, tn_tensor a, tn_tensor b, tn_device *device, tn_dtype type);
tn_tensor tn__complex_where(tn_tensor condition, tn_tensor a, tn_tensor b, tn_device *device, tn_dtype type);

/* An analytic function of operands that have one complex type. `b` is TN_NONE for arity 1. */
tn_tensor tn__analytic(tn__function function, tn_tensor a, tn_tensor b);

/* The product of two tensors, at least one of them complex, by a `product` of real tensors that is linear in each. */
tn_tensor tn__complex_product(tn_tensor (*product)(tn_tensor, tn_tensor), tn_tensor a, tn_tensor b);

/* TN__PRODUCT along one axis, for tn__reduce and tn__scan. */
tn_tensor tn__complex_total_product(tn_tensor t, int axis);
tn_tensor tn__complex_running_product(tn_tensor t, int axis);

#endif
