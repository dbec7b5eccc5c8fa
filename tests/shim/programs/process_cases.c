// Starts, forks and ends in ways that a careless tracer would break, and prints what happens.
#include <fcntl.h>
#include <limits.h>
#include <link.h>
#include <sched.h>
#include <semaphore.h>
#include <signal.h>
#include <spawn.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "cases.h"

#define BUSY_THREADS 4
#define PAGE_BYTES 4096
#define SIGNAL_STACK_BYTES 8192 // SIGSTKSZ, as most programs were compiled with it

static int child_wait(pid_t child)
{
    int status = 0;
    require(child > 0 && waitpid(child, &status, 0) == child, "waitpid");
    return WIFSIGNALED(status) ? -WTERMSIG(status) : WEXITSTATUS(status);
}

static pthread_t thread_start(void *(*work)(void *))
{
    pthread_t thread;
    require(pthread_create(&thread, NULL, work, NULL) == 0, "pthread_create");
    return thread;
}

static atomic_bool finished;

// None of these changes the loader's lists, so without us a child may use the loader freely.
static void *loader_keep_busy(void *unused)
{
    while (!finished) {
        dlopen("libc.so.6", RTLD_NOW);
        (void)dlsym(RTLD_DEFAULT, "absent");
    }
    return unused;
}

static void fork_under_load(char **arguments)
{
    pthread_t threads[BUSY_THREADS];
    for (size_t i = 0; i < COUNT_OF(threads); i++)
        threads[i] = thread_start(loader_keep_busy);
    int sum = 0;
    for (long i = 0; i < number_of(arguments[0]); i++) {
        pid_t child = fork();
        if (child == 0)
            _exit(dlopen("libplain.so", RTLD_NOW) != NULL);
        sum += child_wait(child);
    }
    finished = true;
    for (size_t i = 0; i < COUNT_OF(threads); i++)
        pthread_join(threads[i], NULL);
    printf("%d\n", sum);
}

static sem_t thread_arrived;
static sem_t thread_released;

static int iteration_hold(struct dl_phdr_info *info, size_t size, void *unused)
{
    (void)info, (void)size, (void)unused;
    sem_post(&thread_arrived);
    sem_wait(&thread_released);
    return 1;
}

static void *lists_hold(void *unused)
{
    dl_iterate_phdr(iteration_hold, NULL);
    return unused;
}

// The child inherits the lock of the loader's lists, held for ever, but does nothing that needs it.
static void fork_while_iterating(char **arguments)
{
    pthread_t thread = thread_start(lists_hold);
    sem_wait(&thread_arrived);
    pid_t child = fork();
    if (child == 0)
        _exit(dlopen("libc.so.6", RTLD_NOW) && !dlopen("libabsent.so", RTLD_NOW));
    printf("%d\n", child_wait(child));
    sem_post(&thread_released);
    pthread_join(thread, NULL);
    (void)arguments;
}

static void raw_fork(char **arguments)
{
    pid_t child = (pid_t)syscall(SYS_fork);
    if (child == 0)
        _exit(dlopen("libplain.so", RTLD_NOW) != NULL);
    printf("%d\n", child_wait(child));
    (void)arguments;
}

static int vfork_run(char **arguments)
{
    pid_t child = vfork(); // NOLINT(clang-analyzer-security.insecureAPI.vfork): under test
    if (child == 0) {
        execv(arguments[0], arguments);
        _exit(127);
    }
    return child_wait(child);
}

static void spawn(char **arguments)
{
    pid_t child = 0;
    int error = posix_spawn(&child, arguments[0], NULL, NULL, arguments, environ);
    printf("%d %d\n", error ? error : child_wait(child), vfork_run(arguments));
    plain_cycle(0);
}

static void exec_chain(char **arguments)
{
    char left[32];
    snprintf(left, sizeof left, "%ld", number_of(arguments[0]) - 1);
    puts(arguments[0]);
    require(chdir("/") == 0, "chdir");
    if (number_of(arguments[0]))
        execl("/proc/self/exe", "chain", "exec", left, NULL);
}

// Its own files take the lowest descriptors, stderr's too. Then it removes the directory named.
static void descriptors_reuse(char **arguments)
{
    plain_cycle(0);
    for (int fd = 0; fd < FD_SETSIZE; fd++)
        close(fd);
    for (int fd = 0; fd < 16; fd++)
        require(open("data", O_WRONLY | O_CREAT | O_APPEND, 0600) == fd, "the lowest descriptor");
    plain_cycle(1);
    if (arguments[0])
        rename(arguments[0], "moved");
    plain_cycle(0);
    require(write(0, "mine", 4) == 4, "write");
}

