/* Running one of Tenon's own helper programs, and talking to it. Nothing here raises: a helper only ever saves time. */
#ifndef TN_BASE_OS_PROCESS_H
#define TN_BASE_OS_PROCESS_H

#include <stdbool.h>
#include <stddef.h>

typedef struct tn__process {
    int id, socket; /* which is its standard input, and takes its answers too */
} tn__process;

/* Starts libexec/tenon/NAME, from the folder of the file that holds this code or from one of the two above it. All of
 * that path must belong to the owner of that file or to root, and not be writable by everybody. */
bool tn__os_start_helper(const char *name, const char *argument, tn__process *process);

bool tn__os_tell(const tn__process *process, const void *data, size_t bytes);

/* Waits for one byte. */
typedef enum tn__answer { TN__ANSWERED, TN__SILENT, TN__GONE } tn__answer;
tn__answer tn__os_listen(const tn__process *process, int milliseconds);

/* Returns once it has ended. */
void tn__os_end_helper(const tn__process *process);

#endif
