/* NumPy's .npz: a zip archive of .npy files. One that holds a single string is metadata. */
#include "base/memory.h"
#include "io/archive.h"
#include "io/npy.h"
#include <errno.h>
#include <iconv.h>
#include <string.h>
#include <zip.h>

static const char extension[] = ".npy";

enum { MAX_STRING_BYTES = 100000000, UTF32_BYTES = 4 };

/* Converts between encodings into `out`, and gives the bytes written. */
static tn_status transcode(const char *from, const char *in, size_t bytes, const char *to, char *out, size_t *room) {
    iconv_t converter = iconv_open(to, from);
    if ((intptr_t)converter == -1)
        return tn__raise(TN_ERR_UNSUPPORTED, "this system cannot convert %s to %s", from, to);
    size_t left = *room, outcome = iconv(converter, (char **)&in, &bytes, &out, &left);
    iconv_close(converter);
    *room -= left;
    return outcome == SIZE_MAX ? tn__raise(TN_ERR_FORMAT, "a string is not valid %s", from) : TN_OK;
}

/* A member that is being read, with a name for messages. */
typedef struct reading {
    tn__source source;
    tn__npy_header header;
    char label[512];
} reading;

/* Opens a member and reads its header. Close its source whatever the outcome. */
static tn_status begin_reading(tn_archive *archive, uint64_t index, reading *member) {
    zip_stat_t info;
    member->source = (tn__source){.name = member->label, .is_measured = true};
    if (zip_stat_index(archive->zip, index, 0, &info) != 0)
        return tn__raise(TN_ERR_FORMAT, "%s: %s", archive->path, zip_strerror(archive->zip));
    snprintf(member->label, sizeof member->label, "%s:%s", archive->path, info.name);
    if (info.size / TN__DEFLATE_RATIO > archive->source.limit)
        return tn__raise(TN_ERR_FORMAT, "%s: promises more bytes than the archive can hold", member->label);
    member->source.limit = info.size;
    member->source.member = zip_fopen_index(archive->zip, index, 0);
    if (!member->source.member)
        return tn__raise(TN_ERR_FORMAT, "%s: %s", member->label, zip_strerror(archive->zip));
    return tn__npy_read_header(&member->source, true, &member->header);
}

static tn_status list_string(tn_archive *archive, const char *key, size_t length, reading *member) {
    size_t bytes = member->header.string_bytes, room = bytes;
    if (bytes > MAX_STRING_BYTES)
        return tn__raise(TN_ERR_FORMAT, "%s: the string is past the limit of %d bytes", member->label,
                         MAX_STRING_BYTES);
    TN__TRY(tn__source_expect(&member->source, bytes));
    char *stored = tn__allocate_zeroed(2, bytes + 1);
    if (!stored)
        return tn__out_of_memory();
    char *value = stored;
    tn_status status = tn__source_read(&member->source, stored, bytes);
    if (status == TN_OK)
        status = tn__source_finish(&member->source);
    if (status == TN_OK && member->header.string_kind == 'U') {
        const char *encoding = member->header.stored.is_big_endian ? "UTF-32BE" : "UTF-32LE";
        value += bytes;
        status = tn__blame_file(member->label, transcode(encoding, stored, bytes, "UTF-8", value, &room));
    }
    if (status == TN_OK)
        status = tn__archive_add_metadata(archive, key, length, value);
    tn__free(stored);
    return status;
}

/* Files of other kinds, which zip tools like to add, are passed over. */
static tn_status list_member(tn_archive *archive, uint64_t index) {
    const char *name = zip_get_name(archive->zip, index, 0);
    if (!name)
        return tn__raise(TN_ERR_FORMAT, "%s: %s", archive->path, zip_strerror(archive->zip));
    size_t length = strlen(name) - strlen(extension);
    if (strlen(name) < strlen(extension) || strcmp(name + length, extension) != 0 || strstr(name, "__MACOSX/") == name)
        return TN_OK;
    reading member = {0};
    tn_status status = begin_reading(archive, index, &member);
    if (status == TN_OK && member.header.string_kind)
        status = list_string(archive, name, length, &member);
    else
        status = tn__archive_add(archive, name, length,
                                 (tn__archive_entry){.stored = member.header.stored, .place = index}, status);
    tn__source_close(&member.source);
    return status;
}

static tn_status zip_failure(tn_status status, const char *path, const char *what, int code) {
    zip_error_t error;
    zip_error_init_with_code(&error, code);
    tn__set_cause("%s: %s: %s", path, what, zip_error_strerror(&error));
    zip_error_fini(&error);
    return status;
}

