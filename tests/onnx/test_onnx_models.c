/* Whole models through the public interface: changing sizes, control flow, fusion, narrow floats and fine-tuning. */
#include "support/onnx/model_text.h"
#include "support/support.h"
#include <stdio.h>

static tn_onnx *open_with(const char *text, const tn_onnx_options *options) {
    size_t count;
    const char *bytes = model_from_text(text, &count);
    tn_onnx *model;
    assert_ok(tn_onnx_open_memory_with(dev, bytes, count, &model, options));
    return model;
}

static tn_onnx *open_text(const char *text) {
    if (!thorough())
        skip();
    return open_with(text, NULL);
}

static tn_tensor run(tn_onnx *model, size_t n, const tn_tensor *inputs) {
    tn_tensor output;
    tn_onnx_run(model, NULL, n, inputs, 1, &output);
    return output;
}

static tn_tensor run_once(const char *text, size_t n, const tn_tensor *inputs) {
    tn_onnx *model = open_text(text);
    tn_tensor output = run(model, n, inputs);
    tn_onnx_close(model);
    return output;
}

static void inputs_go_by_name_and_results_are_lazy(void **state) {
    (void)state;
    tn_onnx *model = open_with("input a f32 batch 2 ; input b ; input w f32 2 ; weight w f32 2 = 10 20 ; "
                               "y = Add d w ; d = Sub a b ; output y f32 batch 2 ;",
                               NULL);
    tn_onnx_info info;
    assert_int_equal(tn_onnx_input_count(model), 2);
    assert_ok(tn_onnx_describe_output(model, 0, &info, sizeof info));
    assert_string_equal(info.size_names[0], "batch");
    assert_true(info.shape.rank == 2 && info.shape.size[0] == -1 && info.shape.size[1] == 2 && info.type == TN_F32);
    assert_ok(tn_onnx_describe_input(model, 1, &info, sizeof info));
    assert_false(info.has_type || info.has_shape);
    tn_tensor a = counting(TN_F32, TN_SHAPE(2, 2)), b = vector_of(TN_F32, 1, 2), y;
    assert_ok(tn_onnx_run(model, (const char *[]){"b", "a"}, TN_TENSORS(b, a), 1, &y));
    tn_onnx_close(model);
    y = tn_mul(y, tn_num(2));
    assert_int_equal(kernels_for(y), 1);
    assert_values(y, 18, 38, 22, 42);
}

static void shapes_are_worked_out_off_the_device(void **state) {
    (void)state;
    tn_onnx *model =
        open_text("input x f32 n m ; weight zero i64 = 0 ; weight one i64 = 1 ; weight order i64 2 = 1 0 ; "
                  "s = Shape x ; n = Gather s zero ; r = Range zero n one ; f = Cast r : to 1 ; "
                  "t = Gather s order ; z = Reshape x t ; y = Add z f ; output y ;");
    static const int64_t sizes[][2] = {{2, 3}, {2, 3}, {3, 2}, {1, 4}, {2, 3}};
    for (size_t i = 0; i < sizeof sizes / sizeof *sizes; i++) {
        int64_t n = sizes[i][0], m = sizes[i][1];
        tn_tensor x = seeded(TN_F32, TN_SHAPE(n, m), i, 0, 1);
        uint64_t before = stats().kernels;
        tn_tensor y = run(model, 1, &x);
        assert_int_equal(stats().kernels, before);
        assert_same(y, tn_add(tn_reshape(x, TN_SHAPE(m, n)), tn_arange(dev, TN_F32, 0, (double)n, 1)), 0);
    }
    tn_onnx_close(model);
}

static void a_shape_may_depend_on_elements(void **state) {
    (void)state;
    tn_onnx *model = open_text("input x f32 4 ; i = NonZero x ; s = Shape i ; z = ConstantOfShape s ; output z ;");
    assert_shape(run(model, TN_TENSORS(vector_of(TN_F32, 1, 0, 2, 3))), TN_F32, TN_SHAPE(1, 3));
    assert_shape(run(model, TN_TENSORS(vector_of(TN_F32, 1, 0, 0, 0))), TN_F32, TN_SHAPE(1, 1));
    tn_onnx_close(model);
}

