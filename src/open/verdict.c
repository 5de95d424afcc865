#include "open/verdict.h"

#include "base/memory.h"
#include "base/os.h"
#include "runtime/storage.h"
#include <inttypes.h>
#include <jansson.h>
#include <string.h>

extern const char tn__source_digests[];

/* So that a process without a cache folder checks a device only once. */
static struct remembered {
    uint64_t key;
    tn__verdict verdict;
} remembered[16];

uint64_t tn__verdict_key(const tn_device_info *info) {
    const char *const parts[] = {info->vendor, info->name, info->driver, info->opencl_version, tn__source_digests};
    uint64_t key = 0;
    for (size_t i = 0; i < TN__COUNT(parts); i++)
        key = tn__hash(parts[i], strlen(parts[i]) + 1, key);
    return key;
}

/* Its own entry, or else a free one, or else the last. Hold the lock. */
static struct remembered *entry_for(uint64_t key) {
    struct remembered *entry = remembered;
    while (entry->verdict.known && entry->key != key && entry < remembered + TN__COUNT(remembered) - 1)
        entry++;
    return entry;
}

static bool path_of(uint64_t key, tn__text *path) {
    if (!tn__os_cache_folder(path))
        return false;
    tn__text_format(path, "/self-check-%016" PRIx64 ".json", key);
    return !path->failed;
}

static void parse(FILE *file, tn__verdict *verdict) {
    json_t *stored = json_loadf(file, 0, NULL);
    const char *problem;
    int refused, caution;
    if (json_unpack(stored, "{sb si ss}", "refused", &refused, "caution", &caution, "problem", &problem) == 0 &&
        caution >= 0 && caution < TN__CAUTION_COUNT) {
        *verdict = (tn__verdict){.known = true, .refused = refused, .caution = (tn__caution)caution};
        snprintf(verdict->problem, sizeof verdict->problem, "%s", problem);
    }
    json_decref(stored);
}

tn_status tn__verdict_find(const tn_device_info *info, tn__verdict *verdict) {
    uint64_t key = tn__verdict_key(info), bytes;
    tn__lock();
    const struct remembered *entry = entry_for(key);
    *verdict = entry->key == key ? entry->verdict : (tn__verdict){0};
    tn__unlock();
    tn__text path = {0};
    FILE *file;
    if (!verdict->known && path_of(key, &path) && tn__os_open(path.data, &file, &bytes) == TN_OK) {
        parse(file, verdict);
        fclose(file);
    }
    tn_status status = tn__text_check(&path);
    tn__text_free(&path);
    return status;
}

void tn__verdict_keep(const tn_device_info *info, const tn__verdict *verdict) {
    uint64_t key = tn__verdict_key(info);
    tn__lock();
    *entry_for(key) = (struct remembered){key, *verdict};
    tn__unlock();
    json_t *stored = json_pack("{so? so? sb si so}", "device", json_string(info->name), "driver",
                               json_string(info->driver), "refused", verdict->refused, "caution", (int)verdict->caution,
                               "problem", json_string(verdict->problem));
    tn__text path = {0};
    tn__replacement file;
    if (stored && path_of(key, &path) && tn__os_replace_begin(path.data, &file) == TN_OK)
        tn__os_replace_end(&file, json_dumpf(stored, file.file, JSON_INDENT(2)) == 0 ? TN_OK : TN_ERR_IO);
    tn__text_free(&path);
    json_decref(stored);
}
