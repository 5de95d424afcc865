/* Gathers realised values into kernels. Each value in turn joins a kernel that it reads from, or one of its own size
 * nearby, or else starts one. Lining up two spaces is only a guess here: emit.c judges whether the result is valid. */
#include "base/memory.h"
#include "plan/draft.h"

enum {
    NEIGHBOURS = 16,        /* how many of the latest groups a value may join without reading from them */
    SMALL_KERNEL = 1 << 16, /* below this many elements, saving a launch is reason enough to join */
    MAX_EPILOGUE = 72,      /* instructions; a product's template repeats them for each element of a tile */
    SHORT_ROW = 4096,
    MANY_ROWS = 16
};

typedef struct grouper {
    tn__draft *draft;
    tn__group alone, joined; /* the value in hand by itself, and in the group that it tries */
    tn__emission own, trial; /* of those two */
    int *stack;              /* for searches: room for every group */
    int stamp;
} grouper;

static tn__family family_of(tn__primitive primitive) {
    switch (primitive) {
    case TN__NODE_REDUCE:
        return TN__REDUCE;
    case TN__NODE_MATMUL:
        return TN__MATMUL;
    case TN__NODE_CONVOLUTION:
        return TN__CONVOLUTION;
    case TN__NODE_SPARSE:
        return TN__SPARSE;
    case TN__NODE_SCAN:
        return TN__SCAN;
    case TN__NODE_SORT:
        return TN__SORT;
    case TN__NODE_SCATTER:
        return TN__SCATTER;
    default:
        return TN__MAP;
    }
}

static tn__section section_of(const tn__value *value, int axis) {
    int from_end = value->node->shape.rank - 1 - axis;
    if (value->primitive == TN__NODE_REDUCE)
        return value->node->with.axes >> axis & 1 ? TN__COLUMNS : TN__ROWS;
    if (value->primitive == TN__NODE_MATMUL && from_end > 1)
        return TN__OUTER;
    bool has_rows = value->primitive == TN__NODE_MATMUL || value->primitive == TN__NODE_CONVOLUTION;
    return has_rows && from_end > 0 ? TN__ROWS : TN__COLUMNS;
}

static void start_alone(grouper *g, int index) {
    const tn__value *value = &g->draft->values[index];
    const tn_shape *shape = &tn__domain_of(g->draft, value)->node->shape;
    tn__group *group = &g->alone;
    *group = (tn__group){.family = family_of(value->primitive), .member_count = 1, .members[0].value = index};
    group->reduces = group->family == TN__REDUCE;
    group->open = group->family <= TN__SPARSE && !tn__is_patch(value) && tn__shape_count(shape) > 0;
    for (int axis = 0; axis < shape->rank; axis++) {
        if (shape->size[axis] == 1)
            continue;
        int d = group->space.rank++;
        group->space.size[d] = shape->size[axis];
        group->section[d] = (uint8_t)section_of(value, axis);
        group->members[0].place.axis[d] = (uint8_t)axis;
        group->members[0].place.step[d] = 1;
    }
    tn__emit(g->draft, group, true, &g->own);
}

/* Splits axis `d` of a group into two, the second of size `inner`. */
static bool split_axis(tn__group *group, int d, int64_t inner, int *order, int count) {
    if (group->space.rank == TN_MAX_RANK)
        return false;
    for (int e = group->space.rank++; e > d; e--) {
        group->space.size[e] = group->space.size[e - 1];
        group->section[e] = group->section[e - 1];
        for (int m = 0; m < group->member_count; m++) {
            group->members[m].place.axis[e] = group->members[m].place.axis[e - 1];
            group->members[m].place.step[e] = group->members[m].place.step[e - 1];
        }
    }
    group->space.size[d] /= inner;
    group->space.size[d + 1] = inner;
    for (int m = 0; m < group->member_count; m++)
        group->members[m].place.step[d] *= inner;
    for (int i = 0; i < count; i++)
        order[i] += order[i] > d;
    return true;
}

/* Adds the value in hand to `joined`, pairing their axes from the shortest stride of `ours` and `theirs` on. Axes
 * are split until the sizes agree. A value `per_row` is paired with the rows only. */
static bool line_up(grouper *g, const tn__layout *ours, const tn__layout *theirs, bool per_row) {
    tn__group *group = &g->joined;
    const tn__member *newcomer = &g->alone.members[0];
    tn__mapping *place = &group->members[group->member_count].place;
    group->members[group->member_count++] = (tn__member){.value = newcomer->value};

    int own[TN_MAX_RANK], order[TN_MAX_RANK], count = 0;
    int own_count = tn__layout_order(ours, own), all = tn__layout_order(theirs, order);
    for (int i = 0; i < all; i++)
        if (!per_row || group->section[order[i]] != TN__COLUMNS)
            order[count++] = order[i];

    while (own_count--) {
        int from = own[own_count];
        for (int64_t step = 1, left = g->alone.space.size[from]; left > 1;) {
            if (count == 0)
                return false;
            int d = order[count - 1];
            if (group->space.size[d] <= left)
                count--;
            else if (group->space.size[d] % left || !split_axis(group, d++, left, order, count))
                return false;
            if (left % group->space.size[d] || (g->alone.reduces && (group->reduces || group->family == TN__SPARSE) &&
                                                group->section[d] != g->alone.section[from]))
                return false;
            if (g->alone.reduces)
                group->section[d] = g->alone.section[from];
            place->axis[d] = newcomer->place.axis[from];
            place->step[d] = step;
            step *= group->space.size[d];
            left /= group->space.size[d];
        }
    }
    return count == 0;
}

