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

static tn__expr_value look_up(const tn__evaluation *evaluation, tn__substring name) {
    size_t index;
    tn__expr_value value;
    for (size_t i = 0; evaluation->call && i < evaluation->call->signature->count; i++) {
        value = evaluation->call->values[i];
        if (tn__substring_equal(value.keyword, name)) {
            value.keyword = (tn__substring){0};
            return value;
        }
    }
    if (!evaluation->call && tn__variables_find(&evaluation->variables, name, &index))
        return tn__tensor_value(evaluation->tensors[index]);
    if (!tn__constant_named(name, &value))
        tn__refuse_name(name, &evaluation->variables);
    return value;
}

/* A sequence of `count` values, with None after them up to `room`. */
static tn__expr_value collect(tn__evaluation *evaluation, size_t count, const tn__expr_value *values, size_t room) {
    tn__expr_value *items = tn__evaluation_allocate(evaluation, room, sizeof *items);
    if (!items)
        return (tn__expr_value){0};
    memcpy(items, values, count * sizeof *items);
    return tn__sequence_value(room, items);
}

/* x.f(...) is f(x, ...), but three methods also take the items of their tuple one by one. */
static tn__expr_value run_method(tn__evaluation *evaluation, const tn__term *term, const tn__expr_value *values) {
    size_t index;
    if (term->count <= 2 || values[term->count - 1].keyword.length ||
        !tn__names_find(tn__substring_of("reshape, transpose, permute"), term->name, &index))
        return tn__run_call(evaluation, term->name, term->count, values);
    tn__expr_value packed[] = {values[0], tn__sequence_value(term->count - 1, values + 1)};
    return tn__run_call(evaluation, term->name, 2, packed);
}

/* A type can be called, as in float32(x). */
static tn__expr_value run_function(tn__evaluation *evaluation, const tn__term *term, const tn__expr_value *values) {
    tn_dtype type;
    if (term->count != 1 || !tn__type_named(term->name, &type))
        return tn__run_call(evaluation, term->name, term->count, values);
    return tn__tensor_value(tn__array_of(values, evaluation->device, &type, type));
}

static tn__expr_value run_term(tn__evaluation *evaluation, const tn__term *term, const tn__expr_value *values) {
    tn__expr_value result = term->literal;
    switch (term->kind) {
    case TN__TERM_LITERAL:
        break;
    case TN__TERM_LARGE:
        return tn__tensor_value(
            tn__constant(evaluation->device, TN_U64, TN_SCALAR, (tn__scalar){.i64 = result.integer}));
    case TN__TERM_NAME:
        return look_up(evaluation, term->name);
    case TN__TERM_KEYWORD:
        result = values[0];
        result.keyword = term->name;
        break;
    case TN__TERM_OPERATOR:
        return tn__run_operator(evaluation, term->name, term->count, values);
    case TN__TERM_CALL:
        return run_function(evaluation, term, values);
    case TN__TERM_METHOD:
        return run_method(evaluation, term, values);
    case TN__TERM_ATTRIBUTE:
        return tn__run_attribute(evaluation, values, term->name);
    case TN__TERM_TUPLE:
    case TN__TERM_LIST:
        result = collect(evaluation, term->count, values, term->count);
        result.is_list = term->kind == TN__TERM_LIST;
        break;
    case TN__TERM_SLICE:
        result = collect(evaluation, term->count, values, 3);
        result.kind = TN__VALUE_SLICE;
        break;
    case TN__TERM_SUBSCRIPT:
        return tn__run_subscript(evaluation, &values[0], &values[1]);
    }
    return result;
}

static tn_status blame(const tn__program *program, const tn__term *term, tn_status status) {
    bool is_call = term->kind == TN__TERM_CALL || term->kind == TN__TERM_METHOD;
    bool is_named = term->kind == TN__TERM_OPERATOR || (is_call && tn__function_named(term->name));
    status = tn__program_blame(program, term->source.text, is_named ? term->source : (tn__substring){0}, status);
    tn__frame_clear();
    return status;
}

tn_status tn__program_run(const tn__program *program, tn__evaluation *evaluation, tn__expr_value *result) {
    tn__expr_value few[TN__FEW_TERMS];
    tn__expr_value *stack = program->count <= TN__FEW_TERMS ? few : tn__allocate(program->count, sizeof *stack);
    if (!stack)
        return tn__out_of_memory();
    size_t height = 0;
    tn_status status = TN_OK;
    for (size_t i = 0; status == TN_OK && i < program->count; i++) {
        const tn__term *term = &program->terms[i];
        height -= term->count;
        *result = run_term(evaluation, term, &stack[height]);
        stack[height++] = *result;
        status = tn__frame_status();
        if (status != TN_OK && !evaluation->call)
            status = blame(program, term, status);
    }
    if (stack != few)
        tn__free(stack);
    return status;
}
