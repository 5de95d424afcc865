/* The steps that bring a tile's values in and store them. A value stays where it lies whenever its readers let it. */
#include "backend/host/visit.h"

/* A load asks for the whole of the next tile at once only up to this size; more would stall it. */
enum { FETCHED_TILE = 1024 };

static bool may_be_lines(const tn__host_visit *visit, const tn__host_step *step) {
    return visit->lined && step->form != TN__DENSE_TILE;
}

/* Finds the tile in an operand, if loops may work there. They would overrun less than a group. */
static inline bool find_in_place(const tn__host_visit *visit, int slot, bool in_lines, tn__host_plane *plane) {
    const tn__host_tile *tile = &visit->tile;
    if (visit->count < TN__HOST_GROUP ||
        !tn__host_tile_plane(&visit->program->operands[slot].access, tn__host_origin(visit, slot), tile, plane) ||
        (plane->across != 1 && tile->width > 1))
        return false;
    if (!in_lines && plane->down != tile->width && tile->height > 1)
        return false;
    *plane = in_lines ? *plane : tn__host_dense(visit, plane->start);
    return true;
}

tn__host_plane tn__host_room(const tn__host_visit *visit, const tn__host_step *step, bool in_lines) {
    tn__host_plane plane;
    if (step->target != TN__HOST_NONE &&
        find_in_place(visit, step->target, in_lines && may_be_lines(visit, step), &plane))
        return plane;
    return tn__host_dense(visit, tn__host_register(visit, step));
}

/* The next tile most likely follows this one, and can come from memory while this one is computed. */
static void fetch_ahead(const char *tile, size_t bytes) {
    for (size_t at = bytes; at < 2 * bytes; at += TN__HOST_CACHE_LINE)
        __builtin_prefetch((const void *)((uintptr_t)tile + at), 0, 2);
}

static bool is_safe_to_read(const tn__host_visit *visit, const tn__host_step *step) {
    const tn__host_operand *operand = &visit->program->operands[step->slot];
    /* Loops and chains take the end of an uneven line twice, and would then read what they have written. */
    if (operand->aliased)
        return !step->overwritten && (visit->lined ? visit->tile.width : visit->count) % TN__HOST_BLOCK == 0;
    if (!operand->clamped)
        return true;
    tn__host_range range = tn__host_tile_range(&operand->access, &visit->tile);
    return range.lowest >= operand->lowest && range.highest <= operand->highest;
}

static bool find_load(const tn__host_visit *visit, const tn__host_step *step, tn__host_plane *plane) {
    const tn__host_operand *operand = &visit->program->operands[step->slot];
    if (!is_safe_to_read(visit, step))
        return false;
    if (find_in_place(visit, step->slot, may_be_lines(visit, step), plane)) {
        if (!step->fetched && !step->kept && visit->program->tiling.points <= FETCHED_TILE)
            fetch_ahead(plane->start, (size_t)visit->count * step->size);
        return true;
    }
    bool may_repeat = step->picks_lines || (visit->lined && step->form == TN__ANY_FORM);
    return may_repeat && !operand->aliased &&
           tn__host_tile_plane(&operand->access, tn__host_origin(visit, step->slot), &visit->tile, plane) &&
           plane->across == 0;
}

/* Per-row values, as a tile. */
static tn__host_plane along_rows(const tn__host_visit *visit, const tn__host_step *step) {
    bool rows_across = visit->program->tiling.rows_across;
    return (tn__host_plane){tn__host_argument(visit, step, 0)->start, !rows_across, rows_across};
}

static bool find_spread(const tn__host_visit *visit, const tn__host_step *step, tn__host_plane *plane) {
    *plane = along_rows(visit, step);
    return step->picks_lines ||
           (visit->lined && (plane->across ? may_be_lines(visit, step) : step->form == TN__ANY_FORM));
}

