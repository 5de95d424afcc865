#include "backend/opencl/driver_guard.h"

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

static atomic_bool takes_turns;
static tn__monitor turn = TN__MONITOR_INITIALIZER;
static _Thread_local bool has_turn;

void tn__cl_take_turns(void) { takes_turns = true; }

void tn__cl_begin_turn(void) {
    if (takes_turns) {
        tn__monitor_enter(&turn);
        has_turn = true;
    }
}

cl_int tn__cl_end_turn(cl_int code) {
    if (has_turn) {
        has_turn = false;
        tn__monitor_leave(&turn);
    }
    return code;
}

void *tn__cl_end_making(void *made) {
    tn__cl_end_turn(CL_SUCCESS);
    return made;
}

/* Drivers themselves fork while they list their devices, so a fork must not wait for that mutex. */
static void in_child(void) {
    is_forked = driver_is_awake;
    tn__os_reset_mutex(TN__DISCOVERY_MUTEX);
}

TN__AT_LOAD(TN__FORK_DRIVER) static void watch_forks(void) { tn__os_at_fork(NULL, NULL, in_child); }
