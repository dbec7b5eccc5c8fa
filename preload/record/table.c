#include "preload/record/table.h"

#include <string.h>
#include <sys/mman.h>

static uint64_t hash_mix(uint64_t hash, uint64_t word)
{
    __uint128_t product = (__uint128_t)(hash ^ word) * 0x9E3779B97F4A7C15U;
    return (uint64_t)product ^ (uint64_t)(product >> 64);
}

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

struct table_entry *table_entry(struct table *table, const void *key, size_t key_size)
{
    if (table->count * 2 >= table->capacity && !table_grow(table))
        return NULL;
    uint64_t hash = hash_bytes(key, key_size);
    size_t at = hash & (table->capacity - 1);
    for (; table->slots[at]; at = (at + 1) & (table->capacity - 1)) {
        struct table_entry *entry = table->slots[at];
        if (entry->hash == hash && entry->key_size == key_size &&
            memcmp(entry->key, key, key_size) == 0)
            return entry;
    }
    struct table_entry *entry = arena_take(&table->arena, sizeof *entry + key_size + 1);
    if (!entry)
        return NULL;
    entry->hash = hash;
    entry->key_size = key_size;
    memcpy(entry->key, key, key_size);
    table->count++;
    return table->slots[at] = entry;
}
