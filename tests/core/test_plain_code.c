/* Programs written the obvious way cost what an expert's would, by counting kernels, plans and bytes. */
#include "runtime/device.h"
#include "support/support.h"

#include <string.h>

static tn_tensor random_f32(tn_shape shape) {
    static uint64_t seed;
    return seeded(TN_F32, shape, ++seed, -0.5, 0.5);
}

static tn_tensor stored(tn_tensor t) {
    t = tn_copy(t);
    assert_ok(tn_eval(1, &t));
    return t;
}

static tn_tensor row(tn_tensor t, int64_t i) { return tn_slice(t, TN_INDEX(tn_at(i))); }

/* Starts `bytes_peak` again, and returns the figures to compare with. */
static tn_stats begin_measuring(void) {
    assert_ok(tn_trim(dev));
    return stats();
}

static uint64_t peak_since(tn_stats before) { return stats().bytes_peak - before.bytes_in_use; }

static void count_matmul(const char *kernel, double seconds, void *count) {
    (void)seconds;
    *(int *)count += strncmp(kernel, "matmul", 6) == 0;
}

/* Functions. */

enum { LAYERS = 64, WIDTH = 16 };

static tn_tensor layer(tn_tensor x, tn_tensor w, tn_tensor state) {
    tn_tensor h = tn_softmax(tn_matmul(x, w), -1);
    tn_assign(state, tn_add(tn_mul(state, tn_num(0.5)), tn_sum(h, TN_AXES(0))));
    return tn_add(x, tn_matmul(h, w));
}

static tn_tensor scoped_layer(tn_tensor x, tn_tensor w, tn_tensor state) {
    tn_scope scope = tn_scope_begin();
    return tn_scope_return(scope, layer(x, w, state));
}

static uint64_t run_layers(tn_tensor (*apply)(tn_tensor, tn_tensor, tn_tensor), tn_tensor *x, tn_tensor w) {
    tn_tensor states[LAYERS];
    for (int i = 0; i < LAYERS; i++)
        states[i] = counting(TN_F32, TN_SHAPE(WIDTH));
    uint64_t before = stats().kernels;
    for (int i = 0; i < LAYERS; i++)
        *x = apply(*x, w, states[i]);
    assert_ok(tn_eval(1, x));
    return stats().kernels - before;
}

static tn_tensor layer_that_ends_a_scope(tn_tensor x, tn_tensor w, tn_tensor state) {
    tn_scope scope = tn_scope_begin();
    tn_tensor result = tn_keep(layer(x, w, state));
    assert_ok(tn_scope_end(scope));
    tn_tensor owned = tn_copy(result);
    tn_free(result);
    return owned;
}

static void layers_as_functions_cost_what_one_scope_does(void **state) {
    (void)state;
    tn_tensor w = random_f32(TN_SHAPE(WIDTH, WIDTH)), x = random_f32(TN_SHAPE(4, WIDTH)), flat = x, scoped = x;
    uint64_t kernels = run_layers(layer, &flat, w);
    assert_in_range(kernels, 1, 4 * LAYERS);
    assert_int_equal(run_layers(scoped_layer, &scoped, w), kernels);
    assert_same(scoped, flat, 0);
    assert_in_range(run_layers(layer_that_ends_a_scope, &x, w), 1, 2 * kernels + LAYERS);
    assert_same(x, flat, 1e-5);
}

/* Head starts. */

/* A function that assigns, and whose caller keeps the sum of all layers to itself. */
static tn_tensor branch(tn_tensor x, tn_tensor w, tn_tensor state) {
    tn_scope scope = tn_scope_begin();
    tn_tensor h = tn_softmax(tn_matmul(x, w), -1);
    tn_assign_slice(state, TN_INDEX(tn_at(1)), tn_sum(h, TN_AXES(0)));
    return tn_scope_return(scope, tn_matmul(tn_add(h, row(state, 1)), w));
}

static tn_tensor branching_layer(tn_tensor x, tn_tensor w, tn_tensor state) {
    return tn_reshape(tn_add(tn_ravel(x), tn_ravel(branch(x, w, state))), TN_SHAPE(4, WIDTH));
}

typedef struct loop_step {
    uint64_t early, kernels, plans; /* the first is of kernels that were queued before the read */
    const double *values;
} loop_step;

