#include "backend/opencl/helpers.h"

#include "backend/opencl/disk_cache.h"
#include "base/memory.h"
#include "base/os.h"
#include "base/os_process.h"
#include "base/parallel.h"
#include <stdlib.h>
#include <string.h>

/* Opening a device takes a helper as long as a few builds, and half a gigabyte of the device's memory. */
enum { ORDERS_FOR_EACH = 6, MOST_HELPERS = 4, GIGABYTES_FOR_EACH = 4, PATIENCE = 10 /* ms */ };

typedef struct sharing {
    tn__cl *cl;
    const char *device;
    tn__cl_order **orders; /* that the cache lacks */
    size_t count;
    atomic_size_t taken, threads;
} sharing;

static bool asks(const tn__process *helper, const tn__cl_order *order) {
    tn__cl_request request = {order->target, (uint32_t)strlen(order->source) + 1};
    bool has_asked = tn__os_tell(helper, &request, sizeof request) && tn__os_tell(helper, order->source, request.bytes);
    tn__answer answer = has_asked ? TN__SILENT : TN__GONE;
    while (answer == TN__SILENT)
        answer = tn__os_listen(helper, PATIENCE);
    return answer == TN__ANSWERED;
}

static void keep_helper_busy(sharing *s) {
    tn__process helper;
    if (!tn__os_start_helper("compiler", s->device, &helper))
        return;
    tn__answer answer = TN__SILENT;
    while (answer == TN__SILENT && s->taken < s->count)
        answer = tn__os_listen(&helper, PATIENCE);
    for (size_t job; answer == TN__ANSWERED && (job = s->taken++) < s->count && asks(&helper, s->orders[job]);)
        s->cl->base.compiles++;
    tn__os_end_helper(&helper);
}

static void *take_orders(void *argument) {
    sharing *s = argument;
    if (s->threads++ > 0)
        keep_helper_busy(s);
    else
        for (size_t job; (job = s->taken++) < s->count;)
            tn__cl_fill_order(s->cl, s->orders[job]);
    return NULL;
}

static bool is_cached(const tn__cl *cl, const tn__cl_order *order) {
    tn__text key = {0};
    size_t bytes;
    tn__cl_cache_key(cl, order->source, order->target, &key);
    char *binary = key.failed ? NULL : tn__cl_cache_find(&key, &bytes);
    bool found = binary != NULL;
    tn__free(binary);
    tn__text_free(&key);
    return found;
}

static int longest_first(const void *a, const void *b) {
    size_t first = strlen((*(tn__cl_order *const *)a)->source), second = strlen((*(tn__cl_order *const *)b)->source);
    return (first < second) - (first > second);
}

void tn__cl_share_orders(tn__cl *cl, size_t count, tn__cl_order *orders) {
    const char *number = strchr(cl->base.info.spec, ':');
    tn__text folder = {0};
    bool suits = cl->quirks & TN__CL_LOCKED_COMPILER && count >= ORDERS_FOR_EACH && number && tn__cl_cache_is_on() &&
                 tn__os_cache_folder(&folder);
    tn__text_free(&folder);
    sharing s = {cl, suits ? number + 1 : NULL, .orders = suits ? tn__allocate(count, sizeof(tn__cl_order *)) : NULL};
    for (size_t i = 0; s.orders && i < count; i++)
        if (!is_cached(cl, &orders[i]))
            s.orders[s.count++] = &orders[i];
    int64_t affordable =
        tn__min(tn__thread_count() - 1, (int64_t)(cl->base.info.memory_bytes >> 30) / GIGABYTES_FOR_EACH);
    int64_t helpers = tn__min(tn__min((int64_t)s.count / ORDERS_FOR_EACH, MOST_HELPERS), affordable);
    if (s.orders && helpers > 0) {
        qsort(s.orders, s.count, sizeof(tn__cl_order *), longest_first);
        tn__os_run_side_by_side(1 + (int)helpers, take_orders, &s);
    }
    tn__free(s.orders);
}
