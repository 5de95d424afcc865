/* The limits of docs/limits.md, at them and past them, and headers that promise more than their files hold. Each test
 * has 4 GiB of address space, and the system ends it after 10 seconds of CPU time. */
#define _POSIX_C_SOURCE 200809L
#include "base/memory.h"
#include "support/support.h"
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>
#include <zlib.h>

static const rlim_t gibibyte = (rlim_t)1 << 30;

static rlim_t mapped_bytes(void) {
    char line[128] = "";
    FILE *file = fopen("/proc/self/statm", "r");
    assert_true(file && fgets(line, sizeof line, file));
    fclose(file);
    return strtoull(line, NULL, 10) * (rlim_t)sysconf(_SC_PAGESIZE);
}

static void set_limit(int resource, rlim_t value) {
    struct rlimit limit;
    assert_int_equal(getrlimit(resource, &limit), 0);
    limit.rlim_cur = value < limit.rlim_max ? value : limit.rlim_max;
    assert_int_equal(setrlimit(resource, &limit), 0);
}

/* A sanitizer, or OpenBLAS on many cores, reserves more than the limit before `main`. Then 2 GiB more are allowed. */
static int begin_confined(void **state) {
    rlim_t mapped = mapped_bytes();
    set_limit(RLIMIT_AS, 2 * gibibyte + (mapped > 2 * gibibyte ? mapped : 2 * gibibyte));
    set_limit(RLIMIT_CPU, (rlim_t)(clock() / CLOCKS_PER_SEC) + 10);
    return begin_test(state);
}

static char *repeated(const char *start, const char *middle, size_t times, const char *end) {
    char *text = scratch_memory(strlen(start) + times * strlen(middle) + strlen(end) + 1), *at = stpcpy(text, start);
    for (size_t i = 0; i < times; i++)
        at = stpcpy(at, middle);
    stpcpy(at, end);
    return text;
}

static tn_tensor evaluate(const char *text) { return tn_expr(dev, text, NULL, 0, NULL); }

/* A file of `head`, which may hold zeros, and then `text`. It is gzipped if its name says so. */
static const char *file_of(const char *name, const void *head, size_t head_bytes, const char *text) {
    const char *path = scratch_path(name);
    gzFile file = gzopen(path, strstr(name, ".gz") ? "wb" : "wbT");
    assert_non_null(file);
    gzfwrite(head, 1, head_bytes, file);
    gzfwrite(text, 1, strlen(text), file);
    assert_int_equal(gzclose(file), Z_OK);
    return path;
}

static const char *text_file(const char *name, const char *text) { return file_of(name, "", 0, text); }

/* Both formats give the length of their header in little-endian bytes. */
static tn_tensor load_with_header(const char *name, uint64_t length, const char *text) {
    unsigned char head[16] = "\x93NUMPY\2";
    bool is_npy = strstr(name, ".npy");
    for (int i = 0; i < 8; i++)
        head[8 + i] = (unsigned char)(length >> 8 * i);
    return tn_load(dev, file_of(name, is_npy ? head : head + 8, is_npy ? 12 : 8, text));
}

static tn_tensor load_header(const char *name, const char *text) { return load_with_header(name, strlen(text), text); }

static void ranks_and_sizes(void **state) {
    (void)state;
    const int64_t most = INT64_C(1) << 59;
    assert_values(tn_ones(dev, TN_F32, TN_SHAPE(1, 1, 1, 1, 1, 1, 1, 2)), 1, 1);
    assert_fails(tn_ones(dev, TN_F32, TN_SHAPE(1, 1, 1, 1, 1, 1, 1, 1, 2)), TN_ERR_SHAPE, "0 to 8 axes");
    assert_fails(evaluate("[[[[[[[[[1]]]]]]]]]"), TN_ERR_SHAPE, "8 axes");
    tn_tensor largest = tn_ones(dev, TN_F64, TN_SHAPE(most));
    assert_values(tn_slice_axis(largest, most - 2, most, 0), 1, 1);
    assert_status(tn_eval(1, &largest), TN_ERR_MEMORY, "4611686018427387904 bytes are needed");
    assert_fails(tn_ones(dev, TN_U8, TN_SHAPE(most + 1)), TN_ERR_SHAPE, "more than 2^59 elements");
    assert_fails(tn_ones(dev, TN_U8, TN_SHAPE(0, 1 << 30, 1 << 30)), TN_ERR_SHAPE, "more than 2^59 elements");
}

