#include "io/source.h"

#include "base/os.h"
#include "io/compression.h"
#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <string.h>

tn_status tn__source_open(const char *path, tn__source *source) {
    *source = (tn__source){.name = path};
    TN__TRY(tn__os_open(path, &source->file, &source->limit));
    source->is_measured = source->limit != UINT64_MAX;
    return TN_OK;
}

void tn__source_close(tn__source *source) {
    if (source->file)
        fclose(source->file);
    tn__close_compressed(source);
    *source = (tn__source){0};
}

tn_status tn__read_failure(const tn__source *source) {
    return tn__raise(TN_ERR_IO, "cannot read %s: %s", source->name, strerror(errno));
}

tn_status tn__source_some(tn__source *source, void *out, size_t bytes, size_t *got) {
    *got = 0;
    if (!source->file) {
        TN__TRY(tn__read_compressed(source, out, bytes, got));
    } else {
        *got = fread(out, 1, bytes, source->file);
        if (ferror(source->file))
            return tn__read_failure(source);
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
        return tn__read_failure(source);
    source->position = position;
    return TN_OK;
}

tn_status tn__blame_file(const char *name, tn_status status) {
    return status == TN_OK ? TN_OK : tn__raise(status, "%s: %s", name, tn__cause());
}
