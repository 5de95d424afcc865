/* The user's own kernels, and sharing contexts, buffers and events with other OpenCL code. */
#include "support/support.h"
#include <stdio.h>
#include <string.h>
#include <tenon/opencl.h>

static const char scale_source[] = "kernel void scale(global const float *x, global float *y, float by) {\n"
                                   "    y[get_global_id(0)] = by * x[get_global_id(0)];\n"
                                   "}\n";

static tn_kernel *build(tn_device *device, const char *source) {
    tn_kernel *kernel;
    assert_ok(tn_kernel_build(device, source, NULL, &kernel));
    return kernel;
}

static tn_kernel_run_options defaults(void) {
    tn_kernel_run_options options;
    tn_kernel_run_defaults(&options, sizeof options);
    return options;
}

static void runs_in_order_with_lazy_work(void **state) {
    (void)state;
    tn_kernel *scale = build(dev, scale_source);
    tn_tensor x = vector_of(TN_F32, 1, 2, 3), y = vector_of(TN_F32, 7, 8, 9), earlier = tn_add(y, y);
    assert_ok(tn_assign(x, tn_add(x, x)));
    assert_ok(tn_kernel_run(scale, TN_SHAPE(3), TN_ARGS(tn_arg_in(x), tn_arg_out(y), tn_arg_float(TN_F32, 10))));
    assert_values(tn_add(y, y), 40, 80, 120);
    assert_values(earlier, 14, 16, 18);

    tn_stats before = stats();
    for (int i = 0; i < 10; i++)
        assert_ok(tn_kernel_run(scale, TN_SHAPE(3), TN_ARGS(tn_arg_in(y), tn_arg_out(y), tn_arg_float(TN_F32, 2))));
    assert_int_equal(stats().kernels, before.kernels + 10);
    assert_in_range(stats().allocations, before.allocations, before.allocations + 2); /* they take turns */
    assert_ok(tn_kernel_run(scale, TN_SHAPE(0), TN_ARGS(tn_arg_in(x), tn_arg_out(y), tn_arg_float(TN_F32, 2))));
    assert_values(y, 20480, 40960, 61440);
    tn_kernel_free(scale);
}

static void copies_only_what_it_must(void **state) {
    (void)state;
    tn_kernel *add = build(dev, "kernel void add(global const float *x, global float *y) {"
                                "    y[get_global_id(0)] += x[get_global_id(0)]; }");
    tn_kernel_run_options strict = defaults();
    strict.flags = TN_NO_COPY;
    tn_tensor x = counting(TN_F32, TN_SHAPE(2, 2)), y = vector_of(TN_F32, 10, 20, 30, 40);
    assert_ok(tn_kernel_run_with(add, TN_SHAPE(4), TN_ARGS(tn_arg_in(x), tn_arg_inout(y)), &strict));
    assert_status(tn_kernel_run_with(add, TN_SHAPE(4), TN_ARGS(tn_arg_in(tn_transpose(x)), tn_arg_inout(y)), &strict),
                  TN_ERR_ARGUMENT, "cop");
    tn_tensor old = tn_detach(y);
    assert_status(tn_kernel_run_with(add, TN_SHAPE(4), TN_ARGS(tn_arg_in(x), tn_arg_inout(y)), &strict),
                  TN_ERR_ARGUMENT, "cop");
    assert_ok(tn_kernel_run(add, TN_SHAPE(4), TN_ARGS(tn_arg_in(tn_transpose(x)), tn_arg_inout(y))));
    assert_values(old, 10, 21, 32, 43);
    assert_values(y, 10, 23, 33, 46);
    tn_kernel_free(add);
}

static void note_kernel(const char *kernel, double seconds, void *user) {
    *(bool *)user = strstr(kernel, "mirror") && seconds > 0 && seconds < 100;
}

