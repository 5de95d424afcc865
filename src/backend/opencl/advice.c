/* Why a GPU may be missing from the list, and what to do about it. */
#include "backend/opencl/discovery.h"

#include "base/memory.h"
#include "base/os.h"
#include <stdlib.h>
#include <string.h>

enum { DEBIAN, FEDORA, ARCH, SYSTEM_COUNT };

static const char *const system_names[SYSTEM_COUNT] = {"Debian, Ubuntu", "Fedora", "Arch"};

static const struct driver {
    const char *hardware;
    tn__cl_vendor vendor;
    const char *library, *registration; /* NULL where no one library stands for the vendor */
    const char *packages[SYSTEM_COUNT];
} drivers[] = {
    {"NVIDIA",
     TN__CL_NVIDIA,
     "libnvidia-opencl.so.1",
     "nvidia.icd",
     {"nvidia-opencl-icd (Ubuntu: libnvidia-compute-VERSION)", "xorg-x11-drv-nvidia-cuda (RPM Fusion)",
      "opencl-nvidia"}},
    {"AMD",
     TN__CL_AMD,
     "libamdocl64.so",
     "amdocl64.icd",
     {"rocm-opencl-icd, or mesa-opencl-icd (23.1 or later) with RUSTICL_ENABLE=radeonsi", "rocm-opencl",
      "rocm-opencl-runtime"}},
    {"Intel",
     TN__CL_INTEL,
     "/usr/lib/x86_64-linux-gnu/intel-opencl/libigdrcl.so",
     "intel.icd",
     {"intel-opencl-icd", "intel-compute-runtime", "intel-compute-runtime"}},
    {"any CPU", TN__CL_OTHER, NULL, NULL, {"pocl-opencl-icd", "pocl", "pocl"}},
};

#define REGISTRY "/etc/OpenCL/vendors"

typedef struct library_search {
    const char *library;
    bool found;
} library_search;

/* A registration is one line: the library's name or path. */
static void look_for_library(const char *path, uint64_t bytes, int64_t modified, void *user) {
    (void)modified;
    library_search *search = user;
    FILE *file;
    char line[1024];
    if (tn__os_open(path, &file, &bytes) != TN_OK)
        return;
    search->found |= fgets(line, sizeof line, file) && strstr(line, search->library);
    fclose(file);
}

static bool has_gpu(const struct driver *driver) {
    for (size_t i = 0; tn__cl_listed(i); i++)
        if (tn__cl_listed(i)->info.kind == TN_DEVICE_GPU && (!driver || tn__cl_listed(i)->vendor == driver->vendor))
            return true;
    return false;
}

static void explain_idle_driver(tn__text *advice, const struct driver *driver) {
    library_search search = {driver->library, false};
    tn__os_each_file(REGISTRY, look_for_library, &search);
    if (search.found)
        tn__text_format(advice,
                        "%s's OpenCL driver is installed and registered, but offers no GPU. If there is one, check "
                        "that its kernel module is loaded, that you may open its files under /dev, and that "
                        "OCL_ICD_VENDORS does not hide it.\n",
                        driver->hardware);
    else
        tn__text_format(advice,
                        "%s's OpenCL driver (%s) is installed but not registered with the OpenCL loader, so its GPUs "
                        "are hidden. To register it:\n"
                        "  sudo mkdir -p " REGISTRY " && echo %s | sudo tee " REGISTRY "/%s\n"
                        "Without root, put that file in a folder of your own and name it in OCL_ICD_VENDORS; Khronos's "
                        "and CUDA's loaders also take OCL_ICD_FILENAMES=%s.\n",
                        driver->hardware, driver->library, driver->library, driver->registration, driver->library);
}

static void explain_idle_rusticl(tn__text *advice) {
    const char *enabled = getenv("RUSTICL_ENABLE");
    tn__text_put(advice, "Mesa's OpenCL driver, rusticl, is installed but offers no GPU. It offers only what "
                         "RUSTICL_ENABLE names, which is ");
    if (enabled)
        tn__text_format(advice, "now \"%s\"", enabled);
    else
        tn__text_put(advice, "not set");
    tn__text_put(advice, ". Name your GPU's driver there:\n"
                         "  export RUSTICL_ENABLE=radeonsi    # AMD; or iris for Intel, panfrost for Mali\n"
                         "If it is named already, check that you may open the files in /dev/dri.\n");
}

static void list_packages(tn__text *advice) {
    tn__text_format(advice, "No OpenCL %s was found, so Tenon runs on the CPU. To use a GPU, install its driver:\n",
                    tn__opencl_count() ? "GPU" : "driver");
    for (int system = 0; system < SYSTEM_COUNT; system++) {
        tn__text_format(advice, "  %s\n", system_names[system]);
        for (size_t i = 0; i < TN__COUNT(drivers); i++)
            if (drivers[i].library || tn__opencl_count() == 0)
                tn__text_format(advice, "    %-8s %s\n", drivers[i].hardware, drivers[i].packages[system]);
    }
}

size_t tn_driver_advice(char *text, size_t size) {
    tn__text advice = {0};
    for (size_t i = 0; i < TN__COUNT(drivers); i++)
        if (drivers[i].library && !has_gpu(&drivers[i]) && tn__os_has_library(drivers[i].library))
            explain_idle_driver(&advice, &drivers[i]);
    tn__cl_omissions omissions;
    tn__cl_omitted(&omissions);
    if (omissions.has_rusticl && !has_gpu(NULL))
        explain_idle_rusticl(&advice);
    if (advice.length == 0 && !has_gpu(NULL))
        list_packages(&advice);
    for (size_t i = 0; i < omissions.count; i++)
        tn__text_format(&advice, "%s.\n", omissions.reasons[i]);
    int length = snprintf(text, text ? size : 0, "%s", advice.data && !advice.failed ? advice.data : "");
    tn__text_free(&advice);
    return (size_t)length;
}
