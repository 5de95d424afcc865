/* The public face of vendor paths and tuning parameters. */
#include <tenon/tuning.h>

#include "base/memory.h"
#include "runtime/storage.h"

static tn__tuning_calls calls_or_zeros(const char *operation, tn_device *dev) {
    tn__tuning_calls calls = {0};
    tn__backend *backend;
    tn__enter_locked(operation);
    tn_status status = dev ? tn__device_backend(dev, &backend) : TN_OK;
    if (dev && status == TN_OK && backend->calls->tuning)
        calls = *backend->calls->tuning;
    tn__leave_status(status);
    return calls;
}

size_t tn_vendor_path_count(tn_device *dev) { return calls_or_zeros(__func__, dev).path_count; }

size_t tn_tuning_count(tn_device *dev) { return calls_or_zeros(__func__, dev).parameter_count; }

static tn_status tunable_backend(tn_device *dev, tn__backend **backend) {
    TN__TRY(tn__device_backend(dev, backend));
    if (!(*backend)->calls->tuning)
        return tn__raise(TN_ERR_UNSUPPORTED, "%s has nothing to tune: this needs an OpenCL device",
                         (*backend)->info.spec);
    return TN_OK;
}

static tn_status check_entry(size_t index, size_t count, const void *out) {
    if (!out)
        return tn__raise(TN_ERR_ARGUMENT, "the place for the result is NULL");
    return index < count ? TN_OK : tn__raise(TN_ERR_INDEX, "there is no entry %zu among %zu", index, count);
}

static tn_status describe_path(tn_device *dev, size_t index, tn_vendor_path *out, size_t size) {
    tn__backend *backend;
    TN__TRY(tunable_backend(dev, &backend));
    TN__TRY(check_entry(index, backend->calls->tuning->path_count, out));
    tn__device_hold(dev);
    unsigned depth = tn__lock_suspend(); /* a self-check may run */
    tn_vendor_path path = backend->calls->tuning->path_at(backend, index);
    tn__lock_resume(depth);
    tn__device_drop(dev);
    tn__give_struct(out, size, &path, sizeof path);
    return TN_OK;
}

tn_status tn_vendor_path_at(tn_device *dev, size_t index, tn_vendor_path *path, size_t size) {
    tn__enter_locked(__func__);
    return tn__leave_status(describe_path(dev, index, path, size));
}

static tn_status describe_parameter(tn_device *dev, size_t index, tn_tuning_parameter *out, size_t size) {
    tn__backend *backend;
    TN__TRY(tunable_backend(dev, &backend));
    TN__TRY(check_entry(index, backend->calls->tuning->parameter_count, out));
    tn_tuning_parameter parameter = backend->calls->tuning->parameter_at(backend, index);
    tn__give_struct(out, size, &parameter, sizeof parameter);
    return TN_OK;
}

tn_status tn_tuning_at(tn_device *dev, size_t index, tn_tuning_parameter *parameter, size_t size) {
    tn__enter_locked(__func__);
    return tn__leave_status(describe_parameter(dev, index, parameter, size));
}

static tn_status set_parameter(tn_device *dev, const char *name, int32_t value) {
    tn__backend *backend;
    TN__TRY(tunable_backend(dev, &backend));
    TN__TRY(backend->calls->tuning->set(backend, name ? name : "", value));
    tn__device_forget_plans(dev);
    return TN_OK;
}

tn_status tn_tuning_set(tn_device *dev, const char *name, int32_t value) {
    tn__enter_locked(__func__);
    return tn__leave_status(set_parameter(dev, name, value));
}

static tn_status measure_parameter(tn_device *dev, const char *name, int32_t *value) {
    tn__backend *backend;
    if (!value)
        return tn__raise(TN_ERR_ARGUMENT, "the place for the result is NULL");
    *value = 0;
    TN__TRY(tunable_backend(dev, &backend));
    return tn__backend_guard(backend, backend->calls->tuning->measure(backend, name ? name : "", value));
}

tn_status tn_tuning_measure(tn_device *dev, const char *name, int32_t *value) {
    tn__enter_locked(__func__);
    return tn__leave_status(measure_parameter(dev, name, value));
}

static tn_status save_profile(tn_device *dev, char *path, size_t size) {
    tn__backend *backend;
    if (path && size)
        *path = '\0';
    TN__TRY(tunable_backend(dev, &backend));
    return backend->calls->tuning->save(backend, path, size);
}

tn_status tn_tuning_save(tn_device *dev, char *path, size_t size) {
    tn__enter_locked(__func__);
    return tn__leave_status(save_profile(dev, path, size));
}
