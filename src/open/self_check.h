/* A driver that Tenon was not tested on must first get known answers right. Call these inside a frame, without the
 * lock. */
#ifndef TN_OPEN_SELF_CHECK_H
#define TN_OPEN_SELF_CHECK_H

#include <tenon/device.h>

/* For a device that has just been opened: finds its verdict, or runs the check if its driver is untested, and makes its
 * kernels as cautious as they need to be. A refusal is TN_ERR_DEVICE. */
tn_status tn__self_check_admit(tn_device *device);

/* The same, but it always runs the check. `callback` may be NULL. */
tn_status tn__self_check_again(tn_device *device, tn_self_check_callback callback, void *user);

/* Whether a listed device is already known to be refused. */
bool tn__self_check_refuses(const tn_device_info *info);

#endif
