// Each library has a copy of NVTX. On first use it asks getenv for NVTX_INJECTION64_PATH, opens
// that file, and has its InitializeInjectionNvtx2 fill in a table of functions.
//
// Where the variable is empty, the getenv hook names the shim. The environment itself is left
// alone: a tool that sets the variable later still wins, and a child that is not traced does not
// load us. A handle to a domain or a registered string is its number in the journal.
#define NVTX_NO_IMPL
#include <nvtx3/nvToolsExt.h>
#include <stdatomic.h>
#include <string.h>

#include "preload/base/clock.h"
#include "preload/base/hot.h"
#include "preload/base/linkmap.h"
#include "preload/core/guard.h"
#include "preload/core/source.h"
#include "preload/record/ring.h"
#include "preload/sources/nvtx/nccl.h"
#include "preload/sources/nvtx/nvtx_names.h"

#define ENTRY_PREFIX "InitializeInjectionNvtx"

struct message {
    int32_t type; // nvtxMessageType_t
    nvtxMessageValue_t value;
    const struct payload *payload; // the first that came with it, or NULL
};

#define PAYLOAD_TYPE_EXTENDED 0xDFBD0009

// The handle of NCCL's domain, once it has one. A fork keeps it.
static _Atomic(nvtxDomainHandle_t) nccl_domain;

static struct message narrow(const char *text)
{
    return (struct message){NVTX_MESSAGE_TYPE_ASCII, .value.ascii = text};
}

static struct message wide(const wchar_t *text)
{
    return (struct message){NVTX_MESSAGE_TYPE_UNICODE, .value.unicode = text};
}

static struct message described(const nvtxEventAttributes_t *attributes)
{
    if (!attributes || attributes->size < offsetof(nvtxEventAttributes_t, message) + sizeof(void *))
        return (struct message){0};
    struct message message = {attributes->messageType, attributes->message, NULL};
    // `reserved0` counts the payloads.
    if ((uint32_t)attributes->payloadType == PAYLOAD_TYPE_EXTENDED && attributes->reserved0 > 0)
        message.payload = (const void *)(uintptr_t)attributes->payload.ullValue;
    return message;
}

static uint32_t message_number(struct message message)
{
    switch (message.type) {
    case NVTX_MESSAGE_TYPE_ASCII:
        return nvtx_name(message.value.ascii);
    case NVTX_MESSAGE_TYPE_UNICODE:
        return nvtx_wide_name(message.value.unicode);
    case NVTX_MESSAGE_TYPE_REGISTERED:
        return (uint32_t)(uintptr_t)message.value.registered;
    default:
        return 0;
    }
}

static void range_record(enum range_action action, nvtxDomainHandle_t domain,
                         struct message message, nvtxRangeId_t id)
{
    if (!guard_enter())
        return;
    struct event event = {EVENT_RANGE, .range = {.thread = guard_thread_id(),
                                                 .action = action,
                                                 .name = message_number(message),
                                                 .domain = (uintptr_t)domain,
                                                 .id = id}};
    nvtx_names_publish();
    ring_open();
    event.time_ns = clock_now_ns() / EVENT_HOST_TICK_NS * EVENT_HOST_TICK_NS;
    ring_append(&event);
    if (message.payload && domain && domain == nccl_domain)
        nccl_payload_record(message.payload, event.time_ns);
    guard_leave();
}

static void mark(nvtxDomainHandle_t domain, struct message message)
{
    range_record(RANGE_MARK, domain, message, 0);
}

static nvtxRangeId_t start(nvtxDomainHandle_t domain, struct message message)
{
    static _Atomic nvtxRangeId_t last_id;
    nvtxRangeId_t id = ++last_id;
    range_record(RANGE_START, domain, message, id);
    return id;
}

// Push and pop return what they return without a tool.
static int push(nvtxDomainHandle_t domain, struct message message)
{
    range_record(RANGE_PUSH, domain, message, 0);
    return NVTX_NO_PUSH_POP_TRACKING;
}

static int domain_pop(nvtxDomainHandle_t domain)
{
    range_record(RANGE_POP, domain, (struct message){0}, 0);
    return NVTX_NO_PUSH_POP_TRACKING;
}

static int pop(void)
{
    return domain_pop(NULL);
}

static void domain_end(nvtxDomainHandle_t domain, nvtxRangeId_t id)
{
    range_record(RANGE_END, domain, (struct message){0}, id);
}

