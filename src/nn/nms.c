/* Non-maximum suppression. Each choice depends on those before it, so they are made on the host. */
#include "nn/nms.h"

#include <math.h>
#include <tenon/index.h>
#include <tenon/reduce.h>
#include <tenon/vision.h>

typedef struct box {
    float corner[2][2];
} box;

static float low(const box *b, int d) { return fminf(b->corner[0][d], b->corner[1][d]); }
static float high(const box *b, int d) { return fmaxf(b->corner[0][d], b->corner[1][d]); }

static float shared_area(const box *a, const box *b) {
    float area = 1;
    for (int d = 0; d < 2; d++)
        area *= fmaxf(fminf(high(a, d), high(b, d)) - fmaxf(low(a, d), low(b, d)), 0);
    return area;
}

static bool overlaps(const box *a, const box *b, double threshold) {
    float shared = shared_area(a, b);
    return shared / (shared_area(a, a) + shared_area(b, b) - shared) > threshold;
}

/* Moves the kept ones to the front of `order`, and counts them. */
static int64_t suppress(const box *boxes, int64_t *order, int64_t count, double threshold, int64_t most) {
    int64_t kept = 0;
    for (int64_t i = 0; i < count && kept < most; i++) {
        int64_t k = 0;
        while (k < kept && !overlaps(&boxes[order[k]], &boxes[order[i]], threshold))
            k++;
        if (k == kept)
            order[kept++] = order[i];
    }
    return kept;
}

tn_tensor tn__nms(tn_tensor boxes, tn_tensor scores, double iou_threshold, int64_t most) {
    tn__enter("tn_nms");
    tn__tensor_info ranks, corners;
    if (!tn__inspect_floats(boxes, "the boxes", &corners) || !tn__inspect_floats(scores, "the scores", &ranks))
        return tn__leave(TN_NONE);
    tn_shape wanted = TN_SHAPE(ranks.count, 4);
    if (ranks.shape.rank != 1 || !tn__shape_equal(&corners.shape, &wanted))
        return tn__leave(tn__fail(TN_ERR_SHAPE, "the boxes %s and the scores %s are not [n, 4] and [n]",
                                  tn__tensor_label(&corners).text, tn__tensor_label(&ranks).text));
    size_t count = (size_t)ranks.count;
    box *all = tn__allocate(count, sizeof *all);
    int64_t *order = tn__allocate(count, sizeof *order);
    tn_tensor kept = TN_NONE;
    if (tn__passes(all && order ? TN_OK : tn__out_of_memory()) &&
        tn__passes(tn_read(tn__as(boxes, TN_F32), all, count * sizeof *all)) &&
        tn__passes(tn_read(tn_argsort(scores, 0, TN_DESCENDING), order, count * sizeof *order)))
        kept = tn_from(corners.device, TN_I64, TN_SHAPE(suppress(all, order, ranks.count, iou_threshold, most)), order);
    tn__free(all);
    tn__free(order);
    return tn__leave(kept);
}

tn_tensor tn_nms(tn_tensor boxes, tn_tensor scores, double iou_threshold) {
    return tn__nms(boxes, scores, iou_threshold, INT64_MAX);
}
