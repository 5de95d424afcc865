/* The list of devices, which is each driver's in turn, and choosing from it by a spec. */
#include "base/memory.h"
#include "base/text.h"
#include "open/self_check.h"
#include "runtime/storage.h"
#include <ctype.h>
#include <stdlib.h>
#include <string.h>

typedef struct list_entry {
    const tn__driver *driver; /* NULL for no device */
    size_t index;             /* among the driver's */
} list_entry;

size_t tn_device_count(void) {
    size_t count = 0;
    for (const tn__driver *const *driver = tn__drivers; *driver; driver++)
        count += (*driver)->count();
    return count;
}

static list_entry entry_at(size_t index) {
    for (const tn__driver *const *driver = tn__drivers; *driver; driver++) {
        size_t count = (*driver)->count();
        if (index < count)
            return (list_entry){*driver, index};
        index -= count;
    }
    return (list_entry){0};
}

static tn_status describe(list_entry entry, tn_device_info *info) {
    *info = (tn_device_info){0};
    return entry.driver ? entry.driver->describe(entry.index, info) : TN_ERR_DEVICE;
}

/* The driver of a spec such as "opencl" or "opencl:1", or NULL. */
static const tn__driver *driver_named(const char *spec) {
    size_t length = strcspn(spec, ":");
    const tn__driver *const *driver = tn__drivers;
    while (*driver && (strlen((*driver)->name) != length || strncmp((*driver)->name, spec, length) != 0))
        driver++;
    return *driver;
}

static bool contains_ignoring_case(const char *text, const char *part) {
    for (;; text++) {
        size_t i = 0;
        while (part[i] && tolower((unsigned char)text[i]) == tolower((unsigned char)part[i]))
            i++;
        if (!part[i] || !*text)
            return !part[i];
    }
}

/* How well a device answers a spec; negative if not at all. A GPU comes before any other kind. */
static double score(const char *spec, const tn_device_info *info) {
    bool is_gpu = info->kind == TN_DEVICE_GPU, is_host = info->kind == TN_DEVICE_HOST;
    double rank = is_gpu ? 1e6 : 1, speed = rank * (1 + info->flops);
    if (strcmp(spec, "auto") == 0)
        return is_gpu && !tn__self_check_refuses(info) ? speed : is_host ? 0 : -1;
    if (strcmp(spec, "gpu") == 0)
        return is_gpu ? speed : -1;
    if (strcmp(spec, "most-memory") == 0)
        return is_host ? 0 : rank * (1 + (double)info->memory_bytes);
    if (driver_named(spec))
        return !strchr(spec, ':') || strcmp(spec, info->spec) == 0 ? speed : -1;
    return !contains_ignoring_case(info->name, spec) ? -1 : is_host ? 0 : speed;
}

/* A spec that names a driver wakes no other. */
static list_entry choose(const char *spec) {
    const tn__driver *named = driver_named(spec);
    list_entry best = {0};
    double best_score = -1;
    for (const tn__driver *const *driver = tn__drivers; *driver; driver++) {
        size_t count = !named || named == *driver ? (*driver)->count() : 0;
        for (list_entry entry = {*driver, 0}; entry.index < count; entry.index++) {
            tn_device_info info;
            if (describe(entry, &info) == TN_OK && score(spec, &info) > best_score) {
                best_score = score(spec, &info);
                best = entry;
            }
        }
    }
    return best;
}

static const char *spec_or_default(const char *spec) {
    if (!spec || !spec[0])
        spec = getenv("TENON_DEVICE");
    return spec && spec[0] ? spec : "auto";
}

static tn_status refuse(const char *spec) {
    tn__text list = {0};
    for (size_t index = 0; index < tn_device_count(); index++) {
        tn_device_info info;
        if (describe(entry_at(index), &info) == TN_OK)
            tn__text_format(&list, "%s%s (%s)", index ? ", " : "", info.spec, info.name);
    }
    tn__set_cause("no device matches \"%s\"; there is %s. `tenon devices` explains a missing GPU", spec,
                  list.data ? list.data : "host");
    tn__text_free(&list);
    return TN_ERR_DEVICE;
}

