/* A long graph runs as several plans. Each stores what later ones read of it. Where that has history, it is spent once
 * its last reader has run: the reader may overwrite it, and it then waits again, to be computed if anybody asks. So a
 * long chain holds and copies no buffer for each of its pieces. */
#include "plan/planner.h"

#include "base/memory.h"
#include <stdlib.h>

/* A node that one piece stores for later ones. */
typedef struct cut {
    tn__node *node; /* retained; NULL once it is released */
    size_t piece, last_piece;
} cut;

typedef struct schedule {
    cut *cuts;        /* in the order of the walk */
    cut **spent;      /* those of them that are, by their last piece */
    tn__node **nodes; /* room for either list */
    size_t cut_count, spent_count, piece_count;
} schedule;

/* Whether its readers read the nodes behind it instead. */
static bool is_transparent(const tn__graph *graph, size_t position) {
    const tn__node *node = graph->walk.nodes[position];
    return !(graph->flags[position] & TN__COPY_OUT) && (node->primitive == TN__NODE_VIEW || node->inlining);
}

/* The roots are read after the walk's end. */
static void find_last_readers(const tn__graph *graph, size_t *last_reader) {
    for (size_t position = graph->walk.count; position-- > 0;) {
        tn__node *const *inputs;
        if (graph->flags[position] & TN__KEEP)
            last_reader[position] = graph->walk.count;
        size_t reader = is_transparent(graph, position) ? last_reader[position] : position;
        for (size_t i = 0; i < tn__edges_of(graph->walk.nodes[position], TN__WORK, &inputs); i++)
            if (last_reader[inputs[i]->position] < reader)
                last_reader[inputs[i]->position] = reader;
    }
}

static bool is_cut(const tn__graph *graph, const size_t *last_reader, size_t position) {
    const tn__node *node = graph->walk.nodes[position];
    return last_reader[position] / TN__MAX_PLAN_NODES > position / TN__MAX_PLAN_NODES && node->input_count &&
           !is_transparent(graph, position) && !tn__node_is_settled(node);
}

/* What runs a second time stays stored, unless it is one state of an array that changes in place. */
static bool will_be_spent(const tn__node *node) {
    return node->has_history && (node->runs == 0 || tn__has_trait(node->primitive, TN__IN_PLACE));
}

static int by_last_piece(const void *first, const void *second) {
    const cut *a = *(const cut *const *)first, *b = *(const cut *const *)second;
    return (a->last_piece > b->last_piece) - (a->last_piece < b->last_piece);
}

static tn_status make_schedule(const tn__graph *graph, const size_t *last_reader, schedule *s) {
    size_t count = 0, end = s->piece_count * TN__MAX_PLAN_NODES;
    for (size_t position = 0; position < end; position++)
        count += is_cut(graph, last_reader, position);
    s->cuts = tn__allocate(count, sizeof *s->cuts);
    s->spent = tn__allocate(count, sizeof(cut *));
    s->nodes = tn__allocate(count, sizeof(tn__node *));
    if (!s->cuts || !s->spent || !s->nodes)
        return tn__out_of_memory();
    for (size_t position = 0; position < end; position++) {
        if (!is_cut(graph, last_reader, position))
            continue;
        cut *next = &s->cuts[s->cut_count++];
        *next = (cut){tn__node_retain(graph->walk.nodes[position]), position / TN__MAX_PLAN_NODES, 0};
        if (will_be_spent(next->node)) {
            next->last_piece = last_reader[position] / TN__MAX_PLAN_NODES;
            s->spent[s->spent_count++] = next;
        }
    }
    qsort(s->spent, s->spent_count, sizeof(cut *), by_last_piece);
    return TN_OK;
}

static void release(cut *done) {
    tn__node_release(done->node);
    done->node = NULL;
}

/* `nodes` are the roots, and then the spent nodes. */
static tn_status run_piece(tn__planner *planner, tn__node *const *nodes, size_t root_count, size_t spent_count) {
    TN__TRY(tn__planner_walk(planner, root_count, nodes));
    if (planner->root_count == 0)
        return TN_OK;
    tn__run run;
    TN__TRY(tn__planner_flag(planner, spent_count, nodes + root_count));
    TN__TRY(tn__planner_plan(planner, &run));
    return tn__planner_run(planner, &run);
}

static tn_status run_pieces(tn__planner *planner, schedule *s) {
    tn_status status = TN_OK;
    for (size_t piece = 0, first = 0, first_spent = 0; status == TN_OK && piece < s->piece_count; piece++) {
        size_t roots = 0, spent = 0;
        for (; first + roots < s->cut_count && s->cuts[first + roots].piece == piece; roots++)
            s->nodes[roots] = s->cuts[first + roots].node;
        for (; first_spent + spent < s->spent_count && s->spent[first_spent + spent]->last_piece == piece; spent++)
            s->nodes[roots + spent] = s->spent[first_spent + spent]->node;
        status = run_piece(planner, s->nodes, roots, spent);
        for (; roots--; first++)
            if (s->cuts[first].last_piece == 0)
                release(&s->cuts[first]);
        for (; spent--; release(s->spent[first_spent++])) {
            tn__node *node = s->spent[first_spent]->node;
            if (tn__is_in_use(planner->all, node))
                continue;
            tn__buffer_release(node->buffer);
            node->buffer = NULL;
        }
    }
    return status;
}

tn_status tn__planner_shorten(tn__planner *planner) {
    size_t count = planner->graph.walk.count, *last_reader = tn__allocate_zeroed(count, sizeof *last_reader);
    if (!last_reader)
        return tn__out_of_memory();
    schedule s = {.piece_count = (count - 1) / TN__MAX_PLAN_NODES};
    find_last_readers(&planner->graph, last_reader);
    tn_status status = make_schedule(&planner->graph, last_reader, &s);
    tn__free(last_reader);
    tn__walk_free(&planner->graph.walk);
    if (status == TN_OK)
        status = run_pieces(planner, &s);
    for (size_t i = 0; i < s.cut_count; i++)
        release(&s.cuts[i]);
    tn__free(s.cuts);
    tn__free(s.spent);
    tn__free(s.nodes);
    return status;
}
