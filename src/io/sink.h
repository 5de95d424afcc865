/* Bytes written in order to a file that takes its name only once it is whole. */
#ifndef TN_IO_SINK_H
#define TN_IO_SINK_H

#include "base/os.h"

typedef struct tn__sink {
    tn__replacement replacement;
    struct gzFile_s *gzip;
} tn__sink;

/* With `gzip`, what is written is compressed. Call tn__sink_end only after success. */
tn_status tn__sink_begin(const char *path, bool gzip, tn__sink *sink);
tn_status tn__sink_write(tn__sink *sink, const void *bytes, size_t count);

/* Writes a text and empties it, or raises that it ran out of memory. */
tn_status tn__sink_write_text(tn__sink *sink, tn__text *text);

/* Puts the file in place if `status` is TN_OK, and else removes it. Returns the outcome. */
tn_status tn__sink_end(tn__sink *sink, tn_status status);

#endif
