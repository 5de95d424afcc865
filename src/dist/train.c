/* Data-parallel training: averaging many tensors in few messages. */
#include "dist/call.h"
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

static tn_dtype bucket_type(tn_tensor t) { return tn_dtype_of(t) == TN_F64 ? TN_F64 : TN_F32; }

/* Agrees on the tensors, and returns this rank's fraction of the weight; NaN on failure. */
static double agree_on(tn__call *call, size_t n, const tn_tensor *tensors, double weight) {
    uint64_t layouts = 0;
    int64_t elements = 0;
    if (!(weight >= 0) || isinf(weight))
        tn__refuse(call, TN_ERR_ARGUMENT, "the weight must be finite and not negative");
    for (size_t i = 0; i < n && call->status == TN_OK && tn__note_tensor(call, tensors[i]); i++) {
        tn_shape shape = tn_shape_of(tensors[i]);
        if (!tn_dtype_is_float(tn_dtype_of(tensors[i])))
            tn__refuse(call, TN_ERR_TYPE, "tensor %zu is not of a float type", i);
        layouts = tn__mix(layouts, (uint64_t)tn_dtype_of(tensors[i]) << 8 | (uint64_t)shape.rank);
        for (int axis = 0; axis < shape.rank; axis++)
            layouts = tn__mix(layouts, (uint64_t)shape.size[axis]);
        elements += tn_count(tensors[i]);
    }
    call->state.sums[0] = weight;
    if (!tn__agree(call, "%zu tensors of %" PRId64 " elements, whose types and shapes hash to %016" PRIx64, n, elements,
                   layouts))
        return NAN;
    if (call->state.sums[0] == 0)
        tn__refuse(call, TN_ERR_ARGUMENT, "the weights of all ranks are zero");
    return call->status == TN_OK ? weight / call->state.sums[0] : NAN;
}

/* Where the bucket that starts at `first` ends: at another type, or before it would outgrow the stage. */
static size_t bucket_end(size_t n, const tn_tensor *tensors, size_t first) {
    tn_dtype type = bucket_type(tensors[first]);
    int64_t room = TN__STAGE_BYTES / (int64_t)tn_dtype_size(type) - tn_count(tensors[first]);
    size_t end = first + 1;
    while (end < n && bucket_type(tensors[end]) == type && (room -= tn_count(tensors[end])) >= 0)
        end++;
    return end;
}

/* Leaves the means in `work`, which has room for 2 * n tensors. */
static void average(tn__call *call, size_t n, const tn_tensor *tensors, double weight, tn_tensor *work) {
    double fraction = agree_on(call, n, tensors, weight);
    if (isnan(fraction))
        return;
    tn_tensor *buckets = work + n;
    size_t count = 0;
    for (size_t i = 0; i < n; i++) {
        tn_tensor flat = tn_cast(tn_ravel(tensors[i]), bucket_type(tensors[i]));
        work[i] = fraction > 0 ? tn_mul(flat, tn_num(fraction)) : tn_zeros_like(flat);
    }
    for (size_t first = 0, end; first < n; first = end) {
        end = bucket_end(n, tensors, first);
        buckets[count++] = tn_concat(end - first, work + first, 0);
    }
    tn__note(call, tn_eval(count, buckets)); /* together, since gradients share most of their work */
    if (!tn__agree(call, "%zu buckets", count))
        return;
    for (size_t first = 0; first < n; buckets++) {
        tn_tensor sums = tn__all_reduce(call, *buckets, TN_MPI_SUM);
        int64_t offset = 0;
        for (size_t end = bucket_end(n, tensors, first); first < end; offset += tn_count(tensors[first++])) {
            tn_tensor part = tn_slice_axis(sums, offset, offset + tn_count(tensors[first]), 0);
            work[first] =
                tn_detach(tn_cast(tn_reshape(part, tn_shape_of(tensors[first])), tn_dtype_of(tensors[first])));
            tn__note(call, tn_check(work[first]));
        }
    }
}

/* A scope hands on one result only, so the means leave it in handles that were made outside. */
tn_status tn_mpi_average(tn_mpi *group, size_t n, const tn_tensor *tensors, double weight, tn_tensor *means) {
    tn_tensor *work = calloc(3 * n + 1, sizeof *work);
    for (size_t i = 0; work && i < n; i++)
        work[2 * n + i] = tn_zeros(tn_mpi_device(group), TN_F32, TN_SCALAR);
    tn__call call = tn__call_begin(group, __func__);
    if (!work)
        tn__refuse(&call, TN_ERR_MEMORY, "out of host memory");
    else if (n && (!tensors || !means))
        tn__refuse(&call, TN_ERR_ARGUMENT, "the tensors or the means are NULL");
    else
        average(&call, n, tensors, weight, work);
    for (size_t i = 0; work && call.status == TN_OK && i < n; i++)
        tn__note(&call, tn_rebind(work[2 * n + i], work[i]));
    tn__call_end_status(&call);
    for (size_t i = 0; means && i < n; i++) {
        if (work && call.status != TN_OK)
            tn_free(work[2 * n + i]);
        means[i] = work && call.status == TN_OK ? work[2 * n + i] : tn_fail(call.status, call.message);
    }
    free(work);
    return call.status;
}

tn_status tn_mpi_minimize(tn_mpi *group, tn_optimizer *optimizer, const tn_parameters *parameters, tn_tensor loss,
                          int64_t examples) {
    tn__call call = tn__call_begin(group, __func__);
    size_t all = tn_parameters_count(parameters), n = 0;
    tn_tensor *gradients = tn__call_allocate(&call, (int64_t)all, 3 * sizeof *gradients);
    if (!gradients)
        return tn__call_end_status(&call);
    tn_tensor *work = gradients + all;
    for (size_t i = 0; i < all; i++)
        if (tn_parameters_is_trained(parameters, i))
            work[n++] = tn_parameters_at(parameters, i);
    tn__note(&call, tn_grad(tn_mul(loss, tn_optimizer_loss_scale(optimizer)), n, work, gradients));
    average(&call, n, gradients, (double)examples, work);
    if (tn__agree(&call, "the gradients")) /* so that no rank steps alone */
        tn__note(&call, tn_optimizer_step(optimizer, n, work));
    free(gradients);
    return tn__call_end_status(&call);
}
