/* The programs that a back end has met, by their source, and the kernel objects made of them. All of it is under the
 * back end's lock. */
#ifndef TN_BACKEND_OPENCL_PROGRAM_H
#define TN_BACKEND_OPENCL_PROGRAM_H

#include "backend/opencl/build.h"

/* A kernel function of a built program. It keeps the cl_kernels that routines have done with. */
typedef struct tn__cl_entry tn__cl_entry;

typedef struct tn__cl_program {
    tn__cl_order order; /* its source, and once it is built the driver's program */
    bool building;      /* by some batch, outside the lock */
    size_t users;       /* batches that need it, and kernels that are lent; it stays while there are any */
    uint64_t hash, last_use;
    tn__cl_entry *entries;
    struct tn__cl_program *next;
} tn__cl_program;

/* What a preparer learns of one kernel of a program. Use it within the same call of the preparer. */
typedef struct tn__cl_function {
    tn__cl_entry *entry; /* NULL if the program is not built yet. The limits below are then the most generous */
    const char *source, *name;
    size_t group_limit;   /* this kernel's own, within the device's; build again for a smaller group if it is too low */
    uint64_t local_bytes; /* that it declares */
} tn__cl_function;

/* Describes the kernel called `name` in `source`, which may hold several. A program that is not built is left to the
 * batch; if that could not build it, this gives the failure, such as TN_ERR_BUILD with the compiler's log. */
tn_status tn__cl_compile(tn__cl *cl, const char *source, const char *name, tn__cl_target target,
                         tn__cl_function *function);

/* Its two halves. A program lasts until tn__cl_programs_trim drops it. */
tn_status tn__cl_program_of(tn__cl *cl, const char *source, tn__cl_target target, tn__cl_program **program);
tn_status tn__cl_function_of(tn__cl *cl, tn__cl_program *program, const char *name, tn__cl_function *function);

/* A cl_kernel that nobody else has. Its arguments hold anything. */
tn_status tn__cl_lend_kernel(tn__cl_entry *entry, cl_kernel *kernel);
void tn__cl_take_kernel_back(tn__cl_entry *entry, cl_kernel kernel);

/* If there are too many programs, drops those that have gone longest without use. Says whether it did. */
bool tn__cl_programs_trim(tn__cl *cl);
void tn__cl_programs_close(tn__cl *cl);

#endif
