/* How a GEMM is cut into work: the method, the tile, the parts of K, and the factors to copy first. */
#ifndef TN_BACKEND_OPENCL_GEMM_SCHEDULE_H
#define TN_BACKEND_OPENCL_GEMM_SCHEDULE_H

#include "backend/opencl/gemm/gemm.h"
#include <limits.h>

typedef enum tn__cl_method {
    TN__CL_BY_TILES,
    TN__CL_BY_GEMV_K_MAJOR,  /* a vector times a matrix that runs along K */
    TN__CL_BY_GEMV_MN_MAJOR, /* a vector times a matrix that runs along M or N */
    TN__CL_BY_MMA,
    TN__CL_BY_WGMMA
} tn__cl_method;

/* What one work-group does. The templates explain the members that they use. */
typedef struct tn__cl_tile {
    tn__cl_method method;
    int mn[2];    /* in the table, a vector is operand 0 */
    int k;        /* of one step; for tensor cores it follows from the type */
    int share[2]; /* the rows and columns of one work-item, or for tensor cores of one warp */
    int slices;   /* of K among work-items, or for tensor cores the stages */
    int resident; /* groups that a compute unit runs at once */
    int speed;    /* in ten-thousandths of the device's peak, apart from the time that it waits for loads */
    int teams;    /* for tensor cores, the sets of warps that take a group's jobs in turn */
} tn__cl_tile;

typedef struct tn__cl_schedule {
    tn__cl_tile tile;
    tn_precision precision; /* TN_PRECISION_F32 unless tensor cores multiply f32 */
    bool packed[2];         /* the factor is copied to scratch memory first */
    bool bulk[2];           /* Hopper's copy engine reads it */
    bool meets;             /* the parts of K are added up in the same launch; see nvidia_meet.cl */
    int64_t packed_mn[2];
    int64_t k, packed_k; /* as the tile's kernel sees them, which is doubled by TN_PRECISION_SPLIT */
    int64_t tiles[2], parts, part_k;
    double cycles; /* estimated */
} tn__cl_schedule;

/* Narrows the choice, for self-checks and tests. */
typedef struct tn__cl_override {
    const tn__cl_tile *tile; /* NULL for any */
    int64_t parts;           /* at most so many, and as near as K allows; 0 for any */
    bool packs;              /* only portable tiles, on copies of both factors */
} tn__cl_override;

enum {
    TN__CL_MAX_TILES = 32,
    TN__CL_COPIERS = 128, /* work-items that fill the stages for wgmma */
    TN__CL_PACK_GROUP = 256,
    TN__CL_PACK_SQUARE = 64
};

/* Lists the tiles that schedules pick from, and returns how many there are. */
size_t tn__cl_tiles(const tn__cl *cl, tn__cl_tile tiles[TN__CL_MAX_TILES]);

static inline bool tn__cl_uses_tensor_cores(const tn__cl_tile *tile) { return tile->method >= TN__CL_BY_MMA; }

static inline int64_t tn__cl_job_count(const tn__cl_gemm *gemm, const tn__cl_schedule *schedule) {
    return gemm->batches * schedule->tiles[0] * schedule->tiles[1] * schedule->parts;
}

/* Whether it takes less time than a launch does. */
static inline bool tn__cl_is_brief(const tn__cl *cl, const tn__cl_schedule *schedule) {
    return schedule->cycles < cl->tuning.matmul_launch_cycles;
}

/* The work-items in its group. */
int tn__cl_tile_group(const tn__cl_tile *tile);

/* The work-items that have a share of a tile's sums when they meet, and the fours of sums that each has. */
int tn__cl_meeting_items(const tn__cl_tile *tile);
static inline int tn__cl_met_fours(const tn__cl_tile *tile) {
    return tile->mn[0] * tile->mn[1] / 4 / tn__cl_meeting_items(tile);
}

/* The local memory that the stages of a tile for tensor cores take, and the limit to try next if the card refuses it.
 */
int tn__cl_stage_bytes(const tn__cl_tile *tile);
int tn__cl_stage_bytes_below(const tn__cl_tile *refused);

/* Takes stages from such a tile until they fit in `room`, or returns false. */
bool tn__cl_fit_stages(tn__cl_tile *tile, int room);

static inline bool tn__cl_reads_singly(const tn__cl_gemm *gemm, const tn__cl_schedule *schedule, int operand) {
    return !schedule->packed[operand] && gemm->factors[operand].run < 4;
}

/* The bytes of a sum, of a packed factor, and of all partial sums. The last two are 0 if there is no such thing. */
size_t tn__cl_sum_bytes(tn_dtype type);
int64_t tn__cl_packed_bytes(const tn__cl_gemm *gemm, const tn__cl_schedule *schedule, int operand);
int64_t tn__cl_partial_bytes(const tn__cl_gemm *gemm, const tn__cl_schedule *schedule);

/* What a schedule may use, which shrinks when a kernel turns out not to fit. */
typedef struct tn__cl_gemm_limits {
    size_t group;
    int stage_bytes; /* of a tile for tensor cores; 0 allows none */
} tn__cl_gemm_limits;

static inline tn__cl_gemm_limits tn__cl_gemm_limits_of(const tn__cl *cl) {
    return (tn__cl_gemm_limits){cl->base.info.max_group_size, cl->capability > 0 && cl->use_vendor_paths ? INT_MAX : 0};
}

/* Picks the fastest by estimate. TN_ERR_UNSUPPORTED if the override cannot be met. */
tn_status tn__cl_schedule_gemm(tn__cl *cl, const tn__cl_gemm *gemm, tn__cl_override override, tn__cl_gemm_limits limits,
                               tn__cl_schedule *schedule);

/* tn__cl_prepare_gemm and tn__cl_prepare_matmul, with an override. */
tn_status tn__cl_prepare_gemm_as(tn__cl *cl, const tn__kernel *kernel, const tn__cl_gemm *gemm,
                                 tn__cl_override override, tn__cl_routine *routine);
tn_status tn__cl_prepare_matmul_as(tn__cl *cl, const tn__kernel *kernel, tn__cl_override override,
                                   tn__cl_routine *routine);

#endif
