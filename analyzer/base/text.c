#include "analyzer/base/text.h"

#include <stdio.h>

#include "analyzer/base/memory.h"

char *text_copy(const char *text, size_t length)
{
    char *copy = memory_zeroed(length + 1, 1);
    return length ? memcpy(copy, text, length) : copy;
}

char *text_vformat(const char *format, va_list arguments)
{
    va_list again;
    va_copy(again, arguments);
    size_t size = (size_t)vsnprintf(NULL, 0, format, again) + 1;
    va_end(again);
    char *text = memory_zeroed(size, 1);
    vsnprintf(text, size, format, arguments);
    return text;
}

char *text_format(const char *format, ...)
{
    return TEXT_OF_ARGUMENTS(format);
}

bool text_ends_with(const char *text, const char *suffix)
{
    size_t length = strlen(text);
    return length >= strlen(suffix) && strcmp(text + length - strlen(suffix), suffix) == 0;
}

char *text_swap(char *text, char from, char to)
{
    for (char *at = text; (at = strchr(at, from)); at++)
        *at = to;
    return text;
}
