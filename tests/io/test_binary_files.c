/* .npy, .npz, safetensors, IDX and raw files, and what all formats promise about failures. */
#define _POSIX_C_SOURCE 200809L
#include "base/memory.h"
#include "io/files.h"
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>

#define BYTES(literal) literal, sizeof(literal) - 1

static const char *const every_format[] = {"a.npy", "a.npy.gz", "a.npz",    "a.safetensors", "a.idx",   "a.idx.gz",
                                           "a.bin", "a.csv",    "a.txt.gz", "a.mtx",         "a.mtx.gz"};

static const char *npy_of(const char *dictionary, const void *elements, size_t bytes) {
    char file[512] = "\x93NUMPY\1";
    int length = snprintf(file + 10, sizeof file - 10, "%s\n", dictionary);
    file[8] = (char)length;
    memcpy(file + 10 + length, elements, bytes);
    return file_of_bytes("a.npy", file, 10 + (size_t)length + bytes);
}

static const char *safetensors_of(const char *header, size_t bytes) {
    char file[512] = {0};
    int length = snprintf(file + 8, sizeof file - 8, "%s", header);
    file[0] = (char)length;
    return file_of_bytes("a.safetensors", file, 8 + (size_t)length + bytes);
}

static tn_tensor saved_and_loaded(tn_tensor t, const char *name) {
    assert_ok(tn_save(t, scratch_path(name)));
    return tn_load(dev, scratch_path(name));
}

static void every_type_and_rank_comes_back(void **state) {
    (void)state;
    const tn_shape shapes[] = {TN_SCALAR, TN_SHAPE(5), TN_SHAPE(2, 0, 3), TN_SHAPE(1, 2, 1, 2, 1, 2, 1, 3)};
    for (tn_dtype type = TN_BOOL; type <= TN_F64; type++)
        for (size_t i = 0; i < TN__COUNT(shapes); i++) {
            tn_tensor t = seeded(type, shapes[i], i, -100, 100);
            assert_identical(saved_and_loaded(t, "a.safetensors"), t);
            if (type == TN_BF16)
                continue;
            assert_identical(saved_and_loaded(t, "a.npy"), t);
            assert_identical(saved_and_loaded(t, "a.NPZ"), t);
        }
}

static void a_lazy_view_is_saved_as_its_values(void **state) {
    (void)state;
    tn_tensor view = tn_transpose(tn_add(counting(TN_F64, TN_SHAPE(2, 3)), tn_num(1)));
    tn_load_options raw = load_as(TN_F64);
    for (size_t i = 0; i < TN__COUNT(every_format); i++) {
        assert_ok(tn_save(view, scratch_path(every_format[i])));
        assert_values(tn_load_with(dev, scratch_path(every_format[i]), &raw), 1, 4, 2, 5, 3, 6);
    }
}

static void tensors_larger_than_any_buffer_come_back(void **state) {
    (void)state;
    tn_tensor t = seeded(TN_F32, TN_SHAPE(1201, 4001), 1, -1, 1);
    assert_identical(saved_and_loaded(t, "a.idx"), t);
    assert_identical(saved_and_loaded(t, "a.npz"), t);
    assert_identical(saved_and_loaded(t, "a.npy"), t);
    tn_load_options wide = load_as(TN_F64);
    assert_same(tn_load_with(dev, scratch_path("a.npy"), &wide), tn_cast(t, TN_F64), 0);
}

static void npy_headers_as_others_write_them(void **state) {
    (void)state;
    tn_tensor t = tn_load(dev, npy_of("{\"shape\":(2L,3L),\"fortran_order\":True,\"descr\":\">i2\"}",
                                      BYTES("\0\1\0\2\0\3\0\4\0\5\377\376")));
    assert_shape(t, TN_I16, TN_SHAPE(2, 3));
    assert_values(t, 1, 3, 5, 2, 4, -2);
    t = tn_load(dev, npy_of("{'descr': '|b1', 'fortran_order': False, 'shape': (3,), }", BYTES("\0\1\xff")));
    assert_identical(t, vector_of(TN_BOOL, 0, 1, 1));
}

