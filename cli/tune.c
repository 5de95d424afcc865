/* tenon tune: tries each parameter's candidates in turn, keeps what is right and faster, measures the cost model,
 * and stores the profile. */
#define _POSIX_C_SOURCE 200809L
#include "workload.h"

#include <math.h>
#include <string.h>
#include <tenon/tuning.h>
#include <unistd.h>

enum { TIME_LIMIT, ONLY, RESET, QUICK };
enum { MAX_TRIALS = 8, MAX_MEASURED = 64, BAR_WIDTH = 30 };

static const double least_gain = 1.02; /* less than this may be noise */

typedef struct search {
    tn_device *dev, *host;
    workload_sizes sizes;
    const char *only;
    double deadline;
    int tried, rejected, total; /* candidates */
    bool bar;                   /* stderr is a terminal */
    json_t *outcomes;           /* NULL for plain lines */
    size_t trial_count;
    trial trials[MAX_TRIALS]; /* of the family in hand */
} search;

static bool is_wanted(const search *s, const tn_tuning_parameter *parameter) {
    return !s->only || strstr(parameter->name, s->only);
}

/* With no name it wipes the bar. */
static void show_progress(const search *s, const char *name) {
    if (!s->bar)
        return;
    fputs("\r\033[K", stderr);
    if (!name)
        return;
    for (int i = 0; i < BAR_WIDTH; i++)
        fputc(i * s->total < s->tried * BAR_WIDTH ? '#' : '.', stderr);
    fprintf(stderr, " %d/%d %s", s->tried, s->total, name);
}

/* The geometric mean of the family's times. NaN if any result is wrong. */
static tn_status score(search *s, double *mean) {
    tn_status status = TN_OK;
    *mean = 1;
    for (size_t i = 0; i < s->trial_count && status == TN_OK && !isnan(*mean); i++) {
        double seconds;
        status = trial_run(&s->trials[i], &seconds);
        *mean *= pow(seconds, 1 / (double)s->trial_count);
    }
    return status;
}

/* A candidate that the device refuses is only a bad candidate, unless it took the device down. */
static tn_status try_candidate(search *s, const char *name, int32_t value, double *mean) {
    show_progress(s, name);
    tn_scope scope = tn_scope_begin();
    tn_status status = tn_tuning_set(s->dev, name, value);
    if (status == TN_OK)
        status = score(s, mean);
    tn_scope_clear(scope);
    tn_scope_end(scope);
    s->tried++;
    if (status == TN_OK && !isnan(*mean))
        return TN_OK;
    *mean = INFINITY;
    s->rejected++;
    show_progress(s, NULL);
    fprintf(stderr, "tenon: passing over %s = %d: %s\n", name, value,
            status == TN_OK ? "a result is wrong" : tn_error());
    return tn_sync(s->dev);
}

/* `measured` is 0 for a parameter that is searched. */
static void report_outcome(search *s, const tn_tuning_parameter *parameter, int32_t best, double gain,
                           int32_t measured) {
    show_progress(s, NULL);
    if (s->outcomes)
        json_array_append_new(s->outcomes, json_pack("{ss si si so so*}", "name", parameter->name, "before",
                                                     parameter->value, "value", best, "speedup", cli_json_real(gain),
                                                     "measured", measured ? json_integer(measured) : NULL));
    else if (measured)
        printf("%-26s %4d  (was %d; measured %d)\n", parameter->name, best, parameter->value, measured);
    else if (best == parameter->value)
        printf("%-26s %4d\n", parameter->name, best);
    else
        printf("%-26s %4d  (was %d; %.2f times as fast)\n", parameter->name, best, parameter->value, gain);
    fflush(stdout);
}

static tn_status tune_parameter(search *s, const tn_tuning_parameter *parameter) {
    int32_t best = parameter->value;
    double before, mean;
    tn_status status = try_candidate(s, parameter->name, best, &before);
    double best_mean = before;
    for (int i = 0; i < parameter->candidate_count && status == TN_OK && now() < s->deadline; i++) {
        if (parameter->candidates[i] == parameter->value)
            continue;
        status = try_candidate(s, parameter->name, parameter->candidates[i], &mean);
        if (mean < best_mean && mean * least_gain < before) {
            best = parameter->candidates[i];
            best_mean = mean;
        }
    }
    if (status != TN_OK)
        return status;
    report_outcome(s, parameter, best, before / best_mean, 0);
    return tn_tuning_set(s->dev, parameter->name, best);
}

static tn_status begin_trials(search *s, const char *family) {
    tn_status status = TN_OK;
    const workload *work = strcmp(family, matmul_shapes[0].family) == 0 ? matmul_shapes : workloads;
    for (; work->name && s->trial_count < MAX_TRIALS && status == TN_OK; work++)
        if (strcmp(work->family, family) == 0)
            status = trial_begin(work, s->dev, s->host, s->sizes, &s->trials[s->trial_count++]);
    return status;
}

/* The values of a model, which are good only together. */
typedef struct model {
    size_t count;
    tn_tuning_parameter parameters[MAX_MEASURED];
    int32_t measured[MAX_MEASURED];
    double before; /* the family's score */
    bool complete;
} model;

/* A parameter of kernels that the device lacks keeps its value. */
static tn_status measure_parameter(search *s, const tn_tuning_parameter *parameter, model *m) {
    tn_status status = m->before == 0 ? score(s, &m->before) : TN_OK;
    if (status != TN_OK || m->count == MAX_MEASURED)
        return status;
    show_progress(s, parameter->name);
    tn_scope scope = tn_scope_begin();
    status = tn_tuning_measure(s->dev, parameter->name, &m->measured[m->count]);
    tn_scope_clear(scope);
    tn_scope_end(scope);
    s->tried++;
    if (status != TN_OK)
        return status == TN_ERR_UNSUPPORTED ? TN_OK : status;
    m->parameters[m->count] = *parameter;
    return tn_tuning_set(s->dev, parameter->name, m->measured[m->count++]);
}

