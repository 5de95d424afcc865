// The macros that take lists have another definition in C++.
#include <cstdio>
#include <tenon/tenon.h>

int main() {
    tn_device *dev;
    if (tn_open("host", &dev) != TN_OK)
        return 1;
    const std::size_t columns = 3;
    tn_tensor x = tn_ones(dev, TN_F32, TN_SHAPE(2, columns));
    tn_tensor rows = tn_slice(tn_concat(TN_TENSORS(x, x, x), 0), TN_INDEX(tn_range(1, 5)));
    double total;
    tn_item(tn_sum(tn_sum(rows, TN_KEEP_AXES(0)), TN_AXES(0, -1)), &total);
    std::printf("%g\n", total);
    tn_close(dev);
}