static tn_status open_npz(tn_archive *archive) {
    int code = 0;
    TN__TRY(tn__source_open(archive->path, &archive->source));
    archive->zip = zip_open(archive->path, ZIP_RDONLY, &code);
    if (!archive->zip)
        return zip_failure(TN_ERR_FORMAT, archive->path, "not an .npz, or truncated", code);
    for (int64_t index = 0; index < zip_get_num_entries(archive->zip, 0); index++)
        TN__TRY(list_member(archive, (uint64_t)index));
    return TN_OK;
}

static tn_tensor load_npz(tn_device *device, tn_archive *archive, const tn__archive_entry *listed,
                          const tn_load_options *options) {
    reading member;
    tn_status status = begin_reading(archive, listed->place, &member);
    tn_tensor t =
        status == TN_OK ? tn__read_last_elements(device, &member.source, &listed->stored, options) : tn__failed(status);
    tn__source_close(&member.source);
    return t;
}

static void close_npz(tn_archive *archive) {
    if (archive->zip)
        zip_discard(archive->zip);
    tn__source_close(&archive->source);
}

/* A member that is being written. libzip asks for the bytes of one member after another as it closes the archive, so
 * only one tensor is in host memory at a time. */
typedef struct writing {
    tn__text header;
    tn_tensor tensor; /* TN_NONE for a string, which follows its header */
    char *elements;
    size_t bytes, position;
    tn_status *status; /* the first failure, shared by all */
} writing;

static zip_int64_t fetch_elements(writing *member) {
    member->position = 0;
    if (tn__is_none(member->tensor))
        return 0;
    member->elements = tn__allocate(member->bytes, 1);
    *member->status = member->elements ? tn_read(member->tensor, member->elements, member->bytes) : tn__out_of_memory();
    return *member->status == TN_OK ? 0 : -1;
}

static zip_int64_t hand_over(writing *member, void *out, size_t room) {
    size_t head = member->header.length, at = member->position;
    size_t left = at < head ? head - at : head + member->bytes - at, count = left < room ? left : room;
    if (count)
        memcpy(out, at < head ? member->header.data + at : member->elements + (at - head), count);
    member->position += count;
    return (zip_int64_t)count;
}

static zip_int64_t serve(void *user, void *data, zip_uint64_t room, zip_source_cmd_t command) {
    writing *member = user;
    switch (command) {
    case ZIP_SOURCE_SUPPORTS:
        return ZIP_SOURCE_SUPPORTS_READABLE;
    case ZIP_SOURCE_STAT: {
        zip_stat_t *info = data;
        zip_stat_init(info);
        info->size = member->header.length + member->bytes;
        info->valid |= ZIP_STAT_SIZE;
        return sizeof *info;
    }
    case ZIP_SOURCE_OPEN:
        return fetch_elements(member);
    case ZIP_SOURCE_READ:
        return hand_over(member, data, room);
    case ZIP_SOURCE_ERROR:
        memcpy(data, (int[]){ZIP_ER_READ, 0}, 2 * sizeof(int));
        return 2 * sizeof(int);
    default: /* the end of reading, or of the source */
        tn__free(member->elements);
        member->elements = NULL;
        return 0;
    }
}

static tn_status prepare_tensor(writing *member, tn_tensor t) {
    tn__stored stored = {.type = tn_dtype_of(t), .shape = tn_shape_of(t)};
    member->tensor = t;
    member->bytes = tn__stored_bytes(&stored);
    return tn__npy_add_header(&member->header, stored.type, &stored.shape);
}

/* NumPy has no string type of length 0, and pads with NULs. */
static tn_status prepare_string(writing *member, const char *value) {
    size_t length = *value ? strlen(value) : 1, bytes = UTF32_BYTES * length;
    char *wide = tn__allocate(length, UTF32_BYTES);
    tn_status status = wide ? transcode("UTF-8", value, length, "UTF-32LE", wide, &bytes) : tn__out_of_memory();
    if (status == TN_OK) {
        tn__npy_add_string_header(&member->header, bytes / UTF32_BYTES);
        tn__text_add(&member->header, wide, bytes);
        status = tn__text_check(&member->header);
    }
    tn__free(wide);
    return status;
}

