/* The self-check on the real driver, and what Tenon knows of others. */
#define _POSIX_C_SOURCE 200809L
#include "backend/opencl/quirks.h"
#include "open/known_answers.h"
#include "open/verdict.h"
#include "support/support.h"
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <tenon/opencl.h>

static void count_right_answer(const tn_self_check_result *result, void *user) {
    bool excused = result->status == TN_ERR_UNSUPPORTED && strstr(result->message, "has no f64");
    if (strcmp(result->variant, "usual") == 0 && (result->status == TN_OK || excused))
        ++*(size_t *)user;
    else
        print_error("%s, with the %s kernels: %s\n", result->name, result->variant, result->message);
}

static void the_usual_kernels_know_every_answer(void **state) {
    (void)state;
    size_t right = 0;
    tn_stats before = stats();
    tn_scope without_history = tn_scope_begin_no_grad();
    assert_ok(tn_self_check(NULL, count_right_answer, &right));
    assert_ok(tn_scope_end(without_history));
    assert_true(right > 0 && !tn__known_answer_name(right));
    assert_int_equal(stats().kernels, before.kernels);
    assert_ok(tn_self_check("host", NULL, NULL));
    assert_status(tn_self_check("opencl:99", NULL, NULL), TN_ERR_DEVICE, "no device matches");
}

static void a_refused_device_cannot_be_adopted_either(void **state) {
    (void)state;
    const char *cache = getenv("XDG_CACHE_HOME");
    tn_device_info info;
    cl_command_queue queue;
    tn_device *adopted;
    assert_ok(tn_device_describe(dev, &info, sizeof info));
    assert_ok(tn_opencl_objects(dev, NULL, NULL, &queue));
    setenv("XDG_CACHE_HOME", "/dev/null", 1); /* so that this process alone has the verdict */
    tn__verdict_keep(&info, &(tn__verdict){.known = true, .refused = true, .problem = "sort: pretended"});
    assert_status(tn_opencl_adopt(queue, &adopted), TN_ERR_DEVICE, "failed the self-check (sort: pretended)");
    assert_null(adopted);
    tn__verdict_keep(&info, &(tn__verdict){.known = true});
    assert_ok(tn_opencl_adopt(queue, &adopted));
    tn_close(adopted);
    setenv("XDG_CACHE_HOME", cache ? cache : "", 1);
}

static tn__cl_properties gpu(const char *platform, const char *driver, const char *vendor, cl_uint id, int capability) {
    tn__cl_properties properties = {.info.kind = TN_DEVICE_GPU, .capability = capability};
    snprintf(properties.platform_name, sizeof properties.platform_name, "%s", platform);
    snprintf(properties.info.driver, sizeof properties.info.driver, "%s", driver);
    snprintf(properties.info.vendor, sizeof properties.info.vendor, "%s", vendor);
    tn__cl_recognise(&properties, id, 1);
    return properties;
}

static void hardware_and_drivers_are_told_apart(void **state) {
    (void)state;
    assert_int_equal(gpu("ARM Platform", "3.0", "ARM", 0xa8670000, 0).vendor, TN__CL_ARM);
    assert_int_equal(gpu("ARM Platform", "2.0", "ARM", 0x60a00002, 0).quirks, TN__CL_SLOW_FMA);
    assert_int_equal(gpu("rusticl", "25.0.7", "AMD", 0x1002, 0).quirks, TN__CL_LOSES_STORES | TN__CL_SKIPS_ROUNDING);
    assert_int_equal(gpu("rusticl", "26.1.6", "NVIDIA", 0x10de, 0).quirks, TN__CL_SKIPS_ROUNDING);
    tn__cl_properties llvmpipe = gpu("rusticl", "26.1.6", "Mesa", 0x10005, 0);
    llvmpipe.info.kind = TN_DEVICE_CPU;
    tn__cl_recognise(&llvmpipe, 0x10005, 1);
    assert_int_equal(llvmpipe.quirks, TN__CL_SKIPS_ROUNDING | TN__CL_UNMASKED_LOADS | TN__CL_UNFUSED_F64);
    assert_true(gpu("NVIDIA CUDA", "550.54", "NVIDIA Corporation", 0x10de, 86).quirks & TN__CL_EAGER);
    assert_true(gpu("NVIDIA CUDA", "580.178", "NVIDIA Corporation", 0x10de, 90).tested);
    assert_false(gpu("NVIDIA CUDA", "580.178", "NVIDIA Corporation", 0x10de, 86).tested);
    assert_false(gpu("NVIDIA CUDA", "550.54", "NVIDIA Corporation", 0x10de, 90).tested);
    assert_false(gpu("rusticl", "26.1.6", "AMD", 0x1002, 0).tested);
}

TEST_MAIN(TEST(the_usual_kernels_know_every_answer), TEST(a_refused_device_cannot_be_adopted_either),
          TEST(hardware_and_drivers_are_told_apart))
