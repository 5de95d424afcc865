/* For work of the library's own that takes gradients, whatever scope its caller is in. */
#ifndef TN_RUNTIME_HISTORY_H
#define TN_RUNTIME_HISTORY_H

/* Has the rest of the innermost frame keep history. */
void tn__resume_history(void);

#endif
