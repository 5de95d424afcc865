/* The workloads of suites/spectral.py. */
#include "harness/harness.h"

/* The number says over how many of the last axes. */
static tn_axes last_axes(const job *j) {
    tn_axes axes = {.count = (int32_t)j->numbers[0]};
    for (int i = 0; i < axes.count; i++)
        axes.axis[i] = i - axes.count;
    return axes;
}

static tn_tensor fft(job *j) { return tn_fft(j->inputs[0], last_axes(j)); }
static tn_tensor rfft(job *j) { return tn_rfft(j->inputs[0], last_axes(j)); }
static tn_tensor matmul(job *j) { return tn_matmul(j->inputs[0], j->inputs[1]); }

int main(void) {
    return serve((workload[]){
        {.name = "fftn", .run = fft}, {.name = "rfftn", .run = rfft}, {.name = "matmul", .run = matmul}, {0}});
}
