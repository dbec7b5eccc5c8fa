#include "preload/stack/python/numbers.h"

#include "format/host.h"
#include "preload/base/hot.h"
#include "preload/base/table.h"
#include "preload/record/journal.h"
#include "preload/stack/python/location.h"

// Calls and samples each have this much, so that samples cannot use up the calls' share.
#define MAX_FRAMES 100000
#define MAX_NAME_BYTES ((size_t)4 << 20)
// A compiler's stacks are deep and seldom the same twice. Beyond this many frames, samples add only
// those that have been seen before, and those of a sleeping thread, which is seen only once.
#define SAMPLED_AT_FIRST_SIGHT 4096
// At the limits each frame can still get one callee, which stands for all the rest.
#define MAX_ALL_FRAMES (4 * MAX_FRAMES)
_Static_assert(MAX_ALL_FRAMES < CACHE_MAX_VALUE, "the cache holds frame numbers");

struct budget {
    size_t frames;
    size_t name_bytes;
};

// Guarded by the journal's lock. A forked child keeps them.
static struct table frames; // by the hash of their fields
static struct budget of_calls;
static struct budget of_samples;
static uint32_t newest_name;

struct frame_text {
    const char *file;
    const char *function;
    const char *owner;
    uint32_t line;
};

static uint32_t name_number(const char *name, struct budget *budget)
{
    uint32_t number = journal_string(name);
    if (number > newest_name) {
        newest_name = number;
        budget->name_bytes += strlen(name);
    }
    return number;
}

// `budget` with room left in it, or NULL.
static struct budget *budget_if_left(struct budget *budget)
{
    return budget->frames < MAX_FRAMES && budget->name_bytes < MAX_NAME_BYTES ? budget : NULL;
}

// 0 if the frame is new and there is no budget to add it from.
static uint32_t frame_number(uint32_t caller, struct frame_text text, struct budget *budget)
{
    uint64_t key = cache_key(
        cache_key(hash_bytes(text.file, strlen(text.file)), (uint64_t)caller << 32 | text.line),
        hash_bytes(text.function, strlen(text.function)));
    struct table_entry *entry =
        budget ? table_entry(&frames, &key, sizeof key) : table_find(&frames, &key, sizeof key);
    if (!entry)
        return 0;
    if (!entry->value && budget) {
        entry->value = frames.count;
        budget->frames++;
        uint32_t file = name_number(text.file, budget);
        uint32_t function = name_number(text.function, budget);
        JOURNAL(python_frame, .number = entry->value, .caller = caller, .file = file,
                .function = function, .line = text.line,
                .owner = text.owner[0] ? name_number(text.owner, budget) : 0);
    }
    return (uint32_t)entry->value;
}

COLD uint32_t numbers_for_marker(uint32_t caller, const char *function)
{
    return frame_number(caller, (struct frame_text){FRAME_MARKER_FILE, function, "", 0},
                        frames.count < MAX_ALL_FRAMES ? &of_calls : NULL);
}

enum descent {
    DESCENT_GOES_ON,
    DESCENT_UNREADABLE,
    DESCENT_NO_ROOM,
};

// Moves `number` on from a caller to its callee.
static enum descent callee_number(const struct walk *walk, const struct position *position,
                                  struct budget *budget, uint32_t *number)
{
    uint64_t key = cache_key(cache_code_key(ASK_FRAME, *number), position->stamp);
    if (cache_get(key, number))
        return DESCENT_GOES_ON;
    const struct location *source = location_of(walk, position);
    if (walk->reader && reader_take_failure(walk->reader))
        return DESCENT_UNREADABLE;
    uint32_t callee = *number;
    if (source)
        callee = frame_number(
            *number,
            (struct frame_text){source->file, source->function, source->owner, source->line},
            budget);
    if (source && !callee)
        return DESCENT_NO_ROOM;
    cache_put(key, *number = callee);
    return DESCENT_GOES_ON;
}

COLD uint32_t numbers_for_stack(struct walk walk, uint32_t caller)
{
    static struct position positions[FRAMES_MAX_DEPTH];
    size_t count = 0;
    for (walk.depth = 0; walk_next(&walk, &positions[count]);)
        count++;
    if (walk.reader && reader_take_failure(walk.reader))
        return 0;
    uint32_t number = walk.frame ? numbers_for_marker(caller, FRAME_TOO_DEEP) : caller;
    enum descent descent = DESCENT_GOES_ON;
    while (count && descent == DESCENT_GOES_ON)
        descent = callee_number(&walk, &positions[--count], budget_if_left(&of_calls), &number);
    if (descent == DESCENT_NO_ROOM)
        return numbers_for_marker(number, FRAME_TOO_MANY);
    return descent == DESCENT_GOES_ON ? number : 0;
}

static bool was_seen_before(uint64_t key)
{
    if (cache_get(key, &(uint32_t){0}))
        return true;
    cache_put(key, true);
    return false;
}

uint32_t numbers_for_sample(const struct walk *walk, const struct frame_fields *fields,
                            size_t count, uint32_t child, bool is_asleep)
{
    uint32_t number = 0;
    uint64_t path = cache_code_key(ASK_FRAME, UINT64_MAX);
    for (bool goes_on = true; count--;) {
        struct position position = position_of(walk, &fields[count]);
        if (reader_take_failure(walk->reader))
            break;
        path = cache_key(path, position.stamp);
        // A child may have other code at the same address.
        position.stamp ^= child;
        bool may_add =
            is_asleep || of_samples.frames < SAMPLED_AT_FIRST_SIGHT || was_seen_before(path);
        goes_on =
            goes_on && callee_number(walk, &position, may_add ? budget_if_left(&of_samples) : NULL,
                                     &number) == DESCENT_GOES_ON;
    }
    return number;
}
