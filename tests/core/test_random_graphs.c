/* Seeded random programs of operations, views, assignments, scopes and reads. In i64, whose wrapping sums are exact in
 * any order, every value is compared with plain loops. In f64, gradients are compared fused and unfused. A program
 * runs again with another `length` in its shapes, and so meets the plans of its earlier runs. */
#include "support/support.h"

#include "base/memory.h"
#include "ops/primitive.h"
#include <stdlib.h>
#include <string.h>

enum { MAX_ITEMS = 48, MAX_COUNT = 2048, MAX_LENGTH = 40 };

typedef struct item {
    tn_tensor tensor;
    tn_shape shape;
    int64_t count;
    uint64_t expected[MAX_COUNT]; /* meaningful in i64 only */
} item;

static item items[MAX_ITEMS + 1];
static int item_count;
static tn_dtype type;
static uint64_t seed, state, data_state;
static int64_t length = 6;
static struct { uint64_t operations, matmuls, reads; } written;

/* In proportion to `limit`, so that a choice stays much the same when a size changes. */
static int64_t draw(uint64_t *from, int64_t limit) {
    *from = *from * 6364136223846793005U + 1442695040888963407U;
    return (int64_t)(*from >> 33) * limit >> 31;
}

static int64_t below(int64_t limit) { return draw(&state, limit); }

/* Recent items are likelier, so that chains form. */
static item *any_item(void) { return &items[item_count - 1 - below(1 + below(1 + below(item_count)))]; }

/* The next item, which counts once it is given a tensor. */
static item *new_item(tn_shape shape) {
    item *fresh = &items[item_count];
    fresh->shape = shape;
    fresh->count = tn__shape_count(&shape);
    fresh->tensor = TN_NONE;
    return fresh;
}

/* Where `layout` puts the element that has row-major position `i` in `shape`, which the layout broadcasts to. */
static int64_t place(const tn__layout *layout, const tn_shape *shape, int64_t i) {
    int64_t at = layout->offset;
    for (int d = shape->rank - 1, own = layout->shape.rank - 1; own >= 0; i /= shape->size[d--], own--)
        at += layout->shape.size[own] == 1 ? 0 : i % shape->size[d] * layout->stride[own];
    return at;
}

static uint64_t element(const item *from, const tn_shape *shape, int64_t i) {
    tn__layout dense = tn__layout_dense(&from->shape);
    return from->expected[place(&dense, shape, i)];
}

static item *add_data(tn_shape shape) {
    item *out = new_item(shape);
    double values[MAX_COUNT];
    for (int64_t i = 0; i < out->count; i++) {
        out->expected[i] = (uint64_t)(draw(&data_state, 19) - 9);
        values[i] = (double)(int64_t)out->expected[i] / 8;
    }
    out->tensor = tn_from(dev, type, shape, type == TN_I64 ? (void *)out->expected : (void *)values);
    item_count++;
    return out;
}

static tn_shape any_shape(void) {
    static const int64_t sizes[] = {1, 2, 2, 3, 4, MAX_LENGTH, MAX_LENGTH, 8};
    tn_shape shape = {.rank = (int32_t)below(4)};
    int64_t most = 1;
    for (int d = 0; d < shape.rank; d++) {
        int64_t size = sizes[below(8)];
        size = most * size > MAX_COUNT ? 1 : size;
        most *= size;
        shape.size[d] = size == MAX_LENGTH ? length : size;
    }
    return shape;
}

/* An item that broadcasts to `shape`, or has exactly that shape: an old one if there is any. */
static item *item_for(tn_shape shape, bool exactly) {
    for (int tries = 0; tries < 12; tries++) {
        item *old = any_item();
        tn_shape both;
        if (tn__shape_broadcast(&old->shape, &shape, &both) && tn__shape_equal(exactly ? &old->shape : &both, &shape))
            return old;
    }
    for (int d = 0; !exactly && d < shape.rank; d++)
        shape.size[d] = below(3) ? shape.size[d] : 1;
    return add_data(shape);
}

