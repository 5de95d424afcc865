/* Reading and writing a tensor or a box of it. */
#include "base/dtype.h"
#include "base/memory.h"
#include "interop/event.h"
#include "interop/sharing.h"

/* One transfer, checked. */
typedef struct transfer {
    tn__backend *backend;
    tn__tensor_info info;
    tn__layout box, host_box; /* in the tensor and in `data`, collapsed to one shape */
    char *data;
    size_t bytes; /* of the box */
    bool whole;
    tn_event **done;
} transfer;

void tn_transfer_defaults(tn_transfer_options *options, size_t size) {
    const tn_transfer_options defaults = {0};
    tn__give_options(options, size, &defaults, sizeof defaults);
}

/* `array` is the tensor, or the host's array; `whose` says which. */
static tn_status place_box(const char *whose, tn_dtype type, const tn_shape *array, const tn_shape *start,
                           const tn_shape *extent, tn__layout *box) {
    *box = tn__layout_dense(array);
    if (start->rank != array->rank || extent->rank != array->rank)
        return tn__raise(TN_ERR_SHAPE, "a box of %s%s needs %d sizes in its start and its extent, not %d and %d", whose,
                         tn__label_of(type, array).text, array->rank, start->rank, extent->rank);
    for (int d = 0; d < array->rank; d++) {
        if (start->size[d] < 0 || extent->size[d] < 0 || extent->size[d] > array->size[d] - start->size[d])
            return tn__raise(TN_ERR_INDEX, "the box of extent %s from %s does not lie inside %s%s",
                             tn__shape_label(extent).text, tn__shape_label(start).text, whose,
                             tn__label_of(type, array).text);
        box->offset += start->size[d] * box->stride[d];
    }
    box->shape = *extent;
    return TN_OK;
}

/* Drops axes of size 1, and joins neighbours that both sides run straight through. */
static void collapse_together(tn__layout *a, tn__layout *b) {
    int rank = 0;
    for (int d = 0; d < a->shape.rank; d++) {
        int64_t size = a->shape.size[d];
        if (size == 1)
            continue;
        if (rank > 0 && a->stride[rank - 1] == size * a->stride[d] && b->stride[rank - 1] == size * b->stride[d])
            size *= a->shape.size[--rank];
        a->stride[rank] = a->stride[d];
        b->stride[rank] = b->stride[d];
        a->shape.size[rank++] = size;
    }
    a->shape.rank = rank;
    b->shape = a->shape;
}

/* Fills in what the options leave at rank 0, and places the box on both sides. */
static tn_status place_boxes(tn_transfer_options *options, transfer *job) {
    const tn_shape *shape = &job->info.shape, origin = {.rank = shape->rank};
    if (options->start.rank == 0 && options->extent.rank == 0) {
        options->start = origin;
        options->extent = *shape;
    }
    TN__TRY(place_box("", job->info.type, shape, &options->start, &options->extent, &job->box));
    if (options->host_shape.rank == 0 && options->host_start.rank == 0) {
        options->host_start = origin;
        options->host_shape = options->extent;
    }
    TN__TRY(tn__shape_check(&options->host_shape));
    TN__TRY(place_box("the host's ", job->info.type, &options->host_shape, &options->host_start, &options->extent,
                      &job->host_box));
    collapse_together(&job->box, &job->host_box);
    return TN_OK;
}

static tn_status begin(tn_tensor t, void *data, size_t bytes, const tn_transfer_options *given, transfer *job) {
    tn_transfer_options options = {0};
    TN__TRY(tn__take_options(&options, sizeof options, given));
    *job = (transfer){.data = data, .done = options.done};
    if (options.done)
        *options.done = NULL;
    if (!tn__inspect_tensor(t, &job->info))
        return tn__frame_status();
    TN__TRY(place_boxes(&options, job));
    int64_t count = tn__shape_count(&options.extent);
    size_t element = tn__types[job->info.type].size, needed = (size_t)tn__shape_count(&options.host_shape) * element;
    if (bytes != needed)
        return tn__raise(TN_ERR_ARGUMENT, "%s is %zu bytes, not %zu",
                         tn__label_of(job->info.type, &options.host_shape).text, needed, bytes);
    if (bytes && !data)
        return tn__raise(TN_ERR_ARGUMENT, "the host's memory is NULL");
    job->bytes = (size_t)count * element;
    job->whole = count == job->info.count;
    TN__TRY(tn__follow_events(job->info.device, options.wait_count, options.wait_for));
    return tn__device_backend(job->info.device, &job->backend);
}