/* One branch gives a known value, and the other does not. */
static void a_branch_is_chosen_in_each_run(void **state) {
    (void)state;
    tn_onnx *model =
        open_text("input c bool ; input x f32 1 ; weight w f32 1 = 7 ; d = Neg x ; "
                  "b = If c : then_branch { output w ; } else_branch { "
                  "e = If c : then_branch { output x ; } else_branch { f = Abs d ; output f ; } ; output e ; } ; "
                  "y = Neg b ; output y ;");
    for (int i = 0; i < 5; i++)
        assert_values(run(model, TN_TENSORS(tensor_of(TN_BOOL, TN_SCALAR, i % 3 == 0), vector_of(TN_F32, i))),
                      i % 3 ? -i : -7);
    tn_onnx_close(model);
}

static void a_loop_swaps_its_state_and_ends_on_a_condition(void **state) {
    (void)state;
    tn_onnx *model = open_text(
        "input limit f32 ; weight one f32 = 1 ; first = Less one limit ; "
        "p q all = Loop _ first one one : body { input i ; input c ; input a ; input b ; "
        "s = Add a b ; more = Less s limit ; output more ; output b ; output s ; output a f32 ; } ; output all ;");
    assert_values(run(model, TN_TENSORS(tensor_of(TN_F32, TN_SCALAR, 10))), 1, 1, 2, 3, 5);
    assert_shape(run(model, TN_TENSORS(tensor_of(TN_F32, TN_SCALAR, 0))), TN_F32, TN_SHAPE(0));
    assert_values(run(model, TN_TENSORS(tensor_of(TN_F32, TN_SCALAR, 3))), 1, 1);
    tn_onnx_close(model);
}

static void a_scan_follows_its_axes_and_directions(void **state) {
    (void)state;
    assert_values(run_once("input x ; weight z f32 2 = 0 0 ; s y = Scan z x : num_scan_inputs 1 scan_input_axes [ 1 ] "
                           "scan_input_directions [ 1 ] scan_output_axes [ -1 ] scan_output_directions [ 1 ] "
                           "body { input a ; input b ; c = Add a b ; output c ; output c ; } ; output y ;",
                           TN_TENSORS(counting(TN_F32, TN_SHAPE(2, 3)))),
                  3, 3, 2, 12, 9, 5);
}

static void functions_take_attributes_and_defaults(void **state) {
    (void)state;
    assert_values(run_once("function Leak x -> y : slope 0.5 { y = LeakyRelu x : alpha &slope ; } "
                           "function Twice x -> y { t = my.Leak x : slope &k ; y = my.Leak t ; } "
                           "input x ; t = my.Twice x : k 0.25 ; y = my.Twice t ; output y ;",
                           TN_TENSORS(vector_of(TN_F32, -64, 3))),
                  -2, 3);
}

static const char spelled_norm[] =
    "input x ; weight two f32 = 2 ; weight eps f32 = 0.001953125 ; m = ReduceMean x : axes [ -1 ] ; "
    "d = Sub x m ; p = Pow d two ; v = ReduceMean p : axes [ %d ] ; e = Add v eps ; s = Sqrt e ; y = Div d s ; output "
    "y ;";

/* Spelled out, the squares of these would overflow. */
static void spelled_layer_norm_is_tenons(void **state) {
    (void)state;
    char text[1024];
    tn_tensor x = tensor_of(TN_F32, TN_SHAPE(2, 2), 1e30, -1e30, 1, 1.0625);
    snprintf(text, sizeof text, spelled_norm, -1);
    assert_near(run_once(text, 1, &x), 1e-6, 1, -1, -1 / sqrt(3), 1 / sqrt(3));
    snprintf(text, sizeof text, spelled_norm, 0);
    assert_values(run_once(text, 1, &x), 0, 0, 0, 0);
}

/* Spelled out, 1 + erf cancels to zero in the tail. */
static void spelled_gelu_is_tenons(void **state) {
    (void)state;
    static const char *const endings[] = {"m = Mul x a ; y = Mul m half ;", "h = Mul half x ; y = Mul h a ;",
                                          "h = Mul a half ; y = Mul x h ;", "y = Mul x a ;"};
    tn_tensor x = vector_of(TN_F32, -7, 0.3, 2);
    for (size_t i = 0; i < 4; i++) {
        char text[1024];
        snprintf(text, sizeof text,
                 "input x ; weight root f32 = 1.41421356 ; weight one f32 = 1 ; weight half f32 = 0.5 ; "
                 "d = Div x root ; e = Erf d ; a = Add e one ; %s output y ;",
                 endings[i]);
        assert_same(run_once(text, 1, &x), i < 3 ? tn_gelu(x) : tn_mul(tn_gelu(x), tn_num(2)), i < 3 ? 0 : 1e-6);
    }
}

