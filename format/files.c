#include "format/files.h"

// FNV-1a.
static uint32_t header_checksum(const struct frame_header *header)
{
    const uint8_t *bytes = (const uint8_t *)header;
    uint32_t hash = 2166136261U;
    for (size_t i = 0; i < offsetof(struct frame_header, checksum); i++)
        hash = (hash ^ bytes[i]) * FNV_PRIME;
    return hash;
}

void frame_header_finish(struct frame_header *header)
{
    header->skippable_magic = FRAME_SKIPPABLE_MAGIC;
    header->skippable_size = sizeof *header - offsetof(struct frame_header, tag);
    header->tag = FRAME_TAG;
    header->version = FORMAT_VERSION;
    header->checksum = header_checksum(header);
}

bool frame_header_intact(const struct frame_header *header)
{
    return header->skippable_magic == FRAME_SKIPPABLE_MAGIC && header->tag == FRAME_TAG &&
           header->checksum == header_checksum(header);
}
