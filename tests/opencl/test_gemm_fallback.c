/* A card that refuses tiles for their local memory gets smaller ones. The function here stands in front of the
 * loader's, and spoils the source of every tile above a limit. Without NVIDIA's compiler all of them fail to build, and
 * the test follows the sizes down to the portable kernel. */
#define _GNU_SOURCE
#include "backend/opencl/context.h"
#include "runtime/storage.h"
#include "support/support.h"
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { KIB = 1024, SIZE = 1024 };

static long card_bytes, tried[64];
static size_t tried_count;

static long defined(const char *source, const char *definition) {
    const char *found = strstr(source, definition);
    return found ? strtol(found + strlen(definition), NULL, 10) : 0;
}

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
cl_program clCreateProgramWithSource(cl_context context, cl_uint count, const char **sources, const size_t *lengths,
                                     cl_int *code) {
    static const char *refusal = "#error too much shared data\n";
    long bytes = 128 * defined(*sources, "#define STAGES ") *
                 (defined(*sources, "#define ROWS ") + defined(*sources, "#define COLUMNS "));
    if (bytes && tried_count < sizeof tried / sizeof *tried)
        tried[tried_count++] = bytes;
    __typeof__(&clCreateProgramWithSource) real = __extension__(__typeof__(real)) dlsym(RTLD_NEXT, __func__);
    return real(context, count, bytes > card_bytes ? &refusal : sources, lengths, code);
}

static void note_kernel(const char *kernel, double seconds, void *user) {
    (void)seconds;
    if (strncmp(kernel, "matmul", 6) == 0)
        snprintf(user, 128, "%s", kernel);
}

/* Multiplies on a new device without wgmma, whose mma path has this verdict, and checks the sizes that it tried. */
static void check_fallback(long limit, tn__cl_verdict verdict, size_t count, const long *sizes) {
    tn_device *card;
    tn__backend *backend;
    char summary[128] = "";
    setenv("TENON_PROGRAM_CACHE", "0", 1);
    assert_ok(tn_open(NULL, &card));
    assert_ok(tn__device_backend(card, &backend));
    tn__cl *cl = tn__cl_of(backend);
    bool is_real = cl->capability >= 80;
    if (cl->base.info.local_bytes < 48 * (uint64_t)KIB) {
        tn_close(card);
        skip();
    }
    cl->capability = is_real ? cl->capability : 80;
    cl->use_vendor_paths = true;
    for (int path = 0; path < TN__CL_PATH_COUNT; path++)
        cl->verdicts[path] = path == TN__CL_MMA ? verdict : TN__CL_FAILED;
    card_bytes = is_real ? limit : 0;
    tried_count = 0;

    int64_t size = is_real ? 2 * SIZE : SIZE / 4;
    tn_tensor ones = tn_ones(card, TN_F16, TN_SHAPE(size, size));
    assert_ok(tn_eval(1, &ones));
    assert_ok(tn_profile(card, note_kernel, summary));
    tn_tensor squared = tn_matmul(ones, ones);
    const double *values = values_of(squared);
    for (int64_t i = 0; i < size * size; i++)
        assert_true(values[i] == (double)size);
    print_message("up to %ld bytes: %s\n", card_bytes, summary);
    assert_non_null(strstr(summary, is_real ? " mma " : " tiles "));
    assert_true(tried_count >= count);
    assert_memory_equal(tried, sizes, count * sizeof *sizes);
    for (size_t i = count; i < tried_count; i++)
        assert_true(tried[i] <= sizes[count - 1]);
    tn_close(card);
}

static void the_self_check_finds_the_limit(void **state) {
    (void)state;
    check_fallback(48L * KIB, TN__CL_UNCHECKED, 2, (const long[]){96L * KIB, 48L * KIB});
    check_fallback(48L * KIB - 1, TN__CL_UNCHECKED, 3, (const long[]){96L * KIB, 48L * KIB, 32L * KIB});
}

static void a_later_refusal_takes_a_smaller_tile_too(void **state) {
    (void)state;
    check_fallback(48L * KIB - 1, TN__CL_PASSED, 3, (const long[]){96L * KIB, 48L * KIB, 32L * KIB});
}

TEST_MAIN(TEST(the_self_check_finds_the_limit), TEST(a_later_refusal_takes_a_smaller_tile_too))
