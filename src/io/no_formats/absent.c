/* A build without zlib, libzip and libcsv has no gzip and no .npz, and reads no tables. */
#include "io/archive.h"
#include "io/compression.h"
#include "io/format.h"

static tn_status refuse(const char *path) {
    return tn__raise(TN_ERR_UNSUPPORTED, "%s: Tenon was built without gzip, .npz and the reading of tables", path);
}

tn_status tn__source_open_gzip(const char *path, tn__source *source) {
    return tn__is_gzip_name(path) ? refuse(path) : tn__source_open(path, source);
}

tn_status tn__read_compressed(tn__source *source, void *out, size_t bytes, size_t *got) {
    (void)out, (void)bytes, (void)got;
    return refuse(source->name);
}

void tn__close_compressed(tn__source *source) { (void)source; }
tn_status tn__begin_gzip(tn__sink *sink) { return tn__sink_end(sink, refuse(sink->replacement.path)); }
size_t tn__write_gzip(tn__sink *sink, const void *bytes, size_t count) {
    return (void)sink, (void)bytes, (void)count, 0;
}
bool tn__end_gzip(tn__sink *sink) { return (void)sink, false; }

static tn_status open_npz(tn_archive *archive) { return refuse(archive->path); }
static tn_status save_npz(const tn__contents *contents, const char *path) { return (void)contents, refuse(path); }

const tn__archive_format tn__npz_format = {.open = open_npz, .close = tn__close_source, .save = save_npz};

tn_tensor tn__load_table(tn_device *device, const char *path, const tn_load_options *options) {
    (void)device, (void)options;
    return tn__failed(refuse(path));
}
