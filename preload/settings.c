#include "preload/settings.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "format/codec.h"
#include "format/job_step.h"
#include "preload/loader/linkmap.h"
#include "preload/record/clock.h"
#include "preload/record/output.h"

struct settings settings;

// Written when the first image starts, like `settings`.
static struct job_step step;
static bool timing_is_bad;
static bool max_size_is_bad;

const char *settings_variable(const char *name)
{
    size_t length = strlen(name);
    for (char **entry = environ; entry && *entry; entry++)
        if (strncmp(*entry, name, length) == 0 && (*entry)[length] == '=')
            return (*entry)[length + 1] ? *entry + length + 1 : NULL;
    return NULL;
}

// The UTC date as YYYYMMDD. gmtime would read the program's time zone before the program sets it.
static unsigned date_today(void)
{
    static const unsigned char MONTH_DAYS[] = {31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31};
    uint64_t days = clock_read_ns(CLOCK_REALTIME) / NS_PER_SECOND / 86400;
    for (unsigned year = 1970;; year++) {
        bool leap = year % 4 == 0 && (year % 100 != 0 || year % 400 == 0);
        for (unsigned month = 0; month < 12; month++) {
            unsigned length = MONTH_DAYS[month] + (month == 1 && leap);
            if (days < length)
                return year * 10000 + (month + 1) * 100 + (unsigned)days + 1;
            days -= length;
        }
    }
}

static bool directory_set(const char *name)
{
    char *path = settings.directory;
    size_t room = sizeof settings.directory;
    size_t used = 0;
    if (name[0] != '/') {
        if (!getcwd(path, room - 1))
            return false;
        used = strlen(path);
        if (used > 1)
            path[used++] = '/';
    }
    size_t length = used + (size_t)snprintf(path + used, room - used, "%s", name);
    if (length >= room) {
        errno = ENAMETOOLONG;
        return false;
    }
    // With a trailing slash, even lstat follows a link.
    while (length > 1 && path[length - 1] == '/')
        path[--length] = '\0';
    return true;
}

// The user's own link to a larger disk is fine. Another user's would send our files anywhere.
static bool is_planted_link(const char *path)
{
    struct stat link;
    if (syscall(SYS_newfstatat, AT_FDCWD, path, &link, AT_SYMLINK_NOFOLLOW) != 0 ||
        !S_ISLNK(link.st_mode) || link.st_uid == geteuid() || link.st_uid == 0)
        return false;
    errno = ELOOP;
    return true;
}