static void bad_npy_headers_are_named(void **state) {
    (void)state;
    static const struct {
        const char *dictionary;
        tn_status status;
        const char *words;
    } cases[] = {
        {"{'descr': '<f4', 'fortran_order': False, 'shape': (3,)}", TN_ERR_FORMAT, "needs 78 bytes and holds 74"},
        {"{'descr': '<f4', 'fortran_order': False, 'shape': (1,)}", TN_ERR_FORMAT, "more data follows"},
        {"{'descr': '<f8', 'fortran_order': False, 'shape': (1000000000000,)}", TN_ERR_FORMAT, "truncated"},
        {"{'descr': '<f8', 'fortran_order': False, 'shape': (4294967296, 4294967296)}", TN_ERR_SHAPE, "a.npy"},
        {"{'descr': '<f8', 'fortran_order': False, 'shape': (99999999999999999999,)}", TN_ERR_FORMAT, "'shape'"},
        {"{'descr': '<f8', 'fortran_order': False, 'shape': (-1,)}", TN_ERR_FORMAT, "'shape'"},
        {"{'descr': '<f8', 'fortran_order': False, 'shape': (1,1,1,1,1,1,1,1,1)}", TN_ERR_UNSUPPORTED, "8 axes"},
        {"{'descr': '<f8', 'shape': (1,)}", TN_ERR_FORMAT, "no 'fortran_order'"},
        {"{'descr': '<f8', 'shape': (1,), 'shape': (1,)}", TN_ERR_FORMAT, "repeated key 'shape'"},
        {"{'descr': '<f8', 'fortran_order': 0, 'shape': (1,)}", TN_ERR_FORMAT, "'fortran_order'"},
        {"{'descr': '|O', 'fortran_order': False, 'shape': (1,)}", TN_ERR_UNSUPPORTED, "pickled objects"},
        {"{'descr': '<M8[s]', 'fortran_order': False, 'shape': (1,)}", TN_ERR_UNSUPPORTED, "dates"},
        {"{'descr': '<f16', 'fortran_order': False, 'shape': (1,)}", TN_ERR_UNSUPPORTED, "'<f16'"},
        {"{'descr': '<U2', 'fortran_order': False, 'shape': ()}", TN_ERR_UNSUPPORTED, "strings"},
        {"{'descr", TN_ERR_FORMAT, "dictionary"},
    };
    for (size_t i = 0; i < TN__COUNT(cases); i++)
        assert_fails(tn_load(dev, npy_of(cases[i].dictionary, BYTES("12345678"))), cases[i].status, cases[i].words);
    assert_fails(tn_load(dev, file_of("b.npy", "1,2,3\n4,5,6\n")), TN_ERR_FORMAT, "not a .npy file");
    assert_fails(tn_load(dev, file_of_bytes("b.npy", BYTES("\x93NUMPY\2\0\xff\xff\xff\xff"))), TN_ERR_FORMAT, "limit");
}

