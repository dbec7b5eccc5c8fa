// Why something could not be done, in words for the user.
#pragma once

#include <stdbool.h>

struct error {
    char *message;
};

// Returns false, so that a failing function can end in `return error_set(...)`.
__attribute__((format(printf, 2, 3))) bool error_set(struct error *err, const char *format, ...);
