// When each stream would end its work, if all of it took as long as is expected. Streams are taken
// to run side by side, and to wait only for events.
//
// Nothing here takes a lock. Threads that race make it wrong until the next wait.
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct queue {
    uint64_t stream; // as an event_call has it
    uint64_t device; // its ordinal plus 1
};

void backlog_add(struct queue queue, uint64_t now_ns, uint64_t length_ns);
// The event is recorded in that stream, or is waited for by it.
void backlog_mark(struct queue queue, uint64_t event);
void backlog_await(struct queue queue, uint64_t event);

// The host has waited for an event, or for a stream: with STREAM_NONE, for all of the device's.
// These give how much sooner that was than due.
uint64_t backlog_reach(uint64_t event, uint64_t now_ns);
uint64_t backlog_drain(struct queue queue, uint64_t now_ns);

// Of the stream that ends last.
uint64_t backlog_due_ns(void);
