// How much of a multiprocessor a launch can fill, in theory.
#pragma once

#include "analyzer/gpu/site.h"

struct occupancy {
    const char *limiter; // "threads", "blocks", "registers" or "shared memory"; NULL if unknown
    uint64_t blocks;     // that fit on one multiprocessor
    double share;        // of its threads
    double waves;        // how many times the grid fills the device
};

struct occupancy site_occupancy(const struct site *site);
