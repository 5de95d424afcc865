/* Rounds floats to the planes of quantized.c. Each block of 32 has one scale, which is stored as f16. */
#include "ops/quantized.h"

#include "backend/gemv.h"
#include <tenon/index.h>
#include <tenon/reduce.h>

static tn_tensor in_units_of(tn_tensor blocks, tn_tensor scales) {
    return tn_mul(blocks, tn_where(tn_equal(scales, tn_num(0)), tn_num(0), tn_reciprocal(scales)));
}

/* The largest magnitude becomes 127, and halves round away from zero. */
static void round_to_q8_0(tn_tensor blocks, tn_tensor planes[2]) {
    tn_tensor scales = tn_div(tn_max(tn_abs(blocks), TN_KEEP_AXES(-1)), tn_num(127));
    tn_tensor exact = in_units_of(blocks, scales), whole = tn_trunc(exact);
    planes[TN__SCALES] = tn_cast(scales, TN_F16);
    planes[TN__CODES] = tn_cast(tn_add(whole, tn_trunc(tn_mul(tn_sub(exact, whole), tn_num(2)))), TN_I8);
}

/* The element of the largest magnitude becomes -8, whatever its sign, and a code is 8 more. */
static void round_to_q4_0(tn_tensor blocks, tn_tensor planes[2]) {
    tn_tensor scales = tn_div(tn_take_along_axis(blocks, tn_argmax_abs(blocks, TN_KEEP_AXES(-1)), -1), tn_num(-8));
    tn_tensor codes = tn_cast(tn_minimum(tn_add(in_units_of(blocks, scales), tn_num(8.5)), tn_num(15)), TN_U8);
    tn_tensor high = tn_bitwise_left_shift(tn_slice_axis(codes, 16, 32, -1), tn_int(4));
    planes[TN__SCALES] = tn_cast(scales, TN_F16);
    planes[TN__CODES] = tn_bitwise_or(tn_slice_axis(codes, 0, 16, -1), high);
}

tn_tensor tn_quantize(tn_tensor t, tn_quantization format) {
    tn__enter(__func__);
    tn__tensor_info info;
    uint64_t bytes;
    if (!tn__inspect_tensor(t, &info) || !tn__passes(tn__quantized_bytes(format, &info.shape, &bytes)))
        return tn__leave(TN_NONE);
    if (format != TN_QUANT_Q8_0 && format != TN_QUANT_Q4_0)
        return tn__leave(tn__fail(TN_ERR_UNSUPPORTED, "only Q8_0 and Q4_0 can be made; the other formats only load"));
    if (!tn__is_float(info.type))
        return tn__leave(tn__fail(TN_ERR_TYPE, "the tensor must be floats, but is %s", tn__tensor_label(&info).text));

    bool is_q8 = format == TN_QUANT_Q8_0;
    tn_tensor planes[2];
    tn_shape blocks = tn__plane_shape(format, &info.shape, is_q8 ? TN_SHAPE(32) : TN_SHAPE(1, 32));
    (is_q8 ? round_to_q8_0 : round_to_q4_0)(tn__reshaped(tn__as(t, TN_F32), blocks), planes);
    planes[0] = tn_detach(planes[0]);
    planes[1] = tn_detach(planes[1]);
    tn_eval(2, planes);
    return tn__leave(tn__unpacked(format, &info.shape, planes));
}
