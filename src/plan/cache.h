/* The plan cache. Its key is a graph's whole structure, compared word for word; constants are not part of it. */
#ifndef TN_PLAN_CACHE_H
#define TN_PLAN_CACHE_H

#include "plan/plan.h"

enum { TN__PLAN_BUCKETS = 1024 };

/* Starts as {0}. */
typedef struct tn__plan_cache {
    struct tn__cached_plan *buckets[TN__PLAN_BUCKETS];
    size_t plan_count, key_words;
    uint64_t clock;
    uint64_t *key; /* room for the key in hand */
    size_t key_capacity;
} tn__plan_cache;

/* Finds or builds the plan for a walk. It stays valid until the next call. */
tn_status tn__plan_for(tn__plan_cache *cache, tn__backend *backend, const tn__walk *walk, const uint8_t *flags,
                       const tn__plan **plan);

void tn__plan_cache_empty(tn__plan_cache *cache, tn__backend *backend);

#endif
