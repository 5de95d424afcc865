/* A tensor's elements as the bytes of a binary file. Call these inside a frame. */
#ifndef TN_IO_ELEMENTS_H
#define TN_IO_ELEMENTS_H

#include "io/sink.h"
#include "io/source.h"
#include "runtime/call.h"
#include <tenon/io.h>
#include <tenon/quantize.h>

/* How a file holds a tensor. */
typedef struct tn__stored {
    tn_dtype type;
    tn_shape shape;
    bool is_big_endian;
    bool is_column_major;
    tn_quantization quantization; /* with a `type` of f32 */
} tn__stored;

static inline bool tn__machine_is_big_endian(void) {
    const uint16_t one = 1;
    return *(const unsigned char *)&one == 0;
}

/* The bytes of its elements. The shape must have passed tn__shape_check, or tn__quantized_bytes. */
uint64_t tn__stored_bytes(const tn__stored *stored);

/* Between an unsigned number and `count` bytes of a header. */
uint64_t tn__unpack(const unsigned char *bytes, size_t count, bool big_endian);
void tn__pack(unsigned char *bytes, size_t count, bool big_endian, uint64_t value);

/* Reads the elements straight into a new tensor, of the type that the options ask for if they do. */
tn_tensor tn__read_elements(tn_device *device, tn__source *source, const tn__stored *stored,
                            const tn_load_options *options);

/* The same, for elements that must be the last thing in the source. */
tn_tensor tn__read_last_elements(tn_device *device, tn__source *source, const tn__stored *stored,
                                 const tn_load_options *options);

/* Writes the elements in row-major order. */
tn_status tn__write_elements(tn__sink *sink, tn_tensor t, bool big_endian);

/* Saves a file of a header and then the elements. */
tn_status tn__save_elements(const char *path, bool gzip, const void *header, size_t header_bytes, tn_tensor t,
                            bool big_endian);

#endif
