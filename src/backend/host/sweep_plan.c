/* How a sweep cuts its space into tiles, and its rows into parts. Sums depend on both, so only shapes decide. */
#include "backend/host/sweep.h"

#include <stdio.h>
#include <stdlib.h>

enum {
    MAP_TILE = 512,           /* points, at least */
    REGISTER_BYTES = 1 << 16, /* that the registers of a tile may take; see roomy_points */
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

/* Whether more operands run along `axis` than along the last one. */
static bool mostly_runs_along(const tn__kernel *kernel, int axis) {
    int votes = 0, rank = kernel->space.rank;
    for (int i = 0; i < kernel->instruction_count; i++) {
        if (!streams(&kernel->program[i]))
            continue;
        int finest = finest_axis(&kernel->operands[kernel->program[i].slot].layout, 0, rank);
        votes += (finest == axis) - (finest == rank - 1);
    }
    return votes > 0;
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

/* A small tile spends much of its time on starting. So tiles grow while the program's registers stay near the core, and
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
    if (across >= 0 && kernel->space.size[across] >= TRANSPOSE_TILE && mostly_runs_along(kernel, across)) {
        tiling.grid.order[split - 1] = split;
        tiling.grid.order[split] = across;
        across = split;
    }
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
    int64_t points = REDUCE_TILE, tiles = ENOUGH_TILES / tn__max(kernel->passes, 1);
    while (points < LARGE_REDUCE_TILE && 2 * points * tiles <= tn__shape_count(&kernel->space))
        points *= 2;
    return points;
}

/* For rows that run down the grid. */
static void shape_tiles_down(tn__host_sweep *sweep, const tn__kernel *kernel, int64_t points) {
    int64_t columns = sweep->lines;
    if (columns < SHORT_ROW && (kernel->passes > 1 || !tn__host_rows_follow_memory(kernel)))
        shape_tiles(sweep, SHORT_ROWS_TILE, SHORT_ROWS_TILE / columns / TN__HOST_BLOCK * TN__HOST_BLOCK);
    else if (kernel->passes > 1)
        shape_tiles(sweep, points, tn__min(TN__HOST_WIDEST_FOLD, tn__max(CACHED_POINTS / columns, TN__HOST_GROUP)));
    else
        shape_tiles(
            sweep, points,
            tn__max(TN__HOST_WIDEST_FOLD, tn__min(points / columns, LONGEST_FOLD) / TN__HOST_BLOCK * TN__HOST_BLOCK));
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

static void split_rows(tn__host_sweep *sweep) {
    const tn__host_program *program = sweep->base.program;
    int64_t blocks = tn__max(tn__host_row_blocks(sweep), 1), tiles = program->tiling.row_tiles;
    int64_t parts = program->passes > 1 ? 1 : tn__max(ENOUGH_TASKS / blocks, 1);
    /* A part must be worth the record that it writes. */
    int64_t least = (LEAST_PART_TILES + program->tiling.rows / 32) * REDUCE_TILE;
    sweep->part_tiles =
        tn__max(tn__ceil_div(tiles, parts), tn__ceil_div(least, tn__max(program->tiling.points, REDUCE_TILE)));
    sweep->parts = tn__max(tn__ceil_div(tiles, sweep->part_tiles), 1);
    if (sweep->parts > 1)
        tn__host_claim(&sweep->base.base.scratch_bytes, blocks * sweep->parts, tn__host_record_bytes(program));
}

static bool tests_sign(const tn__instruction *instruction) {
    return instruction->opcode == TN__OP_APPLY && instruction->detail == TN__FN_SIGNBIT;
}

/* Whether a program does nothing at each point but choose among its loads. */
static bool only_moves(const tn__kernel *kernel) {
    for (const tn__instruction *step = kernel->program; step < kernel->program + kernel->instruction_count; step++)
        if (step->level == TN__PER_ELEMENT && step->opcode != TN__OP_LOAD && step->opcode != TN__OP_STORE &&
            step->opcode != TN__OP_POSITION && step->opcode != TN__OP_SELECT && !tests_sign(step))
            return false;
    return true;
}

static bool varies_across(const tn__operand *operand, const tn__host_grid *grid) {
    for (int d = grid->split; d < grid->rank; d++)
        if (operand->layout.stride[grid->order[d]])
            return true;
    return false;
}

/* Makes per-row values of those that a map's lines each have just one of, and returns whether there are any. A position
 * whose sign is tested stays as it is, since that test settles whole tiles. */
static bool find_line_values(tn__kernel *map, const tn__host_grid *grid) {
    bool is_tested[TN__MAX_INSTRUCTIONS] = {0}, found = false;
    for (int i = 0; i < map->instruction_count; i++)
        is_tested[map->program[i].argument[0]] |= tests_sign(&map->program[i]);
    for (int i = 0; i < map->instruction_count; i++) {
        tn__instruction *step = &map->program[i];
        bool addresses =
            step->opcode == TN__OP_LOAD || step->opcode == TN__OP_GATHER || step->opcode == TN__OP_POSITION;
        bool varies =
            step->opcode == TN__OP_STORE || (step->opcode == TN__OP_POSITION && is_tested[i]) ||
            (addresses && (map->operands[step->slot].aliased || varies_across(&map->operands[step->slot], grid)));
        for (int a = 0; a < step->argument_count; a++)
            varies |= map->program[step->argument[a]].level == TN__PER_ELEMENT;
        if (step->level == TN__PER_ELEMENT && !varies)
            step->level = TN__PER_ROW, found = true;
    }
    return found;
}

/* A map's tiles follow from its program. */
static tn_status plan_map(const tn__host *host, const tn__kernel *kernel, tn__host_sweep *sweep) {
    tn__host_tiling tiling = tile_map(sweep, kernel);
    tn__kernel map = *kernel;
    bool has_rows = kernel->family == TN__MAP && find_line_values(&map, &tiling.grid);
    tiling.cuts_down = kernel->family == TN__MAP;
    tiling.cuts_across = tiling.cuts_down && (sweep->width >= TN__HOST_LONG_LINE || only_moves(&map));
    TN__TRY(tn__host_program_write(host, &map, &tiling, &sweep->base));
    if (kernel->family == TN__MAP && transposed_axis(kernel) < 0) {
        int64_t points = roomy_points(sweep, MAP_TILE);
        shape_tiles(sweep, points, points);
    }
    sweep->base.program->tiling.rows = has_rows ? sweep->height : 0;
    return TN_OK;
}

static tn_status plan_reduction(const tn__host *host, const tn__kernel *kernel, tn__host_sweep *sweep) {
    tn__host_tiling tiling = tile_reduction(sweep, kernel);
    TN__TRY(tn__host_program_write(host, kernel, &tiling, &sweep->base));
    if (kernel->family == TN__REDUCE && kernel->passes <= 1)
        shape_rows(sweep, kernel, roomy_points(sweep, reduction_points(kernel)), &sweep->base.program->tiling);
    return TN_OK;
}

tn_status tn__host_sweep_plan(const tn__host *host, const tn__kernel *kernel, tn__host_sweep *sweep) {
    bool has_rows = kernel->family == TN__REDUCE;
    for (int i = 0; i < kernel->instruction_count; i++)
        has_rows |= kernel->program[i].level == TN__PER_ROW;
    TN__TRY((has_rows ? plan_reduction : plan_map)(host, kernel, sweep));
    tn__host_tiling *tiling = &sweep->base.program->tiling;
    tiling->points = sweep->height * sweep->width;
    tn__host_program_place(&sweep->base);
    if (has_rows)
        split_rows(sweep);
    const char *kind = !has_rows ? "map" : tiling->rows_across ? "reduce down" : "reduce across";
    (void)snprintf(sweep->base.base.summary, sizeof sweep->base.base.summary,
                   "%s %lld x %lld, tiles of %lld x %lld, %d steps", kind, (long long)sweep->lines,
                   (long long)sweep->points, (long long)sweep->height, (long long)sweep->width,
                   sweep->base.program->step_count);
    return TN_OK;
}
