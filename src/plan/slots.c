/* Lets temporaries whose lives do not overlap share a buffer. The largest choose first, so a small value that lives
 * long never keeps a large buffer from one that needs it. */
#include "base/memory.h"
#include "plan/draft.h"

#include <limits.h>
#include <stdlib.h>

typedef struct tenant {
    size_t bytes;
    tn__life life;
    int slot;      /* as the steps name it so far */
    int neighbour; /* the next tenant of the same buffer */
    bool is_first; /* there, and so the one that gives the buffer its size */
} tenant;

static int larger_first(const void *first, const void *second) {
    const tenant *a = first, *b = second;
    return a->bytes == b->bytes ? a->slot - b->slot : a->bytes > b->bytes ? -1 : 1;
}

/* What outlives the plan takes only an exact fit, since it keeps its buffer. */
static bool has_room(const tenant *tenants, int first, const tenant *newcomer) {
    if (!tenants[first].is_first || (newcomer->life.last == INT_MAX && newcomer->bytes != tenants[first].bytes))
        return false;
    for (int i = first; i != TN__NOWHERE; i = tenants[i].neighbour)
        if (tenants[i].life.first <= newcomer->life.last && newcomer->life.first <= tenants[i].life.last)
            return false;
    return true;
}

static void renumber(int *slot, const int *homes) {
    if (*slot != TN__NOWHERE)
        *slot = homes[*slot];
}

/* Rewrites the plan's slots, and gives the new number of each old one. */
static void house(tn__plan *plan, const tn__life *lives, tenant *tenants, int *homes) {
    int count = 0, housed = 0;
    for (int slot = 0; slot < (int)plan->slot_count; slot++) {
        if (plan->slots[slot].node == TN__NOWHERE)
            tenants[count++] = (tenant){plan->slots[slot].bytes, lives[slot], slot, TN__NOWHERE, false};
        else
            plan->slots[homes[slot] = housed++] = plan->slots[slot];
    }
    qsort(tenants, (size_t)count, sizeof *tenants, larger_first);
    for (int i = 0; i < count; i++) {
        int first = i - 1; /* the smallest buffer first */
        while (first >= 0 && !has_room(tenants, first, &tenants[i]))
            first--;
        if (first < 0) {
            tenants[i].is_first = true;
            plan->slots[homes[tenants[i].slot] = housed++] = (tn__slot){TN__NOWHERE, tenants[i].bytes};
        } else {
            homes[tenants[i].slot] = homes[tenants[first].slot];
            tenants[i].neighbour = tenants[first].neighbour;
            tenants[first].neighbour = i;
        }
    }
    plan->slot_count = (size_t)housed;
}

tn_status tn__share_slots(tn__plan *plan, const tn__life *lives) {
    tenant *tenants = tn__allocate(plan->slot_count, sizeof *tenants);
    int *homes = tn__allocate(plan->slot_count, sizeof *homes);
    tn_status status = tenants && homes ? TN_OK : tn__out_of_memory();
    if (tenants && homes) {
        house(plan, lives, tenants, homes);
        for (tn__step *step = plan->steps; step < plan->steps + plan->step_count; step++) {
            renumber(&step->scratch, homes);
            for (int i = 0; i < step->operand_count; i++)
                renumber(&step->slots[i], homes);
        }
        for (size_t i = 0; i < plan->output_count; i++)
            renumber(&plan->outputs[i].slot, homes);
    }
    tn__free(tenants);
    tn__free(homes);
    return status;
}
