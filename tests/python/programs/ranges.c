// Uses NVTX through the toolkit's own headers. The argument names what to do.
#include <dlfcn.h>
#include <errno.h>
#include <nvtx3/nvToolsExt.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define ATTRIBUTES(type, ...)                                          \
    (&(nvtxEventAttributes_t){.version = NVTX_VERSION,                 \
                              .size = NVTX_EVENT_ATTRIB_STRUCT_SIZE,   \
                              .messageType = NVTX_MESSAGE_TYPE_##type, \
                              .message = {__VA_ARGS__}})

static void *range_end(void *id)
{
    nvtxRangeEnd(*(nvtxRangeId_t *)id);
    return NULL;
}

static void every_form(void)
{
    printf("%d\n", nvtxRangePushA("push"));
    errno = EDOM;
    nvtxRangePushW(L"größe 🔥");
    nvtxRangePushEx(ATTRIBUTES(ASCII, .ascii = "push ex"));
    printf("%d %d\n", errno, nvtxRangePop());
    nvtxMarkA("mark");
    nvtxMarkW(L"wide mark");
    nvtxMarkEx(ATTRIBUTES(UNICODE, .unicode = L"mark ex"));
    nvtxMarkA(NULL);
    nvtxMarkEx(NULL);
    nvtxRangeId_t id = nvtxRangeStartA("start");
    nvtxRangeEnd(nvtxRangeStartW(L"wide start"));
    nvtxRangeStartEx(
        ATTRIBUTES(REGISTERED, .registered = nvtxDomainRegisterStringW(NULL, L"kept")));
    pthread_t thread;
    pthread_create(&thread, NULL, range_end, &id);
    pthread_join(thread, NULL);

    nvtxDomainHandle_t domain = nvtxDomainCreateA("NCCL");
    nvtxStringHandle_t name = nvtxDomainRegisterStringA(domain, "all-reduce");
    nvtxDomainRangePushEx(domain, ATTRIBUTES(REGISTERED, .registered = name));
    nvtxDomainRangePop(nvtxDomainCreateW(L"NCCL"));
    nvtxDomainMarkEx(domain, ATTRIBUTES(ASCII, .ascii = "inside"));
    nvtxDomainRangeEnd(domain, nvtxDomainRangeStartEx(domain, ATTRIBUTES(ASCII, .ascii = "span")));
    nvtxNameOsThreadA(0, "unrecorded");
    nvtxDomainDestroy(domain);

    printf("%s\n", dlerror() ?: "no error");
    for (char **entry = environ; *entry; entry++)
        if (strstr(*entry, "NVTX_"))
            puts(*entry);
}

static void many_names(void)
{
    char name[1000];
    for (int step = 0; step < 30000; step++) {
        snprintf(name, sizeof name, "step %d", step);
        nvtxMarkA(name);
    }
    for (int i = 0; i < 10000; i++) {
        snprintf(name, sizeof name, "request %c%c%c", 'a' + i % 26, 'a' + i / 26 % 26,
                 'a' + i / 676);
        nvtxMarkA(name);
    }
    nvtxMarkA("step 7");
    FILE *counts = fopen("/proc/self/io", "r");
    while (fgets(name, sizeof name, counts))
        fputs(name, stdout);
    fclose(counts);
}

static void killed_with_cuda(const char *client)
{
    void (*cuda)(const char *script) = dlsym(dlopen(client, RTLD_NOW), "client_run");
    nvtxRangePushA("before CUDA");
    cuda("launch scale");
    nvtxRangePushA("last words");
    raise(SIGKILL);
}

int main(int count, char **arguments)
{
    if (strcmp(arguments[1], "tool") == 0)
        setenv("NVTX_INJECTION64_PATH", arguments[count - 1], 0);
    if (strcmp(arguments[1], "names") == 0)
        many_names();
    else if (strcmp(arguments[1], "killed") == 0)
        killed_with_cuda(arguments[count - 1]);
    else
        every_form();
    return 0;
}
