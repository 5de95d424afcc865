/* Building a plan, and binding sizes to it. */
#include "base/memory.h"
#include "plan/draft.h"

#include <limits.h>
#include <string.h>

static void clear_draft(tn__draft *draft) {
    tn__free(draft->values);
    tn__free(draft->value_of);
    tn__free(draft->groups);
    *draft = (tn__draft){.backend = draft->backend};
}

void tn__plan_forget_draft(tn__plan *plan) {
    if (plan->draft)
        clear_draft(plan->draft);
    tn__free(plan->draft);
    plan->draft = NULL;
}

void tn__plan_free(tn__plan *plan) {
    tn__plan_forget_draft(plan);
    tn__free(plan->steps);
    tn__free(plan->outputs);
    tn__free(plan->slot_of);
    tn__free(plan->stored_node);
    *plan = (tn__plan){0};
}

void tn__instance_free(tn__backend *backend, const tn__plan *plan, tn__instance *instance) {
    for (size_t i = 0; instance->routines && i < plan->step_count; i++)
        if (instance->routines[i] && --instance->routines[i]->references == 0)
            backend->calls->discard(backend, instance->routines[i]);
    tn__free(instance->routines);
    tn__free(instance->bytes);
    *instance = (tn__instance){0};
}

static tn_status begin_instance(const tn__plan *plan, size_t slots, tn__instance *instance) {
    instance->routines = tn__allocate_zeroed(plan->step_count, sizeof(tn__routine *));
    instance->bytes = tn__allocate(slots, sizeof *instance->bytes);
    return instance->routines && instance->bytes ? TN_OK : tn__out_of_memory();
}

/* Makes `n` routines of one reference each. */
static tn_status prepare(tn__backend *backend, size_t n, const tn__kernel *kernels, tn__routine **routines) {
    const tn__kernel **list = tn__allocate(n, sizeof(tn__kernel *));
    if (!list)
        return tn__out_of_memory();
    for (size_t i = 0; i < n; i++)
        list[i] = &kernels[i];
    unsigned depth = tn__lock_suspend();
    tn_status status = tn__backend_prepare(backend, n, list, routines);
    tn__lock_resume(depth);
    for (size_t i = 0; status == TN_OK && i < n; i++)
        routines[i]->references = 1;
    tn__free(list);
    return status;
}

static void make_room(size_t *slot, size_t bytes) { *slot = *slot < bytes ? bytes : *slot; }

static void measure_slots(const tn__plan *plan, tn__instance *instance) {
    memset(instance->bytes, 0, plan->slot_count * sizeof *instance->bytes);
    for (int index = 0; index < plan->draft->value_count; index++)
        if (plan->slot_of[index] != TN__NOWHERE)
            make_room(&instance->bytes[plan->slot_of[index]], tn__node_bytes(plan->draft->values[index].node));
    for (size_t i = 0; i < plan->step_count; i++)
        make_room(&instance->bytes[plan->steps[i].scratch], instance->routines[i]->scratch_bytes);
}

static int add_temporary_slot(tn__plan *plan, tn__life *lives, tn__life life) {
    plan->stored_node[plan->slot_count] = TN__NOWHERE;
    lives[plan->slot_count] = life;
    return (int)plan->slot_count++;
}

/* The steps that need no scratch memory at these sizes share one slot, which is empty until some do. */
static void add_scratch_slots(tn__plan *plan, const tn__instance *instance, tn__life *lives) {
    int spare = add_temporary_slot(plan, lives, (tn__life){0, INT_MAX - 1});
    for (int i = 0; i < (int)plan->step_count; i++)
        plan->steps[i].scratch =
            instance->routines[i]->scratch_bytes ? add_temporary_slot(plan, lives, (tn__life){i, i}) : spare;
}

static tn_status group_values(tn__draft *draft, const tn__graph *graph) {
    TN__TRY(tn__draft_realise(draft, graph));
    tn__draft_address(draft);
    return tn__draft_group(draft);
}

static tn_status build(tn__draft *draft, const tn__graph *graph, tn__plan *plan, tn__instance *instance,
                       tn__kernel **kernels, tn__life **lives) {
    TN__TRY(group_values(draft, graph));
    if (draft->unfit) {
        clear_draft(draft);
        draft->cautious = true;
        TN__TRY(group_values(draft, graph));
    }
    if (draft->unfit)
        return tn__raise(TN_ERR_UNSUPPORTED, "an expression does not fit into one kernel");
    TN__TRY(tn__draft_lower(draft, graph, plan, kernels, lives));
    tn__join_steps(plan, *kernels, *lives);
    TN__TRY(begin_instance(plan, plan->slot_count + plan->step_count + 1, instance));
    TN__TRY(prepare(draft->backend, plan->step_count, *kernels, instance->routines));
    add_scratch_slots(plan, instance, *lives);
    measure_slots(plan, instance);
    TN__TRY(tn__share_slots(plan, draft->value_count, instance->bytes, *lives));
    measure_slots(plan, instance);
    return TN_OK;
}

