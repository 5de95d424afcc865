/* What archives share: a list of named tensors and of metadata, which each format fills and serves. */
#ifndef TN_IO_ARCHIVE_H
#define TN_IO_ARCHIVE_H

#include "io/elements.h"

typedef struct tn__archive_entry {
    char *name;
    tn__stored stored;
    uint64_t place, end; /* where the format finds it */
    tn_archive *shard;   /* that holds it, if the archive is an index */
    char *refusal;       /* why Tenon cannot load it, which does not keep the others from loading; or NULL */
} tn__archive_entry;

/* The memory behind a tn_metadata_info. */
typedef struct tn__metadata_values {
    size_t count, *lengths;
    bool is_list;
    const char **strings; /* into `text` */
    tn__text text;
    void *numbers;
    tn_dtype type;
} tn__metadata_values;

void tn__metadata_values_free(tn__metadata_values *values);

typedef struct tn__metadata_entry {
    char *key, *value;
    size_t length;              /* of `value` */
    tn__metadata_values values; /* all zero if the format has only text */
} tn__metadata_entry;

/* What is to be saved. Names and keys are distinct UTF-8 strings, and the tensors are evaluated. */
typedef struct tn__contents {
    size_t count;
    const char *const *names;
    const tn_tensor *tensors;
    const tn_save_options *options;
} tn__contents;

typedef struct tn__archive_format {
    tn_status (*open)(tn_archive *archive); /* lists the contents; `close` follows even if it fails */
    tn_tensor (*load)(tn_device *device, tn_archive *archive, const tn__archive_entry *member,
                      const tn_load_options *options);
    void (*close)(tn_archive *archive);
    tn_status (*save)(const tn__contents *contents, const char *path);
} tn__archive_format;

extern const tn__archive_format tn__npz_format, tn__safetensors_format, tn__shards_format, tn__gguf_format;

struct tn_archive {
    const tn__archive_format *format;
    char *path;
    tn__source source;   /* of safetensors and GGUF */
    struct zip *zip;     /* of .npz */
    tn_archive **shards; /* of an index */
    size_t shard_count, shard_capacity;
    tn__archive_entry *members, **by_name;
    tn__metadata_entry *metadata;
    size_t count, capacity, metadata_count, metadata_capacity;
};

/* tn_archive_open_with, inside its caller's frame. */
tn_status tn__archive_open(const char *path, tn_archive **out, const tn_load_options *given);

/* Lists a member under a copy of the first `length` bytes of `name`. `status` is the outcome of describing it:
 * TN_ERR_UNSUPPORTED is kept for when it is loaded, and any other failure is returned. */
tn_status tn__archive_add(tn_archive *archive, const char *name, size_t length, tn__archive_entry member,
                          tn_status status);

/* Lists copies of the first `length` bytes of `key`, and of `value`. */
tn_status tn__archive_add_metadata(tn_archive *archive, const char *key, size_t length, const char *value);

/* NULL if there is no such key. */
const tn__metadata_entry *tn__archive_find_metadata(const tn_archive *archive, const char *key);

/* For a format whose members lie in `source`: their order there, and its `load` and `close`. */
void tn__archive_sort_by_place(tn_archive *archive);
tn_tensor tn__load_from_source(tn_device *device, tn_archive *archive, const tn__archive_entry *member,
                               const tn_load_options *options);
void tn__close_source(tn_archive *archive);

#endif
