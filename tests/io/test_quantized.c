/* Quantised tensors and GGUF. The two stored files come from make_quantized.py. */
#include "io/files.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const struct {
    const char *name;
    size_t elements, bytes;
} formats[] = {{NULL, 0, 0},       {"Q8_0", 32, 34},  {"Q4_0", 32, 18},   {"Q4_1", 32, 20},
               {"Q5_0", 32, 22},   {"Q5_1", 32, 24},  {"Q4_K", 256, 144}, {"Q5_K", 256, 176},
               {"Q6_K", 256, 210}, {"F8_E4M3", 1, 1}, {"F8_E5M2", 1, 1}};

static const char *fixture(const char *extension) {
    char *path = scratch_memory(4096);
    assert_non_null(getenv("TENON_SOURCE"));
    snprintf(path, 4096, "%s/tests/io/quantized.%s", getenv("TENON_SOURCE"), extension);
    return path;
}

static tn_tensor member(const char *path, const char *name) {
    tn_load_options options = load_options();
    options.key = name;
    return tn_load_with(dev, path, &options);
}

static tn_tensor expected(const char *name) { return member(fixture("safetensors"), name); }

static void blocks_unpack_as_the_gguf_package_does(void **state) {
    (void)state;
    for (int format = TN_QUANT_Q8_0; format <= TN_QUANT_Q6_K; format++)
        assert_same(member(fixture("gguf"), formats[format].name), expected(formats[format].name), 0);
    assert_same(expected("packed F8_E4M3"), expected("F8_E4M3"), 0);
    assert_same(expected("packed F8_E5M2"), expected("F8_E5M2"), 0);
}

static void floats_round_as_the_gguf_package_does(void **state) {
    (void)state;
    /* On OpenCL this indexes by an argmax within one kernel, whose idle work-items must raise no fault. */
    assert_same(tn_quantize(expected("floats"), TN_QUANT_Q4_0), expected("rounded Q4_0"), 0);
    if (!thorough())
        skip();
    assert_same(tn_quantize(expected("floats"), TN_QUANT_Q8_0), expected("rounded Q8_0"), 0);
    assert_same(tn_quantize(tn_ravel(expected("floats")), TN_QUANT_Q4_0), tn_ravel(expected("rounded Q4_0")), 0);
    assert_shape(tn_quantize(tn_zeros(dev, TN_F16, TN_SHAPE(0, 32)), TN_QUANT_Q4_0), TN_F32, TN_SHAPE(0, 32));

    uint64_t before = stats().bytes_in_use;
    tn_scope scope = tn_scope_begin();
    tn_scope_return(scope, tn_quantize(seeded(TN_F32, TN_SHAPE(256, 256), 1, -1, 1), TN_QUANT_Q4_0));
    assert_in_range(stats().bytes_in_use - before, 256 * 8 * 18, 256 * 8 * 20);
}

static void bad_arguments_are_refused(void **state) {
    (void)state;
    char block[34] = {0};
    tn_tensor x = tn_zeros(dev, TN_F32, TN_SHAPE(2, 32));
    assert_fails(tn_quantize(tn_transpose(x), TN_QUANT_Q8_0), TN_ERR_SHAPE, "multiple of 32");
    assert_fails(tn_quantize(x, TN_QUANT_Q5_0), TN_ERR_UNSUPPORTED, "only Q8_0 and Q4_0");
    assert_fails(tn_quantize(x, TN_QUANT_NONE), TN_ERR_ARGUMENT, "no quantised format");
    assert_fails(tn_quantize(tn_cast(x, TN_I32), TN_QUANT_Q8_0), TN_ERR_TYPE, "floats");
    assert_fails(tn_from_quantized(dev, TN_QUANT_Q8_0, TN_SHAPE(32), block, 33), TN_ERR_ARGUMENT, "takes 34 bytes");
    assert_fails(tn_from_quantized(dev, TN_QUANT_Q8_0, TN_SHAPE(32), NULL, 34), TN_ERR_ARGUMENT, "NULL");
    assert_status(tn_save(x, scratch_path("x.gguf")), TN_ERR_UNSUPPORTED, "can only be loaded");
}

