#include "files.h"

#include <errno.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { PATH_BYTES = 4096, TEXT_BYTES = 1 << 20 };

void fail(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    fputs("llama: ", stderr);
    vfprintf(stderr, format, arguments);
    fputc('\n', stderr);
    va_end(arguments);
    exit(1);
}

void check(tn_status status) {
    if (status != TN_OK)
        fail("%s", tn_error());
}

void *allocate(size_t count, size_t size) {
    void *memory = calloc(count ? count : 1, size);
    if (!memory)
        fail("out of memory");
    return memory;
}

const char *text_of(const json_t *object, const char *key) {
    const char *text = json_string_value(json_object_get(object, key));
    return text ? text : "";
}

static bool find(const model_files *files, const char *name, char path[PATH_BYTES]) {
    snprintf(path, PATH_BYTES, "%s/%s", files->path, name);
    return access(path, F_OK) == 0;
}

json_t *read_json(const model_files *files, const char *name) {
    char path[PATH_BYTES];
    json_error_t error;
    if (!find(files, name, path))
        return NULL;
    json_t *value = json_load_file(path, 0, &error);
    if (!value)
        fail("%s: line %d: %s", path, error.line, error.text);
    return value;
}

json_t *read_text(const model_files *files, const char *name) {
    char path[PATH_BYTES];
    if (!find(files, name, path))
        return NULL;
    FILE *file = fopen(path, "rb");
    if (!file)
        fail("%s: %s", path, strerror(errno));
    char *bytes = allocate(TEXT_BYTES, 1);
    json_t *text = json_stringn(bytes, fread(bytes, 1, TEXT_BYTES, file));
    if (!text || !feof(file))
        fail("%s is no UTF-8 text of less than %d bytes", path, TEXT_BYTES);
    free(bytes);
    fclose(file);
    return text;
}

/* Null for the types that no setting of a Llama has. */
static json_t *element(const tn_metadata_info *info, size_t i) {
    if (info->strings)
        return json_stringn_nocheck(info->strings[i], info->lengths[i]);
    switch (info->type) {
    case TN_BOOL:
        return json_boolean(((const bool *)info->numbers)[i]);
    case TN_I32:
        return json_integer(((const int32_t *)info->numbers)[i]);
    case TN_U32:
        return json_integer(((const uint32_t *)info->numbers)[i]);
    case TN_I64:
    case TN_U64:
        return json_integer(((const int64_t *)info->numbers)[i]);
    case TN_F32:
        return json_real(((const float *)info->numbers)[i]);
    default:
        return json_null();
    }
}

static json_t *metadata_as_json(const tn_archive *archive) {
    json_t *all = json_object();
    for (size_t k = 0; k < tn_archive_metadata_count(archive); k++) {
        const char *key = tn_archive_metadata_key(archive, k);
        tn_metadata_info info;
        check(tn_archive_describe_metadata(archive, key, &info, sizeof info));
        json_t *value = info.is_list ? json_array() : element(&info, 0);
        for (size_t i = 0; info.is_list && i < info.count; i++)
            json_array_append_new(value, element(&info, i));
        json_object_set_new(all, key, value);
    }
    return all;
}

model_files open_model(const char *path) {
    model_files files = {.path = path, .is_gguf = tn_format_of(path) == TN_FORMAT_GGUF};
    if (files.is_gguf) {
        check(tn_archive_open(path, &files.weights));
        files.config = metadata_as_json(files.weights);
        return files;
    }
    files.config = read_json(&files, "config.json");
    if (!files.config)
        fail("%s is neither a .gguf file nor a folder with a config.json", path);
    char weights[PATH_BYTES];
    if (!find(&files, "model.safetensors.index.json", weights))
        find(&files, "model.safetensors", weights);
    check(tn_archive_open(weights, &files.weights));
    return files;
}

void close_model(model_files *files) {
    tn_archive_close(files->weights);
    json_decref(files->config);
}
