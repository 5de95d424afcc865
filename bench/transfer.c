/* The workloads of suites/transfer.py and suites/first_result.py. */
#include "harness/harness.h"

#include <stdlib.h>

/* The host's side of a transfer of the first input. It is pinned if the first number is 1. */
static size_t bytes_of(const job *j) {
    return (size_t)tn_count(j->inputs[0]) * tn_dtype_size(tn_dtype_of(j->inputs[0]));
}

static tn_status allocate(job *j) {
    if (j->numbers[0] == 1)
        return tn_pinned_allocate(j->dev, bytes_of(j), &j->state);
    j->state = malloc(bytes_of(j));
    return j->state ? TN_OK : TN_ERR_MEMORY;
}

static void release(job *j) {
    if (j->numbers[0] == 1)
        tn_pinned_free(j->state);
    else
        free(j->state);
}

static tn_status fill(job *j) {
    tn_status status = allocate(j);
    return status == TN_OK ? tn_read(j->inputs[0], j->state, bytes_of(j)) : status;
}

static tn_tensor upload(job *j) {
    return tn_from(j->dev, tn_dtype_of(j->inputs[0]), tn_shape_of(j->inputs[0]), j->state);
}

static tn_tensor download(job *j) {
    tn_read(j->inputs[0], j->state, bytes_of(j));
    return TN_NONE;
}

/* The first number picks one of several chains, so that none has been seen before. */
static tn_tensor new_chain(job *j) {
    tn_tensor (*const endings[])(tn_tensor) = {tn_sigmoid, tn_tanh};
    tn_tensor x = j->inputs[0], y = j->inputs[1], z = j->inputs[2];
    tn_tensor inner = tn_sub(tn_add(tn_mul(tn_num(2), x), tn_mul(y, z)), tn_num(1));
    return tn_mul(tn_relu(inner), endings[j->numbers[0] == 1](x));
}

/* Leaves the compiler started, by the chain that is not the one to be timed. */
static tn_status other_chain(job *j) {
    job other = *j;
    other.numbers[0] = 1 - j->numbers[0];
    return tn_eval(TN_TENSORS(new_chain(&other)));
}

int main(void) {
    return serve(
        (workload[]){{.name = "upload", .start = fill, .run = upload, .finish = release},
                     {.name = "download", .start = allocate, .run = download, .result = upload, .finish = release},
                     {.name = "new chain", .run = new_chain},
                     {.name = "second chain", .start = other_chain, .run = new_chain},
                     {0}});
}
