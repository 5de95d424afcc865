/* Tenon's side of the sparse suite. The inputs are a square matrix's CSR arrays, and then a vector. */
#include "harness/harness.h"
#include <inttypes.h>
#include <stdio.h>

static tn_sparse *matrix;
static tn_preconditioner *preconditioner;

static tn_status make_matrix(job *j) {
    int64_t n = tn_count(j->inputs[3]);
    return tn_sparse_from_csr(TN_SHAPE(n, n), j->inputs[0], j->inputs[1], j->inputs[2], &matrix);
}

static tn_status make_multigrid(job *j) {
    tn_status status = make_matrix(j);
    return status == TN_OK ? tn_preconditioner_create(matrix, TN_PRECOND_AMG, &preconditioner) : status;
}

static void finish(job *j) {
    (void)j;
    tn_sparse_free(matrix);
    tn_preconditioner_free(preconditioner);
    matrix = NULL;
    preconditioner = NULL;
}

static tn_status start_product(job *j) {
    tn_sparse_info info = {0};
    tn_status status = make_matrix(j);
    if (status == TN_OK)
        status = tn_sparse_describe(matrix, &info, sizeof info);
    (void)snprintf(j->note, sizeof j->note, "%s, %.1f bytes an entry", tn_sparse_format_name(info.format),
                   (double)info.product_bytes / (double)info.entries);
    return status;
}

static tn_tensor product(job *j) { return tn_sparse_matmul(matrix, j->inputs[3]); }

/* CG with the preconditioner that `start` made, or else with the kind that the first number names. */
static tn_tensor solve(job *j) {
    tn_solve_report report = {.size = sizeof report};
    tn_solve_options options;
    tn_solve_defaults(&options, sizeof options);
    options.method = TN_METHOD_CG;
    options.precond = (tn_preconditioner_kind)j->numbers[0];
    options.preconditioner = preconditioner;
    options.report = &report;
    tn_tensor x = tn_sparse_solve_with(matrix, j->inputs[3], &options);
    (void)snprintf(j->note, sizeof j->note, "%" PRId64 " iterations", report.iterations);
    return x;
}

/* The text is a file's path. Its matrix is checked by a product with the only input. */
static tn_tensor load(job *j) {
    finish(j);
    tn_sparse_load(j->dev, j->text, &matrix);
    return TN_NONE;
}

static tn_tensor loaded_product(job *j) { return tn_sparse_matmul(matrix, j->inputs[0]); }

int main(void) {
    return serve((workload[]){{.name = "product", .start = start_product, .run = product, .finish = finish},
                              {.name = "solve", .start = make_matrix, .run = solve, .finish = finish},
                              {.name = "multigrid", .start = make_multigrid, .run = solve, .finish = finish},
                              {.name = "load", .run = load, .result = loaded_product, .finish = finish},
                              {0}});
}
