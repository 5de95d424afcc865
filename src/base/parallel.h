/* Parallel loops, on one pool of threads for the whole process.
 *
 * The caller works too, and takes over the share of any thread that has not arrived. So a loop also ends if no thread
 * can be started, if they are busy with another caller's loop, and in the child of a fork. */
#ifndef TN_BASE_PARALLEL_H
#define TN_BASE_PARALLEL_H

#include <stdint.h>

enum { TN__MAX_THREADS = 256 };

/* How many threads the caller may use: OpenMP's setting, which is OMP_NUM_THREADS or else the process's cores. */
int tn__thread_count(void);

/* Iterations `first` to `end - 1` of a loop. No two chunks with the same `thread` run at once. */
typedef struct tn__chunk {
    int64_t first, end;
    int thread; /* from 0 to the loop's `threads - 1` */
} tn__chunk;

/* Runs iterations 0 to `count - 1` on at most `threads` threads, and waits for them. How they are cut into chunks
 * varies, so no result may depend on it. */
void tn__parallel(int threads, int64_t count, void (*body)(const void *context, tn__chunk chunk), const void *context);

/* The first iteration that `search` finds, or `count`. It returns the first within its chunk, or the chunk's end. */
int64_t tn__parallel_find(int threads, int64_t count, int64_t (*search)(const void *context, tn__chunk chunk),
                          const void *context);

#endif
