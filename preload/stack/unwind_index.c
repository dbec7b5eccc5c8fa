// Stands in for dl_iterate_phdr inside libunwind, and hides an object whose index of unwind entries
// does not cover the address sought. libunwind would search that object's .eh_frame from its start,
// which takes long, and crashes where the section has no terminator. The stack ends there instead.
#include <link.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

typedef int object_callback(struct dl_phdr_info *info, size_t size, void *data);

// libunwind's dl_iterate_cb_data.
struct unwind_query {
    void *address_space;
    void *sections;
    uintptr_t address;
};

// .eh_frame_hdr in the one form that linkers write. Offsets are from its start.
struct unwind_index {
    uint8_t encodings[4];
    int32_t section;
    uint32_t count;
    struct {
        int32_t code;
        int32_t entry;
    } rows[];
};

// Version 1; pcrel sdata4, udata4, datarel sdata4.
static const uint8_t INDEX_ENCODINGS[] = {1, 0x1b, 0x03, 0x3b};

struct unwind_entry {
    uint32_t size;
    uint32_t common_entry;
    int32_t code;
    int32_t code_size;
};

static bool index_covers(const struct unwind_index *index, uintptr_t address)
{
    if (memcmp(index->encodings, INDEX_ENCODINGS, sizeof INDEX_ENCODINGS) != 0)
        return false;
    intptr_t offset = (intptr_t)(address - (uintptr_t)index);
    uint32_t after = 0;
    for (uint32_t end = index->count; after < end;) {
        uint32_t middle = after + (end - after) / 2;
        if (index->rows[middle].code <= offset)
            after = middle + 1;
        else
            end = middle;
    }
    if (!after)
        return false;
    const struct unwind_entry *entry =
        (const void *)((const char *)index + index->rows[after - 1].entry);
    return offset - index->rows[after - 1].code < entry->code_size;
}

struct search {
    object_callback *callback;
    struct unwind_query *query;
};

static int object_offer(struct dl_phdr_info *info, size_t size, void *data)
{
    const struct search *search = data;
    uintptr_t address = search->query->address;
    const struct unwind_index *index = NULL;
    bool is_inside = false;
    for (const Elf64_Phdr *segment = info->dlpi_phdr; segment < info->dlpi_phdr + info->dlpi_phnum;
         segment++) {
        uintptr_t start = info->dlpi_addr + segment->p_vaddr;
        is_inside |= segment->p_type == PT_LOAD && address - start < segment->p_memsz;
        if (segment->p_type == PT_GNU_EH_FRAME)
            index = (const void *)start;
    }
    return is_inside && index && index_covers(index, address) &&
           search->callback(info, size, search->query);
}

// cmake/Shim.cmake renames libunwind's import to this.
int unwind_objects_iterate(object_callback *callback, void *query)
{
    return dl_iterate_phdr(object_offer, &(struct search){callback, query});
}

// And its dlsym to this. Newer versions look for _dl_find_object, which would go around the above.
void *unwind_symbol_find(void *handle, const char *name)
{
    (void)handle, (void)name;
    return NULL;
}
