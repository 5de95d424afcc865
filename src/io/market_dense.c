/* A Matrix Market file as a dense tensor. */
#include "base/memory.h"
#include "io/format.h"
#include "io/market.h"
#include "io/number.h"
#include "io/source.h"
#include <inttypes.h>
#include <tenon/complex.h>
#include <tenon/elementwise.h>

typedef struct dense {
    char *elements;
    tn_dtype type;
    int64_t columns;
    const char *path;
} dense;

/* Duplicates add up. The first is stored as it is, which keeps the sign of a zero. */
static tn_status add_entries(const tn__market_batch *batch, const dense *matrix) {
    size_t size = tn_dtype_size(matrix->type);
    for (size_t i = 0; i < batch->count; i++) {
        char *element = matrix->elements + (size_t)(batch->rows[i] * matrix->columns + batch->columns[i]) * size;
        tn__scalar sum = batch->values[i], before = tn__scalar_load(element, matrix->type);
        if (tn__scalar_cast(before, matrix->type, TN_BOOL).u64 && !tn__sum_numbers(matrix->type, &sum, before))
            return tn__raise(TN_ERR_FORMAT,
                             "%s: the entries at (%" PRId64 ", %" PRId64 ") add up to more than %s holds", matrix->path,
                             batch->rows[i] + 1, batch->columns[i] + 1, tn_dtype_name(matrix->type));
        tn__scalar_store(element, matrix->type, sum);
    }
    return TN_OK;
}

static tn_status add_batches(const tn__market_batch *batches, int count, void *matrix) {
    for (int i = 0; i < count; i++)
        TN__TRY(add_entries(&batches[i], matrix));
    return TN_OK;
}

static tn_status read_dense(tn__market *market, const tn_shape *shape, dense *matrix) {
    TN__TRY(tn__blame_file(matrix->path, tn__shape_check(shape)));
    matrix->elements = tn__allocate_zeroed((size_t)tn__shape_count(shape), tn_dtype_size(matrix->type));
    if (!matrix->elements)
        return tn__raise(TN_ERR_MEMORY, "%s: out of host memory for a dense %s", matrix->path,
                         tn__label_of(matrix->type, shape).text);
    return tn__market_read(market, matrix->type, add_batches, matrix);
}

static tn_tensor load(tn_device *device, const char *path, const tn_dtype *type, tn__market_part part) {
    tn__market *market;
    tn__market_header header;
    tn_status status = tn__market_open(path, &market, &header);
    if (status != TN_OK)
        return tn__failed(status);
    tn_shape shape = {header.is_vector ? 1 : 2, {header.rows, header.columns}};
    dense matrix = {.type = type ? *type : header.type, .columns = header.columns, .path = path};
    if (tn__is_complex(matrix.type)) {
        tn__market_close(market);
        tn_dtype real = tn__part_type(matrix.type);
        if (!tn__is_complex(header.type))
            return tn_cast(load(device, path, &real, TN__MARKET_WHOLE), matrix.type);
        tn_tensor first = load(device, path, &real, TN__MARKET_REAL);
        return tn_check(first) == TN_OK ? tn_complex(first, load(device, path, &real, TN__MARKET_IMAGINARY)) : first;
    }
    tn__market_pick(market, part);
    status = read_dense(market, &shape, &matrix);
    tn__market_close(market);
    tn_tensor t = status == TN_OK ? tn_from(device, matrix.type, shape, matrix.elements) : tn__failed(status);
    tn__free(matrix.elements);
    return t;
}

tn_tensor tn__load_market(tn_device *device, const char *path, const tn_load_options *options) {
    return load(device, path, options->has_type ? &options->type : NULL, TN__MARKET_WHOLE);
}