static void add_arithmetic(item *a) {
    item *b = item_for(a->shape, false), *out = new_item(a->shape);
    int64_t kind = below(6), number = below(7) - 3;
    for (int64_t i = 0; i < out->count; i++) {
        uint64_t x = a->expected[i], y = element(b, &a->shape, i), larger = (int64_t)x > (int64_t)y ? x : y;
        const uint64_t results[] = {x + y, y - x, x * y, larger, x * (uint64_t)number, x == larger ? y : 1};
        out->expected[i] = results[kind];
    }
    tn_tensor x = a->tensor, y = b->tensor;
    out->tensor = kind == 0   ? tn_add(x, y)
                  : kind == 1 ? tn_sub(y, x)
                  : kind == 2 ? tn_mul(x, y)
                  : kind == 3 ? tn_maximum(x, y)
                  : kind == 4 ? tn_mul(x, tn_int(number))
                              : tn_where(tn_greater_equal(x, y), y, tn_int(1));
}

static tn__layout any_slice(const tn_shape *shape) {
    tn__layout layout = tn__layout_dense(shape);
    for (int d = 0; d < shape->rank; d++) {
        if (below(2))
            continue;
        int64_t size = shape->size[d], start = below(size), step = (1 + below(2)) * (below(3) ? 1 : -1);
        layout.offset += start * layout.stride[d];
        layout.stride[d] *= step;
        layout.shape.size[d] = 1 + (step > 0 ? size - 1 - start : start) / llabs(step);
    }
    return layout;
}

static tn__layout any_view(const item *of) {
    tn__layout layout = tn__layout_dense(&of->shape), old = layout;
    int rank = of->shape.rank, a = rank ? (int)below(rank) : 0, b = rank ? (int)below(rank) : 0;
    switch (rank ? below(6) : 2) {
    case 0:
    case 1: /* two axes trade places */
        layout.shape.size[a] = old.shape.size[b], layout.stride[a] = old.stride[b];
        layout.shape.size[b] = old.shape.size[a], layout.stride[b] = old.stride[a];
        return layout;
    case 2: { /* a reshape */
        tn_shape shape = {0};
        int64_t left = of->count;
        for (int tries = 0; tries < 3; tries++) {
            int64_t size = 1 + below(6);
            if (left % size == 0)
                left /= shape.size[shape.rank++] = size;
        }
        shape.size[shape.rank++] = left;
        return tn__layout_dense(&shape);
    }
    case 3: /* a new axis that broadcasts, or slides a window */
        if (rank < 5 && of->count * 2 <= MAX_COUNT) {
            bool slides = of->shape.size[a] > 1 && below(2);
            layout.shape.size[a] -= slides;
            layout.stride[rank] = slides ? layout.stride[a] : 0;
            layout.shape.size[layout.shape.rank++] = 2;
        }
        return layout;
    case 4: /* a diagonal */
        if (a != b && old.shape.size[a] <= old.shape.size[b]) {
            layout.stride[a] += layout.stride[b];
            layout.shape.size[b] = 1;
            return layout;
        }
        return any_slice(&of->shape);
    default:
        return any_slice(&of->shape);
    }
}

static void add_view(item *a) {
    tn__layout layout = any_view(a);
    item *out = new_item(layout.shape);
    for (int64_t i = 0; i < out->count; i++)
        out->expected[i] = a->expected[place(&layout, &layout.shape, i)];
    out->tensor = tn__view(a->tensor, &layout);
}

static void add_update(item *a) {
    tn__layout region = any_slice(&a->shape);
    item *value = item_for(region.shape, false), *out = new_item(a->shape);
    memcpy(out->expected, a->expected, sizeof out->expected);
    for (int64_t i = 0; i < tn__shape_count(&region.shape); i++)
        out->expected[place(&region, &region.shape, i)] = element(value, &region.shape, i);
    out->tensor = tn__update(a->tensor, &region, tn__broadcast(value->tensor, region.shape));
}

