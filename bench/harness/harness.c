#define _GNU_SOURCE
#include "harness.h"

#include <dlfcn.h>
#include <jansson.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

/* The members are explained by `Workload` in tenon.py. */
typedef struct request {
    const char *workload, *cast, *text, *output;
    json_t *inputs, *numbers;
    int precision, checked_calls;
} request;

double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

static tn_stats stats_of(tn_device *dev) {
    tn_stats stats = {0};
    tn_device_stats(dev, &stats, sizeof stats);
    return stats;
}

void note_peak(job *j) { snprintf(j->note, sizeof j->note, "peak %.1f MB", (double)stats_of(j->dev).bytes_peak / 1e6); }

static json_t *receive(void) { return json_loadf(stdin, JSON_DISABLE_EOF_CHECK, NULL); }

static void send_line(json_t *message) {
    json_dumpf(message, stdout, JSON_COMPACT);
    putchar('\n');
    fflush(stdout);
    json_decref(message);
}

/* Not tn_dtype_is_float: every program here runs through this file, on older builds of the library too. */
static bool is_float(tn_tensor t) { return strchr(tn_dtype_name(tn_dtype_of(t)), 'f') != NULL; }

static tn_status load_inputs(const request *r, job *j) {
    for (size_t i = 0; i < MAX_NUMBERS; i++)
        j->numbers[i] = json_number_value(json_array_get(r->numbers, i));
    for (; j->input_count < json_array_size(r->inputs) && j->input_count < MAX_INPUTS; j->input_count++) {
        tn_tensor input = tn_load(j->dev, json_string_value(json_array_get(r->inputs, j->input_count)));
        for (tn_dtype type = TN_BOOL; type <= TN_F64; type++)
            if (is_float(input) && strcmp(r->cast, tn_dtype_name(type)) == 0)
                input = tn_cast(input, type);
        j->inputs[j->input_count] = input;
    }
    return tn_eval(j->input_count, j->inputs);
}

/* One call, as a user's loop would make it: only the result outlives the scope that built it. */
static tn_tensor call(const workload *w, job *j, tn_status *status) {
    tn_scope scope = tn_scope_begin();
    tn_tensor result = w->run(j);
    if (!result.handle) {
        *status = tn_scope_end(scope);
        return result;
    }
    result = tn_scope_return(scope, result);
    *status = tn_eval(1, &result);
    return result;
}

/* Answers with the mean time of `calls` calls that are queued together. */
static tn_status time_calls(const workload *w, job *j, json_int_t calls) {
    tn_status status = TN_OK;
    tn_stats before = stats_of(j->dev);
    double start = now(), count = (double)calls;
    for (json_int_t i = 0; i < calls && status == TN_OK; i++)
        tn_free(call(w, j, &status));
    if (status == TN_OK)
        status = tn_sync(j->dev);
    double seconds = now() - start;
    tn_stats after = stats_of(j->dev);
    if (status == TN_OK)
        send_line(json_pack("{sf sf sf}", "seconds", seconds / count, "kernels",
                            (double)(after.kernels - before.kernels) / count, "plans",
                            (double)(after.plans - before.plans) / count));
    return status;
}

/* Saves the result, and answers with what the first call took. */
static tn_status first_calls(const request *r, const workload *w, job *j) {
    uint64_t compiles = stats_of(j->dev).compiles;
    double start = now();
    tn_status status;
    tn_tensor result = call(w, j, &status);
    if (status == TN_OK)
        status = tn_sync(j->dev);
    double seconds = now() - start;
    compiles = stats_of(j->dev).compiles - compiles;
    for (int i = 1; i < r->checked_calls && status == TN_OK; i++) {
        tn_free(result);
        result = call(w, j, &status);
    }
    if (status == TN_OK) {
        tn_scope scope = tn_scope_begin();
        tn_tensor checked = w->result ? w->result(j) : result;
        status = tn_save(tn_dtype_of(checked) == TN_BF16 ? tn_cast(checked, TN_F32) : checked, r->output);
        tn_scope_end(scope);
    }
    tn_free(result);
    if (status == TN_OK)
        send_line(json_pack("{sf sI}", "seconds", seconds, "compiles", (json_int_t)compiles));
    return status;
}

/* How many calls to time next, or 0 at the job's end. */
static json_int_t calls_wanted(void) {
    json_t *message = receive();
    json_int_t calls = json_integer_value(json_object_get(message, "calls"));
    json_decref(message);
    return calls;
}

/* Gives the job's last answer: its note, or the failure that ended it. */
static json_t *run_job(const request *r, const workload *w, job *j) {
    tn_status status = tn_set_precision(j->dev, (tn_precision)r->precision);
    if (status == TN_OK)
        status = load_inputs(r, j);
    if (status == TN_OK && w->start)
        status = w->start(j);
    bool started = status == TN_OK;
    if (status == TN_OK)
        status = tn_sync(j->dev);
    if (status == TN_OK)
        status = first_calls(r, w, j);
    for (json_int_t calls; status == TN_OK && (calls = calls_wanted()) > 0;)
        status = time_calls(w, j, calls);
    json_t *failure = status == TN_OK ? NULL : json_pack("{ss}", "error", tn_error());
    if (started && w->finish)
        w->finish(j);
    return failure ? failure : json_pack("{ss}", "note", j->note);
}

static json_t *answer(tn_device *dev, const workload *workloads, json_t *message) {
    request r;
    json_error_t error;
    if (json_unpack_ex(message, &error, 0, "{ss ss ss ss so so si si}", "workload", &r.workload, "cast", &r.cast,
                       "text", &r.text, "output", &r.output, "inputs", &r.inputs, "numbers", &r.numbers, "precision",
                       &r.precision, "checked_calls", &r.checked_calls) != 0)
        return json_pack("{ss}", "error", error.text);
    const workload *w = workloads;
    while (w->name && strcmp(w->name, r.workload) != 0)
        w++;
    if (!w->name)
        return json_pack("{ss+}", "error", "there is no workload ", r.workload);

    tn_scope scope = tn_scope_begin();
    json_t *reply = run_job(&r, w, &(job){.dev = dev, .text = r.text});
    tn_scope_end(scope);
    tn_trim(dev);
    return reply;
}

/* The file of the libtenon that the loader chose, which is where the version's text lies. */
static const char *library_path(void) {
    Dl_info found;
    return dladdr(tn_version(), &found) ? found.dli_fname : "";
}

int serve(const workload *workloads) {
    tn_device *dev;
    tn_device_info info;
    if (tn_open(NULL, &dev) != TN_OK || tn_device_describe(dev, &info, sizeof info) != TN_OK) {
        send_line(json_pack("{ss}", "error", tn_error()));
        return EXIT_FAILURE;
    }
    send_line(json_pack("{ss ss ss sb si ss ss}", "name", info.name, "spec", info.spec, "driver", info.driver, "gpu",
                        info.kind == TN_DEVICE_GPU, "units", (int)info.compute_units, "version", tn_version(),
                        "library", library_path()));
    for (json_t *message; (message = receive());) {
        send_line(answer(dev, workloads, message));
        json_decref(message);
    }
    tn_close(dev);
    return EXIT_SUCCESS;
}
