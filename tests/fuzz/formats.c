/* Files. Whatever loads must come back the same from a file that Tenon writes in that format. */
#include "fuzz/fuzz.h"

#include "base/memory.h"
#include <math.h>
#include <stdio.h>
#include <string.h>

static const char *file_of(const char *name, const char *bytes, size_t count) {
    const char *path = fuzz_path(name);
    FILE *file = fopen(path, "wb");
    REQUIRE(file && fwrite(bytes, 1, count, file) == count && fclose(file) == 0);
    return path;
}

/* Shapes may differ, since a table does not keep axes of size 1. */
static void require_same_elements(tn_tensor a, tn_tensor b) {
    double same;
    REQUIRE(tn_check(b) == TN_OK && tn_count(a) == tn_count(b) && tn_dtype_of(a) == tn_dtype_of(b));
    b = tn_reshape(b, tn_shape_of(a));
    tn_tensor both_nan = tn_logical_and(tn_not_equal(a, a), tn_not_equal(b, b));
    REQUIRE(tn_item(tn_all(tn_logical_or(tn_equal(a, b), both_nan), TN_ALL), &same) == TN_OK && same == 1);
}

static void require_round_trip(tn_tensor t, const char *name) {
    tn_load_options options;
    tn_load_defaults(&options, sizeof options);
    options.has_type = true;
    options.type = tn_dtype_of(t);
    if (accepted(tn_check(t)) && tn_count(t) <= 4096 && accepted(tn_save(t, fuzz_path(name))))
        require_same_elements(t, tn_load_with(fuzz_device, fuzz_path(name), &options));
}

/* Loads a file as it is, and as a type that its length picks. Returns the first. */
static tn_tensor load(const char *name, const char *copy, const char *bytes, size_t count) {
    tn_load_options options;
    tn_load_defaults(&options, sizeof options);
    options.has_type = true;
    options.type = (tn_dtype)(count % (TN_F64 + 1));
    const char *path = file_of(name, bytes, count);
    tn_tensor plain = tn_load(fuzz_device, path);
    if (accepted(tn_check(plain))) {
        require_round_trip(tn_load_with(fuzz_device, path, &options), copy);
        require_round_trip(plain, copy);
    }
    return plain;
}

static void run_npy(const char *bytes, size_t count) { load("input.npy", "copy.npy", bytes, count); }
static void run_idx(const char *bytes, size_t count) { load("input.idx", "copy.idx", bytes, count); }

static void run_table(const char *bytes, size_t count) {
    static const char *const lists[] = {"1:", "-1,0", "x", "size,1"};
    load("input.txt", "copy.csv", bytes, count);
    tn_load_options options;
    tn_load_defaults(&options, sizeof options);
    options.columns = lists[count % TN__COUNT(lists)];
    options.keep_empty_rows = count % 3 == 0;
    options.skip_rows = count % 5 == 0 ? 1 : -1;
    require_round_trip(tn_load_with(fuzz_device, fuzz_path("input.txt"), &options), "copy.csv");
}

/* The dense reader and the sparse one add up duplicates in different orders, so only their shapes must agree. */
static void run_market(const char *bytes, size_t count) {
    tn_sparse *sparse;
    tn_sparse_info info;
    tn_tensor dense = load("input.mtx", "copy.mtx", bytes, count);
    if (tn_count(dense) <= 0 || tn_count(dense) > 4096 ||
        !accepted(tn_sparse_load(fuzz_device, fuzz_path("input.mtx"), &sparse)))
        return;
    REQUIRE(tn_sparse_describe(sparse, &info, sizeof info) == TN_OK);
    REQUIRE(info.rows == tn_size(dense, 0) && info.rows * info.columns == tn_count(dense));
    tn_sparse_free(sparse);
}

static void require_metadata(const tn_archive *archive, const char *key) {
    tn_metadata_info info;
    REQUIRE(tn_archive_metadata(archive, key) &&
            tn_archive_describe_metadata(archive, key, &info, sizeof info) == TN_OK);
    REQUIRE(!info.strings != !info.numbers && (info.is_list || info.count == 1));
    for (size_t i = 0; info.strings && i < info.count; i++)
        REQUIRE(info.strings[i][info.lengths[i]] == '\0');
}

static void run_archive(const char *path) {
    tn_archive *archive;
    if (!accepted(tn_archive_open(path, &archive)))
        return;
    for (size_t i = 0; i < tn_archive_count(archive); i++)
        require_round_trip(tn_archive_load(fuzz_device, archive, tn_archive_name(archive, i)), "copy.safetensors");
    for (size_t i = 0; i < tn_archive_metadata_count(archive); i++)
        require_metadata(archive, tn_archive_metadata_key(archive, i));
    tn_archive_close(archive);
}

static void run_safetensors(const char *bytes, size_t count) {
    run_archive(file_of("input.safetensors", bytes, count));
}
static void run_gguf(const char *bytes, size_t count) { run_archive(file_of("input.gguf", bytes, count)); }

static void take_file(fuzz_input *take, const char *path) {
    char bytes[1024];
    FILE *file = fopen(path, "rb");
    REQUIRE(file);
    size_t count = fread(bytes, 1, sizeof bytes, file);
    fclose(file);
    take(bytes, count);
}