static void bad_safetensors_headers_are_named(void **state) {
    (void)state;
    static const struct {
        const char *header;
        size_t bytes;
        const char *words;
    } cases[] = {
        {"{'a':{'dtype':'F32','shape':[2,3],'data_offsets':[0,8]}}", 8, "24 bytes needed"},
        {"{'a':{'dtype':'F32','shape':[2],'data_offsets':[0,8]}}", 7, "truncated"},
        {"{'a':{'dtype':'F32','shape':[2],'data_offsets':[0,8]}}", 9, "1 bytes follow"},
        {"{'a':{'dtype':'U8','shape':[4000000000000],'data_offsets':[0,4000000000000]}}", 8, "truncated"},
        {"{'a':{'dtype':'U8','shape':[4],'data_offsets':[4,8]}}", 8, "hole"},
        {"{'a':{'dtype':'U8','shape':[4],'data_offsets':[8,4]}}", 8, "no range"},
        {"{'a':{'dtype':'U8','shape':[4],'data_offsets':[0,4]},'b':{'dtype':'U8','shape':[4],'data_offsets':[2,6]}}", 6,
         "overlap"},
        {"{'a':{'dtype':'U8','shape':[1.5],'data_offsets':[0,1]}}", 1, "no integer"},
        {"{'a':{'dtype':'U8','data_offsets':[0,1]}}", 1, "shape"},
        {"{'a':{},'a':{}}", 0, "duplicate"},
        {"{'__metadata__':{'step':3}}", 0, "\"step\" is no string"},
        {"[]", 0, "no JSON object"},
    };
    for (size_t i = 0; i < TN__COUNT(cases); i++) {
        char header[256];
        snprintf(header, sizeof header, "%s", cases[i].header);
        for (char *quote = header; (quote = strchr(quote, '\''));)
            *quote = '"';
        assert_fails(tn_load(dev, safetensors_of(header, cases[i].bytes)), TN_ERR_FORMAT, cases[i].words);
    }
    assert_fails(tn_load(dev, file_of("a.safetensors", "<!DOCTYPE html>")), TN_ERR_FORMAT, "not safetensors");
}

static void empty_metadata_and_foreign_types_leave_the_rest_readable(void **state) {
    (void)state;
    const char *path = safetensors_of("{\"__metadata__\":{},"
                                      "\"a\":{\"dtype\":\"F8_E8M0\",\"shape\":[4],\"data_offsets\":[0,4]},"
                                      "\"b\":{\"dtype\":\"F32\",\"shape\":[1],\"data_offsets\":[4,8]}}  ",
                                      8);
    tn_load_options options = load_options();
    options.key = "b";
    assert_values(tn_load_with(dev, path, &options), 0);
    options.key = "a";
    assert_fails(tn_load_with(dev, path, &options), TN_ERR_UNSUPPORTED, "F8_E8M0");
}

static void check_archive(const char *name, bool compress) {
    const char *names[] = {"layer.0/gr\xc3\xb6\xc3\x9f"
                           "e",
                           "bias"},
               *keys[] = {"note", "empty"};
    const char *values[] = {"\"\xe2\x82\xac\"\n\xf0\x9f\x99\x82", ""}, *path = scratch_path(name);
    tn_tensor tensors[] = {counting(TN_F64, TN_SHAPE(2, 3)), counting(TN_U8, TN_SHAPE(3))};
    tn_save_options options;
    tn_save_defaults(&options, sizeof options);
    options.compress = compress;
    options.metadata_count = 2;
    options.metadata_keys = keys;
    options.metadata_values = values;
    assert_ok(tn_archive_save_with(2, names, tensors, path, &options));

    tn_archive *archive;
    tn_dtype type;
    tn_shape shape;
    assert_ok(tn_archive_open(path, &archive));
    assert_int_equal(tn_archive_count(archive), 2);
    assert_int_equal(tn_archive_metadata_count(archive), 2);
    for (size_t i = 2; i-- > 0;) {
        assert_string_equal(tn_archive_name(archive, i), names[i]);
        assert_string_equal(tn_archive_metadata_key(archive, i), keys[i]);
        assert_string_equal(tn_archive_metadata(archive, keys[i]), values[i]);
        assert_ok(tn_archive_describe(archive, names[i], &type, &shape));
        assert_shape(tensors[i], type, shape);
        assert_identical(tn_archive_load(dev, archive, names[i]), tensors[i]);
    }
    assert_null(tn_archive_name(archive, 2));
    assert_null(tn_archive_metadata(archive, "bias"));
    assert_true(tn_archive_has(archive, "bias") && !tn_archive_has(archive, "note"));
    assert_fails(tn_archive_load(dev, archive, "weight"), TN_ERR_ARGUMENT, "no tensor \"weight\"; it holds layer.0");
    tn_archive_close(archive);
    assert_fails(tn_load(dev, path), TN_ERR_ARGUMENT, "a key must pick one");

    assert_status(tn_archive_save(2, (const char *[]){"a", "a"}, tensors, path), TN_ERR_ARGUMENT, "twice");
    assert_status(tn_archive_save(1, (const char *[]){"\xff"}, tensors, path), TN_ERR_ARGUMENT, "not UTF-8");
    assert_ok(tn_archive_save(0, NULL, NULL, path));
    assert_fails(tn_load(dev, path), TN_ERR_ARGUMENT, "holds nothing");
}

