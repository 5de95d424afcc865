#include "dist/call.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void combine_states(void *first, void *second, int *count, MPI_Datatype *type) {
    (void)type;
    for (int i = 0; i < *count; i++) {
        const tn__rank_state *a = (tn__rank_state *)first + i;
        tn__rank_state *b = (tn__rank_state *)second + i;
        b->least_plan = a->least_plan < b->least_plan ? a->least_plan : b->least_plan;
        b->greatest_plan = a->greatest_plan > b->greatest_plan ? a->greatest_plan : b->greatest_plan;
        b->first_failed = a->first_failed < b->first_failed ? a->first_failed : b->first_failed;
        b->has_halo |= a->has_halo;
        for (int k = 0; k < TN__STATE_SUMS; k++)
            b->sums[k] += a->sums[k];
    }
}

void tn__state_reduction_create(tn_mpi *group) {
    MPI_Type_contiguous(sizeof(tn__rank_state) / sizeof(uint64_t), MPI_UINT64_T, &group->state_type);
    MPI_Type_commit(&group->state_type);
    MPI_Op_create(combine_states, 1, &group->combine_states);
}

void tn__state_reduction_free(tn_mpi *group) {
    MPI_Op_free(&group->combine_states);
    MPI_Type_free(&group->state_type);
}

tn__call tn__call_begin(tn_mpi *group, const char *name) {
    tn__call call = {.group = group, .name = name, .scope = tn_scope_begin()};
    if (!group) {
        tn__refuse(&call, TN_ERR_ARGUMENT, "%s: the group or the matrix is NULL", name);
        call.is_known = true;
    }
    return call;
}

/* The scope ends first, since that runs pending work, which may fail. */
tn_tensor tn__call_end(tn__call *call, tn_tensor result) {
    tn_scope_clear(call->scope);
    if (call->status == TN_OK && result.handle && tn__note(call, tn_check(result))) {
        result = tn_scope_return(call->scope, result);
        if (tn__note(call, tn_check(result)))
            tn__note(call, tn_eval(0, NULL)); /* the ranks must agree on an assignment that fails too */
    } else {
        tn_scope_clear(call->scope);
        tn__note(call, tn_scope_end(call->scope));
    }
    return tn__agree(call, "finished") ? result : tn_fail(call->status, call->message);
}

tn_status tn__call_end_status(tn__call *call) {
    tn_free(tn__call_end(call, TN_NONE));
    return call->status;
}

bool tn__refuse(tn__call *call, tn_status status, const char *format, ...) {
    if (call->status != TN_OK)
        return false;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(call->message, sizeof call->message, format, arguments);
    va_end(arguments);
    call->status = status;
    return false;
}

bool tn__note(tn__call *call, tn_status status) {
    return status == TN_OK ? call->status == TN_OK : tn__refuse(call, status, "%s", tn_error());
}

bool tn__note_mpi(tn__call *call, int code) {
    if (code == MPI_SUCCESS)
        return call->status == TN_OK;
    char reason[MPI_MAX_ERROR_STRING] = "";
    MPI_Error_string(code, reason, &(int){0});
    return tn__refuse(call, TN_ERR_DEVICE, "MPI failed: %s", reason);
}

void *tn__call_allocate(tn__call *call, int64_t count, size_t size) {
    void *memory = calloc((size_t)count + 1, size);
    if (!memory)
        tn__refuse(call, TN_ERR_MEMORY, "out of host memory");
    return memory;
}

bool tn__note_tensor(tn__call *call, tn_tensor t) {
    if (!tn__note(call, tn_check(t)))
        return false;
    return tn_device_of(t) == call->group->device ||
           tn__refuse(call, TN_ERR_DEVICE, "the tensor is not on the group's device");
}

static uint64_t hash_of(uint64_t hash, const char *text) {
    while (*text)
        hash = tn__mix(hash, (unsigned char)*text++);
    return hash;
}

