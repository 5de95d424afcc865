#include "nn/reference.h"

#include "base/shape.h"
#include <stdio.h>
#include <stdlib.h>

const char *stored_path(const char *name) {
    enum { ROOM = 4096 };
    char *path = scratch_memory(ROOM);
    const char *source = getenv("TENON_SOURCE");
    snprintf(path, ROOM, "%s/tests/nn/%s", source ? source : ".", name);
    return path;
}

tn_archive *open_expected(void) {
    tn_archive *archive;
    assert_ok(tn_archive_open(stored_path("expected.safetensors"), &archive));
    return archive;
}

static double value_of_kind(char kind, int64_t n) {
    switch (kind) {
    case 'r':
        return (double)(n % 256 - 128) / 64;
    case 'p':
        return (double)(n % 63 + 1) / 64;
    case 'i':
        return (double)(n % 5);
    default:
        return (double)(n % 3);
    }
}

tn_tensor patterned(char kind, tn_dtype type, tn_shape shape, int seed) {
    size_t count = (size_t)tn__shape_count(&shape);
    double *values = scratch_memory(count * sizeof *values);
    for (size_t i = 0; i < count; i++) {
        int64_t n = (int64_t)i + 1000 * (int64_t)seed + 1;
        values[i] = value_of_kind(kind, n * n * 7919 % 65521 * 31 % 65521);
    }
    return tensor_from(kind == 'i' ? TN_I64 : kind == 'm' ? TN_BOOL : type, shape, count, values);
}
