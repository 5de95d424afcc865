/* The messages of an iteration, which docs/distributed.md states. MPI's profiling interface counts them. */
#define _POSIX_C_SOURCE 200809L
#include "dist/ranks.h"

typedef struct traffic {
    int sends, sent_bytes, reductions, reduced_bytes;
} traffic;

enum { POINTS = 400 };

static traffic counted;

static int bytes_of(int count, MPI_Datatype type) {
    int size = 0;
    MPI_Type_size(type, &size);
    return count * size;
}

int MPI_Isend(const void *buf, int count, MPI_Datatype datatype, int dest, int tag, MPI_Comm comm,
              MPI_Request *request) {
    counted.sends++;
    counted.sent_bytes += bytes_of(count, datatype);
    return PMPI_Isend(buf, count, datatype, dest, tag, comm, request);
}

int MPI_Iallreduce(const void *sendbuf, void *recvbuf, int count, MPI_Datatype datatype, MPI_Op op, MPI_Comm comm,
                   MPI_Request *request) {
    counted.reductions++;
    counted.reduced_bytes += bytes_of(count, datatype);
    return PMPI_Iallreduce(sendbuf, recvbuf, count, datatype, op, comm, request);
}

int MPI_Allreduce(const void *sendbuf, void *recvbuf, int count, MPI_Datatype datatype, MPI_Op op, MPI_Comm comm) {
    counted.reductions++;
    counted.reduced_bytes += bytes_of(count, datatype);
    return PMPI_Allreduce(sendbuf, recvbuf, count, datatype, op, comm);
}

/* The second difference on a line, so that each neighbour needs one element. */
static tn_mpi_sparse *split_line(tn_mpi *group) {
    tn_device *own = tn_mpi_device(group);
    tn_tensor beside = tn_add(tn_eye(own, TN_F64, POINTS, POINTS, 1), tn_eye(own, TN_F64, POINTS, POINTS, -1));
    tn_tensor whole = tn_sub(tn_mul(tn_eye(own, TN_F64, POINTS, POINTS, 0), tn_int(2)), beside);
    tn_sparse *rows;
    tn_mpi_sparse *a;
    assert_ok(tn_sparse_from_dense(tn_mpi_share(group, whole), &rows));
    assert_ok(tn_mpi_sparse_from_rows(group, rows, &a));
    tn_sparse_free(rows);
    return a;
}

static bool is_before(int64_t iteration, double residual, void *last) {
    (void)residual;
    return iteration < *(int *)last;
}

/* A monitor ends the solve: at the iteration limit, it would take its steps again to return the best x. */
static traffic traffic_of(tn_mpi_sparse *a, tn_tensor b, tn_method method, int iterations) {
    tn_solve_options options;
    tn_solve_defaults(&options, sizeof options);
    options.method = method;
    options.monitor = is_before;
    options.monitor_user = &iterations;
    counted = (traffic){0};
    assert_fails(tn_mpi_sparse_solve_with(a, b, &options), TN_ERR_NOT_CONVERGED, "monitor");
    return counted;
}

static void an_iteration_sends_its_halos_and_a_few_small_reductions(void **state) {
    (void)state;
    enum { STEPS = 60, RESTARTS = 2 };
    static const struct {
        tn_method method;
        int products, most_reductions, most_bytes;
    } methods[] = {{TN_METHOD_CG, 1, 2, 112}, {TN_METHOD_CHEBYSHEV, 1, 2, 112}, {TN_METHOD_IDR, 1, 4, 180},
                   {TN_METHOD_CR, 1, 4, 224}, {TN_METHOD_BICGSTAB, 2, 5, 280},  {TN_METHOD_GMRES, 1, 6, 480}};
    tn_mpi *group;
    assert_ok(tn_mpi_open(MPI_COMM_WORLD, NULL, &group));
    int neighbours = (tn_mpi_rank(group) > 0) + (tn_mpi_rank(group) + 1 < tn_mpi_size(group));
    tn_mpi_sparse *a = split_line(group);
    tn_tensor b = tn_mpi_share(group, tn_arange(tn_mpi_device(group), TN_F64, 0, POINTS, 1));
    for (size_t i = 0; i < sizeof methods / sizeof *methods; i++) {
        traffic some = traffic_of(a, b, methods[i].method, STEPS),
                more = traffic_of(a, b, methods[i].method, 2 * STEPS);
        int products = STEPS * methods[i].products + (methods[i].method == TN_METHOD_GMRES ? RESTARTS : 0);
        assert_int_equal(more.sends - some.sends, neighbours * products);
        assert_int_equal(more.sent_bytes - some.sent_bytes, neighbours * products * (int)sizeof(double));
        assert_in_range(more.reductions - some.reductions, products, STEPS * methods[i].most_reductions);
        assert_in_range(more.reduced_bytes - some.reduced_bytes, products, STEPS * methods[i].most_bytes);
    }
    tn_mpi_sparse_free(a);
    tn_mpi_close(group);
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {TEST(an_iteration_sends_its_halos_and_a_few_small_reductions)};
    return run_tests_on_ranks(tests, 1, argc, argv);
}
