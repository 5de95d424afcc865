/* Poisson's equation in a cube: an even source, and zero on the walls. It is solved by plain conjugate gradients, and
 * then with multigrid.
 *
 *     poisson [SIDE]
 */
#include <stdio.h>
#include <stdlib.h>
#include <tenon/tenon.h>

/* The seven-point stencil: 6 for each point, and -1 for each pair of neighbours. */
static tn_status laplacian(tn_device *dev, int64_t side, tn_sparse **a) {
    int64_t n = side * side * side;
    tn_tensor points = tn_arange(dev, TN_I64, 0, (double)n, 1), cube = tn_reshape(points, TN_SHAPE(side, side, side));
    tn_tensor rows[7] = {points}, columns[7] = {points};
    for (int axis = 0; axis < 3; axis++) {
        rows[1 + axis] = columns[4 + axis] = tn_ravel(tn_slice_axis(cube, 0, side - 1, axis));
        columns[1 + axis] = rows[4 + axis] = tn_ravel(tn_slice_axis(cube, 1, side, axis));
    }
    tn_tensor row = tn_concat(7, rows, 0), column = tn_concat(7, columns, 0);
    tn_tensor values = tn_where(tn_equal(row, column), tn_full(dev, TN_F64, TN_SCALAR, 6), tn_num(-1));
    return tn_sparse_from_triplets(TN_SHAPE(n, n), row, column, values, a);
}

static tn_status solve(const tn_sparse *a, tn_tensor b, tn_preconditioner_kind precond) {
    tn_solve_report report = {.size = sizeof report};
    tn_solve_options options;
    tn_solve_defaults(&options, sizeof options);
    options.method = TN_METHOD_CG;
    options.precond = precond;
    options.report = &report;
    double peak;
    tn_status status = tn_item(tn_max(tn_sparse_solve_with(a, b, &options), TN_ALL), &peak);
    if (status == TN_OK)
        printf("cg with %-4s %4lld iterations, setup %.3f s, solve %.3f s, true residual %.1e, peak %.5f\n",
               tn_preconditioner_kind_name(precond), (long long)report.iterations, report.setup_seconds,
               report.solve_seconds, report.residual, peak);
    return status;
}

static bool compare(tn_device *dev, int64_t side) {
    printf("Poisson's equation on %lld^3 points, on %s\n", (long long)side, tn_device_name(dev));
    double spacing = 1.0 / (double)(side + 1);
    tn_tensor b = tn_full(dev, TN_F64, TN_SHAPE(side * side * side), spacing * spacing);
    tn_sparse *a;
    bool done = laplacian(dev, side, &a) == TN_OK && solve(a, b, TN_PRECOND_NONE) == TN_OK &&
                solve(a, b, TN_PRECOND_AMG) == TN_OK;
    tn_sparse_free(a);
    return done;
}

/* The default device, unless it lacks f64. */
static tn_status open_device(tn_device **dev) {
    tn_device_info info;
    tn_status status = tn_open(NULL, dev);
    if (status != TN_OK || tn_device_describe(*dev, &info, sizeof info) != TN_OK || info.has_f64)
        return status;
    tn_close(*dev);
    return tn_open("host", dev);
}

int main(int argc, char **argv) {
    char *end = "";
    long side = argc > 1 ? strtol(argv[1], &end, 10) : 64;
    if (argc > 2 || *end || side < 1 || side > 1000) {
        fputs("usage: poisson [SIDE], with a side from 1 to 1000\n", stderr);
        return 2;
    }
    tn_device *dev;
    bool done = open_device(&dev) == TN_OK && compare(dev, side);
    if (!done)
        fprintf(stderr, "%s\n", tn_error());
    tn_close(dev);
    return !done;
}
