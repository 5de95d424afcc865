/* The writers of the text formats: tables, and Matrix Market's arrays and coordinates. */
#include "io/format.h"
#include "io/market.h"
#include "io/number.h"
#include "io/sink.h"
#include "ops/primitive.h"
#include "runtime/storage.h"
#include <inttypes.h>

enum { FLUSH_BYTES = 1 << 16 };

typedef struct writer {
    tn__sink sink;
    tn__text text;
    void *locale;
    tn_dtype type;
    int64_t columns, written;
    char separator;
} writer;

static tn_status begin(writer *out, const char *path) {
    tn_status status = tn__sink_begin(path, tn__is_gzip_name(path), &out->sink);
    if (status == TN_OK)
        out->locale = tn__os_c_locale_begin();
    else
        tn__text_free(&out->text);
    return status;
}

static tn_status end(writer *out, tn_status status) {
    tn__os_c_locale_end(out->locale);
    if (status == TN_OK)
        status = tn__sink_write_text(&out->sink, &out->text);
    tn__text_free(&out->text);
    return tn__sink_end(&out->sink, status);
}

static tn_status write_number(writer *out, tn__scalar value) {
    tn__add_number(&out->text, out->type, value);
    tn__text_add(&out->text, ++out->written % out->columns ? &out->separator : "\n", 1);
    return out->text.length < FLUSH_BYTES ? tn__text_check(&out->text) : tn__sink_write_text(&out->sink, &out->text);
}

static tn_status drain(const void *piece, size_t bytes, void *user) {
    writer *out = user;
    for (size_t done = 0; done < bytes; done += tn_dtype_size(out->type))
        TN__TRY(write_number(out, tn__scalar_load((const char *)piece + done, out->type)));
    return TN_OK;
}

tn_status tn__save_table(tn_tensor t, const tn__tensor_info *info, const char *path, const tn_save_options *options) {
    (void)options;
    if (tn__is_complex(info->type))
        return tn__raise(TN_ERR_TYPE, "a table cannot hold complex numbers; save as .npy or .mtx");
    if (info->shape.rank > 2 || info->count == 0)
        return tn__raise(TN_ERR_SHAPE, "a table holds at least one number, on at most 2 axes, not %s",
                         tn__tensor_label(info).text);
    bool has_tabs = tn__has_extension(path, ".tsv") || tn__has_extension(path, ".tab");
    bool has_blanks = tn__has_extension(path, ".txt") || tn__has_extension(path, ".dat");
    writer out = {.type = info->type,
                  .columns = info->shape.rank == 2 ? info->shape.size[1] : 1,
                  .separator = (char)(has_tabs     ? '\t'
                                      : has_blanks ? ' '
                                                   : ',')};
    TN__TRY(begin(&out, path));
    return end(&out, tn__read_stream(t, drain, &out));
}

static void add_banner(writer *out, const char *layout, tn_dtype type, int64_t rows, int64_t columns) {
    const char *field = tn__is_complex(type) ? "complex"
                        : tn__is_float(type) ? "real"
                        : type == TN_U64     ? "unsigned-integer"
                                             : "integer";
    tn__text_format(&out->text, "%%%%MatrixMarket matrix %s %s general\n%" PRId64 " %" PRId64, layout, field, rows,
                    columns);
}

/* A vector is written as a column, since few programs read Matrix Market's own vectors. */
tn_status tn__save_market(tn_tensor t, const tn__tensor_info *info, const char *path, const tn_save_options *options) {
    (void)options;
    if (info->shape.rank != 1 && info->shape.rank != 2)
        return tn__raise(TN_ERR_SHAPE, "Matrix Market holds a vector or a matrix, not %s", tn__tensor_label(info).text);
    int64_t rows = info->shape.size[0], columns = info->shape.rank == 2 ? info->shape.size[1] : 1;
    tn_tensor by_columns = tn__view(t, &(tn__layout){.shape = {2, {columns, rows}}, .stride = {1, columns}});
    writer out = {.type = tn__part_type(info->type), .columns = tn__is_complex(info->type) ? 2 : 1, .separator = ' '};
    add_banner(&out, "array", info->type, rows, columns);
    tn__text_put(&out.text, "\n");
    TN__TRY(begin(&out, path));
    return end(&out, tn__read_stream(by_columns, drain, &out));
}

static tn_status write_entries(writer *out, int64_t entries, tn_status (*next)(tn__market_batch *batch, void *user),
                               void *user) {
    while (out->written < entries * out->columns) {
        tn__market_batch batch;
        TN__TRY(next(&batch, user));
        for (size_t i = 0; i < batch.count; i++) {
            tn__text_format(&out->text, "%" PRId64 " %" PRId64 " ", batch.rows[i] + 1, batch.columns[i] + 1);
            for (int64_t part = 0; part < out->columns; part++)
                TN__TRY(write_number(out, *batch.values++));
        }
    }
    return TN_OK;
}

tn_status tn__market_write(const char *path, int64_t rows, int64_t columns, int64_t entries, tn_dtype type,
                           tn_status (*next)(tn__market_batch *batch, void *user), void *user) {
    writer out = {.type = tn__part_type(type), .columns = tn__is_complex(type) ? 2 : 1, .separator = ' '};
    add_banner(&out, "coordinate", type, rows, columns);
    tn__text_format(&out.text, " %" PRId64 "\n", entries);
    TN__TRY(begin(&out, path));
    return end(&out, write_entries(&out, entries, next, user));
}
