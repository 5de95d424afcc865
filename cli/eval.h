/* The tensors in files and in JSON that `tenon run` has in common with `tenon eval`. */
#ifndef CLI_EVAL_H
#define CLI_EVAL_H

#include "cli.h"

bool is_archive(const char *path);

/* Loads FILE or FILE:KEY. The options' type counts only for a file that has none of its own. */
tn_tensor load_operand(tn_device *dev, const char *file, tn_load_options options);

/* The type, the shape, and perhaps the elements. `*document` is NULL if memory ran out. */
tn_status tensor_json(tn_tensor t, bool with_data, json_t **document);

#endif
