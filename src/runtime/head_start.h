/* A loop that waits for each step's result, as a decoder does, leaves a GPU idle while it builds the next step. Once
 * two steps were alike, the next is queued a few layers at a time, as they are built. Layers are told apart by their
 * assignments, and a step ends when its thread waits. */
#ifndef TN_RUNTIME_HEAD_START_H
#define TN_RUNTIME_HEAD_START_H

#include <stdbool.h>
#include <stddef.h>

/* This thread queued so many assignments, because it had to. */
void tn__note_assignments(size_t count);

/* A step with a gradient would have to compute again what it had queued early. */
void tn__note_gradient(void);

void tn__note_wait(void);

/* Whether this step has a head start still to come. */
bool tn__expects_head_start(void);

/* If it has: whether to queue so many pending assignments now. If so, they count as queued. */
bool tn__takes_head_start(size_t pending);

#endif
