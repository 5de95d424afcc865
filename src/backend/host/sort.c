/* A stable radix sort, a byte at a time. Threads take whole rows, or parts of one where rows are few and long. */
#include "backend/host/axis.h"
#include "backend/host/keys.h"

enum { X, POSITIONS, VALUES }; /* operands */
enum { SHORT_ROW = 56, FEW_ITEMS = 2048, DIGITS = 256, LEAST_PART = 1 << 14, MOST_PARTS = 32 };

/* One row's sort. Each of its steps runs for every part before the next begins. */
typedef struct sorter {
    const tn__host *host;
    tn__host_row row;
    uint64_t *items, *spare;
    int64_t count, parts; /* of the items */
    int shift;            /* of the digit in hand */
    uint64_t *varying;    /* for each part */
    int64_t (*starts)[DIGITS];
    int64_t *positions;
    char *values;
    void (*step)(const struct sorter *s, int64_t part, int64_t first, int64_t count);
} sorter;

static void run_parts(const void *context, int64_t first, int64_t end, char *workspace) {
    (void)workspace;
    const sorter *s = context;
    for (int64_t part = first, length = tn__ceil_div(s->count, s->parts); part < end; part++)
        s->step(s, part, part * length, tn__min(length, s->count - part * length));
}

static void each_part(sorter *s, void (*step)(const sorter *s, int64_t part, int64_t first, int64_t count)) {
    s->step = step;
    if (s->parts == 1)
        step(s, 0, 0, s->count);
    else
        tn__host_parallel_on(s->host, (int)s->parts, s->parts, run_parts, s);
}

static uint64_t *item_at(const sorter *s, int64_t index) { return s->items + index * tn__host_item_words(s->row.wide); }

static void make_items(const sorter *s, int64_t part, int64_t first, int64_t count) {
    (void)part;
    tn__host_make_items(&s->row, first, count, item_at(s, first));
}

static void find_varying(const sorter *s, int64_t part, int64_t first, int64_t count) {
    s->varying[part] = tn__host_varying_bits(item_at(s, first), count, s->items[0], s->row.wide);
}

/* Two tables take turns, so that a run of one digit does not wait for its own counter at each step. */
static void count_digits(const sorter *s, int64_t part, int64_t first, int64_t count) {
    int64_t even[DIGITS] = {0}, odd[DIGITS] = {0}, words = tn__host_item_words(s->row.wide), i = 0;
    const uint64_t *items = item_at(s, first);
    int shift = s->shift;
    for (; i + 1 < count; i += 2) {
        even[items[i * words] >> shift & (DIGITS - 1)]++;
        odd[items[(i + 1) * words] >> shift & (DIGITS - 1)]++;
    }
    if (i < count)
        even[items[i * words] >> shift & (DIGITS - 1)]++;
    for (int digit = 0; digit < DIGITS; digit++)
        s->starts[part][digit] = even[digit] + odd[digit];
}

static inline void deal(uint64_t *to, const uint64_t *items, int64_t count, int64_t *restrict starts, int shift,
                        bool wide) {
    for (int64_t i = 0; i < count; i++)
        tn__host_move_item(to, starts[items[i * tn__host_item_words(wide)] >> shift & (DIGITS - 1)]++, items, i, wide);
}

static void deal_items(const sorter *s, int64_t part, int64_t first, int64_t count) {
    if (s->row.wide)
        deal(s->spare, item_at(s, first), count, s->starts[part], s->shift, true);
    else
        deal(s->spare, item_at(s, first), count, s->starts[part], s->shift, false);
}

static void put_results(const sorter *s, int64_t part, int64_t first, int64_t count) {
    (void)part;
    int64_t element = first * s->row.stride;
    if (s->positions)
        tn__host_put_positions(&s->row, item_at(s, first), count, s->positions + element);
    if (s->values)
        tn__host_put_values(&s->row, item_at(s, first), count,
                            s->values + (size_t)element * tn__types[s->row.type].size);
}

