/* protobuf-c parses the file. It recurses into nested messages without a limit, but allocates for each, so the
 * allocator is where a file that would overflow the stack is stopped. */
#include "onnx/model.h"

enum { MOST_STACK = 128 << 10 };

typedef struct parser {
    uintptr_t stack; /* where it began */
    tn_status status;
} parser;

static void *allocate(void *user, size_t bytes) {
    parser *p = user;
    uintptr_t here = (uintptr_t)__builtin_frame_address(0);
    if ((here < p->stack ? p->stack - here : here - p->stack) > MOST_STACK) {
        p->status = tn__raise(TN_ERR_FORMAT, "the model is nested too deeply");
        return NULL;
    }
    void *block = tn__allocate(bytes, 1);
    if (!block)
        p->status = tn__out_of_memory();
    return block;
}

static void release(void *user, void *block) {
    (void)user;
    tn__free(block);
}

tn_status tn__onnx_parse(const void *data, size_t bytes, tn__model_proto **proto) {
    parser p = {(uintptr_t)__builtin_frame_address(0), TN_OK};
    *proto = tn_onnx__model_proto__unpack(&(ProtobufCAllocator){allocate, release, &p}, bytes, data);
    if (p.status == TN_OK && !(*proto && (*proto)->graph))
        return tn__raise(TN_ERR_FORMAT, "this is not an ONNX model, or it is damaged or cut short");
    return p.status;
}

void tn__onnx_free_proto(tn__model_proto *proto) {
    if (proto)
        tn_onnx__model_proto__free_unpacked(proto, &(ProtobufCAllocator){allocate, release, NULL});
}
