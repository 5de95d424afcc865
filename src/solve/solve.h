/* A solve without its history. Call these inside a frame. */
#ifndef TN_SOLVE_SOLVE_H
#define TN_SOLVE_SOLVE_H

#include "solve/system.h"

enum { TN__DEFAULT_ITERATIONS = 20000 };

static inline double tn__default_tolerance(tn_dtype type) { return type == TN_F64 ? 1e-8 : 1e-5; }

/* Solves for a b that fits the system, with options that have been checked. `*used`, which the caller frees, is the
 * preconditioner that was set up last, if any. */
tn_tensor tn__solve(const tn__system *system, tn_tensor b, const tn_solve_options *options, tn_solve_report *report,
                    tn_preconditioner **used);

/* The time that a device has spent on building kernels so far. */
double tn__compile_seconds(tn_device *device);

/* A clock that stands still meanwhile. */
double tn__work_seconds(tn_device *device);

/* Gives x, which solves the system for b, its history. */
tn_tensor tn__solution_with_history(const tn__system *system, const tn_solve_options *options, tn_tensor b,
                                    tn_tensor x);

#endif
