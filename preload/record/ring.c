#include "preload/record/ring.h"

#include <errno.h>
#include <stdatomic.h>
#include <string.h>

#include "preload/base/clock.h"
#include "preload/base/hot.h"
#include "preload/base/lock.h"
#include "preload/base/memory.h"
#include "preload/record/journal.h"
#include "preload/record/output.h"
#include "preload/record/segments.h"
#include "preload/record/space.h"

#define CHUNK_COUNT 6
// These have to last while a server does not answer.
#define REMOTE_CHUNK_COUNT 32
#define CHUNK_BYTES ((size_t)512 << 10)
// Under a tight limit chunks are smaller, but always larger than a batch.
#define LEAST_CHUNK_BYTES ((size_t)8 << 10)
// The ring takes at most half of the smallest limit that a process can have.
#define LIMIT_PARTS 2
#define LOCK_SPINS 200

// A forked child starts again from zeros.
static HOT_DATA struct {
    // Guards these, and the chunk being filled. Taken before `write_lock`.
    pthread_mutex_t append_lock;
    atomic_bool was_opened; // needs no lock
    bool is_open;
    bool never_waits;
    uint64_t dropped;         // events that the trace has not heard of yet
    uint8_t *_Atomic tail;    // only a hint
    _Atomic uint64_t filling; // the sequence of that chunk

    // Set before `filling` is.
    uint8_t *chunks;
    unsigned chunk_count;
    size_t chunk_bytes;

    // Guards the segments.
    pthread_mutex_t write_lock;
    _Atomic uint64_t written; // the last sequence that is in one
} ring;

static struct ring_chunk *chunk_for(uint64_t sequence)
{
    // Constant divisors are far quicker.
    uint64_t index =
        ring.chunk_count == CHUNK_COUNT ? sequence % CHUNK_COUNT : sequence % REMOTE_CHUNK_COUNT;
    return (struct ring_chunk *)(ring.chunks + index * ring.chunk_bytes);
}

// Not COLD, which would have the compressor built for size.
static __attribute__((noinline)) void frame_write(struct cursor events)
{
    segments_write(ring.written + 1, events);
    ring.written++;
}

static void chunks_write_through(uint64_t sequence)
{
    while (ring.written < sequence) {
        lock_take(&ring.write_lock, LOCK_RING_WRITE);
        if (ring.written < sequence) {
            struct ring_chunk *chunk = chunk_for(ring.written + 1);
            frame_write(cursor_over(chunk->events, chunk->used));
        }
        lock_release(&ring.write_lock, LOCK_RING_WRITE);
    }
}

static void drops_record(struct ring_chunk *chunk)
{
    struct event event = {EVENT_DROPPED, .dropped = {clock_now_ns(), ring.dropped, DROP_RING_FULL}};
    chunk->used = (uint64_t)(event_store(chunk->events, &event) - chunk->events);
    ring.dropped = 0;
}

static COLD struct ring_chunk *chunk_start(uint64_t sequence)
{
    if (sequence > ring.written + ring.chunk_count) {
        if (ring.never_waits)
            return NULL;
        chunks_write_through(sequence - ring.chunk_count);
    }
    // After a failed write the chunks hold the only copy of their events.
    if (output_is_stopped())
        return NULL;
    struct ring_chunk *chunk = chunk_for(sequence);
    __atomic_store_n(&chunk->used, 0, __ATOMIC_SEQ_CST);
    __atomic_store_n(&chunk->sequence, sequence, __ATOMIC_SEQ_CST);
    if (ring.dropped)
        drops_record(chunk);
    ring.filling = sequence;
    return chunk;
}

static uint8_t *chunks_map_file(void)
{
    uint64_t room = space_part(LIMIT_PARTS);
    struct ring_header *header = NULL;
    for (size_t bytes = CHUNK_BYTES; !header && !output_is_stopped(); bytes /= 2) {
        bool is_last_try = bytes == LEAST_CHUNK_BYTES;
        ring.chunk_bytes = bytes;
        if (CHUNK_COUNT * bytes <= room || is_last_try)
            header = output_map_ring(sizeof *header + CHUNK_COUNT * bytes, is_last_try);
    }
    if (!header)
        return NULL;
    if (ring.chunk_bytes < CHUNK_BYTES)
        output_note_small_ring();
    *header =
        (struct ring_header){RING_TAG, FORMAT_VERSION, CHUNK_COUNT, (uint32_t)ring.chunk_bytes};
    return (uint8_t *)(header + 1);
}

