/* Giving one tensor the history of another. */
#ifndef TN_AUTOGRAD_HISTORY_H
#define TN_AUTOGRAD_HISTORY_H

#include <tenon/tensor.h>

/* `value`, whose gradient goes to `equal`. That is the same value by other operations, which run only as far as a
 * gradient reads them. */
tn_tensor tn__with_history_of(tn_tensor value, tn_tensor equal);

/* Whether the tensors that this thread makes now keep their history. */
bool tn__may_differentiate(void);

#endif
