#include "preload/record/operation.h"

#include <sys/param.h>

#include "preload/base/cache.h"
#include "preload/base/hot.h"
#include "preload/base/table.h"
#include "preload/base/thread.h"
#include "preload/record/journal.h"

#define DEPTH_MAX 5
// Later ones are recorded without their shapes. The launches carry the FLOPs, so those still add
// up.
#define SHAPED_OPERATIONS_MAX 50000
#define KEY_BYTES offsetof(struct operation, flops)

struct open_call {
    struct operation operation; // its FLOPs and bytes are those that no inner call has carried
    const void *owner;
    uint32_t number; // 0 until it launches a kernel
    bool is_whole;
};

static PER_THREAD(unsigned depth; struct open_call calls[DEPTH_MAX];) mine;

HOT_DATA bool (*_Atomic operation_watcher)(const struct event_launch *launch, bool is_new);

// Guarded by the journal's lock. A forked child keeps them.
static struct table numbers;
static struct item_list operands, extents;

void operation_add_operand(struct operation *operation, enum element_type type, unsigned flags,
                           const uint64_t *sizes, size_t rank)
{
    if (operation->operand_count == OPERANDS_MAX)
        return;
    struct operand *operand = &operation->operands[operation->operand_count++];
    operand->type = (uint8_t)type;
    operand->flags = (uint8_t)flags;
    uint64_t merged = 1;
    for (size_t i = 0; i < rank; i++) {
        merged *= sizes[i];
        if (rank - i > OPERAND_RANK_MAX)
            continue;
        operand->sizes[operand->rank++] = (uint32_t)MIN(merged, UINT32_MAX);
        merged = 1;
    }
}

static bool operation_computes(const struct operation *operation)
{
    return operation->kind && operation->kind != OPERATION_MEMORY;
}

static bool is_counted_already(const struct operation *operation)
{
    for (const struct open_call *outer = mine.calls; outer < mine.calls + mine.depth; outer++)
        if (outer->is_whole || (outer->number && operation_computes(&outer->operation) &&
                                operation_computes(operation)))
            return true;
    return false;
}

void operation_begin(const void *owner, const struct operation *operation, bool is_whole)
{
    if (mine.depth < DEPTH_MAX && !is_counted_already(operation))
        mine.calls[mine.depth++] = (struct open_call){*operation, owner, 0, is_whole};
}

void operation_end(const void *owner)
{
    for (unsigned i = 0; i < mine.depth; i++)
        if (mine.calls[i].owner == owner)
            mine.depth = i;
}

bool operation_is_open(void)
{
    return mine.depth;
}

static void operation_write(const struct operation *operation, uint64_t number)
{
    for (unsigned i = 0; i < operation->operand_count; i++) {
        const struct operand *operand = &operation->operands[i];
        for (unsigned axis = 0; axis < operand->rank; axis++)
            ITEM_ADD(&extents, extent, operand->sizes[axis]);
        ITEM_ADD(&operands, operand, operand->type, operand->flags, items_of(&extents));
    }
    JOURNAL(operation, .number = number, .name = journal_string(operation->name),
            .kind = operation->kind, .flags = operation->flags, .operands = items_of(&operands));
    journal_flush();
}

// Needs the journal's lock.
static COLD uint32_t operation_intern(const struct operation *operation, bool *is_new)
{
    struct table_entry *entry = table_find(&numbers, operation, KEY_BYTES);
    struct operation kept = *operation;
    if (!entry && numbers.count >= SHAPED_OPERATIONS_MAX) {
        memset(kept.operands, 0, sizeof kept.operands);
        kept.operands[0].type = operation->operands[0].type;
        kept.operand_count = 1;
    }
    if (!entry && !(entry = table_entry(&numbers, &kept, KEY_BYTES)))
        return 0;
    *is_new = !entry->value;
    if (*is_new)
        operation_write(&kept, entry->value = numbers.count);
    return (uint32_t)entry->value;
}

static uint32_t operation_number(const struct operation *operation, bool *is_new)
{
    uint64_t key = cache_key(ASK_OPERATION, hash_bytes(operation, KEY_BYTES));
    uint32_t number;
    if (cache_get(key, &number))
        return number;
    journal_lock();
    number = operation_intern(operation, is_new);
    journal_unlock();
    cache_put(key, number);
    return number;
}

static void call_count(struct open_call *call, struct event_launch *launch)
{
    launch->flops = call->operation.flops;
    launch->bytes = call->operation.bytes;
    for (struct open_call *outer = mine.calls; outer < call; outer++) {
        struct operation *left = &outer->operation;
        // A copy that a convolution makes of its input is no part of the convolution's bytes.
        if (operation_computes(left) != operation_computes(&call->operation))
            continue;
        left->flops -= MIN(left->flops, launch->flops);
        left->bytes -= MIN(left->bytes, launch->bytes);
    }
}

void operation_attach(struct event_launch *launch)
{
    struct open_call *call = mine.depth ? &mine.calls[mine.depth - 1] : NULL;
    bool is_new = false;
    launch->operation = launch->flops = launch->bytes = 0;
    if (call && call->operation.kind) {
        if (!call->number) {
            call->number = operation_number(&call->operation, &is_new);
            call_count(call, launch);
        }
        launch->operation = call->number;
    }
    bool (*watcher)(const struct event_launch *, bool) = operation_watcher;
    // Without this, the launch would be taken for one like its neighbours.
    if (watcher && watcher(launch, is_new) && !launch->operation)
        launch->operation =
            operation_number(&(const struct operation){.flags = OPERATION_OBSERVED}, &is_new);
}