/* The last of a loop's steps, which each read their result. */
static loop_step step_of_loop(tn_tensor (*apply)(tn_tensor, tn_tensor, tn_tensor), bool head_starts, bool trains) {
    enum { DEPTH = 16, STEPS = 5 };
    bool usual = dev->backend->preferences.head_starts;
    dev->backend->preferences.head_starts = head_starts;
    tn_tensor w = stored(seeded(TN_F32, TN_SHAPE(WIDTH, WIDTH), 1, -0.5, 0.5)), states[DEPTH];
    tn_tensor first = stored(seeded(TN_F32, TN_SHAPE(4, WIDTH), 2, -1, 1));
    for (int i = 0; i < DEPTH; i++)
        states[i] = stored(counting(TN_F32, TN_SHAPE(4, WIDTH)));
    loop_step last = {0};
    for (int step = 0; step < STEPS; step++) {
        tn_scope scope = tn_scope_begin();
        tn_stats before = stats();
        tn_tensor x = first;
        for (int i = 0; i < DEPTH; i++)
            x = apply(x, w, states[i]);
        last.early = stats().kernels - before.kernels;
        if (trains)
            assert_ok(tn_grad(tn_sum(tn_square(x), TN_ALL), 1, &w, &x));
        last.values = values_of(x);
        last.kernels = stats().kernels - before.kernels, last.plans = stats().plans - before.plans;
        assert_ok(tn_scope_end(scope));
    }
    dev->backend->preferences.head_starts = usual;
    return last;
}

static void a_loop_that_waits_gives_the_device_a_head_start(void **state) {
    (void)state;
    tn_tensor (*const layers[])(tn_tensor, tn_tensor, tn_tensor) = {scoped_layer, branching_layer};
    for (size_t i = 0; i < sizeof layers / sizeof *layers; i++) {
        loop_step whole = step_of_loop(layers[i], false, false), ahead = step_of_loop(layers[i], true, false);
        assert_int_equal(whole.early, 0);
        assert_in_range(ahead.early, whole.kernels * 3 / 4, ahead.kernels);
        assert_in_range(ahead.kernels, 1, whole.kernels + 8);
        assert_int_equal(ahead.plans, 0);
        assert_memory_equal(ahead.values, whole.values, sizeof(double) * 4 * WIDTH);
    }
    assert_int_equal(step_of_loop(scoped_layer, true, true).early, 0);
}

/* Steps. */

static tn_tensor descend(tn_tensor w, tn_tensor x) {
    tn_scope scope = tn_scope_begin();
    tn_tensor loss = tn_sum(tn_square(tn_sub(w, x)), TN_ALL), gradient;
    tn_grad(loss, 1, &w, &gradient);
    tn_assign(w, tn_sub(w, tn_mul(gradient, tn_num(0.25))));
    return tn_scope_return(scope, loss);
}

static void a_step_as_a_function_runs_when_its_loop_comes_round(void **state) {
    (void)state;
    tn_tensor w = vector_of(TN_F64, 0), x = vector_of(TN_F64, 1);
    tn_stats before = stats();
    for (int step = 0; step < 20; step++)
        tn_free(descend(w, x));
    assert_int_equal(stats().kernels - before.kernels, 19);
    assert_in_range(stats().plans - before.plans, 0, 1);
    assert_values(w, 1 - 0x1p-20);
}

static tn_tensor assigned_and_returned(int scopes) {
    tn_scope scope = tn_scope_begin();
    if (scopes > 1)
        return tn_scope_return(scope, assigned_and_returned(scopes - 1));
    tn_tensor weight = tn_zeros(dev, TN_F32, TN_SHAPE(WIDTH));
    assert_ok(tn_assign(weight, tn_exp(counting(TN_F32, TN_SHAPE(WIDTH)))));
    return tn_scope_return(scope, weight);
}

static void an_assignment_follows_its_tensor_out_of_a_function(void **state) {
    (void)state;
    tn_tensor weight = assigned_and_returned(3);
    assert_ok(tn_sync(dev));
    uint64_t before = stats().kernels;
    assert_ok(tn_eval(1, &weight));
    assert_int_equal(stats().kernels, before);
}

