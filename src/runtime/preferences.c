#include "runtime/preferences.h"

#include "runtime/storage.h"

tn_status tn__device_preferences(tn_device *device, tn__preferences *preferences) {
    tn__backend *backend;
    tn__lock();
    tn_status status = tn__device_backend(device, &backend);
    *preferences = status == TN_OK ? backend->preferences : (tn__preferences){0};
    tn__unlock();
    return status;
}
