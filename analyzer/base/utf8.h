// Making arbitrary bytes into valid UTF-8.
#pragma once

#include <stdbool.h>

// A new string in which each byte that is not part of a valid character is written as \xNN.
// With `controls`, so are the characters that steer a terminal.
char *utf8_escape(const char *text, bool controls);
