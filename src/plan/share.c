/* Lets temporaries whose lives do not overlap share a buffer. The largest choose first, so a small value that lives
 * long never keeps a large buffer from one that needs it. */
#include "base/memory.h"
#include "plan/draft.h"

#include <limits.h>
#include <stdlib.h>

typedef struct temporary {
    size_t bytes;
    tn__life life;
    int slot;      /* as the steps name it so far */
    int next;      /* in the same buffer */
    bool is_first; /* there, and so the one that gives the buffer its size */
} temporary;

static int larger_first(const void *first, const void *second) {
    const temporary *a = first, *b = second;
    return a->bytes == b->bytes ? a->slot - b->slot : a->bytes > b->bytes ? -1 : 1;
}

/* What outlives the plan takes only an exact fit, since it keeps its buffer. */
static bool has_room(const temporary *all, int first, const temporary *newcomer) {
    if (!all[first].is_first || (newcomer->life.last == INT_MAX && newcomer->bytes != all[first].bytes))
        return false;
    for (int i = first; i != TN__NOWHERE; i = all[i].next)
        if (all[i].life.first <= newcomer->life.last && newcomer->life.first <= all[i].life.last)
            return false;
    return true;
}

/* Rewrites the plan's slots, and gives the new number of each old one. */
static void assign_buffers(tn__plan *plan, const size_t *bytes, const tn__life *lives, temporary *all, int *numbers) {
    int count = 0, buffers = 0;
    for (int slot = 0; slot < (int)plan->slot_count; slot++) {
        if (plan->stored_node[slot] == TN__NOWHERE)
            all[count++] = (temporary){bytes[slot], lives[slot], slot, TN__NOWHERE, false};
        else
            plan->stored_node[numbers[slot] = buffers++] = plan->stored_node[slot];
    }
    qsort(all, (size_t)count, sizeof *all, larger_first);
    for (int i = 0; i < count; i++) {
        int first = i - 1; /* the smallest buffer first */
        while (first >= 0 && !has_room(all, first, &all[i]))
            first--;
        if (first < 0) {
            all[i].is_first = true;
            plan->stored_node[numbers[all[i].slot] = buffers++] = TN__NOWHERE;
        } else {
            numbers[all[i].slot] = numbers[all[first].slot];
            all[i].next = all[first].next;
            all[first].next = i;
        }
    }
    plan->slot_count = (size_t)buffers;
}

tn_status tn__share_slots(tn__plan *plan, int value_count, const size_t *bytes, const tn__life *lives) {
    temporary *all = tn__allocate(plan->slot_count, sizeof *all);
    int *numbers = tn__allocate(plan->slot_count, sizeof *numbers);
    tn_status status = all && numbers ? TN_OK : tn__out_of_memory();
    if (all && numbers) {
        assign_buffers(plan, bytes, lives, all, numbers);
        for (tn__step *step = plan->steps; step < plan->steps + plan->step_count; step++)
            step->scratch = numbers[step->scratch];
        for (int *slot = plan->slot_of; slot < plan->slot_of + value_count; slot++)
            *slot = *slot == TN__NOWHERE ? TN__NOWHERE : numbers[*slot];
    }
    tn__free(all);
    tn__free(numbers);
    return status;
}
