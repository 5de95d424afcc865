/* A vocabulary from tokenizer.json, or from GGUF's metadata. What the tokenizer would get wrong is refused. */
#include "tokenizer.h"

#include <string.h>

enum { MOST_TOKENS = 1 << 24, GGUF_CONTROL = 3, GGUF_USER_DEFINED = 4 };

static const char digit[] = "\\p{N}";
static const char gpt2_words[] = "'s|'t|'re|'ve|'m|'ll|'d| ?\\p{L}+| ?\\p{N}+| ?[^\\s\\p{L}\\p{N}]+|\\s+(?!\\S)|\\s+";
static const char llama3_words[] = "(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\\r\\n\\p{L}\\p{N}]?\\p{L}+|\\p{N}{1,3}"
                                   "| ?[^\\s\\p{L}\\p{N}]+[\\r\\n]*|\\s*[\\r\\n]+|\\s+(?!\\S)|\\s+";

static bool is(const json_t *object, const char *key, const char *text) { return !strcmp(text_of(object, key), text); }
static bool is_set(const json_t *object, const char *key) { return json_is_true(json_object_get(object, key)); }
static void add_pattern(vocabulary *v, const char *pattern) {
    json_array_append_new(v->patterns, json_string(pattern));
}

static void add_token(vocabulary *v, const char *spelling, json_int_t id, bool is_special) {
    if (!spelling || id < 0 || id >= MOST_TOKENS)
        fail("token %lld of the vocabulary has no text, or its id is out of range", id);
    for (size_t count = json_array_size(v->spellings); count <= (size_t)id; count++)
        json_array_append(v->spellings, json_null());
    json_array_set_new(v->spellings, (size_t)id, json_string(spelling));
    json_object_set_new(is_special ? v->special : v->ids, spelling, json_integer(id));
}

/* Each merge is "left right", or a list of the two. */
static void add_merges(vocabulary *v, const json_t *merges) {
    for (size_t rank = 0; rank < json_array_size(merges); rank++) {
        json_t *merge = json_array_get(merges, rank);
        const char *left, *right;
        merge =
            json_unpack(merge, "[ss!]", &left, &right) == 0 ? json_sprintf("%s %s", left, right) : json_incref(merge);
        if (json_object_set_new(v->ranks, json_string_value(merge), json_integer((json_int_t)rank)) != 0)
            fail("merge %zu of the vocabulary is no pair of tokens", rank);
        json_decref(merge);
    }
}

/* Takes one id, a list of them, or none. */
static void add_ids(json_t *list, json_t *ids) {
    if (json_is_integer(ids))
        json_array_append(list, ids);
    else
        json_array_extend(list, ids);
}

static void read_gguf(vocabulary *v, const model_files *files) {
    const json_t *config = files->config, *spellings = json_object_get(config, "tokenizer.ggml.tokens");
    const char *pre = "tokenizer.ggml.pre";
    if (!is(config, "tokenizer.ggml.model", "gpt2"))
        fail("%s: the tokenizer \"%s\" is no byte-level BPE", files->path, text_of(config, "tokenizer.ggml.model"));
    bool is_llama3 = is(config, pre, "llama-bpe") || is(config, pre, "llama3");
    if (is(config, pre, "smollm"))
        add_pattern(v, digit);
    else if (!is_llama3 && !is(config, pre, "gpt-2"))
        fail("%s: the pre-tokenizer \"%s\" is not supported", files->path, text_of(config, pre));
    add_pattern(v, is_llama3 ? llama3_words : gpt2_words);
    v->keeps_words = is_llama3;

    for (size_t id = 0; id < json_array_size(spellings); id++) {
        json_int_t kind = json_integer_value(json_array_get(json_object_get(config, "tokenizer.ggml.token_type"), id));
        add_token(v, json_string_value(json_array_get(spellings, id)), (json_int_t)id,
                  kind == GGUF_CONTROL || kind == GGUF_USER_DEFINED);
    }
    add_merges(v, json_object_get(config, "tokenizer.ggml.merges"));
    const json_t *adds_first = json_object_get(config, "tokenizer.ggml.add_bos_token");
    if (adds_first ? json_is_true(adds_first) : is_llama3)
        add_ids(v->first, json_object_get(config, "tokenizer.ggml.bos_token_id"));
    add_ids(v->last, json_object_get(config, "tokenizer.ggml.eos_token_id"));
    add_ids(v->last, json_object_get(config, "tokenizer.ggml.eot_token_id"));
    if (is_llama3) { /* which ends in three ways, of which its files name one */
        add_ids(v->last, json_object_get(v->special, "<|end_of_text|>"));
        add_ids(v->last, json_object_get(v->special, "<|eom_id|>"));
        add_ids(v->last, json_object_get(v->special, "<|eot_id|>"));
    }
    v->chat_template = json_incref(json_object_get(config, "tokenizer.chat_template"));
}

