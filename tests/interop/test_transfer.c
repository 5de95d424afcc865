/* Boxes, events, pinned and mapped memory, and DLPack. */
#include "base/memory.h"
#include "support/support.h"
#include <dlpack/dlpack.h>
#include <string.h>

static tn_transfer_options defaults(void) {
    tn_transfer_options options;
    tn_transfer_defaults(&options, sizeof options);
    return options;
}

/* Whether row-major position `i` of `shape` lies in the box. */
static bool in_box(int64_t i, tn_shape shape, tn_shape start, tn_shape extent) {
    bool inside = true;
    for (int d = shape.rank - 1; d >= 0; i /= shape.size[d--])
        inside &= i % shape.size[d] >= start.size[d] && i % shape.size[d] < start.size[d] + extent.size[d];
    return inside;
}

static void check_box(tn_shape shape, tn_shape start, tn_shape extent) {
    tn_tensor t = counting(TN_I16, shape);
    size_t count = (size_t)tn_count(t), inside = 0;
    int16_t *expected = scratch_memory(2 * count), *box = scratch_memory(2 * count);
    double *after = scratch_memory(count * sizeof *after);
    for (size_t i = 0; i < count; i++) {
        bool chosen = in_box((int64_t)i, shape, start, extent);
        after[i] = chosen ? -1 - (double)i : (double)i;
        if (chosen)
            expected[inside++] = (int16_t)i;
    }
    assert_ok(tn_read_box(t, start, extent, box, 2 * inside));
    assert_memory_equal(box, expected, 2 * inside);
    for (size_t i = 0; i < inside; i++)
        box[i] = (int16_t)(-1 - box[i]);
    assert_ok(tn_write_box(t, start, extent, box, 2 * inside));
    assert_array(t, 0, count, after);
}

static void reads_and_writes_boxes(void **state) {
    (void)state;
    check_box(TN_SHAPE(9), TN_SHAPE(2), TN_SHAPE(5));
    check_box(TN_SHAPE(4, 5), TN_SHAPE(1, 2), TN_SHAPE(3, 2));
    check_box(TN_SHAPE(4, 5), TN_SHAPE(1, 0), TN_SHAPE(2, 5));
    check_box(TN_SHAPE(4, 5), TN_SHAPE(0, 4), TN_SHAPE(4, 1));
    check_box(TN_SHAPE(4, 5), TN_SHAPE(3, 4), TN_SHAPE(1, 1));
    check_box(TN_SHAPE(4, 5), TN_SHAPE(4, 0), TN_SHAPE(0, 5));
    check_box(TN_SHAPE(4, 5), TN_SHAPE(0, 0), TN_SHAPE(4, 5));
    check_box(TN_SHAPE(4, 5, 6), TN_SHAPE(1, 2, 3), TN_SHAPE(3, 3, 3));
    check_box(TN_SHAPE(4, 5, 6), TN_SHAPE(1, 2, 5), TN_SHAPE(3, 2, 1));
    check_box(TN_SHAPE(4, 5, 6), TN_SHAPE(1, 4, 1), TN_SHAPE(2, 1, 4));
    check_box(TN_SHAPE(4, 5, 6), TN_SHAPE(1, 0, 1), TN_SHAPE(3, 5, 2));
    check_box(TN_SHAPE(3, 4, 3, 5, 4), TN_SHAPE(1, 1, 1, 2, 1), TN_SHAPE(2, 2, 2, 3, 2));
}

/* The host's array is `margin` larger than the box on every side, and nothing in the margin may change. */
static void check_host_box(tn_shape shape, tn_shape start, tn_shape extent, tn_shape margin) {
    tn_transfer_options options = defaults();
    options.start = start, options.extent = options.host_shape = extent, options.host_start = margin;
    size_t count = 1, inside = 1;
    for (int d = 0; d < shape.rank; d++) {
        count *= (size_t)(options.host_shape.size[d] += 2 * margin.size[d]);
        inside *= (size_t)extent.size[d];
    }
    tn_tensor t = counting(TN_I16, shape);
    int16_t *array = memset(scratch_memory(2 * count), 0xff, 2 * count), *alone = scratch_memory(2 * inside);
    assert_ok(tn_read_box(t, start, extent, alone, 2 * inside));
    assert_ok(tn_read_with(t, array, 2 * count, &options));
    for (size_t i = 0, next = 0; i < count; i++) {
        assert_int_equal(array[i], in_box((int64_t)i, options.host_shape, margin, extent) ? alone[next++] : -1);
        array[i] = (int16_t)(array[i] + 1000);
    }
    assert_ok(tn_write_with(t, array, 2 * count, &options));
    const double *values = values_of(t);
    for (int64_t i = 0; i < tn_count(t); i++)
        assert_int_equal((int64_t)values[i], in_box(i, shape, start, extent) ? i + 1000 : i);
}

