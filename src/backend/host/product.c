#include "backend/host/product.h"

#include "backend/host/gemm.h"
#include "backend/host/short_matmul.h"
#include "base/blas_section.h"
#include <limits.h>
#include <stdio.h>
#include <string.h>

enum {
    EPILOGUE_TILE = 1024,
    LARGEST_SIDE = 2048,     /* of a block; its factors are packed again for each one */
    LARGEST_BLOCK = 1 << 20, /* in elements */
    LARGEST_COPY = 1 << 17,  /* of a factor, in elements */
    LEAST_DEPTH = 256,       /* that is worth reading and writing a block for */
    RUN_DEPTH = 1 << 15,     /* summed by itself before it joins a block, so that long sums stay accurate */
    LEAST_TASK = 1 << 18,    /* multiplications */
    USUAL_TASKS = 16,        /* that most machines have threads for */
    MOST_TASKS = 64,
    MOVE = 24,               /* multiplications that take as long as moving an element */
    MULTIPLIES_IN_A_COST = 6 /* see tn__host_parallel */
};

static size_t lane_size(const tn__host_product *product) { return tn__host_lane_size(product->type); }

static void clear(const tn__host_product *product, tn__host_plane c, const tn__host_tile *block) {
    for (int64_t i = 0; i < block->height; i++)
        memset(c.start + (size_t)(i * c.down) * lane_size(product), 0, (size_t)block->width * lane_size(product));
}

static const tn__host_lane_loops *lanes_of(const tn__host_product *product) {
    return product->base.program->loops->lanes[tn__host_lane_of(product->type)];
}

/* Adds the product of dense copies. Bool factors are counted, and the count is tested before it can wrap. */
static void multiply_integers(const tn__host_product *product, tn__host_plane c, char *a, char *b,
                              const tn__host_tile *block, int64_t depth) {
    size_t size = lane_size(product);
    tn__host_plane lines = {b, block->width, 1};
    for (int64_t i = 0; i < block->height; i++) {
        tn__host_plane sums = {c.start + (size_t)(i * c.down) * size, 0, 1},
                       weights = {a + (size_t)(i * depth) * size, 1, 0};
        lanes_of(product)->multiply_add(&sums, &lines, &weights, depth, block->width);
        for (int64_t j = 0; product->type == TN_BOOL && j < block->width; j++)
            ((uint32_t *)sums.start)[j] = ((uint32_t *)sums.start)[j] != 0;
    }
}

/* A part of a factor, in lanes and in a form that can be multiplied. */
static tn__host_plane fetch(const tn__host_product *product, const tn__host_run *run, int operand, int64_t batch,
                            const tn__host_tile *part) {
    const tn__host_factor *factor = &product->factors[operand];
    const tn__host_loops *loops = run->program->loops;
    if (!factor->copied)
        return factor->view(product, run->launch, operand, batch, part);
    if (factor->unpack) {
        char *lanes = run->workspace + factor->lanes;
        factor->unpack(product, run->launch, part, (float *)lanes);
        if (tn__is_narrow(product->type))
            lanes_of(product)->cast[product->type](lanes, lanes, NULL, NULL, (size_t)(part->height * part->width));
        return (tn__host_plane){lanes, 1, part->height};
    }
    tn__host_loop *widen = loops->widen[product->type];
    tn__host_plane copy = {run->workspace + (widen ? factor->given : factor->lanes), part->width, 1};
    if (factor->view) {
        tn__host_plane view = factor->view(product, run->launch, operand, batch, part);
        if (tn__is_float(product->type) && view.down == 1 && view.across != 1)
            copy.down = 1, copy.across = part->height;
        loops->copy(&copy, &view, part->height, part->width, tn__types[product->type].size);
    } else {
        factor->collect(product, run->launch, operand, batch, part, copy.start);
    }
    if (widen)
        widen(run->workspace + factor->lanes, copy.start, NULL, NULL, (size_t)(part->height * part->width));
    copy.start = run->workspace + factor->lanes;
    return copy;
}

/* Adds the block's sums from factors of i16 where they lie, or returns false. */
static bool multiply_shorts(const tn__host_product *product, const tn__host_run *run, int64_t batch,
                            const tn__host_tile *block, int64_t first, int64_t end, tn__host_plane c) {
    const tn__host_factor *a = product->factors, *b = a + 1;
    tn__host_short_matmul *multiply = product->type == TN_I16 ? tn__host_short_matmul_of(run->program->loops) : NULL;
    if (!multiply || first == end || !a->view || !b->view || a->across != 1)
        return false;
    multiply(c,
             a->view(product, run->launch, 0, batch, &(tn__host_tile){block->top, first, block->height, end - first}),
             b->view(product, run->launch, 1, batch, &(tn__host_tile){first, block->left, end - first, block->width}),
             block->height, block->width, end - first);
    return true;
}

