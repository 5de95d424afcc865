#include "backend/opencl/disk_cache.h"

#include "base/memory.h"
#include "base/os.h"
#include <inttypes.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#define SUFFIX ".program"

/* A file is this header, the whole key, and the binary. The name is only a hash of the key. */
typedef struct header {
    char format[8];
    uint64_t key_bytes, binary_bytes, checksum;
} header;

static header header_of(const char *key, size_t key_bytes, const char *binary, size_t binary_bytes) {
    return (header){"tenon 1", key_bytes, binary_bytes, tn__hash(binary, binary_bytes, tn__hash(key, key_bytes, 0))};
}

bool tn__cl_cache_is_on(void) {
    const char *setting = getenv("TENON_PROGRAM_CACHE");
    return !setting || strcmp(setting, "0") != 0;
}

static bool path_of(const tn__text *key, tn__text *path) {
    if (!tn__cl_cache_is_on() || !tn__os_cache_folder(path))
        return false;
    tn__text_format(path, "/%016" PRIx64 SUFFIX, tn__hash(key->data, key->length, 0));
    return !path->failed;
}

static char *read_entry(FILE *file, uint64_t file_bytes, const tn__text *key, size_t *bytes) {
    header stored;
    if (file_bytes > TN__CL_CACHE_BYTES || file_bytes <= sizeof stored + key->length ||
        fread(&stored, sizeof stored, 1, file) != 1)
        return NULL;
    *bytes = (size_t)file_bytes - sizeof stored - key->length;
    char *body = tn__allocate(key->length + *bytes, 1);
    if (body && fread(body, key->length + *bytes, 1, file) == 1 && memcmp(body, key->data, key->length) == 0) {
        header expected = header_of(body, key->length, body + key->length, *bytes);
        if (memcmp(&stored, &expected, sizeof stored) == 0)
            return memmove(body, body + key->length, *bytes);
    }
    tn__free(body);
    return NULL;
}

char *tn__cl_cache_find(const tn__text *key, size_t *bytes) {
    tn__text path = {0};
    FILE *file;
    uint64_t file_bytes;
    char *binary = NULL;
    if (path_of(key, &path) && tn__os_open(path.data, &file, &file_bytes) == TN_OK) {
        binary = read_entry(file, file_bytes, key, bytes);
        fclose(file);
    }
    tn__text_free(&path);
    return binary;
}

void tn__cl_cache_store(const tn__text *key, const char *binary, size_t bytes) {
    enum { STORES_PER_TRIM = 64 }; /* a trim looks at every file */
    static atomic_uint stores;
    if (tn__cl_cache_is_on() && stores++ % STORES_PER_TRIM == 0)
        tn__cl_cache_trim(TN__CL_CACHE_BYTES);
    tn__text path = {0};
    tn__replacement entry;
    if (path_of(key, &path) && tn__os_replace_begin(path.data, &entry) == TN_OK) {
        header start = header_of(key->data, key->length, binary, bytes);
        fwrite(&start, sizeof start, 1, entry.file);
        fwrite(key->data, 1, key->length, entry.file);
        fwrite(binary, 1, bytes, entry.file);
        tn__os_replace_end(&entry, TN_OK);
    }
    tn__text_free(&path);
}

typedef struct entry {
    char *path;
    uint64_t bytes;
    int64_t modified;
} entry;

typedef struct entry_list {
    entry *entries;
    size_t count, capacity;
} entry_list;

/* The temporary files that a killed process left behind have the suffix too, so they go in their turn. */
static void list_entry(const char *path, uint64_t bytes, int64_t modified, void *user) {
    entry_list *listing = user;
    if (!strstr(strrchr(path, '/'), SUFFIX) ||
        tn__reserve(&listing->entries, &listing->capacity, listing->count + 1, sizeof(entry)) != TN_OK)
        return;
    char *copy = tn__copy_string(path);
    if (copy)
        listing->entries[listing->count++] = (entry){copy, bytes, modified};
}

static int newest_first(const void *a, const void *b) {
    int64_t first = ((const entry *)a)->modified, second = ((const entry *)b)->modified;
    return (first < second) - (first > second);
}

void tn__cl_cache_trim(uint64_t limit) {
    tn__text folder = {0};
    entry_list listing = {0};
    if (tn__os_cache_folder(&folder))
        tn__os_each_file(folder.data, list_entry, &listing);
    if (listing.count)
        qsort(listing.entries, listing.count, sizeof(entry), newest_first);
    uint64_t total = 0;
    for (size_t i = 0; i < listing.count; i++) {
        total += listing.entries[i].bytes;
        if (total > limit)
            remove(listing.entries[i].path);
        tn__free(listing.entries[i].path);
    }
    tn__free(listing.entries);
    tn__text_free(&folder);
}
