/* Products with graphs that have hubs, against `host`. Their layout is for matrices that fill one of NVIDIA's GPUs, so
 * these pretend that the device is a small one. */
#include "agreement.h"

#include "base/memory.h"
#include "runtime/storage.h"

/* The ranges of a compute unit, nodes enough for them, and nodes enough for several windows of columns. */
enum { RANGES = 32, FEW = 1500, MANY = 40000 };

typedef struct edges {
    tn_tensor rows, columns, values;
} edges;

/* Node 3 + 7i has a degree that falls with i, by a power law. */
static int64_t random_node(uint64_t *state, int64_t nodes) {
    *state = *state * 6364136223846793005U + 1442695040888963407U;
    return (3 + 7 * (int64_t)((double)nodes * pow((double)(*state >> 40) / (1 << 24), 4))) % nodes;
}

/* Row 1 is full, and the last 200 rows are empty, as are many others. No entry is in column 0, which padding names. The
 * values need `value_type`, and all their sums are exact. */
static edges edges_for(tn_tensor x, tn_dtype value_type) {
    int64_t nodes = tn_count(x), count = 0, tries = 10 * nodes;
    int64_t *rows = scratch_memory((size_t)tries * sizeof *rows),
            *columns = scratch_memory((size_t)tries * sizeof *rows);
    double *values = scratch_memory((size_t)tries * sizeof *values);
    uint64_t state = 1;
    for (int64_t k = 0; k < tries; k++) {
        rows[count] = k < nodes ? 1 : random_node(&state, nodes);
        columns[count] = k < nodes ? k : random_node(&state, nodes);
        values[count] = (double)(k % 5 - 2) * (value_type == TN_I8 ? 1 : value_type == TN_F32 ? 0.5 : 1 + 0x1p-25);
        count += rows[count] < nodes - 200 && columns[count] != 0;
    }
    tn_device *device = tn_device_of(x);
    return (edges){tn_from(device, TN_I64, TN_SHAPE(count), rows), tn_from(device, TN_I64, TN_SHAPE(count), columns),
                   tn_to(tensor_from(tn_dtype_of(x), TN_SHAPE(count), (size_t)count, values), device)};
}

static tn_status make_graph(int64_t nodes, edges e, tn_sparse **a) {
    return tn_sparse_from_triplets(TN_SHAPE(nodes, nodes), e.rows, e.columns, e.values, a);
}

/* With a vector and with a block, alone and with a map or a sum after it. */
static void multiplies(tn_tensor x, int value_type, tn_tensor *results) {
    tn_sparse *a;
    assert_ok(make_graph(tn_count(x), edges_for(x, (tn_dtype)value_type), &a));
    results[0] = tn_sparse_matmul(a, x);
    results[1] = tn_sparse_matmul(a, tn_stack(TN_TENSORS(x, tn_abs(x), tn_floor(x)), 1));
    results[2] = tn_sub(x, tn_abs(tn_sparse_matmul(a, tn_ceil(x))));
    results[3] = tn_sum(tn_mul(tn_sign(x), tn_sparse_matmul(a, tn_sign(x))), TN_ALL);
    results[4] = tn_sum(tn_sparse_matmul(a, tn_stack(TN_TENSORS(tn_sign(x), tn_sign(tn_floor(x))), 1)), TN_ALL);
    tn_sparse_free(a);
}

/* Returns the former count. */
static int64_t pretend_ranges(tn_device *device, int64_t ranges) {
    tn__backend *backend;
    assert_ok(tn__device_backend(device, &backend));
    int64_t former = backend->preferences.sparse_ranges;
    backend->preferences.sparse_ranges = ranges;
    return former;
}

/* x starts with an infinity, which must reach no row. */
static void assert_graph_agrees(tn_device *device, tn_dtype type, tn_dtype value_type, int64_t nodes) {
    const agreement c = {"sparse ranges", multiplies, type, TN_SHAPE(nodes), (int)value_type, 0, ALWAYS};
    tn_tensor x = tn_concat(TN_TENSORS(vector_of(type, INFINITY), tn_slice_axis(input_of(&c), 1, nodes, 0)), 0);
    assert_agrees_on(device, &c, x);
}

static void graphs_agree(void **state) {
    (void)state;
    int64_t own = pretend_ranges(dev, RANGES);
    assert_graph_agrees(dev, TN_F64, TN_F64, MANY);
    if (thorough()) {
        assert_graph_agrees(dev, TN_F64, TN_F32, FEW);
        assert_graph_agrees(dev, TN_F32, TN_F32, MANY);
        assert_graph_agrees(dev, TN_F32, TN_I8, FEW);
    }
    pretend_ranges(dev, own);
    if (own)
        assert_graph_agrees(dev, TN_F64, TN_F64, own / RANGES * FEW);
}

static void assert_agrees_in_groups(uint32_t group) {
    tn_device *poor = open_limited(group);
    pretend_ranges(poor, RANGES);
    assert_graph_agrees(poor, TN_F32, TN_F32, FEW);
    tn_close(poor);
}

static void poor_devices_agree(void **state) {
    (void)state;
    if (!thorough())
        skip();
    assert_agrees_in_groups(0);
    assert_agrees_in_groups(1);
    assert_agrees_in_groups(96);
}

/* A team fits only the second of these. */
static void miniatures_agree(void **state) {
    (void)state;
    if (!thorough())
        skip();
    assert_agrees_in_groups(12);
    assert_agrees_in_groups(32);
}

static size_t bytes_at_rest(void) {
    assert_ok(tn_sync(dev));
    assert_ok(tn_trim(dev));
    return tn__live_bytes();
}

static void a_graph_that_memory_cannot_hold_leaves_nothing(void **state) {
    (void)state;
    int64_t own = pretend_ranges(dev, RANGES);
    const edges e = edges_for(counting(TN_F64, TN_SHAPE(FEW)), TN_F64);
    tn_sparse *a;
    assert_ok(make_graph(FEW, e, &a));
    tn_sparse_free(a);
    size_t bytes = bytes_at_rest();
    int64_t n = 0;
    for (bool failed = true; failed; n++) {
        tn_scope scope = tn_scope_begin(); /* for error tensors */
        tn__fail_allocation_after(n);
        tn_status status = make_graph(FEW, e, &a);
        failed = tn__fail_allocation_after(-1) < 0;
        if (status != TN_OK)
            assert_status(status, TN_ERR_MEMORY, "memory");
        tn_sparse_free(a);
        tn_scope_end(scope);
        assert_int_equal(bytes_at_rest(), bytes);
    }
    assert_true(n > 1);
    pretend_ranges(dev, own);
}

TEST_MAIN(TEST(graphs_agree), TEST(poor_devices_agree), TEST(miniatures_agree),
          TEST(a_graph_that_memory_cannot_hold_leaves_nothing))
