#include "preload/stack/python/layout.h"

#include <stdlib.h>
#include <string.h>

const struct python_layout *layout_for_version(const char *version, unsigned object_prefix)
{
    if (strncmp(version, "3.", 2) != 0)
        return NULL;
    char *rest;
    unsigned long minor = strtoul(version + 2, &rest, 10);
    // Layouts are frozen at the first release candidate.
    rest += strspn(rest, ".0123456789");
    if (*rest == 'a' || *rest == 'b')
        return NULL;
    for (size_t i = 0; i < sizeof python_layouts / sizeof *python_layouts; i++)
        if (python_layouts[i].minor == minor && python_layouts[i].object_prefix == object_prefix)
            return &python_layouts[i];
    return NULL;
}
