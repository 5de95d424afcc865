/* A first program, as a user would write it: it fits w to images.npy and labels.npy, and saves it as w.npy. */
#include <stdio.h>
#include <tenon/tenon.h>

int main(void) {
    tn_device *dev;
    if (tn_open(NULL, &dev) != TN_OK) {
        fprintf(stderr, "%s\n", tn_error());
        return 1;
    }

    tn_tensor x = tn_load(dev, "images.npy"), y = tn_load(dev, "labels.npy");
    tn_tensor w = tn_zeros(dev, TN_F32, TN_SHAPE(784, 10));

    for (int step = 0; step < 100; step++) {
        tn_scope s = tn_scope_begin();
        tn_tensor loss = tn_cross_entropy(tn_matmul(x, w), y), dw;
        tn_grad(loss, 1, &w, &dw);
        tn_assign(w, tn_sub(w, tn_mul(dw, tn_num(0.1))));
        if (tn_scope_end(s) != TN_OK) {
            fprintf(stderr, "%s\n", tn_error());
            break;
        }
    }
    tn_save(w, "w.npy");
    tn_close(dev);
    return 0;
}
