// ld.so.cache, in the format that ldconfig has written since glibc 2.2.
#include "analyzer/base/path.h"
#include "analyzer/base/strings.h"
#include "analyzer/system/cpu.h"
#include "analyzer/system/disk.h"
#include "analyzer/system/glibc.h"
#include "analyzer/system/query.h"

#define CACHE_FILE "/etc/ld.so.cache"
#define MAGIC "glibc-ld.so.cache1.1"

struct cache_header {
    char magic[sizeof MAGIC - 1];
    uint32_t count;
    uint32_t unused[6];
};

struct cache_entry {
    uint32_t flags;
    uint32_t name;
    uint32_t path;
    uint32_t unused;
    uint64_t hwcap;
};

// The answer has two strings for each entry: its path, and "hwcap" or "".
static void cache_probe(struct buffer *out, const char *path, const char *name)
{
    struct mapping file = disk_map(path);
    // Up to 2.31 a table in an older format comes first.
    const uint8_t *start = file.data ? memmem(file.data, file.size, MAGIC, strlen(MAGIC)) : NULL;
    struct mapping cache = {start, start ? file.size - (size_t)(start - file.data) : 0};
    struct cache_header header = {0};
    struct cache_entry entry;
    string_list found = {0};
    MAPPING_READ(&cache, 0, &header);
    for (uint64_t i = 0;
         i < header.count && MAPPING_READ(&cache, sizeof header + i * sizeof entry, &entry); i++) {
        if (entry.flags != CPU_CACHE_FLAGS || !text_equal(mapping_string(&cache, entry.name), name))
            continue;
        list_push(&found, mapping_string(&cache, entry.path));
        list_push(&found, entry.hwcap ? "hwcap" : "");
    }
    answer_put_texts(out, &found);
    list_free(&found);
    disk_unmap(&file);
}

// Lower is better; SIZE_MAX if this CPU cannot use it. An entry with a hwcap lies in the
// subdirectory that is named after it.
static size_t entry_rank(const struct glibc *glibc, const char *path, bool has_hwcap)
{
    if (!has_hwcap)
        return glibc->subdirectories.count;
    char *directory = path_directory(path);
    size_t rank = SIZE_MAX;
    list_each(name, &glibc->subdirectories) {
        char *ending = text_format("/%s", *name);
        if (rank == SIZE_MAX && text_ends_with(directory, ending))
            rank = (size_t)(name - glibc->subdirectories.items);
        free(ending);
    }
    free(directory);
    return rank;
}

const char *machine_cached(struct machine *machine, const struct glibc *glibc, const char *name)
{
    static const struct query QUERY = {QUESTION_CACHE, cache_probe, answer_decode_texts};
    const string_list *entries = machine_ask_texts(machine, &QUERY, CACHE_FILE, name);
    const char *best = NULL;
    size_t best_rank = SIZE_MAX;
    for (size_t i = 0; i + 1 < entries->count; i += 2) {
        size_t rank = entry_rank(glibc, entries->items[i], entries->items[i + 1][0]);
        if (rank < best_rank) {
            best = entries->items[i];
            best_rank = rank;
        }
    }
    return best;
}
