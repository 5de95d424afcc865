/* OpenCL's error codes as statuses and words. */
#include "backend/opencl/context.h"
#include "base/memory.h"

#define CODE(code, status)                                                                                             \
    { code, status, #code }

/* CL_OUT_OF_RESOURCES is no shortage that an empty pool would mend: NVIDIA reports a faulting kernel with it. */
static const struct {
    cl_int code;
    tn_status status;
    const char *name;
} codes[] = {
    CODE(CL_MEM_OBJECT_ALLOCATION_FAILURE, TN_ERR_MEMORY),
    CODE(CL_OUT_OF_HOST_MEMORY, TN_ERR_MEMORY),
    CODE(CL_INVALID_BUFFER_SIZE, TN_ERR_MEMORY),
    CODE(CL_OUT_OF_RESOURCES, TN_ERR_DEVICE),
    CODE(CL_DEVICE_NOT_AVAILABLE, TN_ERR_DEVICE),
    CODE(CL_COMPILER_NOT_AVAILABLE, TN_ERR_DEVICE),
    CODE(CL_MAP_FAILURE, TN_ERR_DEVICE),
    CODE(CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST, TN_ERR_DEVICE),
    CODE(CL_INVALID_VALUE, TN_ERR_DEVICE),
    CODE(CL_INVALID_DEVICE, TN_ERR_DEVICE),
    CODE(CL_INVALID_CONTEXT, TN_ERR_DEVICE),
    CODE(CL_INVALID_COMMAND_QUEUE, TN_ERR_DEVICE),
    CODE(CL_INVALID_MEM_OBJECT, TN_ERR_DEVICE),
    CODE(CL_INVALID_BINARY, TN_ERR_DEVICE),
    CODE(CL_INVALID_KERNEL_NAME, TN_ERR_DEVICE),
    CODE(CL_INVALID_ARG_INDEX, TN_ERR_DEVICE),
    CODE(CL_INVALID_ARG_VALUE, TN_ERR_DEVICE),
    CODE(CL_INVALID_ARG_SIZE, TN_ERR_DEVICE),
    CODE(CL_INVALID_KERNEL_ARGS, TN_ERR_DEVICE),
    CODE(CL_INVALID_WORK_GROUP_SIZE, TN_ERR_DEVICE),
    CODE(CL_INVALID_WORK_ITEM_SIZE, TN_ERR_DEVICE),
    CODE(CL_INVALID_GLOBAL_WORK_SIZE, TN_ERR_DEVICE),
    CODE(CL_INVALID_OPERATION, TN_ERR_DEVICE),
};

tn_status tn__cl_check(cl_int code, const char *call) {
    if (code == CL_SUCCESS)
        return TN_OK;
    if (code == TN__CL_FORKED)
        return tn__raise(TN_ERR_DEVICE, "OpenCL does not work in the child of a fork; use host there, or fork before "
                                        "the first use of OpenCL");
    for (size_t i = 0; i < TN__COUNT(codes); i++)
        if (codes[i].code == code)
            return tn__raise(codes[i].status, "%s: %s gave %s",
                             codes[i].status == TN_ERR_MEMORY ? "out of memory" : "the OpenCL driver failed", call,
                             codes[i].name);
    return tn__raise(TN_ERR_DEVICE, "the OpenCL driver failed: %s gave error %d", call, code);
}
