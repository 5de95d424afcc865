/* The steps of backend/dense.h. They work in f64 on several matrices at once, one in each lane of a vector. */
#include "backend/dense.h"

#include "backend/host/host.h"
#include "base/memory.h"
#include <float.h>
#include <math.h>
#include <stdio.h>

/* Everything is inlined into one function for each instruction set. */
#define INLINE static inline __attribute__((always_inline))
#define EACH_LANE(lane) for (int lane = 0; (lane) < LANES; (lane)++)

enum { LANES = 4 };
typedef double lanes __attribute__((vector_size(LANES * sizeof(double))));

typedef struct dense {
    tn__host_routine base;
    tn__dense_step step;
    tn_dtype type;
    tn__layout layouts[TN__DENSE_ORDER + 1];
    bool stored[TN__DENSE_ORDER + 1];
    int64_t batch, rows, columns; /* of a */
    int64_t width;                /* of the table that a step works on: a, and whatever follows it in each row */
} dense;

typedef struct job {
    const dense *plan;
    const tn__launch *launch;
} job;

/* The matrices from `first` on. */
typedef struct table {
    const job *job;
    int64_t first, rows, width;
    lanes *at;
} table;

/* Copies between an operand and the cells from `cells` on, with the given steps. Lanes past the batch repeat its last.
 */
INLINE void move(const table *t, int slot, lanes *cells, int64_t down, int64_t across) {
    const dense *plan = t->job->plan;
    const tn__layout *layout = &plan->layouts[slot];
    if (slot >= TN__DENSE_RESULT && !plan->stored[slot])
        return;
    tn_dtype type = slot == TN__DENSE_ORDER ? TN_I64 : plan->type;
    void *memory = tn__host_address(t->job->launch, slot, layout->offset, tn__types[type].size);
    int64_t starts[LANES], height = layout->shape.size[1], width = layout->shape.size[2];
    EACH_LANE(lane) starts[lane] = tn__min(t->first + lane, plan->batch - 1) * layout->stride[0];
    for (int64_t i = 0; i < height; i++) {
        for (int64_t j = 0, at = i * layout->stride[1]; j < width; j++, at += layout->stride[2]) {
            lanes *cell = &cells[i * down + j * across];
            const float *narrow = (float *)memory + at;
            const double *wide = (double *)memory + at;
            if (slot < TN__DENSE_RESULT && type == TN_F32)
                *cell = (lanes){narrow[starts[0]], narrow[starts[1]], narrow[starts[2]], narrow[starts[3]]};
            else if (slot < TN__DENSE_RESULT)
                *cell = (lanes){wide[starts[0]], wide[starts[1]], wide[starts[2]], wide[starts[3]]};
            else if (type == TN_F32)
                EACH_LANE(lane)((float *)memory)[starts[lane] + at] = (float)(*cell)[lane];
            else if (type == TN_F64)
                EACH_LANE(lane)((double *)memory)[starts[lane] + at] = (*cell)[lane];
            else
                EACH_LANE(lane)((int64_t *)memory)[starts[lane] + at] = (int64_t)(*cell)[lane];
        }
    }
}

INLINE lanes *row_at(const table *t, int64_t row) { return t->at + row * t->width; }

/* After the table there is room for the result. */
INLINE lanes *spare(const table *t) { return row_at(t, t->rows); }

/* to -= factor * from, in the columns `first` to `end - 1`. */
INLINE void subtract(lanes *restrict to, const lanes *factor, const lanes *restrict from, int64_t first, int64_t end) {
    const lanes by = *factor;
    for (int64_t c = first; c < end; c++)
        to[c] -= by * from[c];
}

/* Brings the largest of column j, from the diagonal down, into row j, and negates `signs` where that is an exchange. */
INLINE void pivot(const table *t, int64_t j, int64_t first_column, lanes *signs) {
    double largest[LANES] = {0};
    int64_t found[LANES] = {j, j, j, j};
    for (int64_t i = j; i < t->rows; i++) {
        EACH_LANE(lane) {
            double size = fabs(row_at(t, i)[j][lane]);
            found[lane] = size > largest[lane] ? i : found[lane];
            largest[lane] = size > largest[lane] ? size : largest[lane];
        }
    }
    EACH_LANE(lane) {
        double *own = (double *)row_at(t, j) + lane, *other = (double *)row_at(t, found[lane]) + lane;
        for (int64_t c = first_column * LANES; c < t->width * LANES; c += LANES) {
            double kept = own[c];
            own[c] = other[c], other[c] = kept;
        }
        (*signs)[lane] *= found[lane] == j ? 1 : -1;
    }
}

/* Eliminates in the first `count` columns, and carries those up to `end` along. The pivots stay on the diagonal, and
 * their rows are divided by them. */
