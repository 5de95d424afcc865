/* How kernels are fitted to a device: vendor paths, and tuning parameters. `host` has neither.
 *
 * Both lists, and the names in them, may change from one version to the next. */
#ifndef TENON_TUNING_H
#define TENON_TUNING_H

#include <tenon/device.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef enum tn_vendor_path_state {
    TN_VENDOR_PATH_ON = 0,
    TN_VENDOR_PATH_OFF = 1,     /* by the device's options, or TENON_VENDOR_PATHS=0 */
    TN_VENDOR_PATH_FAILED = 2,  /* its self-check did not pass */
    TN_VENDOR_PATH_UNSUITED = 3 /* it is for other hardware */
} tn_vendor_path_state;

/* Kernels for one vendor's hardware, such as its tensor cores. Unless a path is on, portable kernels do its work. */
typedef struct tn_vendor_path {
    char name[32];
    tn_vendor_path_state state;
} tn_vendor_path;

/* How many vendor paths there are; 0 for anything but an open OpenCL device. */
TN_API size_t tn_vendor_path_count(tn_device *dev);

/* Describes a path, running its self-check if that has not yet run. Pass `sizeof *path` as `size`. */
TN_API tn_status tn_vendor_path_at(tn_device *dev, size_t index, tn_vendor_path *path, size_t size);

#define TN_MAX_CANDIDATES 16

/* A choice, such as a tile's size, that changes speed and the order of sums, and nothing else. */
typedef struct tn_tuning_parameter {
    char name[32];
    char workload[32]; /* the kind of work that it bears on, such as "reduce" */
    int32_t value;     /* now */
    int32_t shipped;   /* without a stored profile */
    int32_t candidate_count;
    int32_t candidates[TN_MAX_CANDIDATES];
    /* It is a figure of the device, such as a tile's speed, by which kernels are chosen. Its only candidate is the
     * shipped value, but it also takes what tn_tuning_measure gives. */
    bool is_measured;
} tn_tuning_parameter;

/* How many parameters there are; 0 for anything but an open OpenCL device. */
TN_API size_t tn_tuning_count(tn_device *dev);

/* Describes one of them. Pass `sizeof *parameter` as `size`. */
TN_API tn_status tn_tuning_at(tn_device *dev, size_t index, tn_tuning_parameter *parameter, size_t size);

/* Gives a parameter one of its candidates, or a measured value, for work that is evaluated from now on. */
TN_API tn_status tn_tuning_set(tn_device *dev, const char *name, int32_t value);

/* Times kernels, and checks their results, to find the value of a parameter that `is_measured`. It sets nothing. A
 * value may depend on the parameters before it in the list. TN_ERR_UNSUPPORTED if the device cannot run those kernels.
 * A wrong result is a driver failure. */
TN_API tn_status tn_tuning_measure(tn_device *dev, const char *name, int32_t *value);

/* Stores the values as the profile that devices of this name open with. Writes the file's name to `path`, unless that
 * is NULL, cut to `size` bytes. */
TN_API tn_status tn_tuning_save(tn_device *dev, char *path, size_t size);

#ifdef __cplusplus
}
#endif

#endif
