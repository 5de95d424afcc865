/* Without NVIDIA's driver its templates cannot run, but they can be compiled. This pretends that the device is one of
 * NVIDIA's, and stands in front of the loader to collect the sources, which assemble_ptx.sh then takes. */
#define _GNU_SOURCE
#include "backend/opencl/context.h"
#include "base/memory.h"
#include "runtime/storage.h"
#include "support/support.h"
#include <dlfcn.h>
#include <spawn.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#define REAL(name) (__extension__(__typeof__(&name)) dlsym(RTLD_NEXT, #name))

static const char *prefix; /* of the files that sources go to */
static atomic_int collected;

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name) */
cl_program clCreateProgramWithSource(cl_context context, cl_uint count, const char **sources, const size_t *sizes,
                                     cl_int *code) {
    char path[1024];
    snprintf(path, sizeof path, "%s-%d.cl", prefix, collected++);
    FILE *file = fopen(path, "w");
    if (count != 1 || sizes || !file || fputs(*sources, file) == EOF || fclose(file) != 0)
        abort();
    return REAL(clCreateProgramWithSource)(context, 1, &(const char *){"kernel void idle(void) {}"}, NULL, code);
}

cl_kernel clCreateKernel(cl_program program, const char *name, cl_int *code) {
    (void)name;
    return REAL(clCreateKernel)(program, "idle", code);
}

cl_int clSetKernelArg(cl_kernel kernel, cl_uint index, size_t size, const void *value) {
    (void)kernel, (void)index, (void)size, (void)value;
    return CL_SUCCESS;
}

cl_int clEnqueueNDRangeKernel(cl_command_queue queue, cl_kernel kernel, cl_uint rank, const size_t *offset,
                              const size_t *global, const size_t *local, cl_uint count, const cl_event *list,
                              cl_event *event) {
    (void)kernel, (void)rank, (void)offset, (void)global, (void)local;
    return clEnqueueMarkerWithWaitList(queue, count, list, event);
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */

/* The kernels do nothing, so the vendor paths' checks fail, and so may the expressions; only their sources count. */
static void collect_sources(int capability, const char *name) {
    static const char *const expressions[] = {
        "argmax(x)",
        "softmax(x)",
        "gelu(x)",
        "argsort(ravel(x))",
        "scatter_add(x, 1, astype(x, int64), x)",
        "relu(x @ x)",
        "gelu(x[:16] @ x)",
        "conv2d(reshape(x, (8, 8, 256, 256)), reshape(x[:9], (256, 8, 3, 3)))",
        "linear(x[:1], x) + linear(x[:1], quantize(x, 'Q4_0'))",
        "linear(x[:512], float16(quantize(x, 'Q4_0')))",
        "rms_norm(linear(x[:1], x), (2048,))",
        "conv2d(reshape(x, (16, 64, 64, 64)), reshape(x[:9], (32, 64, 3, 3)))",
        "scaled_dot_product_attention(x[:1, :64], x[:, :64], x[:, 64:128])",
        "grad(sum(scaled_dot_product_attention(x[:, :64], x[:, 64:128], x[:, 128:192], is_causal=True)), x)"};
    tn_device *device;
    tn__backend *backend;
    prefix = scratch_path(name);
    assert_ok(tn_open(NULL, &device));
    assert_ok(tn__device_backend(device, &backend));
    tn__cl *cl = (tn__cl *)backend;
    cl->vendor = TN__CL_NVIDIA;
    cl->capability = capability;
    cl->quirks = TN__CL_SLOW_BUFFER_ARGUMENTS;
    cl->use_vendor_paths = cl->base.preferences.half_units = true;
    cl->base.preferences.follower_points = 8192;
    cl->base.info.local_bytes = 48 << 10;
    cl->base.info.compute_units = 132;
    for (int path = 0; path < TN__CL_PATH_COUNT; path++)
        cl->verdicts[path] = TN__CL_PASSED;
    for (tn__cl_path path = 0; path < TN__CL_PATH_COUNT; path++) {
        cl->verdicts[path] = TN__CL_UNCHECKED;
        tn__cl_path_state(cl, path);
        cl->verdicts[path] = TN__CL_PASSED;
    }
    tn_tensor x = tn_from(device, TN_F16, TN_SHAPE(2048, 2048), scratch_memory(8 << 20));
    for (size_t i = 0; i < TN__COUNT(expressions); i++)
        tn_eval(1, (tn_tensor[]){tn_expr(device, expressions[i], "x", 1, &x)});

    tn_sparse *a;
    tn_tensor indices = tn_from(device, TN_I64, TN_SHAPE(2), (int64_t[]){0, 1}),
              values = tn_from(device, TN_F64, TN_SHAPE(2), (double[]){0.1, 0.2});
    assert_ok(tn_sparse_from_triplets(TN_SHAPE(2, 2), indices, indices, values, &a));
    tn_eval(1, (tn_tensor[]){tn_sparse_matmul(a, values)});
    tn_sparse_free(a);
    tn_close(device);
}

static void the_templates_compile_for_ampere_and_hopper(void **state) {
    (void)state;
    if (!thorough())
        skip();
    collect_sources(80, "80");
    collect_sources(90, "90");
    char script[1024];
    snprintf(script, sizeof script, "%s/tests/opencl/assemble_ptx.sh", getenv("TENON_SOURCE"));
    pid_t child;
    int status;
    assert_int_equal(
        posix_spawnp(&child, "bash", NULL, NULL, (char *[]){"bash", script, (char *)scratch_path("."), NULL}, environ),
        0);
    assert_int_equal(waitpid(child, &status, 0), child);
    if (WIFEXITED(status) && WEXITSTATUS(status) == 77)
        skip(); /* there is no clang, or no ptxas */
    assert_int_equal(status, 0);
    print_message("%d programs\n", collected);
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {TEST(the_templates_compile_for_ampere_and_hopper)};
    setenv("TENON_SELF_CHECK", "0", 1);
    setenv("TENON_PROGRAM_CACHE", "0", 1);
    return run_tests_on_device(tests, TN__COUNT(tests), argc, argv);
}