/* Seeded blocks. No byte is above 0x1f, so every scale is small and finite. */
static tn_tensor seeded_weight(tn_quantization format, tn_shape shape) {
    size_t bytes = formats[format].bytes, count = 1;
    for (int d = 0; d < shape.rank; d++)
        count *= (size_t)shape.size[d];
    bytes *= count / formats[format].elements;
    uint8_t *data = scratch_memory(bytes);
    for (uint32_t i = 0; i < bytes; i++)
        data[i] = (uint8_t)(i * i * 2654435761U >> 27);
    return tn_from_quantized(dev, format, shape, data, bytes);
}

static tn_tensor unpacked_weight(tn_quantization format, tn_shape shape) {
    tn_tensor whole = tn_copy(seeded_weight(format, shape));
    assert_ok(tn_eval(1, &whole));
    return whole;
}

/* Evaluates `t` within so much new memory, and compares it relative to the largest element. */
static void check_result(tn_tensor t, uint64_t bytes, tn_tensor plain, double tolerance) {
    assert_ok(tn_trim(dev));
    uint64_t before = stats().bytes_in_use;
    assert_ok(tn_eval(1, &t));
    assert_in_range(stats().bytes_peak - before, 1, bytes);
    double largest = 0, *values = values_of(t), *wanted = values_of(plain);
    for (int64_t i = 0; i < tn_count(plain); i++)
        largest = fmax(largest, fabs(wanted[i]));
    assert_true(largest > 0 && tn_count(t) == tn_count(plain));
    for (int64_t i = 0; i < tn_count(plain); i++)
        assert_true(fabs(values[i] - wanted[i]) <= tolerance * largest);
}

enum { ROWS = 256, WIDTH = 512, WHOLE = sizeof(float[ROWS][WIDTH]) };

static void few_rows_and_embeddings_read_every_format_packed(void **state) {
    (void)state;
    tn_tensor x = seeded(TN_F32, TN_SHAPE(3, WIDTH), 1, -1, 1), first = tn_slice_axis(x, 0, 1, 0);
    tn_tensor picks = tensor_of(TN_I32, TN_SHAPE(2, 2), 255, 0, 7, 7);
    for (tn_quantization format = TN_QUANT_Q8_0; format <= TN_QUANT_F8_E5M2; format++) {
        if (!thorough() && format != TN_QUANT_Q5_K)
            continue;
        tn_tensor w = seeded_weight(format, TN_SHAPE(ROWS, WIDTH)), whole = unpacked_weight(format, tn_shape_of(w));
        for (int again = 0; again < 4; again++) {
            check_result(tn_linear(first, w, TN_NONE), WHOLE / 8, tn_linear(first, whole, TN_NONE), 1e-5);
            check_result(tn_embedding(picks, w), WHOLE / 8, tn_embedding(picks, whole), 0);
        }
        if (!thorough())
            continue;
        tn_tensor left = tn_slice_axis(first, 0, ROWS, 1);
        check_result(tn_linear(x, w, TN_NONE), WHOLE / 8, tn_linear(x, whole, TN_NONE), 1e-5);
        check_result(tn_matmul(left, w), WHOLE / 8, tn_matmul(left, whole), 1e-5);
        check_result(tn_take(tn_transpose(w), picks, 1), WHOLE / 8, tn_take(tn_transpose(whole), picks, 1), 0);
        tn_shape experts = TN_SHAPE(ROWS, 2, WIDTH / 2);
        check_result(tn_take(seeded_weight(format, experts), picks, 0), WHOLE / 8, tn_take(whole, picks, 0), 0);
        assert_same(tn_take(w, picks, 1), tn_take(whole, picks, 1), 0);
    }
}

/* As FP8 models are published: with one scale, one for each row, or one for each square of 128. */
static void scaled_fp8_stays_packed(void **state) {
    (void)state;
    if (!thorough())
        skip();
    tn_tensor x = seeded(TN_F32, TN_SHAPE(1, WIDTH), 1, -1, 1), squares = seeded(TN_F32, TN_SHAPE(2, 4), 2, 1, 2);
    tn_tensor scales[] = {seeded(TN_F32, TN_SCALAR, 3, 1, 2), seeded(TN_BF16, TN_SHAPE(ROWS, 1), 4, 1, 2),
                          tn_repeat(tn_repeat(squares, 128, 0), 128, 1)};
    tn_tensor w = seeded_weight(TN_QUANT_F8_E4M3, TN_SHAPE(ROWS, WIDTH));
    tn_tensor whole = unpacked_weight(TN_QUANT_F8_E4M3, TN_SHAPE(ROWS, WIDTH));
    for (int i = 0; i < 3; i++)
        check_result(tn_linear(x, tn_mul(w, scales[i]), TN_NONE), WHOLE / 8,
                     tn_linear(x, tn_mul(whole, scales[i]), TN_NONE), 1e-5);
}

