/* What a device can do at best, apart from the rate of its memory, which is that of the first workload. */
#ifndef CLI_CEILING_H
#define CLI_CEILING_H

#include "workload.h"

/* f32 operations a second in a kernel of nothing but multiply-adds. Needs an OpenCL device. */
tn_status measure_arithmetic(tn_device *dev, bool quick, double *rate);

/* The time of one tiny operation through the public calls, among many; and with its result read back each time. */
tn_status measure_launch(tn_device *dev, bool read_back, double *seconds);

/* The time to move so many bytes up, and down. Both are NaN if they do not come back as they were. */
tn_status measure_transfers(tn_device *dev, size_t bytes, bool pinned, double *up, double *down);

#endif
