/* The workload of the suites whose cases are expressions; see harness/expressions.py. The text is the inputs' names, a
 * semicolon, and the expression. Every call parses it, as PyTorch's side runs its Python. If the first number is not 0,
 * the gradients of so many inputs are results too, and the last input is the first result's cotangent. */
#include "harness/harness.h"

#include <stdio.h>
#include <string.h>

enum { MAX_RESULTS = 8, MAX_NAMES = 256 };

static size_t build(job *j, tn_tensor *results) {
    char names[MAX_NAMES];
    int length = (int)strcspn(j->text, ";");
    size_t gradients = (size_t)j->numbers[0], count = MAX_RESULTS - gradients;
    snprintf(names, sizeof names, "%.*s", length, j->text);
    if (tn_expr_many(j->dev, j->text + length + 1, names, j->input_count, j->inputs, &count, results) != TN_OK)
        return 0;
    if (gradients)
        tn_vjp(results[0], j->inputs[j->input_count - 1], gradients, j->inputs, results + count);
    return count + gradients;
}

static tn_tensor evaluate(job *j) {
    tn_tensor results[MAX_RESULTS];
    tn_eval(build(j, results), results);
    return TN_NONE;
}

/* Every result, in one vector, which is f64 if their types differ. */
static tn_tensor joined(job *j) {
    tn_tensor results[MAX_RESULTS];
    size_t count = build(j, results);
    bool mixed = false;
    for (size_t i = 1; i < count; i++)
        mixed |= tn_dtype_of(results[i]) != tn_dtype_of(results[0]);
    for (size_t i = 0; i < count; i++)
        results[i] = tn_ravel(mixed ? tn_cast(results[i], TN_F64) : results[i]);
    return tn_concat(count, results, 0);
}

int main(void) { return serve((workload[]){{.name = "expression", .run = evaluate, .result = joined}, {0}}); }
