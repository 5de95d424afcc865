/* One open OpenCL device: what it allows, how it misbehaves, and how it likes its kernels. */
#ifndef TN_BACKEND_OPENCL_CONTEXT_H
#define TN_BACKEND_OPENCL_CONTEXT_H

#include "backend/backend.h"
#include "backend/opencl/driver_guard.h"
#include "backend/opencl/tables.h"
#include "base/os_thread.h"
#include <CL/cl.h>
#include <tenon/tuning.h>

typedef enum tn__cl_vendor { TN__CL_OTHER, TN__CL_NVIDIA, TN__CL_AMD, TN__CL_INTEL, TN__CL_ARM } tn__cl_vendor;

typedef enum tn__cl_quirk {
    TN__CL_SLOW_FMA = 1,              /* fma() is emulated: write a * b + c or mad() */
    TN__CL_LOW_GROUP_LIMIT = 2,       /* every kernel reports 256, even one that was compiled for a larger group */
    TN__CL_SLOW_BUFFER_ARGUMENTS = 4, /* see memory.h */
    TN__CL_EAGER = 8,                 /* work starts as it is queued, so a flush only costs time */
    TN__CL_NO_FORCED_INLINE = 16,     /* always_inline leads to wrong code */
    TN__CL_SERIAL_COMPILER = 32,      /* builds take turns, so more threads gain nothing */
    TN__CL_COSTLY_BINARIES = 64,      /* see unit.h */
    TN__CL_LOSES_STORES = 128,        /* see prelude_split_loops.cl */
    TN__CL_SKIPS_ROUNDING = 256,      /* see prelude_kept_rounding.cl */
    TN__CL_ONE_CALLER = 512,          /* see driver_guard.h */
    TN__CL_IGNORES_LINE = 1024,       /* a build's log takes no notice of #line */
    TN__CL_SLOW_LAUNCHES = 2048,      /* see backlog.h */
    TN__CL_SHARES_NEGATIONS = 4096,   /* see write_value in emit/values.c */
    TN__CL_KEEPS_OPTIONS = 8192,      /* once a build has had -w, no later one in the process warns */
    TN__CL_LOCKED_COMPILER = 16384,   /* see helpers.h */
    TN__CL_UNMASKED_LOADS = 32768,    /* see prelude_unmasked_loads.cl */
    TN__CL_UNFUSED_F64 = 65536        /* see prelude_unfused_f64.cl */
} tn__cl_quirk;

#define X(name, ...) int name;
#define CONSTANT(name) int name;
typedef struct tn__cl_tuning {
    TN__CL_PARAMETERS(X)
    TN__CL_COST_CONSTANTS(CONSTANT)
    TN__CL_TILES(X)
} tn__cl_tuning;
#undef CONSTANT
#undef X

#define X(enumerator, ...) enumerator,
typedef enum tn__cl_path { TN__CL_PATHS(X) TN__CL_PATH_COUNT } tn__cl_path;
#undef X

/* Of a path's self-check. One that was short of memory has shown nothing, and leaves the path unchecked. */
typedef enum tn__cl_verdict { TN__CL_UNCHECKED, TN__CL_CHECKING, TN__CL_PASSED, TN__CL_FAILED } tn__cl_verdict;

enum { TN__CL_COUNTERS = 16384, TN__CL_COUNTER_BYTES = 2 * TN__CL_COUNTERS * 4, TN__CL_LARGE_LOCAL_BYTES = 208 * 1024 };

/* See memory.h. */
typedef struct tn__cl_zone {
    size_t next, freed; /* where the search goes on, and the cells freed since it began */
} tn__cl_zone;

typedef struct tn__cl_arena {
    tn__monitor lock;       /* over the marks and the search */
    _Atomic(cl_mem) buffer; /* set once, after `marks` */
    unsigned char *marks;   /* whether each cell is taken */
    tn__cl_zone common, reserve;
} tn__cl_arena;

