/* Models that are damaged, hostile or beyond Tenon, inputs that do not fit, and memory that runs out. */
#define _POSIX_C_SOURCE 200809L
#include "base/memory.h"
#include "base/text.h"
#include "support/onnx/model_text.h"
#include "support/support.h"
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static tn_status open_text(const char *text, tn_onnx **model) {
    size_t count;
    const char *bytes = model_from_text(text, &count);
    return tn_onnx_open_memory(dev, bytes, count, model);
}

static void assert_refused(const char *text, tn_status status, const char *words) {
    tn_onnx *model;
    assert_status(open_text(text, &model), status, words);
    assert_null(model);
}

static void all_that_is_lacking_is_listed(void **state) {
    (void)state;
    assert_refused("input x ; a = Foo x ; b = my.Bar a ; c = Foo b ; d = Relu c : leak 0.1 ; "
                   "y = If d : then_branch { e = Baz x ; output e ; } else_branch { output x ; } ; output y ;",
                   TN_ERR_UNSUPPORTED,
                   "unsupported operators: Foo at \"a\", \"c\"; my.Bar at \"b\"; Relu with the attribute leak at "
                   "\"d\"; Baz at \"e\"");
    assert_refused("opset 99 ; input x ; output x ;", TN_ERR_UNSUPPORTED, "opset 99");
    assert_refused("input x string 2 ; output x ;", TN_ERR_UNSUPPORTED, "the input \"x\": the type string");
    assert_refused("weight q i4 2 = 1 ; y = Neg q ; output y ;", TN_ERR_UNSUPPORTED, "integers of 4 bits");
}

static void malformed_graphs_are_named(void **state) {
    (void)state;
    assert_refused("input x ; a = Add x b ; b = Neg a ; output b ;", TN_ERR_FORMAT, "a cycle through the node \"b\"");
    assert_refused("input x ; y = If x : then_branch { output y ; } ; output y ;", TN_ERR_FORMAT, "a cycle");
    assert_refused("y = Neg x ; output y ;", TN_ERR_FORMAT, "\"x\" is read, but never defined");
    assert_refused("input x ; x = Neg x ; output x ;", TN_ERR_FORMAT, "\"x\" is defined twice");
    assert_refused("weight w f32 1000000 1000000 = 1 ; output w ;", TN_ERR_FORMAT,
                   "\"w\": it is declared as f32[1000000,1000000], but has 1 elements");
    assert_refused("weight w f32 4611686018427387904 8 = 1 ; output w ;", TN_ERR_SHAPE, "more than 2^59");
    assert_refused("function F x -> y { y = my.F x ; } input x ; y = my.F x ; output y ;", TN_ERR_FORMAT,
                   "calls itself");
}

static void functions_cannot_expand_without_bound(void **state) {
    (void)state;
    tn__text text = {0};
    tn__text_put(&text, "input x ; y = my.F28 x ; output y ; function F0 x -> y { y = Neg x ; } ");
    for (int i = 1; i <= 28; i++)
        tn__text_format(&text, "function F%d x -> y { t = my.F%d x ; y = my.F%d t ; } ", i, i - 1, i - 1);
    assert_refused(text.data, TN_ERR_FORMAT, "expand to too many nodes");
    tn__text_free(&text);
}

/* Puts the header of a field of a message before the bytes from `start` to `end`. */
static uint8_t *wrapped(uint8_t *start, const uint8_t *end, int field) {
    size_t length = (size_t)(end - start);
    start -= 5;
    start[0] = (uint8_t)(field << 3 | 2);
    for (int i = 0; i < 4; i++)
        start[1 + i] = (uint8_t)((length >> 7 * i & 127) | (i < 3 ? 128 : 0));
    return start;
}

static void damaged_and_deep_files_are_refused(void **state) {
    (void)state;
    enum { LEVELS = 100000, GRAPH = 7, NODE = 1, ATTRIBUTE = 5, BODY = 6 };
    size_t count = 15 * LEVELS + 5;
    uint8_t *end = (uint8_t *)scratch_memory(count) + count, *start = end;
    for (int i = 0; i < LEVELS; i++)
        start = wrapped(wrapped(wrapped(start, end, BODY), end, ATTRIBUTE), end, NODE);
    tn_onnx *model;
    assert_status(tn_onnx_open_memory(dev, wrapped(start, end, GRAPH), count, &model), TN_ERR_FORMAT,
                  "nested too deeply");
    const char *bytes = model_from_text("input x ; y = Neg x ; output y ;", &count);
    assert_status(tn_onnx_open_memory(dev, bytes, count / 2, &model), TN_ERR_FORMAT, "damaged or cut short");
    assert_status(tn_onnx_open_memory(dev, bytes, 0, &model), TN_ERR_FORMAT, "not an ONNX model");
    assert_status(tn_onnx_open(dev, scratch_path("absent.onnx"), &model), TN_ERR_IO, "absent.onnx");
}

static void write_file(const char *name, const void *bytes, size_t count) {
    FILE *file = fopen(scratch_path(name), "wb");
    assert_non_null(file);
    assert_int_equal(fwrite(bytes, 1, count, file), count);
    fclose(file);
}

static tn_status open_external(const char *entries, tn_onnx **model) {
    char text[1024];
    size_t count;
    snprintf(text, sizeof text, "weight w f32 2 @ location %s ; output w ;", entries);
    const char *bytes = model_from_text(text, &count);
    write_file("in/model.onnx", bytes, count);
    return tn_onnx_open(dev, scratch_path("in/model.onnx"), model);
}

