/* A generated kernel's parameters. It takes its pointers one by one, and all its numbers as one struct. */
#include "backend/opencl/emit/writer.h"

void tn__write_parameter(tn__writer *writer, const char *type, const char *name, tn__binding binding) {
    const char *comma = writer->binding_count ? ", " : "";
    tn__text_format(&writer->parameters, "%s%s %s", comma, type, name);
    tn__text_format(&writer->arguments, "%s%s", comma, name);
    if (binding.source == TN__BIND_POINTER) {
        tn__text_format(&writer->pointers, ", %s %s", type, name);
        tn__text_format(&writer->unpacking, " RESOLVE(%s);", name);
    } else {
        tn__text_format(&writer->members[binding.bytes == 4], " %s %s;", type, name);
        tn__text_format(&writer->unpacking, " const %s %s = numbers.%s;", type, name, name);
    }
    if (writer->binding_count < TN__MAX_BINDINGS)
        writer->bindings[writer->binding_count] = binding;
    writer->binding_count++;
}

void tn__write_number(tn__writer *writer, const char *name, tn__binding binding) {
    binding.bytes = writer->form.wide ? 8 : 4;
    tn__write_parameter(writer, "index_t", name, binding);
}

void tn__write_divisor(tn__writer *writer, const char *name, tn__binding binding) {
    tn__write_number(writer, name, binding);
    binding.form = TN__AS_MAGIC;
    tn__write_number(writer, tn__phrase_of("%s_magic", name).text, binding);
    binding.form = TN__AS_SHIFT;
    binding.bytes = 4;
    tn__write_parameter(writer, "uint", tn__phrase_of("%s_shift", name).text, binding);
}

void tn__write_pointer(tn__writer *writer, const char *type, const char *name, const char *offset_name, int slot) {
    tn__write_parameter(writer, type, name,
                        (tn__binding){.source = TN__BIND_POINTER, .slot = (int8_t)slot, .bytes = sizeof(cl_mem)});
    tn__write_number(writer, offset_name, (tn__binding){.source = TN__BIND_OFFSET, .slot = (int8_t)slot});
}

void tn__write_operand(tn__writer *writer, int slot) {
    const tn__operand_note *operand = &writer->operands[slot];
    tn__phrase type =
        tn__phrase_of("global %s%s *", operand->stored ? "" : "const ", tn__types[operand->type].opencl_name);
    tn__write_pointer(writer, type.text, tn__phrase_of("memory%d", slot).text, tn__phrase_of("offset%d", slot).text,
                      slot);
}

/* Of the pointers, or of the struct, which is padded to its alignment. */
static size_t bytes_of(const tn__writer *writer, bool pointers) {
    size_t bytes = 0, alignment = 4;
    for (size_t i = 0; i < writer->binding_count; i++)
        if ((writer->bindings[i].source == TN__BIND_POINTER) == pointers) {
            bytes += writer->bindings[i].bytes;
            alignment = tn__max_size(alignment, writer->bindings[i].bytes);
        }
    return (bytes + alignment - 1) / alignment * alignment;
}

static const char *text_of(const tn__text *text) { return text->data ? text->data : ""; }

tn_status tn__define_parameters(const tn__writer *writer, size_t argument_bytes, tn__text *source) {
    const tn__text *texts[] = {&writer->parameters, &writer->arguments,  &writer->pointers,
                               &writer->members[0], &writer->members[1], &writer->unpacking};
    for (size_t i = 0; i < sizeof texts / sizeof *texts; i++)
        TN__TRY(tn__text_check(texts[i]));
    if (writer->binding_count > TN__MAX_BINDINGS || bytes_of(writer, true) + bytes_of(writer, false) > argument_bytes)
        return tn__raise(TN_ERR_UNSUPPORTED, "a kernel needs more than the device's %zu bytes of arguments",
                         argument_bytes);

    tn__text_format(source, "#define RESOLVE(pointer) %s\n#define UNPACK%s\n",
                    writer->form.arena_relative ? "pointer = pointer ? pointer : arena" : "",
                    text_of(&writer->unpacking));
    if (writer->binding_count == 0)
        return TN_OK;
    tn__text_format(source, "typedef struct {%s%s } Numbers;\n", text_of(&writer->members[0]),
                    text_of(&writer->members[1]));
    tn__text_format(source, "#define KERNEL_PARAMETERS const Numbers numbers%s%s\n", text_of(&writer->pointers),
                    writer->form.arena_relative ? ", global void *arena" : "");
    tn__text_format(source, "#define PROGRAM_PARAMETERS %s\n#define PROGRAM %s\n", writer->parameters.data,
                    writer->arguments.data);
    return TN_OK;
}

/* Members of 8 bytes, members of 4, and pointers. */
static int rank_of(const tn__binding *binding) { return binding->source == TN__BIND_POINTER ? 2 : binding->bytes == 4; }

size_t tn__order_bindings(const tn__writer *writer, tn__binding *bindings) {
    for (int rank = 0; rank < 3; rank++)
        for (size_t i = 0; i < writer->binding_count; i++)
            if (rank_of(&writer->bindings[i]) == rank)
                *bindings++ = writer->bindings[i];
    return bytes_of(writer, false);
}
