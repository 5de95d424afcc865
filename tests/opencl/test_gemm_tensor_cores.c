/* GEMMs on NVIDIA's tensor cores. Elsewhere only the choice among methods can be tested, on a pretended device. */
#include "gemm_trial.h"

#include "backend/opencl/profile.h"
#include "base/memory.h"
#include <float.h>

typedef struct number_form {
    tn_dtype type;
    tn_precision precision;
} number_form;

static const number_form forms[] = {{TN_F16, TN_PRECISION_F32},
                                    {TN_BF16, TN_PRECISION_F32},
                                    {TN_F64, TN_PRECISION_F32},
                                    {TN_F32, TN_PRECISION_TF32},
                                    {TN_F32, TN_PRECISION_SPLIT}};

static tn__cl_gemm square_gemm(number_form form) {
    const tn__cl_factor factor = {.k_major = true, .run = 16, .copyable = true, .regular = true};
    return (tn__cl_gemm){.type = form.type,
                         .precision = form.precision,
                         .batches = 1,
                         .mn = {4096, 4096},
                         .k = 4096,
                         .factors = {factor, factor}};
}

static tn__cl pretended_hopper(void) {
    tn__cl cl = {.vendor = TN__CL_NVIDIA, .capability = 90, .use_vendor_paths = true};
    cl.base.info = (tn_device_info){.kind = TN_DEVICE_GPU,
                                    .compute_units = 132,
                                    .clock_mhz = 1980,
                                    .flops = 2 * 128 * 132 * 1.98e9,
                                    .max_group_size = 1024,
                                    .local_bytes = 48 << 10,
                                    .memory_bytes = UINT64_C(1) << 36,
                                    .max_buffer_bytes = UINT64_C(1) << 34};
    cl.tuning = tn__cl_tuning_shipped(&cl);
    for (int path = 0; path < TN__CL_PATH_COUNT; path++)
        cl.verdicts[path] = TN__CL_PASSED;
    return cl;
}

static tn__cl_schedule schedule_of(tn__cl *cl, const tn__cl_gemm *gemm) {
    tn__cl_schedule schedule;
    assert_ok(tn__cl_schedule_gemm(cl, gemm, (tn__cl_override){0}, (tn__cl_gemm_limits){1024, INT_MAX}, &schedule));
    return schedule;
}

static void a_path_that_is_off_gives_way_to_the_next(void **state) {
    (void)state;
    tn__cl cl = pretended_hopper();
    tn__cl_gemm gemm = square_gemm(forms[0]);
    assert_int_equal(schedule_of(&cl, &gemm).tile.method, TN__CL_BY_WGMMA);
    cl.verdicts[TN__CL_WGMMA] = TN__CL_FAILED;
    assert_int_equal(schedule_of(&cl, &gemm).tile.method, TN__CL_BY_MMA);
    cl.verdicts[TN__CL_MMA] = TN__CL_FAILED;
    assert_int_equal(schedule_of(&cl, &gemm).tile.method, TN__CL_BY_TILES);

    cl = pretended_hopper();
    cl.use_vendor_paths = false;
    assert_int_equal(schedule_of(&cl, &gemm).tile.method, TN__CL_BY_TILES);
}

static void f32_takes_tensor_cores_only_when_asked(void **state) {
    (void)state;
    tn__cl cl = pretended_hopper();
    tn__cl_gemm gemm = square_gemm((number_form){TN_F32, TN_PRECISION_F32});
    assert_int_equal(schedule_of(&cl, &gemm).tile.method, TN__CL_BY_TILES);
    gemm.precision = TN_PRECISION_SPLIT;
    assert_int_equal(schedule_of(&cl, &gemm).precision, TN_PRECISION_SPLIT);
}

