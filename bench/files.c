/* Loading files; see suites/files.py. */
#include "harness/harness.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* A program loads a file once, so the pool must not spare it the cost of fresh memory. */
static tn_tensor load(job *j) {
    tn_trim(j->dev);
    return tn_load(j->dev, j->text);
}

static tn_status forget_peak_memory(job *j) {
    (void)j;
    FILE *control = fopen("/proc/self/clear_refs", "w");
    if (control) {
        fputs("5", control);
        fclose(control);
    }
    return TN_OK;
}

/* Of the whole process, so that a second copy would show. */
static void note_peak_memory(job *j) {
    static const char label[] = "VmHWM:";
    FILE *status = fopen("/proc/self/status", "r");
    if (!status)
        return;
    for (char line[256]; fgets(line, sizeof line, status);)
        if (strncmp(line, label, strlen(label)) == 0)
            snprintf(j->note, sizeof j->note, "peak memory %ld MiB", strtol(line + strlen(label), NULL, 10) / 1024);
    fclose(status);
}

int main(void) {
    return serve(
        (workload[]){{.name = "load", .start = forget_peak_memory, .run = load, .finish = note_peak_memory}, {0}});
}
