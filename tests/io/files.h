/* Making and inspecting files in a test's private folder. */
#ifndef TESTS_IO_FILES_H
#define TESTS_IO_FILES_H

#include "support/support.h"
#include <tenon/io.h>

/* Each returns the path of the file that it wrote. */
const char *file_of_bytes(const char *name, const void *bytes, size_t count);
const char *file_of(const char *name, const char *text);
const char *gzip_of(const char *name, const void *bytes, size_t count);

/* A file's bytes, followed by a NUL. `count` may be NULL. */
char *contents_of(const char *path, size_t *count);

size_t files_in_scratch(void);

tn_load_options load_options(void);
tn_load_options load_as(tn_dtype type);

/* Equal in type, shape and every bit. */
void assert_identical(tn_tensor t, tn_tensor expected);

#endif