static void a_factor_is_packed_only_if_it_must_and_may_be(void **state) {
    (void)state;
    tn__cl cl = pretended_hopper();
    tn__cl_gemm gemm = square_gemm(forms[0]);
    gemm.factors[1].run = 4;
    tn__cl_schedule schedule = schedule_of(&cl, &gemm);
    assert_true(!schedule.packed[0] && schedule.packed[1]);

    cl.base.info.memory_bytes = 100 << 20;
    assert_int_equal(schedule_of(&cl, &gemm).tile.method, TN__CL_BY_TILES);
    cl = pretended_hopper();
    gemm.factors[1].copyable = false;
    assert_int_equal(schedule_of(&cl, &gemm).tile.method, TN__CL_BY_TILES);
}

/* The published figures rest on these, so a change to the model must keep them or be timed again. */
static void hopper_keeps_its_choices(void **state) {
    (void)state;
    static const struct {
        tn_dtype type;
        int64_t m, k, n;
        tn__cl_method method;
        int mn[2];
        int64_t parts;
    } cases[] = {
        {TN_F32, 4096, 4096, 4096, TN__CL_BY_TILES, {128, 128}, 1},
        {TN_F32, 1024, 1024, 1024, TN__CL_BY_TILES, {128, 128}, 4},
        {TN_F32, 128, 784, 256, TN__CL_BY_TILES, {16, 16}, 1},
        {TN_F32, 64, 100000, 64, TN__CL_BY_TILES, {64, 64}, 261},
        {TN_F32, 1, 4096, 4096, TN__CL_BY_GEMV_K_MAJOR, {1, 4}, 1},
        {TN_F16, 4096, 4096, 4096, TN__CL_BY_WGMMA, {128, 256}, 1},
        {TN_F16, 1024, 1024, 1024, TN__CL_BY_WGMMA, {128, 64}, 1},
        {TN_F16, 16, 4096, 4096, TN__CL_BY_WGMMA, {64, 128}, 4},
        {TN_F64, 4096, 4096, 4096, TN__CL_BY_MMA, {128, 64}, 1},
    };
    tn__cl cl = pretended_hopper();
    for (size_t i = 0; i < TN__COUNT(cases); i++) {
        tn__cl_gemm gemm = square_gemm((number_form){cases[i].type, TN_PRECISION_F32});
        gemm.mn[0] = cases[i].m, gemm.k = cases[i].k, gemm.mn[1] = cases[i].n;
        tn__cl_schedule schedule = schedule_of(&cl, &gemm);
        assert_int_equal(schedule.tile.method, cases[i].method);
        assert_memory_equal(schedule.tile.mn, cases[i].mn, sizeof cases[i].mn);
        assert_int_equal(schedule.parts, cases[i].parts);
    }
}

static void few_parts_meet_in_one_launch(void **state) {
    (void)state;
    tn__cl cl = pretended_hopper();
    tn__cl_gemm gemm = square_gemm(forms[0]);
    gemm.mn[0] = 16;
    assert_true(schedule_of(&cl, &gemm).meets);
    cl.verdicts[TN__CL_MEETING] = TN__CL_FAILED;
    assert_false(schedule_of(&cl, &gemm).meets);
    cl = pretended_hopper();
    gemm.mn[0] = gemm.mn[1] = 64, gemm.k = 1 << 20;
    assert_true(schedule_of(&cl, &gemm).parts > 100 && !schedule_of(&cl, &gemm).meets);
}

static void a_measured_speed_changes_the_choice(void **state) {
    (void)state;
    tn__cl cl = pretended_hopper();
    tn__cl_gemm gemm = square_gemm(forms[0]);
    assert_ok(tn__cl_tuning_set(&cl.tuning, "matmul_speed_wgmma_128x256", 3000));
    assert_int_not_equal(schedule_of(&cl, &gemm).tile.mn[1], 256);
}

