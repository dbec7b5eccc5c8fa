// What the programs of cases share. Each runs the case that its first argument names.
#pragma once

#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define COUNT_OF(array) (sizeof(array) / sizeof *(array))

struct test_case {
    const char *name;
    void (*run)(char **arguments);
};

static inline void require(int condition, const char *what)
{
    if (condition)
        return;
    printf("FAILED: %s: %s\n", what, strerror(errno));
    fflush(stdout);
    abort();
}

static inline long number_of(const char *text)
{
    return strtol(text, NULL, 10);
}

static inline void threads_run(size_t count, void *(*work)(void *))
{
    pthread_t threads[count];
    for (size_t i = 0; i < count; i++)
        require(pthread_create(&threads[i], NULL, work, (void *)i) == 0, "pthread_create");
    for (size_t i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
}

// Loads and unloads libplain.so, by name or by path, and fails one look-up.
static inline void plain_cycle(size_t turn)
{
    void *handle = dlopen(turn % 2 ? "libplain.so" : "./own/libplain.so", RTLD_NOW);
    require(handle && dlsym(handle, "who") && !dlsym(handle, "absent") && dlerror(), "a cycle");
    require(dlclose(handle) == 0, "dlclose");
}

static inline int cases_main(const struct test_case *cases, size_t count, char **argv)
{
    setvbuf(stdout, NULL, _IOLBF, 0);
    for (size_t i = 0; argv[1] && i < count; i++) {
        if (strcmp(cases[i].name, argv[1]) == 0) {
            cases[i].run(argv + 2);
            return 0;
        }
    }
    return 2;
}
