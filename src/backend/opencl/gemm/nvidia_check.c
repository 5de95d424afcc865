/* The self-checks of NVIDIA's ways to a GEMM. Each runs one matmul with ragged edges, one factor each way round, and a
 * K long enough to reuse every stage. Rows that run backwards are beyond Hopper's copy engine, so the factors take both
 * ways into a stage. */
#include "backend/opencl/gemm/probe.h"

/* The method's first tile of 64 columns that fits in `room`, or false. The table lists the larger ones first. */
static bool find_tile(const tn__cl *cl, tn__cl_method method, int room, tn__cl_tile *tile) {
    tn__cl_tile tiles[TN__CL_MAX_TILES];
    for (size_t i = 0, count = tn__cl_tiles(cl, tiles); i < count; i++) {
        *tile = tiles[i];
        if (tile->method == method && tile->mn[1] == 64 && tn__cl_fit_stages(tile, room))
            return true;
    }
    return false;
}

/* No card says how much local memory it allows beyond what it reports. So mma's check goes down through the sizes, and
 * the first that works after a failure becomes the device's limit. Cards with wgmma have room for all of its tiles. */
static tn_status check(tn__cl *cl, tn__cl_method method, tn_dtype type) {
    tn__cl_probe probe = {.type = type, .m = 136, .n = 72, .k = type == TN_I8 ? 1040 : 456, .reverses_rows = true};
    int room = method == TN__CL_BY_MMA && cl->mma_local_bytes ? cl->mma_local_bytes : INT_MAX;
    tn_status status = TN_ERR_UNSUPPORTED;
    for (bool first = true; find_tile(cl, method, room, &probe.tile); first = false) {
        status = tn__cl_run_probe(cl, &probe, NULL);
        if (status == TN_OK && !first)
            cl->mma_local_bytes = room;
        if (status == TN_OK || status == TN_ERR_MEMORY || method != TN__CL_BY_MMA)
            break;
        room = tn__cl_stage_bytes_below(&probe.tile);
    }
    return status;
}

tn_status tn__cl_check_mma(tn__cl *cl) { return check(cl, TN__CL_BY_MMA, TN_F16); }
tn_status tn__cl_check_mma_tf32(tn__cl *cl) { return check(cl, TN__CL_BY_MMA, TN_F32); }
tn_status tn__cl_check_mma_f64(tn__cl *cl) { return check(cl, TN__CL_BY_MMA, TN_F64); }
tn_status tn__cl_check_wgmma(tn__cl *cl) { return check(cl, TN__CL_BY_WGMMA, TN_F16); }
tn_status tn__cl_check_wgmma_tf32(tn__cl *cl) { return check(cl, TN__CL_BY_WGMMA, TN_F32); }
tn_status tn__cl_check_wgmma_i8(tn__cl *cl) { return check(cl, TN__CL_BY_WGMMA, TN_I8); }

/* So few parts of so small a tile are always cheaper to add up where they meet. */
tn_status tn__cl_check_meeting(tn__cl *cl) {
    const tn__cl_tile tile = {TN__CL_BY_TILES, {32, 32}, 64, {4, 4}, .slices = 4, .resident = 1, .speed = 5000};
    return tn__cl_run_probe(cl, &(tn__cl_probe){tile, TN_F32, 136, 72, 456, .parts = 3}, NULL);
}
