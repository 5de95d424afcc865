/* The portable GEMM kernels against the host: every tile, layout and type. */
#include "gemm_trial.h"

#include "base/memory.h"

static const factor_layout as_stored = {0}, transposed = {.transposed = true};

/* Two tiles and a bit each way, and three steps and a bit: in whole fours, or else in none. */
static gemm_trial trial_for(const tn__cl_tile *tile, bool in_fours) {
    int extra = in_fours ? 4 : 3;
    return (gemm_trial){.type = TN_F32,
                        .m = tile->mn[0] == 1 ? 1 : 2 * tile->mn[0] + extra,
                        .k = 3 * tile->k + extra,
                        .n = 2 * tile->mn[1] + extra,
                        .override = {tile, 1, false}};
}

/* Unless thorough, every third tile gets one of the eight forms. */
static void every_tile_multiplies_every_way_round(void **state) {
    (void)state;
    tn__cl_tile tiles[TN__CL_MAX_TILES];
    size_t count = tn__cl_tiles(opencl_backend(), tiles);
    for (size_t i = 0; i < count; i++)
        for (size_t form = 0; form < 8 && tiles[i].method == TN__CL_BY_TILES; form++) {
            if (!thorough() && (i % 3 != 0 || form != i % 8))
                continue;
            gemm_trial trial = trial_for(&tiles[i], !(form & 4));
            trial.a.transposed = form & 1;
            trial.b.transposed = form & 2;
            assert_matches_host(&trial);
        }
}

static void a_vector_meets_its_matrix_from_either_side(void **state) {
    (void)state;
    tn__cl_tile tiles[TN__CL_MAX_TILES];
    size_t count = tn__cl_tiles(opencl_backend(), tiles);
    for (size_t i = 0; i < count; i++)
        for (size_t form = 0; form < 4 && tiles[i].mn[0] == 1; form++) {
            if (!thorough() && (i % 3 != 1 || form != i % 4))
                continue;
            bool k_major = tiles[i].method == TN__CL_BY_GEMV_K_MAJOR;
            gemm_trial trial = trial_for(&tiles[i], !(form & 1));
            trial.b.transposed = k_major;
            trial.batches[0] = 2;
            if (form & 2) {
                trial.m = trial.n;
                trial.n = 1;
                trial.a.transposed = !k_major;
                trial.b = (factor_layout){.gap = 2};
            }
            assert_matches_host(&trial);
        }
}

static void every_type_wraps_or_rounds_as_on_the_host(void **state) {
    (void)state;
    for (tn_dtype type = TN_BOOL; type <= TN_F64; type++) {
        if (!thorough() && type != TN_BOOL && type != TN_I8 && type != TN_U64 && type != TN_BF16)
            continue;
        assert_matches_host(&(gemm_trial){.type = type, .m = 12, .k = 200, .n = 21, .fused = true});
        if (thorough())
            assert_matches_host(&(gemm_trial){.type = type, .m = 1, .k = 700, .n = 20, .override.parts = 3});
    }
}

static void factors_may_have_any_strides(void **state) {
    (void)state;
    const factor_layout pairs[][2] = {
        {{.reversed = true}, {.gap = 2, .transposed = true}},
        {{.offset = 1}, {.padding = 2}},
        {{.offset = 4, .padding = 4}, {.foreign = true}},
        {{.transposed = true, .reversed = true, .gap = 1}, {.reversed = true, .offset = 3}},
    };
    for (size_t i = 0; i < (thorough() ? TN__COUNT(pairs) : 2); i++)
        assert_matches_host(
            &(gemm_trial){.type = TN_F32, .m = 20, .k = 24, .n = 28, .a = pairs[i][0], .b = pairs[i][1]});
}

static void tiles_read_copies_of_their_factors(void **state) {
    (void)state;
    const tn_dtype types[] = {TN_F16, TN_U8, TN_F32, TN_I64};
    for (size_t i = 0; i < (thorough() ? TN__COUNT(types) : 1); i++) {
        if (types[i] == TN_I64 && opencl_backend()->base.info.local_bytes <= 32768)
            skip(); /* the square that a copy transposes does not fit, so no schedule asks for one */
        assert_matches_host(&(gemm_trial){.type = types[i],
                                          .batches = {2},
                                          .m = 67,
                                          .k = 131,
                                          .n = 81,
                                          .b = {.reversed = true, .broadcast = 1},
                                          .override.packs = true});
    }
}

static void batches_broadcast_along_any_axis(void **state) {
    (void)state;
    const unsigned broadcasts[][2] = {{1, 2}, {2, 0}, {0, 0}, {3, 0}, {0, 3}};
    for (size_t i = 0; i < (thorough() ? TN__COUNT(broadcasts) : 2); i++)
        assert_matches_host(&(gemm_trial){.type = TN_F32,
                                          .batches = {3, 2},
                                          .m = 5,
                                          .k = 7,
                                          .n = 6,
                                          .a.broadcast = broadcasts[i][0],
                                          .b.broadcast = broadcasts[i][1]});
}

