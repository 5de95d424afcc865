#include "plan/cache.h"

#include "base/memory.h"
#include "plan/draft.h"
#include <string.h>

enum {
    MAX_BYTES = 64 << 20,
    ROUTINE_BYTES = 2048,     /* a guess at what a back end keeps for one */
    INSTANCE_BYTES = 1 << 19, /* for the instances of one plan, if that is more than the fewest */
    FEWEST_INSTANCES = 4,
    MOST_INSTANCES = 64,
    MOST_DRAFTS = 4 /* of one structure */
};

typedef struct cached_instance {
    struct cached_instance *next;
    tn__instance instance;
    tn__words sizes;
    size_t bytes;
    uint64_t words[];
} cached_instance;

typedef struct tn__cached_plan {
    struct tn__cached_plan *next;
    tn__plan plan;
    cached_instance *instances;  /* the latest used first */
    const cached_instance *last; /* whose sizes the draft has, or NULL */
    tn__words structure;
    uint64_t last_use;
    uint64_t words[];
} cached_plan;

static tn__words copy_words(const tn__words *words, uint64_t *room) {
    return (tn__words){memcpy(room, words->words, words->count * sizeof *room), words->count, words->hash};
}

static size_t plan_bytes(const cached_plan *entry) {
    const tn__draft *draft = entry->plan.draft;
    return entry->structure.count * sizeof(uint64_t) + entry->plan.step_count * (sizeof(tn__step) + ROUTINE_BYTES) +
           (draft ? (size_t)draft->value_count * sizeof(tn__value) + draft->group_count * sizeof(tn__group) : 0);
}

static void forget_instances(tn__plan_cache *cache, cached_plan *entry, cached_instance **link) {
    while (*link) {
        cached_instance *old = *link;
        *link = old->next;
        entry->last = entry->last == old ? NULL : entry->last;
        cache->bytes -= old->bytes;
        tn__instance_free(cache->backend, &entry->plan, &old->instance);
        tn__free(old);
    }
}

static void forget(tn__plan_cache *cache, cached_plan **link) {
    cached_plan *entry = *link;
    *link = entry->next;
    forget_instances(cache, entry, &entry->instances);
    cache->bytes -= plan_bytes(entry);
    tn__plan_free(&entry->plan);
    tn__free(entry);
}

/* Forgets the plans that were last used in the older half of the cache's lifetime. */
static void forget_old(tn__plan_cache *cache) {
    uint64_t oldest = cache->clock;
    for (size_t bucket = 0; bucket < TN__PLAN_BUCKETS; bucket++)
        for (const cached_plan *entry = cache->buckets[bucket]; entry; entry = entry->next)
            oldest = entry->last_use < oldest ? entry->last_use : oldest;
    for (size_t bucket = 0; bucket < TN__PLAN_BUCKETS; bucket++) {
        for (cached_plan **link = &cache->buckets[bucket]; *link;) {
            if ((*link)->last_use <= oldest + (cache->clock - oldest) / 2)
                forget(cache, link);
            else
                link = &(*link)->next;
        }
    }
}

static void forget_draft(tn__plan_cache *cache, cached_plan *entry) {
    cache->bytes -= plan_bytes(entry);
    tn__plan_forget_draft(&entry->plan);
    cache->bytes += plan_bytes(entry);
}

/* Makes an instance with the key's sizes the plan's first, and drops those that there is no room for. */
static void add_instance(tn__plan_cache *cache, cached_plan *entry, cached_instance *made) {
    made->sizes = copy_words(&cache->key.sizes, made->words);
    made->bytes = (made->sizes.count + entry->plan.step_count + entry->plan.slot_count) * sizeof(uint64_t);
    for (size_t i = 0; entry->instances && i < entry->plan.step_count; i++)
        made->bytes += made->instance.routines[i]->references == 1 ? ROUTINE_BYTES : 0;
    cache->bytes += made->bytes;
    made->next = entry->instances;
    entry->last = entry->instances = made;

    cached_instance **link = &entry->instances;
    for (size_t count = 0, bytes = 0; *link && count < MOST_INSTANCES; count++, link = &(*link)->next)
        if ((bytes += (*link)->bytes) > INSTANCE_BYTES && count >= FEWEST_INSTANCES)
            break;
    forget_instances(cache, entry, link);
}

