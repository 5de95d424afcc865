#include "io/archive.h"

#include "base/memory.h"
#include "io/format.h"
#include <jansson.h>
#include <stdlib.h>
#include <string.h>

static char *copy_of(const char *bytes, size_t length) {
    char *copy = tn__allocate_zeroed(length + 1, 1);
    return copy ? memcpy(copy, bytes, length) : NULL;
}

tn_status tn__archive_add(tn_archive *archive, const char *name, size_t length, tn__archive_entry member,
                          tn_status status) {
    if (status != TN_OK && status != TN_ERR_UNSUPPORTED)
        return status;
    TN__TRY(tn__reserve(&archive->members, &archive->capacity, archive->count + 1, sizeof member));
    member.refusal = status == TN_OK ? NULL : tn__copy_string(tn__cause());
    member.name = copy_of(name, length);
    archive->members[archive->count++] = member;
    return member.name && (status == TN_OK || member.refusal) ? TN_OK : tn__out_of_memory();
}

tn_status tn__archive_add_metadata(tn_archive *archive, const char *key, size_t length, const char *value) {
    TN__TRY(tn__reserve(&archive->metadata, &archive->metadata_capacity, archive->metadata_count + 1,
                        sizeof(tn__metadata_entry)));
    tn__metadata_entry entry = {copy_of(key, length), tn__copy_string(value), .length = strlen(value)};
    archive->metadata[archive->metadata_count++] = entry;
    return entry.key && entry.value ? TN_OK : tn__out_of_memory();
}

void tn__metadata_values_free(tn__metadata_values *values) {
    tn__free(values->lengths);
    tn__free(values->strings);
    tn__free(values->numbers);
    tn__text_free(&values->text);
}

static int compare_places(const void *first, const void *second) {
    const tn__archive_entry *a = first, *b = second;
    if (a->place != b->place)
        return a->place < b->place ? -1 : 1;
    return a->end != b->end ? (a->end < b->end ? -1 : 1) : strcmp(a->name, b->name);
}

void tn__archive_sort_by_place(tn_archive *archive) {
    if (archive->count)
        qsort(archive->members, archive->count, sizeof *archive->members, compare_places);
}

tn_tensor tn__load_from_source(tn_device *device, tn_archive *archive, const tn__archive_entry *member,
                               const tn_load_options *options) {
    tn_status status = tn__source_seek(&archive->source, member->place);
    return status == TN_OK ? tn__read_elements(device, &archive->source, &member->stored, options) : tn__failed(status);
}

void tn__close_source(tn_archive *archive) { tn__source_close(&archive->source); }

static int compare_members(const void *a, const void *b) {
    return strcmp((*(tn__archive_entry *const *)a)->name, (*(tn__archive_entry *const *)b)->name);
}

static int compare_with_name(const void *name, const void *member) {
    return strcmp(name, (*(tn__archive_entry *const *)member)->name);
}

static tn_status index_names(tn_archive *archive) {
    archive->by_name = tn__allocate(archive->count, sizeof *archive->by_name);
    if (!archive->by_name)
        return tn__out_of_memory();
    for (size_t i = 0; i < archive->count; i++)
        archive->by_name[i] = &archive->members[i];
    qsort(archive->by_name, archive->count, sizeof *archive->by_name, compare_members);
    for (size_t i = 1; i < archive->count; i++)
        if (compare_members(&archive->by_name[i - 1], &archive->by_name[i]) == 0)
            return tn__raise(TN_ERR_FORMAT, "%s holds \"%s\" twice", archive->path, archive->by_name[i]->name);
    return TN_OK;
}

static tn_status format_for(const char *path, tn_format kind, const tn__archive_format **format) {
    bool is_index = tn__has_extension(path, ".safetensors.index.json");
    *format = kind == TN_FORMAT_NPZ ? &tn__npz_format : is_index ? &tn__shards_format : &tn__safetensors_format;
    if (kind == TN_FORMAT_GGUF)
        *format = &tn__gguf_format;
    else if (kind != TN_FORMAT_NPZ && kind != TN_FORMAT_SAFETENSORS)
        return tn__raise(TN_ERR_ARGUMENT, "%s is no archive; use .npz or .safetensors", path);
    return TN_OK;
}

