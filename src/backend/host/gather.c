/* The steps that check indices, and that read memory by them. */
#include "backend/host/visit.h"

#include <string.h>

enum { GATHER_CHUNK = 256, LINES_AHEAD = 16 };

/* It checks just one index for each line, if that is all that there are. */
tn__host_plane tn__host_check(const tn__host_visit *visit, const tn__host_step *step) {
    const tn__host_plane *index = tn__host_argument(visit, step, 0);
    int64_t limit = *(const int64_t *)tn__host_argument(visit, step, 1)->start;
    bool by_lines = step->picks_lines && index->across == 0;
    tn__host_plane room =
        by_lines ? (tn__host_plane){tn__host_register(visit, step), 1, 0} : tn__host_room(visit, step, false);
    int64_t count = by_lines ? visit->tile.height : visit->count, run = !by_lines || index->down == 1 ? count : 1;
    for (int64_t i = 0; i < count; i += run)
        if (!visit->program->loops->check((int64_t *)room.start + i, (int64_t *)index->start + i * index->down, limit,
                                          run, step->slot))
            tn__host_raise_fault(visit->run->launch, limit);
    tn__host_padded(visit, room.start, count, step->size);
    return room;
}

/* An element is at its number, or else at its place in `source`, and as many steps further on as its index says. */
static inline void pick_sized(char *out, tn__host_plane source, const int64_t *numbers, const int64_t *index,
                              int64_t step, int64_t height, int64_t width, int64_t size) {
    static const char zero[8];
    for (int64_t line = 0; line < height; line++, index += width, out += width * size) {
        const char *start = source.start + line * source.down * size;
#pragma GCC unroll 4
        for (int64_t i = 0; i < width; i++) {
            int64_t element = (numbers ? numbers[i] : i * source.across) + index[i] * step;
            memcpy(out + i * size, __builtin_expect(index[i] < 0, 0) ? zero : start + element * size, (size_t)size);
        }
    }
}

static inline void pick_of_size(char *out, tn__host_plane source, const int64_t *numbers, const int64_t *index,
                                int64_t step, int64_t height, int64_t width, int64_t size) {
    if (numbers)
        pick_sized(out, source, numbers, index, step, 1, height * width, size);
    else if (source.across == 0 && step == 1)
        pick_sized(out, (tn__host_plane){source.start, source.down, 0}, NULL, index, 1, height, width, size);
    else
        pick_sized(out, source, NULL, index, step, height, width, size);
}

static void pick(char *out, tn__host_plane source, const int64_t *numbers, const int64_t *index, int64_t step,
                 const tn__host_tile *tile, int64_t size) {
    if (size == 4)
        pick_of_size(out, source, numbers, index, step, tile->height, tile->width, 4);
    else if (size == 8)
        pick_of_size(out, source, numbers, index, step, tile->height, tile->width, 8);
    else if (size == 2)
        pick_of_size(out, source, numbers, index, step, tile->height, tile->width, 2);
    else
        pick_of_size(out, source, numbers, index, step, tile->height, tile->width, 1);
}

static void gather_elements(const tn__host_visit *visit, const tn__host_step *step, const tn__host_tile *tile,
                            const int64_t *index, char *out) {
    const tn__host_operand *operand = &visit->program->operands[step->slot];
    int64_t numbers[GATHER_CHUNK], lines = tn__max(GATHER_CHUNK / tile->width, 1);
    tn__host_plane source;
    if (tn__host_tile_plane(&operand->access, tn__host_origin(visit, step->slot), tile, &source)) {
        pick(out, source, NULL, index, operand->step, tile, step->size);
        return;
    }
    source = (tn__host_plane){visit->run->launch->memory[step->slot], 0, 0};
    for (int64_t line = 0; line < tile->height; line += lines) {
        for (int64_t point = 0; point < tile->width; point += GATHER_CHUNK) {
            tn__host_tile part = {tile->top + line, tile->left + point, tn__min(lines, tile->height - line),
                                  tn__min(GATHER_CHUNK, tile->width - point)};
            int64_t at = line * tile->width + point;
            tn__host_tile_number(visit->program->loops, &operand->access, tn__host_first_number(visit->run, step->slot),
                                 &part, numbers);
            pick(out + at * step->size, source, numbers, index + at, operand->step, &part, step->size);
        }
    }
}

