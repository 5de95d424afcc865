#include "agreement.h"

#include "interop/opencl/device.h"
#include <stdio.h>
#include <string.h>

typedef struct sighting {
    const char *wanted;
    bool seen;
    char last[160];
} sighting;

static void watch(const char *kernel, double seconds, void *user) {
    (void)seconds;
    sighting *s = user;
    s->seen |= strstr(kernel, s->wanted) != NULL;
    snprintf(s->last, sizeof s->last, "%s", kernel);
}

/* Only the results outlive the formula, so that nothing else is stored. */
static size_t evaluate(tn_device *device, const agreement *c, tn_tensor x, tn_tensor *results) {
    tn_tensor input = tn_to(x, device);
    assert_ok(tn_eval(1, &input));
    tn_scope scope = tn_scope_begin();
    c->formula(input, c->axis, results);
    size_t count = 0;
    for (; count < MAX_RESULTS && results[count].handle; count++)
        results[count] = tn_keep(results[count]);
    assert_ok(tn_scope_end(scope));
    assert_ok(tn_eval(count, results));
    return count;
}

/* Doubles cannot tell large integers apart, nor the two zeros. NaNs may differ. */
static void assert_same_bits(tn_tensor got, tn_tensor expected) {
    size_t count = (size_t)tn_count(got), size = tn_dtype_size(tn_dtype_of(got));
    char *a = scratch_memory(count * size), *b = scratch_memory(count * size);
    const double *values = values_of(expected);
    assert_ok(tn_read(got, a, count * size));
    assert_ok(tn_read(expected, b, count * size));
    for (size_t i = 0; i < count; i++)
        if (!isnan(values[i]) && memcmp(a + i * size, b + i * size, size) != 0)
            fail_msg("element %zu, about %g, differs in its bits as %s", i, values[i], tn_dtype_name(tn_dtype_of(got)));
}

void assert_agrees_on(tn_device *device, const agreement *c, tn_tensor x) {
    tn_device *host;
    assert_ok(tn_open("host", &host));
    tn_tensor got[MAX_RESULTS] = {{0}}, expected[MAX_RESULTS] = {{0}};
    static sighting s; /* outlives a failure, which leaves the callback in place */
    s = (sighting){.wanted = c->variant};
    assert_ok(tn_profile(device, watch, &s));
    size_t count = evaluate(device, c, x, got);
    assert_ok(tn_profile(device, NULL, NULL));
    assert_true(count > 0);
    assert_int_equal(evaluate(host, c, x, expected), count);
    print_message("%s of %lld elements: %s\n", tn_dtype_name(tn_dtype_of(x)), (long long)tn_count(x), s.last);
    if (*c->variant && !s.seen)
        fail_msg("no kernel was \"%s\"", c->variant);
    for (size_t i = 0; i < count; i++) {
        assert_same(got[i], expected[i], c->tolerance);
        if (c->tolerance == 0)
            assert_same_bits(got[i], expected[i]);
        tn_free(got[i]);
    }
    tn_close(host);
}

tn_device *open_limited(uint32_t group) {
    tn_open_options options;
    tn_open_defaults(&options, sizeof options);
    options.max_group_size = group;
    options.use_vendor_paths = group != 0;
    options.local_bytes = group ? 16384 : 0;
    options.use_f64 = group == 0;
    tn_device *device;
    assert_ok(tn_open_with(NULL, &device, &options));
    tn__cl *cl;
    if (group == 96 && tn__device_cl(device, &cl) == TN_OK)
        cl->quirks |= TN__CL_SLOW_BUFFER_ARGUMENTS;
    return device;
}

tn_tensor input_of(const agreement *c) {
    size_t count = 1;
    for (int d = 0; d < c->shape.rank; d++)
        count *= (size_t)c->shape.size[d];
    bool is_unsigned = c->type == TN_BOOL || (c->type >= TN_U8 && c->type <= TN_U64);
    double *values = scratch_memory(count * sizeof *values);
    uint64_t state = count;
    for (size_t i = 0; i < count; i++) {
        state = state * 6364136223846793005U + 1442695040888963407U;
        double whole = (double)((state >> 33) % (c->type == TN_BOOL ? 2 : 41)) - (is_unsigned ? 0 : 20);
        values[i] = c->type >= TN_F16 ? whole / 4 : whole;
    }
    return tensor_from(c->type, c->shape, count, values);
}

void assert_cases_agree(size_t count, const agreement *cases) {
    for (size_t i = 0; i < count; i++)
        if (cases[i].always || thorough())
            assert_agrees_on(dev, &cases[i], input_of(&cases[i]));
    static const uint32_t groups[] = {0, 1, 12, 96};
    for (size_t g = 0; g < sizeof groups / sizeof *groups && thorough(); g++) {
        tn_device *device = open_limited(groups[g]);
        for (size_t i = 0; i < count; i++) {
            agreement any_variant = cases[i];
            any_variant.variant = "";
            if (groups[g] == 0 || (cases[i].always && cases[i].type != TN_F64))
                assert_agrees_on(device, &any_variant, input_of(&cases[i]));
        }
        tn_close(device);
    }
}

void assert_miniatures_agree(size_t count, const agreement *cases) {
    if (!thorough())
        skip();
    tn_device *device = open_limited(12);
    for (size_t i = 0; i < count; i++)
        assert_agrees_on(device, &cases[i], input_of(&cases[i]));
    tn_close(device);
}