static void operations_cannot_grow_past_the_largest_size(void **state) {
    (void)state;
    static const char *const texts[] = {"ones((2**30, 1)) + ones(2**30)",
                                        "ones((2**30, 1)) @ ones((1, 2**30))",
                                        "concatenate([ones(2**59)] * 32)",
                                        "stack([ones(2**59)] * 32)",
                                        "tile(ones(2**32), 2**32)",
                                        "repeat(ones(2**32), 2**32)",
                                        "pad(ones(2), (2**62, 2**62))",
                                        "outer(ones(2**32), ones(2**32))",
                                        "eye(2**32)",
                                        "diag(ones(2), 2**62)",
                                        "arange(-2**62, 2**62)",
                                        "arange(0, 1e300)",
                                        "linspace(0, 1, 2**62)",
                                        "one_hot(ones(2**32, int32), 2**32)",
                                        "take(ones((1, 2**32)), zeros(2**32, int32), 0)",
                                        "conv_transpose2d(ones((1, 2**20, 2**20)), ones((1, 1, 1, 1)), stride=2**24)"};
    for (size_t i = 0; i < TN__COUNT(texts); i++) {
        tn_status status = tn_check(evaluate(texts[i]));
        if (status != TN_ERR_SHAPE && status != TN_ERR_ARGUMENT)
            fail_msg("%s: %s", texts[i], status == TN_OK ? "accepted" : tn_error());
    }
}

static void more_memory_than_the_process_may_have(void **state) {
    (void)state;
    static const char *const texts[] = {"cumsum(ones(2**30, float64))[-1]", "sort(ones(2**30, float64))[0]",
                                        "argsort(ones(2**30, uint8))[0]"};
    for (size_t i = 0; i < TN__COUNT(texts); i++)
        assert_status(tn_item(evaluate(texts[i]), &(double){0}), TN_ERR_MEMORY, "memory");
    assert_fails(tn_det(evaluate("eye(2**15, dtype=float64)")), TN_ERR_MEMORY, "memory");
    assert_values(evaluate("sum(ones(5))"), 5);
}

static void expressions_may_be_long_but_not_deep(void **state) {
    (void)state;
    static const char *const openings[] = {"(", "[", "-", "~", "-+", "2**", "abs(", "ones(1)["};
    for (size_t i = 0; i < TN__COUNT(openings); i++)
        assert_fails(evaluate(repeated("", openings[i], 1000000, "1")), TN_ERR_FORMAT, "nested more than 256 deep");
    assert_values(evaluate(repeated("", "-", 256, "3")), 3);
    assert_values(evaluate(repeated("ones(1)", "+1", 100000, "")), 100001);
    assert_values(evaluate(repeated("ones(1)", ".T[:]", 20000, "")), 1);
    assert_values(evaluate(repeated("sum([", "1,", 500000, "])")), 500000);
}

/* A repeated list is shared, so a few characters could stand for 2^60 items, each of which would be visited. */
static void lists_in_expressions(void **state) {
    (void)state;
    assert_values(evaluate("sum([1] * 2**20)"), 1 << 20);
    assert_values(evaluate("sum([[1] * 1000] * 1000)"), 1000000);
    assert_fails(evaluate("[1] * (2**20 + 1)"), TN_ERR_ARGUMENT, "1048576 items");
    assert_fails(evaluate("[[[1] * 10**6] * 10**6] * 10**6"), TN_ERR_ARGUMENT, "1048576 items");
    assert_fails(evaluate(repeated("[]", "+[1]", 500000, "")), TN_ERR_ARGUMENT, "1048576 items");
    assert_fails(evaluate(repeated("([1] * 10**6)", "[:]", 1000, "")), TN_ERR_ARGUMENT, "1048576 items");
    assert_fails(evaluate("split(ones(2**21), 2**21)"), TN_ERR_ARGUMENT, "1 to 1048576 parts");
}

