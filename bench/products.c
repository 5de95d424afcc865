/* The workload of suites/products.py. */
#include "harness/harness.h"

/* The two numbers say whether each matrix is stored transposed. */
static tn_tensor matmul(job *j) {
    tn_tensor a = j->numbers[0] != 0 ? tn_swapaxes(j->inputs[0], -1, -2) : j->inputs[0];
    tn_tensor b = j->numbers[1] != 0 ? tn_swapaxes(j->inputs[1], -1, -2) : j->inputs[1];
    return tn_matmul(a, b);
}

int main(void) { return serve((workload[]){{.name = "matmul", .run = matmul}, {0}}); }
