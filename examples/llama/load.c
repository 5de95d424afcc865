/* From a model's files to its sizes and weights. Each has one name in a published folder, and another in GGUF. */
#include "model.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

/* A positive setting. It is required if `usual` is 0. */
static double setting(const model_files *files, const char *published, const char *gguf, double usual) {
    const char *key = files->is_gguf ? gguf : published;
    const json_t *given = json_object_get(files->config, key);
    double value = given && !json_is_null(given) ? json_number_value(given) : usual;
    if (!(value > 0 && value <= INT32_MAX))
        fail("%s: %s must be a positive number below 2^31", files->path, key);
    return value;
}

static int64_t size(const model_files *files, const char *published, const char *gguf, int64_t usual) {
    return (int64_t)ceil(setting(files, published, gguf, (double)usual));
}

static void require(const model_files *files, const char *key, const char *supported) {
    if (strcmp(text_of(files->config, key), supported) != 0)
        fail("%s: %s is \"%s\", and only \"%s\" is supported", files->path, key, text_of(files->config, key),
             supported);
}

/* Llama 3.1 slows the pairs that turn less than `low` times in its first context, and blends up to `high` times. */
static double llama3_factor(const model_files *files, json_t *scaling, double frequency) {
    double factor, low, high, context;
    json_error_t error;
    if (json_unpack_ex(scaling, &error, 0, "{sF sF sF sF}", "factor", &factor, "low_freq_factor", &low,
                       "high_freq_factor", &high, "original_max_position_embeddings", &context) != 0)
        fail("%s: RoPE's scaling: %s", files->path, error.text);
    double turns = context * frequency / (2 * acos(-1)), blend = fmin(fmax((turns - low) / (high - low), 0), 1);
    return blend + (1 - blend) / factor;
}

static tn_tensor rotary_frequencies(tn_device *dev, const model_files *files, int64_t head_size) {
    json_t *scaling = json_object_get(files->config, "rope_parameters"); /* the newer name, which holds the base too */
    double base = json_number_value(json_object_get(scaling, "rope_theta"));
    base = setting(files, "rope_theta", "llama.rope.freq_base", base > 0 ? base : 10000);
    scaling = scaling ? scaling : json_object_get(files->config, "rope_scaling");
    const char *kind = files->is_gguf ? text_of(files->config, "llama.rope.scaling.type")
                                      : text_of(scaling, json_object_get(scaling, "type") ? "type" : "rope_type");
    bool is_llama3 = strcmp(kind, "llama3") == 0;
    if (!is_llama3 && *kind && strcmp(kind, "default") != 0 && strcmp(kind, "none") != 0)
        fail("%s: RoPE's scaling \"%s\" is not supported", files->path, kind);

    float *values = allocate((size_t)head_size / 2, sizeof *values);
    for (int64_t i = 0; i < head_size / 2; i++) {
        double frequency = pow(base, -2.0 * (double)i / (double)head_size);
        values[i] = (float)(is_llama3 ? frequency * llama3_factor(files, scaling, frequency) : frequency);
    }
    tn_tensor frequencies = tn_from(dev, TN_F32, TN_SHAPE(head_size / 2), values);
    free(values);
    if (tn_archive_has(files->weights, "rope_freqs.weight")) /* GGUF's form of that scaling */
        return tn_div(frequencies, tn_archive_load(dev, files->weights, "rope_freqs.weight"));
    return frequencies;
}

enum { NAME = 128 };

typedef struct loader {
    tn_device *dev;
    const model_files *files;
    tn_dtype type;
    char prefix[48]; /* of a layer's names */
} loader;

/* Going on without these would give wrong numbers. */
static void refuse_other_parts(const loader *from, const char *module) {
    static const char *const parts[][2] = {
        {"bias", "biases"}, {"weight_scale_inv", "scales for blocks"}, {"weight_zero_point", "zero points"}};
    for (size_t i = 0; i < sizeof parts / sizeof *parts; i++) {
        char name[NAME];
        snprintf(name, sizeof name, "%s%s.%s", from->prefix, module, parts[i][0]);
        if (tn_archive_has(from->files->weights, name))
            fail("%s holds %s, and %s are not supported", from->files->path, name, parts[i][1]);
    }
}

/* A matrix of 8-bit numbers comes with one scale, or with one for each row. */
static tn_tensor scaled(const loader *from, const char *module, tn_tensor stored) {
    char name[NAME];
    snprintf(name, sizeof name, "%s%s.weight_scale", from->prefix, module);
    if (!tn_archive_has(from->files->weights, name))
        return stored;
    tn_tensor scale = tn_cast(tn_archive_load(from->dev, from->files->weights, name), TN_F32);
    check(tn_eval(1, &scale));
    if (tn_count(scale) != 1 && tn_count(scale) != tn_size(stored, 0))
        fail("%s: %s is neither one scale nor one for each row", from->files->path, name);
    return tn_mul(stored, tn_reshape(scale, TN_SHAPE(-1, 1)));
}

