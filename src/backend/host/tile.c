#include "backend/host/tile.h"

#include "backend/host/host.h"
#include <stdlib.h>
#include <string.h>

tn__host_grid tn__host_grid_of(int rank, int split) {
    tn__host_grid grid = {.rank = rank, .split = split};
    for (int d = 0; d < rank; d++)
        grid.order[d] = d;
    return grid;
}

static tn__layout some_axes(const tn__layout *layout, const int *axes, int count) {
    tn__layout part = {.shape.rank = count};
    for (int d = 0; d < count; d++) {
        part.shape.size[d] = tn__max(layout->shape.size[axes[d]], 1);
        part.stride[d] = layout->stride[axes[d]];
    }
    part = tn__layout_collapsed(&part);
    return part.shape.rank ? part : (tn__layout){.shape = {1, {1}}};
}

tn__host_access tn__host_access_of(const tn__layout *layout, tn_dtype type, const tn__host_grid *grid) {
    return (tn__host_access){some_axes(layout, grid->order, grid->split),
                             some_axes(layout, grid->order + grid->split, grid->rank - grid->split), layout->offset,
                             tn__types[type].size};
}

/* Where an index lies, and how many indices are left from there along the last axis and the two before it. */
typedef struct place {
    int64_t element, run, runs, blocks;
} place;

static inline place place_of(const tn__layout *layout, int64_t index) {
    if (layout->shape.rank == 1)
        return (place){index * layout->stride[0], layout->shape.size[0] - index, 1, 1};
    place found = {0, 0, 1, 1};
    for (int last = layout->shape.rank - 1, d = last; d >= 0; d--) {
        int64_t size = layout->shape.size[d], coordinate = index;
        if (d > 0)
            coordinate = index % size, index /= size;
        found.element += coordinate * layout->stride[d];
        if (d == last)
            found.run = size - coordinate;
        else if (d == last - 1)
            found.runs = size - coordinate;
        else if (d == last - 2)
            found.blocks = size - coordinate;
    }
    return found;
}

static int64_t last_stride(const tn__layout *layout) { return layout->stride[layout->shape.rank - 1]; }

int64_t tn__host_locate(const tn__layout *layout, int64_t index) { return place_of(layout, index).element; }

/* The tile's first element if its strides are constant, else NULL. */
static inline char *even_start(const tn__host_access *access, char *origin, const tn__host_tile *tile) {
    place line = place_of(&access->down, tile->top), point = place_of(&access->across, tile->left);
    if (line.run < tile->height || point.run < tile->width)
        return NULL;
    return origin + (line.element + point.element) * (int64_t)access->size;
}

bool tn__host_tile_plane(const tn__host_access *access, char *origin, const tn__host_tile *tile,
                         tn__host_plane *plane) {
    *plane =
        (tn__host_plane){even_start(access, origin, tile), last_stride(&access->down), last_stride(&access->across)};
    return plane->start != NULL;
}

static inline void widen_range(tn__host_range *range, const tn__layout *layout, int64_t first, int64_t last) {
    for (int d = layout->shape.rank - 1; d >= 0; d--) {
        int64_t size = layout->shape.size[d], low = first, high = last;
        if (d > 0) {
            low %= size, high %= size, first /= size, last /= size;
            if (first != last)
                low = 0, high = size - 1;
        }
        range->lowest += tn__min(low * layout->stride[d], high * layout->stride[d]);
        range->highest += tn__max(low * layout->stride[d], high * layout->stride[d]);
    }
}

tn__host_range tn__host_tile_range(const tn__host_access *access, const tn__host_tile *tile) {
    tn__host_range range = {0, 0};
    widen_range(&range, &access->down, tile->top, tile->top + tile->height - 1);
    widen_range(&range, &access->across, tile->left, tile->left + tile->width - 1);
    return range;
}

/* A part of a tile that has constant strides in memory. In the register it starts at `at`, with lines `pitch` apart. */
typedef struct piece {
    int64_t element, down, across;
    int64_t at, pitch;
    int64_t height, width;
} piece;

/* Cuts a tile into few pieces. */
typedef struct cutter {
    const tn__host_access *access;
    const tn__host_tile *tile;
    int64_t line, point; /* within the tile */
    int64_t strand;      /* see take_strand */
} cutter;

/* Where a line has many blocks of a few runs, a piece is the same run of each block. Returns the points that are done,
 * which is none until the last of those pieces. */
static inline int64_t take_strand(cutter *cut, piece *next, int64_t blocks) {
    const tn__layout *across = &cut->access->across;
    int last = across->shape.rank - 1;
    next->element += cut->strand * across->stride[last - 1];
    next->at += cut->strand * next->width;
    next->down = across->stride[last - 2];
    next->pitch = across->shape.size[last - 1] * next->width;
    next->height = blocks;
    cut->strand = (cut->strand + 1) % across->shape.size[last - 1];
    return cut->strand ? 0 : blocks * next->pitch;
}

