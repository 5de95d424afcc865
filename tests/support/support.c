#define _GNU_SOURCE /* NOLINT(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): libc reads this name */
#include "support/support.h"

#include "base/dtype.h"
#include "base/shape.h"
#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

typedef struct scratch_block {
    _Alignas(max_align_t) struct scratch_block *next;
} scratch_block;

tn_device *dev;
static tn_scope test_scope;
static scratch_block *blocks;
static char *folder;
static int begun, skipped;

bool on_host(void) {
    tn_device_info info;
    assert_ok(tn_device_describe(dev, &info, sizeof info));
    return info.kind == TN_DEVICE_HOST;
}

static bool is_full(void) {
    const char *full = getenv("TENON_TEST_FULL");
    return full && strcmp(full, "1") == 0;
}

bool thorough(void) { return on_host() || is_full(); }

bool holds_two_to_the_31(tn_device *device) {
    tn_device_info info;
    assert_ok(tn_device_describe(device, &info, sizeof info));
    return is_full() && info.max_buffer_bytes > (UINT64_C(1) << 31) + 4096;
}

void skip_test(const char *file, int line) {
    skipped++;
    _skip(file, line);
}

tn_stats stats(void) {
    tn_stats now;
    assert_ok(tn_device_stats(dev, &now, sizeof now));
    return now;
}

uint64_t kernels_for(tn_tensor t) {
    uint64_t before = stats().kernels;
    assert_ok(tn_eval(1, &t));
    return stats().kernels - before;
}

void *scratch_memory(size_t bytes) {
    scratch_block *block = calloc(1, sizeof *block + bytes);
    if (!block)
        abort();
    block->next = blocks;
    blocks = block;
    return block + 1;
}

static char *joined(const char *parent, const char *name) {
    size_t bytes = strlen(parent) + strlen(name) + 2;
    char *path = scratch_memory(bytes);
    snprintf(path, bytes, "%s/%s", parent, name);
    return path;
}

const char *scratch_path(const char *name) {
    const char *parent = getenv("TMPDIR");
    if (!folder)
        folder = mkdtemp(joined(parent ? parent : "/tmp", "tenon-test-XXXXXX"));
    if (!folder)
        abort();
    return joined(folder, name);
}

const char *data_path(const char *name) {
    const char *data = getenv("TENON_TEST_DATA");
    if (!data || access(data, R_OK) != 0) {
        print_message("skipped: TENON_TEST_DATA does not name the folder of public test data\n");
        skip();
    }
    return joined(data ? data : "", name);
}

tn_tensor tensor_from(tn_dtype type, tn_shape shape, size_t count, const double *values) {
    assert_int_equal(count, tn__shape_count(&shape));
    size_t size = tn_dtype_size(type);
    char *bytes = scratch_memory(count * size);
    for (size_t i = 0; i < count; i++)
        tn__scalar_store(bytes + i * size, type, tn__scalar_cast((tn__scalar){.f64 = values[i]}, TN_F64, type));
    return tn_from(dev, type, shape, bytes);
}

tn_tensor counting(tn_dtype type, tn_shape shape) {
    size_t count = (size_t)tn__shape_count(&shape);
    double *values = scratch_memory(count * sizeof *values);
    for (size_t i = 0; i < count; i++)
        values[i] = (double)i;
    return tensor_from(type, shape, count, values);
}

tn_tensor seeded(tn_dtype type, tn_shape shape, uint64_t seed, double low, double high) {
    size_t count = (size_t)tn__shape_count(&shape);
    double *values = scratch_memory(count * sizeof *values);
    seed *= 0x9e3779b97f4a7c15U;
    for (size_t i = 0; i < count; i++) {
        seed = seed * 6364136223846793005U + 1442695040888963407U;
        values[i] = low + (high - low) * (double)(seed >> 11) * 0x1p-53;
    }
    return tensor_from(type, shape, count, values);
}

static double *read_values(tn_tensor t, const char *file, int line) {
    check_status(tn_check(t), TN_OK, "", file, line);
    tn_dtype type = tn_dtype_of(t);
    size_t count = (size_t)tn_count(t), size = tn_dtype_size(type);
    char *bytes = scratch_memory(count * size);
    double *values = scratch_memory(count * sizeof *values);
    check_status(tn_read(t, bytes, count * size), TN_OK, "", file, line);
    for (size_t i = 0; i < count; i++)
        values[i] = tn__scalar_cast(tn__scalar_load(bytes + i * size, type), type, TN_F64).f64;
    return values;
}

double *values_of(tn_tensor t) { return read_values(t, __FILE__, __LINE__); }

void check_values(tn_tensor t, double tolerance, size_t count, const double *expected, const char *file, int line) {
    const double *values = read_values(t, file, line);
    _assert_int_equal((uintmax_t)tn_count(t), count, file, line);
    for (size_t i = 0; i < count; i++) {
        double got = values[i], want = expected[i];
        if (got == want || (isnan(got) && isnan(want)) ||
            (isfinite(want) && fabs(got - want) <= tolerance * fmax(1, fabs(want))))
            continue;
        print_error("element %zu is %.17g, not %.17g\n", i, got, want);
        _fail(file, line);
    }
}

void check_same(tn_tensor t, tn_tensor expected, double tolerance, const char *file, int line) {
    const double *values = read_values(expected, file, line);
    check_shape(t, tn_dtype_of(expected), tn_shape_of(expected), file, line);
    check_values(t, tolerance, (size_t)tn_count(expected), values, file, line);
}

void check_shape(tn_tensor t, tn_dtype type, tn_shape shape, const char *file, int line) {
    check_status(tn_check(t), TN_OK, "", file, line);
    tn_shape got = tn_shape_of(t);
    _assert_string_equal(tn__label_of(tn_dtype_of(t), &got).text, tn__label_of(type, &shape).text, file, line);
}

void check_status(tn_status status, tn_status expected, const char *words, const char *file, int line) {
    if (status == expected && (status == TN_OK || strstr(tn_error(), words)))
        return;
    print_error("expected %s \"%s\", got %s \"%s\"\n", tn_status_name(expected), words, tn_status_name(status),
                status == TN_OK ? "" : tn_error());
    _fail(file, line);
}

int begin_test(void **state) {
    (void)state;
    begun++;
    test_scope = tn_scope_begin();
    return 0;
}

static int remove_entry(const char *path, const struct stat *info, int kind, struct FTW *place) {
    (void)info, (void)kind, (void)place;
    return remove(path);
}

int end_test(void **state) {
    (void)state;
    tn_scope_end(test_scope);
    if (folder)
        nftw(folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
    folder = NULL;
    while (blocks) {
        scratch_block *next = blocks->next;
        free(blocks);
        blocks = next;
    }
    return 0;
}

int run_tests_on_device(const struct CMUnitTest *tests, size_t count, int argc, char **argv) {
    setenv("TENON_POISON", "1", 0);
    setenv("TENON_DEVICE", "host", 0);
    if (tn_open(NULL, &dev) != TN_OK) {
        fprintf(stderr, "%s\n", tn_error());
        return 1;
    }
    print_message("device: %s\n", tn_device_name(dev));
    if (argc > 1)
        cmocka_set_test_filter(argv[1]);
    int failures = _cmocka_run_group_tests(argv[0], tests, count, NULL, NULL);
    tn_close(dev);
    return failures ? 1 : skipped == begun ? 77 : 0;
}