/* Calls `test` for each tile of tensor cores that this device has for `form`, and for mma's with the fewest stages. */
static void for_each_tile(number_form form, void (*test)(gemm_trial trial, size_t turn)) {
    tn__cl *cl = opencl_backend();
    tn__cl_tile tiles[TN__CL_MAX_TILES];
    tn__cl_gemm gemm = square_gemm(form);
    if (cl->capability < 80 || !cl->use_vendor_paths)
        skip();
    for (size_t i = 0, count = tn__cl_tiles(cl, tiles); i < count; i++) {
        tn__cl_override override = {&tiles[i], 1, false};
        tn__cl_schedule schedule;
        if (!tn__cl_uses_tensor_cores(&tiles[i]) ||
            tn__cl_schedule_gemm(cl, &gemm, override, tn__cl_gemm_limits_of(cl), &schedule) != TN_OK)
            continue;
        const gemm_trial trial = {.type = form.type, .precision = form.precision, .override = override};
        test(trial, i);
        tiles[i].slices = 2;
        if (tiles[i].method == TN__CL_BY_MMA)
            test(trial, i + 1);
    }
}

/* The other tests pass over a path whose self-check fails. */
static void every_path_passes_its_self_check(void **state) {
    (void)state;
    tn__cl *cl = opencl_backend();
    if (cl->capability != 90 || !cl->use_vendor_paths)
        skip();
    for (tn__cl_path path = 0; path < TN__CL_PATH_COUNT; path++)
        assert_true(tn__cl_path_on(cl, path));
}

/* Aligned factors are read where they lie: by the copy engine if there is one, unless their batches are irregular. Each
 * tile gets all four ways round in f16 and f64, and one in the other types. */
static void multiply_in_place(gemm_trial trial, size_t turn) {
    trial.m = 264, trial.k = 520, trial.n = 328;
    for (size_t way = 0; way < 8; way++) {
        trial.batches[0] = 2, trial.batches[1] = way & 4 ? 2 : 1;
        trial.a = (factor_layout){.transposed = way & 1, .padding = 8, .offset = 24, .broadcast = way & 4 ? 2 : 0};
        trial.b = (factor_layout){.transposed = way & 2, .broadcast = way % 3 == 0 ? 3 : 0};
        trial.fused = way == 5 || way == 2;
        if (trial.type == TN_F16 || (trial.type == TN_F64 && way < 4) || way == turn % 8)
            assert_matches_host(&trial);
    }
}

/* Odd sizes and strides, a shared factor, a fused program, and on alternate tiles parts and 64-bit indices. */
static void multiply_packed(gemm_trial trial, size_t turn) {
    trial.m = 131, trial.k = 333, trial.n = 77;
    trial.batches[0] = 2, trial.batches[1] = 3;
    trial.a = (factor_layout){.transposed = true, .reversed = true, .broadcast = 3};
    trial.b = (factor_layout){.offset = 1, .transposed = true, .broadcast = 2};
    trial.fused = true;
    trial.wide = turn % 3 == 0;
    trial.override.parts = 1 + (int64_t)(turn % 2) * 2;
    assert_matches_host(&trial);
}

/* More jobs than groups, so that one group's stages pass from job to job, with one step and with several. */
static void multiply_many(gemm_trial trial, size_t turn) {
    (void)turn;
    trial.m = 24, trial.n = 40;
    trial.batches[0] = 700;
    for (trial.k = 8; trial.k < 200; trial.k += 128)
        assert_matches_host(&trial);
}

static void every_tile_reads_aligned_factors(void **state) {
    (void)state;
    for (size_t i = 0; i < TN__COUNT(forms); i++)
        for_each_tile(forms[i], multiply_in_place);
}

static void every_tile_reads_packed_factors(void **state) {
    (void)state;
    for (size_t i = 0; i < TN__COUNT(forms); i++)
        for_each_tile(forms[i], multiply_packed);
}

static void groups_go_from_job_to_job(void **state) {
    (void)state;
    for_each_tile(forms[0], multiply_many);
    for_each_tile(forms[4], multiply_many);
}

/* From 1 to 2, with all 24 bits in use. Terms of one sign are the worst case for sums that truncate. */
static double positive(int operand, int64_t mn, int64_t k) {
    return (float)(1 + fmod(0.7548776662466927 * (double)(k * k % 9973 + 1) * (double)(2 * mn + operand + 1), 1));
}

