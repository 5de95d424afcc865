/* GGUF, versions 2 and 3: typed metadata, a list of tensors with the innermost size first, and their aligned data. */
#include "base/dtype.h"
#include "base/memory.h"
#include "base/os.h"
#include "io/archive.h"
#include "io/number.h"
#include "ops/quantized.h"
#include <inttypes.h>
#include <string.h>

enum { MAX_HEADER_BYTES = 100000000, MAX_TENSORS = 1 << 16, MAX_KEYS = 1 << 12, DEFAULT_ALIGNMENT = 32 };
enum { STRING = 8, LIST = 9 }; /* the kinds of value that are no number */

static const tn_dtype number_types[] = {TN_U8,  TN_I8,   TN_U16,        TN_I16, TN_U32, TN_I32,
                                        TN_F32, TN_BOOL, [10] = TN_U64, TN_I64, TN_F64};

/* By their number in the file. Those without a type are only named, for the message that refuses them. */
static const struct {
    const char *name;
    tn_dtype type;
    tn_quantization quantization;
} tensor_types[] = {
    [0] = {"F32", TN_F32, TN_QUANT_NONE},
    [1] = {"F16", TN_F16, TN_QUANT_NONE},
    [2] = {"Q4_0", TN_F32, TN_QUANT_Q4_0},
    [3] = {"Q4_1", TN_F32, TN_QUANT_Q4_1},
    [6] = {"Q5_0", TN_F32, TN_QUANT_Q5_0},
    [7] = {"Q5_1", TN_F32, TN_QUANT_Q5_1},
    [8] = {"Q8_0", TN_F32, TN_QUANT_Q8_0},
    [10] = {.name = "Q2_K"},
    [11] = {.name = "Q3_K"},
    [12] = {"Q4_K", TN_F32, TN_QUANT_Q4_K},
    [13] = {"Q5_K", TN_F32, TN_QUANT_Q5_K},
    [14] = {"Q6_K", TN_F32, TN_QUANT_Q6_K},
    [20] = {.name = "IQ4_NL"},
    [23] = {.name = "IQ4_XS"},
    [24] = {"I8", TN_I8, TN_QUANT_NONE},
    [25] = {"I16", TN_I16, TN_QUANT_NONE},
    [26] = {"I32", TN_I32, TN_QUANT_NONE},
    [27] = {"I64", TN_I64, TN_QUANT_NONE},
    [28] = {"F64", TN_F64, TN_QUANT_NONE},
    [30] = {"BF16", TN_BF16, TN_QUANT_NONE},
};

static tn_status read_unsigned(tn__source *source, size_t bytes, uint64_t *value) {
    unsigned char packed[sizeof *value];
    TN__TRY(tn__source_read(source, packed, bytes));
    *value = tn__unpack(packed, bytes, false);
    return TN_OK;
}

/* Reads the count of some items of at least `size` bytes each, which must fit into the rest of the header. */
static tn_status read_count(tn__source *source, size_t size, size_t *count) {
    uint64_t given;
    TN__TRY(read_unsigned(source, 8, &given));
    if (given > MAX_HEADER_BYTES || source->position + given * size > MAX_HEADER_BYTES)
        return tn__raise(TN_ERR_FORMAT, "%s: a count of %" PRIu64 " takes the header past its limit of %d bytes",
                         source->name, given, MAX_HEADER_BYTES);
    *count = (size_t)given;
    return tn__source_expect(source, given * size);
}

/* Appends a string and a NUL. */
static tn_status read_string(tn__source *source, tn__text *text, size_t *length) {
    TN__TRY(read_count(source, 1, length));
    char *room = tn__text_extend(text, *length + 1);
    if (!room)
        return tn__out_of_memory();
    room[*length] = '\0';
    return tn__source_read(source, room, *length);
}

static tn_status read_name(tn__source *source, tn__text *name) {
    size_t length;
    name->length = 0;
    TN__TRY(read_string(source, name, &length));
    if (strlen(name->data) != length)
        return tn__raise(TN_ERR_FORMAT, "%s: the name \"%s\" goes on after a NUL", source->name, name->data);
    return TN_OK;
}

static tn_status read_strings(tn__source *source, tn__metadata_values *values) {
    values->strings = tn__allocate(values->count, sizeof *values->strings);
    values->lengths = tn__allocate(values->count, sizeof *values->lengths);
    if (!values->strings || !values->lengths)
        return tn__out_of_memory();
    for (size_t i = 0; i < values->count; i++)
        TN__TRY(read_string(source, &values->text, &values->lengths[i]));
    for (size_t i = 0, start = 0; i < values->count; start += values->lengths[i++] + 1)
        values->strings[i] = values->text.data + start;
    return TN_OK;
}

