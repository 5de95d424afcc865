#include "fuzz/fuzz.h"

#include "graph/walk.h"
#include "runtime/handle.h"
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

const fuzz_target *const fuzz_targets[] = {&fuzz_expression,
                                           &fuzz_npy,
                                           &fuzz_safetensors,
                                           &fuzz_gguf,
                                           &fuzz_market,
                                           &fuzz_table,
                                           &fuzz_idx,
#if __has_include(<onnx.pb-c.h>)
                                           &fuzz_onnx,
#endif
#if TN__HAVE_OPENCL
                                           &fuzz_profile,
#endif
                                           NULL};

tn_device *fuzz_device;
static const char *own_folder;

void fuzz_begin(const char *folder) {
    tn_open_options options;
    tn_open_defaults(&options, sizeof options);
    options.memory_bytes = 16 << 20;
    options.max_buffer_bytes = 1 << 20;
    REQUIRE(tn_open_with("host", &fuzz_device, &options) == TN_OK);
    own_folder = folder;
}

void fuzz_end(void) { tn_close(fuzz_device); }

void fuzz_run(const fuzz_target *target, const char *bytes, size_t count) {
    tn_stats after;
    tn_scope scope = tn_scope_begin();
    target->run(bytes, count);
    tn_scope_end(scope);
    tn_sync(fuzz_device);
    REQUIRE(tn_device_stats(fuzz_device, &after, sizeof after) == TN_OK && after.bytes_in_use == 0);
}

bool fuzz_is_quick(tn_tensor t) {
    tn__walk walk = {0};
    tn__lock();
    tn__node *root = tn__handle_node(t);
    bool quick = tn__walk_from(&walk, 1, &root, TN__WORK) == TN_OK;
    for (size_t i = 0; quick && i < walk.count; i++)
        quick = walk.nodes[i]->count <= FUZZ_ELEMENTS;
    tn__unlock();
    tn__walk_free(&walk);
    return quick;
}

const char *fuzz_path(const char *name) {
    static char path[4096];
    snprintf(path, sizeof path, "%s/%s", own_folder, name);
    return path;
}

bool accepted(tn_status status) {
    REQUIRE(status != TN_ERR_HANDLE && status != TN_ERR_DEVICE && status != TN_ERR_IO && status != TN_ERR_BUILD);
    REQUIRE(status == TN_OK || strstr(tn_error(), ": "));
    return status == TN_OK;
}

void fuzz_fail(const char *condition, const char *file, int line) {
    fprintf(stderr, "%s:%d: this must hold: %s\nThe latest message: %s\n", file, line, condition, tn_error());
    abort();
}
