/* Operators are calls, except where Python's own rules for numbers and lists differ from those for tensors. */
#include "expr/function.h"
#include <math.h>

static bool is_any_of(tn__substring name, const char *names) {
    size_t index;
    return tn__names_find(tn__substring_of(names), name, &index);
}

static double items_within(const tn__expr_value *value) {
    double count = 0;
    for (size_t i = 0; value->kind == TN__VALUE_SEQUENCE && i < value->count; i++)
        count += 1 + items_within(&value->items[i]);
    return count;
}

/* `first` so many times, and then `second`. */
static tn__expr_value joined(tn__evaluation *evaluation, const tn__expr_value *first, int64_t times,
                             const tn__expr_value *second) {
    size_t copies = times > 0 && first->count ? (size_t)times : 0;
    if (!tn__evaluation_may_copy(evaluation, (double)copies * items_within(first) + items_within(second)))
        return (tn__expr_value){0};
    size_t repeated = copies * first->count, count = repeated + second->count;
    tn__expr_value *items = tn__evaluation_allocate(evaluation, count, sizeof *items);
    if (!items)
        return (tn__expr_value){0};
    for (size_t i = 0; i < count; i++)
        items[i] = i < repeated ? first->items[i % first->count] : second->items[i - repeated];
    tn__expr_value result = tn__sequence_value(count, items);
    result.is_list = first->is_list;
    return result;
}

/* Python's integers have no limit, so a result that would wrap around is refused. */
static bool overflows(tn__substring name, int64_t a, int64_t b) {
    if (tn__substring_is(name, "add"))
        return b > 0 ? a > INT64_MAX - b : a < INT64_MIN - b;
    if (tn__substring_is(name, "sub"))
        return b > 0 ? a < INT64_MIN + b : a > INT64_MAX + b;
    if (tn__substring_is(name, "negative") || (tn__substring_is(name, "floor_divide") && b == -1))
        return a == INT64_MIN;
    tn__function function;
    double estimate;
    if (tn__substring_is(name, "mul")) {
        function = TN__FN_MUL;
        estimate = (double)a * (double)b;
    } else if (tn__substring_is(name, "pow")) {
        function = TN__FN_POW;
        estimate = pow(fabs((double)a), (double)b) * (a < 0 && b % 2 ? -1 : 1);
    } else if (tn__substring_is(name, "bitwise_left_shift")) {
        function = TN__FN_BITWISE_LEFT_SHIFT;
        estimate = ldexp((double)a, b > 64 ? 64 : (int)b);
    } else {
        return false;
    }
    /* Wrapping moves a result by a multiple of 2^64, which no rounding of the estimate does. */
    tn__scalar wrapped = tn__function_value(function, TN_I64, (tn__scalar){.i64 = a}, (tn__scalar){.i64 = b});
    return fabs(estimate - (double)wrapped.i64) > 0x1p62;
}

static tn__expr_value on_numbers(tn__evaluation *evaluation, tn__substring name, size_t count,
                                 const tn__expr_value *operands) {
    tn__expr_value numbers[] = {operands[0], operands[count - 1]};
    tn__expr_value *a = &numbers[0], *b = &numbers[1];
    for (size_t i = 0; i < 2 && !is_any_of(name, "bitwise_and, bitwise_or, bitwise_xor"); i++)
        if (numbers[i].kind == TN__VALUE_BOOL)
            numbers[i].kind = TN__VALUE_INTEGER;
    if (tn__substring_is(name, "pow") && tn__real_of(b) < 0)
        *b = tn__real_value(tn__real_of(b));
    if (is_any_of(name, "div, floor_divide, remainder") && tn__real_of(b) == 0)
        tn__fail(TN_ERR_ARGUMENT, "division by zero");
    else if (is_any_of(name, "bitwise_left_shift, bitwise_right_shift") && tn__real_of(b) < 0)
        tn__fail(TN_ERR_ARGUMENT, "the count of a shift is negative");
    else if (tn__is_exact(a) && tn__is_exact(b) && overflows(name, a->integer, b->integer))
        tn__fail(TN_ERR_ARGUMENT, "the result does not fit in i64; write a float, as in 2.0**70");
    else
        return tn__run_call(evaluation, name, count, numbers);
    return (tn__expr_value){0};
}

tn__expr_value tn__run_operator(tn__evaluation *evaluation, tn__substring name, size_t count,
                                const tn__expr_value *operands) {
    const tn__expr_value *a = &operands[0], *b = &operands[count - 1], nothing = tn__sequence_value(0, NULL);
    if (tn__is_number(a) && tn__is_number(b))
        return on_numbers(evaluation, name, count, operands);
    if (a->kind == TN__VALUE_TENSOR || b->kind == TN__VALUE_TENSOR || (tn__is_scalar(a) && tn__is_scalar(b)))
        return tn__run_call(evaluation, name, count, operands);
    if (tn__substring_is(name, "add") && a->kind == TN__VALUE_SEQUENCE && b->kind == TN__VALUE_SEQUENCE)
        return joined(evaluation, a, 1, b);
    if (tn__substring_is(name, "mul") && a->kind == TN__VALUE_SEQUENCE && tn__is_exact(b))
        return joined(evaluation, a, b->integer, &nothing);
    if (tn__substring_is(name, "mul") && tn__is_exact(a) && b->kind == TN__VALUE_SEQUENCE)
        return joined(evaluation, b, a->integer, &nothing);
    const tn__expr_value *culprit = tn__is_scalar(a) ? b : a;
    tn__fail(TN_ERR_TYPE, "%s is no operand for this%s", tn__expr_label(culprit),
             culprit->kind == TN__VALUE_SEQUENCE ? "; make it a tensor with array()" : "");
    return (tn__expr_value){0};
}
