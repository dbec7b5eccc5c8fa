// System calls are made directly: libc's wrappers are cancellation points, and other preloaded
// libraries hook them.
#define ZSTD_STATIC_LINKING_ONLY
#include "preload/record/output.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <poll.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "preload/record/memory.h"
#include "preload/record/table.h"
#include "preload/settings.h"

// Set when an image begins, before any other thread can record.
static const char *trace_directory;
static char image_name[128];
static atomic_bool image_has_written;
static _Atomic uint64_t image_bytes;
// Set when the first image begins.
static struct stat first_stderr;
// Only ever set; a forked child stays stopped.
static atomic_bool stopped;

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
    image_bytes = 0;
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

// Going past RLIMIT_FSIZE raises SIGXFSZ, which would kill the program.
static bool size_is_allowed(uint64_t size)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_FSIZE, &limit) != 0 || size <= limit.rlim_cur)
        return true;
    errno = EFBIG;
    return false;
}

static int image_open(const char *suffix, int flags, uint64_t final_size)
{
    char path[PATH_MAX];
    image_path(path, suffix);
    if (!size_is_allowed(final_size))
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

bool output_append(struct output *output, const char *suffix, struct frame_header header,
                   const struct buffer *raw)
{
    if (output_is_stopped())
        return false;
    if (!output->zstd)
        output->zstd = compressor_create();
    if (!frame_pack(output->zstd, header, raw, &output->packed)) {
        output_stop("compress a frame for", ENOMEM);
        return false;
    }
    int flags = O_WRONLY | O_APPEND | (output->file_size ? 0 : O_CREAT | O_EXCL);
    output->file_size += output->packed.size;
    image_bytes += output->packed.size;
    int fd = image_open(suffix, flags, output->file_size);
    bool written = fd >= 0 && write_all(fd, output->packed.data, output->packed.size);
    int error = errno;
    if (fd >= 0)
        syscall(SYS_close, fd);
    if (written)
        image_has_written = true;
    else
        output_stop("write to", error);
    return written;
}

// A store into a hole raises SIGBUS when the disk is full. Zeros are written because not every
// file system has fallocate.
static bool file_fill(int fd, size_t size)
{
    uint8_t *zeros = memory_map(size);
    if (!zeros)
        return false;
    bool filled = write_all(fd, zeros, size);
    munmap(zeros, size);
    return filled;
}

void output_create(const char *suffix, const void *bytes, size_t size)
{
    int fd = image_open(suffix, O_WRONLY | O_CREAT | O_EXCL, size);
    if (fd < 0 || !write_all(fd, bytes, size))
        output_stop("write to", errno);
    if (fd >= 0)
        syscall(SYS_close, fd);
}

void *output_map(const char *suffix, size_t size)
{
    int fd = image_open(suffix, O_RDWR | O_CREAT | O_EXCL, size);
    void *pages = MAP_FAILED;
    image_bytes += size;
    if (fd >= 0 && file_fill(fd, size))
        pages = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    int error = errno;
    if (fd >= 0)
        syscall(SYS_close, fd);
    if (pages != MAP_FAILED)
        return pages;
    output_remove(suffix);
    output_stop("map a file in", error);
    return NULL;
}

void output_remove(const char *suffix)
{
    char path[PATH_MAX];
    image_path(path, suffix);
    struct stat file;
    if (syscall(SYS_newfstatat, AT_FDCWD, path, &file, AT_SYMLINK_NOFOLLOW) == 0)
        image_bytes -= MIN((uint64_t)file.st_size, image_bytes);
    syscall(SYS_unlinkat, AT_FDCWD, path, 0);
}

uint64_t output_image_bytes(void)
{
    return image_bytes;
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

// An empty file needs neither a descriptor nor a block.
static bool marker_create(const char *stem, const char *suffix)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s%s", trace_directory, stem, suffix);
    return syscall(SYS_mknodat, AT_FDCWD, path, S_IFREG | 0600, 0) == 0;
}

// A full disk stops every process of a build. The first to leave a marker speaks for its run.
// Where none can be left, those speak that saw the fault begin.
static bool stop_is_news(void)
{
    char stem[32];
    snprintf(stem, sizeof stem, ".%016" PRIx64, hash_bytes(settings.run, strlen(settings.run)));
    if (marker_create(stem, SUFFIX_WARNED))
        return true;
    return errno != EEXIST && (image_has_written || settings.is_root);
}

void output_stop(const char *action, int error)
{
    if (atomic_exchange(&stopped, true))
        return;
    char suffix[32];
    snprintf(suffix, sizeof suffix, ".%d" SUFFIX_STOPPED, error);
    marker_create(image_name, suffix);
    if (stop_is_news())
        output_say("cannot %s %s: %s; recording stops and the program goes on", action,
                   trace_directory, strerror(error));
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
           (!S_ISREG(file.st_mode) || size_is_allowed((uint64_t)file.st_size + size));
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
