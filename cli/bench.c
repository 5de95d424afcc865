/* tenon bench: the device's ceilings, and how near each kernel family comes to them. */
#include "ceiling.h"

#include <math.h>

enum { QUICK };

typedef enum unit { BYTES_PER_SECOND, FLOPS, SECONDS } unit;

static const struct {
    const char *key, *label;
    double scale;
} units[] = {[BYTES_PER_SECOND] = {"bytes_per_second", "GB/s", 1e-9},
             [FLOPS] = {"flops", "GFLOP/s", 1e-9},
             [SECONDS] = {"seconds", "us", 1e6}};

/* Rows are printed as they are measured, or gathered for JSON. */
typedef struct report {
    tn_device *dev, *host;
    tn_device_info info;
    workload_sizes sizes;
    bool quick;
    json_t *document, *section; /* NULL for a table */
    double ceilings[SECONDS];   /* by unit */
    const char *wrong;          /* the first row whose result was */
} report;

static void begin_section(report *out, const char *name) {
    if (out->document)
        json_object_set_new(out->document, name, out->section = json_array());
    else
        printf("\n%s\n", name);
}

/* A value of NaN stands for a wrong result. `ceiling` is 0 where there is none. */
static void add_row(report *out, const char *name, unit kind, double value, double ceiling) {
    if (isnan(value) && !out->wrong)
        out->wrong = name;
    if (out->document) {
        json_t *share = ceiling > 0 ? cli_json_real(value / ceiling) : NULL;
        json_array_append_new(out->section, json_pack("{ss so so*}", "name", name, units[kind].key,
                                                      cli_json_real(value), "share", share));
        return;
    }
    if (isnan(value))
        printf("  %-28s %10s\n", name, "WRONG");
    else if (ceiling > 0)
        printf("  %-28s %10.1f %-8s %5.0f%% of %s\n", name, value * units[kind].scale, units[kind].label,
               100 * value / ceiling, kind == FLOPS ? "f32 arithmetic" : "copy");
    else
        printf("  %-28s %10.1f %s\n", name, value * units[kind].scale, units[kind].label);
    fflush(stdout);
}

static tn_status measure_workload(report *out, const workload *work, double *rate) {
    tn_scope scope = tn_scope_begin();
    trial attempt;
    double seconds = NAN;
    if (trial_begin(work, out->dev, out->host, out->sizes, &attempt) == TN_OK)
        trial_run(&attempt, &seconds);
    *rate = attempt.amount / seconds;
    return tn_scope_end(scope);
}

/* `host` runs no kernel of ours, so its arithmetic is estimated. */
static tn_status report_peaks(report *out) {
    bool on_host = out->info.kind == TN_DEVICE_HOST;
    tn_status status = measure_workload(out, &workloads[0], &out->ceilings[BYTES_PER_SECOND]);
    out->ceilings[FLOPS] = out->info.flops;
    if (status == TN_OK && !on_host)
        status = measure_arithmetic(out->dev, out->quick, &out->ceilings[FLOPS]);
    if (status == TN_OK) {
        add_row(out, workloads[0].name, BYTES_PER_SECOND, out->ceilings[BYTES_PER_SECOND], 0);
        add_row(out, on_host ? "f32 arithmetic, estimated" : "f32 arithmetic", FLOPS, out->ceilings[FLOPS], 0);
    }
    return status;
}

static tn_status report_launch(report *out, bool read_back) {
    double seconds;
    tn_status status = measure_launch(out->dev, read_back, &seconds);
    if (status == TN_OK)
        add_row(out, read_back ? "launch and read" : "launch", SECONDS, seconds, 0);
    return status;
}

static tn_status report_transfers(report *out, bool pinned) {
    size_t bytes = 4 * (size_t)out->sizes.count;
    double up, down;
    tn_status status = measure_transfers(out->dev, bytes, pinned, &up, &down);
    if (status == TN_OK) {
        add_row(out, pinned ? "upload, pinned" : "upload", BYTES_PER_SECOND, (double)bytes / up, 0);
        add_row(out, pinned ? "download, pinned" : "download", BYTES_PER_SECOND, (double)bytes / down, 0);
    }
    return status;
}

static tn_status report_all(report *out) {
    begin_section(out, "ceilings");
    tn_status status = report_peaks(out);
    for (int read_back = 0; read_back < 2 && status == TN_OK; read_back++)
        status = report_launch(out, read_back);
    for (int pinned = 0; pinned < 2 && status == TN_OK; pinned++)
        status = report_transfers(out, pinned);
    if (status == TN_OK)
        begin_section(out, "kernels");
    for (const workload *work = workloads + 1; work->name && status == TN_OK; work++) {
        if (work->type == TN_F64 && !out->info.has_f64)
            continue;
        unit kind = work->arrays ? BYTES_PER_SECOND : FLOPS;
        double rate;
        status = measure_workload(out, work, &rate);
        if (status == TN_OK)
            add_row(out, work->name, kind, rate, out->ceilings[kind]);
    }
    return status;
}

static int bench_device(report *out, bool json) {
    if (tn_open("host", &out->host) != TN_OK || tn_device_describe(out->dev, &out->info, sizeof out->info) != TN_OK)
        return cli_library_failure();
    out->sizes = sizes_for(&out->info, out->quick);
    if (json)
        out->document = json_pack("{so? ss sI sI}", "device", json_string(out->info.name), "spec", out->info.spec,
                                  "elements", (json_int_t)out->sizes.count, "order", (json_int_t)out->sizes.order);
    else
        printf("%s (%s): arrays of %lld elements, products of order %lld\n", out->info.name, out->info.spec,
               (long long)out->sizes.count, (long long)out->sizes.order);
    if (json && !out->document)
        return cli_fail("out of memory");
    if (report_all(out) != TN_OK)
        return cli_library_failure();
    int status = json ? cli_print_json(json_incref(out->document)) : STATUS_DONE;
    return out->wrong ? cli_fail("\"%s\" gave a wrong result on this device", out->wrong) : status;
}

static int bench(const cli_arguments *arguments) {
    report out = {.quick = arguments->flags[QUICK]};
    if (!cli_open(arguments, false, &out.dev))
        return STATUS_FAILED;
    int status = bench_device(&out, arguments->json);
    json_decref(out.document);
    tn_close(out.host);
    tn_close(out.dev);
    return status;
}

const cli_command bench_command = {
    .name = "bench",
    .summary = "Measure the device's ceilings, and Tenon's kernels against them.",
    .flags = {[QUICK] = {"quick", 0, NULL, "use tiny sizes: it checks the results, but the rates mean little"}},
    .run = bench,
};