static void takes_groups_local_memory_options_and_scalars(void **state) {
    (void)state;
    static const char source[] =
        "kernel void other(int unused) {}\n"
        "kernel void mirror(global long *out, local long *row, constant uchar *add, char a, ulong b, int2 c) {\n"
        "    size_t i = get_local_id(0);\n"
        "    size_t place = (get_global_id(2) * get_global_size(1) + get_global_id(1)) * 4 + get_global_id(0);\n"
        "    row[i] = place * FACTOR + *add + a + (long)(b >> 63) + c.y;\n"
        "    barrier(CLK_LOCAL_MEM_FENCE);\n"
        "    out[place] = row[1 - i];\n"
        "}\n";
    tn_kernel_build_options building;
    tn_kernel_build_defaults(&building, sizeof building);
    building.compiler_options = "-DFACTOR=10";
    tn_kernel *mirror;
    assert_status(tn_kernel_build_with(dev, source, NULL, &mirror, &building), TN_ERR_ARGUMENT, "mirror");
    assert_status(tn_kernel_build_with(dev, source, "miror", &mirror, &building), TN_ERR_ARGUMENT, "no kernel miror");
    assert_ok(tn_kernel_build_with(dev, source, "mirror", &mirror, &building));

    tn_tensor out = tn_zeros(dev, TN_I64, TN_SHAPE(8));
    tn_arg args[] = {tn_arg_out(out),
                     tn_arg_local(16),
                     tn_arg_in(vector_of(TN_U8, 200)),
                     tn_arg_int(TN_I8, -128),
                     tn_arg_uint(TN_U64, UINT64_MAX),
                     tn_arg_bytes((int32_t[]){0, -73}, 8)};
    tn_kernel_run_options options = defaults();
    options.group = TN_SHAPE(2, 1, 1);
    bool timed = false;
    assert_ok(tn_profile(dev, note_kernel, &timed));
    assert_ok(tn_kernel_run_with(mirror, TN_SHAPE(4, 1, 2), 6, args, &options));
    assert_ok(tn_profile(dev, NULL, NULL));
    assert_true(timed);

    assert_status(tn_kernel_run_with(mirror, TN_SHAPE(3, 1, 2), 6, args, &options), TN_ERR_SHAPE, "does not divide");
    args[5] = tn_arg_bytes((int32_t[]){0}, 4);
    assert_status(tn_kernel_run_with(mirror, TN_SHAPE(4, 1, 2), 6, args, &options), TN_ERR_TYPE, "int2 c");
    args[1] = tn_arg_local(SIZE_MAX);
    assert_status(tn_kernel_run_with(mirror, TN_SHAPE(4, 1, 2), 6, args, &options), TN_ERR_UNSUPPORTED, "local memory");
    args[3] = tn_arg_int(TN_I8, 128);
    assert_status(tn_kernel_run(mirror, TN_SHAPE(4), 6, args), TN_ERR_ARGUMENT, "does not fit in i8");
    args[3] = tn_arg_int(TN_I8, 0);
    args[4] = tn_arg_int(TN_U64, -1);
    assert_status(tn_kernel_run(mirror, TN_SHAPE(4), 6, args), TN_ERR_ARGUMENT, "does not fit in u64");
    assert_values(out, 10, 0, 30, 20, 50, 40, 70, 60);
    tn_kernel_free(mirror);
}

static void names_what_is_wrong(void **state) {
    (void)state;
    tn_kernel *scale = build(dev, scale_source);
    tn_tensor x = vector_of(TN_F32, 1), y = vector_of(TN_F32, 5);
    tn_arg in = tn_arg_in(x), out = tn_arg_out(y), by = tn_arg_float(TN_F32, 2);
    tn_shape one = TN_SHAPE(1);
    assert_status(tn_kernel_run(scale, one, TN_ARGS(in, out)), TN_ERR_ARGUMENT, "scale takes 3 arguments, and got 2");
    assert_status(tn_kernel_run(scale, one, TN_ARGS(tn_arg_in(vector_of(TN_I32, 1)), out, by)), TN_ERR_TYPE,
                  "argument 0 of scale is float* x: it got i32[1]");
    assert_status(tn_kernel_run(scale, one, TN_ARGS(in, out, tn_arg_int(TN_I32, 2))), TN_ERR_TYPE, "a scalar of i32");
    assert_status(tn_kernel_run(scale, one, TN_ARGS(in, out, tn_arg_float(TN_F64, 2))), TN_ERR_TYPE, "a scalar of f64");
    assert_status(tn_kernel_run(scale, one, TN_ARGS(by, out, by)), TN_ERR_TYPE, "takes a tensor, and got a value");
    assert_status(tn_kernel_run(scale, one, TN_ARGS(in, in, by)), TN_ERR_ARGUMENT, "declare it const");
    assert_status(tn_kernel_run(scale, one, TN_ARGS(out, out, by)), TN_ERR_ARGUMENT, "must be an input");
    assert_status(tn_kernel_run(scale, TN_SHAPE(1, 1, 1, 1), TN_ARGS(in, out, by)), TN_ERR_SHAPE, "1 to 3");
    tn_kernel_run_options options = defaults();
    options.group = TN_SHAPE(64, 64, 64);
    assert_status(tn_kernel_run_with(scale, options.group, TN_ARGS(in, out, by), &options), TN_ERR_UNSUPPORTED,
                  "at most");
    tn_tensor stray = tn_take(x, vector_of(TN_I64, 7), 0);
    assert_status(tn_kernel_run(scale, one, TN_ARGS(tn_arg_in(stray), out, by)), TN_ERR_INDEX, "");
    assert_values(y, 5);
    tn_kernel_free(scale);
}