/* The cast is lazy, so a matrix that is quantised, or narrower than `type`, stays as small as it is in the file. */
static tn_tensor weight(const loader *from, const char *published, const char *gguf, tn_shape shape) {
    const model_files *files = from->files;
    const char *module = files->is_gguf ? gguf : published;
    char name[NAME];
    refuse_other_parts(from, module);
    snprintf(name, sizeof name, "%s%s.weight", from->prefix, module);
    tn_scope scope = tn_scope_begin_no_grad();
    tn_tensor stored = tn_archive_load(from->dev, files->weights, name);
    check(tn_check(stored));
    stored = scaled(from, module, stored);
    tn_tensor t = tn_cast(stored, from->type);
    if (tn_dtype_size(tn_dtype_of(stored)) == 2 && tn_dtype_size(from->type) == 2)
        tn_eval(1, &t); /* from one 16-bit type to the other, once and not at every token */
    t = tn_scope_return(scope, t);
    check(tn_check(t));
    bool fits = tn_shape_of(t).rank == shape.rank;
    for (int d = 0; d < shape.rank; d++)
        fits &= shape.size[d] < 0 || shape.size[d] == tn_size(t, d);
    if (!fits)
        fail("%s: the shape of %s does not fit the model's sizes", files->path, name);
    return t;
}

static llama_layer load_layer(loader from, const llama *m, int64_t index, int64_t capacity) {
    snprintf(from.prefix, sizeof from.prefix, "%s.%" PRId64 ".", from.files->is_gguf ? "blk" : "model.layers", index);
    int64_t width = tn_size(m->embedding, 1), queries = m->heads * m->head_size, keys = m->key_heads * m->head_size;
    llama_layer layer;
    layer.attention_norm = weight(&from, "input_layernorm", "attn_norm", TN_SHAPE(width));
    layer.query = weight(&from, "self_attn.q_proj", "attn_q", TN_SHAPE(queries, width));
    layer.key = weight(&from, "self_attn.k_proj", "attn_k", TN_SHAPE(keys, width));
    layer.value = weight(&from, "self_attn.v_proj", "attn_v", TN_SHAPE(keys, width));
    layer.output = weight(&from, "self_attn.o_proj", "attn_output", TN_SHAPE(width, queries));
    layer.feed_forward_norm = weight(&from, "post_attention_layernorm", "ffn_norm", TN_SHAPE(width));
    layer.gate = weight(&from, "mlp.gate_proj", "ffn_gate", TN_SHAPE(-1, width));
    layer.up = weight(&from, "mlp.up_proj", "ffn_up", tn_shape_of(layer.gate));
    layer.down = weight(&from, "mlp.down_proj", "ffn_down", TN_SHAPE(width, tn_size(layer.gate, 0)));
    layer.keys = tn_zeros(from.dev, from.type, TN_SHAPE(m->key_heads, capacity, m->head_size));
    layer.values = tn_zeros_like(layer.keys);
    check(tn_eval(TN_TENSORS(layer.keys, layer.values)));
    return layer;
}

llama llama_load(tn_device *dev, const model_files *files, tn_dtype type, int64_t capacity) {
    require(files, files->is_gguf ? "general.architecture" : "model_type", "llama");
    if (json_object_get(files->config, "hidden_act"))
        require(files, "hidden_act", "silu");
    llama m = {0};
    int64_t width = size(files, "hidden_size", "llama.embedding_length", 0);
    m.layer_count = size(files, "num_hidden_layers", "llama.block_count", 0);
    m.context = size(files, "max_position_embeddings", "llama.context_length", 0);
    m.heads = size(files, "num_attention_heads", "llama.attention.head_count", 0);
    m.key_heads = size(files, "num_key_value_heads", "llama.attention.head_count_kv", m.heads);
    m.head_size = size(files, "head_dim", "llama.attention.key_length", width / m.heads);
    if (size(files, "head_dim", "llama.rope.dimension_count", m.head_size) != m.head_size)
        fail("%s: RoPE on a part of each head is not supported", files->path);
    tn_normalization_defaults(&m.norm, sizeof m.norm);
    m.norm.eps = setting(files, "rms_norm_eps", "llama.attention.layer_norm_rms_epsilon", 1e-6);

    loader from = {dev, files, type, ""};
    m.embedding = m.classifier = weight(&from, "model.embed_tokens", "token_embd", TN_SHAPE(-1, width));
    if (files->is_gguf ? tn_archive_has(files->weights, "output.weight")
                       : !json_is_true(json_object_get(files->config, "tie_word_embeddings")))
        m.classifier = weight(&from, "lm_head", "output", tn_shape_of(m.embedding));
    m.final_norm = weight(&from, "model.norm", "output_norm", TN_SHAPE(width));
    m.layers = allocate((size_t)m.layer_count, sizeof *m.layers);
    for (int64_t i = 0; i < m.layer_count; i++)
        m.layers[i] = load_layer(from, &m, i, capacity < m.context ? capacity : m.context);

    tn_rotary_defaults(&m.rotary, sizeof m.rotary);
    m.rotary.frequencies = rotary_frequencies(dev, files, m.head_size);
    m.rotary.interleaved = files->is_gguf; /* its converter reorders the rows of queries and keys */
    return m;
}
