/* Batches of rows, gathered on the device through one stored permutation for each epoch. */
#include "nn/layer.h"

#include <inttypes.h>
#include <tenon/create.h>
#include <tenon/index.h>
#include <tenon/train.h>

struct tn_batches {
    tn_batches_options options;
    uint64_t seed;
    int64_t rows, batch_size, per_epoch;
    int64_t epoch; /* that `order` belongs to, or -1 */
    tn_tensor order;
    size_t count;
    tn_tensor tensors[];
};

/* Orders draw from the far half of the seed's stream, so that a model may be initialised from the same seed. Each epoch
 * has room there for this many numbers a row. */
#define FIRST_COUNTER (UINT64_C(1) << 63)
enum { DRAWS_PER_ROW = 4 };

static const tn_batches_options defaults = {.size = sizeof defaults, .shuffle = true, .drop_last = true};

void tn_batches_defaults(tn_batches_options *options, size_t size) {
    tn__give_options(options, size, &defaults, sizeof defaults);
}

static tn_status check_tensors(size_t n, const tn_tensor *tensors, tn__tensor_info *first) {
    if (n == 0 || !tensors)
        return tn__raise(TN_ERR_ARGUMENT, "there are no tensors to draw from");
    for (size_t i = 0; i < n; i++) {
        tn__tensor_info info;
        if (!tn__inspect_tensor(tensors[i], &info))
            return tn__frame_status();
        if (i == 0)
            *first = info;
        if (info.shape.rank == 0)
            return tn__raise(TN_ERR_SHAPE, "tensor %zu is a scalar, and has no rows", i);
        if (info.shape.size[0] != first->shape.size[0])
            return tn__raise(TN_ERR_SHAPE, "the tensors differ in length: %s and %s", tn__tensor_label(first).text,
                             tn__tensor_label(&info).text);
        if (info.device != first->device)
            return tn__raise(TN_ERR_DEVICE, "the tensors are on different devices");
    }
    return TN_OK;
}

static tn_status build(size_t n, const tn_tensor *tensors, int64_t batch_size, uint64_t seed, tn_batches **out,
                       const tn_batches_options *given) {
    tn_batches_options options = defaults;
    tn__tensor_info first = {0};
    TN__TRY(tn__take_options(&options, sizeof options, given));
    TN__TRY(check_tensors(n, tensors, &first));
    int64_t rows = first.shape.size[0];
    int64_t per_epoch = batch_size < 1 ? 0 : rows / batch_size + (!options.drop_last && rows % batch_size != 0);
    if (per_epoch == 0)
        return tn__raise(TN_ERR_ARGUMENT, "%" PRId64 " rows make no batch of %" PRId64, rows, batch_size);
    tn_batches *batches = *out = tn__allocate(1, sizeof *batches + n * sizeof *tensors);
    if (!batches)
        return tn__out_of_memory();
    *batches = (tn_batches){options, seed, rows, batch_size < rows ? batch_size : rows, per_epoch, -1, TN_NONE, n};
    batches->order = tn_keep(tn_zeros(first.device, TN_I64, TN_SHAPE(rows)));
    for (size_t i = 0; i < n; i++)
        batches->tensors[i] = tn_keep(tensors[i]);
    return tn_assign_many(n, batches->tensors, tensors); /* so that they are stored, and not computed for each batch */
}

tn_status tn_batches_create(size_t n, const tn_tensor *tensors, int64_t batch_size, uint64_t seed,
                            tn_batches **batches) {
    return tn_batches_create_with(n, tensors, batch_size, seed, batches, NULL);
}

tn_status tn_batches_create_with(size_t n, const tn_tensor *tensors, int64_t batch_size, uint64_t seed,
                                 tn_batches **batches, const tn_batches_options *options) {
    tn__enter("tn_batches_create");
    if (!batches)
        return tn__leave_status(tn__raise(TN_ERR_ARGUMENT, "the place for the batches is NULL"));
    *batches = NULL;
    tn_status status = tn__leave_status(build(n, tensors, batch_size, seed, batches, options));
    if (status != TN_OK) {
        tn_batches_free(*batches);
        *batches = NULL;
    }
    return status;
}

void tn_batches_free(tn_batches *batches) {
    if (!batches)
        return;
    for (size_t i = 0; i < batches->count; i++)
        tn_free(batches->tensors[i]);
    tn_free(batches->order);
    tn__free(batches);
}

int64_t tn_batches_per_epoch(const tn_batches *batches) { return batches ? batches->per_epoch : 0; }

/* The order is evaluated at once, so that an epoch's first step has the plan of all the others. */
static tn_status shuffle(tn_batches *batches, int64_t epoch) {
    tn_rng rng = {batches->seed, FIRST_COUNTER + (uint64_t)epoch * (uint64_t)batches->rows * DRAWS_PER_ROW};
    tn_tensor order = tn_permutation(tn_device_of(batches->order), batches->rows, &rng);
    TN__TRY(tn_eval(1, &order));
    TN__TRY(tn_assign(batches->order, order));
    batches->epoch = epoch;
    return TN_OK;
}

static tn_status draw(tn_batches *batches, int64_t number, size_t n, tn_tensor *parts) {
    if (!batches)
        return tn__raise(TN_ERR_ARGUMENT, "the batches are NULL");
    if (n != batches->count)
        return tn__raise(TN_ERR_ARGUMENT, "a batch has %zu parts, but there is room for %zu", batches->count, n);
    if (number < 0)
        return tn__raise(TN_ERR_INDEX, "there is no batch %" PRId64, number);
    int64_t epoch = number / batches->per_epoch, start = number % batches->per_epoch * batches->batch_size;
    if (!batches->options.shuffle) {
        for (size_t i = 0; i < n; i++)
            parts[i] = tn_slice_axis(batches->tensors[i], start, start + batches->batch_size, 0);
        return TN_OK;
    }
    if (epoch != batches->epoch)
        TN__TRY(shuffle(batches, epoch));
    tn_tensor picks = tn_slice_axis(batches->order, start, start + batches->batch_size, 0);
    for (size_t i = 0; i < n; i++) {
        tn_shape along = tn__shape_along(tn_shape_of(batches->tensors[i]).rank, 0, tn_count(picks));
        parts[i] = tn__gather(batches->tensors[i], tn__reshaped(picks, along), 0);
    }
    return TN_OK;
}

tn_status tn_batches_get(tn_batches *batches, int64_t number, size_t n, tn_tensor *parts) {
    tn__enter(__func__);
    if (!parts)
        return tn__leave_status(tn__raise(TN_ERR_ARGUMENT, "the place for the parts is NULL"));
    return tn__leave_many(draw(batches, number, n, parts), n, parts);
}
