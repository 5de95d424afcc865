/* Runs each workload with its n-th allocation failing, for every n, and on devices with less and less memory. It must
 * give the right bits or say that memory ran out, leak nothing, and work again afterwards. */
#include "base/memory.h"
#include "base/os.h"
#include "graph/node.h"
#include "runtime/storage.h"
#include "support/workloads.h"
#include <string.h>

static void count_temporary(const char *path, uint64_t bytes, int64_t modified, void *count) {
    (void)bytes, (void)modified;
    *(int *)count += strstr(path, ".tmp") != NULL;
}

static void count_any(const char *path, uint64_t bytes, int64_t modified, void *count) {
    (void)path, (void)bytes, (void)modified;
    ++*(int *)count;
}

/* Temporary files that are left, and files that are open. */
static int loose_files(void) {
    int count = 0;
    tn__os_each_file(scratch_path("."), count_temporary, &count);
    tn__os_each_file("/proc/self/fd", count_any, &count);
    return count;
}

/* Empties the caches, so that the next run makes every allocation again, and gives the host memory in use. */
static size_t bytes_at_rest(void) {
    assert_ok(tn_sync(dev));
    assert_ok(tn_trim(dev));
    tn__device_forget_plans(dev);
    tn__nodes_trim();
    return tn__live_bytes();
}

static uint64_t programs_made(void) { return stats().compiles + stats().cache_loads; }

static void assert_right_or_short_of_memory(const outcome *got, const outcome *expected, const char *name, int64_t n) {
    if (!same_outcome(got, expected) && (got->status != TN_ERR_MEMORY || !strstr(got->message, "memory")))
        fail_msg("%s, at %d: %s: %s", name, (int)n, tn_status_name(got->status), got->message);
}

/* A call that fails may hold more handles than one that succeeds, and the lists of handles never shrink. */
static void make_room_for_handles(void) {
    tn_scope scope = tn_scope_begin();
    for (int i = 0; i < 256; i++)
        assert_ok(tn_check(tn_zeros(dev, TN_F32, TN_SCALAR)));
    assert_ok(tn_scope_end(scope));
}

static void fail_each_allocation(const workload *work, bool for_good) {
    const char *stem = scratch_path("file");
    tn_tensor earlier = vector_of(TN_F32, 42);
    outcome expected = outcome_of(work, dev, stem);
    assert_status(expected.status, TN_OK, "");
    make_room_for_handles();
    size_t bytes = bytes_at_rest();
    int files = loose_files(), refusals = 0;
    int64_t n = 0, repeated = -1;
    tn__make_failures_last(for_good);
    for (bool failed = true; failed; n++) {
        uint64_t programs = programs_made();
        tn_scope outer = tn_scope_begin(); /* for the tensors of a scope that could not begin */
        tn__fail_allocation_after(n);
        outcome got = outcome_of(work, dev, stem);
        failed = tn__fail_allocation_after(-1) < 0;
        tn_scope_end(outer);
        assert_right_or_short_of_memory(&got, &expected, work->name, n);
        assert_true(failed || same_outcome(&got, &expected));
        if (!on_host() && programs_made() != programs && n != repeated) { /* new kernels may have been kept */
            bytes = bytes_at_rest();
            repeated = n--; /* a leak shows when the same failure comes again */
            failed = true;
            continue;
        }
        refusals += got.status != TN_OK;
        if (n % 5 == 0) { /* with whatever the failure has left in the caches */
            got = outcome_of(work, dev, stem);
            assert_true(same_outcome(&got, &expected));
        }
        if (bytes_at_rest() != bytes)
            fail_msg("%s, at %d: %zu bytes are in use, not %zu", work->name, (int)n, bytes_at_rest(), bytes);
    }
    print_message("%s: %d refusals among %d allocations\n", work->name, refusals, (int)n);
    assert_true(refusals > 0);
    assert_int_equal(loose_files(), files);
    assert_values(earlier, 42);
}

static void fail_in_each_workload(bool for_good) {
    if (!on_host() && !under_stress())
        skip();
    for (const workload *work = workloads; work->name; work++)
        fail_each_allocation(work, for_good);
}

static void one_allocation_fails(void **state) { (void)state, fail_in_each_workload(false); }

static void all_allocations_fail_from_then_on(void **state) { (void)state, fail_in_each_workload(true); }

static void the_device_fills_up(void **state) {
    (void)state;
    if (!on_host() && !under_stress())
        skip();
    tn__backend *backend;
    assert_ok(tn__device_backend(dev, &backend));
    uint64_t whole = backend->info.memory_bytes;
    for (const workload *work = workloads; work->name; work++) {
        outcome expected = outcome_of(work, dev, scratch_path("file")), got = {.status = TN_ERR_MEMORY};
        int64_t bytes = 0;
        for (; got.status != TN_OK; bytes += 256) {
            bytes_at_rest();
            backend->info.memory_bytes = (uint64_t)bytes;
            got = outcome_of(work, dev, scratch_path("file"));
            backend->info.memory_bytes = whole;
            assert_right_or_short_of_memory(&got, &expected, work->name, bytes);
            assert_int_equal(stats().bytes_in_use, 0);
        }
        assert_true(bytes > 256);
    }
}

TEST_MAIN(TEST(one_allocation_fails), TEST(all_allocations_fail_from_then_on), TEST(the_device_fills_up))
