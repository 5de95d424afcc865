/* The FFT. A pass copies a block of lines into the cache, side by side, so that every butterfly works on whole vectors
 * and needs no shuffles. The lines of a long transform are its own subsequences; see backend/fourier.h. */
#include "backend/fourier.h"

#include "backend/host/host.h"
#include "base/memory.h"
#include <math.h>
#include <stdio.h>
#include <string.h>

enum {
    ROW_BYTES = 64,
    MOST_POINTS = 1024,       /* two blocks of so many rows fit a core's cache */
    MOST_IN_ONE_PASS = 4096,  /* spilling from there is still better than a second pass */
    MOST_IN_A_LINE = 1 << 17, /* elements that can stay in the cache from one pass to the next */
    MANY_LINES = 16,          /* which are then enough for the threads to share */
    AHEAD = 16,               /* rows that are fetched early, since no processor follows such strides */
    STAGGER = 5 /* rows between the two blocks, so that they do not compete for the same sets of a cache */
};

typedef struct arithmetic {
    /* Between one part of whole rows and memory, if that is contiguous one way or the other. Returns how many it did.
     */
    int64_t (*move)(const tn__host_plane *cache, const tn__host_plane *memory, int64_t height, bool loads);
    /* `table` has the roots of unity of order `points`, each as two parts. */
    void (*stage)(void *out, const void *in, const void *table, int64_t points, int64_t done, int64_t radix);
    void (*multiply)(void *rows, const void *factors, int64_t count);
    void (*turn)(void *rows, const tn__root *by, int64_t count); /* one factor for each row */
    void (*scale)(void *rows, double real, double imaginary, int64_t count);
    /* Adds the even part of each row and its mirror image to the odd part times a factor from `table`. */
    void (*fold)(void *out, const void *in, const void *table, int64_t points, int64_t count);
} arithmetic;

#define TARGET
#define VECTOR_BYTES 16
#define T float
#define NAMED(name) name##_f32
#define EACH_LANE(f) f(0), f(1), f(2), f(3)
#include "backend/host/fourier_loops.h"
#define T double
#define NAMED(name) name##_f64
#define EACH_LANE(f) f(0), f(1)
#include "backend/host/fourier_loops.h"
#undef VECTOR_BYTES
#undef TARGET

#if defined(__x86_64__)
#define TARGET __attribute__((target("avx2")))
#define VECTOR_BYTES 32
#define T float
#define NAMED(name) name##_avx2_f32
#define EACH_LANE(f) f(0), f(1), f(2), f(3), f(4), f(5), f(6), f(7)
#include "backend/host/fourier_loops.h"
#define T double
#define NAMED(name) name##_avx2_f64
#define EACH_LANE(f) f(0), f(1), f(2), f(3)
#include "backend/host/fourier_loops.h"
#endif

static const arithmetic *arithmetic_for(const tn__host *host, tn_dtype type) {
#if defined(__x86_64__)
    if (host->loops != &tn__host_portable_loops)
        return type == TN_F64 ? &arithmetic_avx2_f64 : &arithmetic_avx2_f32;
#endif
    (void)host;
    return type == TN_F64 ? &arithmetic_f64 : &arithmetic_f32;
}

/* The lines of a pass have four coordinates. The middle two make up j, which is GROUP * done + TURN. */
enum { OUTER, GROUP, TURN, INNER, AXES };

/* Its tables are at so many bytes from the start of the routine. */
typedef struct pass {
    int64_t points, done, size[AXES];
    int across;          /* the axis that a block's lines are neighbours on */
    size_t roots;        /* for its stages */
    size_t lane_factors; /* rows of the twiddle factors of a block whose TURN starts at 0 */
} pass;