/* Writes to `c` the block's sums over `first` to `end - 1` of k. */
static void multiply_run(const tn__host_product *product, const tn__host_run *run, int64_t batch,
                         const tn__host_tile *block, int64_t first, int64_t end, tn__host_plane c) {
    if (first == end || !tn__is_float(product->type))
        clear(product, c, block);
    if (multiply_shorts(product, run, batch, block, first, end, c))
        return;
    for (int64_t start = first; start < end; start += product->depth) {
        int64_t depth = tn__min(product->depth, end - start);
        tn__host_plane a = fetch(product, run, 0, batch, &(tn__host_tile){block->top, start, block->height, depth});
        tn__host_plane b = fetch(product, run, 1, batch, &(tn__host_tile){start, block->left, depth, block->width});
        if (tn__is_float(product->type))
            tn__host_gemm(run->program->loops,
                          (tn__host_matmul){product->type, c, a, b, block->height, block->width, depth, start > first},
                          run->workspace + product->gemm_room);
        else
            multiply_integers(product, c, a.start, b.start, block, depth);
    }
}

/* Adds dense sums to a block. Only floats are summed in parts. */
static void add_sums(const tn__host_product *product, tn__host_plane c, const tn__host_tile *block, char *sums) {
    bool dense = c.down == block->width;
    size_t size = lane_size(product), count = (size_t)(dense ? block->height * block->width : block->width);
    for (int64_t i = 0; i < (dense ? 1 : block->height); i++) {
        tn__host_partial line = {.value = c.start + (size_t)(i * c.down) * size};
        lanes_of(product)->reduce[TN__SUM].merge(line, line,
                                                 (tn__host_partial){.value = sums + (size_t)i * count * size}, count);
    }
}

static void multiply(const tn__host_product *product, const tn__host_run *run, int64_t batch,
                     const tn__host_tile *block, int64_t first, int64_t end, tn__host_plane c) {
    int64_t length = tn__is_float(product->type) ? RUN_DEPTH : end - first;
    multiply_run(product, run, batch, block, first, tn__min(first + length, end), c);
    for (int64_t start = first + length; start < end; start += length) {
        tn__host_plane sums = {run->workspace + product->run_sums, block->width, 1};
        multiply_run(product, run, batch, block, start, tn__min(start + length, end), sums);
        add_sums(product, c, block, sums.start);
    }
}

/* Sums that wait for the program, and the point of the kernel's grid that the first belongs to. */
typedef struct finished {
    const tn__host_product *product;
    char *sums;
    int64_t pitch, top, left;
} finished;

static const void *supply(const void *context, const tn__host_tile *tile, void *room) {
    const finished *done = context;
    size_t size = lane_size(done->product);
    tn__host_plane sums = {
        done->sums + (size_t)((tile->top - done->top) * done->pitch + tile->left - done->left) * size, done->pitch, 1};
    if (tile->height == 1 || tile->width == done->pitch)
        return sums.start;
    done->product->base.program->loops->copy(&(tn__host_plane){room, tile->width, 1}, &sums, tile->height, tile->width,
                                             size);
    return room;
}

/* Runs the program over an area of the kernel's grid, whose sums lie densely. */
static void finish_area(const tn__host_product *product, tn__host_run *run, const tn__host_tile *area, char *sums) {
    finished done = {product, sums, area->width, area->top, area->left};
    run->context = &done;
    int64_t width = tn__min(area->width, EPILOGUE_TILE), height = EPILOGUE_TILE / width;
    if (height > TN__HOST_GROUP)
        height -= height % TN__HOST_GROUP;
    for (int64_t line = 0; line < area->height; line += height)
        for (int64_t point = 0; point < area->width; point += width)
            tn__host_run_tile(run, 0,
                              &(tn__host_tile){area->top + line, area->left + point,
                                               tn__min(height, area->height - line),
                                               tn__min(width, area->width - point)});
    run->context = NULL;
}

static int64_t result_width(const tn__host_product *product) {
    return product->side_by_side ? product->batches * product->n : product->n;
}

