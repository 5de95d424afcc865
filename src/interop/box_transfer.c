/* Reading and writing a tensor or a box of it. */
#include "base/dtype.h"
#include "base/memory.h"
#include "interop/event.h"
#include "interop/sharing.h"

/* One transfer, checked. */
typedef struct transfer {
    tn__backend *backend;
    tn__tensor_info info;
    tn__layout box; /* collapsed */
    char *data;
    size_t bytes;
    bool whole;
    tn_event **done;
} transfer;

void tn_transfer_defaults(tn_transfer_options *options, size_t size) {
    const tn_transfer_options defaults = {0};
    tn__give_options(options, size, &defaults, sizeof defaults);
}

static tn_status place_box(const tn__tensor_info *info, const tn_shape *start, const tn_shape *extent,
                           tn__layout *box) {
    const tn_shape *shape = &info->shape;
    *box = tn__layout_dense(shape);
    if (start->rank == 0 && extent->rank == 0)
        return TN_OK;
    if (start->rank != shape->rank || extent->rank != shape->rank)
        return tn__raise(TN_ERR_SHAPE, "a box of %s needs %d sizes in its start and its extent, not %d and %d",
                         tn__tensor_label(info).text, shape->rank, start->rank, extent->rank);
    for (int d = 0; d < shape->rank; d++) {
        if (start->size[d] < 0 || extent->size[d] < 0 || extent->size[d] > shape->size[d] - start->size[d])
            return tn__raise(TN_ERR_INDEX, "the box of extent %s from %s does not lie inside %s",
                             tn__shape_label(extent).text, tn__shape_label(start).text, tn__tensor_label(info).text);
        box->offset += start->size[d] * box->stride[d];
    }
    box->shape = *extent;
    return TN_OK;
}

static tn_status begin(tn_tensor t, void *data, size_t bytes, const tn_transfer_options *given, transfer *job) {
    tn_transfer_options options = {0};
    TN__TRY(tn__take_options(&options, sizeof options, given));
    *job = (transfer){.data = data, .bytes = bytes, .done = options.done};
    if (options.done)
        *options.done = NULL;
    if (!tn__inspect_tensor(t, &job->info))
        return tn__frame_status();
    TN__TRY(place_box(&job->info, &options.start, &options.extent, &job->box));
    int64_t count = tn__shape_count(&job->box.shape);
    size_t needed = (size_t)count * tn__types[job->info.type].size;
    if (bytes != needed)
        return tn__raise(TN_ERR_ARGUMENT, "%s is %zu bytes, not %zu",
                         tn__label_of(job->info.type, &job->box.shape).text, needed, bytes);
    if (bytes && !data)
        return tn__raise(TN_ERR_ARGUMENT, "the host's memory is NULL");
    job->whole = count == job->info.count;
    job->box = tn__layout_collapsed(&job->box);
    TN__TRY(tn__follow_events(job->info.device, options.wait_count, options.wait_for));
    return tn__device_backend(job->info.device, &job->backend);
}

/* Takes the box's last axes, as many as one block holds, and leaves the rest in `outer`. */
static tn__block take_block(tn__layout *outer, size_t element) {
    size_t counts[2] = {1, 1}, pitches[2], row_bytes = element;
    int32_t *rank = &outer->shape.rank;
    if (*rank > 0 && outer->stride[*rank - 1] == 1)
        row_bytes *= (size_t)outer->shape.size[--*rank];
    for (size_t i = 0, span = row_bytes; i < 2; span = counts[i] * pitches[i], i++) {
        pitches[i] = span;
        if (*rank > 0) {
            counts[i] = (size_t)outer->shape.size[--*rank];
            pitches[i] = (size_t)outer->stride[*rank] * element;
        }
    }
    return (tn__block){row_bytes, counts[0], counts[1], 0, pitches[0], pitches[1], row_bytes, row_bytes * counts[0]};
}

