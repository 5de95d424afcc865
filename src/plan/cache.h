/* The plan cache. It finds the instance for a graph, or binds the graph's sizes to a plan, or else builds a plan. */
#ifndef TN_PLAN_CACHE_H
#define TN_PLAN_CACHE_H

#include "plan/key.h"

enum { TN__PLAN_BUCKETS = 1024 };

/* Starts as {backend}. */
typedef struct tn__plan_cache {
    tn__backend *backend;
    struct tn__cached_plan *buckets[TN__PLAN_BUCKETS]; /* by structure, the latest used first */
    size_t bytes;                                      /* roughly */
    uint64_t clock;
    tn__key key; /* of the graph in hand */
} tn__plan_cache;

/* Both stay valid until the next call. It may let go of the graph's lock, as in plan.h. */
tn_status tn__plan_for(tn__plan_cache *cache, const tn__graph *graph, const tn__plan **plan,
                       const tn__instance **instance);

void tn__plan_cache_empty(tn__plan_cache *cache);

#endif