static void many_rows_unpack_every_format_in_panels(void **state) {
    (void)state;
    if (!on_host()) /* a GPU's panel is larger than this weight */
        skip();
    /* Two panels. Both read a plane of four-bit codes that has just as many elements as one of them. */
    tn_shape shape = TN_SHAPE(1024, 1024);
    tn_tensor x = seeded(TN_F32, TN_SHAPE(65, 1024), 1, -1, 1);
    for (tn_quantization format = TN_QUANT_Q8_0; format <= TN_QUANT_F8_E5M2; format++) {
        tn_scope scope = tn_scope_begin();
        tn_tensor w = seeded_weight(format, shape), whole = unpacked_weight(format, shape);
        check_result(tn_linear(x, w, TN_NONE), sizeof(float[1024][1024]) / 4 * 3, tn_linear(x, whole, TN_NONE), 1e-5);
        check_result(tn_matmul(x, w), sizeof(float[1024][1024]) / 4 * 3, tn_matmul(x, whole), 1e-5);
        assert_ok(tn_scope_end(scope));
    }
}

static void a_weight_stays_packed_whatever_the_rows(void **state) {
    (void)state;
    if (!thorough())
        skip();
    for (tn_dtype type = TN_F16; type <= TN_F32; type++) {
        tn_tensor w = tn_cast(seeded_weight(TN_QUANT_Q8_0, TN_SHAPE(ROWS, WIDTH)), type);
        tn_tensor whole = tn_cast(unpacked_weight(TN_QUANT_Q8_0, TN_SHAPE(ROWS, WIDTH)), type);
        assert_ok(tn_eval(1, &whole));
        uint64_t before = stats().bytes_in_use;
        for (int step = 0; step < 8; step++) {
            tn_scope scope = tn_scope_begin();
            tn_tensor x = seeded(type, TN_SHAPE(step % 2 ? 70 : 300, WIDTH), 1, -1, 1);
            check_result(tn_linear(x, w, TN_NONE), 4 * (uint64_t)WHOLE, tn_linear(x, whole, TN_NONE), 1e-5);
            assert_ok(tn_scope_end(scope));
        }
        assert_int_equal(stats().bytes_in_use, before);
    }
}

static void a_weight_stays_packed_when_it_is_evaluated_read_or_assigned(void **state) {
    (void)state;
    if (!thorough())
        skip();
    tn_tensor w = seeded_weight(TN_QUANT_Q8_0, TN_SHAPE(ROWS, WIDTH)), held = tn_zeros_like(w);
    tn_tensor whole = unpacked_weight(TN_QUANT_Q8_0, tn_shape_of(w));
    uint64_t before = stats().bytes_in_use;
    assert_ok(tn_assign(held, w));
    tn_tensor forms[] = {w, held, tn_detach(w), tn_reshape(w, tn_shape_of(w))};
    for (int again = 0; again < 4; again++) {
        tn_scope scope = tn_scope_begin();
        assert_ok(tn_eval(4, forms));
        for (size_t i = 0; i < 4; i++)
            assert_same(forms[i], whole, 0);
        assert_same(tn_negative(w), tn_negative(whole), 0);
        assert_ok(tn_scope_end(scope));
    }
    assert_in_range(stats().bytes_in_use, 1, before);

    assert_ok(tn_assign_slice(held, TN_INDEX(tn_at(1)), tn_num(7)));
    assert_values(tn_slice(held, TN_INDEX(tn_at(1), tn_at(3))), 7);
    assert_same(tn_slice_axis(held, 2, ROWS, 0), tn_slice_axis(whole, 2, ROWS, 0), 0);
    assert_same(w, whole, 0);
}

static tn_tensor gradient_through(tn_tensor x, tn_tensor w, tn_tensor wrt) {
    tn_tensor gradient;
    assert_ok(tn_grad(tn_sum(tn_square(tn_linear(x, w, TN_NONE)), TN_ALL), 1, &wrt, &gradient));
    return gradient;
}

