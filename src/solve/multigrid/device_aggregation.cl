/* Smoothed aggregation by passes. A row of blocks is a node; see aggregation.c for what each step is for. */

#define UNASSIGNED (-1)
#define LEFT_OUT (-2)

/* A translation in each unknown of a node and, with `places`, a rotation in each plane; or else the `given` modes. */
INLINE void make_modes(Worker worker, Packed a, int block, int modes, global const double *given,
                       global const double *places, global double *out) {
    const int axis = worker.row % block;
    const bool moves = block == 1 || !is_fixed(a, worker.row);
    for (int mode = 0; mode < modes; mode++) {
        const long at = (long)worker.row * modes + mode;
        const int from = mode - block, to = (from + 1) % block;
        double value = given ? given[at] : mode == axis;
        if (places && from >= 0 && (axis == from || axis == to))
            value = axis == from ? -places[worker.row - axis + to] : places[worker.row - axis + from];
        out[at] = moves ? value : 0;
    }
}

INLINE void weigh_couplings(Worker worker, Blocks a, global const double *scales, global float *couplings) {
    const int n = a.height;
    SHARE(long, k, a.start[worker.row], a.start[worker.row + 1]) {
        double sum = 0;
        for (int r = 0; r < n; r++)
            for (int c = 0; c < n; c++)
                sum += fabs(a.value[(k * n + r) * n + c]) * (scales[worker.row * n + r] * scales[a.column[k] * n + c]);
        couplings[k] = a.column[k] == worker.row ? 0 : (float)sum;
    }
}

/* `bounds` are the rows' sizes over their diagonals. */
INLINE void weigh_nodes(Worker worker, Blocks a, global const float *couplings, global const double *bounds,
                        global float *strongest, global int *aggregates) {
    float most = 0;
    bool is_dominant = true;
    for (long k = a.start[worker.row]; k < a.start[worker.row + 1]; k++)
        most = fmax(most, couplings[k]);
    for (int r = 0; r < a.height; r++)
        is_dominant &= bounds[worker.row * a.height + r] <= 1.1;
    strongest[worker.row] = most;
    aggregates[worker.row] = is_dominant ? LEFT_OUT : UNASSIGNED;
}

/* The graph of strong couplings has the matrix's shape: a weak one leads back to its own node. */
INLINE void link_strong(Worker worker, Pattern a, global const float *couplings, global const float *strongest,
                        double strength, global const int *aggregates, global int *neighbours) {
    SHARE(long, k, a.start[worker.row], a.start[worker.row + 1]) {
        const int j = a.column[k];
        const bool is_strong = couplings[k] >= (float)strength * fmax(strongest[worker.row], strongest[j]);
        neighbours[k] = is_strong && couplings[k] > 0 && aggregates[j] != LEFT_OUT ? j : worker.row;
    }
}

/* Aggregates are founded in rounds. Each candidate bids its rank, which no other has, for itself and for its unassigned
 * neighbours. One that gets them all becomes their root, and for now the aggregate goes by its number. */
#define NO_BID (-1)

INLINE int rank_of(uint node) {
    node = node * 0x2c1b3c6dU & INT_MAX;
    node = (node ^ node >> 15) * 0x297a2d39U & INT_MAX;
    return (int)(node ^ node >> 14);
}

/* A candidate has at least this `share` of its strong neighbours unassigned, and two unless it has only one. */
INLINE void nominate(Worker worker, Pattern graph, global const int *aggregates, double share, local int *words,
                     global int *ranks, global int *bids) {
    const int i = worker.row;
    const bool is_free = aggregates[i] == UNASSIGNED;
    const long first = is_free ? graph.start[i] : 0, end = is_free ? graph.start[i + 1] : 0;
    int neighbours = 0, unassigned = 0;
    SHARE(long, k, first, end) {
        neighbours += graph.column[k] != i;
        unassigned += (graph.column[k] != i) & (aggregates[graph.column[k]] == UNASSIGNED);
    }
    neighbours = team_sum(worker, words, neighbours);
    unassigned = team_sum(worker, words + 1, unassigned);
    const bool is_candidate = unassigned >= share * neighbours && unassigned >= clamp(neighbours, 1, 2);
    if (worker.lane == 0)
        ranks[i] = is_candidate ? rank_of(i) : NO_BID;
    if (worker.lane == 0 && is_candidate)
        atomic_max(bids + i, rank_of(i));
    SHARE(long, k, first, is_candidate ? end : first)
        if (graph.column[k] != i && aggregates[graph.column[k]] == UNASSIGNED)
            atomic_max(bids + graph.column[k], rank_of(i));
}

