/* What sources and sinks ask of zlib and libzip. A build without those has no_formats/absent.c in its place. */
#ifndef TN_IO_COMPRESSION_H
#define TN_IO_COMPRESSION_H

#include "io/sink.h"
#include "io/source.h"

tn_status tn__read_compressed(tn__source *source, void *out, size_t bytes, size_t *got);
void tn__close_compressed(tn__source *source);

/* The first ends the sink if it fails. The last tells whether all was written. */
tn_status tn__begin_gzip(tn__sink *sink);
size_t tn__write_gzip(tn__sink *sink, const void *bytes, size_t count);
bool tn__end_gzip(tn__sink *sink);

/* Raise the cause that errno names. */
tn_status tn__read_failure(const tn__source *source);
tn_status tn__write_failure(const tn__sink *sink);

#endif
