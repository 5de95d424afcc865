/* What a device's self-check found, kept in this process and in the cache folder. A verdict holds for one model of
 * device, one version of its driver, and one state of the sources that Tenon's kernels come from. */
#ifndef TN_OPEN_VERDICT_H
#define TN_OPEN_VERDICT_H

#include "backend/backend.h"

typedef struct tn__verdict {
    bool known, refused;
    tn__caution caution; /* the least with which it passed */
    char problem[256];   /* of a device that is refused: the first failure of its usual kernels */
} tn__verdict;

/* Equal for devices that share a verdict. */
uint64_t tn__verdict_key(const tn_device_info *info);

/* Only running out of memory is a failure: a file that cannot be read is absent, and one that cannot be written is
 * dropped. */
tn_status tn__verdict_find(const tn_device_info *info, tn__verdict *verdict);
void tn__verdict_keep(const tn_device_info *info, const tn__verdict *verdict);

#endif