typedef struct fourier {
    tn__host_routine base;
    tn__fourier_parameters transform;
    tn__fourier_sizes sizes;
    const arithmetic *arithmetic;
    tn_dtype type;
    int64_t lanes, offsets[TN__IMAGINARY_SPECTRUM + 1];
    bool stores[2];
    tn__pairing pairing; /* only if one pass then does it all */
    size_t folds;        /* the table for that */
    int fine_bits;       /* a root of order `length` is a coarse one times a fine one */
    size_t coarse, fine; /* tables of tn__root */
    size_t line_scratch; /* unless 0, a thread takes an outer index through all passes, in its workspace from here on */
    int pass_count;
    pass passes[TN__MOST_FACTORS];
} fourier;

/* Two planes of [outer, length, inner]; either may be NULL. A table of weights has strides of 0 but along its length.
 */
typedef struct array {
    char *parts[2];
    int64_t length, strides[3];
    bool is_paired; /* its one plane fills both parts of the rows, in turn */
} array;

typedef struct job {
    const tn__host *host;
    const fourier *plan;
    const pass *pass;
    array signal, spectrum, before, after;
    array in, out; /* of the pass */
    bool is_first, is_last;
} job;

/* Where a block lies on one side of a pass. Along the transform's axis, row r of lane l is `start + r down + l across`.
 */
typedef struct block {
    int64_t outer, inner, lanes, start, down, across, rows;
} block;

/* Tables start on a boundary of ROW_BYTES, which the routine itself need not. */
static void *table_at(const fourier *plan, size_t place) { return (char *)plan + place - (uintptr_t)plan % ROW_BYTES; }

static char *row_at(char *rows, int64_t row) { return rows + row * 2 * ROW_BYTES; }

/* How many of `count` numbers from `start` on, `step` apart, are below `end`. */
static int64_t count_below(int64_t end, int64_t start, int64_t step, int64_t count) {
    return start >= end ? 0 : step ? tn__min(tn__ceil_div(end - start, step), count) : count;
}

/* Copies as much of a block as lies within an array. The lanes span less than a row's step, so one row at most is cut.
 */
static void move(const job *j, const array *a, const block *b, char *rows, bool loads) {
    size_t size = tn__types[j->plan->type].size;
    int64_t whole = count_below(a->length, b->start + (b->lanes - 1) * b->across, b->down, b->rows);
    int64_t rest = whole < b->rows ? count_below(a->length, b->start + whole * b->down, b->across, b->lanes) : 0;
    int axis = j->pass->across;
    int64_t across = axis == OUTER ? a->strides[0] : axis == INNER ? a->strides[2] : b->across * a->strides[1];
    int64_t pitch = a->is_paired ? 1 : 2,
            kept = b->lanes == j->plan->lanes && (a->parts[1] || a->is_paired) ? whole : 0;
    if (loads)
        memset(rows + kept * pitch * ROW_BYTES, 0, (size_t)((b->rows - kept) * pitch * ROW_BYTES));
    for (ptrdiff_t part = 0; part < 2; part++) {
        for (int64_t row = 0, height; a->parts[part] && row < whole + (rest > 0); row += height) {
            int64_t element =
                b->outer * a->strides[0] + (b->start + row * b->down) * a->strides[1] + b->inner * a->strides[2];
            tn__host_plane memory = {a->parts[part] + element * (int64_t)size, b->down * a->strides[1], across};
            tn__host_plane cache = {rows + (row * pitch + part) * ROW_BYTES, pitch * j->plan->lanes, 1};
            int64_t width = row < whole ? b->lanes : rest;
            height = width == j->plan->lanes ? j->plan->arithmetic->move(&cache, &memory, whole - row, loads) : 0;
            if (height == 0) {
                height = tn__max(whole - row, 1);
                j->host->loops->copy(loads ? &cache : &memory, loads ? &memory : &cache, height, width, size);
            }
        }
    }
}

static void weigh(const job *j, const array *weights, const block *b, char *rows, char *room) {
    if (!weights->parts[0])
        return;
    move(j, weights, b, room, true);
    j->plan->arithmetic->multiply(rows, room, count_below(weights->length, b->start, b->down, j->pass->points));
}

