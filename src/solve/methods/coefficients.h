/* Scalars of the methods that work them out on the host. There they are complex for any system. */
#ifndef TN_SOLVE_METHODS_COEFFICIENTS_H
#define TN_SOLVE_METHODS_COEFFICIENTS_H

#include "solve/methods/iteration.h"
#include <complex.h>

/* Reads all of a real or complex tensor. */
tn_status tn__fetch_coefficients(tn_tensor t, double complex *values);

/* A vector of the system's scalars, and a weak one. */
tn_tensor tn__coefficient_vector(const tn__iteration *it, int64_t count, const double complex *values);
tn_tensor tn__weak_coefficient(const tn__iteration *it, double complex value);

#endif
