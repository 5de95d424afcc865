/* Small tensors that share one buffer. Poor devices with groups of 96 run every kernel family on them too. */
#include "agreement.h"
#include "backend/opencl/memory.h"
#include "runtime/storage.h"
#include <tenon/opencl.h>

enum { LARGEST = TN__CL_SMALL_POINTS, FILLING = TN__CL_COMMON_CELLS * TN__CL_CELL_BYTES / (8 * LARGEST) };

static bool is_in_arena(tn_tensor t) {
    tn__buffer *buffer;
    assert_ok(tn__buffer_of(t, false, &buffer, NULL));
    const tn__cl *cl = (tn__cl *)buffer->backend;
    bool inside = tn__cl_locate(cl, buffer->memory).buffer == cl->arena.buffer;
    tn__buffer_release(buffer);
    return inside;
}

static tn_tensor filled(tn_device *device, int value) {
    tn_tensor t = tn_add(tn_arange(device, TN_I64, 0, LARGEST, 1), tn_int(value));
    assert_ok(tn_eval(1, &t));
    return t;
}

static void assert_filled(tn_tensor t, int value) {
    assert_values(tn_slice(t, TN_INDEX(tn_at(0))), value);
    assert_values(tn_slice(t, TN_INDEX(tn_at(-1))), value + LARGEST - 1);
}

static void a_full_arena_gives_way_to_buffers_and_is_used_again(void **state) {
    (void)state;
    tn_device *device = open_limited(96);
    tn_tensor all[FILLING + 2];
    for (int i = 0; i < FILLING + 2; i++)
        all[i] = filled(device, i);
    assert_true(is_in_arena(all[1]) && !is_in_arena(all[FILLING + 1]));
    assert_true(is_in_arena(tn_from(device, TN_I32, TN_SHAPE(1000), (int32_t[1000]){0})));
    assert_filled(tn_sub(all[FILLING + 1], tn_sub(all[2], all[1])), FILLING);

    for (int i = 0; i < FILLING; i += 2)
        tn_free(all[i]);
    assert_ok(tn_trim(device));
    for (int i = 0; i < FILLING; i += 2)
        all[i] = filled(device, i);
    assert_true(is_in_arena(all[0]));
    for (int i = 0; i < FILLING + 2; i++)
        assert_filled(all[i], i);
    tn_close(device);
}

static void others_get_a_buffer_that_starts_with_the_tensor(void **state) {
    (void)state;
    tn_device *device = open_limited(96);
    tn_tensor before = filled(device, 1), t = tn_from(device, TN_I32, TN_SHAPE(2), (int32_t[]){7, 9});
    assert_true(is_in_arena(t));
    cl_mem memory;
    cl_command_queue queue;
    int32_t read[2];
    assert_ok(tn_opencl_export(t, &memory));
    assert_ok(tn_opencl_objects(device, NULL, NULL, &queue));
    assert_int_equal(clEnqueueReadBuffer(queue, memory, CL_TRUE, 0, sizeof read, read, 0, NULL, NULL), CL_SUCCESS);
    assert_true(read[0] == 7 && read[1] == 9);
    tn_opencl_release(memory);
    assert_values(t, 7, 9);
    assert_filled(before, 1);
    tn_close(device);
}

TEST_MAIN(TEST(a_full_arena_gives_way_to_buffers_and_is_used_again),
          TEST(others_get_a_buffer_that_starts_with_the_tensor))