static void halve(const job *j, const block *b, char *rows, int64_t index) {
    tn_dtype type = j->plan->type;
    for (int64_t lane = 0; lane < b->lanes; lane++) {
        int64_t distance = index - b->start - lane * b->across;
        for (int64_t part = 0; part < 2 && distance >= 0 && distance % b->down == 0; part++) {
            char *element = row_at(rows, distance / b->down) + part * ROW_BYTES + (size_t)lane * tn__types[type].size;
            if (type == TN_F64)
                *(double *)element /= 2;
            else
                *(float *)element /= 2;
        }
    }
}

static void load(const job *j, const block *b, char *rows, char *room) {
    const tn__fourier_parameters *transform = &j->plan->transform;
    move(j, &j->in, b, rows, true);
    if (!j->is_first)
        return;
    weigh(j, &j->before, b, rows, room);
    if (transform->hermitian)
        halve(j, b, rows, 0);
    if (transform->hermitian && transform->length % 2 == 0)
        halve(j, b, rows, transform->length / 2);
    if (transform->inverse && !j->in.is_paired) /* which is the conjugate of the conjugate's transform */
        j->plan->arithmetic->scale(rows, 1, -1, count_below(j->in.length, b->start, b->down, j->pass->points));
}

static void store(const job *j, const block *b, char *rows, char *room) {
    const tn__fourier_parameters *transform = &j->plan->transform;
    bool conjugates = transform->inverse && !j->out.is_paired;
    if (j->is_last && (conjugates || transform->scale != 1))
        j->plan->arithmetic->scale(rows, transform->scale, conjugates ? -transform->scale : transform->scale,
                                   j->out.is_paired ? j->pass->points
                                                    : count_below(j->out.length, b->start, b->down, b->rows));
    if (j->is_last)
        weigh(j, &j->after, b, rows, room);
    move(j, &j->out, b, rows, false);
}

static void load_folded(const job *j, block b, char *rows, char *room) {
    const fourier *plan = j->plan;
    int64_t points = b.rows++;
    move(j, &j->in, &b, room, true);
    if (plan->transform.inverse)
        plan->arithmetic->scale(room, 1, -1, points);
    for (int64_t end = 0; end <= points; end += points)
        plan->arithmetic->scale(row_at(room, end), plan->transform.hermitian ? 1 : 2, 0, 1);
    plan->arithmetic->fold(rows, room, table_at(plan, plan->folds), points, points);
}

static void store_folded(const job *j, block b, char *rows, char *room) {
    int64_t points = b.rows++;
    memcpy(row_at(rows, points), rows, (size_t)2 * ROW_BYTES);
    j->plan->arithmetic->fold(room, rows, table_at(j->plan, j->plan->folds), points, b.rows);
    store(j, &b, room, rows);
}

static void twiddle(const job *j, int64_t turn, char *rows, tn__root *factors) {
    const fourier *plan = j->plan;
    const pass *p = j->pass;
    const tn__root *coarse = table_at(plan, plan->coarse), *fine = table_at(plan, plan->fine);
    for (int64_t r = 0, turns = 0; r < p->points; r++, turns += turn * p->size[GROUP]) {
        tn__root a = coarse[turns >> plan->fine_bits], b = fine[turns & ((INT64_C(1) << plan->fine_bits) - 1)];
        factors[r] =
            (tn__root){a.real * b.real - a.imaginary * b.imaginary, a.real * b.imaginary + a.imaginary * b.real};
    }
    plan->arithmetic->turn(rows, factors, p->points);
    if (p->across == TURN)
        plan->arithmetic->multiply(rows, table_at(plan, p->lane_factors), p->points);
}

static int64_t blocks_along(const fourier *plan, const pass *p, int axis) {
    return axis == p->across ? tn__ceil_div(p->size[axis], plan->lanes) : p->size[axis];
}

