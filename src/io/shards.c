/* safetensors in several files. An index in JSON has a "weight_map" from each tensor's name to its shard's. */
#include "base/memory.h"
#include "io/archive.h"
#include "io/format.h"
#include <jansson.h>
#include <string.h>

enum { MAX_INDEX_BYTES = 100000000 };

static tn_status read_index(tn_archive *archive, json_t **index) {
    TN__TRY(tn__source_open(archive->path, &archive->source));
    if (archive->source.limit > MAX_INDEX_BYTES)
        return tn__raise(TN_ERR_FORMAT, "%s: an index must be a file of at most %d bytes", archive->path,
                         MAX_INDEX_BYTES);
    json_error_t error;
    *index = json_loadf(archive->source.file, JSON_REJECT_DUPLICATES, &error);
    if (!*index)
        return tn__raise(TN_ERR_FORMAT, "%s: not valid JSON at line %d: %s", archive->path, error.line, error.text);
    if (!json_is_object(json_object_get(*index, "weight_map")))
        return tn__raise(TN_ERR_FORMAT, "%s: there is no \"weight_map\", so this is no index of shards", archive->path);
    return TN_OK;
}

static tn_status add_new_metadata(tn_archive *archive, const char *key, const char *value) {
    return tn_archive_metadata(archive, key) ? TN_OK : tn__archive_add_metadata(archive, key, strlen(key), value);
}

static const char *file_name(const char *path) { return strrchr(path, '/') ? strrchr(path, '/') + 1 : path; }

/* Lists a shard's tensors, but for those that the index takes from another. */
static tn_status add_shard(tn_archive *archive, const json_t *map, const char *name) {
    if (strchr(name, '/') || !tn__has_extension(name, ".safetensors"))
        return tn__raise(TN_ERR_FORMAT, "%s: the shard \"%s\" is no safetensors file of the same folder", archive->path,
                         name);
    TN__TRY(tn__reserve(&archive->shards, &archive->shard_capacity, archive->shard_count + 1, sizeof(tn_archive *)));
    tn__text path = {0};
    tn__text_add(&path, archive->path, (size_t)(file_name(archive->path) - archive->path));
    tn__text_put(&path, name);
    tn_archive *shard = NULL;
    tn_status status = path.failed ? tn__out_of_memory() : tn__archive_open(path.data, &shard, NULL);
    tn__text_free(&path);
    if (!shard)
        return status;
    archive->shards[archive->shard_count++] = shard;
    for (size_t i = 0; i < shard->count; i++) {
        tn__archive_entry member = shard->members[i];
        const char *owner = json_string_value(json_object_get(map, member.name));
        member.shard = shard;
        status = member.refusal ? tn__raise(TN_ERR_UNSUPPORTED, "%s", member.refusal) : TN_OK;
        if (!owner || strcmp(owner, name) == 0)
            TN__TRY(tn__archive_add(archive, member.name, strlen(member.name), member, status));
    }
    for (size_t i = 0; i < shard->metadata_count; i++)
        TN__TRY(add_new_metadata(archive, shard->metadata[i].key, shard->metadata[i].value));
    return TN_OK;
}

static const tn_archive *shard_named(const tn_archive *archive, const char *name) {
    for (size_t i = archive->shard_count; i-- > 0;)
        if (strcmp(file_name(archive->shards[i]->path), name) == 0)
            return archive->shards[i];
    return NULL;
}

static tn_status list_shards(tn_archive *archive, json_t *index) {
    const char *key;
    json_t *value, *map = json_object_get(index, "weight_map");
    json_object_foreach(json_object_get(index, "metadata"), key, value) {
        char digits[24];
        (void)snprintf(digits, sizeof digits, "%lld", json_integer_value(value));
        if (json_is_string(value) || json_is_integer(value))
            TN__TRY(add_new_metadata(archive, key, json_is_string(value) ? json_string_value(value) : digits));
    }
    json_object_foreach(map, key, value) {
        const char *name = json_string_value(value);
        if (!name)
            return tn__raise(TN_ERR_FORMAT, "%s: the shard of \"%s\" is no string", archive->path, key);
        if (!shard_named(archive, name))
            TN__TRY(add_shard(archive, map, name));
        if (!tn_archive_has(shard_named(archive, name), key))
            return tn__raise(TN_ERR_FORMAT, "%s: \"%s\" should be in %s, and is not", archive->path, key, name);
    }
    return TN_OK;
}

static tn_status open_shards(tn_archive *archive) {
    json_t *index = NULL;
    tn_status status = read_index(archive, &index);
    if (status == TN_OK)
        status = list_shards(archive, index);
    json_decref(index);
    return status;
}

static tn_tensor load_from_shard(tn_device *device, tn_archive *archive, const tn__archive_entry *member,
                                 const tn_load_options *options) {
    (void)archive;
    return member->shard->format->load(device, member->shard, member, options);
}

static void close_shards(tn_archive *archive) {
    for (size_t i = 0; i < archive->shard_count; i++)
        tn_archive_close(archive->shards[i]);
    tn__free(archive->shards);
    tn__source_close(&archive->source);
}

static tn_status refuse_to_save(const tn__contents *contents, const char *path) {
    (void)contents;
    return tn__raise(TN_ERR_UNSUPPORTED, "%s: shards can only be loaded; save to one .safetensors file", path);
}

const tn__archive_format tn__shards_format = {open_shards, load_from_shard, close_shards, refuse_to_save};
