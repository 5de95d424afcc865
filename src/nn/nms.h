#ifndef TN_NN_NMS_H
#define TN_NN_NMS_H

#include "nn/layer.h"

/* tn_nms, which stops once it has kept `most` boxes. */
tn_tensor tn__nms(tn_tensor boxes, tn_tensor scores, double iou_threshold, int64_t most);

#endif