static void end(nvtxRangeId_t id)
{
    domain_end(NULL, id);
}

// The four ways to call each of mark, start and push. `give` is `return`, or nothing.
#define FORMS(type, verb, give)                                                                   \
    static type verb##_narrow(const char *text)                                                   \
    {                                                                                             \
        give verb(NULL, narrow(text));                                                            \
    }                                                                                             \
    static type verb##_wide(const wchar_t *text)                                                  \
    {                                                                                             \
        give verb(NULL, wide(text));                                                              \
    }                                                                                             \
    static type verb##_described(const nvtxEventAttributes_t *attributes)                         \
    {                                                                                             \
        give verb(NULL, described(attributes));                                                   \
    }                                                                                             \
    static type domain_##verb(nvtxDomainHandle_t domain, const nvtxEventAttributes_t *attributes) \
    {                                                                                             \
        give verb(domain, described(attributes));                                                 \
    }

FORMS(void, mark, )
FORMS(nvtxRangeId_t, start, return )
FORMS(int, push, return )

static void *handle_for(struct message message)
{
    if (!guard_enter())
        return NULL;
    uintptr_t number = message_number(message);
    guard_leave();
    return (void *)number;
}

static nvtxDomainHandle_t domain_create_narrow(const char *text)
{
    nvtxDomainHandle_t domain = handle_for(narrow(text));
    if (domain && strcmp(text, NCCL_DOMAIN) == 0)
        nccl_domain = domain;
    return domain;
}

static nvtxDomainHandle_t domain_create_wide(const wchar_t *text)
{
    return handle_for(wide(text));
}

static nvtxStringHandle_t register_narrow(nvtxDomainHandle_t domain, const char *text)
{
    (void)domain;
    return handle_for(narrow(text));
}

static nvtxStringHandle_t register_wide(nvtxDomainHandle_t domain, const wchar_t *text)
{
    (void)domain;
    return handle_for(wide(text));
}

#define CORE(name, function)                                                        \
    {                                                                               \
        NVTX_CB_MODULE_CORE, NVTX_CBID_CORE_##name, (NvtxFunctionPointer)(function) \
    }
#define DOMAIN(name, function)                                                              \
    {                                                                                       \
        NVTX_CB_MODULE_CORE2, NVTX_CBID_CORE2_Domain##name, (NvtxFunctionPointer)(function) \
    }

// NVTX makes the others do nothing.
static const struct {
    NvtxCallbackModule module;
    unsigned index;
    NvtxFunctionPointer function;
} handlers[] = {
    CORE(MarkA, mark_narrow),
    CORE(MarkW, mark_wide),
    CORE(MarkEx, mark_described),
    CORE(RangeStartA, start_narrow),
    CORE(RangeStartW, start_wide),
    CORE(RangeStartEx, start_described),
    CORE(RangeEnd, end),
    CORE(RangePushA, push_narrow),
    CORE(RangePushW, push_wide),
    CORE(RangePushEx, push_described),
    CORE(RangePop, pop),
    DOMAIN(MarkEx, domain_mark),
    DOMAIN(RangeStartEx, domain_start),
    DOMAIN(RangeEnd, domain_end),
    DOMAIN(RangePushEx, domain_push),
    DOMAIN(RangePop, domain_pop),
    DOMAIN(CreateA, domain_create_narrow),
    DOMAIN(CreateW, domain_create_wide),
    DOMAIN(RegisterStringA, register_narrow),
    DOMAIN(RegisterStringW, register_wide),
};

// Only ever set; a fork keeps it.
static atomic_bool has_other_tool;

// How a copy of NVTX 3 begins its state. All copies in one library share it, so it cannot change.
struct nvtx_state {
    volatile unsigned phase;
    NvtxExportTableCallbacks callbacks;
};

enum {
    NVTX_FRESH = 0,
    NVTX_STARTING = 1,
};

static bool module_has_handlers(const NvtxExportTableCallbacks *callbacks,
                                NvtxCallbackModule module)
{
    NvtxFunctionTable slots;
    unsigned count = 0;
    callbacks->GetModuleFunctionTable(module, &slots, &count);
    for (unsigned i = 0; i < count; i++)
        if (slots[i] && *slots[i])
            return true;
    return false;
}

