#include "analyzer/base/error.h"

#include <stdlib.h>

#include "analyzer/base/text.h"

bool error_set(struct error *err, const char *format, ...)
{
    char *message = TEXT_OF_ARGUMENTS(format);
    free(err->message);
    err->message = message;
    return false;
}
