// System calls are made directly: libc's wrappers are cancellation points, and other preloaded
// libraries hook them.
#define ZSTD_STATIC_LINKING_ONLY
#include "preload/record/output.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <linux/fs.h>
#include <poll.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "preload/base/hot.h"
#include "preload/base/memory.h"
#include "preload/record/settings.h"
#include "preload/record/space.h"

#define SUFFIX_BYTES 32

// Set when an image begins, before any other thread can record.
static const char *trace_directory;
static char image_name[128];
static atomic_bool image_has_written;
static atomic_uint oldest_segment;
static atomic_uint current_segment;
// Set when the first image begins.
static struct stat first_stderr;
// Only ever set; a forked child stays stopped.
static HOT_DATA atomic_bool stopped;

// zstd imports these weakly. Left undefined, they would bind to a program's own.
unsigned long long ZSTD_trace_compress_begin(const ZSTD_CCtx *zstd)
{
    (void)zstd;
    return 0;
}

void ZSTD_trace_compress_end(unsigned long long context, const void *trace)
{
    (void)context;
    (void)trace;
}

void output_init(void)
{
    syscall(SYS_fstat, STDERR_FILENO, &first_stderr);
}

void output_begin_image(const char *directory, const char *host, uint64_t realtime_ns)
{
    trace_directory = directory;
    image_has_written = false;
    oldest_segment = current_segment = 0;
    space_begin_image();
    snprintf(image_name, sizeof image_name, "%s-%d-%" PRIu64, host, getpid(), realtime_ns);
    for (char *slash; (slash = strchr(image_name, '/'));)
        *slash = '_';
}

const char *output_image_name(void)
{
    return image_name;
}

static void image_path(char path[PATH_MAX], const char *suffix)
{
    snprintf(path, PATH_MAX, "%s/%s%s", trace_directory, image_name, suffix);
}

static int image_open(const char *suffix, int flags, uint64_t final_size)
{
    char path[PATH_MAX];
    image_path(path, suffix);
    if (!file_size_is_allowed(final_size))
        return -1;
    return (int)syscall(SYS_openat, AT_FDCWD, path, flags | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK,
                        0600);
}

static bool write_all(int fd, const uint8_t *bytes, size_t size)
{
    while (size) {
        long written = syscall(SYS_write, fd, bytes, size);
        if (written < 0 && errno != EINTR)
            return false;
        if (written > 0) {
            bytes += written;
            size -= (size_t)written;
        }
    }
    return true;
}

static ZSTD_CCtx *compressor_create(void)
{
    size_t size = ZSTD_estimateCCtxSize(FRAME_ZSTD_LEVEL);
    void *workspace = memory_map(size);
    return workspace ? ZSTD_initStaticCCtx(workspace, size) : NULL;
}

// An empty file needs neither a descriptor nor a block.
static bool marker_create(const char *stem, int number, const char *suffix)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s.%d%s", trace_directory, stem, number, suffix);
    return syscall(SYS_mknodat, AT_FDCWD, path, S_IFREG | 0600, 0) == 0;
}

void output_mark_untraced(const char *program)
{
    char path[PATH_MAX];
    if (!stopped && snprintf(path, sizeof path, "%s/%s.%c%.64s" SUFFIX_UNTRACED, trace_directory,
                             image_name, UNTRACED_PROGRAM_MARK, program) < PATH_MAX)
        syscall(SYS_mknodat, AT_FDCWD, path, S_IFREG | 0600, 0);
}

enum topic {
    TOPIC_STOPPED,
    TOPIC_TRIMMED,
    TOPIC_SMALL_RING,
};

// A full disk stops every process of a build. The first to leave a marker speaks for its run.
// Where none can be left, those speak that saw the fault begin.
static bool topic_is_news(enum topic topic)
{
    char stem[SUFFIX_BYTES];
    snprintf(stem, sizeof stem, ".%08x", name_hash(settings.run));
    if (marker_create(stem, topic, SUFFIX_WARNED))
        return true;
    return errno != EEXIST && (image_has_written || settings.is_root);
}

static void file_remove(const char *suffix)
{
    char path[PATH_MAX];
    image_path(path, suffix);
    struct stat file;
    if (syscall(SYS_newfstatat, AT_FDCWD, path, &file, AT_SYMLINK_NOFOLLOW) == 0)
        space_release((uint64_t)file.st_size);
    syscall(SYS_unlinkat, AT_FDCWD, path, 0);
}

