// Breaking text to fit a terminal. Strings returned are newly allocated.
#pragma once

#include <stddef.h>

// Breaks one line at spaces, and indents what follows under the text after its label or term. A
// word, or a `quoted command`, is never broken, so that it can be copied. A width of 0 is no limit.
char *wrap_line(const char *line, size_t width);
// Undoes the breaks of a text that was wrapped by hand: a paragraph or an item becomes one line.
char *wrap_undo(const char *text);
