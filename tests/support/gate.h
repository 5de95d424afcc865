/* Holding one thread at a chosen place while the test goes on, to show what does not wait for it. No test measures a
 * time: a minute's patience only turns a deadlock into a failure. */
#ifndef TESTS_SUPPORT_GATE_H
#define TESTS_SUPPORT_GATE_H

#include <stdbool.h>

/* Runs `work` on a thread of its own, and returns once some thread is held in gate_pass. */
void gate_hold(bool (*work)(void *argument), void *argument);

/* The first call after gate_hold waits for gate_open. A signal handler may call it. */
void gate_pass(void);

/* Lets the thread go on, and waits for the work. Fails unless it was still held, and the work gives true. */
void gate_open(void);

#endif
