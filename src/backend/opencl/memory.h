/* Device memory. What other layers know as a `void *` is a cl_mem, or else names a part of the arena.
 *
 * With TN__CL_SLOW_BUFFER_ARGUMENTS, each buffer among a kernel's arguments adds to the time that a launch takes, which
 * is most of the time of small work. So small allocations share one buffer, the arena. A small kernel is given that
 * once, and NULL for each pointer into it. Sub-buffers would not do: they cost more than buffers. */
#ifndef TN_BACKEND_OPENCL_MEMORY_H
#define TN_BACKEND_OPENCL_MEMORY_H

#include "backend/opencl/context.h"

enum {
    TN__CL_CELL_BYTES = 256,
    TN__CL_ARENA_CELLS = 1 << 18,
    /* The cells after these are a reserve for tiny parts, so that a model's weights leave room for its activations. */
    TN__CL_COMMON_CELLS = TN__CL_ARENA_CELLS / 8 * 7,
    TN__CL_TINY_CELLS = 256,
    TN__CL_SMALL_POINTS = 1 << 18 /* the most in a small kernel, and the most f64 in a part of the arena */
};

typedef struct tn__cl_spot {
    cl_mem buffer;
    size_t start; /* in bytes */
} tn__cl_spot;

/* A part of the arena is named by the address of its first cell's mark. */
static inline tn__cl_spot tn__cl_locate(const tn__cl *cl, void *memory) {
    cl_mem arena = cl->arena.buffer;
    size_t cell = arena ? (uintptr_t)memory - (uintptr_t)cl->arena.marks : SIZE_MAX;
    return cell < TN__CL_ARENA_CELLS ? (tn__cl_spot){arena, cell * TN__CL_CELL_BYTES} : (tn__cl_spot){memory, 0};
}

/* Intel's GPUs report a limit of at most 4 GiB for one buffer, and go past it if the buffer has a flag and every kernel
 * that touches it a build option. These give the two, or 0 and "" within `reported_buffer_bytes`. The option may slow
 * kernels a little, so it is left out where tn_open_options lowers the limit to the reported one. */
cl_mem_flags tn__cl_large_buffer_flag(const tn__cl *cl, size_t bytes);
const char *tn__cl_large_buffer_option(const tn__cl *cl);

tn_status tn__cl_allocate(tn__backend *backend, size_t bytes, void **memory);
void tn__cl_release(tn__backend *backend, void *memory, size_t bytes);

/* Makes `*memory` a cl_mem, for code that knows no offsets. Its contents follow in the queue's order. */
tn_status tn__cl_isolate(tn__backend *backend, void **memory, size_t bytes);

void tn__cl_arena_close(tn__cl *cl);

#endif
