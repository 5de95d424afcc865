/* The program that scripts/fuzz runs: libFuzzer on the target TENON_FUZZ_TARGET, with the files that it writes in
 * TENON_FUZZ_SCRATCH. It adds the target's seeds to the folder TENON_FUZZ_CORPUS. */
#include "fuzz/fuzz.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const fuzz_target *target;

static const char *setting(const char *name) {
    const char *value = getenv(name);
    if (!value) {
        fprintf(stderr, "%s is not set; use scripts/fuzz.\n", name);
        exit(2);
    }
    return value;
}

static void store_seed(const char *bytes, size_t count) {
    static int stored;
    char path[4096];
    snprintf(path, sizeof path, "%s/seed-%d", setting("TENON_FUZZ_CORPUS"), stored++);
    FILE *file = fopen(path, "wb");
    REQUIRE(file && fwrite(bytes, 1, count, file) == count && fclose(file) == 0);
}

int LLVMFuzzerInitialize(int *argc, char ***argv) {
    (void)argc, (void)argv;
    for (const fuzz_target *const *each = fuzz_targets; *each; each++)
        if (strcmp((*each)->name, setting("TENON_FUZZ_TARGET")) == 0)
            target = *each;
    REQUIRE(target);
    fuzz_begin(setting("TENON_FUZZ_SCRATCH"));
    target->seed(store_seed);
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t count) {
    fuzz_run(target, (const char *)bytes, count);
    return 0;
}
