#define _GNU_SOURCE /* NOLINT(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): libc reads this name */
#include "base/os_thread.h"

#include <errno.h>
#include <sched.h>
#include <signal.h>
#include <time.h>

enum { DAEMON_STACK_BYTES = 2 << 20, COMPILER_STACK_BYTES = 16 << 20 };

static bool start_thread(pthread_t *thread, size_t stack_bytes, void *(*run)(void *argument), void *argument) {
    pthread_attr_t attributes;
    if (pthread_attr_init(&attributes) != 0)
        return false;
    pthread_attr_setstacksize(&attributes, stack_bytes);
    sigset_t blocked, before;
    sigfillset(&blocked);
    const int faults[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL}; /* these must still reach a debugger or a sanitizer */
    for (size_t i = 0; i < sizeof faults / sizeof *faults; i++)
        sigdelset(&blocked, faults[i]);
    pthread_sigmask(SIG_SETMASK, &blocked, &before);
    bool started = pthread_create(thread, &attributes, run, argument) == 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    pthread_attr_destroy(&attributes);
    return started;
}

bool tn__os_start_daemon(void *(*run)(void *argument), void *argument) {
    pthread_t thread;
    bool started = start_thread(&thread, DAEMON_STACK_BYTES, run, argument);
    if (started)
        pthread_detach(thread);
    return started;
}

void tn__os_run_side_by_side(int count, void *(*run)(void *argument), void *argument) {
    pthread_t others[TN__MOST_SIDE_BY_SIDE];
    int started = 0;
    while (started + 1 < count && started + 1 < TN__MOST_SIDE_BY_SIDE &&
           start_thread(&others[started], COMPILER_STACK_BYTES, run, argument))
        started++;
    run(argument);
    while (started > 0)
        pthread_join(others[--started], NULL);
}

void tn__os_bind_thread(const int *processors, int count) {
    cpu_set_t set;
    CPU_ZERO(&set);
    for (int i = 0; i < count; i++)
        CPU_SET((size_t)processors[i], &set);
    sched_setaffinity(0, sizeof set, &set);
}

int tn__os_processor(void) { return sched_getcpu(); }

void tn__os_leave_processor(int processor) {
    cpu_set_t allowed;
    if (processor < 0 || sched_getcpu() != processor || sched_getaffinity(0, sizeof allowed, &allowed) != 0)
        return;
    cpu_set_t others = allowed;
    CPU_CLR((size_t)processor, &others);
    if (sched_setaffinity(0, sizeof others, &others) == 0)
        sched_setaffinity(0, sizeof allowed, &allowed);
}

void tn__os_yield(void) { sched_yield(); }

void tn__os_relax(void) {
#if defined __x86_64__ || defined __i386__
    __builtin_ia32_pause();
#elif defined __aarch64__
    __asm__ volatile("isb");
#endif
}

void tn__os_nap(void) { nanosleep(&(struct timespec){.tv_nsec = 100000}, NULL); }

void tn__os_semaphore_reset(tn__semaphore *semaphore) { sem_init(semaphore, 0, 0); }

void tn__os_semaphore_post(tn__semaphore *semaphore) { sem_post(semaphore); }

void tn__os_semaphore_wait(tn__semaphore *semaphore) {
    while (sem_wait(semaphore) != 0 && errno == EINTR)
        continue;
}

void tn__os_at_fork(void (*before)(void), void (*in_parent)(void), void (*in_child)(void)) {
    pthread_atfork(before, in_parent, in_child);
}
