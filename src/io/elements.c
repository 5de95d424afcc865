#include "io/elements.h"

#include "base/dtype.h"
#include "base/memory.h"
#include "ops/quantized.h"
#include "runtime/storage.h"
#include <string.h>

/* Elements that need a second buffer pass through one of this size. */
enum { BLOCK_BYTES = 1 << 14 };

uint64_t tn__stored_bytes(const tn__stored *stored) {
    uint64_t bytes = (uint64_t)tn__shape_count(&stored->shape) * tn_dtype_size(stored->type);
    if (stored->quantization)
        (void)tn__quantized_bytes(stored->quantization, &stored->shape, &bytes);
    return bytes;
}

uint64_t tn__unpack(const unsigned char *bytes, size_t count, bool big_endian) {
    uint64_t value = 0;
    for (size_t i = 0; i < count; i++)
        value |= (uint64_t)bytes[big_endian ? count - 1 - i : i] << 8 * i;
    return value;
}

void tn__pack(unsigned char *bytes, size_t count, bool big_endian, uint64_t value) {
    for (size_t i = 0; i < count; i++)
        bytes[big_endian ? count - 1 - i : i] = (unsigned char)(value >> 8 * i);
}

static void swap_bytes(unsigned char *elements, size_t bytes, size_t size) {
    for (size_t start = 0; size > 1 && start < bytes; start += size)
        for (size_t low = start, high = start + size - 1; low < high; low++, high--) {
            unsigned char kept = elements[low];
            elements[low] = elements[high];
            elements[high] = kept;
        }
}

typedef struct reader {
    tn__source *source;
    const tn__stored *stored;
    tn_dtype type;
} reader;

static tn_status fill_as_stored(void *piece, size_t bytes, void *user) {
    const reader *from = user;
    unsigned char *elements = piece;
    TN__TRY(tn__source_read(from->source, piece, bytes));
    if (from->stored->is_big_endian != tn__machine_is_big_endian())
        swap_bytes(elements, bytes, tn_dtype_size(tn__part_type(from->stored->type)));
    if (from->stored->type == TN_BOOL)
        for (size_t i = 0; i < bytes; i++)
            elements[i] = elements[i] != 0;
    return TN_OK;
}

/* Converting on the way in needs no room for the stored type, nor a device that has it. */
static tn_status fill_converted(void *piece, size_t bytes, void *user) {
    const reader *from = user;
    tn_dtype stored = from->stored->type;
    tn_dtype type = tn__is_complex(stored) ? tn__part_type(from->type) : from->type; /* part by part */
    stored = tn__part_type(stored);
    size_t stored_size = tn_dtype_size(stored), size = tn_dtype_size(type);
    char block[BLOCK_BYTES], *out = piece;
    for (size_t left = bytes / size, count; left; left -= count) {
        count = left < BLOCK_BYTES / stored_size ? left : BLOCK_BYTES / stored_size;
        TN__TRY(fill_as_stored(block, count * stored_size, user));
        for (size_t i = 0; i < count; i++, out += size)
            tn__scalar_store(out, type,
                             tn__scalar_cast(tn__scalar_load(block + i * stored_size, stored), stored, type));
    }
    return TN_OK;
}

static tn__layout column_major(const tn_shape *shape) {
    tn__layout layout = {.shape = *shape};
    int64_t stride = 1;
    for (int axis = 0; axis < shape->rank; stride *= shape->size[axis++])
        layout.stride[axis] = stride;
    return layout;
}

/* The blocks of one tensor pass through the host's memory, to be split into planes. */
static tn_tensor read_blocks(tn_device *device, tn__source *source, const tn__stored *stored) {
    size_t bytes = tn__stored_bytes(stored);
    void *blocks = tn__allocate(bytes, 1);
    tn_status status = blocks ? tn__source_read(source, blocks, bytes) : tn__out_of_memory();
    tn_tensor t = status == TN_OK ? tn_from_quantized(device, stored->quantization, stored->shape, blocks, bytes)
                                  : tn__failed(status);
    tn__free(blocks);
    return t;
}

tn_tensor tn__read_elements(tn_device *device, tn__source *source, const tn__stored *stored,
                            const tn_load_options *options) {
    tn_status status = tn__blame_file(source->name, tn__shape_check(&stored->shape));
    if (status == TN_OK)
        status = tn__source_expect(source, tn__stored_bytes(stored));
    if (status != TN_OK)
        return tn__failed(status);
    reader from = {source, stored, options->has_type ? options->type : stored->type};
    if (tn__is_complex(stored->type) && !tn__is_complex(from.type))
        return tn__fail(TN_ERR_TYPE, "%s holds complex numbers, which do not become %s", source->name,
                        tn_dtype_name(from.type));
    if (stored->quantization)
        return tn__as(read_blocks(device, source, stored), from.type);
    tn_tensor t = tn__from_stream(device, from.type, stored->shape,
                                  from.type == stored->type ? fill_as_stored : fill_converted, &from);
    if (!stored->is_column_major || tn_count(t) <= 0)
        return t;
    tn__layout layout = column_major(&stored->shape);
    return tn_detach(tn__view(t, &layout));
}

tn_tensor tn__read_last_elements(tn_device *device, tn__source *source, const tn__stored *stored,
                                 const tn_load_options *options) {
    tn_tensor t = tn__read_elements(device, source, stored, options);
    tn_status status = tn_check(t) == TN_OK ? tn__source_finish(source) : TN_OK;
    return status == TN_OK ? t : tn__failed(status);
}

typedef struct writer {
    tn__sink *sink;
    size_t swap_size; /* 1 if bytes keep their order */
} writer;

static tn_status drain(const void *piece, size_t bytes, void *user) {
    const writer *to = user;
    if (to->swap_size == 1)
        return tn__sink_write(to->sink, piece, bytes);
    unsigned char block[BLOCK_BYTES];
    for (size_t done = 0, count; done < bytes; done += count) {
        count = bytes - done < BLOCK_BYTES ? bytes - done : BLOCK_BYTES;
        memcpy(block, (const char *)piece + done, count);
        swap_bytes(block, count, to->swap_size);
        TN__TRY(tn__sink_write(to->sink, block, count));
    }
    return TN_OK;
}

tn_status tn__write_elements(tn__sink *sink, tn_tensor t, bool big_endian) {
    writer to = {sink, big_endian == tn__machine_is_big_endian() ? 1 : tn_dtype_size(tn__part_type(tn_dtype_of(t)))};
    return tn__read_stream(t, drain, &to);
}

tn_status tn__save_elements(const char *path, bool gzip, const void *header, size_t header_bytes, tn_tensor t,
                            bool big_endian) {
    tn__sink sink;
    TN__TRY(tn__sink_begin(path, gzip, &sink));
    tn_status status = tn__sink_write(&sink, header, header_bytes);
    return tn__sink_end(&sink, status == TN_OK ? tn__write_elements(&sink, t, big_endian) : status);
}