void tn__agree_begin(tn__call *call, bool has_halo, MPI_Request *request) {
    const tn_mpi *group = call->group;
    tn__rank_state *state = &call->state;
    bool is_sound = call->status == TN_OK;
    uint64_t plan = hash_of(hash_of(0, call->name), call->plan);
    state->least_plan = is_sound ? plan : UINT64_MAX;
    state->greatest_plan = is_sound ? plan : 0;
    state->first_failed = is_sound ? INT32_MAX : group->rank;
    state->has_halo = has_halo;
    *request = MPI_REQUEST_NULL;
    tn__note_mpi(call, MPI_Iallreduce(MPI_IN_PLACE, state, 1, group->state_type, group->combine_states,
                                      group->communicator, request));
}

/* Has each rank whose plan is not rank 0's fail, and returns the first. */
static int first_dissenter(tn__call *call) {
    char own[2 * TN__LINE_BYTES] = "", first[sizeof own];
    snprintf(own, sizeof own, "%s in %s", call->plan, call->name);
    memcpy(first, own, sizeof first);
    MPI_Bcast(first, sizeof first, MPI_CHAR, 0, call->group->communicator);
    int rank = strcmp(own, first) != 0 ? call->group->rank : call->group->ranks - 1;
    call->status = TN_OK;
    tn__refuse(call, TN_ERR_SHAPE, "it has %s, but rank 0 has %s", own, first);
    MPI_Allreduce(MPI_IN_PLACE, &rank, 1, MPI_INT, MPI_MIN, call->group->communicator);
    return rank;
}

static void spread_failure(tn__call *call, int rank) {
    struct {
        tn_status status;
        char message[TN__LINE_BYTES];
    } news = {call->status, ""};
    memcpy(news.message, call->message, sizeof news.message);
    MPI_Bcast(&news, sizeof news, MPI_BYTE, rank, call->group->communicator);
    call->status = TN_OK;
    tn__refuse(call, news.status, "%s: rank %d: %s", call->name, rank, news.message);
    call->is_known = true;
}

bool tn__agree_end(tn__call *call, bool had_halo, MPI_Request *request) {
    const tn__rank_state *state = &call->state;
    tn__note_mpi(call, MPI_Wait(request, MPI_STATUS_IGNORE));
    if (state->has_halo && !had_halo && call->join_halo)
        call->join_halo(call, call->matrix);
    if (state->first_failed != INT32_MAX)
        spread_failure(call, state->first_failed);
    else if (state->least_plan != state->greatest_plan)
        spread_failure(call, first_dissenter(call));
    return !call->is_known;
}

bool tn__agree(tn__call *call, const char *plan_format, ...) {
    if (call->is_known)
        return false;
    va_list arguments;
    va_start(arguments, plan_format);
    vsnprintf(call->plan, sizeof call->plan, plan_format, arguments);
    va_end(arguments);
    MPI_Request request;
    tn__agree_begin(call, false, &request);
    return tn__agree_end(call, false, &request);
}

tn__layout_name tn__name_layout(tn_dtype type, tn_shape shape, bool any_rows) {
    tn__layout_name name;
    char *next = name.text, *end = next + sizeof name.text;
    next += snprintf(next, (size_t)(end - next), "%s[%s", tn_dtype_name(type), any_rows ? "*" : "");
    for (int axis = any_rows; axis < shape.rank; axis++)
        next += snprintf(next, (size_t)(end - next), "%s%" PRId64, axis ? "," : "", shape.size[axis]);
    snprintf(next, (size_t)(end - next), "]");
    return name;
}

int64_t tn__share_start(const tn_mpi *group, int64_t total, int rank) {
    return total / group->ranks * rank + total % group->ranks * rank / group->ranks;
}

void tn__gather_offsets(tn__call *call, int64_t count) {
    tn_mpi *group = call->group;
    group->offsets[0] = 0;
    tn__note_mpi(call, MPI_Allgather(&count, 1, MPI_INT64_T, group->offsets + 1, 1, MPI_INT64_T, group->communicator));
    for (int rank = 0; rank < group->ranks; rank++)
        group->offsets[rank + 1] += group->offsets[rank];
}
