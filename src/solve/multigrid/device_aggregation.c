/* Smoothed aggregation on the device. Where the host founds aggregates one after another, this elects their roots. */
#include "ops/composite.h"
#include "solve/multigrid/device_coarsening.h"
#include "solve/multigrid/grid.h"
#include <tenon/tenon.h>

extern const char tn__source_device_aggregation[];
#define PASS(...) TN__SPARSE_PASS(tn__source_device_aggregation, __VA_ARGS__)

static tn_status take_finite(tn_tensor given, tn_device *device, const char *what, tn_tensor *out) {
    double is_finite;
    *out = tn_cast(tn_to(given, device), TN_F64);
    TN__TRY(tn_item(tn_all(tn_isfinite(*out), TN_ALL), &is_finite));
    return is_finite != 0 ? TN_OK : tn__raise(TN_ERR_NUMERIC, "%s a NaN or an infinity", what);
}

tn_status tn__finest_modes(const tn__packed *a, const tn_preconditioner_options *options, int block, int modes,
                           tn_tensor *near_null) {
    tn_tensor given = TN_NONE, places = TN_NONE;
    if (!tn__is_none(options->near_null_space))
        TN__TRY(take_finite(options->near_null_space, a->device, "the near-null space holds", &given));
    if (!tn__is_none(options->coordinates)) {
        TN__TRY(take_finite(options->coordinates, a->device, "the coordinates hold", &places));
        places = tn_sub(places, tn_mean(places, TN_AXES(0)));
    }
    int64_t rows = a->main.parameters.rows;
    *near_null = tn__pass_vector(a->device, TN_F64, rows * modes);
    PASS(make_modes, rows, 0, TN__PACKED(a), TN__INTEGER(block), TN__INTEGER(modes), TN__ARRAY(given),
         TN__ARRAY(places), TN__ARRAY(*near_null));
    return tn__frame_status();
}

typedef struct coarsening {
    const tn__device_grid *grid;
    tn__blocks graph;     /* of the strong couplings */
    tn_tensor couplings;  /* of each block */
    tn_tensor aggregates; /* each node's root, or what device_aggregation.cl has for none */
} coarsening;

static coarsening find_strong(const tn__device_grid *grid, double strength) {
    const tn__blocks *a = &grid->a;
    coarsening c = {grid, *a, tn__pass_vector(a->device, TN_F32, a->entries),
                    tn__pass_vector(a->device, TN_I32, a->rows)};
    c.graph.column = tn__pass_vector(a->device, TN_I32, a->entries);
    tn_tensor scales = tn_sqrt(tn_abs(grid->inverse)), strongest = tn__pass_vector(a->device, TN_F32, a->rows);
    PASS(weigh_couplings, a->rows, a->entries, TN__BLOCKS(a), TN__ARRAY(scales), TN__ARRAY(c.couplings));
    PASS(weigh_nodes, a->rows, 0, TN__BLOCKS(a), TN__ARRAY(c.couplings), TN__ARRAY(grid->bounds), TN__ARRAY(strongest),
         TN__ARRAY(c.aggregates));
    PASS(link_strong, a->rows, a->entries / TN__LIGHT_ENTRIES, TN__PATTERN(a), TN__ARRAY(c.couplings),
         TN__ARRAY(strongest), TN__REAL(strength), TN__ARRAY(c.aggregates), TN__ARRAY(c.graph.column));
    return c;
}

/* Returns whether each node is a root. The first rounds take whole neighbourhoods. Roots at random places leave wide
 * gaps, and joining those to the nearest aggregates would cost many iterations. So the later rounds also take most of
 * a neighbourhood, as Kelley and Rajamanickam do. */
