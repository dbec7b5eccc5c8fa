// The exception that ended a Python program.
//
// When its script has ended, CPython asks getenv for PYTHONINSPECT once more, so that the script
// could have set it. The interpreter is whole then, this thread has the GIL, and sys.last_value
// holds whatever was not caught. Under -E and -I it does not ask.
//
// Only attributes are read: str() would run the program's own code a second time.
#include <string.h>

#include "format/variables.h"
#include "preload/base/clock.h"
#include "preload/base/dynamic.h"
#include "preload/base/hot.h"
#include "preload/core/guard.h"
#include "preload/core/source.h"
#include "preload/record/journal.h"
#include "preload/stack/python/interpreter.h"

#define MESSAGE_MAX_BYTES 2048
// The innermost are kept.
#define FRAMES_MAX 64
#define TRACEBACK_MAX_DEPTH 100000

typedef struct python_object object;

struct api {
    int (*is_initialized)(void);
    int (*has_gil)(void);
    object *(*pending_error)(void);
    void (*error_clear)(void);
    object *(*sys_attribute)(const char *name);
    object *(*attribute)(object *owner, const char *name);
    object *(*tuple_item)(object *tuple, long index);
    const char *(*text)(object *text);
    long (*number)(object *number);
    void (*release)(object *reference);
};

struct traceback_frame {
    const char *file;
    const char *function;
    long line;
};

struct exception {
    const char *type;
    const char *message;
    size_t depth;
    struct traceback_frame frames[FRAMES_MAX];
};

static void api_find(void *api)
{
    const struct link_map *map = interpreter_map();
    if (!map)
        return;
    union {
        struct api api;
        void *functions[sizeof(struct api) / sizeof(void *)];
    } found = {{
        .is_initialized = dynamic_function(map, "Py_IsInitialized"),
        .has_gil = dynamic_function(map, "PyGILState_Check"),
        .pending_error = dynamic_function(map, "PyErr_Occurred"),
        .error_clear = dynamic_function(map, "PyErr_Clear"),
        .sys_attribute = dynamic_function(map, "PySys_GetObject"),
        .attribute = dynamic_function(map, "PyObject_GetAttrString"),
        .tuple_item = dynamic_function(map, "PyTuple_GetItem"),
        .text = dynamic_function(map, "PyUnicode_AsUTF8"),
        .number = dynamic_function(map, "PyLong_AsLong"),
        .release = dynamic_function(map, "Py_DecRef"),
    }};
    for (size_t i = 0; i < sizeof found.functions / sizeof(void *); i++)
        if (!found.functions[i])
            return;
    *(struct api *)api = found.api;
}

// These give NULL for NULL, and leave no error set. This one is for what the owner keeps alive.
static object *member_of(const struct api *api, object *owner, const char *name)
{
    object *member = owner ? api->attribute(owner, name) : NULL;
    api->error_clear();
    api->release(member);
    return member;
}

// The text is kept for good, since it may have been made for this call.
static const char *text_of(const struct api *api, object *owner, const char *name)
{
    object *member = owner ? api->attribute(owner, name) : NULL;
    const char *text = member ? api->text(member) : NULL;
    api->error_clear();
    return text;
}

// The first argument that is a string: an OSError has its number before that.
static const char *message_of(const struct api *api, object *value)
{
    object *arguments = api->attribute(value, "args");
    const char *message = NULL;
    for (long i = 0; arguments && !message && i < 2; i++) {
        object *argument = api->tuple_item(arguments, i);
        message = argument ? api->text(argument) : NULL;
        api->error_clear();
    }
    api->error_clear();
    return message;
}

static void frames_read(const struct api *api, object *traceback, struct exception *exception)
{
    for (object *frame;
         exception->depth < TRACEBACK_MAX_DEPTH && (frame = member_of(api, traceback, "tb_frame"));
         traceback = member_of(api, traceback, "tb_next")) {
        object *code = member_of(api, frame, "f_code");
        object *line = api->attribute(traceback, "tb_lineno");
        long number = line ? api->number(line) : 0;
        api->release(line);
        api->error_clear();
        exception->frames[exception->depth++ % FRAMES_MAX] = (struct traceback_frame){
            text_of(api, code, "co_filename"), text_of(api, code, "co_name"), number};
    }
}

static void exception_write(const struct exception *exception)
{
    const char *message = exception->message ? exception->message : "";
    size_t first = exception->depth > FRAMES_MAX ? exception->depth - FRAMES_MAX : 0;
    journal_lock();
    static struct buffer masked;
    static struct item_list frames;
    masked.size = 0;
    secrets_mask(&masked, message, strnlen(message, MESSAGE_MAX_BYTES),
                 &(struct secret_context){0});
    for (size_t i = first; i < exception->depth; i++) {
        const struct traceback_frame *frame = &exception->frames[i % FRAMES_MAX];
        ITEM_ADD(&frames, traceback_line, bytes_of(frame->file), bytes_of(frame->function),
                 frame->line > 0 ? (uint64_t)frame->line : 0);
    }
    JOURNAL(exception, .time = journal_time(clock_now_ns()), .type = bytes_of(exception->type),
            .message = buffer_content(&masked), .frames = items_of(&frames));
    journal_flush();
    journal_unlock();
}

static COLD void exception_record(void)
{
    if (!guard_has_started() || !guard_enter())
        return;
    struct api api = {0};
    objects_hold(api_find, &api);
    bool is_ready =
        api.is_initialized && api.is_initialized() && api.has_gil() && !api.pending_error();
    object *value = is_ready ? api.sys_attribute("last_value") : NULL;
    if (value) {
        struct exception exception = {.type =
                                          text_of(&api, api.sys_attribute("last_type"), "__name__"),
                                      .message = message_of(&api, value)};
        frames_read(&api, api.sys_attribute("last_traceback"), &exception);
        exception_write(&exception);
    }
    guard_leave();
}

static HOT char *variable_read(const char *name, char *value)
{
    if (name[0] == 'P' && strcmp(name, "PYTHONINSPECT") == 0)
        exception_record();
    return value;
}

SOURCE(exception_source) = {.variable_read = variable_read};