static void run_blocks(const void *context, int64_t first, int64_t end, char *workspace) {
    const job *j = context;
    const pass *p = j->pass;
    tn__factors stages = tn__fourier_stages(p->points, 3);
    for (int64_t task = first; task < end; task++) {
        int64_t at[AXES], rest = task;
        for (int axis = AXES; axis-- > 0; rest /= blocks_along(j->plan, p, axis))
            at[axis] = rest % blocks_along(j->plan, p, axis) * (axis == p->across ? j->plan->lanes : 1);
        int64_t lanes = tn__min(j->plan->lanes, p->size[p->across] - at[p->across]);
        int64_t by_group = p->across == GROUP ? p->done : 0, by_turn = p->across == TURN;
        block in = {at[OUTER],
                    at[INNER],
                    lanes,
                    at[GROUP] * p->done + at[TURN],
                    p->size[GROUP] * p->done,
                    by_group + by_turn,
                    j->in.is_paired ? 2 * p->points : p->points};
        block out = {at[OUTER],
                     at[INNER],
                     lanes,
                     at[GROUP] * p->done * p->points + at[TURN],
                     p->done,
                     by_group * p->points + by_turn,
                     j->out.is_paired ? 2 * p->points : p->points};

        char *rows[] = {workspace, row_at(workspace, p->points + STAGGER)};
        if (j->out.is_paired)
            load_folded(j, in, rows[0], rows[1]);
        else
            load(j, &in, rows[0], rows[1]);
        if (p->done > 1)
            twiddle(j, at[TURN], rows[0], (tn__root *)rows[1]);
        int64_t done = 1;
        for (int s = 0; s < stages.count; done *= stages.of[s++])
            j->plan->arithmetic->stage(rows[~s & 1], rows[s & 1], table_at(j->plan, p->roots), p->points, done,
                                       stages.of[s]);
        if (j->in.is_paired)
            store_folded(j, out, rows[stages.count & 1], rows[~stages.count & 1]);
        else
            store(j, &out, rows[stages.count & 1], rows[~stages.count & 1]);
    }
}

static char *operand_at(const fourier *plan, const tn__launch *launch, int slot, bool exists) {
    return exists ? tn__host_address(launch, slot, plan->offsets[slot], tn__types[plan->type].size) : NULL;
}

static array planes(const fourier *plan, char *real, char *imaginary, int64_t length) {
    return (array){{real, imaginary}, length, {length * plan->sizes.inner, plan->sizes.inner, 1}, false};
}

static array weights_at(const fourier *plan, const tn__launch *launch, int slot, bool exist, int64_t length) {
    char *real = operand_at(plan, launch, slot, exist);
    return (array){{real, exist ? real + (size_t)length * tn__types[plan->type].size : NULL}, length, {0, 1, 0}, false};
}

static size_t plane_bytes(const fourier *plan) {
    int64_t outer = plan->line_scratch ? 1 : plan->sizes.outer;
    return (size_t)(outer * plan->transform.length * plan->sizes.inner) * tn__types[plan->type].size;
}

/* Readies a job for the next pass, and returns its blocks for each step along OUTER. */
static int64_t begin_pass(job *j, int index, char *scratch) {
    const fourier *plan = j->plan;
    j->pass = &plan->passes[index];
    j->is_first = index == 0, j->is_last = index == plan->pass_count - 1;
    j->in = j->is_first ? j->signal : j->out;
    j->out = j->spectrum;
    if (!j->is_last) {
        scratch += (size_t)(index % 2) * 2 * plane_bytes(plan);
        j->out = planes(plan, scratch, scratch + plane_bytes(plan), plan->transform.length);
        j->out.strides[0] *= !plan->line_scratch;
    }
    return blocks_along(plan, j->pass, GROUP) * blocks_along(plan, j->pass, TURN) * blocks_along(plan, j->pass, INNER);
}

static void run_lines(const void *context, int64_t first, int64_t end, char *workspace) {
    job j = *(const job *)context;
    for (int64_t outer = first; outer < end; outer++) {
        for (int index = 0; index < j.plan->pass_count; index++) {
            int64_t blocks = begin_pass(&j, index, workspace + j.plan->line_scratch);
            run_blocks(&j, outer * blocks, (outer + 1) * blocks, workspace);
        }
    }
}

