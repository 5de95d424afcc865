/* The cache on disk, staged transfers, and self-checks. */
#define _POSIX_C_SOURCE 200809L
#include "backend/opencl/context.h"
#include "backend/opencl/disk_cache.h"
#include "base/memory.h"
#include "base/os.h"
#include "runtime/storage.h"
#include "support/support.h"
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

typedef struct census {
    int files;
    char last[1024];
} census;

static void count_file(const char *path, uint64_t bytes, int64_t modified, void *user) {
    (void)bytes, (void)modified;
    census *found = user;
    found->files++;
    snprintf(found->last, sizeof found->last, "%s", path);
}

static census cache_files(void) {
    census found = {0};
    tn__os_each_file(scratch_path("cache/tenon"), count_file, &found);
    return found;
}

static void use_empty_cache(void) {
    setenv("XDG_CACHE_HOME", scratch_path("cache"), 1);
    unsetenv("TENON_PROGRAM_CACHE");
}

/* Does some work on a device of its own, and gives that device's counts. */
static tn_stats work_afresh(void) {
    tn_device *fresh;
    tn_stats counts;
    tn_open_options options;
    tn_open_defaults(&options, sizeof options);
    options.use_vendor_paths = false; /* their self-checks are programs too */
    assert_ok(tn_open_with(NULL, &fresh, &options));
    tn_tensor x = tn_from(fresh, TN_F32, TN_SHAPE(3), (float[]){1, 2, 3});
    assert_values(tn_add(x, x), 2, 4, 6);
    assert_ok(tn_device_stats(fresh, &counts, sizeof counts));
    tn_close(fresh);
    return counts;
}

static void overwrite(const char *path, off_t offset, const char *text) {
    int file = open(path, O_WRONLY);
    assert_int_equal(pwrite(file, text, strlen(text), offset), strlen(text));
    close(file);
}

static void programs_come_from_the_disk_unless_damaged(void **state) {
    (void)state;
    use_empty_cache();
    assert_int_equal(work_afresh().compiles, 1);
    tn_stats second = work_afresh();
    assert_int_equal(second.compiles, 0);
    assert_int_equal(second.cache_loads, 1);

    census found = cache_files();
    struct stat properties;
    assert_int_equal(found.files, 1);
    assert_int_equal(stat(found.last, &properties), 0);
    const off_t places[] = {0, 8, 40, properties.st_size - 20, properties.st_size};
    for (size_t i = 0; i < TN__COUNT(places); i++) {
        overwrite(found.last, places[i], "damage");
        assert_int_equal(work_afresh().compiles, 1);
    }
    assert_int_equal(truncate(found.last, properties.st_size / 2), 0);
    assert_int_equal(work_afresh().compiles, 1);
    assert_int_equal(work_afresh().compiles, 0);
}

static void works_without_a_usable_cache(void **state) {
    (void)state;
    use_empty_cache();
    setenv("TENON_PROGRAM_CACHE", "0", 1);
    work_afresh();
    assert_int_equal(cache_files().files, 0);
    use_empty_cache();
    work_afresh();
    struct stat properties;
    assert_int_equal(stat(scratch_path("cache/tenon"), &properties), 0);
    assert_int_equal(properties.st_mode & 0777, 0700);
    assert_int_equal(chmod(scratch_path("cache/tenon"), 0777), 0);
    assert_int_equal(work_afresh().cache_loads, 0);
    setenv("XDG_CACHE_HOME", cache_files().last, 1); /* a file, so that not even root can write below it */
    assert_int_equal(work_afresh().compiles, 1);
}

static tn__text key_of(char *name) { return (tn__text){.data = name, .length = strlen(name)}; }

/* The byte that an entry is full of, 0 if it is absent, or -1 if it is a mixture. */
static int filling_of(const tn__text *key) {
    size_t bytes;
    char *binary = tn__cl_cache_find(key, &bytes);
    int filling = !binary ? 0 : memcmp(binary, binary + 1, bytes - 1) == 0 ? binary[0] : -1;
    tn__free(binary);
    return filling;
}

