/* From a file's name and options to the code of its format. */
#include "io/format.h"

#include "base/dtype.h"
#include "base/memory.h"
#include <string.h>

static const struct {
    const char *extensions[5];
    tn__loader *load;
    tn__saver *save;
    bool may_be_gzipped, is_archive;
} formats[] = {
    [TN_FORMAT_NPY] = {{".npy"}, tn__load_npy, tn__save_npy, .may_be_gzipped = true},
    [TN_FORMAT_NPZ] = {{".npz"}, tn__load_member, tn__save_member, .is_archive = true},
    [TN_FORMAT_SAFETENSORS] = {{".safetensors", ".safetensors.index.json"},
                               tn__load_member,
                               tn__save_member,
                               .is_archive = true},
    [TN_FORMAT_TABLE] = {{".csv", ".tsv", ".tab", ".txt", ".dat"},
                         tn__load_table,
                         tn__save_table,
                         .may_be_gzipped = true},
    [TN_FORMAT_MATRIX_MARKET] = {{".mtx", ".mm"}, tn__load_market, tn__save_market, .may_be_gzipped = true},
    [TN_FORMAT_IDX] = {{".idx", "-ubyte", "-int"}, tn__load_idx, tn__save_idx, .may_be_gzipped = true},
    [TN_FORMAT_RAW] = {{".bin", ".raw"}, tn__load_raw, tn__save_raw, .may_be_gzipped = false},
    [TN_FORMAT_GGUF] = {{".gguf"}, tn__load_member, tn__save_member, .is_archive = true},
};

/* Not tolower, which follows the locale. `suffix` is in lower case. */
static bool ends_with(const char *text, size_t length, const char *suffix) {
    size_t count = strlen(suffix);
    if (count > length)
        return false;
    for (text += length - count; *suffix; text++, suffix++)
        if ((*text >= 'A' && *text <= 'Z' ? *text - 'A' + 'a' : *text) != *suffix)
            return false;
    return true;
}

bool tn__is_gzip_name(const char *path) { return ends_with(path, strlen(path), ".gz"); }

bool tn__has_extension(const char *path, const char *extension) {
    return ends_with(path, strlen(path) - (tn__is_gzip_name(path) ? strlen(".gz") : 0), extension);
}

tn_format tn_format_of(const char *path) {
    for (size_t format = 0; path && format < TN__COUNT(formats); format++)
        for (size_t i = 0; i < TN__COUNT(formats->extensions) && formats[format].extensions[i]; i++)
            if (tn__has_extension(path, formats[format].extensions[i]))
                return (tn_format)format;
    return TN_FORMAT_AUTO;
}

static tn_status settle_format(const char *path, tn_format *format) {
    if (!path)
        return tn__raise(TN_ERR_ARGUMENT, "the path is NULL");
    if ((size_t)*format >= TN__COUNT(formats))
        return tn__raise(TN_ERR_ARGUMENT, "%d is no format", (int)*format);
    if (*format != TN_FORMAT_AUTO)
        return TN_OK;
    *format = tn_format_of(path);
    if (*format == TN_FORMAT_AUTO)
        return tn__raise(TN_ERR_ARGUMENT,
                         "%s: the name tells no format; use .npy, .npz, .safetensors, .gguf, .csv, .tsv, .txt, .mtx, "
                         ".idx or .bin",
                         path);
    if (tn__is_gzip_name(path) && !formats[*format].may_be_gzipped)
        return tn__raise(TN_ERR_UNSUPPORTED, "%s: this format cannot be gzipped", path);
    return TN_OK;
}

static const tn_load_options load_defaults = {.size = sizeof load_defaults, .shape = {1, {-1}}, .skip_rows = -1};
static const tn_save_options save_defaults = {.size = sizeof save_defaults, .key = "arr_0"};

void tn_load_defaults(tn_load_options *options, size_t size) {
    tn__give_options(options, size, &load_defaults, sizeof load_defaults);
}

void tn_save_defaults(tn_save_options *options, size_t size) {
    tn__give_options(options, size, &save_defaults, sizeof save_defaults);
}

tn_status tn__load_options(const char *path, const tn_load_options *given, tn_load_options *options) {
    *options = load_defaults;
    TN__TRY(tn__take_options(options, sizeof *options, given));
    TN__TRY(settle_format(path, &options->format));
    if (options->has_type && !tn__is_type(options->type))
        return tn__raise(TN_ERR_TYPE, "%d is no type", (int)options->type);
    if (options->has_type && tn__is_complex(options->type) && options->format == TN_FORMAT_TABLE)
        return tn__raise(TN_ERR_TYPE, "%s is a table, which holds no complex numbers", path);
    if (options->key && !formats[options->format].is_archive)
        return tn__raise(TN_ERR_ARGUMENT, "%s is no archive, so it has no key \"%s\"", path, options->key);
    if (options->columns && options->format != TN_FORMAT_TABLE)
        return tn__raise(TN_ERR_ARGUMENT, "%s is no table, so its columns cannot be picked", path);
    if (options->skipped_rows)
        *options->skipped_rows = 0;
    if (options->decimal_mark && !strchr(".,", options->decimal_mark))
        return tn__raise(TN_ERR_ARGUMENT, "the decimal mark must be a point or a comma");
    if (options->separator && !strchr(",;\t| ", options->separator))
        return tn__raise(TN_ERR_ARGUMENT, "the separator must be a comma, a semicolon, a tab, a bar or a space");
    return TN_OK;
}

tn_status tn__save_options(const char *path, const tn_save_options *given, tn_save_options *options) {
    *options = save_defaults;
    TN__TRY(tn__take_options(options, sizeof *options, given));
    TN__TRY(settle_format(path, &options->format));
    if (options->metadata_count && !formats[options->format].is_archive)
        return tn__raise(TN_ERR_ARGUMENT, "%s is no archive, so it cannot hold metadata", path);
    return TN_OK;
}

static tn_tensor load(tn_device *dev, const char *path, const tn_load_options *given) {
    tn_load_options options;
    tn_status status = tn__load_options(path, given, &options);
    return status == TN_OK ? formats[options.format].load(dev, path, &options) : tn__failed(status);
}

tn_tensor tn_load(tn_device *dev, const char *path) {
    tn__enter(__func__);
    return tn__leave(load(dev, path, NULL));
}

tn_tensor tn_load_with(tn_device *dev, const char *path, const tn_load_options *options) {
    tn__enter(__func__);
    return tn__leave(load(dev, path, options));
}

static tn_status save(tn_tensor t, const char *path, const tn_save_options *given) {
    tn_save_options options;
    tn__tensor_info info;
    if (!tn__inspect_tensor(t, &info))
        return tn__frame_status();
    TN__TRY(tn__save_options(path, given, &options));
    return formats[options.format].save(t, &info, path, &options);
}

tn_status tn_save(tn_tensor t, const char *path) {
    tn__enter(__func__);
    return tn__leave_status(save(t, path, NULL));
}

tn_status tn_save_with(tn_tensor t, const char *path, const tn_save_options *options) {
    tn__enter(__func__);
    return tn__leave_status(save(t, path, options));
}
