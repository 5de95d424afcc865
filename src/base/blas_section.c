#include "base/blas_section.h"

#include "base/integer.h"
#include "base/os.h"
#include "base/os_thread.h"
#include <cblas.h>
#include <omp.h>
#include <stdatomic.h>

/* OpenBLAS exports these without a header. It keeps a freed buffer mapped, for the next call on any thread. */
void *blas_memory_alloc(int position);
void blas_memory_free(void *buffer);

/* The threads of the pthread build, for the whole process. After a fork, openblas_set_num_threads would also start
 * them again, and each would want a buffer. The serial build has no such variable. */
extern int blas_cpu_number __attribute__((weak));

#if defined(__aarch64__)
enum { BUFFER_MIB = 32 };
#else
enum { BUFFER_MIB = 128 };
#endif

static atomic_int mapped, in_use; /* buffers; both change under TN__ADDRESS_SPACE_MUTEX */
static int pthread_setting;       /* blas_cpu_number as it was, while any are in use */

/* Makes OpenBLAS map buffers by holding several at once, for as long as there is room. Sections that are running may
 * find theirs taken meanwhile, so there must be room for those again. */
static void map_buffers(int wanted) {
    void *held = NULL;
    for (int count = 0; mapped < wanted; count++) {
        bool may_map = count >= mapped || in_use > 0;
        if (may_map && !tn__os_has_address_space((size_t)(in_use + 1) * (BUFFER_MIB + 1) << 20))
            break;
        void **buffer = blas_memory_alloc(0);
        if (!buffer)
            break;
        *buffer = held;
        held = buffer;
        mapped = (int)tn__max(mapped, count + 1);
    }
    while (held) {
        void *next = *(void **)held;
        blas_memory_free(held);
        held = next;
    }
}

tn_status tn__blas_reserve(void) {
    if (mapped == 0) {
        tn__os_lock(TN__ADDRESS_SPACE_MUTEX);
        map_buffers(1);
        tn__os_unlock(TN__ADDRESS_SPACE_MUTEX);
    }
    if (mapped == 0)
        return tn__raise(TN_ERR_MEMORY, "out of memory: OpenBLAS needs %d MiB of address space", BUFFER_MIB);
    return TN_OK;
}

static int take_buffers(int wanted) {
    tn__os_lock(TN__ADDRESS_SPACE_MUTEX);
    map_buffers(in_use + wanted);
    int taken = (int)tn__min(wanted, mapped - in_use);
    if (in_use == 0 && openblas_get_parallel() == OPENBLAS_THREAD) {
        pthread_setting = blas_cpu_number;
        blas_cpu_number = 1;
    }
    in_use += taken;
    tn__os_unlock(TN__ADDRESS_SPACE_MUTEX);
    return taken;
}

tn__blas_section tn__blas_begin(int threads) {
    tn__blas_section section = {0, omp_get_max_threads()};
    tn__os_lock(TN__BLAS_MUTEX);
    while ((section.threads = take_buffers(threads)) == 0)
        tn__os_nap();
    tn__os_unlock(TN__BLAS_MUTEX);
    omp_set_num_threads(1);
    return section;
}

void tn__blas_end(tn__blas_section section) {
    omp_set_num_threads(section.openmp_threads);
    tn__os_lock(TN__ADDRESS_SPACE_MUTEX);
    in_use -= section.threads;
    if (in_use == 0 && pthread_setting > 1)
        blas_cpu_number = pthread_setting;
    tn__os_unlock(TN__ADDRESS_SPACE_MUTEX);
}

/* A thread inside OpenBLAS may hold one of its locks, which nobody would release in the child. */
static void before_fork(void) {
    tn__os_lock(TN__BLAS_MUTEX);
    while (in_use > 0)
        tn__os_nap();
}

static void after_fork(void) { tn__os_unlock(TN__BLAS_MUTEX); }

TN__AT_LOAD(TN__FORK_BLAS) static void watch_forks(void) { tn__os_at_fork(before_fork, after_fork, after_fork); }
