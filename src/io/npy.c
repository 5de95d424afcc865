/* NumPy's .npy: a magic string, a version, the length of a Python dictionary, that dictionary, and the elements. */
#include "io/npy.h"

#include "base/dtype.h"
#include "base/memory.h"
#include "io/format.h"
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

static const char magic[] = "\x93NUMPY";
static const char kind_letters[] = {
    [TN__BOOLEAN] = 'b', [TN__SIGNED] = 'i', [TN__UNSIGNED] = 'u', [TN__FLOAT] = 'f', [TN__COMPLEX] = 'c'};

enum { MAGIC_BYTES = sizeof magic - 1, MAX_HEADER_BYTES = 1 << 20, ALIGNMENT = 64, WORD_BYTES = 32 };

/* Steps over blanks, and then over `token` if it is next. */
static bool accept(const char **cursor, const char *token) {
    *cursor += strspn(*cursor, " \t\r\n");
    if (strncmp(*cursor, token, strlen(token)) != 0)
        return false;
    *cursor += strlen(token);
    return true;
}

static bool accept_string(const char **cursor, char word[WORD_BYTES]) {
    (void)accept(cursor, "u"); /* Python 2's mark of a Unicode string */
    if (!accept(cursor, "'") && !accept(cursor, "\""))
        return false;
    const char *end = strchr(*cursor, (*cursor)[-1]);
    if (!end || end - *cursor >= WORD_BYTES)
        return false;
    snprintf(word, WORD_BYTES, "%.*s", (int)(end - *cursor), *cursor);
    *cursor = end + 1;
    return true;
}

static bool accept_count(const char **cursor, int64_t *count) {
    char *end;
    if (**cursor < '0' || **cursor > '9')
        return false;
    errno = 0;
    *count = strtoll(*cursor, &end, 10);
    *cursor = end + (*end == 'L'); /* Python 2's mark of a long integer */
    return errno == 0;
}

static tn_status malformed(const char *part) { return tn__raise(TN_ERR_FORMAT, "the header has no valid %s", part); }

static tn_status refuse_type(const char *word, char kind) {
    const char *family = kind == 'c'                  ? "complex numbers"
                         : kind == 'O'                ? "pickled objects"
                         : kind == 'S' || kind == 'U' ? "strings"
                         : kind == 'M' || kind == 'm' ? "dates and times"
                                                      : "elements";
    return tn__raise(TN_ERR_UNSUPPORTED, "%s of type '%s' are not supported", family, word);
}

static tn_status parse_type(const char **cursor, tn__npy_header *header) {
    char word[WORD_BYTES];
    if (accept(cursor, "["))
        return tn__raise(TN_ERR_UNSUPPORTED, "structured types are not supported; save each field by itself");
    if (!accept_string(cursor, word) || !word[0])
        return malformed("'descr'");
    const char *next = word + (strchr("<>|=", word[0]) && word[1]);
    header->stored.is_big_endian = word[0] == '>' || (word[0] != '<' && tn__machine_is_big_endian());
    char kind = *next++;
    int64_t size;
    if (!accept_count(&next, &size) || *next || size > INT32_MAX)
        return refuse_type(word, kind);
    if (kind == 'S' || kind == 'U') {
        header->string_kind = kind;
        header->string_bytes = (size_t)size * (kind == 'U' ? 4 : 1);
        return TN_OK;
    }
    for (int type = 0; type < TN__TYPE_COUNT; type++)
        if (type != TN_BF16 && kind_letters[tn__types[type].kind] == kind && tn__types[type].size == (size_t)size) {
            header->stored.type = (tn_dtype)type;
            return TN_OK;
        }
    return refuse_type(word, kind);
}

static tn_status parse_order(const char **cursor, tn__npy_header *header) {
    header->stored.is_column_major = accept(cursor, "True");
    return header->stored.is_column_major || accept(cursor, "False") ? TN_OK : malformed("'fortran_order'");
}

static tn_status parse_shape(const char **cursor, tn__npy_header *header) {
    tn_shape *shape = &header->stored.shape;
    if (!accept(cursor, "("))
        return malformed("'shape'");
    for (bool may_go_on = true; !accept(cursor, ")"); may_go_on = accept(cursor, ",")) {
        int64_t size;
        if (!may_go_on || !accept_count(cursor, &size))
            return malformed("'shape'");
        if (shape->rank == TN_MAX_RANK)
            return tn__raise(TN_ERR_UNSUPPORTED, "the array has more than %d axes", TN_MAX_RANK);
        shape->size[shape->rank++] = size;
    }
    return tn__shape_check(shape);
}

