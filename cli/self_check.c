#include "self_check.h"

#include <string.h>

typedef struct report {
    json_t *results; /* NULL to print them */
    char variant[32];
} report;

static void add_result(const tn_self_check_result *result, void *user) {
    report *r = user;
    const char *outcome = result->status == TN_OK ? "ok" : result->status == TN_ERR_UNSUPPORTED ? "skipped" : "FAILED";
    if (r->results) {
        json_array_append_new(r->results, json_pack("{ss ss ss so?}", "variant", result->variant, "name", result->name,
                                                    "outcome", outcome, "message", json_string(result->message)));
    } else {
        if (strcmp(r->variant, result->variant) != 0)
            printf("  %-16s %s kernels\n", "self-check of", result->variant);
        printf("    %-22s %s%s%s\n", result->name, outcome, *result->message ? ": " : "", result->message);
        fflush(stdout);
    }
    snprintf(r->variant, sizeof r->variant, "%s", result->variant);
}

bool cli_self_check(const char *spec, json_t **json) {
    report r = {.results = json ? json_array() : NULL};
    fflush(stdout);
    bool passed = tn_self_check(spec, add_result, &r) == TN_OK;
    if (json)
        *json = json_pack("{sb ss? so? so}", "passed", passed, "variant", passed ? r.variant : NULL, "message",
                          json_string(passed ? "" : cli_library_message()), "results", r.results);
    else if (passed)
        printf("  %-16s passed, with the %s kernels\n", "self-check", r.variant);
    else
        printf("  %-16s %s\n", "self-check", cli_library_message());
    return passed;
}
