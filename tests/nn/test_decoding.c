/* The launches that a token of examples/llama's model takes. */
#include "../../examples/llama/model.c" /* NOLINT(bugprone-suspicious-include) */
#include "runtime/device.h"
#include "support/support.h"

enum { WIDTH = 128, HEADS = 4, KEY_HEADS = 2, HEAD = WIDTH / HEADS, HIDDEN = 192, VOCABULARY = 64, TOKENS = 5 };

static tn_tensor matrix(int64_t lines, int64_t depth, tn_quantization format, uint64_t seed) {
    tn_tensor w = seeded(TN_F16, TN_SHAPE(lines, depth), seed, -0.1, 0.1);
    return format == TN_QUANT_NONE ? w : tn_quantize(w, format);
}

static llama model_of(llama_layer *layers, int64_t count, tn_dtype type, tn_quantization format) {
    llama m = {count, HEADS, KEY_HEADS, HEAD, .layers = layers};
    tn_normalization_defaults(&m.norm, sizeof m.norm);
    tn_rotary_defaults(&m.rotary, sizeof m.rotary);
    m.rotary.frequencies = seeded(TN_F32, TN_SHAPE(HEAD / 2), 1, 0, 1);
    m.rotary.interleaved = format != TN_QUANT_NONE;
    m.embedding = m.classifier = tn_cast(matrix(VOCABULARY, WIDTH, format, 2), type);
    m.final_norm = seeded(type, TN_SHAPE(WIDTH), 3, 0.5, 1.5);
    uint64_t seed = 4;
    for (llama_layer *l = layers; l < layers + count; l++) {
        l->attention_norm = l->feed_forward_norm = m.final_norm;
        l->query = tn_cast(matrix(WIDTH, WIDTH, format, seed++), type);
        l->key = tn_cast(matrix((int64_t)KEY_HEADS * HEAD, WIDTH, format, seed++), type);
        l->value = tn_cast(matrix((int64_t)KEY_HEADS * HEAD, WIDTH, format, seed++), type);
        l->output = tn_cast(matrix(WIDTH, WIDTH, format, seed++), type);
        l->gate = tn_cast(matrix(HIDDEN, WIDTH, format, seed++), type);
        l->up = tn_cast(matrix(HIDDEN, WIDTH, format, seed++), type);
        l->down = tn_cast(matrix(WIDTH, HIDDEN, format, seed++), type);
        l->keys = seeded(type, TN_SHAPE(KEY_HEADS, TOKENS + 1, HEAD), 0, 0, 1);
        l->values = seeded(type, tn_shape_of(l->keys), 0, 0, 1);
    }
    return m;
}

/* Decodes token by token, checks the last logits against those of one prompt, and gives the last token's launches. */
static uint64_t launches_of_a_token(int64_t layer_count, tn_dtype type, tn_quantization format) {
    static const int32_t text[TOKENS] = {3, 60, 7, 7, 21};
    llama_layer layers[2][4];
    llama m = model_of(layers[0], layer_count, type, format), whole = model_of(layers[1], layer_count, type, format);
    tn_tensor logits = TN_NONE;
    uint64_t launches = 0;
    for (int i = 0; i < TOKENS; i++) {
        logits = llama_logits(&m, tn_from(dev, TN_I32, TN_SHAPE(1), &text[i]));
        launches = kernels_for(logits);
    }
    assert_same(logits, llama_logits(&whole, tn_from(dev, TN_I32, TN_SHAPE(TOKENS), text)),
                type == TN_F32 ? 1e-5 : 1e-2);
    return launches;
}

/* Two norms. Queries; keys and values, with the values' cache; the queries' rotation; the keys', with their cache.
 * Attention, and its output. Both sides of the gate, with their product; and the way down. Where launches are shared,
 * the first five of those after the norms are one, and each norm follows the matmul before it. */
static void a_layer_takes_five_launches_or_ten(void **state) {
    (void)state;
    if (!thorough())
        skip();
    uint64_t most = dev->backend->preferences.follower_points ? 5 : 10;
    for (tn_dtype type = TN_F16; type <= TN_F32; type += TN_F32 - TN_F16) {
        tn_quantization format = type == TN_F16 ? TN_QUANT_NONE : TN_QUANT_Q4_0;
        uint64_t three_layers = launches_of_a_token(4, type, format) - launches_of_a_token(1, type, format);
        assert_in_range(three_layers, 1, 3 * most);
    }
}

TEST_MAIN(TEST(a_layer_takes_five_launches_or_ten))
