/* The nodes and the near-null space of the finest grid. */
#include "base/memory.h"
#include "solve/multigrid/coarsening.h"
#include "sparse/matrix.h"
#include <inttypes.h>
#include <math.h>
#include <string.h>

enum { MOST_MODES = 64 };

void tn__unknowns_free(tn__unknowns *unknowns) {
    tn__free(unknowns->node);
    tn__free(unknowns->near_null);
    *unknowns = (tn__unknowns){0};
}

static tn_status read_finite(tn_tensor given, int64_t count, const char *what, double **values) {
    TN__TRY(tn__read_reals(given, values));
    for (int64_t k = 0; k < count; k++)
        if (!isfinite((*values)[k]))
            return tn__raise(TN_ERR_NUMERIC, "%s a NaN or an infinity", what);
    return TN_OK;
}

static tn_status check_modes(tn_tensor given, int64_t n, int64_t *modes) {
    tn__tensor_info vector;
    if (!tn__inspect_tensor(given, &vector))
        return tn__frame_status();
    *modes = vector.count / n;
    if (vector.shape.rank < 1 || vector.shape.rank > 2 || vector.shape.size[0] != n || *modes < 1 ||
        *modes > MOST_MODES)
        return tn__raise(TN_ERR_SHAPE, "the near-null space must have %" PRId64 " rows and 1 to %d columns, but is %s",
                         n, MOST_MODES, tn__tensor_label(&vector).text);
    return TN_OK;
}

/* A translation in each unknown of a node and, with `places`, a rotation about their centre in each plane. */
static tn_status make_modes(int64_t block, const double *places, tn__unknowns *u) {
    int64_t planes = u->modes - block;
    double centre[3] = {0};
    u->near_null = tn__reals(u->nodes * block * u->modes);
    if (!u->near_null)
        return tn__out_of_memory();
    for (int64_t i = 0; i < u->nodes * block; i++) {
        u->near_null[i * u->modes + i % block] = 1;
        if (places)
            centre[i % block] += places[i] / (double)u->nodes;
    }
    for (int64_t first = 0; places && first < u->nodes * block; first += block)
        for (int64_t from = 0; from < planes; from++) {
            int64_t to = (from + 1) % block;
            u->near_null[(first + from) * u->modes + block + from] = centre[to] - places[first + to];
            u->near_null[(first + to) * u->modes + block + from] = places[first + from] - centre[from];
        }
    return TN_OK;
}

/* The block size that coordinates imply. */
static tn_status check_coordinates(const tn_preconditioner_options *options, int64_t n, int64_t *block) {
    tn__tensor_info info;
    if (!tn__inspect_tensor(options->coordinates, &info))
        return tn__frame_status();
    if (info.shape.rank != 2 || info.shape.size[1] < 2 || info.shape.size[1] > 3 || info.count != n)
        return tn__raise(TN_ERR_SHAPE,
                         "the coordinates must be [nodes, 2] or [nodes, 3], one number for each of the %" PRId64
                         " rows, but are %s",
                         n, tn__tensor_label(&info).text);
    *block = info.shape.size[1];
    if (!tn__is_none(options->near_null_space) || (options->block_size > 1 && options->block_size != *block))
        return tn__raise(TN_ERR_ARGUMENT, "coordinates give the near-null space and the block size, so give no other");
    return TN_OK;
}

tn_status tn__count_modes(const tn_preconditioner_options *options, int64_t rows, int64_t *block, int64_t *modes) {
    *modes = *block = options->block_size;
    if (!tn__is_none(options->coordinates)) {
        TN__TRY(check_coordinates(options, rows, block));
        *modes = *block * (*block + 1) / 2;
    }
    return tn__is_none(options->near_null_space) ? TN_OK : check_modes(options->near_null_space, rows, modes);
}

tn_status tn__finest_unknowns(const tn__csr *a, const tn_preconditioner_options *options, tn__unknowns *out) {
    int64_t n = a->rows, block, modes;
    bool has_places = !tn__is_none(options->coordinates);
    TN__TRY(tn__count_modes(options, n, &block, &modes));
    *out = (tn__unknowns){n / block, block > 1 ? tn__indices(n, 0) : NULL, modes, NULL};
    if (block > 1 && !out->node)
        return tn__out_of_memory();
    for (int64_t i = 0; block > 1 && i < n; i++)
        out->node[i] = i / block;
    double *places = NULL;
    tn_status status = has_places ? read_finite(options->coordinates, n, "the coordinates hold", &places) : TN_OK;
    if (status == TN_OK)
        status = tn__is_none(options->near_null_space)
                     ? make_modes(block, places, out)
                     : read_finite(options->near_null_space, n * modes, "the near-null space holds", &out->near_null);
    tn__free(places);
    TN__TRY(status);
    /* A fixed unknown in a node that moves must get no correction. Alone, it is left out of every aggregate anyway. */
    for (int64_t i = 0; block > 1 && i < n; i++)
        if (tn__csr_is_fixed(a, i))
            memset(out->near_null + i * out->modes, 0, (size_t)out->modes * sizeof *out->near_null);
    return TN_OK;
}
