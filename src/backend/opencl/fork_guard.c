#include "backend/opencl/fork_guard.h"

#include "base/os.h"
#include "base/os_thread.h"
#include <stdatomic.h>

static atomic_bool driver_is_awake;
static bool is_forked;

bool tn__cl_may_call(void) {
    if (!driver_is_awake)
        driver_is_awake = true;
    return !is_forked;
}

/* Drivers themselves fork while they list their devices, so a fork must not wait for that mutex. */
static void in_child(void) {
    is_forked = driver_is_awake;
    tn__os_reset_mutex(TN__DISCOVERY_MUTEX);
}

TN__AT_LOAD(TN__FORK_DRIVER) static void watch_forks(void) { tn__os_at_fork(NULL, NULL, in_child); }
