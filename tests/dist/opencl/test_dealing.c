/* The ranks of a machine take its GPUs in turn. Two devices of PoCL pretend to be those. */
#define _GNU_SOURCE
#include "dist/ranks.h"
#include <CL/cl.h>
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

cl_int clGetDeviceInfo(cl_device_id device, cl_device_info param_name, size_t param_value_size, void *param_value,
                       size_t *param_value_size_ret) {
    __typeof__(clGetDeviceInfo) *real = __extension__(__typeof__(real)) dlsym(RTLD_NEXT, __func__);
    cl_int code = real(device, param_name, param_value_size, param_value, param_value_size_ret);
    if (code == CL_SUCCESS && param_name == CL_DEVICE_TYPE && param_value)
        *(cl_device_type *)param_value = CL_DEVICE_TYPE_GPU;
    return code;
}

/* Opens a group with `spec`, which must give this rank the device `index` of the list, and adds across the ranks. */
static void check_dealt(const char *spec, size_t index) {
    tn_mpi *group;
    tn_device_info got, expected;
    assert_ok(tn_mpi_open(MPI_COMM_WORLD, spec, &group));
    assert_ok(tn_device_describe(tn_mpi_device(group), &got, sizeof got));
    assert_ok(tn_device_at(index, &expected, sizeof expected));
    assert_string_equal(got.spec, expected.spec);
    tn_tensor own = tn_from(tn_mpi_device(group), TN_F32, TN_SHAPE(1), &(float){(float)tn_mpi_rank(group) + 1});
    assert_values(tn_mpi_all_reduce(group, own, TN_MPI_SUM), tn_mpi_size(group) * (tn_mpi_size(group) + 1) / 2.0);
    tn_mpi_close(group);
}

static void ranks_take_like_gpus_in_turn_unless_one_is_named(void **state) {
    (void)state;
    tn_device_info first, second;
    if (tn_device_count() != 3)
        skip(); /* PoCL is not the only driver */
    assert_ok(tn_device_at(1, &first, sizeof first));
    assert_ok(tn_device_at(2, &second, sizeof second));
    int rank;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    check_dealt("auto", 1 + (size_t)rank % 2);
    check_dealt("gpu", 1 + (size_t)rank % 2);
    check_dealt(second.spec, 2);
    check_dealt("host", 0);
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {TEST(ranks_take_like_gpus_in_turn_unless_one_is_named)};
    setenv("POCL_DEVICES", "pthread pthread", 1);
    return run_tests_on_ranks(tests, 1, argc, argv);
}