static tn_status add_member(zip_t *zip, const char *name, writing *member, bool compress) {
    enum { FIRST_DOS_DATE = 1 << 5 | 1 }; /* so that the same tensors give the same file */
    tn__text file = {0};
    tn__text_format(&file, "%s%s", name, extension);
    zip_source_t *source = file.failed ? NULL : zip_source_function(zip, serve, member);
    zip_int64_t index = source ? zip_file_add(zip, file.data, source, ZIP_FL_ENC_UTF_8) : -1;
    tn__text_free(&file);
    if (!source)
        return tn__out_of_memory();
    if (index < 0)
        zip_source_free(source);
    if (index < 0 || zip_file_set_dostime(zip, (uint64_t)index, 0, FIRST_DOS_DATE, 0) != 0 ||
        zip_set_file_compression(zip, (uint64_t)index, compress ? ZIP_CM_DEFLATE : ZIP_CM_STORE, compress ? 6 : 0) != 0)
        return tn__raise(TN_ERR_ARGUMENT, "cannot add \"%s\" to an .npz: %s", name, zip_strerror(zip));
    return TN_OK;
}

/* Where libzip writes. Given a name instead, it would make a temporary file of its own. */
typedef struct output {
    FILE *file;
    zip_error_t error;
} output;

static zip_int64_t checked(output *out, bool done, zip_int64_t result) {
    if (!done)
        zip_error_set(&out->error, ZIP_ER_WRITE, errno);
    return done ? result : -1;
}

static zip_int64_t receive(void *user, void *data, zip_uint64_t bytes, zip_source_cmd_t command) {
    output *out = user;
    const zip_source_args_seek_t *seek = data;
    switch (command) {
    case ZIP_SOURCE_SUPPORTS:
        return ZIP_SOURCE_SUPPORTS_WRITABLE;
    case ZIP_SOURCE_STAT: /* there is no old archive */
        zip_stat_init(data);
        ((zip_stat_t *)data)->size = 0;
        ((zip_stat_t *)data)->valid |= ZIP_STAT_SIZE;
        return sizeof(zip_stat_t);
    case ZIP_SOURCE_WRITE:
        return checked(out, fwrite(data, 1, bytes, out->file) == bytes, (zip_int64_t)bytes);
    case ZIP_SOURCE_SEEK_WRITE:
        return checked(out, fseek(out->file, seek->offset, seek->whence) == 0, 0);
    case ZIP_SOURCE_TELL_WRITE:
        return ftell(out->file);
    case ZIP_SOURCE_ERROR:
        return zip_error_to_data(&out->error, data, bytes);
    default: /* the sink commits the file, or drops it */
        return 0;
    }
}

static tn_status write_members(const tn__contents *contents, const tn__replacement *file, writing *members,
                               size_t count) {
    const tn_save_options *options = contents->options;
    output out = {.file = file->file};
    zip_source_t *target = zip_source_function_create(receive, &out, NULL);
    zip_t *zip = target ? zip_open_from_source(target, ZIP_CREATE | ZIP_TRUNCATE, NULL) : NULL;
    if (!zip) {
        zip_source_free(target);
        return tn__out_of_memory();
    }
    tn_status status = TN_OK;
    for (size_t i = 0; status == TN_OK && i < count; i++) {
        bool is_tensor = i < contents->count;
        size_t entry = i - contents->count;
        members[i].status = &status;
        status = is_tensor ? prepare_tensor(&members[i], contents->tensors[i])
                           : prepare_string(&members[i], options->metadata_values[entry]);
        if (status == TN_OK)
            status = add_member(zip, is_tensor ? contents->names[i] : options->metadata_keys[entry], &members[i],
                                options->compress);
    }
    if (status == TN_OK && zip_close(zip) == 0)
        return TN_OK;
    if (status == TN_OK)
        status = tn__raise(TN_ERR_IO, "cannot write %s: %s", file->path, zip_strerror(zip));
    zip_discard(zip);
    return status;
}

static tn_status save_npz(const tn__contents *contents, const char *path) {
    static const char empty_zip[22] = "PK\5\6"; /* libzip would remove an archive without members */
    size_t count = contents->count + contents->options->metadata_count;
    tn__sink sink;
    TN__TRY(tn__sink_begin(path, false, &sink));
    if (count == 0)
        return tn__sink_end(&sink, tn__sink_write(&sink, empty_zip, sizeof empty_zip));
    writing *members = tn__allocate_zeroed(count, sizeof *members);
    tn_status status = members ? write_members(contents, &sink.replacement, members, count) : tn__out_of_memory();
    for (size_t i = 0; members && i < count; i++)
        tn__text_free(&members[i].header);
    tn__free(members);
    return tn__sink_end(&sink, status);
}

const tn__archive_format tn__npz_format = {open_npz, load_npz, close_npz, save_npz};
