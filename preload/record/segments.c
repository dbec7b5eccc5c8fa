#include "preload/record/segments.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>

#include "format/columns.h"
#include "format/standing.h"
#include "preload/record/memory.h"
#include "preload/record/output.h"
#include "preload/settings.h"

#define SEGMENT_BYTES ((uint64_t)4 << 20)
#define SUFFIX_BYTES 32
// Under a limit, dropping one segment loses no more than this part of it.
#define LEAST_SEGMENTS 16
// This part of a limit is left for the journal's growth, and for files' last blocks.
#define SPARE_PARTS 32

// A forked child starts again from zeros.
static struct {
    unsigned oldest;
    unsigned current;
    uint64_t standing_bytes; // at the head of the current one
    uint64_t latest_ns;
    struct output output;
    struct columns_writer *writer;
    struct buffer columns;
    struct standing standing;
    struct buffer standing_events;
} segments;

static const char *suffix_of(char suffix[SUFFIX_BYTES], unsigned segment)
{
    snprintf(suffix, SUFFIX_BYTES, ".%u" SUFFIX_SEGMENT, segment);
    return suffix;
}

// No frame packs to much more than its columns, and the spare part covers the difference.
static void oldest_drop(void)
{
    char suffix[SUFFIX_BYTES];
    uint64_t limit = settings.max_bytes - settings.max_bytes / SPARE_PARTS;
    while (limit && segments.oldest < segments.current &&
           output_image_bytes() + segments.columns.size > limit)
        output_remove(suffix_of(suffix, segments.oldest++));
}

static void columns_append(struct frame_header header)
{
    char suffix[SUFFIX_BYTES];
    oldest_drop();
    output_append(&segments.output, suffix_of(suffix, segments.current), header, &segments.columns);
}

static bool current_is_full(void)
{
    uint64_t size = settings.max_bytes ? MIN(settings.max_bytes / LEAST_SEGMENTS, SEGMENT_BYTES)
                                       : SEGMENT_BYTES;
    // The next frame is taken to be like the last.
    return segments.output.file_size &&
           segments.output.file_size - segments.standing_bytes + segments.output.packed.size > size;
}

static void next_begin(uint64_t sequence)
{
    segments.current++;
    segments.output.file_size = 0;
    standing_write(&segments.standing, &segments.standing_events);
    columns_write(segments.writer,
                  cursor_over(segments.standing_events.data, segments.standing_events.size),
                  &segments.columns);
    columns_append((struct frame_header){.content = FRAME_STANDING,
                                         .sequence = sequence,
                                         .first_ns = segments.latest_ns,
                                         .last_ns = segments.latest_ns});
    segments.standing_bytes = segments.output.file_size;
}

void segments_write(uint64_t sequence, struct cursor events)
{
    if (!segments.writer && !(segments.writer = memory_map(sizeof *segments.writer))) {
        output_stop("find memory to write to", ENOMEM);
        return;
    }
    if (current_is_full())
        next_begin(sequence);
    columns_write(segments.writer, events, &segments.columns);
    columns_append((struct frame_header){.content = FRAME_COLUMNS,
                                         .sequence = sequence,
                                         .first_ns = segments.writer->first_ns,
                                         .last_ns = segments.writer->last_ns});
    segments.latest_ns = MAX(segments.latest_ns, segments.writer->last_ns);
    standing_apply_all(&segments.standing, events);
}

void segments_after_fork(void)
{
    memset(&segments, 0, sizeof segments);
}