static void npy_headers(void **state) {
    (void)state;
    const char *vast = "{'descr': '<f4', 'fortran_order': False, 'shape': (100000, 100000)}";
    const char *empty = "{'descr': '<f4', 'fortran_order': False, 'shape': (0,)}";
    assert_fails(load_header("a.npy", vast), TN_ERR_FORMAT, "it needs 40000000079 bytes and holds 79");
    assert_fails(load_header("a.npy.gz", vast), TN_ERR_FORMAT, "it needs 40000000079 bytes and holds at most");
    assert_fails(load_header("a.npy", "{'shape': (4294967296, 4294967296)}"), TN_ERR_SHAPE, "more than 2^59");
    assert_fails(load_header("a.npy", "{'shape': (1,1,1,1,1,1,1,1,1)}"), TN_ERR_UNSUPPORTED, "more than 8 axes");
    assert_shape(load_header("a.npy", repeated(empty, " ", (1 << 20) - strlen(empty), "")), TN_F32, TN_SHAPE(0));
    assert_fails(load_with_header("a.npy", (1 << 20) + 1, empty), TN_ERR_FORMAT, "past the limit of 1048576");
    assert_fails(load_with_header("a.npy", 1 << 20, empty), TN_ERR_FORMAT, "truncated");
}

static void safetensors_headers(void **state) {
    (void)state;
    const char *vast = "{\"a\": {\"dtype\": \"U8\", \"shape\": [90000000000], \"data_offsets\": [0, 90000000000]}}";
    assert_fails(load_header("a.safetensors", vast), TN_ERR_FORMAT, "it needs 90000000088 bytes and holds 88");
    assert_fails(load_with_header("a.safetensors", 100000000, "{}"), TN_ERR_FORMAT, "it needs 100000008 bytes");
    assert_fails(load_with_header("a.safetensors", 100000001, "{}"), TN_ERR_FORMAT, "past the limit of 100000000");
    assert_fails(load_with_header("a.safetensors", UINT64_MAX, "{}"), TN_ERR_FORMAT, "past the limit of 100000000");
    assert_fails(load_header("a.safetensors", repeated("", "[", 1000000, "")), TN_ERR_FORMAT, "maximum parsing depth");
}

static void idx_headers(void **state) {
    (void)state;
    const unsigned char vast[] = {0, 0, 8, 2, 0, 1, 0, 0, 0, 1, 0, 0}, deep[] = {0, 0, 8, 9};
    assert_fails(tn_load(dev, file_of("a.idx", vast, sizeof vast, "")), TN_ERR_FORMAT, "4294967308 bytes and holds 12");
    assert_fails(tn_load(dev, file_of("a.idx.gz", vast, sizeof vast, "")), TN_ERR_FORMAT, "and holds at most");
    assert_fails(tn_load(dev, file_of("a.idx", deep, sizeof deep, "")), TN_ERR_UNSUPPORTED, "more than 8 axes");
}

static void assert_market_fails(const char *text, tn_status status, const char *words) {
    tn_sparse *a;
    const char *path = text_file("a.mtx", repeated("%%MatrixMarket matrix ", "", 0, text));
    assert_fails(tn_load(dev, path), status, words);
    assert_status(tn_sparse_load(dev, path, &a), status, words);
}