static tn_status queue_blocks(const transfer *job, void *memory, size_t offset, tn__direction direction) {
    size_t element = tn__types[job->info.type].size;
    tn__layout outer = job->box;
    tn__block block = take_block(&outer, element);
    size_t block_bytes = block.row_bytes * block.rows * block.slices;
    for (size_t i = 0; i < job->bytes / block_bytes; i++) {
        int64_t first = outer.offset, rest = (int64_t)i;
        for (int d = outer.shape.rank - 1; d >= 0; rest /= outer.shape.size[d--])
            first += rest % outer.shape.size[d] * outer.stride[d];
        block.offset = offset + (size_t)first * element;
        TN__TRY(
            job->backend->calls->interop->copy(job->backend, memory, &block, job->data + i * block_bytes, direction));
    }
    return TN_OK;
}

/* One run of bytes that may wait goes through the back end's staging, which is faster with ordinary memory. */
static tn_status move(const transfer *job, tn__buffer *buffer, size_t offset, tn__direction direction) {
    tn__backend *backend = job->backend;
    if (!job->done && tn__layout_is_dense(&job->box)) {
        offset += (size_t)job->box.offset * tn__types[job->info.type].size;
        return direction == TN__TO_HOST
                   ? backend->calls->download(backend, buffer->memory, offset, job->data, job->bytes)
                   : backend->calls->upload(backend, buffer->memory, offset, job->data, job->bytes);
    }
    TN__TRY(tn__isolate(buffer));
    tn_status status = queue_blocks(job, buffer->memory, offset, direction);
    if (status == TN_OK && job->done)
        return TN_OK;
    tn_status finished = backend->calls->finish(backend);
    return status != TN_OK ? status : finished;
}

static tn_status end(const transfer *job) { return job->done ? tn__mark_event(job->backend, job->done) : TN_OK; }

static tn_status read_box(tn_tensor t, void *out, size_t bytes, const tn_transfer_options *options) {
    transfer job;
    tn__buffer *buffer;
    size_t offset;
    TN__TRY(begin(t, out, bytes, options, &job));
    TN__TRY(tn__verified_buffer(t, true, &buffer, &offset));
    tn_status status = bytes ? tn__backend_guard(job.backend, move(&job, buffer, offset, TN__TO_HOST)) : TN_OK;
    tn__buffer_release(buffer);
    return status == TN_OK ? end(&job) : status;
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
    for (size_t i = 0; i < job.bytes; i++)
        clean[i] = (char)(job.data[i] != 0);
    job.data = clean;
    job.done = NULL;
    tn_status status = store(t, &job);
    tn__free(clean);
    return status;
}

static tn_status write_box(tn_tensor t, const void *data, size_t bytes, const tn_transfer_options *options) {
    transfer job;
    TN__TRY(begin(t, (void *)data, bytes, options, &job));
    tn_status status = bytes == 0 ? TN_OK : job.info.type == TN_BOOL ? store_bools(t, job) : store(t, &job);
    if (status == TN_OK)
        return end(&job);
    if (job.done)
        job.backend->calls->finish(job.backend);
    return status;
}

tn_status tn_read_with(tn_tensor t, void *out, size_t bytes, const tn_transfer_options *options) {
    tn__enter_locked(__func__);
    return tn__leave_locked(read_box(t, out, bytes, options));
}

tn_status tn_read_box(tn_tensor t, tn_shape start, tn_shape extent, void *out, size_t bytes) {
    tn__enter_locked(__func__);
    const tn_transfer_options options = {.size = sizeof options, .start = start, .extent = extent};
    return tn__leave_locked(read_box(t, out, bytes, &options));
}

tn_status tn_write_with(tn_tensor t, const void *data, size_t bytes, const tn_transfer_options *options) {
    tn__enter_locked(__func__);
    return tn__leave_locked(write_box(t, data, bytes, options));
}

tn_status tn_write(tn_tensor t, const void *data, size_t bytes) {
    tn__enter_locked(__func__);
    return tn__leave_locked(write_box(t, data, bytes, NULL));
}

tn_status tn_write_box(tn_tensor t, tn_shape start, tn_shape extent, const void *data, size_t bytes) {
    tn__enter_locked(__func__);
    const tn_transfer_options options = {.size = sizeof options, .start = start, .extent = extent};
    return tn__leave_locked(write_box(t, data, bytes, &options));
}
