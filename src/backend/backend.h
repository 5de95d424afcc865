/* What a back end provides: memory, and running one kernel description. It knows no graph. A driver lists the devices
 * of one kind of back end, and opens them.
 *
 * `prepare`, `discard`, `launch`, `flush` and `finish` need no lock: threads may be in them at once, each with its own
 * routines. The other calls are made under the graph's lock. Work runs in the order that it was given, so memory may be
 * reused as soon as its last kernel is queued. A call that fails raises a message; see base/error.h. */
#ifndef TN_BACKEND_BACKEND_H
#define TN_BACKEND_BACKEND_H

#include "backend/kernel.h"
#include "backend/preferences.h"
#include "base/error.h"
#include <stdatomic.h>
#include <tenon/tuning.h>

typedef struct tn__backend tn__backend;

/* A kernel that is ready to launch, with its sizes. A back end's own struct starts with this one. */
typedef struct tn__routine {
    size_t scratch_bytes; /* of uninitialised memory that each launch needs */
    int launches;         /* how many kernels one launch counts as */
    char summary[128];    /* the variant and its launch size, for TENON_DEBUG and tn_profile */
    const char *source;   /* the generated code, or a listing, if the back end's `debug` is set */
    size_t references;    /* the planner's count */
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

/* Slices of rows of bytes, and where they lie on either side of a copy. */
typedef struct tn__block {
    size_t row_bytes, rows, slices;
    size_t offset, row_pitch, slice_pitch;   /* in the device's memory */
    size_t host_row_pitch, host_slice_pitch; /* each pitch is a multiple of the one before it */
} tn__block;

typedef enum tn__direction { TN__TO_DEVICE, TN__TO_HOST } tn__direction;

/* For memory that is shared with code outside Tenon. */
typedef struct tn__interop_calls {
    int dlpack_device_type; /* the DLDeviceType of the back end's memory */

    /* Gives memory an allocation of its own, which the calls below and everybody outside Tenon need. May be NULL. */
    tn_status (*isolate)(tn__backend *backend, void **memory, size_t bytes);

    /* Queues a copy. `data` is in use until the queue has passed it. */
    tn_status (*copy)(tn__backend *backend, void *memory, const tn__block *block, void *data, tn__direction direction);

    /* Waits for the queue and shows memory to the host, to be written whole or to be read. */
    tn_status (*map)(tn__backend *backend, void *memory, size_t offset, size_t bytes, tn__direction direction,
                     void **data);
    tn_status (*unmap)(tn__backend *backend, void *memory, void *data);

    tn_status (*pin)(tn__backend *backend, size_t bytes, void **data);
    void (*unpin)(tn__backend *backend, void *data, size_t bytes);

    /* Frees memory of `allocate` after the back end itself has closed. */
    void (*free_orphan)(void *memory, size_t bytes);

    /* Checks that somebody else's memory suits the back end and has `bytes`, and holds it until `let_go`. Says whether
     * it is known to start on a boundary of 64 bytes. */
    tn_status (*hold)(tn__backend *backend, void *memory, size_t bytes, bool *aligned);
    void (*let_go)(void *memory);
} tn__interop_calls;

/* An event may outlive its back end. The last three need no lock. */
typedef struct tn__event_calls {
    tn_status (*mark)(tn__backend *backend, void **event); /* the end of all that is queued */
    bool (*can_follow)(tn__backend *backend, void *event);
    tn_status (*follow)(tn__backend *backend, void *event); /* makes later work wait for it */
    tn_status (*wait)(void *event);
    bool (*is_done)(void *event);
    void (*forget)(void *event);
} tn__event_calls;

/* What stands behind <tenon/tuning.h>. An index is below its count. */
typedef struct tn__tuning_calls {
    size_t path_count, parameter_count;
    tn_vendor_path (*path_at)(tn__backend *backend, size_t index);
    tn_tuning_parameter (*parameter_at)(tn__backend *backend, size_t index);
    tn_status (*set)(tn__backend *backend, const char *name, int32_t value);
    tn_status (*measure)(tn__backend *backend, const char *name, int32_t *value);
    tn_status (*save)(tn__backend *backend, char *path, size_t size);
} tn__tuning_calls;

/* How far kernels give up speed for a driver that compiles the usual ones wrongly. */
typedef enum tn__caution { TN__USUAL, TN__SPLIT_LOOPS, TN__UNOPTIMISED, TN__CAUTION_COUNT } tn__caution;

typedef struct tn__backend_calls {
    /* Memory is a `void *` that only the back end looks into. Sizes are never 0. */
    tn_status (*allocate)(tn__backend *backend, size_t bytes, void **memory);
    void (*release)(tn__backend *backend, void *memory, size_t bytes);

    /* Both are done with `data` when they return. Offsets are in bytes. */
    tn_status (*upload)(tn__backend *backend, void *memory, size_t offset, const void *data, size_t bytes);
    tn_status (*download)(tn__backend *backend, void *memory, size_t offset, void *data, size_t bytes);

    /* Compiles whatever the kernels need, and fills `routines`, which start as NULL. After a failure the caller
     * discards those that were made. No kernel outlives the call. */
    tn_status (*prepare)(tn__backend *backend, size_t n, const tn__kernel *const *kernels, tn__routine **routines);
    void (*discard)(tn__backend *backend, tn__routine *routine);

    /* TN_ERR_MEMORY means that nothing was queued, and that the launch may be tried again. */
    tn_status (*launch)(tn__backend *backend, tn__routine *routine, const tn__launch *launch);

    tn_status (*flush)(tn__backend *backend);  /* starts the queued work, without waiting */
    tn_status (*finish)(tn__backend *backend); /* waits for it */
    void (*close)(tn__backend *backend);       /* frees the back end itself */

    /* Once, before any kernel is prepared. NULL if no driver compiles the kernels, so that they need no self-check. */
    void (*set_caution)(tn__backend *backend, tn__caution caution);

    const tn__interop_calls *interop;
    const tn__event_calls *events;  /* NULL if all work is done when its call returns */
    const tn__tuning_calls *tuning; /* NULL if there is nothing to tune */
} tn__backend_calls;

/* A back end's own struct starts with this one. Its `open` zeroes it and fills in the first group of members. */
struct tn__backend {
    const tn__backend_calls *calls;
    _Atomic(tn__failure *) disabled; /* the driver failure after which nothing more may run; it is set once */
    tn_device_info info;             /* after tn__backend_limit */
    size_t argument_bytes;           /* that one kernel may take; at least 1024 */
    tn__preferences preferences;
    bool tested;      /* Tenon's tests have run on such a device and driver */
    bool host_memory; /* its memory is plain pointers, and its work is done when a call returns */

    bool debug;     /* TENON_DEBUG is set */
    tn_stats stats; /* under the graph's lock, but for the next four; see tn__backend_stats */
    _Atomic uint64_t kernels, compiles, cache_loads; /* the back end itself counts the last two */
    _Atomic uint64_t compile_nanoseconds;
    struct tn__pool *pool;                /* see buffer.h */
    _Atomic(tn_profile_callback) profile; /* see tn__backend_set_profile */
    void *profile_user;
};

/* Lowers the limits in `info` to those of `options`. */
void tn__backend_limit(tn_device_info *info, const tn_open_options *options);

/* Makes a routine of each kernel, or on failure none, and guards the status. Give it all of a plan's kernels at once.
 */
tn_status tn__backend_prepare(tn__backend *backend, size_t n, const tn__kernel *const *kernels, tn__routine **routines);

/* Launches, counts and traces a routine. Short of memory, it empties the pool and tries once more. Any other failure
 * disables the back end. */
tn_status tn__backend_launch(tn__backend *backend, tn__routine *routine, tn__launch *launch);

/* Under the graph's lock: all the counts but `host_bytes`. */
tn_stats tn__backend_stats(const tn__backend *backend);

/* Callbacks run one at a time, whatever their device, and once this returns the old one is not running. */
void tn__backend_set_profile(tn__backend *backend, tn_profile_callback callback, void *user);

/* Passes `status` on, and disables the back end if it is TN_ERR_DEVICE. */
tn_status tn__backend_guard(tn__backend *backend, tn_status status);

/* Its devices have the specs "NAME:0", "NAME:1" and so on, or just "NAME" if there is always exactly one. */
typedef struct tn__driver {
    const char *name;
    size_t (*count)(void); /* this is what wakes a vendor's library; 0 if there is none */
    tn_status (*describe)(size_t index, tn_device_info *info);
    tn_status (*open)(size_t index, const tn_open_options *options, tn__backend **backend);
} tn__driver;

extern const tn__driver tn__host_driver, tn__opencl_driver;

/* Those of this build, `host` first, and then NULL. */
extern const tn__driver *const tn__drivers[];

#endif
