#include "analyzer/system/running.h"

#include <errno.h>
#include <limits.h>
#include <unistd.h>

#include "analyzer/base/strings.h"
#include "analyzer/system/disk.h"

#define PROC_FILE_MAX_BYTES (64 << 20)
#define DELETED " (deleted)"

static char *link_read(const char *process, const char *name)
{
    char *path = text_format("%s/%s", process, name);
    char target[PATH_MAX];
    ssize_t length = readlink(path, target, sizeof target);
    free(path);
    return length > 0 ? text_copy(target, (size_t)length) : NULL;
}

static char *file_read(const char *process, const char *name, size_t *size)
{
    char *path = text_format("%s/%s", process, name);
    char *text = disk_text(path, PROC_FILE_MAX_BYTES, size);
    free(path);
    return text;
}

static string_list strings_read(const char *process, const char *name)
{
    size_t size = 0;
    const char *text = file_read(process, name, &size);
    string_list strings = {0};
    for (size_t at = 0; at < size; at += strlen(text + at) + 1)
        list_push(&strings, text + at);
    return strings;
}

// The kernel hands out addresses downwards.
static void maps_read(const char *process, struct running *running)
{
    char *text = file_read(process, "maps", NULL);
    string_list lines = strings_words(text, "\n");
    for (size_t i = lines.count; i--;) {
        const char *permissions = strchr(lines.items[i], ' ');
        const char *path = strchr(lines.items[i], '/');
        if (!path || !text_starts_with(permissions, " r-x"))
            continue;
        if (!text_ends_with(path, DELETED))
            strings_add(&running->files, text_format("%s", path));
        else if (strstr(path, ".so"))
            strings_add(&running->deleted, text_copy(path, strlen(path) - strlen(DELETED)));
    }
    strings_free(&lines);
    free(text);
}

static bool shares_our_files(const char *process)
{
    char *path = text_format("%s/root", process);
    struct stat theirs;
    struct stat ours;
    bool same = stat(path, &theirs) == 0 && stat("/", &ours) == 0 && theirs.st_dev == ours.st_dev &&
                theirs.st_ino == ours.st_ino;
    free(path);
    return same;
}

bool running_read(unsigned long pid, struct running *process, struct error *err)
{
    char *directory = text_format("/proc/%lu", pid);
    *process = (struct running){.executable = link_read(directory, "exe")};
    bool readable = process->executable && shares_our_files(directory);
    if (readable) {
        const char *working = link_read(directory, "cwd");
        process->directory = working ? working : "/";
        process->arguments = strings_read(directory, "cmdline");
        process->environment = strings_read(directory, "environ");
        maps_read(directory, process);
    } else if (process->executable) {
        error_set(err,
                  "process %lu sees other files than we do, as in a container: run gputrace there",
                  pid);
    } else if (errno == ENOENT) {
        error_set(err, "no program is running as process %lu", pid);
    } else {
        error_set(err, "cannot look into process %lu: %s; run gputrace as its user", pid,
                  strerror(errno));
    }
    free(directory);
    return readable;
}