static void swap_sides(sorter *s) {
    uint64_t *sorted = s->spare;
    s->spare = s->items, s->items = sorted;
}

static uint64_t varying_bits(sorter *s) {
    uint64_t varying = 0;
    each_part(s, find_varying);
    for (int64_t part = 0; part < s->parts; part++)
        varying |= s->varying[part];
    return varying;
}

/* By some bits of the items' first words, and perhaps a few above them. */
static void sort_by_bits(sorter *s, uint64_t varying) {
    for (; varying; varying &= ~((uint64_t)(DIGITS - 1) << s->shift)) {
        s->shift = __builtin_ctzll(varying);
        each_part(s, count_digits);
        for (int64_t digit = 0, total = 0, parts = s->parts; digit < DIGITS; digit++) {
            for (int64_t part = 0; part < parts; part++) {
                int64_t count = s->starts[part][digit];
                s->starts[part][digit] = total;
                total += count;
            }
        }
        each_part(s, deal_items);
        swap_sides(s);
    }
}

/* An item's place is the number of those that go before it. Counting them takes no branch that could be missed. */
static void sort_by_counting(sorter *s) {
    int count = (int)s->count;
    bool wide = s->row.wide;
    if (wide) {
        for (int i = 0; i < count; i++) {
            uint64_t key = *item_at(s, i);
            int64_t place = 0;
            for (int64_t j = 0; j < i; j++)
                place += s->items[2 * j] <= key;
            for (int64_t j = i + 1; j < count; j++)
                place += s->items[2 * j] < key;
            tn__host_move_item(s->spare, place, s->items, i, true);
        }
    } else {
        int32_t keys[SHORT_ROW] = {0}, places[SHORT_ROW] = {0}; /* signed, which every vector unit can compare */
        for (int i = 0; i < count; i++)
            keys[i] = (int32_t)((int64_t)(s->items[i] >> 32) + INT32_MIN);
        for (int j = 0; j < count; j++)
            for (int i = 0; i < (count + 7) / 8 * 8; i++)
                places[i] += (keys[j] < keys[i]) | ((keys[j] == keys[i]) & (j < i));
        for (int i = 0; i < count; i++)
            s->spare[places[i]] = s->items[i];
    }
    swap_sides(s);
}

/* Sorts the runs of items that agree in all but their low `bits`, each where it lies. */
static void sort_runs(const sorter *s, int bits) {
    for (int64_t first = 0, end; first < s->count; first = end) {
        for (end = first + 1; end < s->count && (s->items[2 * end] ^ s->items[2 * first]) >> bits == 0;)
            end++;
        if (end - first == 1)
            continue;
        sorter run = *s;
        run.items = item_at(s, first), run.count = end - first, run.parts = 1;
        if (run.count <= SHORT_ROW)
            sort_by_counting(&run);
        else
            sort_by_bits(&run, varying_bits(&run));
        memmove(item_at(s, first), run.items, 2 * (size_t)run.count * sizeof *run.items);
    }
}

/* The leading bits of a wide key tell most items apart, which spares them the passes over the rest. */
static void sort_items(sorter *s) {
    if (s->count <= SHORT_ROW) {
        sort_by_counting(s);
        return;
    }
    uint64_t varying = varying_bits(s);
    int leading = s->count <= FEW_ITEMS ? 24 : 32, low_bits = varying ? 64 - leading - __builtin_clzll(varying) : 0;
    bool defers = s->row.wide && low_bits > 0 && low_bits - __builtin_ctzll(varying) > 8;
    sort_by_bits(s, defers ? varying >> low_bits << low_bits : varying);
    if (defers)
        sort_runs(s, low_bits);
}

typedef struct job {
    tn__host_axis_job operands;
    const tn__host *host;
} job;

static int64_t row_length(const tn__host_axis *axis) { return axis->operands[X].shape.size[1]; }

static bool is_wide(const tn__host_axis *axis) {
    return tn__host_needs_wide_keys(axis->operands[X].type, row_length(axis));
}

