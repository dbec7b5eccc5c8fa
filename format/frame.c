#include "format/frame.h"

#include <string.h>

bool frame_pack(ZSTD_CCtx *zstd, struct frame_header header, const struct buffer *raw,
                struct buffer *out)
{
    size_t bound = ZSTD_compressBound(raw->size);
    out->size = 0;
    if (!zstd || raw->failed || raw->size > FRAME_MAX_BYTES ||
        !buffer_reserve(out, sizeof header + bound))
        return false;
    ZSTD_CCtx_setParameter(zstd, ZSTD_c_compressionLevel, FRAME_ZSTD_LEVEL);
    ZSTD_CCtx_setParameter(zstd, ZSTD_c_checksumFlag, 1);
    size_t size = ZSTD_compress2(zstd, out->data + sizeof header, bound, raw->data, raw->size);
    if (ZSTD_isError(size))
        return false;
    header.packed_size = (uint32_t)size;
    header.raw_size = (uint32_t)raw->size;
    frame_header_finish(&header);
    memcpy(out->data, &header, sizeof header);
    out->size = sizeof header + size;
    return true;
}
