/* Runs a program's steps over tiles. */
#include "backend/host/program.h"

#include <stdatomic.h>
#include <string.h>

enum { GATHER_CHUNK = 256, CACHE_LINE = 64 };

static char **values_of(const tn__host_run *run) { return (char **)run->workspace; }

static void repeat(const tn__host_run *run, char *to, const void *element, int64_t count, size_t size) {
    run->program->loops->copy(&(tn__host_plane){to, 0, 1}, &(tn__host_plane){(char *)element, 0, 0}, 1, count, size);
}

/* Fills the last group with copies of a real value. Garbage there could send a whole vector down a slow path. */
static char *padded(const tn__host_run *run, char *values, int64_t count, size_t size) {
    int64_t spare = -count & (TN__HOST_GROUP - 1);
    if (spare)
        repeat(run, values + (size_t)count * size, values, spare, size);
    return values;
}

static char *origin_of(const tn__host_run *run, int slot) {
    const tn__host_access *access = &run->program->operands[slot].access;
    return tn__host_address(run->launch, slot, access->offset, access->size);
}

/* The tile's place in an operand if loops may work there, else NULL. They would overrun a partial group. */
static char *in_place(const tn__host_run *run, int slot, const tn__host_tile *tile) {
    if (tile->height * tile->width % TN__HOST_GROUP)
        return NULL;
    return tn__host_tile_address(&run->program->operands[slot].access, origin_of(run, slot), tile);
}

/* The next tile most likely follows this one, and can come from memory while this one is computed. */
static void fetch_ahead(const char *tile, size_t bytes) {
    for (size_t at = bytes; at < 2 * bytes; at += CACHE_LINE)
        __builtin_prefetch((const void *)((uintptr_t)tile + at), 0, 2);
}

static bool is_within(const tn__host_operand *operand, const char *origin, const char *start,
                      const tn__host_tile *tile) {
    int64_t first = (start - origin) / (int64_t)operand->access.size;
    return first >= operand->lowest && first + tile->height * tile->width - 1 <= operand->highest;
}

static char *load(const tn__host_run *run, const tn__host_step *step, const tn__host_tile *tile, char *room) {
    const tn__host_operand *operand = &run->program->operands[step->slot];
    char *address = operand->aliased ? NULL : in_place(run, step->slot, tile);
    if (address && (!operand->clamped || is_within(operand, origin_of(run, step->slot), address, tile))) {
        fetch_ahead(address, (size_t)(tile->height * tile->width) * step->size);
        return address;
    }
    if (step->kept && run->keeping)
        return room;
    char *origin = origin_of(run, step->slot);
    if (operand->clamped)
        tn__host_tile_load_within(run->program->loops, &operand->access, origin, tile, room, operand->lowest,
                                  operand->highest);
    else
        tn__host_tile_copy(run->program->loops, &operand->access, origin, tile, room, TN__FROM_MEMORY);
    return padded(run, room, tile->height * tile->width, step->size);
}

static void store(const tn__host_run *run, int slot, const tn__host_tile *tile, char *values) {
    const tn__host_access *access = &run->program->operands[slot].access;
    char *origin = origin_of(run, slot), *address = tn__host_tile_address(access, origin, tile);
    if (!address)
        tn__host_tile_copy(run->program->loops, access, origin, tile, values, TN__TO_MEMORY);
    else if (address != values)
        memcpy(address, values, (size_t)(tile->height * tile->width) * access->size);
}

static void number(const tn__host_run *run, int slot, const tn__host_tile *tile, int64_t *numbers) {
    const tn__host_access *access = &run->program->operands[slot].access;
    tn__host_tile_number(run->program->loops, access, access->offset + run->launch->shift[slot], tile, numbers);
}

static void raise_fault(const tn__launch *launch, int64_t limit) {
    uint32_t fault = (uint32_t)(tn__min(limit, UINT32_MAX - 1) + 1);
    if (!fault)
        return;
    _Atomic uint32_t *word = (_Atomic uint32_t *)launch->faults + launch->fault_word;
    for (uint32_t seen = 0; seen < fault && !atomic_compare_exchange_weak(word, &seen, fault);) {
    }
}

static inline void pick(char *out, const char *memory, const int64_t *numbers, const int64_t *index, int64_t step,
                        int64_t count, int64_t size) {
    static const char zero[8];
    for (int64_t i = 0; i < count; i++)
        memcpy(out + i * size, index[i] < 0 ? zero : memory + (numbers[i] + index[i] * step) * size, (size_t)size);
}