/* A block's place among all the results, taken as one matrix. */
static tn__host_tile result_area(const tn__host_product *product, int64_t batch, tn__host_tile block) {
    *(product->side_by_side ? &block.left : &block.top) += batch * (product->side_by_side ? product->n : product->m);
    return block;
}

static void finish(const tn__host_product *product, tn__host_run *run, const tn__host_tile *area, char *sums) {
    int64_t columns = product->columns, width = result_width(product);
    if (width == columns) {
        finish_area(product, run, area, sums);
        return;
    }
    /* A line of the result wraps around several rows of the kernel. */
    for (int64_t line = 0; line < area->height; line++) {
        for (int64_t at = (area->top + line) * width + area->left, end = at + area->width; at < end;) {
            tn__host_tile part = {at / columns, at % columns, 1, tn__min(columns - at % columns, end - at)};
            if (part.width == columns)
                part.height = (end - at) / columns;
            finish_area(product, run, &part, sums);
            at += part.height * part.width;
            sums += (size_t)(part.height * part.width) * lane_size(product);
        }
    }
}

static int64_t count_blocks(const tn__host_product *product) {
    return product->batches * tn__ceil_div(product->m, product->height) * tn__ceil_div(product->n, product->width);
}

/* The block of this number, and its batch. */
static tn__host_tile block_at(const tn__host_product *product, int64_t number, int64_t *batch) {
    if (product->height >= product->m && product->width >= product->n) { /* the divisions outlast a small product */
        *batch = number;
        return (tn__host_tile){0, 0, product->m, product->n};
    }
    int64_t down = tn__ceil_div(product->m, product->height), across = tn__ceil_div(product->n, product->width);
    int64_t top = number / across % down * product->height, left = number % across * product->width;
    *batch = number / across / down;
    return (tn__host_tile){top, left, tn__min(product->height, product->m - top),
                           tn__min(product->width, product->n - left)};
}

typedef struct job {
    const tn__host_product *product;
    const tn__launch *launch;
} job;

static tn__host_run begin(const job *work, char *workspace) {
    tn__host_run run = {
        .program = work->product->base.program, .launch = work->launch, .workspace = workspace, .supply = supply};
    tn__host_run_begin(&run);
    return run;
}

static void whole_blocks(const void *context, int64_t first, int64_t end, char *workspace) {
    const tn__host_product *product = ((const job *)context)->product;
    tn__host_run run = begin(context, workspace);
    for (int64_t number = first, batch; number < end; number++) {
        tn__host_tile block = block_at(product, number, &batch), area = result_area(product, batch, block);
        tn__host_plane c = {workspace + product->sums, block.width, 1};
        if (product->direct_slot >= 0) {
            int64_t offset = run.program->operands[product->direct_slot].access.offset;
            c.down = result_width(product);
            c.start = tn__host_address(run.launch, product->direct_slot, offset + area.top * c.down + area.left,
                                       lane_size(product));
        }
        multiply(product, &run, batch, &block, 0, product->k, c);
        if (product->direct_slot < 0)
            finish(product, &run, &area, c.start);
    }
}

static char *slice_sums(const job *work, int64_t block, int64_t slice) {
    const tn__host_product *product = work->product;
    int64_t element = (block * product->slices + slice) * product->height * product->width;
    return (char *)work->launch->scratch + (size_t)element * lane_size(product);
}

static void sliced_blocks(const void *context, int64_t first, int64_t end, char *workspace) {
    const tn__host_product *product = ((const job *)context)->product;
    tn__host_run run = begin(context, workspace);
    for (int64_t task = first, batch; task < end; task++) {
        int64_t number = task / product->slices, slice = task % product->slices, start = slice * product->slice_depth;
        tn__host_tile block = block_at(product, number, &batch);
        multiply(product, &run, batch, &block, start, tn__min(start + product->slice_depth, product->k),
                 (tn__host_plane){slice_sums(context, number, slice), block.width, 1});
    }
}

/* A task adds up the slices of a band of a block's lines. There are as many bands as slices. */
static void join_slices(const void *context, int64_t first, int64_t end, char *workspace) {
    const tn__host_product *product = ((const job *)context)->product;
    tn__host_run run = begin(context, workspace);
    for (int64_t task = first, batch; task < end; task++) {
        int64_t number = task / product->slices, index = task % product->slices;
        tn__host_tile band = block_at(product, number, &batch);
        int64_t line = band.height * index / product->slices;
        size_t skipped = (size_t)(line * band.width) * lane_size(product);
        band.top += line;
        band.height = band.height * (index + 1) / product->slices - line;
        tn__host_plane c = {slice_sums(context, number, 0) + skipped, band.width, 1};
        for (int64_t slice = 1; slice < product->slices; slice++)
            add_sums(product, c, &band, slice_sums(context, number, slice) + skipped);
        tn__host_tile area = result_area(product, batch, band);
        finish(product, &run, &area, c.start);
    }
}

