/* Attention, FFTs, GEMVs and factorisations at sizes that a simulator can run; see test_simulated_kernels.sh. */
#include "agreement.h"

#include "base/memory.h"
#include "runtime/device.h"
#include "support/workloads.h"

typedef struct miniature {
    const char *text;
    tn_dtype type;
    tn_shape x, y;
    enum { PLAIN, WITH_GRADIENT, QUANTIZED_Y } form;
} miniature;

static tn_tensor result_on(tn_device *device, const miniature *m) {
    tn_tensor x = tn_to(seeded(m->type, m->x, 1, -1, 1), device), y = tn_to(seeded(m->type, m->y, 2, -1, 1), device);
    y = m->form == QUANTIZED_Y ? tn_quantize(y, TN_QUANT_Q4_0) : y;
    tn_tensor result = tn_expr(device, m->text, "x, y", TN_TENSORS(x, y)), gradient;
    if (m->form != WITH_GRADIENT)
        return result;
    assert_ok(tn_vjp(result, result, 1, &x, &gradient));
    return tn_concat(TN_TENSORS(tn_ravel(result), tn_ravel(gradient)), 0);
}

static void check(uint32_t group, size_t count, const miniature *cases) {
    if (!under_stress())
        skip();
    tn_device *host, *small;
    tn_open_options options;
    tn_open_defaults(&options, sizeof options);
    options.max_group_size = group;
    assert_ok(tn_open_with(NULL, &small, &options));
    small->backend->preferences.fused_attention_keys = 8;
    small->backend->preferences.blocked_order = 8;
    assert_ok(tn_open("host", &host));
    for (const miniature *m = cases; m < cases + count; m++) {
        print_message("%s\n", m->text);
        assert_same(tn_to(result_on(small, m), dev), tn_to(result_on(host, m), dev), m->type == TN_F16 ? 4e-3 : 1e-4);
    }
    tn_close(host);
    tn_close(small);
}

static void attention_agrees(void **state) {
    (void)state;
    const miniature cases[] = {
        {"scaled_dot_product_attention(x, y, y, is_causal=True)", TN_F32, TN_SHAPE(1, 19, 12), TN_SHAPE(1, 19, 12),
         WITH_GRADIENT},
        {"scaled_dot_product_attention(x, y, y)", TN_F32, TN_SHAPE(1, 1, 12), TN_SHAPE(1, 150, 12), PLAIN},
    };
    check(16, TN__COUNT(cases), cases);
}

static void transforms_agree(void **state) {
    (void)state;
    const miniature cases[] = {
        {"abs(fft(x))", TN_F32, TN_SHAPE(3, 60), TN_SCALAR, PLAIN},
        {"irfft(rfft(x))", TN_F32, TN_SHAPE(2, 48), TN_SCALAR, PLAIN},
        {"irfft(rfft(x))", TN_F32, TN_SHAPE(2048), TN_SCALAR, PLAIN},
    };
    check(16, TN__COUNT(cases), cases);
}

static void decoding_agrees(void **state) {
    (void)state;
    const miniature cases[] = {
        {"linear(x, y)", TN_F16, TN_SHAPE(1, 128), TN_SHAPE(66, 128), PLAIN},
        {"linear(x, y)", TN_F32, TN_SHAPE(2, 128), TN_SHAPE(66, 128), QUANTIZED_Y},
        {"linear(x, y)", TN_F32, TN_SHAPE(11, 64), TN_SHAPE(66, 64), QUANTIZED_Y},
    };
    check(16, TN__COUNT(cases), cases);
}

/* The solve fills its rows of registers, whose spare ends would count as uninitialised. */
static void factorisations_agree(void **state) {
    (void)state;
    const miniature cases[] = {
        {"solve(x + 4 * eye(4), y)", TN_F32, TN_SHAPE(16, 4, 4), TN_SHAPE(16, 4, 3), PLAIN},
        {"eigvalsh(x + x.mT)", TN_F32, TN_SHAPE(16, 3, 3), TN_SCALAR, PLAIN},
        {"eigvalsh(x + x.mT)", TN_F32, TN_SHAPE(10, 10), TN_SCALAR, PLAIN},
        {"abs(qr(x)[1])", TN_F32, TN_SHAPE(16, 7, 5), TN_SCALAR, PLAIN},
    };
    check(256, TN__COUNT(cases), cases);
}

TEST_MAIN(TEST(attention_agrees), TEST(transforms_agree), TEST(decoding_agrees), TEST(factorisations_agree))