static void gather_elements(const tn__host_run *run, const tn__host_step *step, const tn__host_tile *tile,
                            const int64_t *index, char *out) {
    const char *memory = run->launch->memory[step->slot];
    int64_t stride = run->program->operands[step->slot].step, numbers[GATHER_CHUNK];
    int64_t lines = tn__max(GATHER_CHUNK / tile->width, 1);
    for (int64_t line = 0; line < tile->height; line += lines) {
        for (int64_t point = 0; point < tile->width; point += GATHER_CHUNK) {
            tn__host_tile part = {tile->top + line, tile->left + point, tn__min(lines, tile->height - line),
                                  tn__min(GATHER_CHUNK, tile->width - point)};
            int64_t at = line * tile->width + point, count = part.height * part.width;
            number(run, step->slot, &part, numbers);
            if (step->size == 4)
                pick(out + at * 4, memory, numbers, index + at, stride, count, 4);
            else if (step->size == 8)
                pick(out + at * 8, memory, numbers, index + at, stride, count, 8);
            else if (step->size == 2)
                pick(out + at * 2, memory, numbers, index + at, stride, count, 2);
            else
                pick(out + at, memory, numbers, index + at, stride, count, 1);
        }
    }
}

/* Where one index serves a whole line, as in picking the rows of a table, the line is copied like any other. */
static void gather(const tn__host_run *run, const tn__host_step *step, const tn__host_tile *tile, const int64_t *index,
                   char *out) {
    const tn__host_operand *operand = &run->program->operands[step->slot];
    if (tile->width < TN__HOST_GROUP) {
        gather_elements(run, step, tile, index, out);
        return;
    }
    for (int64_t i = 0; i < tile->height; i++, index += tile->width, out += tile->width * step->size) {
        tn__host_tile line = {tile->top + i, tile->left, 1, tile->width};
        if (*index >= 0 && run->program->loops->all_equal(index, tile->width))
            tn__host_tile_copy(run->program->loops, &operand->access,
                               origin_of(run, step->slot) + *index * operand->step * step->size, &line, out,
                               TN__FROM_MEMORY);
        else
            gather_elements(run, step, &line, index, out);
    }
}

static char *spread(const tn__host_run *run, int phase, const tn__host_tile *tile, char *values, char *room,
                    size_t size) {
    const tn__host_tiling *tiling = &run->program->tiling;
    if (phase == 0) {
        repeat(run, room, values, tn__round_up(tiling->points, TN__HOST_GROUP), size);
        return room;
    }
    if (tiling->rows_across && tile->height == 1)
        return values;
    tn__host_plane rows = {values, !tiling->rows_across, tiling->rows_across};
    run->program->loops->copy(&(tn__host_plane){room, tile->width, 1}, &rows, tile->height, tile->width, size);
    return padded(run, room, tile->height * tile->width, size);
}

static char *product(const tn__host_run *run, const tn__host_tile *tile, char *room, size_t size) {
    int64_t count = tile->height * tile->width;
    char *values = (char *)run->supply(run->context, tile, room);
    if (values != room && count % TN__HOST_GROUP)
        values = memcpy(room, values, (size_t)count * size);
    return padded(run, values, count, size);
}

/* Reductions. */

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

static void fold(const tn__host_run *run, const tn__host_accumulator *accumulator, const tn__host_tile *tile,
                 tn__host_partial in) {
    if (!run->program->tiling.rows_across) {
        tn__host_partial top = entry(run, accumulator, depth_of(run));
        accumulator->reducer.fold(top, in, (size_t)tile->height, (size_t)tile->width);
        push(run, accumulator, top, tile->height);
        return;
    }
    /* Halving the lines again and again makes long loops, however narrow the tile. */
    tn__host_partial spare = partial_at(run->workspace + accumulator->spare, 8 * (size_t)run->program->tiling.points);
    for (int64_t lines = tile->height; lines > 1; lines -= lines / 2, in = spare) {
        int64_t pairs = lines / 2 * tile->width, middle = lines % 2 * tile->width;
        accumulator->reducer.merge(spare, in, advanced(accumulator, in, pairs + middle), (size_t)pairs);
        move(accumulator, advanced(accumulator, spare, pairs), advanced(accumulator, in, pairs), middle);
    }
    push(run, accumulator, in, tile->width);
}

