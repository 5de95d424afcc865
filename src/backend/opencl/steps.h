/* The inside of a routine: routine.c fills it in, and launch.c runs it. */
#ifndef TN_BACKEND_OPENCL_STEPS_H
#define TN_BACKEND_OPENCL_STEPS_H

#include "backend/opencl/routine.h"
#include "base/text.h"

typedef enum tn__cl_origin {
    TN__CL_FROM_BUFFER,
    TN__CL_FROM_OFFSET,
    TN__CL_FROM_SCALAR,
    TN__CL_FROM_ARENA
} tn__cl_origin;

/* An argument that a launch supplies. Fixed ones are set once, and not kept. */
typedef struct tn__cl_variable {
    tn__cl_origin origin;
    bool is_member;
    cl_uint position; /* among the kernel's parameters, or in the bytes of the step's struct */
    tn__place place;  /* of a scalar, only the slot */
    size_t bytes;
    uint64_t current; /* what the kernel holds now */
} tn__cl_variable;

typedef struct tn__cl_launch_step {
    cl_kernel kernel;
    tn__cl_entry *entry; /* that lent it */
    cl_uint rank, argument_count;
    size_t global[3], local[3]; /* a local size of 0 leaves it to the driver */
    size_t variables_end;       /* its variables follow those of the step before */
    unsigned char *members;     /* of its struct, if it has one */
    size_t struct_bytes;
    cl_uint struct_position;
} tn__cl_launch_step;

struct tn__cl_routine {
    tn__routine base;
    tn__cl *cl;
    tn_status status; /* the first failure while it was described */
    tn__cl_launch_step *steps;
    size_t step_count, step_capacity;
    tn__cl_variable *variables;
    size_t variable_count, variable_capacity;
    int slots, scalars; /* of a launch, up to the last that any variable reads */
    bool in_struct, may_join, has_run;
    cl_uint member_end;
    bool primed;       /* every variable's `current` is true... */
    uint64_t releases; /* ...as long as the device's count is still this */
    uint64_t last_job; /* that launches it; see backlog.h */
    tn__text source;
    const char *last_source;
};

static inline bool tn__cl_step_is_empty(const tn__cl_launch_step *step) {
    return step->global[0] == 0 || step->global[1] == 0 || step->global[2] == 0;
}

#endif