static void a_box_may_be_part_of_a_larger_host_array(void **state) {
    (void)state;
    check_host_box(TN_SHAPE(9), TN_SHAPE(2), TN_SHAPE(5), TN_SHAPE(3));
    check_host_box(TN_SHAPE(4, 5), TN_SHAPE(0, 0), TN_SHAPE(4, 5), TN_SHAPE(1, 1)); /* a grid without its halo */
    check_host_box(TN_SHAPE(4, 5), TN_SHAPE(1, 0), TN_SHAPE(2, 5), TN_SHAPE(2, 0));
    check_host_box(TN_SHAPE(4, 1), TN_SHAPE(0, 0), TN_SHAPE(4, 1), TN_SHAPE(0, 2));
    check_host_box(TN_SHAPE(4, 5), TN_SHAPE(1, 2), TN_SHAPE(3, 1), TN_SHAPE(1, 0));
    check_host_box(TN_SHAPE(4, 5), TN_SHAPE(4, 0), TN_SHAPE(0, 5), TN_SHAPE(1, 1));
    check_host_box(TN_SHAPE(4, 5, 6), TN_SHAPE(1, 2, 3), TN_SHAPE(3, 3, 2), TN_SHAPE(1, 0, 2));
    check_host_box(TN_SHAPE(3, 4, 3, 5), TN_SHAPE(1, 1, 0, 0), TN_SHAPE(2, 2, 3, 5), TN_SHAPE(0, 1, 1, 1));

    tn_transfer_options options = defaults();
    options.host_shape = TN_SHAPE(2, 3), options.host_start = TN_SHAPE(0, 1);
    tn_tensor flags = tn_zeros(dev, TN_BOOL, TN_SHAPE(2, 2));
    const char bytes[] = {1, 0, 7, 0, 9, 0};
    assert_ok(tn_write_with(flags, bytes, sizeof bytes, &options));
    assert_values(flags, 0, 1, 1, 0);
    assert_status(tn_write_with(flags, bytes, 4, &options), TN_ERR_ARGUMENT, "bool[2,3] is 6 bytes, not 4");
    options.host_start = TN_SHAPE(0, 2);
    assert_status(tn_write_with(flags, bytes, 6, &options), TN_ERR_INDEX, "inside the host's bool[2,3]");
    options.host_shape = TN_SHAPE(6), options.host_start = TN_SHAPE(0);
    assert_status(tn_write_with(flags, bytes, 6, &options), TN_ERR_SHAPE, "the host's bool[6] needs 1 sizes");
}

static void reads_boxes_of_views(void **state) {
    (void)state;
    float out[4];
    tn_tensor flat = tn_slice_axis(counting(TN_F32, TN_SHAPE(20)), 7, 19, 0);
    assert_ok(tn_read_box(tn_reshape(flat, TN_SHAPE(3, 4)), TN_SHAPE(1, 0), TN_SHAPE(2, 2), out, sizeof out));
    assert_memory_equal(out, ((float[]){11, 12, 15, 16}), sizeof out);
    assert_ok(
        tn_read_box(tn_transpose(counting(TN_F32, TN_SHAPE(3, 4))), TN_SHAPE(2, 1), TN_SHAPE(2, 2), out, sizeof out));
    assert_memory_equal(out, ((float[]){6, 10, 7, 11}), sizeof out);
}