static void postponed_assignments_hold_few_uploads(void **state) {
    (void)state;
    enum { STEPS = 40, COUNT = 1 << 20 };
    tn_tensor sums = counting(TN_F32, TN_SHAPE(STEPS));
    float *data = scratch_memory(COUNT * sizeof *data);
    memset(data, 0, COUNT * sizeof *data);
    tn_stats before = begin_measuring();
    for (int step = 0; step < STEPS; step++) {
        tn_scope scope = tn_scope_begin();
        data[0] = (float)-step;
        tn_assign_slice(sums, TN_INDEX(tn_at(step)), tn_sum(tn_from(dev, TN_F32, TN_SHAPE(COUNT), data), TN_ALL));
        tn_free(tn_scope_return(scope, tn_num(0)));
    }
    assert_same(sums, tn_negative(counting(TN_F32, TN_SHAPE(STEPS))), 0);
    assert_in_range(peak_since(before), 1, 6 * COUNT * sizeof *data);
}

/* Values that are read more than once. */

static void reading_rows_in_turn_runs_a_matmul_twice_at_most(void **state) {
    (void)state;
    tn_tensor a = counting(TN_F32, TN_SHAPE(32, 8)),
              y = tn_negative(tn_matmul(a, stored(tn_eye(dev, TN_F32, 8, 8, 0))));
    tn_tensor rows[32];
    for (int i = 0; i < 32; i++)
        rows[i] = tn_sum(row(y, i), TN_ALL);
    int matmuls = 0;
    assert_ok(tn_profile(dev, count_matmul, &matmuls));
    for (int i = 0; i < 32; i++)
        assert_values(rows[i], -(64 * i + 28));
    assert_ok(tn_profile(dev, NULL, NULL));
    assert_in_range(matmuls, 1, 2);
}

static void a_recurrent_state_is_computed_once(void **state) {
    (void)state;
    enum { STEPS = 200 };
    tn_tensor w = stored(tn_eye(dev, TN_F32, 4, 4, 0)), h = counting(TN_F32, TN_SHAPE(2, 4));
    int matmuls = 0;
    assert_ok(tn_profile(dev, count_matmul, &matmuls));
    for (int step = 0; step < STEPS; step++) {
        tn_scope scope = tn_scope_begin();
        tn_tensor output = tn_sum(h, TN_ALL);
        assert_ok(tn_rebind(h, tn_add(tn_matmul(h, w), tn_num(1))));
        assert_values(output, 28 + 8 * step);
        assert_ok(tn_scope_end(scope));
    }
    assert_ok(tn_profile(dev, NULL, NULL));
    assert_int_equal(matmuls, STEPS - 1);
}

static void one_sort_gives_values_and_positions(void **state) {
    (void)state;
    tn_tensor x = tensor_of(TN_F32, TN_SHAPE(3, 2), 3, -1, 1, 5, 2, NAN);
    tn_tensor both[] = {tn_sort(x, 0, TN_DESCENDING), tn_argsort(x, 0, TN_DESCENDING)};
    uint64_t before = stats().kernels;
    assert_ok(tn_eval(2, both));
    assert_int_equal(stats().kernels - before, 1);
    assert_values(both[0], 3, NAN, 2, 5, 1, -1);
    assert_values(both[1], 0, 2, 2, 1, 1, 0);
}

/* Gradients through parts. */

enum { TIME = 400, BATCH = 4, FEATURES = 64, ARRAY_BYTES = sizeof(float[TIME][BATCH][FEATURES]) };

static tn_tensor by_stacking(tn_tensor x) {
    tn_tensor h = tn_zeros(dev, TN_F32, TN_SHAPE(BATCH, FEATURES)), outputs[TIME];
    for (int t = 0; t < TIME; t++)
        outputs[t] = h = tn_tanh(tn_add(row(x, t), tn_mul(h, tn_num(0.5))));
    return tn_stack(TIME, outputs, 0);
}

static tn_tensor by_updating(tn_tensor x) {
    tn_tensor all = tn_zeros_like(x);
    for (int t = 0; t < TIME; t++) {
        tn_tensor now = row(tn_swapaxes(tn_swapaxes(x, 0, 1), 0, 1), t), last = row(all, t - 1);
        all = tn_update_slice(all, TN_INDEX(tn_at(t)), tn_tanh(tn_add(now, tn_mul(last, tn_num(0.5)))));
    }
    return all;
}

