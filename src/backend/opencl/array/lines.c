#include "backend/opencl/array/lines.h"

#include "backend/sorting.h"

extern const char tn__source_prefix[], tn__source_peers[], tn__source_keys[];

void tn__emit_prefix(tn__emitter *emitter, int64_t group, const char *type) {
    tn__emit_define(emitter, "GROUP", group);
    tn__emit_format(emitter, "typedef %s prefix_t;\n", type);
    tn__emit_source(emitter, tn__source_prefix);
}

void tn__emit_peers(tn__emitter *emitter) {
    tn__emit_define(emitter, "VOTES", tn__cl_path_on(emitter->cl, TN__CL_VOTES));
    tn__emit_source(emitter, tn__source_peers);
}

void tn__emit_keys(tn__emitter *emitter, tn_dtype type) {
    static const char *const words[] = {[1] = "uchar", [2] = "ushort", [4] = "uint", [8] = "ulong"};
    tn__emit_format(emitter,
                    "typedef %s bits_t;\ntypedef %s sort_key;\n"
                    "#define SIGN ((sort_key)%#llx)\n#define INFINITE ((sort_key)%#llx)\n",
                    words[tn__types[type].size], words[tn__value_bytes(type)], (unsigned long long)tn__sign_bit(type),
                    (unsigned long long)tn__infinity_bits(type));
    tn__emit_source(emitter, tn__source_keys);
}
