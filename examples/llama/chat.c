/* A model's chat template is a Jinja program. This does not run it, but knows two families by their markers. */
#include "tokenizer.h"

#include <string.h>

/* The system's turn that a ChatML template has as a literal, for chats that bring none; or "". */
static json_t *usual_system_turn(const char *template) {
    static const char opening[] = "<|im_start|>system", closing[] = "<|im_end|>";
    for (const char *text = template; (text = strstr(text, opening));) {
        text += strlen(opening);
        text += strncmp(text, "\\n", 2) == 0 ? 2 : *text == '\n';
        const char *end = strstr(text, closing);
        if (end && strcspn(text, "{+~\\") > (size_t)(end - text))
            return json_sprintf("%s\n%.*s%s\n", opening, (int)(end - text), text, closing);
    }
    return json_string("");
}

char *chat_prompt(const vocabulary *v, const char *message) {
    const char *template = json_string_value(v->chat_template), *before, *after;
    if (!template)
        fail("the model has no chat template");
    if (strstr(template, "<|im_start|>")) {
        before = "<|im_start|>user\n";
        after = "<|im_end|>\n<|im_start|>assistant\n";
    } else if (strstr(template, "<|start_header_id|>")) {
        before = "<|start_header_id|>user<|end_header_id|>\n\n";
        after = "<|eot_id|><|start_header_id|>assistant<|end_header_id|>\n\n";
    } else {
        fail("the model's chat template is neither ChatML nor Llama 3's; write the turns into the prompt");
    }
    json_t *system = usual_system_turn(template);
    size_t size = json_string_length(system) + strlen(before) + strlen(message) + strlen(after) + 1;
    char *prompt = allocate(size, 1);
    snprintf(prompt, size, "%s%s%s%s", system ? json_string_value(system) : "", before, message, after);
    json_decref(system);
    return prompt;
}
