/* Gathers realised values into kernels. Each value in turn joins a kernel that it reads from, or one of its own size
 * nearby, or else starts one. Lining up two spaces is only a guess here: emit.c judges whether the result is valid. */
#include "base/memory.h"
#include "plan/draft.h"

#include <limits.h>
#include <string.h>

enum {
    NEIGHBOURS = 16,  /* how many of the latest groups a value may join without reading from them */
    MAX_EPILOGUE = 72 /* instructions; a product's template repeats them for each element of a tile */
};

typedef struct grouper {
    tn__draft *draft;
    tn__group alone, joined; /* the value in hand by itself, and in the group that it tries */
    tn__emission own, trial; /* of those two */
    int *stack;              /* for searches: room for every group */
    int stamp;
    int *ends; /* for each value, the last of the element-wise expression that it is a part of */
} grouper;

/* A value ends an expression unless all its readers are of its own size, and parts of one. */
static void find_ends(const tn__draft *draft, int *ends) {
    for (int index = 0; index < draft->value_count; index++)
        ends[index] = TN__NOWHERE;
    for (int index = draft->value_count - 1; index >= 0; index--) {
        const tn__value *value = &draft->values[index];
        bool is_pointwise = tn__row_of(value)->role == TN__POINTWISE;
        if (ends[index] == TN__NOWHERE || !is_pointwise || value->needs_memory || tn__is_kept(value))
            ends[index] = index;
        for (int i = 0; i < value->input_count; i++) {
            int input = value->inputs[i];
            bool is_part = is_pointwise && draft->values[input].node->count == value->node->count &&
                           (ends[input] == TN__NOWHERE || ends[input] == ends[index]);
            ends[input] = is_part ? ends[index] : input;
        }
    }
}

static bool suits_passes(const tn__group *group, const tn__kernel *kernel) {
    const tn__operand *leader = tn__leading_operand(kernel);
    int order[TN_MAX_RANK], count = leader ? tn__layout_order(&leader->layout, order) : 0;
    return group->family == TN__REDUCE &&
           tn__rows_suit_passes(tn__group_section_size(group, TN__ROWS), tn__group_section_size(group, TN__COLUMNS),
                                count == 0 || group->section[order[count - 1]] == TN__COLUMNS);
}

bool tn__group_is_valid(const tn__draft *draft, const tn__group *group, const tn__kernel *kernel) {
    return (kernel->passes == 1 || suits_passes(group, kernel)) &&
           (kernel->direct_count == 0 || kernel->instruction_count <= MAX_EPILOGUE) &&
           tn__argument_bytes(kernel) <= draft->backend->argument_bytes;
}

/* Emits a group of one value, and splits its axes wherever a reshape inside it asks for that. */
static bool emit_alone(const tn__draft *draft, tn__group *alone, tn__emission *own) {
    while (!tn__emit(draft, alone, true, own)) {
        if (!own->split.inner || !tn__group_split(alone, own->split))
            return false;
        alone->members[0].splits = true;
    }
    return true;
}

