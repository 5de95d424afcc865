/* Estimates of eigenvalues. */
#ifndef TN_SOLVE_SPECTRUM_H
#define TN_SOLVE_SPECTRUM_H

#include "sparse/packed.h"

enum { TN__LANCZOS_STEPS = 12 }; /* the most that an estimate takes */

/* The lowest and the highest eigenvalue of a symmetric tridiagonal matrix, which it overwrites; NaN if it has none. */
void tn__tridiagonal_extremes(int size, double *diagonal, double *beside, double extremes[2]);

/* Gershgorin's bound on the spectral radius of D^-1 A, given the reciprocals of the diagonal. */
double tn__radius_bound(const tn__csr *a, const double *inverse);

/* A close estimate of that radius from below, for a symmetric matrix whose diagonal has one sign. */
tn_status tn__radius_estimate(const tn__csr *a, const double *inverse, double *radius);

/* The same on the device. Call it inside a frame. */
tn_status tn__packed_radius_estimate(const tn__packed *a, tn_tensor inverse, int steps, double *radius);

#endif
