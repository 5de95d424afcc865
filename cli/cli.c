#include "cli.h"

#include <errno.h>
#include <math.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

static void complain(const char *format, va_list arguments) CLI_PRINTF(1, 0);
static void complain(const char *format, va_list arguments) {
    fputs("tenon: ", stderr);
    vfprintf(stderr, format, arguments);
    fputc('\n', stderr);
}

int cli_fail(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    complain(format, arguments);
    va_end(arguments);
    return STATUS_FAILED;
}

int cli_usage_error(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    complain(format, arguments);
    va_end(arguments);
    return STATUS_USAGE;
}

/* The name of the C function means nothing to somebody at a shell. */
const char *cli_library_message(void) {
    const char *message = tn_error(), *colon = strncmp(message, "tn_", 3) == 0 ? strstr(message, ": ") : NULL;
    return colon ? colon + 2 : message;
}

int cli_library_failure(void) { return cli_fail("%s", cli_library_message()); }

bool cli_real(const char *flag, const char *text, double *out) {
    if (!text)
        return true;
    char *end;
    double value = strtod(text, &end);
    if (end == text || *end || !isfinite(value) || value < 0) {
        cli_usage_error("--%s takes a number that is not negative, not \"%s\"", flag, text);
        return false;
    }
    *out = value;
    return true;
}

bool cli_integer(const char *flag, const char *text, int64_t *out) {
    if (!text)
        return true;
    char *end;
    errno = 0;
    long long value = strtoll(text, &end, 10);
    if (end == text || *end || errno || value < 0) {
        cli_usage_error("--%s takes a whole number that is not negative, not \"%s\"", flag, text);
        return false;
    }
    *out = value;
    return true;
}

/* `auto` takes `host` beside a GPU only if that GPU is refused, and opening it says why. */
static void explain_refusals(void) {
    tn_device_info info;
    for (size_t i = 0; i < tn_device_count(); i++) {
        tn_device *gpu = NULL;
        if (tn_device_at(i, &info, sizeof info) == TN_OK && info.kind == TN_DEVICE_GPU &&
            tn_open(info.spec, &gpu) != TN_OK)
            fprintf(stderr, "tenon: this runs on host: %s\n", cli_library_message());
        tn_close(gpu);
    }
}

bool cli_open(const cli_arguments *arguments, bool needs_f64, tn_device **dev) {
    const char *spec = arguments->device ? arguments->device : getenv("TENON_DEVICE");
    bool automatic = !spec || !*spec || strcmp(spec, "auto") == 0;
    tn_device_info info;
    tn_status status = tn_open(arguments->device, dev);
    automatic = automatic && status == TN_OK && tn_device_describe(*dev, &info, sizeof info) == TN_OK;
    if (automatic && info.kind == TN_DEVICE_HOST) {
        explain_refusals();
    } else if (automatic && needs_f64 && !info.has_f64) {
        fprintf(stderr, "tenon: %s has no f64, so this runs on host\n", info.name);
        tn_close(*dev);
        status = tn_open("host", dev);
    }
    if (status != TN_OK)
        cli_library_failure();
    return status == TN_OK;
}

tn_tensor cli_load(tn_device *dev, const char *path, tn_load_options options, const char *advice) {
    int64_t skipped = 0;
    options.skipped_rows = &skipped;
    tn_tensor t = tn_load_with(dev, path, &options);
    if (skipped > 0)
        fprintf(stderr, "tenon: %s: skipped %lld empty row%s between rows of data%s\n", path, (long long)skipped,
                skipped == 1 ? "" : "s", advice);
    return t;
}

int cli_print_json(json_t *document) {
    if (!document)
        return cli_fail("out of memory");
    int written = json_dumpf(document, stdout, JSON_INDENT(2) | JSON_ENCODE_ANY);
    json_decref(document);
    return written == 0 && putchar('\n') != EOF ? STATUS_DONE
                                                : cli_fail("cannot write the output: %s", strerror(errno));
}

json_t *cli_json_real(double value) { return isfinite(value) ? json_real(value) : json_null(); }

bool cli_count(const char *flag, const char *text, int32_t least, int32_t *out) {
    int64_t count = *out;
    if (!cli_integer(flag, text, &count))
        return false;
    if (count < least || count > INT32_MAX) {
        cli_usage_error("--%s must be from %d to %d", flag, least, INT32_MAX);
        return false;
    }
    *out = (int32_t)count;
    return true;
}

bool cli_can_save(const char *path) {
    if (!path || tn_format_of(path) != TN_FORMAT_AUTO)
        return true;
    cli_fail("%s: the name's ending is no format; use .mtx, .npy or .csv", path);
    return false;
}
