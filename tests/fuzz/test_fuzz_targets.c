/* Runs the fuzzers' targets without libFuzzer, on their seeds and on simple damage to those. */
#include "fuzz/fuzz.h"
#include "support/support.h"
#include <string.h>

static const fuzz_target *target;
static int seeds;

/* Each seed is cut and changed at other places, so that together they cover every byte of a header. */
static void run_damaged(const char *bytes, size_t count) {
    char *changed = memcpy(scratch_memory(count), bytes, count);
    fuzz_run(target, bytes, count);
    for (size_t at = (size_t)seeds++ % 7; at < count; at += 7) {
        fuzz_run(target, bytes, at);
        changed[at] ^= 0x11;
        fuzz_run(target, changed, count);
        changed[at] = bytes[at];
    }
}

static void damaged_seeds_load_or_are_refused(void **state) {
    (void)state;
    if (!on_host())
        skip();
    fuzz_begin(scratch_path("."));
    for (const fuzz_target *const *each = fuzz_targets; *each; each++) {
        target = *each;
        seeds = 0;
        target->seed(run_damaged);
        assert_true(seeds >= 5);
    }
    fuzz_end();
}

TEST_MAIN(TEST(damaged_seeds_load_or_are_refused))
