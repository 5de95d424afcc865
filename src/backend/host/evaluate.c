/* Runs a program's steps over tiles. */
#include "backend/host/program.h"

#include <stdatomic.h>
#include <string.h>

enum { GATHER_CHUNK = 256, LONG_LINE = 2 * TN__HOST_SUMS };

static tn__host_value *values_of(const tn__host_run *run) { return (tn__host_value *)run->workspace; }

/* Whether a chain goes line by line. Otherwise it takes the tile as one line, and its operands must be dense. */
static bool is_lined(const tn__host_run *run, const tn__host_tile *tile) {
    if (tile->height == 1)
        return true;
    /* A short line does not repay its start, unless it is whole and adds to the line above. */
    bool adds_down = run->program->tiling.rows_across && tile->width % TN__HOST_SUMS == 0;
    return adds_down || (tile->width >= LONG_LINE && tile->width % TN__HOST_GROUP == 0);
}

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
    for (size_t at = bytes; at < 2 * bytes; at += TN__HOST_CACHE_LINE)
        __builtin_prefetch((const void *)((uintptr_t)tile + at), 0, 2);
}

static bool is_within(const tn__host_operand *operand, const char *origin, const char *start,
                      const tn__host_tile *tile) {
    int64_t first = (start - origin) / (int64_t)operand->access.size;
    return first >= operand->lowest && first + tile->height * tile->width - 1 <= operand->highest;
}

/* Whether a step's register already holds the tile. If not, the caller fills it. */
static bool is_filled(const tn__host_run *run, const tn__host_step *step, const tn__host_tile *tile) {
    if (!step->kept)
        return false;
    tn__host_tile *kept = &values_of(run)[step - run->program->steps].kept, before = *kept;
    *kept = (tn__host_tile){0, tile->left % run->program->operands[step->slot].period, tile->height, tile->width};
    return kept->left == before.left && kept->height == before.height && kept->width == before.width;
}

