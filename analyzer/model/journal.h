// Decoding the records of a journal into a process.
#pragma once

#include "analyzer/model/process.h"
#include "format/codec.h"

struct fork_origin {
    const char *image; // NULL if the image did not begin with a fork
    uint64_t frames;
};

// A text field as a new string, and the same with NULL for an empty one.
char *cursor_text(struct cursor *in);
char *cursor_optional_text(struct cursor *in);

// Each returns false if the record is damaged.
bool journal_decode_image(struct process *process, struct cursor *in, struct fork_origin *origin);
// `inherited` records come from before a fork: what is about the parent alone is left out.
// `start_ns` is the start of the image that wrote the record.
bool journal_decode(struct process *process, uint64_t kind, struct cursor *in, uint64_t start_ns,
                    bool inherited);
