/* The loop of a recurrent layer, for any cell. */
#ifndef TN_NN_RECURRENT_H
#define TN_NN_RECURRENT_H

#include "nn/layer.h"

typedef struct tn__recurrence {
    /* Replaces h, and c if there is one, given a step's input[batch, ...]. */
    void (*cell)(const void *user, tn_tensor input, tn_tensor *h, tn_tensor *c);
    const void *user;
    tn_tensor h, c;    /* [batch, hidden]; the second may be TN_NONE */
    tn_tensor lengths; /* as in tn_recurrent_options */
    bool reverse;
} tn__recurrence;

/* Runs over inputs[steps, batch, ...], leaves the last state in `recurrence`, and gives each step's h. Call it inside
 * a frame. */
tn_tensor tn__recur(tn__recurrence *recurrence, tn_tensor inputs);

#endif
