// Uses the loader in ways that a careless hook would change, and prints what it gets.
#include <signal.h>

#include "cases.h"

#define UNTOUCHED_ERRNO 4242

typedef const char *who_function(void);

static void who_print(void *handle)
{
    who_function *who = handle ? (who_function *)dlsym(handle, "who") : NULL;
    puts(who ? who() : dlerror());
}

static int flags_of(const char *letters)
{
    return (strchr(letters, 'l') ? RTLD_LAZY : RTLD_NOW) |
           (strchr(letters, 'g') ? RTLD_GLOBAL : 0) | (strchr(letters, 'd') ? RTLD_DEEPBIND : 0) |
           (strchr(letters, 'n') ? RTLD_NOLOAD : 0);
}

// Takes pairs of flag letters and a file. The letter m asks for a new namespace.
static void open_each(char **arguments)
{
    for (; arguments[0]; arguments += 2) {
        int flags = flags_of(arguments[0]);
        void *handle = strchr(arguments[0], 'm') ? dlmopen(LM_ID_NEWLM, arguments[1], flags)
                                                 : dlopen(arguments[1], flags);
        if (!handle && flags & RTLD_NOLOAD)
            puts("not loaded");
        else
            who_print(handle);
    }
}

#ifdef __x86_64__
#define FIRST_VERSION "GLIBC_2.2.5"
#else
#define FIRST_VERSION "GLIBC_2.17"
#endif

static void next_find(char **arguments)
{
    who_print(RTLD_NEXT);
    puts(dlvsym(RTLD_NEXT, "puts", FIRST_VERSION) == (void *)puts ? "puts" : "not puts");
    (void)arguments;
}

static void step_print(const char *step, const void *result, int errors_to_read)
{
    printf("%s: %s, errno %d\n", step, result ? "found" : "null", errno);
    for (; errors_to_read; errors_to_read--) {
        errno = UNTOUCHED_ERRNO;
        const char *error = dlerror();
        printf("  %s, errno %d\n", error ? error : "no error", errno);
    }
    errno = UNTOUCHED_ERRNO;
}

// Every call is followed by every other, with the error read 0, 1 or 2 times between them.
static void *call_make(size_t which, void *plain)
{
    static const char *const FILES[] = {"libabsent.so", "./libabsent.so", "libplain.so",
                                        "./own/libplain.so", NULL};
    void *const scopes[] = {plain, RTLD_DEFAULT, RTLD_NEXT};
    if (which < COUNT_OF(FILES))
        return dlopen(FILES[which], RTLD_NOW);
    which -= COUNT_OF(FILES);
    void *scope = scopes[which % COUNT_OF(scopes)];
    switch (which / COUNT_OF(scopes)) {
    case 0:
        return dlsym(scope, "puts");
    case 1:
        return dlsym(scope, "absent");
    case 2:
        return dlsym(scope, "cuInit");
    default:
        return dlvsym(scope, "puts", "ABSENT_1");
    }
}

#define CALL_KINDS 17

static void errors_read(char **arguments)
{
    void *plain = dlopen("libplain.so", RTLD_NOW);
    step_print("start", plain, 1);
    for (int reads = 0; reads < 3; reads++) {
        for (size_t pair = 0; pair < CALL_KINDS * CALL_KINDS; pair++) {
            step_print("first", call_make(pair / CALL_KINDS, plain), reads);
            step_print("second", call_make(pair % CALL_KINDS, plain), 2);
        }
    }
    step_print("no flags", dlopen("libplain.so", 0), 2);
    step_print("dlclose", dlclose(plain) ? NULL : plain, 1);
    (void)arguments;
}

static void *thread_swallow(void *unused)
{
    dlopen("libswallowed-by-thread.so", RTLD_NOW);
    return unused;
}

static void errors_swallow(char **arguments)
{
    dlopen("libswallowed.so", RTLD_LAZY | RTLD_GLOBAL);
    dlopen("./libswallowed.so", RTLD_NOW);
    (void)dlsym(RTLD_DEFAULT, "swallowed_symbol");
    dlvsym(dlopen("libplain.so", RTLD_NOW), "who", "SWALLOWED_1");
    threads_run(1, thread_swallow);
    dlopen("libswallowed-last.so", RTLD_NOW);
    (void)arguments;
}

static long cycle_count;

static void *cycles_run(void *unused)
{
    for (long i = 0; i < cycle_count; i++)
        plain_cycle((size_t)i);
    return unused;
}

static void cycles(char **arguments)
{
    cycle_count = number_of(arguments[1]);
    threads_run((size_t)number_of(arguments[0]), cycles_run);
    puts(dlopen("libplain.so", RTLD_NOW | RTLD_NOLOAD) ? "still loaded" : "unloaded");
}

static void *load_or_look_up(void *number)
{
    for (long i = 0; number && i < cycle_count * 100; i++)
        require(dlsym(RTLD_DEFAULT, "puts") != NULL, "dlsym");
    return number ? NULL : cycles_run(NULL);
}

static void cycles_with_bystander(char **arguments)
{
    cycle_count = number_of(arguments[0]);
    threads_run(2, load_or_look_up);
    puts("done");
}

static void tls_fill(char **arguments)
{
    long loaded = 0;
    while (arguments[loaded] && dlopen(arguments[loaded], RTLD_NOW))
        loaded++;
    printf("%ld\n", loaded);
}

extern int cuInit(unsigned flags) __attribute__((weak));

static void driver_probe(char **arguments)
{
    printf("%d %d\n", cuInit != NULL, dlsym(RTLD_DEFAULT, "cuInit") != NULL);
    who_print(dlopen(arguments[0], RTLD_NOW));
}

static void open_and_die(char **arguments)
{
    for (; *arguments; arguments++)
        dlopen(*arguments, RTLD_NOW);
    raise(SIGKILL);
}

int main(int argc, char **argv)
{
    static const struct test_case CASES[] = {
        {"open", open_each},
        {"next", next_find},
        {"errors", errors_read},
        {"swallow", errors_swallow},
        {"cycles", cycles},
        {"tls", tls_fill},
        {"bystander", cycles_with_bystander},
        {"probe", driver_probe},
        {"die", open_and_die},
    };
    printf("%s", errno && argc ? "errno was set before main\n" : "");
    return cases_main(CASES, COUNT_OF(CASES), argv);
}