static void rounds_the_range_up_on_request(void **state) {
    (void)state;
    tn_kernel *sizes = build(dev, "kernel void sizes(global int *out) {"
                                  "    if (get_global_id(0) + get_global_id(1) == 0)"
                                  "        vstore4((int4)(get_global_size(0), get_global_size(1),"
                                  "                       get_local_size(0), get_local_size(1)), 0, out); }");
    tn_tensor out = tn_zeros(dev, TN_I32, TN_SHAPE(4));
    tn_kernel_run_options options = defaults();
    options.group = TN_SHAPE(4, 2);
    assert_status(tn_kernel_run_with(sizes, TN_SHAPE(9, 6), TN_ARGS(tn_arg_out(out)), &options), TN_ERR_SHAPE,
                  "does not divide");
    options.flags = TN_ROUND_UP_RANGE;
    assert_ok(tn_kernel_run_with(sizes, TN_SHAPE(9, 6), TN_ARGS(tn_arg_out(out)), &options));
    assert_values(out, 12, 6, 4, 2);
    options.group = TN_SCALAR;
    assert_ok(tn_kernel_run_with(sizes, TN_SHAPE(101, 3), TN_ARGS(tn_arg_out(out)), &options));
    assert_ok(tn_kernel_run_with(sizes, TN_SHAPE(0, 3), TN_ARGS(tn_arg_out(out)), &options));
    assert_values(out, 128, 4, 64, 4);
    tn_kernel_free(sizes);
}

static void one_program_gives_several_kernels_and_its_log(void **state) {
    (void)state;
    tn_kernel *set, *twice, *none;
    const char *log;
    assert_ok(tn_kernel_build(dev,
                              "kernel void set(global int *x) { *x = 21; }\n"
                              "#warning mind the gap\n"
                              "kernel void twice(global int *x, int by) { *x *= by; }\n",
                              "set", &set));
    uint64_t compiles = stats().compiles;
    assert_ok(tn_kernel_sibling(set, "twice", &twice));
    assert_int_equal(stats().compiles, compiles);
    assert_status(tn_kernel_sibling(set, "thrice", &none), TN_ERR_ARGUMENT, "no kernel thrice, only");
    assert_null(none);

    tn_tensor x = vector_of(TN_I32, 0);
    assert_ok(tn_kernel_run(set, TN_SHAPE(1), TN_ARGS(tn_arg_out(x))));
    tn_kernel_free(set);
    assert_ok(tn_kernel_run(twice, TN_SHAPE(1), TN_ARGS(tn_arg_inout(x), tn_arg_int(TN_I32, 2))));
    assert_values(x, 42);
    assert_ok(tn_kernel_log(twice, &log));
    tn_device_info info;
    assert_ok(tn_device_describe(dev, &info, sizeof info));
    if (!strstr(info.vendor, "Mesa")) /* which keeps no log of a build that succeeds */
        assert_non_null(strstr(log, "mind the gap"));
    tn_kernel_free(twice);
}

