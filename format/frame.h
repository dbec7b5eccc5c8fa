// Packing one frame.
#pragma once

#include <zstd.h>

#include "format/codec.h"
#include "format/files.h"

#define FRAME_ZSTD_LEVEL 1

// Replaces the content of `out` with `header`, completed, and the compressed `raw`.
bool frame_pack(ZSTD_CCtx *zstd, struct frame_header header, const struct buffer *raw,
                struct buffer *out);
