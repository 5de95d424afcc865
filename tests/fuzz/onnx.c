/* ONNX files. A model that opens runs three times, the last by its trace, on small inputs of the types and shapes that
 * it declares. */
#include "fuzz/fuzz.h"

#include "base/integer.h"
#include "base/memory.h"
#include "support/onnx/model_text.h"
#include <string.h>

enum { MOST_TENSORS = 10 };

/* A loop need not end. */
static bool may_loop(const char *bytes, size_t count) {
    for (size_t i = 0; i + 4 <= count; i++)
        if (memcmp(bytes + i, "Loop", 4) == 0)
            return true;
    return false;
}

static tn_tensor input_for(const tn_onnx *model, size_t index) {
    tn_onnx_info info;
    REQUIRE(tn_onnx_describe_input(model, index, &info, sizeof info) == TN_OK);
    double count = 1;
    for (int d = 0; d < info.shape.rank; d++) {
        info.shape.size[d] = info.shape.size[d] < 0 ? 2 : info.shape.size[d];
        count *= (double)info.shape.size[d];
    }
    return tn_ones(fuzz_device, info.type, count <= FUZZ_ELEMENTS ? info.shape : TN_SCALAR);
}

static void run_model(tn_onnx *model) {
    tn_tensor inputs[MOST_TENSORS], outputs[MOST_TENSORS];
    size_t n = tn__min_size(tn_onnx_input_count(model), MOST_TENSORS);
    size_t count = tn__min_size(tn_onnx_output_count(model), MOST_TENSORS);
    for (size_t i = 0; i < n; i++)
        inputs[i] = input_for(model, i);
    tn_status status = tn_onnx_run(model, NULL, n, inputs, count, outputs);
    if (status == TN_ERR_IO || status == TN_ERR_INDEX || !accepted(status)) /* a constant may name a file */
        return;
    for (size_t i = 0; i < count; i++)
        if (fuzz_is_quick(outputs[i]) && (status = tn_eval(1, &outputs[i])) != TN_ERR_INDEX)
            accepted(status);
}

static void run(const char *bytes, size_t count) {
    tn_onnx *model;
    tn_status status = tn_onnx_open_memory(fuzz_device, bytes, count, &model);
    REQUIRE((status == TN_OK) == (model != NULL));
    tn_scope scope = tn_scope_begin_no_grad();
    for (int i = 0; i < 3 && status != TN_ERR_IO && accepted(status) && !may_loop(bytes, count); i++)
        run_model(model);
    tn_scope_end(scope);
    tn_onnx_close(model);
}

static void seed(fuzz_input *take) {
    static const char *const texts[] = {
        "input x f32 n 2 4 4 ; weight w f32 2 2 3 3 ; c = Conv x w : pads [ 1 0 1 2 ] ; "
        "p i = MaxPool c : kernel_shape [ 2 2 ] ceil_mode 1 ; output p ; output i ;",
        "input x f32 n 4 ; weight k i64 1 = -1 ; s = Shape x : end 1 ; t = Concat s k : axis 0 ; y = Reshape x t ; "
        "a b = Split y : axis 1 ; g = Gather a k ; output g ; output b ;",
        "input c bool ; input x f32 2 ; y = If c : then_branch { a = Neg x ; output a ; } else_branch { output x ; } ; "
        "output y ;",
        "input x f32 3 2 ; weight z f32 2 ; s y = Scan z x : num_scan_inputs 1 "
        "body { input a ; input b ; c = Add a b ; output c ; output c ; } ; output y ;",
        "input x f32 2 ; weight n i64 = 3 ; y = Loop n _ x : body { input i ; input c ; input a ; b = Mul a x ; output "
        "c ; output b ; } ; output y ;",
        "function F a -> b : k 0.5 { b = Elu a : alpha &k ; } input x f32 2 ; y = my.F x : k 2.0 ; output y ;",
        "input x f32 1 1 2 3 ; weight s f32 4 = 1 1 2 1.5 ; r = Resize x _ s : mode 'cubic ; weight z i4 = 1 ; "
        "weight q f32 = 0.5 ; y = QuantizeLinear r q z ; output y ;",
        "input x f32 2 2 ; s = MatMul x x ; p = Softmax s ; y = MatMul p x ; output y ;",
        "input x f32 2 9 ; weight v f32 9 8 ; weight w f32 9 8 ; weight b f32 8 ; weight s i64 3 = 1 2 8 ; "
        "a = MatMul x v ; c = Add a b ; q = Reshape c s ; d = MatMul x w ; k = Reshape d s ; "
        "t = Attention q k k : q_num_heads 2 kv_num_heads 2 is_causal 1 ; output t ;"};
    for (size_t i = 0; i < TN__COUNT(texts); i++) {
        size_t count;
        const char *bytes = model_from_text(texts[i], &count);
        take(bytes, count);
    }
}

const fuzz_target fuzz_onnx = {"onnx", run, seed};
