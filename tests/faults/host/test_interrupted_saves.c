/* A save that meets a full disk, or whose process is killed, leaves the old file whole, and no other. A limit on the
 * size of files stands for the disk. */
#define _POSIX_C_SOURCE 200809L
#include "base/memory.h"
#include "base/os.h"
#include "support/support.h"
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

static tn_status save_checkpoint(tn_tensor t, const char *path) {
    tn_parameters *parameters;
    tn_parameters_create(&parameters);
    tn_parameters_add(parameters, "w", t);
    tn_status status = tn_checkpoint_save(parameters, NULL, NULL, path);
    tn_parameters_free(parameters);
    return status;
}

static tn_status save_sparse(tn_tensor t, const char *path) {
    tn_sparse *a;
    tn_sparse_from_dense(t, &a);
    tn_status status = tn_sparse_save(a, path);
    tn_sparse_free(a);
    return status;
}

static const struct saver {
    const char *name;
    tn_status (*save)(tn_tensor t, const char *path);
} savers[] = {{"t.npy", tn_save},
              {"t.npy.gz", tn_save},
              {"t.npz", tn_save},
              {"t.safetensors", tn_save},
              {"t.csv", tn_save},
              {"t.csv.gz", tn_save},
              {"t.mtx", tn_save},
              {"t.idx", tn_save},
              {"t.bin", tn_save},
              {"s.mtx", save_sparse},
              {"s.mtx.gz", save_sparse},
              {"s.npz", save_sparse},
              {"checkpoint", save_checkpoint}};

typedef struct contents {
    size_t count;
    char bytes[1 << 16];
} contents;

static const contents *contents_of(const char *path) {
    contents *found = scratch_memory(sizeof *found);
    FILE *file = fopen(path, "rb");
    assert_non_null(file);
    found->count = fread(found->bytes, 1, sizeof found->bytes, file);
    assert_true(feof(file));
    fclose(file);
    return found;
}

/* Saves with room for so many bytes. At the write that passes them, the save fails or the process is killed. */
typedef void interruption(const struct saver *saver, tn_tensor t, const char *path, size_t room);

static void count_file(const char *path, uint64_t bytes, int64_t modified, void *count) {
    (void)path, (void)bytes, (void)modified;
    ++*(int *)count;
}

static void fill_the_disk(const struct saver *saver, tn_tensor t, const char *path, size_t room) {
    struct rlimit usual;
    getrlimit(RLIMIT_FSIZE, &usual);
    signal(SIGXFSZ, SIG_IGN);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){room, usual.rlim_max});
    tn_status status = saver->save(t, path);
    setrlimit(RLIMIT_FSIZE, &usual);
    assert_status(status, TN_ERR_IO, saver->name);
    assert_status(status, TN_ERR_IO, "File too large");
}

/* A file without a name is linked through /proc, so hiding that stands for a file system that has no such files. */
static bool names_are_needed;

int access(const char *name, int type) { return names_are_needed ? -1 : faccessat(AT_FDCWD, name, type, 0); }

static void die(int number) {
    (void)number;
    if (names_are_needed)
        tn_remove_temporary_files(); /* NOLINT(bugprone-signal-handler,cert-sig30-c): it is made for handlers */
    raise(SIGKILL);
}

static void kill_the_process(const struct saver *saver, tn_tensor t, const char *path, size_t room) {
    int status;
    if (fork() == 0) {
        signal(SIGXFSZ, die);
        setrlimit(RLIMIT_FSIZE, &(struct rlimit){room, room});
        _exit((int)saver->save(t, path));
    }
    assert_true(wait(&status) > 0 && WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL);
}

static void interrupt_each_saver(interruption *interrupt) {
    tn_tensor old = counting(TN_F32, TN_SHAPE(2, 2)), fresh = seeded(TN_F32, TN_SHAPE(40, 40), 1, -1, 1);
    for (const struct saver *saver = savers; saver < savers + TN__COUNT(savers); saver++) {
        const char *path = scratch_path(saver->name);
        assert_ok(saver->save(fresh, path));
        size_t needed = contents_of(path)->count;
        assert_ok(saver->save(old, path));
        const contents *before = contents_of(path);
        const size_t rooms[] = {0, 30, needed / 2, needed - 1};
        for (size_t i = 0; i < TN__COUNT(rooms); i++) {
            interrupt(saver, fresh, path, rooms[i]);
            assert_memory_equal(contents_of(path), before, sizeof *before);
            int files = 0;
            tn__os_each_file(scratch_path("."), count_file, &files);
            assert_int_equal(files, 1);
        }
        assert_ok(saver->save(fresh, path));
        assert_int_equal(contents_of(path)->count, needed);
        assert_int_equal(remove(path), 0);
    }
}

static void a_full_disk_leaves_the_old_file_and_no_other(void **state) {
    (void)state;
    interrupt_each_saver(fill_the_disk);
}

static void a_kill_leaves_the_old_file_and_no_other(void **state) {
    (void)state;
    interrupt_each_saver(kill_the_process);
}

static void a_handler_removes_files_that_need_a_name(void **state) {
    (void)state;
    names_are_needed = true;
    interrupt_each_saver(fill_the_disk);
    interrupt_each_saver(kill_the_process);
    names_are_needed = false;
}

static void printing_to_a_full_disk_fails(void **state) {
    (void)state;
    FILE *full = fopen("/dev/full", "w");
    assert_non_null(full);
    setvbuf(full, NULL, _IONBF, 0);
    tn_status status = tn_print(vector_of(TN_F32, 1), full);
    fclose(full);
    assert_status(status, TN_ERR_IO, "tn_print");
}

TEST_MAIN(TEST(a_full_disk_leaves_the_old_file_and_no_other), TEST(a_kill_leaves_the_old_file_and_no_other),
          TEST(a_handler_removes_files_that_need_a_name), TEST(printing_to_a_full_disk_fails))
