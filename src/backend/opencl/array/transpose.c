/* Maps with inputs that run along another axis in memory than the outputs do. */
#include "backend/opencl/array/geometry.h"

#include <stdlib.h>

extern const char tn__source_transpose[];

enum {
    SMALLEST_SIDE = 16,     /* thinner shapes would leave most of a tile empty, and a cache serves them well */
    SMALLEST_COUNT = 16384, /* and so it does small ones */
    STAGED_BYTES = 32       /* of one point; further inputs are read in place */
};

static bool is_transposed(const tn__kernel *kernel, const tn__instruction *instruction, int axis) {
    if (instruction->opcode != TN__OP_LOAD || !tn__is_per_element(kernel, instruction))
        return false;
    const int64_t *stride = kernel->operands[instruction->slot].layout.stride;
    return llabs(stride[axis]) == 1 && llabs(stride[kernel->space.rank - 1]) > 1;
}

int tn__transposed_axis(const tn__kernel *kernel) {
    int last = kernel->space.rank - 1;
    if (last < 1 || kernel->space.size[last] < SMALLEST_SIDE || tn__shape_count(&kernel->space) < SMALLEST_COUNT)
        return -1;
    for (int k = 0; k < kernel->instruction_count; k++)
        for (int axis = 0; axis < last; axis++)
            if (kernel->space.size[axis] >= SMALLEST_SIDE && is_transposed(kernel, &kernel->program[k], axis))
                return axis;
    return -1;
}

/* The loads that pass through local memory. */
typedef struct staging {
    int count, instructions[STAGED_BYTES / 4];
    unsigned slots;
    int64_t bytes; /* at least sizeof(Staged) */
} staging;

static staging staging_of(const tn__kernel *kernel) {
    staging staged = {0};
    int64_t widest = 4;
    for (int k = 0; k < kernel->instruction_count; k++) {
        const tn__instruction *load = &kernel->program[k];
        int64_t member = tn__max(widest, (int64_t)tn__value_bytes(load->type));
        if (!is_transposed(kernel, load, kernel->first_axis[TN__ROWS]) || (staged.count + 1) * member > STAGED_BYTES)
            continue;
        widest = member;
        staged.instructions[staged.count++] = k;
        staged.slots |= 1U << load->slot;
    }
    staged.bytes = staged.count * widest;
    return staged;
}

static void emit_staging(tn__emitter *emitter, const staging *staged) {
    const tn__instruction *program = emitter->kernel->program;
    const int *first = staged->instructions, *end = first + staged->count;
    tn__emit_format(emitter, "typedef struct {\n");
    for (const int *k = first; k < end; k++)
        tn__emit_format(emitter, "    %s v%d;\n", tn__value_type(program[*k].type), *k);
    tn__emit_format(emitter,
                    "} Staged;\n"
                    "INLINE Staged load_staged(PROGRAM_PARAMETERS, index_t outer, index_t row, index_t column) {\n"
                    "    Staged staged;\n");
    for (const int *k = first; k < end; k++) {
        int slot = program[*k].slot;
        tn__phrase element = tn__phrase_of("memory%d[at%d(PROGRAM, outer, row, column)]", slot, slot);
        tn__emit_format(emitter, "    staged.v%d = %s;\n", *k, tn__from_memory(program[*k].type, element.text).text);
    }
    tn__emit_format(emitter, "    return staged;\n}\nINLINE void unstage(Point *point, Staged staged) {\n");
    for (const int *k = first; k < end; k++)
        tn__emit_format(emitter, "    point->v%d = staged.v%d;\n", *k, *k);
    tn__emit_format(emitter, "}\n");
}

static tn_status tiled_map(tn__emitter *emitter, const void *context, int64_t *group, tn__cl_routine *routine) {
    (void)context;
    const tn__kernel *kernel = emitter->kernel;
    tn__cl *cl = emitter->cl;
    int64_t rows = tn__section_size(kernel, TN__ROWS), columns = tn__section_size(kernel, TN__COLUMNS);
    staging staged = staging_of(kernel);
    int64_t tile = tn__min(cl->tuning.transpose_tile, tn__min(rows, columns) < 64 ? 32 : 64);
    while (tile > 1 && tile * (tile + 1) * staged.bytes > (int64_t)cl->base.info.local_bytes)
        tile /= 2;
    int64_t size = tn__min(*group, tile * tile), row_tiles = tn__ceil_div(rows, tile);
    int64_t column_tiles = tn__ceil_div(columns, tile);

    tn__emit_define(emitter, "GROUP", size);
    tn__emit_define(emitter, "TILE", tile);
    tn__emit_define(emitter, "DEPTH", tn__min(tn__min(tile * tile / size, 8), tn__affordable_copies(kernel)));
    tn__emit_number(emitter, "rows", rows);
    tn__emit_number(emitter, "columns", columns);
    tn__emit_divisor(emitter, "row_tiles", row_tiles);
    tn__emit_divisor(emitter, "column_tiles", column_tiles);
    tn__emit_values(emitter);
    tn__emit_access(emitter, TN__COLUMNS, 1, staged.slots);
    emit_staging(emitter, &staged);

    tn__cl_function function;
    TN__TRY(tn__emit_compile(emitter, tn__source_transpose, "transpose", TN__CL_PLAIN, &function));
    if (!tn__group_fits(cl, &function, size, group))
        return TN_OK;
    tn__cl_describe(routine, "map transposed %dx%d", (int)tile, (int)tile);
    int64_t groups = tn__section_size(kernel, TN__OUTER) * row_tiles * column_tiles;
    tn__emit_step(emitter, routine, &function, tn__cl_line((size_t)groups, (size_t)size));
    return TN_OK;
}

static void swap(int64_t *values, int a, int b) {
    int64_t held = values[a];
    values[a] = values[b];
    values[b] = held;
}

tn_status tn__prepare_transposed_map(tn__cl *cl, const tn__kernel *kernel, int axis, tn__cl_routine *routine) {
    /* A map may visit its points in any order: `axis` becomes the rows, and the last axis the columns. */
    tn__kernel tiled = *kernel;
    int row_axis = kernel->space.rank - 2;
    swap(tiled.space.size, axis, row_axis);
    for (int slot = 0; slot < kernel->operand_count; slot++)
        swap(tiled.operands[slot].layout.stride, axis, row_axis);
    tiled.first_axis[TN__ROWS] = row_axis;
    tiled.first_axis[TN__COLUMNS] = row_axis + 1;
    return tn__prepare_variant(cl, &tiled, tiled_map, NULL, cl->tuning.transpose_group, routine);
}
