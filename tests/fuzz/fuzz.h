/* One target for each parser that Tenon wrote. libfuzzer.c feeds them new inputs, and test_fuzz_targets.c old ones. */
#ifndef TESTS_FUZZ_FUZZ_H
#define TESTS_FUZZ_FUZZ_H

#include <tenon/tenon.h>

typedef void fuzz_input(const char *bytes, size_t count);

typedef struct fuzz_target {
    const char *name;
    fuzz_input *run;                /* aborts if Tenon breaks a promise */
    void (*seed)(fuzz_input *take); /* gives well-formed inputs to start from */
} fuzz_target;

/* Ends in a NULL. */
extern const fuzz_target *const fuzz_targets[];
extern const fuzz_target fuzz_expression, fuzz_npy, fuzz_safetensors, fuzz_gguf, fuzz_market, fuzz_table, fuzz_idx,
    fuzz_onnx, fuzz_profile;

/* Between these two, targets may run. They keep their files in `folder`, which the caller removes. */
void fuzz_begin(const char *folder);
void fuzz_end(void);

/* Runs a target in a scope, after which it must hold no memory on the device. */
void fuzz_run(const fuzz_target *target, const char *bytes, size_t count);

/* The host, with so little memory that an input which asks for much is refused. */
extern tn_device *fuzz_device;

/* Whether no step towards `t` has more elements than this. A short input can ask for days of work, and that is no
 * fault. */
enum { FUZZ_ELEMENTS = 4096 };
bool fuzz_is_quick(tn_tensor t);

/* The path of a file in the folder. It lasts until the next call. */
const char *fuzz_path(const char *name);

/* Whether a call succeeded. A failure must be one that bad input can cause, and have a message. */
bool accepted(tn_status status);

#define REQUIRE(condition) ((condition) ? (void)0 : fuzz_fail(#condition, __FILE__, __LINE__))
_Noreturn void fuzz_fail(const char *condition, const char *file, int line);

#endif
