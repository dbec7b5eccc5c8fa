// Which environment variables may enter a trace.
#pragma once

#include <stdbool.h>

#include "format/codec.h"

// `entry` is NAME=value.
bool variable_is_allowed(const char *entry);
// Writes a RECORD_VARIABLE for each allowed entry.
void variables_record(struct buffer *out, char *const *environment);
