#include "backend/opencl/quirks.h"

#include "base/memory.h"
#include <string.h>

/* GPUs, by PCI vendor number or by the vendor's name: Arm's own driver gives each Mali model another number. `lanes`
 * is how many f32 multiply-adds a compute unit starts in a cycle. The last row is for all others, and for CPUs. */
static const struct hardware {
    cl_uint id;
    const char *name;
    tn__cl_vendor vendor;
    unsigned lanes, quirks;
} hardware[] = {
    {0x10de, "NVIDIA Corporation", TN__CL_NVIDIA, 128, 0},
    {0x1002, "AMD", TN__CL_AMD, 64, 0},
    {0x8086, "Intel", TN__CL_INTEL, 8, 0},
    {0x13b5, "ARM", TN__CL_ARM, 16, TN__CL_SLOW_FMA},
    {0, "", TN__CL_OTHER, 16, 0},
};

/* Drivers, by their platform's name and by how their version starts. */
static const struct driver {
    const char *platform, *version;
    unsigned quirks, cpu_quirks; /* on any hardware, and besides those on a CPU */
} drivers[] = {
    {"NVIDIA CUDA", "",
     TN__CL_LOW_GROUP_LIMIT | TN__CL_SLOW_BUFFER_ARGUMENTS | TN__CL_EAGER | TN__CL_ONE_CALLER | TN__CL_IGNORES_LINE |
         TN__CL_SLOW_LAUNCHES | TN__CL_KEEPS_OPTIONS | TN__CL_LOCKED_COMPILER,
     0},
    {"Portable Computing Language", "", TN__CL_SERIAL_COMPILER | TN__CL_COSTLY_BINARIES, 0},
    {"Oclgrind", "", TN__CL_SERIAL_COMPILER, 0},         /* it crashes on builds side by side */
    {"Intel(R) OpenCL", "", TN__CL_SHARES_NEGATIONS, 0}, /* on a CPU */
    {TN__CL_RUSTICL, "", TN__CL_SKIPS_ROUNDING, TN__CL_UNMASKED_LOADS | TN__CL_UNFUSED_F64},
    {TN__CL_RUSTICL, "25.0.", TN__CL_LOSES_STORES, 0},
};

/* Where Tenon's tests have run, as docs/devices.md lists. A row is for NVIDIA's GPUs of one compute capability, or with
 * 0 for x86-64 CPUs. */
static const struct tested {
    const char *platform, *version;
    int capability;
} tested[] = {
    {"NVIDIA CUDA", "580.", 90},        {"Portable Computing Language", "3.1+", 0},
    {"Intel(R) OpenCL", "2026.22.", 0}, {TN__CL_RUSTICL, "25.0.", 0},
    {TN__CL_RUSTICL, "26.1.", 0},
};

static bool is_driver(const tn__cl_properties *properties, const char *platform, const char *version) {
    return strcmp(properties->platform_name, platform) == 0 &&
           strncmp(properties->info.driver, version, strlen(version)) == 0;
}

static bool is_tested(const tn__cl_properties *properties) {
    const tn_device_info *info = &properties->info;
#ifndef __x86_64__
    if (info->kind == TN_DEVICE_CPU)
        return false;
#endif
    for (const struct tested *row = tested; row < tested + TN__COUNT(tested); row++)
        if (is_driver(properties, row->platform, row->version) &&
            (row->capability ? properties->capability == row->capability : info->kind == TN_DEVICE_CPU))
            return true;
    return false;
}

static unsigned nvidia_lanes(int capability) {
    if (capability < 50)
        return 192;
    return capability == 60 || (capability >= 70 && capability <= 80) ? 64 : 128;
}

void tn__cl_recognise(tn__cl_properties *properties, cl_uint vendor_id, cl_uint vector_width) {
    tn_device_info *info = &properties->info;
    const struct hardware *row = hardware;
    while (row->id && !(info->kind == TN_DEVICE_GPU && (row->id == vendor_id || strcmp(row->name, info->vendor) == 0)))
        row++;
    properties->vendor = row->vendor;
    properties->quirks |= row->quirks;
    for (size_t i = 0; i < TN__COUNT(drivers); i++)
        if (is_driver(properties, drivers[i].platform, drivers[i].version))
            properties->quirks |= drivers[i].quirks | (info->kind == TN_DEVICE_CPU ? drivers[i].cpu_quirks : 0);
    properties->tested = is_tested(properties);
    unsigned lanes = properties->capability ? nvidia_lanes(properties->capability) : row->lanes;
    if (info->kind == TN_DEVICE_CPU)
        lanes = 2 * vector_width;
    info->flops = 2e6 * lanes * info->compute_units * info->clock_mhz;
}
