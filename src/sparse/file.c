/* Matrices in Matrix Market files, and in SciPy's .npz archives. */
#include "base/memory.h"
#include "io/market.h"
#include "sparse/matrix.h"
#include <inttypes.h>
#include <string.h>
#include <tenon/io.h>
#include <tenon/tenon.h>

/* Triplets that grow as a file is read. */
typedef struct list {
    int64_t rows, columns; /* of the whole file */
    int32_t part, parts;
    int64_t first_row, end_row; /* of that part */
    int64_t *row, *column;
    double *value;
    size_t count, capacity[3];
    bool drops_zeros; /* the file stores whole rectangles or diagonals, in which a zero is no entry */
    /* A complex file is read twice, once for each part. */
    bool is_complex, takes_imaginary;
} list;

static int64_t part_start(const list *l, int64_t part) {
    return l->rows / l->parts * part + l->rows % l->parts * part / l->parts;
}

static void set_shape(list *l, int64_t rows, int64_t columns) {
    l->rows = rows;
    l->columns = columns;
    l->first_row = part_start(l, l->part);
    l->end_row = part_start(l, l->part + 1);
}

static tn_status reserve(list *l, size_t more) {
    TN__TRY(tn__reserve(&l->row, &l->capacity[0], l->count + more, sizeof *l->row));
    TN__TRY(tn__reserve(&l->column, &l->capacity[1], l->count + more, sizeof *l->column));
    return tn__reserve(&l->value, &l->capacity[2], l->count + more, sizeof *l->value);
}

/* A row outside the matrix goes to the nearest part, where it is found out. */
static void append(list *l, int64_t row, int64_t column, double value) {
    bool is_elsewhere = (l->part > 0 && row < l->first_row) || (l->part + 1 < l->parts && row >= l->end_row);
    if (is_elsewhere || (l->drops_zeros && !l->is_complex && value == 0))
        return;
    l->row[l->count] = row - l->first_row;
    l->column[l->count] = column;
    l->value[l->count++] = value;
}

typedef struct copying {
    const list *l;
    const tn__market_batch *batches;
    const size_t *start;
} copying;

static void copy_batches(const void *context, tn__chunk chunk) {
    const copying *c = context;
    const list *l = c->l;
    const tn__market_batch *batches = c->batches;
    const size_t *start = c->start;
    for (int64_t i = chunk.first; i < chunk.end; i++)
        for (size_t k = 0, at = l->count + start[i]; k < batches[i].count; k++, at++) {
            l->row[at] = batches[i].rows[k];
            l->column[at] = batches[i].columns[k];
            l->value[at] = batches[i].values[k].f64;
        }
}

static tn_status take_batches(const tn__market_batch *batches, int count, void *user) {
    list *l = user;
    size_t start[TN__MARKET_BATCHES + 1] = {0};
    for (int i = 0; i < count; i++)
        start[i + 1] = start[i] + batches[i].count;
    TN__TRY(reserve(l, start[count]));
    if (l->drops_zeros || l->parts > 1) {
        for (const tn__market_batch *batch = batches; batch < batches + count; batch++)
            for (size_t k = 0; k < batch->count; k++)
                append(l, batch->rows[k], batch->columns[k], batch->values[k].f64);
        return TN_OK;
    }
    tn__parallel(tn__threads_for((int64_t)start[count]), count, copy_batches, &(copying){l, batches, start});
    l->count += start[count];
    return TN_OK;
}

/* Lists that start at their full size are never moved. A header may lie, so it is believed only up to a point. */
static size_t expected_entries(const tn__market_header *header, const list *l) {
    enum { BELIEVED = 1 << 24 };
    size_t stored = (size_t)(header->entries / l->parts);
    return (stored < BELIEVED ? stored : BELIEVED) * (header->symmetry == TN__MARKET_GENERAL ? 1 : 2);
}

static tn_status read_market(const char *path, list *l) {
    tn__market *market = NULL;
    tn__market_header header;
    TN__TRY(tn__market_open(path, &market, &header));
    set_shape(l, header.rows, header.columns);
    l->drops_zeros = header.is_array;
    l->is_complex = tn__is_complex(header.type);
    if (l->is_complex)
        tn__market_pick(market, l->takes_imaginary ? TN__MARKET_IMAGINARY : TN__MARKET_REAL);
    tn_status status = reserve(l, expected_entries(&header, l) + 1);
    if (status == TN_OK)
        status = tn__market_read(market, TN_F64, take_batches, l);
    tn__market_close(market);
    return status;
}

