// Opens the libpython named, runs the code given, finalises and unloads it, and all that twice.
// Meanwhile another thread keeps asking the shim for its stack.
#include <dlfcn.h>
#include <pthread.h>
#include <stdatomic.h>

static atomic_bool done;

static void *keep_asking(void *unused)
{
    while (!done && !dlsym(RTLD_DEFAULT, "absent"))
        continue;
    return unused;
}

int main(int count, char **arguments)
{
    pthread_t thread;
    pthread_create(&thread, NULL, keep_asking, NULL);
    for (int i = 2; i < count; i++) {
        void *python = dlopen(arguments[1], RTLD_NOW | RTLD_GLOBAL);
        void (*initialize)(void) = dlsym(python, "Py_Initialize");
        int (*run)(const char *) = dlsym(python, "PyRun_SimpleString");
        int (*finalize)(void) = dlsym(python, "Py_FinalizeEx");
        initialize();
        if (run(arguments[i]) != 0 || finalize() != 0 || dlclose(python) != 0)
            return 1;
        dlopen("/absent/between", RTLD_NOW);
    }
    done = 1;
    return pthread_join(thread, NULL);
}
