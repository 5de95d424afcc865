#include "backend/opencl/memory.h"

#include "base/memory.h"
#include <string.h>

enum { FREE, TAKEN, ARENA_BYTES = TN__CL_ARENA_CELLS * TN__CL_CELL_BYTES };

cl_mem_flags tn__cl_large_buffer_flag(const tn__cl *cl, size_t bytes) {
    const cl_mem_flags allow_unrestricted_size_intel = 1 << 23; /* Khronos's headers lack it */
    return bytes > cl->reported_buffer_bytes && *tn__cl_large_buffer_option(cl) ? allow_unrestricted_size_intel : 0;
}

const char *tn__cl_large_buffer_option(const tn__cl *cl) {
    return cl->base.info.max_buffer_bytes > cl->reported_buffer_bytes ? " -cl-intel-greater-than-4GB-buffer-required"
                                                                      : "";
}

/* Drivers put off finding the memory until a buffer's first use. Moving it to the device makes a shortage show here,
 * before any of a plan has run. Where memory is unified, the host flag lets a mapping go without a copy. */
static tn_status create_buffer(tn__cl *cl, size_t bytes, cl_mem *made) {
    bool unified = cl->base.info.unified_memory;
    cl_int code;
    cl_mem_flags flags =
        CL_MEM_READ_WRITE | (unified ? CL_MEM_ALLOC_HOST_PTR : 0) | tn__cl_large_buffer_flag(cl, bytes);
    cl_mem buffer = clCreateBuffer(cl->context, flags, bytes, NULL, &code);
    TN__TRY(tn__cl_check(code, "clCreateBuffer"));
    if (!unified)
        code =
            clEnqueueMigrateMemObjects(cl->queue, 1, &buffer, CL_MIGRATE_MEM_OBJECT_CONTENT_UNDEFINED, 0, NULL, NULL);
    if (code == CL_SUCCESS)
        *made = buffer;
    else
        clReleaseMemObject(buffer);
    return tn__cl_check(code, "clEnqueueMigrateMemObjects");
}

static size_t cells_for(size_t bytes) { return (bytes + TN__CL_CELL_BYTES - 1) / TN__CL_CELL_BYTES; }

static tn_status open_arena(tn__cl *cl) {
    if (!cl->arena.marks)
        cl->arena.marks = tn__allocate_zeroed(TN__CL_ARENA_CELLS, 1);
    if (!cl->arena.marks)
        return tn__out_of_memory();
    cl_mem buffer = cl->arena.buffer;
    if (!buffer)
        TN__TRY(create_buffer(cl, ARENA_BYTES, &buffer));
    cl->arena.buffer = buffer;
    return TN_OK;
}

/* Takes the zone's first free run after the last one taken, or returns NULL. The search starts over only when much has
 * been freed, so its cost stays in proportion to the memory that is handed out. */
static void *take_from(unsigned char *marks, size_t cells, tn__cl_zone *zone, size_t count) {
    if (zone->freed >= cells / 16)
        *zone = (tn__cl_zone){0};
    for (size_t run = 0; zone->next < cells;) {
        run = marks[zone->next++] == FREE ? run + 1 : 0;
        if (run == count)
            return memset(marks + zone->next - count, TAKEN, count);
    }
    return NULL;
}

static void *take_cells(tn__cl_arena *arena, size_t count) {
    void *taken = count <= TN__CL_TINY_CELLS
                      ? take_from(arena->marks + TN__CL_COMMON_CELLS, TN__CL_ARENA_CELLS - TN__CL_COMMON_CELLS,
                                  &arena->reserve, count)
                      : NULL;
    return taken ? taken : take_from(arena->marks, TN__CL_COMMON_CELLS, &arena->common, count);
}

tn_status tn__cl_allocate(tn__backend *backend, size_t bytes, void **memory) {
    tn__cl *cl = (tn__cl *)backend;
    if (cl->quirks & TN__CL_SLOW_BUFFER_ARGUMENTS && bytes <= TN__CL_SMALL_POINTS * sizeof(double)) {
        tn__cl_enter(&cl->arena.lock);
        tn_status status = open_arena(cl);
        *memory = status == TN_OK ? take_cells(&cl->arena, cells_for(bytes)) : NULL;
        tn__cl_leave(&cl->arena.lock);
        if (*memory || status != TN_OK)
            return status;
    }
    cl_mem buffer = NULL;
    TN__TRY(create_buffer(cl, bytes, &buffer));
    *memory = buffer;
    return TN_OK;
}

void tn__cl_release(tn__backend *backend, void *memory, size_t bytes) {
    tn__cl *cl = (tn__cl *)backend;
    if (tn__cl_locate(cl, memory).buffer == memory) {
        cl->releases++;
        clReleaseMemObject(memory);
    } else {
        tn__cl_enter(&cl->arena.lock);
        /* NOLINTNEXTLINE(clang-analyzer-core.NonNullParamChecker): it is among the marks */
        memset(memory, FREE, cells_for(bytes));
        bool is_common = tn__cl_locate(cl, memory).start / TN__CL_CELL_BYTES < TN__CL_COMMON_CELLS;
        (is_common ? &cl->arena.common : &cl->arena.reserve)->freed += cells_for(bytes);
        tn__cl_leave(&cl->arena.lock);
    }
}

tn_status tn__cl_isolate(tn__backend *backend, void **memory, size_t bytes) {
    tn__cl *cl = (tn__cl *)backend;
    tn__cl_spot spot = tn__cl_locate(cl, *memory);
    if (spot.buffer == *memory)
        return TN_OK;
    cl_mem own = NULL;
    TN__TRY(create_buffer(cl, bytes, &own));
    cl_int code = clEnqueueCopyBuffer(cl->queue, spot.buffer, own, spot.start, 0, bytes, 0, NULL, NULL);
    tn__cl_release(backend, code == CL_SUCCESS ? *memory : own, bytes);
    if (code == CL_SUCCESS)
        *memory = own;
    return tn__cl_check(code, "clEnqueueCopyBuffer");
}

void tn__cl_arena_close(tn__cl *cl) {
    if (cl->arena.buffer)
        clReleaseMemObject(cl->arena.buffer);
    tn__free(cl->arena.marks);
}
