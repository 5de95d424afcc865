/* Byte-level BPE, as in GPT-2, SmolLM and Llama 3. */
#ifndef LLAMA_TOKENIZER_H
#define LLAMA_TOKENIZER_H

#include "files.h"

/* What a tokenizer is made of. A token is spelled with one printable character for each of its bytes. */
typedef struct vocabulary {
    json_t *ids;       /* from a spelling to its id */
    json_t *spellings; /* and back, by position */
    json_t *ranks;     /* from "left right" to the place of that merge */
    json_t *special;   /* from the plain text of a token that is never split or merged to its id */
    json_t *patterns;  /* that cut text into words, each in turn */
    bool keeps_words;  /* a word that is a token skips the merges */
    json_t *first;     /* the ids that start a prompt */
    json_t *last;      /* those that end a text */
    json_t *chat_template;
} vocabulary;

vocabulary read_vocabulary(const model_files *files);
void free_vocabulary(vocabulary *v);

typedef struct tokens {
    int32_t *ids; /* those that `encode` gives are for the caller to free */
    int64_t count;
} tokens;

/* The tokens of UTF-8 text, after the vocabulary's first ones. */
tokens encode(const vocabulary *v, const char *text);

/* Writes a token's bytes, which may be a part of a character. */
void write_token(const vocabulary *v, int32_t id, FILE *out);
bool ends_text(const vocabulary *v, int32_t id);

/* A user's message as the start of a chat, for the caller to free. */
char *chat_prompt(const vocabulary *v, const char *message);

#endif
