#include "io/sink.h"

#include "io/compression.h"
#include <errno.h>
#include <string.h>
#include <tenon/io.h>

void tn_remove_temporary_files(void) { tn__os_remove_temporaries(); }

tn_status tn__write_failure(const tn__sink *sink) {
    return tn__raise(TN_ERR_IO, "cannot write %s: %s", sink->replacement.path, strerror(errno));
}

tn_status tn__sink_begin(const char *path, bool gzip, tn__sink *sink) {
    *sink = (tn__sink){0};
    TN__TRY(tn__os_replace_begin(path, &sink->replacement));
    return gzip ? tn__begin_gzip(sink) : TN_OK;
}

tn_status tn__sink_write(tn__sink *sink, const void *bytes, size_t count) {
    if (count == 0)
        return TN_OK;
    size_t written = sink->gzip ? tn__write_gzip(sink, bytes, count) : fwrite(bytes, 1, count, sink->replacement.file);
    return written == count ? TN_OK : tn__write_failure(sink);
}

tn_status tn__sink_write_text(tn__sink *sink, tn__text *text) {
    TN__TRY(tn__text_check(text));
    TN__TRY(tn__sink_write(sink, text->data, text->length));
    text->length = 0;
    return TN_OK;
}

tn_status tn__sink_end(tn__sink *sink, tn_status status) {
    if (sink->gzip && !tn__end_gzip(sink) && status == TN_OK)
        status = tn__write_failure(sink);
    return tn__os_replace_end(&sink->replacement, status);
}
