#include "backend/host/sweep.h"

#include "base/memory.h"
#include <stdio.h>
#include <stdlib.h>

enum {
    MAP_TILE = 512,           /* points: many registers of this size share the first-level cache */
    REGISTER_BYTES = 1 << 14, /* that they may take of it; see roomy_points */
    AMPLE_TILE = 2048,        /* which is never made smaller for the sake of a team */
    LARGEST_TILE = 1 << 14,
    REDUCE_TILE = 1024,       /* larger, since each tile ends in a horizontal step */
    LARGE_REDUCE_TILE = 8192, /* see reduction_points */
    LONGEST_FOLD = 4096,      /* a line is added up lane by lane, with an error that grows with its length */
    TRANSPOSE_TILE = 64,      /* of a tile that some operand crosses against its memory order */
    WINDOW_CHANNELS = 128,    /* so that a tile of a stencil or a pool has a good run of pixels */
    SHORT_ROW = 24,           /* shorter rows fill no vectors, so they are transposed and reduced side by side */
    SHORT_ROWS_TILE = 3072,   /* which has long lines even then */
    WHOLE_ROW = 1 << 14,      /* the longest row whose values are kept from pass to pass */
    CACHED_POINTS = 1 << 16,  /* that several passes can read without leaving the second-level cache */
    ENOUGH_TASKS = 128,       /* for any team; it must not depend on the threads, since it shapes the sums */
    ENOUGH_TILES = 32,
    LEAST_PART_TILES = 8
};

/* Whether an instruction reaches memory at every point. */
static bool streams(const tn__instruction *instruction) {
    return instruction->level == TN__PER_ELEMENT &&
           (instruction->opcode == TN__OP_LOAD || instruction->opcode == TN__OP_STORE ||
            instruction->opcode == TN__OP_GATHER);
}

/* Of the axes `first` to `end - 1`, the one along which a layout moves least in memory, or -1 if it stays put. */
static int finest_axis(const tn__layout *layout, int first, int end) {
    int finest = -1;
    for (int d = first; d < end; d++)
        if (layout->stride[d] && (finest < 0 || llabs(layout->stride[d]) <= llabs(layout->stride[finest])))
            finest = d;
    return finest;
}

/* An axis that some operand runs along while it jumps along the last one, or -1. */
static int transposed_axis(const tn__kernel *kernel) {
    int last = kernel->space.rank - 1;
    for (int i = 0; last > 0 && i < kernel->instruction_count; i++) {
        if (!streams(&kernel->program[i]))
            continue;
        const tn__layout *layout = &kernel->operands[kernel->program[i].slot].layout;
        int axis = finest_axis(layout, 0, last + 1);
        if (axis >= 0 && axis != last && layout->stride[last])
            return axis;
    }
    return -1;
}

bool tn__host_rows_follow_memory(const tn__kernel *kernel) {
    int votes = 0;
    for (int i = 0; i < kernel->instruction_count; i++) {
        if (!streams(&kernel->program[i]))
            continue;
        const tn__layout *layout = &kernel->operands[kernel->program[i].slot].layout;
        if (finest_axis(layout, 0, kernel->first_axis[TN__COLUMNS]) >= 0)
            votes += finest_axis(layout, 0, kernel->space.rank) < kernel->first_axis[TN__COLUMNS] ? 1 : -1;
    }
    return votes > 0;
}

static void measure(tn__host_sweep *sweep, const tn__kernel *kernel, const tn__host_grid *grid) {
    sweep->lines = sweep->points = 1;
    for (int d = 0; d < grid->rank; d++)
        *(d < grid->split ? &sweep->lines : &sweep->points) *= kernel->space.size[grid->order[d]];
}

/* Shapes tiles of about `points` that are at most `width` wide. Short lines make whole blocks where they can. */
static void shape_tiles(tn__host_sweep *sweep, int64_t points, int64_t width) {
    int64_t line = tn__max(sweep->points, 1), unit = width % TN__HOST_BLOCK ? TN__HOST_GROUP : TN__HOST_BLOCK;
    sweep->width = tn__min(line, tn__round_up(tn__ceil_div(line, tn__ceil_div(line, width)), unit));
    int64_t height = tn__max(points / sweep->width, 1), lines = 1;
    while (sweep->width < TN__HOST_LONG_LINE && lines * sweep->width % (4 * (int64_t)TN__HOST_BLOCK) &&
           2 * lines <= height)
        lines *= 2;
    sweep->height = tn__min(height / lines * lines, tn__max(sweep->lines, 1));
}

/* A small tile spends much of its time on starting. So tiles grow while the program's registers fit the cache, and
 * there are enough of them for a team. */