static void add_reduction(item *a) {
    unsigned mask = (unsigned)below(1 << a->shape.rank);
    bool sums = below(2);
    tn_shape shape = a->shape;
    for (int d = 0; d < shape.rank; d++)
        shape.size[d] = mask >> d & 1 ? 1 : shape.size[d];
    item *out = new_item(shape);
    tn__layout dense = tn__layout_dense(&shape);
    for (int64_t i = 0; i < out->count; i++)
        out->expected[i] = sums ? 0 : (uint64_t)INT64_MIN;
    for (int64_t i = 0; i < a->count; i++) {
        uint64_t *total = &out->expected[place(&dense, &a->shape, i)], x = a->expected[i];
        *total = sums ? *total + x : (int64_t)x > (int64_t)*total ? x : *total;
    }
    out->tensor = tn__reduce(a->tensor, sums ? TN__SUM : TN__MAX, mask);
}

static void add_product(item *a) {
    int rank = a->shape.rank;
    if (rank < 2 || a->count > MAX_COUNT / 8)
        return;
    int64_t m = a->shape.size[rank - 2], k = a->shape.size[rank - 1], n = below(2) && k <= 8 ? k : 2 * (1 + below(2));
    tn_shape right = a->shape, shape = a->shape;
    right.size[rank - 2] = k;
    right.size[rank - 1] = shape.size[rank - 1] = n;
    item *b = item_for(right, false), *out = new_item(shape);
    for (int64_t i = 0; i < out->count; i++) {
        out->expected[i] = 0;
        for (int64_t j = 0; j < k; j++)
            out->expected[i] += a->expected[i / n * k + j] * element(b, &right, (i / (m * n) * k + j) * n + i % n);
    }
    written.matmuls++;
    out->tensor = tn__matmul(a->tensor, tn__broadcast(b->tensor, right), type);
}

/* A gather or a scatter by one list of indices along an axis, or a running sum along it. */
static void add_along_axis(item *a) {
    if (a->shape.rank == 0 || a->shape.size[0] > 64)
        return;
    int64_t size = a->shape.size[0], inner = a->count / size, picks[64] = {0}, kind = below(4);
    tn_shape list = a->shape;
    for (int d = 1; d < list.rank; d++)
        list.size[d] = 1;
    for (int64_t i = 0; i < size; i++)
        picks[i] = draw(&data_state, size);
    item *values = item_for(a->shape, true), *out = new_item(a->shape);
    memcpy(out->expected, a->expected, sizeof out->expected);
    for (int64_t i = 0; i < out->count; i++) {
        int64_t picked = picks[i / inner] * inner + i % inner;
        if (kind == 0)
            out->expected[i] = a->expected[picked];
        else if (kind == 1)
            out->expected[i] += i < inner ? 0 : out->expected[i - inner];
        else
            out->expected[picked] = values->expected[i] + (kind == 2 ? out->expected[picked] : 0);
    }
    tn_tensor index = tn__checked_index(tn_from(dev, TN_I64, list, picks), size, false);
    out->tensor = kind == 0   ? tn__gather(a->tensor, index, 0)
                  : kind == 1 ? tn__scan(a->tensor, TN__SUM, 0)
                              : tn__scatter(a->tensor, index, values->tensor, 0, kind == 2);
}

/* A concatenation, or a roll, along one axis. */
static void add_join(item *a) {
    if (a->shape.rank == 0 || a->count > MAX_COUNT / 2)
        return;
    int axis = (int)below(a->shape.rank);
    int64_t size = a->shape.size[axis], inner = tn__layout_dense(&a->shape).stride[axis], shift = below(size);
    bool rolls = below(2);
    tn_shape shape = a->shape;
    shape.size[axis] *= rolls ? 1 : 2;
    item *b = item_for(a->shape, true), *out = new_item(shape);
    for (int64_t i = 0; i < out->count; i++) {
        int64_t along = i / inner % shape.size[axis], outer = i / inner / shape.size[axis];
        int64_t from = (along + (rolls ? size - shift : 0)) % size;
        out->expected[i] = (along < size ? a : b)->expected[(outer * size + from) * inner + i % inner];
    }
    out->tensor = rolls ? tn_roll(a->tensor, shift, axis) : tn_concat(TN_TENSORS(a->tensor, b->tensor), axis);
}

