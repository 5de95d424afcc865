/* Mappings from the points of one space to the coordinates of another. They let views pass through fused work. */
#ifndef TN_PLAN_MAPPING_H
#define TN_PLAN_MAPPING_H

#include "base/shape.h"

/* The origin maps to `start`, and a step along axis d moves `step[d]` along the target's `axis[d]`. Where `step[d]`
 * is 0, so is `axis[d]`. A target's axis of size 1 ignores its coordinate, which is how broadcasting happens. */
typedef struct tn__mapping {
    uint8_t axis[TN_MAX_RANK];
    int64_t step[TN_MAX_RANK];
    int64_t start[TN_MAX_RANK];
} tn__mapping;

tn__mapping tn__mapping_identity(const tn_shape *shape);
bool tn__mapping_equal(const tn__mapping *a, const tn__mapping *b);

/* `first`, and then `second`. */
tn__mapping tn__mapping_chain(const tn__mapping *first, const tn__mapping *second);

/* Carries a mapping into a tensor of rank `rank` on to an input that broadcasts to it. */
tn__mapping tn__mapping_broadcast(const tn__mapping *mapping, int rank, const tn_shape *input);

/* Where each point of `space` lies in memory, if it maps to a tensor that is laid out as `target`. */
tn__layout tn__mapping_layout(const tn__mapping *mapping, const tn_shape *space, const tn__layout *target);

/* The mapping behind a view that picks row-major positions of `shape`. There is none if one of its axes runs across
 * several of that shape's, as after a merging reshape or along a diagonal. */
bool tn__mapping_of_view(const tn__layout *view, const tn_shape *shape, tn__mapping *mapping);

/* Axis `axis` as two, the second of size `inner`. That is 0 if there is no such split. */
typedef struct tn__split {
    int axis;
    int64_t inner;
} tn__split;

/* For a view without a mapping: a split of its own axes at a boundary between those of `shape`. */
tn__split tn__split_for_mapping(const tn__layout *view, const tn_shape *shape);

/* The lowest and the highest number of any element of a layout. */
typedef struct tn__range {
    int64_t lowest, highest;
} tn__range;
tn__range tn__layout_range(const tn__layout *layout);

/* Lists the axes of size other than 1, from the longest stride to the shortest, and returns their number. */
int tn__layout_order(const tn__layout *layout, int order[TN_MAX_RANK]);

bool tn__layout_equal(const tn__layout *a, const tn__layout *b);

#endif
