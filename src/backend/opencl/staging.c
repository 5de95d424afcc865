#include "backend/opencl/staging.h"

#include "backend/opencl/backlog.h"
#include "backend/opencl/memory.h"
#include "base/memory.h"
#include "base/parallel.h"
#include <string.h>

/* Transfers go round a ring of slots, so the host fills or empties one while the device works on another. */
enum {
    SLOT_COUNT = 3,
    SLOT_BYTES = 8 << 20,
    SMALL_BYTES = 256 << 10,  /* an upload up to this is always staged, so that it need not wait */
    THREAD_BYTES = 128 << 10, /* a thread's least share of a copy */
    COPY_THREADS = 16,
    ALIGNMENT = 64
};

/* A buffer in host memory, which stays mapped. The device never sees it: only the address goes into transfers. */
typedef struct pinned {
    cl_mem buffer;
    char *data;
    size_t bytes;
} pinned;

typedef struct ring_slot {
    pinned memory;
    cl_event busy; /* until the device has done with it */
} ring_slot;

typedef struct tn__cl_staging {
    ring_slot slots[SLOT_COUNT];
    size_t current, used; /* uploads share the current slot until it is full */
    pinned *lent;
    size_t lent_count, lent_capacity;
} staging;

static tn_status staging_open(tn__cl *cl) {
    if (!tn__cl_may_call()) /* a driver may keep pinned memory out of a child */
        return tn__cl_check(TN__CL_FORKED, "");
    if (!cl->staging)
        cl->staging = tn__allocate_zeroed(1, sizeof *cl->staging);
    return cl->staging ? TN_OK : tn__out_of_memory();
}

/* Maps on a queue of its own, since the main one may be busy for long. */
static tn_status pin(tn__cl *cl, size_t bytes, pinned *memory) {
    cl_int code;
    cl_command_queue queue = clCreateCommandQueue(cl->context, cl->device, 0, &code);
    TN__TRY(tn__cl_check(code, "clCreateCommandQueue"));
    cl_mem buffer =
        clCreateBuffer(cl->context, CL_MEM_ALLOC_HOST_PTR | tn__cl_large_buffer_flag(cl, bytes), bytes, NULL, &code);
    tn_status status = tn__cl_check(code, "clCreateBuffer");
    if (status == TN_OK) {
        char *data =
            clEnqueueMapBuffer(queue, buffer, CL_TRUE, CL_MAP_WRITE_INVALIDATE_REGION, 0, bytes, 0, NULL, NULL, &code);
        status = tn__cl_check(code, "clEnqueueMapBuffer");
        if (status == TN_OK)
            *memory = (pinned){buffer, data, bytes};
        else
            clReleaseMemObject(buffer);
    }
    clReleaseCommandQueue(queue);
    return status;
}

static void unpin(tn__cl *cl, const pinned *memory) {
    if (!memory->buffer)
        return;
    clEnqueueUnmapMemObject(cl->queue, memory->buffer, memory->data, 0, NULL, NULL);
    clFinish(cl->queue);
    clReleaseMemObject(memory->buffer);
}

tn_status tn__cl_pin(tn__cl *cl, size_t bytes, void **data) {
    TN__TRY(staging_open(cl));
    staging *ring = cl->staging;
    TN__TRY(tn__reserve(&ring->lent, &ring->lent_capacity, ring->lent_count + 1, sizeof *ring->lent));
    TN__TRY(pin(cl, bytes, &ring->lent[ring->lent_count]));
    *data = ring->lent[ring->lent_count++].data;
    return TN_OK;
}

void tn__cl_unpin(tn__cl *cl, void *data) {
    staging *ring = cl->staging;
    for (size_t i = 0; ring && i < ring->lent_count; i++)
        if (ring->lent[i].data == data) {
            unpin(cl, &ring->lent[i]);
            ring->lent[i] = ring->lent[--ring->lent_count];
            return;
        }
}