static tn_tensor by_picking(tn_tensor x) {
    tn_tensor all = tn_zeros_like(x), h = tn_zeros(dev, TN_F32, TN_SHAPE(1, BATCH, FEATURES));
    tn_tensor times = counting(TN_I64, TN_SHAPE(TIME));
    for (int t = 0; t < TIME; t++) {
        tn_tensor now = tn_slice_axis(times, t, t + 1, 0);
        h = tn_tanh(tn_add(tn_take(x, now, 0), tn_mul(h, tn_num(0.5))));
        all = tn_update_slice(all, TN_INDEX(tn_pick(now)), h);
    }
    return all;
}

/* The host names the points of each kernel. */
static void count_whole(const char *kernel, double seconds, void *count) {
    (void)seconds;
    *(int *)count += strstr(kernel, "102400") != NULL;
}

static void gradients_through_parts_are_linear(void **state) {
    (void)state;
    tn_tensor x = random_f32(TN_SHAPE(TIME, BATCH, FEATURES)), first = TN_NONE;
    tn_tensor (*const forms[])(tn_tensor) = {by_stacking, by_updating, by_picking};
    for (size_t form = 0; form < (thorough() ? 3 : 1); form++) {
        tn_stats before = begin_measuring();
        int wholes = 0;
        assert_ok(tn_profile(dev, on_host() ? count_whole : NULL, &wholes));
        tn_tensor loss = tn_sum(tn_square(forms[form](x)), TN_ALL), gradient;
        assert_ok(tn_eval(1, &loss));
        assert_ok(tn_grad(loss, 1, &x, &gradient));
        assert_ok(tn_eval(1, &gradient));
        assert_ok(tn_profile(dev, NULL, NULL));
        assert_in_range(peak_since(before), 1, 12 * ARRAY_BYTES);
        assert_in_range(stats().kernels - before.kernels, 1, 14 * TIME);
        assert_in_range(wholes, 0, 12);
        first = form ? first : gradient;
        assert_same(gradient, first, 1e-5);
    }
    const double *values = values_of(x), *gradients = values_of(first);
    double h[TIME], flowing = 0;
    for (int t = 0; t < TIME; t++)
        h[t] = tanh(values[t * BATCH * FEATURES] + (t ? h[t - 1] / 2 : 0));
    for (int t = TIME - 1; t >= 0; t--) {
        flowing = (2 * h[t] + flowing / 2) * (1 - h[t] * h[t]);
        assert_true(fabs(gradients[t * BATCH * FEATURES] - flowing) < 1e-5);
    }
}

static void picks_write_only_their_part(void **state) {
    (void)state;
    tn_tensor x = counting(TN_F32, TN_SHAPE(1000, 200)), i = vector_of(TN_I32, -2), v = counting(TN_F32, TN_SHAPE(128));
    tn_stats before = begin_measuring();
    tn_scope scope = tn_scope_begin();
    assert_ok(tn_assign_slice(x, TN_INDEX(tn_pick(i), tn_range(0, 128)), v));
    assert_ok(tn_scope_end(scope));
    assert_in_range(peak_since(before), 0, 4096);
    assert_values(tn_slice(x, TN_INDEX(tn_at(998), tn_range(126, 130))), 126, 127, 199728, 199729);
    assert_values(tn_slice(x, TN_INDEX(tn_range(997, 1000), tn_at(0))), 199400, 0, 199800);
}

/* Sizes that change. */

static tn_tensor attend(tn_tensor q, tn_tensor keys, tn_tensor values) {
    return tn_matmul(tn_softmax(tn_matmul(q, tn_swapaxes(keys, -1, -2)), -1), values);
}

static void a_growing_cache_needs_few_plans(void **state) {
    (void)state;
    enum { HEADS = 4, LONGEST = 1000, DEPTH = 32 };
    tn_tensor cache = stored(tn_zeros(dev, TN_F32, TN_SHAPE(HEADS, LONGEST, DEPTH)));
    tn_tensor all = random_f32(TN_SHAPE(HEADS, LONGEST, DEPTH)), q = random_f32(TN_SHAPE(HEADS, 1, DEPTH));
    const double *k = values_of(all), *query = values_of(q);
    double total = 0, weighted = 0;
    tn_stats before = stats();
    for (int n = 1; n <= (thorough() ? LONGEST : 40); n++) {
        tn_scope scope = tn_scope_begin();
        tn_assign_slice(cache, TN_INDEX(tn_whole(), tn_range(n - 1, n)), tn_slice_axis(all, n - 1, n, 1));
        tn_tensor seen = tn_slice_axis(cache, 0, n, 1);
        float result[HEADS][DEPTH];
        assert_ok(tn_read(attend(q, seen, seen), result, sizeof result));
        assert_ok(tn_scope_end(scope));
        double score = 0;
        for (int d = 0; d < DEPTH; d++)
            score += query[d] * k[(n - 1) * DEPTH + d];
        total += exp(score);
        weighted += exp(score) * k[(n - 1) * DEPTH];
        assert_true(fabs(result[0][0] - weighted / total) < 1e-5);
    }
    assert_in_range(stats().plans - before.plans, 1, 10);
    assert_in_range(stats().host_bytes, 0, before.host_bytes + (8 << 20));
}

