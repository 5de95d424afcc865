/* Loading files; see suites/files.py. */
#include "harness/harness.h"

static tn_tensor load(job *j) { return tn_load(j->dev, j->text); }

int main(void) { return serve((workload[]){{.name = "load", .run = load}, {0}}); }
