#include "backend/opencl/profile.h"

#include "backend/opencl/gemm/cost.h"
#include "base/memory.h"
#include "base/os.h"
#include "base/text.h"
#include <inttypes.h>
#include <jansson.h>
#include <math.h>
#include <string.h>

/* A later format may add members. It changes this number only if a reader of today's would take it wrongly. */
enum { PROFILE_VERSION = 1, MAX_PROFILE_BYTES = 1 << 16 };

#define X(name, workload, ...)                                                                                         \
    {#name, #workload, offsetof(tn__cl_tuning, name), sizeof((int[]){__VA_ARGS__}) / sizeof(int), {__VA_ARGS__}},
#define CONSTANT(name) {#name, "matmul_shapes", offsetof(tn__cl_tuning, name), 0, {0}},
#define SPEED(name, speed, ...) {#name, "matmul_shapes", offsetof(tn__cl_tuning, name), 0, {speed}},
const tn__cl_parameter tn__cl_parameters[TN__CL_PARAMETER_COUNT] = {TN__CL_PARAMETERS(X) TN__CL_COST_CONSTANTS(CONSTANT)
                                                                        TN__CL_TILES(SPEED)};
#undef SPEED
#undef CONSTANT
#undef X

static tn_status find_parameter(const char *name, const tn__cl_parameter **found) {
    for (*found = tn__cl_parameters; *found < tn__cl_parameters + TN__CL_PARAMETER_COUNT; ++*found)
        if (strcmp((*found)->name, name) == 0)
            return TN_OK;
    return tn__raise(TN_ERR_ARGUMENT, "there is no tuning parameter \"%s\"", name);
}

tn_status tn__cl_tuning_set(tn__cl_tuning *tuning, const char *name, int64_t value) {
    const tn__cl_parameter *parameter;
    TN__TRY(find_parameter(name, &parameter));
    if (parameter->candidate_count == 0 && (value < 1 || value > TN__CL_LARGEST_MEASURE))
        return tn__raise(TN_ERR_ARGUMENT, "%s must be from 1 to %d, not %" PRId64, name, TN__CL_LARGEST_MEASURE, value);
    bool allowed = parameter->candidate_count == 0;
    for (size_t c = 0; c < parameter->candidate_count; c++)
        allowed |= parameter->candidates[c] == value;
    if (!allowed)
        return tn__raise(TN_ERR_ARGUMENT, "%" PRId64 " is not among the candidates for %s", value, name);
    *tn__cl_value(tuning, parameter) = (int)value;
    return TN_OK;
}

tn__cl_tuning tn__cl_tuning_shipped(const tn__cl *cl) {
    tn__cl_tuning tuning;
    for (size_t i = 0; i < TN__CL_PARAMETER_COUNT; i++)
        *tn__cl_value(&tuning, &tn__cl_parameters[i]) = tn__cl_parameters[i].candidates[0];
    tn__cl_default_costs(&cl->base.info, &tuning);
#define X(maker, lowest, name, value)                                                                                  \
    if (cl->vendor == (maker) && cl->capability >= (lowest))                                                           \
        tuning.name = (value);
    TN__CL_PROFILES(X)
#undef X
    return tuning;
}

void tn__cl_tuning_parse(tn__cl_tuning *tuning, const char *text, size_t bytes) {
    json_t *profile = json_loadb(text, bytes, 0, NULL), *value;
    const char *name;
    if (json_integer_value(json_object_get(profile, "version")) == PROFILE_VERSION)
        json_object_foreach(json_object_get(profile, "parameters"), name, value) {
            if (json_is_integer(value))
                tn__cl_tuning_set(tuning, name, json_integer_value(value));
        }
    json_decref(profile);
}

/* The name leaves out the driver, so a profile outlives an update. */
static bool profile_path(const tn__cl *cl, tn__text *path) {
    const tn_device_info *info = &cl->base.info;
    if (!tn__os_cache_folder(path))
        return false;
    uint64_t hash = tn__hash(info->name, strlen(info->name), tn__hash(info->vendor, strlen(info->vendor), 0));
    tn__text_format(path, "/tuning-%016" PRIx64 ".json", hash);
    return !path->failed;
}

tn_status tn__cl_tuning_load(tn__cl *cl) {
    cl->tuning = tn__cl_tuning_shipped(cl);
    tn__text path = {0};
    FILE *file;
    uint64_t bytes;
    bool stored = profile_path(cl, &path) && tn__os_open(path.data, &file, &bytes) == TN_OK;
    tn_status status = tn__text_check(&path);
    if (stored) {
        char *text = tn__allocate(MAX_PROFILE_BYTES, 1);
        if (text)
            tn__cl_tuning_parse(&cl->tuning, text, fread(text, 1, MAX_PROFILE_BYTES, file));
        else
            status = tn__out_of_memory();
        tn__free(text);
        fclose(file);
    }
    tn__text_free(&path);
    return status;
}

static json_t *profile_of(tn__cl *cl) {
    tn__cl_tuning shipped = tn__cl_tuning_shipped(cl);
    json_t *values = json_object();
    for (size_t i = 0; i < TN__CL_PARAMETER_COUNT; i++) {
        const tn__cl_parameter *parameter = &tn__cl_parameters[i];
        int value = *tn__cl_value(&cl->tuning, parameter);
        if (value != *tn__cl_value(&shipped, parameter) &&
            json_object_set_new(values, parameter->name, json_integer(value)) != 0) {
            json_decref(values);
            return NULL;
        }
    }
    return json_pack("{si so? so}", "version", PROFILE_VERSION, "device", json_string(cl->base.info.name), "parameters",
                     values);
}

/* Stores the values that differ from the shipped ones, and appends the file's name to the empty `path`. */
static tn_status save_profile(tn__cl *cl, tn__text *path) {
    if (!profile_path(cl, path)) {
        TN__TRY(tn__text_check(path));
        return tn__raise(TN_ERR_IO, "there is no private cache folder for the profile; set XDG_CACHE_HOME to your own");
    }
    json_t *profile = profile_of(cl);
    tn__replacement file;
    tn_status status = profile ? tn__os_replace_begin(path->data, &file) : tn__out_of_memory();
    if (status == TN_OK) {
        if (json_dumpf(profile, file.file, JSON_INDENT(2)) != 0 || fputc('\n', file.file) == EOF)
            status = tn__raise(TN_ERR_IO, "cannot write %s", path->data);
        status = tn__os_replace_end(&file, status);
    }
    json_decref(profile);
    return status;
}

static tn_status save(tn__backend *backend, char *path, size_t size) {
    tn__text name = {0};
    tn_status status = save_profile((tn__cl *)backend, &name);
    if (path && status == TN_OK)
        snprintf(path, size, "%s", name.data);
    tn__text_free(&name);
    return status;
}

static tn_status set(tn__backend *backend, const char *name, int32_t value) {
    tn__cl *cl = (tn__cl *)backend;
    tn__cl_enter(&cl->lock);
    tn_status status = tn__cl_tuning_set(&cl->tuning, name, value);
    tn__cl_leave(&cl->lock);
    return status;
}

static tn_status measure(tn__backend *backend, const char *name, int32_t *value) {
    tn__cl *cl = (tn__cl *)backend;
    const tn__cl_parameter *parameter;
    TN__TRY(find_parameter(name, &parameter));
    if (parameter->candidate_count)
        return tn__raise(TN_ERR_ARGUMENT, "%s is chosen among its candidates, and cannot be measured", name);
    double measured;
    TN__TRY(tn__cl_measure_cost(cl, tn__cl_value(&cl->tuning, parameter), &measured));
    *value = (int32_t)fmin(fmax(round(measured), 1), TN__CL_LARGEST_MEASURE);
    return TN_OK;
}

static tn_tuning_parameter parameter_at(tn__backend *backend, size_t index) {
    tn__cl *cl = (tn__cl *)backend;
    const tn__cl_parameter *row = &tn__cl_parameters[index];
    tn__cl_tuning shipped = tn__cl_tuning_shipped(cl);
    tn_tuning_parameter parameter = {.value = *tn__cl_value(&cl->tuning, row),
                                     .shipped = *tn__cl_value(&shipped, row),
                                     .candidate_count = row->candidate_count ? (int32_t)row->candidate_count : 1,
                                     .candidates = {*tn__cl_value(&shipped, row)},
                                     .is_measured = row->candidate_count == 0};
    snprintf(parameter.name, sizeof parameter.name, "%s", row->name);
    snprintf(parameter.workload, sizeof parameter.workload, "%s", row->workload);
    for (size_t i = 0; i < row->candidate_count; i++)
        parameter.candidates[i] = row->candidates[i];
    return parameter;
}

static tn_vendor_path path_at(tn__backend *backend, size_t index) {
    tn_vendor_path path = {.state = tn__cl_path_state((tn__cl *)backend, (tn__cl_path)index)};
    snprintf(path.name, sizeof path.name, "%s", tn__cl_path_name((tn__cl_path)index));
    return path;
}

const tn__tuning_calls tn__cl_tuning_calls = {
    TN__CL_PATH_COUNT, TN__CL_PARAMETER_COUNT, path_at, parameter_at, set, measure, save};
