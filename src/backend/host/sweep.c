#include "backend/host/sweep.h"

#include "base/memory.h"

typedef struct job {
    const tn__host_sweep *sweep;
    tn__host_run run; /* but for the workspace */
} job;

static tn__host_run begin(const job *work, char *workspace) {
    tn__host_run run = work->run;
    run.workspace = workspace;
    tn__host_run_begin(&run);
    return run;
}

static tn__host_tile tile_at(const tn__host_sweep *sweep, int64_t down, int64_t across) {
    int64_t top = down * sweep->height, left = across * sweep->width;
    return (tn__host_tile){top, left, tn__min(sweep->height, sweep->lines - top),
                           tn__min(sweep->width, sweep->points - left)};
}

/* After how many of `count` steps a number changes its sign, or else `count`. */
static int64_t steps_to_other_sign(int64_t number, int64_t step, int64_t count) {
    if (step == 0 || (number < 0) == (step < 0))
        return count;
    return tn__min(number < 0 ? tn__ceil_div(-number, step) : number / -step + 1, count);
}

/* Cuts a tile where a select changes sides, so that no piece computes both. */
static void map_pieces(tn__host_run *run, tn__host_tile tile, uint32_t tested) {
    for (; tested; tested &= tested - 1) {
        int slot = __builtin_ctz(tested);
        const tn__host_access *position = &run->program->operands[slot].access;
        if (!tn__host_is_cut(run->program, slot))
            continue;
        int64_t down = position->down.stride[0], across = position->across.stride[0];
        int64_t number = position->offset + run->launch->shift[slot] + tile.top * down + tile.left * across;
        tn__host_tile first = {tile.top, tile.left, steps_to_other_sign(number, down, tile.height),
                               steps_to_other_sign(number, across, tile.width)};
        if (first.height == tile.height && first.width == tile.width)
            continue;
        map_pieces(run, first, tested & (tested - 1));
        if (first.height < tile.height)
            tile.top += first.height, tile.height -= first.height;
        else
            tile.left += first.width, tile.width -= first.width;
    }
    if (run->program->tiling.rows)
        tn__host_run_rows(run, 0, &tile);
    tn__host_run_tile(run, 0, &tile);
}

static void map_tiles(const void *context, int64_t first, int64_t end, char *workspace) {
    const tn__host_sweep *sweep = ((const job *)context)->sweep;
    tn__host_run run = begin(context, workspace);
    int64_t each_line = tn__ceil_div(sweep->points, sweep->width), down = first / each_line;
    for (int64_t task = first, across = first % each_line; task < end; task++) {
        tn__host_tile tile = tile_at(sweep, down, across);
        map_pieces(&run, tile, run.program->tested);
        if (++across == each_line)
            across = 0, down++;
    }
}

static tn__host_tile row_tile(const tn__host_sweep *sweep, int64_t block, int64_t index) {
    return sweep->base.program->tiling.rows_across ? tile_at(sweep, index, block) : tile_at(sweep, block, index);
}

static int64_t rows_in(const tn__host_sweep *sweep, const tn__host_tile *tile) {
    return sweep->base.program->tiling.rows_across ? tile->width : tile->height;
}

static char *record_of(const tn__host_sweep *sweep, const tn__host_run *run, int64_t block, int64_t part) {
    return (char *)run->launch->scratch + (size_t)(block * sweep->parts + part) * tn__host_record_bytes(run->program);
}

/* A task is a part of a block of rows. Parts count slowest, so that a thread's tasks lie together in memory. */
static void reduce_parts(const void *context, int64_t first, int64_t end, char *workspace) {
    const tn__host_sweep *sweep = ((const job *)context)->sweep;
    tn__host_run run = begin(context, workspace);
    int64_t blocks = tn__host_row_blocks(sweep);
    for (int64_t task = first; task < end; task++) {
        int64_t part = task / blocks, block = task % blocks;
        int64_t last = tn__min((part + 1) * sweep->part_tiles, run.program->tiling.row_tiles);
        tn__host_tile rows = row_tile(sweep, block, 0);
        for (int pass = 0; pass < run.program->passes; pass++) {
            tn__host_run_rows(&run, pass, &rows);
            for (int64_t index = part * sweep->part_tiles; index < last; index++) {
                tn__host_tile tile = row_tile(sweep, block, index);
                tn__host_run_tile(&run, pass, &tile);
            }
        }
        if (sweep->parts > 1)
            tn__host_run_export(&run, rows_in(sweep, &rows), record_of(sweep, &run, block, part));
        else
            tn__host_run_rows(&run, run.program->passes, &rows);
    }
}

static void join_parts(const void *context, int64_t first, int64_t end, char *workspace) {
    const tn__host_sweep *sweep = ((const job *)context)->sweep;
    tn__host_run run = begin(context, workspace);
    for (int64_t block = first; block < end; block++) {
        tn__host_tile rows = row_tile(sweep, block, 0);
        tn__host_run_rows(&run, 0, &rows);
        for (int64_t part = 0; part < sweep->parts; part++)
            tn__host_run_import(&run, rows_in(sweep, &rows), record_of(sweep, &run, block, part));
        tn__host_run_rows(&run, 1, &rows);
    }
}

void tn__host_sweep_run(const tn__host *host, const tn__host_sweep *sweep, const tn__launch *launch,
                        tn__host_supply *supply, const void *context, double cost) {
    const tn__host_program *program = sweep->base.program;
    job work = {sweep, {.program = program, .launch = launch, .supply = supply, .context = context}};
    cost = (cost + program->cost) * (double)sweep->lines * (double)sweep->points;
    if (sweep->parts == 0) {
        int64_t tiles = tn__ceil_div(sweep->lines, sweep->height) * tn__ceil_div(sweep->points, sweep->width);
        tn__host_parallel(host, tiles, cost, map_tiles, &work);
        return;
    }
    int64_t blocks = tn__host_row_blocks(sweep);
    tn__host_parallel(host, blocks * sweep->parts, cost, reduce_parts, &work);
    if (sweep->parts > 1)
        tn__host_parallel(host, blocks, (double)sweep->base.base.scratch_bytes, join_parts, &work);
}

static void run_alone(const tn__host *host, const tn__host_routine *routine, const tn__launch *launch) {
    tn__host_sweep_run(host, (const tn__host_sweep *)routine, launch, NULL, NULL, 0);
}

tn_status tn__host_prepare_sweep(const tn__host *host, const tn__kernel *kernel, tn__host_routine **routine) {
    tn__host_sweep *sweep = tn__allocate_zeroed(1, sizeof *sweep);
    if (!sweep)
        return tn__out_of_memory();
    *routine = &sweep->base;
    sweep->base.run = run_alone;
    return tn__host_sweep_plan(host, kernel, sweep);
}