static inline bool next_piece(cutter *cut, piece *next) {
    const tn__host_tile *tile = cut->tile;
    const tn__layout *across = &cut->access->across;
    if (cut->line == tile->height)
        return false;
    place line = place_of(&cut->access->down, tile->top + cut->line), point = place_of(across, tile->left + cut->point);
    int last = across->shape.rank - 1;
    int64_t lines = tn__min(line.run, tile->height - cut->line), left = tile->width - cut->point;
    *next = (piece){.element = line.element + point.element,
                    .down = last_stride(&cut->access->down),
                    .across = across->stride[last],
                    .at = cut->line * tile->width + cut->point,
                    .pitch = tile->width,
                    .height = lines,
                    .width = tn__min(point.run, left)};
    int64_t points = next->width;
    /* Where a line has more runs than there are lines, a piece is several runs of one line. */
    if (last > 0 && lines < tn__min(across->shape.size[last - 1], tile->width / across->shape.size[last])) {
        lines = 1;
        next->height = next->width == across->shape.size[last] ? tn__min(point.runs, left / next->width) : 1;
        next->down = across->stride[last - 1];
        next->pitch = next->width;
        points *= next->height;
        int64_t blocks = next->height == across->shape.size[last - 1] ? tn__min(point.blocks, left / points) : 0;
        if (blocks > next->height)
            points = take_strand(cut, next, blocks);
    }
    cut->point += points;
    if (cut->point == tile->width)
        cut->point = 0, cut->line += lines;
    return true;
}

void tn__host_tile_copy(const tn__host_loops *loops, const tn__host_access *access, char *origin,
                        const tn__host_tile *tile, char *values, tn__host_direction direction) {
    int64_t size = (int64_t)access->size;
    cutter cut = {.access = access, .tile = tile};
    for (piece part; next_piece(&cut, &part);) {
        tn__host_plane memory = {origin + part.element * size, part.down, part.across};
        tn__host_plane packed = {values + part.at * size, part.pitch, 1};
        if (direction == TN__TO_MEMORY)
            loops->copy(&memory, &packed, part.height, part.width, access->size);
        else
            loops->copy(&packed, &memory, part.height, part.width, access->size);
    }
}

/* Copies the run of a piece's line that lies between `lowest` and `highest`, and clears the rest of the line. */
static void load_line_within(const tn__host_loops *loops, const piece *line, char *origin, char *values, size_t size,
                             int64_t lowest, int64_t highest) {
    int64_t step = llabs(line->across), first = 0, end = line->width;
    int64_t to_enter = line->across < 0 ? line->element - highest : lowest - line->element;
    int64_t to_leave = line->across < 0 ? line->element - lowest : highest - line->element;
    if (to_enter > 0)
        first = step ? tn__min(tn__ceil_div(to_enter, step), end) : end;
    if (to_leave < 0 || step)
        end = to_leave < 0 ? first : tn__max(tn__min(to_leave / step + 1, end), first);
    memset(values, 0, (size_t)first * size);
    memset(values + (size_t)end * size, 0, (size_t)(line->width - end) * size);
    if (first < end)
        loops->copy(&(tn__host_plane){values + (size_t)first * size, 0, 1},
                    &(tn__host_plane){origin + (line->element + first * line->across) * (int64_t)size, 0, line->across},
                    1, end - first, size);
}

void tn__host_tile_load_within(const tn__host_loops *loops, const tn__host_access *access, char *origin,
                               const tn__host_tile *tile, char *values, int64_t lowest, int64_t highest) {
    int64_t size = (int64_t)access->size;
    cutter cut = {.access = access, .tile = tile};
    for (piece part; next_piece(&cut, &part);) {
        int64_t down = (part.height - 1) * part.down, across = (part.width - 1) * part.across;
        if (part.element + tn__min(down, 0) + tn__min(across, 0) >= lowest &&
            part.element + tn__max(down, 0) + tn__max(across, 0) <= highest) {
            loops->copy(&(tn__host_plane){values + part.at * size, part.pitch, 1},
                        &(tn__host_plane){origin + part.element * size, part.down, part.across}, part.height,
                        part.width, access->size);
            continue;
        }
        for (int64_t line = 0; line < part.height; line++, part.element += part.down, part.at += part.pitch)
            load_line_within(loops, &part, origin, values + part.at * size, access->size, lowest, highest);
    }
}

void tn__host_tile_number(const tn__host_loops *loops, const tn__host_access *access, int64_t origin,
                          const tn__host_tile *tile, int64_t *numbers) {
    cutter cut = {.access = access, .tile = tile};
    for (piece part; next_piece(&cut, &part);) {
        int64_t first = origin + part.element, *out = numbers + part.at;
        if (part.width >= 8) {
            for (int64_t line = 0; line < part.height; line++)
                loops->count_up(out + line * part.pitch, first + line * part.down, part.across, part.width);
            continue;
        }
        for (int64_t point = 0; point < part.width; point++)
            for (int64_t line = 0; line < part.height; line++)
                out[line * part.pitch + point] = first + line * part.down + point * part.across;
    }
}

void tn__host_tile_signs(const tn__host_loops *loops, const tn__host_access *access, int64_t origin,
                         const tn__host_tile *tile, uint32_t *signs) {
    cutter cut = {.access = access, .tile = tile};
    for (piece part; next_piece(&cut, &part);)
        for (int64_t line = 0; line < part.height; line++)
            loops->count_signs(signs + part.at + line * part.pitch, origin + part.element + line * part.down,
                               part.across, part.width);
}
