// What the fuzzers share: a directory for each input's files.
#pragma once

#include <stddef.h>
#include <stdint.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

// Removes the last input's files. Each input gets a new path, because the analyzer keeps what it
// has read by path.
const char *scratch_begin(void);
// Creates the file and its directories if need be, and returns its path.
const char *scratch_append(const char *name, const void *data, size_t size);
