// CPython's line tables, which map an instruction to its line of source.
#pragma once

#include <stddef.h>
#include <stdint.h>

enum line_format {
    LINES_LNOTAB,    // co_lnotab, up to 3.9
    LINES_RANGES,    // co_linetable of 3.10
    LINES_LOCATIONS, // co_linetable from 3.11
};

// The line of the instruction that lies `offset` bytes into the code. One that has no line gets
// the last line before it. The table may hold anything.
uint32_t lines_find(enum line_format format, const uint8_t *table, size_t size, uint32_t first_line,
                    uint32_t offset);
