/* The inside of a set of parameters. An optimiser keeps its own state in a second set. */
#ifndef TN_NN_PARAMETERS_H
#define TN_NN_PARAMETERS_H

#include "nn/layer.h"
#include <tenon/train.h>

#define TN__STATE_PREFIX "optimizer/"

typedef struct tn__parameter {
    char *name;
    tn_tensor tensor; /* no scope owns it */
    bool trained;
} tn__parameter;

struct tn_parameters {
    tn__parameter *entries;
    size_t count, capacity, trained_count;
};

/* Adds an entry under a name that the caller has checked, and returns its handle. Call it inside a frame. */
tn_tensor tn__parameters_add(tn_parameters *parameters, const char *name, tn_tensor value, bool trained);

/* Free the entries after the first `count`; or all, and their room, but not the set. */
void tn__parameters_cut(tn_parameters *parameters, size_t count);
void tn__parameters_clear(tn_parameters *parameters);

#endif
