/* Everything that Tenon asks of the operating system beyond ISO C. A port replaces the files os*.c. */
#ifndef TN_BASE_OS_H
#define TN_BASE_OS_H

#include "base/text.h"
#include <errno.h>
#include <stdio.h>

/* The process's mutexes. One may be taken while holding those listed before it. */
typedef enum tn__mutex {
    TN__RUNTIME_MUTEX,
    TN__DISCOVERY_MUTEX,
    TN__BLAS_MUTEX,
    TN__ADDRESS_SPACE_MUTEX, /* held from finding that there is room until a library has taken it */
    TN__DIRECT_SOLVER_MUTEX,
    TN__MUTEX_COUNT
} tn__mutex;
void tn__os_lock(tn__mutex mutex);
void tn__os_unlock(tn__mutex mutex);
void tn__os_reset_mutex(tn__mutex mutex); /* in the child of a fork */

/* Each mutex has a condition variable. Both calls need the mutex. */
void tn__os_wait(tn__mutex mutex);
void tn__os_notify(tn__mutex mutex);

/* Not zero, and no other living thread's. It costs one instruction where the compiler can read the thread pointer. */
#if (defined __x86_64__ || defined __aarch64__) && (__GNUC__ >= 11 || defined __clang__)
static inline uintptr_t tn__os_thread_identity(void) { return (uintptr_t)__builtin_thread_pointer(); }
#else
static inline uintptr_t tn__os_thread_identity(void) { return (uintptr_t)&errno; }
#endif

/* Has `cleanup` called when this thread ends. There is one such function for each thread. */
void tn__os_at_thread_exit(void (*cleanup)(void));

/* A monotonic clock. */
double tn__os_seconds(void);

/* Asks that a block of memory, if it is large, be given huge pages, which are touched for the first time far faster. */
void tn__os_prefer_huge_pages(void *memory, size_t bytes);

/* Memory for tensors: aligned to 64 bytes, and in huge pages when it is large. NULL if there is none. Its release must
 * name the same size. */
void *tn__os_allocate(size_t bytes);
void tn__os_release(void *memory, size_t bytes);

/* Whether this much more memory could be mapped just now. */
bool tn__os_has_address_space(size_t bytes);

/* What the system says of its processor and memory; 0 or "" where it says nothing. */
typedef struct tn__machine {
    char processor[128], vendor[128];
    uint32_t clock_mhz;
    uint64_t memory_bytes, cache_bytes;
} tn__machine;
void tn__os_machine(tn__machine *machine);

/* Whether a shared library of this name can be loaded. */
bool tn__os_has_library(const char *name);

/* Loads a library for good, without showing its symbols to the rest of the process, and finds one of them; or raises.
 * If the process has the symbol `rival` already, the library is also kept from seeing the process's. */
tn_status tn__os_private_symbol(const char *library, const char *name, const char *rival, void **symbol);

/* Calls `visit` with the path, size and modification time of each regular file in a folder, if it can be read. */
void tn__os_each_file(const char *folder, void (*visit)(const char *path, uint64_t bytes, int64_t modified, void *user),
                      void *user);

/* Appends $XDG_CACHE_HOME/tenon, else ~/.cache/tenon, to the empty `path`, and makes that folder. False if there is
 * none, or if anybody else could write to it. */
bool tn__os_cache_folder(tn__text *path);

/* Opens a file to read, and gives its size, or UINT64_MAX for a pipe. A folder is refused. */
tn_status tn__os_open(const char *path, FILE **file, uint64_t *bytes);

/* Appends to the empty `path` where the relative `name` leads from `folder`, with all links followed. Raises unless
 * that is a regular file inside the folder. */
tn_status tn__os_file_inside(const char *folder, const char *name, tn__text *path);

/* A file that takes the place of `path` whole or not at all. Write to `file`. */
typedef struct tn__replacement {
    FILE *file;
    char *path, *temporary;
    bool is_named; /* it is written under its temporary name */
    int slot;      /* of that name, in the list that tn__os_remove_temporaries reads */
} tn__replacement;
tn_status tn__os_replace_begin(const char *path, tn__replacement *replacement);

/* If `status` is TN_OK, flushes the file to the disk and renames it; else removes it. Returns the outcome. */
tn_status tn__os_replace_end(tn__replacement *replacement, tn_status status);

/* Removes the files of all replacements under way. A signal handler may call it. */
void tn__os_remove_temporaries(void);

/* Another descriptor of an open file, for a library that takes one and closes it; or -1. */
int tn__os_duplicate(FILE *file);
void tn__os_close(int descriptor);

/* Between these two, this thread reads and prints numbers in the "C" locale. Pass on what the first returns. */
void *tn__os_c_locale_begin(void);
void tn__os_c_locale_end(void *previous);

#endif
