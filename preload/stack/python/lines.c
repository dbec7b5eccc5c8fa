// Lines are added up without a sign, so that a damaged table can only wrap.
#include "preload/stack/python/lines.h"

#define RANGE_WITHOUT_LINE (-128)

#define LOCATION_STARTS 0x80
#define VARINT_CONTINUES 0x40
#define VARINT_BITS 6
#define INSTRUCTION_BYTES 2

// Forms below the first of these stay on the line.
enum location_form {
    LOCATION_ONE_LINE = 10, // this and the next two move on by 0, 1 and 2 lines
    LOCATION_NO_COLUMNS = 13,
    LOCATION_LONG = 14,
    LOCATION_NONE = 15,
};

// Pairs of bytes to skip and lines to add after them.
static uint32_t lnotab_find(const uint8_t *table, size_t size, uint32_t line, uint32_t offset)
{
    uint64_t start = 0;
    for (size_t at = 0; at + 1 < size && (start += table[at]) <= offset; at += 2)
        line += (uint32_t)(int8_t)table[at + 1];
    return line;
}

// Pairs of bytes to cover and lines to add before them.
static uint32_t ranges_find(const uint8_t *table, size_t size, uint32_t line, uint32_t offset)
{
    uint64_t end = 0;
    for (size_t at = 0; at + 1 < size && end <= offset; at += 2) {
        end += table[at];
        if ((int8_t)table[at + 1] != RANGE_WITHOUT_LINE)
            line += (uint32_t)(int8_t)table[at + 1];
    }
    return line;
}

static uint32_t signed_varint(const uint8_t *at, const uint8_t *end)
{
    uint32_t value = 0;
    for (unsigned shift = 0; at < end && shift < 32; at++, shift += VARINT_BITS) {
        value |= (uint32_t)(*at & (VARINT_CONTINUES - 1)) << shift;
        if (!(*at & VARINT_CONTINUES))
            break;
    }
    return value & 1 ? 0 - (value >> 1) : value >> 1;
}

// Entries whose first byte, alone, has its top bit set, above a form and a count of instructions.
static uint32_t locations_find(const uint8_t *table, size_t size, uint32_t line, uint32_t offset)
{
    uint64_t end = 0;
    for (size_t at = 0; at < size && end <= offset; at++) {
        if (!(table[at] & LOCATION_STARTS))
            continue;
        unsigned form = table[at] >> 3 & 15;
        end += ((table[at] & 7U) + 1) * INSTRUCTION_BYTES;
        if (form == LOCATION_NO_COLUMNS || form == LOCATION_LONG)
            line += signed_varint(table + at + 1, table + size);
        else if (form >= LOCATION_ONE_LINE && form != LOCATION_NONE)
            line += form - LOCATION_ONE_LINE;
    }
    return line;
}

uint32_t lines_find(enum line_format format, const uint8_t *table, size_t size, uint32_t first_line,
                    uint32_t offset)
{
    if (format == LINES_LNOTAB)
        return lnotab_find(table, size, first_line, offset);
    if (format == LINES_RANGES)
        return ranges_find(table, size, first_line, offset);
    return locations_find(table, size, first_line, offset);
}