/* Whether the driver is as fast with this memory as it would be with a slot. */
static bool needs_no_staging(const tn__cl *cl, const void *data) {
    const staging *ring = cl->staging;
    for (size_t i = 0; i < ring->lent_count; i++)
        if ((uintptr_t)data - (uintptr_t)ring->lent[i].data < ring->lent[i].bytes)
            return true;
    return cl->base.info.unified_memory;
}

typedef struct copying {
    char *to;
    const char *from;
    size_t bytes;
} copying;

static void copy_chunk(const void *context, tn__chunk chunk) {
    const copying *c = context;
    size_t start = (size_t)chunk.first * ALIGNMENT, end = tn__min_size((size_t)chunk.end * ALIGNMENT, c->bytes);
    memcpy(c->to + start, c->from + start, end - start);
}

/* One core copies at a fraction of the bus's rate. */
static void copy(char *to, const char *from, size_t bytes) {
    int threads = (int)tn__min((int64_t)tn__min_size(bytes / THREAD_BYTES, COPY_THREADS), tn__thread_count());
    tn__parallel(threads, tn__ceil_div((int64_t)bytes, ALIGNMENT), copy_chunk, &(copying){to, from, bytes});
}

/* Makes a slot the host's to use. */
static tn_status claim(tn__cl *cl, ring_slot *slot) {
    if (!slot->memory.buffer)
        return pin(cl, SLOT_BYTES, &slot->memory);
    if (!slot->busy)
        return TN_OK;
    TN__TRY(tn__cl_check(clWaitForEvents(1, &slot->busy), "clWaitForEvents"));
    clReleaseEvent(slot->busy);
    slot->busy = NULL;
    return TN_OK;
}

static tn_status next_slot(tn__cl *cl) {
    staging *ring = cl->staging;
    TN__TRY(claim(cl, &ring->slots[ring->current])); /* a download that failed may have left it busy */
    TN__TRY(tn__cl_check(clEnqueueMarkerWithWaitList(cl->queue, 0, NULL, &ring->slots[ring->current].busy),
                         "clEnqueueMarkerWithWaitList"));
    ring->current = (ring->current + 1) % SLOT_COUNT;
    ring->used = 0;
    return tn__cl_check(clFlush(cl->queue), "clFlush");
}

static tn_status queue_write(const tn__cl *cl, const tn__cl_write *w) {
    return tn__cl_check(
        clEnqueueWriteBuffer(cl->queue, w->buffer, CL_FALSE, w->offset, w->bytes, w->data, 0, NULL, NULL),
        "clEnqueueWriteBuffer");
}

static tn_status run_write(const tn__cl_job *job) { return queue_write(job->cl, &job->write); }