/* Two moves that may overlap cost less than a call. */
static inline void move_line(char *to, const char *from, size_t bytes) {
    enum { MOVE = 16 };
    if (bytes < MOVE || bytes > 2 * (size_t)MOVE) {
        memcpy(to, from, bytes);
        return;
    }
    memcpy(to, from, MOVE);
    memcpy(to + bytes - MOVE, from + bytes - MOVE, MOVE);
}

/* Where one index serves a whole line, as in picking the rows of a table, the line is copied like any other. */
static void gather_even_lines(const tn__host_visit *visit, const tn__host_step *step, const tn__host_tile *tile,
                              const int64_t *index, int64_t index_step, char *out) {
    const tn__host_operand *operand = &visit->program->operands[step->slot];
    char *origin = tn__host_origin(visit, step->slot);
    int64_t bytes = tile->width * step->size;
    tn__host_plane source;
    bool is_dense = tn__host_tile_plane(&operand->access, origin, tile, &source) && source.across == 1;
    for (int64_t i = 0; i < tile->height; i++, index += index_step, out += bytes) {
        if (is_dense && i + LINES_AHEAD < tile->height)
            __builtin_prefetch(source.start + ((i + LINES_AHEAD) * source.down +
                                               tn__max(index[LINES_AHEAD * index_step], 0) * operand->step) *
                                                  step->size);
        if (*index < 0)
            memset(out, 0, (size_t)bytes);
        else if (is_dense)
            move_line(out, source.start + (i * source.down + *index * operand->step) * step->size, (size_t)bytes);
        else
            tn__host_tile_copy(visit->program->loops, &operand->access, origin + *index * operand->step * step->size,
                               &(tn__host_tile){tile->top + i, tile->left, 1, tile->width}, out, TN__FROM_MEMORY);
    }
}

/* The source keeps one stride from line to line only along its last axis of lines. */
static void gather_lines(const tn__host_visit *visit, const tn__host_step *step, const int64_t *index,
                         int64_t index_step, char *out) {
    const tn_shape *lines = &visit->program->operands[step->slot].access.down.shape;
    int64_t length = lines->size[lines->rank - 1], end = visit->tile.top + visit->tile.height;
    tn__host_tile part = visit->tile;
    part.height = tn__min(length - part.top % length, part.height);
    for (; part.height; part.top += part.height, part.height = tn__min(length, end - part.top)) {
        gather_even_lines(visit, step, &part, index, index_step, out);
        index += part.height * index_step, out += part.height * part.width * step->size;
    }
}

/* For how many points of a line the source keeps one stride. */
static int64_t run_length(const tn__host_visit *visit, const tn__host_step *step) {
    const tn_shape *line = &visit->program->operands[step->slot].access.across.shape;
    return line->size[line->rank - 1];
}

static void gather_runs(const tn__host_visit *visit, const tn__host_step *step, const int64_t *index, char *out) {
    const tn__host_tile *tile = &visit->tile;
    int64_t length = run_length(visit, step), end = tile->left + tile->width;
    for (int64_t line = tile->top; line < tile->top + tile->height; line++) {
        tn__host_tile run = {line, tile->left, 1, tn__min(length - tile->left % length, tile->width)};
        for (; run.width; run.left += run.width, run.width = tn__min(length, end - run.left)) {
            if (index[0] == index[run.width - 1] && visit->program->loops->all_equal(index, run.width))
                gather_even_lines(visit, step, &run, index, 0, out);
            else
                gather_elements(visit, step, &run, index, out);
            index += run.width, out += run.width * step->size;
        }
    }
}

static void gather(const tn__host_visit *visit, const tn__host_step *step, char *out) {
    const tn__host_tile *tile = &visit->tile;
    const tn__host_plane *indices = tn__host_argument(visit, step, 0);
    const int64_t *index = (const int64_t *)indices->start;
    if (!visit->run->launch->memory[step->slot]) { /* the source is empty, so every index is out of range */
        memset(out, 0, (size_t)(tile->height * tile->width * step->size));
    } else if (indices->across == 0) {
        gather_lines(visit, step, index, indices->down, out);
    } else if (tn__min(tile->width, run_length(visit, step)) < 2 * (int64_t)TN__HOST_GROUP) {
        gather_elements(visit, step, tile, index, out);
    } else {
        gather_runs(visit, step, index, out);
    }
}

tn__host_plane tn__host_gather(const tn__host_visit *visit, const tn__host_step *step) {
    tn__host_plane room = tn__host_room(visit, step, false);
    gather(visit, step, room.start);
    tn__host_padded(visit, room.start, visit->count, step->size);
    return room;
}
