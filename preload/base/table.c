#include "preload/base/table.h"

#include <string.h>
#include <sys/mman.h>

#include "preload/base/hot.h"

uint64_t hash_bytes(const void *bytes, size_t size)
{
    const uint8_t *at = bytes;
    uint64_t hash = hash_mix(1, size << 1);
    uint64_t word;
    for (; size >= sizeof word; size -= sizeof word, at += sizeof word) {
        memcpy(&word, at, sizeof word);
        hash = hash_mix(hash, word);
    }
    for (word = 0; size; size--)
        word = word << 8 | *at++;
    return hash_mix(hash, word);
}

static bool table_grow(struct table *table)
{
    size_t capacity = table->capacity ? table->capacity * 2 : 512;
    struct table_entry **slots = memory_map(capacity * sizeof(void *));
    if (!slots)
        return false;
    for (size_t i = 0; i < table->capacity; i++) {
        if (!table->slots[i])
            continue;
        size_t at = table->slots[i]->hash & (capacity - 1);
        while (slots[at])
            at = (at + 1) & (capacity - 1);
        slots[at] = table->slots[i];
    }
    if (table->slots)
        munmap(table->slots, table->capacity * sizeof(void *));
    table->slots = slots;
    table->capacity = capacity;
    return true;
}

// The slot that holds this key, or the empty one where it belongs.
static struct table_entry **table_slot(const struct table *table, uint64_t hash, const void *key,
                                       size_t key_size)
{
    size_t at = hash & (table->capacity - 1);
    for (; table->slots[at]; at = (at + 1) & (table->capacity - 1)) {
        const struct table_entry *entry = table->slots[at];
        if (entry->hash == hash && entry->key_size == key_size &&
            memcmp(entry->key, key, key_size) == 0)
            break;
    }
    return &table->slots[at];
}

struct table_entry *table_find(const struct table *table, const void *key, size_t key_size)
{
    return table->count ? *table_slot(table, hash_bytes(key, key_size), key, key_size) : NULL;
}

struct table_entry *table_entry(struct table *table, const void *key, size_t key_size)
{
    if (table->count * 2 >= table->capacity && !table_grow(table))
        return NULL;
    uint64_t hash = hash_bytes(key, key_size);
    struct table_entry **slot = table_slot(table, hash, key, key_size);
    if (*slot)
        return *slot;
    struct table_entry *entry = arena_take(&table->arena, sizeof *entry + key_size + 1);
    if (!entry)
        return NULL;
    entry->hash = hash;
    entry->key_size = key_size;
    memcpy(entry->key, key, key_size);
    table->count++;
    return *slot = entry;
}

COLD void *table_item(struct table *table, const void *key, size_t key_size, size_t new_size)
{
    struct table_entry *entry =
        new_size ? table_entry(table, key, key_size) : table_find(table, key, key_size);
    if (entry && !entry->value && new_size)
        entry->value = (uintptr_t)arena_take(&table->arena, new_size);
    return entry ? (void *)entry->value : NULL;
}