INLINE void eliminate(const table *t, int64_t count, int64_t end, bool keeps_lower, lanes *signs) {
    for (int64_t j = 0; j < count; j++) {
        pivot(t, j, keeps_lower ? 0 : j, signs);
        lanes *top = row_at(t, j), divisor = top[j];
        EACH_LANE(lane) divisor[lane] = divisor[lane] == 0 ? 1 : divisor[lane];
        for (int64_t c = j + 1; c < end; c++)
            top[c] /= divisor;
        for (int64_t i = j + 1; i < t->rows; i++)
            subtract(row_at(t, i), &row_at(t, i)[j], top, j + 1, end);
    }
}

INLINE void solve(const table *t) {
    int64_t n = t->rows, probe = t->width - 1;
    move(t, TN__DENSE_B, t->at + n, t->width, 1);
    for (int64_t i = 0; i < n; i++) {
        uint32_t hash = (uint32_t)(i + 1) * 2654435761U;
        row_at(t, i)[probe] = (lanes){0} + ((double)((hash ^ hash >> 15) * 2246822519U) * 0x1p-31 - 1);
    }
    lanes signs = {0}, pivots = {0}, growth = {0};
    eliminate(t, n, t->width, false, &signs);
    for (int64_t j = n; j-- > 0;) {
        lanes *row = row_at(t, j);
        for (int64_t i = 0; i < j; i++)
            subtract(row_at(t, i), &row_at(t, i)[j], row, n, t->width);
        EACH_LANE(lane) {
            pivots[lane] += row[j][lane] == 0 ? (double)NAN : fabs(row[j][lane]);
            growth[lane] += fabs(row[probe][lane]);
        }
    }
    EACH_LANE(lane) {
        if (!(pivots[lane] * growth[lane] <= TN__TRUSTED_ERROR / DBL_EPSILON))
            row_at(t, 0)[n][lane] = (double)NAN;
    }
    move(t, TN__DENSE_RESULT, t->at + n, t->width, 1);
}

INLINE void determinant(const table *t) {
    lanes product = {1, 1, 1, 1}, *result = spare(t);
    eliminate(t, t->rows, t->rows, false, &product);
    EACH_LANE(lane) {
        int total = 0, exponent;
        for (int64_t j = 0; j < t->rows; j++, total += exponent)
            product[lane] *= frexp(row_at(t, j)[j][lane], &exponent);
        double fraction = frexp(product[lane], &exponent);
        result[0][lane] = ldexp(fraction, total + exponent);
        result[1][lane] = isfinite(fraction) ? (fraction > 0) - (fraction < 0) : (double)NAN;
        result[2][lane] = log(2 * fabs(fraction)) + (total + exponent - 1) * log(2);
    }
    move(t, TN__DENSE_RESULT, result, 0, 1);
}

INLINE void lu_panel(const table *t) {
    int64_t m = t->rows, n = t->width - 1, w = t->job->plan->layouts[TN__DENSE_RESULT].shape.size[1];
    lanes sign = {1, 1, 1, 1}, *result = spare(t);
    for (int64_t i = 0; i < m; i++)
        row_at(t, i)[n] = (lanes){0} + (double)i;
    eliminate(t, w, n, true, &sign);
    for (int64_t j = 0; j < w; j++) {
        for (int64_t c = 0; c < n; c++)
            result[j * (n + m) + c] = c > j ? row_at(t, j)[c] : (lanes){0} + (double)(c == j);
        for (int64_t i = 0; i < m; i++)
            result[j * (n + m) + n + i] = i >= j ? row_at(t, i)[j] : (lanes){0};
    }
    move(t, TN__DENSE_RESULT, result, n + m, 1);
    for (int64_t i = 0; i <= m; i++)
        result[i] = i < m ? row_at(t, i)[n] : sign;
    move(t, TN__DENSE_ORDER, result, 0, 1);
}

INLINE void cholesky_panel(const table *t) {
    for (int64_t i = 0; i < t->rows; i++) {
        lanes *row = row_at(t, i), root;
        for (int64_t j = 0; j < i; j++)
            subtract(row, &row_at(t, j)[i], row_at(t, j), i, t->width);
        EACH_LANE(lane) root[lane] = row[i][lane] > 0 ? sqrt(row[i][lane]) : (double)NAN;
        for (int64_t c = 0; c < t->width; c++)
            row[c] = c > i ? row[c] / root : c == i ? root : (lanes){0};
    }
    move(t, TN__DENSE_RESULT, t->at, t->width, 1);
}

