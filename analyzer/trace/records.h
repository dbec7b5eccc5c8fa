// The files of records that the analyzer adds to a trace: runs and seals.
#pragma once

#include "analyzer/trace/trace.h"

// Starts as zeros.
struct record_file {
    struct buffer records; // write to this
    struct buffer content;
    uint64_t frames;
};

// Ends a frame. One that is over FRAME_MAX_BYTES is left out.
void record_file_flush(struct record_file *file);
// Returns the file's content, for the caller to free.
struct buffer record_file_finish(struct record_file *file);
// Newly allocated.
char *record_file_name(const char *host, const char *run, const char *suffix);
// Makes the file appear whole or not at all.
bool record_file_save(const char *directory, const char *name, const struct buffer *content,
                      struct error *err);

void record_file_read(struct trace *trace, const char *name, struct damage *damage,
                      void (*visit)(void *context, uint64_t kind, struct cursor *in),
                      void *context);