// A store to a mapped file waits whenever its page is being sent to the server, and other hosts do
// not see it. The file without chunks tells readers that the last segment is still being written.
static uint8_t *chunks_map_memory(void)
{
    struct ring_header header = {RING_TAG, FORMAT_VERSION, 0, CHUNK_BYTES};
    ring.chunk_bytes = CHUNK_BYTES;
    output_create_ring(&header, sizeof header);
    uint8_t *chunks = memory_map(REMOTE_CHUNK_COUNT * CHUNK_BYTES);
    if (!chunks)
        output_stop("find memory to write to", ENOMEM);
    return chunks;
}

void ring_open(void)
{
    if (ring.was_opened || atomic_exchange(&ring.was_opened, true))
        return;
    lock_take(&ring.append_lock, LOCK_RING_APPEND);
    bool is_remote = output_is_remote();
    ring.chunk_count = is_remote ? REMOTE_CHUNK_COUNT : CHUNK_COUNT;
    ring.chunks = is_remote ? chunks_map_memory() : chunks_map_file();
    ring.is_open = ring.chunks && chunk_start(ring.written + 1);
    lock_release(&ring.append_lock, LOCK_RING_APPEND);
}

bool ring_is_remote(void)
{
    return ring.filling && ring.chunk_count == REMOTE_CHUNK_COUNT;
}

void ring_set_waiting(bool may_wait)
{
    lock_take(&ring.append_lock, LOCK_RING_APPEND);
    ring.never_waits = !may_wait;
    lock_release(&ring.append_lock, LOCK_RING_APPEND);
}

static COLD void drops_count(struct cursor events)
{
    uint64_t kind;
    for (struct cursor payload; cursor_record(&events, &kind, &payload);)
        ring.dropped++;
}

static void bytes_append(const uint8_t *bytes, size_t size)
{
    // The lock is held for one copy, which is far shorter than going to sleep.
    unsigned spins = 0;
    while (spins < LOCK_SPINS && !lock_try(&ring.append_lock, LOCK_RING_APPEND))
        spins++;
    if (spins == LOCK_SPINS)
        lock_take(&ring.append_lock, LOCK_RING_APPEND);

    struct ring_chunk *chunk = ring.is_open ? chunk_for(ring.filling) : NULL;
    if (chunk && (sizeof *chunk + chunk->used + size > ring.chunk_bytes || ring.dropped))
        chunk = chunk_start(ring.filling + 1);
    if (chunk) {
        memcpy(chunk->events + chunk->used, bytes, size);
        __atomic_store_n(&chunk->used, chunk->used + size, __ATOMIC_RELEASE);
        atomic_store_explicit(&ring.tail, chunk->events + chunk->used, memory_order_release);
    } else if (ring.is_open) {
        drops_count(cursor_over(bytes, size));
    } else {
        lock_take(&ring.write_lock, LOCK_RING_WRITE);
        frame_write(cursor_over(bytes, size));
        lock_release(&ring.write_lock, LOCK_RING_WRITE);
    }
    lock_release(&ring.append_lock, LOCK_RING_APPEND);
}

void ring_append(const struct event *event)
{
    uint8_t bytes[EVENT_MAX_BYTES];
    bytes_append(bytes, (size_t)(event_store(bytes, event) - bytes));
}

void ring_prefetch(void)
{
    const uint8_t *tail = atomic_load_explicit(&ring.tail, memory_order_acquire);
    if (!tail)
        return;
    __builtin_prefetch(tail);
    __builtin_prefetch(tail + CACHE_LINE_BYTES);
    __builtin_prefetch(chunk_for(ring.filling));
}

uintptr_t ring_progress(void)
{
    return (uintptr_t)atomic_load_explicit(&ring.tail, memory_order_relaxed);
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

void ring_end_chunk(void)
{
    lock_take(&ring.append_lock, LOCK_RING_APPEND);
    if (ring.is_open && ring.written + 1 == ring.filling && chunk_for(ring.filling)->used)
        chunk_start(ring.filling + 1);
    lock_release(&ring.append_lock, LOCK_RING_APPEND);
}

void ring_drain(void)
{
    uint64_t filling = ring.filling;
    if (filling <= ring.written + 1)
        return;
    // Whatever those chunks refer to is in the journal's memory by now.
    if (ring_is_remote())
        journal_drain();
    chunks_write_through(filling - 1);
}

void ring_close(void)
{
    ring.was_opened = true;
    lock_take(&ring.append_lock, LOCK_RING_APPEND);
    ring.never_waits = false;
    if (ring.is_open) {
        if (ring.dropped)
            chunk_start(ring.filling + 1);
        chunks_write_through(ring.filling - (chunk_for(ring.filling)->used == 0));
        if (!output_is_stopped())
            output_remove_ring();
    }
    ring.is_open = false;
    lock_release(&ring.append_lock, LOCK_RING_APPEND);
}

uint64_t ring_frames_written(void)
{
    return ring.written;
}

void ring_after_fork(void)
{
    memset(&ring, 0, sizeof ring);
    segments_after_fork();
}
