/* safetensors: the length of a JSON header, that header, and little-endian elements that fill the rest of the file. */
#include "base/dtype.h"
#include "base/memory.h"
#include "io/archive.h"
#include <inttypes.h>
#include <jansson.h>
#include <string.h>

static const char metadata_key[] = "__metadata__";
static const char *const type_names[TN__TYPE_COUNT] = {
    [TN_BOOL] = "BOOL", [TN_I8] = "I8",   [TN_I16] = "I16", [TN_I32] = "I32", [TN_I64] = "I64",
    [TN_U8] = "U8",     [TN_U16] = "U16", [TN_U32] = "U32", [TN_U64] = "U64", [TN_F16] = "F16",
    [TN_BF16] = "BF16", [TN_F32] = "F32", [TN_F64] = "F64", [TN_C64] = "C64"};

/* The header's limit is the format's own. */
enum { LENGTH_BYTES = 8, MAX_HEADER_BYTES = 100000000, WIDEST_TYPE = 16 };

static tn_status parse_shape(json_t *sizes, tn_shape *shape) {
    if (!json_is_array(sizes))
        return tn__raise(TN_ERR_FORMAT, "the shape is no list");
    if (json_array_size(sizes) > TN_MAX_RANK)
        return tn__raise(TN_ERR_UNSUPPORTED, "the tensor has more than %d axes", TN_MAX_RANK);
    for (size_t axis = 0; axis < json_array_size(sizes); axis++) {
        if (!json_is_integer(json_array_get(sizes, axis)))
            return tn__raise(TN_ERR_FORMAT, "a size is no integer");
        shape->size[shape->rank++] = json_integer_value(json_array_get(sizes, axis));
    }
    return tn__shape_check(shape);
}

static tn_status parse_member(json_t *entry, tn__archive_entry *member) {
    const char *type_name;
    json_t *sizes;
    json_int_t begin, end;
    json_error_t error;
    if (json_unpack_ex(entry, &error, 0, "{s:s, s:o, s:[II!]}", "dtype", &type_name, "shape", &sizes, "data_offsets",
                       &begin, &end) != 0)
        return tn__raise(TN_ERR_FORMAT, "%s", error.text);
    if (begin < 0 || end < begin)
        return tn__raise(TN_ERR_FORMAT, "offsets [%lld,%lld] are no range", begin, end);
    member->place = (uint64_t)begin;
    member->end = (uint64_t)end;
    TN__TRY(parse_shape(sizes, &member->stored.shape));
    int type = 0;
    while (type < TN__TYPE_COUNT && (!type_names[type] || strcmp(type_names[type], type_name) != 0))
        type++;
    if (strcmp(type_name, "F8_E4M3") == 0)
        type = TN_F32, member->stored.quantization = TN_QUANT_F8_E4M3;
    if (strcmp(type_name, "F8_E5M2") == 0)
        type = TN_F32, member->stored.quantization = TN_QUANT_F8_E5M2;
    if (type == TN__TYPE_COUNT)
        return tn__raise(TN_ERR_UNSUPPORTED, "elements of type %s are not supported", type_name);
    member->stored.type = (tn_dtype)type;
    uint64_t needed = tn__stored_bytes(&member->stored);
    if (member->end - member->place != needed)
        return tn__raise(TN_ERR_FORMAT, "%" PRIu64 " bytes needed for %s, but offsets [%lld,%lld] give %lld", needed,
                         tn__label_of(member->stored.type, &member->stored.shape).text, begin, end, end - begin);
    return TN_OK;
}

static tn_status list_metadata(tn_archive *archive, json_t *metadata) {
    const char *key;
    json_t *value;
    if (!json_is_object(metadata) && !json_is_null(metadata))
        return tn__raise(TN_ERR_FORMAT, "%s: the metadata is no JSON object", archive->path);
    json_object_foreach(metadata, key, value) {
        if (!json_is_string(value))
            return tn__raise(TN_ERR_FORMAT, "%s: metadata \"%s\" is no string", archive->path, key);
        TN__TRY(tn__archive_add_metadata(archive, key, strlen(key), json_string_value(value)));
    }
    return TN_OK;
}