static void add_source(item *a) {
    item *out = new_item(a->shape);
    bool counts = below(2);
    for (int64_t i = 0; i < out->count; i++)
        out->expected[i] = counts ? (uint64_t)i : 3;
    out->tensor =
        tn_cast(counts ? tn__iota(dev, a->shape) : tn__constant(dev, TN_I64, a->shape, (tn__scalar){3}), type);
}

static void add_operation(void) {
    static void (*const adders[])(item *) = {
        add_arithmetic, add_arithmetic, add_arithmetic, add_arithmetic, add_arithmetic, add_view,   add_view, add_view,
        add_reduction,  add_reduction,  add_update,     add_product,    add_along_axis, add_source, add_join};
    tn__enter("add_operation");
    written.operations++;
    int first = item_count;
    items[first].tensor = items[first + 1].tensor = TN_NONE;
    adders[below(sizeof adders / sizeof *adders)](any_item());
    item_count += !tn__is_none(items[item_count].tensor);
    tn_tensor made[2] = {items[first].tensor, items[first + 1].tensor};
    assert_ok(tn__leave_many(TN_OK, 2, made));
    items[first].tensor = made[0];
    items[first + 1].tensor = made[1];
}

static void check(const item *checked) {
    uint64_t got[MAX_COUNT];
    written.reads++;
    assert_ok(tn_read(checked->tensor, got, (size_t)checked->count * sizeof *got));
    for (int64_t i = 0; i < checked->count; i++)
        if (got[i] != checked->expected[i])
            fail_msg("seed %d, length %d: element %d of item %d is wrong", (int)seed, (int)length, (int)i,
                     (int)(checked - items));
}

static void evaluate_some(void) {
    tn_tensor some[6];
    size_t n = 1 + (size_t)below(6);
    for (size_t i = 0; i < n; i++)
        some[i] = any_item()->tensor;
    written.reads += n;
    assert_ok(tn_eval(n, some));
}

/* A scope that computes, and assigns some results to the items that outlive it. */
static void run_step(void) {
    int outer = item_count;
    tn_scope scope = below(4) ? tn_scope_begin() : tn_scope_begin_no_grad();
    for (int64_t left = 2 + below(16); left > 0 && item_count < MAX_ITEMS - 2; left--) {
        add_operation();
        item *value = any_item(), *target = &items[below(outer)];
        if (below(2) && tn__shape_equal(&value->shape, &target->shape)) {
            written.operations++;
            assert_ok(below(3) ? tn_assign(target->tensor, value->tensor) : tn_rebind(target->tensor, value->tensor));
            memmove(target->expected, value->expected, sizeof target->expected);
        }
        if (below(16) == 0)
            check(any_item());
    }
    if (below(2)) {
        evaluate_some();
        for (int i = outer; i < item_count; i++)
            if (below(2))
                check(&items[i]);
    }
    if (below(2) && item_count > outer && outer < MAX_ITEMS / 2) {
        items[outer] = items[item_count - 1];
        items[outer].tensor = tn_scope_return(scope, items[outer].tensor);
        outer++;
    } else {
        assert_ok(tn_scope_end(scope));
    }
    item_count = outer;
}

static void begin_program(tn_dtype of) {
    type = of;
    data_state = state = seed * 0x9e3779b97f4a7c15U;
    written.operations = written.matmuls = written.reads = 0;
    item_count = 0;
    tn_shape shape = any_shape();
    for (int i = 0; i < 3; i++)
        add_data(below(4) ? shape : any_shape());
}

