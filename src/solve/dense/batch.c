#include "solve/dense/batch.h"

#include "base/memory.h"
#include "solve/dense/embedding.h"
#include "sparse/matrix.h"
#include <float.h>
#include <inttypes.h>
#include <limits.h>
#include <math.h>
#include <string.h>
#include <tenon/tenon.h>

typedef struct batch {
    tn__tensor_info info; /* of a */
    int64_t count;        /* of matrices */
    int64_t extent[TN__LESSER + 1];
    bool is_embedded;
    double *a, *b, *out[3];
} batch;

bool tn__inspect_matrix(tn_tensor a, bool square, tn__tensor_info *info) {
    if (!tn__inspect_tensor(a, info))
        return false;
    const int64_t *end = info->shape.size + info->shape.rank;
    if (info->shape.rank < 2 || (square && end[-1] != end[-2]))
        return tn__refuse(TN_ERR_SHAPE, "%s is not %s", tn__tensor_label(info).text,
                          info->shape.rank < 2 ? "a matrix" : "square");
    return true;
}

tn_tensor tn__batch_operand(tn_tensor a, bool square) {
    tn__tensor_info info;
    if (!tn__inspect_matrix(a, square, &info))
        return tn__failed(tn__frame_status());
    return tn_cast(a, tn__is_complex(info.type) || info.type == TN_F64 ? info.type : TN_F32);
}

/* The two parts of a complex number take turns. */
static tn_status read_columns(tn_tensor t, const char *what, double **values) {
    t = tn_swapaxes(t, -1, -2);
    if (tn__holds_complex(t))
        t = tn__embedded_columns(tn__reshaped(t, TN_SHAPE(tn_count(t), 1)));
    TN__TRY(tn__read_reals(t, values));
    for (int64_t i = tn_count(t); i-- > 0;)
        if (!isfinite((*values)[i]))
            return tn__raise(TN_ERR_NUMERIC, "%s holds a NaN or an infinity", what);
    return TN_OK;
}

static int parts_of(const batch *all, bool is_real) { return tn__is_complex(all->info.type) && !is_real ? 2 : 1; }

/* In one matrix of a result. */
static int64_t doubles_in(const tn__batch_job *job, const batch *all, size_t r) {
    return all->extent[job->results[r][0]] * all->extent[job->results[r][1]] * parts_of(all, job->is_real[r]);
}

static tn_status run_each(const tn__batch_job *job, batch *all) {
    int64_t m = all->extent[TN__M], n = all->extent[TN__N], k = all->extent[TN__K], parts = parts_of(all, false);
    for (size_t r = 0; r < job->result_count; r++) {
        int64_t count = all->count * doubles_in(job, all, r);
        all->out[r] = tn__reals(count);
        if (!all->out[r])
            return tn__out_of_memory();
        for (int64_t i = 0; r == 0 && m * n == 0 && i < count; i += parts)
            all->out[r][i] = job->of_nothing;
    }
    double precision = job->by_precision && all->info.type == TN_F32 ? FLT_EPSILON : DBL_EPSILON;
    for (int64_t i = 0; i < all->count && m * n * k > 0; i++) {
        tn__dense one = {(int)m,
                         (int)n,
                         (int)k,
                         all->a + i * m * n * parts,
                         all->b ? all->b + i * m * k : NULL,
                         {0},
                         job->option,
                         .precision = precision,
                         .is_embedded = all->is_embedded};
        for (size_t r = 0; r < job->result_count; r++)
            one.out[r] = all->out[r] + i * doubles_in(job, all, r);
        tn_status status = tn__dense_run(parts == 2 ? job->complex_routine : job->routine, &one);
        if (status != TN_OK)
            return all->count == 1 ? status : tn__raise(status, "matrix %" PRId64 " of the batch: %s", i, tn__cause());
    }
    return TN_OK;
}

/* The shape of a result, or with `swapped` of its transpose. */
static tn_shape result_shape(const batch *all, const tn__extent axes[2], bool swapped) {
    tn_shape shape = all->info.shape;
    shape.rank -= 2;
    for (int d = 0; d < 2; d++)
        if (axes[d ^ swapped] != TN__NO_AXIS)
            shape.size[shape.rank++] = all->extent[axes[d ^ swapped]];
    return shape;
}

