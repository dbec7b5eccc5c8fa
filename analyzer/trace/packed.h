// A whole trace in one file: the line "gputrace pack 1", and then for each file a line
// "<size> <name>" and its bytes. The files are compressed already.
#pragma once

#include <stdio.h>

#include "analyzer/trace/trace.h"

void packed_begin(FILE *out);
void packed_add(FILE *out, const char *name, const struct buffer *content);
void packed_end(FILE *out);

bool packed_is(const char *path);
// Fills in the files of the trace at `trace->path`.
bool packed_list(struct trace *trace, struct error *err);
bool packed_read(const struct trace *trace, const char *file, struct buffer *out,
                 struct error *err);