static void gradients_need_no_unpacked_copy(void **state) {
    (void)state;
    if (!on_host()) /* a GPU's panel is larger than this weight */
        skip();
    tn_shape shape = TN_SHAPE(2048, 2048);
    tn_tensor w = seeded_weight(TN_QUANT_Q4_0, shape), whole = unpacked_weight(TN_QUANT_Q4_0, shape);
    for (int64_t rows = 1; rows <= 20; rows += 19) {
        tn_tensor x = seeded(TN_F32, TN_SHAPE(rows, 2048), 1, -1, 1);
        check_result(gradient_through(x, w, x), sizeof(float[2048][2048]) / 3, gradient_through(x, whole, x), 1e-5);
    }
}

/* LoRA on the first of two layers, so that the gradients cross the second. */
static void adapters_gradients(tn_tensor w, tn_tensor gradients[2]) {
    tn_tensor x = seeded(TN_F32, TN_SHAPE(2, 20, WIDTH), 1, -1, 1);
    tn_tensor adapters[] = {seeded(TN_F32, TN_SHAPE(4, WIDTH), 2, -1, 1), seeded(TN_F32, TN_SHAPE(WIDTH, 4), 3, -1, 1)};
    tn_tensor change = tn_linear(tn_linear(x, adapters[0], TN_NONE), adapters[1], TN_NONE);
    tn_tensor y = tn_linear(tn_add(tn_linear(x, w, TN_NONE), change), w, TN_NONE);
    assert_ok(tn_grad(tn_sum(tn_square(y), TN_ALL), 2, adapters, gradients));
}

static void adapters_learn_beside_a_packed_weight(void **state) {
    (void)state;
    if (!thorough())
        skip();
    tn_tensor got[2], wanted[2];
    adapters_gradients(seeded_weight(TN_QUANT_Q4_K, TN_SHAPE(WIDTH, WIDTH)), got);
    adapters_gradients(unpacked_weight(TN_QUANT_Q4_K, TN_SHAPE(WIDTH, WIDTH)), wanted);
    for (int i = 0; i < 2; i++)
        check_result(got[i], 4 * (uint64_t)WHOLE, wanted[i], 1e-5);
}

static void a_gather_through_a_formula_keeps_gradients_and_faults(void **state) {
    (void)state;
    if (!thorough())
        skip();
    tn_tensor halves = seeded(TN_F16, TN_SHAPE(ROWS, WIDTH), 1, -1, 1), w = tn_add(tn_cast(halves, TN_F32), tn_num(1));
    tn_tensor rows = tn_embedding(vector_of(TN_I64, 1, 2, 1), w), gradients[2];
    assert_ok(tn_grad(tn_sum(rows, TN_ALL), 2, (tn_tensor[]){w, halves}, gradients));
    for (int i = 0; i < 2; i++)
        assert_values(tn_slice(gradients[i], TN_INDEX(tn_range(0, 4), tn_at(5))), 0, 2, 1, 0);
    float row[WIDTH];
    assert_status(tn_read(tn_embedding(vector_of(TN_I64, ROWS), w), row, sizeof row), TN_ERR_INDEX, "");
    tn_sync(dev);
}

static tn_metadata_info metadata(const tn_archive *archive, const char *key, const char *text) {
    tn_metadata_info info;
    assert_ok(tn_archive_describe_metadata(archive, key, &info, sizeof info));
    assert_string_equal(tn_archive_metadata(archive, key), text);
    return info;
}