static void earlier_readers_keep_the_old_value(void **state) {
    (void)state;
    tn_tensor x = vector_of(TN_F32, 5, 6, 7), doubled = tn_add(x, x);
    assert_ok(tn_write_box(x, TN_SHAPE(1), TN_SHAPE(1), &(float){0}, sizeof(float)));
    tn_tensor between = tn_detach(x);
    assert_ok(tn_write(x, (float[]){1, 2, 3}, 3 * sizeof(float)));
    assert_values(doubled, 10, 12, 14);
    assert_values(between, 5, 0, 7);
    assert_values(x, 1, 2, 3);
}

static void a_box_write_costs_only_the_box(void **state) {
    (void)state;
    tn_tensor x = counting(TN_F32, TN_SHAPE(100));
    tn_stats before = stats();
    assert_ok(tn_write_box(x, TN_SHAPE(1), TN_SHAPE(1), &(float){0}, sizeof(float)));
    assert_int_equal(stats().kernels, before.kernels);
    assert_int_equal(stats().bytes_peak, before.bytes_peak);
}

static bool fill_with_sevens(void *data, size_t bytes, void *user) {
    *(void **)user = memset(data, 7, bytes);
    return true;
}

static void bools_become_zero_or_one(void **state) {
    (void)state;
    uint8_t out[3];
    void *place;
    tn_tensor flags = vector_of(TN_BOOL, 0, 1, 0);
    assert_ok(tn_write(flags, (uint8_t[]){200, 0, 2}, 3));
    assert_ok(tn_read(flags, out, 3));
    assert_memory_equal(out, ((uint8_t[]){1, 0, 1}), 3);
    assert_ok(tn_read(tn_from_mapped(dev, TN_BOOL, TN_SHAPE(3), fill_with_sevens, &place), out, 3));
    assert_memory_equal(out, ((uint8_t[]){1, 1, 1}), 3);
}

static void refuses_bad_boxes(void **state) {
    (void)state;
    float data[6] = {0};
    tn_tensor t = counting(TN_F32, TN_SHAPE(2, 3));
    assert_status(tn_write_box(t, TN_SHAPE(1, 2), TN_SHAPE(1, 2), data, 8), TN_ERR_INDEX,
                  "does not lie inside f32[2,3]");
    assert_status(tn_read_box(t, TN_SHAPE(-1, 0), TN_SHAPE(1, 1), data, 4), TN_ERR_INDEX, "tn_read_box");
    assert_status(tn_read_box(t, TN_SHAPE(1, 0), TN_SHAPE(INT64_MAX, 1), data, 4), TN_ERR_INDEX, "inside");
    assert_status(tn_read_box(t, TN_SHAPE(0), TN_SHAPE(1), data, 4), TN_ERR_SHAPE, "needs 2 sizes");
    assert_status(tn_write(t, data, 20), TN_ERR_ARGUMENT, "24 bytes, not 20");
    assert_status(tn_write(t, NULL, 24), TN_ERR_ARGUMENT, "NULL");
    assert_values(t, 0, 1, 2, 3, 4, 5);
    tn_free(t);
    assert_status(tn_write(t, data, 24), TN_ERR_HANDLE, "");
}

static void orders_transfers_across_devices(void **state) {
    (void)state;
    enum { COUNT = 1 << 18, BYTES = COUNT * sizeof(int32_t) };
    tn_device *other;
    void *pinned;
    tn_event *read, *written;
    assert_ok(tn_open("host", &other));
    assert_ok(tn_pinned_allocate(dev, BYTES, &pinned));
    memset(pinned, 0, BYTES);
    tn_tensor source = counting(TN_I32, TN_SHAPE(COUNT)), target = tn_zeros(other, TN_I32, TN_SHAPE(COUNT));
    tn_transfer_options options = defaults();
    options.done = &read;
    assert_ok(tn_read_with(source, pinned, BYTES, &options));
    options.wait_count = 1;
    options.wait_for = &read;
    options.done = &written;
    assert_ok(tn_write_with(target, pinned, BYTES, &options));
    assert_true(tn_event_is_done(read));
    assert_ok(tn_event_wait(written));
    assert_array(target, 0, COUNT, values_of(source));
    tn_event_free(written);

    tn_tensor back = tn_zeros(dev, TN_I32, TN_SHAPE(COUNT));
    assert_ok(tn_write_with(back, pinned, BYTES, &options));
    assert_array(back, 0, COUNT, values_of(source));
    tn_event_free(written);
    tn_event_free(read);
    tn_pinned_free(pinned);
    tn_pinned_free(pinned);
    tn_close(other);
}

