/* The workloads of suites/dense.py. */
#include "harness/harness.h"

static tn_tensor cholesky(job *j) { return tn_cholesky(j->inputs[0]); }
static tn_tensor solve(job *j) { return tn_solve(j->inputs[0], j->inputs[1]); }
static tn_tensor lstsq(job *j) { return tn_lstsq(j->inputs[0], j->inputs[1]); }

static tn_tensor eigvalsh(job *j) {
    tn_tensor values;
    tn_eigh(j->inputs[0], &values, NULL);
    return values;
}

static tn_tensor svdvals(job *j) {
    tn_tensor values;
    tn_svd(j->inputs[0], NULL, &values, NULL);
    return values;
}

static tn_tensor qr(job *j) {
    tn_tensor q, r;
    tn_qr(j->inputs[0], &q, &r);
    return tn_abs(r); /* the signs of its rows are open */
}

int main(void) {
    return serve((workload[]){{.name = "cholesky", .run = cholesky},
                              {.name = "solve", .run = solve},
                              {.name = "lstsq", .run = lstsq},
                              {.name = "eigvalsh", .run = eigvalsh},
                              {.name = "svdvals", .run = svdvals},
                              {.name = "qr", .run = qr},
                              {0}});
}