static tn_status list_contents(tn_archive *archive, json_t *header) {
    const char *name;
    json_t *entry;
    if (!json_is_object(header))
        return tn__raise(TN_ERR_FORMAT, "%s: the header is no JSON object", archive->path);
    json_object_foreach(header, name, entry) {
        if (strcmp(name, metadata_key) == 0) {
            TN__TRY(list_metadata(archive, entry));
            continue;
        }
        tn__archive_entry member = {0};
        tn_status status = parse_member(entry, &member);
        if (status != TN_OK)
            tn__set_cause("%s:%s: %s", archive->path, name, tn__cause());
        TN__TRY(tn__archive_add(archive, name, strlen(name), member, status));
    }
    return TN_OK;
}

/* Checks that the members tile the data, and makes their places count from the start of the file. */
static tn_status place_members(tn_archive *archive) {
    uint64_t covered = 0, start = archive->source.position;
    tn__archive_sort_by_place(archive);
    for (size_t i = 0; i < archive->count; i++) {
        tn__archive_entry *member = &archive->members[i];
        if (member->place != covered)
            return tn__raise(TN_ERR_FORMAT, "%s:%s: starts at offset %" PRIu64 ", not at %" PRIu64 ": %s",
                             archive->path, member->name, member->place, covered,
                             member->place < covered ? "tensors overlap" : "the data has a hole");
        covered = member->end;
        member->place += start;
    }
    TN__TRY(tn__source_expect(&archive->source, covered));
    if (archive->source.is_measured && start + covered != archive->source.limit)
        return tn__raise(TN_ERR_FORMAT, "%s: %" PRIu64 " bytes follow the last tensor", archive->path,
                         archive->source.limit - start - covered);
    return TN_OK;
}

static tn_status parse_header(tn_archive *archive, const char *text, size_t length) {
    json_error_t error;
    json_t *header = json_loadb(text, length, JSON_REJECT_DUPLICATES, &error);
    if (!header)
        return tn__raise(TN_ERR_FORMAT, "%s: the header is not valid JSON at byte %d: %s", archive->path,
                         error.position, error.text);
    tn_status status = list_contents(archive, header);
    json_decref(header);
    return status;
}

static tn_status open_safetensors(tn_archive *archive) {
    unsigned char packed[LENGTH_BYTES];
    TN__TRY(tn__source_open(archive->path, &archive->source));
    TN__TRY(tn__source_read(&archive->source, packed, sizeof packed));
    uint64_t length = tn__unpack(packed, sizeof packed, false);
    if (length > MAX_HEADER_BYTES)
        return tn__raise(TN_ERR_FORMAT, "%s: not safetensors: a header of %" PRIu64 " bytes is past the limit of %d",
                         archive->path, length, MAX_HEADER_BYTES);
    TN__TRY(tn__source_expect(&archive->source, length));
    char *text = tn__allocate(length, 1);
    tn_status status = text ? tn__source_read(&archive->source, text, length) : tn__out_of_memory();
    if (status == TN_OK)
        status = parse_header(archive, text, length);
    tn__free(text);
    return status == TN_OK ? place_members(archive) : status;
}

/* Shows `visit` the tensors in the order of the file: wide types first, so that each is aligned for readers that map
 * the file. */
static tn_status each_tensor(const tn__contents *contents, tn_status (*visit)(const char *, tn_tensor, void *),
                             void *user) {
    for (size_t size = WIDEST_TYPE; size; size /= 2)
        for (size_t i = 0; i < contents->count; i++)
            if (tn_dtype_size(tn_dtype_of(contents->tensors[i])) == size)
                TN__TRY(visit(contents->names[i], contents->tensors[i], user));
    return TN_OK;
}