static double error_of(gemm_trial trial) {
    trial.m = trial.n = 32;
    trial.value = positive;
    const double *values = gemm_values(&trial);
    double squares = 0;
    for (int64_t i = 0; i < trial.m * trial.n; i++) {
        double sum = 0;
        for (int64_t k = 0; k < trial.k; k++)
            sum += positive(0, i / trial.n, k) * positive(1, i % trial.n, k);
        squares += pow(values[i] / sum - 1, 2);
    }
    return sqrt(squares / (double)(trial.m * trial.n));
}

static void compare_with_f32(gemm_trial trial, size_t turn) {
    (void)turn;
    const tn__cl_tile in_order = {TN__CL_BY_TILES, {32, 32}, 16, {4, 4}, .slices = 1, .resident = 1, .speed = 100};
    for (trial.k = 256; trial.k <= 4096; trial.k *= 16) {
        double plain = error_of((gemm_trial){.type = TN_F32, .k = trial.k, .override = {&in_order, 1, false}});
        double error = error_of(trial);
        /* Rounding to TF32 errs by 2^-11 at most, and as often up as down. Truncating would lose 5e-4 each time. */
        if (!(error <= (trial.precision == TN_PRECISION_SPLIT ? 2 * plain : 1e-4)))
            fail_msg("at K = %lld the error is %g, and %g in f32", (long long)trial.k, error, plain);
    }
}

static void narrow_parts_keep_their_accuracy(void **state) {
    (void)state;
    for_each_tile(forms[3], compare_with_f32);
    for_each_tile(forms[4], compare_with_f32);
}

static const float extremes[] = {0, 1, -1.000123F, 0.999877F, INFINITY, -INFINITY, NAN, FLT_MAX, 1e-30F, FLT_TRUE_MIN};

static double extreme(int operand, int64_t mn, int64_t k) {
    (void)operand;
    return k == 5 ? extremes[mn] : 0;
}

static void multiply_extremes(gemm_trial trial, size_t turn) {
    (void)turn;
    trial.m = trial.n = TN__COUNT(extremes);
    trial.k = 40;
    trial.value = extreme;
    const double *values = gemm_values(&trial);
    for (int64_t i = 0; i < trial.m * trial.n; i++) {
        float a = extremes[i / trial.n], b = extremes[i % trial.n];
        double right = (double)a * b, tolerance = trial.precision == TN_PRECISION_SPLIT ? 1e-6 : 1e-3;
        /* Parts are multiples of 2^-136, and a product within rounding of the largest float may overflow. */
        double slack = tolerance * fabs(right) + 0x1p-136 * (1 + fabsf(a) + fabsf(b));
        bool may_overflow = fabs(right) * (1 + tolerance) > FLT_MAX && values[i] == copysign(INFINITY, right);
        if (isnan(right) ? !isnan(values[i]) : !may_overflow && !(isfinite(right) && fabs(values[i] - right) <= slack))
            fail_msg("%g times %g is %g", a, b, values[i]);
    }
}

static void narrow_parts_keep_infinities_and_range(void **state) {
    (void)state;
    for_each_tile(forms[3], multiply_extremes);
    for_each_tile(forms[4], multiply_extremes);
}

TEST_MAIN(TEST(a_path_that_is_off_gives_way_to_the_next), TEST(f32_takes_tensor_cores_only_when_asked),
          TEST(a_factor_is_packed_only_if_it_must_and_may_be), TEST(hopper_keeps_its_choices),
          TEST(few_parts_meet_in_one_launch), TEST(a_measured_speed_changes_the_choice),
          TEST(every_path_passes_its_self_check), TEST(every_tile_reads_aligned_factors),
          TEST(every_tile_reads_packed_factors), TEST(groups_go_from_job_to_job),
          TEST(narrow_parts_keep_their_accuracy), TEST(narrow_parts_keep_infinities_and_range))