/* Merges the whole stack into its first entry. */
static tn__host_partial settle(const tn__host_run *run, const tn__host_accumulator *accumulator, int64_t rows) {
    if (run->folded == 0) {
        tn__scalar neutral =
            tn__scalar_cast((tn__scalar){.u64 = accumulator->reduction == TN__PRODUCT}, TN_U64, accumulator->type);
        repeat(run, entry(run, accumulator, 0).value, &neutral, rows, tn__host_lane_size(accumulator->type));
    }
    for (int depth = depth_of(run) - 1; depth > 0; depth--) {
        tn__host_partial below = entry(run, accumulator, depth - 1);
        accumulator->reducer.merge(below, below, entry(run, accumulator, depth), (size_t)rows);
    }
    return entry(run, accumulator, 0);
}

static char *reduced(const tn__host_run *run, const tn__host_step *step, int64_t rows) {
    const tn__host_accumulator *accumulator = &run->program->accumulators[step->slot];
    tn__host_partial result = settle(run, accumulator, rows);
    return padded(run, accumulator->locates ? (char *)result.position : result.value, rows, step->size);
}

/* Runs a step that is no plain loop, and returns where its value lies. */
static char *act(const tn__host_run *run, int phase, const tn__host_step *step, const tn__host_tile *tile, char *room) {
    char *a = step->argument_count > 0 ? values_of(run)[step->argument[0]] : room;
    char *b = step->argument_count > 1 ? values_of(run)[step->argument[1]] : room;
    int64_t count = tile->height * tile->width;
    switch ((tn__host_action)step->action) {
    case TN__STEP_LOAD:
        return load(run, step, tile, room);
    case TN__STEP_STORE:
        store(run, step->slot, tile, a);
        return NULL;
    case TN__STEP_SPREAD:
        return spread(run, phase, tile, a, room, step->size);
    case TN__STEP_PRODUCT:
        return product(run, tile, room, step->size);
    case TN__STEP_FOLD:
        fold(run, &run->program->accumulators[step->slot], tile, (tn__host_partial){a, (int64_t *)b});
        return NULL;
    case TN__STEP_REDUCED:
        return reduced(run, step, count);
    case TN__STEP_SCALAR:
        repeat(run, room, &run->launch->scalars[step->slot], count, step->size);
        break;
    case TN__STEP_POSITION:
        number(run, step->slot, tile, (int64_t *)room);
        break;
    case TN__STEP_CHECK:
        raise_fault(run->launch, run->program->loops->check((int64_t *)room, (int64_t *)a, (int64_t *)b, count));
        break;
    case TN__STEP_GATHER:
        gather(run, step, tile, (const int64_t *)a, room);
        break;
    case TN__STEP_LOOP:
        break;
    }
    return padded(run, room, count, step->size);
}

static void run_phase(const tn__host_run *run, int phase, const tn__host_tile *tile) {
    const tn__host_program *program = run->program;
    char **values = values_of(run);
    size_t count = (size_t)(tile->height * tile->width);
    for (int32_t s = program->phase_start[phase]; s < program->phase_start[phase + 1]; s++) {
        const tn__host_step *step = &program->steps[s];
        char *room = step->target == TN__HOST_NONE ? NULL : in_place(run, step->target, tile);
        if (!room)
            room = run->workspace + step->place;
        if (step->loop)
            step->loop(room, values[step->argument[0]], values[step->argument[1]], values[step->argument[2]], count);
        values[s] = step->loop ? room : act(run, phase, step, tile, room);
    }
}

void tn__host_run_begin(tn__host_run *run) { run_phase(run, 0, &(tn__host_tile){0, 0, 1, 1}); }

void tn__host_run_rows(tn__host_run *run, int pass, const tn__host_tile *tile) {
    tn__host_tile across = {0, tile->left, 1, tile->width}, down = {tile->top, 0, tile->height, 1};
    run_phase(run, 1 + 2 * pass, run->program->tiling.rows_across ? &across : &down);
    run->folded = 0;
}

void tn__host_run_tile(tn__host_run *run, int pass, const tn__host_tile *tile) {
    run->keeping = tile->left == run->kept.left && tile->width == run->kept.width && tile->height == run->kept.height;
    run->kept = *tile;
    run_phase(run, 2 + 2 * pass, tile);
    run->folded++;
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
