/* Saves a prompt's `tokens`, and the f32 `logits` after each, to compare the model with another implementation. */
#include "model.h"
#include "tokenizer.h"

#include <stdlib.h>

int main(int argc, char **argv) {
    if (argc != 4) {
        fputs("usage: llama_logits MODEL PROMPT FILE.npz\n", stderr);
        return 2;
    }
    model_files files = open_model(argv[1]);
    vocabulary v = read_vocabulary(&files);
    tokens prompt = encode(&v, argv[2]);
    tn_device *dev;
    check(tn_open(NULL, &dev));
    llama m = llama_load(dev, &files, TN_F32, prompt.count);

    tn_tensor ids = tn_from(dev, TN_I32, TN_SHAPE(prompt.count), prompt.ids);
    tn_tensor logits = tn_zeros(dev, TN_F32, TN_SHAPE(prompt.count, tn_size(m.classifier, 0)));
    for (int64_t i = 0; i < prompt.count; i++) {
        tn_scope scope = tn_scope_begin_no_grad();
        tn_assign_slice(logits, TN_INDEX(tn_at(i)), llama_logits(&m, tn_slice_axis(ids, i, i + 1, 0)));
        check(tn_scope_end(scope));
    }
    check(tn_archive_save(2, (const char *[]){"tokens", "logits"}, (tn_tensor[]){ids, logits}, argv[3]));

    tn_close(dev);
    free(m.layers);
    free(prompt.ids);
    free_vocabulary(&v);
    close_model(&files);
    return 0;
}