/* What Tenon itself writes, for each type and shape that the format can hold. */
static void take_saved(fuzz_input *take, const char *name) {
    const tn_shape shapes[] = {TN_SCALAR, TN_SHAPE(3), TN_SHAPE(2, 3), TN_SHAPE(0, 2), TN_SHAPE(1, 2, 1, 3)};
    const double values[] = {1, -2.5, 1e-3, 300, INFINITY, NAN};
    for (tn_dtype type = TN_BOOL; type <= TN_F64; type++) {
        tn_scope scope = tn_scope_begin();
        tn_tensor t = tn_cast(tn_from(fuzz_device, TN_F64, shapes[type % TN__COUNT(shapes)], values), type);
        tn_status saved = tn_save(t, fuzz_path(name));
        tn_scope_end(scope);
        if (saved == TN_OK)
            take_file(take, fuzz_path(name));
    }
}

#define TAKE(literal) take(literal, sizeof literal - 1)

static void seed_npy(fuzz_input *take) {
    take_saved(take, "seed.npy");
    TAKE("\x93NUMPY\2\0\x3c\0\0\0{\"descr\": \">i2\", 'fortran_order': True, 'shape': (2L, 2L)} \n\0\1\0\2\0\3\0\4");
}

static void seed_idx(fuzz_input *take) {
    take_saved(take, "seed.idx");
    take_saved(take, "seed.idx.gz");
}

static void seed_table(fuzz_input *take) {
    take_saved(take, "seed.csv");
    take_saved(take, "seed.txt");
    TAKE("\xef\xbb\xbfsize,\"a \"\"b\"\"\"\r\n1,\"2.5\"\r\n,-1e3\r\n");
    TAKE("# a remark\nx;y\n1,5;2\n3;4,25\n");
    TAKE("1\t2\t\nTRUE\tnan\t\n");
    TAKE("name,x,y\n\"a #1\",1D2,NA\n,,\n####,\"\",\\N\nTotal,1,2\n");
    TAKE("# name: a\n# type: matrix\n 1 234\n 5 678\n");
    TAKE("1|2\r3|0x10\r");
}

static void seed_market(fuzz_input *take) {
    take_saved(take, "seed.mtx");
    TAKE("%%MatrixMarket matrix coordinate real symmetric\n% a remark\n3 3 3\n1 1 2.5\n3 1 -1e2\n3 1 4\n");
    TAKE("%%MatrixMarket matrix coordinate pattern general\r\n2 3 2\r\n1 3\r\n2 1\r\n");
    TAKE("%%MatrixMarket matrix array integer skew-symmetric\n3 3\n1\n2\n-9223372036854775807\n");
    TAKE("%%MatrixMarket vector coordinate unsigned-integer general\n4 1\n2 18446744073709551615");
}

static void seed_safetensors(fuzz_input *take) {
    take_saved(take, "seed.safetensors");
    TAKE("\x8a\0\0\0\0\0\0\0{\"__metadata__\":{\"k\":\"\\u00e9\"},\"a\":{\"dtype\":\"U8\",\"shape\":[2],\"data_"
         "offsets\":"
         "[0,2]},\"b\":{\"dtype\":\"F8\",\"shape\":[],\"data_offsets\":[2,3]}}    abc");
}

/* A number, a list of strings, and a tensor of one block, of F32, Q4_0, Q5_1, Q8_0, Q2_K, Q5_K and Q6_K. */
static void seed_gguf(fuzz_input *take) {
    static const char header[] = "GGUF\3\0\0\0\1\0\0\0\0\0\0\0\2\0\0\0\0\0\0\0"
                                 "\21\0\0\0\0\0\0\0general.alignment\4\0\0\0\4\0\0\0"
                                 "\1\0\0\0\0\0\0\0k\11\0\0\0\10\0\0\0\1\0\0\0\0\0\0\0\2\0\0\0\0\0\0\0hi"
                                 "\1\0\0\0\0\0\0\0w\1\0\0\0";
    enum { SIZE = sizeof header - 1, TYPE = SIZE + 8, DATA = (TYPE + 12 + 3) / 4 * 4, FIRST_K_TYPE = 10 };
    static const char types[] = {0, 2, 7, 8, 10, 13, 14};
    char file[DATA + 210] = {0};
    memcpy(file, header, SIZE);
    for (size_t i = DATA; i < sizeof file; i++)
        file[i] = (char)(i * 37);
    for (size_t i = 0; i < sizeof types; i++) {
        file[TYPE] = types[i];
        file[SIZE] = file[TYPE] < FIRST_K_TYPE ? 32 : 0;
        file[SIZE + 1] = file[TYPE] < FIRST_K_TYPE ? 0 : 1;
        take(file, sizeof file);
    }
}

const fuzz_target fuzz_gguf = {"gguf", run_gguf, seed_gguf};
const fuzz_target fuzz_npy = {"npy", run_npy, seed_npy};
const fuzz_target fuzz_idx = {"idx", run_idx, seed_idx};
const fuzz_target fuzz_table = {"table", run_table, seed_table};
const fuzz_target fuzz_market = {"market", run_market, seed_market};
const fuzz_target fuzz_safetensors = {"safetensors", run_safetensors, seed_safetensors};
