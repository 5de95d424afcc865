#include "io/compression.h"

#include <errno.h>
#include <limits.h>
#include <string.h>
#include <zip.h>
#include <zlib.h>

enum { GZIP_BUFFER = 1 << 17 };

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

static tn_status read_gzip(tn__source *source, void *out, size_t bytes, size_t *got) {
    int code;
    *got = gzfread(out, 1, bytes, source->gzip);
    gzerror(source->gzip, &code);
    if (code == Z_ERRNO)
        return tn__read_failure(source);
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

tn_status tn__read_compressed(tn__source *source, void *out, size_t bytes, size_t *got) {
    return source->gzip ? read_gzip(source, out, bytes, got) : read_member(source, out, bytes, got);
}

void tn__close_compressed(tn__source *source) {
    if (source->gzip)
        gzclose_r(source->gzip);
    if (source->member)
        zip_fclose(source->member);
}

tn_status tn__begin_gzip(tn__sink *sink) {
    int descriptor = tn__os_duplicate(sink->replacement.file);
    if (descriptor < 0)
        return tn__sink_end(sink, tn__write_failure(sink));
    sink->gzip = gzdopen(descriptor, "wb");
    if (!sink->gzip)
        tn__os_close(descriptor);
    return sink->gzip ? TN_OK : tn__sink_end(sink, tn__out_of_memory());
}

size_t tn__write_gzip(tn__sink *sink, const void *bytes, size_t count) { return gzfwrite(bytes, 1, count, sink->gzip); }
bool tn__end_gzip(tn__sink *sink) { return gzclose_w(sink->gzip) == Z_OK; }