static void gguf_is_an_archive_with_typed_metadata(void **state) {
    (void)state;
    tn_archive *archive;
    assert_ok(tn_archive_open(fixture("gguf"), &archive));
    assert_int_equal(tn_archive_count(archive), 11);
    assert_identical(tn_archive_load(dev, archive, "F16"), counting(TN_F16, TN_SHAPE(2, 3, 4)));
    assert_identical(tn_archive_load(dev, archive, "BF16"), counting(TN_BF16, TN_SHAPE(6)));
    assert_fails(tn_archive_load(dev, archive, "Q2_K"), TN_ERR_UNSUPPORTED, "type Q2_K");

    assert_int_equal(metadata(archive, "i8", "-3").type, TN_I8);
    assert_int_equal(metadata(archive, "u64", "18446744073709551615").type, TN_U64);
    assert_true(*(const float *)metadata(archive, "f32", "0.5").numbers == 0.5F);
    assert_true(*(const bool *)metadata(archive, "bool", "1").numbers);
    assert_string_equal(metadata(archive, "general.architecture", "test").strings[0], "test");
    tn_metadata_info info = metadata(archive, "numbers", "i32[3]");
    assert_true(info.is_list && info.count == 3 && !info.strings);
    assert_memory_equal(info.numbers, ((int32_t[]){1, -2, 3}), 12);
    info = metadata(archive, "strings", "string[3]");
    assert_true(!info.numbers && info.lengths[0] == 2 && info.lengths[1] == 0 && info.lengths[2] == 3);
    assert_memory_equal(info.strings[2], "a\0b", 4);
    assert_status(tn_archive_describe_metadata(archive, "absent", &info, sizeof info), TN_ERR_ARGUMENT, "\"absent\"");
    tn_archive_close(archive);

    tn_save_options options;
    tn_save_defaults(&options, sizeof options);
    options.metadata_count = 1;
    options.metadata_keys = options.metadata_values = (const char *[]){"word"};
    assert_ok(tn_archive_save_with(0, NULL, NULL, scratch_path("a.safetensors"), &options));
    assert_ok(tn_archive_open(scratch_path("a.safetensors"), &archive));
    info = metadata(archive, "word", "word");
    assert_true(info.count == 1 && info.lengths[0] == 4 && strcmp(info.strings[0], "word") == 0);
    tn_archive_close(archive);
}

/* Opens the stored file with some bytes changed, `skip` bytes after the first `landmark`. */
static tn_status open_changed(const char *landmark, size_t skip, const char *bytes, size_t count) {
    size_t length;
    char *file = contents_of(fixture("gguf"), &length), *place = file;
    while (memcmp(place, landmark, strlen(landmark)) != 0)
        place++;
    memcpy(place + strlen(landmark) + skip, bytes, count);
    tn_archive *archive;
    tn_status status = tn_archive_open(file_of_bytes("changed.gguf", file, length), &archive);
    tn_archive_close(archive);
    return status;
}

static void damaged_gguf_files_name_their_fault(void **state) {
    (void)state;
    assert_status(open_changed("GG", 0, "ML", 2), TN_ERR_FORMAT, "does not start with");
    assert_status(open_changed("GGUF", 0, "\1", 1), TN_ERR_UNSUPPORTED, "version 1");
    assert_status(open_changed("GGUF", 0, "\0\0\0\3", 4), TN_ERR_UNSUPPORTED, "big-endian");
    assert_status(open_changed("GGUF", 7, "\1", 1), TN_ERR_FORMAT, "past the limits");
    assert_status(open_changed("strings", 15, "\1", 1), TN_ERR_FORMAT, "past its limit");
    assert_status(open_changed("strings", 4, "\11", 1), TN_ERR_UNSUPPORTED, "list of lists");
    assert_status(open_changed("strings", 4, "\15", 1), TN_ERR_FORMAT, "unknown type 13");
    assert_status(open_changed("general.alignment", 4, "\0", 1), TN_ERR_FORMAT, "no positive u32");
    assert_status(open_changed("Q4_0", 4, "\41", 1), TN_ERR_FORMAT, "Q4_0 needs a last size");
    assert_status(open_changed("Q4_0", 24, "\0\0", 2), TN_ERR_FORMAT, "inside another tensor");
    assert_status(open_changed("Q4_0", 24, "\301", 1), TN_ERR_FORMAT, "not aligned");
    assert_status(open_changed("BF16", 6, "\1", 1), TN_ERR_FORMAT, "truncated");
    assert_status(open_changed("Q4_", 0, "1", 1), TN_ERR_FORMAT, "twice");
}

TEST_MAIN(TEST(blocks_unpack_as_the_gguf_package_does), TEST(floats_round_as_the_gguf_package_does),
          TEST(bad_arguments_are_refused), TEST(few_rows_and_embeddings_read_every_format_packed),
          TEST(scaled_fp8_stays_packed), TEST(many_rows_unpack_every_format_in_panels),
          TEST(a_weight_stays_packed_whatever_the_rows),
          TEST(a_weight_stays_packed_when_it_is_evaluated_read_or_assigned), TEST(gradients_need_no_unpacked_copy),
          TEST(adapters_learn_beside_a_packed_weight), TEST(a_gather_through_a_formula_keeps_gradients_and_faults),
          TEST(gguf_is_an_archive_with_typed_metadata), TEST(damaged_gguf_files_name_their_fault))