/* The element of a layout at row-major position `number` among its first `rank` axes. */
static size_t element_at(const tn__layout *layout, int rank, size_t number) {
    int64_t element = layout->offset, rest = (int64_t)number;
    for (int d = rank - 1; d >= 0; rest /= layout->shape.size[d--])
        element += rest % layout->shape.size[d] * layout->stride[d];
    return (size_t)element;
}

/* The elements that are adjacent on both sides. If that takes the last axis, `*rank` drops by one. */
static size_t take_row(const transfer *job, int *rank) {
    bool adjacent = *rank > 0 && job->box.stride[*rank - 1] == 1 && job->host_box.stride[*rank - 1] == 1;
    return adjacent ? (size_t)job->box.shape.size[--*rank] : 1;
}

/* Takes the box's last axes, as many as one block holds, and leaves in `*rank` how many remain. */
static tn__block take_block(const transfer *job, int *rank) {
    size_t element = tn__types[job->info.type].size;
    size_t counts[3] = {take_row(job, rank) * element}, pitches[3] = {1}, host_pitches[3] = {1};
    for (int i = 1; i < 3; i++) {
        int d = *rank > 0 ? --*rank : -1;
        counts[i] = d < 0 ? 1 : (size_t)job->box.shape.size[d];
        pitches[i] = d < 0 ? counts[i - 1] * pitches[i - 1] : (size_t)job->box.stride[d] * element;
        host_pitches[i] = d < 0 ? counts[i - 1] * host_pitches[i - 1] : (size_t)job->host_box.stride[d] * element;
    }
    return (tn__block){counts[0], counts[1], counts[2], 0, pitches[1], pitches[2], host_pitches[1], host_pitches[2]};
}

static tn_status queue_blocks(const transfer *job, void *memory, size_t offset, tn__direction direction) {
    size_t element = tn__types[job->info.type].size;
    int rank = job->box.shape.rank;
    tn__block block = take_block(job, &rank);
    for (size_t i = 0; i < job->bytes / (block.row_bytes * block.rows * block.slices); i++) {
        block.offset = offset + element_at(&job->box, rank, i) * element;
        char *data = job->data + element_at(&job->host_box, rank, i) * element;
        TN__TRY(job->backend->calls->interop->copy(job->backend, memory, &block, data, direction));
    }
    return TN_OK;
}

/* One run of bytes that may wait goes through the back end's staging, which is faster with ordinary memory. */
static tn_status move(const transfer *job, tn__buffer *buffer, size_t offset, tn__direction direction) {
    tn__backend *backend = job->backend;
    if (!job->done && tn__layout_is_dense(&job->box) && tn__layout_is_dense(&job->host_box)) {
        size_t element = tn__types[job->info.type].size;
        char *data = job->data + (size_t)job->host_box.offset * element;
        offset += (size_t)job->box.offset * element;
        return direction == TN__TO_HOST ? backend->calls->download(backend, buffer->memory, offset, data, job->bytes)
                                        : backend->calls->upload(backend, buffer->memory, offset, data, job->bytes);
    }
    TN__TRY(tn__isolate(buffer));
    tn_status status = queue_blocks(job, buffer->memory, offset, direction);
    if (status == TN_OK && job->done)
        return TN_OK;
    tn_status finished = backend->calls->finish(backend);
    return status != TN_OK ? status : finished;
}

static tn_status end(const transfer *job) { return job->done ? tn__mark_event(job->backend, job->done) : TN_OK; }