/* An open archive, whose members are loaded onto `host`, since the matrix's device may lack their types. */
typedef struct archive {
    tn_archive *file;
    tn_device *host;
    tn_shape data; /* the shape of the member "data" */
    int64_t *major, *minor;
    double *values;
} archive;

static tn_tensor member(const archive *a, const char *name) { return tn_archive_load(a->host, a->file, name); }

static tn_status read_coordinates(archive *a, list *l) {
    int64_t count = tn__shape_count(&a->data);
    TN__TRY(tn__read_indices(member(a, "row"), "the rows", count, &a->major));
    TN__TRY(tn__read_indices(member(a, "col"), "the columns", count, &a->minor));
    for (int64_t k = 0; k < count; k++)
        append(l, a->major[k], a->minor[k], a->values[k]);
    return TN_OK;
}

/* CSR, CSC, and BSR, which is CSR of dense blocks. */
static tn_status read_compressed(archive *a, list *l, bool by_columns) {
    bool blocked = a->data.rank == 3;
    int64_t count = a->data.size[0], height = blocked ? a->data.size[1] : 1, width = blocked ? a->data.size[2] : 1;
    if (height == 0 || width == 0)
        return tn__raise(TN_ERR_FORMAT, "its blocks are empty");
    TN__TRY(tn__read_indices(member(a, "indices"), "the indices", count, &a->minor));
    TN__TRY(tn__expand_starts(member(a, "indptr"), by_columns ? l->columns : l->rows / height, count, &a->major));
    const int64_t *rows = by_columns ? a->minor : a->major, *columns = by_columns ? a->major : a->minor;
    for (int64_t k = 0; k < count; k++) {
        if (columns[k] < 0 || columns[k] >= l->columns / width)
            return tn__raise(TN_ERR_INDEX, "entry %" PRId64 " lies outside the matrix", k);
        for (int64_t e = 0; e < height * width; e++)
            append(l, rows[k] * height + e / width, columns[k] * width + e % width, a->values[k * height * width + e]);
    }
    return TN_OK;
}

static tn_status read_diagonals(archive *a, list *l) {
    int64_t count = a->data.size[0], length = a->data.size[1];
    TN__TRY(tn__read_indices(member(a, "offsets"), "the offsets", count, &a->major));
    l->drops_zeros = true;
    for (int64_t d = 0; d < count; d++)
        for (int64_t column = 0; column < length && column < l->columns; column++)
            if (a->major[d] <= column && a->major[d] > column - l->rows)
                append(l, column - a->major[d], column, a->values[d * length + column]);
    return TN_OK;
}

static tn_status read_members(archive *a, list *l) {
    const char *format = tn_archive_metadata(a->file, "format");
    if (!format)
        return tn__raise(TN_ERR_FORMAT, "it has no member \"format\", so scipy.sparse.save_npz did not write it");
    int64_t *sizes = NULL;
    tn_status status = tn__read_indices(member(a, "shape"), "the sizes", 2, &sizes);
    if (status == TN_OK)
        set_shape(l, sizes[0], sizes[1]);
    tn__free(sizes);
    TN__TRY(status);
    TN__TRY(tn__sparse_check_shape(TN_SHAPE(l->rows, l->columns)));
    tn_tensor data = member(a, "data");
    l->is_complex = tn__is_complex(tn_dtype_of(data));
    data = tn_cast(l->takes_imaginary ? tn_imag(data) : tn_real(data), TN_F64);
    TN__TRY(tn__read_reals(data, &a->values));
    a->data = tn_shape_of(data);
    TN__TRY(reserve(l, (size_t)tn_count(data) + 1));
    if (strcmp(format, "coo") == 0 && a->data.rank == 1)
        return read_coordinates(a, l);
    if ((strcmp(format, "csr") == 0 && a->data.rank == 1) || (strcmp(format, "bsr") == 0 && a->data.rank == 3))
        return read_compressed(a, l, false);
    if (strcmp(format, "csc") == 0 && a->data.rank == 1)
        return read_compressed(a, l, true);
    if (strcmp(format, "dia") == 0 && a->data.rank == 2)
        return read_diagonals(a, l);
    return tn__raise(TN_ERR_FORMAT, "the format \"%.16s\" with data of shape %s is none of SciPy's", format,
                     tn__shape_label(&a->data).text);
}

