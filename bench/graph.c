/* The workload of suites/graph.py. */
#include "harness/harness.h"

static tn_tensor recurrence(job *j) {
    tn_tensor x = j->inputs[0], y = j->inputs[1], t = x;
    for (int nodes = 0; nodes < j->numbers[0]; nodes += 2)
        t = tn_add(tn_mul(t, y), x);
    return t;
}

int main(void) { return serve((workload[]){{.name = "recurrence", .run = recurrence}, {0}}); }