static uint64_t programs(uint64_t on_the_host) {
    const char *wanted = getenv("TENON_TEST_SEEDS");
    if (wanted)
        return strtoull(wanted, NULL, 10);
    return on_host() ? on_the_host : thorough() ? 12U : 1U;
}

static void count_matmul(const char *kernel, double seconds, void *count) {
    (void)seconds;
    *(uint64_t *)count += strncmp(kernel, "matmul", 6) == 0;
}

/* Checks each value, and that no order of reads has work done over and over. */
static void run_program(int steps) {
    uint64_t kernels = stats().kernels, matmuls = 0;
    assert_ok(tn_profile(dev, count_matmul, &matmuls));
    tn_scope scope = tn_scope_begin();
    begin_program(TN_I64);
    for (int step = 0; step < steps; step++) {
        if (item_count < MAX_ITEMS / 2)
            add_operation();
        run_step();
    }
    for (int left = 2 * item_count; left > 0; left--)
        check(&items[left <= item_count ? left - 1 : below(item_count)]);
    assert_ok(tn_scope_end(scope));
    assert_ok(tn_sync(dev));
    assert_ok(tn_profile(dev, NULL, NULL));
    kernels = stats().kernels - kernels;
    if (kernels > 2 * written.operations + written.reads || matmuls > 2 * written.matmuls)
        fail_msg("seed %d, length %d: %d kernels for %d operations and %d reads, %d matmuls for %d", (int)seed,
                 (int)length, (int)kernels, (int)written.operations, (int)written.reads, (int)matmuls,
                 (int)written.matmuls);
}

static void values_match_plain_loops(void **unused) {
    (void)unused;
    for (seed = 1; seed <= programs(3000); seed++)
        run_program(3);
}

static void sizes_may_change_from_run_to_run(void **unused) {
    (void)unused;
    static const int64_t lengths[] = {18, 20, 19, 17, 24, 21, 36, 33, MAX_LENGTH, 35, 7, 5, 20, 6};
    for (seed = 1; seed <= (programs(1500) + 2) / 3; seed++)
        for (size_t i = 0; i < (on_host() || thorough() ? TN__COUNT(lengths) : 2); i++) {
            length = lengths[i];
            run_program(on_host() ? 2 : 1);
        }
    length = 6;
}

static void long_programs_stay_linear(void **unused) {
    (void)unused;
    for (seed = 1; seed <= programs(3000) / 100; seed++)
        run_program(300);
}

/* The gradient of a sum over every item, by the first three. */
static void differentiate_program(bool fused, tn_tensor *gradients) {
    begin_program(TN_F64);
    while (item_count < 14) {
        add_operation();
        if (!fused)
            assert_ok(tn_eval(1, &items[item_count - 1].tensor));
    }
    tn_tensor total = tn_int(0), wrt[] = {items[0].tensor, items[1].tensor, items[2].tensor};
    for (int i = 0; i < item_count; i++)
        total = tn_add(total, tn_sum(tn_tanh(items[i].tensor), TN_ALL));
    assert_ok(tn_grad(total, 3, wrt, gradients));
    for (size_t i = 0; i < 3; i++)
        assert_ok(fused ? tn_eval(3, gradients) : tn_eval(1, &gradients[i]));
}

static void gradients_match_fused_and_unfused(void **unused) {
    (void)unused;
    for (seed = 1; thorough() && seed <= programs(600) / 3; seed++) {
        tn_scope scope = tn_scope_begin();
        tn_tensor fused[3], unfused[3];
        differentiate_program(true, fused);
        differentiate_program(false, unfused);
        for (int i = 0; i < 3; i++)
            assert_same(fused[i], unfused[i], 1e-11);
        assert_ok(tn_scope_end(scope));
    }
}

TEST_MAIN(TEST(values_match_plain_loops), TEST(sizes_may_change_from_run_to_run), TEST(long_programs_stay_linear),
          TEST(gradients_match_fused_and_unfused))