static void archives_keep_names_and_metadata(void **state) {
    (void)state;
    check_archive("a.safetensors", false);
    check_archive("a.npz", false);
    check_archive("a.npz", true);
}

static void idx_is_big_endian_and_may_be_gzipped(void **state) {
    (void)state;
    static const char file[] = "\0\0\x0b\2\0\0\0\1\0\0\0\2\1\2\xff\xfe";
    tn_tensor t = tn_load(dev, gzip_of("t10k-images-idx2-ubyte.gz", BYTES(file)));
    assert_identical(t, tensor_of(TN_I16, TN_SHAPE(1, 2), 258, -2));
    assert_ok(tn_save(t, scratch_path("a.idx")));
    assert_memory_equal(contents_of(scratch_path("a.idx"), NULL), file, sizeof file);
    assert_fails(tn_load(dev, gzip_of("a.idx.gz", BYTES("\0\0\x08\2\x7f\0\0\0\0\1\0\0"))), TN_ERR_FORMAT, "at most");
    assert_fails(tn_load(dev, file_of("a.idx", "<html>")), TN_ERR_FORMAT, "not an IDX file");
}

static void raw_files_take_a_type_a_shape_and_an_offset(void **state) {
    (void)state;
    const char *path = file_of_bytes("a.raw", BYTES("\x1f\x8b\1\2\3\4\5\6")); /* it starts as gzip does */
    tn_load_options options = load_as(TN_U8);
    assert_values(tn_load_with(dev, path, &options), 0x1f, 0x8b, 1, 2, 3, 4, 5, 6);
    options.shape = TN_SHAPE(-1, 3);
    assert_fails(tn_load_with(dev, path, &options), TN_ERR_FORMAT, "8 bytes are no whole number of u8[1,3]");
    options.offset = 2;
    assert_identical(tn_load_with(dev, path, &options), tensor_of(TN_U8, TN_SHAPE(2, 3), 1, 2, 3, 4, 5, 6));
    options.offset = 9;
    assert_fails(tn_load_with(dev, path, &options), TN_ERR_FORMAT, "truncated");
    assert_fails(tn_load(dev, path), TN_ERR_ARGUMENT, "type");
}

static void what_a_format_cannot_hold_is_refused(void **state) {
    (void)state;
    tn_tensor cube = counting(TN_BF16, TN_SHAPE(2, 2, 2));
    assert_status(tn_save(cube, scratch_path("a.npy")), TN_ERR_TYPE, "bf16");
    assert_status(tn_save(cube, scratch_path("a.npz")), TN_ERR_TYPE, "bf16");
    assert_status(tn_save(cube, scratch_path("a.idx")), TN_ERR_TYPE, "bf16");
    assert_status(tn_save(cube, scratch_path("a.csv")), TN_ERR_SHAPE, "bf16[2,2,2]");
    assert_status(tn_save(cube, scratch_path("a.mtx")), TN_ERR_SHAPE, "bf16[2,2,2]");
    assert_status(tn_save(cube, scratch_path("a.xlsx")), TN_ERR_ARGUMENT, "tells no format");
    assert_status(tn_save(cube, scratch_path("a.bin.gz")), TN_ERR_UNSUPPORTED, "gzipped");
    assert_status(tn_save(cube, scratch_path("absent/a.bin")), TN_ERR_IO, "No such file");
    assert_status(tn_save(cube, NULL), TN_ERR_ARGUMENT, "NULL");
    assert_int_equal(files_in_scratch(), 0);
}

