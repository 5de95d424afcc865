#include "backend/opencl/joint.h"

#include "backend/opencl/batch.h"
#include "backend/opencl/emit/hooks.h"
#include "backend/opencl/steps.h"
#include "backend/opencl/unit.h"
#include <stdio.h>

extern const char tn__source_joint_member[];

enum { MOST_FOLLOWING_GROUPS = 16, OWN_ARGUMENT_BYTES = 128, ALIGNMENT = 8 };

typedef struct joint {
    tn__cl *cl;
    size_t count;
    const tn__kernel *const *kernels;
    tn__cl_routine *members[TN__MAX_JOINED];
} joint;

void tn__cl_allow_joint(tn__cl_routine *routine) { routine->may_join = true; }

static bool follows(const joint *j, size_t m) { return m < j->count && j->kernels[m]->joining == TN__AFTER; }

static size_t groups_of(const tn__cl_routine *member) { return member->steps->global[0] / member->steps->local[0]; }

/* The arena is a member's last argument. The joint takes it once, as its first. */
static bool takes_arena(const tn__cl_routine *member) {
    return member->variables[member->variable_count - 1].origin == TN__CL_FROM_ARENA;
}

static cl_uint pointer_count(const tn__cl_routine *member) {
    return member->steps->argument_count - 1 - takes_arena(member);
}

static bool members_suit(const joint *j) {
    size_t bytes = OWN_ARGUMENT_BYTES;
    for (size_t m = 0; m < j->count; m++) {
        const tn__cl_routine *member = j->members[m];
        if (!member->may_join || member->steps->local[0] != j->members[0]->steps->local[0] || !groups_of(member) ||
            groups_of(member) > (follows(j, m) ? MOST_FOLLOWING_GROUPS : INT32_MAX / TN__MAX_JOINED))
            return false;
        bytes += member->steps->struct_bytes + ALIGNMENT + pointer_count(member) * sizeof(cl_ulong);
    }
    return bytes <= j->cl->base.argument_bytes;
}

static void write_members(const joint *j, tn__text *source) {
    tn__text_put(source, "#define IN_JOINT\n");
    for (size_t m = 0; m < j->count; m++) {
        tn__text member = {0};
        tn__text_format(&member, "%s%s", j->members[m]->last_source, tn__source_joint_member);
        source->failed |= member.failed;
        if (!member.failed)
            tn__cl_add_to_unit(source, member.data, tn__phrase_of("_%zu", m).text);
        tn__text_free(&member);
    }
}

static void write_head(const joint *j, tn__text *source) {
    tn__text_format(source, "kernel __attribute__((reqd_work_group_size(%zu, 1, 1))) void joint(global void *arena",
                    j->members[0]->steps->local[0]);
    for (size_t m = 0; m < j->count; m++) {
        tn__text_format(source, ", const Numbers_%zu numbers_%zu", m, m);
        for (cl_uint i = 0; i < pointer_count(j->members[m]); i++)
            tn__text_format(source, ", global void *pointer_%zu_%u", m, i);
    }
    tn__text_put(source, ", global uint *counters, uint offset, uint8 groups, uint8 firsts) {\n    local union {");
    for (size_t m = 0; m < j->count; m++)
        tn__text_format(source, " Room_%zu of_%zu;", m, m);
    tn__text_put(source, " } room;\n    local uint earlier;\n    uint group;\n"
                         "    counters = (counters ? counters : (global uint *)arena) + offset;\n");
}

static void write_call(const joint *j, size_t m, tn__text *source) {
    tn__text_format(source, "        %s_%zu(numbers_%zu", follows(j, m) ? "follow" : "lead", m, m);
    for (cl_uint i = 0; i < pointer_count(j->members[m]); i++)
        tn__text_format(source, ", pointer_%zu_%u", m, i);
    tn__text_format(source, "%s, %s, &room.of_%zu);\n", takes_arena(j->members[m]) ? ", arena" : "",
                    follows(j, m) ? tn__phrase_of("groups.s%zu", m).text : "group", m);
}

static void write_source(const joint *j, tn__text *source) {
    write_members(j, source);
    write_head(j, source);
    for (size_t leader = 0, next; leader < j->count; leader = next) {
        tn__text_format(source, "    group = get_group_id(0) - firsts.s%zu;\n    if (group < groups.s%zu) {\n", leader,
                        leader);
        write_call(j, leader, source);
        if (follows(j, leader + 1))
            tn__text_format(source, "        if (!arrives_last_%zu(counters + %zu, groups.s%zu, &earlier)) return;\n",
                            leader, leader, leader);
        for (next = leader + 1; follows(j, next); next++)
            write_call(j, next, source);
        tn__text_put(source, "        return;\n    }\n");
    }
    tn__text_put(source, "}\n");
}