static void fill(const tn__host_visit *visit, const tn__host_step *step, const tn__host_tile *tile, char *room) {
    const tn__host_loops *loops = visit->program->loops;
    const tn__host_operand *operand = &visit->program->operands[step->slot];
    if (step->action == TN__STEP_SPREAD) {
        tn__host_plane rows = along_rows(visit, step);
        loops->copy(&(tn__host_plane){room, tile->width, 1}, &rows, tile->height, tile->width, step->size);
    } else if (step->action == TN__STEP_POSITION) {
        tn__host_tile_number(loops, &operand->access, tn__host_first_number(visit->run, step->slot), tile,
                             (int64_t *)room);
    } else if (step->action == TN__STEP_SIGN) {
        tn__host_tile_signs(loops, &operand->access, tn__host_first_number(visit->run, step->slot), tile,
                            (uint32_t *)room);
    } else if (operand->clamped) {
        tn__host_tile_load_within(loops, &operand->access, tn__host_origin(visit, step->slot), tile, room,
                                  operand->lowest, operand->highest);
    } else {
        tn__host_tile_copy(loops, &operand->access, tn__host_origin(visit, step->slot), tile, room, TN__FROM_MEMORY);
    }
    tn__host_padded(visit, room, tile->height * tile->width, step->size);
}

/* Fills only as many lines as differ to its readers, and only if the register does not hold them yet. */
static tn__host_plane fill_kept(const tn__host_visit *visit, const tn__host_step *step) {
    tn__host_plane plane = tn__host_dense(visit, tn__host_register(visit, step));
    tn__host_tile lines = visit->tile, *held = &visit->values[step - visit->program->steps].kept;
    if (may_be_lines(visit, step) || (visit->folding == TN__FOLD_DOWN && step->linked)) {
        lines.height = visit->chain_width / lines.width;
        plane.down = 0;
    }
    int64_t left =
        step->action == TN__STEP_SPREAD ? lines.left : lines.left % visit->program->operands[step->slot].period;
    if (held->left != left || held->height < lines.height || held->width != lines.width) {
        fill(visit, step, &lines, plane.start);
        *held = (tn__host_tile){0, left, lines.height, lines.width};
    }
    return plane;
}

tn__host_plane tn__host_bring_in(const tn__host_visit *visit, const tn__host_step *step) {
    tn__host_plane plane;
    if (step->action == TN__STEP_LOAD ? find_load(visit, step, &plane)
                                      : step->action == TN__STEP_SPREAD && find_spread(visit, step, &plane))
        return plane;
    if (step->kept)
        return fill_kept(visit, step);
    plane = tn__host_room(visit, step, false);
    fill(visit, step, &visit->tile, plane.start);
    return plane;
}

static void store_part(const tn__host_visit *visit, int slot, const tn__host_tile *part, tn__host_plane values) {
    const tn__host_loops *loops = visit->program->loops;
    const tn__host_access *access = &visit->program->operands[slot].access;
    char *origin = tn__host_origin(visit, slot);
    bool dense = values.across == 1 && (values.down == part->width || part->height == 1);
    tn__host_plane memory;
    if (tn__host_tile_plane(access, origin, part, &memory)) {
        bool one_line = memory.across == 1 && memory.down == part->width && (dense || !(values.across | values.down));
        if (memory.start != values.start)
            loops->copy(&memory, &values, one_line ? 1 : part->height,
                        one_line ? part->height * part->width : part->width, access->size);
    } else if (dense || (values.across == 0 && access->across.shape.rank > 1)) {
        tn__host_tile_copy(loops, access, origin, part, values.start, TN__TO_MEMORY);
    } else {
        for (int64_t line = 0; line < part->height; line++, values.start += values.down * (int64_t)access->size)
            store_part(visit, slot, &(tn__host_tile){part->top + line, part->left, 1, part->width}, values);
    }
}

void tn__host_store(const tn__host_visit *visit, const tn__host_step *step) {
    store_part(visit, step->slot, &visit->tile, *tn__host_argument(visit, step, 0));
}