static tn_tensor spelled_attention(const char *middle, tn_tensor q, tn_tensor mask) {
    char text[1024];
    snprintf(text, sizeof text,
             "opset 11 ; input q ; input m ; weight root f32 = 4 ; weight low f32 = -inf ; "
             "k = Transpose q : perm [ 0 2 1 ] ; r = MatMul q k ; s = Div r root ; %s y = MatMul p q ; output y ;",
             middle);
    return run_once(text, TN_TENSORS(q, mask));
}

static void spelled_attention_is_tenons(void **state) {
    (void)state;
    tn_tensor q = seeded(TN_F32, TN_SHAPE(2, 1100, 8), 1, -1, 1), mask = seeded(TN_F32, TN_SHAPE(1100), 2, -3, 1);
    tn_attention_options options;
    tn_attention_defaults(&options, sizeof options);
    options.scale = 0.25, options.attn_mask = mask;
    assert_same(spelled_attention("t = Add m s ; p = Softmax t : axis 2 ;", q, mask),
                tn_scaled_dot_product_attention_with(q, q, q, &options), 0);
    options.attn_mask = tn_less(mask, tn_num(0));
    assert_same(
        spelled_attention("t = Where m low s ; p = Softmax t : axis -1 ;", q, tn_logical_not(options.attn_mask)),
        tn_scaled_dot_product_attention_with(q, q, q, &options), 0);
}

static void what_only_resembles_attention_is_not(void **state) {
    (void)state;
    tn_tensor q = seeded(TN_F32, TN_SHAPE(2, 3, 4), 1, -1, 1), mask = seeded(TN_F32, TN_SHAPE(5, 1, 1, 3), 2, -3, 1);
    tn_tensor scores = tn_div(tn_matmul(q, tn_swapaxes(q, 1, 2)), tn_num(4));
    tn_tensor over_both = tn_reshape(tn_softmax(tn_reshape(scores, TN_SHAPE(2, 9)), 1), TN_SHAPE(2, 3, 3));
    assert_same(spelled_attention("p = Softmax s ;", q, mask), tn_matmul(over_both, q), 1e-6);
    assert_same(spelled_attention("t = Add s m ; p = Softmax t : axis -1 ;", q, mask),
                tn_matmul(tn_softmax(tn_add(scores, mask), -1), q), 1e-6);
}

/* As PyTorch writes it: the scale's root on each operand, and zeros for a query that sees no key. */
static void exported_attention_is_tenons(void **state) {
    (void)state;
    tn_tensor q = seeded(TN_F32, TN_SHAPE(2, 1100, 8), 1, -1, 1), mask = seeded(TN_F32, TN_SHAPE(1100, 1), 2, -3, 1);
    tn_attention_options options;
    tn_attention_defaults(&options, sizeof options);
    options.scale = 0.25, options.attn_mask = mask = tn_where(tn_less(mask, tn_num(0)), mask, tn_num(-INFINITY));
    assert_same(run_once("input q ; input m ; weight root f32 1 = 0.5 ; weight zero f32 1 = 0 ; "
                         "k = Transpose q : perm [ 0 2 1 ] ; a = Mul q root ; b = Mul root k ; s = MatMul a b ; "
                         "t = Add s m ; p = Softmax t ; n = IsNaN p ; w = Where n zero p ; y = MatMul w q ; output y ;",
                         TN_TENSORS(q, mask)),
                tn_scaled_dot_product_attention_with(q, q, q, &options), 0);
}

/* The second model also joins some of their rows, so it is no plain swap. */
static void keys_are_swapped_where_they_lie(void **state) {
    (void)state;
    tn_tensor x = seeded(TN_F32, TN_SHAPE(2, 6, 3, 4), 1, -1, 1), q = tn_swapaxes(x, 1, 2);
    for (int64_t rows = 6; rows <= 12; rows += 6) {
        char text[1024];
        snprintf(text, sizeof text,
                 "input q ; weight joined i64 3 = -1 %d 4 ; weight parted i64 4 = 2 3 4 6 ; j = Reshape q joined ; "
                 "t = Transpose j : perm [ 0 2 1 ] ; k = Reshape t parted ; s = MatMul q k ; p = Softmax s ; "
                 "y = MatMul p q ; output y ;",
                 (int)rows);
        tn_tensor columns = tn_reshape(tn_swapaxes(tn_reshape(q, TN_SHAPE(-1, rows, 4)), 1, 2), TN_SHAPE(2, 3, 4, 6));
        assert_same(run_once(text, 1, &q), tn_matmul(tn_softmax(tn_matmul(q, columns), -1), q), 1e-6);
    }
}

