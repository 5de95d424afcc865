/* Hopper's copy engine, which fills a factor's part of a stage from one instruction. It serves a factor that is BULK:
 * one with a stride for each of mn, k and the batch. The engine reads those from a map in global memory.
 * OpenCL hides addresses from the host, so each group makes its own maps. */

#define BULK(operand) ((operand) ? B_BULK : A_BULK)

/* Sets a field of the map at `draft` in local memory. `axis` is "" for a field that has none, else such as "1, ". */
#define SET_IN_MAP(field, bits, axis, value)                                                                           \
    asm volatile("//@tensormap.replace.tile." field ".shared::cta.b1024." bits " [%0], " axis "%1;" ::"r"(draft),      \
                 value                                                                                                 \
                 : "memory")

/* The hooks give the strides away, as the distances to the first element's neighbours. */
INLINE index_t element_at(int operand, gemm_job job, index_t batch, uint mn, index_t k) {
    index_t element;
    job.batch = batch;
    find(operand, &job, cursor_at(operand, &job, mn), k, &element);
    return element;
}

INLINE bool has_batches(int operand, const gemm_job *job) { return !SHARED(operand) && job->extent->batches > 1; }

/* The strips of a stage that the engine fills. It is slow to write zeros past an edge, so a factor that is smaller than
 * a tile leaves the other strips as they are. Their sums are dropped. */
INLINE uint bulk_strips(int operand, const gemm_job *job) {
    const uint tile = TILE_MN(operand);
    return !BULK(operand) ? 0 : K_MAJOR(operand) ? min(tile, (uint)job->extent->mn[operand]) : tile;
}

/* The map's axes are the one along memory, the one across it, and the batch. An axis of size 1 may have any stride. */
INLINE void draft_map(int operand, const gemm_job *whole, uint draft) {
    const uint mn_size = whole->extent->mn[operand], k_size = whole->extent->k;
    const uint across = K_MAJOR(operand) ? mn_size : k_size;
    const uint batches = has_batches(operand, whole) ? whole->extent->batches : 1;
    const index_t first = element_at(operand, *whole, 0, 0, 0);
    const index_t strip = element_at(operand, *whole, 0, K_MAJOR(operand), !K_MAJOR(operand)) - first;
    const index_t batch = element_at(operand, *whole, 1, 0, 0) - first;
    SET_IN_MAP("global_address", "b64", "", "l"(whole->memory[operand] + first));
    SET_IN_MAP("rank", "b32", "", "n"(2)); /* the last axis's number */
    SET_IN_MAP("global_dim", "b32", "0, ", "r"(K_MAJOR(operand) ? k_size : mn_size));
    SET_IN_MAP("global_dim", "b32", "1, ", "r"(across));
    SET_IN_MAP("global_dim", "b32", "2, ", "r"(batches));
    SET_IN_MAP("global_stride", "b64", "0, ", "l"((ulong)(across > 1 ? strip : PIECE) * sizeof(STORED)));
    SET_IN_MAP("global_stride", "b64", "1, ", "l"((ulong)(batches > 1 ? batch : PIECE) * sizeof(STORED)));
    SET_IN_MAP("box_dim", "b32", "0, ", "r"(STRIP));
    SET_IN_MAP("box_dim", "b32", "1, ", "r"(K_MAJOR(operand) ? bulk_strips(operand, whole) : TILE_K));
    SET_IN_MAP("box_dim", "b32", "2, ", "n"(1));
    SET_IN_MAP("element_stride", "b32", "0, ", "n"(1));
    SET_IN_MAP("element_stride", "b32", "1, ", "n"(1));
    SET_IN_MAP("element_stride", "b32", "2, ", "n"(1));
    SET_IN_MAP("elemtype", "b32", "", "n"((int)sizeof(STORED) / 2)); /* unsigned integers of 8, 16 or 32 bits */
    SET_IN_MAP("interleave_layout", "b32", "", "n"(0));
    SET_IN_MAP("swizzle_mode", "b32", "", "n"(3)); /* strips of 128 bytes, permuted */
    SET_IN_MAP("fill_mode", "b32", "", "n"(0));    /* zeros past the edges */
}

/* One whole warp calls this. It drafts both maps in local memory that nothing else uses yet, and publishes them. */
INLINE void make_maps(const gemm_job *whole, uint drafts, global uchar *maps) {
    const uint lane = get_local_id(0);
    asm volatile("st.shared.v2.b32 [%0], {0, 0};" ::"r"(drafts + lane * 8) : "memory");
    join_warp();
    if (BULK(0) && lane == 0)
        draft_map(0, whole, drafts);
    if (BULK(1) && lane == 0)
        draft_map(1, whole, drafts + MAP_BYTES);
    join_warp();
    UNROLL
    for (int operand = 0; operand < 2; operand++)
        if (BULK(operand))
            asm volatile("//@tensormap.cp_fenceproxy.global.shared::cta.tensormap::generic.release.gpu.sync.aligned "
                         "[%0], [%1], 128;" ::"l"(maps + operand * MAP_BYTES),
                         "r"(drafts + operand * MAP_BYTES)
                         : "memory");
    UNROLL
    for (int operand = 0; operand < 2; operand++)
        if (BULK(operand))
            asm volatile("//@fence.proxy.tensormap::generic.acquire.gpu [%0], 128;" ::"l"(maps + operand * MAP_BYTES)
                         : "memory");
    /* The engine reads the drafts in the background, and their memory is about to be used again. */
    asm volatile("cp.async.bulk.commit_group; cp.async.bulk.wait_group.read 0;" ::: "memory");
    join_warp();
}

/* Starts to fill a factor's part of the stage at `address`. The barrier is told of the bytes as they land. */
INLINE void bulk_copy(int operand, const gemm_job *job, global const uchar *maps, index_t k, uint address,
                      uint barrier_address) {
    UNROLL
    for (uint block = 0; block < GREATER(GREATER(ROWS, COLUMNS) / STRIP, 1); block++) {
        if (block >= (K_MAJOR(operand) ? 1 : TILE_MN(operand) / STRIP))
            continue;
        const uint mn = job->first_mn[operand] + block * STRIP;
        asm volatile("cp.async.bulk.tensor.3d.shared::cluster.global.mbarrier::complete_tx::bytes "
                     "[%0], [%1, {%2, %3, %4}], [%5];" ::"r"(address + stage_byte(operand, block * STRIP, 0)),
                     "l"(maps + operand * MAP_BYTES), "r"(K_MAJOR(operand) ? (uint)k : mn),
                     "r"(K_MAJOR(operand) ? mn : (uint)k), "r"(has_batches(operand, job) ? (uint)job->batch : 0),
                     "r"(barrier_address)
                     : "memory");
    }
}
