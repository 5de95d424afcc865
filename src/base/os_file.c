/* The part of os.h that opens and replaces files. Where the file system can, a new file has no name until it is whole,
 * so that nothing is left however the process ends. */
#define _GNU_SOURCE /* NOLINT(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): libc reads this name */
#include "base/memory.h"
#include "base/os.h"
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static tn_status file_failure(const char *action, const char *path, int code) {
    char reason[128];
    return tn__raise(TN_ERR_IO, "cannot %s %s: %s", action, path, strerror_r(code, reason, sizeof reason));
}

tn_status tn__os_open(const char *path, FILE **file, uint64_t *bytes) {
    *file = fopen(path, "rbe");
    if (!*file)
        return file_failure("open", path, errno);
    struct stat status;
    int code = fstat(fileno(*file), &status) != 0 ? errno : S_ISDIR(status.st_mode) ? EISDIR : 0;
    if (code) {
        fclose(*file);
        *file = NULL;
        return file_failure("open", path, code);
    }
    *bytes = S_ISREG(status.st_mode) ? (uint64_t)status.st_size : UINT64_MAX;
    return TN_OK;
}

static tn_status real_path(const char *path, char real[PATH_MAX]) {
    return realpath(path, real) ? TN_OK : file_failure("open", path, errno);
}

tn_status tn__os_file_inside(const char *folder, const char *name, tn__text *path) {
    char root[PATH_MAX], real[PATH_MAX];
    struct stat status;
    TN__TRY(real_path(folder, root));
    size_t length = strcmp(root, "/") == 0 ? 0 : strlen(root);
    tn__text_format(path, "%s/%s", folder, name);
    TN__TRY(tn__text_check(path));
    if (name[0] != '/')
        TN__TRY(real_path(path->data, real));
    if (name[0] == '/' || strncmp(real, root, length) != 0 || real[length] != '/')
        return tn__raise(TN_ERR_IO, "%s leads outside the folder %s", name, folder);
    if (stat(real, &status) != 0 || !S_ISREG(status.st_mode))
        return tn__raise(TN_ERR_IO, "%s is not a regular file", path->data);
    path->length = 0;
    tn__text_put(path, real);
    return tn__text_check(path);
}

/* The temporary names of saves under way. Whoever takes one out owns its string. */
static _Atomic(char *) temporaries[64];
static _Atomic pid_t temporaries_owner[TN__COUNT(temporaries)]; /* a forked child must leave its parent's alone */

static int list_temporary(char *name) {
    for (int slot = 0; slot < (int)TN__COUNT(temporaries); slot++)
        if (atomic_compare_exchange_strong(&temporaries[slot], &(char *){NULL}, name)) {
            temporaries_owner[slot] = getpid();
            return slot;
        }
    return -1;
}

void tn__os_remove_temporaries(void) {
    int code = errno;
    for (size_t slot = 0; slot < TN__COUNT(temporaries); slot++) {
        char *name = temporaries_owner[slot] == getpid() ? atomic_exchange(&temporaries[slot], NULL) : NULL;
        if (name)
            unlink(name);
    }
    errno = code;
}

/* The name through which an open file can be linked. */
typedef struct handle_name {
    char text[32];
} handle_name;

static handle_name name_of(int descriptor) {
    handle_name name;
    (void)snprintf(name.text, sizeof name.text, "/proc/self/fd/%d", descriptor);
    return name;
}

/* A file in the folder of `path` that can be given a name later, or -1. */
static int open_unnamed(char *path) {
    char *slash = strrchr(path, '/'), *after = slash ? slash + 1 : path, first = *after;
    *after = '\0';
    int descriptor = open(slash ? path : ".", O_TMPFILE | O_WRONLY | O_CLOEXEC, 0666);
    *after = first;
    if (descriptor < 0 || access(name_of(descriptor).text, F_OK) == 0)
        return descriptor;
    close(descriptor);
    return -1;
}

tn_status tn__os_replace_begin(const char *path, tn__replacement *replacement) {
    static atomic_uint serial;
    struct stat old;
    bool exists = stat(path, &old) == 0;
    if (exists && !S_ISREG(old.st_mode))
        return tn__raise(TN_ERR_IO, "cannot write %s: it is not a regular file", path);
    char *target = realpath(path, NULL); /* so that a symbolic link stays one */
    tn__text temporary = {0};
    tn__text_format(&temporary, "%s.%ld-%u.tmp", target ? target : path, (long)getpid(), serial++);
    *replacement =
        (tn__replacement){.path = tn__copy_string(target ? target : path), .temporary = temporary.data, .slot = -1};
    free(target);
    if (temporary.failed || !replacement->path)
        return tn__os_replace_end(replacement, tn__out_of_memory());
    unlink(temporary.data); /* left by a killed process that had this id */
    replacement->slot = list_temporary(temporary.data);
    int descriptor = open_unnamed(replacement->path);
    replacement->is_named = descriptor < 0;
    if (replacement->is_named)
        descriptor = open(temporary.data, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    replacement->file = descriptor < 0 ? NULL : fdopen(descriptor, "wb");
    if (!replacement->file) {
        tn_status status = file_failure("write", path, errno);
        if (descriptor >= 0)
            close(descriptor);
        return tn__os_replace_end(replacement, status);
    }
    if (exists)
        fchmod(descriptor, old.st_mode & 0777);
    return TN_OK;
}

int tn__os_duplicate(FILE *file) { return fcntl(fileno(file), F_DUPFD_CLOEXEC, 0); }

void tn__os_close(int descriptor) { close(descriptor); }

/* A link cannot replace a file, so then the new one has its temporary name from one system call to the next. */
static bool put_in_place(const tn__replacement *replacement) {
    int descriptor = fileno(replacement->file);
    if (fflush(replacement->file) != 0 || ferror(replacement->file) || fsync(descriptor) != 0)
        return false;
    if (!replacement->is_named) {
        handle_name own = name_of(descriptor);
        if (linkat(AT_FDCWD, own.text, AT_FDCWD, replacement->path, AT_SYMLINK_FOLLOW) == 0)
            return true;
        if (errno != EEXIST || linkat(AT_FDCWD, own.text, AT_FDCWD, replacement->temporary, AT_SYMLINK_FOLLOW) != 0)
            return false;
    }
    return rename(replacement->temporary, replacement->path) == 0;
}

tn_status tn__os_replace_end(tn__replacement *replacement, tn_status status) {
    if (status == TN_OK && !put_in_place(replacement))
        status = file_failure("write", replacement->path, errno);
    if (replacement->file)
        fclose(replacement->file);
    if (status != TN_OK && replacement->path && replacement->temporary)
        unlink(replacement->temporary);
    if (replacement->slot < 0 ||
        atomic_compare_exchange_strong(&temporaries[replacement->slot], &(char *){replacement->temporary}, NULL))
        tn__free(replacement->temporary);
    tn__free(replacement->path);
    *replacement = (tn__replacement){.slot = -1};
    return status;
}
