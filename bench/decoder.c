/* The workloads of models/decoder.py: a decoder of Llama's shape, written the obvious way. */
#include "drawn_weight.h"
#include "harness/harness.h"

enum { MOST_LAYERS = 64 };

typedef struct layer {
    tn_tensor attention_norm, query, key, value, output, mlp_norm, gate, up, down;
    tn_tensor keys, values; /* the KV cache: [key heads, capacity, head width] */
} layer;

/* The job's numbers, in this order. A call decodes `tokens` tokens, and each moves `position` on by `growth`. */
static struct {
    int64_t layers, width, heads, key_heads, hidden, vocabulary, capacity, tokens, position, growth;
} sizes;

static struct {
    tn_tensor embedding, norm, cosines, sines;
    layer layers[MOST_LAYERS];
    int64_t drawn, decoded;
} model;

static tn_tensor draw(const job *j, tn_shape shape, double mean) {
    return drawn_weight(j->inputs[0], STRIDE * model.drawn++, shape, mean);
}

static tn_status start(job *j) {
    int64_t *const members[] = {&sizes.layers,     &sizes.width,    &sizes.heads,  &sizes.key_heads, &sizes.hidden,
                                &sizes.vocabulary, &sizes.capacity, &sizes.tokens, &sizes.position,  &sizes.growth};
    for (size_t i = 0; i < sizeof members / sizeof *members; i++)
        *members[i] = (int64_t)j->numbers[i];
    if (sizes.layers > MOST_LAYERS)
        return tn_check(tn_fail(TN_ERR_ARGUMENT, "the decoder has too many layers"));
    const int64_t width = sizes.width, head = width / sizes.heads;
    model.drawn = model.decoded = 0;
    model.cosines = j->inputs[1];
    model.sines = j->inputs[2];
    model.embedding = draw(j, TN_SHAPE(sizes.vocabulary, width), 0);
    model.norm = draw(j, TN_SHAPE(width), 1);
    for (layer *l = model.layers; l < model.layers + sizes.layers; l++) {
        l->attention_norm = draw(j, TN_SHAPE(width), 1);
        l->query = draw(j, TN_SHAPE(width, width), 0);
        l->key = draw(j, TN_SHAPE(sizes.key_heads * head, width), 0);
        l->value = draw(j, TN_SHAPE(sizes.key_heads * head, width), 0);
        l->output = draw(j, TN_SHAPE(width, width), 0);
        l->mlp_norm = draw(j, TN_SHAPE(width), 1);
        l->gate = draw(j, TN_SHAPE(sizes.hidden, width), 0);
        l->up = draw(j, TN_SHAPE(sizes.hidden, width), 0);
        l->down = draw(j, TN_SHAPE(width, sizes.hidden), 0);
        l->keys = draw(j, TN_SHAPE(sizes.key_heads, sizes.capacity, head), 0);
        l->values = draw(j, TN_SHAPE(sizes.key_heads, sizes.capacity, head), 0);
    }
    return TN_OK;
}

static tn_tensor normalised(tn_tensor x, tn_tensor weight) { return tn_rms_norm(x, TN_SHAPE(sizes.width), weight); }

/* x @ transpose(weight), as [heads, 1, head width]. */
static tn_tensor heads_of(tn_tensor x, tn_tensor weight) {
    return tn_reshape(tn_linear(x, weight, TN_NONE), TN_SHAPE(-1, 1, sizes.width / sizes.heads));
}

/* Rotary position embedding. */
static tn_tensor rotated(tn_tensor x, int64_t position) {
    tn_tensor halves[2];
    tn_split(x, 2, -1, halves);
    tn_tensor turned = tn_concat(TN_TENSORS(tn_negative(halves[1]), halves[0]), -1);
    return tn_add(tn_mul(x, tn_slice(model.cosines, TN_INDEX(tn_at(position)))),
                  tn_mul(turned, tn_slice(model.sines, TN_INDEX(tn_at(position)))));
}

/* Puts an entry into a cache, and gives cache[:, :position + 1]. Without `assigns` the cache stays as it was, so that
 * the end of a scope has nothing to run. */
static tn_tensor extended(tn_tensor cache, tn_tensor entry, int64_t position, bool assigns) {
    const tn_subscript place[] = {tn_whole(), tn_range(position, position + 1)};
    if (assigns)
        tn_assign_slice(cache, 2, place, entry);
    else
        cache = tn_update_slice(cache, 2, place, entry);
    return tn_slice_axis(cache, 0, position + 1, 1);
}

static tn_tensor apply(const layer *l, tn_tensor x, int64_t position, bool assigns) {
    tn_scope scope = tn_scope_begin();
    tn_attention_options grouped;
    tn_attention_defaults(&grouped, sizeof grouped);
    grouped.enable_gqa = true;

    tn_tensor h = normalised(x, l->attention_norm);
    tn_tensor query = rotated(heads_of(h, l->query), position);
    tn_tensor keys = extended(l->keys, rotated(heads_of(h, l->key), position), position, assigns);
    tn_tensor values = extended(l->values, heads_of(h, l->value), position, assigns);
    tn_tensor attended = tn_scaled_dot_product_attention_with(query, keys, values, &grouped);
    x = tn_add(x, tn_linear(tn_reshape(attended, TN_SHAPE(1, -1)), l->output, TN_NONE));

    h = normalised(x, l->mlp_norm);
    h = tn_mul(tn_silu(tn_linear(h, l->gate, TN_NONE)), tn_linear(h, l->up, TN_NONE));
    return tn_scope_return(scope, tn_add(x, tn_linear(h, l->down, TN_NONE)));
}

static tn_tensor logits_of(int64_t token, int64_t position, bool assigns) {
    tn_tensor x = tn_slice_axis(model.embedding, token, token + 1, 0);
    for (int64_t i = 0; i < sizes.layers; i++)
        x = apply(&model.layers[i], x, position, assigns);
    return tn_linear(normalised(x, model.norm), model.embedding, TN_NONE);
}

/* Each step waits for its likeliest token, as a sampler must. The text is fixed all the same, so that rounding cannot
 * send two libraries down different ones. */
static tn_tensor decode(job *j) {
    (void)j;
    tn_tensor logits = TN_NONE;
    for (int64_t i = 0; i < sizes.tokens; i++, sizes.position += sizes.growth) {
        tn_free(logits);
        tn_scope scope = tn_scope_begin();
        double likeliest;
        logits = logits_of(STRIDE * model.decoded++ % sizes.vocabulary, sizes.position, true);
        tn_item(tn_argmax(logits, TN_ALL), &likeliest);
        logits = tn_scope_return(scope, logits);
    }
    return logits;
}

static tn_tensor first_logits(job *j) {
    (void)j;
    return logits_of(0, sizes.position, false);
}

static tn_tensor build_only(job *j) {
    first_logits(j);
    return TN_NONE;
}

int main(void) {
    return serve((workload[]){{.name = "decode", .start = start, .run = decode},
                              {.name = "build", .start = start, .run = build_only, .result = first_logits},
                              {0}});
}