static bool directory_create_with_parents(void)
{
    char *path = settings.directory;
    if (mkdir(path, 0700) == 0)
        return true;
    if (errno == EEXIST)
        return !is_planted_link(path);
    for (char *slash = path; (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        mkdir(path, 0777);
        *slash = '/';
    }
    return mkdir(path, 0700) == 0 || errno == EEXIST;
}

// Pids repeat, above all in containers, and the default directory must be new.
static bool directory_create_default(void)
{
    char here[sizeof settings.directory];
    if (step.size)
        return getcwd(here, sizeof here) &&
               job_step_directory(&step, here, settings.directory, sizeof settings.directory);
    char name[64];
    int length = snprintf(name, sizeof name, "gputrace-%u-%d", date_today(), getpid());
    for (unsigned attempt = 2; directory_set(name); attempt++) {
        if (mkdir(settings.directory, 0700) == 0)
            return true;
        if (errno != EEXIST)
            break;
        snprintf(name + length, sizeof name - (size_t)length, "-%u", attempt);
    }
    return false;
}

// A value from a file saved on Windows ends in a carriage return.
#define BLANKS " \t\r\n"

static bool word_is(const char *text, const char *word)
{
    text += strspn(text, BLANKS);
    size_t length = strlen(word);
    return strncasecmp(text, word, length) == 0 && !text[length + strspn(text + length, BLANKS)];
}

static void timing_read(void)
{
    static const char *const NAMES[] = {[TIMING_MODE_ALL] = "all",
                                        [TIMING_MODE_SAMPLED] = "sampled",
                                        [TIMING_MODE_MARKED] = "marked",
                                        [TIMING_MODE_OFF] = "off"};
    const char *value = settings_variable("GPUTRACE_TIMING");
    for (unsigned mode = 0; value && mode < sizeof NAMES / sizeof *NAMES; mode++) {
        if (word_is(value, NAMES[mode])) {
            settings.timing = mode;
            return;
        }
    }
    timing_is_bad = value != NULL;
    if (timing_is_bad && step.rank == 0)
        output_say("GPUTRACE_TIMING=%s is not `all`, `sampled`, `marked` or `off`; using `all`",
                   value);
}

// 500M, 1.5 GB, 2GiB, 10000000. Every unit is a power of 1024. 0 if it is no size. strtod would
// depend on the program's locale.
static uint64_t size_parse(const char *text)
{
    static const char UNITS[] = "kmgt";
    double value = 0;
    double place = 1;
    for (text += strspn(text, BLANKS); *text >= '0' && *text <= '9'; text++)
        value = value * 10 + (*text - '0');
    if (*text == '.')
        for (text++; *text >= '0' && *text <= '9'; text++)
            value += (*text - '0') * (place /= 10);
    text += strspn(text, BLANKS);
    const char *unit = *text ? strchr(UNITS, *text | ('a' - 'A')) : NULL;
    if (unit) {
        value *= (double)(1ULL << 10 * (unit - UNITS + 1));
        text += 1 + (text[1] == 'i' || text[1] == 'I');
    }
    return (word_is(text, "") || word_is(text, "b")) && value < (double)INT64_MAX ? (uint64_t)value
                                                                                  : 0;
}

static void max_size_read(void)
{
    const char *value = settings_variable("GPUTRACE_MAX_SIZE");
    uint64_t bytes = value ? size_parse(value) : 0;
    settings.max_bytes = bytes >= SETTINGS_LEAST_MAX_BYTES ? bytes : 0;
    max_size_is_bad = value && !settings.max_bytes;
    if (max_size_is_bad && step.rank == 0)
        output_say("GPUTRACE_MAX_SIZE=%s is not a size of 8M or more, such as 500M or 2G; "
                   "the trace has no limit",
                   value);
}

bool settings_read(void)
{
    const char *run = settings_variable("GPUTRACE_RUN");
    const char *directory = settings_variable("GPUTRACE_DIR");
    settings.is_root = !run || !directory;
    if (!run || !directory)
        snprintf(settings.run, sizeof settings.run, "%d-%" PRIu64, getpid(),
                 clock_read_ns(CLOCK_REALTIME));
    else
        snprintf(settings.run, sizeof settings.run, "%s", run);
    job_step_find(settings_variable, &step);
    timing_read();
    max_size_read();

    // The value that the outermost process leaves behind when it cannot record.
    bool given_up = strcmp(settings.run, "off") == 0;
    if (!given_up && (directory ? directory_set(directory) && directory_create_with_parents()
                                : directory_create_default()))
        return true;
    // A child that cannot see the directory would say so once for every command of a script.
    if (settings.is_root)
        output_say("cannot create %s: %s; nothing is recorded (GPUTRACE_DIR names another place)",
                   settings.directory[0] ? settings.directory : "a trace directory here",
                   errno == ELOOP ? "it is another user's symbolic link, or a loop of links"
                                  : strerror(errno));
    settings.directory[0] = '\0';
    return false;
}

typedef int setenv_function(const char *name, const char *value, int overwrite);

// A relative entry would not be found by a child that starts in another directory. Nor would a bare
// name that this program found through its RPATH, as conda's Python does, by a child that has none.
static void preload_make_absolute(setenv_function *set)
{
    const char *self = linkmap_self()->l_name;
    const char *preload = settings_variable("LD_PRELOAD");
    char here[PATH_MAX] = "";
    if (!preload || (self[0] == '/' ? strstr(preload, self) != NULL : !getcwd(here, sizeof here)))
        return;
    if (strpbrk(here, " :") || strpbrk(self, " :")) {
        if (settings.is_root)
            output_say("a child that starts in another directory may not be traced: LD_PRELOAD "
                       "cannot hold the shim's full path, which has a space or a colon");
        return;
    }
    const char *slash = strrchr(self, '/');
    const char *base = slash ? slash + 1 : self;
    struct buffer value = {0};
    while (*preload) {
        size_t length = strcspn(preload, " :");
        if ((length == strlen(self) && memcmp(preload, self, length) == 0) ||
            (length == strlen(base) && memcmp(preload, base, length) == 0)) {
            buffer_append(&value, here, strlen(here));
            buffer_append(&value, "/", self[0] != '/');
            buffer_append(&value, self, strlen(self));
            preload += length;
            length = 0;
        }
        length += strspn(preload + length, " :");
        buffer_append(&value, preload, length);
        preload += length;
    }
    buffer_append(&value, "", 1);
    if (!value.failed)
        set("LD_PRELOAD", (const char *)value.data, 1);
}

void settings_publish(void)
{
    // bash has its own setenv too.
    setenv_function *set = linkmap_next_symbol("setenv");
    if (!set)
        return;
    preload_make_absolute(set);
    // That has been said, and children get the default without saying it again.
    if (timing_is_bad)
        set("GPUTRACE_TIMING", "", 1);
    if (max_size_is_bad)
        set("GPUTRACE_MAX_SIZE", "", 1);
    // A root that could not record has said so, and its children need not say it again.
    if (!settings.directory[0] || output_is_stopped()) {
        if (settings.is_root) {
            set("GPUTRACE_DIR", ".", 0);
            set("GPUTRACE_RUN", "off", 1);
        }
        return;
    }
    const char *directory = settings_variable("GPUTRACE_DIR");
    if (!directory || directory[0] != '/')
        set("GPUTRACE_DIR", settings.directory, 1);
    if (!settings.is_root)
        return;
    set("GPUTRACE_RUN", settings.run, 1);
    const char *quiet = settings_variable("GPUTRACE_QUIET");
    if ((!quiet || strcmp(quiet, "0") == 0) && step.rank == 0)
        output_say("recording to %s", settings.directory);
}
