/* The public face of vendor paths and tuning parameters. */
#include "backend/opencl/tuning.h"

#include "base/memory.h"
#include "device/opencl/device.h"
#include <stdio.h>

static bool is_opencl(tn_device *dev) {
    tn_device_info info;
    return dev && tn_device_describe(dev, &info, sizeof info) == TN_OK && info.kind != TN_DEVICE_HOST;
}

size_t tn_vendor_path_count(tn_device *dev) { return is_opencl(dev) ? TN__CL_PATH_COUNT : 0; }

size_t tn_tuning_count(tn_device *dev) { return is_opencl(dev) ? TN__CL_PARAMETER_COUNT : 0; }

static tn_status check_entry(size_t index, size_t count, const void *out) {
    if (!out)
        return tn__raise(TN_ERR_ARGUMENT, "the place for the result is NULL");
    return index < count ? TN_OK : tn__raise(TN_ERR_INDEX, "there is no entry %zu among %zu", index, count);
}

static tn_status describe_path(tn_device *dev, size_t index, tn_vendor_path *out, size_t size) {
    tn__cl *cl;
    TN__TRY(tn__device_cl(dev, &cl));
    TN__TRY(check_entry(index, TN__CL_PATH_COUNT, out));
    tn_vendor_path path = {.state = tn__cl_path_state(cl, (tn__cl_path)index)};
    snprintf(path.name, sizeof path.name, "%s", tn__cl_path_name((tn__cl_path)index));
    tn__give_struct(out, size, &path, sizeof path);
    return TN_OK;
}

tn_status tn_vendor_path_at(tn_device *dev, size_t index, tn_vendor_path *path, size_t size) {
    tn__enter_locked(__func__);
    return tn__leave_locked(describe_path(dev, index, path, size));
}

static tn_status describe_parameter(tn_device *dev, size_t index, tn_tuning_parameter *out, size_t size) {
    tn__cl *cl;
    TN__TRY(tn__device_cl(dev, &cl));
    TN__TRY(check_entry(index, TN__CL_PARAMETER_COUNT, out));
    const tn__cl_parameter *row = &tn__cl_parameters[index];
    tn__cl_tuning shipped = tn__cl_tuning_shipped(cl);
    tn_tuning_parameter parameter = {.value = *tn__cl_value(&cl->tuning, row),
                                     .shipped = *tn__cl_value(&shipped, row),
                                     .candidate_count = (int32_t)row->candidate_count};
    snprintf(parameter.name, sizeof parameter.name, "%s", row->name);
    snprintf(parameter.workload, sizeof parameter.workload, "%s", row->workload);
    for (size_t i = 0; i < row->candidate_count; i++)
        parameter.candidates[i] = row->candidates[i];
    tn__give_struct(out, size, &parameter, sizeof parameter);
    return TN_OK;
}

tn_status tn_tuning_at(tn_device *dev, size_t index, tn_tuning_parameter *parameter, size_t size) {
    tn__enter_locked(__func__);
    return tn__leave_locked(describe_parameter(dev, index, parameter, size));
}

static tn_status set_parameter(tn_device *dev, const char *name, int32_t value) {
    tn__cl *cl;
    TN__TRY(tn__device_cl(dev, &cl));
    TN__TRY(tn__cl_tuning_set(&cl->tuning, name ? name : "", value));
    tn__device_forget_plans(dev);
    return TN_OK;
}

tn_status tn_tuning_set(tn_device *dev, const char *name, int32_t value) {
    tn__enter_locked(__func__);
    return tn__leave_locked(set_parameter(dev, name, value));
}

static tn_status save_profile(tn_device *dev, char *path, size_t size) {
    tn__cl *cl;
    TN__TRY(tn__device_cl(dev, &cl));
    tn__text name = {0};
    tn_status status = tn__cl_tuning_save(cl, &name);
    if (path)
        snprintf(path, size, "%s", status == TN_OK ? name.data : "");
    tn__text_free(&name);
    return status;
}

tn_status tn_tuning_save(tn_device *dev, char *path, size_t size) {
    tn__enter_locked(__func__);
    return tn__leave_locked(save_profile(dev, path, size));
}