// NVTX looks for a tool that is linked into the program only if the variable is empty, and through
// a hidden symbol. So it is made to start again, this time without our answer.
static bool other_tool_attaches(NvtxGetExportTableFunc_t export_table)
{
    const NvtxExportTableCallbacks *callbacks = export_table(NVTX_ETID_CALLBACKS);
    const NvtxExportTableVersionInfo *info = export_table(NVTX_ETID_VERSIONINFO);
    if (!callbacks || !info || info->version != NVTX_VERSION)
        return false;
    struct nvtx_state *state =
        (void *)((const char *)callbacks - offsetof(struct nvtx_state, callbacks));
    NvtxFunctionTable slots;
    unsigned count;
    if (state->phase != NVTX_STARTING ||
        !callbacks->GetModuleFunctionTable(NVTX_CB_MODULE_CORE2, &slots, &count) ||
        count <= NVTX_CBID_CORE2_Initialize || !slots[NVTX_CBID_CORE2_Initialize])
        return false;
    void (*initialize)(const void *reserved) = (void *)*slots[NVTX_CBID_CORE2_Initialize];
    if (!initialize || !guard_enter())
        return false;
    state->phase = NVTX_FRESH;
    initialize(NULL);
    guard_leave();
    for (NvtxCallbackModule module = NVTX_CB_MODULE_CORE; module < NVTX_CB_MODULE_SIZE; module++)
        if (module_has_handlers(callbacks, module))
            return true;
    return false;
}

static int handlers_install(NvtxGetExportTableFunc_t export_table)
{
    if (other_tool_attaches(export_table)) {
        has_other_tool = true;
        return 1;
    }
    const NvtxExportTableCallbacks *callbacks = export_table(NVTX_ETID_CALLBACKS);
    for (size_t i = 0; callbacks && i < sizeof handlers / sizeof *handlers; i++) {
        NvtxFunctionTable slots;
        unsigned count;
        if (callbacks->GetModuleFunctionTable(handlers[i].module, &slots, &count) &&
            handlers[i].index < count && slots[handlers[i].index])
            *slots[handlers[i].index] = handlers[i].function;
    }
    return callbacks != NULL;
}

// How an extension describes itself. Only recent toolkits have a header for it.
struct extension {
    uint16_t nvtx_version;
    uint16_t size;
    uint16_t module;
    uint16_t revision;
    size_t table_count;
    struct {
        size_t id;
        size_t slot_count;
        intptr_t *slots;
    } * tables;
};

enum {
    PAYLOAD_MODULE = 2,
    PAYLOAD_PUSH = 3,
    PAYLOAD_POP = 4,
    PAYLOAD_END = 6,
};

static int payload_push(nvtxDomainHandle_t domain)
{
    return push(domain, (struct message){0});
}

// NCCL opens the range of a new communicator in the usual way, and closes it with a payload.
static int payload_pop(nvtxDomainHandle_t domain, const struct payload *payloads, size_t count)
{
    range_record(RANGE_POP, domain, (struct message){.payload = count ? payloads : NULL}, 0);
    return NVTX_NO_PUSH_POP_TRACKING;
}

static int payload_handlers_install(const struct extension *extension)
{
    if (extension->module != PAYLOAD_MODULE || !extension->table_count ||
        extension->tables->slot_count <= PAYLOAD_END)
        return false;
    extension->tables->slots[PAYLOAD_PUSH] = (intptr_t)payload_push;
    extension->tables->slots[PAYLOAD_POP] = (intptr_t)payload_pop;
    extension->tables->slots[PAYLOAD_END] = (intptr_t)domain_end;
    return true;
}

// A sanitizer may not have set up its strcmp yet, when it looks for its first symbols.
static void *own_symbol(const char *symbol)
{
    if (symbol[0] != ENTRY_PREFIX[0])
        return NULL;
    if (strcmp(symbol, ENTRY_PREFIX "Extension") == 0)
        return payload_handlers_install;
    return strcmp(symbol, ENTRY_PREFIX "2") == 0 ? (void *)handlers_install : NULL;
}

static HOT char *variable_read(const char *name, char *value)
{
    if ((value && *value) || name[0] != 'N' || strcmp(name, "NVTX_INJECTION64_PATH") != 0 ||
        has_other_tool || !guard_enter())
        return value;
    guard_leave();
    return linkmap_self()->l_name;
}

SOURCE(nvtx_source) = {.variable_read = variable_read, .own_symbol = own_symbol};