/* Each type is used if the compiler has it, and no pragma asks for it. */
static void extensions_need_no_pragma(void **state) {
    (void)state;
    tn_device_info info;
    assert_ok(tn_device_describe(dev, &info, sizeof info));
    char flags[64];
    snprintf(flags, sizeof flags, "-DHALF=%s -DDOUBLE=%s", info.has_f16 ? "half" : "float",
             info.has_f64 ? "double" : "float");
    tn_kernel_build_options building;
    tn_kernel_build_defaults(&building, sizeof building);
    building.compiler_options = flags;
    tn_kernel *add;
    assert_ok(tn_kernel_build_with(dev,
                                   "kernel void add(global long *sum) {\n"
                                   "    HALF h = get_global_id(0);\n"
                                   "    DOUBLE d = h + h;\n"
                                   "#ifdef cl_khr_int64_base_atomics\n"
                                   "    atom_add(sum, (long)d);\n"
                                   "#else\n"
                                   "    atom_add((global int *)sum, (int)d);\n"
                                   "#endif\n"
                                   "}\n",
                                   NULL, &add, &building));
    tn_tensor sum = vector_of(TN_I64, 0);
    assert_ok(tn_kernel_run(add, TN_SHAPE(10), TN_ARGS(tn_arg_inout(sum))));
    assert_values(sum, 90);
    tn_kernel_free(add);
}

static void vector_widths_are_the_drivers(void **state) {
    (void)state;
    tn_device_info info;
    cl_device_id device;
    cl_uint floats, bytes;
    assert_ok(tn_device_describe(dev, &info, sizeof info));
    assert_ok(tn_opencl_objects(dev, NULL, &device, NULL));
    assert_int_equal(clGetDeviceInfo(device, CL_DEVICE_NATIVE_VECTOR_WIDTH_FLOAT, sizeof floats, &floats, NULL), 0);
    assert_int_equal(clGetDeviceInfo(device, CL_DEVICE_NATIVE_VECTOR_WIDTH_CHAR, sizeof bytes, &bytes, NULL), 0);
    assert_int_equal(info.vector_width[TN_F32], floats);
    assert_int_equal(info.vector_width[TN_U8], bytes);
    assert_int_equal(info.vector_width[TN_BF16], 0);
}

static void reports_the_users_line(void **state) {
    (void)state;
    tn_kernel *kernel;
    assert_status(
        tn_kernel_build(dev, "\xef\xbb\xbfkernel void k(global int *x) {\r\n\r\n  *x = missing;\r\n}", "k", &kernel),
        TN_ERR_BUILD, ":3:8:");
    assert_non_null(strstr(tn_error(), "missing"));
    assert_null(kernel);
}

static void a_kernel_may_outlive_its_device(void **state) {
    (void)state;
    tn_device *other;
    const char *binary;
    size_t bytes;
    assert_ok(tn_open(NULL, &other));
    tn_kernel *scale = build(other, scale_source);
    assert_ok(tn_kernel_binary(scale, &binary, &bytes));
    cl_context context;
    cl_device_id device;
    cl_int code;
    assert_ok(tn_opencl_objects(other, &context, &device, NULL));
    cl_program again =
        clCreateProgramWithBinary(context, 1, &device, &bytes, (const unsigned char **)&binary, NULL, &code);
    assert_int_equal(code, CL_SUCCESS);
    clReleaseProgram(again);

    tn_tensor x = vector_of(TN_F32, 1);
    tn_arg args[] = {tn_arg_in(x), tn_arg_out(x), tn_arg_float(TN_F32, 2)};
    assert_status(tn_kernel_run(scale, TN_SHAPE(1), 3, args), TN_ERR_DEVICE, "another device");
    tn_close(other);
    assert_status(tn_kernel_run(scale, TN_SHAPE(1), 3, args), TN_ERR_HANDLE, "closed");
    tn_kernel_free(scale);
}

/* The gate holds the queue still, so any call here that waited for it would hang. */
static void waits_for_events_and_small_uploads_do_not(void **state) {
    (void)state;
    cl_context context;
    tn_event *gate, *ran;
    tn_kernel *scale = build(dev, scale_source);
    tn_tensor x = vector_of(TN_F32, 1, 2, 3);
    tn_free(vector_of(TN_F32, 0, 0, 0));
    assert_ok(tn_opencl_objects(dev, &context, NULL, NULL));
    cl_event native = clCreateUserEvent(context, NULL);
    assert_ok(tn_opencl_import_event(native, &gate));
    assert_ptr_equal(tn_opencl_event(gate), native);
    tn_kernel_run_options options = defaults();
    options.wait_count = 1;
    options.wait_for = &gate;
    options.done = &ran;
    assert_ok(tn_kernel_run_with(scale, TN_SHAPE(3), TN_ARGS(tn_arg_in(x), tn_arg_out(x), tn_arg_float(TN_F32, 2)),
                                 &options));
    float data[] = {4, 5, 6};
    tn_tensor later = tn_from(dev, TN_F32, TN_SHAPE(3), data);
    data[0] = 0;
    assert_false(tn_event_is_done(ran));
    clSetUserEventStatus(native, CL_COMPLETE);
    assert_ok(tn_event_wait(ran));
    assert_values(x, 2, 4, 6);
    assert_values(later, 4, 5, 6);
    clReleaseEvent(native);
    tn_event_free(gate);
    tn_event_free(ran);
    tn_kernel_free(scale);
}