static tn_status read_archive(const char *path, list *l) {
    archive a = {0};
    TN__TRY(tn_archive_open(path, &a.file));
    tn_status status = tn_open("host", &a.host);
    if (status == TN_OK)
        status = read_members(&a, l);
    if (status != TN_OK) {
        tn__frame_clear();
        tn__set_cause("%s: %s", path, tn__cause());
    }
    tn_archive_close(a.file);
    tn_close(a.host);
    tn__free(a.major);
    tn__free(a.minor);
    tn__free(a.values);
    return status;
}

static tn_status format_of(const char *path, tn_format *format) {
    if (!path)
        return tn__raise(TN_ERR_ARGUMENT, "the path is NULL");
    *format = tn_format_of(path);
    if (*format != TN_FORMAT_MATRIX_MARKET && *format != TN_FORMAT_NPZ)
        return tn__raise(TN_ERR_FORMAT, "%s: the name of a sparse matrix must end in .mtx, .mtx.gz or .npz", path);
    return TN_OK;
}

static const tn_sparse_load_options load_defaults = {sizeof load_defaults, TN_F64, TN_SPARSE_AUTO, .parts = 1};

void tn_sparse_load_defaults(tn_sparse_load_options *options, size_t size) {
    tn__give_options(options, size, &load_defaults, sizeof load_defaults);
}

static tn_status read_file(const char *path, list *l) {
    tn_format format = TN_FORMAT_AUTO;
    TN__TRY(format_of(path, &format));
    return format == TN_FORMAT_NPZ ? read_archive(path, l) : read_market(path, l);
}

/* Reads the imaginary parts of the triplets in `real`, and then drops the zeros that are no entries. */
static tn_status read_imaginary(const char *path, list *real, list *imaginary) {
    *imaginary = (list){.part = real->part, .parts = real->parts, .takes_imaginary = true};
    TN__TRY(read_file(path, imaginary));
    if (imaginary->count != real->count)
        return tn__raise(TN_ERR_FORMAT, "%s: it changed while it was read", path);
    real->count = 0;
    for (size_t k = 0; k < imaginary->count; k++)
        if (!real->drops_zeros || real->value[k] != 0 || imaginary->value[k] != 0) {
            real->row[real->count] = real->row[k];
            real->column[real->count] = real->column[k];
            real->value[real->count] = real->value[k];
            imaginary->value[real->count++] = imaginary->value[k];
        }
    return TN_OK;
}

static tn_status load(tn_device *dev, const char *path, const tn_sparse_load_options *given, list lists[2],
                      tn_sparse **out) {
    tn_sparse_load_options options = load_defaults;
    list *l = &lists[0];
    TN__TRY(tn__sparse_clear(out));
    TN__TRY(tn__take_options(&options, sizeof options, given));
    if (options.type != TN_F32 && options.type != TN_F64 && options.type != TN_C64 && options.type != TN_C128)
        return tn__raise(TN_ERR_TYPE, "a sparse matrix is f32 or f64, or complex, not %s", tn_dtype_name(options.type));
    if (options.part < 0 || options.part >= options.parts)
        return tn__raise(TN_ERR_ARGUMENT, "there is no part %d among %d", options.part, options.parts);
    l->part = options.part;
    l->parts = options.parts;
    TN__TRY(read_file(path, l));
    if (l->is_complex)
        TN__TRY(read_imaginary(path, l, &lists[1]));
    TN__TRY(tn__sparse_check_shape(TN_SHAPE(l->rows, l->columns)));
    tn__triplets triplets = {l->end_row - l->first_row, l->columns, (int64_t)l->count, l->row, l->column, l->value};
    tn_dtype part_type = tn__part_type(options.type);
    tn_tensor values = tn__real_tensor(dev, part_type, TN_SHAPE(triplets.count), l->value);
    values = l->is_complex
                 ? tn_complex(values, tn__real_tensor(dev, part_type, TN_SHAPE(triplets.count), lists[1].value))
                 : tn_cast(values, options.type);
    return tn__sparse_assemble(&triplets, values, options.format, out);
}

