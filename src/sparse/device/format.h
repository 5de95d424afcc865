/* Choosing a format for CSR arrays that are on a device, and packing them there. Call this inside a frame. */
#ifndef TN_SPARSE_DEVICE_FORMAT_H
#define TN_SPARSE_DEVICE_FORMAT_H

#include "sparse/device/blocks.h"

/* Packs a matrix of scalars as tn__pack_matrix would, though its indices have not been checked. It leaves `out` empty
 * if the host must do it: for indices out of range or out of order, for very long rows, and where there may be hubs. */
tn_status tn__pack_unchecked(const tn__blocks *a, tn_dtype type, tn__packed *out);

#endif
