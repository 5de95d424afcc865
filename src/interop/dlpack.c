#include <tenon/dlpack.h>

#include "base/dtype.h"
#include "base/memory.h"
#include "interop/sharing.h"
#include "ops/primitive.h"
#include <dlpack/dlpack.h>
#include <stdlib.h>
#include <string.h>

enum { DLPACK_BOOL = 6 }; /* kDLBool, which headers before DLPack 0.8 lack */

static DLDataType dlpack_type(tn_dtype type) {
    static const uint8_t codes[] = {[TN__BOOLEAN] = DLPACK_BOOL,
                                    [TN__SIGNED] = kDLInt,
                                    [TN__UNSIGNED] = kDLUInt,
                                    [TN__FLOAT] = kDLFloat,
                                    [TN__COMPLEX] = kDLComplex};
    return (DLDataType){type == TN_BF16 ? kDLBfloat : codes[tn__types[type].kind], (uint8_t)(8 * tn__types[type].size),
                        1};
}

static tn_status find_type(DLDataType given, tn_dtype *type) {
    for (int i = 0; i < TN__TYPE_COUNT; i++) {
        *type = (tn_dtype)i;
        DLDataType known = dlpack_type(*type);
        if (known.code == given.code && known.bits == given.bits && known.lanes == given.lanes)
            return TN_OK;
    }
    return tn__raise(TN_ERR_TYPE, "Tenon has no type for DLPack's code %d with %d bits and %d lanes", given.code,
                     given.bits, given.lanes);
}

static tn_status find_layout(const DLTensor *source, tn__layout *layout) {
    if (source->ndim < 0 || source->ndim > TN_MAX_RANK || (source->ndim && !source->shape))
        return tn__raise(TN_ERR_SHAPE, "the tensor needs a shape of rank 0 to %d, and has rank %d", TN_MAX_RANK,
                         source->ndim);
    tn_shape shape = tn_make_shape((size_t)source->ndim, source->shape);
    TN__TRY(tn__shape_check(&shape));
    *layout = tn__layout_dense(&shape);
    for (int d = 0; source->strides && d < shape.rank; d++)
        layout->stride[d] = shape.size[d] > 1 ? source->strides[d] : 0;
    return TN_OK;
}

/* Who owns an imported struct depends on the very last step, the handle for the caller's scope. So its memory is
 * borrowed from a claim, which gets the struct only once the import has succeeded. */
typedef struct claim {
    tn__deferred deleting;
    int references;
    DLManagedTensor *managed;
} claim;

static void delete_claim(tn__deferred *work) {
    claim *held = (claim *)work;
    if (held->managed && held->managed->deleter)
        held->managed->deleter(held->managed);
    tn__free(held);
}

static void drop_claim(void *owner) {
    claim *held = owner;
    if (--held->references == 0)
        tn__defer(&held->deleting);
}

static tn_status borrow(tn_device *dev, const tn__import *import, tn_tensor *result) {
    claim *held = import->owner;
    held->references++;
    tn_status status = tn__import_tensor(dev, import, result);
    held->references -= status != TN_OK;
    return status;
}

/* Memory that the device cannot use where it is, such as elements off their boundary, is copied. */
static tn_status take_from_host(tn_device *dev, const tn__backend *backend, const DLTensor *source, tn__import *import,
                                tn_tensor *result) {
    int64_t first, end, element = (int64_t)tn__types[import->type].size;
    TN__TRY(tn__layout_span(&import->layout, &first, &end));
    import->layout.offset = -first;
    import->memory = source->data ? (char *)source->data + source->byte_offset + first * element : NULL;
    if (first == end || !import->memory || (backend->host_memory && (uintptr_t)import->memory % (size_t)element == 0))
        return borrow(dev, import, result);
    *result = tn__view(tn_from(dev, import->type, TN_SHAPE(end - first), import->memory), &import->layout);
    return TN_OK;
}

