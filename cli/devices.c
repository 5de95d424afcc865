/* tenon devices: what there is to run on, and why a GPU may be missing. */
#define _POSIX_C_SOURCE 200809L
#include "self_check.h"

#include <stdlib.h>
#include <string.h>
#include <tenon/tuning.h>

enum { FLAG_CHECK };

static const char *const kind_names[] = {
    [TN_DEVICE_HOST] = "host", [TN_DEVICE_GPU] = "gpu", [TN_DEVICE_CPU] = "cpu", [TN_DEVICE_OTHER] = "other"};

static const char *const state_names[] = {
    [TN_VENDOR_PATH_ON] = "on", [TN_VENDOR_PATH_OFF] = "off", [TN_VENDOR_PATH_FAILED] = "failed"};

/* The states of the paths that suit a device, by name; null if it cannot be opened to run their self-checks. */
static json_t *vendor_paths(const tn_device_info *info) {
    tn_device *dev = NULL;
    if (info->kind == TN_DEVICE_GPU && tn_open(info->spec, &dev) != TN_OK)
        return json_null();
    json_t *paths = json_object();
    tn_vendor_path path;
    for (size_t i = 0; i < tn_vendor_path_count(dev); i++)
        if (tn_vendor_path_at(dev, i, &path, sizeof path) == TN_OK && path.state != TN_VENDOR_PATH_UNSUITED)
            json_object_set_new(paths, path.name, json_string(state_names[path.state]));
    tn_close(dev);
    return paths;
}

/* By the name of each type that has one. */
static json_t *vector_widths(const tn_device_info *info) {
    json_t *widths = json_object();
    for (size_t type = 0; type < COUNT(info->vector_width); type++)
        if (info->vector_width[type])
            json_object_set_new(widths, tn_dtype_name((tn_dtype)type),
                                json_integer((json_int_t)info->vector_width[type]));
    return widths;
}

static json_t *describe(const tn_device_info *info) {
    return json_pack("{ss so? so? so? so? ss sb sI sI sf sI sI sI sI sI sI sb sb sb so so}", "spec", info->spec, "name",
                     json_string(info->name), "vendor", json_string(info->vendor), "driver", json_string(info->driver),
                     "opencl_version", json_string(info->opencl_version), "kind", kind_names[info->kind], "default",
                     info->is_default, "compute_units", (json_int_t)info->compute_units, "clock_mhz",
                     (json_int_t)info->clock_mhz, "flops", info->flops, "memory_bytes", (json_int_t)info->memory_bytes,
                     "max_buffer_bytes", (json_int_t)info->max_buffer_bytes, "cache_bytes",
                     (json_int_t)info->cache_bytes, "local_bytes", (json_int_t)info->local_bytes, "constant_bytes",
                     (json_int_t)info->constant_bytes, "max_group_size", (json_int_t)info->max_group_size, "f64",
                     info->has_f64, "f16", info->has_f16, "unified_memory", info->unified_memory, "vector_widths",
                     vector_widths(info), "vendor_paths", vendor_paths(info));
}

static void print_text(const char *label, const char *text) {
    if (*text)
        printf("  %-16s %s\n", label, text);
}

static void print_figure(const char *label, double value, const char *unit) {
    if (value > 0)
        printf("  %-16s %.0f%s\n", label, value, unit);
}

static void print_bytes(const char *label, uint64_t bytes) {
    static const char *const units[] = {"bytes", "KiB", "MiB", "GiB", "TiB"};
    double value = (double)bytes;
    size_t unit = 0;
    for (; value >= 1024 && unit + 1 < COUNT(units); unit++)
        value /= 1024;
    if (bytes)
        printf("  %-16s %.4g %s\n", label, value, units[unit]);
}

static void print_paths(const tn_device_info *info) {
    json_t *paths = vendor_paths(info), *state;
    const char *name, *label = "vendor paths";
    if (json_is_null(paths))
        printf("  %-16s %s\n", "cannot be opened", tn_error());
    json_object_foreach(paths, name, state) {
        printf("  %-16s %s: %s\n", label, name, json_string_value(state));
        label = "";
    }
    json_decref(paths);
}