static tn_status upload_piece(tn__cl *cl, cl_mem memory, size_t offset, const char *data, size_t bytes) {
    staging *ring = cl->staging;
    if (ring->used + bytes > SLOT_BYTES)
        TN__TRY(next_slot(cl));
    TN__TRY(claim(cl, &ring->slots[ring->current]));
    char *place = ring->slots[ring->current].memory.data + ring->used;
    copy(place, data, bytes);
    ring->used += (bytes + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
    tn__cl_write write = {memory, offset, bytes, place};
    tn__cl_job *job = tn__cl_job_begin(cl);
    tn_status status = job ? TN_OK : queue_write(cl, &write);
    if (job) {
        job->run = run_write;
        job->write = write;
        tn__cl_job_post();
    }
    cl->unflushed = true;
    return status;
}

tn_status tn__cl_upload(tn__backend *backend, void *memory, size_t offset, const void *data, size_t bytes) {
    tn__cl *cl = (tn__cl *)backend;
    tn__cl_spot spot = tn__cl_locate(cl, memory);
    offset += spot.start;
    TN__TRY(staging_open(cl));
    if (bytes > SMALL_BYTES && needs_no_staging(cl, data))
        return tn__cl_check(clEnqueueWriteBuffer(cl->queue, spot.buffer, CL_TRUE, offset, bytes, data, 0, NULL, NULL),
                            "clEnqueueWriteBuffer");
    for (size_t done = 0; done < bytes; done += SLOT_BYTES)
        TN__TRY(upload_piece(cl, spot.buffer, offset + done, (const char *)data + done,
                             tn__min_size(SLOT_BYTES, bytes - done)));
    return TN_OK;
}

/* Piece i comes through slot i modulo SLOT_COUNT. The queue is in order, so it follows any upload from that slot. */
static tn_status request_piece(tn__cl *cl, cl_mem memory, size_t offset, size_t bytes, size_t piece) {
    size_t start = piece * SLOT_BYTES;
    if (start >= bytes)
        return TN_OK;
    ring_slot *slot = &cl->staging->slots[piece % SLOT_COUNT];
    TN__TRY(claim(cl, slot));
    TN__TRY(tn__cl_check(clEnqueueReadBuffer(cl->queue, memory, CL_FALSE, offset + start,
                                             tn__min_size(SLOT_BYTES, bytes - start), slot->memory.data, 0, NULL,
                                             &slot->busy),
                         "clEnqueueReadBuffer"));
    return tn__cl_check_queued(cl, clFlush(cl->queue), "clFlush");
}

static tn_status read_now(tn__cl *cl, cl_mem memory, size_t offset, void *data, size_t bytes) {
    return tn__cl_check_queued(cl, clEnqueueReadBuffer(cl->queue, memory, CL_TRUE, offset, bytes, data, 0, NULL, NULL),
                               "clEnqueueReadBuffer");
}

/* One piece overlaps with nothing, so it can do without an event. */
static tn_status download_piece(tn__cl *cl, cl_mem memory, size_t offset, void *data, size_t bytes) {
    ring_slot *slot = &cl->staging->slots[0];
    TN__TRY(claim(cl, slot));
    TN__TRY(read_now(cl, memory, offset, slot->memory.data, bytes));
    copy(data, slot->memory.data, bytes);
    return TN_OK;
}

tn_status tn__cl_download(tn__backend *backend, void *memory, size_t offset, void *data, size_t bytes) {
    tn__cl *cl = (tn__cl *)backend;
    tn__cl_spot spot = tn__cl_locate(cl, memory);
    offset += spot.start;
    TN__TRY(staging_open(cl));
    if (needs_no_staging(cl, data))
        return read_now(cl, spot.buffer, offset, data, bytes);
    if (bytes <= SLOT_BYTES)
        return download_piece(cl, spot.buffer, offset, data, bytes);
    for (size_t piece = 0; piece < SLOT_COUNT; piece++)
        TN__TRY(request_piece(cl, spot.buffer, offset, bytes, piece));
    for (size_t piece = 0, start = 0; start < bytes; piece++, start += SLOT_BYTES) {
        ring_slot *slot = &cl->staging->slots[piece % SLOT_COUNT];
        TN__TRY(claim(cl, slot));
        copy((char *)data + start, slot->memory.data, tn__min_size(SLOT_BYTES, bytes - start));
        TN__TRY(request_piece(cl, spot.buffer, offset, bytes, piece + SLOT_COUNT));
    }
    return TN_OK;
}

void tn__cl_staging_close(tn__cl *cl) {
    staging *ring = cl->staging;
    if (!ring)
        return;
    for (size_t i = 0; i < SLOT_COUNT; i++) {
        unpin(cl, &ring->slots[i].memory);
        if (ring->slots[i].busy)
            clReleaseEvent(ring->slots[i].busy);
    }
    for (size_t i = 0; i < ring->lent_count; i++)
        unpin(cl, &ring->lent[i]);
    tn__free(ring->lent);
    tn__free(ring);
    cl->staging = NULL;
}
