/* Turns steps into the links of a chain, for one tile. */
#include "backend/host/visit.h"

/* Tiles up to this size belong to programs of several stages, in which the stores to memory come in bursts. */
enum { FETCHED_OUTPUT = 8192 };

/* The least run of whole lines that is also whole blocks, made longer while that saves much of starting it. */
static int64_t period_of(const tn__host_visit *visit) {
    int64_t period = visit->tile.width;
    while (period % TN__HOST_BLOCK || (period < 8 * (int64_t)TN__HOST_BLOCK && visit->count % (2 * period) == 0))
        period *= 2;
    return period;
}

void tn__host_shape_chains(tn__host_visit *visit) {
    const tn__host_tile *tile = &visit->tile;
    bool down = visit->program->tiling.rows_across;
    if (visit->count < TN__HOST_BLOCK)
        return;
    visit->lined = tile->width >= TN__HOST_LONG_LINE || tile->height == 1;
    int64_t line = visit->lined ? tile->width : down ? period_of(visit) : visit->count;
    if (!visit->lined && (!down || visit->count % line)) {
        visit->chain_height = 1, visit->chain_width = visit->count;
        return;
    }
    visit->chain_height = visit->lined ? tile->height : visit->count / line;
    visit->chain_width = line;
    visit->folding = down ? TN__FOLD_DOWN : TN__FOLD_ACROSS;
}

static inline void append(const tn__host_visit *visit, tn__host_chain *chain, tn__host_link_code *code,
                          const tn__host_step *step, const tn__host_plane *plane) {
    int64_t down = visit->lined || !plane->down ? plane->down : visit->chain_width;
    bool repeats = plane->across == 0 && !step->link.local;
    chain->links[chain->count++] = (tn__host_link){code ? code->entries[repeats] : NULL, plane->start,
                                                   down * step->size, plane->across * step->size, repeats};
}

static inline void append_argument(const tn__host_visit *visit, tn__host_chain *chain, tn__host_link_code *code,
                                   const tn__host_step *step, int which) {
    append(visit, chain, code, &visit->program->steps[step->argument[which]], tn__host_argument(visit, step, which));
}

static tn__host_plane append_partial_results(const tn__host_visit *visit, tn__host_chain *chain,
                                             tn__host_link_code *code, const tn__host_step *step) {
    char *start = tn__host_register(visit, step);
    bool across = visit->folding == TN__FOLD_ACROSS;
    chain->links[chain->count++] = (tn__host_link){.entry = code ? code->entries[0] : NULL,
                                                   .start = start,
                                                   .down = across ? TN__HOST_CACHE_LINE : 0,
                                                   .across = across ? 0 : step->size};
    return tn__host_dense(visit, start);
}

tn__host_plane tn__host_put_off(const tn__host_visit *visit, tn__host_chain *chain, const tn__host_step *step) {
    const tn__host_linkage *link = &step->link;
    chain->loops = visit->program->loops->lanes[step->slot]->links;
    for (int a = 0; a < step->argument_count; a++)
        if (link->fetches[a] && tn__host_argument(visit, step, a)->across)
            append_argument(visit, chain, chain->loops->fetch, step, a);
    if (!link->continues)
        append_argument(visit, chain, link->take, step, link->first);
    tn__host_link_code *code = link->code[link->folds ? visit->folding == TN__FOLD_ACROSS : link->first];
    for (int a = 0; a < step->argument_count; a++) {
        if (a != link->first) {
            append_argument(visit, chain, code, step, a);
            code = NULL;
        }
    }
    if (link->folds)
        return append_partial_results(visit, chain, code, step);
    if (code)
        chain->links[chain->count++] = (tn__host_link){.entry = code->entries[0], .start = visit->run->workspace};
    tn__host_plane result =
        link->local ? (tn__host_plane){tn__host_register(visit, step), 0, 0} : tn__host_room(visit, step, true);
    if (step->target != TN__HOST_NONE && visit->program->tiling.points <= FETCHED_OUTPUT)
        append(visit, chain, chain->loops->fetch, step, &result);
    if (!link->unstored)
        append(visit, chain, link->keep, step, &result);
    return result;
}
