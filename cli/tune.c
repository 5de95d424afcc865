/* tenon tune: tries each parameter's candidates in turn, keeps what is right and faster, and stores the profile. */
#define _POSIX_C_SOURCE 200809L
#include "workload.h"

#include <math.h>
#include <string.h>
#include <tenon/tuning.h>
#include <unistd.h>

enum { TIME_LIMIT, ONLY, RESET, QUICK };
enum { MAX_TRIALS = 8, BAR_WIDTH = 30 };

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

/* The geometric mean of the family's times with this value. NaN if any result is wrong. */
static tn_status score(search *s, const char *name, int32_t value, double *mean) {
    tn_status status = tn_tuning_set(s->dev, name, value);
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
    tn_status status = score(s, name, value, mean);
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

static void report_outcome(search *s, const tn_tuning_parameter *parameter, int32_t best, double gain) {
    show_progress(s, NULL);
    if (s->outcomes)
        json_array_append_new(s->outcomes, json_pack("{ss si si so}", "name", parameter->name, "before",
                                                     parameter->value, "value", best, "speedup", cli_json_real(gain)));
    else if (best == parameter->value)
        printf("%-24s %4d\n", parameter->name, best);
    else
        printf("%-24s %4d  (was %d; %.2f times as fast)\n", parameter->name, best, parameter->value, gain);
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
    report_outcome(s, parameter, best, before / best_mean);
    return tn_tuning_set(s->dev, parameter->name, best);
}

static tn_status begin_trials(search *s, const char *family) {
    tn_status status = TN_OK;
    for (const workload *work = workloads; work->name && s->trial_count < MAX_TRIALS && status == TN_OK; work++)
        if (strcmp(work->family, family) == 0)
            status = trial_begin(work, s->dev, s->host, s->sizes, &s->trials[s->trial_count++]);
    return status;
}

/* Tunes the run of parameters from `*index` on that share one family's trials, and moves past it. */
static tn_status tune_family(search *s, size_t *index) {
    tn_tuning_parameter first, parameter;
    tn_scope scope = tn_scope_begin();
    tn_status status = tn_tuning_at(s->dev, *index, &first, sizeof first);
    s->trial_count = 0;
    for (; status == TN_OK && *index < tn_tuning_count(s->dev); ++*index) {
        status = tn_tuning_at(s->dev, *index, &parameter, sizeof parameter);
        if (status != TN_OK || strcmp(parameter.workload, first.workload) != 0)
            break;
        if (!is_wanted(s, &parameter) || now() >= s->deadline)
            continue;
        if (s->trial_count == 0)
            status = begin_trials(s, first.workload);
        if (status == TN_OK)
            status = tune_parameter(s, &parameter);
    }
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
