#include "analyzer/trace/records.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>

#include "analyzer/base/text.h"
#include "analyzer/trace/frames.h"
#include "format/frame.h"

void record_file_flush(struct record_file *file)
{
    ZSTD_CCtx *zstd = ZSTD_createCCtx();
    struct frame_header header = {.content = FRAME_RECORDS, .sequence = file->frames + 1};
    struct buffer frame = {0};
    if (file->records.size && frame_pack(zstd, header, &file->records, &frame)) {
        buffer_append(&file->content, frame.data, frame.size);
        file->frames++;
    }
    file->records.size = 0;
    free(frame.data);
    ZSTD_freeCCtx(zstd);
}

struct buffer record_file_finish(struct record_file *file)
{
    record_file_flush(file);
    free(file->records.data);
    return file->content;
}

char *record_file_name(const char *host, const char *run, const char *suffix)
{
    return text_swap(text_format("%s-%s%s", host, run, suffix), '/', '_');
}

bool record_file_save(const char *directory, const char *name, const struct buffer *content,
                      struct error *err)
{
    char *path = text_format("%s/%s", directory, name);
    // mkostemp makes a private file, and follows no link.
    char *partial = text_format("%s.XXXXXX", path);
    int fd = mkostemp(partial, O_CLOEXEC);
    FILE *out = fd >= 0 ? fdopen(fd, "w") : NULL;
    bool saved = out && fwrite(content->data, 1, content->size, out) == content->size;
    saved = out && fclose(out) == 0 && saved && rename(partial, path) == 0;
    if (!saved) {
        error_set(err, "cannot write %s: %s", path, strerror(errno));
        if (fd >= 0)
            remove(partial);
    }
    free(partial);
    free(path);
    return saved;
}

void record_file_read(struct trace *trace, const char *name, struct damage *damage,
                      void (*visit)(void *context, uint64_t kind, struct cursor *in), void *context)
{
    struct frames frames = {0};
    struct error err = {0};
    if (frames_open(&frames, trace, name, &err) && frames_admit(&frames, trace, &err)) {
        struct frame_header header;
        uint64_t kind;
        for (struct cursor content; frames_next(&frames, &header, &content);)
            for (struct cursor in; cursor_record(&content, &kind, &in);)
                visit(context, kind, &in);
        frames_note_damage(&frames, damage);
    } else {
        damage_note(damage, 1, "%s", err.message);
    }
    free(err.message);
    frames_deinit(&frames);
}