static void store_filled(const tn__text *key, char filling) {
    static char binary[100000];
    tn__cl_cache_store(key, memset(binary, filling, sizeof binary), sizeof binary);
}

static void assert_child_succeeds(void) {
    int status;
    assert_true(wait(&status) > 0);
    assert_int_equal(status, 0);
}

static void processes_share_entries_whole(void **state) {
    (void)state;
    use_empty_cache();
    tn__text key = key_of("shared");
    for (char child = 1; child <= 4; child++)
        if (fork() == 0) {
            bool whole = true;
            for (int i = 0; i < 10; i++) {
                store_filled(&key, child);
                whole &= filling_of(&key) > 0;
            }
            _exit(!whole);
        }
    for (int child = 0; child < 4; child++)
        assert_child_succeeds();
    assert_int_equal(cache_files().files, 1);
}

static void a_full_disk_leaves_the_old_entry(void **state) {
    (void)state;
    use_empty_cache();
    tn__text key = key_of("kept");
    store_filled(&key, 1);
    if (fork() == 0) {
        signal(SIGXFSZ, SIG_IGN);
        setrlimit(RLIMIT_FSIZE, &(struct rlimit){5000, 5000});
        store_filled(&key, 2);
        _exit(0);
    }
    assert_child_succeeds();
    assert_int_equal(filling_of(&key), 1);
    assert_int_equal(cache_files().files, 1);
}

/* Root may write anywhere, so it hands the folder to another user, and goes on as that one. */
static void a_read_only_cache_is_still_read(void **state) {
    (void)state;
    use_empty_cache();
    tn__text old = key_of("old"), fresh = key_of("fresh");
    uid_t user = geteuid() ? geteuid() : 65534;
    store_filled(&old, 1);
    const char *const paths[] = {scratch_path("."), scratch_path("cache"), scratch_path("cache/tenon")};
    bool handed_over = true;
    for (size_t i = 0; i < TN__COUNT(paths); i++)
        handed_over &= chown(paths[i], user, (gid_t)-1) == 0;
    if (!handed_over)
        skip(); /* a container that knows no other user */
    assert_int_equal(chmod(paths[2], 0500), 0);
    if (fork() == 0) {
        if (seteuid(user) != 0)
            _exit(1);
        store_filled(&old, 2);
        store_filled(&fresh, 2);
        tn__cl_cache_trim(0);
        _exit(filling_of(&old) != 1 || filling_of(&fresh) != 0);
    }
    assert_child_succeeds();
    assert_int_equal(chmod(paths[2], 0700), 0);
    if (user != geteuid())
        assert_int_equal(filling_of(&old), 0); /* another user's code is not run */
}

/* A program is found by its whole source, so a text that reached it would cost a compile. */
static void names_and_numbers_stay_out_of_kernels(void **state) {
    (void)state;
    static const char *const texts[][3] = {{"a", "a * 2.5", "einsum('ij->j', a)"},
                                           {"kernel", "(kernel) * 1_0e3", "einsum('Zq->q', kernel)"}};
    uint64_t compiles[] = {stats().compiles + stats().cache_loads, 0, 0};
    tn_tensor x = tensor_of(TN_F32, TN_SHAPE(2, 1), 1, 2);
    for (int i = 0; i < 2; i++) {
        tn_formula *formula;
        assert_ok(tn_formula_create(texts[i][0], texts[i][1], NULL, &formula));
        tn_tensor scaled = tn_formula_apply(formula, 1, &x);
        tn_formula_free(formula);
        assert_values(tn_expr(dev, texts[i][2], texts[i][0], 1, &scaled), i ? 30000 : 7.5);
        compiles[i + 1] = stats().compiles + stats().cache_loads;
    }
    assert_true(compiles[0] < compiles[1] && compiles[1] == compiles[2]);
}

