#define _POSIX_C_SOURCE 200809L
#include "support/gate.h"

#include "support/support.h"
#include <errno.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <time.h>

static sem_t arrived, opened;
static atomic_bool armed, gave_up;
static pthread_t thread;
static bool (*held_work)(void *argument);
static bool succeeded;

static bool await(sem_t *semaphore) {
    struct timespec end;
    clock_gettime(CLOCK_REALTIME, &end);
    end.tv_sec += 60;
    while (sem_timedwait(semaphore, &end) != 0)
        if (errno != EINTR)
            return false;
    return true;
}

static void *run(void *argument) {
    tn_scope scope = tn_scope_begin();
    succeeded = held_work(argument);
    succeeded &= tn_scope_end(scope) == TN_OK;
    return NULL;
}

void gate_hold(bool (*work)(void *argument), void *argument) {
    sem_init(&arrived, 0, 0);
    sem_init(&opened, 0, 0);
    held_work = work;
    gave_up = false;
    armed = true;
    assert_int_equal(pthread_create(&thread, NULL, run, argument), 0);
    assert_true(await(&arrived));
}

void gate_pass(void) {
    if (!atomic_exchange(&armed, false))
        return;
    sem_post(&arrived);
    gave_up = !await(&opened);
}

void gate_open(void) {
    sem_post(&opened);
    pthread_join(thread, NULL);
    assert_false(gave_up);
    assert_true(succeeded);
}