/* Turns column j, from the diagonal down, into its Householder vector, and gives the one element that is left of it. */
INLINE void find_reflector(const table *t, int64_t j, lanes *image) {
    lanes *first = &row_at(t, j)[j], rest = {0}, scale;
    for (int64_t i = j + 1; i < t->rows; i++)
        rest += row_at(t, i)[j] * row_at(t, i)[j];
    EACH_LANE(lane) {
        double own = (*first)[lane], squares = own * own + rest[lane], length = copysign(sqrt(squares), own);
        bool is_identity = rest[lane] == 0 || squares < DBL_MIN / DBL_EPSILON;
        scale[lane] = is_identity ? 0 : 1 / sqrt(squares + length * own);
        (*image)[lane] = is_identity ? own : -length;
    }
    *first -= *image;
    for (int64_t i = j; i < t->rows; i++)
        row_at(t, i)[j] *= scale;
}

/* The triangle follows the table, as it does the vectors in the result. */
INLINE void qr_panel(const table *t) {
    for (int64_t j = 0, w = t->width; j < w; j++) {
        lanes *top = row_at(t, j), *own = row_at(t, t->rows + j);
        for (int64_t c = 0; c < w; c++)
            own[c] = (lanes){0};
        find_reflector(t, j, &own[j]);
        for (int64_t i = j; i < t->rows; i++)
            for (int64_t c = j + 1; c < w; c++)
                own[c] += row_at(t, i)[j] * row_at(t, i)[c];
        for (int64_t i = j; i < t->rows; i++)
            subtract(row_at(t, i), &row_at(t, i)[j], own, j + 1, w);
        for (int64_t c = j + 1; c < w; c++)
            own[c] = top[c], top[c] = (lanes){0};
    }
    move(t, TN__DENSE_RESULT, t->at, t->width, 1);
}

INLINE void lower_solve(const table *t) {
    move(t, TN__DENSE_B, t->at + t->rows, t->width, 1);
    for (int64_t i = 0; i < t->rows; i++) {
        lanes *row = row_at(t, i);
        for (int64_t j = 0; j < i; j++)
            subtract(row, &row[j], row_at(t, j), t->rows, t->width);
        for (int64_t c = t->rows; c < t->width; c++)
            row[c] /= row[i];
    }
    move(t, TN__DENSE_RESULT, t->at + t->rows, t->width, 1);
}

typedef struct rotation {
    lanes cosine, sine;
} rotation;

INLINE void rotate(const rotation *r, lanes *p, lanes *q, int64_t count, int64_t step) {
    const lanes cosine = r->cosine, sine = r->sine;
    for (int64_t at = 0; at < count * step; at += step) {
        lanes x = p[at], y = q[at];
        p[at] = cosine * x - sine * y;
        q[at] = sine * x + cosine * y;
    }
}

/* Makes rows p and q orthogonal, or with `both_sides` zeroes the element that they share. Marks the lanes that it
 * moves. */
INLINE bool turn_pair(const table *t, int64_t p, int64_t q, bool both_sides, bool moved[LANES]) {
    int64_t m = t->width - t->rows;
    lanes *first = row_at(t, p), *second = row_at(t, q), pp = {0}, qq = {0}, pq = {0};
    if (both_sides)
        pp = first[p], qq = second[q], pq = first[q];
    for (int64_t c = 0; c < m && !both_sides; c++)
        pp += first[c] * first[c], qq += second[c] * second[c], pq += first[c] * second[c];
    /* An element of a symmetric matrix is small beside its two diagonal ones, or else beside the whole. */
    const double floor = both_sides ? 1e-4 : 0, tolerance = DBL_EPSILON * DBL_EPSILON * (both_sides ? 0.25 : 2);
    double slopes[LANES], cosines[LANES];
    EACH_LANE(lane) {
        double gap = (qq[lane] - pp[lane]) / 2, square = pq[lane] * pq[lane];
        double slope = pq[lane] / (gap + copysign(sqrt(gap * gap + square), gap));
        slopes[lane] = square > tolerance * (fabs(pp[lane] * qq[lane]) + floor) ? slope : 0;
        cosines[lane] = 1 / sqrt(1 + slopes[lane] * slopes[lane]);
    }
    const lanes tangent = {slopes[0], slopes[1], slopes[2], slopes[3]};
    const lanes cosine = {cosines[0], cosines[1], cosines[2], cosines[3]};
    bool any = false;
    EACH_LANE(lane) any |= tangent[lane] != 0, moved[lane] |= tangent[lane] != 0;
    if (!any)
        return false;
    const rotation r = {cosine, cosine * tangent};
    rotate(&r, first, second, t->width, 1);
    if (both_sides) {
        rotate(&r, t->at + p, t->at + q, t->rows, t->width);
        first[p] = pp - tangent * pq, second[q] = qq + tangent * pq;
        EACH_LANE(lane) first[q][lane] = second[p][lane] = tangent[lane] != 0 ? 0 : pq[lane];
    }
    return true;
}