static tn_tensor found_aggregates(const coarsening *c) {
    enum { WHOLE_ROUNDS = 4, ROUNDS_BETWEEN_CHECKS = 4, ITEM_ENTRIES = 8 };
    const double least_share = 0.75;
    const tn__blocks *graph = &c->graph;
    tn_tensor ranks = tn__pass_vector(graph->device, TN_I32, graph->rows),
              bids[] = {tn__pass_vector(graph->device, TN_I32, graph->rows),
                        tn__pass_integers(graph->device, graph->rows, -1)},
              is_root = tn__pass_integers(graph->device, graph->rows, 0), open = tn__pass_integers(graph->device, 1, 0);
    int64_t items = graph->entries / ITEM_ENTRIES;
    for (int round = 1;; round++) {
        PASS(nominate, graph->rows, items, TN__PATTERN(graph), TN__ARRAY(c->aggregates),
             TN__REAL(round <= WHOLE_ROUNDS ? 1 : least_share), TN__LOCAL(2), TN__ARRAY(ranks),
             TN__ARRAY(bids[round % 2]));
        PASS(elect, graph->rows, items, TN__PATTERN(graph), TN__ARRAY(ranks), TN__ARRAY(bids[round % 2]),
             TN__ARRAY(bids[1 - round % 2]), TN__INTEGER(round), TN__LOCAL(1), TN__ARRAY(c->aggregates),
             TN__ARRAY(is_root), TN__ARRAY(open));
        if (round > WHOLE_ROUNDS && round % ROUNDS_BETWEEN_CHECKS == 0 && tn__read_integer(open, 0) < round)
            return is_root;
    }
}

/* The tentative prolongation, without its values. */
static tn__blocks form_aggregates(const coarsening *c) {
    const tn__blocks *a = &c->grid->a;
    tn__blocks t = {a->device, a->rows, .entries = a->rows, a->height, c->grid->modes};
    tn_tensor numbers = tn__starts_of(found_aggregates(c), &t.columns);
    t.start = tn_arange(a->device, TN_I64, 0, (double)(a->rows + 1), 1);
    t.column = tn__pass_vector(a->device, TN_I32, a->rows);
    PASS(join_nearest, a->rows, 0, TN__PATTERN(a), TN__ARRAY(c->couplings), TN__ARRAY(c->aggregates),
         TN__ARRAY(numbers), TN__ARRAY(t.column));
    return t;
}

static tn__blocks make_smoother(const coarsening *c, const tn__blocks *tentative, double damping) {
    const tn__device_grid *grid = c->grid;
    tn__blocks s = grid->a;
    int64_t elements = s.entries * s.height * s.width;
    s.column = tn__pass_vector(s.device, TN_I32, s.entries);
    s.value = tn__pass_vector(s.device, TN_F64, elements);
    PASS(make_smoother, s.rows, elements, TN__BLOCKS(&grid->a), TN__ARRAY(c->graph.column),
         TN__ARRAY(tentative->column), TN__ARRAY(grid->inverse), TN__REAL(damping),
         TN__ARRAY(s.height == 1 && grid->modes == 1 ? grid->near_null : TN_NONE), TN__BLOCKS(&s));
    return s;
}

tn__blocks tn__aggregate_on_device(tn__device_grid *grid, const tn_preconditioner_options *options) {
    tn__enter(__func__);
    const coarsening c = find_strong(grid, options->strength);
    tn__blocks tentative = form_aggregates(&c), members = tn__blocks_transpose(&tentative);
    tn__blocks smoother =
        make_smoother(&c, &tentative, options->coarsening == TN_COARSENING_PLAIN ? 0 : 4 / (3 * grid->radius));
    tn_tensor coarse_modes = tn__pass_vector(members.device, TN_F64, members.rows * grid->modes * grid->modes);
    PASS(orthonormalise, members.rows, members.entries * tentative.height / 4, TN__PATTERN(&members),
         TN__CONSTANT(tentative.height), TN__CONSTANT(grid->modes), TN__LOCAL(2), TN__ARRAY(grid->near_null),
         TN__ARRAY(coarse_modes));
    tentative.value = grid->near_null;
    tn__blocks p = tn__blocks_multiply(&smoother, &tentative);
    p.value = tn__stored(tn_cast(tn_cast(p.value, TN_F32), TN_F64));
    tn_tensor results[] = {p.start, p.column, p.value, coarse_modes};
    tn__leave_into(TN_OK, 4, results, (tn_tensor *[]){&p.start, &p.column, &p.value, &grid->near_null});
    return p;
}

bool tn__has_drifted(const tn__packed *a, const tn__packed *before) {
    if (a->format != before->format)
        return true;
    tn_tensor found = tn__pass_integers(a->device, 1, 0);
    PASS(find_drift, a->main.parameters.rows, 0, TN__PACKED(a),
         TN__ARRAY_OF(BEFORE, before->main.arrays[TN__SPARSE_VALUES]), TN__REAL(TN__DRIFT),
         TN__REAL(tn__drift_rounding(a->type)), TN__ARRAY(found));
    return tn__read_integer(found, 0) != 0;
}
