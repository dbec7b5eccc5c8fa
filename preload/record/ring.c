#include "preload/record/ring.h"

#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>

#include "format/columns.h"
#include "preload/record/memory.h"
#include "preload/record/output.h"
#include "preload/settings.h"

#define CHUNK_COUNT 6
#define CHUNK_BYTES ((size_t)512 << 10)
#define RING_BYTES (sizeof(struct ring_header) + CHUNK_COUNT * CHUNK_BYTES)
#define SEGMENT_BYTES ((uint64_t)4 << 20)
#define SEGMENT_SUFFIX_BYTES 32
#define LEAST_SEGMENTS 8
#define LOCK_SPINS 200

// A forked child starts again from zeros.
static struct {
    // Guards `header`, and the chunk being filled. Taken before `write_lock`.
    pthread_mutex_t append_lock;
    struct ring_header *header;
    uint8_t *_Atomic tail;    // only a hint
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

static void segment_suffix(char suffix[SEGMENT_SUFFIX_BYTES], unsigned segment)
{
    snprintf(suffix, SEGMENT_SUFFIX_BYTES, ".%u" SUFFIX_SEGMENT, segment);
}

// Starts a new segment if a frame might not fit, and removes the one that is then too old.
static void segment_make_room(void)
{
    uint64_t room = settings.max_bytes - RING_BYTES;
    uint64_t size = settings.max_bytes && room / LEAST_SEGMENTS < SEGMENT_BYTES
                        ? room / LEAST_SEGMENTS
                        : SEGMENT_BYTES;
    // The next frame is taken to be like the last.
    if (!ring.output.file_size || ring.output.file_size + ring.output.packed.size <= size)
        return;
    ring.output.file_size = 0;
    ring.segment++;
    // One segment's worth is left for the journal, and for frames that were larger after all.
    uint64_t kept = room / size - 1;
    if (settings.max_bytes && ring.segment >= kept) {
        char suffix[SEGMENT_SUFFIX_BYTES];
        segment_suffix(suffix, ring.segment - (unsigned)kept);
        output_remove(suffix);
    }
}

static void frame_write(struct cursor events)
{
    if (!ring.writer && !(ring.writer = memory_map(sizeof *ring.writer))) {
        output_stop("find memory to write to", ENOMEM);
        ring.written++;
        return;
    }
    columns_write(ring.writer, events, &ring.columns);
    segment_make_room();
    char suffix[SEGMENT_SUFFIX_BYTES];
    segment_suffix(suffix, ring.segment);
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
    ring.header = output_map(SUFFIX_RING, RING_BYTES);
    if (ring.header) {
        *ring.header = (struct ring_header){RING_TAG, FORMAT_VERSION, CHUNK_COUNT, CHUNK_BYTES};
        ring.chunks = (uint8_t *)(ring.header + 1);
        chunk_start(ring.written + 1);
    }
    pthread_mutex_unlock(&ring.append_lock);
}

static void bytes_append(const uint8_t *bytes, size_t size)
{
    // The lock is held for one copy, which is far shorter than going to sleep.
    unsigned spins = 0;
    while (spins < LOCK_SPINS && pthread_mutex_trylock(&ring.append_lock) != 0)
        spins++;
    if (spins == LOCK_SPINS)
        pthread_mutex_lock(&ring.append_lock);

    struct ring_chunk *chunk = ring.header ? chunk_for(ring.filling) : NULL;
    if (chunk && sizeof *chunk + chunk->used + size > CHUNK_BYTES)
        chunk = chunk_start(ring.filling + 1);
    if (chunk) {
        memcpy(chunk->events + chunk->used, bytes, size);
        __atomic_store_n(&chunk->used, chunk->used + size, __ATOMIC_RELEASE);
        atomic_store_explicit(&ring.tail, chunk->events + chunk->used, memory_order_relaxed);
    } else if (!ring.header) {
        pthread_mutex_lock(&ring.write_lock);
        frame_write(cursor_over(bytes, size));
        pthread_mutex_unlock(&ring.write_lock);
    }
    pthread_mutex_unlock(&ring.append_lock);
}

void ring_append(const struct event *event)
{
    uint8_t bytes[EVENT_MAX_BYTES];
    bytes_append(bytes, (size_t)(event_store(bytes, event) - bytes));
}

void ring_prefetch(void)
{
    const uint8_t *tail = atomic_load_explicit(&ring.tail, memory_order_relaxed);
    if (!tail)
        return;
    __builtin_prefetch(tail);
    __builtin_prefetch(tail + CACHE_LINE_BYTES);
    __builtin_prefetch(chunk_for(ring.filling));
}

void ring_batch_add(struct ring_batch *batch, const struct event *event)
{
    if (batch->size + EVENT_MAX_BYTES > sizeof batch->bytes)
        ring_batch_flush(batch);
    batch->size = (size_t)(event_store(batch->bytes + batch->size, event) - batch->bytes);
}

void ring_batch_flush(struct ring_batch *batch)
{
    if (batch->size)
        bytes_append(batch->bytes, batch->size);
    batch->size = 0;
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