tn_status tn__archive_open(const char *path, tn_archive **out, const tn_load_options *given) {
    tn_load_options options;
    const tn__archive_format *format;
    if (!out)
        return tn__raise(TN_ERR_ARGUMENT, "the place for the archive is NULL");
    *out = NULL;
    TN__TRY(tn__load_options(path, given, &options));
    TN__TRY(format_for(path, options.format, &format));
    tn_archive *archive = tn__allocate(1, sizeof *archive);
    if (!archive)
        return tn__out_of_memory();
    *archive = (tn_archive){.format = format, .path = tn__copy_string(path)};
    tn_status status = archive->path ? format->open(archive) : tn__out_of_memory();
    if (status == TN_OK)
        status = index_names(archive);
    if (status == TN_OK)
        *out = archive;
    else
        tn_archive_close(archive);
    return status;
}

tn_status tn_archive_open(const char *path, tn_archive **archive) {
    tn__enter(__func__);
    return tn__leave_status(tn__archive_open(path, archive, NULL));
}

tn_status tn_archive_open_with(const char *path, tn_archive **archive, const tn_load_options *options) {
    tn__enter(__func__);
    return tn__leave_status(tn__archive_open(path, archive, options));
}

void tn_archive_close(tn_archive *archive) {
    if (!archive)
        return;
    archive->format->close(archive);
    for (size_t i = 0; i < archive->count; i++) {
        tn__free(archive->members[i].name);
        tn__free(archive->members[i].refusal);
    }
    for (size_t i = 0; i < archive->metadata_count; i++) {
        tn__free(archive->metadata[i].key);
        tn__free(archive->metadata[i].value);
        tn__metadata_values_free(&archive->metadata[i].values);
    }
    tn__free(archive->members);
    tn__free(archive->by_name);
    tn__free(archive->metadata);
    tn__free(archive->path);
    tn__free(archive);
}

size_t tn_archive_count(const tn_archive *archive) { return archive ? archive->count : 0; }

const char *tn_archive_name(const tn_archive *archive, size_t index) {
    return index < tn_archive_count(archive) ? archive->members[index].name : NULL;
}

static const tn__archive_entry *look_up(const tn_archive *archive, const char *name) {
    tn__archive_entry **found = bsearch(name, archive->by_name, archive->count, sizeof *found, compare_with_name);
    return found ? *found : NULL;
}

bool tn_archive_has(const tn_archive *archive, const char *name) { return archive && name && look_up(archive, name); }

size_t tn_archive_metadata_count(const tn_archive *archive) { return archive ? archive->metadata_count : 0; }

const char *tn_archive_metadata_key(const tn_archive *archive, size_t index) {
    return index < tn_archive_metadata_count(archive) ? archive->metadata[index].key : NULL;
}

const tn__metadata_entry *tn__archive_find_metadata(const tn_archive *archive, const char *key) {
    for (size_t i = 0; key && i < tn_archive_metadata_count(archive); i++)
        if (strcmp(archive->metadata[i].key, key) == 0)
            return &archive->metadata[i];
    return NULL;
}

const char *tn_archive_metadata(const tn_archive *archive, const char *key) {
    const tn__metadata_entry *entry = tn__archive_find_metadata(archive, key);
    return entry ? entry->value : NULL;
}

tn_status tn_archive_describe_metadata(const tn_archive *archive, const char *key, tn_metadata_info *info,
                                       size_t size) {
    tn__enter(__func__);
    if (!archive || !key || !info)
        return tn__leave_status(tn__raise(TN_ERR_ARGUMENT, "the archive, the key or the place for the result is NULL"));
    const tn__metadata_entry *entry = tn__archive_find_metadata(archive, key);
    if (!entry)
        return tn__leave_status(tn__raise(TN_ERR_ARGUMENT, "%s has no metadata \"%s\"", archive->path, key));
    const tn__metadata_values *v = &entry->values;
    tn_metadata_info found = {v->count, v->is_list, v->strings, v->lengths, v->numbers, v->type};
    if (!v->strings && !v->numbers)
        found = (tn_metadata_info){1, .strings = (const char *const *)&entry->value, .lengths = &entry->length};
    tn__give_struct(info, size, &found, sizeof found);
    return tn__leave_status(TN_OK);
}

/* Raises that `name` picks no tensor, with the first few that there are. */
static tn_status refuse_name(const tn_archive *archive, const char *name) {
    enum { SHOWN = 8 };
    char names[256] = "nothing";
    for (size_t i = 0, used = 0; i < archive->count && i <= SHOWN && used < sizeof names; i++)
        used += (size_t)snprintf(names + used, sizeof names - used, "%s%s", i ? ", " : "",
                                 /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): there are `count` members */
                                 i < SHOWN ? archive->members[i].name : "...");
    if (name)
        return tn__raise(TN_ERR_ARGUMENT, "%s has no tensor \"%s\"; it holds %s", archive->path, name, names);
    return tn__raise(TN_ERR_ARGUMENT, "%s has %zu tensors, so a key must pick one; it holds %s", archive->path,
                     archive->count, names);
}

