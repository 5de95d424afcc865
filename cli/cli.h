/* What the commands of `tenon` share: flags, messages, JSON and exit statuses. */
#ifndef CLI_CLI_H
#define CLI_CLI_H

#include <jansson.h>
#include <stdio.h>
#include <tenon/io.h>
#include <tenon/tenon.h>

#if defined(__GNUC__)
#define CLI_PRINTF(format_index, first) __attribute__((format(printf, format_index, first)))
#else
#define CLI_PRINTF(format_index, first)
#endif

#define COUNT(array) (sizeof(array) / sizeof *(array))

enum { STATUS_DONE = 0, STATUS_FAILED = 1, STATUS_USAGE = 2, STATUS_NOT_CONVERGED = 3 };

enum { MAX_FLAGS = 40 };

/* Given as `--name VALUE`, `--name=VALUE` or `-l VALUE`, before or after the operands. The last one counts. */
typedef struct cli_flag {
    const char *name;  /* without dashes */
    char letter;       /* or 0 */
    const char *value; /* its placeholder in the help, such as "FILE"; NULL for a switch */
    const char *help;
} cli_flag;

typedef struct cli_arguments {
    const char *device; /* NULL unless given */
    bool json;
    const char *flags[MAX_FLAGS]; /* in the order of the command's own: NULL if absent, and "" for a switch */
    int operand_count;
    char **operands;
} cli_arguments;

/* Every command also takes --device, --json and --help. A word with one dash that is no flag's letter, such as "-x",
 * is an operand if the command says so. */
typedef struct cli_command {
    const char *name;
    const char *operands; /* for the usage line, such as "A [B]"; NULL if it takes none */
    const char *summary;  /* one line */
    cli_flag flags[MAX_FLAGS];
    int least_operands, most_operands; /* -1 for any number */
    bool dashed_operands;
    void (*more_help)(void); /* prints what follows the flags; may be NULL */
    int (*run)(const cli_arguments *arguments);
} cli_command;

/* X(name) for each `const cli_command NAME_command`, in the order of the help. */
#define CLI_COMMANDS(X) X(devices) X(eval) X(run) X(solve) X(eigen) X(bench) X(tune)

#define X(name) extern const cli_command name##_command;
CLI_COMMANDS(X)
#undef X

/* Each prints "tenon: MESSAGE" on stderr, and returns the status to exit with. */
int cli_fail(const char *format, ...) CLI_PRINTF(1, 2);
int cli_usage_error(const char *format, ...) CLI_PRINTF(1, 2);
int cli_library_failure(void); /* of tn_error() */

/* tn_error(), without the function's name. */
const char *cli_library_message(void);

/* Reads a flag's value, and leaves `*out` alone if `text` is NULL. False after a usage error has been printed. */
bool cli_real(const char *flag, const char *text, double *out);                  /* finite and not negative */
bool cli_integer(const char *flag, const char *text, int64_t *out);              /* not negative */
bool cli_count(const char *flag, const char *text, int32_t least, int32_t *out); /* up to 2^31 - 1 */

/* Checks an output's name, which may be NULL, before long work. False after a message has been printed. */
bool cli_can_save(const char *path);

/* Opens the device that the arguments name. If that is `auto`, and the GPU failed its self-check or lacks the f64 that
 * the work needs, it opens `host` and says so. False after a message has been printed. */
bool cli_open(const cli_arguments *arguments, bool needs_f64, tn_device **dev);

/* Loads a file, and says on stderr how many empty rows of a table were skipped, followed by `advice`. */
tn_tensor cli_load(tn_device *dev, const char *path, tn_load_options options, const char *advice);

/* Prints a document on stdout and frees it. NULL counts as having run out of memory. Returns the exit status. */
int cli_print_json(json_t *document);

/* A JSON number, or null for NaN and infinities. */
json_t *cli_json_real(double value);

#endif
