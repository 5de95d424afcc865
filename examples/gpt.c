/* Trains the GPT of gpt_model.h on the bytes of a text file, and writes text like it.
 *
 *     gpt TEXT [--steps N] [--checkpoint FILE] [--prompt TEXT] [--device SPEC]
 *
 * The last tenth of the file is held out. Every 250 steps, and at the end, it saves a checkpoint and prints the loss on
 * that part and a sample. A run that finds a checkpoint goes on from there, to the same bits as if it had never
 * stopped. */
#include "training.h"

#include "gpt_model.h"
#include <string.h>

enum { CONTEXT = 128, BATCH = 16, ROUND = 250, WARM_UP = 100, HELD_OUT_BATCHES = 4, SAMPLE = 200 };

typedef struct arguments {
    const char *text, *checkpoint, *prompt, *device;
    long steps;
} arguments;

static arguments parse(int argc, char **argv) {
    static const struct option known[] = {
        {"steps", required_argument, NULL, 's'},  {"checkpoint", required_argument, NULL, 'c'},
        {"prompt", required_argument, NULL, 'p'}, {"device", required_argument, NULL, 'd'},
        {"help", no_argument, NULL, 'h'},         {0}};
    arguments a = {.checkpoint = "gpt.safetensors", .prompt = "\n", .steps = 2000};
    char *rest = "";
    int flag;
    while ((flag = getopt_long(argc, argv, "", known, NULL)) != -1 && flag != 'h' && flag != '?') {
        if (flag == 's')
            a.steps = strtol(optarg, &rest, 10);
        else
            *(flag == 'c' ? &a.checkpoint : flag == 'p' ? &a.prompt : &a.device) = optarg;
    }
    a.text = argv[optind];
    if (flag == -1 && optind == argc - 1 && !*rest && a.steps >= 1 && *a.prompt)
        return a;
    fputs("usage: gpt TEXT [--steps N] [--checkpoint FILE] [--prompt TEXT] [--device SPEC]\n",
          flag == 'h' ? stdout : stderr);
    exit(flag == 'h' ? 0 : 2);
}

static tn_tensor load_bytes(tn_device *dev, const char *path) {
    tn_load_options options;
    tn_load_defaults(&options, sizeof options);
    options.format = TN_FORMAT_RAW;
    options.has_type = true;
    options.type = TN_U8;
    tn_tensor bytes = tn_load_with(dev, path, &options);
    check(tn_check(bytes));
    if (tn_count(bytes) / 10 > CONTEXT)
        return bytes;
    fprintf(stderr, "%s has %d bytes, and training needs at least %d\n", path, (int)tn_count(bytes),
            10 * (CONTEXT + 1));
    exit(1);
}

/* Passages from random places, each with one more byte to predict. */
static tn_tensor passages(tn_tensor text, tn_rng *rng) {
    tn_device *dev = tn_device_of(text);
    tn_tensor starts = tn_integers(dev, TN_I64, TN_SHAPE(BATCH, 1), 0, tn_count(text) - CONTEXT, rng);
    return tn_take(text, tn_add(starts, tn_arange(dev, TN_I64, 0, CONTEXT + 1, 1)), 0);
}

/* It rises, and then falls as one over the root. That needs no last step, so a run can be made longer. */
static double rate_at(int64_t step) {
    double share = (double)(step + 1) / WARM_UP;
    return 3e-3 * fmin(share, 1 / sqrt(share));
}

/* Always of the same passages. */
static double held_out_loss(const gpt *net, tn_tensor text) {
    tn_rng rng = {2, 0};
    double total = 0, loss;
    for (int i = 0; i < HELD_OUT_BATCHES; i++) {
        tn_scope scope = tn_scope_begin_no_grad();
        tn_item(gpt_loss(net, passages(text, &rng)), &loss);
        check(tn_scope_end(scope));
        total += loss;
    }
    return total / HELD_OUT_BATCHES;
}

