#include "io/files.h"

#include "base/os.h"
#include <string.h>
#include <zlib.h>

const char *file_of_bytes(const char *name, const void *bytes, size_t count) {
    const char *path = scratch_path(name);
    FILE *file = fopen(path, "wb");
    assert_non_null(file);
    assert_int_equal(fwrite(bytes, 1, count, file), count);
    assert_int_equal(fclose(file), 0);
    return path;
}

const char *file_of(const char *name, const char *text) { return file_of_bytes(name, text, strlen(text)); }

const char *gzip_of(const char *name, const void *bytes, size_t count) {
    const char *path = scratch_path(name);
    gzFile file = gzopen(path, "wb");
    assert_int_equal(gzfwrite(bytes, 1, count, file), count);
    assert_int_equal(gzclose(file), Z_OK);
    return path;
}

char *contents_of(const char *path, size_t *count) {
    FILE *file;
    uint64_t size;
    assert_ok(tn__os_open(path, &file, &size));
    char *bytes = scratch_memory(size + 1);
    assert_int_equal(fread(bytes, 1, size, file), size);
    fclose(file);
    if (count)
        *count = size;
    return bytes;
}

static void count_file(const char *path, uint64_t bytes, int64_t modified, void *count) {
    (void)path, (void)bytes, (void)modified;
    ++*(size_t *)count;
}

size_t files_in_scratch(void) {
    size_t count = 0;
    tn__os_each_file(scratch_path("."), count_file, &count);
    return count;
}

tn_load_options load_options(void) {
    tn_load_options options;
    tn_load_defaults(&options, sizeof options);
    return options;
}

tn_load_options load_as(tn_dtype type) {
    tn_load_options options = load_options();
    options.has_type = true;
    options.type = type;
    return options;
}

void assert_identical(tn_tensor t, tn_tensor expected) {
    assert_shape(t, tn_dtype_of(expected), tn_shape_of(expected));
    size_t bytes = (size_t)tn_count(t) * tn_dtype_size(tn_dtype_of(t));
    char *got = scratch_memory(bytes), *wanted = scratch_memory(bytes);
    assert_ok(tn_read(t, got, bytes));
    assert_ok(tn_read(expected, wanted, bytes));
    assert_memory_equal(got, wanted, bytes);
}
