/* The host sees a kernel's space as a grid: some axes count its lines, and the others the points along a line. It works
 * on one rectangle of that grid at a time, whose values lie line after line in a register. */
#ifndef TN_BACKEND_HOST_TILE_H
#define TN_BACKEND_HOST_TILE_H

#include "backend/host/loops.h"

typedef struct tn__host_tile {
    int64_t top, left, height, width;
} tn__host_tile;

/* The first `split` axes of `order` count the lines. */
typedef struct tn__host_grid {
    int rank, split;
    int order[TN_MAX_RANK];
} tn__host_grid;

/* Where an operand's elements lie on a grid. Both layouts are collapsed, and keep at least one axis. */
typedef struct tn__host_access {
    tn__layout down, across;
    int64_t offset;
    size_t size; /* of an element */
} tn__host_access;

/* The grid that keeps the order of the axes. */
tn__host_grid tn__host_grid_of(int rank, int split);
tn__host_access tn__host_access_of(const tn__layout *layout, tn_dtype type, const tn__host_grid *grid);

/* The element number of an index of a layout, without its offset. */
int64_t tn__host_locate(const tn__layout *layout, int64_t index);

/* Whether the tile has constant strides in memory. It gives them either way. `origin` is that of the grid. */
bool tn__host_tile_plane(const tn__host_access *access, char *origin, const tn__host_tile *tile, tn__host_plane *plane);

/* Bounds on the tile's element numbers, counted from the origin. */
typedef struct tn__host_range {
    int64_t lowest, highest;
} tn__host_range;
tn__host_range tn__host_tile_range(const tn__host_access *access, const tn__host_tile *tile);

/* Copies a tile's elements from memory into a register, or back. */
typedef enum tn__host_direction { TN__FROM_MEMORY, TN__TO_MEMORY } tn__host_direction;
void tn__host_tile_copy(const tn__host_loops *loops, const tn__host_access *access, char *origin,
                        const tn__host_tile *tile, char *values, tn__host_direction direction);

/* The same for a load that must stay within the elements `lowest` to `highest`, counted from the origin. Those outside
 * are zero. */
void tn__host_tile_load_within(const tn__host_loops *loops, const tn__host_access *access, char *origin,
                               const tn__host_tile *tile, char *values, int64_t lowest, int64_t highest);

/* Writes the tile's element numbers, given that of the grid's origin. */
void tn__host_tile_number(const tn__host_loops *loops, const tn__host_access *access, int64_t origin,
                          const tn__host_tile *tile, int64_t *numbers);

/* The same, but writes whether each is negative. */
void tn__host_tile_signs(const tn__host_loops *loops, const tn__host_access *access, int64_t origin,
                         const tn__host_tile *tile, uint32_t *signs);

#endif