/* Keeps the measured values if there was time for all, and the family's work gains from them. */
static tn_status judge_model(search *s, const model *m) {
    double after = NAN;
    tn_status status = m->complete ? score(s, &after) : TN_OK;
    bool keeps = after * least_gain < m->before;
    for (size_t i = 0; i < m->count && status == TN_OK; i++) {
        const tn_tuning_parameter *parameter = &m->parameters[i];
        int32_t value = keeps ? m->measured[i] : parameter->value;
        report_outcome(s, parameter, value, keeps ? m->before / after : 1, m->measured[i]);
        status = tn_tuning_set(s->dev, parameter->name, value);
    }
    if (status == TN_OK && m->complete && !s->outcomes)
        printf("With the measured values, matmul is %.2f times as fast, so they are %s.\n", m->before / after,
               keeps ? "kept" : "dropped");
    return status;
}

/* Tunes the run of parameters from `*index` on that share one family's trials, and moves past it. */
static tn_status tune_family(search *s, size_t *index) {
    tn_tuning_parameter first, parameter;
    tn_scope scope = tn_scope_begin();
    tn_status status = tn_tuning_at(s->dev, *index, &first, sizeof first);
    model m = {.complete = true};
    s->trial_count = 0;
    for (; status == TN_OK && *index < tn_tuning_count(s->dev); ++*index) {
        status = tn_tuning_at(s->dev, *index, &parameter, sizeof parameter);
        if (status != TN_OK || strcmp(parameter.workload, first.workload) != 0)
            break;
        if (!is_wanted(s, &parameter))
            continue;
        if (now() >= s->deadline) {
            m.complete = false;
            continue;
        }
        if (s->trial_count == 0)
            status = begin_trials(s, first.workload);
        if (status == TN_OK)
            status = parameter.is_measured ? measure_parameter(s, &parameter, &m) : tune_parameter(s, &parameter);
    }
    if (status == TN_OK && m.count)
        status = judge_model(s, &m);
    tn_scope_end(scope);
    return status;
}

static int run_search(search *s, bool reset) {
    tn_tuning_parameter parameter;
    int wanted = 0;
    for (size_t i = 0; i < tn_tuning_count(s->dev); i++) {
        if (tn_tuning_at(s->dev, i, &parameter, sizeof parameter) != TN_OK)
            return cli_library_failure();
        if (!is_wanted(s, &parameter))
            continue;
        wanted++;
        if (!reset)
            s->total += parameter.candidate_count;
        else if (tn_tuning_set(s->dev, parameter.name, parameter.shipped) != TN_OK)
            return cli_library_failure();
    }
    if (!wanted)
        return cli_usage_error("no parameter has \"%s\" in its name", s->only);
    for (size_t i = 0; !reset && i < tn_tuning_count(s->dev);)
        if (tune_family(s, &i) != TN_OK) {
            show_progress(s, NULL);
            return cli_library_failure();
        }
    return STATUS_DONE;
}

/* `path` is NULL on `host`. */
static int conclude(search *s, const tn_device_info *info, const char *path) {
    if (s->outcomes)
        return cli_print_json(json_pack("{so? sO si si sb so?}", "device", json_string(info->name), "parameters",
                                        s->outcomes, "tried", s->tried, "rejected", s->rejected, "complete",
                                        s->tried == s->total, "profile", json_string(path)));
    if (s->tried < s->total)
        printf("The time limit stopped the search after %d of %d candidates.\n", s->tried, s->total);
    if (path)
        printf("The profile of %s is in %s\n", info->name, path);
    else
        puts("host has nothing to tune. To tune an OpenCL device, name it with --device.");
    return STATUS_DONE;
}

static int tune_device(search *s, const cli_arguments *arguments) {
    tn_device_info info;
    char path[4096];
    if (tn_device_describe(s->dev, &info, sizeof info) != TN_OK || tn_open("host", &s->host) != TN_OK)
        return cli_library_failure();
    if (tn_tuning_count(s->dev) == 0)
        return conclude(s, &info, NULL);
    s->sizes = sizes_for(&info, arguments->flags[QUICK]);
    int status = run_search(s, arguments->flags[RESET]);
    if (status != STATUS_DONE)
        return status;
    return tn_tuning_save(s->dev, path, sizeof path) == TN_OK ? conclude(s, &info, path) : cli_library_failure();
}

static int tune(const cli_arguments *arguments) {
    double limit = 300;
    if (!cli_real("time-limit", arguments->flags[TIME_LIMIT], &limit))
        return STATUS_USAGE;
    search s = {.only = arguments->flags[ONLY], .deadline = now() + limit, .bar = isatty(STDERR_FILENO)};
    if (!cli_open(arguments, false, &s.dev))
        return STATUS_FAILED;
    s.outcomes = arguments->json ? json_array() : NULL;
    int status = tune_device(&s, arguments);
    json_decref(s.outcomes);
    tn_close(s.host);
    tn_close(s.dev);
    return status;
}

const cli_command tune_command = {
    .name = "tune",
    .summary = "Search the tuning parameters of a device, and store the best.",
    .flags = {[TIME_LIMIT] = {"time-limit", 0, "SECONDS", "start no candidate after this long (default 300)"},
              [ONLY] = {"only", 0, "TEXT", "take only the parameters with this in their name"},
              [RESET] = {"reset", 0, NULL, "search nothing, and go back to the values that ship"},
              [QUICK] = {"quick", 0, NULL, "tune for tiny arrays, not for large ones"}},
    .run = tune,
};
