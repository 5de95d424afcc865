/* Running a program on a stack of values. */
#include "expr/function.h"

void *tn__evaluation_allocate(tn__evaluation *evaluation, size_t count, size_t size) {
    if (!tn__passes(tn__reserve((void *)&evaluation->blocks, &evaluation->block_capacity, evaluation->block_count + 1,
                                sizeof *evaluation->blocks)))
        return NULL;
    void *block = tn__allocate_zeroed(count, size);
    if (block)
        evaluation->blocks[evaluation->block_count++] = block;
    else
        tn__failed(tn__out_of_memory());
    return block;
}

void tn__evaluation_end(tn__evaluation *evaluation) {
    while (evaluation->block_count)
        tn__free(evaluation->blocks[--evaluation->block_count]);
    tn__free((void *)evaluation->blocks);
}

bool tn__evaluation_may_copy(tn__evaluation *evaluation, double items) {
    enum { MOST_ITEMS = 1 << 20 };
    evaluation->copied_items += items;
    return evaluation->copied_items <= MOST_ITEMS ||
           tn__refuse(TN_ERR_ARGUMENT, "an expression may copy at most %d items of lists; use tensors", MOST_ITEMS);
}

static tn__value look_up(const tn__evaluation *evaluation, tn__span name) {
    size_t index;
    tn__value value;
    for (size_t i = 0; evaluation->call && i < TN__MAX_PARAMETERS; i++) {
        value = evaluation->call->values[i];
        if (tn__span_equal(value.keyword, name)) {
            value.keyword = (tn__span){0};
            return value;
        }
    }
    if (!evaluation->call && tn__names_find(evaluation->names, name, &index))
        return tn__tensor_value(evaluation->tensors[index]);
    if (!tn__constant_named(name, &value))
        tn__refuse_name(name, &evaluation->names);
    return value;
}

/* A sequence of `count` values, with None after them up to `room`. */
static tn__value collect(tn__evaluation *evaluation, size_t count, const tn__value *values, size_t room) {
    tn__value *items = tn__evaluation_allocate(evaluation, room, sizeof *items);
    if (!items)
        return (tn__value){0};
    memcpy(items, values, count * sizeof *items);
    return tn__sequence_value(room, items);
}

/* x.f(...) is f(x, ...), but three methods also take the items of their tuple one by one. */
static tn__value run_method(tn__evaluation *evaluation, const tn__step *step, const tn__value *values) {
    size_t index;
    if (step->count <= 2 || values[step->count - 1].keyword.length ||
        !tn__names_find(tn__span_of("reshape, transpose, permute"), step->name, &index))
        return tn__run_call(evaluation, step->name, step->count, values);
    tn__value packed[] = {values[0], tn__sequence_value(step->count - 1, values + 1)};
    return tn__run_call(evaluation, step->name, 2, packed);
}

/* A type can be called, as in float32(x). */
static tn__value run_function(tn__evaluation *evaluation, const tn__step *step, const tn__value *values) {
    tn_dtype type;
    if (step->count != 1 || !tn__type_named(step->name, &type))
        return tn__run_call(evaluation, step->name, step->count, values);
    return tn__tensor_value(tn__array_of(values, evaluation->device, &type, type));
}

static tn__value run_step(tn__evaluation *evaluation, const tn__step *step, const tn__value *values) {
    tn__value result = step->literal;
    switch (step->kind) {
    case TN__STEP_LITERAL:
        break;
    case TN__STEP_LARGE:
        return tn__tensor_value(
            tn__constant(evaluation->device, TN_U64, TN_SCALAR, (tn__scalar){.i64 = result.integer}));
    case TN__STEP_NAME:
        return look_up(evaluation, step->name);
    case TN__STEP_KEYWORD:
        result = values[0];
        result.keyword = step->name;
        break;
    case TN__STEP_OPERATOR:
        return tn__run_operator(evaluation, step->name, step->count, values);
    case TN__STEP_CALL:
        return run_function(evaluation, step, values);
    case TN__STEP_METHOD:
        return run_method(evaluation, step, values);
    case TN__STEP_ATTRIBUTE:
        return tn__run_attribute(evaluation, values, step->name);
    case TN__STEP_TUPLE:
    case TN__STEP_LIST:
        result = collect(evaluation, step->count, values, step->count);
        result.is_list = step->kind == TN__STEP_LIST;
        break;
    case TN__STEP_SLICE:
        result = collect(evaluation, step->count, values, 3);
        result.kind = TN__VALUE_SLICE;
        break;
    case TN__STEP_SUBSCRIPT:
        return tn__run_subscript(evaluation, &values[0], &values[1]);
    }
    return result;
}

static tn_status blame(const tn__program *program, const tn__step *step, tn_status status) {
    bool is_call = step->kind == TN__STEP_CALL || step->kind == TN__STEP_METHOD;
    bool is_named = step->kind == TN__STEP_OPERATOR || (is_call && tn__builtin_named(step->name, NULL));
    status = tn__program_blame(program, step->source.text, is_named ? step->source : (tn__span){0}, status);
    tn__frame_clear();
    return status;
}

tn_status tn__program_run(const tn__program *program, tn__evaluation *evaluation, tn__value *result) {
    tn__value *stack = tn__allocate(program->count, sizeof *stack);
    if (!stack)
        return tn__out_of_memory();
    size_t height = 0;
    tn_status status = TN_OK;
    for (size_t i = 0; status == TN_OK && i < program->count; i++) {
        const tn__step *step = &program->steps[i];
        height -= step->count;
        *result = run_step(evaluation, step, &stack[height]);
        stack[height++] = *result;
        status = tn__frame_status();
        if (status != TN_OK && !evaluation->call)
            status = blame(program, step, status);
    }
    tn__free(stack);
    return status;
}
