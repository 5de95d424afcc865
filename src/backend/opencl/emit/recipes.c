/* The recipes of the outlines that a back end has seen. */
#include "backend/opencl/emit/writer.h"

#include "base/memory.h"
#include <string.h>

enum { BUCKETS = 1024, MOST_RECIPES = 4096 };

/* Its outline and its bindings follow it. */
typedef struct known {
    tn__recipe recipe;
    uint64_t hash;
    size_t outline_bytes;
    struct known *next;
} known;

typedef struct tn__cl_recipes {
    known *buckets[BUCKETS];
    size_t count;
} recipes;

static tn_status learn(tn__cl *cl, tn__writer *writer, const tn__text *outline, known **learned) {
    tn__text source = {0};
    tn__cl_program *program = NULL;
    tn_status status = tn__write_source(writer, outline, cl->base.argument_bytes, &source);
    if (status == TN_OK)
        status = tn__cl_program_of(cl, source.data, writer->target, &program);
    tn__text_free(&source);
    TN__TRY(status);
    known *made = tn__allocate(1, sizeof *made + outline->length + writer->binding_count * sizeof(tn__binding));
    if (!made)
        return tn__out_of_memory();
    char *copy = memcpy(made + 1, outline->data, outline->length);
    tn__binding *bindings = (tn__binding *)(copy + outline->length);
    *made = (known){{program, tn__order_bindings(writer, bindings), writer->binding_count, bindings},
                    .outline_bytes = outline->length};
    *learned = made;
    return TN_OK;
}

tn_status tn__recipe_of(tn__cl *cl, const tn__text *outline, const tn__recipe **recipe) {
    if (!cl->recipes)
        cl->recipes = tn__allocate_zeroed(1, sizeof *cl->recipes);
    if (!cl->recipes)
        return tn__out_of_memory();
    uint64_t hash = tn__hash(outline->data, outline->length, 0);
    known **bucket = &cl->recipes->buckets[hash % BUCKETS], *found = *bucket;
    while (found && (found->hash != hash || found->outline_bytes != outline->length ||
                     memcmp(found + 1, outline->data, outline->length) != 0))
        found = found->next;
    if (!found) {
        tn__writer *writer = tn__allocate_zeroed(1, sizeof *writer);
        tn_status status = writer ? learn(cl, writer, outline, &found) : tn__out_of_memory();
        tn__free(writer);
        TN__TRY(status);
        found->hash = hash;
        found->next = *bucket;
        *bucket = found;
        cl->recipes->count++;
    }
    *recipe = &found->recipe;
    return TN_OK;
}

void tn__recipes_forget(tn__cl *cl) {
    for (size_t i = 0; cl->recipes && i < BUCKETS; i++)
        for (known *entry = cl->recipes->buckets[i], *next; entry; entry = next) {
            next = entry->next;
            tn__free(entry);
        }
    tn__free(cl->recipes);
    cl->recipes = NULL;
}

void tn__recipes_trim(tn__cl *cl) {
    if (cl->recipes && cl->recipes->count > MOST_RECIPES)
        tn__recipes_forget(cl);
}
