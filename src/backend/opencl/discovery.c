#include "backend/opencl/discovery.h"

#include "backend/opencl/quirks.h"
#include "base/memory.h"
#include "base/os.h"
#include <CL/cl_ext.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_PLATFORMS = 16, MAX_DEVICES = 64 };

/* Questions to one device. The first failure sticks, and later answers are zero. */
typedef struct device_inquiry {
    cl_device_id device;
    tn_status status;
} device_inquiry;

static void ask(device_inquiry *inquiry, cl_device_info name, void *answer, size_t bytes, size_t *needed) {
    if (inquiry->status == TN_OK)
        inquiry->status =
            tn__cl_check(clGetDeviceInfo(inquiry->device, name, bytes, answer, needed), "clGetDeviceInfo");
}

static cl_uint ask_uint(device_inquiry *inquiry, cl_device_info name) {
    cl_uint answer = 0;
    ask(inquiry, name, &answer, sizeof answer, NULL);
    return answer;
}

static cl_ulong ask_ulong(device_inquiry *inquiry, cl_device_info name) {
    cl_ulong answer = 0;
    ask(inquiry, name, &answer, sizeof answer, NULL);
    return answer;
}

static size_t ask_size(device_inquiry *inquiry, cl_device_info name) {
    size_t answer = 0;
    ask(inquiry, name, &answer, sizeof answer, NULL);
    return answer;
}

/* NULL after a failure. */
static char *ask_text(device_inquiry *inquiry, cl_device_info name) {
    size_t bytes = 0;
    ask(inquiry, name, NULL, 0, &bytes);
    char *text = inquiry->status == TN_OK ? tn__allocate_zeroed(bytes + 1, 1) : NULL;
    if (text)
        ask(inquiry, name, text, bytes, NULL);
    else if (inquiry->status == TN_OK)
        inquiry->status = tn__out_of_memory();
    return text;
}

/* Drivers pad names with blanks on either side. */
static void ask_label(device_inquiry *inquiry, cl_device_info name, char *label, size_t size) {
    char *text = ask_text(inquiry, name);
    snprintf(label, size, "%s", text ? text + strspn(text, " ") : "");
    for (size_t length = strlen(label); length && label[length - 1] == ' '; length--)
        label[length - 1] = '\0';
    tn__free(text);
}

static void ask_limits(device_inquiry *inquiry, tn_device_info *info) {
    size_t item_limits[16] = {0}, group_limit = ask_size(inquiry, CL_DEVICE_MAX_WORK_GROUP_SIZE);
    ask(inquiry, CL_DEVICE_MAX_WORK_ITEM_SIZES, item_limits, sizeof item_limits, NULL);
    info->max_group_size = (uint32_t)(item_limits[0] < group_limit ? item_limits[0] : group_limit);
    info->compute_units = ask_uint(inquiry, CL_DEVICE_MAX_COMPUTE_UNITS);
    info->clock_mhz = ask_uint(inquiry, CL_DEVICE_MAX_CLOCK_FREQUENCY);
    info->memory_bytes = ask_ulong(inquiry, CL_DEVICE_GLOBAL_MEM_SIZE);
    info->max_buffer_bytes = ask_ulong(inquiry, CL_DEVICE_MAX_MEM_ALLOC_SIZE);
    info->cache_bytes = ask_ulong(inquiry, CL_DEVICE_GLOBAL_MEM_CACHE_SIZE);
    info->local_bytes = ask_ulong(inquiry, CL_DEVICE_LOCAL_MEM_SIZE);
    info->constant_bytes = ask_ulong(inquiry, CL_DEVICE_MAX_CONSTANT_BUFFER_SIZE);
    info->unified_memory = ask_uint(inquiry, CL_DEVICE_HOST_UNIFIED_MEMORY);
    uint64_t *width = info->vector_width;
    width[TN_I8] = width[TN_U8] = ask_uint(inquiry, CL_DEVICE_NATIVE_VECTOR_WIDTH_CHAR);
    width[TN_I16] = width[TN_U16] = ask_uint(inquiry, CL_DEVICE_NATIVE_VECTOR_WIDTH_SHORT);
    width[TN_I32] = width[TN_U32] = ask_uint(inquiry, CL_DEVICE_NATIVE_VECTOR_WIDTH_INT);
    width[TN_I64] = width[TN_U64] = ask_uint(inquiry, CL_DEVICE_NATIVE_VECTOR_WIDTH_LONG);
    width[TN_F16] = ask_uint(inquiry, CL_DEVICE_NATIVE_VECTOR_WIDTH_HALF);
    width[TN_F32] = ask_uint(inquiry, CL_DEVICE_NATIVE_VECTOR_WIDTH_FLOAT);
    width[TN_F64] = ask_uint(inquiry, CL_DEVICE_NATIVE_VECTOR_WIDTH_DOUBLE);
}

