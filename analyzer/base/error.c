#include "analyzer/base/error.h"

#include <stdlib.h>

#include "analyzer/base/text.h"

bool error_set(struct error *err, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *message = text_vformat(format, arguments);
    va_end(arguments);
    free(err->message);
    err->message = message;
    return false;
}
