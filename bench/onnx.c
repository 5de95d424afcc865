/* The workload of suites/onnx_models.py: the model whose file is the job's text, in the type of its first number. */
#include "harness/harness.h"

static tn_status start(job *j) {
    tn_onnx_options options;
    tn_onnx_defaults(&options, sizeof options);
    options.float_type = j->numbers[0] == 16 ? TN_F16 : TN_F32;
    tn_onnx *model;
    tn_status status = tn_onnx_open_with(j->dev, j->text, &model, &options);
    j->state = model;
    return status;
}

static tn_tensor run(job *j) {
    tn_scope scope = tn_scope_begin_no_grad();
    tn_tensor output;
    tn_onnx_run(j->state, NULL, j->input_count, j->inputs, 1, &output);
    return tn_scope_return(scope, output);
}

static void finish(job *j) { tn_onnx_close(j->state); }

int main(void) { return serve((workload[]){{"model", start, run, NULL, finish}, {0}}); }