static tn_status parse_dictionary(const char *cursor, tn__npy_header *header) {
    static const struct {
        const char *key;
        tn_status (*parse)(const char **cursor, tn__npy_header *header);
    } fields[] = {{"descr", parse_type}, {"fortran_order", parse_order}, {"shape", parse_shape}};
    bool seen[TN__COUNT(fields)] = {false};
    if (!accept(&cursor, "{"))
        return malformed("dictionary");
    for (bool may_go_on = true; !accept(&cursor, "}"); may_go_on = accept(&cursor, ",")) {
        char key[WORD_BYTES];
        size_t field = 0;
        if (!may_go_on || !accept_string(&cursor, key) || !accept(&cursor, ":"))
            return malformed("dictionary");
        while (field < TN__COUNT(fields) && strcmp(fields[field].key, key) != 0)
            field++;
        if (field == TN__COUNT(fields) || seen[field])
            return tn__raise(TN_ERR_FORMAT, "the header has an unknown or repeated key '%s'", key);
        seen[field] = true;
        TN__TRY(fields[field].parse(&cursor, header));
    }
    for (size_t field = 0; field < TN__COUNT(fields); field++)
        if (!seen[field])
            return tn__raise(TN_ERR_FORMAT, "the header has no '%s'", fields[field].key);
    return TN_OK;
}

static tn_status read_dictionary_length(tn__source *source, size_t *length) {
    unsigned char start[MAGIC_BYTES + 2], packed[4];
    TN__TRY(tn__source_read(source, start, sizeof start));
    if (memcmp(start, magic, MAGIC_BYTES) != 0)
        return tn__raise(TN_ERR_FORMAT, "%s: not a .npy file: it does not start with NumPy's mark", source->name);
    int version = start[MAGIC_BYTES];
    if (version < 1 || version > 3)
        return tn__raise(TN_ERR_UNSUPPORTED, "%s: version %d of .npy is not supported", source->name, version);
    size_t width = version == 1 ? 2 : 4;
    TN__TRY(tn__source_read(source, packed, width));
    *length = tn__unpack(packed, width, false);
    if (*length > MAX_HEADER_BYTES)
        return tn__raise(TN_ERR_FORMAT, "%s: a header of %zu bytes is past the limit of %d", source->name, *length,
                         MAX_HEADER_BYTES);
    return TN_OK;
}

tn_status tn__npy_read_header(tn__source *source, bool allow_string, tn__npy_header *header) {
    size_t length;
    *header = (tn__npy_header){0};
    TN__TRY(read_dictionary_length(source, &length));
    char *dictionary = tn__allocate_zeroed(length + 1, 1);
    tn_status status = dictionary ? tn__source_read(source, dictionary, length) : tn__out_of_memory();
    if (status == TN_OK)
        status = tn__blame_file(source->name, parse_dictionary(dictionary, header));
    tn__free(dictionary);
    if (status == TN_OK && header->string_kind && !(allow_string && header->stored.shape.rank == 0))
        return tn__raise(TN_ERR_UNSUPPORTED, "%s: arrays of strings are not supported", source->name);
    return status;
}

static void add_header(tn__text *text, bool big_endian, char kind, size_t size, const tn_shape *shape) {
    size_t start = text->length;
    tn__text_add(text, magic, MAGIC_BYTES);
    tn__text_add(text, "\1\0\0\0", 4);
    size_t dictionary = text->length;
    tn__text_format(text, "{'descr': '%c%c%zu', 'fortran_order': False, 'shape': (", big_endian ? '>' : '<', kind,
                    size);
    for (int axis = 0; axis < shape->rank; axis++)
        tn__text_format(text, "%" PRId64 ",", shape->size[axis]);
    tn__text_put(text, "), }");
    tn__text_format(text, "%*s\n", (int)(ALIGNMENT - 1 - (text->length - start) % ALIGNMENT), "");
    if (!text->failed)
        tn__pack((unsigned char *)text->data + dictionary - 2, 2, false, text->length - dictionary);
}

tn_status tn__npy_add_header(tn__text *text, tn_dtype type, const tn_shape *shape) {
    if (type == TN_BF16)
        return tn__raise(TN_ERR_TYPE, "NumPy's files cannot hold bf16; cast to f32, or save as .safetensors");
    add_header(text, tn__machine_is_big_endian(), kind_letters[tn__types[type].kind], tn__types[type].size, shape);
    return tn__text_check(text);
}

void tn__npy_add_string_header(tn__text *text, size_t characters) {
    add_header(text, false, 'U', characters, &(tn_shape){0});
}

tn_tensor tn__load_npy(tn_device *device, const char *path, const tn_load_options *options) {
    tn__source source;
    tn__npy_header header;
    tn_status status = tn__source_open_gzip(path, &source);
    if (status != TN_OK)
        return tn__failed(status);
    status = tn__npy_read_header(&source, false, &header);
    tn_tensor t =
        status == TN_OK ? tn__read_last_elements(device, &source, &header.stored, options) : tn__failed(status);
    tn__source_close(&source);
    return t;
}

tn_status tn__save_npy(tn_tensor t, const tn__tensor_info *info, const char *path, const tn_save_options *options) {
    (void)options;
    tn__text header = {0};
    tn_status status = tn__npy_add_header(&header, info->type, &info->shape);
    if (status == TN_OK)
        status =
            tn__save_elements(path, tn__is_gzip_name(path), header.data, header.length, t, tn__machine_is_big_endian());
    tn__text_free(&header);
    return status;
}