static int64_t roomy_points(const tn__host_sweep *sweep, int64_t points) {
    int64_t bytes = tn__host_register_bytes(sweep->base.program, sweep->points >= TN__HOST_LONG_LINE);
    while (points < LARGEST_TILE && 2 * points * bytes <= REGISTER_BYTES &&
           (points < AMPLE_TILE || 2 * points * ENOUGH_TILES <= sweep->lines * sweep->points))
        points *= 2;
    return points;
}

static tn__host_tiling tile_map(tn__host_sweep *sweep, const tn__kernel *kernel) {
    int rank = kernel->space.rank, split = kernel->first_axis[TN__COLUMNS], across = -1;
    if (kernel->family == TN__MAP && rank > 0) {
        across = transposed_axis(kernel);
        split = rank - 1;
        for (int64_t line = kernel->space.size[split];
             across < 0 && split > 0 && line * kernel->space.size[split - 1] <= MAP_TILE;)
            line *= kernel->space.size[--split];
    }
    tn__host_tiling tiling = {.grid = tn__host_grid_of(rank, split), .row_tiles = 1};
    for (int d = across; d >= 0 && d < split; d++)
        tiling.grid.order[d] = d + 1 < split ? d + 1 : across;
    measure(sweep, kernel, &tiling.grid);
    if (kernel->family == TN__CONVOLUTION || kernel->family == TN__MAX_POOL) {
        shape_tiles(sweep, (int64_t)TRANSPOSE_TILE * TRANSPOSE_TILE, WINDOW_CHANNELS);
    } else if (across < 0) {
        shape_tiles(sweep, MAP_TILE, MAP_TILE);
    } else {
        int64_t area = (int64_t)TRANSPOSE_TILE * TRANSPOSE_TILE;
        shape_tiles(sweep, area, area / tn__min(kernel->space.size[across], TRANSPOSE_TILE) / 16 * 16);
    }
    return tiling;
}

/* A step for each block of rows, or the end of a fold, costs the same for any tile. So tiles grow, as long as there
 * are enough of them for a team. */
static int64_t reduction_points(const tn__kernel *kernel) {
    int64_t points = REDUCE_TILE;
    while (points < LARGE_REDUCE_TILE && 2 * points * ENOUGH_TILES <= tn__shape_count(&kernel->space))
        points *= 2;
    return points;
}

/* For rows that run down the grid. */
static void shape_tiles_down(tn__host_sweep *sweep, const tn__kernel *kernel, int64_t points) {
    int64_t columns = sweep->lines;
    if (columns < SHORT_ROW && (kernel->passes > 1 || !tn__host_rows_follow_memory(kernel)))
        shape_tiles(sweep, SHORT_ROWS_TILE, SHORT_ROWS_TILE / columns / TN__HOST_BLOCK * TN__HOST_BLOCK);
    else if (kernel->passes > 1)
        shape_tiles(sweep, points, tn__min(REDUCE_TILE, tn__max(CACHED_POINTS / columns, TN__HOST_GROUP)));
    else
        shape_tiles(sweep, points, REDUCE_TILE);
}

/* For rows that are the grid's lines. Several share a tile only if they are whole, so that it is dense in memory. */
static void shape_tiles_across(tn__host_sweep *sweep, const tn__kernel *kernel, int64_t points) {
    int64_t columns = sweep->points;
    int64_t run = kernel->space.rank ? kernel->space.size[kernel->space.rank - 1] : 1;
    int64_t width = tn__min(points, run >= REDUCE_TILE ? tn__min(run, LONGEST_FOLD) : LONGEST_FOLD);
    if (kernel->passes > 1 && columns <= WHOLE_ROW)
        width = tn__max(width, columns);
    shape_tiles(sweep, columns > width ? width : points, width);
}

static void shape_rows(tn__host_sweep *sweep, const tn__kernel *kernel, int64_t points, tn__host_tiling *tiling) {
    (tiling->rows_across ? shape_tiles_down : shape_tiles_across)(sweep, kernel, points);
    tiling->rows = tiling->rows_across ? sweep->width : sweep->height;
    tiling->row_tiles =
        tn__ceil_div(tn__section_size(kernel, TN__COLUMNS), tiling->rows_across ? sweep->height : sweep->width);
}

static tn__host_tiling tile_reduction(tn__host_sweep *sweep, const tn__kernel *kernel) {
    int rank = kernel->space.rank, split = kernel->first_axis[TN__COLUMNS];
    int64_t columns = tn__section_size(kernel, TN__COLUMNS);
    tn__host_tiling tiling = {.grid = tn__host_grid_of(rank, split)};
    bool short_rows = columns < SHORT_ROW && tn__shape_count(&kernel->space) >= TN__HOST_GROUP * columns;
    tiling.rows_across =
        kernel->family == TN__REDUCE && columns > 0 && (short_rows || tn__host_rows_follow_memory(kernel));
    if (tiling.rows_across) {
        tiling.grid.split = rank - split;
        for (int d = 0; d < rank; d++)
            tiling.grid.order[d] = (d + split) % rank;
    }
    measure(sweep, kernel, &tiling.grid);
    shape_rows(sweep, kernel, reduction_points(kernel), &tiling);
    return tiling;
}