static void assert_holds(cl_command_queue queue, cl_mem memory, float first, float second, float third) {
    float seen[3], expected[] = {first, second, third};
    assert_int_equal(clEnqueueReadBuffer(queue, memory, CL_TRUE, 0, sizeof seen, seen, 0, NULL, NULL), CL_SUCCESS);
    assert_memory_equal(seen, expected, sizeof seen);
}

static void shares_a_queue_and_buffers(void **state) {
    (void)state;
    cl_device_id device;
    tn_device *guest;
    assert_ok(tn_opencl_objects(dev, NULL, &device, NULL));
    cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    cl_command_queue queue = clCreateCommandQueue(context, device, 0, NULL);
    cl_mem mine = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, 12, (float[]){1, 2, 3}, NULL), exported;
    assert_ok(tn_opencl_adopt(queue, &guest));
    assert_fails(tn_opencl_import(dev, TN_F32, TN_SHAPE(3), mine, 0), TN_ERR_DEVICE, "another context");
    assert_fails(tn_opencl_import(guest, TN_F32, TN_SHAPE(3), mine, 4), TN_ERR_SHAPE, "needs 16 bytes");
    assert_fails(tn_opencl_import(guest, TN_F32, TN_SHAPE(1), mine, 2), TN_ERR_ARGUMENT, "offset");
    tn_tensor tail = tn_opencl_import(guest, TN_F32, TN_SHAPE(2), mine, 4);
    assert_values(tail, 2, 3);
    tn_free(tail);

    tn_tensor x = tn_opencl_import(guest, TN_F32, TN_SHAPE(3), mine, 0), doubled = tn_add(x, x);
    tn_kernel *scale = build(guest, scale_source);
    assert_ok(tn_kernel_run(scale, TN_SHAPE(3), TN_ARGS(tn_arg_in(x), tn_arg_out(x), tn_arg_float(TN_F32, 10))));
    assert_holds(queue, mine, 10, 20, 30);
    assert_values(x, 10, 20, 30);

    assert_ok(tn_opencl_export(doubled, &exported));
    assert_ok(tn_write_box(doubled, TN_SHAPE(0), TN_SHAPE(1), &(float){0}, sizeof(float)));
    assert_ok(tn_assign(x, tn_add(x, x)));
    assert_values(x, 20, 40, 60);
    tn_kernel_free(scale);
    tn_close(guest);
    assert_holds(queue, exported, 2, 4, 6);
    assert_holds(queue, mine, 10, 20, 30);
    tn_opencl_release(exported);
    tn_opencl_release(exported);
    clReleaseMemObject(mine);
    clReleaseCommandQueue(queue);

    queue = clCreateCommandQueue(context, device, CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE, NULL);
    assert_status(tn_opencl_adopt(queue, &guest), TN_ERR_ARGUMENT, queue ? "out of order" : "no OpenCL command queue");
    if (queue)
        clReleaseCommandQueue(queue);
    clReleaseContext(context);
}

TEST_MAIN(TEST(runs_in_order_with_lazy_work), TEST(copies_only_what_it_must),
          TEST(takes_groups_local_memory_options_and_scalars), TEST(names_what_is_wrong),
          TEST(rounds_the_range_up_on_request), TEST(one_program_gives_several_kernels_and_its_log),
          TEST(extensions_need_no_pragma), TEST(vector_widths_are_the_drivers), TEST(reports_the_users_line),
          TEST(a_kernel_may_outlive_its_device), TEST(waits_for_events_and_small_uploads_do_not),
          TEST(shares_a_queue_and_buffers))
