#include "ops/rows.h"

#include <math.h>

bool tn__inspect_rows(tn_tensor t, tn_axes axes, tn__rows *rows) {
    *rows = (tn__rows){.t = t, .length = 1};
    if (!tn__inspect_tensor(t, &rows->info) || !tn__passes(tn__axes_mask(&axes, rows->info.shape.rank, &rows->mask)))
        return false;
    rows->kept = rows->info.shape;
    for (int d = 0; d < rows->kept.rank; d++) {
        bool reduced = rows->mask >> d & 1;
        if (reduced) {
            rows->length *= rows->kept.size[d];
            rows->kept.size[d] = 1;
        }
        if (!reduced || axes.keep)
            rows->result.size[rows->result.rank++] = rows->kept.size[d];
    }
    return true;
}

tn_tensor tn__reduce_rows(const char *operation, tn_tensor (*reducer)(const tn__rows *rows), tn_tensor t, tn_axes axes,
                          double parameter) {
    tn__enter_locked(operation);
    tn__rows rows;
    if (!tn__inspect_rows(t, axes, &rows))
        return tn__leave(TN_NONE);
    rows.parameter = parameter;
    return tn__leave(tn__reshaped(reducer(&rows), rows.result));
}

bool tn__check_correction(double correction) {
    return isfinite(correction) || tn__refuse(TN_ERR_ARGUMENT, "the correction must be finite, not %g", correction);
}
