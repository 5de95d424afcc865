/* Pretended poor devices, against `host`: small groups, 16 KiB of local memory, no f64 and small buffers. The array
 * kernels and the products meet those limits in their own tests. */
#include "agreement.h"
#include "gemm_trial.h"

#include "base/memory.h"
#include "support/workloads.h"

static const uint32_t groups[] = {1, 12, 96};

/* The first elements of x, in another shape. */
static tn_tensor part_of(tn_tensor x, tn_shape shape) {
    int64_t count = 1;
    for (int d = 0; d < shape.rank; d++)
        count *= shape.size[d];
    return tn_reshape(tn_slice_axis(tn_ravel(x), 0, count, 0), shape);
}

/* A convolution of `channel_groups` groups, and its two gradients. */
static void convolves(tn_tensor x, int channel_groups, tn_tensor *results) {
    tn_conv_options options;
    tn_conv_defaults(&options, sizeof options);
    options.stride = TN_SHAPE(2, 1);
    options.padding = TN_SHAPE(1);
    options.groups = channel_groups;
    tn_tensor w = part_of(x, TN_SHAPE(tn_size(x, 1), tn_size(x, 1) / channel_groups, 3, 2));
    results[0] = tn_conv2d_with(x, w, TN_NONE, &options);
    tn_vjp(results[0], tn_sign(results[0]), 2, (tn_tensor[]){x, w}, results + 1);
}

static void filters_columns(tn_tensor x, int side, tn_tensor *results) {
    tn_conv_options options;
    tn_conv_defaults(&options, sizeof options);
    options.padding = TN_SHAPE(1);
    options.groups = tn_size(x, 1);
    results[0] = tn_conv2d_with(x, part_of(x, TN_SHAPE(options.groups, 1, side, side)), TN_NONE, &options);
    tn_vjp(results[0], tn_sign(results[0]), 1, &x, results + 1);
}

static void pools(tn_tensor x, int side, tn_tensor *results) {
    results[0] = tn_max_pool2d(x, TN_SHAPE(side));
    tn_vjp(results[0], results[0], 1, &x, results + 1);
}

/* A band and one full row, so that rows are both short and long, with as many rows as the vector x. Its diagonal is the
 * largest, and all its sums are exact. */
static tn_sparse *matrix_from(tn_tensor x, tn_sparse_format format) {
    int32_t n = (int32_t)tn_count(x), count = 0;
    int32_t *rows = scratch_memory(7 * (size_t)n * sizeof *rows),
            *columns = scratch_memory(7 * (size_t)n * sizeof *rows);
    float *values = scratch_memory(7 * (size_t)n * sizeof *values);
    for (int32_t i = 0; i < n; i++)
        for (int32_t j = 0; j < n; j++)
            if (i == 5 || (j >= i - 3 && j <= i + 2)) {
                rows[count] = i, columns[count] = j;
                values[count++] = i == j ? 8 : (float)((i + 2 * j) % 7 - 3) / 8;
            }
    tn_device *device = tn_device_of(x);
    tn_sparse *stored, *converted;
    assert_ok(tn_sparse_from_triplets(TN_SHAPE(n, n), tn_from(device, TN_I32, TN_SHAPE(count), rows),
                                      tn_from(device, TN_I32, TN_SHAPE(count), columns),
                                      tn_from(device, TN_F32, TN_SHAPE(count), values), &stored));
    assert_ok(tn_sparse_convert(stored, format, &converted));
    tn_sparse_free(stored);
    return converted;
}

/* Products with a vector, with a block, and with a sum after it. */
static void multiplies_sparse(tn_tensor x, int format, tn_tensor *results) {
    tn_sparse *a = matrix_from(x, (tn_sparse_format)format);
    results[0] = tn_sparse_matmul(a, x);
    results[1] = tn_sparse_matmul(a, tn_stack(TN_TENSORS(x, tn_abs(x), tn_floor(x)), 1));
    results[2] = tn_sum(tn_sparse_matmul(a, tn_sign(x)), TN_ALL);
    tn_sparse_free(a);
}

static void substitutes(tn_tensor x, int multicolor, tn_tensor *results) {
    tn_sparse *a = matrix_from(x, TN_SPARSE_CSR);
    tn_preconditioner *m;
    tn_preconditioner_options options;
    tn_preconditioner_defaults(&options, sizeof options);
    options.multicolor = multicolor;
    assert_ok(tn_preconditioner_create_with(a, TN_PRECOND_ILU, &m, &options));
    results[0] = tn_preconditioner_apply(m, x);
    tn_preconditioner_free(m);
    tn_sparse_free(a);
}

