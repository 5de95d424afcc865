/* Arguments against parameters. A driver checks only sizes, and takes an int for a float without a word. */
#include "base/dtype.h"
#include "user_kernel/opencl/user_kernel.h"
#include <inttypes.h>
#include <string.h>

typedef enum fit { FITS, DIFFERS, UNKNOWN /* a struct, a typedef or void, which is the user's to get right */ } fit;

/* Whether `declared` is `scalar`, a vector of it, or a pointer to either. */
static bool made_of(const char *declared, const char *scalar) {
    size_t length = strlen(scalar);
    return strncmp(declared, scalar, length) == 0 && declared[length + strspn(declared + length, "123468* ")] == '\0';
}

static fit type_fit(const char *declared, tn_dtype type) {
    if (made_of(declared, "half"))
        return type == TN_F16 ? FITS : DIFFERS;
    if (made_of(declared, tn__types[type].opencl_name))
        return FITS;
    for (int other = 0; other < TN__TYPE_COUNT; other++)
        if (made_of(declared, tn__types[other].opencl_name))
            return DIFFERS;
    return UNKNOWN;
}

tn__scalar tn__arg_scalar(const tn_arg *arg) {
    tn_dtype from = arg->role == TN__ARG_FLOAT ? TN_F64 : arg->role == TN__ARG_INT ? TN_I64 : TN_U64;
    return tn__scalar_cast((tn__scalar){arg->value}, from, (tn_dtype)arg->type);
}

static tn_status check_scalar(const tn__kernel_parameter *parameter, const tn_arg *arg) {
    tn_dtype type = (tn_dtype)arg->type;
    bool real = arg->role == TN__ARG_FLOAT;
    if (!tn__is_type(type) || !(real ? type == TN_F32 || type == TN_F64 : tn__is_integer(type)))
        return tn__raise(TN_ERR_TYPE, "%s takes %s, not %s", real ? "tn_arg_float" : "an integer argument",
                         real ? "f32 or f64" : "an integer type", tn_dtype_name(type));
    if (type_fit(parameter->type, type) == DIFFERS)
        return tn__raise(TN_ERR_TYPE, "it got a scalar of %s", tn_dtype_name(type));
    bool high_bit = arg->value >> 63, signed_value = arg->role == TN__ARG_INT;
    if (!real && (tn__arg_scalar(arg).u64 != arg->value || (high_bit && signed_value != tn__is_signed(type))))
        return tn__raise(TN_ERR_ARGUMENT, "the value does not fit in %s", tn_dtype_name(type));
    return TN_OK;
}

static tn_status check_tensor(const tn_kernel *kernel, const tn__cl *cl, const tn__kernel_parameter *parameter,
                              const tn_arg *arg) {
    tn__tensor_info info;
    if (!tn__inspect_tensor(tn__arg_tensor(arg), &info))
        return tn__frame_status();
    if (info.device != kernel->device)
        return tn__raise(TN_ERR_DEVICE, "the tensor is on another device than the kernel");
    if (type_fit(parameter->type, info.type) == DIFFERS)
        return tn__raise(TN_ERR_TYPE, "it got %s", tn__tensor_label(&info).text);
    if (parameter->read_only == tn__arg_is_written(arg))
        return tn__raise(TN_ERR_ARGUMENT, parameter->read_only ? "it is const, so the tensor must be an input"
                                                               : "the tensor is an input, so declare it const");
    uint64_t bytes = (uint64_t)info.count * tn__types[info.type].size, limit = cl->base.info.constant_bytes;
    if (parameter->space == CL_KERNEL_ARG_ADDRESS_CONSTANT && bytes > limit)
        return tn__raise(TN_ERR_UNSUPPORTED, "%s is more than the device's %" PRIu64 " bytes of constant memory",
                         tn__tensor_label(&info).text, limit);
    return TN_OK;
}

static const char *kind_given(const tn_arg *arg) {
    return tn__arg_is_tensor(arg) ? "a tensor" : arg->role == TN__ARG_LOCAL ? "local memory" : "a value";
}

/* NULL for images, samplers and pipes. */
static const char *kind_wanted(const tn__kernel_parameter *parameter) {
    if (parameter->space == CL_KERNEL_ARG_ADDRESS_LOCAL)
        return "local memory";
    if (parameter->space == CL_KERNEL_ARG_ADDRESS_PRIVATE)
        return strcmp(parameter->type, "sampler_t") == 0 || strncmp(parameter->type, "image", 5) == 0 ? NULL
                                                                                                      : "a value";
    return strchr(parameter->type, '*') ? "a tensor" : NULL;
}

static tn_status check_one(const tn_kernel *kernel, const tn__cl *cl, const tn__kernel_parameter *parameter,
                           const tn_arg *arg) {
    const char *wanted = kind_wanted(parameter);
    if (arg->role < TN__ARG_IN || arg->role > TN__ARG_LOCAL)
        return tn__raise(TN_ERR_ARGUMENT, "no tn_arg_ function made this argument");
    if (!wanted)
        return tn__raise(TN_ERR_UNSUPPORTED, "Tenon cannot pass this type");
    if (strcmp(wanted, kind_given(arg)) != 0)
        return tn__raise(TN_ERR_TYPE, "it takes %s, and got %s", wanted, kind_given(arg));
    if (tn__arg_is_tensor(arg))
        return check_tensor(kernel, cl, parameter, arg);
    if (arg->role != TN__ARG_BYTES && arg->role != TN__ARG_LOCAL)
        return check_scalar(parameter, arg);
    return arg->value && (arg->data || arg->role == TN__ARG_LOCAL) ? TN_OK
                                                                   : tn__raise(TN_ERR_ARGUMENT, "it got no bytes");
}

static tn_status check_together(const tn_kernel *kernel, const tn__cl *cl, size_t count, const tn_arg *args) {
    uint64_t limit = cl->base.info.local_bytes, arguments = 0;
    for (size_t i = 0; i < count; i++) {
        if (args[i].role == TN__ARG_LOCAL)
            arguments += args[i].value > limit ? limit + 1 : args[i].value;
        for (size_t j = 0; j < i; j++)
            if (tn__arg_is_written(&args[i]) && tn__arg_is_written(&args[j]) && args[i].value == args[j].value)
                return tn__raise(TN_ERR_ARGUMENT, "%s would write one tensor as both %s and %s", kernel->name,
                                 kernel->parameters[j].name, kernel->parameters[i].name);
    }
    if (kernel->local_bytes + arguments > limit)
        return tn__raise(TN_ERR_UNSUPPORTED, "%s needs more than the device's %" PRIu64 " bytes of local memory",
                         kernel->name, limit);
    return TN_OK;
}

tn_status tn__check_arguments(const tn_kernel *kernel, const tn__cl *cl, size_t count, const tn_arg *args) {
    if (count != kernel->parameter_count || (count && !args))
        return tn__raise(TN_ERR_ARGUMENT, "%s takes %zu arguments, and got %zu", kernel->name, kernel->parameter_count,
                         args ? count : 0);
    for (size_t i = 0; i < count; i++) {
        const tn__kernel_parameter *parameter = &kernel->parameters[i];
        tn_status status = check_one(kernel, cl, parameter, &args[i]);
        if (status != TN_OK)
            return tn__raise(status, "argument %zu of %s is %s %s: %s", i, kernel->name, parameter->type,
                             parameter->name, tn__cause());
    }
    return check_together(kernel, cl, count, args);
}
