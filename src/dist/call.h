/* A collective call, and how its ranks keep in step. tenon-mpi is a library of its own, so all of this folder stands on
 * Tenon's public interface.
 *
 * A rank never leaves a call by itself. It notes its failure, and takes it to the next agreement: a small all-reduce,
 * the same in every call, that also compares what the ranks are about to do. Other messages flow only between
 * agreements, and a rank that fails there keeps sending, whatever is in its buffers, until the next one. */
#ifndef TN_DIST_CALL_H
#define TN_DIST_CALL_H

#include <tenon/mpi.h>
#include <tenon/tenon.h>

#if defined(__GNUC__)
#define TN__DIST_PRINTF(format_index, first) __attribute__((format(printf, format_index, first)))
#else
#define TN__DIST_PRINTF(format_index, first)
#endif

enum { TN__STAGE_BYTES = 1 << 24, TN__STATE_SUMS = 4, TN__LINE_BYTES = 512 };

struct tn_mpi {
    MPI_Comm communicator;
    MPI_Datatype state_type;
    MPI_Op combine_states;
    int rank, ranks;
    tn_device *device;
    char *stage;      /* TN__STAGE_BYTES of pinned memory */
    int64_t *offsets; /* ranks + 1 of them, for any call to use */
    int *counts;      /* and 4 * ranks of these */
};

/* What a rank brings to an agreement, and then what all brought together. */
typedef struct tn__rank_state {
    uint64_t least_plan, greatest_plan; /* hashes of what the sound ranks are about to do */
    int32_t first_failed;               /* a rank, or INT32_MAX */
    int32_t has_halo;                   /* some rank has halo messages in flight */
    double sums[TN__STATE_SUMS];
} tn__rank_state;

typedef struct tn__call {
    tn_mpi *group;
    const char *name;
    tn_scope scope;
    tn_status status; /* this rank's first failure, until `is_known` */
    bool is_known;    /* all ranks have this failure, and none will send anything more */
    char message[TN__LINE_BYTES], plan[TN__LINE_BYTES];
    tn__rank_state state;

    /* Sends and receives a halo, for a rank that finds the others doing so; NULL where they cannot be. */
    void (*join_halo)(struct tn__call *call, void *matrix);
    void *matrix;
} tn__call;

/* Make and free a group's `state_type` and `combine_states`. */
void tn__state_reduction_create(tn_mpi *group);
void tn__state_reduction_free(tn_mpi *group);

/* Begins a call, with a scope. For a `group` of NULL it has failed already. */
tn__call tn__call_begin(tn_mpi *group, const char *name);

/* Ends it with an agreement, and hands on its result or its failure. */
tn_tensor tn__call_end(tn__call *call, tn_tensor result);
tn_status tn__call_end_status(tn__call *call);

/* Each notes a failure unless there is one, and returns whether the call is still sound on this rank. */
bool tn__note(tn__call *call, tn_status status);
bool tn__note_mpi(tn__call *call, int code);
bool tn__refuse(tn__call *call, tn_status status, const char *format, ...) TN__DIST_PRINTF(3, 4);

/* Zeroed memory to `free`, or NULL with the failure noted. */
void *tn__call_allocate(tn__call *call, int64_t count, size_t size);

/* Notes a failure unless `t` is a tensor on the group's device. */
bool tn__note_tensor(tn__call *call, tn_tensor t);

/* Whether all ranks are sound and have the same plan, which reads on from "rank 2 has". It adds up `state.sums`. */
bool tn__agree(tn__call *call, const char *plan_format, ...) TN__DIST_PRINTF(2, 3);

/* The same in two halves, with the plan in `call->plan`. Between them the rank may work, and exchange a halo. */
void tn__agree_begin(tn__call *call, bool has_halo, MPI_Request *request);
bool tn__agree_end(tn__call *call, bool had_halo, MPI_Request *request);

/* "f32[128,784]" in `.text`, or with "*" for the first size. */
typedef struct tn__layout_name {
    char text[8 + 21 * TN_MAX_RANK];
} tn__layout_name;
tn__layout_name tn__name_layout(tn_dtype type, tn_shape shape, bool any_rows);

/* Where the share of `rank` starts, among `total` rows. */
int64_t tn__share_start(const tn_mpi *group, int64_t total, int rank);

/* Fills `group->offsets` with the running sums of the ranks' counts. Call it after an agreement. */
void tn__gather_offsets(tn__call *call, int64_t count);

/* The work of tn_mpi_all_reduce, for a call that has agreed on it. */
tn_tensor tn__all_reduce(tn__call *call, tn_tensor t, tn_mpi_reduction reduction);

/* Mixes a word into a hash. */
static inline uint64_t tn__mix(uint64_t hash, uint64_t word) {
    hash = (hash ^ word) * 0x9e3779b97f4a7c15U;
    hash = (hash ^ hash >> 29) * 0xbf58476d1ce4e5b9U;
    return hash ^ hash >> 32;
}

#endif
