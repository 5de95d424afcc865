/* Gradients, by one tensor or by a tuple of them. */
#include "expr/function.h"
#include <tenon/grad.h>

enum { GRAD, VJP };

static tn_tensor differentiate(tn__arguments *a) {
    bool several = tn__arg(a, "x")->kind == TN__VALUE_SEQUENCE;
    size_t count = 1;
    tn_tensor y = tn__arg_tensor(a, "y"), only = several ? TN_NONE : tn__arg_tensor(a, "x");
    const tn_tensor *wrt = several ? tn__arg_tensors(a, "x", &count) : &only;
    tn_tensor *grads = tn__evaluation_allocate(a->evaluation, count, sizeof *grads);
    if (!wrt || !grads)
        return TN_NONE;
    if (a->builtin->with.detail == VJP)
        tn_vjp(y, tn_cast(tn__arg_tensor(a, "cotangent"), tn_dtype_of(y)), count, wrt, grads);
    else
        tn_grad(y, count, wrt, grads);
    return several ? tn__return_tuple(a, count, grads) : grads[0];
}

static const tn__builtin builtins[] = {
    {"grad", "y, x", differentiate, {GRAD}},
    {"vjp", "y, x, cotangent", differentiate, {VJP}},
};

const tn__topic tn__gradient_topic = {"gradients", builtins, TN__COUNT(builtins), false};
