/* The steps of reductions: adding a tile to an accumulator, and reading its result. */
#include "backend/host/visit.h"

#include <string.h>

static tn__host_partial partial_at(char *start, size_t value_bytes) {
    return (tn__host_partial){start, (int64_t *)(start + value_bytes)};
}

static tn__host_partial entry(const tn__host_run *run, const tn__host_accumulator *accumulator, int depth) {
    size_t bytes = run->program->entry_bytes;
    return partial_at(run->workspace + accumulator->stack + (size_t)depth * 2 * bytes, bytes);
}

static tn__host_partial advanced(const tn__host_accumulator *accumulator, tn__host_partial partial, int64_t count) {
    return (tn__host_partial){(char *)partial.value + (size_t)count * tn__host_lane_size(accumulator->type),
                              accumulator->locates ? partial.position + count : NULL};
}

static void move(const tn__host_accumulator *accumulator, tn__host_partial to, tn__host_partial from, int64_t count) {
    if (to.value == from.value)
        return;
    memcpy(to.value, from.value, (size_t)count * tn__host_lane_size(accumulator->type));
    if (accumulator->locates)
        memcpy(to.position, from.position, (size_t)count * sizeof *to.position);
}

/* The stack holds one entry for each bit that is set in the count of what it has taken in. */
static int depth_of(const tn__host_run *run) { return __builtin_popcountll((unsigned long long)run->folded); }

static void push(const tn__host_run *run, const tn__host_accumulator *accumulator, tn__host_partial partial,
                 int64_t rows) {
    int depth = depth_of(run);
    for (int64_t carries = run->folded; carries & 1; carries >>= 1) {
        tn__host_partial below = entry(run, accumulator, --depth);
        accumulator->reducer.merge(below, below, partial, (size_t)rows);
        partial = below;
    }
    move(accumulator, entry(run, accumulator, depth), partial, rows);
}

/* The shape of the partial results that a chain makes of a tile. */
static tn__host_tile folded_by_chain(const tn__host_visit *visit, size_t size) {
    tn__host_tile shape = visit->tile;
    if (visit->folding == TN__FOLD_DOWN)
        shape.height = visit->chain_width / shape.width;
    if (visit->folding == TN__FOLD_ACROSS)
        shape.width = (int64_t)(TN__HOST_CACHE_LINE / size);
    return shape;
}

/* Halving the lines again and again makes long loops, however narrow the tile. */
static void fold_down(const tn__host_run *run, const tn__host_accumulator *accumulator, tn__host_partial in,
                      int64_t height, int64_t width) {
    tn__host_partial spare = partial_at(run->workspace + accumulator->spare, 8 * (size_t)run->program->tiling.points);
    for (int64_t lines = height; lines > 1; lines -= lines / 2, in = spare) {
        int64_t pairs = lines / 2 * width, middle = lines % 2 * width;
        accumulator->reducer.merge(spare, in, advanced(accumulator, in, pairs + middle), (size_t)pairs);
        move(accumulator, advanced(accumulator, spare, pairs), advanced(accumulator, in, pairs), middle);
    }
    push(run, accumulator, in, width);
}

void tn__host_fold(const tn__host_visit *visit, const tn__host_step *step) {
    const tn__host_run *run = visit->run;
    const tn__host_accumulator *accumulator = &visit->program->accumulators[step->slot];
    const tn__host_step *source = &visit->program->steps[step->argument[0]];
    const tn__host_plane *terms = tn__host_argument(visit, step, 0);
    tn__host_partial in = {terms->start,
                           accumulator->locates ? (int64_t *)tn__host_argument(visit, step, 1)->start : NULL};
    tn__host_tile shape = source->link.folds ? folded_by_chain(visit, source->size) : visit->tile;
    if (visit->program->tiling.rows_across) {
        fold_down(run, accumulator, in, shape.height, shape.width);
        return;
    }
    tn__host_partial top = entry(run, accumulator, depth_of(run));
    int64_t together = tn__host_is_one_line(visit, terms) ? shape.height : 1;
    for (int64_t line = 0; line < shape.height; line += together)
        accumulator->reducer.fold(advanced(accumulator, top, line), advanced(accumulator, in, line * terms->down),
                                  (size_t)together, (size_t)shape.width);
    push(run, accumulator, top, shape.height);
}

/* Merges the whole stack into its first entry. */
static tn__host_partial settle(const tn__host_run *run, const tn__host_accumulator *accumulator, int64_t rows) {
    if (run->folded == 0) {
        tn__scalar neutral =
            tn__scalar_cast((tn__scalar){.u64 = accumulator->reduction == TN__PRODUCT}, TN_U64, accumulator->type);
        run->program->loops->copy(&(tn__host_plane){entry(run, accumulator, 0).value, 0, 1},
                                  &(tn__host_plane){(char *)&neutral, 0, 0}, 1, rows,
                                  tn__host_lane_size(accumulator->type));
    }
    for (int depth = depth_of(run) - 1; depth > 0; depth--) {
        tn__host_partial below = entry(run, accumulator, depth - 1);
        accumulator->reducer.merge(below, below, entry(run, accumulator, depth), (size_t)rows);
    }
    return entry(run, accumulator, 0);
}

tn__host_plane tn__host_reduced(const tn__host_visit *visit, const tn__host_step *step) {
    const tn__host_accumulator *accumulator = &visit->program->accumulators[step->slot];
    tn__host_partial result = settle(visit->run, accumulator, visit->count);
    char *values = accumulator->locates ? (char *)result.position : result.value;
    return tn__host_dense(visit, tn__host_padded(visit, values, visit->count, step->size));
}

void tn__host_run_export(tn__host_run *run, int64_t rows, char *record) {
    const tn__host_program *program = run->program;
    for (int i = 0; i < program->accumulator_count; i++, record += 2 * program->entry_bytes)
        move(&program->accumulators[i], partial_at(record, program->entry_bytes),
             settle(run, &program->accumulators[i], rows), rows);
}

void tn__host_run_import(tn__host_run *run, int64_t rows, char *record) {
    const tn__host_program *program = run->program;
    for (int i = 0; i < program->accumulator_count; i++, record += 2 * program->entry_bytes)
        push(run, &program->accumulators[i], partial_at(record, program->entry_bytes), rows);
    run->folded++;
}
