/* Gradients against central differences. */
#ifndef TESTS_SPARSE_DIFFERENCES_H
#define TESTS_SPARSE_DIFFERENCES_H

#include "support/support.h"

typedef tn_tensor function_of_two(tn_tensor a, tn_tensor b);

/* Checks the gradients of a random weighted sum of f(a, b) by each f64 operand, along random directions. `b` may be
 * TN_NONE. */
void check_gradients(function_of_two *f, tn_tensor a, tn_tensor b);

#endif