tn_status tn__plan_build(tn__backend *backend, const tn__graph *graph, tn__plan *plan, tn__instance *instance) {
    *plan = (tn__plan){.draft = tn__allocate(1, sizeof *plan->draft)};
    *instance = (tn__instance){0};
    if (!plan->draft)
        return tn__out_of_memory();
    *plan->draft = (tn__draft){.backend = backend};
    tn__kernel *kernels = NULL;
    tn__life *lives = NULL;
    tn_status status = build(plan->draft, graph, plan, instance, &kernels, &lives);
    if (status != TN_OK) {
        tn__instance_free(backend, plan, instance);
        tn__plan_free(plan);
    }
    tn__free(kernels);
    tn__free(lives);
    backend->stats.plans++;
    return status;
}

/* The kernels that new sizes call for. The layers of a model repeat the same few. */
typedef struct rebinding {
    tn__kernel *kernels;
    tn__routine **routines;
    size_t count, capacity;
    tn__emission emission;
    int kernel_of[]; /* each step, or TN__NOWHERE if its routine stays */
} rebinding;

static bool is_stale(const tn__plan *plan, size_t first, size_t end) {
    for (const tn__step *step = plan->steps + first; step < plan->steps + end; step++)
        for (int m = 0; m < plan->draft->groups[step->group].member_count; m++)
            if (plan->draft->values[plan->draft->groups[step->group].members[m].value].stale)
                return true;
    return false;
}

/* The place in the list of the kernel that was just emitted. The members of a joint have routines of their own. */
static tn_status list_kernel(rebinding *r, bool is_joined, int *place) {
    size_t known = is_joined ? r->count : 0;
    while (known < r->count && (!tn__kernel_equal(&r->kernels[known], &r->emission.kernel) ||
                                r->kernels[known].joining || (known + 1 < r->count && r->kernels[known + 1].joining)))
        known++;
    if (known == r->count) {
        TN__TRY(tn__reserve(&r->kernels, &r->capacity, r->count + 1, sizeof *r->kernels));
        r->kernels[r->count++] = r->emission.kernel;
    }
    *place = (int)known;
    return TN_OK;
}

static tn_status list_kernels(const tn__plan *plan, rebinding *r, bool *fits) {
    for (size_t first = 0, end; first < plan->step_count; first = end) {
        for (end = first + 1; end < plan->step_count && plan->steps[end].joining != TN__APART;)
            end++;
        bool stale = is_stale(plan, first, end);
        for (size_t i = first; i < end; i++) {
            r->kernel_of[i] = TN__NOWHERE;
            if (!stale)
                continue;
            *fits = tn__step_refit(plan->draft, &plan->steps[i], &r->emission);
            if (!*fits)
                return TN_OK;
            tn__kernel *kernel = &r->emission.kernel;
            kernel->resized = true;
            kernel->columns_resized = tn__section_size(kernel, TN__COLUMNS) != plan->steps[i].first_columns;
            kernel->joining = plan->steps[i].joining;
            TN__TRY(list_kernel(r, end > first + 1, &r->kernel_of[i]));
        }
    }
    return TN_OK;
}

static tn_status rebind(tn__backend *backend, const tn__plan *plan, const tn__instance *last, rebinding *r,
                        tn__instance *instance) {
    TN__TRY(begin_instance(plan, plan->slot_count, instance));
    r->routines = tn__allocate(r->count, sizeof(tn__routine *));
    TN__TRY(r->routines ? prepare(backend, r->count, r->kernels, r->routines) : tn__out_of_memory());
    for (size_t i = 0; i < plan->step_count; i++) {
        instance->routines[i] =
            last && r->kernel_of[i] == TN__NOWHERE ? last->routines[i] : r->routines[r->kernel_of[i]];
        instance->routines[i]->references++;
    }
    for (size_t i = 0; i < r->count; i++)
        r->routines[i]->references--;
    measure_slots(plan, instance);
    return TN_OK;
}

tn_status tn__plan_bind(tn__backend *backend, const tn__graph *graph, const tn__plan *plan, const tn__instance *last,
                        const bool *resized, tn__instance *instance, bool *fits) {
    *instance = (tn__instance){0};
    *fits = tn__draft_readdress(plan->draft, graph, last ? resized : NULL);
    if (!*fits)
        return TN_OK;
    rebinding *r = tn__allocate(1, sizeof *r + plan->step_count * sizeof *r->kernel_of);
    if (!r)
        return tn__out_of_memory();
    memset(r, 0, offsetof(rebinding, emission));
    tn_status status = list_kernels(plan, r, fits);
    if (status == TN_OK && *fits)
        status = rebind(backend, plan, last, r, instance);
    if (status != TN_OK)
        tn__instance_free(backend, plan, instance);
    tn__free(r->kernels);
    tn__free(r->routines);
    tn__free(r);
    return status;
}
