/* The host back end: plain memory, its use of threads, and the choice of a family's code. */
#include "backend/host/host.h"

#include "backend/host/program.h"
#include "backend/host/short_matmul.h"
#include "base/memory.h"
#include "base/os.h"
#include "base/parallel.h"
#include <stdatomic.h>
#include <string.h>

enum { THREAD_COST = 40000, PARALLEL_COST = 120000 }; /* that repays one more thread, and that repays any */

int tn__host_threads_for(const tn__host *host, int64_t tasks, double cost) {
    if (cost < PARALLEL_COST || tasks < 2)
        return 1;
    return (int)tn__min(tasks,
                        cost < THREAD_COST * (double)host->threads ? (int64_t)(cost / THREAD_COST) : host->threads);
}

static _Thread_local tn__workspaces *own_workspaces; /* of the kernel that this thread has launched */

typedef struct job {
    const tn__workspaces *workspaces;
    tn__host_work *work;
    const void *context;
} job;

static void run_chunk(const void *context, tn__chunk chunk) {
    const job *j = context;
    j->work(j->context, chunk.first, chunk.end, j->workspaces->memory + (size_t)chunk.thread * j->workspaces->bytes);
}

void tn__host_parallel_on(const tn__host *host, int threads, int64_t tasks, tn__host_work *work, const void *context) {
    tn__parallel((int)tn__min(threads, host->threads), tasks, run_chunk, &(job){own_workspaces, work, context});
}

void tn__host_parallel(const tn__host *host, int64_t tasks, double cost, tn__host_work *work, const void *context) {
    tn__host_parallel_on(host, tn__host_threads_for(host, tasks, cost), tasks, work, context);
}

static tn_status allocate(tn__backend *backend, size_t bytes, void **memory) {
    (void)backend;
    *memory = tn__os_allocate(bytes);
    return *memory ? TN_OK : tn__raise(TN_ERR_MEMORY, "out of host memory for %zu bytes", bytes);
}

static void release(tn__backend *backend, void *memory, size_t bytes) {
    (void)backend;
    tn__os_release(memory, bytes);
}

static tn_status upload(tn__backend *backend, void *memory, size_t offset, const void *data, size_t bytes) {
    (void)backend;
    memcpy((char *)memory + offset, data, bytes);
    return TN_OK;
}

static tn_status download(tn__backend *backend, void *memory, size_t offset, void *data, size_t bytes) {
    (void)backend;
    memcpy(data, (const char *)memory + offset, bytes);
    return TN_OK;
}

static void discard(tn__backend *backend, tn__routine *routine) {
    (void)backend;
    if (routine)
        tn__host_program_free(((tn__host_routine *)routine)->program);
    tn__free(routine);
}

static tn_status prepare_one(tn__host *host, const tn__kernel *kernel, tn__routine **routine) {
#define ENTRY(NAME, name, ...) [TN__##NAME] = tn__host_prepare_##name,
    static tn__host_family *const families[TN__FAMILY_COUNT] = {
        [TN__MAP] = tn__host_prepare_sweep, [TN__REDUCE] = tn__host_prepare_sweep, TN__FAMILIES(ENTRY)};
    tn__host_routine *made = NULL;
    tn_status status = families[kernel->family](host, kernel, &made);
    if (status != TN_OK) {
        discard(&host->base, (tn__routine *)made);
        return status;
    }
    made->base.launches = 1;
    made->base.source = made->program ? made->program->listing.data : NULL;
    *routine = &made->base;
    return TN_OK;
}

/* The workspaces grow here, so that a launch allocates only when it runs beside another. */
static tn_status prepare(tn__backend *backend, size_t n, const tn__kernel *const *kernels, tn__routine **routines) {
    tn__host *host = (tn__host *)backend;
    size_t bytes = 0;
    for (size_t i = 0; i < n; i++) {
        TN__TRY(prepare_one(host, kernels[i], &routines[i]));
        bytes = tn__max_size(bytes, ((tn__host_routine *)routines[i])->workspace_bytes);
    }
    tn__workspaces *set;
    TN__TRY(tn__workspaces_take(&host->workspaces, bytes, &set));
    tn__workspaces_give_back(&host->workspaces, set);
    return TN_OK;
}

