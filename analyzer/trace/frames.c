#include "analyzer/trace/frames.h"

#include <string.h>
#include <zstd.h>

bool frames_open(struct frames *frames, const struct trace *trace, const char *file,
                 struct error *err)
{
    *frames = (struct frames){.file = file,
                              .bytes = frames->bytes,
                              .raw = frames->raw,
                              .zstd = frames->zstd ? frames->zstd : ZSTD_createDCtx()};
    return trace_read(trace, file, &frames->bytes, err);
}

static bool frame_unpack(struct frames *frames, const struct frame_header *header,
                         const uint8_t *packed, struct cursor *content)
{
    if (header->raw_size > FRAME_MAX_BYTES)
        return false;
    uint8_t *raw = buffer_reserve(&frames->raw, header->raw_size);
    *content = cursor_over(raw, header->raw_size);
    return ZSTD_decompressDCtx(frames->zstd, raw, header->raw_size, packed, header->packed_size) ==
           header->raw_size;
}

static void damage_skip(struct frames *frames)
{
    static const uint32_t MAGIC = FRAME_SKIPPABLE_MAGIC;
    const uint8_t *at = frames->bytes.data + frames->offset;
    size_t left = frames->bytes.size - frames->offset;
    const uint8_t *next = memmem(at + 1, left - 1, &MAGIC, sizeof MAGIC);
    size_t skipped = next ? (size_t)(next - at) : left;
    frames->skipped_bytes += skipped;
    frames->offset += skipped;
}

bool frames_next(struct frames *frames, struct frame_header *header, struct cursor *content)
{
    for (size_t left; (left = frames->bytes.size - frames->offset) >= sizeof *header;) {
        const uint8_t *at = frames->bytes.data + frames->offset;
        memcpy(header, at, sizeof *header);
        bool intact = frame_header_intact(header);
        // A later version may check its header another way. After a frame of ours, though, a
        // higher number is damage.
        if (!frames->offset && header->skippable_magic == FRAME_SKIPPABLE_MAGIC &&
            header->tag == FRAME_TAG && header->version > FORMAT_VERSION) {
            frames->newer_version = header->version;
            return false;
        }
        if (intact && header->packed_size > left - sizeof *header)
            break;
        if (intact && frame_unpack(frames, header, at + sizeof *header, content)) {
            frames->offset += sizeof *header + header->packed_size;
            frames->intact++;
            return true;
        }
        damage_skip(frames);
    }
    frames->cut_bytes = frames->bytes.size - frames->offset;
    return false;
}

void frames_note_damage(const struct frames *frames, struct damage *damage)
{
    if (frames->skipped_bytes)
        damage_note(damage, frames->skipped_bytes, "%s has %zu damaged bytes, which were skipped",
                    frames->file, frames->skipped_bytes);
    if (frames->cut_bytes)
        damage_note(damage, frames->cut_bytes, "%s is cut short: its last %zu bytes are unusable",
                    frames->file, frames->cut_bytes);
}

void frames_deinit(struct frames *frames)
{
    ZSTD_freeDCtx(frames->zstd);
    free(frames->bytes.data);
    free(frames->raw.data);
}
