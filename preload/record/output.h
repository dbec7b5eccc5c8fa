// The files of this process image. No descriptor outlives a call: a program may close them all,
// and would then find our writes in its own files.
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "format/frame.h"

// Notes which file stderr is.
void output_init(void);
// Names this image's files after the host, the pid and the time. `directory` must stay valid.
void output_begin_image(const char *directory, const char *host, uint64_t realtime_ns);
const char *output_image_name(void);

// A series of frames. Starts as zeros; the owner does the locking.
struct output {
    uint64_t file_size; // set to 0 to start a new file
    ZSTD_CCtx *zstd;
    struct buffer packed;
};

// Appends a frame to <image><suffix>. A failure stops all recording.
bool output_append(struct output *output, const char *suffix, struct frame_header header,
                   const struct buffer *raw);
// Creates <image><suffix> with all its blocks and maps it shared. NULL on failure.
void *output_map(const char *suffix, size_t size);
void output_create(const char *suffix, const void *bytes, size_t size);
void output_remove(const char *suffix);
// The size of all the image's files.
uint64_t output_image_bytes(void);
// Whether the trace is on a file system that has a server to wait for.
bool output_is_remote(void);

// Says why in the trace, and on stderr once for the run, and makes output_is_stopped true for good.
void output_stop(const char *action, int error);
bool output_is_stopped(void);

// Writes "gputrace: ...\n" to stderr.
__attribute__((format(printf, 1, 2))) void output_say(const char *format, ...);