/* Finds a member that can be loaded. A `name` of NULL stands for the only one. */
static tn_status find(const tn_archive *archive, const char *name, const tn__archive_entry **member) {
    if (!archive)
        return tn__raise(TN_ERR_ARGUMENT, "the archive is NULL");
    *member = name ? look_up(archive, name) : archive->count == 1 ? archive->members : NULL;
    if (!*member)
        return refuse_name(archive, name);
    return (*member)->refusal ? tn__raise(TN_ERR_UNSUPPORTED, "%s", (*member)->refusal) : TN_OK;
}

tn_status tn_archive_describe(const tn_archive *archive, const char *name, tn_dtype *type, tn_shape *shape) {
    const tn__archive_entry *member = NULL;
    tn__enter(__func__);
    tn_status status = find(archive, name, &member);
    if (status == TN_OK && member && type)
        *type = member->stored.type;
    if (status == TN_OK && member && shape)
        *shape = member->stored.shape;
    return tn__leave_status(status);
}

static tn_tensor load(tn_device *device, tn_archive *archive, const char *name, const tn_load_options *options) {
    const tn__archive_entry *member = NULL;
    tn_status status = find(archive, name, &member);
    return status == TN_OK ? archive->format->load(device, archive, member, options) : tn__failed(status);
}

tn_tensor tn_archive_load(tn_device *dev, tn_archive *archive, const char *name) {
    tn_load_options options;
    tn_load_defaults(&options, sizeof options);
    tn__enter(__func__);
    return tn__leave(load(dev, archive, name, &options));
}

tn_tensor tn__load_member(tn_device *device, const char *path, const tn_load_options *options) {
    tn_archive *archive;
    tn_status status = tn__archive_open(path, &archive, options);
    tn_tensor t = status == TN_OK ? load(device, archive, options->key, options) : tn__failed(status);
    tn_archive_close(archive);
    return t;
}

/* Jansson refuses strings that are not UTF-8, which makes one of its objects both the check and the set. */
static tn_status check_names(const char *what, size_t count, const char *const *names, const char *const *values) {
    json_t *seen = json_object();
    tn_status status = seen ? TN_OK : tn__out_of_memory();
    for (size_t i = 0; status == TN_OK && i < count; i++)
        if (!names || !values || !names[i] || !values[i])
            status = tn__raise(TN_ERR_ARGUMENT, "%s %zu is NULL", what, i);
        else if (json_object_get(seen, names[i]))
            status = tn__raise(TN_ERR_ARGUMENT, "%s \"%s\" is given twice", what, names[i]);
        else if (json_object_set_new(seen, names[i], json_string(values[i])) != 0)
            status = tn__raise(TN_ERR_ARGUMENT, "%s %zu is not UTF-8", what, i);
    json_decref(seen);
    return status;
}

static tn_status save(size_t n, const char *const *names, const tn_tensor *tensors, const char *path,
                      const tn_save_options *given) {
    tn_save_options options;
    const tn__archive_format *format;
    TN__TRY(tn__save_options(path, given, &options));
    TN__TRY(format_for(path, options.format, &format));
    TN__TRY(check_names("name", n, names, names));
    TN__TRY(check_names("metadata", options.metadata_count, options.metadata_keys, options.metadata_values));
    if (n && !tensors)
        return tn__raise(TN_ERR_ARGUMENT, "the tensors are NULL");
    for (size_t i = 0; i < n; i++)
        if (!tn__inspect_tensor(tensors[i], &(tn__tensor_info){0}))
            return tn__frame_status();
    TN__TRY(tn_eval(n, tensors));
    return format->save(&(tn__contents){n, names, tensors, &options}, path);
}

tn_status tn_archive_save(size_t n, const char *const *names, const tn_tensor *tensors, const char *path) {
    tn__enter(__func__);
    return tn__leave_status(save(n, names, tensors, path, NULL));
}

tn_status tn_archive_save_with(size_t n, const char *const *names, const tn_tensor *tensors, const char *path,
                               const tn_save_options *options) {
    tn__enter(__func__);
    return tn__leave_status(save(n, names, tensors, path, options));
}

tn_status tn__save_member(tn_tensor t, const tn__tensor_info *info, const char *path, const tn_save_options *options) {
    (void)info;
    return save(1, &options->key, &t, path, options);
}
