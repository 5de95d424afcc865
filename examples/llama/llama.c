/* Continues a prompt with a language model of the Llama family; see docs/transformers.md.
 *
 * MODEL is a published folder, such as that of https://huggingface.co/HuggingFaceTB/SmolLM2-135M-Instruct, or a GGUF
 * file. The continuation goes to stdout, and speeds to stderr. */
#include "model.h"
#include "tokenizer.h"

#include <getopt.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

/* Attention stores its scores, so a prompt is read so many tokens at a time. */
enum { PROMPT_STEP = 512, GPU_BURST = 16 }; /* in tokens */

typedef struct arguments {
    const char *model, *prompt, *device;
    int64_t tokens;
    double temperature;
    tn_dtype type;
    bool is_chat;
} arguments;

static _Noreturn void usage(int status) {
    fputs("usage: llama MODEL PROMPT [--tokens N] [--temperature T] [--type f32|f16|bf16] [--chat] [--device SPEC]\n",
          status ? stderr : stdout);
    exit(status);
}

static double number(const char *flag, bool is_whole) {
    char *end;
    double value = strtod(optarg, &end);
    if (end != optarg && !*end && value >= 0 && value <= INT32_MAX && (!is_whole || value == floor(value)))
        return value;
    fprintf(stderr, "llama: %s takes a %snumber from 0 up, not \"%s\"\n", flag, is_whole ? "whole " : "", optarg);
    usage(2);
}

static tn_dtype type_named(const char *name) {
    const tn_dtype types[] = {TN_F32, TN_F16, TN_BF16};
    for (size_t i = 0; i < sizeof types / sizeof *types; i++)
        if (strcmp(name, tn_dtype_name(types[i])) == 0)
            return types[i];
    usage(2);
}

static arguments parse(int argc, char **argv) {
    static const struct option known[] = {{"tokens", required_argument, NULL, 'n'},
                                          {"temperature", required_argument, NULL, 't'},
                                          {"type", required_argument, NULL, 'y'},
                                          {"chat", no_argument, NULL, 'c'},
                                          {"device", required_argument, NULL, 'd'},
                                          {"help", no_argument, NULL, 'h'},
                                          {0}};
    arguments a = {.tokens = 128, .type = TN_F32};
    for (int flag; (flag = getopt_long(argc, argv, "", known, NULL)) != -1;) {
        if (flag == 'n')
            a.tokens = (int64_t)number("--tokens", true);
        else if (flag == 't')
            a.temperature = number("--temperature", false);
        else if (flag == 'y')
            a.type = type_named(optarg);
        else if (flag == 'c')
            a.is_chat = true;
        else if (flag == 'd')
            a.device = optarg;
        else
            usage(flag == 'h' ? 0 : 2);
    }
    if (argc - optind != 2)
        usage(2);
    a.model = argv[optind];
    a.prompt = argv[optind + 1];
    return a;
}

static double now(void) {
    struct timespec time;
    timespec_get(&time, TIME_UTC);
    return (double)time.tv_sec + (double)time.tv_nsec * 1e-9;
}

/* Feeds the model `text`, and fills `drawn` with the tokens that follow. They stay on the device until the last is
 * queued, so it runs one token while we build the next. */
static void draw(tn_device *dev, llama *m, tokens text, const arguments *a, tn_rng *rng, tokens drawn) {
    tn_categorical_options sampling;
    tn_categorical_defaults(&sampling, sizeof sampling);
    sampling.temperature = a->temperature;
    tn_scope scope = tn_scope_begin_no_grad();
    tn_tensor latest = tn_from(dev, TN_I32, TN_SHAPE(text.count), text.ids), all[GPU_BURST];
    for (int64_t i = 0; i < drawn.count; i++) {
        latest = all[i] = tn_cast(tn_ravel(tn_categorical_with(llama_logits(m, latest), rng, &sampling)), TN_I32);
        tn_eval(1, &latest);
    }
    tn_read(tn_concat((size_t)drawn.count, all, 0), drawn.ids, (size_t)drawn.count * sizeof *drawn.ids);
    check(tn_scope_end(scope));
}

static int64_t least(int64_t a, int64_t b) { return a < b ? a : b; }

static void report(const char *what, int64_t count, double seconds) {
    if (count > 0)
        fprintf(stderr, "%s: %" PRId64 " tokens in %.2f s, %.1f tokens/s\n", what, count, seconds,
                (double)count / seconds);
}

static void generate(tn_device *dev, llama *m, const vocabulary *v, tokens prompt, const arguments *a) {
    tn_device_info info;
    check(tn_device_describe(dev, &info, sizeof info));
    int64_t burst = info.kind == TN_DEVICE_GPU ? GPU_BURST : 1, written = 0, next = 0;
    int32_t ids[GPU_BURST] = {0};
    tokens drawn = {.ids = ids, .count = 1};
    double start = now();
    tn_rng rng = {(uint64_t)(start * 1e6), 0};
    for (int64_t left; (left = prompt.count - m->length) > 0;)
        draw(dev, m, (tokens){.ids = prompt.ids + m->length, .count = least(left, PROMPT_STEP)}, a, &rng, drawn);
    double middle = now();
    while (written < a->tokens && !ends_text(v, ids[next])) {
        int32_t id = ids[next];
        write_token(v, id, stdout);
        if (fflush(stdout) != 0)
            fail("cannot write the text");
        if (++written == a->tokens || (next + 1 == drawn.count && m->length == m->context))
            break;
        if (++next == drawn.count) {
            drawn.count = least(burst, least(a->tokens - written, m->context - m->length));
            draw(dev, m, (tokens){.ids = &id, .count = 1}, a, &rng, drawn);
            next = 0;
        }
    }
    double end = now();
    fprintf(stderr, "\n%s", written < a->tokens && !ends_text(v, ids[next]) ? "the model's context is full\n" : "");
    report("prompt", prompt.count, middle - start);
    report("decoding", m->length - prompt.count, end - middle);
}

int main(int argc, char **argv) {
    arguments a = parse(argc, argv);
    model_files files = open_model(a.model);
    vocabulary v = read_vocabulary(&files);
    char *chat = a.is_chat ? chat_prompt(&v, a.prompt) : NULL;
    tokens prompt = encode(&v, chat ? chat : a.prompt);
    if (prompt.count == 0)
        fail("the prompt is empty");

    tn_device *dev;
    check(tn_open(a.device, &dev));
    llama m = llama_load(dev, &files, a.type, prompt.count + a.tokens);
    close_model(&files);
    if (prompt.count > m.context)
        fail("the prompt has %" PRId64 " tokens, and the model's context %" PRId64, prompt.count, m.context);
    generate(dev, &m, &v, prompt, &a);

    tn_stats stats;
    check(tn_device_stats(dev, &stats, sizeof stats));
    fprintf(stderr, "device: %s, %.0f MB at the peak\n", tn_device_name(dev), (double)stats.bytes_peak / 1e6);
    tn_close(dev);
    free(m.layers);
    free(prompt.ids);
    free(chat);
    free_vocabulary(&v);
    return 0;
}
