/* What Tenon's own threads ask of the operating system. See os.h for the rest. */
#ifndef TN_BASE_OS_THREAD_H
#define TN_BASE_OS_THREAD_H

#include <pthread.h>
#include <semaphore.h>
#include <stdbool.h>

/* Starts a thread that nobody joins, and that receives no signals. False if the system refuses. */
bool tn__os_start_daemon(void *(*run)(void *argument), void *argument);

/* Calls `run` on up to `count` threads at once, this one among them, and waits for all. The others end with the call,
 * and have stacks that are large enough for a driver's compiler. */
enum { TN__MOST_SIDE_BY_SIDE = 16 };
void tn__os_run_side_by_side(int count, void *(*run)(void *argument), void *argument);

/* Lets this thread run on these processors only. */
void tn__os_bind_thread(const int *processors, int count);

int tn__os_processor(void);                 /* that this thread is on, or -1 */
void tn__os_leave_processor(int processor); /* if it is on that one, and may run on another */

void tn__os_relax(void); /* leaves the core to its other hardware thread for some tens of nanoseconds */
void tn__os_yield(void); /* gives it to another thread, if one is waiting for it */
void tn__os_nap(void);   /* sleeps for a tenth of a millisecond */

typedef sem_t tn__semaphore;
void tn__os_semaphore_reset(tn__semaphore *semaphore);
void tn__os_semaphore_post(tn__semaphore *semaphore);
void tn__os_semaphore_wait(tn__semaphore *semaphore);

/* A mutex, with one condition that its holder can wait for. A wait may also end for no reason. */
typedef struct tn__monitor {
    pthread_mutex_t mutex;
    pthread_cond_t changed;
} tn__monitor;
#define TN__MONITOR_INITIALIZER                                                                                        \
    { PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER }
static inline void tn__monitor_enter(tn__monitor *monitor) { pthread_mutex_lock(&monitor->mutex); }
static inline void tn__monitor_leave(tn__monitor *monitor) { pthread_mutex_unlock(&monitor->mutex); }
static inline void tn__monitor_wait(tn__monitor *monitor) { pthread_cond_wait(&monitor->changed, &monitor->mutex); }
static inline void tn__monitor_notify(tn__monitor *monitor) { pthread_cond_broadcast(&monitor->changed); }

/* Marks a function that runs when the library is loaded, and calls tn__os_at_fork. A fork calls the `before` of the
 * highest rank first, so a lock that is taken while others are held has the lower rank. */
#define TN__AT_LOAD(rank) __attribute__((constructor(200 + (rank))))
enum { TN__FORK_THREADS, TN__FORK_BLAS, TN__FORK_DRIVER, TN__FORK_RUNTIME, TN__FORK_DEVICES };
void tn__os_at_fork(void (*before)(void), void (*in_parent)(void), void (*in_child)(void));

#endif
