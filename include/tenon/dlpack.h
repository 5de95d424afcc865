/* Sharing tensors with NumPy, PyTorch and others through DLPack. To look inside the struct, include dlpack/dlpack.h. */
#ifndef TENON_DLPACK_H
#define TENON_DLPACK_H

#include <tenon/tensor.h>

#ifdef __cplusplus
extern "C" {
#endif

struct DLManagedTensor;

/* A tensor on `dev` with the elements of `managed`, in any strides. Memory of the CPU is shared with `host`, and copied
 * to any other device; an OpenCL buffer must be of the device's own context, and is shared. Shared memory must not
 * change while Tenon holds it.
 *
 * On success Tenon owns `managed`, and calls its deleter, from any thread, once nothing needs the memory; that must
 * not call Tenon, unless it is one of Tenon's own. On failure it stays the caller's. */
TN_API tn_tensor tn_from_dlpack(tn_device *dev, struct DLManagedTensor *managed);

/* Evaluates `t`, waits for it, and lends its memory, row-major and for reading only: as kDLCPU on `host`, and as a
 * cl_mem of kDLOpenCL elsewhere. It keeps its contents, whatever becomes of the tensor and the device, until the
 * deleter is called. On failure `*managed` is NULL. */
TN_API tn_status tn_to_dlpack(tn_tensor t, struct DLManagedTensor **managed);

#ifdef __cplusplus
}
#endif

#endif
