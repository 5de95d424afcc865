/* Opening a group: a communicator of its own, and a device for each rank. */
#include "dist/call.h"
#include "dist/cores.h"
#include <stdlib.h>
#include <string.h>

static bool is_like(size_t index, const tn_device_info *model, tn_device_info *info) {
    return tn_device_at(index, info, sizeof *info) == TN_OK && info->kind == TN_DEVICE_GPU &&
           strcmp(info->name, model->name) == 0;
}

/* The GPU with the most FLOP/s and those of its model, dealt out in turn. False if there is none. */
static bool deal_gpu(int turn, tn_device_info *dealt) {
    tn_device_info best = {.flops = -1};
    size_t devices = tn_device_count();
    int alike = 0;
    for (size_t i = 0; i < devices; i++)
        if (tn_device_at(i, dealt, sizeof *dealt) == TN_OK && dealt->kind == TN_DEVICE_GPU && dealt->flops > best.flops)
            best = *dealt;
    for (size_t i = 0; i < devices; i++)
        alike += is_like(i, &best, dealt);
    for (size_t i = 0, seen = 0; alike && i < devices; i++)
        if (is_like(i, &best, dealt) && seen++ == (size_t)(turn % alike))
            return true;
    return false;
}

static void open_device(tn__call *call, const char *spec, const tn_open_options *options) {
    tn_mpi *group = call->group;
    MPI_Comm machine;
    int turn = 0;
    if (!tn__note_mpi(call, MPI_Comm_split_type(group->communicator, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &machine)))
        return;
    MPI_Comm_rank(machine, &turn);
    tn__divide_cores(machine);
    MPI_Comm_free(&machine);

    tn_device_info dealt;
    spec = spec ? spec : getenv("TENON_DEVICE");
    bool is_open =
        !spec || !*spec || strcmp(spec, "auto") == 0 || strcmp(spec, "gpu") == 0 || strcmp(spec, "opencl") == 0;
    void *stage = NULL;
    tn_status status = tn_open_with(is_open && deal_gpu(turn, &dealt) ? dealt.spec : spec, &group->device, options);
    if (is_open && status == TN_ERR_DEVICE && strstr(tn_error(), "self-check"))
        status = tn_open_with(spec, &group->device, options); /* with which `auto` passes over that GPU */
    if (tn__note(call, status))
        tn__note(call, tn_pinned_allocate(group->device, TN__STAGE_BYTES, &stage));
    group->stage = stage;
}

static void release(tn_mpi *group) {
    tn_close(group->device);
    free(group->offsets);
    free(group->counts);
    tn__state_reduction_free(group);
    MPI_Comm_free(&group->communicator);
}

static tn_status refuse(const char *message) {
    tn_free(tn_fail(TN_ERR_ARGUMENT, message));
    return TN_ERR_ARGUMENT;
}

tn_status tn_mpi_open_with(MPI_Comm communicator, const char *spec, tn_mpi **group, const tn_open_options *options) {
    int has_started = 0, has_ended = 0;
    tn_mpi made = {0};
    if (!group)
        return refuse("tn_mpi_open: the place for the group is NULL");
    *group = NULL;
    MPI_Initialized(&has_started);
    MPI_Finalized(&has_ended);
    if (!has_started || has_ended)
        return refuse("tn_mpi_open: MPI is not running; call MPI_Init first");
    if (communicator == MPI_COMM_NULL || MPI_Comm_dup(communicator, &made.communicator) != MPI_SUCCESS)
        return refuse("tn_mpi_open: the communicator is not valid");
    MPI_Comm_rank(made.communicator, &made.rank);
    MPI_Comm_size(made.communicator, &made.ranks);
    tn__state_reduction_create(&made);

    tn__call call = tn__call_begin(&made, "tn_mpi_open");
    open_device(&call, spec, options);
    made.offsets = tn__call_allocate(&call, made.ranks + 1, sizeof *made.offsets);
    made.counts = tn__call_allocate(&call, made.ranks, 4 * sizeof *made.counts);
    tn_mpi *kept = tn__call_allocate(&call, 1, sizeof *kept);
    if (tn__call_end_status(&call) != TN_OK || !kept) {
        release(&made);
        free(kept);
        return call.status;
    }
    *kept = made;
    *group = kept;
    return TN_OK;
}

tn_status tn_mpi_open(MPI_Comm communicator, const char *spec, tn_mpi **group) {
    return tn_mpi_open_with(communicator, spec, group, NULL);
}

void tn_mpi_close(tn_mpi *group) {
    if (group)
        release(group);
    free(group);
}

tn_device *tn_mpi_device(const tn_mpi *group) { return group ? group->device : NULL; }
int tn_mpi_rank(const tn_mpi *group) { return group ? group->rank : -1; }
int tn_mpi_size(const tn_mpi *group) { return group ? group->ranks : 0; }

tn_status tn_mpi_agree(tn_mpi *group, tn_status status) {
    tn__call failure = {0}; /* taken first, because the message lasts only until the next call */
    tn__note(&failure, status);
    tn__call call = tn__call_begin(group, __func__);
    if (status != TN_OK)
        tn__refuse(&call, status, "%s", failure.message);
    return tn__call_end_status(&call);
}

tn_tensor tn_mpi_share(const tn_mpi *group, tn_tensor t) {
    if (!group)
        return tn_fail(TN_ERR_ARGUMENT, "tn_mpi_share: the group is NULL");
    int64_t rows = tn_size(t, 0);
    return tn_slice_axis(t, tn__share_start(group, rows, group->rank), tn__share_start(group, rows, group->rank + 1),
                         0);
}