static void a_known_mask_counts_unless_it_is_all_zeros(void **state) {
    (void)state;
    tn_tensor q = seeded(TN_F32, TN_SHAPE(3, 4), 1, -1, 1), scores = tn_matmul(q, tn_transpose(q));
    for (int last = 0; last > -2; last--) {
        char text[1024];
        snprintf(text, sizeof text,
                 "input q ; weight m f32 3 = 0 0 %d ; k = Transpose q ; s = MatMul q k ; t = Add s m ; p = Softmax t ; "
                 "y = MatMul p q ; output y ;",
                 last);
        assert_same(run_once(text, 1, &q), tn_matmul(tn_softmax(tn_add(scores, vector_of(TN_F32, 0, 0, last)), -1), q),
                    1e-6);
    }
}

static const char projections[] =
    "input x ; weight u f32 9 8 ; weight v f32 9 12 ; weight w f32 9 16 ; weight b f32 8 ; weight c f32 16 ; "
    "weight half f32 = 0.5 ; weight heads i64 3 = 0 -1 4 ; "
    "p = MatMul x u ; pb = Add b p ; ps = Mul pb half ; q = Reshape ps heads ; r = MatMul x v ; k = Reshape r heads ; "
    "s = MatMul x w ; sc = Add s c ; t = Reshape sc heads ; y = Concat q k t : axis 1 ; output y ;";

/* A model that is trained keeps its matmuls apart. */
static void projections_of_one_input_are_one_matmul(void **state) {
    (void)state;
    tn_onnx *merged = open_text(projections);
    tn_onnx_options options;
    tn_onnx_defaults(&options, sizeof options);
    assert_ok(tn_parameters_create(&options.parameters));
    tn_onnx *apart = open_with(projections, &options);
    tn_tensor x = seeded(TN_F32, TN_SHAPE(20, 9), 1, -1, 1);
    assert_ok(tn_eval(1, &x));
    tn_tensor y = run(merged, 1, &x), expected = run(apart, 1, &x);
    assert_int_equal(tn_parameters_count(options.parameters), 5);
    assert_int_equal(kernels_for(y), 1);
    assert_same(y, expected, 1e-6);
    tn_onnx_close(merged);
    tn_onnx_close(apart);
    tn_parameters_free(options.parameters);
}

static void equal_nodes_run_once_and_similar_ones_do_not(void **state) {
    (void)state;
    tn_tensor x = tensor_of(TN_F32, TN_SHAPE(2, 2), 1, 2, 3, 4);
    tn_tensor y =
        run_once("input x ; a = MatMul x x ; i = Identity x ; b = MatMul i x ; y = Add a b ; output y ;", 1, &x);
    assert_int_equal(kernels_for(y), 1);
    assert_values(y, 14, 20, 30, 44);
    assert_values(
        run_once("input x ; one = Constant : value_float 1.0 ; two = Constant : value_float 2.0 ; "
                 "a = Mul x one ; b = Mul x two ; c = ReduceSum a : axes [ 0 ] ; d = ReduceSum a : axes [ 1 ] ; "
                 "y = Sum b c d ; output y ;",
                 1, &x),
        9, 13, 17, 21);
    y = run_once("input x ; a = RandomUniformLike x ; b = RandomUniformLike x ; y = Equal a b ; output y ;", 1, &x);
    assert_values(y, 0, 0, 0, 0);
}

/* From the second run of a shape on, the model copies its trace. The two inputs start as one tensor, which is a view.
 */
static void repeated_runs_stay_lazy_and_follow_their_inputs(void **state) {
    (void)state;
    tn_onnx *model = open_text("input a ; input b ; s = Size a ; n = Cast s : to 1 ; t = Transpose a ; d = Sub t b ; "
                               "y = Mul d n ; output y ; output a ;");
    tn_scope scope = tn_scope_begin_no_grad();
    for (int i = 0; i < 60; i++) {
        int64_t side = 1 + i / 3 % 10;
        tn_tensor a = tn_transpose(seeded(TN_F32, TN_SHAPE(side, side), (uint64_t)i, -1, 1)), outputs[2];
        tn_tensor b = i % 3 < 2 ? a : tn_exp(a);
        uint64_t before = stats().kernels;
        assert_ok(tn_onnx_run(model, NULL, TN_TENSORS(a, b), 2, outputs));
        assert_int_equal(stats().kernels, before);
        tn_tensor y = tn_negative(outputs[0]);
        assert_int_equal(kernels_for(y), 1);
        assert_same(y, tn_mul(tn_sub(b, tn_transpose(a)), tn_num((double)(side * side))), 0);
        assert_same(outputs[1], a, 0);
    }
    assert_ok(tn_scope_end(scope));
    tn_onnx_close(model);
}