static int64_t section_size(const tn__group *group, tn__section section) {
    int64_t size = 1;
    for (int d = 0; d < group->space.rank; d++)
        size *= group->section[d] == section ? group->space.size[d] : 1;
    return size;
}

/* Several passes keep each row with one worker, which pays only for rows that lie along memory and fill the device. */
static bool suits_passes(const tn__group *group, const tn__kernel *kernel) {
    int64_t rows = section_size(group, TN__ROWS), columns = section_size(group, TN__COLUMNS);
    if (group->family != TN__REDUCE || columns > TN__MAX_ROW_LENGTH || (rows < MANY_ROWS && columns > SHORT_ROW))
        return false;
    const tn__operand *leader = tn__leading_operand(kernel);
    int order[TN_MAX_RANK], count = leader ? tn__layout_order(&leader->layout, order) : 0;
    return count == 0 || group->section[order[count - 1]] == TN__COLUMNS || rows * columns <= SHORT_ROW;
}

static bool is_valid(grouper *g) {
    const tn__group *group = &g->joined;
    const tn__kernel *kernel = &g->trial.kernel;
    return tn__emit(g->draft, group, true, &g->trial) && (kernel->passes == 1 || suits_passes(group, kernel)) &&
           (kernel->direct_count == 0 || kernel->instruction_count <= MAX_EPILOGUE) &&
           tn__argument_bytes(kernel->operand_count, kernel->scalar_count, group->space.rank) <=
               g->draft->backend->argument_bytes;
}

/* The group that computes what the value in hand reads as its operand `i`, if any does. */
static int producer_of(const grouper *g, int i) {
    int base = g->own.bindings[i].base;
    return base == TN__NOWHERE ? TN__NOWHERE : g->draft->values[base].group;
}

static void search(grouper *g, int group, int *depth) {
    if (group != TN__NOWHERE && g->draft->groups[group].visit != g->stamp) {
        g->draft->groups[group].visit = g->stamp;
        g->stack[(*depth)++] = group;
    }
}

/* Whether the value in hand needs some kernel that itself waits for `target`. */
static bool makes_cycle(grouper *g, int target) {
    int depth = 0;
    g->stamp++;
    for (int i = 0; i < g->own.kernel.operand_count && g->draft->groups[target].has_readers; i++)
        if (producer_of(g, i) != target)
            search(g, producer_of(g, i), &depth);
    while (depth) {
        int next = g->stack[--depth];
        if (next == target)
            return true;
        const tn__group *group = &g->draft->groups[next];
        for (int i = 0; i < group->read_count; i++)
            search(g, g->draft->values[group->reads[i]].group, &depth);
    }
    return false;
}

/* A layout over a group's space that gives the order of its axes in memory. */
static tn__layout natural_order(const tn__draft *draft, const tn__group *group) {
    const tn__value *domain = tn__domain_of(draft, &draft->values[group->members[0].value]);
    return tn__mapping_layout(&group->members[0].place, &group->space, &domain->address.layout);
}

/* Finds the largest member of group `target` that the value in hand reads, as each of them lays it out. */
static bool shared_member(const grouper *g, int target, tn__layout *ours, tn__layout *theirs) {
    const tn__group *group = &g->draft->groups[target];
    int64_t largest = 0;
    for (int i = 0; i < g->own.kernel.operand_count; i++) {
        for (int m = 0; m < group->member_count; m++) {
            const tn__value *member = &g->draft->values[group->members[m].value];
            if (g->own.bindings[i].base != group->members[m].value || member->node->count <= largest)
                continue;
            largest = member->node->count;
            *ours = g->own.kernel.operands[i].layout;
            *theirs = tn__mapping_layout(&group->members[m].place, &group->space, &member->address.layout);
        }
    }
    return largest > 0;
}

static bool try_joining(grouper *g, int target) {
    const tn__group *group = &g->draft->groups[target];
    int64_t count = tn__shape_count(&g->alone.space);
    bool per_row = count != tn__shape_count(&group->space);
    if (!group->open || group->member_count == TN__MAX_MEMBERS ||
        (per_row && (g->alone.reduces || !group->reduces || count != section_size(group, TN__ROWS))) ||
        (g->alone.reduces && (group->family == TN__MATMUL || group->family == TN__CONVOLUTION)))
        return false;

    tn__layout ours = natural_order(g->draft, &g->alone), theirs = natural_order(g->draft, group);
    shared_member(g, target, &ours, &theirs);
    g->joined = *group;
    if (!line_up(g, &ours, &theirs, per_row))
        return false;
    g->joined.reduces |= g->alone.reduces;
    if (g->joined.reduces && g->joined.family == TN__MAP)
        g->joined.family = TN__REDUCE;
    return is_valid(g) && !makes_cycle(g, target);
}

