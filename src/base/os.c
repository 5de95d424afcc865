#define _GNU_SOURCE /* NOLINT(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): libc reads this name */
#include "base/os.h"

#include <dirent.h>
#include <dlfcn.h>
#include <locale.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

static pthread_mutex_t mutexes[TN__MUTEX_COUNT] = {PTHREAD_MUTEX_INITIALIZER, PTHREAD_MUTEX_INITIALIZER,
                                                   PTHREAD_MUTEX_INITIALIZER, PTHREAD_MUTEX_INITIALIZER,
                                                   PTHREAD_MUTEX_INITIALIZER};

void tn__os_lock(tn__mutex mutex) { pthread_mutex_lock(&mutexes[mutex]); }

void tn__os_unlock(tn__mutex mutex) { pthread_mutex_unlock(&mutexes[mutex]); }

static pthread_cond_t conditions[TN__MUTEX_COUNT] = {PTHREAD_COND_INITIALIZER, PTHREAD_COND_INITIALIZER,
                                                     PTHREAD_COND_INITIALIZER, PTHREAD_COND_INITIALIZER};

void tn__os_wait(tn__mutex mutex) { pthread_cond_wait(&conditions[mutex], &mutexes[mutex]); }

void tn__os_notify(tn__mutex mutex) { pthread_cond_broadcast(&conditions[mutex]); }

void tn__os_reset_mutex(tn__mutex mutex) {
    pthread_mutex_init(&mutexes[mutex], NULL);
    pthread_cond_init(&conditions[mutex], NULL);
}

static pthread_once_t started = PTHREAD_ONCE_INIT;
static pthread_key_t exit_key;
static locale_t c_locale;
static _Thread_local void (*thread_cleanup)(void);

static void thread_ends(void *unused) {
    (void)unused;
    thread_cleanup();
}

static void start(void) {
    pthread_key_create(&exit_key, thread_ends);
    c_locale = newlocale(LC_ALL_MASK, "C", (locale_t)0);
}

void tn__os_at_thread_exit(void (*cleanup)(void)) {
    pthread_once(&started, start);
    thread_cleanup = cleanup;
    pthread_setspecific(exit_key, &thread_cleanup);
}

void *tn__os_c_locale_begin(void) {
    pthread_once(&started, start);
    return uselocale(c_locale);
}

void tn__os_c_locale_end(void *previous) { uselocale(previous); }

double tn__os_seconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

enum { HUGE_PAGE = 2 << 20 };

void tn__os_prefer_huge_pages(void *memory, size_t bytes) {
    if (bytes < HUGE_PAGE)
        return;
    size_t into_page = (uintptr_t)memory % (size_t)sysconf(_SC_PAGESIZE);
    madvise((char *)memory - into_page, into_page + bytes, MADV_HUGEPAGE);
}

/* A loop is a third slower if what it reads and what it writes start at the same place in their pages, and so in the
 * same sets of the caches. So each large block starts somewhere else in its first page. */
enum { COLOURED_BYTES = 4096, COLOUR_STEP = 5 * 256 };

void *tn__os_allocate(size_t bytes) {
    static atomic_uint colour;
    void *memory;
    size_t skipped = bytes >= HUGE_PAGE ? atomic_fetch_add(&colour, COLOUR_STEP) % COLOURED_BYTES : 0;
    if (bytes > SIZE_MAX - skipped ||
        posix_memalign(&memory, bytes >= HUGE_PAGE ? HUGE_PAGE : 64, skipped + bytes) != 0)
        return NULL;
    tn__os_prefer_huge_pages(memory, skipped + bytes);
    return (char *)memory + skipped;
}

void tn__os_release(void *memory, size_t bytes) {
    free(memory && bytes >= HUGE_PAGE ? (char *)memory - (uintptr_t)memory % COLOURED_BYTES : memory);
}

bool tn__os_has_address_space(size_t bytes) {
    void *memory = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    return memory != MAP_FAILED && munmap(memory, bytes) == 0;
}

void tn__os_machine(tn__machine *machine) {
    long cache = sysconf(_SC_LEVEL3_CACHE_SIZE);
    *machine = (tn__machine){.memory_bytes = (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)sysconf(_SC_PAGESIZE),
                             .cache_bytes = cache > 0 ? (uint64_t)cache : 0};
    FILE *file = fopen("/proc/cpuinfo", "re");
    char line[256];
    while (file && fgets(line, sizeof line, file) && line[0] != '\n') {
        sscanf(line, "model name : %127[^\n]", machine->processor);
        sscanf(line, "vendor_id : %127[^\n]", machine->vendor);
        if (strncmp(line, "cpu MHz", 7) == 0 && strchr(line, ':'))
            machine->clock_mhz = (uint32_t)strtoul(strchr(line, ':') + 1, NULL, 10);
    }
    if (file)
        fclose(file);
}

bool tn__os_has_library(const char *name) {
    void *library = dlopen(name, RTLD_LAZY | RTLD_LOCAL | RTLD_NODELETE);
    if (library)
        dlclose(library);
    return library != NULL;
}

tn_status tn__os_private_symbol(const char *library, const char *name, const char *rival, void **symbol) {
    void *loaded = dlopen(library, RTLD_NOW | RTLD_LOCAL | (dlsym(RTLD_DEFAULT, rival) ? RTLD_DEEPBIND : 0));
    *symbol = loaded ? dlsym(loaded, name) : NULL;
    return *symbol ? TN_OK : tn__raise(TN_ERR_UNSUPPORTED, "cannot load %s: %s", library, dlerror());
}

void tn__os_each_file(const char *folder, void (*visit)(const char *path, uint64_t bytes, int64_t modified, void *user),
                      void *user) {
    DIR *listing = opendir(folder);
    if (!listing)
        return;
    for (struct dirent *entry = readdir(listing); entry; entry = readdir(listing)) {
        tn__text path = {0};
        struct stat status;
        tn__text_format(&path, "%s/%s", folder, entry->d_name);
        if (!path.failed && stat(path.data, &status) == 0 && S_ISREG(status.st_mode))
            visit(path.data, (uint64_t)status.st_size, status.st_mtime, user);
        tn__text_free(&path);
    }
    closedir(listing);
}

bool tn__os_cache_folder(tn__text *path) {
    const char *cache = secure_getenv("XDG_CACHE_HOME"), *home = secure_getenv("HOME");
    if (cache && cache[0] == '/')
        tn__text_format(path, "%s/tenon", cache);
    else if (home && home[0] == '/')
        tn__text_format(path, "%s/.cache/tenon", home);
    if (!path->data || path->failed)
        return false;
    for (char *slash = strchr(path->data + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        mkdir(path->data, 0700);
        *slash = '/';
    }
    mkdir(path->data, 0700);
    struct stat status;
    return stat(path->data, &status) == 0 && S_ISDIR(status.st_mode) && status.st_uid == geteuid() &&
           !(status.st_mode & (S_IWGRP | S_IWOTH));
}