static void branches_and_random_numbers_are_never_traced(void **state) {
    (void)state;
    tn_onnx *branching = open_text("input c bool ; input x ; y = If c : then_branch { a = Neg x ; output a ; } "
                                   "else_branch { output x ; } ; output y ;");
    tn_onnx *drawing = open_text("input x ; y = RandomUniformLike x ; output y ;");
    tn_scope scope = tn_scope_begin_no_grad();
    tn_tensor x = vector_of(TN_F32, 5), last = x;
    for (int i = 0; i < 5; i++) {
        assert_values(run(branching, TN_TENSORS(tensor_of(TN_BOOL, TN_SCALAR, i < 3), x)), i < 3 ? -5 : 5);
        tn_tensor drawn = run(drawing, 1, &x);
        assert_values(tn_equal(drawn, last), 0);
        last = drawn;
    }
    assert_ok(tn_scope_end(scope));
    tn_onnx_close(branching);
    tn_onnx_close(drawing);
}

static void a_traced_model_has_gradients_and_outlives_its_device(void **state) {
    (void)state;
    tn_device *other;
    tn_onnx *model;
    size_t count;
    const char *bytes = model_from_text("input x ; weight w f32 2 = 3 4 ; y = Mul x w ; output y ;", &count);
    assert_ok(tn_open("host", &other));
    assert_ok(tn_onnx_open_memory(other, bytes, count, &model));
    tn_tensor x = tn_ones(other, TN_F32, TN_SHAPE(2)), slope;
    for (int i = 0; i < 3; i++) {
        tn_scope scope = tn_scope_begin_no_grad();
        assert_values(run(model, 1, &x), 3, 4);
        assert_ok(tn_scope_end(scope));
    }
    assert_ok(tn_grad(tn_sum(run(model, 1, &x), TN_ALL), 1, &x, &slope));
    assert_values(slope, 3, 4);
    tn_close(other);
    tn_onnx_close(model);
}

/* The mask is made by multiplying with the least f32, and 2049 is no f16. */
static void an_f32_model_runs_in_f16(void **state) {
    (void)state;
    if (!thorough())
        skip();
    tn_onnx_options options;
    tn_onnx_defaults(&options, sizeof options);
    options.float_type = TN_F16;
    tn_onnx *model =
        open_with("input x f32 2 ; input hidden i64 2 ; weight least f32 = -3.4028235e38 ; h = Cast hidden : to 1 ; "
                  "m = Mul h least ; y = Add x m ; output y f32 2 ;",
                  &options);
    tn_tensor y = run(model, TN_TENSORS(vector_of(TN_F32, 2049, 0), vector_of(TN_I64, 0, 1)));
    assert_shape(y, TN_F32, TN_SHAPE(2));
    assert_values(y, 2048, -65504);
    tn_onnx_close(model);
}

static void weights_are_fine_tuned(void **state) {
    (void)state;
    if (!thorough())
        skip();
    tn_onnx_options options;
    tn_onnx_defaults(&options, sizeof options);
    assert_ok(tn_parameters_create(&options.parameters));
    tn_onnx *model =
        open_with("input x ; weight w f32 2 2 = 1 2 3 4 ; weight unused f32 2 ; weight scale f32 = 2 ; "
                  "weight g f32 2 = 1 1 ; weight b f32 2 = 0 0 ; weight mean f32 2 = 0 0 ; weight var f32 2 = 1 1 ; "
                  "t = Transpose w ; p = MatMul x t ; n = BatchNormalization p g b mean var : epsilon 0.0 ; "
                  "y = Mul n scale ; output y ;",
                  &options);
    assert_int_equal(tn_parameters_count(options.parameters), 3);
    tn_tensor x = tensor_of(TN_F32, TN_SHAPE(1, 2), 1, 10), w = tn_parameters_find(options.parameters, "w"), slope;
    tn_tensor y = run(model, 1, &x);
    assert_values(y, 42, 86);
    assert_ok(tn_grad(tn_sum(y, TN_ALL), 1, &w, &slope));
    assert_values(slope, 2, 20, 2, 20);
    assert_ok(tn_assign(w, tn_sub(w, slope)));
    assert_values(run(model, 1, &x), -362, -318);
    tn_onnx_close(model);
    assert_values(w, -1, -18, 1, -16);

    size_t count;
    const char *clashing = model_from_text("weight v f32 2 ; weight w f32 2 ; y = Add v w ; output y ;", &count);
    assert_status(tn_onnx_open_memory_with(dev, clashing, count, &model, &options), TN_ERR_ARGUMENT,
                  "already has \"w\"");
    assert_int_equal(tn_parameters_count(options.parameters), 3);
    tn_parameters_free(options.parameters);
}