/* Rows are worked on in blocks: those that one tile touches. */
static int64_t count_blocks(const tn__host_sweep *sweep) {
    return sweep->base.program->tiling.rows_across ? tn__ceil_div(sweep->points, sweep->width)
                                                   : tn__ceil_div(sweep->lines, sweep->height);
}

static size_t record_bytes(const tn__host_program *program) {
    return 2 * program->entry_bytes * (size_t)program->accumulator_count;
}

static void split_rows(tn__host_sweep *sweep) {
    const tn__host_program *program = sweep->base.program;
    int64_t blocks = tn__max(count_blocks(sweep), 1), tiles = program->tiling.row_tiles;
    int64_t parts = program->passes > 1 ? 1 : tn__max(ENOUGH_TASKS / blocks, 1);
    /* A part must be worth the record that it writes. */
    int64_t least = (LEAST_PART_TILES + program->tiling.rows / 32) * REDUCE_TILE;
    sweep->part_tiles =
        tn__max(tn__ceil_div(tiles, parts), tn__ceil_div(least, tn__max(program->tiling.points, REDUCE_TILE)));
    sweep->parts = tn__max(tn__ceil_div(tiles, sweep->part_tiles), 1);
    if (sweep->parts > 1)
        tn__host_claim(&sweep->base.base.scratch_bytes, blocks * sweep->parts, record_bytes(program));
}

tn_status tn__host_sweep_plan(const tn__host *host, const tn__kernel *kernel, tn__host_sweep *sweep) {
    bool has_rows = kernel->family == TN__REDUCE;
    for (int i = 0; i < kernel->instruction_count; i++)
        has_rows |= kernel->program[i].level == TN__PER_ROW;
    tn__host_tiling tiling = has_rows ? tile_reduction(sweep, kernel) : tile_map(sweep, kernel);
    TN__TRY(tn__host_program_write(host, kernel, &tiling, &sweep->base));
    if (kernel->family == TN__REDUCE && kernel->passes <= 1) {
        shape_rows(sweep, kernel, roomy_points(sweep, reduction_points(kernel)), &tiling);
    } else if (kernel->family == TN__MAP && transposed_axis(kernel) < 0) {
        int64_t points = roomy_points(sweep, MAP_TILE);
        shape_tiles(sweep, points, points);
    }
    tiling.points = sweep->height * sweep->width;
    sweep->base.program->tiling = tiling;
    tn__host_program_place(&sweep->base);
    if (has_rows)
        split_rows(sweep);
    const char *kind = !has_rows ? "map" : tiling.rows_across ? "reduce down" : "reduce across";
    (void)snprintf(sweep->base.base.summary, sizeof sweep->base.base.summary,
                   "%s %lld x %lld, tiles of %lld x %lld, %d steps", kind, (long long)sweep->lines,
                   (long long)sweep->points, (long long)sweep->height, (long long)sweep->width,
                   sweep->base.program->step_count);
    return TN_OK;
}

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

/* Cuts a tile of long lines where a select changes sides, so that no piece computes both. */
static void map_pieces(tn__host_run *run, tn__host_tile tile, uint32_t tested) {
    for (; tested; tested &= tested - 1) {
        int slot = __builtin_ctz(tested);
        const tn__host_access *position = &run->program->operands[slot].access;
        if (!tn__host_sign_is_straight(position))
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
    tn__host_run_tile(run, 0, &tile);
}

static void map_tiles(const void *context, int64_t first, int64_t end, char *workspace) {
    const tn__host_sweep *sweep = ((const job *)context)->sweep;
    tn__host_run run = begin(context, workspace);
    int64_t each_line = tn__ceil_div(sweep->points, sweep->width), down = first / each_line;
    for (int64_t task = first, across = first % each_line; task < end; task++) {
        tn__host_tile tile = tile_at(sweep, down, across);
        map_pieces(&run, tile, !run.supply && tile.width >= TN__HOST_LONG_LINE ? run.program->tested : 0);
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
    return (char *)run->launch->scratch + (size_t)(block * sweep->parts + part) * record_bytes(run->program);
}

/* A task is a part of a block of rows. Parts count slowest, so that a thread's tasks lie together in memory. */
static void reduce_parts(const void *context, int64_t first, int64_t end, char *workspace) {
    const tn__host_sweep *sweep = ((const job *)context)->sweep;
    tn__host_run run = begin(context, workspace);
    int64_t blocks = count_blocks(sweep);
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
    int64_t blocks = count_blocks(sweep);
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
