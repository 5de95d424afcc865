/* Finding, opening and watching devices. */
#ifndef TENON_DEVICE_H
#define TENON_DEVICE_H

#include <tenon/base.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct tn_device tn_device;

typedef enum tn_device_kind {
    TN_DEVICE_HOST = 0, /* Tenon's own CPU back end, which needs no driver */
    TN_DEVICE_GPU = 1,
    TN_DEVICE_CPU = 2, /* a CPU behind an OpenCL driver */
    TN_DEVICE_OTHER = 3
} tn_device_kind;

/* What a device is and what it allows. A figure that is unknown, or has no meaning there, is 0. */
typedef struct tn_device_info {
    char spec[32]; /* opens exactly this device: "host" or "opencl:N" */
    char name[128];
    char vendor[128];
    char driver[128];
    char opencl_version[128]; /* empty on `host` */
    tn_device_kind kind;
    uint32_t compute_units;
    uint32_t clock_mhz;
    uint32_t max_group_size;
    double flops; /* estimated f32 peak, without tensor cores */
    uint64_t memory_bytes;
    uint64_t max_buffer_bytes;
    uint64_t cache_bytes;
    uint64_t local_bytes;
    uint64_t constant_bytes;
    bool has_f64;
    bool has_f16; /* native arithmetic; f16 tensors work everywhere */
    bool unified_memory;
    bool is_default; /* what tn_open(NULL, ...) picks; only tn_device_at says */
    /* Indexed by tn_dtype: the elements in one of an OpenCL device's native vectors. 0 for a type it lacks. */
    uint64_t vector_width[32];
} tn_device_info;

/* How many devices there are: `host`, then every OpenCL device. At least 1. */
TN_API size_t tn_device_count(void);

/* Describes device `index` of that list. Pass `sizeof *info` as `size`. */
TN_API tn_status tn_device_at(size_t index, tn_device_info *info, size_t size);

/* Describes an open device, with any limits that its options set. Pass `sizeof *info` as `size`. */
TN_API tn_status tn_device_describe(tn_device *dev, tn_device_info *info, size_t size);

/* The name of an open device, valid until it is closed; "" for any other pointer. */
TN_API const char *tn_device_name(tn_device *dev);

/* Writes what to install or register so that a GPU appears, or "" if nothing is amiss. Returns the length of the
 * whole text, as snprintf does. */
TN_API size_t tn_driver_advice(char *text, size_t size);

/* How f32 matmuls and convolutions may use tensor cores. Devices without them always compute in f32. */
typedef enum tn_precision {
    TN_PRECISION_F32 = 0,   /* f32 multiplications and additions */
    TN_PRECISION_SPLIT = 1, /* each factor split into narrow parts; about as accurate as f32 */
    TN_PRECISION_TF32 = 2   /* factors rounded to 11 significant bits */
} tn_precision;

/* A limit of 0 leaves the device's own. Limits can only be lowered. */
typedef struct tn_open_options {
    size_t size;
    uint64_t memory_bytes; /* tensors and the pool together */
    uint64_t max_buffer_bytes;
    uint64_t local_bytes;
    uint32_t max_group_size;
    bool use_f64;          /* default true; false treats the device as one without f64 */
    bool use_vendor_paths; /* default true, unless TENON_VENDOR_PATHS=0; false runs portable kernels only */
} tn_open_options;

/* Fills in the defaults. Pass `sizeof *options` as `size`. */
TN_API void tn_open_defaults(tn_open_options *options, size_t size);

/* Opens a device. `spec` is "auto" (the GPU with most FLOP/s, else `host`), "host", "gpu", "opencl" (the best OpenCL
 * device of any kind), "opencl:N", "most-memory" (GPUs first, `host` last), or part of a device's name, in any case.
 * NULL means $TENON_DEVICE, else "auto". An explicit spec never falls back. On failure `*dev` is NULL.
 *
 * A driver that Tenon was not tested on gets a self-check, once. If it fails, "auto" passes over the device, and any
 * other spec gives TN_ERR_DEVICE, with "self-check" in the message. */
TN_API tn_status tn_open(const char *spec, tn_device **dev);
TN_API tn_status tn_open_with(const char *spec, tn_device **dev, const tn_open_options *options);

/* One problem of a self-check. The strings are valid during the callback. */
typedef struct tn_self_check_result {
    const char *variant; /* of the kernels: "usual", then after a failure "split loops" and "unoptimised" */
    const char *name;    /* such as "matmul" */
    tn_status status;    /* TN_ERR_UNSUPPORTED is no failure: the device lacks what the problem needs, such as f64 */
    const char *message; /* empty for TN_OK */
} tn_self_check_result;

/* It must not call Tenon. */
typedef void (*tn_self_check_callback)(const tn_self_check_result *result, void *user);

/* Compares each family of portable kernels on a device with `host`, whatever is known of its driver, and keeps the
 * verdict for tn_open. Gives TN_ERR_DEVICE if no variant gets every answer right. `callback` may be NULL. */
TN_API tn_status tn_self_check(const char *spec, tn_self_check_callback callback, void *user);

/* Frees everything on the device. Its tensors then give errors. NULL is harmless. */
TN_API void tn_close(tn_device *dev);

/* Queues the device's pending assignments and waits for all its work. Reports an index that was out of range. */
TN_API tn_status tn_sync(tn_device *dev);

/* Sets the precision of the matmuls that are called for from now on. It starts as TN_PRECISION_F32. */
TN_API tn_status tn_set_precision(tn_device *dev, tn_precision precision);

/* Memory now, and counts since the device was opened. */
typedef struct tn_stats {
    uint64_t bytes_in_use;
    uint64_t bytes_pooled;  /* free, but kept for reuse */
    uint64_t bytes_peak;    /* the most in use at once */
    uint64_t host_bytes;    /* Tenon's own bookkeeping, for all devices together */
    uint64_t kernels;       /* launches */
    uint64_t compiles;      /* programs built from source */
    uint64_t cache_loads;   /* programs taken from the cache on disk */
    uint64_t allocations;   /* buffers asked of the driver or the system */
    uint64_t plans;         /* graphs that were not in the plan cache */
    double compile_seconds; /* spent on those compiles and cache loads */
} tn_stats;

/* Reads the device's figures. Pass `sizeof *stats` as `size`. */
TN_API tn_status tn_device_stats(tn_device *dev, tn_stats *stats, size_t size);

/* Gives pooled memory back, and starts `bytes_peak` again from what is in use. */
TN_API tn_status tn_trim(tn_device *dev);

/* Told of each kernel after it has run: what it is, with its launch size, and its time on the device. It must not
 * call Tenon. */
typedef void (*tn_profile_callback)(const char *kernel, double seconds, void *user);

/* Times every kernel on `dev`, waiting for each, until it is called again with NULL. */
TN_API tn_status tn_profile(tn_device *dev, tn_profile_callback callback, void *user);

#ifdef __cplusplus
}
#endif

#endif
