/* Tenon's side of the sparse suite. The inputs are a square matrix's CSR arrays, and then a vector. */
#include "harness/harness.h"
#include <inttypes.h>
#include <stdio.h>

static tn_sparse *matrix;
static tn_preconditioner *preconditioner;

static void finish(job *j) {
    (void)j;
    tn_sparse_free(matrix);
    tn_preconditioner_free(preconditioner);
    matrix = NULL;
    preconditioner = NULL;
}

/* Makes the matrix anew, and the kind of preconditioner that the first number names. */
static tn_status set_up(job *j) {
    int64_t n = tn_count(j->inputs[3]);
    tn_preconditioner_kind kind = (tn_preconditioner_kind)j->numbers[0];
    finish(j);
    tn_status status = tn_sparse_from_csr(TN_SHAPE(n, n), j->inputs[0], j->inputs[1], j->inputs[2], &matrix);
    return status == TN_OK && kind != TN_PRECOND_NONE ? tn_preconditioner_create(matrix, kind, &preconditioner)
                                                      : status;
}

static tn_tensor product(job *j) { return tn_sparse_matmul(matrix, j->inputs[3]); }

/* The setup's time includes a first product, for whatever is left until then. The first round also compiles. */
static tn_status start_product(job *j) {
    tn_sparse_info info = {0};
    tn_status status = TN_OK;
    double seconds = 0;
    for (int round = 0; round < 2 && status == TN_OK; round++) {
        finish(j);
        double start = now();
        tn_scope scope = tn_scope_begin();
        set_up(j);
        tn_eval(TN_TENSORS(product(j)));
        tn_sync(j->dev);
        seconds = now() - start;
        tn_sparse_describe(matrix, &info, sizeof info);
        status = tn_scope_end(scope);
    }
    (void)snprintf(j->note, sizeof j->note, "%s, %.1f bytes an entry, setup %.3g ms",
                   tn_sparse_format_name(info.format), (double)info.product_bytes / (double)info.entries,
                   1e3 * seconds);
    return status;
}

static tn_tensor solve(job *j) {
    tn_solve_report report = {.size = sizeof report};
    tn_solve_options options;
    tn_solve_defaults(&options, sizeof options);
    options.method = TN_METHOD_CG;
    options.precond = TN_PRECOND_NONE;
    options.preconditioner = preconditioner;
    options.report = &report;
    tn_tensor x = tn_sparse_solve_with(matrix, j->inputs[3], &options);
    (void)snprintf(j->note, sizeof j->note, "%" PRId64 " iterations", report.iterations);
    return x;
}

static tn_tensor set_up_and_solve(job *j) {
    set_up(j);
    return solve(j);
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
                              {.name = "solve", .start = set_up, .run = solve, .finish = finish},
                              {.name = "set up and solve", .run = set_up_and_solve, .finish = finish},
                              {.name = "load", .run = load, .result = loaded_product, .finish = finish},
                              {0}});
}
