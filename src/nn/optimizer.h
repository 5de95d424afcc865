/* The inside of an optimiser: optimizer.c makes it, step.c runs it, and checkpoint.c stores it. */
#ifndef TN_NN_OPTIMIZER_H
#define TN_NN_OPTIMIZER_H

#include "nn/parameters.h"

/* What is kept for one trained parameter: handles of `state`, or TN_NONE where the kind has no use for them. */
typedef struct tn__moments {
    tn_tensor first;  /* the momentum, or the mean of the gradients */
    tn_tensor second; /* the sum or the mean of their squares */
    tn_tensor master; /* the parameter in f32 */
} tn__moments;

struct tn_optimizer {
    tn_parameters *parameters;
    tn_optimizer_kind kind;
    tn_optimizer_options options; /* with the kind's own values in place of NaN */
    double rate;
    int64_t steps;

    size_t count; /* of trained parameters */
    tn_tensor *weights;
    tn__moments *moments;
    tn_parameters state;

    /* With loss scaling, only the device knows which steps were skipped. Else these are TN_NONE. */
    struct {
        tn_tensor scale;
        tn_tensor taken;  /* steps that were not skipped */
        tn_tensor streak; /* of those, since the scale last changed */
    } scaling;
};

/* The name of a kind, as a checkpoint spells it. */
const char *tn__optimizer_name(tn_optimizer_kind kind);

static inline bool tn__is_adam(tn_optimizer_kind kind) { return kind == TN_ADAM || kind == TN_ADAMW; }

#endif
