/* On disk, a program's entry holds the number of its unit, or 0 if it was built alone. A unit's entry holds the sources
 * of its members, each with its NUL, and its number is their hash. */
#include "backend/opencl/unit.h"

#include "backend/opencl/disk_cache.h"
#include "base/memory.h"
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_MEMBERS = 32 }; /* loading one member takes longer the more there are */

typedef struct filling {
    tn__cl *cl;
    size_t count;
    tn__cl_order *orders;
} filling;

bool tn__cl_builds_units(const tn__cl *cl) {
    const char *drivers_cache = getenv("POCL_KERNEL_CACHE");
    return cl->quirks & TN__CL_COSTLY_BINARIES && tn__cl_cache_is_on() && (!drivers_cache || *drivers_cache == '1');
}

/* The key of a program's entry, or with a NULL `source` of a unit's. Neither is the key of a binary. */
static tn__text key_of(const tn__cl *cl, const char *source, uint64_t unit) {
    tn__text key = {0};
    tn__text_format(&key, source ? "member\n" : "unit %016" PRIx64 "\n", unit);
    tn__cl_cache_key(cl, source ? source : "", TN__CL_PLAIN, &key);
    return key;
}

static void store(tn__text key, const void *value, size_t bytes) {
    if (!key.failed)
        tn__cl_cache_store(&key, value, bytes);
    tn__text_free(&key);
}

static char *find(tn__text key, size_t *bytes) {
    char *value = key.failed ? NULL : tn__cl_cache_find(&key, bytes);
    tn__text_free(&key);
    return value;
}

static bool is_open(const tn__cl_order *order) { return !order->program && order->target == TN__CL_PLAIN; }

static void name_suffix(tn__cl_order *order, unsigned member) {
    snprintf(order->suffix, sizeof order->suffix, "_member%u", member % 1000);
}

static cl_program build_unit(const tn__cl *cl, const char *members, size_t bytes) {
    tn__text unit = {0};
    tn__cl_order named;
    unsigned index = 0;
    for (const char *member = members; member < members + bytes; member += strlen(member) + 1) {
        name_suffix(&named, index++);
        tn__cl_add_to_unit(&unit, member, named.suffix);
    }
    cl_program program = NULL;
    if (unit.failed || tn__cl_build_uncounted(cl, unit.data, tn__cl_own_options(cl), &program) != TN_OK) {
        program = NULL;
        if (cl->base.debug)
            fprintf(stderr, "tenon: %u programs did not build as one: %s\n", index, tn__cause());
    }
    tn__text_free(&unit);
    return program;
}

/* Builds a unit, fills every open order that is among its members, and returns how many those are. */
static size_t fill_from_unit(const filling *f, const char *members, size_t bytes) {
    cl_program program = build_unit(f->cl, members, bytes);
    if (!program)
        return 0;
    size_t filled = 0;
    unsigned index = 0;
    for (const char *member = members; member < members + bytes; member += strlen(member) + 1, index++)
        for (tn__cl_order *order = f->orders; order < f->orders + f->count; order++)
            if (is_open(order) && strcmp(order->source, member) == 0 && clRetainProgram(program) == CL_SUCCESS) {
                order->program = program;
                name_suffix(order, index);
                filled++;
            }
    clReleaseProgram(program);
    return filled;
}

static bool fill_alone(const tn__cl *cl, tn__cl_order *order) {
    cl_program program;
    order->status = tn__cl_build_uncounted(cl, order->source, tn__cl_own_options(cl), &program);
    if (order->status == TN_OK)
        order->program = program;
    return order->status == TN_OK;
}

static void load(const filling *f, tn__cl_order *order) {
    uint64_t unit = 0;
    size_t bytes = 0;
    char *entry = find(key_of(f->cl, order->source, 0), &bytes);
    bool found = entry && bytes == sizeof unit;
    if (found)
        memcpy(&unit, entry, sizeof unit);
    tn__free(entry);
    if (found && unit == 0)
        f->cl->base.cache_loads += fill_alone(f->cl, order);
    char *members = unit ? find(key_of(f->cl, NULL, unit), &bytes) : NULL;
    if (members && members[bytes - 1] == '\0')
        f->cl->base.cache_loads += fill_from_unit(f, members, bytes);
    tn__free(members);
    order->status = TN_OK; /* one that is still open is built next */
}

/* Builds the orders that are open, of which there are at most MOST_MEMBERS. */
static void build(const filling *f) {
    tn__text members = {0};
    tn__cl_order *open[MOST_MEMBERS];
    size_t count = 0;
    for (tn__cl_order *order = f->orders; order < f->orders + f->count; order++)
        if (is_open(order)) {
            open[count++] = order;
            tn__text_add(&members, order->source, strlen(order->source) + 1);
        }
    uint64_t unit = tn__hash(members.data, members.length, 0) | 1;
    if (count > 1 && !members.failed && fill_from_unit(f, members.data, members.length) > 0)
        store(key_of(f->cl, NULL, unit), members.data, members.length);
    tn__text_free(&members);
    for (size_t i = 0; i < count; i++) {
        uint64_t own_unit = open[i]->program ? unit : 0;
        if (open[i]->program || fill_alone(f->cl, open[i])) {
            f->cl->base.compiles++;
            store(key_of(f->cl, open[i]->source, 0), &own_unit, sizeof own_unit);
        } else {
            open[i]->cause = tn__copy_string(tn__cause());
        }
    }
}

void tn__cl_fill_orders_in_units(tn__cl *cl, size_t count, tn__cl_order *orders) {
    for (tn__cl_order *order = orders; order < orders + count; order++)
        if (order->target != TN__CL_PLAIN)
            tn__cl_fill_order(cl, order);
        else if (is_open(order))
            load(&(filling){cl, count, orders}, order);
    for (size_t first = 0; first < count; first += MOST_MEMBERS)
        build(&(filling){cl, tn__min_size(count - first, MOST_MEMBERS), orders + first});
}
