/* Finds the runs of steps that may share a launch; see tn__joining. */
#include "plan/draft.h"

typedef struct joiner {
    tn__plan *plan;
    const tn__kernel *kernels;
    int64_t follower_points;
} joiner;

static int slot_at(const joiner *j, int step, int operand) {
    int value = j->plan->steps[step].values[operand];
    return value == TN__NOWHERE ? TN__NOWHERE : j->plan->slot_of[value];
}

/* Whether one of two steps writes memory that the other uses. */
static bool conflict(const joiner *j, int a, int b) {
    for (int i = 0; i < j->kernels[a].operand_count; i++)
        for (int k = 0; k < j->kernels[b].operand_count; k++)
            if (slot_at(j, a, i) != TN__NOWHERE && slot_at(j, a, i) == slot_at(j, b, k) &&
                (j->kernels[a].operands[i].stored || j->kernels[b].operands[k].stored))
                return true;
    return false;
}

static bool is_independent(const joiner *j, int step, int first, int end) {
    for (int other = first; other < end; other++)
        if (conflict(j, other, step))
            return false;
    return true;
}

static bool may_lead(const tn__kernel *kernel) { return tn__family_has(kernel->family, TN__LEADS); }

static bool may_follow(const joiner *j, const tn__kernel *kernel) {
    return (kernel->family == TN__MAP || (kernel->family == TN__REDUCE && kernel->passes > 1)) &&
           tn__shape_count(&kernel->space) <= j->follower_points;
}

/* Links the steps that can join the one at `first`, and returns the step after them. */
static int gather(const joiner *j, int first) {
    int end = first + 1, leader = first;
    for (; may_lead(&j->kernels[first]) && end < (int)j->plan->step_count && end - first < TN__MAX_JOINED; end++) {
        if (may_follow(j, &j->kernels[end]) && is_independent(j, end, first, leader))
            j->plan->steps[end].joining = TN__AFTER;
        else if (may_lead(&j->kernels[end]) && is_independent(j, end, first, end))
            j->plan->steps[leader = end].joining = TN__BESIDE;
        else
            break;
    }
    return end;
}

/* Steps that may run at once must not share a temporary's buffer. */
static void widen_lives(const joiner *j, int first, int end, tn__life *lives) {
    for (int step = first; step < end; step++) {
        for (int i = 0; i < j->kernels[step].operand_count; i++) {
            int slot = slot_at(j, step, i);
            if (slot != TN__NOWHERE)
                lives[slot] =
                    (tn__life){(int)tn__min(lives[slot].first, first), (int)tn__max(lives[slot].last, end - 1)};
        }
    }
}

void tn__join_steps(tn__plan *plan, tn__kernel *kernels, tn__life *lives) {
    joiner j = {plan, kernels, plan->draft->backend->preferences.follower_points};
    for (int first = 0, end; j.follower_points && first < (int)plan->step_count; first = end) {
        end = gather(&j, first);
        if (end > first + 1)
            widen_lives(&j, first, end, lives);
    }
    for (size_t step = 0; step < plan->step_count; step++)
        kernels[step].joining = plan->steps[step].joining;
}