static void sentences_of_any_length_need_few_plans(void **state) {
    (void)state;
    if (!on_host()) /* each class of sizes compiles a training step, and the planner is the same */
        skip();
    enum { LONGEST = 1000, MODEL = 16, WORDS = 50 };
    tn_tensor words = tn_cast(seeded(TN_F32, TN_SHAPE(LONGEST), 1, 0, WORDS), TN_I32);
    tn_tensor w[] = {random_f32(TN_SHAPE(WORDS, MODEL)), random_f32(TN_SHAPE(MODEL, MODEL))};
    assert_ok(tn_eval(1, &words));
    uint64_t before = stats().plans;
    for (int n = 1; n <= LONGEST; n++) {
        tn_scope scope = tn_scope_begin();
        tn_tensor sentence = tn_slice_axis(words, 0, 1 + n * 37 % LONGEST, 0), gradients[2];
        tn_tensor x = tn_take(w[0], sentence, 0), heads = tn_swapaxes(tn_reshape(x, TN_SHAPE(-1, 2, MODEL / 2)), 0, 1);
        tn_tensor few = tn_slice_axis(heads, 0, 8, 1);
        x = tn_add(x, tn_reshape(tn_swapaxes(attend(heads, few, few), 0, 1), TN_SHAPE(-1, MODEL)));
        tn_grad(tn_cross_entropy(tn_linear(tn_tanh(tn_matmul(x, w[1])), w[0], TN_NONE), sentence), 2, w, gradients);
        for (int i = 0; i < 2; i++)
            tn_assign(w[i], tn_sub(w[i], tn_mul(gradients[i], tn_num(0.5))));
        assert_ok(tn_scope_end(scope));
    }
    assert_in_range(stats().plans - before, 1, 30);
    tn_tensor x = tn_take(w[0], words, 0), logits = tn_linear(tn_tanh(tn_matmul(x, w[1])), w[0], TN_NONE);
    assert_true(values_of(tn_mean(tn_equal(tn_argmax(logits, TN_AXES(1)), words), TN_ALL))[0] > 0.9);
}

/* Memory without history. */

static void memory_is_flat_without_history(void **state) {
    (void)state;
    enum { COUNT = 1 << 14 };
    tn_tensor x = counting(TN_F32, TN_SHAPE(COUNT)), first = tn_detach(x), gradient;
    tn_stats before = begin_measuring();
    tn_scope inference = tn_scope_begin_no_grad();
    for (int step = 1; step <= 100; step++) {
        tn_scope scope = tn_scope_begin();
        assert_ok(tn_rebind(x, tn_add(x, tn_ones_like(x))));
        assert_values(tn_min(x, TN_ALL), step);
        assert_ok(tn_scope_end(scope));
    }
    assert_in_range(peak_since(before), 1, 3 * COUNT * sizeof(float));
    assert_status(tn_grad(tn_sum(first, TN_ALL), 1, &first, &gradient), TN_ERR_ARGUMENT, "tn_scope_begin_no_grad");
    tn_scope_clear(inference);
    tn_tensor doubled = tn_scope_return(inference, tn_add(first, first));
    assert_ok(tn_grad(tn_sum(tn_mul(doubled, first), TN_ALL), 1, &first, &gradient));
    assert_same(gradient, doubled, 0);
}

static void a_loop_that_never_reads_stays_bounded(void **state) {
    (void)state;
    tn_scope scope = tn_scope_begin_no_grad();
    tn_tensor x = vector_of(TN_F32, 0), one = vector_of(TN_F32, 1);
    uint64_t early = 0;
    for (int step = 0; step < 100000; step++) {
        tn_tensor next = tn_add(x, one);
        tn_free(x);
        x = next;
        early = step == 20000 ? stats().host_bytes : early;
    }
    assert_in_range(stats().host_bytes, 0, early + (2 << 20));
    assert_values(x, 100000);
    assert_ok(tn_scope_end(scope));
}

