/* Jacobi-CG on the 7-point Poisson matrix, whose rows the ranks share. One rank uses the plain solver.
 *
 *     mpirun -n RANKS poisson_ranks SIDE REPEATS
 *
 * It prints JSON: the seconds of each setup and solve, the iterations, the largest error in x, and the most memory of
 * any rank. */
#define _POSIX_C_SOURCE 200809L
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <tenon/mpi.h>
#include <tenon/tenon.h>

static void check(tn_status status) {
    if (status != TN_OK) {
        fprintf(stderr, "%s\n", tn_error());
        exit(1);
    }
}

/* This rank's rows. */
static tn_sparse *poisson(tn_mpi *group, int64_t side) {
    enum { POINTS = 7 };
    const int64_t all = side * side * side, strides[] = {side * side, side, 1};
    const int64_t first = all * tn_mpi_rank(group) / tn_mpi_size(group);
    const int64_t rows = all * (tn_mpi_rank(group) + 1) / tn_mpi_size(group) - first;
    int64_t *starts = calloc((size_t)rows + 1, sizeof *starts), count = 0;
    int64_t *columns = calloc((size_t)rows + 1, POINTS * sizeof *columns);
    double *values = calloc((size_t)rows + 1, POINTS * sizeof *values);
    if (!starts || !columns || !values)
        exit(1);
    for (int64_t row = first; row < first + rows; starts[++row - first] = count)
        for (int point = -3; point <= 3; point++) {
            int64_t step = point < 0 ? -strides[point + 3] : point > 0 ? strides[3 - point] : 0;
            if (step && row / llabs(step) % side == (step < 0 ? 0 : side - 1))
                continue;
            columns[count] = row + step;
            values[count++] = step ? -1 : 6;
        }
    tn_device *dev = tn_mpi_device(group);
    tn_scope scope = tn_scope_begin();
    tn_sparse *a;
    tn_sparse_from_csr(TN_SHAPE(rows, all), tn_from(dev, TN_I64, TN_SHAPE(rows + 1), starts),
                       tn_from(dev, TN_I64, TN_SHAPE(count), columns), tn_from(dev, TN_F64, TN_SHAPE(count), values),
                       &a);
    check(tn_scope_end(scope));
    free(starts);
    free(columns);
    free(values);
    return a;
}

static void measure(tn_mpi *group, int64_t side, long repeats) {
    bool is_alone = tn_mpi_size(group) == 1, speaks = tn_mpi_rank(group) == 0;
    tn_sparse *rows = poisson(group, side);
    tn_tensor starts, columns, values;
    check(tn_sparse_to_csr(rows, &starts, &columns, &values));
    tn_tensor b = tn_sparse_matmul(rows, tn_ones(tn_mpi_device(group), TN_F64, TN_SHAPE(side * side * side)));
    check(tn_assign(b, b));
    check(tn_sync(tn_mpi_device(group)));
    tn_sparse_free(rows);

    tn_solve_report report = {.size = sizeof report};
    tn_solve_options options;
    tn_solve_defaults(&options, sizeof options);
    options.method = TN_METHOD_CG;
    options.precond = TN_PRECOND_JACOBI;
    options.report = &report;
    double error = 0;
    for (long repeat = 0; repeat < repeats; repeat++) {
        tn_scope scope = tn_scope_begin();
        MPI_Barrier(MPI_COMM_WORLD);
        double start = MPI_Wtime();
        tn_mpi_sparse *split = NULL;
        check(tn_sparse_from_csr(TN_SHAPE(tn_count(b), side * side * side), starts, columns, values, &rows));
        if (!is_alone)
            check(tn_mpi_sparse_from_rows(group, rows, &split));
        tn_tensor x = is_alone ? tn_sparse_solve_with(rows, b, &options) : tn_mpi_sparse_solve_with(split, b, &options);
        double seconds = MPI_Wtime() - start;
        tn_item(tn_mpi_all_reduce(group, tn_max(tn_abs(tn_sub(x, tn_num(1))), TN_ALL), TN_MPI_MAX), &error);
        check(tn_scope_end(scope));
        tn_mpi_sparse_free(split);
        tn_sparse_free(rows);
        if (speaks)
            printf("%s%.6f", repeat ? ", " : "{\"seconds\": [", seconds);
    }

    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    MPI_Allreduce(MPI_IN_PLACE, &usage.ru_maxrss, 1, MPI_LONG, MPI_MAX, MPI_COMM_WORLD);
    if (speaks)
        printf("], \"iterations\": %lld, \"error\": %g, \"megabytes\": %ld, \"device\": \"%s\"}\n",
               (long long)report.iterations, error, usage.ru_maxrss / 1024, tn_device_name(tn_mpi_device(group)));
}

int main(int argc, char **argv) {
    long side = argc == 3 ? strtol(argv[1], NULL, 10) : 0, repeats = argc == 3 ? strtol(argv[2], NULL, 10) : 0;
    if (side < 2 || side > 2000 || repeats < 1) {
        fprintf(stderr, "usage: mpirun -n RANKS %s SIDE REPEATS\n", argv[0]);
        return 2;
    }
    tn_mpi *group;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &(int){0});
    check(tn_mpi_open(MPI_COMM_WORLD, NULL, &group));
    measure(group, side, repeats);
    tn_mpi_close(group);
    MPI_Finalize();
    return 0;
}