static void trimming_takes_the_oldest_programs_only(void **state) {
    (void)state;
    use_empty_cache();
    tn__text older = key_of("older"), newer = key_of("newer");
    store_filled(&older, 1);
    assert_int_equal(utimensat(AT_FDCWD, cache_files().last, (struct timespec[]){{1000, 0}, {1000, 0}}, 0), 0);
    store_filled(&newer, 2);
    assert_ok(tn_tuning_save(dev, NULL, 0));
    tn__cl_cache_trim(150000);
    assert_int_equal(filling_of(&older), 0);
    assert_int_equal(filling_of(&newer), 2);
    tn__cl_cache_trim(0);
    assert_non_null(strstr(cache_files().last, "tuning-"));
}

static tn__cl *cl_of(tn_device *device) {
    tn__backend *backend;
    assert_ok(tn__device_backend(device, &backend));
    return (tn__cl *)backend;
}

/* Memory that is unified needs no staging, so this pretends that it is not. */
static void staged_transfers_keep_every_byte(void **state) {
    (void)state;
    enum { COUNT = 9000001, PIECES = 700, PIECE = 12001 };
    tn_device *fresh;
    assert_ok(tn_open(NULL, &fresh));
    tn__cl *cl = cl_of(fresh);
    cl->base.info.unified_memory = false;
    uint32_t *in = scratch_memory(COUNT * sizeof *in), *out = scratch_memory(COUNT * sizeof *out);
    for (uint32_t i = 0; i < COUNT; i++)
        in[i] = i * 2654435761U;
    tn_tensor pieces[PIECES], whole = tn_from(fresh, TN_U32, TN_SHAPE(COUNT), in);
    for (size_t i = 0; i < PIECES; i++)
        pieces[i] = tn_from(fresh, TN_U32, TN_SHAPE(PIECE), in + i * PIECE);
    assert_ok(tn_read(whole, out, COUNT * sizeof *out));
    assert_true(memcmp(in, out, COUNT * sizeof *out) == 0);
    for (size_t i = 0; i < PIECES; i++) {
        assert_ok(tn_read(pieces[i], out, PIECE * sizeof *out));
        assert_true(memcmp(in + i * PIECE, out, PIECE * sizeof *out) == 0);
    }
    tn_close(fresh);
}

/* Only NVIDIA's compiler takes the check's instructions, so elsewhere a pretended capability makes it fail. */
static void a_vendor_path_needs_its_self_check(void **state) {
    (void)state;
    tn_device *fresh;
    tn_vendor_path path;
    assert_ok(tn_open(NULL, &fresh));
    tn__cl *cl = cl_of(fresh);
    bool suited = cl->capability >= 70;
    cl->capability = 0;
    assert_int_equal(tn__cl_path_state(cl, TN__CL_WARP), TN_VENDOR_PATH_UNSUITED);
    cl->capability = 70;
    cl->use_vendor_paths = false;
    assert_ok(tn_vendor_path_at(fresh, TN__CL_WARP, &path, sizeof path));
    assert_string_equal(path.name, "warp");
    assert_int_equal(path.state, TN_VENDOR_PATH_OFF);
    cl->use_vendor_paths = true;
    if (suited)
        assert_true(tn__cl_path_on(cl, TN__CL_WARP));
    else if (cl->vendor != TN__CL_NVIDIA)
        assert_int_equal(tn__cl_path_state(cl, TN__CL_WARP), TN_VENDOR_PATH_FAILED);
    tn_close(fresh);
}

TEST_MAIN(TEST(programs_come_from_the_disk_unless_damaged), TEST(works_without_a_usable_cache),
          TEST(processes_share_entries_whole), TEST(a_full_disk_leaves_the_old_entry),
          TEST(a_read_only_cache_is_still_read), TEST(names_and_numbers_stay_out_of_kernels),
          TEST(trimming_takes_the_oldest_programs_only), TEST(staged_transfers_keep_every_byte),
          TEST(a_vendor_path_needs_its_self_check))
