// What the shim relies on in PyTorch's autograd engine: named threads that have a Python thread
// state but no frames, and a number for the pass that each is working on.
#include <dlfcn.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <sys/prctl.h>

#define DEVICE_COUNT 2

int PyGILState_Ensure(void);
void *PyEval_SaveThread(void);

static struct device {
    sem_t asked;
    sem_t finished;
    const char *name;
    void (*node)(const char *argument);
    const char *argument;
} devices[DEVICE_COUNT];
static __thread int pass = -1;
static atomic_int passes;

int current_pass(void) __asm__("_ZN5torch8autograd25get_current_graph_task_idEv");
int current_pass(void)
{
    return pass;
}

static void *device_work(void *context)
{
    struct device *device = context;
    prctl(PR_SET_NAME, device->name);
    PyGILState_Ensure();
    PyEval_SaveThread();
    while (sem_wait(&device->asked) == 0) {
        pass = passes++;
        device->node(device->argument);
        pass = -1;
        sem_post(&device->finished);
    }
    return NULL;
}

void engine_start(const char *name)
{
    for (int i = 0; i < DEVICE_COUNT; i++) {
        pthread_t thread;
        devices[i].name = name;
        sem_init(&devices[i].asked, 0, 0);
        sem_init(&devices[i].finished, 0, 0);
        pthread_create(&thread, NULL, device_work, &devices[i]);
    }
}

// Runs a node on a device's thread and waits for it.
void engine_run(int device, void (*node)(const char *), const char *argument)
{
    devices[device].node = node;
    devices[device].argument = argument;
    sem_post(&devices[device].asked);
    sem_wait(&devices[device].finished);
}

void node_record(const char *path)
{
    dlopen(path, RTLD_NOW);
}

static void *proxy_work(void *path)
{
    node_record(path);
    return NULL;
}

// The new thread inherits the name of the engine's.
void node_start_proxy(const char *path)
{
    pthread_t thread;
    pthread_create(&thread, NULL, proxy_work, (void *)path);
    pthread_join(thread, NULL);
}