static void a_cast_weight_lets_go_of_what_was_loaded(void **state) {
    (void)state;
    enum { WEIGHTS = 8, COUNT = 1 << 18 };
    tn_tensor weights[WEIGHTS];
    tn_stats before = begin_measuring();
    for (int i = 0; i < WEIGHTS; i++) {
        tn_scope scope = tn_scope_begin_no_grad();
        weights[i] = tn_scope_return(scope, tn_cast(counting(TN_F32, TN_SHAPE(COUNT)), TN_BF16));
    }
    assert_int_equal(stats().bytes_in_use - before.bytes_in_use, WEIGHTS * COUNT * 2);
    assert_in_range(peak_since(before), 1, (WEIGHTS + 2) * COUNT * 2);
    assert_values(tn_slice_axis(weights[3], 0, 3, 0), 0, 1, 2);
}

/* Operands that are computed. */

enum { LINES = 1024, DEPTH = 1024, MATRIX_BYTES = sizeof(float[LINES][DEPTH]) };

/* Two weights to a byte, and a scale for every 32. */
static tn_tensor unpacked(tn_tensor bytes, tn_tensor scales) {
    tn_tensor codes =
        tn_stack(TN_TENSORS(tn_bitwise_and(bytes, tn_int(15)), tn_bitwise_right_shift(bytes, tn_int(4))), -1);
    tn_tensor blocks = tn_reshape(tn_sub(tn_cast(codes, TN_F32), tn_num(8)), TN_SHAPE(LINES, -1, 32));
    return tn_reshape(tn_mul(blocks, scales), TN_SHAPE(LINES, DEPTH));
}

static void few_rows_compute_their_matrix_as_they_load(void **state) {
    (void)state;
    tn_tensor halves = seeded(TN_F16, TN_SHAPE(LINES, DEPTH), 1, -1, 1);
    tn_tensor bytes = seeded(TN_U8, TN_SHAPE(LINES, DEPTH / 2), 2, 0, 256), scales = random_f32(TN_SHAPE(LINES, 32, 1));
    tn_tensor forms[] = {unpacked(bytes, scales), tn_cast(halves, TN_F32), tn_mul(tn_cast(halves, TN_F32), tn_num(3))};
    static const int64_t rows[] = {1, 3, 8, 1};
    for (size_t form = 0; form < (thorough() ? 3 : 1); form++) {
        tn_tensor inputs[4], results[4];
        for (size_t i = 0; i < (thorough() ? 4 : 2); i++) {
            inputs[i] = random_f32(TN_SHAPE(rows[i], DEPTH));
            tn_stats before = begin_measuring();
            results[i] = i < 3 ? tn_linear(inputs[i], forms[form], TN_NONE) : tn_matmul(inputs[i], forms[form]);
            assert_in_range(kernels_for(results[i]), 1, 3);
            assert_in_range(peak_since(before), 1, MATRIX_BYTES / 8);
        }
        tn_tensor whole = stored(forms[form]);
        for (size_t i = 0; i < (thorough() ? 4 : 2); i++)
            assert_same(results[i], tn_matmul(inputs[i], i < 3 ? tn_transpose(whole) : whole), 1e-4);
    }
}

static void many_rows_stage_their_matrix_in_panels(void **state) {
    (void)state;
    tn_device_info info;
    assert_ok(tn_device_describe(dev, &info, sizeof info));
    int64_t lines = info.kind == TN_DEVICE_GPU ? 1 << 17 : 1 << 12;
    tn_tensor bytes =
        stored(tn_cast(tn_reshape(tn_arange(dev, TN_I32, 0, (double)lines * DEPTH, 1), TN_SHAPE(-1, DEPTH)), TN_I8));
    tn_tensor w = tn_mul(tn_cast(bytes, TN_F32), tn_num(1.0 / 64)), x = random_f32(TN_SHAPE(20, DEPTH));
    tn_stats before = begin_measuring();
    tn_tensor y = stored(tn_linear(x, w, TN_NONE));
    assert_in_range(peak_since(before), 1, (uint64_t)lines * DEPTH * sizeof(float) / 3);
    assert_same(y, tn_linear(x, stored(w), TN_NONE), 1e-4);
}

