/* What each file format provides. They are called inside a frame, with checked arguments and complete options. */
#ifndef TN_IO_FORMAT_H
#define TN_IO_FORMAT_H

#include "runtime/call.h"
#include <tenon/io.h>

typedef tn_tensor tn__loader(tn_device *device, const char *path, const tn_load_options *options);
typedef tn_status tn__saver(tn_tensor t, const tn__tensor_info *info, const char *path, const tn_save_options *options);

tn__loader tn__load_npy, tn__load_member, tn__load_table, tn__load_market, tn__load_idx, tn__load_raw;
tn__saver tn__save_npy, tn__save_member, tn__save_table, tn__save_market, tn__save_idx, tn__save_raw;

/* Whether a name ends in `extension`, in either case, before any ".gz"; and whether it ends in ".gz". */
bool tn__has_extension(const char *path, const char *extension);
bool tn__is_gzip_name(const char *path);

/* Complete a caller's options, and settle the format from the file's name if they leave it open. */
tn_status tn__load_options(const char *path, const tn_load_options *given, tn_load_options *options);
tn_status tn__save_options(const char *path, const tn_save_options *given, tn_save_options *options);

#endif
