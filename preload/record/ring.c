#include "preload/record/ring.h"

#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>

#include "format/columns.h"
#include "preload/record/memory.h"
#include "preload/record/output.h"

#define CHUNK_COUNT 6
#define CHUNK_BYTES ((size_t)512 << 10)
#define SEGMENT_BYTES ((uint64_t)4 << 20)

// A forked child starts again from zeros.
static struct {
    // Guards `header`, and the chunk being filled. Taken before `write_lock`.
    pthread_mutex_t append_lock;
    struct ring_header *header;
    _Atomic uint64_t filling; // the sequence of that chunk

    // Guards the rest.
    pthread_mutex_t write_lock;
    uint8_t *chunks;
    _Atomic uint64_t written; // the last sequence that is in a segment
    unsigned segment;
    struct output output;
    struct columns_writer *writer;
    struct buffer columns;
} ring;

static struct ring_chunk *chunk_for(uint64_t sequence)
{
    return (struct ring_chunk *)(ring.chunks + sequence % CHUNK_COUNT * CHUNK_BYTES);
}

static void frame_write(struct cursor events)
{
    if (!ring.writer && !(ring.writer = memory_map(sizeof *ring.writer))) {
        output_stop("find memory to write to", ENOMEM);
        ring.written++;
        return;
    }
    columns_write(ring.writer, events, &ring.columns);
    if (ring.output.file_size >= SEGMENT_BYTES) {
        ring.output.file_size = 0;
        ring.segment++;
    }
    char suffix[32];
    snprintf(suffix, sizeof suffix, ".%u" SUFFIX_SEGMENT, ring.segment);
    struct frame_header header = {.content = FRAME_COLUMNS,
                                  .sequence = ring.written + 1,
                                  .first_ns = ring.writer->first_ns,
                                  .last_ns = ring.writer->last_ns};
    output_append(&ring.output, suffix, header, &ring.columns);
    ring.written++;
}

static void chunks_write_through(uint64_t sequence)
{
    while (ring.written < sequence) {
        pthread_mutex_lock(&ring.write_lock);
        if (ring.written < sequence) {
            struct ring_chunk *chunk = chunk_for(ring.written + 1);
            frame_write(cursor_over(chunk->events, chunk->used));
        }
        pthread_mutex_unlock(&ring.write_lock);
    }
}

static struct ring_chunk *chunk_start(uint64_t sequence)
{
    if (sequence > CHUNK_COUNT)
        chunks_write_through(sequence - CHUNK_COUNT);
    // After a failed write the chunks hold the only copy of their events.
    if (output_is_stopped())
        return NULL;
    struct ring_chunk *chunk = chunk_for(sequence);
    __atomic_store_n(&chunk->used, 0, __ATOMIC_SEQ_CST);
    __atomic_store_n(&chunk->sequence, sequence, __ATOMIC_SEQ_CST);
    ring.filling = sequence;
    return chunk;
}

void ring_open(void)
{
    pthread_mutex_lock(&ring.append_lock);
    ring.header = output_map(SUFFIX_RING, sizeof *ring.header + CHUNK_COUNT * CHUNK_BYTES);
    if (ring.header) {
        *ring.header = (struct ring_header){RING_TAG, FORMAT_VERSION, CHUNK_COUNT, CHUNK_BYTES};
        ring.chunks = (uint8_t *)(ring.header + 1);
        chunk_start(ring.written + 1);
    }
    pthread_mutex_unlock(&ring.append_lock);
}

static void event_append(const struct event *event)
{
    struct ring_chunk *chunk = chunk_for(ring.filling);
    if (sizeof *chunk + chunk->used + EVENT_MAX_BYTES > CHUNK_BYTES)
        chunk = chunk_start(ring.filling + 1);
    if (!chunk)
        return;
    uint8_t *end = event_store(chunk->events + chunk->used, event);
    __atomic_store_n(&chunk->used, (uint64_t)(end - chunk->events), __ATOMIC_RELEASE);
}

static void event_write_alone(const struct event *event)
{
    uint8_t bytes[EVENT_MAX_BYTES];
    size_t size = (size_t)(event_store(bytes, event) - bytes);
    pthread_mutex_lock(&ring.write_lock);
    frame_write(cursor_over(bytes, size));
    pthread_mutex_unlock(&ring.write_lock);
}

void ring_append(const struct event *events, size_t count)
{
    pthread_mutex_lock(&ring.append_lock);
    for (size_t i = 0; i < count; i++) {
        if (ring.header)
            event_append(&events[i]);
        else
            event_write_alone(&events[i]);
    }
    pthread_mutex_unlock(&ring.append_lock);
}

void ring_drain(void)
{
    uint64_t filling = ring.filling;
    if (filling)
        chunks_write_through(filling - 1);
}

void ring_close(void)
{
    pthread_mutex_lock(&ring.append_lock);
    if (ring.header && ring.filling) {
        chunks_write_through(ring.filling - (chunk_for(ring.filling)->used == 0));
        if (!output_is_stopped())
            output_remove(SUFFIX_RING);
    }
    ring.header = NULL;
    pthread_mutex_unlock(&ring.append_lock);
}

void ring_after_fork(void)
{
    memset(&ring, 0, sizeof ring); // glibc's PTHREAD_MUTEX_INITIALIZER is all zeros
}
