#define _GNU_SOURCE /* NOLINT(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): libc reads this name */
#include "base/os_process.h"

#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <link.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

static bool find_own_file(char path[PATH_MAX]) {
    static const char inside = 0;
    Dl_info info;
    struct link_map *object;
    return dladdr1(&inside, &info, (void **)&object, RTLD_DL_LINKMAP) &&
           realpath(object->l_name[0] ? object->l_name : "/proc/self/exe", path);
}

static bool step_into(char path[PATH_MAX], const char *name, uid_t owner) {
    size_t length = strlen(path);
    struct stat found;
    return (size_t)snprintf(path + length, PATH_MAX - length, "/%s", name) < PATH_MAX - length &&
           lstat(path, &found) == 0 && (found.st_uid == owner || found.st_uid == 0) && !(found.st_mode & S_IWOTH);
}

static bool find_helper(const char *name, char path[PATH_MAX]) {
    enum { FOLDERS = 3 };
    struct stat own;
    if (getauxval(AT_SECURE) || !find_own_file(path) || stat(path, &own) != 0)
        return false;
    char *end = strrchr(path, '/');
    for (int tried = 0; end && tried < FOLDERS; tried++, end = strrchr(path, '/')) {
        *end = '\0';
        if (step_into(path, "libexec", own.st_uid) && step_into(path, "tenon", own.st_uid) &&
            step_into(path, name, own.st_uid))
            return true;
        *end = '\0';
    }
    return false;
}

bool tn__os_start_helper(const char *name, const char *argument, tn__process *process) {
    char path[PATH_MAX];
    int ends[2];
    if (!find_helper(name, path) || socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return false;
    posix_spawn_file_actions_t actions;
    bool started = false;
    if (posix_spawn_file_actions_init(&actions) == 0) {
        started =
            posix_spawn_file_actions_adddup2(&actions, ends[1], STDIN_FILENO) == 0 &&
            posix_spawn(&process->id, path, &actions, NULL, (char *[]){path, (char *)argument, NULL}, environ) == 0;
        posix_spawn_file_actions_destroy(&actions);
    }
    process->socket = ends[0];
    close(ends[1]);
    if (!started)
        close(ends[0]);
    return started;
}

bool tn__os_tell(const tn__process *process, const void *data, size_t bytes) {
    for (size_t done = 0; done < bytes;) {
        ssize_t sent = send(process->socket, (const char *)data + done, bytes - done, MSG_NOSIGNAL);
        if (sent < 0 && errno != EINTR)
            return false;
        done += sent < 0 ? 0 : (size_t)sent;
    }
    return true;
}

tn__answer tn__os_listen(const tn__process *process, int milliseconds) {
    char byte;
    int ready = poll(&(struct pollfd){process->socket, POLLIN, 0}, 1, milliseconds);
    if (ready == 0 || (ready < 0 && errno == EINTR))
        return TN__SILENT;
    return ready > 0 && read(process->socket, &byte, 1) == 1 ? TN__ANSWERED : TN__GONE;
}

/* The program may have collected one that is gone, and then its id could be another's. */
void tn__os_end_helper(const tn__process *process) {
    if (tn__os_listen(process, 0) != TN__GONE)
        kill(process->id, SIGKILL);
    close(process->socket);
    while (waitpid(process->id, NULL, 0) < 0 && errno == EINTR)
        continue;
}
