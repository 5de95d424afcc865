#include "runtime/head_start.h"

/* Equal parts of a model have one plan, which new sizes are bound to only once. */
enum { FEWEST_ASSIGNMENTS = 16, PARTS = 8 };

typedef struct step {
    size_t assignments;
    unsigned plans;
    bool has_gradient;
} step;

static _Thread_local struct {
    step now;
    size_t last, expected; /* assignments; 0 for a step that would not gain */
} loop;

void tn__note_assignments(size_t count) {
    loop.now.assignments += count;
    loop.now.plans += count > 0;
}

void tn__note_gradient(void) {
    loop.now.has_gradient = true;
    loop.expected = 0;
}

void tn__note_wait(void) {
    if (loop.now.assignments == 0)
        return;
    bool gains = loop.now.plans <= 1 && !loop.now.has_gradient && loop.now.assignments >= FEWEST_ASSIGNMENTS;
    loop.expected = gains && loop.now.assignments == loop.last ? loop.last : 0;
    loop.last = gains ? loop.now.assignments : 0;
    loop.now = (step){0};
}

bool tn__expects_head_start(void) { return loop.expected && loop.now.plans == 0; }

bool tn__takes_head_start(size_t pending) {
    if (pending < loop.expected / PARTS || pending > loop.expected / 2 ||
        loop.now.assignments + pending > loop.expected)
        return false;
    loop.now.assignments += pending;
    return true;
}
