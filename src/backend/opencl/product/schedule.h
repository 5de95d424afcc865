/* How a product is cut into work: the method, the tile, the parts of the depth, and the factors to copy first. */
#ifndef TN_BACKEND_OPENCL_PRODUCT_SCHEDULE_H
#define TN_BACKEND_OPENCL_PRODUCT_SCHEDULE_H

#include "backend/opencl/product/product.h"

typedef enum tn__cl_method {
    TN__CL_BY_TILES,
    TN__CL_BY_DOTS,   /* a vector times a matrix that runs along the depth */
    TN__CL_BY_SWEEPS, /* a vector times a matrix that runs across its lines */
    TN__CL_BY_MMA,
    TN__CL_BY_WGMMA
} tn__cl_method;

/* What one work-group does. The templates explain the members that they use. */
typedef struct tn__cl_tile {
    tn__cl_method method;
    int lines[2]; /* in the table, a vector is side 0 */
    int depth;    /* of one step; for matrix units it follows from the type */
    int share[2]; /* the lines of one work-item, or for matrix units of one warp */
    int slices;   /* of the depth among work-items, or for matrix units the stages */
    int resident; /* groups that a compute unit runs at once */
    int speed;    /* the percentage of its units' peak that it reaches in a large product */
} tn__cl_tile;

typedef struct tn__cl_schedule {
    tn__cl_tile tile;
    tn_precision precision; /* TN_PRECISION_F32 unless matrix units multiply f32 */
    bool packed[2];         /* the factor is copied to scratch memory first */
    bool bulk[2];           /* Hopper's copy engine reads it */
    int64_t packed_lines[2];
    int64_t depth, packed_depth; /* as the tile's kernel sees them, which is doubled by TN_PRECISION_SPLIT */
    int64_t tiles[2], parts, part_depth;
    double cycles; /* estimated */
} tn__cl_schedule;

/* Narrows the choice, for self-checks and tests. */
typedef struct tn__cl_wish {
    const tn__cl_tile *tile; /* NULL for any */
    int64_t parts;           /* at most so many, and as near as the depth allows; 0 for any */
    bool packs;              /* only portable tiles, on copies of both factors */
} tn__cl_wish;

enum {
    TN__CL_MAX_TILES = 32,
    TN__CL_COPIERS = 128, /* work-items that fill the stages for wgmma */
    TN__CL_PACK_GROUP = 256,
    TN__CL_PACK_SQUARE = 64
};

/* Lists the tiles that schedules pick from, and returns how many there are. */
size_t tn__cl_tiles(const tn__cl *cl, tn__cl_tile tiles[TN__CL_MAX_TILES]);

static inline bool tn__cl_uses_matrix_units(const tn__cl_tile *tile) { return tile->method >= TN__CL_BY_MMA; }

/* The work-items in its group. */
int tn__cl_tile_group(const tn__cl_tile *tile);

/* The bytes of a sum, of a packed factor, and of all partial sums. The last two are 0 if there is no such thing. */
size_t tn__cl_sum_bytes(tn_dtype type);
int64_t tn__cl_packed_bytes(const tn__cl_product *product, const tn__cl_schedule *schedule, int side);
int64_t tn__cl_partial_bytes(const tn__cl_product *product, const tn__cl_schedule *schedule);

/* What a schedule may use, which shrinks when a kernel turns out not to fit. */
typedef struct tn__cl_allowance {
    size_t group;
    bool matrix_units;
} tn__cl_allowance;

/* Picks the fastest by estimate. TN_ERR_UNSUPPORTED if the wish cannot be met. */
tn_status tn__cl_schedule_product(tn__cl *cl, const tn__cl_product *product, tn__cl_wish wish,
                                  tn__cl_allowance allowance, tn__cl_schedule *schedule);

/* tn__cl_prepare_product and tn__cl_prepare_matmul, with a wish. */
tn_status tn__cl_prepare_product_as(tn__cl *cl, const tn__kernel *kernel, const tn__cl_product *product,
                                    tn__cl_wish wish, tn__cl_routine *routine);
tn_status tn__cl_prepare_matmul_as(tn__cl *cl, const tn__kernel *kernel, tn__cl_wish wish, tn__cl_routine *routine);

#endif