/* Points a member's arguments at the joint's, from `*position` on, and leaves it nothing to start. */
static void move_arguments(tn__cl_routine *member, cl_kernel kernel, cl_uint *position) {
    tn__cl_launch_step *step = member->steps;
    if (step->entry)
        tn__cl_take_kernel_back(step->entry, step->kernel);
    for (tn__cl_variable *v = member->variables; v < member->variables + member->variable_count; v++)
        if (!v->is_member)
            v->position = v->origin == TN__CL_FROM_ARENA ? 0 : v->position + *position;
    step->struct_position += *position;
    *position += 1 + pointer_count(member);
    step->kernel = kernel;
    step->entry = NULL;
    step->global[0] = 0;
    member->base.launches = 0;
}

static void summarise(const joint *j, tn__cl_routine *last) {
    tn__phrase summary = {""};
    for (size_t m = 0; m < j->count; m++)
        summary = tn__phrase_of("%s%s%s", summary.text,
                                follows(j, m) ? ", then "
                                : m           ? "; "
                                              : "",
                                j->members[m]->base.summary);
    tn__cl_describe(last, "%s", summary.text);
}

static size_t following_groups(const joint *j, const cl_uint *groups, size_t leader) {
    size_t count = 0;
    for (size_t m = leader + 1; follows(j, m); m++)
        count += groups[m];
    return count;
}

/* Where a leader's groups start. Those with more to follow come first, so that the others' work hides it. */
static cl_uint first_group(const joint *j, const cl_uint *groups, size_t leader) {
    size_t first = 0, own = following_groups(j, groups, leader);
    for (size_t m = 0; m < j->count; m++)
        if (!follows(j, m) && following_groups(j, groups, m) + (m < leader) > own)
            first += groups[m];
    return (cl_uint)first;
}

static tn_status share_kernel(const joint *j, const tn__cl_function *function) {
    cl_kernel kernel;
    TN__TRY(tn__cl_lend_kernel(function->entry, &kernel));
    cl_uint groups[TN__MAX_JOINED] = {0}, firsts[TN__MAX_JOINED] = {0}, position = 1;
    size_t leading_groups = 0;
    bool has_arena = false;
    for (size_t m = 0; m < j->count; m++) {
        groups[m] = (cl_uint)groups_of(j->members[m]);
        leading_groups += follows(j, m) ? 0 : groups[m];
        has_arena |= takes_arena(j->members[m]);
        move_arguments(j->members[m], kernel, &position);
    }
    for (size_t m = 0; m < j->count; m++)
        firsts[m] = first_group(j, groups, m);
    tn__cl_routine *last = j->members[j->count - 1];
    last->steps->entry = function->entry;
    last->steps->global[0] = leading_groups * last->steps->local[0];
    last->steps->argument_count = position;
    last->base.launches = 1;
    tn__cl_pass_place(last, (tn__place){TN__COUNTERS, 0, sizeof(cl_uint), has_arena}, sizeof(cl_uint));
    tn__cl_pass_bytes(last, groups, sizeof groups);
    tn__cl_pass_bytes(last, firsts, sizeof firsts);
    summarise(j, last);
    if (j->cl->base.debug)
        last->base.source = function->source;
    TN__TRY(last->status);
    return tn__cl_check(clSetKernelArg(kernel, 0, sizeof(cl_mem), &(cl_mem){NULL}), "clSetKernelArg");
}

/* A joint that the driver cannot build or run is no failure: its members then run apart. */
static tn_status join(const joint *j, bool *joined) {
    tn__text source = {0};
    tn__cl_function function = {0};
    write_source(j, &source);
    tn_status status = tn__text_check(&source);
    if (status == TN_OK)
        status = tn__cl_compile(j->cl, source.data, "joint", TN__CL_PLAIN, &function);
    tn__text_free(&source);
    if (status == TN_ERR_BUILD && j->cl->base.debug)
        fprintf(stderr, "tenon: kernels run apart: %s\n", tn__cause());
    *joined = status == TN_OK && function.group_limit >= j->members[0]->steps->local[0] &&
              function.local_bytes <= j->cl->base.info.local_bytes;
    if (*joined && function.entry)
        return share_kernel(j, &function);
    return status == TN_ERR_BUILD ? TN_OK : status;
}

tn_status tn__cl_joint_make(tn__cl *cl, tn__cl_preparer *prepare, size_t n, const tn__kernel *const *kernels,
                            tn__routine **routines) {
    if (n < 2 || (cl->base.info.kind != TN_DEVICE_CPU && !tn__cl_path_on(cl, TN__CL_WARP)))
        return TN_OK;
    joint j = {cl, n, kernels, {0}};
    tn_status status = TN_OK;
    for (size_t m = 0; m < n && status == TN_OK; m++) {
        status = tn__cl_routine_sketch(cl, prepare, kernels[m], &routines[m]);
        j.members[m] = (tn__cl_routine *)routines[m];
    }
    bool joined = false;
    if (status == TN_OK && members_suit(&j))
        status = join(&j, &joined);
    for (size_t m = 0; m < n && (status != TN_OK || !joined); m++) {
        if (routines[m])
            tn__cl_routine_free(routines[m]);
        routines[m] = NULL;
    }
    return status;
}