static tn_status run(tn__backend *backend, tn__routine *routine, const tn__launch *launch) {
    tn__host *host = (tn__host *)backend;
    const tn__host_routine *own = (const tn__host_routine *)routine;
    TN__TRY(tn__workspaces_take(&host->workspaces, own->workspace_bytes, &own_workspaces));
    double start = launch->seconds ? tn__os_seconds() : 0;
    own->run(host, own, launch);
    if (launch->seconds)
        *launch->seconds = tn__os_seconds() - start;
    tn__workspaces_give_back(&host->workspaces, own_workspaces);
    return TN_OK;
}

static tn_status nothing_queued(tn__backend *backend) {
    (void)backend;
    return TN_OK;
}

static void close_host(tn__backend *backend) {
    tn__workspace_pool_close(&((tn__host *)backend)->workspaces);
    tn__free(backend);
}

void tn__host_raise_fault(const tn__launch *launch, int64_t limit) {
    uint32_t fault = (uint32_t)(tn__min(limit, UINT32_MAX - 1) + 1);
    _Atomic uint32_t *word = (_Atomic uint32_t *)launch->faults + launch->fault_word;
    for (uint32_t seen = 0; seen < fault && !atomic_compare_exchange_weak(word, &seen, fault);) {
    }
}

const tn__host_loops *tn__host_loops_at(size_t rank) {
#if defined(__x86_64__)
    bool avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
    bool avx512 = __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") &&
                  __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512vl");
    if (avx512 && rank-- == 0)
        return &tn__host_avx512_loops;
    if (avx2 && rank-- == 0)
        return &tn__host_avx2_loops;
#endif
    return rank == 0 ? &tn__host_portable_loops : NULL;
}

static size_t count_devices(void) { return 1; }

static tn_status describe_host(size_t index, tn_device_info *info) {
    (void)index;
    tn__machine machine;
    tn__os_machine(&machine);
    const tn__host_loops *loops = tn__host_loops_at(0);
    uint32_t threads = (uint32_t)tn__thread_count();
    uint64_t memory = machine.memory_bytes ? machine.memory_bytes : (uint64_t)PTRDIFF_MAX;
    *info = (tn_device_info){.spec = "host",
                             .kind = TN_DEVICE_HOST,
                             .compute_units = threads,
                             .clock_mhz = machine.clock_mhz,
                             .flops = 1e6 * machine.clock_mhz * threads * loops->flops_per_cycle,
                             .memory_bytes = memory,
                             .max_buffer_bytes = memory,
                             .cache_bytes = machine.cache_bytes,
                             .has_f64 = true,
                             .unified_memory = true};
    (void)snprintf(info->name, sizeof info->name, "%s", machine.processor[0] ? machine.processor : "host processor");
    (void)snprintf(info->vendor, sizeof info->vendor, "%s", machine.vendor);
    (void)snprintf(info->driver, sizeof info->driver, "Tenon %s, %s loops", tn_version(), loops->name);
    return TN_OK;
}

static tn_status open_host(size_t index, const tn_open_options *options, tn__backend **backend) {
    static const tn__backend_calls calls = {.allocate = allocate,
                                            .release = release,
                                            .upload = upload,
                                            .download = download,
                                            .prepare = prepare,
                                            .discard = discard,
                                            .launch = run,
                                            .flush = nothing_queued,
                                            .finish = nothing_queued,
                                            .close = close_host,
                                            .interop = &tn__host_interop};
    tn__host *host = tn__allocate_zeroed(1, sizeof *host);
    if (!host)
        return tn__out_of_memory();
    host->base.calls = &calls;
    describe_host(index, &host->base.info);
    tn__backend_limit(&host->base.info, options);
    host->base.argument_bytes = SIZE_MAX;
    host->base.host_memory = true;
    host->base.preferences.fast_f64 = true;
    host->base.preferences.f64_row_span = 1;
    host->base.preferences.whole_windows = true;
    host->base.preferences.checking_scatters = true;
    host->base.preferences.jacobi_order = 16;
    host->base.preferences.fused_attention_keys = 32;
    if (__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__) {
        host->base.preferences.quantized_gemv_rows = 16;
        host->base.preferences.half_gemv_rows = 8;
    }
    host->loops = tn__host_loops_at(0);
    host->base.preferences.short_units = tn__host_short_matmul_of(host->loops) != NULL;
    host->threads = (int)host->base.info.compute_units;
    host->workspaces.threads = (size_t)host->threads;
    *backend = &host->base;
    return TN_OK;
}

const tn__driver tn__host_driver = {"host", count_devices, describe_host, open_host};