static void run_product(const tn__host *host, const tn__host_routine *routine, const tn__launch *launch) {
    const tn__host_product *product = (const tn__host_product *)routine;
    job work = {product, launch};
    double results = (double)product->batches * (double)product->m * (double)product->n;
    double factors = (double)product->batches * (double)(product->m + product->n) * (double)product->k;
    double cost = results * ((double)product->k / MULTIPLIES_IN_A_COST + routine->program->cost) + 2 * factors;
    int64_t tasks = count_blocks(product) * product->slices;
    int threads = tn__host_threads_for(host, tasks, cost);
    tn__host_work *multiply_tasks = product->slices == 1 ? whole_blocks : sliced_blocks;
    if (tn__is_float(product->type)) {
        tn__blas_section section = tn__blas_begin(threads);
        tn__host_parallel_on(host, section.threads, tasks, multiply_tasks, &work);
        tn__blas_end(section);
    } else {
        tn__host_parallel_on(host, threads, tasks, multiply_tasks, &work);
    }
    if (product->slices > 1)
        tn__host_parallel(host, tasks, results * (4 * (double)product->slices + routine->program->cost), join_slices,
                          &work);
}

static int64_t share(int64_t size, int64_t parts, int64_t unit) {
    return tn__max(tn__min(size, tn__round_up(tn__ceil_div(size, parts), unit)), 1);
}

static int64_t depth_unit(const tn__host_product *product) { return product->factors[1].unpack ? 32 : 16; }

/* One product's blocks, and the time of the largest, in multiplications. */
typedef struct division {
    int64_t height, width, depth;
    double time;
} division;

/* The time to bring `lines` by `points` of a factor into the cache. Each run of adjacent elements starts slowly. */
static double move_time(const tn__host_factor *factor, int64_t lines, int64_t points) {
    enum { RUN = 64 }; /* elements */
    double runs = (double)(factor->down == 1 && factor->across != 1 ? points : lines);
    return MOVE * ((double)lines * (double)points * (1 + factor->copied) + RUN * runs);
}

/* The fastest way to divide one product among `ways` threads, which is a power of two. */
static division divide(const tn__host_product *product, int64_t ways) {
    enum { JOIN = 4 * MOVE, BARRIER = 200000 };
    division best = {1, 1, 1, 0};
    for (int64_t slices = 1; slices <= (tn__is_float(product->type) ? ways : 1); slices *= 2) {
        for (int64_t down = 1; down <= ways / slices; down *= 2) {
            division d = {share(product->m, down, 4), share(product->n, ways / slices / down, 16),
                          share(product->k, slices, depth_unit(product)), 0};
            double area = (double)d.height * (double)d.width;
            d.time = area * (double)d.depth + move_time(&product->factors[0], d.height, d.depth) +
                     move_time(&product->factors[1], d.depth, d.width) + (slices > 1 ? JOIN * area + BARRIER : 0);
            if ((best.time == 0 || d.time < best.time) && (slices == 1 || area <= LARGEST_BLOCK))
                best = d;
        }
    }
    return best;
}

/* The blocks decide how sums are rounded, so they follow from the shapes, and not from the machine. Smaller ones suit
 * more cores, but move more data: they shrink for as long as that would cost two cores little. */
static division divide_by_shape(const tn__host_product *product) {
    double most = ((double)product->m + 8) * ((double)product->n + 8) * (double)product->k / LEAST_TASK;
    int64_t ways = product->batches == 1 && most >= 2 ? 2 : 1;
    division chosen = divide(product, ways);
    double least_work = chosen.time * (double)ways;
    for (ways *= 2; (double)ways <= most && ways / 2 * product->batches < MOST_TASKS; ways *= 2) {
        division finer = divide(product, ways);
        if (finer.time * (double)ways > least_work * (ways * product->batches <= USUAL_TASKS ? 1.125 : 1.0625))
            break;
        chosen = finer;
    }
    return chosen;
}

