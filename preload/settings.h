// What the environment asks of the shim, and what the shim leaves there for its children.
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <stdint.h>

enum timing_mode {
    TIMING_MODE_ALL = 0,
    TIMING_MODE_SAMPLED,
    TIMING_MODE_MARKED,
    TIMING_MODE_OFF,
};

// The ring takes three of these mebibytes.
#define SETTINGS_LEAST_MAX_BYTES ((uint64_t)8 << 20)

// Written once, when the first image starts. A forked child keeps all but `is_root`.
extern struct settings {
    char directory[PATH_MAX - 192]; // absolute, with room for a file name; "" if it is unusable
    char run[96];                   // names the outermost traced command
    bool is_root;                   // this process is that command
    enum timing_mode timing;
    uint64_t max_bytes; // of one image's files; 0 if there is no limit
} settings;

// Reads the settings and creates the trace directory. False if nothing can be recorded.
bool settings_read(void);
// Names the trace on stderr, and makes children use it. It calls malloc, so only the constructor
// may call it.
void settings_publish(void);

// Reads `environ`: bash has a getenv of its own, which does not work before its main.
const char *settings_variable(const char *name);
