#include "analyzer/system/handlers.h"

#include "analyzer/base/strings.h"
#include "analyzer/system/disk.h"
#include "analyzer/system/query.h"

#define SOURCE_MAX_BYTES (4 << 20)

static size_t indent_of(const char *line)
{
    return strspn(line, " \t");
}

static const char *code_of(const char *line)
{
    return line + indent_of(line);
}

static bool is_blank(const char *line)
{
    return strchr("#\r", *code_of(line));
}

static bool catches_load_errors(const char *clause)
{
    static const char *const CAUGHT[] = {"except:",     "except :",        "Exception",
                                         "ImportError", "OSError",         "AttributeError",
                                         "IOError",     "EnvironmentError"};
    for (size_t i = 0; i < COUNT_OF(CAUGHT); i++)
        if (strstr(clause, CAUGHT[i]))
            return true;
    return text_ends_with(clause, "(");
}

static bool passes_on(const char *line)
{
    return text_starts_with(code_of(line), "raise") || strstr(line, ": raise") ||
           strstr(line, "; raise") || strstr(line, "exit(") || strstr(line, "abort(");
}

static bool try_swallows(const string_list *lines, size_t start)
{
    size_t indent = indent_of(lines->items[start]);
    bool caught = false;
    for (size_t i = start + 1; i < lines->count; i++) {
        const char *line = lines->items[i];
        if (is_blank(line))
            continue;
        const char *code = code_of(line);
        if (indent_of(line) == indent && code[0] != ')') {
            if (caught || !text_starts_with(code, "except"))
                break;
            caught = catches_load_errors(code);
        }
        // A message in triple quotes may stand further left than its handler.
        if (indent_of(line) < indent && !caught)
            break;
        if (indent_of(line) < indent && (text_starts_with(code, "def ") || strchr(code, '=')))
            break;
        if (caught && passes_on(line))
            return false;
    }
    return caught;
}

bool source_swallows(const char *source, uint32_t line)
{
    string_list lines = strings_split(source, "\n");
    // A ctypes library is asked for an optional function like this.
    const char *own = line && line <= lines.count ? lines.items[line - 1] : "";
    bool swallows = strstr(own, "hasattr(") || (strstr(own, "getattr(") && strstr(own, "None)"));
    size_t inner = SIZE_MAX;
    for (size_t i = line <= lines.count ? line : 0; i-- && !swallows;) {
        const char *code = code_of(lines.items[i]);
        if (is_blank(code) || code[0] == ')' || indent_of(lines.items[i]) >= inner)
            continue;
        inner = indent_of(lines.items[i]);
        if (text_starts_with(code, "def ") || text_starts_with(code, "async def "))
            break;
        swallows = text_starts_with(code, "try:")
                       ? try_swallows(&lines, i)
                       : text_starts_with(code, "with ") && strstr(code, "suppress(");
    }
    strings_free(&lines);
    return swallows;
}

static void handler_probe(struct buffer *out, const char *path, const char *line)
{
    char *source = disk_text(path, SOURCE_MAX_BYTES, NULL);
    buffer_number(out, !source                                                      ? ANSWER_UNKNOWN
                       : source_swallows(source, (uint32_t)strtoul(line, NULL, 10)) ? ANSWER_YES
                                                                                    : ANSWER_NO);
    free(source);
}

enum answer machine_swallows(struct machine *machine, const char *path, uint32_t line)
{
    static const struct query QUERY = {QUESTION_HANDLER, handler_probe, answer_decode_plain};
    char *number = text_format("%u", line);
    enum answer answer = machine_ask_plain(machine, &QUERY, path, number);
    free(number);
    return answer;
}