static tn_status fetch(tn_tensor t, const transfer *job) {
    tn__buffer *buffer;
    size_t offset;
    TN__TRY(job->done ? tn__verified_buffer(t, true, &buffer, &offset)
                      : tn__finished_buffer(t, job->info.device, &buffer, &offset));
    tn_status status = job->bytes ? tn__backend_guard(job->backend, move(job, buffer, offset, TN__TO_HOST)) : TN_OK;
    tn__buffer_release(buffer);
    return status == TN_OK ? end(job) : status;
}

static tn_status read_box(tn_tensor t, void *out, size_t bytes, const tn_transfer_options *options) {
    transfer job;
    TN__TRY(begin(t, out, bytes, options, &job));
    tn__device_hold(job.info.device);
    tn_status status = fetch(t, &job);
    tn__device_drop(job.info.device);
    return status;
}

/* The whole goes into a new buffer, so the old value is neither evaluated nor copied. */
static tn_status store(tn_tensor t, const transfer *job) {
    const tn__tensor_info *info = &job->info;
    tn__buffer *buffer;
    if (!job->whole) {
        TN__TRY(tn__own_buffer_to_write(t, true, &buffer));
        return tn__backend_guard(job->backend, move(job, buffer, 0, TN__TO_DEVICE));
    }
    TN__TRY(tn__buffer_acquire(job->backend, job->bytes, &buffer));
    tn_tensor value = tn__from_buffer(info->device, info->type, info->shape, buffer);
    TN__TRY(tn__frame_status());
    TN__TRY(tn__backend_guard(job->backend, move(job, buffer, 0, TN__TO_DEVICE)));
    return tn_rebind(t, value);
}

/* Bools go through a copy of zeros and ones, which the transfer must have done with before it is freed. */
static tn_status store_bools(tn_tensor t, transfer job) {
    char *clean = tn__allocate(job.bytes, 1);
    if (!clean)
        return tn__out_of_memory();
    int rank = job.box.shape.rank;
    size_t length = take_row(&job, &rank);
    for (size_t row = 0; row < job.bytes / length; row++) {
        const char *given = job.data + element_at(&job.host_box, rank, row);
        for (size_t i = 0; i < length; i++)
            clean[row * length + i] = (char)(given[i] != 0);
    }
    job.data = clean;
    job.host_box = tn__layout_dense(&job.box.shape);
    job.done = NULL;
    tn_status status = store(t, &job);
    tn__free(clean);
    return status;
}

static tn_status write_box(tn_tensor t, const void *data, size_t bytes, const tn_transfer_options *options) {
    transfer job;
    TN__TRY(begin(t, (void *)data, bytes, options, &job));
    tn__device_hold(job.info.device);
    tn_status status = job.bytes == 0 ? TN_OK : job.info.type == TN_BOOL ? store_bools(t, job) : store(t, &job);
    if (status == TN_OK)
        status = end(&job);
    else if (job.done)
        job.backend->calls->finish(job.backend);
    tn__device_drop(job.info.device);
    return status;
}

tn_status tn_read_with(tn_tensor t, void *out, size_t bytes, const tn_transfer_options *options) {
    tn__enter_locked(__func__);
    return tn__leave_status(read_box(t, out, bytes, options));
}

tn_status tn_read_box(tn_tensor t, tn_shape start, tn_shape extent, void *out, size_t bytes) {
    tn__enter_locked(__func__);
    const tn_transfer_options options = {.size = sizeof options, .start = start, .extent = extent};
    return tn__leave_status(read_box(t, out, bytes, &options));
}

tn_status tn_write_with(tn_tensor t, const void *data, size_t bytes, const tn_transfer_options *options) {
    tn__enter_locked(__func__);
    return tn__leave_status(write_box(t, data, bytes, options));
}

tn_status tn_write(tn_tensor t, const void *data, size_t bytes) {
    tn__enter_locked(__func__);
    return tn__leave_status(write_box(t, data, bytes, NULL));
}

tn_status tn_write_box(tn_tensor t, tn_shape start, tn_shape extent, const void *data, size_t bytes) {
    tn__enter_locked(__func__);
    const tn_transfer_options options = {.size = sizeof options, .start = start, .extent = extent};
    return tn__leave_status(write_box(t, data, bytes, &options));
}
