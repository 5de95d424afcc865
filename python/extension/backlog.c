/* Python looks for Ctrl-C between calls, and a read runs all the work that waits behind its array in one call. So an
 * array is computed early, as it is used again, once that work may take a second or so.
 *
 * Work is counted in elements, on one clock that the GIL guards. It is never timed, so that a program makes the same
 * plans, and the same bits, in every run. */
#include "core.h"
#include <string.h>

#define NOTHING_WAITS INT64_MAX
#define HOST_PATIENCE (INT64_C(1) << 31)
#define DEVICE_PATIENCE (INT64_C(1) << 37)

/* Storing an array must cost little beside the work behind it; and a huge one may never have been meant to exist. */
enum { WORK_FOR_EACH_ELEMENT = 256, MOST_STORED = 1 << 27 };

static int64_t now, call_began;
static int64_t oldest; /* `waiting_since` of this call's operands */

void backlog_begin(void) { oldest = call_began = now; }
void backlog_add(int64_t elements) { now += elements < HOST_PATIENCE ? elements : HOST_PATIENCE; }
int64_t backlog_since(void) { return oldest; }
bool backlog_is_large(void) { return now - call_began >= MANY_ELEMENTS; }

static bool is_overdue(const array *owner, int64_t count) {
    int64_t work = now - owner->waiting_since;
    tn_device_info info;
    return work > HOST_PATIENCE && work > WORK_FOR_EACH_ELEMENT * count &&
           (work > DEVICE_PATIENCE || (tn_device_describe(tn_device_of(owner->tensor), &info, sizeof info) == TN_OK &&
                                       strcmp(info.spec, "host") == 0));
}

/* A failure is left for whoever reads the value. */
static void compute(tn_tensor t) {
    if (tn_eval(1, &t) == TN_OK)
        tn_sync(tn_device_of(t));
}

void backlog_read(array *owner) {
    int64_t count = count_of(owner);
    if (count > MOST_STORED)
        return;
    if (is_overdue(owner, count)) {
        tn_tensor t = owner->tensor;
        owner->waiting_since = NOTHING_WAITS;
        WITHOUT_GIL(compute(t));
    }
    if (owner->waiting_since < oldest)
        oldest = owner->waiting_since;
}
