// NCCL's collectives, matched across ranks by kernel and order.
//
// A collective ends on all ranks at about the same time, and runs on each from when that rank
// arrives. So the rank on which it ran shortest came last. No two clocks are compared.
#pragma once

#include <pthread.h>

#include "analyzer/gpu/site.h"

struct collective_run {
    uint64_t key;
    uint64_t duration_ns;
};

// One process's. Starts as zeros.
struct collectives {
    uint64_t launched;
    uint64_t latest_ns; // of those launches
    struct map launched_by_name;
    LIST(struct collective_run) runs; // timed, in steady steps; the first 200,000
    // Set by collective_table_finish:
    uint64_t came_last; // in how many
    uint64_t delay_ns;  // for how long the average other rank waited in those
    uint64_t longest_delay_ns;
};

struct matched_collective {
    uint64_t ranks;
    uint64_t total_ns;
    uint64_t shortest_ns;
    struct collectives *latest;
};

struct collective_table {
    pthread_mutex_t lock;
    struct map index_of; // plus 1
    LIST(struct matched_collective) all;
    uint64_t ranks;   // that took part
    uint64_t matched; // collectives that were timed on each of those
};

// Returns what identifies the last of them on every rank; 0 if the kernel is no collective.
uint64_t collectives_count(struct collectives *collectives, const char *name, uint64_t count);
void collectives_add(struct collectives *collectives, const struct activity *activity,
                     const struct moment *moment);
// `matchable` is false if the start of the process's events is missing.
void collectives_merge(struct collectives *collectives, struct collective_table *table,
                       bool matchable);
void collective_table_finish(struct collective_table *table);
