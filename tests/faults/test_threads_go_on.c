/* While one thread is held in a callback or a kernel, the others go on. scripts/stress runs this under
 * ThreadSanitizer. */
#define _GNU_SOURCE
#include "support/gate.h"
#include "support/support.h"
#include <dlpack/dlpack.h>
#include <signal.h>
#include <sys/mman.h>
#include <tenon/dlpack.h>
#include <unistd.h>

static bool doubles(void *tensor) {
    tn_tensor x = *(tn_tensor *)tensor;
    float seen[2];
    return tn_read(tn_add(x, x), seen, sizeof seen) == TN_OK && seen[0] == 2 && seen[1] == 4;
}

static void work_on(tn_device *device) {
    tn_tensor x = tn_from(device, TN_F32, TN_SHAPE(2), (float[]){1, 2});
    assert_true(doubles(&x));
}

static void hold_in_profile(const char *kernel, double seconds, void *user) {
    (void)kernel, (void)seconds, (void)user;
    gate_pass();
}

static void a_profile_callback_holds_up_no_other_device_and_no_read(void **state) {
    (void)state;
    tn_device *profiled;
    assert_ok(tn_open(NULL, &profiled));
    tn_tensor x = tn_from(profiled, TN_F32, TN_SHAPE(2), (float[]){1, 2});
    assert_ok(tn_profile(profiled, hold_in_profile, NULL));
    gate_hold(doubles, &x);
    work_on(dev);
    assert_values(x, 1, 2);
    gate_open();
    tn_close(profiled);
}

static DLManagedTensor two_floats(float *data, void (*deleter)(DLManagedTensor *)) {
    static int64_t shape[] = {2};
    return (DLManagedTensor){{data, {kDLCPU, 0}, 1, {kDLFloat, 32, 1}, shape, NULL, 0}, NULL, deleter};
}

static void hold_in_deleter(DLManagedTensor *managed) {
    (void)managed;
    gate_pass();
}

static bool imports_and_frees(void *managed) {
    tn_tensor x = tn_from_dlpack(dev, managed);
    bool right = doubles(&x);
    tn_free(x);
    return right;
}

static void a_deleter_holds_up_nobody(void **state) {
    (void)state;
    DLManagedTensor managed = two_floats((float[]){1, 2}, hold_in_deleter);
    gate_hold(imports_and_frees, &managed);
    work_on(dev);
    gate_open();
}

static bool hold_in_look(const void *data, size_t bytes, void *user) {
    (void)bytes, (void)user;
    gate_pass();
    return ((const float *)data)[1] == 2;
}

static bool looks_at(void *tensor) { return tn_read_mapped(*(tn_tensor *)tensor, hold_in_look, NULL) == TN_OK; }

static void mapped_memory_holds_up_nobody_and_outlasts_its_device(void **state) {
    (void)state;
    tn_device *closing;
    assert_ok(tn_open(NULL, &closing));
    tn_tensor x = tn_from(closing, TN_F32, TN_SHAPE(2), (float[]){1, 2});
    gate_hold(looks_at, &x);
    work_on(closing);
    tn_close(closing);
    gate_open();
}

static float *page;

static void hold_in_fault(int signal_number) {
    (void)signal_number;
    gate_pass();
    mprotect(page, 1, PROT_READ);
}

static tn_tensor mixed_work(tn_tensor x) { return tn_sum(tn_softmax(tn_matmul(x, x), 0), TN_AXES(1)); }

/* The kernel stops at its first load, from a page that it may not read yet. */
static void a_host_kernel_holds_up_no_other_on_its_device(void **state) {
    (void)state;
    if (!on_host())
        skip();
    tn_tensor square = seeded(TN_F32, TN_SHAPE(300, 300), 1, -1, 1), alone = mixed_work(square);
    assert_ok(tn_eval(1, &alone));
    page = mmap(NULL, 1, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    page[0] = 1, page[1] = 2;
    DLManagedTensor managed = two_floats(page, NULL);
    tn_tensor x = tn_from_dlpack(dev, &managed);
    struct sigaction holding = {.sa_handler = hold_in_fault}, before;
    sigaction(SIGSEGV, &holding, &before);
    mprotect(page, 1, PROT_NONE);
    gate_hold(doubles, &x);
    assert_same(mixed_work(square), alone, 0);
    gate_open();
    sigaction(SIGSEGV, &before, NULL);
    tn_free(x);
    munmap(page, 1);
}

TEST_MAIN(TEST(a_profile_callback_holds_up_no_other_device_and_no_read), TEST(a_deleter_holds_up_nobody),
          TEST(mapped_memory_holds_up_nobody_and_outlasts_its_device),
          TEST(a_host_kernel_holds_up_no_other_on_its_device))