static void assert_families_agree(uint32_t group) {
    const agreement cases[] = {
        {"", convolves, TN_F32, TN_SHAPE(2, 3, 5, 4), 1, 0, ALWAYS},
        {"", convolves, TN_F16, TN_SHAPE(1, 8, 5, 5), 2, 0, ALWAYS},
        {"", convolves, TN_F32, TN_SHAPE(3, 4, 7, 5), 4, 0, ALWAYS},
        {"", convolves, TN_F32, TN_SHAPE(1, 3, 4, 4), 3, 0, ALWAYS},
        {"", filters_columns, TN_F32, TN_SHAPE(1, 1, 11, 6), 3, 0, ALWAYS},
        {"", pools, TN_F32, TN_SHAPE(2, 4, 6, 7), 3, 0, ALWAYS},
        {"", multiplies_sparse, TN_F32, TN_SHAPE(401), TN_SPARSE_CSR, 0, ALWAYS},
        {"", multiplies_sparse, TN_F32, TN_SHAPE(401), TN_SPARSE_COO, 0, ALWAYS},
        {"", multiplies_sparse, TN_F32, TN_SHAPE(70), TN_SPARSE_ELL, 0, ALWAYS},
        {"", multiplies_sparse, TN_F32, TN_SHAPE(20), TN_SPARSE_DIA, 0, ALWAYS},
        {"", multiplies_sparse, TN_F32, TN_SHAPE(70), TN_SPARSE_HYB, 0, ALWAYS},
        {"", substitutes, TN_F32, TN_SHAPE(40), false, 1e-6, ALWAYS},
        {"", substitutes, TN_F32, TN_SHAPE(40), true, 1e-6, ALWAYS},
    };
    tn_device *poor = open_limited(group);
    for (size_t i = 0; i < TN__COUNT(cases); i++)
        assert_agrees_on(poor, &cases[i], input_of(&cases[i]));
    tn_close(poor);
}

static void convolutions_and_sparse_products_agree(void **state) {
    (void)state;
    if (!thorough())
        skip();
    for (size_t g = 0; g < TN__COUNT(groups); g++)
        assert_families_agree(groups[g]);
}

static void every_workload_agrees(void **state) {
    (void)state;
    if (!under_stress())
        skip();
    tn_device *host;
    assert_ok(tn_open("host", &host));
    for (size_t g = 0; g < TN__COUNT(groups); g++) {
        tn_device *poor = open_limited(groups[g]);
        for (const workload *work = workloads; work->name; work++) {
            outcome got = outcome_of(work, poor, scratch_path("file"));
            outcome expected = outcome_of(work, host, scratch_path("file"));
            if (got.status != TN_OK || got.count == 0 || got.count != expected.count)
                fail_msg("%s, in groups of %u: %s", work->name, groups[g], got.message);
            for (size_t i = 0; i < got.count; i++)
                if (!(fabsf(got.values[i] - expected.values[i]) <= 1e-4F * fmaxf(1, fabsf(expected.values[i]))))
                    fail_msg("%s, in groups of %u: element %zu is %g, not %g", work->name, groups[g], i,
                             (double)got.values[i], (double)expected.values[i]);
        }
        tn_close(poor);
    }
    tn_close(host);
}

static void sums_and_multiplies(tn_tensor x, int axis, tn_tensor *results) {
    results[0] = tn_sum(x, TN_AXES(axis));
    results[1] = tn_matmul(tn_transpose(x), x);
    results[2] = tn_cumsum(x, axis);
}

/* These would take scratch memory if they could. */
static void work_on_a_tensor_that_fills_the_largest_buffer(void **state) {
    (void)state;
    const agreement c = {"", sums_and_multiplies, TN_F32, TN_SHAPE(2048, 8), 0, 0, ALWAYS};
    tn_device *poor;
    tn_open_options options;
    tn_open_defaults(&options, sizeof options);
    options.max_buffer_bytes = sizeof(float[2048][8]);
    assert_ok(tn_open_with(NULL, &poor, &options));
    assert_agrees_on(poor, &c, input_of(&c));
    tn_tensor x = tn_to(input_of(&c), poor), larger = tn_concat(TN_TENSORS(x, x), 0);
    assert_status(tn_eval(1, &larger), TN_ERR_MEMORY, "131072 bytes are needed, and its largest buffer is 65536");
    assert_same(x, input_of(&c), 0);
    tn_close(poor);
}

/* test_simulated_kernels.sh runs the next two under a simulator, each in a process of its own. */
static void miniatures_agree(void **state) {
    (void)state;
    if (!under_stress())
        skip();
    assert_families_agree(12);
}

/* Those with scratch memory come first: Oclgrind takes some of what a kernel wrote for uninitialised, if its buffer has
 * the address of one that was released. Then each portable tile, with a ragged edge and several steps. */
static void small_products_agree(void **state) {
    (void)state;
    if (!under_stress())
        skip();
    assert_matches_host(&(gemm_trial){.type = TN_F32, .m = 5, .k = 300, .n = 7, .fused = true, .override.parts = 3});
    assert_matches_host(
        &(gemm_trial){.type = TN_F16, .m = 9, .k = 35, .n = 7, .b.reversed = true, .override.packs = true});
    assert_matches_host(&(gemm_trial){.type = TN_F64, .m = 5, .k = 9, .n = 7, .fused = true});
    tn__cl_tile tiles[TN__CL_MAX_TILES];
    size_t count = tn__cl_tiles(opencl_backend(), tiles);
    for (const tn__cl_tile *tile = tiles; tile < tiles + count; tile++) {
        int edge = tile->mn[0] * tile->mn[1] <= 256 ? 3 : -4; /* only small tiles have neighbours */
        if (!tn__cl_uses_tensor_cores(tile))
            assert_matches_host(&(gemm_trial){.type = TN_F32,
                                              .m = tile->mn[0] == 1 ? 1 : tile->mn[0] + edge,
                                              .k = 2 * tile->k + 4,
                                              .n = tile->mn[1] + edge,
                                              .b.transposed = tile->method == TN__CL_BY_GEMV_K_MAJOR,
                                              .override = {tile, 1, false}});
    }
}

TEST_MAIN(TEST(work_on_a_tensor_that_fills_the_largest_buffer), TEST(convolutions_and_sparse_products_agree),
          TEST(every_workload_agrees), TEST(miniatures_agree), TEST(small_products_agree))