static void matrix_market_headers(void **state) {
    (void)state;
    assert_market_fails("coordinate real general\n9 9 4000000000\n1 1 1\n", TN_ERR_FORMAT, "promises 4000000000");
    assert_market_fails("array real general\n100000 100000\n1\n", TN_ERR_FORMAT, "promises 10000000000 entries");
    assert_market_fails("coordinate real general\n576460752303423489 1 0\n", TN_ERR_FORMAT, "no count of rows");
    assert_market_fails("coordinate real general\n2000000000 2 1\n1 1 1\n", TN_ERR_MEMORY, "2000000000");
    assert_market_fails(repeated("array real general\n1 1\n", " ", 8 << 20, "1\n"), TN_ERR_FORMAT,
                        "line 3 is longer than 8388608 bytes");
}

/* Columns cost nothing, however many there are. */
static void a_wide_sparse_matrix_is_small(void **state) {
    (void)state;
    tn_sparse *a;
    tn_tensor rows, columns, values;
    const char *text = "%%MatrixMarket matrix coordinate real general\n2 1000000000000 1\n2 999999999999 5\n";
    assert_ok(tn_sparse_load(dev, text_file("a.mtx", text), &a));
    assert_ok(tn_sparse_to_triplets(a, &rows, &columns, &values));
    tn_sparse_free(a);
    assert_values(columns, 999999999998);
}

static void tables(void **state) {
    (void)state;
    assert_values(tn_load(dev, text_file("a.csv", repeated("", "title\n", 9999, "1,2.5\n"))), 1, 2.5);
    assert_fails(tn_load(dev, text_file("a.csv", repeated("", "title\n", 10000, "1,2.5\n"))), TN_ERR_FORMAT,
                 "first 10000 lines");
    assert_shape(tn_load(dev, text_file("a.csv", repeated("", "1,", 499999, "1\n"))), TN_F64, TN_SHAPE(500000));
    assert_fails(tn_load(dev, text_file("a.csv", repeated(repeated("", "1,", 100000, "1\n"), "1\n", 100000, ""))),
                 TN_ERR_FORMAT, "others have 100001");
    assert_fails(tn_load(dev, text_file("a.csv", repeated("1,2\n\"", "3,4\n", 500000, ""))), TN_ERR_FORMAT, "line");
}

/* Every size is another plan, and every larger one another buffer. */
static void the_plan_cache_and_the_pool_stay_bounded(void **state) {
    (void)state;
    tn_tensor x = counting(TN_F32, TN_SHAPE(8192));
    uint64_t most_early = 0;
    for (int64_t n = 1; n <= 8192; n++) {
        tn_scope scope = tn_scope_begin();
        assert_values(tn_max(tn_slice_axis(x, 0, n, 0), TN_ALL), (double)n - 1);
        assert_ok(tn_scope_end(scope));
        most_early = n <= 2048 && stats().host_bytes > most_early ? stats().host_bytes : most_early;
        assert_in_range(stats().host_bytes, 1, most_early + most_early / 2);
    }
    assert_ok(tn_trim(dev));
    for (int64_t bytes = 1 << 20; bytes < 1 << 24; bytes += bytes / 16) {
        tn_scope scope = tn_scope_begin();
        assert_ok(tn_eval(1, (tn_tensor[]){tn_ones(dev, TN_U8, TN_SHAPE(bytes))}));
        assert_ok(tn_scope_end(scope));
        assert_in_range(stats().bytes_pooled, 1, 4 * stats().bytes_peak + (64 << 20));
    }
}

#define CONFINED(function) cmocka_unit_test_setup_teardown(function, begin_confined, end_test)
TEST_MAIN(CONFINED(ranks_and_sizes), CONFINED(operations_cannot_grow_past_the_largest_size),
          CONFINED(more_memory_than_the_process_may_have), CONFINED(expressions_may_be_long_but_not_deep),
          CONFINED(lists_in_expressions), CONFINED(npy_headers), CONFINED(safetensors_headers), CONFINED(idx_headers),
          CONFINED(matrix_market_headers), CONFINED(a_wide_sparse_matrix_is_small), CONFINED(tables),
          CONFINED(the_plan_cache_and_the_pool_stay_bounded))
