#include "plan/cache.h"

#include "base/memory.h"
#include "base/text.h"
#include <string.h>

enum { MAX_PLANS = 1024, MAX_KEY_WORDS = 1 << 20 };
enum { MAX_NODE_WORDS = 1 + TN__MAX_DIRECT / 2 + TN_MAX_RANK + 1 + TN_MAX_RANK };

typedef struct tn__cached_plan {
    struct tn__cached_plan *next;
    tn__plan plan;
    uint64_t hash, last_use;
    size_t key_words;
    uint64_t key[];
} tn__cached_plan;

static uint64_t *describe(const tn__node *node, uint8_t flags, uint64_t *word) {
    tn__primitive primitive = node->buffer ? TN__NODE_DATA : node->primitive;
    const tn__primitive_row *row = &tn__primitives[primitive];
    uint64_t inputs = node->buffer ? 0 : node->input_count;
    uint64_t detail = node->buffer ? node->buffer->unaligned : node->detail;
    *word++ = (uint64_t)primitive | (uint64_t)node->type << 8 | detail << 16 | inputs << 24 | (uint64_t)flags << 32 |
              (uint64_t)node->shape.rank << 40;
    for (uint64_t i = 0; i < inputs; i += 2)
        *word++ = node->inputs[i]->position | (i + 1 < inputs ? (uint64_t)node->inputs[i + 1]->position << 32 : 0);
    if (row->role == TN__POINTWISE) /* its shape follows from its inputs' */
        return word;
    for (int d = 0; d < node->shape.rank; d++)
        *word++ = (uint64_t)node->shape.size[d];
    int words = primitive == TN__NODE_VIEW ? 1 + node->shape.rank : row->words;
    for (int i = 0; i < words; i++)
        word[i] = (uint64_t)node->with.words[i];
    if (flags & TN__SHIFTED)
        word[0] %= TN__SHIFT_MULTIPLE;
    return word + words;
}

static void forget(tn__plan_cache *cache, tn__backend *backend, tn__cached_plan **link) {
    tn__cached_plan *entry = *link;
    *link = entry->next;
    cache->plan_count--;
    cache->key_words -= entry->key_words;
    tn__plan_free(backend, &entry->plan);
    tn__free(entry);
}

/* Forgets the plans that were last used in the older half of the cache's lifetime. */
static void forget_old(tn__plan_cache *cache, tn__backend *backend) {
    uint64_t oldest = cache->clock;
    for (size_t bucket = 0; bucket < TN__PLAN_BUCKETS; bucket++)
        for (const tn__cached_plan *entry = cache->buckets[bucket]; entry; entry = entry->next)
            oldest = entry->last_use < oldest ? entry->last_use : oldest;
    for (size_t bucket = 0; bucket < TN__PLAN_BUCKETS; bucket++) {
        for (tn__cached_plan **link = &cache->buckets[bucket]; *link;) {
            if ((*link)->last_use <= oldest + (cache->clock - oldest) / 2)
                forget(cache, backend, link);
            else
                link = &(*link)->next;
        }
    }
}

tn_status tn__plan_for(tn__plan_cache *cache, tn__backend *backend, const tn__walk *walk, const uint8_t *flags,
                       const tn__plan **plan) {
    TN__TRY(tn__reserve(&cache->key, &cache->key_capacity, walk->count * MAX_NODE_WORDS, sizeof *cache->key));
    uint64_t *end = cache->key;
    for (size_t position = 0; position < walk->count; position++)
        end = describe(walk->nodes[position], flags[position], end);
    size_t words = (size_t)(end - cache->key), bytes = words * sizeof *end;
    uint64_t hash = tn__hash(cache->key, bytes, 0);

    tn__cached_plan **bucket = &cache->buckets[hash % TN__PLAN_BUCKETS], *entry = *bucket;
    while (entry && (entry->hash != hash || entry->key_words != words || memcmp(entry->key, cache->key, bytes) != 0))
        entry = entry->next;
    if (!entry) {
        while (cache->plan_count >= MAX_PLANS || cache->key_words > MAX_KEY_WORDS)
            forget_old(cache, backend);
        entry = tn__allocate(1, sizeof *entry + bytes);
        tn_status status = entry ? tn__plan_build(backend, walk, flags, &entry->plan) : tn__out_of_memory();
        if (status != TN_OK) {
            tn__free(entry);
            return status;
        }
        entry->hash = hash;
        entry->key_words = words;
        memcpy(entry->key, cache->key, bytes);
        entry->next = *bucket;
        *bucket = entry;
        cache->plan_count++;
        cache->key_words += words;
    }
    entry->last_use = ++cache->clock;
    *plan = &entry->plan;
    return TN_OK;
}

void tn__plan_cache_empty(tn__plan_cache *cache, tn__backend *backend) {
    for (size_t bucket = 0; bucket < TN__PLAN_BUCKETS; bucket++)
        while (cache->buckets[bucket])
            forget(cache, backend, &cache->buckets[bucket]);
    tn__free(cache->key);
    cache->key = NULL;
    cache->key_capacity = 0;
}
