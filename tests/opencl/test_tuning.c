/* Tuning profiles: those that ship, and those that users store. */
#define _XOPEN_SOURCE 700
#include "backend/opencl/profile.h"
#include "support/support.h"
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static tn_tuning_parameter first_parameter_afresh(void) {
    tn_device *fresh;
    tn_tuning_parameter parameter;
    assert_ok(tn_open(NULL, &fresh));
    assert_ok(tn_tuning_at(fresh, 0, &parameter, sizeof parameter));
    tn_close(fresh);
    return parameter;
}

static void a_stored_profile_is_used_from_then_on(void **state) {
    (void)state;
    setenv("XDG_CACHE_HOME", scratch_path("cache"), 1);
    char path[1024];
    tn_tuning_parameter parameter = first_parameter_afresh();
    int32_t other = parameter.candidates[parameter.candidates[0] == parameter.shipped];
    assert_int_equal(parameter.value, parameter.shipped);
    assert_status(tn_tuning_set(dev, parameter.name, 12345), TN_ERR_ARGUMENT, "not among the candidates");
    assert_status(tn_tuning_set(dev, "nothing", 1), TN_ERR_ARGUMENT, "no tuning parameter");
    assert_ok(tn_tuning_set(dev, parameter.name, other));
    assert_ok(tn_tuning_save(dev, path, sizeof path));
    assert_ok(tn_tuning_set(dev, parameter.name, parameter.shipped));
    assert_int_equal(first_parameter_afresh().value, other);
    assert_int_equal(truncate(path, 30), 0);
    assert_int_equal(first_parameter_afresh().value, parameter.shipped);
}

static void the_cost_model_is_measured_and_stored(void **state) {
    (void)state;
    const char *const names[] = {"matmul_launch_cycles", "matmul_speed_gemv_64x64"};
    int32_t values[2], none;
    setenv("XDG_CACHE_HOME", scratch_path("cache"), 1);
    tn_device *measured, *fresh;
    assert_ok(tn_open(NULL, &measured));
    for (int i = 0; i < 2; i++) {
        assert_ok(tn_tuning_measure(measured, names[i], &values[i]));
        assert_ok(tn_tuning_set(measured, names[i], values[i]));
    }
    assert_status(tn_tuning_measure(measured, "map_group", &none), TN_ERR_ARGUMENT, "cannot be measured");
    assert_status(tn_tuning_set(measured, names[0], 0), TN_ERR_ARGUMENT, "must be from 1 to");
    assert_ok(tn_tuning_save(measured, NULL, 0));
    tn_close(measured);

    assert_ok(tn_open(NULL, &fresh));
    int found = 0;
    for (size_t i = 0; i < tn_tuning_count(fresh); i++) {
        tn_tuning_parameter parameter;
        assert_ok(tn_tuning_at(fresh, i, &parameter, sizeof parameter));
        if (found < 2 && strcmp(parameter.name, names[found]) == 0) {
            assert_true(parameter.is_measured && parameter.candidates[0] == parameter.shipped);
            assert_int_equal(parameter.value, values[found++]);
        }
    }
    assert_int_equal(found, 2);
    tn_close(fresh);
}

static void default_costs_follow_the_device(void **state) {
    (void)state;
    tn__cl small = {
        .base.info = {.kind = TN_DEVICE_GPU, .compute_units = 4, .clock_mhz = 800, .flops = 2 * 32 * 4 * 8e8}};
    tn__cl_tuning tuning = tn__cl_tuning_shipped(&small);
    assert_int_equal(tuning.matmul_launch_cycles, 4000);
    assert_int_equal(tuning.matmul_load_cycles, 320);
    assert_int_equal(tuning.matmul_bytes_per_cycle, 4);
}

static int map_group_in(const char *profile) {
    tn__cl_tuning tuning = {0};
    tn__cl_tuning_parse(&tuning, profile, strlen(profile));
    return tuning.map_group;
}

static void reads_what_it_can_of_a_profile(void **state) {
    (void)state;
    assert_int_equal(map_group_in("{\"version\": 1, \"new\": [], \"parameters\": {\"gone\": 1, \"map_group\": 64}}"),
                     64);
    assert_int_equal(map_group_in("{\"version\": 2, \"parameters\": {\"map_group\": 128}}"), 0);
    assert_int_equal(map_group_in("{\"version\": 1, \"parameters\": {\"map_group\": 4294967424}}"), 0);
    assert_int_equal(map_group_in("{\"version\": 1, \"parameters\": [\"map_group\"]}"), 0);
    assert_int_equal(map_group_in(""), 0);
}

static void shipped_values_are_candidates(void **state) {
    (void)state;
    tn__cl_tuning tuning;
#define X(vendor, lowest, name, value) assert_ok(tn__cl_tuning_set(&tuning, #name, value));
    TN__CL_PROFILES(X)
#undef X
}

/* Version 0.1 stored this file, under this name. Every later version must find it and use it, so never change it. */
static void the_first_versions_profile_still_opens(void **state) {
    (void)state;
    const char *source = getenv("TENON_SOURCE");
    char relative[PATH_MAX], stored[PATH_MAX];
    snprintf(relative, sizeof relative, "%s/tests/opencl/profile_1.json", source ? source : ".");
    assert_int_equal(mkdir(scratch_path("tenon"), 0700), 0);
    assert_non_null(realpath(relative, stored));
    assert_int_equal(symlink(stored, scratch_path("tenon/tuning-4251e6c78d66c5fa.json")), 0);
    setenv("XDG_CACHE_HOME", scratch_path(""), 1);

    tn__cl cl = {.base.info = {.name = "A GPU", .vendor = "A vendor"}};
    tn__cl_tuning expected = tn__cl_tuning_shipped(&cl);
    expected.map_group = 128;
    expected.reduce_depth = 8;
    expected.product_rows = 256;
    assert_ok(tn__cl_tuning_load(&cl));
    assert_memory_equal(&cl.tuning, &expected, sizeof expected);
}

TEST_MAIN(TEST(a_stored_profile_is_used_from_then_on), TEST(the_cost_model_is_measured_and_stored),
          TEST(default_costs_follow_the_device), TEST(reads_what_it_can_of_a_profile),
          TEST(shipped_values_are_candidates), TEST(the_first_versions_profile_still_opens))
