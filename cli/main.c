/* Picks the command, reads its flags, and prints the help. */
#define _POSIX_C_SOURCE 200809L
#include "cli.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <tenon/io.h>

#define X(name) &name##_command,
static const cli_command *const commands[] = {CLI_COMMANDS(X) NULL};
#undef X

enum { DEVICE, JSON, HELP, COMMON_COUNT };

static const cli_flag common_flags[COMMON_COUNT] = {
    [DEVICE] = {"device", 0, "SPEC", "auto, host, gpu, opencl, opencl:N, most-memory, or part of a name"},
    [JSON] = {"json", 0, NULL, "print JSON"},
    [HELP] = {"help", 'h', NULL, "print this help"},
};

static void print_overview(FILE *out) {
    fputs("usage: tenon COMMAND [ARGUMENT ...]\n\nTensor computing on any OpenCL device, or on the CPU.\n\n", out);
    for (size_t i = 0; commands[i]; i++)
        fprintf(out, "  %-9s %s\n", commands[i]->name, commands[i]->summary);
    fputs("\n`tenon COMMAND --help` describes one, and `tenon --version` prints the version.\n", out);
}

/* The common flags, then the command's own; NULL past the last. */
static const cli_flag *flag_at(const cli_command *command, size_t index) {
    if (index < COMMON_COUNT)
        return &common_flags[index];
    index -= COMMON_COUNT;
    return index < MAX_FLAGS && command->flags[index].name ? &command->flags[index] : NULL;
}

static void print_help(const cli_command *command) {
    printf("usage: tenon %s [OPTION ...]%s%s\n\n%s\n\n", command->name, command->operands ? " " : "",
           command->operands ? command->operands : "", command->summary);
    for (size_t i = 0; flag_at(command, i); i++) {
        const cli_flag *flag = flag_at(command, i);
        char letter[] = {'-', flag->letter, ',', '\0'}, spelling[64];
        snprintf(spelling, sizeof spelling, "--%s %s", flag->name, flag->value ? flag->value : "");
        printf("  %3s %-20s %s\n", flag->letter ? letter : "", spelling, flag->help);
    }
    if (command->operands)
        printf("      %-20s %s\n", "--", "end the options");
    if (command->more_help) {
        putchar('\n');
        command->more_help();
    }
}

static bool spells(const char *word, const cli_flag *flag) {
    if (word[1] != '-')
        return word[1] == flag->letter && word[2] == '\0';
    size_t length = strcspn(word + 2, "=");
    return length == strlen(flag->name) && strncmp(word + 2, flag->name, length) == 0;
}

/* Takes the value of the flag at `**words`, and moves on to the last word that it used. */
static int take_value(const cli_flag *flag, char ***words, const char **value) {
    const char *equals = strchr(**words, '=');
    if (!flag->value) {
        *value = "";
        return equals ? cli_usage_error("--%s takes no value", flag->name) : STATUS_DONE;
    }
    *value = equals ? equals + 1 : *++*words;
    return *value ? STATUS_DONE : cli_usage_error("--%s needs a value: %s", flag->name, flag->value);
}

/* Gathers the operands at the front of `arguments->operands`, which starts as all the words. */
static int read_words(const cli_command *command, cli_arguments *arguments, const char *common[COMMON_COUNT]) {
    bool options_ended = false;
    for (char **words = arguments->operands; *words; words++) {
        char *word = *words;
        bool dashed = !options_ended && word[0] == '-' && word[1];
        size_t i = 0;
        while (dashed && flag_at(command, i) && !spells(word, flag_at(command, i)))
            i++;
        if (dashed && strcmp(word, "--") == 0) {
            options_ended = true;
        } else if (dashed && flag_at(command, i)) {
            const char **value = i < COMMON_COUNT ? &common[i] : &arguments->flags[i - COMMON_COUNT];
            if (take_value(flag_at(command, i), &words, value) != STATUS_DONE)
                return STATUS_USAGE;
        } else if (dashed && (word[1] == '-' || !command->dashed_operands)) {
            return cli_usage_error("%s has no option %s; see `tenon %s --help`", command->name, word, command->name);
        } else {
            arguments->operands[arguments->operand_count++] = word;
        }
    }
    return STATUS_DONE;
}

static int start_command(const cli_command *command, char **words) {
    cli_arguments arguments = {.operands = words};
    const char *common[COMMON_COUNT] = {0};
    if (read_words(command, &arguments, common) != STATUS_DONE)
        return STATUS_USAGE;
    if (common[HELP]) {
        print_help(command);
        return STATUS_DONE;
    }
    if (arguments.operand_count < command->least_operands)
        return cli_usage_error("%s needs %s; see `tenon %s --help`", command->name, command->operands, command->name);
    if (command->most_operands >= 0 && arguments.operand_count > command->most_operands)
        return cli_usage_error("%s did not expect \"%s\"; see `tenon %s --help`", command->name,
                               words[command->most_operands], command->name);
    arguments.device = common[DEVICE];
    arguments.json = common[JSON];
    return command->run(&arguments);
}

static int run(char **words) {
    if (strcmp(words[0], "--help") == 0 || strcmp(words[0], "-h") == 0) {
        print_overview(stdout);
        return STATUS_DONE;
    }
    if (strcmp(words[0], "--version") == 0) {
        printf("tenon %s\n", tn_version());
        return STATUS_DONE;
    }
    for (size_t i = 0; commands[i]; i++)
        if (strcmp(words[0], commands[i]->name) == 0)
            return start_command(commands[i], words + 1);
    return cli_usage_error("there is no command \"%s\"; see `tenon --help`", words[0]);
}

static void end_by_signal(int number) {
    tn_remove_temporary_files();
    raise(number);
}

/* A signal that was ignored, as under nohup, stays so. */
static void catch_signals(void) {
    const int numbers[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGXCPU, SIGXFSZ};
    struct sigaction action = {.sa_handler = end_by_signal, .sa_flags = (int)SA_RESETHAND}, before;
    sigfillset(&action.sa_mask);
    for (size_t i = 0; i < COUNT(numbers); i++)
        if (sigaction(numbers[i], NULL, &before) == 0 && before.sa_handler != SIG_IGN)
            sigaction(numbers[i], &action, NULL);
}

int main(int argc, char **argv) {
    if (argc < 2) {
        print_overview(stderr);
        return STATUS_USAGE;
    }
    catch_signals();
    int status = run(argv + 1);
    if ((fflush(stdout) != 0 || ferror(stdout)) && status != STATUS_FAILED)
        return cli_fail("cannot write the output: %s", strerror(errno));
    return status;
}