static void an_empty_k_gives_zeros_to_the_program(void **state) {
    (void)state;
    assert_matches_host(&(gemm_trial){.type = TN_F32, .m = 2, .k = 0, .n = 3, .fused = true});
    if (thorough())
        assert_matches_host(&(gemm_trial){.type = TN_F16, .m = 1, .k = 0, .n = 8});
}

static void parts_of_k_add_up(void **state) {
    (void)state;
    const int64_t parts[] = {2, 7, 70};
    for (size_t i = 0; i < TN__COUNT(parts); i++)
        assert_matches_host(&(gemm_trial){
            .type = TN_F32, .batches = {2}, .m = 5, .k = 9001, .n = 7, .fused = true, .override.parts = parts[i]});
}

static void indices_may_have_64_bits(void **state) {
    (void)state;
    for (int parts = 1; parts <= (thorough() ? 2 : 1); parts++)
        assert_matches_host(&(gemm_trial){.type = TN_F32,
                                          .batches = {2, 3},
                                          .m = 9,
                                          .k = 300,
                                          .n = 12,
                                          .a = {.reversed = true, .broadcast = 1},
                                          .wide = true,
                                          .override.parts = parts});
}

/* Past sixteen tiles down, jobs are numbered in bands. */
static void tall_matmuls_cover_every_tile(void **state) {
    (void)state;
    const tn__cl_tile tile = {TN__CL_BY_TILES, {4, 4}, 4, {4, 4}, .slices = 1, .resident = 1, .speed = 100};
    for (int64_t m = 63; m < 150; m += 14)
        assert_matches_host(&(gemm_trial){.type = TN_F32, .m = m, .k = 5, .n = 11, .override.tile = &tile});
}

static void small_limits_still_multiply(void **state) {
    (void)state;
    tn_device_info *info = &opencl_backend()->base.info, whole = *info;
    const uint32_t groups[] = {1, 12, 96, 256};
    for (size_t i = 0; i < (thorough() ? TN__COUNT(groups) : 3); i++) {
        info->max_group_size = groups[i] < whole.max_group_size ? groups[i] : whole.max_group_size;
        info->local_bytes = 16384;
        assert_matches_host(&(gemm_trial){
            .type = i % 2 ? TN_F64 : TN_F16, .m = 130, .k = 50, .n = 140, .a = transposed, .b = as_stored});
        if (thorough())
            assert_matches_host(&(gemm_trial){.type = TN_F64, .m = 1, .k = 3000, .n = 9, .override.parts = 9});
    }
    *info = whole;
}

/* `tenon tune` may store any mix of the candidates, so the extremes must work. */
static void extreme_tunings_still_multiply(void **state) {
    (void)state;
    const int tunings[][5] = {{64, 256, 8, 4, 16}, {256, 64, 32, 16, 4}, {64, 64, 32, 16, 16}, {256, 256, 32, 4, 4}};
    tn__cl_tuning *tuning = &opencl_backend()->tuning, before = *tuning;
    if (!thorough())
        skip();
    for (size_t i = 0; i < TN__COUNT(tunings); i++) {
        tuning->product_rows = tunings[i][0];
        tuning->product_columns = tunings[i][1];
        tuning->product_depth = tunings[i][2];
        tuning->product_item_rows = tunings[i][3];
        tuning->product_item_columns = tunings[i][4];
        assert_matches_host(&(gemm_trial){.type = TN_F32, .m = 2044, .k = 72, .n = 2040});
    }
    *tuning = before;
}

static double one(int operand, int64_t mn, int64_t k) {
    (void)operand, (void)mn, (void)k;
    return 1;
}

/* One f32 register stops counting at 2^24. */
static void a_long_k_is_summed_in_blocks(void **state) {
    (void)state;
    const tn__cl_tile tile = {TN__CL_BY_TILES, {4, 4}, 4, {4, 4}, .slices = 1, .resident = 1, .speed = 100};
    const gemm_trial trial = {.type = TN_F32, .m = 1, .k = 17000000, .n = 1, .override.tile = &tile, .value = one};
    if (!thorough())
        skip();
    assert_true(gemm_values(&trial)[0] == 17000000);
}

TEST_MAIN(TEST(every_tile_multiplies_every_way_round), TEST(a_vector_meets_its_matrix_from_either_side),
          TEST(every_type_wraps_or_rounds_as_on_the_host), TEST(factors_may_have_any_strides),
          TEST(tiles_read_copies_of_their_factors), TEST(batches_broadcast_along_any_axis),
          TEST(an_empty_k_gives_zeros_to_the_program), TEST(parts_of_k_add_up), TEST(indices_may_have_64_bits),
          TEST(tall_matmuls_cover_every_tile), TEST(small_limits_still_multiply), TEST(extreme_tunings_still_multiply),
          TEST(a_long_k_is_summed_in_blocks))