typedef struct tn__cl {
    /* Obey `base.info`: max_group_size, local_bytes and has_f64, which options may have lowered. */
    tn__backend base;
    /* Over `tuning`, `counters`, the making of `timing_queue`, and the programs. It follows the graph's lock, and comes
     * before the arena's. Nobody holds it during a build or a wait for the device. */
    tn__monitor lock;
    cl_command_queue timing_queue; /* made on demand, so that `queue` pays nothing for time stamps */
    atomic_bool unflushed;         /* something was queued since the last clFlush */
    atomic_bool queue_is_exposed;  /* see backlog.h, for this and the next */
    _Atomic uint64_t run_length;

    tn__cl_vendor vendor;
    int capability;  /* NVIDIA's compute capability, such as 90; else 0 */
    unsigned quirks; /* tn__cl_quirk */
    tn__cl_tuning tuning;
    bool use_vendor_paths;
    _Atomic(tn__cl_verdict) verdicts[TN__CL_PATH_COUNT];
    _Atomic int mma_local_bytes; /* the most that an mma tile may take, once a self-check has met a limit; else 0 */

    /* The backlog's thread reads these, so they share no cache line with what each launch writes. */
    cl_device_id device;
    cl_context context;
    cl_command_queue queue;

    char build_options[128];        /* of every program */
    uint64_t reported_buffer_bytes; /* see memory.h */
    tn__cl_arena arena;
    void *counters;            /* TN__CL_COUNTERS uints for each of the two queues, which are zero between kernels */
    _Atomic uint64_t releases; /* of buffers; a new one may then have an old one's handle */
    struct tn__cl_programs *programs;
    struct tn__cl_recipes *recipes;
    struct tn__cl_staging *staging;
} tn__cl;

extern const tn__backend_calls tn__cl_calls;
extern const tn__interop_calls tn__cl_interop;
extern const tn__event_calls tn__cl_events;
extern const tn__tuning_calls tn__cl_tuning_calls;

/* For a back end's locks. In the child of a fork their holders are gone, and the back end can only fail and close. */
static inline void tn__cl_enter(tn__monitor *lock) {
    if (tn__cl_may_call())
        tn__monitor_enter(lock);
}

static inline void tn__cl_leave(tn__monitor *lock) {
    if (tn__cl_may_call())
        tn__monitor_leave(lock);
}

/* The OpenCL back end behind `backend`, or NULL if it is another. */
static inline tn__cl *tn__cl_of(tn__backend *backend) {
    return backend->calls == &tn__cl_calls ? (tn__cl *)backend : NULL;
}

/* Opens a back end on somebody's in-order queue, and retains that and its context. */
tn_status tn__cl_adopt(cl_command_queue queue, const tn_open_options *options, tn__backend **backend);

/* Raises the failure of an OpenCL call, as TN_ERR_MEMORY or TN_ERR_DEVICE; TN_OK for CL_SUCCESS. */
tn_status tn__cl_check(cl_int code, const char *call);

/* Whether a vendor path may be used: the device suits it, options allow it, and its self-check passed. The check runs
 * at the first call, or for a preparer before it is called again (see batch.h). To the check itself, the answer is
 * true. */
bool tn__cl_path_on(tn__cl *cl, tn__cl_path path);

/* The same, with the reason if it may not. */
tn_vendor_path_state tn__cl_path_state(tn__cl *cl, tn__cl_path path);
const char *tn__cl_path_name(tn__cl_path path);

/* Runs a self-check unless it has a verdict, or waits for the thread that is running it. It needs no lock. */
tn__cl_verdict tn__cl_check_path(tn__cl *cl, tn__cl_path path);

/* The self-checks. Each runs its kernels on known values, and gives TN_OK only if the results are right. */
#define X(enumerator, name, lowest, highest, check) tn_status check(tn__cl *cl);
TN__CL_PATHS(X)
#undef X

#endif
