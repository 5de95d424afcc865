/* The report of `tenon devices --check`. */
#ifndef CLI_SELF_CHECK_H
#define CLI_SELF_CHECK_H

#include "cli.h"

/* Runs a device's self-check, and says whether it passed. With `json` it gives the report there. With NULL it prints
 * each line as soon as it is known, so that the last one shows where a driver crashed. */
bool cli_self_check(const char *spec, json_t **json);

#endif
