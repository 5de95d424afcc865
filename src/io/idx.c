/* IDX, the format of MNIST: two zero bytes, a type, a rank, 32-bit sizes, and the elements, all big-endian. */
#include "base/memory.h"
#include "io/elements.h"
#include "io/format.h"

static const struct {
    unsigned char code;
    tn_dtype type;
} types[] = {{0x08, TN_U8}, {0x09, TN_I8}, {0x0B, TN_I16}, {0x0C, TN_I32}, {0x0D, TN_F32}, {0x0E, TN_F64}};

enum { WORD = 4 };

static tn_status read_header(tn__source *source, tn__stored *stored) {
    unsigned char word[WORD];
    size_t row = 0;
    TN__TRY(tn__source_read(source, word, WORD));
    while (row < TN__COUNT(types) && types[row].code != word[2])
        row++;
    if (word[0] || word[1] || row == TN__COUNT(types))
        return tn__raise(TN_ERR_FORMAT, "%s: not an IDX file: it starts with %02x %02x %02x", source->name, word[0],
                         word[1], word[2]);
    if (word[3] > TN_MAX_RANK)
        return tn__raise(TN_ERR_UNSUPPORTED, "%s: the array has more than %d axes", source->name, TN_MAX_RANK);
    *stored = (tn__stored){.type = types[row].type, .shape.rank = word[3], .is_big_endian = true};
    for (int axis = 0; axis < stored->shape.rank; axis++) {
        TN__TRY(tn__source_read(source, word, WORD));
        stored->shape.size[axis] = (int64_t)tn__unpack(word, WORD, true);
    }
    return TN_OK;
}

tn_tensor tn__load_idx(tn_device *device, const char *path, const tn_load_options *options) {
    tn__source source;
    tn__stored stored;
    tn_status status = tn__source_open_gzip(path, &source);
    if (status != TN_OK)
        return tn__failed(status);
    status = read_header(&source, &stored);
    tn_tensor t = status == TN_OK ? tn__read_last_elements(device, &source, &stored, options) : tn__failed(status);
    tn__source_close(&source);
    return t;
}

tn_status tn__save_idx(tn_tensor t, const tn__tensor_info *info, const char *path, const tn_save_options *options) {
    (void)options;
    size_t row = 0, rank = (size_t)info->shape.rank;
    while (row < TN__COUNT(types) && types[row].type != info->type)
        row++;
    if (row == TN__COUNT(types))
        return tn__raise(TN_ERR_TYPE, "IDX holds u8, i8, i16, i32, f32 and f64, not %s", tn_dtype_name(info->type));
    unsigned char header[WORD * (1 + TN_MAX_RANK)] = {0, 0, types[row].code, (unsigned char)rank};
    for (size_t axis = 0; axis < rank; axis++) {
        if (info->shape.size[axis] > INT32_MAX)
            return tn__raise(TN_ERR_SHAPE, "IDX holds sizes below 2^31, not %s", tn__tensor_label(info).text);
        tn__pack(header + WORD * (1 + axis), WORD, true, (uint64_t)info->shape.size[axis]);
    }
    return tn__save_elements(path, tn__is_gzip_name(path), header, WORD * (1 + rank), t, true);
}
