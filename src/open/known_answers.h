/* Small problems that between them run each family of portable kernels, and whose answers `host` knows. */
#ifndef TN_OPEN_KNOWN_ANSWERS_H
#define TN_OPEN_KNOWN_ANSWERS_H

#include <tenon/device.h>

/* The name of a problem, or NULL past the last. */
const char *tn__known_answer_name(size_t index);

/* Solves a problem on both devices. A wrong answer is TN_ERR_NUMERIC. Call it in a frame, where the failure sticks. */
tn_status tn__known_answer_check(size_t index, tn_device *device, tn_device *host);

#endif
