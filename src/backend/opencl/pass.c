/* The kernel around a pass's function; see backend/pass.h. All numbers, and the arrays' offsets, go in one struct. */
#include "backend/pass.h"

#include "backend/opencl/array/geometry.h"
#include "base/text.h"
#include <inttypes.h>

extern const char tn__source_pass[];

enum { GROUP = 256, LARGEST_TEAM = 1024, FIRST_NUMBER = 2 };

/* The parts of the source that grow with each argument. */
typedef struct wrapper {
    tn__text types, parameters, structs, call;
    int arrays, numbers;
} wrapper;

static bool is_absent(const tn__pass_argument *argument) {
    return argument->role == TN__PASS_ARRAY && !argument->array.handle;
}

static bool has_local_memory(const tn__pass *pass) {
    for (size_t i = 0; i < pass->argument_count; i++)
        if (pass->arguments[i].role == TN__PASS_LOCAL)
            return true;
    return false;
}

static void write_value(wrapper *w, const tn__kernel *kernel, const tn__pass_argument *argument, tn__text *place) {
    if (is_absent(argument)) {
        tn__text_put(place, "0");
    } else if (argument->role == TN__PASS_ARRAY) {
        const char *type = tn__types[kernel->operands[w->arrays].type].opencl_name;
        if (argument->name)
            tn__text_format(&w->types, "#define %s %s\n", argument->name, type);
        tn__text_format(&w->parameters, "global %s *memory%d, ", type, w->arrays);
        tn__text_format(place, "memory%d + numbers.at[%d]", w->arrays++, w->numbers++);
    } else if (argument->role == TN__PASS_CONSTANT) {
        tn__text_format(place, "%" PRId64, argument->integer);
    } else if (argument->role == TN__PASS_LOCAL) {
        tn__text_format(&w->structs, "    local int words[%" PRId64 "];\n", GROUP * argument->integer);
        tn__text_format(place, "words + (get_local_id(0) & -team) * %" PRId64, argument->integer);
    } else {
        tn__text_format(place, "%s(numbers.at[%d])", argument->role == TN__PASS_REAL ? "as_double" : "", w->numbers++);
    }
}

static void write_arguments(wrapper *w, const tn__kernel *kernel) {
    const tn__pass *pass = kernel->parameters.pass;
    for (size_t i = 0; i < pass->argument_count; i++) {
        const tn__pass_argument *argument = &pass->arguments[i];
        tn__text_put(&w->call, ", ");
        if (argument->role != TN__PASS_STRUCT) {
            write_value(w, kernel, argument, &w->call);
            continue;
        }
        tn__text_format(&w->call, "struct%zu", i);
        tn__text_format(&w->structs, "    const %s struct%zu = {", argument->name, i);
        for (int64_t member = 0; member < argument->integer; member++) {
            write_value(w, kernel, &pass->arguments[++i], &w->structs);
            tn__text_put(&w->structs, member + 1 < argument->integer ? ", " : "};\n");
        }
    }
}

static void move_text(tn__text *part, tn__text *whole) {
    tn__text_put(whole, part->data ? part->data : "");
    whole->failed |= part->failed;
    tn__text_free(part);
}

/* Returns how many numbers the kernel takes. */
static int write_source(const tn__kernel *kernel, tn__text *source) {
    const tn__pass *pass = kernel->parameters.pass;
    wrapper w = {.numbers = FIRST_NUMBER};
    write_arguments(&w, kernel);
    move_text(&w.types, source);
    tn__text_put(source, tn__source_pass);
    tn__text_put(source, pass->sources[0]);
    tn__text_put(source, pass->sources[1]);
    tn__text_format(source, "typedef struct Numbers {\n    long at[%d];\n} Numbers;\nkernel void pass(", w.numbers);
    move_text(&w.parameters, source);
    tn__text_put(source, "Numbers numbers) {\n"
                         "    const long item = get_global_id(0), row = item >> numbers.at[1];\n"
                         "    const int team = 1 << (int)numbers.at[1];\n"
                         "    const Worker worker = worker_for(row, numbers.at[0], (int)item & (team - 1), team);\n");
    move_text(&w.structs, source);
    tn__text_format(source, "    %s%s(worker", has_local_memory(pass) ? "" : "if (row < numbers.at[0]) ", pass->name);
    move_text(&w.call, source);
    tn__text_put(source, ");\n}\n");
    return w.numbers;
}

static void add_step(const tn__kernel *kernel, const tn__cl_function *function, int numbers, tn__cl_routine *routine) {
    const tn__pass *pass = kernel->parameters.pass;
    int64_t group = tn__power_below(tn__min(GROUP, (int64_t)function->group_limit));
    int team_bits = tn__log2(tn__min(pass->items / pass->rows, has_local_memory(pass) ? group : LARGEST_TEAM));
    tn__cl_describe(routine, "%s", pass->name);
    tn__cl_step(routine, function, tn__cl_line((size_t)tn__ceil_div(pass->rows << team_bits, group), (size_t)group));
    for (int slot = 0; slot < kernel->operand_count; slot++)
        tn__cl_pass_pointer(routine, tn__operand_place(kernel, slot));
    tn__cl_begin_struct(routine, (size_t)numbers * sizeof(cl_long));
    tn__cl_pass_int(routine, pass->rows, sizeof(cl_long));
    tn__cl_pass_int(routine, team_bits, sizeof(cl_long));
    int slot = 0;
    for (const tn__pass_argument *a = pass->arguments; a < pass->arguments + pass->argument_count; a++) {
        if (a->role == TN__PASS_INTEGER || a->role == TN__PASS_REAL)
            tn__cl_pass_bytes(routine, &a->integer, sizeof(cl_long));
        else if (a->role == TN__PASS_ARRAY && !is_absent(a))
            tn__cl_pass_offset(routine, tn__operand_place(kernel, slot++), sizeof(cl_long));
    }
    tn__cl_end_struct(routine);
}

tn_status tn__cl_prepare_pass(tn__cl *cl, const tn__kernel *kernel, tn__cl_routine *routine) {
    tn__text source = {0};
    tn__cl_function function;
    int numbers = write_source(kernel, &source);
    tn_status status = tn__text_check(&source);
    if (status == TN_OK)
        status = tn__cl_compile(cl, source.data, "pass", TN__CL_PLAIN, &function);
    if (status == TN_OK)
        add_step(kernel, &function, numbers, routine);
    tn__text_free(&source);
    return status;
}
