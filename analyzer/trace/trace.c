#include "analyzer/trace/trace.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "analyzer/base/strings.h"
#include "analyzer/base/text.h"
#include "analyzer/trace/packed.h"
#include "format/files.h"

#define DAMAGE_MAX_NOTES 10

static bool is_trace_file(const char *name)
{
    static const char *const SUFFIXES[] = {SUFFIX_JOURNAL, SUFFIX_SEGMENT, SUFFIX_RING,
                                           SUFFIX_STOPPED, SUFFIX_RUN,     SUFFIX_SEAL};
    for (size_t i = 0; i < COUNT_OF(SUFFIXES); i++)
        if (text_ends_with(name, SUFFIXES[i]))
            return true;
    return false;
}

// When the directory last gained a journal or a run; 0 if it is no trace.
static uint64_t directory_trace_time_ns(const char *path)
{
    DIR *directory = opendir(path);
    if (!directory)
        return 0;
    uint64_t newest_ns = 0;
    struct stat file;
    for (const struct dirent *entry; (entry = readdir(directory));) {
        if (!is_trace_file(entry->d_name) || text_ends_with(entry->d_name, SUFFIX_SEAL) ||
            fstatat(dirfd(directory), entry->d_name, &file, 0) != 0)
            continue;
        uint64_t time_ns = (uint64_t)file.st_mtim.tv_sec * 1000000000 + file.st_mtim.tv_nsec + 1;
        if (time_ns > newest_ns)
            newest_ns = time_ns;
    }
    closedir(directory);
    return newest_ns;
}

// Data sets hold millions of files; a trace shows what it is within its first few.
static bool directory_looks_like_trace(const char *path)
{
    DIR *directory = opendir(path);
    if (!directory)
        return false;
    bool found = false;
    const struct dirent *entry;
    for (int i = 0; i < 64 && !found && (entry = readdir(directory)); i++)
        found = text_ends_with(entry->d_name, SUFFIX_JOURNAL) ||
                (text_starts_with(path, "gputrace-") && is_trace_file(entry->d_name));
    closedir(directory);
    return found;
}

static char *newest_find(void)
{
    DIR *here = opendir(".");
    if (!here)
        return NULL;
    char *newest = NULL;
    uint64_t newest_ns = 0;
    for (const struct dirent *entry; (entry = readdir(here));) {
        if (entry->d_type == DT_REG || text_equal(entry->d_name, "..") ||
            !directory_looks_like_trace(entry->d_name))
            continue;
        uint64_t time_ns = directory_trace_time_ns(entry->d_name);
        if (time_ns > newest_ns) {
            free(newest);
            newest = text_format("%s", entry->d_name);
            newest_ns = time_ns;
        }
    }
    closedir(here);
    return newest;
}

static int name_compare(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

static bool directory_list(struct trace *trace, struct error *err)
{
    DIR *directory = opendir(trace->path);
    if (!directory && errno == ENOTDIR)
        return error_set(err, "%s is a file, not a trace; %s", trace->path,
                         is_trace_file(trace->path)
                             ? "give the directory that holds it"
                             : "a trace is a directory, or made by `gputrace pack`");
    if (!directory)
        return error_set(err, "cannot open %s: %s", trace->path, strerror(errno));
    size_t entries = 0;
    for (const struct dirent *entry; (entry = readdir(directory)); entries++)
        if (is_trace_file(entry->d_name))
            list_push(&trace->files, text_format("%s", entry->d_name));
    closedir(directory);
    list_sort(&trace->files, name_compare);
    if (trace->files.count)
        return true;
    if (entries <= 2)
        return error_set(err,
                         "%s is empty: nothing was recorded there. Was libgputrace.so preloaded? "
                         "Static and set-user-ID programs ignore LD_PRELOAD",
                         trace->path);
    return error_set(err, "%s is not a gputrace trace: it holds no *" SUFFIX_JOURNAL " file",
                     trace->path);
}

bool trace_list(struct trace *trace, struct error *err)
{
    if (!packed_is(trace->path))
        return directory_list(trace, err);
    bool listed = packed_list(trace, err);
    list_sort(&trace->files, name_compare);
    return listed;
}

bool trace_open(const char *path, struct trace *trace, struct error *err)
{
    char *newest = path ? NULL : newest_find();
    if (!path && !newest)
        return error_set(err, "no trace in this directory; name one, or record one with "
                              "`gputrace run -- COMMAND`");
    *trace = (struct trace){.path = realpath(path ? path : newest, NULL)};
    bool opened = trace->path ? trace_list(trace, err)
                              : error_set(err, "cannot open the trace %s: %s", path ? path : newest,
                                          strerror(errno));
    free(newest);
    return opened;
}

static bool descriptor_read(int fd, const char *path, struct buffer *out, struct error *err)
{
    struct stat file;
    if (fstat(fd, &file) != 0 || !S_ISREG(file.st_mode))
        return error_set(err, "%s is not a regular file", path);
    size_t size = (size_t)file.st_size;
    if (size > TRACE_FILE_MAX_BYTES)
        return error_set(err, "%s is over the limit of 1 GiB for one file of a trace", path);
    uint8_t *data = buffer_reserve(out, size);
    while (out->size < size) {
        ssize_t count = read(fd, data + out->size, size - out->size);
        if (count < 0)
            return error_set(err, "cannot read %s: %s", path, strerror(errno));
        if (count == 0)
            break;
        out->size += (size_t)count;
    }
    return true;
}

bool trace_read(const struct trace *trace, const char *file, struct buffer *out, struct error *err)
{
    if (trace->packed)
        return packed_read(trace, file, out, err);
    char *path = text_format("%s/%s", trace->path, file);
    int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    out->size = 0;
    bool done = fd >= 0 ? descriptor_read(fd, path, out, err)
                        : error_set(err, "cannot open %s: %s", path, strerror(errno));
    if (fd >= 0)
        close(fd);
    free(path);
    return done;
}

bool trace_has_now(const struct trace *trace, const char *file)
{
    char *path = text_format("%s/%s", trace->path, file);
    struct stat status;
    bool exists = lstat(path, &status) == 0;
    free(path);
    return exists;
}

string_list trace_image_files(const struct trace *trace, const char *image)
{
    char *prefix = text_format("%s.", image);
    size_t low = 0;
    for (size_t high = trace->files.count; low < high;) {
        size_t middle = (low + high) / 2;
        if (strcmp(trace->files.items[middle], prefix) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    string_list files = {.items = trace->files.items + low};
    while (low + files.count < trace->files.count &&
           text_starts_with(files.items[files.count], prefix))
        files.count++;
    free(prefix);
    return files;
}

void damage_note(struct damage *damage, uint64_t lost_bytes, const char *format, ...)
{
    char *note = damage->notes.count < DAMAGE_MAX_NOTES ? TEXT_OF_ARGUMENTS(format)
                                                        : text_format("and more is damaged");
    if (strings_adopt(&damage->notes, note))
        damage->lost_bytes += lost_bytes;
}
