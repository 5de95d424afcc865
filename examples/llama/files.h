/* A model's files: a published folder, or one GGUF file. Every failure in this example ends the program. */
#ifndef LLAMA_FILES_H
#define LLAMA_FILES_H

#include <jansson.h>
#include <tenon/tenon.h>

/* Prints one line to stderr, and exits with 1. */
_Noreturn void fail(const char *format, ...) __attribute__((format(printf, 1, 2)));
void check(tn_status status);

/* Zeroed memory. */
void *allocate(size_t count, size_t size);

typedef struct model_files {
    const char *path;
    bool is_gguf;
    tn_archive *weights;
    json_t *config; /* config.json, or GGUF's metadata */
} model_files;

model_files open_model(const char *path);
void close_model(model_files *files);

/* A file of the folder, parsed or as one string; NULL if there is none. */
json_t *read_json(const model_files *files, const char *name);
json_t *read_text(const model_files *files, const char *name);

/* A member's string, or "" if it has none. */
const char *text_of(const json_t *object, const char *key);

#endif