tn_status tn_device_at(size_t index, tn_device_info *info, size_t size) {
    tn__enter(__func__);
    if (!info)
        return tn__leave_status(tn__raise(TN_ERR_ARGUMENT, "`info` is NULL"));
    list_entry entry = entry_at(index);
    if (!entry.driver)
        return tn__leave_status(tn__raise(TN_ERR_ARGUMENT, "there is no device %zu of %zu", index, tn_device_count()));
    tn_device_info found;
    list_entry chosen = choose(spec_or_default(NULL));
    tn_status status = describe(entry, &found);
    found.is_default = entry.driver == chosen.driver && entry.index == chosen.index;
    tn__give_struct(info, size, &found, sizeof found);
    return tn__leave_status(status);
}

void tn_open_defaults(tn_open_options *options, size_t size) {
    const char *vendor_paths = getenv("TENON_VENDOR_PATHS");
    tn_open_options defaults = {.use_f64 = true, .use_vendor_paths = !vendor_paths || strcmp(vendor_paths, "0") != 0};
    tn__give_options(options, size, &defaults, sizeof defaults);
}

static tn_status open_unchecked(const char *spec, const tn_open_options *options, tn_device **dev) {
    list_entry chosen = choose(spec);
    if (!chosen.driver)
        return refuse(spec);
    tn__backend *backend;
    TN__TRY(chosen.driver->open(chosen.index, options, &backend));
    return tn__device_adopt(backend, dev);
}

/* Once a GPU is refused, `auto` chooses another device. That one is opened first, because closing the last device
 * would free the caller's weak scalars. */
static tn_status open_checked(const char *spec, const tn_open_options *options, tn_device **dev) {
    tn_device *refused = NULL;
    tn_status status;
    for (bool again = true; again;) {
        status = open_unchecked(spec, options, dev);
        tn_close(refused);
        TN__TRY(status);
        status = tn__self_check_admit(*dev);
        if (status == TN_OK)
            return TN_OK;
        tn_device_info info;
        refused = *dev;
        *dev = NULL;
        again = status == TN_ERR_DEVICE && strcmp(spec, "auto") == 0 &&
                tn_device_describe(refused, &info, sizeof info) == TN_OK && tn__self_check_refuses(&info);
    }
    tn_close(refused);
    return status;
}

static tn_status open_device(const char *spec, tn_device **dev, const tn_open_options *given) {
    if (!dev)
        return tn__raise(TN_ERR_ARGUMENT, "there is nowhere to put the device");
    tn_open_options options;
    tn_open_defaults(&options, sizeof options);
    TN__TRY(tn__take_options(&options, sizeof options, given));
    return open_checked(spec_or_default(spec), &options, dev);
}

static tn_status open_in_frame(const char *operation, const char *spec, tn_device **dev,
                               const tn_open_options *options) {
    tn__enter(operation);
    tn_status status = tn__frame_status();
    if (dev)
        *dev = NULL;
    return tn__leave_status(status == TN_OK ? open_device(spec, dev, options) : status);
}

tn_status tn_open(const char *spec, tn_device **dev) { return open_in_frame(__func__, spec, dev, NULL); }

tn_status tn_open_with(const char *spec, tn_device **dev, const tn_open_options *options) {
    return open_in_frame(__func__, spec, dev, options);
}

tn_status tn_self_check(const char *spec, tn_self_check_callback callback, void *user) {
    tn__enter(__func__);
    tn_open_options options;
    tn_open_defaults(&options, sizeof options);
    tn_device *device = NULL;
    tn_status status = open_unchecked(spec_or_default(spec), &options, &device);
    if (status == TN_OK)
        status = tn__self_check_again(device, callback, user);
    tn_close(device);
    return tn__leave_status(status);
}