static const char *segment_suffix(char suffix[SUFFIX_BYTES], unsigned segment)
{
    snprintf(suffix, SUFFIX_BYTES, ".%u" SUFFIX_SEGMENT, segment);
    return suffix;
}

// False if only the current one is left.
static bool oldest_segment_drop(enum size_limit limit)
{
    unsigned oldest = oldest_segment;
    do {
        if (oldest == current_segment)
            return false;
    } while (!atomic_compare_exchange_weak(&oldest_segment, &oldest, oldest + 1));
    // A user who chose the limit knows.
    if (!oldest && marker_create(image_name, limit, SUFFIX_TRIMMED) && limit != LIMIT_CHOSEN &&
        topic_is_news(TOPIC_TRIMMED))
        output_say("the oldest events are being dropped, to stay within %s",
                   size_limit_name(limit));
    char suffix[SUFFIX_BYTES];
    file_remove(segment_suffix(suffix, oldest));
    return true;
}

static bool room_make(enum space_use use, uint64_t size, uint64_t bytes, bool is_last_try)
{
    enum size_limit limit;
    while ((limit = space_take(use, size, bytes)) && limit != LIMIT_FILE &&
           oldest_segment_drop(limit))
        continue;
    if (limit && is_last_try)
        output_stop("write to", limit);
    return !limit;
}

static bool frame_prepare(struct output *output, struct frame_header header,
                          const struct buffer *raw)
{
    if (output_is_stopped())
        return false;
    if (!output->zstd)
        output->zstd = compressor_create();
    if (!frame_pack(output->zstd, header, raw, &output->packed))
        output_stop("compress a frame for", ENOMEM);
    return !output_is_stopped();
}

static void frame_append(struct output *output, const char *suffix)
{
    int flags = O_WRONLY | O_APPEND | (output->file_size ? 0 : O_CREAT | O_EXCL);
    output->file_size += output->packed.size;
    int fd = image_open(suffix, flags, output->file_size);
    bool written = fd >= 0 && write_all(fd, output->packed.data, output->packed.size);
    int error = errno;
    if (fd >= 0)
        syscall(SYS_close, fd);
    if (written)
        image_has_written = true;
    else
        output_stop("write to", error);
}

void output_append_records(struct output *output, struct frame_header header,
                           const struct buffer *raw)
{
    if (frame_prepare(output, header, raw) &&
        room_make(SPACE_JOURNAL, output->file_size, output->packed.size, true))
        frame_append(output, SUFFIX_JOURNAL);
}

bool output_append_events(struct output *output, struct frame_header header,
                          const struct buffer *raw, bool is_last_try)
{
    char suffix[SUFFIX_BYTES];
    if (!frame_prepare(output, header, raw) ||
        !room_make(SPACE_EVENTS, output->file_size, output->packed.size, is_last_try))
        return output_is_stopped();
    frame_append(output, segment_suffix(suffix, current_segment));
    return true;
}

void output_begin_segment(struct output *output)
{
    output->file_size = 0;
    current_segment++;
}

// A store into a hole raises SIGBUS when the disk is full. Zeros are written because not every
// file system has fallocate.
static bool file_fill(int fd, size_t size)
{
    // Else btrfs needs new blocks for each store after a write-back. Most other systems refuse
    // this.
    syscall(SYS_ioctl, fd, FS_IOC_SETFLAGS, &(int){FS_NOCOW_FL});
    uint8_t *zeros = memory_map(size);
    if (!zeros)
        return false;
    bool filled = write_all(fd, zeros, size);
    munmap(zeros, size);
    return filled;
}

void output_create_ring(const void *bytes, size_t size)
{
    if (!room_make(SPACE_EVENTS, 0, size, true))
        return;
    int fd = image_open(SUFFIX_RING, O_WRONLY | O_CREAT | O_EXCL, size);
    if (fd < 0 || !write_all(fd, bytes, size))
        output_stop("write to", errno);
    if (fd >= 0)
        syscall(SYS_close, fd);
}

void *output_map_ring(size_t size, bool is_last_try)
{
    if (!room_make(SPACE_EVENTS, 0, size, is_last_try))
        return NULL;
    int fd = image_open(SUFFIX_RING, O_RDWR | O_CREAT | O_EXCL, size);
    void *pages = MAP_FAILED;
    if (fd >= 0 && file_fill(fd, size))
        pages = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    int error = errno;
    if (fd >= 0)
        syscall(SYS_close, fd);
    if (pages != MAP_FAILED)
        return pages;
    output_remove_ring();
    output_stop("map a file in", error);
    return NULL;
}