static tn_tensor result_tensor(const tn__batch_job *job, const batch *all, size_t r) {
    tn_shape shape = result_shape(all, job->results[r], true);
    bool is_complex = parts_of(all, job->is_real[r]) == 2;
    tn_tensor t = tn__real_tensor(all->info.device, tn__part_type(all->info.type),
                                  is_complex ? TN_SHAPE(2 * tn__shape_count(&shape), 1) : shape, all->out[r]);
    t = is_complex ? tn__reshaped(tn__from_embedding(t, 1), shape) : t;
    return job->results[r][1] == TN__NO_AXIS ? t : tn_swapaxes(t, -1, -2);
}

static tn_status check_sizes(const tn__batch_job *job, int64_t m, int64_t n, int64_t k) {
    if (m > INT_MAX / 8 || n > INT_MAX / 8 || k > INT_MAX / 8)
        return tn__raise(TN_ERR_UNSUPPORTED, "LAPACK takes no axis longer than %d", INT_MAX / 8);
    int64_t need = job->need && m * n > 0 ? job->need(m, n, k, job->option) : 0;
    if (need > INT_MAX)
        return tn__raise(TN_ERR_UNSUPPORTED,
                         "a %" PRId64 " x %" PRId64 " matrix is too large for LAPACK: it needs a workspace of %" PRId64
                         " numbers, and 32-bit integers count up to %d",
                         m, n, need, INT_MAX);
    return TN_OK;
}

static tn_status measure(const tn__batch_job *job, tn_tensor a, tn_tensor b, batch *all) {
    if (!tn__inspect_tensor(a, &all->info))
        return tn__frame_status();
    int64_t m = tn_size(a, -2), n = tn_size(a, -1), k = tn__is_none(b) ? 1 : tn_size(b, -1);
    TN__TRY(check_sizes(job, m, n, k));
    memcpy(all->extent, (int64_t[]){1, m, n, k, m < n ? m : n}, sizeof all->extent);
    tn_shape leading = all->info.shape;
    leading.rank -= 2;
    all->count = tn__shape_count(&leading);
    return TN_OK;
}

static bool take_shortcut(const tn__batch_job *job, const batch *all, tn_tensor a, tn_tensor b, tn_tensor *results) {
    int64_t m = all->extent[TN__M], n = all->extent[TN__N], k = all->extent[TN__K];
    if (!job->shortcut || tn__is_complex(all->info.type) || all->info.count == 0 || k == 0 ||
        tn__frame_status() != TN_OK)
        return false;
    tn__attempt attempt = {tn__reshaped(a, TN_SHAPE(all->count, m, n)),
                           tn__is_none(b) ? b : tn__reshaped(b, TN_SHAPE(all->count, m, k)), .option = job->option};
    bool wide = false;
    tn__way *way = job->shortcut(attempt.a, attempt.b, &wide);
    if (!way || !tn__try_way(way, wide, &attempt, job->result_count))
        return false;
    for (size_t r = 0; r < job->result_count; r++)
        results[r] = tn__is_none(attempt.results[r])
                         ? TN_NONE
                         : tn__reshaped(attempt.results[r], result_shape(all, job->results[r], false));
    return true;
}

static tn_status run(const tn__batch_job *job, tn_tensor a, tn_tensor b, batch *all) {
    TN__TRY(read_columns(a, "the matrix", &all->a));
    if (!tn__is_none(b))
        TN__TRY(read_columns(b, "the right-hand side", &all->b));
    return run_each(job, all);
}

static tn_status find_results(const tn__batch_job *job, tn_tensor a, tn_tensor b, bool is_embedded,
                              tn_tensor *results) {
    batch all = {.is_embedded = is_embedded};
    tn_status status = measure(job, a, b, &all);
    if (status == TN_OK && take_shortcut(job, &all, a, b, results))
        return TN_OK;
    if (status == TN_OK)
        status = run(job, a, b, &all);
    for (size_t r = 0; r < job->result_count; r++) {
        results[r] = status == TN_OK ? result_tensor(job, &all, r) : tn__failed(status);
        tn__free(all.out[r]);
    }
    tn__free(all.a);
    tn__free(all.b);
    return status;
}

tn_status tn__batch_run(const tn__batch_job *job, tn_tensor a, tn_tensor b, tn_tensor *results) {
    if (!tn__holds_complex(a) || job->complex_routine)
        return find_results(job, a, b, false, results);
    TN__TRY(find_results(job, tn__embedded(a), tn__is_none(b) ? b : tn__embedded_columns(b), true, results));
    results[0] = tn__from_embedding(results[0], tn_size(tn__is_none(b) ? a : b, -1));
    return TN_OK;
}
