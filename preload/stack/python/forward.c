// Each thread numbers the autograd nodes that it makes, and an operator makes its node before it
// launches anything. So a launch claims the numbers that were given out since the one before, and
// the node that the engine is running later leads back to that launch. A node that launched nothing
// forwards, as a view's, goes to the next launch.
#include "preload/stack/python/forward.h"

#include "format/host.h"
#include "preload/base/cache.h"
#include "preload/base/dynamic.h"
#include "preload/base/hot.h"
#include "preload/base/linkmap.h"
#include "preload/base/memory.h"
#include "preload/record/journal.h"
#include "preload/stack/python/numbers.h"

#define NEXT_NUMBER_SYMBOL "_ZN2at15sequence_number4peekEv"
#define THREAD_NUMBER_SYMBOL "_ZN2at14RecordFunction15currentThreadIdEv"
#define CURRENT_NODE_SYMBOL "_ZN5torch8autograd16get_current_nodeEv"
// The type of this function's parameter says what kind of pointer get_current_node returns.
#define TAKES_NODE "_ZN5torch8autograd15AnomalyMetadata13assign_parentERK"
#define TAKES_SHARED_NODE TAKES_NODE "St10shared_ptrINS0_4NodeEE"
#define TAKES_INTRUSIVE_NODE \
    TAKES_NODE               \
    "N3c1013intrusive_ptrINS0_4NodeENS2_6detail34intrusive_target_default_null_typeIS4_EEEE"

// In words. A node that is laid out otherwise gives numbers that match no slot.
enum {
    SHARED_NODE_NUMBER = 3,
    INTRUSIVE_NODE_NUMBER = 2,
    NUMBER_TO_THREAD = 3,
    COUNT_OF_REFERENCES = 1, // in a shared_ptr's control block, or in an intrusive node itself
};

#define SLOT_COUNT (1U << 18)
#define MOST_CLAIMED 32
// Keeps the slots of different threads apart.
#define THREAD_STRIDE 40503

// C++ returns a smart pointer through a hidden argument, as C does a struct of this size.
struct node_pointer {
    uint64_t *node;
    uint64_t *control; // of a shared_ptr
    uint64_t unused;
};

// Written with the link map held and the journal locked, `is_present` last. A forked child keeps
// it.
static HOT_DATA struct {
    uint32_t object;
    bool is_shared;
    uint64_t (*next_number)(void);
    uint64_t (*thread_number)(void);
    struct node_pointer (*current_node)(void);
    // A frame's number, under the bits that say whose it is. Later nodes overwrite earlier ones.
    _Atomic uint64_t *slots;
    atomic_bool is_present;
    atomic_bool is_relocated; // set by any thread
} torch;

void forward_object_added(const struct object *object)
{
    const struct link_map *map = object->map;
    if (torch.is_present || !(torch.current_node = dynamic_function(map, CURRENT_NODE_SYMBOL)))
        return;
    torch.object = object->number;
    torch.is_shared = dynamic_function(map, TAKES_SHARED_NODE);
    torch.next_number = dynamic_function(map, NEXT_NUMBER_SYMBOL);
    torch.thread_number = dynamic_function(map, THREAD_NUMBER_SYMBOL);
    if (!torch.slots)
        torch.slots = memory_map(SLOT_COUNT * sizeof *torch.slots);
    torch.is_present = torch.slots && torch.next_number && torch.thread_number &&
                       (torch.is_shared || dynamic_function(map, TAKES_INTRUSIVE_NODE));
}

void forward_object_removed(const struct object *object)
{
    if (object->number == torch.object)
        torch.is_present = torch.is_relocated = false;
}

static bool torch_may_be_called(void)
{
    if (torch.is_present && !torch.is_relocated && !linkmap_load_lock().is_held_elsewhere)
        torch.is_relocated = true;
    return torch.is_relocated;
}

static _Atomic uint64_t *slot_of(uint64_t thread, uint64_t number)
{
    return &torch.slots[(thread * THREAD_STRIDE + number) % SLOT_COUNT];
}

static uint64_t owner_bits(uint64_t thread, uint64_t number)
{
    return cache_key(thread, number) & ~(uint64_t)CACHE_MAX_VALUE;
}

// 0 if no launch has claimed that node.
static uint32_t claimant(uint64_t thread, uint64_t number)
{
    uint64_t frame = atomic_load_explicit(slot_of(thread, number), memory_order_acquire) ^
                     owner_bits(thread, number);
    return frame <= CACHE_MAX_VALUE ? (uint32_t)frame : 0;
}

void forward_note(uint32_t frame)
{
    uint64_t number = frame && torch_may_be_called() ? torch.next_number() : 0;
    if (!number || number == thread_state.next_node)
        return;
    thread_state.next_node = number;
    // A thread that has made a node has its own number already, so asking changes nothing.
    uint64_t thread = torch.thread_number();
    __builtin_prefetch(slot_of(thread, number + CACHE_LINE_BYTES / sizeof *torch.slots));
    for (unsigned claimed = 0; number-- && claimed < MOST_CLAIMED && !claimant(thread, number);
         claimed++)
        atomic_store_explicit(slot_of(thread, number), owner_bits(thread, number) | frame,
                              memory_order_release);
}

static uint32_t current_claimant(void)
{
    struct node_pointer pointer = torch.current_node();
    if (!pointer.node)
        return 0;
    const uint64_t *number =
        pointer.node + (torch.is_shared ? SHARED_NODE_NUMBER : INTRUSIVE_NODE_NUMBER);
    uint32_t frame = claimant(number[NUMBER_TO_THREAD], *number);
    // This is never the last reference: the engine holds its own while it runs the node.
    uint64_t *counted = torch.is_shared ? pointer.control : pointer.node;
    __atomic_fetch_sub((uint32_t *)(counted + COUNT_OF_REFERENCES), 1, __ATOMIC_ACQ_REL);
    return frame;
}

uint32_t forward_origin(void)
{
    uint32_t frame = torch_may_be_called() ? current_claimant() : 0;
    if (!frame)
        return 0;
    uint64_t key = cache_key(cache_key(ASK_BACKWARD_CALLER, UINT64_MAX), frame);
    uint32_t marked;
    if (cache_get(key, &marked))
        return marked;
    journal_lock();
    marked = numbers_for_marker(frame, FRAME_BACKWARD);
    journal_flush();
    journal_unlock();
    cache_put(key, marked);
    return marked;
}
