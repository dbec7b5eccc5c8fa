// Text in aligned columns.
#pragma once

#include <stdio.h>

#include "analyzer/base/list.h"

// Starts as zeros, but for `alignment` and `indent`.
struct table {
    // A letter for each column: `l` or `r`, or `c` for text on the left that may be cut short to
    // fit.
    const char *alignment;
    int indent;
    string_list cells;
};

// Cells fill the rows from left to right. A column with no text below its first row is left out.
__attribute__((format(printf, 2, 3))) void table_cell(struct table *table, const char *format, ...);
// Adds a cell for each word; `_` stands for a space.
void table_heading(struct table *table, const char *words);
// Prints the table and frees it.
void table_print(FILE *out, struct table *table);