static void shape_blocks(tn__host_product *product) {
    division chosen = divide_by_shape(product);
    product->height = chosen.height, product->width = chosen.width, product->slice_depth = chosen.depth;
    product->slices = tn__max(tn__ceil_div(product->k, product->slice_depth), 1);
    bool copied = product->factors[0].copied || product->factors[1].copied;
    int64_t longest = copied ? LARGEST_COPY / LEAST_DEPTH : product->direct_slot < 0 ? LARGEST_SIDE / 2 : LARGEST_SIDE;
    product->height = share(product->height, tn__ceil_div(product->height, longest), 4);
    product->width = share(product->width, tn__ceil_div(product->width, longest), 16);
    int64_t copied_length =
        tn__max(product->factors[0].copied ? product->height : 1, product->factors[1].copied ? product->width : 1);
    int64_t depth = tn__min(product->slice_depth, RUN_DEPTH);
    product->depth = share(depth, tn__ceil_div(depth, LARGEST_COPY / copied_length), depth_unit(product));
}

/* The operand that a program only stores the product to, densely and unrounded, or -1. */
static int direct_slot(const tn__kernel *kernel, const tn__host_product *product) {
    if (kernel->instruction_count != 2 || kernel->program[0].opcode != TN__OP_PRODUCT)
        return -1;
    const tn__operand *result = &kernel->operands[kernel->program[1].slot];
    bool fits = !tn__is_narrow(result->type) && result_width(product) <= INT_MAX && !product->transposed;
    return fits && tn__layout_is_dense(&result->layout) ? kernel->program[1].slot : -1;
}

tn_status tn__host_product_plan(const tn__host *host, const tn__kernel *kernel, const char *kind,
                                tn__host_product *product) {
    tn__host_tiling tiling = {.grid = tn__host_grid_of(kernel->space.rank, kernel->first_axis[TN__COLUMNS]),
                              .points = tn__min(EPILOGUE_TILE, tn__shape_count(&kernel->space)),
                              .row_tiles = 1};
    if (product->transposed) {
        int first = kernel->first_axis[TN__ROWS], count = kernel->space.rank - first;
        int rows = kernel->first_axis[TN__COLUMNS] - first;
        tiling.grid.split = kernel->space.rank - rows;
        for (int d = 0; d < count; d++)
            tiling.grid.order[first + d] = first + (d + rows) % count;
    }
    if (tn__is_float(product->type))
        TN__TRY(tn__blas_reserve());
    TN__TRY(tn__host_program_make(host, kernel, &tiling, &product->base));
    product->base.run = run_product;
    product->columns = tn__section_size(kernel, product->transposed ? TN__ROWS : TN__COLUMNS);
    product->direct_slot = direct_slot(kernel, product);
    for (int operand = 0; operand < 2; operand++) {
        tn__host_factor *factor = &product->factors[operand];
        int64_t lines = operand ? product->k : product->m, points = operand ? product->n : product->k;
        bool regular = tn__host_gemm_takes(factor->down, factor->across, lines, points);
        factor->copied = !factor->view || !regular || (product->type != TN_F32 && product->type != TN_F64);
    }
    shape_blocks(product);

    size_t *used = &product->base.workspace_bytes, size = lane_size(product);
    int64_t area = product->height * product->width;
    product->sums = tn__host_claim(used, product->direct_slot < 0 && product->slices == 1 ? area : 0, size);
    product->run_sums = tn__host_claim(used, product->slice_depth > RUN_DEPTH ? area : 0, size);
    product->gemm_room = tn__host_claim(used, tn__is_float(product->type) ? TN__HOST_GEMM_ROOM : 0, 1);
    for (int operand = 0; operand < 2; operand++) {
        tn__host_factor *factor = &product->factors[operand];
        int64_t count = factor->copied ? (operand ? product->width : product->height) * product->depth : 0;
        factor->lanes = tn__host_claim(used, count + TN__HOST_GROUP, size);
        factor->given = tn__host_claim(used, tn__is_narrow(product->type) ? count + TN__HOST_GROUP : 0, 2);
    }
    if (product->slices > 1)
        tn__host_claim(&product->base.base.scratch_bytes, count_blocks(product) * product->slices * area, size);
    (void)snprintf(product->base.base.summary, sizeof product->base.base.summary,
                   "%s %lld x [%lld, %lld] @ [%lld], blocks of %d x %d x %d, %d slices", kind,
                   (long long)product->batches, (long long)product->m, (long long)product->k, (long long)product->n,
                   (int)product->height, (int)product->width, (int)product->depth, (int)product->slices);
    return TN_OK;
}