/* Of each of a task's two arrays of items. */
static int64_t array_words(const tn__host_axis *axis) {
    return tn__round_up(row_length(axis) * tn__host_item_words(is_wide(axis)), 8);
}

static int64_t count_parts(const tn__host *host, const tn__host_axis *axis) {
    int64_t parts = tn__min(tn__min(host->threads, MOST_PARTS), row_length(axis) / LEAST_PART);
    return axis->parameters.sorting.count == 0 && parts > axis->outer * axis->inner ? parts : 1;
}

static int64_t count_tasks(const tn__host *host, const tn__host_axis *axis) {
    return count_parts(host, axis) > 1 ? 1 : tn__min(axis->outer * axis->inner, host->threads);
}

static void sort_row(const job *work, int64_t outer, int64_t inner, sorter s) {
    const tn__host_axis_job *operands = &work->operands;
    const tn__host_axis *axis = operands->axis;
    tn__sorting wanted = axis->parameters.sorting;
    s.row.x = tn__host_axis_at(operands, X, outer, inner);
    s.positions = operands->launch->memory[POSITIONS] ? tn__host_axis_at(operands, POSITIONS, outer, inner) : NULL;
    s.values = operands->launch->memory[VALUES] ? tn__host_axis_at(operands, VALUES, outer, inner) : NULL;
    if (wanted.count)
        s.count = tn__host_select(work->host->loops, &s.row, &wanted.first, wanted.count, s.items, s.spare);
    else
        each_part(&s, make_items);
    sort_items(&s);
    s.items = item_at(&s, wanted.first);
    s.count = axis->length;
    each_part(&s, put_results);
}

/* A task is a share of the rows, with its own part of the scratch memory. */
static void sort_shares(const void *context, int64_t first, int64_t end, char *workspace) {
    const job *work = context;
    const tn__host_axis *axis = work->operands.axis;
    uint64_t *items = (uint64_t *)work->operands.launch->scratch + 2 * first * array_words(axis), varying[MOST_PARTS];
    sorter s = {.host = work->host,
                .row = {NULL, row_length(axis), axis->inner, axis->operands[X].type,
                        axis->parameters.sorting.descending, is_wide(axis)},
                .items = items,
                .spare = items + array_words(axis),
                .count = row_length(axis),
                .parts = count_parts(work->host, axis),
                .varying = varying,
                .starts = (int64_t(*)[DIGITS])workspace};
    int64_t rows = axis->outer * axis->inner, share = tn__ceil_div(rows, work->operands.tasks);
    for (int64_t row = first * share; row < tn__min(end * share, rows); row++)
        sort_row(work, row / axis->inner, row % axis->inner, s);
}

static void run(const tn__host *host, const tn__host_routine *routine, const tn__launch *launch) {
    const tn__host_axis *axis = (const tn__host_axis *)routine;
    job work = {{axis, launch, count_tasks(host, axis)}, host};
    double cost = (axis->parameters.sorting.count ? 10 : 100) * (double)(axis->outer * row_length(axis) * axis->inner);
    tn__host_parallel(host, work.operands.tasks, cost, sort_shares, &work);
}

tn_status tn__host_prepare_sort(const tn__host *host, const tn__kernel *kernel, tn__host_routine **routine) {
    TN__TRY(tn__host_axis_make(kernel, kernel->parameters.sorting.count ? "select" : "sort", run, routine));
    tn__host_axis *axis = (tn__host_axis *)*routine;
    int64_t words = 2 * count_tasks(host, axis) * array_words(axis);
    if ((uint64_t)words > PTRDIFF_MAX / sizeof(uint64_t))
        return tn__out_of_memory();
    tn__host_claim(&axis->base.base.scratch_bytes, words, sizeof(uint64_t));
    tn__host_claim(&axis->base.workspace_bytes, count_parts(host, axis) * DIGITS, sizeof(int64_t));
    return TN_OK;
}