static void print_device(const tn_device_info *info) {
    printf("%-18s %s%s\n", info->spec, info->name, info->is_default ? "  (default)" : "");
    print_text("kind", kind_names[info->kind]);
    print_text("vendor", info->vendor);
    print_text("driver", info->driver);
    print_text("version", info->opencl_version);
    print_figure("compute units", info->compute_units, "");
    print_figure("clock", info->clock_mhz, " MHz");
    print_figure("f32 peak", info->flops / 1e9, " GFLOP/s, estimated");
    print_bytes("memory", info->memory_bytes);
    print_bytes("largest buffer", info->max_buffer_bytes);
    print_bytes("cache", info->cache_bytes);
    print_bytes("local memory", info->local_bytes);
    print_bytes("constant memory", info->constant_bytes);
    print_figure("largest group", info->max_group_size, "");
    print_figure("vector width", (double)info->vector_width[TN_F32], " in f32");
    print_text("f64", info->has_f64 ? "yes" : "no");
    print_text("f16", info->has_f16 ? "yes" : "stored, and computed in f32");
    print_text("unified memory", info->unified_memory ? "yes" : "no");
}

/* Prints a device, or adds it to `devices`. False if it was to be checked, and failed. */
static bool show_device(const tn_device_info *info, bool check, json_t *devices) {
    json_t *report = NULL;
    if (!devices)
        print_device(info);
    bool passed = !check || info->kind == TN_DEVICE_HOST || cli_self_check(info->spec, devices ? &report : NULL);
    if (!devices) {
        print_paths(info);
        return passed;
    }
    json_t *device = describe(info);
    if (report)
        json_object_set_new(device, "self_check", report);
    json_array_append_new(devices, device);
    return passed;
}

/* Writes the spec of the one device that `--device` picks, or "" for all. It may pick one that is refused. */
static bool chosen_spec(const cli_arguments *arguments, tn_device_info *chosen) {
    tn_device *dev;
    *chosen = (tn_device_info){0};
    if (!arguments->device)
        return true;
    bool lifts_check = strcmp(arguments->device, "auto") != 0 && !getenv("TENON_SELF_CHECK");
    if (lifts_check)
        setenv("TENON_SELF_CHECK", "0", 1);
    if (!cli_open(arguments, false, &dev))
        return false;
    if (lifts_check)
        unsetenv("TENON_SELF_CHECK");
    tn_device_describe(dev, chosen, sizeof *chosen);
    tn_close(dev);
    return true;
}

static int list_devices(const cli_arguments *arguments) {
    tn_device_info chosen, info;
    tn_device *usual;
    bool check = arguments->flags[FLAG_CHECK], passed = true;
    if (!chosen_spec(arguments, &chosen))
        return STATUS_FAILED;
    if (!check && !arguments->device && tn_open("auto", &usual) == TN_OK) /* a first self-check may move the default */
        tn_close(usual);
    json_t *devices = arguments->json ? json_array() : NULL;
    if (check && !devices)
        printf("tenon %s\n\n", tn_version());
    for (size_t i = 0, shown = 0; i < tn_device_count(); i++) {
        if (tn_device_at(i, &info, sizeof info) != TN_OK) {
            json_decref(devices);
            return cli_library_failure();
        }
        if (*chosen.spec && strcmp(chosen.spec, info.spec) != 0)
            continue;
        if (shown++ && !devices)
            putchar('\n');
        passed &= show_device(&info, check, devices);
    }
    char advice[8192];
    tn_driver_advice(advice, sizeof advice);
    int status = STATUS_DONE;
    if (arguments->json)
        status = cli_print_json(json_pack("{ss so ss}", "version", tn_version(), "devices", devices, "advice", advice));
    else if (*advice && !arguments->device)
        printf("\n%s", advice);
    return status == STATUS_DONE && !passed ? cli_fail("a device failed the self-check") : status;
}

const cli_command devices_command = {
    .name = "devices",
    .summary = "List the devices and their limits, mark the default, and explain a missing driver.",
    .flags = {[FLAG_CHECK] = {"check", 0, NULL, "run each OpenCL device's self-check, and print a report"}},
    .run = list_devices,
};
