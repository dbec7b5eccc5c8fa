// Preloaded into both runs of a comparison. When the outermost process exits, it writes that
// process's mapped files, open descriptors and number of threads to $CENSUS.
#include <dirent.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define PF_EXITING 0x4
#define FIELDS_BEFORE_FLAGS 7

// A thread that has been joined stays in /proc for a moment.
static int thread_is_alive(const char *id)
{
    char line[1024];
    snprintf(line, sizeof line, "/proc/self/task/%s/stat", id);
    FILE *file = fopen(line, "r");
    if (!file)
        return 0;
    const char *field = fgets(line, sizeof line, file) ? strrchr(line, ')') : NULL;
    fclose(file);
    for (int i = 0; field && i < FIELDS_BEFORE_FLAGS; i++)
        field = strchr(field + 1, ' ');
    return field && !(strtoul(field, NULL, 10) & PF_EXITING);
}

static void entries_write(FILE *out, const char *kind)
{
    // /proc/self/fd is empty once the main thread has left.
    DIR *directory = opendir(strcmp(kind, "fd") == 0 ? "/proc/thread-self/fd" : "/proc/self/task");
    if (!directory)
        return;
    for (const struct dirent *entry; (entry = readdir(directory));) {
        if (entry->d_name[0] == '.')
            continue;
        if (strcmp(kind, "fd") == 0)
            fprintf(out, "descriptor %s\n", entry->d_name);
        else if (thread_is_alive(entry->d_name))
            fputs("thread\n", out);
    }
    closedir(directory);
}

__attribute__((destructor)) static void census_take(void)
{
    const char *path = getenv("CENSUS");
    FILE *out = path && getpid() == getsid(0) ? fopen(path, "w") : NULL;
    if (!out)
        return;
    entries_write(out, "fd");
    entries_write(out, "task");
    FILE *maps = fopen("/proc/thread-self/maps", "r");
    for (char line[1024]; maps && fgets(line, sizeof line, maps);)
        if (strstr(line, " r-xp ") && strchr(line, '/'))
            fprintf(out, "file %s", strchr(line, '/'));
    if (maps)
        fclose(maps);
    fclose(out);
}
