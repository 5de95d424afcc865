/* The logic of attention on tensor cores, on PoCL: this program's own definition of the instructions' source displaces
 * the library's. Only NVIDIA's hardware can test the instructions themselves. */
#include "attention_trial.h"

#include "backend/opencl/context.h"
#include "runtime/storage.h"
#include <stdio.h>
#include <stdlib.h>

char tn__source_nvidia_attention_units[4096];

static void load_emulation(void) {
    enum { EXCHANGE_BYTES = 16 << 20 };
    char path[1024], *source = tn__source_nvidia_attention_units;
    snprintf(path, sizeof path, "%s/tests/nn/emulated_attention_units.cl", getenv("TENON_SOURCE"));
    size_t length = (size_t)sprintf(source, "#define EXCHANGE %zuUL\n", (size_t)scratch_memory(EXCHANGE_BYTES));
    FILE *file = fopen(path, "r");
    assert_non_null(file);
    length += fread(source + length, 1, sizeof tn__source_nvidia_attention_units - length, file);
    assert_int_equal(fclose(file), 0);
    assert_in_range(length, 1000, sizeof tn__source_nvidia_attention_units - 1);
}

static void the_tiles_of_ampere_match_the_formula(void **state) {
    (void)state;
    tn__backend *backend;
    assert_ok(tn__device_backend(dev, &backend));
    tn__cl *cl = (tn__cl *)backend;
    if (on_host() || !thorough() || !(cl->quirks & TN__CL_SERIAL_COMPILER))
        skip();
    load_emulation();
    cl->capability = 80;
    cl->base.info.compute_units = 8;
    cl->use_vendor_paths = cl->base.preferences.half_units = true;
    for (int path = 0; path < TN__CL_ATTENTION_MMA; path++)
        cl->verdicts[path] = path == TN__CL_MMA ? TN__CL_PASSED : TN__CL_FAILED;
    for (size_t i = 0; i < half_trial_count; i++) /* the widest heads have no gradient on `mma` */
        check_attention(&half_trials[i], half_trials[i].width <= 128, " mma");
    for (size_t i = 0; i < split_trial_count; i++)
        check_attention(&split_trials[i], 0, " mma");
}

TEST_MAIN(TEST(the_tiles_of_ampere_match_the_formula))