typedef struct draft {
    json_t *header;
    json_int_t offset;
} draft;

static tn_status describe_tensor(const char *name, tn_tensor t, void *user) {
    draft *file = user;
    if (strcmp(name, metadata_key) == 0)
        return tn__raise(TN_ERR_ARGUMENT, "safetensors reserves the name %s", metadata_key);
    tn__stored stored = {.type = tn_dtype_of(t), .shape = tn_shape_of(t)};
    if (!type_names[stored.type])
        return tn__raise(TN_ERR_TYPE, "safetensors cannot hold %s; save as .npz", tn_dtype_name(stored.type));
    json_t *sizes = json_array();
    int failed = 0;
    for (int axis = 0; axis < stored.shape.rank; axis++)
        failed |= json_array_append_new(sizes, json_integer(stored.shape.size[axis]));
    json_int_t begin = file->offset;
    file->offset += (json_int_t)tn__stored_bytes(&stored);
    failed |= json_object_set_new(file->header, name,
                                  json_pack("{s:s, s:o, s:[II]}", "dtype", type_names[stored.type], "shape", sizes,
                                            "data_offsets", begin, file->offset));
    return failed ? tn__out_of_memory() : TN_OK;
}

static tn_status describe_metadata(json_t *header, const tn_save_options *options) {
    if (!options->metadata_count)
        return TN_OK;
    json_t *metadata = json_object();
    int failed = json_object_set_new(header, metadata_key, metadata);
    for (size_t i = 0; !failed && i < options->metadata_count; i++)
        failed = json_object_set_new(metadata, options->metadata_keys[i], json_string(options->metadata_values[i]));
    return failed ? tn__out_of_memory() : TN_OK;
}

static int add_json(const char *bytes, size_t length, void *text) {
    tn__text_add(text, bytes, length);
    return 0;
}

static tn_status make_header(const tn__contents *contents, tn__text *text) {
    draft file = {json_object(), 0};
    tn_status status = describe_metadata(file.header, contents->options);
    if (status == TN_OK)
        status = each_tensor(contents, describe_tensor, &file);
    tn__text_format(text, "%*s", LENGTH_BYTES, "");
    if (status == TN_OK && json_dump_callback(file.header, add_json, text, JSON_COMPACT) != 0)
        status = tn__out_of_memory();
    json_decref(file.header);
    TN__TRY(status);
    tn__text_format(text, "%*s", (int)(-text->length % WIDEST_TYPE), "");
    TN__TRY(tn__text_check(text));
    if (text->length - LENGTH_BYTES > MAX_HEADER_BYTES)
        return tn__raise(TN_ERR_ARGUMENT, "names and metadata are past the limit of %d bytes", MAX_HEADER_BYTES);
    tn__pack((unsigned char *)text->data, LENGTH_BYTES, false, text->length - LENGTH_BYTES);
    return TN_OK;
}

static tn_status write_tensor(const char *name, tn_tensor t, void *sink) {
    (void)name;
    return tn__write_elements(sink, t, false);
}

static tn_status write_file(const tn__contents *contents, const char *path, tn__text *header) {
    tn__sink sink;
    TN__TRY(tn__sink_begin(path, false, &sink));
    tn_status status = tn__sink_write_text(&sink, header);
    return tn__sink_end(&sink, status == TN_OK ? each_tensor(contents, write_tensor, &sink) : status);
}

static tn_status save_safetensors(const tn__contents *contents, const char *path) {
    tn__text header = {0};
    tn_status status = make_header(contents, &header);
    if (status == TN_OK)
        status = write_file(contents, path, &header);
    tn__text_free(&header);
    return status;
}

const tn__archive_format tn__safetensors_format = {open_safetensors, tn__load_from_source, tn__close_source,
                                                   save_safetensors};