static void integers_stay_exact(void **state) {
    (void)state;
    assert_values(run_once("input a ; input b ; y = Div a b ; output y ;",
                           TN_TENSORS(vector_of(TN_I64, -7, 7, -8), vector_of(TN_I64, 2, -2, 2))),
                  -3, -3, -4);
    tn_tensor a = tn_full(dev, TN_U8, TN_SHAPE(1, 3001), 255), b = tn_full(dev, TN_I8, TN_SHAPE(3001, 1), -128);
    assert_values(
        run_once("input a ; input b ; weight z i8 = 127 ; y = MatMulInteger a b _ z ; output y ;", TN_TENSORS(a, b)),
        -3001.0 * 255 * 255);
}

/* Whether one matmul in f32 is exact depends on the weights, which here change with the size of the input. */
static void known_weights_of_8_bits_stay_exact(void **state) {
    (void)state;
    tn_onnx *model = open_text("input a ; weight one i8 1 = 127 ; s = Shape a : start 1 ; b = Expand one s ; y = "
                               "MatMulInteger a b ; output y ;");
    static const int64_t lengths[] = {5, 5, 3001, 3001, 7};
    for (size_t i = 0; i < sizeof lengths / sizeof *lengths; i++)
        assert_values(run(model, TN_TENSORS(tn_full(dev, TN_U8, TN_SHAPE(1, lengths[i]), 255))),
                      (double)lengths[i] * 255 * 127);
    tn_onnx_close(model);
}

/* The bytes 0x8f and 0x07 hold -1, -8 and 7. */
static void four_bit_weights_are_unpacked(void **state) {
    (void)state;
    assert_values(run_once("opset 21 ; weight q i4 3 = 143 7 ; weight s f32 2 = 0.5 2 ; y = DequantizeLinear q s : "
                           "axis 0 block_size 2 ; output y ;",
                           0, NULL),
                  -0.5, -4, 14);
    assert_values(run_once("opset 21 ; input x ; weight z i4 = 1 ; weight s f32 = 1 ; q = QuantizeLinear x s z ; y = "
                           "DequantizeLinear q s z ; output y ;",
                           TN_TENSORS(vector_of(TN_F32, -20, 2.5, 20))),
                  -9, 2, 6);
}

TEST_MAIN(TEST(inputs_go_by_name_and_results_are_lazy), TEST(shapes_are_worked_out_off_the_device),
          TEST(a_shape_may_depend_on_elements), TEST(a_branch_is_chosen_in_each_run),
          TEST(a_loop_swaps_its_state_and_ends_on_a_condition), TEST(a_scan_follows_its_axes_and_directions),
          TEST(functions_take_attributes_and_defaults), TEST(spelled_layer_norm_is_tenons),
          TEST(spelled_gelu_is_tenons), TEST(spelled_attention_is_tenons), TEST(what_only_resembles_attention_is_not),
          TEST(exported_attention_is_tenons), TEST(keys_are_swapped_where_they_lie),
          TEST(a_known_mask_counts_unless_it_is_all_zeros), TEST(projections_of_one_input_are_one_matmul),
          TEST(equal_nodes_run_once_and_similar_ones_do_not), TEST(repeated_runs_stay_lazy_and_follow_their_inputs),
          TEST(branches_and_random_numbers_are_never_traced),
          TEST(a_traced_model_has_gradients_and_outlives_its_device), TEST(an_f32_model_runs_in_f16),
          TEST(weights_are_fine_tuned), TEST(integers_stay_exact), TEST(known_weights_of_8_bits_stay_exact),
          TEST(four_bit_weights_are_unpacked))