static void start_alone(grouper *g, int index) {
    const tn__value *value = &g->draft->values[index];
    tn__group *group = &g->alone;
    memset(group, 0, offsetof(tn__group, members));
    tn__group_start(g->draft, index, group);
    group->open = !tn__lacks_program(value) && !tn__is_in_place(value) && tn__shape_count(&group->space) > 0;
    g->draft->unfit |= !emit_alone(g->draft, group, &g->own) ||
                       (!g->draft->cautious && !tn__group_is_valid(g->draft, group, &g->own.kernel));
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
        for (int i = 0; i < group->read_count + group->wait_count; i++)
            search(g, tn__predecessor(g->draft, group, i), &depth);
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

/* Pairs the axes of two layouts by their order in memory. A value `per_row` is paired with the rows only. */
static tn__pairing pair_axes(const tn__group *group, const tn__layout *ours, const tn__layout *theirs, bool per_row) {
    int order[TN_MAX_RANK];
    tn__pairing pairing = {.own_count = tn__layout_order(ours, order)};
    for (int i = 0; i < pairing.own_count; i++)
        pairing.own[i] = (uint8_t)order[i];
    for (int i = 0, count = tn__layout_order(theirs, order); i < count; i++)
        if (!per_row || group->section[order[i]] != TN__COLUMNS)
            pairing.theirs[pairing.count++] = (uint8_t)order[i];
    return pairing;
}

static void copy_group(tn__group *to, const tn__group *from) {
    memcpy(to, from, offsetof(tn__group, members) + (size_t)from->member_count * sizeof *from->members);
}

static bool try_joining(grouper *g, int target) {
    const tn__group *group = &g->draft->groups[target];
    int64_t count = tn__shape_count(&g->alone.space);
    bool per_row = count != tn__shape_count(&group->space);
    if (!group->open || group->member_count == TN__MAX_MEMBERS ||
        (per_row && (g->alone.reduces || !group->reduces || count != tn__group_section_size(group, TN__ROWS))) ||
        (g->alone.reduces && group->family != TN__MAP && !tn__may_reduce(group->family)))
        return false;

    tn__layout ours = natural_order(g->draft, &g->alone), theirs = natural_order(g->draft, group);
    shared_member(g, target, &ours, &theirs);
    tn__pairing pairing = pair_axes(group, &ours, &theirs, per_row);
    copy_group(&g->joined, group);
    return tn__group_line_up(&g->joined, &g->alone, &pairing) && tn__emit(g->draft, &g->joined, true, &g->trial) &&
           tn__group_is_valid(g->draft, &g->joined, &g->trial.kernel) && !makes_cycle(g, target);
}

static bool has_template(const tn__group *group) { return group->family != TN__MAP && group->family != TN__REDUCE; }

/* Whether two sums multiply the same inlined operand, as those for the few rows of a matmul do. */
static bool shares_inlined_work(const grouper *g, const tn__group *group) {
    const tn__value *values = g->draft->values;
    const tn__value *ours = tn__domain_of(g->draft, &values[g->alone.members[0].value]);
    const tn__value *theirs = tn__domain_of(g->draft, &values[group->members[0].value]);
    for (int i = 0; i < ours->input_count && i < theirs->input_count; i++)
        if (ours->inputs[i] == theirs->inputs[i] && values[ours->inputs[i]].inlined)
            return true;
    return false;
}

/* Whether each point has an element of its own, and they are all that the node has. */
static bool reads_whole(const tn__operand *operand, const tn__node *node) {
    return tn__spans_space(&operand->layout) && node->count == tn__shape_count(&operand->layout.shape);
}

static bool is_good_neighbour(const grouper *g, const tn__group *group) {
    const tn__value *values = g->draft->values;
    int64_t count = tn__shape_count(&group->space);
    if (g->alone.space.rank == 0 && group->reduces) /* a scalar can ride with the result of a whole reduction */
        return true;
    if (has_template(group) || count != tn__shape_count(&g->alone.space))
        return false;
    if (count <= TN__SMALL_KERNEL || g->ends[g->alone.members[0].value] == g->ends[group->members[0].value] ||
        (tn__is_kept(&values[g->alone.members[0].value]) && tn__is_kept(&values[group->members[0].value])))
        return true;
    for (int i = 0; i < g->own.kernel.operand_count; i++)
        for (int j = 0; j < group->read_count; j++)
            if (g->own.bindings[i].base == group->reads[j] &&
                (reads_whole(&g->own.kernel.operands[i], values[group->reads[j]].node) ||
                 shares_inlined_work(g, group)))
                return true;
    return false;
}

static int reads_of(const tn__group *group, int base) {
    int count = 0;
    for (int i = 0; i < group->read_count; i++)
        count += group->reads[i] == base;
    return count;
}

/* Reductions of one slice are good neighbours too. Only their joint kernel tells whether two slices are the same. */
static bool try_sharing_slice(grouper *g, int target) {
    const tn__group *group = &g->draft->groups[target];
    for (int i = 0; i < g->own.kernel.operand_count && g->alone.reduces && group->family == TN__REDUCE; i++) {
        int base = g->own.bindings[i].base, reads = reads_of(group, base);
        if (!reads || !tn__spans_space(&g->own.kernel.operands[i].layout))
            continue;
        if (!try_joining(g, target))
            return false;
        for (int k = 0; k < g->trial.kernel.operand_count; k++)
            reads -= g->trial.bindings[k].base == base;
        return reads == 0;
    }
    return false;
}

/* Whether the value in hand is a further output of what a group computes. */
static bool is_sibling(const grouper *g, const tn__group *group) {
    const tn__value *value = &g->draft->values[g->alone.members[0].value];
    for (int m = 0; m < group->member_count; m++) {
        const tn__value *other = &g->draft->values[group->members[m].value];
        if (other->primitive != value->primitive || other->node->output == value->node->output ||
            other->node->detail != value->node->detail || other->input_count != value->input_count ||
            memcmp(other->inputs, value->inputs, sizeof value->inputs) != 0 ||
            memcmp(other->node->with.parameters.words, value->node->with.parameters.words,
                   tn__row_of(value)->parameter_bytes) != 0)
            return false;
    }
    return true;
}

static int find_sibling(grouper *g) {
    for (int target = (int)g->draft->group_count - 1; target >= 0; target--) {
        if (!is_sibling(g, &g->draft->groups[target]))
            continue;
        copy_group(&g->joined, &g->draft->groups[target]);
        g->joined.members[g->joined.member_count++] = g->alone.members[0];
        tn__emit(g->draft, &g->joined, true, &g->trial);
        return target;
    }
    return TN__NOWHERE;
}

/* Whether the value in hand is a product like the only one of a group, with other inputs that are stored already. */
static bool is_partner(const grouper *g, const tn__group *group) {
    const tn__value *values = g->draft->values, *ours = &values[g->alone.members[0].value];
    const tn__value *theirs = &values[group->members[0].value];
    for (int m = 1; m < group->member_count; m++)
        if (values[group->members[m].value].primitive == ours->primitive)
            return false;
    if (ours->primitive != theirs->primitive ||
        memcmp(ours->node->with.parameters.words, theirs->node->with.parameters.words,
               tn__row_of(ours)->parameter_bytes) != 0)
        return false;
    for (int i = 1; i < ours->input_count; i++) {
        const tn__value *input = &values[ours->inputs[i]];
        if (input->node->type != values[theirs->inputs[i]].node->type ||
            values[input->address.base].primitive != TN__NODE_DATA)
            return false;
    }
    return true;
}

static int find_partner(grouper *g) {
    for (int total = (int)g->draft->group_count, target = total - 1; target >= 0 && target >= total - NEIGHBOURS;
         target--)
        if (is_partner(g, &g->draft->groups[target]) && try_joining(g, target))
            return target;
    return TN__NOWHERE;
}

/* A small update may end the kernel that makes its part, if it has no other reader of its memory to wait for. */
static int find_maker(grouper *g, const tn__value *update) {
    int base = g->draft->values[update->inputs[0]].address.base, latest = TN__NOWHERE;
    const tn__value *memory = &g->draft->values[base];
    if (memory->primitive != TN__NODE_DATA || memory->first_reading_group != INT_MAX ||
        tn__shape_count(&g->alone.space) > TN__SMALL_KERNEL)
        return TN__NOWHERE;
    for (int i = 0; i < g->own.kernel.operand_count; i++) {
        if (g->own.bindings[i].base == base)
            return TN__NOWHERE;
        latest = (int)tn__max(latest, producer_of(g, i));
    }
    if (latest == TN__NOWHERE || g->draft->groups[latest].reduces || !try_joining(g, latest))
        return TN__NOWHERE;
    g->joined.open = false;
    return latest;
}

/* The group that takes the value in hand, which is then in `joined` and `trial`; or TN__NOWHERE. */
static int find_group(grouper *g) {
    int total = (int)g->draft->group_count;
    const tn__value *value = &g->draft->values[g->alone.members[0].value];
    if (tn__row_of(value)->outputs > 1)
        return find_sibling(g);
    if (tn__has_trait(value->primitive, TN__PAIRS))
        return find_partner(g);
    if (value->primitive == TN__NODE_UPDATE)
        return find_maker(g, value);
    if (!g->alone.open || has_template(&g->alone))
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
        if (is_good_neighbour(g, &g->draft->groups[target]) ? try_joining(g, target) : try_sharing_slice(g, target))
            return target;
    return TN__NOWHERE;
}

static void note_read(tn__draft *draft, int reader, int base) {
    tn__group *group = &draft->groups[reader];
    tn__value *value = &draft->values[base];
    group->reads[group->read_count++] = base;
    value->stored = true;
    value->first_reading_group = (int)tn__min(value->first_reading_group, reader);
    if (value->group != TN__NOWHERE)
        draft->groups[value->group].has_readers = true;
}

/* Has the newest group wait for the others that read `base`, so that it finds that memory free to overwrite. */
static void wait_for_readers(tn__draft *draft, int base) {
    tn__group *writer = &draft->groups[draft->group_count - 1];
    for (int other = (int)draft->group_count - 2; other >= draft->values[base].first_reading_group; other--) {
        tn__group *reader = &draft->groups[other];
        for (int i = 0; i < reader->read_count && writer->wait_count < TN__MAX_WAITS; i++) {
            if (reader->reads[i] == base) {
                writer->waits[writer->wait_count++] = other;
                reader->has_readers = true;
                break;
            }
        }
    }
}

/* Finds a kernel for the value in hand. */
static tn_status settle(grouper *g) {
    tn__draft *draft = g->draft;
    tn__value *value = &draft->values[g->alone.members[0].value];
    if (draft->unfit)
        return TN_OK;
    int target = find_group(g);
    const tn__emission *emission = target == TN__NOWHERE ? &g->own : &g->trial;
    if (target == TN__NOWHERE) {
        TN__TRY(tn__reserve(&draft->groups, &draft->group_capacity, draft->group_count + 1, sizeof *draft->groups));
        target = (int)draft->group_count++;
    }
    copy_group(&draft->groups[target], emission == &g->own ? &g->alone : &g->joined);
    value->group = target;
    value->stored = tn__is_kept(value);

    draft->groups[target].read_count = 0;
    for (int i = 0; i < emission->kernel.operand_count; i++)
        if (emission->bindings[i].base != TN__NOWHERE && !emission->kernel.operands[i].stored)
            note_read(draft, target, emission->bindings[i].base);
    if (tn__is_in_place(value)) {
        int base = draft->values[value->inputs[0]].address.base;
        note_read(draft, target, base);
        if (tn__is_disposable(&draft->values[base]) && emission == &g->own)
            wait_for_readers(draft, base);
    }
    return TN_OK;
}

/* Whether the update in hand, if it ran in place, would read elements that other points write. */
static bool overlaps_itself(const grouper *g, const tn__value *update) {
    const tn__kernel *kernel = &g->own.kernel;
    int base = g->draft->values[update->inputs[0]].address.base, store = kernel->operand_count - 1;
    if (g->draft->unfit || !tn__is_disposable(&g->draft->values[base]))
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
    int *stack = tn__allocate(2 * (size_t)draft->value_count, sizeof *stack);
    tn_status status = g && stack ? TN_OK : tn__out_of_memory();
    if (status == TN_OK) {
        g->draft = draft;
        g->stack = stack;
        g->stamp = 0;
        g->ends = stack + draft->value_count;
        find_ends(draft, g->ends);
    }
    for (int index = 0; status == TN_OK && !draft->unfit && index < draft->value_count; index++) {
        const tn__value *value = &draft->values[index];
        if (value->realised && value->primitive != TN__NODE_DATA && value->primitive != TN__NODE_UNINITIALISED)
            status = place(g, index);
    }
    tn__free(stack);
    tn__free(g);
    return status;
}

static bool restart(const tn__draft *draft, const tn__member *member, tn__group *alone, tn__emission *room) {
    tn__group_start(draft, member->value, alone);
    return !member->splits || emit_alone(draft, alone, room);
}

bool tn__group_refit(const tn__draft *draft, tn__group *group, tn__emission *room) {
    if (tn__lacks_program(&draft->values[group->members[0].value]))
        return true;
    /* A failure must leave the members as they are, for the next sizes. */
    tn__group joined, alone;
    if (!restart(draft, &group->members[0], &joined, room))
        return false;
    for (const tn__member *member = group->members + 1; member < group->members + group->member_count; member++)
        if (!restart(draft, member, &alone, room) || !tn__group_line_up(&joined, &alone, &member->pairing))
            return false;
    group->space = joined.space;
    memcpy(group->section, joined.section, sizeof group->section);
    for (int m = 0; m < group->member_count; m++)
        group->members[m].place = joined.members[m].place;
    return true;
}
