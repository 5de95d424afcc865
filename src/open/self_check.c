#include "open/self_check.h"

#include "open/known_answers.h"
#include "open/verdict.h"
#include "runtime/history.h"
#include "runtime/storage.h"
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char *const caution_names[TN__CAUTION_COUNT] = {
    [TN__USUAL] = "usual", [TN__SPLIT_LOOPS] = "split loops", [TN__UNOPTIMISED] = "unoptimised"};

typedef struct trial {
    const tn_device_info *info;
    tn_device *host;
    tn_self_check_callback callback;
    void *user;
    tn__verdict verdict;
} trial;

static bool is_on(void) {
    const char *setting = getenv("TENON_SELF_CHECK");
    return !setting || strcmp(setting, "0") != 0;
}

/* The check has a device of its own, so it neither meets the caller's limits nor shows in the caller's figures. That
 * of a sub-device is the listed one that it is part of. */
static tn_status open_alike(const tn_device_info *info, tn__caution caution, tn_device **device) {
    const tn_open_options portable = {.size = sizeof portable, .use_f64 = true};
    for (const tn__driver *const *driver = tn__drivers; *driver; driver++)
        for (size_t i = 0; i < (*driver)->count(); i++) {
            tn_device_info listed = {0};
            TN__TRY((*driver)->describe(i, &listed));
            if (*info->spec ? strcmp(listed.spec, info->spec) != 0 : tn__verdict_key(&listed) != tn__verdict_key(info))
                continue;
            tn__backend *backend;
            TN__TRY((*driver)->open(i, &portable, &backend));
            if (caution != TN__USUAL)
                backend->calls->set_caution(backend, caution);
            return tn__device_adopt(backend, device);
        }
    return tn__raise(TN_ERR_DEVICE, "%s cannot have its self-check, because no driver lists it", info->name);
}

/* A kernel that the device cannot hold is a clear error for the user too, so it does not count against the driver. */
static void note(trial *t, const tn_self_check_result *result) {
    if (t->callback)
        t->callback(result, t->user);
    if (result->status == TN_OK || result->status == TN_ERR_UNSUPPORTED)
        return;
    t->verdict.refused = true;
    if (!*t->verdict.problem)
        snprintf(t->verdict.problem, sizeof t->verdict.problem, "%s: %s", result->name, result->message);
}

/* With nobody to report to, it stops at the first wrong answer. Running out of memory says nothing of the driver. */
static tn_status try_caution(trial *t, tn__caution caution) {
    tn_device *device;
    TN__TRY(open_alike(t->info, caution, &device));
    t->verdict.caution = caution;
    t->verdict.refused = false;
    tn_status status = TN_OK;
    for (size_t i = 0; tn__known_answer_name(i) && (t->callback || !t->verdict.refused); i++) {
        status = tn__known_answer_check(i, device, t->host);
        if (status == TN_ERR_MEMORY)
            break;
        note(t, &(tn_self_check_result){caution_names[caution], tn__known_answer_name(i), status,
                                        status == TN_OK ? "" : tn__cause()});
        tn__frame_clear();
    }
    tn_close(device);
    return status == TN_ERR_MEMORY ? status : TN_OK;
}

static tn_status judge(trial *t) {
    tn__resume_history(); /* some answers are gradients, and the caller's scope may keep none */
    TN__TRY(open_alike(&(tn_device_info){.spec = "host"}, TN__USUAL, &t->host));
    t->verdict = (tn__verdict){.known = true, .refused = true};
    tn_status status = TN_OK;
    for (int caution = 0; caution < TN__CAUTION_COUNT && t->verdict.refused && status == TN_OK; caution++)
        status = try_caution(t, (tn__caution)caution);
    tn_close(t->host);
    if (status == TN_OK)
        tn__verdict_keep(t->info, &t->verdict);
    return status;
}

static tn_status admit(tn_device *device, bool again, trial t) {
    tn__backend *backend;
    TN__TRY(tn__device_backend(device, &backend));
    if (!backend->calls->set_caution)
        return TN_OK;
    t.info = &backend->info;
    if (!again)
        TN__TRY(tn__verdict_find(t.info, &t.verdict));
    if (again || (!t.verdict.known && !backend->tested))
        TN__TRY(judge(&t));
    if (t.verdict.refused)
        return tn__raise(TN_ERR_DEVICE,
                         "%s, with driver %s, failed the self-check (%s). `tenon devices --check` prints a report",
                         t.info->name, t.info->driver, t.verdict.problem);
    backend->calls->set_caution(backend, t.verdict.caution);
    return TN_OK;
}

tn_status tn__self_check_admit(tn_device *device) { return is_on() ? admit(device, false, (trial){0}) : TN_OK; }

tn_status tn__self_check_again(tn_device *device, tn_self_check_callback callback, void *user) {
    return admit(device, true, (trial){.callback = callback, .user = user});
}

bool tn__self_check_refuses(const tn_device_info *info) {
    tn__verdict verdict;
    return info->kind != TN_DEVICE_HOST && is_on() && tn__verdict_find(info, &verdict) == TN_OK && verdict.refused;
}
