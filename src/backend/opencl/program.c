#include "backend/opencl/program.h"

#include "backend/opencl/batch.h"
#include "base/memory.h"
#include <stdio.h>
#include <string.h>

enum { MAX_PROGRAMS = 1024, NAME_BYTES = 64 };

struct tn__cl_entry {
    tn__cl_program *program;
    char name[NAME_BYTES];
    size_t group_limit;
    uint64_t local_bytes;
    cl_kernel *idle; /* with room for all that were made, so that taking one back cannot fail */
    size_t idle_count, made, capacity;
    tn__cl_entry *next;
};

typedef struct tn__cl_programs {
    tn__cl_program *first;
    size_t count;
    uint64_t uses;
} programs;

tn_status tn__cl_program_of(tn__cl *cl, const char *source, tn__cl_target target, tn__cl_program **program) {
    if (!cl->programs)
        cl->programs = tn__allocate_zeroed(1, sizeof *cl->programs);
    if (!cl->programs)
        return tn__out_of_memory();
    size_t length = strlen(source);
    uint64_t hash = tn__hash(source, length, 0);
    tn__cl_program *found = cl->programs->first;
    while (found && (found->hash != hash || found->order.target != target || strcmp(found->order.source, source) != 0))
        found = found->next;
    if (!found) {
        found = tn__allocate(1, sizeof *found + length + 1);
        if (!found)
            return tn__out_of_memory();
        *found = (tn__cl_program){.order = {.source = memcpy(found + 1, source, length + 1), .target = target},
                                  .hash = hash,
                                  .next = cl->programs->first};
        cl->programs->first = found;
        cl->programs->count++;
    }
    *program = found;
    return TN_OK;
}

static tn_status make_idle_kernel(tn__cl_entry *entry) {
    const tn__cl_order *order = &entry->program->order;
    char name[NAME_BYTES + sizeof order->suffix];
    snprintf(name, sizeof name, "%s%s", entry->name, order->suffix);
    TN__TRY(tn__reserve(&entry->idle, &entry->capacity, entry->made + 1, sizeof(cl_kernel)));
    cl_int code;
    cl_kernel kernel = clCreateKernel(order->program, name, &code);
    TN__TRY(tn__cl_check(code, "clCreateKernel"));
    entry->idle[entry->idle_count++] = kernel;
    entry->made++;
    return TN_OK;
}

tn_status tn__cl_lend_kernel(tn__cl_entry *entry, cl_kernel *kernel) {
    if (entry->idle_count == 0)
        TN__TRY(make_idle_kernel(entry));
    *kernel = entry->idle[--entry->idle_count];
    entry->program->users++;
    return TN_OK;
}

void tn__cl_take_kernel_back(tn__cl_entry *entry, cl_kernel kernel) {
    entry->idle[entry->idle_count++] = kernel;
    entry->program->users--;
}

static void free_entry(tn__cl_entry *entry) {
    for (size_t i = 0; i < entry->idle_count; i++)
        clReleaseKernel(entry->idle[i]);
    tn__free(entry->idle);
    tn__free(entry);
}

static tn_status add_entry(const tn__cl *cl, tn__cl_program *program, const char *name) {
    tn__cl_entry *entry = tn__allocate(1, sizeof *entry);
    if (!entry)
        return tn__out_of_memory();
    *entry = (tn__cl_entry){.program = program, .next = program->entries};
    snprintf(entry->name, sizeof entry->name, "%s", name);
    tn_status status = make_idle_kernel(entry);
    if (status == TN_OK)
        status = tn__cl_kernel_limits(cl, entry->idle[0], &entry->group_limit, &entry->local_bytes);
    if (status == TN_OK)
        program->entries = entry;
    else
        free_entry(entry);
    return status;
}

tn_status tn__cl_function_of(tn__cl *cl, tn__cl_program *program, const char *name, tn__cl_function *function) {
    *function = (tn__cl_function){NULL, program->order.source, name, cl->base.info.max_group_size, 0};
    program->last_use = ++cl->programs->uses;
    if (!program->order.program)
        return tn__cl_need_program(program);
    tn__cl_entry *entry = program->entries;
    while (entry && strcmp(entry->name, name) != 0)
        entry = entry->next;
    if (!entry) {
        TN__TRY(add_entry(cl, program, name));
        entry = program->entries;
    }
    function->entry = entry;
    function->group_limit = entry->group_limit;
    function->local_bytes = entry->local_bytes;
    return TN_OK;
}

tn_status tn__cl_compile(tn__cl *cl, const char *source, const char *name, tn__cl_target target,
                         tn__cl_function *function) {
    tn__cl_program *program;
    TN__TRY(tn__cl_program_of(cl, source, target, &program));
    return tn__cl_function_of(cl, program, name, function);
}

static void drop(programs *cache, tn__cl_program **link) {
    tn__cl_program *program = *link;
    *link = program->next;
    cache->count--;
    for (tn__cl_entry *entry = program->entries, *next; entry; entry = next) {
        next = entry->next;
        free_entry(entry);
    }
    if (program->order.program)
        clReleaseProgram(program->order.program);
    tn__free(program);
}

bool tn__cl_programs_trim(tn__cl *cl) {
    bool dropped = false;
    while (cl->programs && cl->programs->count > MAX_PROGRAMS) {
        tn__cl_program **oldest = NULL;
        for (tn__cl_program **link = &cl->programs->first; *link; link = &(*link)->next)
            if ((*link)->users == 0 && (!oldest || (*link)->last_use < (*oldest)->last_use))
                oldest = link;
        if (!oldest)
            break;
        drop(cl->programs, oldest);
        dropped = true;
    }
    return dropped;
}

void tn__cl_programs_close(tn__cl *cl) {
    while (cl->programs && cl->programs->first)
        drop(cl->programs, &cl->programs->first);
    tn__free(cl->programs);
    cl->programs = NULL;
}
