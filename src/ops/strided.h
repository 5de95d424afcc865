/* Facts about layouts whose strides may be any. */
#ifndef TN_OPS_STRIDED_H
#define TN_OPS_STRIDED_H

#include "base/shape.h"

/* The lowest and one past the highest element that a layout reaches; equal if it is empty. It raises TN_ERR_SHAPE for a
 * layout that no memory could hold. */
tn_status tn__layout_span(const tn__layout *layout, int64_t *first, int64_t *end);

/* Whether no two elements of a layout coincide. */
bool tn__is_injective(const tn__layout *layout);

#endif