static void run(const tn__host *host, const tn__host_routine *routine, const tn__launch *launch) {
    const fourier *plan = (const fourier *)routine;
    const tn__fourier_sizes *sizes = &plan->sizes;
    job j = {host,
             plan,
             .before = weights_at(plan, launch, TN__WEIGHTS_BEFORE, sizes->weighs_before, sizes->given),
             .after = weights_at(plan, launch, TN__WEIGHTS_AFTER, sizes->weighs_after, sizes->wanted),
             .signal = planes(plan, operand_at(plan, launch, TN__SIGNAL, true),
                              operand_at(plan, launch, TN__IMAGINARY_SIGNAL, sizes->is_complex), sizes->given),
             .spectrum = planes(plan, operand_at(plan, launch, TN__SPECTRUM, plan->stores[0]),
                                operand_at(plan, launch, TN__IMAGINARY_SPECTRUM, plan->stores[1]), sizes->wanted)};
    j.signal.is_paired = plan->pairing == TN__PAIRED_SIGNAL, j.spectrum.is_paired = plan->pairing == TN__PAIRED_RESULT;
    double cost = 20 * (double)(sizes->outer * plan->transform.length * sizes->inner);
    if (plan->line_scratch)
        tn__host_parallel(host, sizes->outer, cost, run_lines, &j);
    for (int index = 0; index < plan->pass_count && !plan->line_scratch; index++) {
        int64_t blocks = begin_pass(&j, index, launch->scratch);
        tn__host_parallel(host, blocks * blocks_along(plan, j.pass, OUTER), cost, run_blocks, &j);
    }
}

/* The innermost axis that fills a block, or else the longest. */
static int widest_axis(const pass *p, int64_t lanes) {
    int widest = INNER;
    for (int axis = TURN; axis >= OUTER && p->size[widest] < lanes; axis--)
        widest = p->size[axis] > p->size[widest] ? axis : widest;
    return widest;
}

/* Chooses the passes, and returns the bytes of the routine with its tables. */
static size_t lay_out(fourier *plan) {
    int64_t length = plan->transform.length, done = 1;
    bool has_lines = 2 * tn__max(plan->sizes.outer, plan->sizes.inner) >= plan->lanes;
    plan->pairing = has_lines && length / 2 <= MOST_IN_ONE_PASS ? plan->pairing : TN__UNPAIRED;
    length /= plan->pairing ? 2 : 1;
    int64_t most = !has_lines                   ? tn__min(tn__max(length / 4, plan->lanes), MOST_POINTS)
                   : length <= MOST_IN_ONE_PASS ? length
                                                : MOST_POINTS;
    tn__factors passes = tn__fourier_passes(length, most);
    size_t bytes = 0;
    tn__host_claim(&bytes, 1, sizeof *plan + ROW_BYTES);
    for (; plan->pass_count < passes.count; done *= passes.of[plan->pass_count++]) {
        pass *p = &plan->passes[plan->pass_count];
        int64_t points = passes.of[plan->pass_count];
        *p = (pass){points, done, .size = {plan->sizes.outer, length / points / done, done, plan->sizes.inner}};
        p->across = widest_axis(p, plan->lanes);
        p->roots = tn__host_claim(&bytes, 2 * points, tn__types[plan->type].size);
        p->lane_factors = tn__host_claim(&bytes, p->across == TURN ? 2 * points : 0, ROW_BYTES);
        plan->base.workspace_bytes =
            tn__max_size(plan->base.workspace_bytes, (size_t)(2 * points + STAGGER + 1) * 2 * ROW_BYTES);
    }
    plan->folds = tn__host_claim(&bytes, plan->pairing ? 2 * (length + 1) : 0, tn__types[plan->type].size);
    plan->fine_bits = (ilogb((double)length) + 1) / 2;
    plan->fine = tn__host_claim(&bytes, INT64_C(1) << plan->fine_bits, sizeof(tn__root));
    plan->coarse = tn__host_claim(&bytes, (length >> plan->fine_bits) + 1, sizeof(tn__root));

    bool by_lines = passes.count > 1 && plan->sizes.outer >= MANY_LINES && length * plan->sizes.inner <= MOST_IN_A_LINE;
    for (int index = 0; index < passes.count; index++)
        by_lines &= plan->passes[index].across != OUTER;
    plan->line_scratch = by_lines ? plan->base.workspace_bytes : 0;
    *(by_lines ? &plan->base.workspace_bytes : &plan->base.base.scratch_bytes) +=
        2 * (size_t)tn__min(passes.count - 1, 2) * plane_bytes(plan);
    return bytes;
}

