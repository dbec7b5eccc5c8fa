#include "analyzer/render/output.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "analyzer/base/path.h"
#include "analyzer/trace/packed.h"
#include "format/files.h"

// The signal handler walks this, so an output is complete before it is added.
static struct output *_Atomic pending;

static void partials_remove(void)
{
    for (const struct output *output = pending; output; output = output->next)
        if (output->partial)
            unlink(output->partial);
}

static void interruption_handle(int number)
{
    partials_remove();
    raise(number);
}

static void cleanup_install(void)
{
    static const int INTERRUPTIONS[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGPIPE, SIGXCPU};
    static bool installed;
    if (installed)
        return;
    installed = true;
    atexit(partials_remove);
    // Going over `ulimit -f` is then a failed write like any other.
    signal(SIGXFSZ, SIG_IGN);
    const struct sigaction action = {.sa_handler = interruption_handle, .sa_flags = SA_RESETHAND};
    for (size_t i = 0; i < COUNT_OF(INTERRUPTIONS); i++) {
        struct sigaction before;
        if (sigaction(INTERRUPTIONS[i], NULL, &before) == 0 && before.sa_handler != SIG_IGN)
            sigaction(INTERRUPTIONS[i], &action, NULL);
    }
}

static bool file_is_of_trace(const char *path)
{
    union {
        struct frame_header frame;
        struct ring_header ring;
    } start = {0};
    struct stat file;
    FILE *in = stat(path, &file) == 0 && S_ISREG(file.st_mode) ? fopen(path, "re") : NULL;
    if (!in)
        return false;
    bool has_bytes = fread(&start, 1, sizeof start.frame, in) > 0;
    fclose(in);
    return has_bytes &&
           (start.frame.tag == FRAME_TAG || start.ring.tag == RING_TAG || packed_is(path));
}

static mode_t new_file_mode(void)
{
    mode_t mask = umask(0);
    umask(mask);
    return DEFFILEMODE & ~mask;
}

// `replaced` is NULL if there is no such file yet.
static FILE *partial_create(struct output *output, const struct stat *replaced)
{
    output->destination = replaced ? realpath(output->path, NULL) : text_format("%s", output->path);
    if (!output->destination || (replaced && access(output->destination, W_OK) != 0))
        return NULL;
    const char *name = path_base(output->destination);
    output->partial =
        text_format("%.*s.gputrace-XXXXXX", (int)(name - output->destination), output->destination);
    int fd = mkostemp(output->partial, O_CLOEXEC);
    if (fd < 0)
        return NULL;
    fchmod(fd, replaced ? replaced->st_mode & ACCESSPERMS : new_file_mode());
    return fdopen(fd, "w");
}

struct output *output_open_unguarded(const char *path, struct error *err)
{
    cleanup_install();
    struct output *output = NEW(struct output);
    output->path = path;
    struct stat file;
    bool exists = stat(path, &file) == 0;
    if (text_equal(path, "-"))
        output->stream = stdout;
    else if (!*path_base(path) || (exists && !S_ISREG(file.st_mode)))
        output->stream = fopen(path, "we"); // for a directory, this gives the right error
    else
        output->stream = partial_create(output, exists ? &file : NULL);
    if (!output->stream) {
        error_set(err, "cannot create %s: %s", path, strerror(errno));
        free(output->partial);
        free(output->destination);
        free(output);
        return NULL;
    }
    output->next = pending;
    pending = output;
    return output;
}

struct output *output_open(const char *path, struct error *err)
{
    if (!file_is_of_trace(path))
        return output_open_unguarded(path, err);
    error_set(err, "%s is a trace or part of one, so it is left alone; choose another name", path);
    return NULL;
}

bool output_close(struct output *output, struct error *err)
{
    FILE *stream = output->stream;
    if (!stream)
        return true;
    output->stream = NULL;
    bool written = fflush(stream) == 0 && !ferror(stream);
    struct stat file;
    if (written && fstat(fileno(stream), &file) == 0)
        output->size = (uint64_t)file.st_size;
    // A network file system reports a full disk only here.
    written &= stream == stdout || fclose(stream) == 0;
    return written || error_set(err, "cannot write %s: %s", output->path, strerror(errno));
}

bool outputs_commit(struct error *err)
{
    for (struct output *output = pending; output; output = output->next)
        if (!output_close(output, err))
            return false;
    for (struct output *output; (output = pending); pending = output->next)
        if (output->partial && rename(output->partial, output->destination) != 0)
            return error_set(err, "cannot write %s: %s", output->path, strerror(errno));
    return true;
}