static tn_status take(tn_device *dev, const DLTensor *source, tn__import *import, tn_tensor *result) {
    tn__backend *backend;
    TN__TRY(tn__device_backend(dev, &backend));
    TN__TRY(find_type(source->dtype, &import->type));
    TN__TRY(find_layout(source, &import->layout));
    DLDeviceType place = source->device.device_type;
    if (place == kDLCPU || place == kDLCUDAHost || place == kDLROCMHost)
        return take_from_host(dev, backend, source, import, result);
    if ((int)place != backend->calls->interop->dlpack_device_type)
        return tn__raise(TN_ERR_DEVICE, "%s cannot reach memory of DLPack's device type %d", backend->info.name,
                         (int)place);
    size_t element = tn__types[import->type].size;
    if (source->byte_offset % element || source->byte_offset > TN__MAX_COUNT)
        return tn__raise(TN_ERR_ARGUMENT, "the byte offset is not that of an element");
    import->memory = source->data;
    import->layout.offset = (int64_t)(source->byte_offset / element);
    return borrow(dev, import, result);
}

tn_tensor tn_from_dlpack(tn_device *dev, DLManagedTensor *managed) {
    tn__enter(__func__);
    if (!managed)
        return tn__leave(tn__fail(TN_ERR_ARGUMENT, "the tensor is NULL"));
    claim *held = tn__allocate(1, sizeof *held);
    if (!held)
        return tn__leave(tn__failed(tn__out_of_memory()));
    *held = (claim){.deleting.run = delete_claim, .references = 1};
    tn__import import = {.give_back = drop_claim, .owner = held};
    tn_tensor result = {0};
    tn__lock();
    tn_status status = take(dev, &managed->dl_tensor, &import, &result);
    result = tn__leave(status == TN_OK ? result : tn__failed(status));
    if (tn_check(result) == TN_OK)
        held->managed = managed;
    drop_claim(held);
    tn__unlock();
    return result;
}

typedef struct exported {
    DLManagedTensor managed;
    int64_t shape[TN_MAX_RANK], strides[TN_MAX_RANK];
} exported;

static void end_export(DLManagedTensor *managed) {
    tn__lock();
    tn__export_end(managed->manager_ctx);
    tn__unlock();
    tn__free(managed);
}

/* Readers of the CPU's memory often ignore `byte_offset`, so it goes into the pointer. */
static DLTensor describe(const tn__backend *backend, const tn__tensor_info *info, void *memory, size_t offset,
                         exported *out) {
    tn__layout layout = tn__layout_dense(&info->shape);
    memcpy(out->shape, layout.shape.size, sizeof out->shape);
    memcpy(out->strides, layout.stride, sizeof out->strides);
    DLTensor tensor = {memory, {kDLCPU, 0}, info->shape.rank, dlpack_type(info->type), out->shape, out->strides, 0};
    if (backend->host_memory) {
        tensor.data = memory ? (char *)memory + offset : NULL;
    } else {
        const char *colon = strchr(backend->info.spec, ':');
        tensor.device = (DLDevice){(DLDeviceType)backend->calls->interop->dlpack_device_type,
                                   colon ? (int)strtol(colon + 1, NULL, 10) : 0};
        tensor.byte_offset = offset;
    }
    return tensor;
}

static tn_status give(tn_tensor t, DLManagedTensor **managed) {
    if (!managed)
        return tn__raise(TN_ERR_ARGUMENT, "the place for the result is NULL");
    *managed = NULL;
    tn__tensor_info info;
    tn__backend *backend;
    tn__export *shared;
    void *memory;
    size_t offset;
    if (!tn__inspect_tensor(t, &info))
        return tn__frame_status();
    TN__TRY(tn__device_backend(info.device, &backend));
    TN__TRY(tn__export_begin(t, &shared, &memory, &offset));
    exported *out = tn__allocate(1, sizeof *out);
    tn_status status = out ? tn__device_wait(info.device) : tn__out_of_memory();
    if (status != TN_OK) {
        tn__export_end(shared);
        tn__free(out);
        return status;
    }
    out->managed = (DLManagedTensor){describe(backend, &info, memory, offset, out), shared, end_export};
    *managed = &out->managed;
    return TN_OK;
}

tn_status tn_to_dlpack(tn_tensor t, DLManagedTensor **managed) {
    tn__enter_locked(__func__);
    return tn__leave_status(give(t, managed));
}
