/* Vendor paths lean on what no specification promises, so each must first get known values right. */
#include "backend/opencl/batch.h"
#include "backend/opencl/memory.h"
#include "base/memory.h"
#include "base/text.h"
#include <math.h>
#include <stdio.h>

#define X(enumerator, name, lowest, highest, check) [enumerator] = {name, lowest, highest, check},
static const struct path {
    const char *name;
    int lowest, highest;
    tn_status (*check)(tn__cl *cl);
} paths[] = {TN__CL_PATHS(X)};
#undef X

const char *tn__cl_path_name(tn__cl_path path) { return paths[path].name; }

static _Thread_local unsigned own_checks; /* a bit for each that this thread is inside */

static tn__cl_verdict run_check(tn__cl *cl, tn__cl_path path) {
    own_checks |= 1U << path;
    tn_status status = paths[path].check(cl);
    own_checks &= ~(1U << path);
    if (status != TN_OK && cl->base.debug)
        fprintf(stderr, "tenon: vendor path %s is off: %s\n", paths[path].name, tn__cause());
    return status == TN_OK ? TN__CL_PASSED : status == TN_ERR_MEMORY ? TN__CL_UNCHECKED : TN__CL_FAILED;
}

tn__cl_verdict tn__cl_check_path(tn__cl *cl, tn__cl_path path) {
    tn__cl_enter(&cl->lock);
    while (cl->verdicts[path] == TN__CL_CHECKING && tn__cl_may_call())
        tn__monitor_wait(&cl->lock);
    tn__cl_verdict verdict = cl->verdicts[path];
    if (verdict == TN__CL_UNCHECKED) {
        cl->verdicts[path] = TN__CL_CHECKING;
        tn__cl_leave(&cl->lock);
        verdict = run_check(cl, path);
        tn__cl_enter(&cl->lock);
        cl->verdicts[path] = verdict;
        tn__monitor_notify(&cl->lock);
    }
    tn__cl_leave(&cl->lock);
    return verdict;
}

tn_vendor_path_state tn__cl_path_state(tn__cl *cl, tn__cl_path path) {
    if (cl->capability < paths[path].lowest || cl->capability > paths[path].highest)
        return TN_VENDOR_PATH_UNSUITED;
    if (!cl->use_vendor_paths)
        return TN_VENDOR_PATH_OFF;
    tn__cl_verdict verdict = own_checks & 1U << path ? TN__CL_PASSED : tn__cl_need_verdict(cl, path);
    return verdict == TN__CL_PASSED ? TN_VENDOR_PATH_ON : TN_VENDOR_PATH_FAILED;
}

bool tn__cl_path_on(tn__cl *cl, tn__cl_path path) { return tn__cl_path_state(cl, path) == TN_VENDOR_PATH_ON; }

/* Staging needs the graph's lock, whose holder may be waiting for this check. */
static tn_status copy(tn__cl *cl, void *memory, const tn__cl_array *array, tn__direction direction) {
    tn__cl_spot spot = tn__cl_locate(cl, memory);
    if (direction == TN__TO_HOST)
        return tn__cl_check(
            clEnqueueReadBuffer(cl->queue, spot.buffer, CL_TRUE, spot.start, array->bytes, array->data, 0, NULL, NULL),
            "clEnqueueReadBuffer");
    return tn__cl_check(
        clEnqueueWriteBuffer(cl->queue, spot.buffer, CL_TRUE, spot.start, array->bytes, array->data, 0, NULL, NULL),
        "clEnqueueWriteBuffer");
}

static tn_status run_on_copies(tn__backend *backend, tn__routine *routine, tn__launch *launch, size_t count,
                               const tn__cl_array *arrays) {
    const tn__backend_calls *calls = backend->calls;
    if (routine->scratch_bytes)
        TN__TRY(calls->allocate(backend, routine->scratch_bytes, &launch->scratch));
    for (size_t i = 0; i < count; i++) {
        TN__TRY(calls->allocate(backend, arrays[i].bytes, &launch->memory[i]));
        TN__TRY(copy((tn__cl *)backend, launch->memory[i], &arrays[i], TN__TO_DEVICE));
    }
    TN__TRY(calls->launch(backend, routine, launch));
    for (size_t i = 0; i < count; i++)
        TN__TRY(copy((tn__cl *)backend, launch->memory[i], &arrays[i], TN__TO_HOST));
    return TN_OK;
}

tn_status tn__cl_run_once(tn__cl *cl, tn__cl_preparer *prepare, const tn__kernel *kernel, size_t count,
                          const tn__cl_array *arrays) {
    tn__backend *backend = &cl->base;
    tn__routine *routine = NULL;
    TN__TRY(tn__cl_prepare_batch(cl, prepare, 1, &kernel, &routine));
    tn__launch launch = {0};
    tn_status status = run_on_copies(backend, routine, &launch, count, arrays);
    for (size_t i = 0; i < count && launch.memory[i]; i++)
        backend->calls->release(backend, launch.memory[i], arrays[i].bytes);
    if (launch.scratch)
        backend->calls->release(backend, launch.scratch, routine->scratch_bytes);
    tn__cl_routine_discard(backend, routine);
    return status;
}

