/* A few rows times weights that stay as they are stored; see backend/gemv.h. A task takes bands of the weights' lines,
 * and runs the program over their products a tile at a time, whose lines stay in the cache for all rows. */
#include "backend/host/gemv.h"

#include "backend/host/program.h"
#include "base/memory.h"
#include <stdio.h>
#include <string.h>

enum { BAND = 16, TILE = 256, LINES = TN__HOST_GEMV_LINES };

typedef struct gemv {
    tn__host_routine base;
    const tn__host_gemv_loops *loops;
    tn__host_weights weights; /* without their planes */
    int matrices;
    int64_t rows, lines, tile_width;
    tn_dtype types[TN__MAX_OPERANDS];
    int64_t offsets[TN__MAX_OPERANDS];
    size_t room; /* a place in the workspace */
} gemv;

typedef struct job {
    const gemv *gemv;
    const tn__launch *launch;
    tn__host_weights weights[2];
} job;

static const char *operand_at(const job *work, int slot, int64_t element) {
    const gemv *g = work->gemv;
    return tn__host_address(work->launch, slot, g->offsets[slot] + element, tn__types[g->types[slot]].size);
}

static float *staged_row(const job *work, int64_t row) {
    return (float *)work->launch->scratch + row * tn__round_up(tn__host_staged_floats(work->gemv->weights.depth), 16);
}

typedef struct worker {
    const job *job;
    const tn__host_weights *weights;
    float *room;
} worker;

/* Where the last lines are too few for one call, it takes some earlier ones again. */
static const void *supply(const void *context, const tn__host_tile *tile, void *room) {
    const worker *self = context;
    const gemv *g = self->job->gemv;
    for (int64_t row = 0; row < tile->height; row++) {
        const float *x = staged_row(self->job, tile->top + row);
        for (int64_t done = 0; done < tile->width; done += LINES) {
            float *out = (float *)room + row * tile->width + done, last[LINES];
            int64_t again = tn__max(done + LINES - tile->width, 0);
            g->loops->multiply(self->weights, x, tile->left + done - again, again ? last : out, self->room);
            if (again)
                memcpy(out, last + again, (size_t)(LINES - again) * sizeof *out);
        }
    }
    return room;
}

static void multiply_bands(const void *context, int64_t first, int64_t end, char *workspace) {
    const job *work = context;
    const gemv *g = work->gemv;
    tn__host_run run = {.program = g->base.program,
                        .launch = work->launch,
                        .workspace = workspace,
                        .supply = supply,
                        .context = &(worker){work, &work->weights[0], (float *)(workspace + g->room)},
                        .second_context = &(worker){work, &work->weights[1], (float *)(workspace + g->room)}};
    tn__host_run_begin(&run);
    for (int64_t left = first * BAND, right = tn__min(end * BAND, g->lines); left < right; left += g->tile_width)
        tn__host_run_tile(&run, 0, &(tn__host_tile){0, left, g->rows, tn__min(g->tile_width, right - left)});
}

static void run_gemv(const tn__host *host, const tn__host_routine *routine, const tn__launch *launch) {
    const gemv *g = (const gemv *)routine;
    job work = {g, launch, {g->weights, g->weights}};
    tn__packing packing = tn__packing_of(g->weights.format);
    for (int matrix = 0; matrix < g->matrices; matrix++) {
        for (tn__plane plane = 0; plane < TN__PLANE_COUNT; plane++) {
            int slot = tn__plane_slot(&packing, matrix, plane);
            work.weights[matrix].planes[plane] = slot ? operand_at(&work, slot, 0) : NULL;
        }
    }
    for (int64_t row = 0; row < g->rows; row++)
        g->loops->stage(&g->weights, operand_at(&work, 0, row * g->weights.depth), g->types[0], staged_row(&work, row));
    double cost = (double)(g->rows * g->lines) * ((double)(g->matrices * g->weights.depth) + routine->program->cost);
    tn__host_parallel(host, tn__ceil_div(g->lines, BAND), cost, multiply_bands, &work);
}

const tn__host_gemv_loops *tn__host_gemv_loops_of(const tn__host *host) {
#if defined(__x86_64__)
    if (host->loops != &tn__host_portable_loops)
        return &tn__host_avx2_gemv;
#endif
    (void)host;
    return &tn__host_portable_gemv;
}

tn_status tn__host_prepare_gemv(const tn__host *host, const tn__kernel *kernel, tn__host_routine **routine) {
    gemv *g = tn__allocate_zeroed(1, sizeof *g);
    if (!g)
        return tn__out_of_memory();
    *routine = &g->base;
    g->base.run = run_gemv;
    g->loops = tn__host_gemv_loops_of(host);
    for (int slot = 0; slot < kernel->direct_count; slot++) {
        g->types[slot] = kernel->operands[slot].type;
        g->offsets[slot] = kernel->operands[slot].layout.offset;
    }
    int64_t depth = kernel->operands[0].layout.shape.size[1];
    g->weights = (tn__host_weights){.format = kernel->parameters.format, .type = g->types[1], .depth = depth};
    tn__packing packing = tn__packing_of(g->weights.format);
    g->matrices = tn__gemv_matrices(&packing, kernel->direct_count);
    g->rows = kernel->result.size[0];
    g->lines = kernel->result.size[1];
    g->tile_width = tn__round_up(tn__ceil_div(TILE, g->rows), BAND);

    tn__host_tiling tiling = {.grid = tn__host_grid_of(kernel->space.rank, kernel->first_axis[TN__COLUMNS]),
                              .points = g->rows * g->tile_width,
                              .row_tiles = 1};
    TN__TRY(tn__host_program_make(host, kernel, &tiling, &g->base));
    g->room = tn__host_claim(&g->base.workspace_bytes, tn__host_room_floats(depth), sizeof(float));
    for (int64_t row = 0; row < g->rows; row++)
        tn__host_claim(&g->base.base.scratch_bytes, tn__host_staged_floats(depth), sizeof(float));
    (void)snprintf(g->base.base.summary, sizeof g->base.base.summary, "gemv [%lld, %lld] @ %d x [%lld]",
                   (long long)g->rows, (long long)depth, g->matrices, (long long)g->lines);
    return TN_OK;
}