void output_remove_ring(void)
{
    file_remove(SUFFIX_RING);
    space_settle();
}

void output_note_small_ring(void)
{
    if (topic_is_news(TOPIC_SMALL_RING))
        output_say("%s has little room, so the ring of events is made smaller, to stay within %s",
                   trace_directory, size_limit_name(LIMIT_RUN));
}

bool output_is_remote(void)
{
    static const uint32_t TYPES[] = {
        0x00006969, // NFS
        0x0BD00BD0, // Lustre
        0x47504653, // GPFS
        0x19830326, // BeeGFS
        0x00C36400, // Ceph
        0x18031977, // WekaFS
        0xAAD7AAEA, // PanFS
        0x5346414F, // AFS
        0xFF534D42, // CIFS
        0xFE534D42, // SMB 2 and 3
        0x01021997, // 9p, as for Windows drives under WSL2
        0x65735546, // FUSE and virtiofs
    };
    struct statfs system;
    if (syscall(SYS_statfs, trace_directory, &system) != 0)
        return false;
    for (size_t i = 0; i < sizeof TYPES / sizeof *TYPES; i++)
        if ((uint32_t)system.f_type == TYPES[i])
            return true;
    return false;
}

// A signal handler can get here, and strerror takes locks and calls malloc.
static const char *error_text(int error, char spare[SUFFIX_BYTES])
{
    static const struct {
        int error;
        const char *text;
    } TEXTS[] = {
        {EACCES, "Permission denied"},
        {EDQUOT, "Disk quota exceeded"},
        {EFBIG, "File too large"},
        {EIO, "Input/output error"},
        {EMFILE, "Too many open files"},
        {ENODEV, "No such device"},
        {ENOENT, "No such file or directory"},
        {ENOMEM, "Cannot allocate memory"},
        {ENOSPC, "No space left on device"},
        {ENOTDIR, "Not a directory"},
        {EPERM, "Operation not permitted"},
        {EROFS, "Read-only file system"},
        {ESTALE, "Stale file handle"},
        {EEXIST, "File exists"},
    };
    for (size_t i = 0; i < sizeof TEXTS / sizeof *TEXTS; i++)
        if (TEXTS[i].error == error)
            return TEXTS[i].text;
    snprintf(spare, SUFFIX_BYTES, "errno %d", error);
    return spare;
}

void output_stop(const char *action, int error)
{
    if (atomic_exchange(&stopped, true))
        return;
    bool is_news = topic_is_news(TOPIC_STOPPED);
    // A marker for each of a million processes would outgrow the limit.
    if (is_news || image_has_written || error != LIMIT_RUN)
        marker_create(image_name, error, SUFFIX_STOPPED);
    char spare[SUFFIX_BYTES];
    if (is_news && size_limit_name(error))
        output_say("recording stops, to stay within %s; the program goes on",
                   size_limit_name(error));
    else if (is_news)
        output_say("cannot %s %s: %s; recording stops and the program goes on", action,
                   trace_directory, error_text(error, spare));
}

bool output_is_stopped(void)
{
    return atomic_load_explicit(&stopped, memory_order_relaxed);
}

// A line from us must not block, raise SIGPIPE or SIGXFSZ, or land in a file that the program has
// opened in place of the stderr that it started with.
static bool stderr_is_safe(size_t size)
{
    struct pollfd state = {.fd = STDERR_FILENO, .events = POLLOUT};
    struct timespec no_wait = {0, 0};
    syscall(SYS_ppoll, &state, 1, &no_wait, NULL, 0);
    struct stat file;
    return state.revents == POLLOUT && syscall(SYS_fstat, STDERR_FILENO, &file) == 0 &&
           file.st_dev == first_stderr.st_dev && file.st_ino == first_stderr.st_ino &&
           (!S_ISREG(file.st_mode) || file_size_is_allowed((uint64_t)file.st_size + size));
}

void output_say(const char *format, ...)
{
    char line[1024] = "gputrace: ";
    size_t size = strlen(line);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line + size, sizeof line - size, format, arguments);
    va_end(arguments);
    for (; line[size]; size++)
        if ((unsigned char)line[size] < ' ')
            line[size] = '?';
    line[size++] = '\n';
    if (stderr_is_safe(size))
        write_all(STDERR_FILENO, (const uint8_t *)line, size);
}