extern const char tn__source_prelude[], tn__source_nvidia_prelude[], tn__source_nvidia_warp_check[],
    tn__source_nvidia_local_check[], tn__source_nvidia_functions[], tn__source_nvidia_functions_check[];

enum { WARP = 32, WARP_GROUPS = 500, FUNCTION_GROUPS = 64, LOCAL_WORDS = TN__CL_LARGE_LOCAL_BYTES / sizeof(cl_uint) };

/* Adds a step of `groups` warps on `arrays` arrays of words. Frees `source`. */
static tn_status add_check(tn__cl *cl, tn__text *source, const char *name, size_t groups, int arrays,
                           tn__cl_routine *routine) {
    tn__cl_function function;
    tn_status status =
        source->failed ? tn__out_of_memory() : tn__cl_compile(cl, source->data, name, TN__CL_PLAIN, &function);
    tn__text_free(source);
    TN__TRY(status);
    tn__cl_step(routine, &function, tn__cl_line(groups, WARP));
    for (int slot = 0; slot < arrays; slot++)
        tn__cl_pass_place(routine, (tn__place){.slot = slot, .size = sizeof(cl_uint)}, sizeof(cl_uint));
    return TN_OK;
}

static tn_status prepare_warp_check(tn__cl *cl, const tn__kernel *kernel, tn__cl_routine *routine) {
    (void)kernel;
    tn__text source = {0};
    tn__text_format(&source, "typedef uint index_t;\n#define WARP %d\n%s%s%s", cl->capability, tn__source_prelude,
                    tn__source_nvidia_prelude, tn__source_nvidia_warp_check);
    return add_check(cl, &source, "warp_check", WARP_GROUPS, 2, routine);
}

static bool is_near(double value, double right) { return fabs(value / right - 1) < 2e-6; }

/* The first two floats lie halfway between two values of their type, and must go to the even one. */
tn_status tn__cl_check_warp(tn__cl *cl) {
    cl_uint partials[WARP_GROUPS] = {0}, items = WARP * WARP_GROUPS;
    struct {
        cl_uint counter, total;
        float f16, bf16, erfc, sigmoid;
    } out = {.f16 = 1 + 13.5F / 1024, .bf16 = 1 + 2.5F / 128, .erfc = 7.25F, .sigmoid = -3};
    const tn__cl_array arrays[] = {{partials, sizeof partials}, {&out, sizeof out}};
    TN__TRY(tn__cl_run_once(cl, prepare_warp_check, NULL, TN__COUNT(arrays), arrays));
    if (out.counter != 0 || out.total != items * (items + 1) / 2 || out.f16 != 1 + 14.0F / 1024 ||
        out.bf16 != 1 + 2.0F / 128 || !is_near(out.erfc, erfc(7.25)) || !is_near(out.sigmoid, 1 / (1 + exp(3))))
        return tn__raise(TN_ERR_UNSUPPORTED, "inline PTX gave a wrong result");
    return TN_OK;
}

static tn_status prepare_local_check(tn__cl *cl, const tn__kernel *kernel, tn__cl_routine *routine) {
    (void)kernel;
    tn__text source = {0};
    tn__text_format(&source, "#define WORDS %d\n%s", LOCAL_WORDS, tn__source_nvidia_local_check);
    return add_check(cl, &source, "local_check", 1, 1, routine);
}

tn_status tn__cl_check_large_local(tn__cl *cl) {
    cl_uint sums[WARP] = {0}, each = LOCAL_WORDS / WARP;
    TN__TRY(tn__cl_run_once(cl, prepare_local_check, NULL, 1, &(tn__cl_array){sums, sizeof sums}));
    for (cl_uint id = 0; id < WARP; id++)
        if (sums[id] != each * (WARP - 1 - id) + WARP * each * (each - 1) / 2)
            return tn__raise(TN_ERR_UNSUPPORTED, "a large local array gave a wrong result");
    return TN_OK;
}

static tn_status prepare_functions_check(tn__cl *cl, const tn__kernel *kernel, tn__cl_routine *routine) {
    (void)kernel;
    tn__text source = {0};
    tn__text_format(&source, "typedef uint index_t;\n#define WARP %d\n%s%s%s%s", cl->capability, tn__source_prelude,
                    tn__source_nvidia_prelude, tn__source_nvidia_functions, tn__source_nvidia_functions_check);
    return add_check(cl, &source, "functions_check", FUNCTION_GROUPS, 1, routine);
}

tn_status tn__cl_check_functions(tn__cl *cl) {
    cl_uint wrong = 0;
    TN__TRY(tn__cl_run_once(cl, prepare_functions_check, NULL, 1, &(tn__cl_array){&wrong, sizeof wrong}));
    return wrong ? tn__raise(TN_ERR_UNSUPPORTED, "scalar functions gave %u wrong results", wrong) : TN_OK;
}