static void ask_extensions(device_inquiry *inquiry, tn__cl_properties *properties) {
    char *extensions = ask_text(inquiry, CL_DEVICE_EXTENSIONS);
    if (!extensions)
        return;
    properties->info.has_f64 = strstr(extensions, "cl_khr_fp64");
    properties->info.has_f16 = strstr(extensions, "cl_khr_fp16");
    if (strstr(extensions, "cl_nv_device_attribute_query"))
        properties->capability = (int)(10 * ask_uint(inquiry, CL_DEVICE_COMPUTE_CAPABILITY_MAJOR_NV) +
                                       ask_uint(inquiry, CL_DEVICE_COMPUTE_CAPABILITY_MINOR_NV));
    /* Intel's own driver for its GPUs goes past its reported limit on request; see memory.h. */
    tn_device_info *info = &properties->info;
    properties->reported_buffer_bytes = info->max_buffer_bytes;
    if (info->kind == TN_DEVICE_GPU && strstr(extensions, "cl_intel_device_attribute_query") &&
        info->memory_bytes > info->max_buffer_bytes)
        info->max_buffer_bytes = info->memory_bytes;
    tn__free(extensions);
}

/* A driver that does not give its name is one that Tenon does not know. */
static void ask_platform_name(cl_platform_id platform, char name[static TN__CL_NAME_BYTES]) {
    if (clGetPlatformInfo(platform, CL_PLATFORM_NAME, TN__CL_NAME_BYTES, name, NULL) != CL_SUCCESS)
        name[0] = '\0';
}

/* The version reads "OpenCL <major>.<minor> ...". */
static bool too_old(const char *version) {
    return strncmp(version, "OpenCL 1.0", 10) == 0 || strncmp(version, "OpenCL 1.1", 10) == 0;
}

tn_status tn__cl_examine(cl_device_id device, tn__cl_properties *properties) {
    device_inquiry inquiry = {device, TN_OK};
    *properties = (tn__cl_properties){.device = device};
    tn_device_info *info = &properties->info;
    ask_label(&inquiry, CL_DEVICE_NAME, info->name, sizeof info->name);
    ask_label(&inquiry, CL_DEVICE_VENDOR, info->vendor, sizeof info->vendor);
    ask_label(&inquiry, CL_DRIVER_VERSION, info->driver, sizeof info->driver);
    ask_label(&inquiry, CL_DEVICE_VERSION, info->opencl_version, sizeof info->opencl_version);
    ask(&inquiry, CL_DEVICE_PLATFORM, &properties->platform, sizeof(cl_platform_id), NULL);
    cl_device_type type = ask_ulong(&inquiry, CL_DEVICE_TYPE);
    info->kind = type & CL_DEVICE_TYPE_CPU   ? TN_DEVICE_CPU
                 : type & CL_DEVICE_TYPE_GPU ? TN_DEVICE_GPU
                                             : TN_DEVICE_OTHER;
    ask_limits(&inquiry, info);
    ask_extensions(&inquiry, properties);
    cl_uint vendor_id = ask_uint(&inquiry, CL_DEVICE_VENDOR_ID);
    cl_uint vector_width = ask_uint(&inquiry, CL_DEVICE_NATIVE_VECTOR_WIDTH_FLOAT);
    cl_device_fp_config arithmetic = ask_ulong(&inquiry, CL_DEVICE_SINGLE_FP_CONFIG);
    properties->exact_division = arithmetic & CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT;
    properties->quirks |= arithmetic & CL_FP_FMA ? 0 : TN__CL_SLOW_FMA;
    properties->argument_bytes = ask_size(&inquiry, CL_DEVICE_MAX_PARAMETER_SIZE);
    bool ready = ask_uint(&inquiry, CL_DEVICE_AVAILABLE) && ask_uint(&inquiry, CL_DEVICE_COMPILER_AVAILABLE);
    bool little_endian = ask_uint(&inquiry, CL_DEVICE_ENDIAN_LITTLE);
    if (too_old(info->opencl_version)) /* such a driver may well refuse some of the questions */
        return tn__raise(TN_ERR_UNSUPPORTED, "%s offers only %s, and Tenon needs 1.2", info->name,
                         info->opencl_version);
    TN__TRY(inquiry.status);
    ask_platform_name(properties->platform, properties->platform_name);
    tn__cl_recognise(properties, vendor_id, vector_width);
    const char *lack = !ready                              ? "is not available, or has no compiler"
                       : !little_endian                    ? "is big-endian"
                       : properties->argument_bytes < 1024 ? "takes fewer than 1024 bytes of kernel arguments"
                                                           : NULL;
    return lack ? tn__raise(TN_ERR_UNSUPPORTED, "%s %s", info->name, lack) : TN_OK;
}

