#include "io/sink.h"

#include <errno.h>
#include <string.h>
#include <tenon/io.h>
#include <zlib.h>

void tn_remove_temporary_files(void) { tn__os_remove_temporaries(); }

static tn_status write_failure(const tn__sink *sink) {
    return tn__raise(TN_ERR_IO, "cannot write %s: %s", sink->replacement.path, strerror(errno));
}

tn_status tn__sink_begin(const char *path, bool gzip, tn__sink *sink) {
    *sink = (tn__sink){0};
    TN__TRY(tn__os_replace_begin(path, &sink->replacement));
    if (!gzip)
        return TN_OK;
    int descriptor = tn__os_duplicate(sink->replacement.file);
    if (descriptor < 0)
        return tn__sink_end(sink, write_failure(sink));
    sink->gzip = gzdopen(descriptor, "wb");
    if (!sink->gzip)
        tn__os_close(descriptor);
    return sink->gzip ? TN_OK : tn__sink_end(sink, tn__out_of_memory());
}

tn_status tn__sink_write(tn__sink *sink, const void *bytes, size_t count) {
    if (count == 0)
        return TN_OK;
    size_t written =
        sink->gzip ? gzfwrite(bytes, 1, count, sink->gzip) : fwrite(bytes, 1, count, sink->replacement.file);
    return written == count ? TN_OK : write_failure(sink);
}

tn_status tn__sink_write_text(tn__sink *sink, tn__text *text) {
    TN__TRY(tn__text_check(text));
    TN__TRY(tn__sink_write(sink, text->data, text->length));
    text->length = 0;
    return TN_OK;
}

tn_status tn__sink_end(tn__sink *sink, tn_status status) {
    if (sink->gzip && gzclose_w(sink->gzip) != Z_OK && status == TN_OK)
        status = write_failure(sink);
    return tn__os_replace_end(&sink->replacement, status);
}
