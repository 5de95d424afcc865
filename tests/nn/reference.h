/* PyTorch's results, which make_expected.py stored, and the inputs that they are for. */
#ifndef TESTS_NN_REFERENCE_H
#define TESTS_NN_REFERENCE_H

#include "support/support.h"

/* The path of a file in this folder. */
const char *stored_path(const char *name);

tn_archive *open_expected(void);

/* A stored input of one of that script's kinds. `type` is for those that are floats. */
tn_tensor patterned(char kind, tn_dtype type, tn_shape shape, int seed);

#endif
