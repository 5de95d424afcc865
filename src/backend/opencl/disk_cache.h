/* Compiled programs in the user's cache folder. It only ever saves time, so nothing here reports a failure: an entry
 * that cannot be read or trusted is absent, and one that cannot be written is dropped. */
#ifndef TN_BACKEND_OPENCL_DISK_CACHE_H
#define TN_BACKEND_OPENCL_DISK_CACHE_H

#include "base/text.h"

enum { TN__CL_CACHE_BYTES = 256 << 20 };

/* False with TENON_PROGRAM_CACHE=0. */
bool tn__cl_cache_is_on(void);

/* What was stored under exactly this key, or NULL. Free it with tn__free. */
char *tn__cl_cache_find(const tn__text *key, size_t *bytes);

void tn__cl_cache_store(const tn__text *key, const char *binary, size_t bytes);

/* Removes the oldest entries until the rest take at most `limit` bytes. */
void tn__cl_cache_trim(uint64_t limit);

#endif