static void missing_files_are_named(void **state) {
    (void)state;
    tn_load_options options = load_as(TN_F32);
    for (size_t i = 0; i < TN__COUNT(every_format); i++) {
        assert_fails(tn_load_with(dev, scratch_path(every_format[i]), &options), TN_ERR_IO, "No such file");
        assert_non_null(strstr(tn_error(), every_format[i]));
    }
}

static void every_truncation_is_an_error(void **state) {
    (void)state;
    static const char *const names[] = {"a.npy", "a.npz", "a.safetensors", "a.idx", "a.idx.gz", "a.mtx.gz"};
    for (size_t i = 0; i < TN__COUNT(names); i++) {
        size_t size;
        assert_ok(tn_save(counting(TN_F32, TN_SHAPE(2, 3)), scratch_path(names[i])));
        const char *bytes = contents_of(scratch_path(names[i]), &size);
        while (size-- > 0)
            assert_fails(tn_load(dev, file_of_bytes(names[i], bytes, size)), TN_ERR_FORMAT, names[i]);
    }
}

static void checksums_are_verified(void **state) {
    (void)state;
    size_t size;
    assert_ok(tn_save(tn_from(dev, TN_U8, TN_SHAPE(6), "abcdef"), scratch_path("a.npz")));
    char *bytes = contents_of(scratch_path("a.npz"), &size), *element = bytes;
    while (strncmp(element, "abcdef", 6) != 0)
        element++;
    *element = 'x';
    assert_fails(tn_load(dev, file_of_bytes("a.npz", bytes, size)), TN_ERR_FORMAT, "CRC");

    assert_ok(tn_save(counting(TN_U8, TN_SHAPE(6)), scratch_path("a.idx.gz")));
    bytes = contents_of(scratch_path("a.idx.gz"), &size);
    bytes[size - 8] ^= 1;
    assert_fails(tn_load(dev, file_of_bytes("a.idx.gz", bytes, size)), TN_ERR_FORMAT, "damaged");
}

static void a_full_disk_leaves_the_old_file_whole(void **state) {
    (void)state;
    tn_tensor large = seeded(TN_F64, TN_SHAPE(200, 1), 1, 0, 1); /* small enough to fail only when it is flushed */
    tn_tensor larger = seeded(TN_F64, TN_SHAPE(20000, 1), 1, 0, 1);
    struct rlimit usual, tight;
    assert_int_equal(getrlimit(RLIMIT_FSIZE, &usual), 0);
    tight = (struct rlimit){1000, usual.rlim_max};
    signal(SIGXFSZ, SIG_IGN);
    for (size_t i = 0; i < 2 * TN__COUNT(every_format); i++) {
        const char *path = file_of(every_format[i / 2], "old");
        if (tn_format_of(path) == TN_FORMAT_MATRIX_MARKET && !on_host())
            continue; /* the driver could not write its own files either */
        setrlimit(RLIMIT_FSIZE, &tight);
        tn_status status = tn_save(i % 2 ? larger : large, path);
        setrlimit(RLIMIT_FSIZE, &usual);
        assert_status(status, TN_ERR_IO, "File too large");
        assert_string_equal(contents_of(path, NULL), "old");
        assert_int_equal(files_in_scratch(), i / 2 + 1);
    }
}

static void running_out_of_memory_anywhere_is_an_error(void **state) {
    (void)state;
    tn_tensor t = counting(TN_F64, TN_SHAPE(3, 2));
    tn_load_options options = load_as(TN_F64);
    for (size_t i = 0; i < TN__COUNT(every_format); i++) {
        const char *path = scratch_path(every_format[i]);
        assert_ok(tn_save(t, path));
        for (int64_t calls = 0, left = -1; left < 0; calls++) {
            tn__fail_allocation_after(calls);
            tn_status status = tn_save(t, path);
            if (status == TN_OK)
                status = tn_check(tn_load_with(dev, path, &options));
            left = tn__fail_allocation_after(-1);
            if (status != TN_OK)
                assert_status(status, TN_ERR_MEMORY, "memory");
            assert_values(tn_load_with(dev, path, &options), 0, 1, 2, 3, 4, 5);
            assert_int_equal(files_in_scratch(), i + 1);
        }
    }
}

