/* Several kernels in one launch; see tn__joining. Each leader has a range of the work-groups, and the last of them to
 * finish runs that leader's followers. No group ever waits for another.
 *
 * Every member keeps a routine of its own, on one shared cl_kernel. Launching a member sets its arguments, and the last
 * one starts the kernel. */
#ifndef TN_BACKEND_OPENCL_JOINT_H
#define TN_BACKEND_OPENCL_JOINT_H

#include "backend/opencl/routine.h"

/* A family's promise that its routine is one step, on a line of groups, with KERNEL_PARAMETERS alone. Its template
 * declares no kernel if IN_JOINT is defined, and has
 *
 *     Room                                                                    a group's local memory
 *     INLINE void run_group(PROGRAM_PARAMETERS, index_t group, local Room *room)
 *
 * A follower's groups run one after another in the same room, with no barrier but their own. */
void tn__cl_allow_joint(tn__cl_routine *routine);

/* For a batch, as tn__cl_routine_make for each kernel. If they cannot share a launch, it makes no routine. */
tn_status tn__cl_joint_make(tn__cl *cl, tn__cl_preparer *prepare, size_t n, const tn__kernel *const *kernels,
                            tn__routine **routines);

#endif