static bool is_good_neighbour(const grouper *g, const tn__group *group) {
    const tn__value *values = g->draft->values;
    int64_t count = tn__shape_count(&group->space);
    if (g->alone.space.rank == 0 && group->reduces) /* a scalar can ride with the result of a whole reduction */
        return true;
    if (group->family > TN__REDUCE || count != tn__shape_count(&g->alone.space))
        return false;
    if (count <= SMALL_KERNEL || (values[g->alone.members[0].value].kept && values[group->members[0].value].kept))
        return true;
    for (int i = 0; i < g->own.kernel.operand_count; i++)
        for (int j = 0; j < group->read_count; j++)
            if (g->own.bindings[i].base == group->reads[j] && values[group->reads[j]].node->count == count)
                return true;
    return false;
}

/* The group that takes the value in hand, which is then in `joined` and `trial`; or TN__NOWHERE. */
static int find_group(grouper *g) {
    int total = (int)g->draft->group_count;
    if (!g->alone.open || g->alone.family > TN__REDUCE)
        return TN__NOWHERE;
    for (int tried = total;;) { /* its producers, the latest first */
        int latest = TN__NOWHERE;
        for (int i = 0; i < g->own.kernel.operand_count; i++)
            if (producer_of(g, i) < tried && producer_of(g, i) > latest)
                latest = producer_of(g, i);
        if (latest == TN__NOWHERE)
            break;
        if (try_joining(g, tried = latest))
            return latest;
    }
    for (int target = total - 1; target >= 0 && target >= total - NEIGHBOURS; target--)
        if (is_good_neighbour(g, &g->draft->groups[target]) && try_joining(g, target))
            return target;
    return TN__NOWHERE;
}

static void note_read(tn__draft *draft, tn__group *group, int base) {
    group->reads[group->read_count++] = base;
    draft->values[base].stored = true;
    if (draft->values[base].group != TN__NOWHERE)
        draft->groups[draft->values[base].group].has_readers = true;
}

/* Finds a kernel for the value in hand. */
static tn_status settle(grouper *g) {
    tn__draft *draft = g->draft;
    tn__value *value = &draft->values[g->alone.members[0].value];
    int target = find_group(g);
    const tn__emission *emission = target == TN__NOWHERE ? &g->own : &g->trial;
    if (target == TN__NOWHERE) {
        TN__TRY(tn__reserve(&draft->groups, &draft->group_capacity, draft->group_count + 1, sizeof *draft->groups));
        target = (int)draft->group_count++;
    }
    tn__group *group = &draft->groups[target];
    *group = emission == &g->own ? g->alone : g->joined;
    value->group = target;
    value->stored = value->kept;

    group->read_count = 0;
    for (int i = 0; i < emission->kernel.operand_count; i++)
        if (emission->bindings[i].base != TN__NOWHERE && !emission->kernel.operands[i].stored)
            note_read(draft, group, emission->bindings[i].base);
    if (tn__is_patch(value))
        note_read(draft, group, draft->values[value->inputs[0]].address.base);
    return TN_OK;
}

/* Whether the update in hand, if it ran in place, would read elements that other points write. */
static bool overlaps_itself(const grouper *g, const tn__value *update) {
    const tn__kernel *kernel = &g->own.kernel;
    int base = g->draft->values[update->inputs[0]].address.base, store = kernel->operand_count - 1;
    if (g->draft->values[base].primitive == TN__NODE_DATA && !g->draft->values[base].overwritable)
        return false;
    for (int i = 0; i < store; i++)
        if (g->own.bindings[i].base == base &&
            !(g->own.bindings[i].pointwise &&
              tn__layout_equal(&kernel->operands[i].layout, &kernel->operands[store].layout)))
            return true;
    return false;
}

static tn_status place(grouper *g, int index) {
    const tn__value *value = &g->draft->values[index];
    start_alone(g, index);
    if (value->primitive == TN__NODE_UPDATE && overlaps_itself(g, value)) {
        tn__value *copy = &g->draft->values[value->inputs[1]];
        copy->realised = true;
        copy->address.base = value->inputs[1];
        start_alone(g, value->inputs[1]);
        TN__TRY(settle(g));
        start_alone(g, index);
    }
    return settle(g);
}

tn_status tn__draft_group(tn__draft *draft) {
    grouper *g = tn__allocate(1, sizeof *g);
    int *stack = tn__allocate((size_t)draft->value_count, sizeof *stack);
    tn_status status = g && stack ? TN_OK : tn__out_of_memory();
    if (status == TN_OK) {
        g->draft = draft;
        g->stack = stack;
        g->stamp = 0;
    }
    for (int index = 0; status == TN_OK && index < draft->value_count; index++) {
        const tn__value *value = &draft->values[index];
        if (value->realised && value->primitive != TN__NODE_DATA && value->primitive != TN__NODE_UNINITIALISED)
            status = place(g, index);
    }
    tn__free(stack);
    tn__free(g);
    return status;
}