/* No position sees a later one, so a window that is not full yet may end in anything, and every step has one shape. */
static void print_sample(const gpt *net, const char *prompt, tn_rng rng) {
    tn_categorical_options sampling;
    tn_categorical_defaults(&sampling, sizeof sampling);
    sampling.temperature = 0.8;
    sampling.top_k = 20;
    uint8_t text[2 * CONTEXT + SAMPLE] = {0};
    size_t given = strlen(prompt), length = given < CONTEXT ? given : CONTEXT;
    memcpy(text, prompt + given - length, length);
    fputs(prompt, stdout);
    for (size_t end = length + SAMPLE; length < end; length++) {
        size_t first = length < CONTEXT ? 0 : length - CONTEXT;
        tn_scope scope = tn_scope_begin_no_grad();
        tn_tensor logits =
            gpt_logits(net, tn_from(tn_device_of(net->tokens), TN_U8, TN_SHAPE(1, CONTEXT), text + first));
        tn_tensor last =
            tn_take(logits, tn_full(tn_device_of(logits), TN_I64, TN_SCALAR, (double)(length - first - 1)), 0);
        tn_read(tn_cast(tn_categorical_with(last, &rng, &sampling), TN_U8), &text[length], 1);
        check(tn_scope_end(scope));
        bool is_control = text[length] < ' ' && text[length] != '\n' && text[length] != '\t';
        putchar(is_control ? '?' : text[length]);
    }
    puts("\n");
}

int main(int argc, char **argv) {
    arguments a = parse(argc, argv);
    tn_device *dev = open_device(a.device);
    tn_tensor text = load_bytes(dev, a.text);
    int64_t split = tn_count(text) - tn_count(text) / 10;
    tn_tensor train = tn_slice_axis(text, 0, split, 0), held_out = tn_slice_axis(text, split, tn_count(text), 0);

    tn_rng rng = {1, 0};
    tn_parameters *parameters;
    tn_optimizer *adamw;
    tn_optimizer_options options;
    tn_optimizer_defaults(&options, sizeof options);
    options.beta2 = 0.99;
    options.weight_decay = 0.1;
    options.max_norm = 1;
    check(tn_parameters_create(&parameters));
    gpt_sizes sizes = {.layers = 4, .width = 128, .heads = 4, .vocabulary = 256, .context = CONTEXT};
    gpt net = gpt_create(dev, TN_F32, sizes, parameters, &rng);
    check(tn_optimizer_create_with(parameters, TN_ADAMW, rate_at(0), &adamw, &options));
    if (access(a.checkpoint, F_OK) == 0) {
        check(tn_checkpoint_load(parameters, adamw, &rng, a.checkpoint));
        printf("resuming from %s after step %ld\n", a.checkpoint, (long)tn_optimizer_steps(adamw));
    }
    if (tn_optimizer_steps(adamw) >= a.steps)
        print_sample(&net, a.prompt, rng);

    double start = seconds();
    for (long step = (long)tn_optimizer_steps(adamw) + 1; step <= a.steps; step++) {
        bool ends_round = step % ROUND == 0 || step == a.steps;
        tn_scope scope = tn_scope_begin();
        tn_tensor loss = gpt_loss(&net, passages(train, &rng));
        tn_optimizer_set_rate(adamw, rate_at(step - 1));
        tn_minimize(adamw, loss);
        double value;
        tn_item(loss, &value);
        check(tn_scope_end(scope));
        if (ends_round || isatty(STDOUT_FILENO))
            printf("%sstep %ld/%ld  %.1f s  loss %.4f", isatty(STDOUT_FILENO) ? "\r" : "", step, a.steps,
                   seconds() - start, value);
        if (ends_round) {
            check(tn_checkpoint_save(parameters, adamw, &rng, a.checkpoint));
            printf("  held out %.4f\n", held_out_loss(&net, held_out));
            print_sample(&net, a.prompt, rng);
        }
        fflush(stdout);
    }
    tn_optimizer_free(adamw);
    tn_parameters_free(parameters);
    tn_close(dev);
    return 0;
}
