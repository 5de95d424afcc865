/* A routine is a list of steps, each a kernel with its range and arguments. A family only describes them:
 *
 *     TN__TRY(tn__cl_compile(cl, source, "map", TN__CL_PLAIN, &function));
 *     tn__cl_step(routine, &function, tn__cl_line(groups, group_size));
 *     tn__cl_pass_place(routine, tn__operand_place(kernel, 0), sizeof(cl_int));
 *     tn__cl_pass_int(routine, count, sizeof(cl_int));
 *
 * Failures stick to the routine, so these calls need no checks. Each step has a cl_kernel of its own, and a launch
 * sets only the arguments that changed: fixed ones cost nothing. */
#ifndef TN_BACKEND_OPENCL_ROUTINE_H
#define TN_BACKEND_OPENCL_ROUTINE_H

#include "backend/opencl/program.h"
#include "base/dtype.h"

typedef struct tn__cl_routine tn__cl_routine;

/* Work-groups, and work-items in each. A step with no groups is not launched. */
typedef struct tn__cl_range {
    cl_uint rank;
    size_t groups[3], local[3];
} tn__cl_range;

static inline tn__cl_range tn__cl_line(size_t groups, size_t local) { return (tn__cl_range){1, {groups}, {local}}; }

/* Starts a step. The calls below give its arguments, in order. */
void tn__cl_step(tn__cl_routine *routine, const tn__cl_function *function, tn__cl_range range);

/* Where an array starts: `offset` elements of `size` bytes into an operand, or into one of these. */
enum {
    TN__SCRATCH = -1,
    TN__FAULT_WORD = -2,
    TN__COUNTERS = -3 /* uint[TN__CL_COUNTERS]; leave them at zero */
};

typedef struct tn__place {
    int slot;
    int64_t offset;
    size_t size;
    bool arena_relative; /* the kernel is also passed the arena, and takes a NULL pointer to mean that */
} tn__place;

static inline tn__place tn__operand_place(const tn__kernel *kernel, int slot) {
    const tn__operand *operand = &kernel->operands[slot];
    return (tn__place){slot, operand->layout.offset, tn__types[operand->type].size, false};
}

/* Asks for uninitialised scratch memory, at a multiple of 256 bytes. */
tn__place tn__scratch_place(tn__cl_routine *routine, int64_t count, size_t size);

/* Values that change with each launch. `bytes` is a parameter's size; a narrow one gets the low bytes. A place is two
 * parameters: a pointer, which is NULL for an operand without elements, and the offset with the launch's shift. */
void tn__cl_pass_place(tn__cl_routine *routine, tn__place place, size_t bytes);
void tn__cl_pass_pointer(tn__cl_routine *routine, tn__place place);
void tn__cl_pass_offset(tn__cl_routine *routine, tn__place place, size_t bytes);
void tn__cl_pass_scalar(tn__cl_routine *routine, int slot, size_t bytes);
void tn__cl_pass_arena(tn__cl_routine *routine);

/* Fixed values. The bytes, of any size, are copied. */
void tn__cl_pass_int(tn__cl_routine *routine, int64_t value, size_t bytes);
void tn__cl_pass_bytes(tn__cl_routine *routine, const void *value, size_t bytes);

/* Offsets, scalars and fixed values between these two are the members, without gaps, of one parameter of `bytes`. A
 * driver takes some time over each parameter. A step has at most one such struct. */
void tn__cl_begin_struct(tn__cl_routine *routine, size_t bytes);
void tn__cl_end_struct(tn__cl_routine *routine);

/* Names the variant, as in "reduce rows vec4". The launch sizes are added to it. */
void tn__cl_describe(tn__cl_routine *routine, const char *format, ...) TN__PRINTF(2, 3);

/* Forgets all steps and scratch, to start again with another variant. */
void tn__cl_routine_clear(tn__cl_routine *routine);

/* What each family implements: fills an empty routine. It runs under the back end's lock, and again if it named a
 * program that was not built yet; see batch.h. */
typedef tn_status tn__cl_preparer(tn__cl *cl, const tn__kernel *kernel, tn__cl_routine *routine);
#define TN__CL_DECLARE_FAMILY(NAME, name, ...) tn__cl_preparer tn__cl_prepare_##name;
tn__cl_preparer tn__cl_prepare_map, tn__cl_prepare_reduce, tn__cl_prepare_pass;
TN__FAMILIES(TN__CL_DECLARE_FAMILY)

/* For a batch, under the lock. The first makes a routine with `prepare`, which gets `kernel` as it is, NULL too. */
tn_status tn__cl_routine_make(tn__cl *cl, tn__cl_preparer *prepare, const tn__kernel *kernel, tn__routine **routine);
void tn__cl_routine_free(tn__routine *routine);

tn_status tn__cl_routine_launch(tn__backend *backend, tn__routine *routine, const tn__launch *launch);
void tn__cl_routine_discard(tn__backend *backend, tn__routine *routine);

/* Timed work goes to a queue of its own. The first call waits for all other work and gives that queue. The second
 * waits for `event`, adds its time on the device to `*seconds`, and releases it. */
tn_status tn__cl_timing_begin(tn__cl *cl, cl_command_queue *queue);
tn_status tn__cl_timing_end(cl_event event, double *seconds);

/* For self-checks: prepares and runs a routine once on copies of `count` host arrays, as operands 0 and up with no
 * shifts, scalars or faults, and copies them all back. It does not count as a launch. */
typedef struct tn__cl_array {
    void *data;
    size_t bytes;
} tn__cl_array;
tn_status tn__cl_run_once(tn__cl *cl, tn__cl_preparer *prepare, const tn__kernel *kernel, size_t count,
                          const tn__cl_array *arrays);

#endif
