/* With TN__CL_SLOW_LAUNCHES the driver takes as long over a plan as Tenon takes to build and find it. So in a run of
 * launches, a thread of the library's makes the calls, while the caller goes on to its next graph. One such thread
 * serves all devices.
 *
 * The order of a queue stays as it was given: each call that queues, waits or frees first lets the backlog empty; see
 * driver_guard.h. A job that fails disables its device, so whatever hands results out ends in tn__cl_check_queued. */
#ifndef TN_BACKEND_OPENCL_BACKLOG_H
#define TN_BACKEND_OPENCL_BACKLOG_H

#include "backend/opencl/routine.h"

typedef struct tn__cl_write {
    cl_mem buffer;
    size_t offset, bytes;
    const void *data;
} tn__cl_write;

typedef struct tn__cl_job {
    tn_status (*run)(const struct tn__cl_job *job);
    tn__cl *cl;
    tn__cl_routine *routine;
    tn__cl_write write;
    tn__launch launch;
} tn__cl_job;

/* A job for the caller to fill in and post at once, or NULL if it had better do the work itself. */
tn__cl_job *tn__cl_job_begin(tn__cl *cl);

/* Gives the job's number, which is above 0. */
uint64_t tn__cl_job_post(void);

/* Waits until the jobs up to this one are done. */
void tn__cl_await_job(uint64_t number);

/* As tn__cl_check, for a call that waits for the queue or marks its end. It also gives the failure of a job. */
tn_status tn__cl_check_queued(tn__cl *cl, cl_int code, const char *call);

/* From now on somebody else may queue work after Tenon's, which must therefore be there when a call returns. */
void tn__cl_expose_queue(tn__cl *cl);

#endif
