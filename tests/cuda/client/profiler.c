// A profiler inside the program, which uses CUPTI as torch.profiler does.
#include <cupti.h>
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "client.h"

#define BUFFER_BYTES 8192
#define TICKS_PER_NS 3
// Stands before each of its buffers.
#define OWNER_MARK UINT64_C(0x70726f66696c6572)

static void *library;
static _Atomic size_t kernel_count;

static void open_cupti(const struct statement *statement)
{
    if (!(library = dlopen(statement->words[0], RTLD_NOW)))
        client_fail("%s", dlerror());
}

#ifdef LINKED_CUPTI
#define CUPTI(name) name
#else
#define CUPTI(name) ((__typeof__(&(name)))dlsym(library, #name))
#endif

static void check(CUptiResult result)
{
    if (result != CUPTI_SUCCESS)
        client_fail("the program's profiler was refused: %d", result);
}

static uint64_t read_ticks(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return ((uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec) * TICKS_PER_NS;
}

static void give_buffer(uint8_t **buffer, size_t *size, size_t *most_records)
{
    uint64_t *marked = malloc(sizeof *marked + BUFFER_BYTES);
    *marked = OWNER_MARK;
    *buffer = (uint8_t *)(marked + 1);
    *size = BUFFER_BYTES;
    *most_records = 0;
}

static void take_buffer(CUcontext context, uint32_t stream, uint8_t *buffer, size_t size,
                        size_t used)
{
    (void)context, (void)stream;
    uint64_t *marked = (uint64_t *)buffer - 1;
    if (size != BUFFER_BYTES || *marked != OWNER_MARK)
        client_fail("the program's profiler was handed another's buffer");
    CUpti_Activity *record = NULL;
    while (CUPTI(cuptiActivityGetNextRecord)(buffer, used, &record) == CUPTI_SUCCESS)
        kernel_count += record->kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL;
    free(marked);
}

static void profile(const struct statement *statement)
{
    static const CUpti_ActivityKind KINDS[] = {CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL,
                                               CUPTI_ACTIVITY_KIND_MEMCPY,
                                               CUPTI_ACTIVITY_KIND_DRIVER};
    kernel_count = 0;
    if (word_is(statement->words[0], "own-clock"))
        check(CUPTI(cuptiActivityRegisterTimestampCallback)(read_ticks));
    check(CUPTI(cuptiActivityRegisterCallbacks)(give_buffer, take_buffer));
    for (size_t i = 0; i < sizeof KINDS / sizeof *KINDS; i++)
        check(CUPTI(cuptiActivityEnable)(KINDS[i]));
    client_run(statement->block);
    for (size_t i = 0; i < sizeof KINDS / sizeof *KINDS; i++)
        check(CUPTI(cuptiActivityDisable)(KINDS[i]));
    check(CUPTI(cuptiActivityFlushAll)(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED));
    // torch.profiler tidies up after its last flush.
    check(CUPTI(cuptiActivityDisable)(CUPTI_ACTIVITY_KIND_EXTERNAL_CORRELATION));
    printf("profiled %zu kernels\n", kernel_count);
}

static void subscribe(const struct statement *statement)
{
    CUpti_SubscriberHandle subscriber = NULL;
    check(CUPTI(cuptiSubscribe)(&subscriber, NULL, NULL));
    client_run(statement->block);
    check(CUPTI(cuptiUnsubscribe)(subscriber));
}

const struct verb PROFILER_VERBS[] = {
    {"cupti", open_cupti}, {"profile", profile}, {"subscribe", subscribe}, {0}};