static char *load(const tn__host_run *run, const tn__host_step *step, const tn__host_tile *tile, char *room) {
    const tn__host_operand *operand = &run->program->operands[step->slot];
    char *address = operand->aliased ? NULL : in_place(run, step->slot, tile);
    if (address && (!operand->clamped || is_within(operand, origin_of(run, step->slot), address, tile))) {
        if (run->program->tiling.points <= TN__HOST_FETCHED_TILE)
            fetch_ahead(address, (size_t)(tile->height * tile->width) * step->size);
        return address;
    }
    if (is_filled(run, step, tile))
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

static int64_t first_number(const tn__host_run *run, int slot) {
    return run->program->operands[slot].access.offset + run->launch->shift[slot];
}

static void number(const tn__host_run *run, int slot, const tn__host_tile *tile, int64_t *numbers) {
    tn__host_tile_number(run->program->loops, &run->program->operands[slot].access, first_number(run, slot), tile,
                         numbers);
}

static uint64_t absent_sides(const tn__host_run *run, const tn__host_tile *tile) {
    uint64_t absent = 0;
    for (uint32_t rest = run->program->tested; rest; rest &= rest - 1) {
        int slot = __builtin_ctz(rest);
        tn__host_range range = tn__host_tile_range(&run->program->operands[slot].access, tile);
        absent |= first_number(run, slot) + range.lowest >= 0 ? tn__host_side(slot, true) : 0;
        absent |= first_number(run, slot) + range.highest < 0 ? tn__host_side(slot, false) : 0;
    }
    return absent;
}

static char *choose(const tn__host_run *run, const tn__host_step *step, int64_t count, char *room) {
    char *negative = values_of(run)[step->argument[1]].plane.start,
         *other = values_of(run)[step->argument[2]].plane.start;
    if (run->absent & tn__host_side(step->slot, true))
        return other;
    if (run->absent & tn__host_side(step->slot, false))
        return negative;
    step->loop(room, values_of(run)[step->argument[0]].plane.start, negative, other, (size_t)count);
    return room;
}

static void raise_fault(const tn__launch *launch, int64_t limit) {
    uint32_t fault = (uint32_t)(tn__min(limit, UINT32_MAX - 1) + 1);
    if (!fault)
        return;
    _Atomic uint32_t *word = (_Atomic uint32_t *)launch->faults + launch->fault_word;
    for (uint32_t seen = 0; seen < fault && !atomic_compare_exchange_weak(word, &seen, fault);) {
    }
}

/* Element i is `numbers[i]`, or else `i * across`, from `memory`, and as many steps further on as its index says. */
static inline void pick_sized(char *restrict out, const char *memory, const int64_t *numbers, int64_t across,
                              const int64_t *index, int64_t step, int64_t count, int64_t size) {
    static const char zero[8];
    for (int64_t i = 0; i < count; i++) {
        int64_t element = (numbers ? numbers[i] : i * across) + index[i] * step;
        memcpy(out + i * size, index[i] < 0 ? zero : memory + element * size, (size_t)size);
    }
}

static void pick(char *out, const char *memory, const int64_t *numbers, int64_t across, const int64_t *index,
                 int64_t step, int64_t count, int64_t size) {
    if (size == 4)
        pick_sized(out, memory, numbers, across, index, step, count, 4);
    else if (size == 8)
        pick_sized(out, memory, numbers, across, index, step, count, 8);
    else if (size == 2)
        pick_sized(out, memory, numbers, across, index, step, count, 2);
    else
        pick_sized(out, memory, numbers, across, index, step, count, 1);
}

static void gather_elements(const tn__host_run *run, const tn__host_step *step, const tn__host_tile *tile,
                            const int64_t *index, char *out) {
    const tn__host_operand *operand = &run->program->operands[step->slot];
    int64_t numbers[GATHER_CHUNK], lines = tn__max(GATHER_CHUNK / tile->width, 1);
    tn__host_plane source;
    if (tile->height == 1 && tn__host_tile_plane(&operand->access, origin_of(run, step->slot), tile, &source)) {
        pick(out, source.start, NULL, source.across, index, operand->step, tile->width, step->size);
        return;
    }
    for (int64_t line = 0; line < tile->height; line += lines) {
        for (int64_t point = 0; point < tile->width; point += GATHER_CHUNK) {
            tn__host_tile part = {tile->top + line, tile->left + point, tn__min(lines, tile->height - line),
                                  tn__min(GATHER_CHUNK, tile->width - point)};
            int64_t at = line * tile->width + point;
            number(run, step->slot, &part, numbers);
            pick(out + at * step->size, run->launch->memory[step->slot], numbers, 0, index + at, operand->step,
                 part.height * part.width, step->size);
        }
    }
}

/* Where one index serves a whole line, as in picking the rows of a table, the line is copied like any other. */
static void gather_lines(const tn__host_run *run, const tn__host_step *step, const tn__host_tile *tile,
                         const int64_t *index, int64_t index_step, char *out) {
    const tn__host_operand *operand = &run->program->operands[step->slot];
    char *origin = origin_of(run, step->slot);
    int64_t bytes = tile->width * step->size;
    tn__host_plane source;
    bool is_dense = tn__host_tile_plane(&operand->access, origin, tile, &source) && source.across == 1;
    for (int64_t i = 0; i < tile->height; i++, index += index_step, out += bytes) {
        if (*index < 0)
            memset(out, 0, (size_t)bytes);
        else if (is_dense)
            memcpy(out, source.start + (i * source.down + *index * operand->step) * step->size, (size_t)bytes);
        else
            tn__host_tile_copy(run->program->loops, &operand->access, origin + *index * operand->step * step->size,
                               &(tn__host_tile){tile->top + i, tile->left, 1, tile->width}, out, TN__FROM_MEMORY);
    }
}

static void gather(const tn__host_run *run, const tn__host_step *step, const tn__host_tile *tile,
                   const tn__host_plane *indices, char *out) {
    const int64_t *index = (const int64_t *)indices->start;
    if (!run->launch->memory[step->slot]) { /* the source is empty, so every index is out of range */
        memset(out, 0, (size_t)(tile->height * tile->width * step->size));
    } else if (indices->across == 0) {
        gather_lines(run, step, tile, index, indices->down, out);
    } else if (tile->width < TN__HOST_GROUP) {
        gather_elements(run, step, tile, index, out);
    } else {
        for (int64_t i = 0; i < tile->height; i++, index += tile->width, out += tile->width * step->size) {
            tn__host_tile line = {tile->top + i, tile->left, 1, tile->width};
            if (index[0] == index[tile->width - 1] && run->program->loops->all_equal(index, tile->width))
                gather_lines(run, step, &line, index, 0, out);
            else
                gather_elements(run, step, &line, index, out);
        }
    }
}

/* A tile of per-row values. */
static tn__host_plane along_rows(const tn__host_run *run, char *values) {
    return (tn__host_plane){values, !run->program->tiling.rows_across, run->program->tiling.rows_across};
}

static char *spread(const tn__host_run *run, int phase, const tn__host_step *step, const tn__host_tile *tile,
                    char *values, char *room) {
    const tn__host_tiling *tiling = &run->program->tiling;
    if (phase == 0) {
        repeat(run, room, values, tn__host_whole_groups(step->loose ? tiling->rows : tiling->points), step->size);
        return room;
    }
    if (tiling->rows_across && tile->height == 1)
        return values;
    tn__host_plane rows = along_rows(run, values);
    run->program->loops->copy(&(tn__host_plane){room, tile->width, 1}, &rows, tile->height, tile->width, step->size);
    return padded(run, room, tile->height * tile->width, step->size);
}

static char *product(const tn__host_run *run, const tn__host_tile *tile, char *room, const tn__host_step *step) {
    int64_t count = tile->height * tile->width;
    size_t size = step->size;
    char *values = (char *)run->supply(step->slot ? run->second_context : run->context, tile, room);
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

static tn__host_summing summing_of(const tn__host_run *run, const tn__host_tile *tile) {
    if (!is_lined(run, tile))
        return TN__SUM_NOTHING;
    if (run->program->tiling.rows_across)
        return TN__SUM_DOWN;
    return tile->width >= LONG_LINE ? TN__SUM_ACROSS : TN__SUM_NOTHING;
}

/* The shape of the partial sums that a chain makes of a tile. */
static tn__host_tile summed(const tn__host_run *run, const tn__host_tile *tile) {
    tn__host_summing summing = summing_of(run, tile);
    return (tn__host_tile){.height = summing == TN__SUM_DOWN ? 1 : tile->height,
                           .width =
                               summing == TN__SUM_ACROSS ? TN__HOST_SUMS + tile->width % TN__HOST_SUMS : tile->width};
}

static void fold(const tn__host_run *run, const tn__host_step *step, const tn__host_tile *tile, tn__host_partial in) {
    const tn__host_accumulator *accumulator = &run->program->accumulators[step->slot];
    tn__host_tile shape = run->program->steps[step->argument[0]].link == TN__LINK_SUM ? summed(run, tile) : *tile;
    int64_t height = shape.height, width = shape.width;
    if (!run->program->tiling.rows_across) {
        tn__host_partial top = entry(run, accumulator, depth_of(run));
        accumulator->reducer.fold(top, in, (size_t)height, (size_t)width);
        push(run, accumulator, top, height);
        return;
    }
    /* Halving the lines again and again makes long loops, however narrow the tile. */
    tn__host_partial spare = partial_at(run->workspace + accumulator->spare, 8 * (size_t)run->program->tiling.points);
    for (int64_t lines = height; lines > 1; lines -= lines / 2, in = spare) {
        int64_t pairs = lines / 2 * width, middle = lines % 2 * width;
        accumulator->reducer.merge(spare, in, advanced(accumulator, in, pairs + middle), (size_t)pairs);
        move(accumulator, advanced(accumulator, spare, pairs), advanced(accumulator, in, pairs), middle);
    }
    push(run, accumulator, in, width);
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

/* Chains. */

/* The links that were put off. */
typedef struct chain {
    size_t count;
    int lane;
    tn__host_link links[5 * TN__HOST_LONGEST_CHAIN];
} chain;

static inline void run_chain(const tn__host_run *run, chain *pending, const tn__host_tile *tile) {
    if (!pending->count)
        return;
    int64_t lines = is_lined(run, tile) ? tile->height : 1,
            width = lines > 1 ? tile->width : tile->height * tile->width;
    run->program->loops->lanes[pending->lane]->chain(pending->links, pending->count, lines, width,
                                                     summing_of(run, tile));
    pending->count = 0;
}

static inline void append(chain *pending, int64_t kind, char *start, int64_t down, int64_t across) {
    pending->links[pending->count++] = (tn__host_link){{start, down, across}, kind};
}

/* Puts a step off. Its value will lie in `room`. */
static void add_link(const tn__host_run *run, chain *pending, const tn__host_step *step, const tn__host_tile *tile,
                     char *room) {
    const tn__host_plane *a = &values_of(run)[step->argument[0]].plane, *b = &values_of(run)[step->argument[1]].plane;
    pending->lane = step->slot;
    if (step->fetches[0] && a->across)
        append(pending, TN__LINK_FETCH, a->start, a->down, 1);
    if (step->fetches[1] && b->across)
        append(pending, TN__LINK_FETCH, b->start, b->down, 1);
    if (!step->continues)
        append(pending, step->link == TN__LINK_TAKE_F16 ? step->link : TN__LINK_TAKE, a->start, a->down, a->across);
    if (step->argument_count == 2)
        append(pending, step->link == TN__LINK_SUM ? TN__LINK_WEIGH : step->link, b->start, b->down, b->across);
    else if (step->link == TN__LINK_SQUARE)
        append(pending, TN__LINK_SQUARE, NULL, 0, 0);
    if (step->link == TN__LINK_SUM) {
        tn__host_tile sums = summed(run, tile);
        append(pending, TN__LINK_SUM, room, sums.height > 1 ? sums.width : 0, 1);
    } else if (!step->unstored) {
        append(pending, TN__LINK_KEEP, room, tile->width, 1);
    }
}

/* Whether a chain can read a loose step's value without a copy, and where. */
static bool find_loose(const tn__host_run *run, const tn__host_step *step, const tn__host_tile *tile,
                       tn__host_plane *plane) {
    if (step->action == TN__STEP_SPREAD) {
        *plane = along_rows(run, values_of(run)[step->argument[0]].plane.start);
        return true;
    }
    const tn__host_operand *operand = &run->program->operands[step->slot];
    if (operand->aliased || operand->clamped)
        return false;
    return tn__host_tile_plane(&operand->access, origin_of(run, step->slot), tile, plane) &&
           (plane->across == 0 || (plane->across == 1 && tile->width % TN__HOST_GROUP == 0));
}

/* Checks just one index for each line, if that is all that there are. */
static bool check_lines(const tn__host_run *run, const tn__host_step *step, const tn__host_tile *tile, char *room,
                        tn__host_plane *plane) {
    const tn__host_plane *index = &values_of(run)[step->argument[0]].plane;
    const int64_t *limit = (const int64_t *)values_of(run)[step->argument[1]].plane.start;
    if (index->across)
        return false;
    *plane = (tn__host_plane){room, 1, 0};
    for (int64_t line = 0, run_length = index->down == 1 ? tile->height : 1; line < tile->height; line += run_length)
        raise_fault(run->launch,
                    run->program->loops->check((int64_t *)room + line, (int64_t *)index->start + line * index->down,
                                               limit, run_length, step->slot));
    return true;
}

/* Runs a step that is no plain loop, and returns where its value lies. */
static char *act(const tn__host_run *run, int phase, const tn__host_step *step, const tn__host_tile *tile, char *room) {
    char *a = step->argument_count > 0 ? values_of(run)[step->argument[0]].plane.start : room;
    char *b = step->argument_count > 1 ? values_of(run)[step->argument[1]].plane.start : room;
    int64_t count = tile->height * tile->width;
    switch ((tn__host_action)step->action) {
    case TN__STEP_LOAD:
        return load(run, step, tile, room);
    case TN__STEP_STORE:
        store(run, step->slot, tile, a);
        return NULL;
    case TN__STEP_SPREAD:
        return spread(run, phase, step, tile, a, room);
    case TN__STEP_PRODUCT:
        return product(run, tile, room, step);
    case TN__STEP_CHOOSE:
        return choose(run, step, count, room);
    case TN__STEP_FOLD:
        fold(run, step, tile, (tn__host_partial){a, (int64_t *)b});
        return NULL;
    case TN__STEP_REDUCED:
        return reduced(run, step, count);
    case TN__STEP_SCALAR:
        repeat(run, room, &run->launch->scalars[step->slot], count, step->size);
        break;
    case TN__STEP_POSITION:
        number(run, step->slot, tile, (int64_t *)room);
        break;
    case TN__STEP_SIGN:
        if (is_filled(run, step, tile))
            return room;
        tn__host_tile_signs(run->program->loops, &run->program->operands[step->slot].access,
                            first_number(run, step->slot), tile, (uint32_t *)room);
        break;
    case TN__STEP_CHECK:
        raise_fault(run->launch,
                    run->program->loops->check((int64_t *)room, (int64_t *)a, (int64_t *)b, count, step->slot));
        break;
    case TN__STEP_GATHER:
        gather(run, step, tile, &values_of(run)[step->argument[0]].plane, room);
        break;
    case TN__STEP_LOOP:
    case TN__STEP_LINK:
        break;
    }
    return padded(run, room, count, step->size);
}

static void run_phase(const tn__host_run *run, int phase, const tn__host_tile *tile) {
    const tn__host_program *program = run->program;
    tn__host_value *values = values_of(run);
    size_t count = (size_t)(tile->height * tile->width);
    chain pending;
    pending.count = 0;
    for (int32_t s = program->phase_start[phase], end = program->phase_start[phase + 1]; s < end; s++) {
        const tn__host_step *step = &program->steps[s];
        if (step->waits)
            run_chain(run, &pending, tile);
        if (step->needs & run->absent)
            continue;
        char *room = step->target == TN__HOST_NONE ? NULL : in_place(run, step->target, tile);
        if (!room)
            room = run->workspace + step->place;
        tn__host_plane *plane = &values[s].plane;
        if (step->action == TN__STEP_LOOP) {
            step->loop(room, values[step->argument[0]].plane.start, values[step->argument[1]].plane.start,
                       values[step->argument[2]].plane.start, count);
            *plane = (tn__host_plane){room, tile->width, 1};
        } else if (step->action == TN__STEP_LINK) {
            add_link(run, &pending, step, tile, room);
            *plane = (tn__host_plane){room, tile->width, 1};
        } else {
            bool may_stay = tn__host_is_pass(phase) && (step->picks_lines || (step->loose && is_lined(run, tile)));
            if (may_stay && (step->action == TN__STEP_CHECK ? check_lines(run, step, tile, room, plane)
                                                            : find_loose(run, step, tile, plane)))
                continue;
            char *start = act(run, phase, step, tile, room);
            *plane = (tn__host_plane){start, phase ? tile->width : 0, phase > 0};
        }
    }
    run_chain(run, &pending, tile);
}

void tn__host_run_begin(tn__host_run *run) {
    for (int32_t s = 0; s < run->program->step_count; s++)
        values_of(run)[s].kept = (tn__host_tile){0};
    run_phase(run, 0, &(tn__host_tile){0, 0, 1, 1});
}

void tn__host_run_rows(tn__host_run *run, int pass, const tn__host_tile *tile) {
    tn__host_tile across = {0, tile->left, 1, tile->width}, down = {tile->top, 0, tile->height, 1};
    run_phase(run, 1 + 2 * pass, run->program->tiling.rows_across ? &across : &down);
    run->folded = 0;
}

void tn__host_run_tile(tn__host_run *run, int pass, const tn__host_tile *tile) {
    run->absent = absent_sides(run, tile);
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
