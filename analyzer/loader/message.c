#include "analyzer/loader/message.h"

#include "analyzer/base/path.h"
#include "analyzer/base/text.h"

// The text after `opening`, up to one of `ends`; NULL if there is no such opening.
static char *field(const char *message, const char *opening, const char *ends)
{
    const char *at = strstr(message, opening);
    return at ? text_copy(at + strlen(opening), strcspn(at + strlen(opening), ends)) : NULL;
}

static enum problem_kind kind_of(const char *message)
{
    static const struct {
        const char *text;
        enum problem_kind kind;
    } KINDS[] = {
        {"' not found", PROBLEM_VERSION},
        {"undefined symbol: ", PROBLEM_SYMBOL},
        {"not defined in file", PROBLEM_SYMBOL},
        {"static TLS", PROBLEM_STATIC_TLS},
        {"Permission denied", PROBLEM_DENIED},
        {"failed to map segment", PROBLEM_DENIED},
        {"cannot map zero-fill", PROBLEM_DENIED},
        {"executable stack", PROBLEM_DENIED},
        {"cannot restore segment prot", PROBLEM_DENIED},
        {"No such file", PROBLEM_MISSING},
        {"file too short", PROBLEM_DAMAGED},
        {"cannot read file data", PROBLEM_DAMAGED},
        {"cannot dynamically load", PROBLEM_DAMAGED},
        {" ELF ", PROBLEM_DAMAGED},
    };
    for (size_t i = 0; i < COUNT_OF(KINDS); i++)
        if (strstr(message, KINDS[i].text))
            return KINDS[i].kind;
    return PROBLEM_OTHER;
}

struct problem message_parse(const char *message)
{
    struct problem problem = {.kind = kind_of(message), .message = message};
    const char *colon = strstr(message, ": ");
    const char *object = text_copy(message, colon ? (size_t)(colon - message) : 0);
    if (problem.kind == PROBLEM_SYMBOL) {
        problem.requester = object;
        problem.symbol = field(message, "undefined symbol: ", ",");
        if (!problem.symbol)
            problem.symbol = field(message, "symbol ", ", ");
        problem.version = field(message, " version ", " ");
        problem.kind = problem.symbol ? PROBLEM_SYMBOL : PROBLEM_OTHER;
        return problem;
    }
    problem.name = problem.kind == PROBLEM_MISSING ? object : path_base(object);
    if (problem.kind != PROBLEM_MISSING && strchr(object, '/'))
        problem.library = object;
    if (problem.kind == PROBLEM_VERSION) {
        problem.version = field(message, "version `", "'");
        char *requester = field(message, "(required by ", "");
        if (requester && *requester)
            requester[strlen(requester) - 1] = '\0';
        problem.requester = requester;
    }
    if (problem.kind == PROBLEM_VERSION && !problem.version)
        problem.kind = PROBLEM_OTHER;
    return problem;
}

bool message_matches(const struct problem *told, const struct problem *modelled)
{
    if (told->kind == PROBLEM_VERSION || told->kind == PROBLEM_SYMBOL)
        return told->kind == modelled->kind && text_equal(told->symbol, modelled->symbol) &&
               (told->symbol || text_equal(told->version, modelled->version));
    // A file that was skipped is reported as "No such file".
    bool comparable = told->kind == modelled->kind ||
                      (told->kind == PROBLEM_MISSING && modelled->kind == PROBLEM_DAMAGED);
    return comparable && told->name && text_equal(path_base(told->name), path_base(modelled->name));
}
