#include "backend/opencl/gemm/tile.h"

#include "backend/opencl/emit/hooks.h"
#include "base/dtype.h"
#include "base/function.h"

extern const char tn__source_nvidia_stage[], tn__source_nvidia_feed[], tn__source_nvidia_bulk[],
    tn__source_nvidia_registers[];

/* The patches of an image with few channels overlap in pieces smaller than the second cache gives out, so they go
 * through the first. */
static bool caches_pieces(const tn__cl_gemm *gemm) {
    return !gemm->factors[0].copyable && (size_t)gemm->factors[0].run * tn__types[gemm->type].size == 16;
}

/* Wide blocks of sums fill whole lines of the cache, unless the results' memory runs down their columns. */
static int exit_width(const tn__kernel *kernel) {
    for (const tn__operand *at = kernel->operands; at < kernel->operands + kernel->operand_count; at++)
        if (at->stored && at->layout.stride[tn__max(kernel->space.rank - 1, 0)] != 1)
            return 32;
    return 64;
}

/* Unrolled, the way out frees registers for the program's loads as it goes, but repeats the program for each sum. */
static bool unrolls_exit(const tn__kernel *kernel, const tn__cl_tile *tile) {
    enum { MOST_INSTRUCTIONS = 1024, OF_A_COSTLY_FUNCTION = 24 };
    int instructions = kernel->instruction_count;
    for (const tn__instruction *at = kernel->program; at < kernel->program + kernel->instruction_count; at++)
        if (at->opcode == TN__OP_APPLY && tn__functions[at->detail].cost == TN__COSTLY)
            instructions += OF_A_COSTLY_FUNCTION;
    return tile->method == TN__CL_BY_WGMMA &&
           instructions * (tile->share[0] * tile->share[1] / 32) <= MOST_INSTRUCTIONS;
}

/* A compute unit has 512 registers for each 128 work-items, which get equal shares at first, in eights. Copiers that
 * unpack weights need all of theirs. */
static void define_registers(tn__emitter *emitter, const tn__cl_gemm *gemm, const tn__cl_schedule *schedule) {
    int sets = tn__cl_tile_group(&schedule->tile) / 128, share = 512 / sets / 8 * 8;
    int copying = schedule->bulk[0] && schedule->bulk[1] ? 32 : 64;
    bool moves = schedule->tile.resident == 1 && sets > 2 && !gemm->format;
    tn__emit_define(emitter, "COPYING_REGISTERS", copying);
    tn__emit_define(emitter, "SUMMING_REGISTERS", moves ? (share * sets - copying) / (sets - 1) / 8 * 8 : 0);
}

/* Left to guess how many groups share a compute unit, NVIDIA's assembler may take a register too many for the last of
 * them, or save so many that loads start late. Sums of 8 bytes, and many beside single loads, need more than the tiles'
 * table allows for. */
static void bound_registers(tn__emitter *emitter, const tn__cl_gemm *gemm, const tn__cl_schedule *schedule) {
    const tn__cl_tile *tile = &schedule->tile;
    int sums = tile->share[0] * tile->share[1], items = tile->resident * tn__cl_tile_group(tile);
    bool is_tight =
        sums * items >= 32768 && (tn__cl_reads_singly(gemm, schedule, 0) || tn__cl_reads_singly(gemm, schedule, 1));
    bool is_portable =
        tile->method == TN__CL_BY_TILES && tn__cl_sum_bytes(gemm->type) == 4 && sums <= 64 && items <= 768 && !is_tight;
    if (tile->method == TN__CL_BY_WGMMA || (is_portable && emitter->cl->capability >= 70))
        tn__emit_format(emitter, TN__CL_DIRECTIVE ".minnctapersm %d\n", tile->resident);
}

void tn__cl_define_tile(tn__emitter *emitter, const tn__cl_gemm *gemm, const tn__cl_schedule *schedule) {
    const tn__cl_tile *tile = &schedule->tile;
    bool units = tn__cl_uses_tensor_cores(tile), is_wgmma = tile->method == TN__CL_BY_WGMMA;
    tn__emit_define(emitter, "TILE_K", tile->k);
    tn__emit_define(emitter, units ? "WARP_ROWS" : "ITEM_ROWS", tile->share[0]);
    tn__emit_define(emitter, units ? "WARP_COLUMNS" : "ITEM_COLUMNS", tile->share[1]);
    tn__emit_define(emitter, units ? "STAGES" : "SLICES", tile->slices);
    bound_registers(emitter, gemm, schedule);
    if (!units)
        return;
    tn__emit_define(emitter, "COPIERS", is_wgmma ? TN__CL_COPIERS : tn__cl_tile_group(tile));
    tn__emit_define(emitter, "CACHES_PIECES", caches_pieces(gemm));
    tn__emit_define(emitter, "EXIT_WIDTH", exit_width(emitter->kernel));
    tn__emit_define(emitter, "UNROLLS", unrolls_exit(emitter->kernel, tile));
    tn__emit_source(emitter, tn__source_nvidia_stage);
    tn__emit_source(emitter, tn__source_nvidia_feed);
    if (!is_wgmma)
        return;
    define_registers(emitter, gemm, schedule);
    tn__emit_define(emitter, "TEAMS", tile->teams);
    tn__emit_define(emitter, "A_BULK", schedule->bulk[0]);
    tn__emit_define(emitter, "B_BULK", schedule->bulk[1]);
    tn__emit_define(emitter, "MAP_BYTES", TN__CL_MAP_BYTES);
    tn__emit_source(emitter, tn__source_nvidia_bulk);
    tn__emit_source(emitter, tn__source_nvidia_registers);
}