static void put_root(const fourier *plan, size_t table, int64_t index, int64_t to_imaginary, tn__root root) {
    if (plan->type == TN_F64) {
        double *parts = table_at(plan, table);
        parts[index] = root.real, parts[index + to_imaginary] = root.imaginary;
    } else {
        float *parts = table_at(plan, table);
        parts[index] = (float)root.real, parts[index + to_imaginary] = (float)root.imaginary;
    }
}

static void fill_tables(const fourier *plan) {
    int64_t length = plan->transform.length / (plan->pairing ? 2 : 1), lanes = plan->lanes;
    for (const pass *p = plan->passes; p < plan->passes + plan->pass_count; p++) {
        for (int64_t r = 0; r < p->points; r++) {
            put_root(plan, p->roots, 2 * r, 1, tn__root_of_unity(r, p->points));
            for (int64_t lane = 0; p->across == TURN && lane < lanes; lane++)
                put_root(plan, p->lane_factors, 2 * r * lanes + lane, lanes,
                         tn__root_of_unity(lane * r, p->done * p->points));
        }
    }
    for (int64_t k = 0, quarters = plan->pairing == TN__PAIRED_SIGNAL ? 1 : 3; plan->pairing && k <= length; k++)
        put_root(plan, plan->folds, 2 * k, 1, tn__root_of_unity(2 * k + quarters * length, 4 * length));
    tn__root *coarse = table_at(plan, plan->coarse), *fine = table_at(plan, plan->fine);
    for (int64_t i = 0; i < INT64_C(1) << plan->fine_bits; i++)
        fine[i] = tn__root_of_unity(i, length);
    for (int64_t i = 0; i <= length >> plan->fine_bits; i++)
        coarse[i] = tn__root_of_unity(i << plan->fine_bits, length);
}

tn_status tn__host_prepare_fourier(const tn__host *host, const tn__kernel *kernel, tn__host_routine **routine) {
    tn_dtype type = kernel->operands[TN__SIGNAL].type;
    fourier head = {.base.run = run,
                    .transform = kernel->parameters.fourier,
                    .sizes = tn__fourier_sizes_of(kernel),
                    .arithmetic = arithmetic_for(host, type),
                    .type = type,
                    .pairing = tn__pairing_of(kernel),
                    .lanes = ROW_BYTES / (int64_t)tn__types[type].size,
                    .stores = {kernel->operands[TN__SPECTRUM].stored, kernel->operands[TN__IMAGINARY_SPECTRUM].stored}};
    for (size_t slot = 0; slot < TN__COUNT(head.offsets); slot++)
        head.offsets[slot] = kernel->operands[slot].layout.offset;
    fourier *plan = tn__allocate(lay_out(&head), 1);
    if (!plan)
        return tn__out_of_memory();
    *plan = head;
    *routine = &plan->base;
    fill_tables(plan);
    (void)snprintf(plan->base.base.summary, sizeof plan->base.base.summary, "fft %lld x %lld x %lld in %d",
                   (long long)head.sizes.outer, (long long)head.transform.length, (long long)head.sizes.inner,
                   head.pass_count);
    return TN_OK;
}
