/* Bytes read in order from a file, a gzipped file, or a member of a zip archive. */
#ifndef TN_IO_SOURCE_H
#define TN_IO_SOURCE_H

#include "base/error.h"
#include <stdio.h>

/* One of `file`, `gzip` and `member` is set. */
typedef struct tn__source {
    const char *name; /* borrowed, for messages */
    uint64_t position;
    uint64_t limit;   /* the most that it can hold: UINT64_MAX for a pipe */
    bool is_measured; /* `limit` is its very length */
    FILE *file;
    struct gzFile_s *gzip;
    struct zip_file *member;
} tn__source;

/* Deflate expands its input at most this many times. */
enum { TN__DEFLATE_RATIO = 1032 };

/* Opens a file as it is, or through zlib, which passes on one that is not gzipped. Close it only after success. */
tn_status tn__source_open(const char *path, tn__source *source);
tn_status tn__source_open_gzip(const char *path, tn__source *source);
void tn__source_close(tn__source *source);

/* Reads `bytes`, or fewer at the end. */
tn_status tn__source_some(tn__source *source, void *out, size_t bytes, size_t *got);

/* Reads exactly `bytes`, or raises that the source is truncated. */
tn_status tn__source_read(tn__source *source, void *out, size_t bytes);

/* Raises the same if `bytes` more cannot be there, so that no memory is spent on what a header merely promises. */
tn_status tn__source_expect(const tn__source *source, uint64_t bytes);

/* Raises unless everything has been read. Reaching the end is also what verifies a checksum. */
tn_status tn__source_finish(tn__source *source);

/* Moves within a source that tn__source_open made. */
tn_status tn__source_seek(tn__source *source, uint64_t position);

/* Puts a file's name before the thread's message, unless `status` is TN_OK, and returns `status`. */
tn_status tn__blame_file(const char *name, tn_status status);

#endif