static const char *index_of(const char *entries) {
    char text[256];
    snprintf(text, sizeof text, "{\"metadata\": {\"total_size\": 20}, \"weight_map\": {%s}}", entries);
    return file_of("m.safetensors.index.json", text);
}

static void shards_load_through_their_index(void **state) {
    (void)state;
    tn_tensor a = vector_of(TN_F32, 1, 2), b = vector_of(TN_F32, 3), stale = vector_of(TN_F32, 0, 0);
    assert_ok(tn_archive_save(1, (const char *[]){"a"}, &a, scratch_path("1.safetensors")));
    assert_ok(tn_archive_save(2, (const char *[]){"a", "b"}, (tn_tensor[]){stale, b}, scratch_path("2.safetensors")));
    const char *index = index_of("\"b\": \"2.safetensors\", \"a\": \"1.safetensors\"");
    tn_archive *archive;
    assert_ok(tn_archive_open(index, &archive));
    assert_int_equal(tn_archive_count(archive), 2);
    assert_string_equal(tn_archive_metadata(archive, "total_size"), "20");
    assert_identical(tn_archive_load(dev, archive, "a"), a);
    assert_identical(tn_archive_load(dev, archive, "b"), b);
    tn_archive_close(archive);

    tn_parameters *parameters;
    assert_ok(tn_parameters_create(&parameters));
    tn_tensor first = tn_parameters_add(parameters, "a", stale);
    tn_tensor second = tn_parameters_add(parameters, "b", vector_of(TN_F32, 0));
    assert_ok(tn_checkpoint_load(parameters, NULL, NULL, index));
    assert_values(first, 1, 2);
    assert_values(second, 3);
    tn_parameters_free(parameters);

    assert_status(tn_save(a, index), TN_ERR_UNSUPPORTED, "can only be loaded");
    assert_fails(tn_load(dev, index_of("\"b\": \"1.safetensors\"")), TN_ERR_FORMAT, "\"b\" should be in 1.safetensors");
    assert_fails(tn_load(dev, index_of("\"a\": \"3.safetensors\"")), TN_ERR_IO, "3.safetensors");
    assert_fails(tn_load(dev, index_of("\"a\": \"../1.safetensors\"")), TN_ERR_FORMAT, "of the same folder");
    assert_fails(tn_load(dev, index_of("\"a\": \"m.safetensors.index.json\"")), TN_ERR_FORMAT, "no safetensors file");
    assert_fails(tn_load(dev, index_of("\"a\": 1")), TN_ERR_FORMAT, "no string");
    assert_fails(tn_load(dev, index_of(",")), TN_ERR_FORMAT, "not valid JSON");
    assert_fails(tn_load(dev, file_of("m.safetensors.index.json", "[]")), TN_ERR_FORMAT, "weight_map");
}

TEST_MAIN(TEST(shards_load_through_their_index), TEST(every_type_and_rank_comes_back),
          TEST(a_lazy_view_is_saved_as_its_values), TEST(tensors_larger_than_any_buffer_come_back),
          TEST(npy_headers_as_others_write_them), TEST(bad_npy_headers_are_named),
          TEST(bad_safetensors_headers_are_named), TEST(empty_metadata_and_foreign_types_leave_the_rest_readable),
          TEST(archives_keep_names_and_metadata), TEST(idx_is_big_endian_and_may_be_gzipped),
          TEST(raw_files_take_a_type_a_shape_and_an_offset), TEST(what_a_format_cannot_hold_is_refused),
          TEST(missing_files_are_named), TEST(every_truncation_is_an_error), TEST(checksums_are_verified),
          TEST(a_full_disk_leaves_the_old_file_whole), TEST(running_out_of_memory_anywhere_is_an_error))
