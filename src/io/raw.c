/* Files of elements and nothing else, whose type and shape the caller knows. */
#include "io/elements.h"
#include "io/format.h"
#include <inttypes.h>

/* Works out a size of -1 from what is left of the file. */
static tn_status complete_shape(const tn__source *source, tn__stored *stored) {
    int open = -1;
    for (int axis = 0; axis < stored->shape.rank && axis < TN_MAX_RANK; axis++)
        if (stored->shape.size[axis] == -1)
            open = axis;
    if (open < 0)
        return TN_OK;
    if (!source->is_measured)
        return tn__raise(TN_ERR_ARGUMENT, "%s has no length to work a size out from", source->name);
    stored->shape.size[open] = 1;
    TN__TRY(tn__shape_check(&stored->shape));
    uint64_t left = source->limit - source->position, unit = tn__stored_bytes(stored);
    if (unit == 0 || left % unit != 0)
        return tn__raise(TN_ERR_FORMAT, "%s: %" PRIu64 " bytes are no whole number of %s", source->name, left,
                         tn__label_of(stored->type, &stored->shape).text);
    stored->shape.size[open] = (int64_t)(left / unit);
    return TN_OK;
}

tn_tensor tn__load_raw(tn_device *device, const char *path, const tn_load_options *options) {
    if (!options->has_type)
        return tn__fail(TN_ERR_ARGUMENT, "%s: raw bytes say nothing of their type, so it must be given", path);
    tn__source source;
    tn__stored stored = {.type = options->type, .shape = options->shape, .is_big_endian = tn__machine_is_big_endian()};
    tn_status status = tn__source_open(path, &source);
    if (status != TN_OK)
        return tn__failed(status);
    status = tn__source_seek(&source, options->offset);
    if (status == TN_OK)
        status = complete_shape(&source, &stored);
    tn_tensor t = status == TN_OK ? tn__read_last_elements(device, &source, &stored, options) : tn__failed(status);
    tn__source_close(&source);
    return t;
}

tn_status tn__save_raw(tn_tensor t, const tn__tensor_info *info, const char *path, const tn_save_options *options) {
    (void)info, (void)options;
    return tn__save_elements(path, false, NULL, 0, t, tn__machine_is_big_endian());
}