static void descriptors_exhaust(char **arguments)
{
    require(setrlimit(RLIMIT_NOFILE, &(struct rlimit){32, 32}) == 0, "setrlimit");
    int last = 0;
    for (int fd; (fd = dup(0)) >= 0;)
        last = fd;
    puts(dlopen("libplain.so", RTLD_NOW) ? "loaded" : dlerror());
    close(last);
    plain_cycle(0);
    (void)arguments;
}

static void *stack_map(size_t size)
{
    char *pages =
        mmap(NULL, size + PAGE_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    require(pages != MAP_FAILED && mprotect(pages, PAGE_BYTES, PROT_NONE) == 0, "mmap");
    return pages + PAGE_BYTES;
}

static void crash_handle(int signal_number)
{
    _exit(signal_number);
}

static void exit_from_handler(char **arguments)
{
    stack_t stack = {.ss_sp = stack_map(SIGNAL_STACK_BYTES), .ss_size = SIGNAL_STACK_BYTES};
    struct sigaction action = {.sa_handler = crash_handle, .sa_flags = SA_ONSTACK};
    require(sigaltstack(&stack, NULL) == 0 && sigaction(SIGTERM, &action, NULL) == 0, "sigaction");
    // These leave records unwritten, so that the last frame is worth compressing.
    for (char name[] = "puts_a"; name[5] <= 'z'; name[5]++)
        (void)dlsym(RTLD_DEFAULT, name);
    dlopen("libstdc++.so.6", RTLD_NOW);
    (void)dlsym(RTLD_DEFAULT, "puts");
    raise(SIGTERM);
    (void)arguments;
}

static atomic_int reaped;

static void children_reap(int signal_number)
{
    int saved_errno = errno;
    while (waitpid(-1, NULL, WNOHANG) > 0)
        reaped++;
    errno = saved_errno;
    (void)signal_number;
}

static void reap_in_handler(char **arguments)
{
    signal(SIGCHLD, children_reap);
    long count = number_of(arguments[0]);
    for (long i = 0; i < count; i++) {
        if (fork() == 0)
            _exit(1);
        plain_cycle((size_t)i);
    }
    while (reaped < count)
        usleep(1000);
    printf("%d\n", reaped);
}

static void *cycles_run(void *unused)
{
    plain_cycle(0);
    plain_cycle(1);
    puts(dlopen("libstdc++.so.6", RTLD_NOW) ? "loaded" : dlerror());
    return unused;
}

static void main_leaves_first(char **arguments)
{
    dlopen("libgcc_s.so.1", RTLD_NOW);
    thread_start(cycles_run);
    pthread_exit(arguments);
}

static void small_stack(char **arguments)
{
    pthread_attr_t attributes;
    pthread_t thread;
    pthread_attr_init(&attributes);
    require(pthread_attr_setstacksize(&attributes, (size_t)number_of(arguments[0])) == 0 &&
                pthread_create(&thread, &attributes, cycles_run, NULL) == 0,
            "pthread_create");
    pthread_join(thread, NULL);
}

static void *cancelled_run(void *unused)
{
    pthread_cancel(pthread_self());
    plain_cycle(0);
    finished = true;
    pthread_testcancel();
    return unused;
}

static void cancel(char **arguments)
{
    pthread_join(thread_start(cancelled_run), NULL);
    plain_cycle(1);
    printf("%d\n", finished);
    (void)arguments;
}

static void end(char **arguments)
{
    int status = (int)number_of(arguments[1]);
    if (strcmp(arguments[0], "_exit") == 0)
        _exit(status);
    if (strcmp(arguments[0], "_Exit") == 0)
        _Exit(status);
    if (strcmp(arguments[0], "signal") == 0)
        raise(status);
    exit(status);
}

// In a pid namespace of its own, it gives its children one pid, each after the last has died.
static void pid_reuse(char **arguments)
{
    for (int i = 0; i < 2; i++) {
        int fd = open("/proc/sys/kernel/ns_last_pid", O_WRONLY);
        require(fd >= 0 && write(fd, "99", 2) == 2 && close(fd) == 0, "ns_last_pid");
        printf("%d\n", vfork_run(arguments));
    }
}

int main(int argc, char **argv)
{
    static const struct test_case CASES[] = {
        {"fork", fork_under_load},
        {"fork-while-iterating", fork_while_iterating},
        {"raw-fork", raw_fork},
        {"spawn", spawn},
        {"exec", exec_chain},
        {"daemon", descriptors_reuse},
        {"no-descriptor", descriptors_exhaust},
        {"exit-from-handler", exit_from_handler},
        {"reap-in-handler", reap_in_handler},
        {"pthread-exit", main_leaves_first},
        {"small-stack", small_stack},
        {"cancel", cancel},
        {"end", end},
        {"pid-reuse", pid_reuse},
    };
    (void)argc;
    return cases_main(CASES, COUNT_OF(CASES), argv);
}