static void closing_frees_pinned_memory_and_spares_events(void **state) {
    (void)state;
    tn_device *other;
    void *pinned;
    float out = 0;
    tn_event *read;
    assert_ok(tn_open(NULL, &other));
    assert_ok(tn_pinned_allocate(other, 100, &pinned));
    tn_transfer_options options = defaults();
    options.done = &read;
    assert_ok(tn_read_with(tn_from(other, TN_F32, TN_SCALAR, &(float){3}), &out, sizeof out, &options));
    tn_close(other);
    assert_ok(tn_event_wait(read));
    assert_true(out == 3);
    tn_event_free(read);
    tn_pinned_free(pinned);
    assert_status(tn_pinned_allocate(dev, SIZE_MAX, &pinned), TN_ERR_MEMORY, "largest buffer");
    assert_null(pinned);
}

static bool look_at_sevens(const void *data, size_t bytes, void *user) {
    *(const void **)user = data;
    return bytes == 5000 && memchr(data, 0, bytes) == NULL && *(const char *)data == 7;
}

static void unified_memory_is_not_copied(void **state) {
    (void)state;
    void *filled, *seen;
    tn_device_info info;
    tn_tensor t = tn_from_mapped(dev, TN_U8, TN_SHAPE(5000), fill_with_sevens, &filled);
    assert_ok(tn_read_mapped(t, look_at_sevens, &seen));
    assert_ok(tn_device_describe(dev, &info, sizeof info));
    if (info.unified_memory && strcmp(info.vendor, "Mesa") != 0) /* which maps a copy of its own each time */
        assert_ptr_equal(seen, filled);
    assert_status(tn_read_mapped(vector_of(TN_U8, 1), look_at_sevens, &seen), TN_ERR_ARGUMENT, "reported a failure");
}

static void count_deletion(DLManagedTensor *managed) { ++*(int *)managed->manager_ctx; }

static DLManagedTensor floats(void *data, int rank, int64_t *shape, int64_t *strides, int *deletions) {
    return (DLManagedTensor){
        {data, {kDLCPU, 0}, rank, {kDLFloat, 32, 1}, shape, strides, 0}, deletions, count_deletion};
}

static void imports_dlpack_in_any_strides(void **state) {
    (void)state;
    float data[] = {0, 1, 2, 3, 4, 5, 6};
    int deletions = 0;
    DLManagedTensor managed = floats(data + 2, 2, (int64_t[]){3, 2}, (int64_t[]){-1, 3}, &deletions);
    managed.dl_tensor.byte_offset = sizeof(float);
    tn_tensor t = tn_from_dlpack(dev, &managed);
    assert_values(t, 3, 6, 2, 5, 1, 4);
    assert_int_equal(deletions, !on_host());
    tn_free(t);
    assert_int_equal(deletions, 1);

    managed = floats(NULL, 2, (int64_t[]){0, 2}, NULL, &deletions);
    assert_shape(tn_from_dlpack(dev, &managed), TN_F32, TN_SHAPE(0, 2));
    assert_int_equal(deletions, 2);
}

static void never_writes_imported_memory(void **state) {
    (void)state;
    float data[] = {1, 2, 3};
    int deletions = 0;
    DLManagedTensor managed = floats(data, 1, (int64_t[]){3}, NULL, &deletions);
    tn_scope scope = tn_scope_begin();
    tn_tensor t = tn_from_dlpack(dev, &managed);
    assert_ok(tn_assign(t, tn_add(t, t)));
    assert_values(t, 2, 4, 6);
    tn_tensor u = tn_from_dlpack(dev, &managed);
    assert_ok(tn_write_box(u, TN_SHAPE(0), TN_SHAPE(1), &(float){9}, sizeof(float)));
    assert_values(u, 9, 2, 3);
    assert_memory_equal(data, ((float[]){1, 2, 3}), sizeof data);
    assert_ok(tn_scope_end(scope));
    assert_int_equal(deletions, 2);
}

