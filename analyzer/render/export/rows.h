// Building the rows of tables.h.
#pragma once

#include "analyzer/render/export/subjects.h"
#include "analyzer/render/export/tables.h"

// run, host, rank and process, with which every row begins.
#define KEY_CELLS 4

struct rows {
    const struct table_sink *sink;
    struct cell key[KEY_CELLS];
};

#define NO_CELL ((struct cell){.type = CELL_NULL})

// `text` lasts as long as the program, or is NULL.
struct cell cell_text(const char *text);

static inline struct cell cell_number(uint64_t number)
{
    return (struct cell){.type = CELL_NUMBER, .number = (int64_t)number};
}

static inline struct cell cell_if(bool is_known, uint64_t number)
{
    return is_known ? cell_number(number) : NO_CELL;
}

static inline struct cell cell_nonzero(uint64_t number)
{
    return cell_if(number, number);
}

// The cells are not worked out for a table that is not wanted.
#define ROW(rows, table, ...)                                                           \
    do {                                                                                \
        if (sink_wants((rows)->sink, table)) {                                          \
            const struct cell *key_ = (rows)->key;                                      \
            struct cell cells_[] = {key_[0], key_[1], key_[2], key_[3], __VA_ARGS__};   \
            (rows)->sink->take(table, cells_, COUNT_OF(cells_), (rows)->sink->context); \
        }                                                                               \
    } while (0)

// Kernels, transfers, launches, calls, memory, ranges, and the stacks that those name.
void event_rows_stream(const struct rows *rows, const struct subject *subject,
                       const struct gpu_filter *filter);
