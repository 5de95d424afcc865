/* The one question that upper layers put to a device about its back end. */
#ifndef TN_RUNTIME_PREFERENCES_H
#define TN_RUNTIME_PREFERENCES_H

#include "backend/preferences.h"
#include <tenon/device.h>

/* Raises if the device is closed or disabled. */
tn_status tn__device_preferences(tn_device *device, tn__preferences *preferences);

#endif