static void a_failed_import_stays_the_callers(void **state) {
    (void)state;
    float data[] = {1, 2, 3};
    int deletions = 0;
    DLManagedTensor managed = floats(data, 1, (int64_t[]){3}, (int64_t[]){INT64_MAX}, &deletions);
    assert_fails(tn_from_dlpack(dev, &managed), TN_ERR_SHAPE, "strides");
    managed.dl_tensor.strides[0] = 1;
    managed.dl_tensor.dtype.code = kDLComplex;
    assert_fails(tn_from_dlpack(dev, &managed), TN_ERR_TYPE, "code 5");
    managed.dl_tensor.dtype.code = kDLFloat;
    managed.dl_tensor.device.device_type = kDLCUDA;
    assert_fails(tn_from_dlpack(dev, &managed), TN_ERR_DEVICE, "device type 2");
    managed.dl_tensor.device.device_type = kDLCPU;
    bool imported = false;
    for (int64_t n = 0; !imported; n++) {
        tn_scope scope = tn_scope_begin();
        tn__fail_allocation_after(n);
        tn_tensor t = tn_from_dlpack(dev, &managed);
        tn__fail_allocation_after(-1);
        imported = tn_check(t) == TN_OK;
        tn_scope_end(scope);
        assert_int_equal(deletions, imported);
    }
}

static void an_export_outlives_its_tensor_and_device(void **state) {
    (void)state;
    tn_device *other;
    DLManagedTensor *first, *second;
    assert_ok(tn_open("host", &other));
    tn_tensor t = tn_from(other, TN_F32, TN_SHAPE(3), (float[]){1, 2, 3});
    assert_ok(tn_to_dlpack(t, &first));
    assert_ok(tn_to_dlpack(tn_slice_axis(t, 1, 3, 0), &second));
    assert_ptr_equal(second->dl_tensor.data, (float *)first->dl_tensor.data + 1);
    assert_ok(tn_assign(t, tn_add(t, t)));
    assert_values(t, 2, 4, 6);
    tn_close(other);
    first->deleter(first);
    assert_values(tn_from_dlpack(dev, second), 2, 3);
}

static void dlpack_round_trips_without_a_copy(void **state) {
    (void)state;
    for (tn_dtype type = TN_BOOL; type <= TN_F64; type++) {
        DLManagedTensor *managed;
        tn_tensor t = tensor_of(type, TN_SHAPE(2, 2), 1, 0, 0, 1);
        uint64_t in_use = stats().bytes_in_use;
        assert_ok(tn_to_dlpack(t, &managed));
        assert_int_equal(managed->dl_tensor.device.device_type, on_host() ? kDLCPU : kDLOpenCL);
        tn_tensor back = tn_from_dlpack(dev, managed);
        assert_shape(back, type, TN_SHAPE(2, 2));
        assert_values(back, 1, 0, 0, 1);
        assert_int_equal(stats().bytes_in_use, in_use);
    }
}

static void host_has_no_kernels_or_tuning(void **state) {
    (void)state;
    tn_device *host;
    tn_kernel *kernel;
    assert_ok(tn_open("host", &host));
    assert_status(tn_kernel_build(host, "kernel void k() {}", "k", &kernel), TN_ERR_UNSUPPORTED,
                  "needs an OpenCL device");
    assert_null(kernel);
    assert_int_equal(tn_tuning_count(host) + tn_vendor_path_count(host), 0);
    tn_close(host);
}

TEST_MAIN(TEST(reads_and_writes_boxes), TEST(a_box_may_be_part_of_a_larger_host_array), TEST(reads_boxes_of_views),
          TEST(earlier_readers_keep_the_old_value), TEST(a_box_write_costs_only_the_box),
          TEST(bools_become_zero_or_one), TEST(refuses_bad_boxes), TEST(orders_transfers_across_devices),
          TEST(closing_frees_pinned_memory_and_spares_events), TEST(unified_memory_is_not_copied),
          TEST(imports_dlpack_in_any_strides), TEST(never_writes_imported_memory),
          TEST(a_failed_import_stays_the_callers), TEST(an_export_outlives_its_tensor_and_device),
          TEST(dlpack_round_trips_without_a_copy), TEST(host_has_no_kernels_or_tuning))
