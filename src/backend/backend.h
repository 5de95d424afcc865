/* What a back end provides: memory, and running one kernel description. It knows no graph.
 *
 * All calls but `finish` are made under the runtime's lock. Work runs in the order that it was given, so memory may
 * be reused as soon as its last kernel is queued. A call that fails raises a message; see base/error.h. */
#ifndef TN_BACKEND_BACKEND_H
#define TN_BACKEND_BACKEND_H

#include "backend/kernel.h"
#include "base/error.h"

typedef struct tn__backend tn__backend;

/* A kernel that is ready to launch, with its sizes. A back end's own struct starts with this one. */
typedef struct tn__routine {
    size_t scratch_bytes; /* of uninitialised memory that each launch needs */
    int launches;         /* how many kernels one launch counts as */
    char summary[128];    /* the variant and its launch size, for TENON_DEBUG and tn_profile */
    const char *source;   /* the generated code, or a listing, if the back end's `debug` is set */
    bool shown;           /* the source has been printed; starts false */
} tn__routine;

/* What changes from one launch of a routine to the next. */
typedef struct tn__launch {
    void *memory[TN__MAX_OPERANDS];  /* NULL for a position, or an operand without elements */
    int64_t shift[TN__MAX_OPERANDS]; /* a multiple of TN__SHIFT_MULTIPLE */
    tn__scalar scalars[TN__MAX_SCALARS];
    void *scratch;
    /* For TN__OP_CHECK: an array of uint32_t, and the word of it that a bad index raises, by an atomic maximum, to
     * min(b, UINT32_MAX - 1) + 1. */
    void *faults;
    uint32_t fault_word;
    double *seconds; /* unless NULL: wait for the kernel, and write its time here */
} tn__launch;

typedef struct tn__backend_calls {
    /* Memory is a `void *` that only the back end looks into. Sizes are never 0. */
    tn_status (*allocate)(tn__backend *backend, size_t bytes, void **memory);
    void (*release)(tn__backend *backend, void *memory, size_t bytes);

    /* Both are done with `data` when they return. Offsets are in bytes. */
    tn_status (*upload)(tn__backend *backend, void *memory, size_t offset, const void *data, size_t bytes);
    tn_status (*download)(tn__backend *backend, void *memory, size_t offset, void *data, size_t bytes);

    /* Compiles whatever the kernel needs. `kernel` does not outlive the call. */
    tn_status (*prepare)(tn__backend *backend, const tn__kernel *kernel, tn__routine **routine);
    void (*discard)(tn__backend *backend, tn__routine *routine);

    /* TN_ERR_MEMORY means that nothing was queued, and that the launch may be tried again. */
    tn_status (*launch)(tn__backend *backend, tn__routine *routine, const tn__launch *launch);

    tn_status (*flush)(tn__backend *backend);  /* starts the queued work, without waiting */
    tn_status (*finish)(tn__backend *backend); /* waits for it; may run beside any other call */
    void (*close)(tn__backend *backend);       /* frees the back end itself */
} tn__backend_calls;

enum { TN__HALF_RUN = 8 };

/* A back end's own struct starts with this one. Its `open` zeroes it and fills in the first group of members. */
struct tn__backend {
    const tn__backend_calls *calls;
    tn_device_info info;   /* after tn__backend_limit */
    size_t argument_bytes; /* that one kernel may take; at least 1024 */
    int64_t strands;       /* that fill it, in a product with a graph; 0 if it gains nothing from TN__STRANDS */
    bool half_units;       /* it has matrix units, which read f16 and bf16 in aligned runs of TN__HALF_RUN */
    bool host_memory;      /* its memory is plain pointers, and its work is done when a call returns */

    bool debug;            /* TENON_DEBUG is set */
    tn_stats stats;        /* the back end itself counts `compiles` and `cache_loads` */
    struct tn__pool *pool; /* see buffer.h */
    tn__failure *disabled; /* the driver failure after which nothing more may run */
    tn_profile_callback profile;
    void *profile_user;
};

/* Lowers the limits in `info` to those of `options`. */
void tn__backend_limit(tn_device_info *info, const tn_open_options *options);

/* Launches, counts and traces a routine. Short of memory, it empties the pool and tries once more. Any other failure
 * disables the back end. */
tn_status tn__backend_launch(tn__backend *backend, tn__routine *routine, tn__launch *launch);

/* Passes `status` on, and disables the back end if it is TN_ERR_DEVICE. */
tn_status tn__backend_guard(tn__backend *backend, tn_status status);

/* The host back end. */
void tn__host_describe(tn_device_info *info);
tn_status tn__host_open(const tn_open_options *options, tn__backend **backend);

/* The OpenCL back end. Without a driver, or in a build without OpenCL, the count is 0. */
size_t tn__opencl_count(void);
tn_status tn__opencl_describe(size_t index, tn_device_info *info);
tn_status tn__opencl_open(size_t index, const tn_open_options *options, tn__backend **backend);

#endif
