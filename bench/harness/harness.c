#define _POSIX_C_SOURCE 200809L
#include "harness.h"

#include <jansson.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

/* The members are explained in tenon.py and timing.py. */
typedef struct request {
    const char *workload, *cast, *text, *output;
    json_t *inputs, *numbers;
    int precision, checked_calls, samples;
    double warm_seconds, sample_seconds, limit_seconds;
} request;

double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

static tn_status load_inputs(const request *r, job *j) {
    for (size_t i = 0; i < MAX_NUMBERS; i++)
        j->numbers[i] = json_number_value(json_array_get(r->numbers, i));
    for (; j->input_count < json_array_size(r->inputs) && j->input_count < MAX_INPUTS; j->input_count++) {
        tn_tensor input = tn_load(j->dev, json_string_value(json_array_get(r->inputs, j->input_count)));
        for (tn_dtype type = TN_BOOL; type <= TN_F64; type++)
            if (tn_dtype_of(input) >= TN_F16 && strcmp(r->cast, tn_dtype_name(type)) == 0)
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

/* The mean time of `calls` calls that are queued together. */
static tn_status time_calls(const workload *w, job *j, long calls, double *seconds) {
    tn_status status = TN_OK;
    double start = now();
    for (long i = 0; i < calls && status == TN_OK; i++)
        tn_free(call(w, j, &status));
    if (status == TN_OK)
        status = tn_sync(j->dev);
    *seconds = (now() - start) / (double)calls;
    return status;
}

static tn_status save_result(const request *r, const workload *w, job *j, json_t *reply) {
    double start = now();
    tn_status status;
    tn_tensor result = call(w, j, &status);
    if (status == TN_OK)
        status = tn_sync(j->dev);
    json_object_set_new(reply, "first_seconds", json_real(now() - start));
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
    return status;
}

static uint64_t kernels_so_far(tn_device *dev) {
    tn_stats stats = {0};
    tn_device_stats(dev, &stats, sizeof stats);
    return stats.kernels;
}

/* The same method as timing.py's. */
static tn_status take_samples(const request *r, const workload *w, job *j, json_t *reply) {
    double seconds, start = now();
    long calls = 1;
    tn_status status = time_calls(w, j, calls, &seconds);
    while (status == TN_OK && now() - start < r->warm_seconds) {
        calls = (long)(r->sample_seconds / seconds) + 1;
        status = time_calls(w, j, calls, &seconds);
    }
    json_t *samples = json_array();
    json_object_set_new(reply, "seconds", samples);
    for (int i = 0; i < r->samples && status == TN_OK && (i < 3 || now() - start < r->limit_seconds); i++) {
        uint64_t before = kernels_so_far(j->dev);
        status = time_calls(w, j, calls, &seconds);
        json_array_append_new(samples, json_real(seconds));
        json_object_set_new(reply, "kernels", json_real((double)(kernels_so_far(j->dev) - before) / (double)calls));
    }
    return status;
}

static tn_status measure(const request *r, const workload *w, job *j, json_t *reply) {
    tn_status status = tn_set_precision(j->dev, (tn_precision)r->precision);
    if (status == TN_OK)
        status = load_inputs(r, j);
    if (status == TN_OK && w->start)
        status = w->start(j);
    bool started = status == TN_OK;
    if (status == TN_OK)
        status = tn_sync(j->dev);
    if (status == TN_OK)
        status = save_result(r, w, j, reply);
    if (status == TN_OK && r->samples > 0)
        status = take_samples(r, w, j, reply);
    if (status != TN_OK)
        json_object_set_new(reply, "error", json_string(tn_error()));
    if (started && w->finish)
        w->finish(j);
    return status;
}

static json_t *answer(tn_device *dev, const workload *workloads, json_t *message) {
    request r;
    json_error_t error;
    if (json_unpack_ex(message, &error, 0, "{ss ss ss ss so so si si si sF sF sF}", "workload", &r.workload, "cast",
                       &r.cast, "text", &r.text, "output", &r.output, "inputs", &r.inputs, "numbers", &r.numbers,
                       "precision", &r.precision, "checked_calls", &r.checked_calls, "samples", &r.samples,
                       "warm_seconds", &r.warm_seconds, "sample_seconds", &r.sample_seconds, "limit_seconds",
                       &r.limit_seconds) != 0)
        return json_pack("{ss}", "error", error.text);
    const workload *w = workloads;
    while (w->name && strcmp(w->name, r.workload) != 0)
        w++;
    if (!w->name)
        return json_pack("{ss+}", "error", "there is no workload ", r.workload);

    json_t *reply = json_object();
    job j = {.dev = dev, .text = r.text};
    tn_scope scope = tn_scope_begin();
    if (measure(&r, w, &j, reply) == TN_OK)
        json_object_set_new(reply, "note", json_string(j.note));
    tn_scope_end(scope);
    tn_trim(dev);
    return reply;
}

static void send_line(json_t *message) {
    json_dumpf(message, stdout, JSON_COMPACT);
    putchar('\n');
    fflush(stdout);
    json_decref(message);
}

int serve(const workload *workloads) {
    tn_device *dev;
    tn_device_info info;
    if (tn_open(NULL, &dev) != TN_OK || tn_device_describe(dev, &info, sizeof info) != TN_OK) {
        send_line(json_pack("{ss}", "error", tn_error()));
        return EXIT_FAILURE;
    }
    send_line(json_pack("{ss ss ss sb si ss}", "name", info.name, "spec", info.spec, "driver", info.driver, "gpu",
                        info.kind == TN_DEVICE_GPU, "units", (int)info.compute_units, "version", tn_version()));
    for (json_t *message; (message = json_loadf(stdin, JSON_DISABLE_EOF_CHECK, NULL));) {
        send_line(answer(dev, workloads, message));
        json_decref(message);
    }
    tn_close(dev);
    return EXIT_SUCCESS;
}