/* Returns whether the step ends by spelling bytes. */
static bool add_pre_tokenizer(vocabulary *v, const json_t *step) {
    const json_t *steps = json_object_get(step, "pretokenizers");
    const char *pattern = text_of(json_object_get(step, "pattern"), "Regex");
    bool spells_bytes = is(step, "type", "ByteLevel") && !is_set(step, "add_prefix_space");
    if (spells_bytes) {
        if (!json_is_false(json_object_get(step, "use_regex")))
            add_pattern(v, gpt2_words);
    } else if (is(step, "type", "Digits")) {
        add_pattern(v, is_set(step, "individual_digits") ? digit : "\\p{N}+");
    } else if (*pattern && is(step, "behavior", "Isolated") && !is_set(step, "invert")) {
        add_pattern(v, pattern);
    } else if (!steps) {
        fail("tokenizer.json: the pre-tokenizer %s is not supported", json_dumps(step, JSON_ENCODE_ANY));
    }
    for (size_t i = 0; i < json_array_size(steps); i++)
        spells_bytes = add_pre_tokenizer(v, json_array_get(steps, i));
    return spells_bytes;
}

/* Finds the special tokens that a template puts before the text. */
static void add_post_processor(vocabulary *v, const json_t *step) {
    const json_t *steps = json_object_get(step, "processors"), *parts = json_object_get(step, "single"), *part;
    for (size_t i = 0; i < json_array_size(steps); i++)
        add_post_processor(v, json_array_get(steps, i));
    for (size_t i = 0; (part = json_object_get(json_array_get(parts, i), "SpecialToken")); i++)
        add_ids(v->first, json_object_get(v->special, text_of(part, "id")));
}

static void read_tokenizer_json(vocabulary *v, const model_files *files) {
    json_t *file = read_json(files, "tokenizer.json"), *model = json_object_get(file, "model"), *value;
    if (!file)
        fail("%s has no tokenizer.json", files->path);
    const json_t *splitter = json_object_get(file, "pre_tokenizer");
    if (!is(model, "type", "BPE") || is_set(model, "byte_fallback") || !json_is_object(splitter) ||
        json_is_object(json_object_get(file, "normalizer")) || !add_pre_tokenizer(v, splitter))
        fail("%s: the tokenizer is no byte-level BPE without a normalizer", files->path);
    const char *spelling;
    size_t i;
    json_object_foreach(json_object_get(model, "vocab"), spelling, value)
        add_token(v, spelling, json_integer_value(value), false);
    json_array_foreach(json_object_get(file, "added_tokens"), i, value) {
        if (is_set(value, "lstrip") || is_set(value, "rstrip") || is_set(value, "single_word"))
            fail("%s: the token %s depends on its neighbours, which is not supported", files->path,
                 text_of(value, "content"));
        add_token(v, text_of(value, "content"), json_integer_value(json_object_get(value, "id")), true);
    }
    add_merges(v, json_object_get(model, "merges"));
    v->keeps_words = is_set(model, "ignore_merges");
    add_post_processor(v, json_object_get(file, "post_processor"));
    json_decref(file);
}

static void read_folder(vocabulary *v, const model_files *files) {
    read_tokenizer_json(v, files);
    json_t *generation = read_json(files, "generation_config.json"), *more = read_json(files, "tokenizer_config.json");
    add_ids(v->last, json_object_get(files->config, "eos_token_id"));
    add_ids(v->last, json_object_get(generation, "eos_token_id"));
    v->chat_template = read_text(files, "chat_template.jinja");
    if (!v->chat_template)
        v->chat_template = json_incref(json_object_get(more, "chat_template"));
    json_decref(generation);
    json_decref(more);
}

vocabulary read_vocabulary(const model_files *files) {
    vocabulary v = {.ids = json_object(),
                    .spellings = json_array(),
                    .ranks = json_object(),
                    .special = json_object(),
                    .patterns = json_array(),
                    .first = json_array(),
                    .last = json_array()};
    (files->is_gguf ? read_gguf : read_folder)(&v, files);
    return v;
}

void free_vocabulary(vocabulary *v) {
    json_t *all[] = {v->ids, v->spellings, v->ranks, v->special, v->patterns, v->first, v->last, v->chat_template};
    for (size_t i = 0; i < sizeof all / sizeof *all; i++)
        json_decref(all[i]);
}