INLINE void jacobi(const table *t, bool both_sides) {
    int64_t n = t->rows, m = t->width - n;
    for (int64_t i = 0; i < n; i++)
        for (int64_t j = 0; j < n; j++)
            row_at(t, i)[m + j] = (lanes){0} + (double)(i == j);
    for (int sweep = 1, any = true; any && sweep <= TN__MOST_SWEEPS; sweep++) {
        bool moved[LANES] = {false};
        any = false;
        for (int64_t p = 0; p < n; p++)
            for (int64_t q = p + 1; q < n; q++)
                any |= turn_pair(t, p, q, both_sides, moved);
        EACH_LANE(lane) t->at[0][lane] = moved[lane] && sweep == TN__MOST_SWEEPS ? (double)NAN : t->at[0][lane];
    }
    move(t, TN__DENSE_RESULT, t->at, t->width, 1);
}

INLINE void run_tables(const job *j, int64_t first, int64_t end, char *workspace) {
    for (int64_t task = first; task < end; task++) {
        const table t = {j, task * LANES, j->plan->rows, j->plan->width, (lanes *)workspace};
        move(&t, TN__DENSE_A, t.at, t.width, 1);
        switch (j->plan->step) {
        case TN__SMALL_SOLVE:
            solve(&t);
            break;
        case TN__SMALL_DETERMINANT:
            determinant(&t);
            break;
        case TN__ORTHOGONALISE:
        case TN__DIAGONALISE:
            jacobi(&t, j->plan->step == TN__DIAGONALISE);
            break;
        case TN__LOWER_SOLVE:
            lower_solve(&t);
            break;
        case TN__CHOLESKY_PANEL:
            cholesky_panel(&t);
            break;
        case TN__LU_PANEL:
            lu_panel(&t);
            break;
        default:
            qr_panel(&t);
        }
    }
}

static void run_portably(const void *context, int64_t first, int64_t end, char *workspace) {
    run_tables(context, first, end, workspace);
}

#if defined(__x86_64__)
__attribute__((target("avx2"))) static void run_with_avx2(const void *context, int64_t first, int64_t end,
                                                          char *workspace) {
    run_tables(context, first, end, workspace);
}
#endif

static void run(const tn__host *host, const tn__host_routine *routine, const tn__launch *launch) {
    const dense *plan = (const dense *)routine;
    tn__host_work *work = run_portably;
#if defined(__x86_64__)
    work = host->loops == &tn__host_portable_loops ? work : run_with_avx2;
#endif
    double cost = (double)(plan->batch * plan->rows * plan->width) * (double)(20 + plan->columns);
    tn__host_parallel(host, tn__ceil_div(plan->batch, LANES), cost, work, &(job){plan, launch});
}

static int64_t further_columns(const dense *plan) {
    switch (plan->step) {
    case TN__SMALL_SOLVE:
    case TN__LOWER_SOLVE:
        return plan->layouts[TN__DENSE_B].shape.size[2] + (plan->step == TN__SMALL_SOLVE);
    case TN__ORTHOGONALISE:
    case TN__DIAGONALISE:
        return plan->rows;
    default:
        return plan->step == TN__LU_PANEL;
    }
}

tn_status tn__host_prepare_dense(const tn__host *host, const tn__kernel *kernel, tn__host_routine **routine) {
    (void)host;
    if (kernel->parameters.dense == TN__TRIDIAGONALISE || kernel->parameters.dense == TN__BISECT)
        return tn__raise(TN_ERR_UNSUPPORTED, "`host` leaves large eigenproblems to LAPACK");
    dense *plan = tn__allocate_zeroed(1, sizeof *plan);
    if (!plan)
        return tn__out_of_memory();
    *routine = &plan->base;
    for (size_t slot = 0; slot < TN__COUNT(plan->layouts); slot++) {
        plan->layouts[slot] = kernel->operands[slot].layout;
        plan->stored[slot] = kernel->operands[slot].stored;
    }
    const int64_t *size = plan->layouts[TN__DENSE_A].shape.size;
    plan->step = kernel->parameters.dense, plan->type = kernel->operands[TN__DENSE_A].type;
    plan->batch = size[0], plan->rows = size[1], plan->columns = size[2];
    plan->width = plan->columns + further_columns(plan);
    plan->base.run = run;
    const int64_t *result = plan->layouts[TN__DENSE_RESULT].shape.size;
    tn__host_claim(&plan->base.workspace_bytes, plan->rows * plan->width + result[1] * result[2], sizeof(lanes));
    (void)snprintf(plan->base.base.summary, sizeof plan->base.base.summary, "dense %lld of %lld x %lld",
                   (long long)size[0], (long long)size[1], (long long)size[2]);
    return TN_OK;
}