static tn_status read_numbers(tn__source *source, tn__metadata_values *values) {
    size_t size = tn_dtype_size(values->type);
    unsigned char *number = values->numbers = tn__allocate(values->count, size);
    if (!number)
        return tn__out_of_memory();
    TN__TRY(tn__source_read(source, number, values->count * size));
    for (size_t i = 0; i < values->count; i++, number += size) {
        uint64_t bits = tn__unpack(number, size, false);
        tn__pack(number, size, tn__machine_is_big_endian(), values->type == TN_BOOL ? bits != 0 : bits);
    }
    return TN_OK;
}

static tn_status read_values(tn__source *source, const char *key, tn__metadata_values *values) {
    uint64_t kind;
    TN__TRY(read_unsigned(source, 4, &kind));
    values->is_list = kind == LIST;
    if (values->is_list)
        TN__TRY(read_unsigned(source, 4, &kind));
    if (kind == LIST)
        return tn__raise(TN_ERR_UNSUPPORTED, "%s: metadata \"%s\" is a list of lists", source->name, key);
    if (kind >= TN__COUNT(number_types))
        return tn__raise(TN_ERR_FORMAT, "%s: metadata \"%s\" has the unknown type %" PRIu64, source->name, key, kind);
    values->type = number_types[kind];
    values->count = 1;
    if (values->is_list)
        TN__TRY(read_count(source, kind == STRING ? 8 : tn_dtype_size(values->type), &values->count));
    return kind == STRING ? read_strings(source, values) : read_numbers(source, values);
}

/* Lists an entry under its text: a string itself, a number's digits, or a list's type and length. */
static tn_status add_values(tn_archive *archive, const char *key, const tn__metadata_values *values) {
    tn__text text = {0};
    if (values->is_list)
        tn__text_format(&text, "%s[%zu]", values->strings ? "string" : tn_dtype_name(values->type), values->count);
    else if (values->strings)
        tn__text_put(&text, values->strings[0]);
    else
        tn__add_number(&text, values->type, tn__scalar_load(values->numbers, values->type));
    tn_status status =
        text.failed ? tn__out_of_memory() : tn__archive_add_metadata(archive, key, strlen(key), text.data);
    tn__text_free(&text);
    return status;
}

static tn_status list_metadata(tn_archive *archive, tn__text *key) {
    TN__TRY(read_name(&archive->source, key));
    if (tn_archive_metadata(archive, key->data))
        return tn__raise(TN_ERR_FORMAT, "%s holds the metadata \"%s\" twice", archive->path, key->data);
    tn__metadata_values values = {0};
    tn_status status = read_values(&archive->source, key->data, &values);
    if (status == TN_OK)
        status = add_values(archive, key->data, &values);
    if (status == TN_OK)
        archive->metadata[archive->metadata_count - 1].values = values;
    else
        tn__metadata_values_free(&values);
    return status;
}

/* Completes a member whose shape and place are known. */
static tn_status describe(tn__archive_entry *member, uint64_t type) {
    tn__stored *stored = &member->stored;
    bool is_named = type < TN__COUNT(tensor_types) && tensor_types[type].name;
    member->end = member->place;
    if (!is_named)
        return tn__raise(TN_ERR_UNSUPPORTED, "elements of GGUF's type %" PRIu64 " are not supported", type);
    if (tensor_types[type].type == TN_BOOL)
        return tn__raise(TN_ERR_UNSUPPORTED, "elements of type %s are not supported", tensor_types[type].name);
    stored->type = tensor_types[type].type;
    stored->quantization = tensor_types[type].quantization;
    uint64_t bytes;
    if ((stored->quantization ? tn__quantized_bytes(stored->quantization, &stored->shape, &bytes)
                              : tn__shape_check(&stored->shape)) != TN_OK)
        return TN_ERR_FORMAT;
    member->end += tn__stored_bytes(stored);
    return TN_OK;
}