/* `open` becomes the last round in which a candidate has lost. */
INLINE void elect(Worker worker, Pattern graph, global const int *ranks, global const int *bids, global int *next_bids,
                  int turn, local int *word, global int *aggregates, global int *is_root, global int *open) {
    const int i = worker.row, rank = ranks[i];
    const bool has_itself = rank != NO_BID && bids[i] == rank;
    const long first = has_itself ? graph.start[i] : 0, end = has_itself ? graph.start[i + 1] : 0;
    int lost = 0;
    SHARE(long, k, first, end)
        lost += bids[graph.column[k]] > rank;
    const bool wins = (team_sum(worker, word, lost) == 0) & has_itself;
    SHARE(long, k, first, wins ? end : first)
        if (graph.column[k] != i && bids[graph.column[k]] == rank)
            aggregates[graph.column[k]] = i;
    if (worker.lane != 0)
        return;
    next_bids[i] = NO_BID;
    if (wins) {
        is_root[i] = 1;
        aggregates[i] = i;
    } else if (rank != NO_BID) {
        raise_to(open, turn);
    }
}

/* Makes the pattern of the tentative prolongation. */
INLINE void join_nearest(Worker worker, Pattern a, global const float *couplings, global const int *aggregates,
                         global const long *numbers, global int *out) {
    int root = aggregates[worker.row];
    float strongest = 0;
    for (long k = a.start[worker.row]; aggregates[worker.row] == UNASSIGNED && k < a.start[worker.row + 1]; k++)
        if (aggregates[a.column[k]] >= 0 && couplings[k] > strongest) {
            strongest = couplings[k];
            root = aggregates[a.column[k]];
        }
    out[worker.row] = root < 0 ? -1 : (int)numbers[root];
}

/* An aggregate's rows of the modes, which its team shares. */
typedef struct Basis {
    global const int *nodes;
    int rows, block, modes;
    global double *values;
} Basis;

INLINE global double *basis_row(Basis q, int row) {
    return q.values + ((long)q.nodes[row / q.block] * q.block + row % q.block) * q.modes;
}

INLINE double column_dot(Worker worker, local int *words, Basis q, int left, int right) {
    double sum = 0;
    SHARE(int, row, 0, q.rows)
        sum += basis_row(q, row)[left] * basis_row(q, row)[right];
    return team_total(worker, words, sum);
}

/* Column `mode` becomes `own` times itself, plus `weight` times column `other`. */
INLINE void combine_columns(Worker worker, Basis q, int mode, double own, int other, double weight) {
    SHARE(int, row, 0, q.rows) {
        global double *elements = basis_row(q, row);
        elements[mode] = own * elements[mode] + weight * elements[other];
    }
}

/* Gram-Schmidt, in place. A column that depends on the others becomes zero. */
INLINE void orthonormalise(Worker worker, Pattern members, int block, int modes, local int *words,
                           global double *values, global double *coarse_modes) {
    const Basis q = {members.column + members.start[worker.row], row_length(members.start, worker.row) * block, block,
                     modes, values};
    global double *weights = coarse_modes + (long)worker.row * modes * modes;
    for (int mode = 0; mode < modes; mode++) {
        double removed = 0;
        for (int other = 0; other <= mode; other++) {
            const double dot = column_dot(worker, words, q, other, mode);
            const double weight = other < mode ? dot : dot > 1e-16 * removed ? sqrt(dot) : 0;
            const double own = other < mode ? 1 : weight > 0 ? 1 / weight : 0;
            combine_columns(worker, q, mode, own, other, other < mode ? -weight : 0);
            removed += weight * weight;
            if (worker.lane == 0) {
                weights[mode * modes + other] = 0;
                weights[other * modes + mode] = weight;
            }
        }
    }
}

/* I - damping D^-1 A. With a single `mode`, a weak coupling becomes one more term of the diagonal. */
INLINE void make_smoother(Worker worker, Blocks a, global const int *neighbours, global const int *aggregates,
                          global const double *inverse, double damping, global const double *mode, Blocks out) {
    const int i = worker.row, area = a.height * a.height;
    SHARE(int, element, 0, row_length(a.start, i) * area) {
        const long k = a.start[i] + element / area, at = a.start[i] * area + element;
        const int j = a.column[k], r = element % area / a.height, c = element % a.height;
        const bool is_weak = mode && neighbours[k] != j && aggregates[j] >= 0;
        double value = -damping * inverse[i * a.height + r] * a.value[at];
        if (is_weak)
            value *= mode[i] == 0 ? 0 : clamp(mode[j] / mode[i], -4.0, 4.0);
        out.value[at] = value + (j == i && r == c);
        if (r == 0 && c == 0)
            out.column[k] = aggregates[i] < 0 ? -1 : is_weak || damping == 0 ? i : j;
    }
}

#ifdef BEFORE
/* Whether a row's couplings have drifted from those `before`, in the same layout; or its sum. */
INLINE void find_drift(Worker worker, Packed a, global const BEFORE *before, double drift, double rounding,
                       global int *found) {
    const Row row = row_of(a, worker.row);
    double change = 0, size = 0, sum_change = 0, sum = 0;
    for (int slot = 0; slot < row.slots; slot++) {
        const double old = is_padding(a, row, slot) ? 0 : before[place_of(row, slot)];
        const double gap = value_at(a, row, slot) - old;
        const bool couples = column_at(a, row, slot) != worker.row;
        change += couples ? fabs(gap) : 0;
        size += couples ? fabs(old) : 0;
        sum_change += gap;
        sum += old;
    }
    raise_to(found, change > drift * size || fabs(sum_change) > drift * fabs(sum) + rounding * size);
}
#endif