static void external_data_stays_inside_the_folder(void **state) {
    (void)state;
    static const float numbers[] = {1, 2, 3, 4};
    assert_int_equal(mkdir(scratch_path("in"), 0700), 0);
    write_file("in/data", numbers, sizeof numbers);
    write_file("inner", numbers, sizeof numbers);
    assert_int_equal(symlink("../inner", scratch_path("in/link")) | mkfifo(scratch_path("in/pipe"), 0600), 0);
    tn_onnx *model;
    tn_tensor w;
    assert_ok(open_external("./data offset 4 length 8", &model));
    assert_ok(tn_onnx_run(model, NULL, 0, NULL, 1, &w));
    tn_onnx_close(model);
    assert_values(w, 2, 3);
    assert_status(open_external("../inner", &model), TN_ERR_IO, "leads outside the folder");
    assert_status(open_external("link", &model), TN_ERR_IO, "leads outside the folder");
    assert_status(open_external(scratch_path("inner"), &model), TN_ERR_IO, "leads outside the folder");
    assert_status(open_external("pipe", &model), TN_ERR_IO, "not a regular file");
    assert_status(open_external("data offset 12", &model), TN_ERR_FORMAT, "ends at byte 20");
    assert_status(open_external("data offset -4", &model), TN_ERR_FORMAT, "the offset");
    assert_status(open_external("data length 16", &model), TN_ERR_FORMAT, "but has 16 bytes");
    assert_refused("weight w f32 2 @ location data ; output w ;", TN_ERR_IO, "no folder was given");
    static const char *const made[] = {"in/data", "in/link", "in/pipe", "in/model.onnx", "in"};
    for (size_t i = 0; i < TN__COUNT(made); i++)
        remove(scratch_path(made[i]));
}

static void inputs_that_do_not_fit_are_named(void **state) {
    (void)state;
    tn_onnx *model;
    assert_ok(open_text("input a f32 n 2 ; input b ; y = MatMul a b ; output y ;", &model));
    tn_tensor a = counting(TN_F32, TN_SHAPE(3, 2)), y[2];
    assert_status(tn_onnx_run(model, NULL, 1, &a, 1, y), TN_ERR_ARGUMENT, "\"b\" is missing");
    assert_fails(y[0], TN_ERR_ARGUMENT, "is missing");
    assert_status(tn_onnx_run(model, (const char *[]){"c"}, 1, &a, 1, y), TN_ERR_ARGUMENT,
                  "no input \"c\"; it has \"a\", \"b\"");
    assert_status(tn_onnx_run(model, (const char *[]){"a", "a"}, TN_TENSORS(a, a), 1, y), TN_ERR_ARGUMENT,
                  "given twice");
    assert_status(tn_onnx_run(model, NULL, TN_TENSORS(tn_transpose(a), a), 1, y), TN_ERR_SHAPE,
                  "must have shape [-1,2]");
    assert_status(tn_onnx_run(model, NULL, TN_TENSORS(tn_cast(a, TN_I32), a), 1, y), TN_ERR_TYPE, "must hold f32");
    assert_status(tn_onnx_run(model, NULL, TN_TENSORS(a, a), 2, y), TN_ERR_ARGUMENT, "the model has 1");
    assert_status(tn_onnx_run(model, NULL, TN_TENSORS(a, a), 1, y), TN_ERR_SHAPE,
                  "tn_onnx_run: MatMul \"y\": inner sizes differ");
    assert_ok(tn_onnx_run(model, NULL, TN_TENSORS(a, vector_of(TN_F32, 1, 1)), 1, y));
    assert_values(y[0], 1, 5, 9);
    tn_onnx_close(model);
}

static void a_missing_input_of_a_node_is_named(void **state) {
    (void)state;
    tn_onnx *model;
    tn_tensor y;
    assert_ok(open_text("weight q i8 1 = 1 ; y = DequantizeLinear q ; output y ;", &model));
    assert_status(tn_onnx_run(model, NULL, 0, NULL, 1, &y), TN_ERR_FORMAT,
                  "DequantizeLinear \"y\": its input number 1 is missing");
    tn_onnx_close(model);
}

/* Whichever allocation fails, the call says so, and a model that did open still runs. */
static void running_out_of_memory_is_survived(void **state) {
    (void)state;
    static const char text[] =
        "input x f32 n ; weight w f32 2 = 1 2 ; weight k i64 = 2 ; s = Shape x ; z = Expand w s ; "
        "y = Loop k _ x : body { input i ; input c ; input a ; b = Add a z ; output c ; output b ; } ; output y ;";
    tn_tensor x = vector_of(TN_F32, 10, 20), y;
    for (int64_t calls = 0, left = -1; left < 0; calls++) {
        tn_scope scope = tn_scope_begin();
        tn_onnx *model;
        tn__fail_allocation_after(calls);
        tn_status status = open_text(text, &model);
        status = status == TN_OK ? tn_onnx_run(model, NULL, 1, &x, 1, &y) : status;
        left = tn__fail_allocation_after(-1);
        assert_true(status == TN_OK || (status == TN_ERR_MEMORY && left < 0));
        if (model) {
            assert_ok(tn_onnx_run(model, NULL, 1, &x, 1, &y));
            assert_values(y, 12, 24);
        }
        tn_onnx_close(model);
        tn_scope_end(scope);
    }
}

TEST_MAIN(TEST(all_that_is_lacking_is_listed), TEST(malformed_graphs_are_named),
          TEST(functions_cannot_expand_without_bound), TEST(damaged_and_deep_files_are_refused),
          TEST(external_data_stays_inside_the_folder), TEST(inputs_that_do_not_fit_are_named),
          TEST(a_missing_input_of_a_node_is_named), TEST(running_out_of_memory_is_survived))
