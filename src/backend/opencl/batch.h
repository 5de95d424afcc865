/* Preparing many kernels at once, so that their programs can be built together, and outside every lock.
 *
 * A preparer never waits for a compiler. Where it names a program that is not built, or a vendor path that is not
 * checked, the batch takes note, gives a hopeful answer, and throws that routine away. When every kernel has had its
 * turn, the batch builds and checks all that it noted, and calls the preparer again for the kernels that are left. */
#ifndef TN_BACKEND_OPENCL_BATCH_H
#define TN_BACKEND_OPENCL_BATCH_H

#include "backend/opencl/routine.h"

/* As the back end's `prepare`, with any preparer. */
tn_status tn__cl_prepare_batch(tn__cl *cl, tn__cl_preparer *prepare, size_t n, const tn__kernel *const *kernels,
                               tn__routine **routines);

/* For a preparer's caller: as tn__cl_routine_make, but the batch builds no program for it. */
tn_status tn__cl_routine_sketch(tn__cl *cl, tn__cl_preparer *prepare, const tn__kernel *kernel, tn__routine **routine);

/* Notes a program that is not built, or raises the failure that this thread's batch met in building it. */
tn_status tn__cl_need_program(tn__cl_program *program);

/* The verdict on a path, which stays the same throughout one call of a preparer. Elsewhere the check runs at once. */
tn__cl_verdict tn__cl_need_verdict(tn__cl *cl, tn__cl_path path);

#endif
