/* The workload of suites/decoding.py: the model of examples/llama, with the weights of models/decoder.py. */
#include "../examples/llama/model.h"
#include "drawn_weight.h"
#include "harness/harness.h"

enum { MOST_LAYERS = 64, MOST_TOKENS = 512 };

/* The job's numbers. A call reads TOKENS tokens. The second input has the type to compute in. */
enum { LAYERS, WIDTH, HEADS, KEY_HEADS, HIDDEN, VOCABULARY, CAPACITY, TOKENS, FORMAT, BLOCK };

static llama model;
static llama_layer layers[MOST_LAYERS];
static int64_t drawn;

static int64_t number(const job *j, int which) { return (int64_t)j->numbers[which]; }

/* A matrix is stored in the job's format, and cast as the example casts it. */
static tn_tensor draw(const job *j, tn_shape shape, double mean) {
    tn_scope scope = tn_scope_begin_no_grad();
    tn_tensor weight = drawn_weight(j->inputs[0], STRIDE * number(j, BLOCK) * drawn++, shape, mean);
    if (shape.rank == 2 && number(j, FORMAT) != TN_QUANT_NONE)
        weight = tn_quantize(weight, (tn_quantization)number(j, FORMAT));
    else
        tn_eval(1, &weight);
    weight = tn_cast(weight, tn_dtype_of(j->inputs[1]));
    if (shape.rank != 2)
        tn_eval(1, &weight);
    return tn_scope_return(scope, weight);
}

static tn_status start(job *j) {
    if (number(j, LAYERS) > MOST_LAYERS || number(j, TOKENS) > MOST_TOKENS)
        return tn_check(tn_fail(TN_ERR_ARGUMENT, "the decoder has too many layers or tokens"));
    int64_t width = number(j, WIDTH), hidden = number(j, HIDDEN), head = width / number(j, HEADS);
    model = (llama){number(j, LAYERS), number(j, HEADS), number(j, KEY_HEADS), head, .layers = layers};
    tn_normalization_defaults(&model.norm, sizeof model.norm);
    tn_rotary_defaults(&model.rotary, sizeof model.rotary);
    model.rotary.frequencies = j->inputs[2];
    drawn = 0;
    model.embedding = model.classifier = draw(j, TN_SHAPE(number(j, VOCABULARY), width), 0);
    model.final_norm = draw(j, TN_SHAPE(width), 1);
    for (llama_layer *l = layers; l < layers + model.layer_count; l++) {
        l->attention_norm = draw(j, TN_SHAPE(width), 1);
        l->query = draw(j, TN_SHAPE(width, width), 0);
        l->key = draw(j, TN_SHAPE(model.key_heads * head, width), 0);
        l->value = draw(j, TN_SHAPE(model.key_heads * head, width), 0);
        l->output = draw(j, TN_SHAPE(width, width), 0);
        l->feed_forward_norm = draw(j, TN_SHAPE(width), 1);
        l->gate = draw(j, TN_SHAPE(hidden, width), 0);
        l->up = draw(j, TN_SHAPE(hidden, width), 0);
        l->down = draw(j, TN_SHAPE(width, hidden), 0);
        l->keys = draw(j, TN_SHAPE(model.key_heads, number(j, CAPACITY), head), 0);
        l->values = draw(j, TN_SHAPE(model.key_heads, number(j, CAPACITY), head), 0);
    }
    return TN_OK;
}

/* As the example does on a GPU, a call picks each likeliest token on the device, and waits once for them all. But the
 * text is fixed, as in decoder.c. */
static tn_tensor decode(job *j) {
    tn_tensor logits = TN_NONE, likeliest[MOST_TOKENS];
    size_t count = (size_t)number(j, TOKENS);
    for (size_t i = 0; i < count; i++) {
        tn_free(logits);
        tn_scope scope = tn_scope_begin_no_grad();
        int32_t token = (int32_t)(STRIDE * model.length % number(j, VOCABULARY));
        logits = tn_scope_return(scope, llama_logits(&model, tn_from(j->dev, TN_I32, TN_SHAPE(1), &token)));
        likeliest[i] = tn_argmax(logits, TN_KEEP_AXES(0));
        tn_eval(TN_TENSORS(logits, likeliest[i]));
    }
    int64_t ids[MOST_TOKENS];
    tn_read(tn_concat(count, likeliest, 0), ids, count * sizeof *ids);
    return tn_reshape(logits, TN_SHAPE(1, -1));
}

/* The same text as a whole, into an empty cache. */
static tn_tensor prompt(job *j) {
    tn_scope scope = tn_scope_begin_no_grad();
    int32_t tokens[MOST_TOKENS];
    for (int64_t i = 0; i < MOST_TOKENS; i++)
        tokens[i] = (int32_t)(STRIDE * i % number(j, VOCABULARY));
    model.length = 0;
    double likeliest;
    tn_tensor logits = llama_logits(&model, tn_from(j->dev, TN_I32, TN_SHAPE(number(j, TOKENS)), tokens));
    tn_eval(TN_TENSORS(logits));
    tn_item(tn_argmax(logits, TN_ALL), &likeliest);
    return tn_scope_return(scope, tn_reshape(logits, TN_SHAPE(1, -1)));
}

int main(void) {
    return serve((workload[]){
        {.name = "decode", .start = start, .run = decode}, {.name = "prompt", .start = start, .run = prompt}, {0}});
}