/* Brings the instance with the key's sizes to the front, if there is one. */
static bool find_instance(const tn__plan_cache *cache, cached_plan *entry) {
    cached_instance **link = &entry->instances;
    while (*link && !tn__words_equal(&(*link)->sizes, &cache->key.sizes))
        link = &(*link)->next;
    cached_instance *found = *link;
    if (found) {
        *link = found->next;
        found->next = entry->instances;
        entry->instances = found;
    }
    return found;
}

static cached_plan **next_of_structure(const tn__plan_cache *cache, cached_plan **link) {
    while (*link && !tn__words_equal(&(*link)->structure, &cache->key.structure))
        link = &(*link)->next;
    return link;
}

/* Most graphs only ever have one size. So a plan keeps its draft, which is large, only if its structure `is_known`. */
static tn_status add_plan(tn__plan_cache *cache, const tn__graph *graph, bool is_known, cached_plan **link,
                          cached_instance *made) {
    cached_plan *entry = tn__allocate_zeroed(1, sizeof *entry + cache->key.structure.count * sizeof(uint64_t));
    tn_status status =
        entry ? tn__plan_build(cache->backend, graph, &entry->plan, &made->instance) : tn__out_of_memory();
    if (status != TN_OK) {
        tn__free(entry);
        return status;
    }
    if (!is_known)
        tn__plan_forget_draft(&entry->plan);
    entry->structure = copy_words(&cache->key.structure, entry->words);
    cache->bytes += plan_bytes(entry);
    *link = entry;
    return TN_OK;
}

/* Makes an instance, of a plan with the key's structure or else of a new one, and leaves `*link` at that plan. */
static tn_status make_instance(tn__plan_cache *cache, const tn__graph *graph, cached_plan ***link,
                               cached_instance *made) {
    int known = 0, tried = 0;
    for (; *(*link = next_of_structure(cache, *link)); *link = &(**link)->next, known++) {
        cached_plan *entry = **link;
        if (entry->plan.draft && tried++ >= MOST_DRAFTS)
            forget_draft(cache, entry);
        if (!entry->plan.draft)
            continue;
        const tn__instance *last = entry->last ? &entry->last->instance : NULL;
        if (last)
            tn__key_compare(&cache->key, &entry->last->sizes);
        entry->last = NULL;
        bool fits;
        TN__TRY(tn__plan_bind(cache->backend, graph, &entry->plan, last, cache->key.resized, &made->instance, &fits));
        if (fits)
            return TN_OK;
    }
    return add_plan(cache, graph, known > 0, *link, made);
}

tn_status tn__plan_for(tn__plan_cache *cache, const tn__graph *graph, const tn__plan **plan,
                       const tn__instance **instance) {
    TN__TRY(tn__key_describe(&cache->key, graph));
    cached_plan **bucket = &cache->buckets[cache->key.structure.hash % TN__PLAN_BUCKETS], **link = bucket;
    while (*(link = next_of_structure(cache, link)) && !find_instance(cache, *link))
        link = &(*link)->next;
    if (!*link) {
        while (cache->bytes > MAX_BYTES)
            forget_old(cache);
        cached_instance *made = tn__allocate(1, sizeof *made + cache->key.sizes.count * sizeof(uint64_t));
        link = bucket;
        tn_status status = made ? make_instance(cache, graph, &link, made) : tn__out_of_memory();
        if (status != TN_OK) {
            tn__free(made);
            return status;
        }
        add_instance(cache, *link, made);
    }
    cached_plan *entry = *link;
    *link = entry->next;
    entry->next = *bucket;
    *bucket = entry;
    entry->last_use = ++cache->clock;
    *plan = &entry->plan;
    *instance = &entry->instances->instance;
    return TN_OK;
}

void tn__plan_cache_empty(tn__plan_cache *cache) {
    for (size_t bucket = 0; bucket < TN__PLAN_BUCKETS; bucket++)
        while (cache->buckets[bucket])
            forget(cache, &cache->buckets[bucket]);
    tn__key_free(&cache->key);
}