/* Joins. */

static void joins_fuse_with_their_readers(void **state) {
    (void)state;
    tn_tensor u = counting(TN_F32, TN_SHAPE(300, 260)), sum = tn_mul(u, tn_num(-4));
    for (int i = 0; i < 4; i++)
        sum = tn_add(sum, tn_roll(u, i % 2 ? 1 : -1, i / 2));
    assert_int_equal(kernels_for(sum), 1);
    assert_values(tn_slice(sum, TN_INDEX(tn_range_by(0, 300, 299), tn_range_by(0, 260, 259))), 78260, 77740, -77740,
                  -78260);
    assert_values(tn_max(tn_abs(tn_slice(sum, TN_INDEX(tn_range(1, -1), tn_range(1, -1)))), TN_ALL), 0);

    tn_tensor v = tensor_of(TN_F32, TN_SHAPE(2, 2), 1, 2, 3, 4), padded = tn_pad(v, TN_SHAPE(1, 1), TN_SHAPE(1, 1));
    tn_tensor around = tn_int(0);
    for (int i = 0; i < 9; i++)
        around = tn_add(around, tn_slice(padded, TN_INDEX(tn_range(i / 3, i / 3 + 2), tn_range(i % 3, i % 3 + 2))));
    assert_int_equal(kernels_for(around), 1);
    assert_values(around, 10, 10, 10, 10);

    tn_tensor joined =
        tn_negative(tn_concat(TN_TENSORS(v, tn_flip(v, TN_AXES(1)), tn_slice_axis(tn_square(v), 0, 1, 1)), 1));
    assert_int_equal(kernels_for(joined), 1);
    assert_values(joined, -1, -2, -2, -1, -1, -3, -4, -4, -3, -9);
}

/* No branch reads another, nor the whole of anything, and each is too long to be computed twice. */
static void the_branches_of_an_expression_share_its_kernel(void **state) {
    (void)state;
    tn_tensor column = stored(random_f32(TN_SHAPE(300, 1))), line = stored(random_f32(TN_SHAPE(300))), sum = tn_int(0);
    for (int i = 0; i < 3; i++) {
        tn_tensor angle = tn_sin(tn_add(tn_mul(column, tn_int(i)), line));
        sum = tn_add(sum, tn_sub(tn_square(angle), tn_mul(angle, angle)));
    }
    assert_int_equal(kernels_for(sum), 1);
    assert_values(tn_max(tn_abs(sum), TN_ALL), 0);
}

/* A part is computed at points outside it too, where its indices would be anything. */
static void a_joined_gather_raises_no_false_fault(void **state) {
    (void)state;
    tn_tensor table = vector_of(TN_F32, 10, 20, 30), picks = tn_sub(tn_arange(dev, TN_I64, 0, 3, 1), tn_int(0));
    assert_values(tn_negative(tn_pad(tn_take(table, picks, 0), TN_SHAPE(5), TN_SHAPE(1))), 0, 0, 0, 0, 0, -10, -20, -30,
                  0);
    assert_ok(tn_sync(dev));
}

TEST_MAIN(TEST(layers_as_functions_cost_what_one_scope_does), TEST(a_loop_that_waits_gives_the_device_a_head_start),
          TEST(a_step_as_a_function_runs_when_its_loop_comes_round),
          TEST(an_assignment_follows_its_tensor_out_of_a_function), TEST(postponed_assignments_hold_few_uploads),
          TEST(reading_rows_in_turn_runs_a_matmul_twice_at_most), TEST(a_recurrent_state_is_computed_once),
          TEST(one_sort_gives_values_and_positions), TEST(gradients_through_parts_are_linear),
          TEST(picks_write_only_their_part), TEST(a_growing_cache_needs_few_plans),
          TEST(sentences_of_any_length_need_few_plans), TEST(memory_is_flat_without_history),
          TEST(a_loop_that_never_reads_stays_bounded), TEST(a_cast_weight_lets_go_of_what_was_loaded),
          TEST(few_rows_compute_their_matrix_as_they_load), TEST(many_rows_stage_their_matrix_in_panels),
          TEST(joins_fuse_with_their_readers), TEST(the_branches_of_an_expression_share_its_kernel),
          TEST(a_joined_gather_raises_no_false_fault))