static tn__cl_properties listed[MAX_DEVICES];
static size_t listed_count;
static tn__cl_omissions omitted;

/* False if the host ran out of memory, which says nothing about the device. */
static bool list_platform(cl_platform_id platform) {
    cl_device_id devices[MAX_DEVICES];
    cl_uint count = 0;
    char name[TN__CL_NAME_BYTES];
    ask_platform_name(platform, name);
    omitted.has_rusticl |= strcmp(name, TN__CL_RUSTICL) == 0;
    if (clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, MAX_DEVICES, devices, &count) != CL_SUCCESS)
        return true;
    for (cl_uint i = 0; i < count && i < MAX_DEVICES && listed_count < MAX_DEVICES; i++) {
        tn__cl_properties *properties = &listed[listed_count];
        tn_status status = tn__cl_examine(devices[i], properties);
        if (status == TN_ERR_MEMORY)
            return false;
        if (status == TN_OK)
            snprintf(properties->info.spec, sizeof properties->info.spec, "opencl:%zu", listed_count++);
        else if (omitted.count < TN__COUNT(omitted.reasons))
            snprintf(omitted.reasons[omitted.count++], sizeof *omitted.reasons,
                     "A device of the driver \"%s\" is left out: %s", name, tn__cause());
    }
    return true;
}

/* Without a driver the loader gives an error, not an empty list. One broken driver does not hide the others. */
size_t tn__opencl_count(void) {
    tn__os_lock(TN__DISCOVERY_MUTEX);
    cl_platform_id platforms[MAX_PLATFORMS];
    cl_uint count = 0;
    if (listed_count == 0)
        omitted = (tn__cl_omissions){0};
    if (listed_count == 0 && clGetPlatformIDs(MAX_PLATFORMS, platforms, &count) == CL_SUCCESS)
        for (cl_uint i = 0; i < count && i < MAX_PLATFORMS; i++)
            if (!list_platform(platforms[i])) {
                listed_count = 0;
                break;
            }
    size_t found = listed_count;
    tn__os_unlock(TN__DISCOVERY_MUTEX);
    return found;
}

const tn__cl_properties *tn__cl_listed(size_t index) { return index < tn__opencl_count() ? &listed[index] : NULL; }

void tn__cl_omitted(tn__cl_omissions *omissions) {
    tn__opencl_count();
    tn__os_lock(TN__DISCOVERY_MUTEX);
    *omissions = omitted;
    tn__os_unlock(TN__DISCOVERY_MUTEX);
}

tn_status tn__opencl_describe(size_t index, tn_device_info *info) {
    const tn__cl_properties *properties = tn__cl_listed(index);
    if (!properties)
        return tn__raise(TN_ERR_DEVICE, "there is no device opencl:%zu", index);
    *info = properties->info;
    return TN_OK;
}
