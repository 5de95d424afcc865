#include "io/source.h"

#include "base/os.h"
#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <string.h>
#include <zip.h>
#include <zlib.h>

enum { GZIP_BUFFER = 1 << 17 };

tn_status tn__source_open(const char *path, tn__source *source) {
    *source = (tn__source){.name = path};
    TN__TRY(tn__os_open(path, &source->file, &source->limit));
    source->is_measured = source->limit != UINT64_MAX;
    return TN_OK;
}

tn_status tn__source_open_gzip(const char *path, tn__source *source) {
    TN__TRY(tn__source_open(path, source));
    source->gzip = gzopen(path, "rbe");
    fclose(source->file);
    source->file = NULL;
    if (!source->gzip)
        return tn__raise(TN_ERR_IO, "cannot open %s: %s", path, strerror(errno));
    gzbuffer(source->gzip, GZIP_BUFFER);
    if (source->is_measured && !gzdirect(source->gzip)) {
        source->limit *= TN__DEFLATE_RATIO;
        source->is_measured = false;
    }
    return TN_OK;
}

void tn__source_close(tn__source *source) {
    if (source->file)
        fclose(source->file);
    if (source->gzip)
        gzclose_r(source->gzip);
    if (source->member)
        zip_fclose(source->member);
    *source = (tn__source){0};
}

static tn_status read_failure(const tn__source *source) {
    return tn__raise(TN_ERR_IO, "cannot read %s: %s", source->name, strerror(errno));
}

static tn_status read_gzip(tn__source *source, void *out, size_t bytes, size_t *got) {
    int code;
    *got = gzfread(out, 1, bytes, source->gzip);
    gzerror(source->gzip, &code);
    if (code == Z_ERRNO)
        return read_failure(source);
    if (code == Z_MEM_ERROR)
        return tn__out_of_memory();
    if (code != Z_OK)
        return tn__raise(TN_ERR_FORMAT, "%s: the gzip stream is %s", source->name,
                         code == Z_BUF_ERROR ? "truncated" : "damaged");
    return TN_OK;
}

static tn_status read_member(tn__source *source, char *out, size_t bytes, size_t *got) {
    for (zip_int64_t step = 1; step > 0 && *got < bytes; *got += (size_t)step) {
        step = zip_fread(source->member, out + *got, bytes - *got < INT_MAX ? bytes - *got : INT_MAX);
        if (step < 0)
            return tn__raise(TN_ERR_FORMAT, "%s: %s", source->name, zip_file_strerror(source->member));
    }
    return TN_OK;
}

tn_status tn__source_some(tn__source *source, void *out, size_t bytes, size_t *got) {
    *got = 0;
    if (source->gzip) {
        TN__TRY(read_gzip(source, out, bytes, got));
    } else if (source->member) {
        TN__TRY(read_member(source, out, bytes, got));
    } else {
        *got = fread(out, 1, bytes, source->file);
        if (ferror(source->file))
            return read_failure(source);
    }
    source->position += *got;
    return TN_OK;
}

static tn_status truncated(const tn__source *source, uint64_t needed, const char *bound, uint64_t held) {
    return tn__raise(TN_ERR_FORMAT, "%s: truncated: it needs %" PRIu64 " bytes and holds %s%" PRIu64, source->name,
                     needed, bound, held);
}

tn_status tn__source_read(tn__source *source, void *out, size_t bytes) {
    size_t got;
    TN__TRY(tn__source_some(source, out, bytes, &got));
    return got == bytes ? TN_OK : truncated(source, source->position + (bytes - got), "", source->position);
}

tn_status tn__source_expect(const tn__source *source, uint64_t bytes) {
    if (source->position <= source->limit && bytes <= source->limit - source->position)
        return TN_OK;
    return truncated(source, source->position + bytes, source->is_measured ? "" : "at most ", source->limit);
}

tn_status tn__source_finish(tn__source *source) {
    char extra;
    size_t got;
    TN__TRY(tn__source_some(source, &extra, 1, &got));
    if (got)
        return tn__raise(TN_ERR_FORMAT, "%s: more data follows the %" PRIu64 " bytes that its shape accounts for",
                         source->name, source->position - 1);
    return TN_OK;
}

tn_status tn__source_seek(tn__source *source, uint64_t position) {
    if (position > source->limit || position > LONG_MAX)
        return truncated(source, position, "", source->limit);
    if (position != source->position && fseek(source->file, (long)position, SEEK_SET) != 0)
        return read_failure(source);
    source->position = position;
    return TN_OK;
}

tn_status tn__blame_file(const char *name, tn_status status) {
    return status == TN_OK ? TN_OK : tn__raise(status, "%s: %s", name, tn__cause());
}