tn_status tn_sparse_load_with(tn_device *dev, const char *path, tn_sparse **out,
                              const tn_sparse_load_options *options) {
    tn__enter(__func__);
    list lists[2] = {0};
    tn_status status = load(dev, path, options, lists, out);
    for (list *l = lists; l < lists + 2; l++) {
        tn__free(l->row);
        tn__free(l->column);
        tn__free(l->value);
    }
    return tn__leave_status(status);
}

tn_status tn_sparse_load(tn_device *dev, const char *path, tn_sparse **out) {
    tn__enter(__func__);
    return tn__leave_status(tn_sparse_load_with(dev, path, out, NULL));
}

enum { BATCH = 1 << 16 };

typedef struct writer {
    const tn_sparse *matrix;
    tn__csr imaginary;
    int64_t row, entry;
    int64_t rows[BATCH];
    tn__scalar values[2 * BATCH];
} writer;

static tn_status next_batch(tn__market_batch *batch, void *user) {
    writer *w = user;
    const tn__csr *a = &w->matrix->csr;
    tn_dtype type = tn__part_type(w->matrix->type);
    tn__scalar *value = w->values;
    *batch = (tn__market_batch){0, w->rows, a->column + w->entry, w->values};
    for (; batch->count < BATCH && w->entry < tn__csr_entries(a); batch->count++, w->entry++) {
        while (a->start[w->row + 1] <= w->entry)
            w->row++;
        w->rows[batch->count] = w->row;
        *value++ = tn__scalar_cast((tn__scalar){.f64 = a->value[w->entry]}, TN_F64, type);
        if (w->imaginary.value)
            *value++ = tn__scalar_cast((tn__scalar){.f64 = w->imaginary.value[w->entry]}, TN_F64, type);
    }
    return TN_OK;
}

static tn_status save_market(const tn_sparse *a, const char *path) {
    TN__TRY(tn__sparse_fetch(a));
    writer *w = tn__allocate_zeroed(1, sizeof *w);
    if (!w)
        return tn__out_of_memory();
    w->matrix = a;
    tn_status status = a->real_form ? tn__sparse_sum_triplets(a, tn_imag(a->values), &w->imaginary) : TN_OK;
    if (status == TN_OK)
        status = tn__market_write(path, a->csr.rows, a->csr.columns, a->pattern->entries, a->type, next_batch, w);
    tn__free(w->imaginary.value);
    tn__free(w);
    return status;
}

static tn_status save_archive(const tn_sparse *a, const char *path) {
    static const char *const names[] = {"indptr", "indices", "data", "shape"};
    static const char *const keys[] = {"format"}, *const values[] = {"csr"};
    tn_tensor members[4];
    TN__TRY(tn_sparse_to_csr(a, &members[0], &members[1], &members[2]));
    members[3] = tn__index_tensor(a->packed.device, (const int64_t[]){a->csr.rows, a->csr.columns}, 2);
    if (a->csr.columns <= INT32_MAX && tn__csr_entries(&a->csr) <= INT32_MAX)
        for (int i = 0; i < 2; i++)
            members[i] = tn_cast(members[i], TN_I32);
    tn_save_options options;
    tn_save_defaults(&options, sizeof options);
    options.metadata_count = 1;
    options.metadata_keys = keys;
    options.metadata_values = values;
    return tn_archive_save_with(TN__COUNT(names), names, members, path, &options);
}

tn_status tn_sparse_save(const tn_sparse *a, const char *path) {
    tn__enter(__func__);
    tn_format format = TN_FORMAT_AUTO;
    tn_status status = tn__sparse_check(a);
    if (status == TN_OK)
        status = format_of(path, &format);
    if (status == TN_OK)
        status = format == TN_FORMAT_NPZ ? save_archive(a, path) : save_market(a, path);
    return tn__leave_status(status);
}
