/* What a child of fork can do with the devices that it inherits, and a process with little address space. */
#define _POSIX_C_SOURCE 200809L
#include "support/support.h"
#include <omp.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#if defined(__has_feature)
#define HAS_FEATURE(name) __has_feature(name)
#else
#define HAS_FEATURE(name) 0
#endif
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__) || HAS_FEATURE(address_sanitizer) ||                 \
    HAS_FEATURE(thread_sanitizer)
enum { SANITIZED = 1 }; /* its runtime fails without address space, and keeps its locks across a fork */
#else
enum { SANITIZED = 0 };
#endif

enum { RIGHT, WRONG, NO_MEMORY, REFUSED };

/* Runs `work` in a child, which the system ends if it hangs. */
static int in_child(int (*work)(tn_device *device), tn_device *device) {
    pid_t child = fork();
    if (child == 0) {
        alarm(120);
        _exit(100 + work(device));
    }
    int status;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_true(WIFEXITED(status));
    return WEXITSTATUS(status) - 100;
}

static int outcome_of(tn_device *device, const char *expression, double expected) {
    double value;
    tn_scope scope = tn_scope_begin();
    tn_status status = tn_item(tn_expr(device, expression, NULL, 0, NULL), &value);
    bool is_refused = status == TN_ERR_DEVICE && strstr(tn_error(), "fork");
    tn_scope_end(scope);
    return status == TN_ERR_MEMORY ? NO_MEMORY : is_refused ? REFUSED : fabs(value - expected) < 1e-3 ? RIGHT : WRONG;
}

static int sums(tn_device *device) { return outcome_of(device, "sum(arange(4000000) % 3)", 3999999); }
static int multiplies(tn_device *device) { return outcome_of(device, "max(ones((300, 300)) @ ones((300, 300)))", 300); }
static int inverts(tn_device *device) { return outcome_of(device, "sum(inv(eye(300) * 2))", 150); }

static int computes(tn_device *device) { return sums(device) | multiplies(device) | inverts(device); }

static tn_device *open_host(void) {
    tn_device *host = NULL;
    omp_set_num_threads(3);
    tn_open("host", &host);
    return host;
}

static int (*confined_work)(tn_device *device);
static rlim_t room;

static int with_little_room(tn_device *device) {
    (void)device;
    tn_device *host = open_host();
    char line[128] = "";
    FILE *file = fopen("/proc/self/statm", "r");
    if (!file || !fgets(line, sizeof line, file) || fclose(file) != 0)
        return WRONG;
    rlim_t limit = strtoull(line, NULL, 10) * (rlim_t)sysconf(_SC_PAGESIZE) + room;
    return setrlimit(RLIMIT_AS, &(struct rlimit){limit, limit}) == 0 ? confined_work(host) : WRONG;
}

/* This runs first, while there are no threads, and OpenBLAS has no buffers. */
static void little_address_space_gives_a_result_or_an_error(void **state) {
    (void)state;
    if (SANITIZED || !on_host())
        skip();
    int (*const works[])(tn_device *) = {sums, multiplies, inverts};
    const rlim_t mebibytes[] = {0, 1, 3, 5, 9, 40, 100, 140, 200, 270, 600};
    for (size_t i = 0; i < sizeof works / sizeof *works; i++)
        for (size_t j = 0; j < sizeof mebibytes / sizeof *mebibytes; j++) {
            confined_work = works[i];
            room = mebibytes[j] << 20;
            int outcome = in_child(with_little_room, NULL);
            assert_true(outcome == RIGHT || (outcome == NO_MEMORY && mebibytes[j] < 600));
        }
}

static int computes_on_old_and_new(tn_device *old) {
    tn_device *fresh = open_host();
    int outcome = computes(old) | computes(fresh);
    tn_close(old);
    tn_close(fresh);
    return outcome;
}

static void a_child_computes_on_host(void **state) {
    (void)state;
    tn_device *host = open_host();
    assert_int_equal(computes(host), RIGHT);
    assert_int_equal(in_child(computes_on_old_and_new, host), RIGHT);
    assert_int_equal(computes(host), RIGHT);
    tn_close(host);
}

static atomic_bool stop;
static atomic_int wrong_results;

static void *keep_multiplying(void *device) {
    while (!stop)
        wrong_results += multiplies(device) != RIGHT;
    return NULL;
}

static void *keep_inverting(void *device) {
    while (!stop)
        wrong_results += inverts(device) != RIGHT;
    return NULL;
}

static int multiplies_and_inverts(tn_device *device) {
    int outcome = multiplies(device) | inverts(device);
    tn_close(device);
    return outcome;
}

static void other_threads_leave_no_lock_behind(void **state) {
    (void)state;
    if (SANITIZED || !on_host())
        skip();
    tn_device *host = open_host();
    pthread_t multiplier, inverter;
    assert_int_equal(pthread_create(&multiplier, NULL, keep_multiplying, host), 0);
    assert_int_equal(pthread_create(&inverter, NULL, keep_inverting, host), 0);
    for (int i = 0; i < 20; i++)
        assert_int_equal(in_child(multiplies_and_inverts, host), RIGHT);
    stop = true;
    pthread_join(multiplier, NULL);
    pthread_join(inverter, NULL);
    assert_int_equal(wrong_results, 0);
    tn_close(host);
}

static tn_tensor stored;

static int is_refused_opencl(tn_device *device) {
    tn_device *again;
    float values[3];
    bool refused = tn_read(stored, values, sizeof values) == TN_ERR_DEVICE && strstr(tn_error(), "fork") &&
                   sums(device) == REFUSED && tn_open("opencl", &again) == TN_ERR_DEVICE && strstr(tn_error(), "fork");
    tn_close(device);
    return refused && computes(open_host()) == RIGHT ? REFUSED : WRONG;
}

static int closes(tn_device *device) {
    tn_close(device);
    return RIGHT;
}

static void a_child_is_refused_opencl(void **state) {
    (void)state;
    if (on_host())
        skip();
    stored = vector_of(TN_F32, 1, 2, 3);
    assert_int_equal(sums(dev), RIGHT);
    assert_int_equal(in_child(is_refused_opencl, dev), REFUSED);
    assert_ok(tn_eval(1, (tn_tensor[]){tn_expr(dev, "sum(arange(4000000) % 3)", NULL, 0, NULL)}));
    assert_int_equal(in_child(closes, dev), RIGHT);
    assert_values(stored, 1, 2, 3);
}

TEST_MAIN(TEST(little_address_space_gives_a_result_or_an_error), TEST(a_child_computes_on_host),
          TEST(other_threads_leave_no_lock_behind), TEST(a_child_is_refused_opencl))
