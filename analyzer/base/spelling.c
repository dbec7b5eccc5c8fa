#include "analyzer/base/spelling.h"

#include <ctype.h>

#include "analyzer/base/text.h"

// One slip is allowed for each so many letters typed, up to MAX_SLIPS.
#define LETTERS_PER_SLIP 3
#define MAX_SLIPS 2

// A slip adds, drops or changes a letter, or swaps two. Case is none.
static bool is_within(const char *typed, const char *known, size_t slips)
{
    while (*typed && tolower((unsigned char)*typed) == *known)
        typed++, known++;
    if (!*typed || !*known)
        return strlen(typed) + strlen(known) <= slips;
    if (!slips--)
        return false;
    return is_within(typed + 1, known, slips) || is_within(typed, known + 1, slips) ||
           is_within(typed + 1, known + 1, slips) ||
           (typed[0] == known[1] && typed[1] == known[0] && is_within(typed + 2, known + 2, slips));
}

const char *spelling_nearest(const string_list *known, const char *word)
{
    for (size_t slips = 0; slips <= MAX_SLIPS && slips <= strlen(word) / LETTERS_PER_SLIP; slips++)
        list_each(each, known)
            if (is_within(word, *each, slips))
                return *each;
    list_each(each, known)
        if (*word && text_starts_with(*each, word))
            return *each;
    return NULL;
}