static tn_status list_tensor(tn_archive *archive, tn__text *name) {
    tn__source *source = &archive->source;
    tn__archive_entry member = {0};
    uint64_t rank, size, type;
    TN__TRY(read_name(source, name));
    TN__TRY(read_unsigned(source, 4, &rank));
    if (rank > TN_MAX_RANK)
        return tn__raise(TN_ERR_FORMAT, "%s:%s: has %" PRIu64 " axes", archive->path, name->data, rank);
    for (member.stored.shape.rank = (int)rank; rank-- > 0;) {
        TN__TRY(read_unsigned(source, 8, &size));
        member.stored.shape.size[rank] = size > INT64_MAX ? INT64_MAX : (int64_t)size;
    }
    TN__TRY(read_unsigned(source, 4, &type));
    TN__TRY(read_unsigned(source, 8, &member.place));
    if (member.place > INT64_MAX)
        return tn__raise(TN_ERR_FORMAT, "%s:%s: starts past the end of any file", archive->path, name->data);
    tn_status status = describe(&member, type);
    if (status != TN_OK)
        tn__set_cause("%s:%s: %s", archive->path, name->data, tn__cause());
    return tn__archive_add(archive, name->data, strlen(name->data), member, status);
}

static tn_status read_header(tn_archive *archive, tn__text *name) {
    tn__source *source = &archive->source;
    char magic[4];
    uint64_t version, tensors, keys;
    TN__TRY(tn__source_read(source, magic, sizeof magic));
    if (memcmp(magic, "GGUF", sizeof magic) != 0)
        return tn__raise(TN_ERR_FORMAT, "%s: does not start with \"GGUF\"", archive->path);
    TN__TRY(read_unsigned(source, 4, &version));
    if (version && version % (1 << 24) == 0)
        return tn__raise(TN_ERR_UNSUPPORTED, "%s: big-endian GGUF is not supported", archive->path);
    if (version != 2 && version != 3)
        return tn__raise(TN_ERR_UNSUPPORTED, "%s: is GGUF version %" PRIu64 ", not 2 or 3", archive->path, version);
    TN__TRY(read_unsigned(source, 8, &tensors));
    TN__TRY(read_unsigned(source, 8, &keys));
    if (tensors > MAX_TENSORS || keys > MAX_KEYS)
        return tn__raise(TN_ERR_FORMAT, "%s: %" PRIu64 " tensors and %" PRIu64 " keys are past the limits of %d and %d",
                         archive->path, tensors, keys, MAX_TENSORS, MAX_KEYS);
    while (keys--)
        TN__TRY(list_metadata(archive, name));
    while (tensors--)
        TN__TRY(list_tensor(archive, name));
    return TN_OK;
}

static tn_status find_alignment(const tn_archive *archive, uint32_t *alignment) {
    const tn__metadata_entry *entry = tn__archive_find_metadata(archive, "general.alignment");
    *alignment = entry ? 0 : DEFAULT_ALIGNMENT;
    if (entry && entry->values.numbers && entry->values.type == TN_U32 && !entry->values.is_list)
        memcpy(alignment, entry->values.numbers, sizeof *alignment);
    return *alignment ? TN_OK : tn__raise(TN_ERR_FORMAT, "%s: general.alignment is no positive u32", archive->path);
}

/* Checks that the members lie apart and inside the file, and makes their places count from its start. */
static tn_status place_members(tn_archive *archive) {
    uint32_t alignment;
    TN__TRY(find_alignment(archive, &alignment));
    uint64_t covered = 0, padding = (alignment - archive->source.position % alignment) % alignment;
    tn__archive_sort_by_place(archive);
    for (size_t i = 0; i < archive->count; i++) {
        tn__archive_entry *member = &archive->members[i];
        if (member->place < covered || member->place % alignment != 0)
            return tn__raise(TN_ERR_FORMAT, "%s:%s: starts at offset %" PRIu64 ", %s", archive->path, member->name,
                             member->place, member->place < covered ? "inside another tensor" : "which is not aligned");
        covered = member->end;
        member->place += archive->source.position + padding;
    }
    return covered ? tn__source_expect(&archive->source, padding + covered) : TN_OK;
}

static tn_status open_gguf(tn_archive *archive) {
    TN__TRY(tn__source_open(archive->path, &archive->source));
    tn__text name = {0};
    void *locale = tn__os_c_locale_begin();
    tn_status status = read_header(archive, &name);
    tn__os_c_locale_end(locale);
    tn__text_free(&name);
    return status == TN_OK ? place_members(archive) : status;
}

static tn_status refuse_gguf(const tn__contents *contents, const char *path) {
    (void)contents;
    return tn__raise(TN_ERR_UNSUPPORTED, "%s: GGUF can only be loaded; save to .safetensors", path);
}

const tn__archive_format tn__gguf_format = {open_gguf, tn__load_from_source, tn__close_source, refuse_gguf};
