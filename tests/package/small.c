/* What scripts/check-small runs on the small library, in a folder of its own: what remains works, and the rest is
 * refused. */
#include <stdio.h>
#include <tenon/tenon.h>

static bool round_trip(tn_tensor t, const char *path) {
    double same = 0;
    return tn_save(t, path) == TN_OK &&
           tn_item(tn_array_equal(tn_load(tn_device_of(t), path), t, false), &same) == TN_OK && same == 1;
}

int main(void) {
    tn_device *dev;
    tn_onnx *model;
    if (tn_open("host", &dev) != TN_OK)
        return 1;
    tn_tensor x = tn_ones(dev, TN_F32, TN_SHAPE(3, 3)), y = tn_softmax(tn_matmul(x, x), -1);
    bool passed = round_trip(y, "y.npy") && round_trip(y, "y.safetensors") &&
                  tn_save(y, "y.npz") == TN_ERR_UNSUPPORTED && tn_save(y, "y.npy.gz") == TN_ERR_UNSUPPORTED &&
                  tn_check(tn_load(dev, "y.npz")) == TN_ERR_UNSUPPORTED &&
                  tn_check(tn_load(dev, "y.csv")) == TN_ERR_UNSUPPORTED &&
                  tn_onnx_open(dev, "y.onnx", &model) == TN_ERR_UNSUPPORTED;
    if (!passed)
        fprintf(stderr, "The small library failed. The latest message: %s\n", tn_error());
    tn_close(dev);
    return !passed;
}
