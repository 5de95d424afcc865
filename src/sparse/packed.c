#include "sparse/packed.h"

#include "base/memory.h"
#include "ops/primitive.h"
#include "sparse/arrays.h"
#include <string.h>
#include <tenon/elementwise.h>

tn_status tn__array_make(tn__array *array, tn_dtype type, int64_t count) {
    *array = (tn__array){type, count, tn__allocate((size_t)count, tn_dtype_size(type))};
    return array->data ? TN_OK : tn__out_of_memory();
}

tn_status tn__arrays_upload(tn_status status, tn__array arrays[TN__MAX_DIRECT], tn__packed *matrix,
                            tn__packed_kernel *kernel) {
    for (int i = 0; i < TN__MAX_DIRECT; i++) {
        const tn__array *array = &arrays[i];
        if (status == TN_OK && array->data) {
            kernel->arrays[i] = tn_keep(tn_from(matrix->device, array->type, TN_SHAPE(array->count), array->data));
            status = tn__frame_status();
            matrix->bytes += (uint64_t)array->count * tn_dtype_size(array->type);
            if (i == TN__SPARSE_COLUMNS)
                matrix->index_bits = 8 * (uint32_t)tn_dtype_size(array->type);
        }
        tn__free(array->data);
    }
    return status;
}

static uint64_t bytes_of(tn_tensor array) {
    return tn__is_none(array) || tn_check(array) != TN_OK
               ? 0
               : (uint64_t)tn_count(array) * tn_dtype_size(tn_dtype_of(array));
}

tn_tensor tn__packed_put(tn__packed *a, int slot, tn_tensor array) {
    tn_tensor *held = &a->main.arrays[slot];
    a->bytes += bytes_of(array) - bytes_of(*held);
    tn_free(*held);
    return *held = tn_keep(array);
}

static tn_tensor run(const tn__packed_kernel *kernel, tn_tensor x, tn_shape shape, tn_tensor pieces) {
    tn_tensor operands[TN__MAX_DIRECT];
    memcpy(operands, kernel->arrays, sizeof operands);
    operands[TN__SPARSE_X] = x;
    if (!tn__is_none(pieces))
        operands[TN__SPARSE_PIECES] = pieces;
    size_t count = TN__MAX_DIRECT;
    while (tn__is_none(operands[count - 1]))
        count--;
    /* Operands are known by their positions, so an array that a kind skips needs a stand-in. */
    for (size_t i = 1; i < count; i++)
        if (tn__is_none(operands[i]))
            operands[i] = operands[TN__SPARSE_TABLE];

    tn__sparse_parameters own = kernel->parameters;
    own.width = shape.rank == 2 ? shape.size[1] : 1;
    shape.size[0] = own.rows;
    return tn__sparse_product(count, operands, &own, shape);
}

tn_tensor tn__packed_apply(const tn__packed *a, tn_tensor x) {
    tn__tensor_info info;
    if (!tn__inspect_tensor(x, &info))
        return x;
    if (a->main.parameters.entries == 0 || info.count == 0) {
        info.shape.size[0] = a->main.parameters.rows;
        return tn__constant(info.device, info.type, info.shape, (tn__scalar){0});
    }
    tn_tensor pieces = a->pieces.parameters.rows ? run(&a->pieces, x, info.shape, TN_NONE) : TN_NONE;
    return run(&a->main, x, info.shape, pieces);
}

tn__packed tn__packed_share(const tn__packed *a) {
    tn__packed shared = *a;
    for (int i = 0; i < 2 * TN__MAX_DIRECT; i++) {
        tn_tensor *array = &(i % 2 ? &shared.pieces : &shared.main)->arrays[i / 2];
        *array = tn__is_none(*array) ? *array : tn_keep(*array);
    }
    return shared;
}

tn__packed tn__packed_rounded(const tn__packed *a) {
    tn__packed rounded = tn__packed_share(a);
    tn_tensor values = a->main.arrays[TN__SPARSE_VALUES];
    if (!tn__is_none(values) && tn_dtype_of(values) == TN_F64)
        tn__packed_put(&rounded, TN__SPARSE_VALUES, tn__stored(tn_cast(values, TN_F32)));
    return rounded;
}

void tn__packed_free(tn__packed *a) {
    for (int i = 0; i < TN__MAX_DIRECT; i++) {
        tn_free(a->main.arrays[i]);
        tn_free(a->pieces.arrays[i]);
    }
    *a = (tn__packed){0};
}
