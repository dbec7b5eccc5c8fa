// The tables that SQLite and CSV share. Their names and columns are public: add columns at the end
// only, and describe them in docs/exports.md.
#pragma once

#include "analyzer/checks/report.h"

enum table_id {
    TABLE_KERNELS,
    TABLE_TRANSFERS,
    TABLE_LAUNCHES,
    TABLE_CALLS,
    TABLE_MEMORY,
    TABLE_RANGES,
    TABLE_STEPS,
    TABLE_STACKS,
    TABLE_PROCESSES,
    TABLE_LIBRARIES,
    TABLE_FINDINGS,
    TABLE_HEALTH,
    TABLE_COUNT,
};

struct table_form {
    const char *name;
    const char *columns; // between spaces; a leading '$' marks text, and the rest are integers
};

extern const struct table_form TABLE_FORMS[TABLE_COUNT];

struct cell {
    enum {
        CELL_NULL,
        CELL_NUMBER,
        CELL_TEXT,
    } type;
    union {
        int64_t number;
        const char *text; // valid UTF-8 without control characters; lasts as long as the program
    };
};

struct table_sink {
    void (*take)(enum table_id table, const struct cell *cells, size_t count, void *context);
    void *context;
    const struct table_form *only; // NULL for all tables
};

static inline bool sink_wants(const struct table_sink *sink, enum table_id table)
{
    return !sink->only || sink->only == &TABLE_FORMS[table];
}

// Rows of different tables come mixed.
void tables_stream(const struct report *report, const struct table_sink *sink);
